"""Explains a template that was meant for Helm or Prometheus, such as `{{ $labels.pod }}`, and that Jinja2 refuses."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any

import jinja2

from ..module_utils._base.objects import Path, dotted

VARIABLE = re.compile(r"\{\{-?\s*([A-Za-z_]\w*)")
# Only what cannot be Jinja2, so that a typing mistake in a real template keeps Ansible's own message.
GO_SYNTAX = re.compile(r"\{\{(?:(?!\{\{)[^}])*?(\$|(?<![\w\])'\"])\.|/\*)|\{\{-?\s*(\w+\s+[\"`]|`)")


def explanation(templar: Any, name: str, value: Any) -> str:
    """Why the variable or option `name` could not be templated. Empty if no such template is the cause.

    It never quotes the text, which may hold a secret.
    """
    for item, path in _places(templar, value, "", (name,), set()):
        where = f"In the item {item}, " if item else ""
        return (
            f"{where}`{dotted(path)}` holds a Go template, such as Helm and Prometheus use, and Ansible takes it for "
            "one of its own. Write `!unsafe` before that value, or move it to a file, such as one of `values_files`."
        )
    return ""


def _places(templar: Any, value: Any, item: str, path: Path, followed: set[str]) -> Iterator[tuple[str, Path]]:
    """Each with the name of the outermost list entry that it is in, and its path from there."""
    if isinstance(value, Mapping):
        for key, child in value.items():
            yield from _places(templar, child, item, (*path, str(key)), followed)
    elif isinstance(value, list):
        for index, child in enumerate(value):
            named = (child.get("name") or child.get("release_name")) if isinstance(child, Mapping) else None
            is_item = named and not item and not {"values", "release_values"} & set(path)
            inner_item, inner_path = (f"{named} of `{dotted(path)}`", ()) if is_item else (item, (*path, index))
            yield from _places(templar, child, inner_item, inner_path, followed)
    elif isinstance(value, str) and "{{" in value and _fails(templar, value):
        if GO_SYNTAX.search(value) and not _is_jinja(value):
            yield item, path
        for variable in sorted(set(VARIABLE.findall(value)) - followed):
            followed.add(variable)
            yield from _places(templar, templar.available_variables.get(variable), item, path, followed)


def _fails(templar: Any, text: str) -> bool:
    """A text that is marked `!unsafe` does not."""
    try:
        templar.template({"text": text})
    except Exception:
        return True
    return False


def _is_jinja(text: str) -> bool:
    try:
        jinja2.Environment(autoescape=True).parse(text)
    except jinja2.TemplateSyntaxError:
        return False
    return True
