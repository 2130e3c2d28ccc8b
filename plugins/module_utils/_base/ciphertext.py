"""Keeps what SOPS has encrypted off the cluster, where an application would take it for its configuration."""

from __future__ import annotations

import base64
import json
import re
from collections.abc import Iterator
from typing import Any

from .errors import BringupError, Reason
from .objects import Path, dotted

START = "ENC[AES256_GCM,data:"
CIPHERTEXT = re.compile(re.escape(START) + r"[\w+/=]*,iv:[\w+/=]+,tag:[\w+/=]+,type:\w+\]")
# The characters of base64 that depend on START alone, for each of the three places where it can begin.
START_IN_BASE64 = [base64.b64encode(START[skip : skip + 18].encode()).decode() for skip in range(3)]
# Several operators have a kind of this name, and decrypt it on the cluster.
DECRYPTED_ON_THE_CLUSTER = "SopsSecret"


def refuse_ciphertext(value: Any, where: str, as_json: str = "") -> None:
    """`value` is an object, a patch or a chart's values. `where` names it. `as_json` saves writing it out again."""
    if not _may_hold_ciphertext((as_json or json.dumps(value, default=str)).replace("\\n", "")):
        return
    for path in _paths_of_ciphertext(value, ()):
        raise BringupError(
            Reason.INVALID_MANIFEST,
            f"{where}: {dotted(path) or 'it'} is still encrypted with SOPS, and must not reach the cluster like that. "
            "Only a whole local file with its `sops` section can be decrypted. Name that file in `src` or "
            "`values_files`, or among the files of a kustomization.",
        )


def _may_hold_ciphertext(text: str) -> bool:
    return any(start in text for start in (START, *START_IN_BASE64))


def _paths_of_ciphertext(value: Any, path: Path) -> Iterator[Path]:
    if isinstance(value, dict) and value.get("kind") != DECRYPTED_ON_THE_CLUSTER:
        for key, child in value.items():
            yield from _paths_of_ciphertext(child, (*path, key))
    elif isinstance(value, (list, tuple)):
        for index, child in enumerate(value):
            yield from _paths_of_ciphertext(child, (*path, index))
    elif isinstance(value, str) and (CIPHERTEXT.search(value) or CIPHERTEXT.search(_from_base64(value))):
        yield path


def _from_base64(text: str) -> str:
    try:
        return base64.b64decode(text).decode(errors="replace")
    except ValueError:
        return ""
