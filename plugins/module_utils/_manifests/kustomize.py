"""Decides whether a kustomization is rendered, or is a plain list of files that `src` holds anyway.

With a plain one, every file of `src` is applied, listed or not, and no kustomize is needed. The decision never depends
on what a manifest holds: if a mistake in one could switch to rendering, `prune` would delete the objects of the
unlisted files.
"""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from .._base.errors import BringupError, Reason
from .._base.objects import Object
from .._base.text import listing
from .loader import load_documents
from .sources import URL, Source, is_blank, is_kustomization, listed

RESOURCE_LISTS = ("resources", "bases")
PLAIN_FIELDS = ("apiVersion", "kind", "metadata", "configurations", *RESOURCE_LISTS)


class Kustomization(NamedTuple):
    path: str
    settings: Object

    @classmethod
    def of(cls, path: str, value: Any) -> Kustomization:
        return cls(path, value if isinstance(value, dict) else {})

    @property
    def folder(self) -> str:
        return os.path.dirname(os.path.normpath(self.path))

    def entries(self, *fields: str) -> dict[str, str]:
        """The entries of these lists, each with the path that it stands for."""
        entries = [str(entry) for field in fields for entry in listed(self.settings.get(field))]
        return {entry: os.path.normpath(os.path.join(self.folder, entry)) for entry in entries}

    def instructions(self) -> str:
        """What it asks of kustomize beyond listing local files, worded to follow "since". Empty if nothing."""
        if fields := sorted(key for key, value in self.settings.items() if value and key not in PLAIN_FIELDS):
            return f"it has {listing(fields)}"
        if any(URL.match(entry) for entry in self.entries(*RESOURCE_LISTS)):
            return "it lists a URL"
        return ""

    def why_rendered(self, sources: Sequence[Source]) -> str:
        """Empty if it only lists what is among `sources`."""
        if instructions := self.instructions():
            return instructions
        given = {os.path.normpath(source.name): source for source in sources}
        for path in self.entries("configurations").values():
            if path in given and not is_blank(given[path].data) and load_documents(given[path].data, path):
                return "it has configurations"  # That file cannot be applied as a manifest.
        for entry, path in self.entries(*RESOURCE_LISTS).items():
            if not any(_covers(path, file) for file in given):
                return f"it lists {entry}, which is not among the files of `src`"
        return ""


def is_kustomization_document(source: Source, value: Any) -> bool:
    return is_kustomization(source.name) or (
        isinstance(value, dict) and str(value.get("apiVersion")).startswith("kustomize.config.k8s.io/")
    )


def kustomizations_in(sources: Sequence[Source]) -> list[Kustomization]:
    found = []
    for source in sources:
        if is_kustomization(source.name) and not is_blank(source.data):
            found += [Kustomization.of(source.name, each.value) for each in load_documents(source.data, source.name)]
    return found


def kustomization_at(path: str) -> str | None:
    """The kustomization file that `path` is, or that is directly in that folder."""
    try:
        candidates = [os.path.join(path, name) for name in sorted(os.listdir(path))]
    except OSError:
        candidates = [path]
    return next((file for file in candidates if is_kustomization(file) and os.path.isfile(file)), None)


def choose_sources(entries: Sequence[Sequence[Source]]) -> list[Source]:
    """Takes the sources of each entry of `src`, and keeps either an entry's files or its rendering.

    An entry has both if its kustomization is plain apart from listing files that another entry may supply.
    """
    files = [source for entry in entries for source in entry if not source.rendered]
    is_plain = not any(kustomization.why_rendered(files) for kustomization in kustomizations_in(files))
    chosen: list[Source] = []
    for entry in entries:
        own_files = [source for source in entry if not source.rendered]
        rendering = [source for source in entry if source.rendered]
        if own_files and (is_plain or not rendering):
            chosen += own_files
        else:
            chosen += rendering
    return chosen


def require_plain(kustomization: Kustomization, sources: Sequence[Source]) -> None:
    """For a kustomization that was not rendered: one from a subfolder, glob, URL, template or `definition`."""
    if why := kustomization.why_rendered(sources):
        raise BringupError(
            Reason.INVALID_MANIFEST,
            f"{kustomization.path} needs kustomize, since {why}. It is rendered only if it is a local "
            "kustomization.yaml, and an entry of `src` names that file or the folder that it is in.",
        )


def unlisted_files(kustomizations: Sequence[Kustomization], files: Sequence[str]) -> Iterator[tuple[str, list[str]]]:
    """The path of each kustomization, with the files in its folder that no kustomization lists."""
    listed_paths = [path for each in kustomizations for path in each.entries(*RESOURCE_LISTS).values()]
    listed_paths += [os.path.normpath(each.path) for each in kustomizations]
    unlisted = [file for file in map(os.path.normpath, files) if not any(_covers(path, file) for path in listed_paths)]
    for kustomization in kustomizations:
        if own := [file for file in unlisted if _covers(kustomization.folder, file)]:
            yield kustomization.path, own


def _covers(file_or_folder: str, file: str) -> bool:
    return file == file_or_folder or file.startswith(file_or_folder + os.sep)
