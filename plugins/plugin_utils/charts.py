"""Moves the files that helm_release's options name into the payload."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ansible.module_utils.parsing.convert_bool import boolean

from ..module_utils._base.errors import BringupError
from ..module_utils._manifests import sources
from ..module_utils._manifests.payload import Payload
from .files import Files


def with_chart_files(options: Mapping[str, Any], files: Files, packed: Payload) -> dict[str, Any]:
    result = dict(options)
    if boolean(options.get("remote_src") or False, strict=False):
        return result
    if not (options.get("repo") or options.get("chart_repo_url")):
        for name in ("chart", "chart_ref"):
            if _is_path(options.get(name)):
                result[name] = _packed_chart(str(options[name]), files, packed)
    if options.get("values_files") is not None:
        entries = sources.listed(options["values_files"])
        result["values_files"] = [_packed_file(entry, files, packed) for entry in entries]
    if options.get("repo_ca_cert"):
        result["repo_ca_cert"] = _packed_file(options["repo_ca_cert"], files, packed)
    return result


def _is_path(entry: Any) -> bool:
    return isinstance(entry, str) and bool(entry.strip()) and not sources.URL.match(entry)


def _packed_chart(name: str, files: Files, packed: Payload) -> str:
    try:
        return packed.put(files.read_chart(name))
    except BringupError as error:
        return packed.put(error)


def _packed_file(entry: Any, files: Files, packed: Payload) -> Any:
    if not _is_path(entry):
        return entry
    try:
        return packed.put(files.read(entry))
    except BringupError as error:
        return packed.put(error)
