"""Finds the upgrade graph of an operator on OLM v0: in `catalog_src`, or else in its catalog's image."""

from __future__ import annotations

from dataclasses import replace

from ..._base.errors import BringupError
from ..._base.objects import Object
from ..._core.context import Context
from ..._images.references import is_image
from ..catalogs.file_catalog import CatalogBundle, PackageGraph
from ..options import CatalogOptions, OperatorOptions
from ..v0 import package_server
from ..v0.known_bundles import KnownBundles
from ..v0.namespace_state import NamespaceState
from .bundle_manifests import with_manifests
from .contents import Contents
from .inputs import PlanInputs
from .served import ServedCatalog
from .v0_route import Situation, choose_graph
from .v0_situation import can_look_up, situation_of, source_of


def situation_with_graphs(
    options: OperatorOptions,
    existing: Object | None,
    observed: NamespaceState,
    inputs: PlanInputs,
    ctx: Context,
    *,
    reads_declared: bool = False,
) -> tuple[Situation, dict[str, PackageGraph]]:
    """The graphs are by source. Only a plan reads any served catalog; `reads_declared` lets a run read an item's."""
    situation, graphs = situation_of(options, existing, observed, ctx), inputs.graphs(options.name, ctx)
    catalogs = catalogs_for(situation, observed, inputs, ctx) if inputs.options.is_planned or reads_declared else []
    if not inputs.options.is_planned:
        declared = {item.image for item in ctx.stack_items if isinstance(item, CatalogOptions)}
        catalogs = [each for each in catalogs if each.image in declared and not inputs.is_status(ctx)]
    situation = replace(situation, catalog=catalogs[0] if len(catalogs) == 1 else None)
    if choose_graph(situation, graphs)[0]:
        return situation, graphs
    served, unread = {}, inputs.unread
    for catalog in catalogs:
        try:
            source = inputs.source_of(catalog, ctx)
            if graph := inputs.read(source, [options.name], ctx).package(options.name):
                served[source], situation = graph, replace(situation, catalog=catalog)
        except BringupError as error:
            unread.append(error.message)
    return (situation, served) if served else (replace(situation, unread=unread), graphs)


def catalogs_for(
    situation: Situation, observed: NamespaceState, inputs: PlanInputs, ctx: Context
) -> list[ServedCatalog]:
    """Those that the operator may come from."""
    package, (source, source_namespace) = situation.options.name, source_of(situation.options, situation.existing)
    visible = inputs.catalog_sources(ctx, observed.namespace, source_namespace)
    if situation.live:
        return [each for each in visible if each.ref == situation.live.catalog]
    named = [each for each in visible if source in ("", each.ref.name) and source_namespace in ("", each.ref.namespace)]
    namespace = observed.namespace or source_namespace or "default"
    if source or not can_look_up(observed.snapshot, package, namespace):
        return named
    listing = {each.catalog for each in package_server.find_package(observed.snapshot, package, namespace)}
    return [each for each in named if each.is_coming or each.ref in listing]


class BundlesInCatalogs(KnownBundles):
    def __init__(self, inputs: PlanInputs) -> None:
        self._inputs = inputs

    def entry(
        self, csv: str, options: OperatorOptions, existing: Object | None, observed: NamespaceState, ctx: Context
    ) -> CatalogBundle | None:
        if not (self._inputs.options.catalog_src or self._inputs.options.is_planned):
            return None
        graph, _why_none = choose_graph(*situation_with_graphs(options, existing, observed, self._inputs, ctx))
        return graph.bundles.get(csv) if graph else None

    def with_manifests(
        self, csv: str, options: OperatorOptions, existing: Object | None, observed: NamespaceState, ctx: Context
    ) -> tuple[CatalogBundle, list[Object]] | None:
        """A run follows a catalog to a bundle's image only if the catalog is an image too."""
        inputs = self._inputs
        situation, graphs = situation_with_graphs(options, existing, observed, inputs, ctx, reads_declared=True)
        graph, _why_none = choose_graph(situation, graphs)
        entry = graph.bundles.get(csv) if graph else None
        if entry is None:
            return None
        contents = Contents.in_catalog(entry)
        if inputs.options.is_planned or any(is_image(source) for source in graphs if graphs[source] is graph):
            (contents,) = with_manifests([contents], inputs, ctx)
        return (entry, list(contents.manifests)) if contents.manifests else None
