"""Which operators OLM v0 uses, installs or upgrades to meet what the bundles on a route require."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ..catalogs.file_catalog import CatalogBundle, FileCatalog, PackageGraph
from ..resolver.graphs import V0Graph
from ..resolver.requirements import Requirement, Test, requirements_of
from ..resolver.routes import INSTALL, UPGRADE, Route, Wanted
from .contents import Contents, RouteContents


@dataclass
class Dependency:
    route: RouteContents  # It has no hops if the operator is installed, and stays as it is.
    has_own_item: bool = False  # Then the route is that item's.
    brought_by: dict[str, str] = field(default_factory=dict)  # For each of its hops, the hop that requires it.


class Unmet(NamedTuple):
    hop: str
    requirement: Requirement
    is_offered: bool  # Some catalog has a bundle that would meet it, though not by a way that we can tell.
    pinned: str = ""  # Such a package and its item's pin, if that version does not meet it.


class Dependencies(NamedTuple):
    by_package: Mapping[str, Dependency] = {}
    final: Sequence[str] | None = ()  # The packages that the last version requires. None if they are unknown.
    unmet: Sequence[Unmet] = ()


@dataclass(frozen=True)
class Namespace:
    """What OLM can choose from. The functions are asked only when needed, since they may have to read a catalog."""

    installed: Mapping[str, Contents]  # The other operators, by package.
    declared: Iterable[str]  # The packages that have an item.
    route_of: Callable[[str], RouteContents]  # For a package that is installed or declared.
    # The source and all packages of each catalog, as OLM prefers them for a bundle of the given source.
    catalogs: Callable[[str], Iterable[tuple[str, FileCatalog]]]


def resolve_dependencies(route: RouteContents, namespace: Namespace) -> Dependencies:
    """OLM's first choices. It can go back on one to meet a later requirement, which then counts as unmet here."""
    resolution = _Resolution(route, namespace)
    final: list[str] | None = None
    for hop in route.hops or filter(None, [route.running]):
        final = resolution.meet_all(hop)
    return Dependencies(resolution.found, final, resolution.unmet if route.hops else ())


class _Resolution:
    def __init__(self, route: RouteContents, namespace: Namespace) -> None:
        self._route, self._namespace = route, namespace
        self.found: dict[str, Dependency] = {}
        self.unmet: list[Unmet] = []

    def meet_all(self, hop: Contents) -> list[str] | None:
        """The packages that the hop requires, directly or through others."""
        providers: dict[str, str] = {}  # The CSV of each.
        queue, is_known = [(hop, self._route.source)], True
        while queue:
            bundle, source = queue.pop(0)
            is_known = is_known and bundle.listed_properties is not None
            requirements = list(requirements_of(bundle))
            for requirement in requirements:
                if requirement.is_met_by and requirement.is_met_by(hop):
                    continue
                provider = self._provider(requirement, requirements, hop, source)
                final = provider.route.final if provider else None
                is_known = is_known and final is not None
                if provider and final and providers.get(provider.route.package) != final.bundle.csv:
                    providers[provider.route.package] = final.bundle.csv
                    queue.append((final, provider.route.source))
        return sorted(providers) if is_known else None

    def _provider(
        self, requirement: Requirement, beside: Sequence[Requirement], hop: Contents, source: str
    ) -> Dependency | None:
        test = requirement.is_met_by
        if test is None:
            self.unmet.append(Unmet(hop.version, requirement, is_offered=True))
            return None
        present = {**self._namespace.installed, **{name: each.route.final for name, each in self.found.items()}}
        for package, contents in sorted(present.items()):
            if contents and test(contents) and not self._unfit_pin(package, test, hop):
                return self._known(package)
        is_offered, pinned = False, ""
        for offer in self._offers(test, source) if self._route.hops else ():
            is_offered, package = True, offer.graph.name
            if package == self._route.package:
                continue
            if package not in present and package not in self._namespace.declared:
                return self._install(offer, beside, hop)
            if pin := self._unfit_pin(package, test, hop):
                pinned = pinned or f"{package} at {pin}"
            elif self._reaches(self._known(package), test, hop):
                return self.found[package]
        self.unmet.append(Unmet(hop.version, requirement, is_offered, pinned))
        return None

    def _unfit_pin(self, package: str, test: Test, hop: Contents) -> str:
        """The version that the package's own item pins, if our last hop cannot run beside that."""
        if package not in self._namespace.declared or hop not in self._route.hops[-1:]:
            return ""
        route = self._known(package).route
        final = route.final if route.route.wanted.pin and not route.refusal else None
        return final.version if final and final.listed_properties is not None and not test(final) else ""

    def _known(self, package: str) -> Dependency:
        if package not in self.found:
            self.found[package] = Dependency(self._namespace.route_of(package), package in self._namespace.declared)
        return self.found[package]

    def _offers(self, test: Test, source: str) -> Iterator[_Offer]:
        for each_source, catalog in self._namespace.catalogs(source):
            for graph in filter(None, map(catalog.package, sorted(catalog.names))):
                if any(map(test, graph.bundles.values())):
                    fitting = [(channel, bundle) for channel, bundle in _preferred_first(graph) if test(bundle)]
                    if fitting:
                        yield _Offer(each_source, graph, fitting)

    def _install(self, offer: _Offer, beside: Sequence[Requirement], hop: Contents) -> Dependency:
        """A bundle often requires a package, and also APIs that only some of its versions have."""
        tests = [each.is_met_by for each in beside if each.is_met_by]
        channel, entry = max(offer.bundles, key=lambda each: sum(test(each[1]) for test in tests))
        route = Route(Wanted(offer.graph.name), INSTALL, entry.bundle, [entry.bundle])
        hops = [Contents.in_catalog(entry)]
        contents = RouteContents(route, V0Graph, None, hops, channels=[channel], graph=offer.graph, source=offer.source)
        self.found[offer.graph.name] = Dependency(contents, brought_by={entry.version: hop.version})
        return self.found[offer.graph.name]

    def _reaches(self, dependency: Dependency, test: Test, hop: Contents) -> bool:
        """Whether its own item or its channel takes it to a version that passes. It gains the hops up to there."""
        route = dependency.route
        if dependency.has_own_item:
            return any(map(test, filter(None, [route.running, *route.hops])))
        if not (route.graph and route.final):
            return False
        hops = []
        for bundle in V0Graph(route.graph, route.channels).automatic_path(route.final.bundle):
            hops.append(Contents.in_catalog(route.graph.bundles[bundle.csv]))
            if test(hops[-1]):
                moved = replace(route.route, action=route.action or UPGRADE, target=bundle)
                dependency.route = replace(route, route=moved, hops=[*route.hops, *hops])
                dependency.brought_by.update({each.version: hop.version for each in hops})
                return True
        return False


class _Offer(NamedTuple):
    source: str
    graph: PackageGraph
    bundles: Sequence[tuple[str, CatalogBundle]]  # Those that would do, each with its channel.


def _preferred_first(graph: PackageGraph) -> Iterator[tuple[str, CatalogBundle]]:
    """The default channel and then the others by name, each from its head."""
    for channel in sorted(graph.channels, key=lambda name: (name != graph.default_channel, name)):
        for entry in V0Graph(graph, [channel]).preferred_first:
            yield channel, graph.bundles[entry.name]
