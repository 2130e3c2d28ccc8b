"""An operator's route on whichever OLM manages it, for an item that has not been checked."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from ..._base.objects import is_deleting, namespace_of
from ..._core.context import Context
from ..api import extension_of, operator_api
from ..catalogs.packages import Bundle
from ..options import V1, OperatorItem, OperatorOptions
from ..v0.installing.lookup import find_subscription
from ..v0.namespace_state import NamespaceState
from . import v1
from .contents import RouteContents
from .inputs import PlanInputs
from .v0_dependencies import DependencySearch
from .v0_graphs import situation_with_graphs
from .v0_route import route_of


class Found(NamedTuple):
    route: RouteContents
    unread: str = ""  # Why the catalogs that may have its graph were not read.
    pending: Bundle | None = None  # What OLM v0 has chosen to install next.
    dependencies: DependencySearch | None = None  # Only OLM v0 installs any.


def find_route(options: OperatorOptions, item: OperatorItem, inputs: PlanInputs, ctx: Context) -> Found:
    """`options` are the item's, or those with another version."""
    choice = operator_api(options, ctx)
    if choice.api == V1 and not choice.migrates_from:
        extension = extension_of(options, ctx)
        existing = None if extension and is_deleting(extension) else extension
        offer = v1.find_offer(options, existing, item, inputs, ctx)
        route = v1.route_with(offer, options, existing, v1.running_in(existing, offer.offered, ctx))
        route = v1.with_catalog(route, options, existing, inputs, ctx)
        if offer.no_channel and route.catalog and (graph := inputs.graph_in(route.catalog, options.name, ctx)):
            route = replace(route, offered=graph.as_catalog_package(route.catalog.ref), graph=graph)
        return Found(route, " ".join(offer.unread))
    with ctx.snapshot() as snapshot:
        existing = find_subscription(options, snapshot)
        observed = NamespaceState(snapshot, namespace_of(existing) if existing else options.namespace)
        situation, graphs = situation_with_graphs(options, existing, observed, inputs, ctx)
        return Found(
            route_of(situation, graphs),
            " ".join(situation.unread),
            situation.pending.bundle if situation.pending else None,
            None if choice.api == V1 else DependencySearch(situation, observed, inputs, ctx),
        )
