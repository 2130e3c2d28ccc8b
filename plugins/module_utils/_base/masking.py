"""Copies of objects with their secret values hidden, for diffs and for messages that quote a field."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from .kinds import SECRET
from .objects import Object, Path, dig
from .secret_fields import is_secret_value, secret_spans

HIDDEN = "(hidden)"
HIDDEN_CHANGED = "(hidden, changed)"
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
SENSITIVE = "bringup.operators/sensitive"
SECRET_DATA = ("data", "stringData")


def is_sensitive(obj: Object) -> bool:
    """Whether all of the object's values are secret: it is a Secret, or it came from a Vault file."""
    return SECRET.matches(obj) or dig(obj, "metadata", "annotations", SENSITIVE) is not None


def with_hidden(text: str, spans: Iterable[tuple[int, int]]) -> str:
    """`text` with each span replaced. Spans that overlap become one."""
    parts, position = [], 0
    for start, end in sorted(spans):
        if start >= position:
            parts += [text[position:start], HIDDEN]
        position = max(position, end)
    return "".join([*parts, text[position:]])


def without_credentials(text: str) -> str:
    """A field's text, with the parts that look like secrets hidden."""
    return with_hidden(text, secret_spans(text, config_file=True))


def children(value: Any, name: str) -> Iterator[tuple[Any, str, Any]]:
    """The key or index of each child of a mapping or list, the name that says what it holds, and the child."""
    if isinstance(value, dict):
        for key, child in value.items():
            # An environment variable is {name: DB_PASSWORD, value: ...}.
            yield key, str(value.get("name", name) if key == "value" else key), child
    elif isinstance(value, list):
        flag = ""
        for index, child in enumerate(value):
            is_flag = isinstance(child, str) and child.startswith("--")
            # In a command line, the word after --password is named by that flag.
            yield index, flag if flag and not is_flag else name, child
            flag = child if is_flag and "=" not in child else ""


def holds_secret_data(parent: Any, key: Any) -> bool:
    """Whether `parent[key]` is a Secret's data, also inside another object, or kubectl's copy of an object."""
    return key in (LAST_APPLIED, "stringData") or (key == "data" and dig(parent, "kind") == SECRET.kind)


def masked(value: Any, old: Any, scrub: Callable[[str], str], *, name: str = "", hide_all: bool = False) -> Any:
    """`value` with its secrets hidden. One that differs from its counterpart in `old` says so."""
    if isinstance(value, (dict, list)):
        copies = {
            key: masked(child, dig(old, key), scrub, name=label, hide_all=hide_all or holds_secret_data(value, key))
            for key, label, child in children(value, name)
        }
        return copies if isinstance(value, dict) else list(copies.values())
    is_changed = old is not None and old != value
    if hide_all or is_secret_value(name, value):
        return HIDDEN_CHANGED if is_changed else HIDDEN
    if not isinstance(value, str):
        return value
    text = scrub(value)
    if is_changed and isinstance(old, str) and scrub(old) == text:
        return text.replace(HIDDEN, HIDDEN_CHANGED)
    return text


def masked_field(obj: Object, path: Path, value: Any) -> Any:
    """`value` with its secrets hidden, as if it were the field at `path` in `obj`."""
    hide_all = is_sensitive(obj) and path != ("type",)
    parent, name = obj, ""
    for step in path:
        hide_all = hide_all or holds_secret_data(parent, step)
        fallback = step if isinstance(step, str) else name
        name = next((label for key, label, _child in children(parent, name) if key == step), fallback)
        parent = dig(parent, step)
    return None if value is None else masked(value, None, without_credentials, name=name, hide_all=hide_all)
