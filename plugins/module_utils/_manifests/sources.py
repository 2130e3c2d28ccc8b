"""Finds and reads the files that a `src` names."""

from __future__ import annotations

import glob
import os
import re
import string
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from .._base.errors import BringupError, Reason
from .._base.text import lines_of
from .loader import MAX_BYTES, SizeLimit

SUFFIXES = (".yaml", ".yml", ".json", ".j2")
KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "kustomization")
URL = re.compile(r"[a-z][a-z0-9+.-]*://", re.IGNORECASE)


class Source(NamedTuple):
    """A file's bytes, or the value that Ansible has already made of a `definition`."""

    name: str
    data: bytes = b""
    value: Any = None
    encrypted: bool = False
    empty_template: bool = False  # The template itself is empty, unlike one that renders to nothing.
    listed: bool = False  # A kustomization lists it, so it means what it means to kustomize.
    unlisted: bool = False  # It is in the folder of a kustomization that leaves it out.
    random_keys: Mapping[str, Sequence[str]] = {}  # By Secret, the keys that a kustomization's chart draws at random.

    @property
    def is_empty(self) -> bool:
        """Whether this is what a failed download, render or lookup leaves behind. A comment is content."""
        if is_template(self.name) and not URL.match(self.name):
            return self.empty_template
        return self.value is None and is_blank(self.data)


def is_blank(data: bytes) -> bool:
    return not any(line.lstrip(string.whitespace) for line in lines_of(data))


def is_kustomization(path: str) -> bool:
    return os.path.basename(path).lower() in KUSTOMIZATIONS


def files_at(path: str) -> list[str]:
    """The files that a file, folder or glob stands for, in a stable order."""
    if os.path.isfile(path):
        return [path]
    if os.path.isdir(path):
        return list(_walk(path, set()))
    matches = sorted(glob.glob(path, recursive=True))
    found = [file for match in matches if os.path.isdir(match) or _is_manifest(match) for file in files_at(match)]
    return list(dict.fromkeys(map(os.path.normpath, found)))


def read_bytes(path: str, size_limit: SizeLimit) -> bytes:
    try:
        with open(path, "rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise BringupError(Reason.SOURCE_UNREADABLE, f"Cannot read {path}: {error.strerror}.") from None
    size_limit.spend(len(data), path)
    return data


def nothing_at(path: str, places: Sequence[str]) -> BringupError:
    if folder := next((place for place in places if os.path.isdir(place)), None):
        return BringupError(Reason.SOURCE_UNREADABLE, f"The folder {folder} holds no {', '.join(SUFFIXES)} file.")
    return BringupError(Reason.SOURCE_UNREADABLE, f'`src` "{path}" matches no file. Looked for {", ".join(places)}.')


def _walk(folder: str, visited: set[str]) -> Iterator[str]:
    visited.add(os.path.realpath(folder))
    try:
        names = sorted(os.listdir(folder))
    except OSError as error:
        raise BringupError(Reason.SOURCE_UNREADABLE, f"Cannot read {folder}: {error.strerror}.") from None
    for path in (os.path.join(folder, name) for name in names if not name.startswith(".")):
        if not os.path.isdir(path):
            yield from filter(_is_manifest, [path])
        elif os.path.realpath(path) not in visited:
            yield from _walk(path, visited)


def _is_manifest(path: str) -> bool:
    return path.lower().endswith(SUFFIXES) or is_kustomization(path)


def is_template(path: str) -> bool:
    return path.lower().endswith(".j2")


def listed(value: Any) -> list[Any]:
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def inline(definition: Any) -> list[Source]:
    """A `definition` is an object, YAML text, or a list of either."""
    if definition is None:
        return []
    if isinstance(definition, str):
        return [Source("definition", definition.encode(errors="surrogateescape"))]
    if isinstance(definition, list) and any(isinstance(entry, str) for entry in definition):
        numbered = enumerate(definition, 1)
        return [source._replace(name=f"definition {number}") for number, entry in numbered for source in inline(entry)]
    return [Source("definition", value=definition)]
