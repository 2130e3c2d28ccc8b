"""From `src` and `definition` to manifests."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from .._base.ciphertext import refuse_ciphertext
from .._base.errors import BringupError, Problems, Reason, at, invalid
from .._base.kinds import SECRET
from .._base.lock import URLS, Locked, Request, digest_of, public_address, query_checksum
from .._base.objects import Object, Ref
from .._base.redaction import Secrets, flagged_sensitive
from .._core.criteria import Patch, Target
from .._core.options import SourceOptions
from .._core.outcome import Outcome
from .._core.registry_options import REGISTRY_FILES, RegistryOptions
from .._crd.schema.shape import as_v1
from .._kube.connection import VAULT_HEADER
from .._manifests import reader, sources
from .._manifests.charts import is_read_by_helm, read_chart
from .._manifests.kustomize_inputs import Readers
from .._manifests.loader import SizeLimit
from .._manifests.payload import Payload
from .._manifests.reader import Manifest
from .._manifests.sizes import compact_json, refuse_too_large
from .._manifests.sources import Source
from . import validation
from .decrypting import Sops
from .downloads import download
from .programs import Programs
from .rendering import SrcReader


@dataclass(frozen=True)
class TaskInputs:
    payload: Payload
    secrets: Secrets
    outcome: Outcome
    size_limit: SizeLimit = field(default_factory=SizeLimit)
    download_deadline: float = math.inf  # On the monotonic clock.
    env: Mapping[str, str] = field(default_factory=lambda: os.environ, repr=False)
    downloads: list[Locked] = field(default_factory=list)

    @cached_property
    def _programs(self) -> Programs:
        return Programs(self.env, self.download_deadline, "where this module runs")

    @cached_property
    def _sops(self) -> Sops:
        return Sops(self._programs)

    def validated(self, given: Any, spec: dict[str, Object], what: str) -> Object:
        return validation.validated(given, spec, what)

    def manifests(
        self,
        given: SourceOptions,
        *,
        names_suffice: bool = False,
        refuse_empty_files: bool = False,
        exclude: Sequence[Target] = (),
        on_unlisted: Callable[[Manifest], None] | None = None,
    ) -> list[Manifest]:
        """The objects in `src` and `definition`. A removal sets `names_suffice`, which skips checks of their content.

        An empty file gives a warning. A caller that prunes sets `refuse_empty_files`, which makes it an error.
        `on_unlisted` gets the objects in the files that a kustomization leaves out.
        """
        if not given.has_source:
            return []
        problems, found = Problems(), []
        for index, entry in enumerate(sources.listed(given.src)):
            with problems.catch(), at("src", index):
                found += self._from_src(entry)
        with problems.catch(), at("definition"):
            found += self._from_definition(given.definition, names_suffice)
        problems.raise_any()
        if names_suffice and given.src is None and all(source.value == [] for source in found):
            return []  # The clean-up of a run that created nothing.
        option = "definition" if given.src is None else "src"
        with at(option):
            reading = reader.read(found, self.size_limit, refuse_empty_files=refuse_empty_files)
        for warning in reading.warnings:
            self.outcome.warn(warning)
        if on_unlisted:
            for manifest in reading.unlisted:
                on_unlisted(manifest)
        manifests = []
        for manifest in reading.manifests:
            self.secrets.learn(manifest.obj, encrypted=manifest.encrypted)
            with problems.catch(f"{manifest.origin}: "), at(option):
                obj = manifest.obj if names_suffice else as_v1(manifest.obj)
                if not names_suffice and not any(target.matches(obj) for target in exclude):
                    as_json = compact_json(obj)
                    refuse_too_large(obj, as_json)
                    refuse_ciphertext(obj, str(Ref.of(obj)), as_json)
                manifests.append(manifest._replace(obj=flagged_sensitive(obj) if manifest.encrypted else obj))
        problems.raise_any()
        return manifests

    def files(self, entry: Any, option: str) -> list[Source]:
        try:
            return self._from_src(entry)
        except BringupError as error:
            raise BringupError(error.reason, error.message.replace("`src`", f"`{option}`"), lack=error.lack) from None

    def chart(self, entry: str) -> list[Source]:
        if self.payload.contains(entry):
            return self.payload.take(entry)
        place = os.path.abspath(os.path.expanduser(entry))
        return read_chart(entry, [place], self._read_chart_file)

    def registry(self, given: RegistryOptions) -> RegistryOptions:
        options = [option for option in REGISTRY_FILES if self.payload.contains(getattr(given, option))]
        files = {option: self.payload.take(getattr(given, option))[0] for option in options}
        names: Object = {option: file.name for option, file in files.items()}
        decrypted = {option: file.data for option, file in files.items()}
        return replace(given, decrypted=decrypted, run_id=self.payload.run_id, **names)

    def vault_values_in(self, address: str) -> list[str]:
        return self.secrets.vault_values_in(address)

    def learn_patches(self, patches: Iterable[Patch]) -> None:
        """What a patch puts into a Secret is as secret as a manifest's values."""
        for patch in patches:
            refuse_ciphertext(
                {"patch": patch.merge, "append": list(patch.append.values())}, f"The patch for {patch.target}"
            )
            if patch.target.kind == SECRET:
                self.secrets.learn(SECRET.ref(patch.target.name).new(**patch.merge))

    def _from_src(self, entry: Any) -> list[Source]:
        if not isinstance(entry, str) or not entry.strip() or "\0" in entry:
            raise invalid(
                "`src` must be a file, folder, glob or https URL, or a list of them. Objects go in `definition`."
            )
        if self.payload.contains(entry):
            return self.payload.take(entry)
        if sources.URL.match(entry):
            source, hidden = self._download(entry), self.vault_values_in(entry)
            request = Request.of(URLS, public_address(source.name, hidden), query=query_checksum(entry, hidden))
            self.downloads.append(Locked(request, digest=digest_of(source.data)))
            return [self._sops.decrypted(source)]
        path, size_limit = os.path.expanduser(entry), SizeLimit(self.size_limit.left)
        files = sources.files_at(path)
        if not files:
            raise sources.nothing_at(entry, [os.path.abspath(path)])

        def read_file(file: str) -> Source:
            data = sources.read_bytes(file, size_limit)
            if data.startswith(VAULT_HEADER):
                message = f"{file} is a Vault file, and those are decrypted on the controller. Leave `remote_src` out."
                raise BringupError(Reason.INVALID_MANIFEST, message)
            return self._sops.decrypted(Source(file, data))

        def read_manifest(file: str) -> Source:
            if sources.is_template(file):
                raise invalid(
                    f"{file} is a template, and templates are rendered on the controller. Leave `remote_src` out."
                )
            return read_file(file)

        return SrcReader(Readers(read_file, read_manifest, self._read_chart_file), self._programs).sources(path, files)

    def _download(self, url: str) -> Source:
        return download(url, self.secrets, self.download_deadline)

    def _read_chart_file(self, path: str) -> Source:
        source = Source(path, sources.read_bytes(path, self.size_limit))
        return self._sops.decrypted(source) if is_read_by_helm(path) else source

    def _from_definition(self, definition: Any, names_suffice: bool) -> list[Source]:
        if self.payload.contains(definition):
            found = self.payload.take(definition)
        else:
            found = list(map(self._sops.decrypted, sources.inline(definition)))
        if not names_suffice:
            return found
        return [s._replace(value=list(_named_objects(s.value))) if s.value is not None else s for s in found]


def _named_objects(value: Any) -> Iterator[Any]:
    """The objects to remove. An entry of an earlier run's `changes` is turned into the object that it names."""
    for entry in value if isinstance(value, list) else [value]:
        is_change = isinstance(entry, dict) and {"api_version", "kind", "name"} <= set(entry)
        if is_change:
            yield Ref(entry["api_version"], entry["kind"], entry.get("namespace") or "", entry["name"]).new()
        else:
            yield entry
