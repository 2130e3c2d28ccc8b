"""Writes a new YAML file, or replaces one document of an existing file and leaves its other lines alone."""

from __future__ import annotations

import contextlib
import json
from collections import Counter
from typing import Any, NamedTuple

from .._base.errors import BringupError, Reason
from . import round_trip
from .loader import require_yaml
from .scalars import style_for

with contextlib.suppress(ImportError):  # The loader runs first, and reports a missing PyYAML.
    import yaml


class Rewritten(NamedTuple):
    data: bytes
    lost_comments: list[str]


def new_file(value: Any, name: str) -> bytes:
    require_yaml()
    if name.lower().endswith(".json"):
        return (json.dumps(value, indent=2, ensure_ascii=False) + "\n").encode()
    return f"---\n{_dump(value, indent_lists=True)}".encode()


def as_text(data: bytes) -> str:
    return data.decode(yaml.reader.Reader(data).encoding).removeprefix("\ufeff")


def comments_in(empty_file: bytes) -> bytes:
    """A file that holds no document may still hold a licence header."""
    return "".join(f"{line}\n" for line in as_text(empty_file).splitlines() if line.lstrip().startswith("#")).encode()


def rewrite(data: bytes, name: str, line: int, value: Any, new_path: round_trip.NewPath) -> Rewritten:
    """Replace the document that starts at `line`. `new_path` says where a field of the old one is in the new one."""
    try:
        return _rewrite(data, name, line, value, new_path)
    except yaml.YAMLError:
        raise cannot_rewrite(name) from None


def cannot_rewrite(name: str) -> BringupError:
    return BringupError(
        Reason.WRITE_FAILED, f"{name} is laid out in a way that cannot be rewritten safely. Reformat it as block YAML."
    )


def _rewrite(data: bytes, name: str, line: int, value: Any, new_path: round_trip.NewPath) -> Rewritten:
    text = as_text(data)
    newline = "\r\n" if "\r\n" in text else "\n"
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    lines = [f"{each}\n" for each in text.removesuffix("\n").split("\n")]
    start = line - 1
    end = start + _document_length("".join(lines[start:]))
    old = "".join(lines[start:end])
    comments = _comments_by_line(old)
    if round_trip.HAS_RUAMEL:
        new = round_trip.dump(value, old, comments, new_path, indent_lists=_indents_lists(old))
    elif commented := [number for number, comment in comments.items() if comment]:
        raise BringupError(
            Reason.MISSING_LIBRARY,
            f"{name} has to change, and keeping its comments (the first is on line {line + commented[0]}) needs "
            "ruamel.yaml. Run `pip install ruamel.yaml` where this module runs. The file was left as it is.",
        )
    else:
        new = _dump(value, indent_lists=_indents_lists(old))
    lost = Counter(comments.values()) - Counter(_comments_by_line(new).values())
    text = "".join([*lines[:start], new, *lines[end:]])
    return Rewritten(text.replace("\n", newline).encode(), [comment for comment in lost.elements() if comment])


def _document_length(text: str) -> int:
    """The number of lines up to the last value of the first document."""
    length = 0
    for token in yaml.scan(text):
        if length and isinstance(token, (yaml.DocumentStartToken, yaml.DocumentEndToken, yaml.StreamEndToken)):
            break
        if not isinstance(token, yaml.BlockEndToken):
            length = token.end_mark.line + 1 if token.end_mark.column else token.end_mark.line
    return length


def _indents_lists(text: str) -> bool:
    # YAML has this token only for a list whose dashes are indented.
    return any(isinstance(token, yaml.BlockSequenceStartToken) for token in yaml.scan(text))


def _comments_by_line(text: str) -> dict[int, str]:
    """Each comment by its line number, from 0. A blank line counts as an empty comment."""
    lines = dict(enumerate(text.removesuffix("\n").split("\n")))
    blank = {number for number, line in lines.items() if not line.strip()}
    # Remove the scalars, so that any # that is left starts a comment.
    scalars = [token for token in yaml.scan(text) if isinstance(token, yaml.ScalarToken)]
    for token in scalars:
        start, end = token.start_mark, token.end_mark
        if token.style in ("|", ">"):
            inside = range(start.line + 1, end.line)
        else:
            inside = range(start.line, end.line)
            lines[end.line] = " " * end.column + lines[end.line][end.column :]
        for number in inside:
            lines.pop(number, None)
    comments = {}
    for number, line in lines.items():
        if "#" in line:
            comments[number] = line[line.index("#") :].rstrip()
        elif number in blank:
            comments[number] = ""
    return comments


def _dump(value: Any, *, indent_lists: bool) -> str:
    class Dumper(yaml.SafeDumper):
        def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
            super().increase_indent(flow, indentless and not indent_lists)

        def ignore_aliases(self, data: Any) -> bool:
            return True

    Dumper.add_representer(
        str, lambda dumper, text: dumper.represent_scalar("tag:yaml.org,2002:str", text, style_for(text))
    )
    text = yaml.dump(value, Dumper=Dumper, allow_unicode=True, sort_keys=False, width=round_trip.LINE_WIDTH)
    return text.replace("\n...\n", "\n")
