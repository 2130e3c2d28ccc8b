"""Writes a value with the quotes, spellings and one-line lists of the document that it replaces. Needs ruamel.yaml."""

from __future__ import annotations

import io
import json
from collections.abc import Iterator
from typing import Any

from .comments import FieldPath, NewPath
from .scalars import resolve, style_for

try:
    import yaml
    from ruamel.yaml import YAML
    from ruamel.yaml.comments import CommentedMap, CommentedSeq
    from ruamel.yaml.error import YAMLError
    from ruamel.yaml.resolver import VersionedResolver
    from ruamel.yaml.scalarstring import DoubleQuotedScalarString, LiteralScalarString, ScalarString

    HAS_RUAMEL = True
except ImportError:
    HAS_RUAMEL = False

LINE_WIDTH = 1_000_000  # Folding would move text between lines at each change.


def dump_like(value: Any, old_text: str, new_path: NewPath, *, indent_lists: bool) -> str:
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
        old_values = {new_path(path): old for path, old in _walk(ruamel.load(old_text), ())}
    except YAMLError as error:
        raise yaml.YAMLError from error  # The caller may not have ruamel.yaml, so it catches only PyYAML's errors.
    output = io.StringIO()
    ruamel.dump(_build(value, (), old_values), output)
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


def _walk(parent: Any, path: FieldPath) -> Iterator[tuple[FieldPath, Any]]:
    for _key, step, child in _children(parent):
        yield (*path, step), child
        yield from _walk(child, (*path, step))


def _build(value: Any, path: FieldPath, old_values: dict[FieldPath, Any]) -> Any:
    """`value` in ruamel.yaml's types."""
    old = old_values.get(path)
    if not isinstance(value, (dict, list)):
        return _scalar(value, old)
    node: Any = CommentedMap() if isinstance(value, dict) else CommentedSeq([None] * len(value))
    if not value or (old and isinstance(old, (CommentedMap, CommentedSeq)) and old.fa.flow_style()):
        node.fa.set_flow_style()
    for key, step, child in _children(value):
        node[_scalar(key, None) if isinstance(key, str) else key] = _build(child, (*path, step), old_values)
    return node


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
