"""crd_scaffold: works out the file's new content. Writing it is left to the caller."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import NamedTuple

from ..._manifests import editor, sources
from ..._manifests.loader import Allowance, Document, load_documents
from ..._rules.crd import v1beta1
from ..._rules.crd.names import versions_of
from ..._rules.crd.naming import check_group, check_version, names_for
from ..._rules.errors import BringupError, Reason, invalid
from ..._rules.objects import Object, dig
from ..._rules.prose import listing
from ..._rules.scaffold.definition import Wanted, scaffolded
from .schema_sources import RunControllerGen, generate

FILE_SUFFIXES = (".yaml", ".yml", ".json")


class Scaffold(NamedTuple):
    path: str
    before: bytes
    after: bytes
    crd: Object
    dropped: Sequence[str]
    remarks: Sequence[str]


def scaffold(wanted: Wanted, dest: str, schema_from: str, controller_gen: RunControllerGen) -> Scaffold:
    check_group(wanted.group)
    check_version(wanted.version)
    names_for(wanted.kind, wanted.plural)
    path = _locate(wanted, dest)
    before = sources.read_bytes(path, Allowance()) if os.path.exists(path) else b""
    documents = load_documents(before, path)
    existing = next((document for document in documents if wanted.is_defined_by(document.value)), None)
    if documents and not existing:
        held = listing(
            f"{dig(d.value, 'kind', default='text')} {dig(d.value, 'metadata', 'name', default='')}".strip()
            for d in documents
        )
        raise invalid(
            f"{path} holds {held}, and not the CRD of {wanted.kind} in {wanted.group}. Choose another `dest`."
        )
    source, remarks = generate(schema_from, wanted, controller_gen) if schema_from else (None, [])
    crd, dropped = scaffolded(wanted, existing and existing.value, source)
    after, lost = _content(path, before, existing, crd)
    # Better no file than one that says something else.
    if crd not in [document.value for document in load_documents(after, path)]:
        raise BringupError(
            Reason.WRITE_FAILED,
            f"{path} is laid out in a way that cannot be rewritten safely. Reformat it as block YAML.",
        )
    return Scaffold(
        path,
        before,
        after,
        crd,
        [*dropped, *(f"Dropped the comment of a field that is gone: {c}" for c in lost)],
        remarks,
    )


def _locate(wanted: Wanted, dest: str) -> str:
    if os.path.isfile(dest) or (dest.lower().endswith(FILE_SUFFIXES) and not os.path.isdir(dest)):
        return dest
    files = sources.files_at(dest) if os.path.isdir(dest) else []
    holders = [file for file in files if file.lower().endswith(FILE_SUFFIXES) and _holds(file, wanted)]
    if len(holders) > 1:
        raise invalid(f"The CRD of {wanted.kind} is in {listing(holders)}. Set `dest` to one of these files.")
    return holders[0] if holders else os.path.join(dest, wanted.file_name)


def _holds(file: str, wanted: Wanted) -> bool:
    data = sources.read_bytes(file, Allowance())
    try:
        return any(wanted.is_defined_by(document.value) for document in load_documents(data, file))
    except BringupError:
        # A broken file that looks like this CRD's must be mended, not doubled. Others are not our business.
        if all(word.encode() in data for word in ("CustomResourceDefinition", wanted.group, wanted.kind)):
            raise
        return False


def _content(path: str, before: bytes, existing: Document | None, crd: Object) -> editor.Rewritten:
    if existing and existing.value == crd:
        return editor.Rewritten(before, [])
    if path.lower().endswith(".json"):
        return editor.Rewritten(editor.new_file(crd, path), [])
    if not existing:
        return editor.Rewritten(editor.comments_in(before) + editor.new_file(crd, path), [])
    is_old = existing.value.get("apiVersion") == v1beta1.API_VERSION
    first = next(iter(versions_of(crd)))
    return editor.rewrite(before, existing.line, crd, lambda place: _place_in_v1(place, first) if is_old else place)


def _place_in_v1(place: editor.Place, version: str) -> editor.Place:
    place = tuple("jsonPath" if step == "JSONPath" else step for step in place)
    moved = {
        "validation": "schema",
        "subresources": "subresources",
        "additionalPrinterColumns": "additionalPrinterColumns",
        "version": "name",
    }
    if place[:1] == ("spec",) and place[1:] and place[1] in moved:
        return ("spec", "versions", f"[{version}]", moved[place[1]], *place[2:])
    return place
