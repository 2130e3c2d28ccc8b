"""From `src` and `definition` to manifests."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from .._base.changes import Outcome
from .._base.errors import Problems, invalid
from .._base.kinds import SECRET
from .._base.objects import Object, Ref
from .._base.redaction import Secrets, flagged_sensitive
from .._core import option_values
from .._core.rules.criteria import Patch
from .._crd.rules.shape import as_v1
from .._manifests import reader, sources
from .._manifests.loader import Allowance
from .._manifests.payload import Parcel
from .._manifests.reader import Manifest
from .._manifests.sizes import refuse_too_large
from .._manifests.sources import Source
from .downloads import download


@dataclass(frozen=True)
class Inputs:
    parcel: Parcel
    secrets: Secrets
    outcome: Outcome
    allowance: Allowance = field(default_factory=Allowance)
    download_deadline: float = math.inf  # On the monotonic clock.

    def manifests(
        self, params: Object, *, names_suffice: bool = False, refuse_empty_files: bool = False
    ) -> list[Manifest]:
        """Empty only if the options give no source at all. For a removal, `names_suffice`.

        An empty file gives a warning. A caller that prunes sets `refuse_empty_files`, which makes it an error.
        """
        if params["src"] is None and params["definition"] is None:
            return []
        problems, found = Problems(), []
        for entry in sources.listed(params["src"]):
            with problems.catch():
                found += self._from_src(entry)
        with problems.catch():
            found += self._from_definition(params["definition"], names_suffice)
        problems.raise_any()
        if names_suffice and params["src"] is None and all(source.value == [] for source in found):
            return []  # The clean-up of a run that created nothing.
        reading = reader.read(found, self.allowance, refuse_empty_files=refuse_empty_files)
        for warning in reading.warnings:
            self.outcome.warn(warning)
        manifests = []
        excluded = [
            option_values.target(entry, "exclude", among_manifests=True) for entry in params.get("exclude") or []
        ]
        for manifest in reading.manifests:
            self.secrets.learn(manifest.obj, encrypted=manifest.encrypted)
            with problems.catch(f"{manifest.origin}: "):
                obj = manifest.obj if names_suffice else as_v1(manifest.obj)
                if not names_suffice and not any(target.picks(obj) for target in excluded):
                    refuse_too_large(obj)
                manifests.append(manifest._replace(obj=flagged_sensitive(obj) if manifest.encrypted else obj))
        problems.raise_any()
        return manifests

    def learn_patches(self, patches: Iterable[Patch]) -> None:
        """What a patch puts into a Secret is as secret as a manifest's values."""
        for patch in patches:
            if patch.target.kind == SECRET:
                self.secrets.learn(SECRET.ref(patch.target.name).new(**patch.merge))

    def _from_src(self, entry: Any) -> list[Source]:
        if not isinstance(entry, str) or not entry.strip() or "\0" in entry:
            raise invalid(
                "`src` must be a file, folder, glob or https URL, or a list of them. Objects go in `definition`."
            )
        if self.parcel.holds(entry):
            return self.parcel.take(entry)
        if sources.URL.match(entry):
            return [download(entry, self.secrets, self.download_deadline)]
        path, allowance = os.path.expanduser(entry), Allowance(self.allowance.left)
        files = sources.files_at(path)
        if not files:
            raise sources.nothing_at(entry, [os.path.abspath(path)])
        if template := next(filter(sources.is_template, files), None):
            raise invalid(
                f"{template} is a template, and templates are rendered on the controller. Leave `remote_src` out."
            )
        return [Source(file, sources.read_bytes(file, allowance)) for file in files]

    def _from_definition(self, definition: Any, names_suffice: bool) -> list[Source]:
        found = self.parcel.take(definition) if self.parcel.holds(definition) else sources.inline(definition)
        if not names_suffice:
            return found
        return [s._replace(value=list(_named_objects(s.value))) if s.value is not None else s for s in found]


def _named_objects(value: Any) -> Iterator[Any]:
    """A removal also takes entries of an earlier run's `changes`."""
    for entry in value if isinstance(value, list) else [value]:
        is_change = isinstance(entry, dict) and {"api_version", "kind", "name"} <= set(entry)
        yield (
            Ref(entry["api_version"], entry["kind"], entry.get("namespace") or "", entry["name"]).new()
            if is_change
            else entry
        )
