"""Reads a file of many YAML or JSON documents one at a time, so that memory depends only on the largest of them."""

from __future__ import annotations

import io
import json
import re
from collections.abc import Iterator
from typing import TextIO

from .._base.errors import BringupError, Reason
from .loader import MAX_BYTES, NOT_SPACE, Document, load_documents

CHUNK = 2**20
JSON_OBJECT = re.compile(r'\s*\{\s*"')
DOCUMENT_START = re.compile(r"---(\s|$)")
LONGEST_TOKEN = len(r"\ud83d\ude00")  # Apart from a string, which has an error of its own when it is cut off.


def stream_documents(path: str) -> Iterator[Document]:
    """The documents that are not empty."""
    try:
        with open(path, "rb") as raw:
            encoding = json.detect_encoding(raw.read(4))
            raw.seek(0)
            with io.TextIOWrapper(raw, encoding) as file:
                is_json = JSON_OBJECT.match(file.read(CHUNK))
                file.seek(0)
                yield from _json_documents(file, path) if is_json else _yaml_documents(file, path)
    except OSError as error:
        raise BringupError(Reason.SOURCE_UNREADABLE, f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        message = f"{path} is not Unicode text. Unpack it if it is compressed, or else save it as UTF-8."
        raise BringupError(Reason.INVALID_MANIFEST, message) from None


def _json_documents(file: TextIO, path: str) -> Iterator[Document]:
    decoder = json.JSONDecoder()
    text, position, line = "", 0, 1
    while True:
        start = NOT_SPACE.search(text, position)
        if not start:
            line += text.count("\n", position)
            text, position = file.read(CHUNK), 0
            if not text:
                return
            continue
        line += text.count("\n", position, start.start())
        position = start.start()
        try:
            value, end = decoder.raw_decode(text, position)
        except json.JSONDecodeError as error:
            bad_line = line + text.count("\n", position, error.pos)
            where = f"{path}, line {bad_line}"
            if error.pos < len(text) - LONGEST_TOKEN and not error.msg.startswith("Unterminated string"):
                raise BringupError(Reason.INVALID_MANIFEST, f"{where}: this is not valid JSON: {error.msg}.") from None
            _refuse_too_large(len(text) - position, path, line)
            more = file.read(max(CHUNK, len(text) - position))
            if not more:
                message = f"{where}: this is not valid JSON: the last object does not end. Was the file cut off?"
                raise BringupError(Reason.INVALID_MANIFEST, message) from None
            text, position = text[position:] + more, 0
        except (ValueError, RecursionError):
            message = f"{path}, line {line}: this object is nested too deeply, or has a number with too many digits."
            raise BringupError(Reason.INPUT_TOO_LARGE, message) from None
        else:
            if value is not None:
                yield Document(value, line)
            line += text.count("\n", position, end)
            position = end


def _yaml_documents(file: TextIO, path: str) -> Iterator[Document]:
    """YAML allows `---` at the start of a line only between documents, so the file can be split there."""
    lines: list[str] = []
    before = size = 0
    has_content = False
    while line := file.readline(MAX_BYTES + 1):
        if has_content and DOCUMENT_START.match(line):
            yield from _parsed(lines, before, path)
            lines, before, size = [], before + len(lines), 0
        has_content = has_content or line.strip()[:1] not in ("", "#", "%")
        lines.append(line)
        size += len(line)
        _refuse_too_large(size, path, before + 1)
    yield from _parsed(lines, before, path)


def _parsed(lines: list[str], lines_before: int, path: str) -> list[Document]:
    data = "".join(lines).encode()
    try:
        documents = load_documents(data, path)
    except BringupError:
        # Once more in its place, so that the error has the line's number in the file.
        return load_documents(b"\n" * lines_before + data, path)
    return [Document(value, lines_before + line) for value, line in documents]


def _refuse_too_large(size: int, path: str, line: int) -> None:
    if size > MAX_BYTES:
        raise BringupError(Reason.INPUT_TOO_LARGE, f"{path}, line {line}: this document is over {MAX_BYTES >> 20} MiB.")
