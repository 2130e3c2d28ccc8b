"""YAML and JSON, read as Kubernetes reads them. No message quotes the input, which may be secret.

A YAML parser takes neither objects that follow each other without `---`, as `jq` and `opm render` write them, nor
an emoji in JSON's escapes. So the input is read as JSON for as long as it is JSON, and the rest as YAML.

YAML values are built straight from the parser's events. That skips PyYAML's slow constructor, cannot overflow
the stack, and lets us count what aliases expand to without expanding them.
"""

# pylint: disable=unidiomatic-typecheck  # The exact type is meant.
from __future__ import annotations

import base64
import binascii
import io
import itertools
import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, BinaryIO, NamedTuple

from .._base.errors import BringupError, Reason
from .._base.text import text_file
from .scalars import Folded, Unquoted, resolve

try:
    import yaml
except ImportError:
    HAS_YAML = False
else:
    HAS_YAML = True

MAX_BYTES = 128 * 2**20
MAX_DEPTH = 200
STANDARD_TAG = "tag:yaml.org,2002:"
CHUNK = 2**20
BETWEEN_DOCUMENTS = re.compile(r"\s*(---(\s+|\Z))*", re.ASCII)
END_OF_TOKEN = re.compile(r"[}\]\n]")
ESCAPED_SURROGATE = re.compile(r"\\u[dD][89abAB]")
MERGE, NO_KEY = object(), object()
TYPE_KEYS = ("apiVersion", "kind")

ParseJson = Callable[[str, int], tuple[Any, int]]  # Gives the value at a position of the text, and where it ends.
Report = Callable[[str], None]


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
    data: bytes,
    name: str,
    size_limit: SizeLimit | None = None,
    *,
    last_key_wins: bool = False,
    on_repeated_key: Report | None = None,
    for_kustomize: bool = False,
) -> list[Document]:
    """The documents that are not empty. A repeated key is an error, unless one of the two options allows it.

    With `on_repeated_key` the last one wins, as for kubectl, unless two objects seem to have run together.
    `for_kustomize` gives `Unquoted` and `Folded` texts in place of those scalars.
    """
    size_limit = size_limit or SizeLimit()
    size_limit.spend(len(data), name)
    file = _Input(io.BytesIO(data), name, chunk=len(data))
    builder = (_KustomizeBuilder if for_kustomize else _Builder)(name, size_limit, last_key_wins, on_repeated_key)
    return list(_documents(file, _strict_json(name, on_repeated_key), builder))


def helm_documents(data: bytes, name: str) -> Iterator[Any]:
    """A values file's documents as Helm reads them, the empty ones too. Each is parsed only when it is asked for."""
    size_limit, file = SizeLimit(), _Input(io.BytesIO(data), name, chunk=len(data))
    size_limit.spend(len(data), name)
    parse_json = json.JSONDecoder(parse_float=resolve).raw_decode
    return (document.value for document in _documents(file, parse_json, _HelmBuilder(name, size_limit, True)))


def stream_documents(path: str, opener: Callable[[], BinaryIO] | None = None) -> Iterator[Document]:
    """A file's documents that are not empty, one at a time, so that memory depends only on the largest of them."""
    builder = _Builder(path, SizeLimit(), last_key_wins=False)
    try:
        with opener() if opener else open(path, "rb") as raw:
            file = _Input(raw, path, CHUNK)
            for document in _documents(file, json.JSONDecoder().raw_decode, builder):
                yield document
                file.left = MAX_BYTES
                builder.start_afresh()
    except OSError as error:
        raise BringupError(Reason.SOURCE_UNREADABLE, f"Cannot read {path}: {error.strerror}.") from None


def refuse_depth(value: Any, where: str) -> None:
    level = [value]
    for _depth in range(MAX_DEPTH + 1):
        containers = [item for item in level if isinstance(item, (dict, list))]
        if not containers:
            return
        level = [child for item in containers for child in (item.values() if isinstance(item, dict) else item)]
    raise _too_deep(where)


