"""Which hops OLM v0 would take for an operator, as far as the cluster and its catalog show it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from ..._base.errors import BringupError
from ..._base.kinds import CATALOG
from ..._base.objects import Object, dig
from ..._base.text import listing
from ..catalogs.file_catalog import PackageGraph
from ..catalogs.packages import Bundle, CatalogPackage, Channel
from ..catalogs.ranges import in_range
from ..options import OperatorOptions
from ..resolver.graphs import V0Graph
from ..resolver.routes import Current, FollowedChannels, Route, Wanted, refused_route, resolve
from ..v0 import subscription_fields
from ..v0.upgrades import wanted_by
from .contents import CONSTRAINT, Contents, RouteContents
from .served import ServedCatalog

NO_GRAPH = "OLM v0 does not show its upgrade graph"


@dataclass(frozen=True)
class Situation:
    """What the cluster says about one operator."""

    options: OperatorOptions
    existing: Object | None = None  # Its Subscription.
    running: Contents | None = None
    pending: Contents | None = None  # What OLM has chosen next, if that still holds for the wanted channel.
    live: CatalogPackage | None = None  # None if the catalog is unreadable, or about to change.
    has_manual_neighbour: bool = False
    is_held: bool = False  # A run holds the Subscription, and so checks each InstallPlan all the same.
    neighbours: Mapping[str, Contents] | None = None  # The namespace's other operators, by package.
    served_apis: frozenset[tuple[str, str]] = frozenset()  # The group and name of each kind that they own.
    catalog: ServedCatalog | None = None
    unread: Sequence[str] = ()  # Why the catalogs that may have its graph were not read.

    @property
    def channel_name(self) -> str:
        """Empty for the default one."""
        return self.options.channel or subscription_fields.read(self.existing)["channel"] or ""

    @property
    def current(self) -> Current:
        running, pending = self.running, self.pending
        replaced = dig(running and running.description, "replaces", default="")
        return Current(running.bundle if running else None, replaced, pending.bundle if pending else None)


def choose_graph(situation: Situation, graphs: Mapping[str, PackageGraph]) -> tuple[PackageGraph | None, str]:
    """The graph to go by, or else why there is none. One that lists other versions than the cluster's is no guide."""
    package, live = situation.options.name, situation.live
    if not graphs and situation.unread:
        return None, " ".join([f"{NO_GRAPH}.", *situation.unread])
    if not graphs:
        return None, f"{NO_GRAPH}, and `catalog_src` has no catalog with {package}."
    if live:
        name = situation.channel_name or live.default_channel
        fitting = [graph for graph in graphs.values() if _agrees(graph, live, name)]
    else:
        fitting = [graph for graph in graphs.values() if situation.channel_name in ("", *graph.channels)]
        fitting = fitting or list(graphs.values())[:1]  # It will show that the channel does not exist.
    if not fitting:
        differs = f"{NO_GRAPH}, and {listing(graphs)} has other versions in the channel than the cluster's catalog."
        return None, " ".join([differs, *situation.unread])
    if any(graph.channels != fitting[0].channels for graph in fitting):
        return None, f"{NO_GRAPH}, and {listing(graphs)} each have a different one for {package}."
    return fitting[0], ""


def _agrees(graph: PackageGraph, live: CatalogPackage, name: str) -> bool:
    channel = live.channels.get(name)
    if channel is None or not graph.channels.get(name):
        return channel is None and name not in graph.channels
    listed = {bundle.csv for bundle in channel.bundles}
    return graph.head(name).csv == channel.head.csv and listed in (set(), {each.name for each in graph.channels[name]})


def route_of(situation: Situation, graphs: Mapping[str, PackageGraph]) -> RouteContents:
    """Whether a downgrade is allowed is for the item's check to say."""
    options, current = replace(situation.options, allow_downgrade=True), situation.current
    contents = staying(situation, graphs)
    try:
        channel = contents.offered.channel(situation.channel_name) if contents.offered else None
        wanted = wanted_by(
            options,
            situation.existing,
            current.installed,
            contents.offered,
            channel,
            has_manual_neighbour=situation.has_manual_neighbour,
        )
    except BringupError as error:
        return replace(contents, route=refused_route(options, current.installed, error))
    channels, graph = FollowedChannels(channel), V0Graph(contents.graph, contents.channels) if contents.graph else None
    route = resolve(wanted, current, channels, graph)

    def described(bundles: Sequence[Bundle]) -> list[Contents]:
        return [_contents(bundle, contents.graph, channel, situation.pending) for bundle in bundles]

    doubts: list[str] = []
    if not route.is_complete:
        doubts.append(_unknown_hops(route, current, channels, choose_graph(situation, graphs)[1]))
    elif graph and current.installed and route.target and route.refusal:
        path = graph.automatic_path(current.installed)
        tried = path[: sum(channels.precedes(each, route.target) for each in path) + 1]
        if conditions := list(_conditions(situation, described(tried))):
            doubts = [f"OLM's first choices do not lead to {route.target.version}.", *conditions]
            route = replace(route, hops=[route.target], refusal=None)
    elif graph and not route.is_downgrade:
        doubts += _conditions(situation, described(route.hops if current.installed else route.hops[1:]))
    if route.action and wanted.is_automatic:
        doubts += _other_channels(situation, contents.offered, channels)
    is_guarded = situation.is_held or not wanted.is_automatic
    return replace(contents, route=route, hops=described(route.hops), doubts=doubts, is_guarded=is_guarded)


