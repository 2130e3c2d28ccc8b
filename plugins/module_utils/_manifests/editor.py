"""Rewrites one document of a YAML file. Comments, quoting and one-line lists stay with their fields.

Remarks are tied to paths and not to positions, so they follow a field that moves, as a schema does from v1beta1 to v1.
"""

from __future__ import annotations

import contextlib
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from .loader import require_yaml
from .scalars import resolve, style_for

with contextlib.suppress(ImportError):  # The loader, which runs first, says so.
    import yaml

Place = tuple[str, ...]
TAG = "tag:yaml.org,2002:"
WIDTH = 1_000_000  # Folding would move text between lines at each change.


class Rewritten(NamedTuple):
    data: bytes
    lost_comments: list[str]


@dataclass
class _Remarks:
    above: dict[Place, list[str]] = field(default_factory=dict)
    beside: dict[Place, str] = field(default_factory=dict)
    nodes: dict[Place, Any] = field(default_factory=dict)
    indents_lists: bool = False


def new_file(value: Any, name: str) -> bytes:
    require_yaml()
    if name.lower().endswith(".json"):
        return (json.dumps(value, indent=2, ensure_ascii=False) + "\n").encode()
    return "\n".join(["---", *_render(value, _Remarks(indents_lists=True)), ""]).encode()


def as_text(data: bytes) -> str:
    return data.decode(yaml.reader.Reader(data).encoding).removeprefix("\ufeff")


def comments_in(empty_file: bytes) -> bytes:
    """A file that holds no document may still hold a licence header."""
    return "".join(f"{line}\n" for line in as_text(empty_file).splitlines() if line.lstrip().startswith("#")).encode()


def rewrite(data: bytes, line: int, value: Any, moved: Callable[[Place], Place]) -> Rewritten:
    """Replace the document that starts at `line`. `moved` says where a place in the old one is in the new one."""
    text = as_text(data)
    newline = "\r\n" if "\r\n" in text else "\n"
    lines = text.replace("\r\n", "\n").removesuffix("\n").split("\n")
    root = next(
        node for node in yaml.compose_all("\n".join([*lines, ""]), yaml.SafeLoader) if node.start_mark.line + 1 == line
    )
    first, last = (
        root.start_mark.line,
        max(_last_line(node) for _place, _start, node in _walk(root, ()) if _is_leaf(node)),
    )
    remarks = _harvest(root, lines, last, moved)
    rendered = _render(value, remarks)
    lost = [
        comment for comments in (*remarks.above.values(), remarks.beside.values()) for comment in comments if comment
    ]
    return Rewritten(newline.join([*lines[:first], *rendered, *lines[last + 1 :], ""]).encode(), lost)


def _walk(node: Any, place: Place, start: Any = None) -> Iterator[tuple[Place, Any, Any]]:
    """Each node with its place, and the mark at which its key or its list item starts."""
    yield place, start or node.start_mark, node
    if isinstance(node, yaml.MappingNode):
        for key, child in node.value:
            yield from _walk(child, (*place, key.value), key.start_mark)
    elif isinstance(node, yaml.SequenceNode):
        for index, child in enumerate(node.value):
            names = (
                [item.value for key, item in child.value if key.value == "name"]
                if isinstance(child, yaml.MappingNode)
                else []
            )
            yield from _walk(
                child,
                (*place, _step(child.value if isinstance(child, yaml.ScalarNode) else next(iter(names), None), index)),
            )


def _step(identity: Any, index: int) -> str:
    """A list item is known by its name or its value, since its position may change."""
    return f"[{identity}]" if isinstance(identity, str) else f"[#{index}]"


def _is_leaf(node: Any) -> bool:
    return isinstance(node, yaml.ScalarNode) or bool(node.flow_style)


def _last_line(node: Any) -> int:
    return int(node.end_mark.line - (node.end_mark.column == 0))


