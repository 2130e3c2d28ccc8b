"""Writes a value with the comments, quotes and one-line lists of the document that it replaces. Needs ruamel.yaml.

ruamel.yaml ties a comment to the value before it, but people write about the field after it. So comments are attached
here by their field's path, and follow a field that moves, as a schema does from v1beta1 to v1.
"""

from __future__ import annotations

import io
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from .scalars import resolve, style_for

try:
    import yaml
    from ruamel.yaml import YAML
    from ruamel.yaml.comments import CommentedMap, CommentedSeq
    from ruamel.yaml.error import CommentMark, YAMLError
    from ruamel.yaml.resolver import VersionedResolver
    from ruamel.yaml.scalarstring import DoubleQuotedScalarString, LiteralScalarString, ScalarString
    from ruamel.yaml.tokens import CommentToken

    HAS_RUAMEL = True
except ImportError:
    HAS_RUAMEL = False

FieldPath = tuple[str, ...]
NewPath = Callable[[FieldPath], FieldPath]
LINE_WIDTH = 1_000_000  # Folding would move text between lines at each change.


@dataclass
class _OldField:
    value: Any = None
    comments_above: list[str] = field(default_factory=list)
    inline_comment: str = ""


def dump(value: Any, old_text: str, comments: dict[int, str], new_path: NewPath, *, indent_lists: bool) -> str:
    class TextResolver(VersionedResolver):
        """Leaves every scalar as text, because Kubernetes and ruamel.yaml disagree on `yes` and `0644`."""

        def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
            return super().resolve(kind, value, (False, False))

    list_indent = 2 if indent_lists else 0
    ruamel = YAML()
    ruamel.Resolver = TextResolver
    ruamel.preserve_quotes = True
    ruamel.allow_duplicate_keys = True
    ruamel.width = LINE_WIDTH
    ruamel.indent(mapping=2, sequence=2 + list_indent, offset=list_indent)
    try:
        old_fields = _old_fields(ruamel.load(old_text), comments, new_path)
    except YAMLError as error:
        raise yaml.YAMLError from error  # The caller may not have ruamel.yaml, so it catches only PyYAML's errors.
    output = io.StringIO()
    ruamel.dump(_build(value, (), old_fields, 0, list_indent), output)
    return output.getvalue().replace("\n...\n", "\n")


def _children(value: Any) -> Iterator[tuple[Any, str, Any]]:
    """The key or index of each child, its step in a path, and the child."""
    if isinstance(value, dict):
        yield from ((key, key, child) for key, child in value.items())
    elif isinstance(value, list):
        for index, child in enumerate(value):
            # A list item is known by its name or its value, since its position may change.
            name = child.get("name") if isinstance(child, dict) else child
            is_named = isinstance(name, str) and style_for(name) is None
            yield index, f"[{name}]" if is_named else f"[#{index}]", child


def _walk(parent: Any, path: FieldPath) -> Iterator[tuple[FieldPath, Any, int | None]]:
    """Each field's path, value and line, in the file's order. A field inside {} or [] has no line of its own."""
    for key, step, child in _children(parent):
        line = None if parent.fa.flow_style() else parent.lc.data[key][0]
        yield (*path, step), child, line
        yield from _walk(child, (*path, step))


def _old_fields(document: Any, comments: dict[int, str], new_path: NewPath) -> dict[FieldPath, _OldField]:
    fields: dict[FieldPath, _OldField] = {}
    by_line: dict[int, list[_OldField]] = {}
    for path, value, line in _walk(document, ()):
        old = fields.setdefault(new_path(path), _OldField(value))
        if line is not None:
            by_line.setdefault(line, []).append(old)
    for line, comment in comments.items():
        # In `- name: a`, a comment above is about the item, and an inline one about the name.
        if line in by_line:
            by_line[line][-1].inline_comment = comment
        elif later := [number for number in by_line if number > line]:
            by_line[min(later)][0].comments_above.append(comment)
        elif by_line:
            by_line[max(by_line)][0].comments_above.append(comment)
    return fields


def _build(value: Any, path: FieldPath, fields: dict[FieldPath, _OldField], column: int, list_indent: int) -> Any:
    """`value` in ruamel.yaml's types. `column` is where its keys or its dashes will be."""
    old = fields.get(path, _OldField()).value
    if not isinstance(value, (dict, list)):
        return _scalar(value, old)
    node: Any = CommentedMap() if isinstance(value, dict) else CommentedSeq([None] * len(value))
    if not value or (old and isinstance(old, (CommentedMap, CommentedSeq)) and old.fa.flow_style()):
        node.fa.set_flow_style()
    for key, step, child in _children(value):
        indent = list_indent if isinstance(child, list) and isinstance(value, dict) else 2
        node[_scalar(key, None) if isinstance(key, str) else key] = _build(
            child, (*path, step), fields, column + indent, list_indent
        )
        if not node.fa.flow_style() and (*path, step) in fields:
            _attach_comments(node, key, fields[(*path, step)], column)
    return node


def _attach_comments(parent: Any, key: Any, old: _OldField, column: int) -> None:
    lines, inline = old.comments_above, None
    if old.inline_comment and getattr(parent[key], "style", None) in ("|", ">"):
        # ruamel.yaml can write a comment beside a | only in a mapping, and only if there is none above.
        if isinstance(parent, dict) and not lines:
            parent[key].comment = f"  {old.inline_comment}"
        else:
            lines = [*lines, old.inline_comment]
    elif old.inline_comment:
        inline = CommentToken(f" {old.inline_comment}", CommentMark(0))
    above = [CommentToken(f"{text}\n", CommentMark(column if text else 0)) for text in lines] or None
    if above or inline:
        parent.ca.items[key] = [None, above, inline, None] if isinstance(parent, dict) else [inline, above]


def _scalar(value: Any, old: Any) -> Any:
    """The old spelling if it still means `value`, and otherwise one that Kubernetes reads as `value`."""
    if isinstance(old, ScalarString):
        if old == value:
            return type(old)(old)
    elif isinstance(old, str) and old and repr(resolve(old)) == repr(value):
        return old
    if not isinstance(value, str):
        return json.dumps(value)
    if style_for(value) == "|" and value.replace("\n", "").isprintable() and not value.startswith((" ", "\n")):
        return LiteralScalarString(value)
    # Ansible reads these files too, and takes more for a date or a number than Kubernetes does.
    resolver: Any = yaml.resolver.Resolver
    if style_for(value) or not resolver().resolve(yaml.ScalarNode, value, (True, False)).endswith(":str"):
        return DoubleQuotedScalarString(value)
    return value
