"""The versions that an operator or a chart could move to."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from .._base.objects import Object
from .._base.versions import sort_key


class Available(NamedTuple):
    version: str
    channel: str | None = None  # A chart has none.
    reachable: bool | None = True  # Whether one run with this version and channel gets there. None if that is unknown.
    deprecated: bool = False


class NewerVersions(NamedTuple):
    available: Sequence[Available] = ()  # The newest first.
    channels: Sequence[str] = ()  # Those that an operator follows.
    deprecations: Sequence[str] = ()  # Of what runs, or would be installed.
    source: str | None = None  # The catalog or repository that was read. None if there is none, or it could not be.

    def as_result(self) -> Object:
        return {
            "available": [each._asdict() for each in self.available],
            "channels": list(self.channels),
            "deprecations": list(self.deprecations),
            "source": self.source,
        }


class NewerOfOperator(NamedTuple):
    """For a Subscription or a ClusterExtension among an item's objects."""

    package: str
    namespace: str
    newer: NewerVersions


def newer_than(version: str, versions: Iterable[Available]) -> list[Available]:
    """The newest first. Those of one version keep their order."""
    newer = [each for each in versions if sort_key(each.version) > sort_key(version)]
    return sorted(newer, key=lambda each: sort_key(each.version), reverse=True)
