"""What an operator's route on OLM v0 means for the other operators of its namespace."""

from __future__ import annotations

import json
from collections.abc import Sequence

from ..._base.errors import BringupError, Reason
from ..._base.findings import Code, Severity
from ..._base.text import listing
from ..._core.context import Context
from ..options import OperatorItem, OperatorOptions
from ..resolver.graphs import V0Graph
from ..v0 import subscription_fields
from ..v0.approval.shared_plans import describe_installed, refusal_ahead
from ..v0.desired import DesiredOperator, stack_operators_in
from ..v0.install_plans.contents import PlannedCsv
from ..v0.namespace_state import NamespaceState, package_in
from .contents import Contents, RouteContents
from .dependencies import Dependencies
from .inputs import PlanInputs
from .v0_graphs import situation_with_graphs
from .v0_route import staying


class Neighbours:
    def __init__(self, item: OperatorItem, observed: NamespaceState, inputs: PlanInputs, ctx: Context) -> None:
        self._item, self._observed, self._inputs, self._ctx = item, observed, inputs, ctx
        self._desired = DesiredOperator(
            item.options.name,
            observed.namespace,
            subscription="",
            stack_operators=stack_operators_in(observed.namespace, ctx.stack_items),
            left_out=stack_operators_in(observed.namespace, ctx.left_out_items),
            allow_upgrades=item.options.allow_upgrades,
        )

    def refusal(self, route: RouteContents, dependencies: Dependencies) -> BringupError | None:
        """The error at which a run would stop, if a dependency ties a hop to an operator that has to stay."""
        if not self._chooses(route):
            return None
        hops = {hop.version: {route.package: _planned(route.package, hop)} for hop in route.hops}
        for package, dependency in dependencies.by_package.items():
            for hop in dependency.route.hops if dependency.route.running is None else ():
                if hop.version in dependency.brought_by:
                    hops[dependency.brought_by[hop.version]][package] = _planned(package, hop)
        return refusal_ahead(list(hops.values()), self._later, self._desired, self._observed)

    def describe(self, route: RouteContents, dependencies: Dependencies) -> None:
        """Add to the item's plan which of the operators with a pending upgrade stay, and which come along."""
        observed, desired, preview = self._observed, self._desired, self._item.outcome.preview
        if not self._chooses(route):
            return
        if any(each.reason is Reason.SHARED_PLAN for each in (self._item.error.problems if self._item.error else ())):
            return
        if refusal := self.refusal(route, dependencies):
            preview.add(Severity.BLOCKER, Code.DEPENDENCIES, refusal.message)
            return
        moving = {package for package, each in dependencies.by_package.items() if each.route.hops}
        pending = {package_in(each) for each in observed.subscriptions.values() if observed.next_csv(each)}
        others = sorted(pending - {route.package, *moving, *desired.stack_operators})
        allowed = [package for package in others if desired.allows(package) and package not in desired.left_out]
        if kept := [package for package in others if package not in allowed]:
            text = f"{describe_installed(kept, observed)}: the run takes pending upgrades out of its InstallPlans."
            preview.add(Severity.NOTICE, Code.DEPENDENCIES, text)
        if allowed:
            text = (
                f"`allow_upgrades` lets OLM upgrade {listing(allowed)} with each hop. Those versions are not compared."
            )
            preview.not_checked(Code.DEPENDENCIES, text)

    def _chooses(self, route: RouteContents) -> bool:
        """Whether the run decides what is installed. Under Automatic approval, OLM upgrades the neighbours too."""
        options, observed = self._item.options, self._observed
        if not (route.hops and route.neighbours) or route.route.is_downgrade:
            return False
        approval = options.approval or subscription_fields.approval_of(observed.subscription_to(options.name))
        return options.is_pinned or approval == "Manual" or observed.has_manual_neighbour(options.name)

    def _later(self, package: str) -> Sequence[PlannedCsv]:
        """The versions that OLM would offer an installed operator, one after another."""
        observed, existing = self._observed, self._observed.subscription_to(package)
        if existing is None:
            return []
        self._inputs.expect(observed.other_operators())
        options = self._desired.stack_operators.get(package) or OperatorOptions(name=package)
        situation, graphs = situation_with_graphs(options, existing, observed, self._inputs, self._ctx)
        route = staying(situation, graphs)
        if not (route.graph and route.running):
            return [_planned(package, situation.pending)] if situation.pending else []
        path = V0Graph(route.graph, route.channels).automatic_path(route.running.bundle)
        return [_planned(package, Contents.in_catalog(route.graph.bundles[bundle.csv])) for bundle in path]


def _planned(package: str, contents: Contents) -> PlannedCsv:
    return PlannedCsv(contents.bundle, package, json.dumps({"properties": contents.listed_properties or []}))