def _harvest(root: Any, lines: list[str], last: int, moved: Callable[[Place], Place]) -> _Remarks:
    remarks = _Remarks()
    owners: dict[int, list[Place]] = {}
    ends: dict[int, int] = {}  # By line: the column from which a # can only start a comment.
    for old, start, node in _walk(root, ()):
        remarks.nodes[moved(old)] = node
        owners.setdefault(start.line, []).extend([moved(old)] if old else [])
        if isinstance(node, yaml.SequenceNode) and not node.flow_style and start is not node.start_mark:
            remarks.indents_lists = node.start_mark.column > start.column
        if isinstance(node, yaml.ScalarNode):
            block = node.style in ("|", ">")
            ends.update(dict.fromkeys(range(node.start_mark.line + block, node.end_mark.line), WIDTH))
            mark = node.start_mark if block else node.end_mark
            ends[mark.line] = max(ends.get(mark.line, 0), mark.column)
    pending: list[str] = []
    for number in range(root.start_mark.line, last + 1):
        rest = lines[number][ends.get(number, 0) :]
        comment = rest[rest.index("#") :].rstrip() if "#" in rest else ""
        if not owners.get(number):
            pending += [comment] if comment or (number not in ends and not rest.strip()) else []
            continue
        outermost = owners[number][0]
        remarks.above.setdefault(outermost, []).extend(pending)
        pending = []
        if comment:
            is_item = outermost[-1].startswith("[") and len(owners[number]) > 1
            remarks.beside[owners[number][1] if is_item else outermost] = comment
    remarks.above[("(the end)",)] = pending
    return remarks


def _render(value: Any, remarks: _Remarks) -> list[str]:
    """Takes out of `remarks` each comment that it places."""

    class Dumper(yaml.SafeDumper):
        def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
            super().increase_indent(flow, indentless and not remarks.indents_lists)

    text = yaml.serialize(_node(value, (), remarks), Dumper=Dumper, allow_unicode=True, width=WIDTH).removesuffix(
        "...\n"
    )
    lines = text.removesuffix("\n").split("\n")
    above: dict[int, list[str]] = {}
    for place, start, node in _walk(yaml.compose(text, yaml.SafeLoader), ()):
        comments = remarks.above.pop(place, [])
        if beside := remarks.beside.pop(place, ""):
            spills = (
                isinstance(node, yaml.ScalarNode) and node.style not in ("|", ">") and node.end_mark.line > start.line
            )
            comments, lines[start.line] = (
                ([*comments, beside], lines[start.line]) if spills else (comments, f"{lines[start.line]}  {beside}")
            )
        indent = " " * (len(lines[start.line]) - len(lines[start.line].lstrip()))
        above.setdefault(start.line, []).extend(comment and indent + comment for comment in comments)
    return [each for number, line in enumerate(lines) for each in (*above.get(number, []), line)]


def _node(value: Any, place: Place, remarks: _Remarks) -> Any:
    old = remarks.nodes.get(place)
    if not isinstance(value, (dict, list)):
        return _scalar(value, old)
    flow = bool(old and getattr(old, "flow_style", False) and old.value and old.start_mark.line == old.end_mark.line)
    if isinstance(value, dict):
        pairs = [(_scalar(key, None), _node(item, (*place, key), remarks)) for key, item in value.items()]
        return yaml.MappingNode(f"{TAG}map", pairs, flow_style=flow)
    steps = [_step(item.get("name") if isinstance(item, dict) else item, index) for index, item in enumerate(value)]
    return yaml.SequenceNode(
        f"{TAG}seq", [_node(item, (*place, step), remarks) for step, item in zip(steps, value)], flow_style=flow
    )


def _scalar(value: Any, old: Any) -> Any:
    was = old if isinstance(old, yaml.ScalarNode) else None
    if isinstance(value, str):
        kept = was.style if was and was.value == value else None
        return yaml.ScalarNode(f"{TAG}str", value, style=kept or style_for(value))
    same = was and not was.style and repr(resolve(was.value)) == repr(value) and was.value
    text = was.value if was and same else json.dumps(value)
    # With the tag that PyYAML expects of this text, it writes the text bare.
    resolver: Any = yaml.resolver.Resolver
    return yaml.ScalarNode(resolver().resolve(yaml.ScalarNode, text, (True, False)), text)
