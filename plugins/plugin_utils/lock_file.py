"""Reads the file at `bringup_lock_path`, and writes it for cluster_lock."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ..module_utils._base.errors import BringupError, Reason, at, invalid
from ..module_utils._base.lock import Lock, Locked
from ..module_utils._manifests import sources
from ..module_utils._manifests.loader import SizeLimit, load_documents
from ..module_utils._manifests.variables import comment, dump_variables
from .files import Files

HEADER = "Written by the playbook bringup.operators.cluster_lock. To move an entry, run it with `bringup_update`."


def lock_path(given: Any, files: Files) -> Path:
    """Found as `src` is. A new one goes into the working directory."""
    if not isinstance(given, str) or not given.strip() or "\0" in given or sources.URL.match(given):
        raise invalid("`bringup_lock_path` must be the path of a file, such as platform.lock.yml.")
    path = Path(os.path.realpath(files.locate(given)))
    if path.is_dir() or not os.path.basename(given):
        raise invalid(f'`bringup_lock_path` "{given}" is a folder. Give the path of a file.')
    return path


def read_lock(path: Path, *, must_exist: bool) -> Lock:
    if must_exist and not path.exists():
        raise BringupError(Reason.LOCK_MISMATCH, f"There is no lock file at {path}. Run cluster_lock to write it.")
    data = sources.read_bytes(str(path), SizeLimit()) if path.exists() else b""
    documents = [each.value for each in load_documents(data, str(path))]
    if not (documents or must_exist):
        return Lock()
    try:
        return Lock.from_data(documents[0] if len(documents) == 1 else None)
    except BringupError as error:
        raise BringupError(error.reason, f"{path}: {error.message}") from None


def lock_at(given: Any, files: Files, *, is_to_be_written: bool = False) -> Lock | None:
    """For the value of `bringup_lock_path`. None if that is not set."""
    if given in (None, "") and not is_to_be_written:
        return None
    with at("bringup_lock_path"):
        return read_lock(lock_path(given, files), must_exist=not is_to_be_written)


def lock_option(variables: Mapping[str, Any], files: Files, state: str) -> dict[str, Any]:
    """operator_stack's `lock`. A removal takes none, so that no mismatch stands in its way."""
    given = None if state == "absent" else variables.get("bringup_lock_path")
    lock = lock_at(given, files, is_to_be_written=state == "locked")
    return {"lock": lock.as_data()} if lock else {}


def as_text(lock: Lock) -> str:
    return f"---\n{comment(HEADER)}{dump_variables(lock.as_data(), for_ansible=False)}"


def changes(old: Lock, new: Lock) -> Iterator[str]:
    gone = {request.in_any_version: request for request in old.entries if request not in new.entries}
    # An entry whose declared `version` has changed is another one in the file, but one move to the reader.
    was = {each: gone.pop(each.in_any_version, each) for each in new.entries if each not in old.entries}
    for request in sorted({*(old.entries.keys() - was.values()), *new.entries}):
        before, after = old.entries.get(was.get(request, request), ()), new.entries.get(request, ())
        if not after:
            yield f"{request}: removed, since no host declares it"
        elif before != after:
            yield f"{request}: {_described(before) + ' -> ' if before else ''}{_described(after)}"


def _described(entries: Sequence[Locked]) -> str:
    def one(entry: Locked) -> str:
        own = " ".join(filter(None, [entry.version, entry.digest and f"({entry.digest[:19]})"]))
        return own + "".join(f", with {each.request.name} {one(each)}" for each in entry.dependencies)

    return " or ".join(map(one, entries))
