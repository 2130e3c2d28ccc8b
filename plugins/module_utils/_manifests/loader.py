"""YAML and JSON, read as Kubernetes reads them.

Values are built straight from the parser's events. That skips PyYAML's slow constructor, cannot overflow
the stack, and lets us count what aliases expand to without expanding them.
"""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from .._base.errors import BringupError, Reason
from .scalars import resolve

try:
    import yaml
except ImportError:
    HAS_YAML = False
else:
    HAS_YAML = True

MAX_BYTES = 128 * 2**20
MAX_DEPTH = 200
STANDARD_TAG = "tag:yaml.org,2002:"
LOOKS_LIKE_JSON = re.compile(rb"(\xef\xbb\xbf)?\s*[{\[]")
ESCAPED_SURROGATE = re.compile(rb"\\u[dD][89abAB]")
NOT_SPACE = re.compile(r"\S")
MERGE, NO_KEY = object(), object()


class Document(NamedTuple):
    value: Any
    line: int


@dataclass
class SizeLimit:
    """How much input one task may still read, counted after alias expansion."""

    left: int = MAX_BYTES

    def spend(self, size: int, where: str) -> None:
        self.left -= size
        if self.left < 0:
            limit = f"{MAX_BYTES // 2**20} MiB"
            raise BringupError(
                Reason.INPUT_TOO_LARGE, f"{where}: the input is over {limit} in all, with aliases expanded."
            )


def require_yaml() -> None:
    if not HAS_YAML:
        raise BringupError(
            Reason.MISSING_LIBRARY, "PyYAML is missing where this module runs. Run `pip install PyYAML`."
        )


def load_documents(
    data: bytes, name: str, size_limit: SizeLimit | None = None, *, last_key_wins: bool = False
) -> list[Document]:
    """The documents that are not empty. No message quotes the input, which may be secret."""
    require_yaml()
    size_limit = size_limit or SizeLimit()
    size_limit.spend(len(data), name)
    # JSON writers escape an emoji as a surrogate pair, which no YAML parser takes.
    if name.lower().endswith(".json"):
        return _load_json(data, name)
    if LOOKS_LIKE_JSON.match(data):
        with contextlib.suppress(BringupError):  # Then it is YAML in flow style, or the YAML parser says what is wrong.
            return _load_json(data, name)
    try:
        return list(_Builder(name, size_limit, last_key_wins).documents(data))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        problem = ", ".join(filter(None, (error.context, error.problem)))
        raise _malformed(name, line, f"this is not valid YAML: {problem}{_hint(data, line)}") from None
    except yaml.reader.ReaderError as error:
        line = data[: error.position].count(b"\n") + 1
        raise _malformed(name, line, f"this is not text that YAML allows ({error.reason}); save it as UTF-8") from None


def refuse_depth(value: Any, where: str) -> None:
    level = [value]
    for _depth in range(MAX_DEPTH + 1):
        containers = [item for item in level if isinstance(item, (dict, list))]
        if not containers:
            return
        level = [child for item in containers for child in (item.values() if isinstance(item, dict) else item)]
    raise _too_deep(where)


def _load_json(data: bytes, name: str) -> list[Document]:
    def mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        result: dict[str, Any] = {}
        for key, value in pairs:
            if key in result:
                raise BringupError(Reason.INVALID_MANIFEST, f'{name}: the key "{key}" is given twice in one object.')
            result[key] = value
        return result

    decoder = json.JSONDecoder(object_pairs_hook=mapping, parse_float=resolve)
    documents, position, line = [], 0, 1
    try:
        text = data.decode(json.detect_encoding(data))
        # One value may follow another, as `jq` writes them.
        while start := NOT_SPACE.search(text, position):
            line += text.count("\n", position, start.start())
            value, position = decoder.raw_decode(text, start.start())
            documents.append(Document(value, line))
            line += text.count("\n", start.start(), position)
    except json.JSONDecodeError as error:
        raise _malformed(name, error.lineno, f"this is not valid JSON: {error.msg}") from None
    except UnicodeDecodeError as error:
        raise _malformed(name, data[: error.start].count(b"\n") + 1, "this is not Unicode; save it as UTF-8") from None
    except ValueError:
        raise _malformed(name, line, "a number in this document has too many digits; quote it") from None
    except RecursionError:
        raise _too_deep(name) from None
    for document in documents:
        refuse_depth(document.value, name)
    return [document for document in documents if document.value is not None]


def _hint(data: bytes, line: int) -> str:
    """What is hard to see in an editor, on or just before the line at which the parser gave up."""
    near = b"".join(data.split(b"\n", line)[max(line - 2, 0) : line])
    if ESCAPED_SURROGATE.search(near):
        return "; YAML refuses an emoji in JSON's escapes, so write it as it is, or use `to_json(ensure_ascii=false)`"
    found = [name for name, mark in (("a tab", b"\t"), ("a no-break space", b"\xc2\xa0")) if mark in near]
    return f"; there is {found[0]} here, where YAML takes only spaces" if found else ""


def _malformed(name: str, line: int, problem: str) -> BringupError:
    return BringupError(Reason.INVALID_MANIFEST, f"{name}, line {line}: {problem}.")


