"""Declares options as the fields of dataclasses.

A field is the only place where an option is declared. Ansible's argument spec, the parsing and the module's
documentation are all derived from it.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, TypeVar, Union

from .errors import Problems, at
from .objects import Object

T = TypeVar("T")

# Takes a value that is not null and the option's name, and returns the field's value or raises a BringupError.
Parser = Callable[[Any, str], Any]
Description = Union[str, Sequence[str]]


@dataclass(frozen=True)
class Option:
    description: Description
    spec: Object  # As in Ansible's argument spec.
    parse: Parser | None  # For a list with suboptions, it is called on each entry.
    suboptions: type | None


def _option(
    description: Description,
    empty: Any,
    *,
    parse: Parser | None = None,
    suboptions: type | None = None,
    nullable: bool = False,
    **spec: Any,
) -> Any:
    """An option that is left out gives its `default`, else None if it is `nullable`, and else `empty`."""
    default = spec.get("default", None if nullable else empty)
    option = Option(description, spec, parse, suboptions)
    # pylint: disable-next=invalid-field-call
    return field(default_factory=lambda: copy.copy(default), metadata={"option": option})


def text(description: Description, **more: Any) -> Any:
    return _option(description, "", **{"type": "str", **more})


def texts(description: Description, **more: Any) -> Any:
    return _option(description, (), type="list", elements="str", **more)


def flag(description: Description, *, nullable: bool = False, **more: Any) -> Any:
    default: Object = {} if nullable else {"default": False}
    return _option(description, None, **{"type": "bool", **default, **more})


def number(description: Description, **more: Any) -> Any:
    return _option(description, None, type="int", **more)


def mapping(description: Description, empty: Any = None, **more: Any) -> Any:
    return _option(description, empty or {}, type="dict", **more)


def entries(description: Description, **more: Any) -> Any:
    return _option(description, (), **{"type": "list", "elements": "dict", **more})


def raw(description: Description, empty: Any = None, **more: Any) -> Any:
    """Ansible passes it on as it is, without converting its type."""
    return _option(description, empty, type="raw", **more)


def options_of(cls: type) -> dict[str, Option]:
    """A class's own options first, and then those that it inherits."""
    declared = {each.name: each.metadata["option"] for each in fields(cls) if "option" in each.metadata}
    order = [name for base in cls.__mro__ for name in vars(base).get("__annotations__", {})]
    return {name: declared[name] for name in order if name in declared}


def argument_spec(cls: type) -> dict[str, Object]:
    specs = {}
    for name, option in options_of(cls).items():
        specs[name] = dict(option.spec)
        if option.suboptions:
            specs[name]["options"] = argument_spec(option.suboptions)
    return specs


def from_params(cls: type[T], params: Mapping[str, Any], prefix: str = "") -> T:
    """From parameters that Ansible has validated against `argument_spec(cls)`."""
    values: Object = {}
    problems = Problems()
    for name, option in options_of(cls).items():
        value = params.get(name)
        if value is None:
            continue
        if option.suboptions and isinstance(value, list):
            values[name] = []
            for index, entry in enumerate(value):
                with problems.catch(), at(name, index):
                    values[name].append(_parsed(option, entry, prefix + name))
        else:
            with problems.catch(), at(name):
                values[name] = _parsed(option, value, prefix + name)
    problems.raise_any()
    return cls(**values)


def _parsed(option: Option, value: Any, name: str) -> Any:
    if option.suboptions:
        value = from_params(option.suboptions, value, f"{name}.")
    return option.parse(value, name) if option.parse else value
