"""Parses sources into objects. A document that is not a Kubernetes object is an error, and is never skipped."""

from __future__ import annotations

import base64
import binascii
import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from .._base.errors import BringupError, Problems, Reason
from .._base.kinds import SECRET
from .._base.object_shapes import object_problem
from .._base.objects import Object, Ref, dig
from .._base.text import listing
from . import kustomize, kustomize_yaml
from .cleanup import cleaned, with_data_only
from .loader import Document, SizeLimit, load_documents, refuse_depth
from .sizes import compact_json
from .sources import Source, is_blank

MAX_WARNINGS = 5


class Manifest(NamedTuple):
    obj: Object
    origin: str  # File and line, for messages.
    encrypted: bool = False
    random_keys: Sequence[str] = ()  # Those of a Secret that get a new value each time that it is rendered.


class ReadResult(NamedTuple):
    manifests: list[Manifest]
    warnings: list[str]
    unlisted: list[Manifest]  # In files that their kustomization leaves out.


def read(sources: Sequence[Source], size_limit: SizeLimit, *, refuse_empty_files: bool = False) -> ReadResult:
    problems, manifests = Problems(), []
    repeated_keys: list[str] = []
    left_out = [source for source in sources if source.unlisted]
    sources = kustomize.marked_as_listed([source for source in sources if not source.unlisted])
    empty = [source.name for source in sources if source.is_empty]
    if empty and refuse_empty_files:
        problems.add(_empty_with_prune(empty))
    names = [source.name for source in sources]
    kustomizations = []
    for source in sources:
        with problems.catch():
            for document in _documents(source, size_limit, repeated_keys.append):
                if kustomize.is_kustomization_document(source, document.value):
                    kustomization = kustomize.Kustomization.of(source.name, document.value)
                    kustomize.require_plain(kustomization, sources)
                    kustomizations.append(kustomization)
                else:
                    manifests += _manifests(source, document)
        if size_limit.left < 0:
            break
    unlisted = [_unlisted_warning(path, files) for path, files in kustomize.unlisted_files(kustomizations, names)]
    try:
        problems.raise_any()
        manifests = distinct(manifests)
    except BringupError as error:
        if not unlisted:
            raise
        # The fault may be in a file that the user does not expect to be read.
        raise BringupError(error.reason, " ".join([error.message, *unlisted])) from None
    if not manifests:
        where = listing(names, 5) if names else "`src`, whose kustomization lists no file"
        raise BringupError(Reason.INVALID_MANIFEST, f"Found no Kubernetes object in {where}.")
    warnings = [f"{name} is empty. Check the download, render or lookup that it comes from." for name in empty]
    warnings += [f"{each}. Remove one: only the last value of a key counts." for each in repeated_keys[:MAX_WARNINGS]]
    if len(repeated_keys) > MAX_WARNINGS:
        warnings.append(f"{len(repeated_keys) - MAX_WARNINGS} more keys are given twice.")
    not_applied = _unlisted_manifests(left_out, manifests)
    if not_applied:
        warnings.append(
            f"The kustomization does not list {listing(list(not_applied), 5)}, so the objects in there are not "
            "applied. List what is missing, or set `src` to the kustomization file to do without this warning."
        )
    return ReadResult(manifests, [*warnings, *unlisted], [each for found in not_applied.values() for each in found])


def differing_keys(first: Source, second: Source) -> dict[str, list[str]]:
    """By Secret, the keys whose values differ between two renderings."""

    def data_by_secret(source: Source) -> dict[str, Object]:
        secrets = (each.obj for each in read([source], SizeLimit()).manifests if SECRET.matches(each.obj))
        return {str(Ref.of(secret)): with_data_only(secret).get("data") or {} for secret in secrets}

    others = data_by_secret(second)
    return {
        secret: [key for key, value in data.items() if others.get(secret, data).get(key) != value]
        for secret, data in data_by_secret(first).items()
    }


def _manifests(source: Source, document: Document) -> list[Manifest]:
    origin = f"{source.name}, line {document.line}" if document.line else source.name
    return [
        Manifest(obj, at, source.encrypted, source.random_keys.get(str(Ref.of(obj)), ()))
        for obj, at in _objects(document.value, origin, without_local_config=source.listed)
    ]


def _unlisted_manifests(sources: Sequence[Source], applied: Sequence[Manifest]) -> dict[str, list[Manifest]]:
    """By file. An object that is applied from another file is left out, as that of a patch would be."""
    known = {Ref.of(manifest.obj).identity for manifest in applied}
    found: dict[str, list[Manifest]] = {}
    for source in sources:
        with contextlib.suppress(BringupError):
            for document in _documents(source._replace(listed=True), SizeLimit(), lambda _where: None):
                for manifest in _manifests(source._replace(listed=True), document):
                    if Ref.of(manifest.obj).identity not in known:
                        found.setdefault(source.name, []).append(manifest)
    return found


