"""Which versions of an operator and of its dependencies go into the lock file."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from ..._base.kinds import CATALOG
from ..._base.versions import sort_key
from ..._core.available import Available
from .available import available_versions
from .contents import Contents, RouteContents
from .dependencies import Dependencies, Namespace, resolve_dependencies


def best_first(available: Sequence[Available], at_least: str = "") -> list[Available]:
    """Those that are known to be reachable, the newest first. A deprecated one comes after all others."""
    fitting = [each for each in available if each.reachable and sort_key(each.version) >= sort_key(at_least)]
    return sorted(fitting, key=lambda each: (not each.deprecated, sort_key(each.version)), reverse=True)


def choose_dependencies(
    route: RouteContents,
    namespace: Namespace,
    locked: Mapping[str, str],
    may_move: Callable[[str], bool],
    kubernetes: str,
) -> dict[str, RouteContents] | None:
    """What the route's last version requires, by package, less what has an item. None if that is unknown.

    A dependency keeps its `locked` version if that still fits. Otherwise it gets what OLM would choose.
    """
    last = replace(route, hops=[route.final] if route.final else [])

    def resolved(chosen: Mapping[str, RouteContents]) -> Dependencies:
        installed = {**namespace.installed, **{name: each.running for name, each in chosen.items() if each.running}}
        with_chosen = replace(
            namespace, installed=installed, route_of=lambda name: chosen.get(name) or namespace.route_of(name)
        )
        return resolve_dependencies(last, with_chosen)

    chosen: dict[str, RouteContents] = {}
    found, seen = resolved(chosen), set[str]()
    while package := next((each for each in _without_item(found) if each not in seen), None):
        seen.add(package)
        own = found.by_package[package].route
        for contents in _candidates(own, locked.get(package, ""), kubernetes, may_move=may_move(package)):
            trial = {**chosen, package: replace(own, running=contents, hops=[])}
            result = resolved(trial)
            if all(each in _without_item(result) and not result.by_package[each].route.hops for each in trial):
                chosen, found = trial, result
                break
    return None if found.final is None else {each: found.by_package[each].route for each in _without_item(found)}


def _without_item(found: Dependencies) -> list[str]:
    return [each for each in found.final or () if not found.by_package[each].has_own_item]


def _candidates(route: RouteContents, locked: str, kubernetes: str, *, may_move: bool) -> list[Contents]:
    if route.graph is None:
        return []
    versions = [locked]
    if may_move:
        offered = replace(route, offered=route.offered or route.graph.as_catalog_package(CATALOG.ref("")))
        available = [each for each in available_versions(offered, None, kubernetes) if each.channel in route.channels]
        versions[:0] = [each.version for each in best_first(available, locked)]
    bundles = (route.graph.pinned(version, route.channels) for version in versions if version)
    return [Contents.in_catalog(each) for each in bundles if each]
