"""YAML that Kubernetes reads back as the same values."""

from __future__ import annotations

import functools
import re
import uuid
from typing import Any

from .loader import require_yaml
from .scalars import style_for


def dump(value: Any) -> str:
    require_yaml()
    import yaml

    return str(yaml.dump(value, Dumper=_dumper(), allow_unicode=True, width=120))


def dump_for_reading(value: Any) -> str:
    """YAML for a diff, in which every multi-line text is a block. Control characters are shown as escapes.

    PyYAML puts a text on one quoted line if it has a tab, an emoji or a space at a line's end. So such lines are
    replaced by numbered markers while it writes.
    """
    marker = uuid.uuid4().hex
    lines: list[str] = []

    def marked_line(line: str) -> str:
        if line.isascii() and line.isprintable() and not line.endswith(" "):
            return line
        words = line.lstrip(" ")
        indent = line[: -len(words)] if words else ""
        lines.append("".join(map(_visible, line[len(indent) :])))
        return f"{indent}{marker}{len(lines) - 1}"

    def marked(node: Any) -> Any:
        if isinstance(node, dict):
            return {key: marked(each) for key, each in node.items()}
        if isinstance(node, list):
            return list(map(marked, node))
        if isinstance(node, str) and "\n" in node:
            return "\n".join(map(marked_line, node.split("\n")))
        return node

    return re.sub(rf"{marker}(\d+)", lambda found: lines[int(found[1])], dump(marked(value)))


def _visible(character: str) -> str:
    return character if character.isprintable() or character == "\t" else ascii(character)[1:-1]


def represent_text(dumper: Any, text: str) -> Any:
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style_for(text))


@functools.cache
def _dumper() -> Any:
    import yaml

    base = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
    dumper: Any = type("Dumper", (base,), {"ignore_aliases": lambda self, data: True})
    dumper.add_representer(str, represent_text)
    return dumper