def _unlisted_warning(kustomization: str, files: Sequence[str]) -> str:
    return (
        f"{kustomization} does not list {listing(files, 5)}. They are applied all the same, since `src` stands for "
        "all of these files. To follow the kustomization, set `src` to its folder."
    )


def _empty_with_prune(names: Sequence[str]) -> BringupError:
    return BringupError(
        Reason.INVALID_MANIFEST,
        f"{listing(names)} {'is' if len(names) == 1 else 'are'} empty, as after a failed download, render or lookup. "
        "With `prune`, the objects that were there would be deleted. Restore the content. If the objects are meant "
        "to go, remove the file or entry, or leave a comment in it.",
    )


def distinct(manifests: Sequence[Manifest]) -> list[Manifest]:
    """An object may be given twice, but only with the same content."""
    problems = Problems()
    first: dict[tuple[str, ...], Manifest] = {}
    for manifest in manifests:
        ref = Ref.of(manifest.obj)
        earlier = first.setdefault(ref.identity, manifest)
        if earlier.obj != manifest.obj:
            message = (
                f"{ref} is given twice with different content: in {earlier.origin} and in {manifest.origin}. Keep one."
            )
            problems.add(BringupError(Reason.INVALID_MANIFEST, message))
    problems.raise_any()
    return list(first.values())


def _documents(source: Source, size_limit: SizeLimit, on_repeated_key: Callable[[str], None]) -> list[Document]:
    if source.value is None and is_blank(source.data):
        return []
    if source.value is None and source.listed:
        return kustomize_yaml.load_resources(source, size_limit, on_repeated_key)
    if source.value is None:
        return load_documents(source.data, source.name, size_limit, on_repeated_key=on_repeated_key)
    refuse_depth(source.value, source.name)
    return [Document(source.value, 0)]


def _objects(value: Any, origin: str, *, without_local_config: bool) -> Iterator[tuple[Object, str]]:
    if isinstance(value, dict) and str(value.get("kind")).endswith("List") and "items" in value:
        # A list straight from the API names its items' kind only once.
        kind = value["kind"].removesuffix("List")
        shared = {"apiVersion": value.get("apiVersion"), "kind": kind} if kind else {}
        items = value["items"] or []
        if isinstance(items, list):
            items = [{**shared, **item} if isinstance(item, dict) else item for item in items]
        value = items
    if isinstance(value, list):
        for number, item in enumerate(value, 1):
            if item is not None:
                yield from _objects(item, f"{origin}, item {number}", without_local_config=without_local_config)
    elif value != {} and not (without_local_config and kustomize_yaml.is_local_config(value)):
        if problem := _manifest_problem(value):
            raise BringupError(Reason.INVALID_MANIFEST, f"{origin}: {problem}.")
        yield cleaned(value), origin


def _manifest_problem(value: Any) -> str | None:
    if not isinstance(value, dict):
        return "this is plain text, not a Kubernetes object"
    for path in (("apiVersion",), ("kind",), ("metadata", "name")):
        found = dig(value, *path)
        if found in (None, ""):
            return f"this is no Kubernetes object, since it has no {'.'.join(path)}"
        if not isinstance(found, str):
            return f"{'.'.join(path)} must be text; put it in quotes"
    if not isinstance(dig(value, "metadata", "namespace", default=""), str):
        return "metadata.namespace must be text; put it in quotes"
    try:
        compact_json(value).encode()
    except UnicodeEncodeError:
        return "some text in this object is not Unicode, such as half of an escaped emoji"
    except ValueError:
        return "a number in this object is infinite or NaN, which JSON cannot hold; put it in quotes"
    texts = [("metadata", "labels"), ("metadata", "annotations")]
    for path in texts + ([("data",), ("stringData",)] if SECRET.matches(value) else []):
        if problem := _string_map_problem(dig(value, *path, default={}), ".".join(path)):
            return problem
    return object_problem(value, Ref.of(value).type)


def _string_map_problem(values: Any, field: str) -> str | None:
    """Checked here because the server's complaint would quote the value."""
    if not isinstance(values, dict):
        return f"{field} must be a mapping"
    for key, value in values.items():
        if value is not None and not isinstance(value, str):
            return f'the value of "{key}" in {field} must be text; put it in quotes'
        if field == "data" and value:
            try:
                base64.b64decode(value.replace("\n", "").replace("\r", ""), validate=True)
            except (binascii.Error, ValueError):
                return f'the value of "{key}" in data is not base64; encode it, or move it to stringData'
    return None
