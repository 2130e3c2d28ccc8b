"""The versions that a catalog offers an operator, and which of them it can reach."""

from __future__ import annotations

from collections.abc import Iterator

from ..._core.available import Available, NewerVersions, newer_than
from ..catalogs.packages import Bundle, Channel, catalog_name
from ..resolver.routes import Current, FollowedChannels, VersionPolicy, Wanted, resolve
from .compatibility import can_start, reachable_on
from .contents import RouteContents


def available_versions(route: RouteContents, pending: Bundle | None = None, kubernetes: str = "") -> list[Available]:
    """Each version of each channel, older ones too, with the followed channels first. Empty without a catalog.

    A version is reachable if it runs, if upgrades in that channel lead to it, or if nothing is installed yet.
    `pending` is the hop that OLM v0 has chosen already. `kubernetes` is the cluster's version.
    """
    if route.offered is None:
        return []
    found = []
    for name in sorted(route.offered.channels, key=lambda name: (name not in route.channels, name)):
        channel = route.offered.channels[name]
        is_deprecated = bool(route.offered.deprecation or channel.deprecations.get(""))
        chosen = pending if pending and name in route.channels and not channel.lacks(pending.csv) else None
        for bundle, is_reachable in _reachability(route, channel, chosen, kubernetes):
            deprecated = is_deprecated or bool(channel.deprecations.get(bundle.csv))
            found.append(Available(bundle.version, name, is_reachable, deprecated))
    return found


def newer_versions(
    route: RouteContents, pin: str = "", pending: Bundle | None = None, kubernetes: str = ""
) -> NewerVersions:
    """Newer than what runs. For an operator that is not installed, newer than its `pin` or its channel's head."""
    if route.offered is None:
        return NewerVersions(channels=list(filter(None, route.channels)))
    followed = FollowedChannels(*map(route.offered.channels.get, route.channels))
    pinned = next(filter(None, (channel.find(pin) for channel in followed.each)), Bundle("", pin)) if pin else None
    current = (route.running.bundle if route.running else None) or pinned or followed.head or Bundle("", "")
    notices = (each for channel in followed.each for each in route.offered.deprecations(channel, current.csv))
    newer = newer_than(current.version, available_versions(route, pending, kubernetes))
    source = catalog_name(route.offered.catalog)
    return NewerVersions(list(dict.fromkeys(newer)), route.channels, list(dict.fromkeys(notices)), source)


def _reachability(
    route: RouteContents, channel: Channel, pending: Bundle | None, kubernetes: str
) -> Iterator[tuple[Bundle, bool | None]]:
    bundles, installed = channel.bundles or [channel.head], route.running.bundle if route.running else None
    graph = route.olm(route.graph, [channel.name]) if route.graph and channel.name in route.graph.channels else None
    if installed is None:
        return ((each, not graph or can_start(graph, each, kubernetes)) for each in bundles)
    if graph is None:
        current = Current(installed, pending=pending)
        return ((each, _without_graph(route.package, each, current, channel)) for each in bundles)
    reachable = {each.csv for each in (installed, *reachable_on(kubernetes, graph, installed, pending))}
    return ((each, each.csv in reachable) for each in bundles)


def _without_graph(package: str, bundle: Bundle, current: Current, channel: Channel) -> bool | None:
    route = resolve(Wanted(package, VersionPolicy.PINNED, bundle), current, FollowedChannels(channel))
    if route.refusal:
        return False
    return True if route.is_complete else None
