"""Parsers for the values of options. Each takes the value and the name of the option."""

# pylint: disable=unidiomatic-typecheck  # The exact type is meant.
from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

from .._base.errors import Problems, invalid, located
from .._base.object_shapes import object_problem
from .._base.objects import Kind, Object, Path, dig, merged
from .._base.selectors import terms
from .._base.text import nearest
from .._manifests.sources import listed
from .criteria import Rule, field_path

NAMESPACE_NAME = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")


def quoted(value: Any, option: str) -> str:
    """Text that YAML may have taken for a number: by the time we see 1.10, it is 1.1."""
    if value is None or isinstance(value, str) or (type(value) is int and option != "version"):
        return "" if value is None else str(value).strip()
    if isinstance(value, (int, float)) and not isinstance(value, bool):
        raise invalid(
            f"`{option}` is the number {value}, but must be text: YAML reads 1.10 as 1.1. "
            'Put it in quotes, like "1.10".'
        )
    raise invalid(f"`{option}` must be text.")


def strings(mapping: Object | None, option: str) -> dict[str, str]:
    """Labels and annotations are text, however YAML typed them."""

    def text(key: object, value: Any) -> str:
        if isinstance(value, bool):
            return str(value).lower()
        return value if isinstance(value, str) else quoted(value, f"{option}.{key}")

    return {str(key): text(key, value) for key, value in (mapping or {}).items()}


def namespace_name(value: str | None, option: str) -> str:
    if value and not NAMESPACE_NAME.fullmatch(value):
        raise invalid(
            f'`{option}` "{value}" is no namespace name: it takes at most 63 lower-case letters, digits and hyphens.'
        )
    return value or ""


def condition_status(value: Any) -> str:
    status = "True" if value is None else str(value).title()
    if status not in ("True", "False", "Unknown"):
        raise invalid(f'A condition\'s `status` is True, False or Unknown, not "{value}".')
    return status


def label_selector(given: Any, option: str) -> str:
    if isinstance(given, dict):
        labels = strings(given.get("matchLabels", given) if len(given) == 1 else given, f"{option}")
        for key, value in labels.items():
            # A comma or an equals sign in a value would add a term of its own.
            if not (re.fullmatch(r"[\w./-]+", key, re.ASCII) and re.fullmatch(r"[\w.-]*", value, re.ASCII)):
                raise invalid(f'"{key}: {value}" in `{option}` is no label: it takes letters, digits and "-_." only.')
        return ",".join(f"{key}={value}" for key, value in labels.items())
    selector = ",".join(quoted(term, f"{option}") for term in listed(given))
    list(terms(selector))
    return selector


def check_patch(patch: Object, kind: Kind, what: str) -> None:
    """We work out a patch's result ourselves, so it has to remain an object that we can read."""
    if problem := object_problem(patch, kind):
        raise invalid(f"{what}: {problem}.")
    result = merged(kind.ref("name").new(), patch)
    if None in (result.get("apiVersion"), result.get("kind"), dig(result, "metadata", "name")):
        raise invalid(f"{what}: a null would remove the object's apiVersion, kind or name. Leave that field out.")


def appends(given: Object, above: Path) -> Iterator[tuple[Path, list[Any]]]:
    for key, values in given.items():
        path = (*above, *field_path(str(key)))
        if any(isinstance(step, int) for step in path):
            raise invalid(f'`append` cannot reach into a list, as "{key}" does. Use `patch` with the whole list.')
        if isinstance(values, dict):
            yield from appends(values, path)
        else:
            yield path, listed(values)


def seconds(value: int, option: str) -> int:
    if value < 0:
        raise invalid(f"`{option}` is in seconds, and cannot be negative.")
    return value


def not_empty(value: str, option: str) -> str:
    if not value.strip():
        raise invalid(f"`{option}` is empty.")
    return value.strip()


def check_keys(given: Any, known: Collection[str], what: str) -> None:
    """That `given` is a mapping of known keys. Unlike Ansible's own check, this suggests the key that was meant."""
    if not isinstance(given, dict):
        raise invalid(f"{what} must be a mapping.")
    problems = Problems()
    for key in (key for key in given if key not in known):
        near = nearest(str(key), known)
        hint = f"Did you mean `{near[0]}`?" if near else f"Its options are {', '.join(sorted(known))}."
        problems.add(located(invalid(f"{what} has no option `{key}`. {hint}"), key))
    problems.raise_any()


def rules(given: Any, option: str) -> list[Rule]:
    return [_rule(rule, option.rpartition(".")[2]) for rule in listed(given)]


def _rule(given: Any, option: str) -> Rule:
    check_keys(given, ("condition", "status", "reason", "field", "equals", "kind", "name"), f"A rule in `{option}`")
    words = {key: str(value) for key, value in given.items() if value is not None}
    condition, field, reason = words.get("condition", ""), words.get("field", ""), words.get("reason", "")
    about = Rule(kind=words.get("kind", ""), name=words.get("name", ""))
    if condition and not field and "equals" not in given:
        return replace(about, condition=condition, status=condition_status(given.get("status")), reason=reason)
    if field and "equals" in given and not (condition or reason or "status" in given):
        return replace(about, field=field_path(field), equals=given["equals"])
    raise invalid(f"A rule in `{option}` is either {{condition, status, reason}} or {{field, equals}}.")


def at_least_one(value: int, option: str) -> int:
    if value < 1:
        raise invalid(f"`{option}` must be at least 1.")
    return value
