"""How an operator gets across an upgrade of OpenShift, given its package in the catalogs of both releases."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from ..._base.findings import Code, Severity
from ..._base.objects import Object
from ..._base.text import is_or_are, listing
from ..._base.versions import sort_key
from ..._core.preview import Preview
from ..catalogs.file_catalog import PackageGraph
from ..catalogs.packages import Bundle
from ..resolver.graphs import UpgradeGraph
from .compatibility import can_start, openshift_limit, reachable_on
from .contents import Contents, RouteContents

TAGGED = re.compile(r"([^@]+):([^:/@]+)(?:@[^/]+)?")
RELEASE_IN_TAG = re.compile(r"(?<![\d.])[45]\.\d+(?!\.?\d)")


def image_for(image: str, openshift: str) -> str:
    """The image with that release in its tag. Empty if its tag names none."""
    tagged = TAGGED.fullmatch(image)
    tag, count = RELEASE_IN_TAG.subn(".".join(openshift.split(".")[:2]), tagged[2] if tagged else "")
    return f"{tagged[1]}:{tag}" if tagged and count == 1 else ""


class NextCatalog(NamedTuple):
    source: str  # Where it was read from.
    graph: PackageGraph | None  # None if it lacks the package.


class Step(NamedTuple):
    bundle: Bundle
    channel: str = ""  # Empty if the operator keeps to its own.

    def as_result(self) -> Object:
        return {"version": self.bundle.version, "channel": self.channel or None}


class Way(NamedTuple):
    """Where an operator has to be when the cluster is upgraded, and the channel to switch to afterwards, if any."""

    first: Step
    later_channel: str = ""


@dataclass(frozen=True)
class Crossing:
    """For the version that runs once the plan is carried out."""

    route: RouteContents
    start: Contents
    openshift: str
    catalog: NextCatalog | None  # None if it is unknown. Only `olm.maxOpenShiftVersion` counts then.
    kubernetes: str = ""  # The cluster's present version.

    @cached_property
    def graphs(self) -> dict[str, UpgradeGraph]:
        """By channel of the next catalog, its default one first."""
        graph = self.catalog.graph if self.catalog else None
        if graph is None:
            return {}
        names = sorted(filter(graph.bundles_in, graph.channels), key=lambda name: (name != graph.default_channel, name))
        return {name: self.route.olm(graph, [name]) for name in names}

    @property
    def own_channels(self) -> list[str]:
        """Those of the next catalog that the operator follows."""
        return [name for name in self.graphs if name in self.route.channels or not self.route.names_channel]

    @property
    def has_version(self) -> bool:
        return any(self.start.bundle in self.graphs[name].package.bundles_in(name) for name in self.own_channels)

    @property
    def has_edge(self) -> bool:
        return any(self.graphs[name].successors(self.start.bundle) for name in self.own_channels)

    @property
    def has_way(self) -> bool | None:
        """None if only the present catalog could tell, and that was not read."""
        may_have = self.route.graph is None and (self.catalog is None or bool(self.graphs))
        return self.way is not None or (None if may_have else False)

    @property
    def is_stranded(self) -> bool:
        """Whether OLM would never upgrade it again."""
        return self.catalog is not None and not self._going_on(self.start.bundle, self.own_channels)

    @cached_property
    def way(self) -> Way | None:
        """The least that has to be done. Keeping the channel comes first, then the lowest version."""
        steps = sorted(
            self._reachable_now(),
            key=lambda step: (step.bundle != self.start.bundle, sort_key(step.bundle.version), bool(step.channel)),
        )
        keeping = (Way(step) for step in steps if not step.channel)
        if self.catalog is None:
            return next(keeping, Way(steps[0]) if steps else None)
        for way in keeping:
            if self._going_on(way.first.bundle, self.own_channels):
                return way
        for bundle in dict.fromkeys(step.bundle for step in steps):
            going, same = self._going_on(bundle, list(self.graphs)), [step for step in steps if step.bundle == bundle]
            if going:
                return next((Way(step) for step in same if step.channel in going), Way(same[0], going[0]))
        return None

    @property
    def afterwards(self) -> Step | None:
        """The furthest that the next catalog leads, if that is anywhere."""
        if self.way is None or self.catalog is None or self.catalog.graph is None:
            return None
        (bundle, channel), later = self.way
        going = self._going_on(bundle, [later or channel] if later or channel else self.own_channels)
        heads = [self.catalog.graph.head(name) for name in going]
        reachable = [] if heads == [bundle] else self.route.olm(self.catalog.graph, going).reachable(bundle)
        ends = [each for each in reachable if each in heads] or reachable or [bundle]
        last = max(ends, key=lambda each: sort_key(each.version))
        return Step(last, later) if later or last != bundle else None

    def _going_on(self, bundle: Bundle, channels: Sequence[str]) -> list[str]:
        """Those in which it is the newest, or can be upgraded."""
        graphs = self.graphs
        return [
            name for name in channels if graphs[name].successors(bundle) or graphs[name].package.head(name) == bundle
        ]

    def _reachable_now(self) -> Iterator[Step]:
        """Without the versions that rule the next OpenShift out."""
        graph, start = self.route.graph, self.start.bundle
        is_allowed = not openshift_limit(self.start, self.openshift)
        if is_allowed:
            yield Step(start)
        if graph is None:
            return
        for name in sorted(graph.channels, key=lambda name: (name != graph.default_channel, name)):
            channel = "" if name in self.route.channels else name
            if channel and is_allowed and start in graph.bundles_in(name):
                yield Step(start, channel)
            newer = (each for each in graph.bundles_in(name) if sort_key(each.version) > sort_key(start.version))
            edges = self.route.olm(graph, [name])
            # A first install can begin at any version.
            first = (each for each in newer if can_start(edges, each, self.kubernetes))
            for bundle in reachable_on(self.kubernetes, edges, start) if self.route.running else first:
                if not openshift_limit(Contents.in_catalog(graph.bundles[bundle.csv]), self.openshift):
                    yield Step(bundle, channel)

    def as_result(self) -> Object:
        found = {
            "has_package": bool(self.catalog and self.catalog.graph),
            "has_channel": bool(self.own_channels),
            "has_version": self.has_version,
            "has_edge": self.has_edge,
        }
        running, first, last = self.route.running, self.way.first if self.way else None, self.afterwards
        return {
            "package": self.route.package,
            "running": running.version if running else None,
            "version": self.start.version,
            "catalog": self.catalog.source if self.catalog else None,
            **(found if self.catalog else dict.fromkeys(found)),
            "before": first.as_result() if first and first != Step(self.start.bundle) else None,
            "after": last.as_result() if last else None,
            "has_way": self.has_way,
            "upgradeable": True,  # Unless its OperatorCondition says otherwise.
        }


def add_crossing(preview: Preview, crossing: Crossing) -> None:
    preview.next_openshift.append(crossing.as_result())
    if crossing.catalog:
        severity = Severity.LATER_BLOCKER if crossing.is_stranded else Severity.NOTICE
        where = f"The catalog of OpenShift {crossing.openshift} ({crossing.catalog.source})"
        preview.add(severity, Code.NEXT_OPENSHIFT, f"{where} {_what_it_has(crossing)} {_advice(crossing)}".strip())


def _what_it_has(crossing: Crossing) -> str:
    package, version, own = crossing.route.package, crossing.start.version, crossing.own_channels
    if not crossing.graphs:
        return f"has no package {package}, so nothing there leads on from {version}."
    if not own:
        others = is_or_are("channel", sorted(crossing.graphs))
        return f"has {package}, but no channel {listing(crossing.route.channels)}. Its {others}."
    has = "has" if crossing.has_version else "does not have"
    said = f"{has} {package} {version} in channel {listing(own)}"
    if crossing.has_edge:
        return f"{said}, {'and' if crossing.has_version else 'but'} an upgrade leads on from it."
    if not crossing.is_stranded:
        return f"{said}, as its newest version."
    versions = {each.version for name in own for each in crossing.graphs[name].package.bundles_in(name)}
    offered = listing(sorted(versions, key=sort_key, reverse=True), 8)
    return f"{said}, {'but' if crossing.has_version else 'and'} no upgrade leads on from it. It has {offered}."


def _advice(crossing: Crossing) -> str:
    if not (crossing.is_stranded and crossing.graphs):
        return ""
    if crossing.way is None:
        if crossing.has_way is None:
            return "Give its present catalog in `catalog_src` to see which version to reach first."
        return "There is no version that it can reach first, and from which one does."
    (bundle, channel), later = crossing.way
    if bundle != crossing.start.bundle:
        first = f"The lowest version to reach first is {bundle.version}{f', in channel {channel}' if channel else ''}."
    else:
        first = f"Switch to channel {channel} first." if channel else ""
    return f"{first} Switch to channel {later} after the cluster's upgrade.".strip() if later else first
