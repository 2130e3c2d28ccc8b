"""Recognises what SOPS has encrypted. It goes by the content, since teams name these files in any way."""

from __future__ import annotations

import contextlib
import itertools
import json
import re
from typing import Any, NamedTuple

from .._base.ciphertext import DECRYPTED_ON_THE_CLUSTER, START
from .._base.errors import BringupError
from .._base.objects import dig
from .._base.text import as_text, lines_of
from .loader import load_documents
from .sources import Source, listed

DOTENV_MAC = re.compile(r"^sops_mac=ENC\[", re.MULTILINE)
INI_SECTION = re.compile(r"^\[sops\]$", re.MULTILINE)
BEFORE_DOCUMENT = re.compile(r"^(?=---\s)", re.MULTILINE)


class Part(NamedTuple):
    """What was one file when it was encrypted. Files may have been joined since, also with plain ones."""

    text: str
    format: str  # As sops calls it. Empty if the text is not encrypted.


def parts_of(source: Source) -> list[Part]:
    """Empty if SOPS has encrypted none of it."""
    lines = lines_of(source.data) if source.value is None else [_as_documents(source.value)]
    if not any(START in line for line in lines):
        return []
    text = as_text(source.data) if source.value is None else _as_documents(source.value)
    text = text.replace("\r\n", "\n")  # As Git checks files out on Windows. sops fails on that in some formats.
    is_json = source.name.lower().endswith(".json")
    if text.lstrip().startswith("{") and _mac(value := _json(text)):
        is_binary = value.keys() == {"data", "sops"} and isinstance(value["data"], str)
        return [Part(text, "binary" if is_binary and not is_json else "json")]
    if is_json and text.lstrip().startswith("{"):
        return []  # The reader names the line if it is broken.
    # All documents of one file have the same checksum.
    files = itertools.groupby(filter(None, BEFORE_DOCUMENT.split(text)), lambda document: _mac(_yaml(document)))
    parts = [Part("".join(documents), "yaml" if mac else "") for mac, documents in files]
    if any(part.format for part in parts):
        return parts
    if DOTENV_MAC.search(text):
        return [Part(text, "dotenv")]
    return [Part(text, "ini")] if INI_SECTION.search(text) else []


def joined(plain_parts: list[bytes]) -> bytes:
    *others, last = plain_parts
    return b"".join(part.removesuffix(b"\n") + b"\n---\n" for part in others) + last


def _as_documents(value: Any) -> str:
    """The keys keep their order, on which the checksum depends."""
    return "".join(f"---\n{json.dumps(each, ensure_ascii=False, default=str)}\n" for each in listed(value))


def _mac(document: Any) -> str:
    if dig(document, "kind") == DECRYPTED_ON_THE_CLUSTER:
        return ""
    mac = dig(document, "sops", "mac")
    return mac if isinstance(mac, str) and mac.startswith(START) else ""


def _json(text: str) -> Any:
    with contextlib.suppress(ValueError, RecursionError):
        return json.loads(text)
    return None


def _yaml(document: str) -> Any:
    with contextlib.suppress(BringupError):  # The reader will report it.
        for found in load_documents(document.encode(errors="replace"), "", last_key_wins=True):
            return found.value
    return None
