"""Whether a value fits a structural schema. CEL rules and formats are not evaluated; findings.py reports that."""

# pylint: disable=unidiomatic-typecheck  # The exact type is meant.
from __future__ import annotations

import json
import math
import operator
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from ..._base.objects import Object, Path
from .patterns import compiled
from .pruning import INT_OR_STRING, field_schema

TYPES: dict[str, Callable[[Any], bool]] = {
    "object": lambda value: isinstance(value, dict),
    "array": lambda value: isinstance(value, list),
    "string": lambda value: isinstance(value, str),
    "boolean": lambda value: isinstance(value, bool),
    "number": lambda value: isinstance(value, (int, float)) and not isinstance(value, bool),
    "integer": lambda value: type(value) is int or (isinstance(value, float) and value.is_integer()),
}
SIZE_BOUNDS: dict[type, tuple[str, str]] = {
    str: ("minLength", "maxLength"),
    list: ("minItems", "maxItems"),
    dict: ("minProperties", "maxProperties"),
}


class Violation(NamedTuple):
    path: Path
    rule: str  # Completes "the field ...".


def violations(value: Any, schema: Object, path: Path = ()) -> Iterator[Violation]:
    if value is None and (schema.get("nullable") or not schema.get("type")):
        return
    allowed = ["integer", "string"] if schema.get(INT_OR_STRING) else [t for t in TYPES if t == schema.get("type")]
    if allowed and not any(TYPES[name](value) for name in allowed):
        yield Violation(path, f"must be of type {' or '.join(allowed)}")
        return
    yield from (Violation(path, rule) for rule in (*_bounds(value, schema), *_combinations(value, schema)))
    for part in schema.get("allOf") or []:
        yield from violations(value, part, path)
    if isinstance(value, dict):
        yield from (Violation((*path, key), "is required") for key in schema.get("required") or [] if key not in value)
        for key, item in value.items():
            if known := field_schema(schema, key):
                yield from violations(item, known, (*path, key))
            elif (
                known is not None
                and schema.get("additionalProperties") is False
                and key not in schema.get("properties", {})
            ):
                yield Violation((*path, key), "is not allowed")
    elif isinstance(value, list) and schema.get("items"):
        for index, item in enumerate(value):
            yield from violations(item, schema["items"], (*path, index))


def _bounds(value: Any, schema: Object) -> Iterator[str]:
    if schema.get("enum") and not any(
        value == choice and isinstance(value, bool) == isinstance(choice, bool) for choice in schema["enum"]
    ):
        yield f"must be one of {json.dumps(schema['enum'])}"
    if TYPES["number"](value):
        for bound, inclusive, exclusive in (
            ("minimum", operator.ge, operator.gt),
            ("maximum", operator.le, operator.lt),
        ):
            within = exclusive if schema.get(f"exclusive{bound.title()}") else inclusive
            if schema.get(bound) is not None and not within(value, schema[bound]):
                yield f"has the {bound} {schema[bound]}"
        if (step := schema.get("multipleOf")) and not math.isclose(value / step, round(value / step), abs_tol=1e-9):
            yield f"must be a multiple of {step}"
    if type(value) in SIZE_BOUNDS:
        for bound, within in zip(SIZE_BOUNDS[type(value)], (operator.ge, operator.le)):
            if schema.get(bound) is not None and not within(len(value), schema[bound]):
                yield f"has {bound} {schema[bound]}"
    if (
        isinstance(value, str)
        and schema.get("pattern")
        and (pattern := compiled(schema["pattern"]))
        and not pattern.search(value)
    ):
        yield f"must match {schema['pattern']}"
    if isinstance(value, list) and schema.get("x-kubernetes-list-type") in ("set", "map"):
        keys = schema.get("x-kubernetes-list-map-keys")
        identities = [[item.get(key) for key in keys] if keys and isinstance(item, dict) else item for item in value]
        if len({json.dumps(identity, sort_keys=True) for identity in identities}) < len(value):
            yield "may hold no duplicates"


def _combinations(value: Any, schema: Object) -> Iterator[str]:
    def fits(part: Object) -> bool:
        return next(violations(value, part), None) is None

    if schema.get("anyOf") and not any(map(fits, schema["anyOf"])):
        yield "must fit its anyOf"
    if schema.get("oneOf") and sum(map(fits, schema["oneOf"])) != 1:
        yield "must fit its oneOf"
    if schema.get("not") and fits(schema["not"]):
        yield "must not fit its `not`"