def _too_deep(where: str) -> BringupError:
    return BringupError(Reason.INPUT_TOO_LARGE, f"{where}: the input is nested more than {MAX_DEPTH} levels deep.")


@dataclass
class _OpenCollection:
    """A mapping or sequence whose end has not come yet."""

    value: Any
    anchor: str | None
    started_at: int
    key: Any = NO_KEY
    height: int = 1
    merges: list[Any] = field(default_factory=list)


class _Builder:
    def __init__(self, name: str, size_limit: SizeLimit, last_key_wins: bool) -> None:
        self._name, self._size_limit, self._last_key_wins = name, size_limit, last_key_wins
        self._open: list[_OpenCollection] = []
        self._anchors: dict[str, tuple[Any, int, int]] = {}  # The value, its expanded size and its height.
        self._size = 0
        self._texts: dict[str, str] = {}  # A schema has the same keys and descriptions many times over.

    def documents(self, data: bytes) -> Iterator[Document]:
        line = 0
        event: Any
        for event in yaml.parse(data, getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
            kind = type(event)
            if kind is yaml.ScalarEvent:
                value, height = self._scalar(event), 0
            elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
                line = line if self._open else event.start_mark.line + 1
                self._start(event, {} if kind is yaml.MappingStartEvent else [])
                continue
            elif kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
                value, height = self._end(event)
            elif kind is yaml.AliasEvent:
                value, height = self._alias(event)
            else:
                continue
            if self._open:
                self._add(event, value, height)
            elif value is not None:
                yield Document(value, line if height else event.start_mark.line + 1)

    def _scalar(self, event: Any) -> Any:
        text = self._texts.setdefault(event.value, event.value)
        value: Any = text
        if event.tag not in (None, "!"):
            self._refuse_tag(event, "str", "int", "float", "bool", "null", "timestamp")
        if (event.implicit[0] and event.tag is None) or event.tag in _TYPED:
            try:
                value = resolve(text)
            except ValueError as error:
                raise self._error(event, str(error)) from None
            if text == "<<" and self._open and self._open[-1].key is NO_KEY and isinstance(self._open[-1].value, dict):
                value = MERGE
        self._size += len(text) + 4
        if event.anchor:
            self._anchors[event.anchor] = text if value is MERGE else value, len(text) + 4, 0
        return value

    def _start(self, event: Any, value: Any) -> None:
        if event.tag not in (None, "!"):
            self._refuse_tag(event, "map", "seq")
        if len(self._open) >= MAX_DEPTH:
            raise _too_deep(self._where(event))
        self._open.append(_OpenCollection(value, event.anchor, self._size))
        self._size += 4

    def _end(self, event: Any) -> tuple[Any, int]:
        done = self._open.pop()
        for source in done.merges:
            if not isinstance(source, dict):
                raise self._error(event, "`<<` takes a mapping or a list of mappings")
            for key, value in source.items():
                done.value.setdefault(key, value)
        if done.anchor:
            self._anchors[done.anchor] = done.value, self._size - done.started_at, done.height
        return done.value, done.height

    def _alias(self, event: Any) -> tuple[Any, int]:
        if event.anchor not in self._anchors:
            raise self._error(event, "this alias names no finished anchor; quote a value that starts with *")
        value, size, height = self._anchors[event.anchor]
        self._size += size
        self._size_limit.spend(size, self._where(event))
        if len(self._open) + height > MAX_DEPTH:
            raise _too_deep(self._where(event))
        return value, height

    def _add(self, event: Any, value: Any, height: int) -> None:
        parent = self._open[-1]
        if height >= parent.height:
            parent.height = height + 1
        if isinstance(parent.value, list):
            parent.value.append(value)
        elif parent.key is NO_KEY:
            parent.key = value if isinstance(value, str) or value is MERGE else self._key(event, value)
            if parent.key in parent.value and not self._last_key_wins:
                raise self._error(event, f'the key "{parent.key}" is given twice; is a `---` missing?')
        else:
            if parent.key is MERGE:
                parent.merges += value if isinstance(value, list) else [value]
            else:
                parent.value[parent.key] = value
            parent.key = NO_KEY

    def _key(self, event: Any, value: Any) -> str:
        if isinstance(value, (dict, list)):
            raise self._error(event, "a mapping or list is used as a key; if this is a template, name the file *.j2")
        return json.dumps(value)

    def _refuse_tag(self, event: Any, *known: str) -> None:
        if event.tag.removeprefix(STANDARD_TAG) not in known:
            hint = "; encrypt the whole file, or use a variable in a *.j2 file" if event.tag == "!vault" else ""
            raise self._error(event, f"a value here has a YAML tag that Kubernetes does not know{hint}")

    def _where(self, event: Any) -> str:
        return f"{self._name}, line {event.start_mark.line + 1}"

    def _error(self, event: Any, problem: str) -> BringupError:
        return _malformed(self._name, event.start_mark.line + 1, problem)


_TYPED = frozenset(STANDARD_TAG + name for name in ("int", "float", "bool", "null"))
