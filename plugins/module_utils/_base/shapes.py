"""Checks the types of the fields that we read before the server has checked them.

A shape is `str`, `bool`, `int` or `float`; `[shape]` for a list; or a mapping of field names to shapes, in which "*"
stands for every other field. A tuple offers several shapes. Any field may be null or left out.
"""

# pylint: disable=unidiomatic-typecheck  # The exact type is meant.
from __future__ import annotations

from typing import Any

from .objects import Path, dotted

TYPE_NAMES: dict[type, str] = {
    str: "text",
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    list: "a list",
    dict: "a mapping",
}


def shape_problem(value: Any, shape: Any, path: Path = ()) -> str | None:
    """Such as "spec.versions must be a list", for the first field that has the wrong type. Quotes no value."""
    if type(value) is shape:
        return None
    if type(value) is type(shape) is dict:
        return _problem_in_children(value, shape, path)
    choices = shape if isinstance(shape, tuple) else (shape,)
    for choice in choices:
        if _is_of_type(value, _type_of(choice)):
            return _problem_in_children(value, choice, path)
    hint = "; put it in quotes" if shape is str and isinstance(value, (int, float)) else ""
    return f"{dotted(path)} must be {' or '.join(TYPE_NAMES[_type_of(choice)] for choice in choices)}{hint}"


def _problem_in_children(value: Any, shape: Any, path: Path) -> str | None:
    if isinstance(shape, list):
        for index, item in enumerate(value):
            if problem := shape_problem(item, shape[0], (*path, index)):
                return problem
    elif isinstance(shape, dict):
        others = shape.get("*")
        for key, item in value.items():
            inner = shape.get(key, others)
            if inner is None or item is None or type(item) is inner:
                continue
            if problem := shape_problem(item, inner, (*path, key)):
                return problem
    return None


def _type_of(shape: Any) -> type:
    return shape if isinstance(shape, type) else type(shape)


def _is_of_type(value: Any, wanted: type) -> bool:
    if isinstance(value, bool):
        return wanted is bool
    if wanted is int and isinstance(value, float):
        return value.is_integer()
    return isinstance(value, (int, float) if wanted is float else wanted)