class _Input:
    """The text that the parsers read."""

    def __init__(self, raw: BinaryIO, name: str, chunk: int) -> None:
        self.name, self.chunk, self.left = name, chunk, MAX_BYTES
        self.handed_back = ""  # What the JSON parser has read ahead, for the YAML parser.
        self._file = text_file(raw)

    def read(self, size: int) -> str:
        if self.handed_back:
            text, self.handed_back = self.handed_back, ""
            return text
        if self.left < 0:
            raise BringupError(Reason.INPUT_TOO_LARGE, f"{self.name} has a document of over {MAX_BYTES >> 20} MiB.")
        text = self._file.read(size)
        self.left -= len(text)
        return text

    def lines(self) -> Iterator[str]:
        """From the start again, to explain an error."""
        self._file.seek(0)
        self._file.reconfigure(errors="replace")
        return self._file


def _documents(file: _Input, parse_json: ParseJson, builder: _Builder) -> Iterator[Document]:
    require_yaml()
    try:
        yield from _json_documents(file, parse_json)
        if file.handed_back:
            yield from builder.documents(file)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        problem = ", ".join(filter(None, (error.context, error.problem)))
        raise _malformed(file.name, line, f"this is not valid YAML: {problem}{_hint(file, line)}") from None
    except yaml.reader.ReaderError as error:
        problem = f"this is not text that YAML allows ({error.reason}); save it as UTF-8"
        raise _malformed(file.name, _first_line_with(chr(error.character), file), problem) from None
    except UnicodeDecodeError:
        problem = "this is not Unicode text. Unpack it if it is compressed, or else save it as UTF-8"
        raise _malformed(file.name, _first_line_with("\N{REPLACEMENT CHARACTER}", file), problem) from None


def _json_documents(file: _Input, parse_json: ParseJson) -> Iterator[Document]:
    """Ends at the first document that is not JSON, and hands the rest back to `file` if that may be YAML."""
    must_be_json, is_first = file.name.lower().endswith(".json"), True
    text, end, end_line = "", 0, 1  # `end` is where the last value ended.
    while True:
        start = BETWEEN_DOCUMENTS.match(text, end).end()  # type: ignore[union-attr]
        if len(text) - start < len("---") and (more := file.read(len(text) - end + len("---"))):
            text, end = text[end:] + more, 0
            continue
        if start == len(text):
            return
        # In YAML, only a comment or the mark of a document's start or end may follow a document.
        must_be_json = must_be_json or not (is_first or "---" in text[end:start] or text[start] in "#.")
        if not must_be_json and text[start] not in "{[":
            break
        line = end_line + text.count("\n", end, start)
        try:
            value, end = parse_json(text, start)
        except (ValueError, RecursionError, BringupError) as error:
            if _is_cut_off(error) and (more := file.read(max(file.chunk, len(text) - end))):
                text, end = text[end:] + more, 0
                continue
            if must_be_json:
                raise _json_error(error, file.name, line, start) from None
            break
        if value is not None:
            yield Document(value, line)
        end_line, is_first = line + text.count("\n", start, end), False
    # An empty document stands in for those that were read, so that the rest keeps its line numbers.
    file.handed_back = ("" if is_first else "\n" * (end_line - 1) + "null ") + text[end:]


def _strict_json(name: str, on_repeated_key: Report | None) -> ParseJson:
    """Has the checks of the YAML parser. They would take too long on a catalog."""

    def mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        result: dict[str, Any] = {}
        for key, value in pairs:
            if key in result:
                problem = f'{name}: the key "{key}" is given twice in one object'
                if not on_repeated_key or key in TYPE_KEYS:
                    raise BringupError(Reason.INVALID_MANIFEST, f"{problem}.")
                on_repeated_key(problem)
            result[key] = value
        return result

    def parse(text: str, start: int) -> tuple[Any, int]:
        value, end = decoder.raw_decode(text, start)
        refuse_depth(value, name)
        return value, end

    decoder = json.JSONDecoder(object_pairs_hook=mapping, parse_float=resolve)
    return parse


def _is_cut_off(error: Exception) -> bool:
    """Whether the JSON parser gave up in the last token of its text."""
    if not isinstance(error, json.JSONDecodeError):
        return False
    return error.msg.startswith("Unterminated string") or not END_OF_TOKEN.search(error.doc, error.pos)


