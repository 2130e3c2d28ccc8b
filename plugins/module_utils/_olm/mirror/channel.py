"""One channel in the mirror: the versions that it must have for the upgrades that clusters will make."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from ..._base.errors import BringupError, Reason
from ..._base.text import listing
from ..catalogs.file_catalog import PackageGraph
from ..catalogs.packages import Bundle
from ..resolver.graphs import UpgradeGraph, V0Graph
from .catalogs import MirroredCatalog
from .version_filter import VersionRange, filtered, range_for


class Destination(NamedTuple):
    """A version that a cluster is to arrive at."""

    bundle: Bundle
    follows_head: bool = False
    olm: type[UpgradeGraph] = V0Graph


@dataclass
class MirroredChannel:
    source: MirroredCatalog
    graph: PackageGraph
    name: str
    needed: set[Bundle] = field(default_factory=set)
    targets: list[Destination] = field(default_factory=list)
    upgrades: list[tuple[Bundle, Destination]] = field(default_factory=list)  # The mirror must allow these.
    needed_by: list[str] = field(default_factory=list)  # The packages that depend on it.
    _bundles: list[Bundle] | None = None  # Until the next `add`.

    def __str__(self) -> str:
        return f"channel {self.name} of {self.graph.name}"

    @property
    def versions(self) -> VersionRange:
        follows_head = any(target.follows_head for target in self.targets)
        return range_for(self.graph, self.name, self.needed, follows_head=follows_head)

    @property
    def bundles(self) -> list[Bundle]:
        """What oc-mirror will keep, the oldest first."""
        if self._bundles is None:
            self._bundles = filtered(self.graph, self.name, self.versions).bundles_in(self.name)
        return self._bundles

    def add(self, target: Destination, installed: Sequence[Bundle] | None) -> None:
        """`installed` is None if a cluster may run any older version."""
        self._bundles = None
        self.targets.append(target)
        self.needed.add(target.bundle)
        if installed is not None and not installed:
            return
        older = [each for each in self.graph.bundles_in(self.name) if _is_older(each, target.bundle)]
        if installed is None:
            self.needed.update(_first(each for each in older if self._would_lead(each, each, target)))
        for start in installed or ():
            # A cluster needs the images of the version that it runs until it has left it.
            own = [start] if start in self.graph.bundles_in(self.name) else []
            self.needed.update(own)
            if _is_older(start, target.bundle):
                self.upgrades.append((start, target))
                oldest = (*own, target.bundle, *older[::-1])
                self.needed.update(_first(each for each in oldest if self._would_lead(each, start, target)))

    def problems(self) -> Iterator[BringupError]:
        if not V0Graph(self.graph, [self.name]).preferred_first:
            message = f"oc-mirror refuses {self}, which has no single head. Choose another `channel`."
            yield BringupError(Reason.INVALID_MANIFEST, message)
        elif dropped := self.needed - set(self.bundles):
            yield BringupError(
                Reason.VERSION_NOT_FOUND,
                f"oc-mirror would leave {listing(sorted(bundle.version for bundle in dropped))} out of {self}: no "
                "version on the head's chain of `replaces` names it. Choose another version or `channel`.",
            )
        for start, target in self.upgrades:
            if not self._leads(self.versions, start, target):
                yield BringupError(
                    Reason.NO_UPGRADE_PATH,
                    f"In the mirror, no upgrade would lead from {start.version} to {target.bundle.version} in {self}. "
                    "Correct `bringup_mirror_from`, or choose another version or `channel`.",
                )

    def _would_lead(self, oldest: Bundle, start: Bundle, target: Destination) -> bool:
        versions = range_for(self.graph, self.name, {oldest, target.bundle}, follows_head=target.follows_head)
        is_kept = {oldest, target.bundle} <= set(filtered(self.graph, self.name, versions).bundles_in(self.name))
        return is_kept and self._leads(versions, start, target)

    def _leads(self, versions: VersionRange, start: Bundle, target: Destination) -> bool:
        """The path is the mirror's own: a skipRange of a version that it lacks takes no hop away."""
        mirrored = filtered(self.graph, self.name, versions)
        return target.olm(mirrored, [self.name]).path_to(start, target.bundle) is not None


def _is_older(first: Bundle, second: Bundle) -> bool:
    return first.order < second.order


def _first(bundles: Iterator[Bundle]) -> list[Bundle]:
    return list(islice(bundles, 1))
