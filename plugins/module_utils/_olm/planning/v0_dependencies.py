"""Reads what an operator's dependencies on OLM v0 are chosen from: its neighbours, and the catalogs that it sees."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ..._base.errors import BringupError
from ..._base.findings import Code, Severity
from ..._core.context import Context
from ..._core.preview import Preview
from ..catalogs.file_catalog import FileCatalog
from ..options import OperatorOptions
from ..v0.desired import stack_operators_in
from ..v0.namespace_state import NamespaceState
from .contents import Contents, RouteContents
from .dependencies import Dependencies, Namespace, resolve_dependencies
from .inputs import PlanInputs
from .v0_graphs import situation_with_graphs
from .v0_route import Situation, route_of, staying


class DependencySearch:
    def __init__(self, situation: Situation, observed: NamespaceState, inputs: PlanInputs, ctx: Context) -> None:
        self._situation, self._observed, self._inputs, self._ctx = situation, observed, inputs, ctx
        declared = stack_operators_in(observed.namespace, ctx.stack_items)
        # An item that names no namespace may well go to another one.
        self._declared = {
            package: options
            for package, options in declared.items()
            if options.state != "absent"
            and (options.namespace == situation.options.namespace or package in (situation.neighbours or ()))
        }
        self._unread: list[str] = []

    @property
    def namespace(self) -> Namespace:
        return Namespace(self._situation.neighbours or {}, self._declared, self._route_of, self._catalogs)

    @property
    def unread(self) -> str:
        """Why some of the catalogs that were asked for could not be read."""
        return " ".join(dict.fromkeys(self._unread))

    def for_route(self, route: RouteContents, preview: Preview) -> Dependencies:
        found = resolve_dependencies(route, self.namespace)
        new = [each for each in found.by_package.values() if each.route.running is None and not each.has_own_item]
        for dependency in new:
            dependency.route = self._in_full(dependency.route, [each.route.package for each in new])
        causes = self.unread
        for hop, requirement, is_offered, pinned in dict.fromkeys(found.unmet):
            # Without a pin, OLM takes an older version in its place.
            is_needed = route.route.wanted.pin and hop == route.hops[-1].version
            if pinned:
                text = f"It requires {requirement.what}, but another item pins {pinned}. Choose versions that fit."
                preview.add(Severity.BLOCKER if is_needed else Severity.NOT_CHECKED, Code.DEPENDENCIES, text, hop=hop)
            elif is_needed and not (is_offered or causes):
                text = f"It requires {requirement.what}, which no catalog offers. Add the catalog that has it."
                preview.add(Severity.BLOCKER, Code.DEPENDENCIES, text, hop=hop)
            else:
                text = f"Which operator provides {requirement.what} is unknown. {causes}"
                preview.add(Severity.NOT_CHECKED, Code.DEPENDENCIES, text.strip(), hop=hop)
        return found

    def _route_of(self, package: str) -> RouteContents:
        options, observed = self._declared.get(package), self._observed
        existing = observed.subscription_to(package) if observed.namespace else None
        found = situation_with_graphs(
            options or OperatorOptions(name=package), existing, observed, self._inputs, self._ctx
        )
        return route_of(*found) if options else staying(*found)

    def _catalogs(self, own: str) -> Iterator[tuple[str, FileCatalog]]:
        """OLM looks in a bundle's own catalog first, and then goes by priority. `catalog_src` may stand in for any."""
        inputs, ctx, namespace = self._inputs, self._ctx, self._observed.namespace
        for source in dict.fromkeys(filter(None, (own, *inputs.options.catalog_src))):
            yield from self._whole(source)
        served = inputs.catalog_sources(ctx, namespace)
        if not served:
            self._unread.append("No catalog of the cluster could be listed.")
        for catalog in sorted(served, key=lambda each: (-each.priority, each.ref.namespace != namespace, each.ref)):
            if not (self._situation.catalog == catalog and own):
                try:
                    yield from self._whole(inputs.source_of(catalog, ctx))
                except BringupError as error:
                    self._unread.append(error.message)

    def _whole(self, source: str) -> list[tuple[str, FileCatalog]]:
        try:
            return [(source, self._inputs.read(source, None, self._ctx))]
        except BringupError as error:
            self._unread.append(error.message)
            return []

    def _in_full(self, route: RouteContents, packages: list[str]) -> RouteContents:
        """It was found in a catalog that was read without its manifests. One more reading serves all `packages`."""
        graph = self._inputs.read(route.source, packages, self._ctx).package(route.package)
        if graph is None:
            return route
        hops = [Contents.in_catalog(graph.bundles[hop.bundle.csv]) for hop in route.hops]
        return replace(route, graph=graph, hops=hops)