def _json_error(error: Exception, name: str, line: int, start: int) -> BringupError:
    """`line` and `start` are where the document starts."""
    if isinstance(error, BringupError):
        return error
    if isinstance(error, RecursionError):
        return _too_deep(f"{name}, line {line}")
    if not isinstance(error, json.JSONDecodeError):
        return _malformed(name, line, "a number in this document has too many digits; quote it")
    problem = "the last object does not end, as if the file was cut off" if _is_cut_off(error) else error.msg
    return _malformed(name, line + error.doc.count("\n", start, error.pos), f"this is not valid JSON: {problem}")


def _first_line_with(character: str, file: _Input) -> int:
    return next((number for number, line in enumerate(file.lines(), 1) if character in line), 1)


def _hint(file: _Input, line: int) -> str:
    """What is hard to see in an editor, on or just before the line at which the parser gave up."""
    near = "".join(itertools.islice(file.lines(), max(line - 2, 0), line))
    if ESCAPED_SURROGATE.search(near):
        return "; YAML refuses an emoji in JSON's escapes, so write it as it is, or use `to_json(ensure_ascii=false)`"
    found = [name for name, mark in (("a tab", "\t"), ("a no-break space", "\xa0")) if mark in near]
    return f"; there is {found[0]} here, where YAML takes only spaces" if found else ""


def _malformed(name: str, line: int, problem: str) -> BringupError:
    return BringupError(Reason.INVALID_MANIFEST, f"{name}, line {line}: {problem}.")


def _too_deep(where: str) -> BringupError:
    return BringupError(Reason.INPUT_TOO_LARGE, f"{where}: the input is nested more than {MAX_DEPTH} levels deep.")


class _OpenCollection:
    """A mapping or sequence whose end has not come yet."""

    __slots__ = ("anchor", "height", "is_in_brackets", "key", "merges", "started_at", "value")

    def __init__(self, value: Any, event: Any, started_at: int) -> None:
        self.value, self.started_at, self.height = value, started_at, 1
        self.anchor: str | None = event.anchor
        self.is_in_brackets = bool(event.flow_style)
        self.key: Any = NO_KEY
        self.merges: list[Any] = []


