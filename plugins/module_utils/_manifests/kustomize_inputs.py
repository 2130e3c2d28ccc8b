"""The local files that kustomize will read for a kustomization, through all of its bases and components.

kustomize says nothing about an empty file, and would put a Vault file's ciphertext into a Secret, so we look first.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from .._base.errors import BringupError, Reason
from .._base.masking import SECRET_DATA
from .._base.objects import dig
from .._base.redaction import Secrets
from .kustomize import RESOURCE_LISTS, kustomization_at, kustomizations_in
from .loader import load_documents
from .sources import Source, is_kustomization, listed

# Reads a file as it is, apart from decrypting it.
ReadFile = Callable[[str], Source]
PLUGIN_LISTS = ("generators", "transformers", "validators")  # Their files may name further files.
OBJECT_LISTS = (*RESOURCE_LISTS, "generators")  # Their files decide which objects exist.
PATH_FIELDS = (
    *RESOURCE_LISTS, *PLUGIN_LISTS, "components", "configurations", "crds", "patches", "patchesStrategicMerge",
    "path", "paths", "files", "env", "envs",
)  # fmt: skip
DATA_LISTS = ("configMapGenerator", "secretGenerator")  # Their files need not be YAML.
INLINE_CONTENT = ("literals", "patch", "patches", "patchesStrategicMerge")


class InputFile(NamedTuple):
    source: Source
    field: str  # The kustomization's top-level field that names it. Empty for a kustomization itself.

    @property
    def is_secret_beyond_secrets(self) -> bool:
        """Whether it is a Vault file whose content may end up in an object that is not a Secret."""
        if not self.source.encrypted or self.field == "secretGenerator":
            return False
        documents = _documents(self.source)
        return self.field in DATA_LISTS or not documents or any(dig(each, "kind") != "Secret" for each in documents)


def input_files(kustomization: str, read: ReadFile, parents: Sequence[str] = ()) -> Iterator[InputFile]:
    """A file that is missing, and a cycle, are left for kustomize to report."""
    folder = os.path.dirname(kustomization)
    if os.path.realpath(folder) in parents:
        return
    source = read(kustomization)
    yield InputFile(source, "")
    for each in kustomizations_in([source]):
        if any(entry.lower().startswith("http://") for entry in each.entries(*RESOURCE_LISTS, "components")):
            message = f"{os.path.normpath(kustomization)} lists a URL that is not https. Use an https URL."
            raise BringupError(Reason.INVALID_MANIFEST, message)
        for field, value in each.settings.items():
            for path in _paths_in({field: value}, folder):
                if os.path.isfile(path):
                    yield from _file_and_what_it_names(InputFile(read(path), field), folder, read)
                elif base := kustomization_at(path):
                    yield from input_files(base, read, [*parents, os.path.realpath(folder)])


def raise_for_invalid_yaml(files: Sequence[InputFile]) -> None:
    """Our own message has the file and the line, which kustomize's often lacks."""
    for source, field in files:
        if field not in DATA_LISTS and field not in PLUGIN_LISTS:
            load_documents(source.data, os.path.normpath(source.name))


def without_content(message: str, files: Sequence[InputFile]) -> str:
    """kustomize's errors quote whole patches and all of a generator's literals, which may be secret."""
    secrets = Secrets()
    for source, field in files:
        documents = _documents(source)
        if is_kustomization(source.name):
            texts = [text for text in _strings_under(documents, INLINE_CONTENT) if "\n" in text or not _is_path(text)]
        else:
            texts = [source.data.decode(errors="replace"), *_strings_under(documents, (*SECRET_DATA, "literals"))]
        for text in texts:
            secrets.add(text)
            if is_kustomization(source.name) or field in DATA_LISTS:
                for line in text.splitlines():
                    secrets.add(line.partition("=")[2])
        if source.encrypted:
            for document in documents:
                if isinstance(document, dict):
                    secrets.learn_fields({"stringData": {**document, "apiVersion": None, "kind": None}})
    return secrets.scrub(message)


def _is_path(text: str) -> bool:
    return text.endswith((".yaml", ".yml", ".json")) and "=" not in text


def _file_and_what_it_names(file: InputFile, folder: str, read: ReadFile) -> Iterator[InputFile]:
    yield file
    if file.field in PLUGIN_LISTS:
        for path in filter(os.path.isfile, _paths_in(_documents(file.source), folder)):
            yield InputFile(read(path), file.field)


def _paths_in(value: Any, folder: str) -> Iterator[str]:
    for text in _strings_under(value, PATH_FIELDS):
        # A generator's file may be written as KEY=PATH.
        candidates = [os.path.join(folder, path) for path in (text, text.partition("=")[2]) if path]
        yield from [path for path in candidates if os.path.exists(path)][:1]


def _strings_under(value: Any, fields: Sequence[str]) -> Iterator[str]:
    """The texts that are the value, or one of the values, of a field with one of these names, at any depth."""
    if isinstance(value, list):
        for item in value:
            yield from _strings_under(item, fields)
    elif isinstance(value, dict):
        for key, child in value.items():
            if key in fields:
                values = child.values() if key in SECRET_DATA and isinstance(child, dict) else listed(child)
                yield from (text for text in values if isinstance(text, str))
            yield from _strings_under(child, fields)


def _documents(source: Source) -> list[Any]:
    """Empty for a file that is not YAML."""
    with contextlib.suppress(BringupError):
        return [document.value for document in load_documents(source.data, source.name)]
    return []
