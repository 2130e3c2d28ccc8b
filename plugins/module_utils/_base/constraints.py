"""Version ranges as Helm and OLM v1 read them. They have the syntax of Masterminds/semver, unlike a `skipRange`."""

from __future__ import annotations

import re

from .versions import sort_key, without_build

TERM = re.compile(r"(?:(!=|>=|=>|<=|=<|~>|[=<>~^])\s*)?v?([\dxX*]+(?:\.[\dxX*]+){0,2})(-[0-9A-Za-z.-]+)?(?:\+[\w.-]+)?")
HYPHEN_RANGE = re.compile(r"(?<![^\s,|])([^\s,|]+) - (?=[v\d])")
# Where a version may lie relative to the bound: below it, at it or above it.
PLACES = {
    "": {0},
    "=": {0},
    "!=": {-1, 1},
    ">": {1},
    "<": {-1},
    ">=": {0, 1},
    "=>": {0, 1},
    "<=": {-1, 0},
    "=<": {-1, 0},
}


def satisfies(version: str, constraint: str) -> bool:
    """An empty constraint allows every version. Otherwise a prerelease needs terms that name one."""
    plain = without_build(version)
    for terms in map(TERM.findall, HYPHEN_RANGE.sub(r">=\1 <=", constraint).split("||")):
        may_match = "-" not in plain or any(prerelease for _sign, _numbers, prerelease in terms)
        if terms and may_match and all(_meets(plain, *term) for term in terms):
            return True
    return not constraint


def _meets(version: str, sign: str, numbers: str, prerelease: str) -> bool:
    given = tuple(map(int, re.findall(r"\d+", re.split(r"[xX*]", numbers)[0])))
    ours, bound = sort_key(version), sort_key(".".join(map(str, (*given, 0, 0, 0)[:3])) + prerelease)
    if ours < bound:
        return -1 in PLACES.get(sign, ())
    if sign == "^":
        given = given[: next((index + 1 for index, number in enumerate(given) if number), len(given))]
    elif sign.startswith("~"):
        given = given[:2]
    is_at_bound = ours == bound if len(given) == 3 else ours.numbers[: len(given)] == given
    return (0 if is_at_bound else 1) in PLACES.get(sign, {0})
