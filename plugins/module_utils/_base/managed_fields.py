"""Reads `metadata.managedFields`: which field manager owns which field."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from typing import Any

from .objects import Object, dig

# A field as managedFields writes it, such as ("f:spec", "f:ports", 'k:{"port":80}').
Field = tuple[str, ...]


def entries_of(obj: Object) -> list[Object]:
    """The entries about the object itself, and not about its status."""
    return [e for e in dig(obj, "metadata", "managedFields", default=[]) if e.get("subresource") != "status"]


def fields_in(entry: Object) -> set[Field]:
    """The leaf fields that one entry owns."""
    return set(_leaf_fields(entry.get("fieldsV1") or {}, ()))


def _leaf_fields(tree: Object, above: Field) -> Iterator[Field]:
    below = {key: value for key, value in tree.items() if key != "."}
    if above and not below:
        yield above
    for key, value in below.items():
        yield from _leaf_fields(value, (*above, key))


def with_parents(fields: Iterable[Field]) -> set[Field]:
    return {field[:length] for field in fields for length in range(1, len(field) + 1)}


def holders_of(obj: Object, *field: str) -> list[Object]:
    """The entries that own this field, or anything in it."""
    return [entry for entry in entries_of(obj) if dig(entry, "fieldsV1", *field) is not None]


def is_item(step: str, item: Any) -> bool:
    """Whether a `k:` or `v:` step stands for this list item. A key that the item leaves to its default matches."""
    identity = json.loads(step[2:])
    if step.startswith("v:"):
        return bool(identity == item)
    if not isinstance(item, dict):
        return False
    defaults = {"protocol": "TCP"}
    return all(item.get(key, defaults.get(key, value)) == value for key, value in identity.items())


def value_at(obj: Object, field: Field) -> Any:
    value: Any = obj
    for step in field:
        if step.startswith("f:"):
            value = dig(value, step[2:])
        elif isinstance(value, list):
            value = next((item for item in value if is_item(step, item)), None)
        else:
            return None
    return value