class _Builder:
    keeps_empty_documents = False
    knows_texts = True  # A scalar's meaning does not depend on its place.

    def __init__(
        self, name: str, size_limit: SizeLimit, last_key_wins: bool, on_repeated_key: Report | None = None
    ) -> None:
        self._on_repeated_key = on_repeated_key
        self._name, self._size_limit, self._last_key_wins = name, size_limit, last_key_wins
        self._open: list[_OpenCollection] = []
        self._anchors: dict[str, tuple[Any, int, int]] = {}  # The value, its expanded size and its height.
        self._size = 0
        # Scalars that are text, whether quoted or not. A schema has the same keys and descriptions many times over.
        self._texts: dict[str, str] = {}

    def start_afresh(self) -> None:
        """Forgets the documents so far."""
        self._size_limit, self._anchors, self._texts = SizeLimit(), {}, {}

    def documents(self, file: Any) -> Iterator[Document]:
        line, opened = 0, self._open
        event: Any
        for event in iter(getattr(yaml, "CSafeLoader", yaml.SafeLoader)(file).get_event, None):
            kind = type(event)
            if kind is yaml.ScalarEvent:
                # Most events are a known text in a mapping, and a call for each would double the time.
                if (text := self._texts.get(event.value)) and opened and not (event.tag or event.anchor):
                    parent = opened[-1]
                    if type(parent.key) is str:
                        parent.value[parent.key], parent.key = text, NO_KEY
                        self._size += len(text) + 4
                        continue
                    if parent.key is NO_KEY and type(parent.value) is dict and text not in parent.value:
                        parent.key = text
                        self._size += len(text) + 4
                        continue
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
            elif value is not None or self.keeps_empty_documents:
                yield Document(value, line if height else event.start_mark.line + 1)

    def _scalar(self, event: Any) -> Any:
        text = self._texts.get(event.value, event.value)
        value: Any = text
        if event.tag not in (None, "!"):
            self._refuse_tag(event, "str", "int", "float", "bool", "null", "timestamp", "merge")
        if (event.implicit[0] and event.tag is None) or event.tag in _TYPED:
            try:
                value = resolve(text)
            except ValueError as error:
                raise self._error(event, str(error)) from None
            if text == "<<" and self._open and self._open[-1].key is NO_KEY and isinstance(self._open[-1].value, dict):
                value = MERGE
        if self.knows_texts and (
            " " in text or (value is text and event.implicit[0] and not event.tag and text != "<<")
        ):
            self._texts[text] = text
        self._size += len(text) + 4
        if event.anchor:
            self._anchors[event.anchor] = text if value is MERGE else value, len(text) + 4, 0
        return value

    def _start(self, event: Any, value: Any) -> None:
        if event.tag not in (None, "!"):
            self._refuse_tag(event, "map", "seq")
        if len(self._open) >= MAX_DEPTH:
            raise _too_deep(self._where(event))
        self._open.append(_OpenCollection(value, event, self._size))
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
                self._repeated(event, parent.key)
        else:
            if parent.key is MERGE:
                parent.merges += value if isinstance(value, list) else [value]
            else:
                parent.value[parent.key] = value
            parent.key = NO_KEY

    def _repeated(self, event: Any, key: str) -> None:
        problem = f'the key "{key}" is given twice'
        if not self._on_repeated_key or (key in TYPE_KEYS and self._is_in_object(self._open)):
            missing = "---" if len(self._open) == 1 else "-"
            raise self._error(event, f"{problem}; is a `{missing}` missing?")
        self._on_repeated_key(f"{self._where(event)}: {problem}")

    @staticmethod
    def _is_in_object(collections: Sequence[_OpenCollection]) -> bool:
        """Whether the last of them is a document, or an item of a list of objects."""
        return all(isinstance(each.value, list) or each.key == "items" for each in collections[:-1])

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


class _HelmBuilder(_Builder):
    """Helm's parser ignores a tag that it does not know, and lets `<<` override the keys before it."""

    keeps_empty_documents = True

    def _scalar(self, event: Any) -> Any:
        if event.tag == f"{STANDARD_TAG}binary":
            try:
                event.value = base64.b64decode(event.value).decode(errors="replace")
            except (binascii.Error, ValueError):
                raise self._error(event, "a value here is tagged !!binary, and is not base64") from None
        return super()._scalar(event)

    def _add(self, event: Any, value: Any, height: int) -> None:
        parent = self._open[-1]
        super()._add(event, value, height)
        if parent.merges and all(isinstance(source, dict) for source in parent.merges):
            while parent.merges:
                parent.value.update(parent.merges.pop())

    def _refuse_tag(self, event: Any, *known: str) -> None:
        if event.tag == "!vault":  # Helm would pass the ciphertext on.
            super()._refuse_tag(event, *known)


class _KustomizeBuilder(_Builder):
    """What a scalar means to kustomize depends on where it ends up, so that is left to the caller."""

    knows_texts = False

    def _scalar(self, event: Any) -> Any:
        value = super()._scalar(event)
        if event.style == ">":
            value = Folded(event.value)
        elif value is not MERGE and event.implicit[0] and not event.tag and self._open:
            value = Unquoted(event.value)
            value.is_in_brackets = self._open[-1].is_in_brackets
        if event.anchor and value is not MERGE:
            self._anchors[event.anchor] = value, *self._anchors[event.anchor][1:]
        return value

    def _add(self, event: Any, value: Any, height: int) -> None:
        """kustomize joins an object's annotations if they are given twice."""
        parent = self._open[-1]
        if parent.key == "annotations" and self._open[-2:][0].key == "metadata" and self._is_in_object(self._open[:-1]):
            earlier = parent.value.get("annotations")
            value = {**earlier, **value} if isinstance(earlier, dict) and isinstance(value, dict) else value
        super()._add(event, value, height)


_TYPED = frozenset(STANDARD_TAG + name for name in ("int", "float", "bool", "null", "merge"))