def staying(situation: Situation, graphs: Mapping[str, PackageGraph]) -> RouteContents:
    """For an operator whose version stays as it is."""
    graph, _why_none = choose_graph(situation, graphs)
    source = next((source for source, each in graphs.items() if each is graph), "")
    catalog = situation.catalog.ref if situation.catalog else CATALOG.ref("`catalog_src`")
    offered = situation.live or (graph.as_catalog_package(catalog) if graph else None)
    running = situation.running
    if running and graph and running.bundle.csv in graph.bundles:
        running = replace(running, image=graph.bundles[running.bundle.csv].image)
    return RouteContents(
        Route(Wanted(situation.options.name)),
        V0Graph,
        running,
        offered=offered,
        channels=[situation.channel_name or (offered.default_channel if offered else "")],
        names_channel=bool(situation.channel_name) or not (situation.existing or situation.options.manifest),
        graph=graph,
        source=source,
        catalog=situation.catalog,
        neighbours=situation.neighbours or (),
        served_apis=situation.served_apis,
    )


def _other_channels(situation: Situation, offered: CatalogPackage | None, default: FollowedChannels) -> list[str]:
    """A Subscription without a channel starts in the default one, and takes its upgrades from any."""
    if situation.channel_name or not offered or not (situation.existing or situation.options.manifest):
        return []
    ahead = [
        name for name, each in offered.channels.items() if default.head and default.precedes(default.head, each.head)
    ]
    return [f"Its Subscription names no channel, so OLM may go on in {listing(sorted(ahead))}."] if ahead else []


def _unknown_hops(route: Route, current: Current, channels: FollowedChannels, why_no_graph: str) -> str:
    if not (route.hops or current.installed):
        return f"The version is unknown, since its catalog could not be read. {why_no_graph}"
    last = route.hops[-2] if len(route.hops) > 1 else current.installed
    between = [each.version for each in channels.between(last, route.target)] if last and route.target else []
    return why_no_graph + (f" OLM may also pass through {listing(between, 8)}." if between else "")


def _contents(
    bundle: Bundle, graph: PackageGraph | None, channel: Channel | None, pending: Contents | None
) -> Contents:
    known = Contents(bundle)
    if graph and bundle.csv in graph.bundles:
        known = Contents.in_catalog(graph.bundles[bundle.csv])
    elif channel and bundle == channel.head:
        known = Contents(bundle, channel.description)
    if pending and pending.bundle == bundle and pending.manifests and not known.manifests:
        properties = known.listed_properties or pending.listed_properties
        return replace(pending, listed_properties=properties, image=known.image)
    return known


def _conditions(situation: Situation, hops: Sequence[Contents]) -> Iterator[str]:
    """OLM passes over a bundle that does not fit the namespace's other operators, or whose needs it cannot meet."""
    neighbours, served = situation.neighbours or {}, situation.served_apis
    for hop in hops:
        unmet = [
            package
            for package, versions in hop.required_packages
            if package not in neighbours or not in_range(neighbours[package].version, versions)
        ]
        unmet += [f"the API {kind}" for group, kind in hop.required_apis if (group, kind) not in served]
        if hop.properties(CONSTRAINT):
            unmet.append(f"what its {CONSTRAINT} names")
        if unmet:
            yield f"OLM takes {hop.version} only if it can also install or upgrade {listing(unmet)}."
        for package, neighbour in sorted(neighbours.items()):
            for required, wanted in neighbour.required_packages:
                if required == situation.options.name and not in_range(hop.version, wanted):
                    yield f"OLM takes {hop.version} only if it can upgrade {package}, which requires {wanted}."
