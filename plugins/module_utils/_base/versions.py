"""The order of versions: of operators, charts, images, Kubernetes and OpenShift.

It is the order of Semantic Versioning, with two additions. A number that is left out is 0, so 1.2 is 1.2.0. And build
metadata orders versions that are otherwise equal, since catalogs number their rebuilds with it.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable
from typing import NamedTuple

SUFFIXES = r"(?:-([0-9A-Za-z.-]+))?(?:\+([0-9A-Za-z.-]+))?"
SEMVER = re.compile(rf"v?\d+\.\d+\.\d+{SUFFIXES}")
NUMBERED = re.compile(rf"v?(\d+(?:\.\d+)*){SUFFIXES}")
NEAR = 3

Identifiers = tuple[tuple[str, int], ...]


class SortKey(NamedTuple):
    numbers: tuple[int, ...] = ()  # At least three. Empty for what is no version, such as a digest, which sorts first.
    is_release: bool = False
    pre_release: Identifiers = ()
    build: Identifiers = ()


@functools.lru_cache(maxsize=4096)
def sort_key(version: str) -> SortKey:
    match = NUMBERED.fullmatch(version.strip())
    if not match:
        return SortKey()
    dotted, pre_release, build = match.groups("")
    numbers = [int(number) for number in dotted.split(".")]
    numbers += [0] * (3 - len(numbers))
    return SortKey(tuple(numbers), not pre_release, _identifiers(pre_release), _identifiers(build))


@functools.lru_cache(maxsize=4096)
def precedence(version: str) -> SortKey:
    """The key without build metadata, which a range of versions ignores."""
    return sort_key(version)._replace(build=())


def release_key(version: str, release: str) -> tuple[SortKey, Identifiers]:
    """A bundle's release orders the builds of one version. Any release is newer than none."""
    return sort_key(version), _identifiers(release)


def without_v(version: str) -> str:
    return version.strip().removeprefix("v")


def without_build(version: str) -> str:
    return version.partition("+")[0]


def is_exact(version: str) -> bool:
    """Whether it has all three numbers, and is no range."""
    return bool(SEMVER.fullmatch(version))


def near(wanted: str, known: Iterable[str]) -> list[str]:
    """The versions just below and just above `wanted`, and the latest. A range stands for its first bound."""
    bound = NUMBERED.search(wanted)
    ordered = sorted(dict.fromkeys(known), key=sort_key)
    below = [version for version in ordered if bound and sort_key(version) < sort_key(bound[0])]
    above = ordered[len(below) :]
    return list(dict.fromkeys([*below[-NEAR:], *above[:NEAR], *ordered[-1:]]))


def _identifiers(text: str) -> Identifiers:
    """Numbers sort by their value, and before words."""
    return tuple(("", int(part)) if part.isdigit() else (part, 0) for part in text.split(".") if part)
