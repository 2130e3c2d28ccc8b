"""Chart versions."""

from __future__ import annotations

import re
from collections.abc import Iterable

EXACT = re.compile(r"v?\d+\.\d+\.\d+(-[\w.-]+)?(\+[\w.-]+)?")
NEAR = 3


def is_exact(version: str) -> bool:
    return bool(EXACT.fullmatch(version))


def is_same(first: str, second: str) -> bool:
    return first.removeprefix("v") == second.removeprefix("v")


def numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", re.split(r"[-+]", version)[0])[:3]]


def near(wanted: str, known: Iterable[str]) -> list[str]:
    """The versions just below and just above `wanted`, and the latest."""
    ordered = sorted(set(known), key=lambda version: (numbers(version), "-" not in version, version))
    below = [version for version in ordered if numbers(version) < numbers(wanted)]
    above = ordered[len(below) :]
    return list(dict.fromkeys([*below[-NEAR:], *above[:NEAR], *ordered[-1:]]))
