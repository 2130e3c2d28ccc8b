"""Version ranges, as `skipRange` and a dependency's `versionRange` have them."""

from __future__ import annotations

import functools
import operator
import re
from collections.abc import Callable
from typing import Any

from ..._base.versions import is_exact, precedence

TERM = re.compile(r"(?:(>=|<=|!=|==|>|<|=|!)\s*)?([^\s<>=!]+)")
WILDCARD = re.compile(r"(\d+)\.(?:x(?:\.x)?|(\d+)\.x)")
COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    ">=": operator.ge,
    "<=": operator.le,
    ">": operator.gt,
    "<": operator.lt,
    "!=": operator.ne,
    "!": operator.ne,
    "==": operator.eq,
    "=": operator.eq,
    "": operator.eq,
}


def in_range(version: str, version_range: str) -> bool:
    """Terms are joined by spaces (and) and `||` (or). As in OLM, a range that cannot be parsed holds no version."""
    alternatives = _alternatives(version_range) if version_range and is_exact(version) else []
    return any(all(_satisfies(version, sign, bound) for sign, bound in terms) for terms in alternatives)


@functools.lru_cache(maxsize=4096)
def _alternatives(version_range: str) -> list[list[tuple[str, str]]]:
    """Each with its signs and bounds. A range is held against every version of a channel."""
    alternatives = [TERM.findall(text) for text in version_range.split("||")]
    is_valid = all(alternatives) and all(_is_bound(bound) for terms in alternatives for _sign, bound in terms)
    return alternatives if is_valid else []


def _is_bound(text: str) -> bool:
    return not text.startswith("v") and bool(is_exact(text) or WILDCARD.fullmatch(text))


def _satisfies(version: str, sign: str, bound: str) -> bool:
    wildcard = WILDCARD.fullmatch(bound)
    if not wildcard:
        return COMPARISONS[sign](precedence(version), precedence(bound))
    major, minor = wildcard.groups()
    first = f"{major}.{minor or 0}.0"
    beyond = f"{major}.{int(minor) + 1}.0" if minor else f"{int(major) + 1}.0.0"
    place = 0
    if precedence(version) < precedence(first):
        place = -1
    elif precedence(version) >= precedence(beyond):
        place = 1
    return COMPARISONS[sign](place, 0)
