"""Plans for operators on OLM v0, and the rows of those that no item declares."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..._base.errors import BringupError
from ..._base.findings import Code, Severity
from ..._base.kinds import (
    CLUSTER_ROLE,
    CLUSTER_ROLE_BINDING,
    CSV,
    OPERATOR_CONDITION,
    OPERATOR_GROUP,
    ROLE,
    ROLE_BINDING,
    SUBSCRIPTION,
)
from ..._base.objects import Object, Ref, dig, name_of, namespace_of
from ..._base.snapshot import ClusterSnapshot, Query
from ..._base.text import listing, sentence
from ..._core.context import Context
from ..._core.preview import Preview
from ..._core.tasks import Unmanaged
from ..catalogs.csv import NOT_COPIED
from ..catalogs.packages import install_modes
from ..options import OperatorItem, OperatorOptions
from ..v0 import running
from ..v0.installing.install import checked_in
from ..v0.installing.lookup import find_subscription
from ..v0.namespace_state import NamespaceState, package_in
from ..v0.rollback.record import is_temporary
from ..v0.watched_namespaces import GroupConstraint, choose_targets
from .contents import Contents, RouteContents
from .dependencies import Dependencies
from .describe import add_operator, describe_compatibility, describe_item, is_accounted_for, note_on
from .inputs import PlanInputs
from .v0_dependencies import DependencySearch
from .v0_graphs import situation_with_graphs
from .v0_neighbours import Neighbours
from .v0_route import Situation, choose_graph, route_of, staying
from .v0_situation import owned_apis

RBAC_KINDS = {kind.kind: kind for kind in (ROLE, ROLE_BINDING, CLUSTER_ROLE, CLUSTER_ROLE_BINDING)}
# Where an OperatorCondition has its conditions. The first that has one counts.
CONDITION_LISTS = (("spec", "overrides"), ("spec", "conditions"), ("status", "conditions"))


def refuse_unreachable_pin(item: OperatorItem, inputs: PlanInputs) -> None:
    """For an item that has passed its check, and before its first write."""
    checked, ctx = checked_in(item.plan), item.context()
    if item.error or not (checked and inputs.options.catalog_src and checked.desired.pin):
        return
    if checked.running.version in (None, checked.desired.pin.version):
        return
    with item.catching_errors(), ctx.snapshot() as snapshot:
        observed = NamespaceState(snapshot, checked.desired.namespace)
        situation, graphs = situation_with_graphs(item.options, checked.existing, observed, inputs, ctx)
        route = route_of(situation, graphs)
        if refusal := route.refusal or Neighbours(item, observed, inputs, ctx).refusal(route, Dependencies()):
            raise refusal
        if route.graph is None and route.action == "upgrade" and ctx.refusals is None:
            ctx.warn_unverified(Code.HOPS, f"The way to the pin was not checked. {choose_graph(situation, graphs)[1]}")


def preview_item(item: OperatorItem, inputs: PlanInputs, ctx: Context) -> None:
    options = item.options
    checked, preview = checked_in(item.plan), item.outcome.preview
    with ctx.snapshot() as snapshot:
        existing = find_subscription(options, snapshot)
        namespace = namespace_of(existing) if existing else options.namespace
        if checked:
            namespace = checked.desired.namespace
        observed = NamespaceState(snapshot, namespace)
        situation, graphs = situation_with_graphs(options, existing, observed, inputs, ctx)
        route = route_of(situation, graphs)
        dependencies = DependencySearch(situation, observed, inputs, ctx).for_route(route, preview)
        if (settled := route_of(_with_new(dependencies, situation), graphs)).hops == route.hops:
            route = settled
        preview.answers.add((Code.HOPS, options.name))
        if route.graph and item.plan and not checked:
            preview.answers.add((Code.PACKAGE, options.name))
            _add_unchecked_by_run(item, route, observed, inputs)
        _add_unread(preview, route, situation)
        describe_item(
            item,
            route,
            inputs,
            ctx,
            enforces_kube_version=True,
            dependencies=dependencies,
            with_running=lambda each: _with_shipped_roles(each, observed),
        )
        Neighbours(item, observed, inputs, ctx).describe(route, dependencies)
        _add_not_upgradeable(preview, route, observed, inputs)


def _with_new(dependencies: Dependencies, situation: Situation) -> Situation:
    """As if the dependencies that OLM will install were there. They then put no hop in doubt.

    Nor does one that its own item upgrades by a single, certain hop.
    """
    routes = [each.route for each in dependencies.by_package.values()]
    new = {route.package: route.hops[0] for route in routes if route.hops and route.running is None}
    own = [each.route for each in dependencies.by_package.values() if each.has_own_item]
    new.update(
        (route.package, route.hops[0])
        for route in own
        if route.action == "upgrade" and len(route.hops) == 1 and not (route.doubts or route.refusal)
    )
    apis = {api for contents in new.values() for api in owned_apis(contents.description)}
    return replace(
        situation, neighbours={**(situation.neighbours or {}), **new}, served_apis=situation.served_apis | apis
    )


def _add_unread(preview: Preview, route: RouteContents, situation: Situation) -> None:
    """Doubts about the hops give the cause already. That a catalog has no image is no news without a hop."""
    has_image = situation.catalog and situation.catalog.image
    if situation.unread and (has_image or route.hops) and not route.doubts:
        preview.not_checked(Code.DETAIL, " ".join(situation.unread))
    if route.hops and route.graph is None:
        if route.hops[-1].description is None:
            preview.not_checked(Code.PACKAGE, f"The install modes of {route.hops[-1].version} were not checked.")
        text = f"The dependencies of {listing(hop.version for hop in route.hops)} were not checked."
        preview.not_checked(Code.DEPENDENCIES, text)


def _add_unchecked_by_run(
    item: OperatorItem, route: RouteContents, observed: NamespaceState, inputs: PlanInputs
) -> None:
    """For an operator whose catalog is yet to come, so that its dry run knew nothing of it."""
    options, preview = item.options, item.outcome.preview
    modes = install_modes(route.hops[-1].description or {}) if route.hops else frozenset[str]()
    if modes and observed.namespace and not options.manifest:
        constraint = GroupConstraint(
            options.name, observed.namespace, modes, options.target_namespaces, options.csv_namespace
        )
        groups = observed.snapshot.find_if_allowed(OPERATOR_GROUP, observed.namespace) or []
        try:
            choose_targets([constraint], groups, observed.other_operators(options.name))
        except BringupError as error:
            preview.add(Severity.BLOCKER, Code.PACKAGE, error.message)
    elif route.hops:
        preview.not_checked(Code.AFTER_CHANGES, f"The install modes of {options.name} were not checked.")
    if route.source in inputs.options.catalog_src:
        preview.not_checked(
            Code.AFTER_CHANGES,
            f"The cluster's catalog does not show {options.name} as wanted yet, so this plan goes by `catalog_src`.",
        )


def preview_passed_over(item: OperatorItem, inputs: PlanInputs, ctx: Context) -> None:
    options = item.options
    with ctx.snapshot() as snapshot:
        existing = find_subscription(options, snapshot)
        if namespace := namespace_of(existing) if existing else options.namespace:
            found = [NamespaceState(snapshot, namespace)]
        else:  # Only this needs the right to list CSVs in all namespaces.
            found = [observed for package, _obj, observed in _operators(snapshot) if package == options.name]
        for observed in found:
            _describe_running(item.outcome.preview, options.name, observed, inputs, ctx, is_declared=True)


def _with_shipped_roles(route: RouteContents, observed: NamespaceState) -> RouteContents:
    """A CSV does not show the roles and bindings that came with it, so read the live ones that the hops ship."""
    if route.running is None:
        return route
    shipped = [obj for hop in route.hops for obj in hop.manifests or () if obj.get("kind") in RBAC_KINDS]
    refs = {
        RBAC_KINDS[obj["kind"]].ref(name_of(obj), "" if obj["kind"].startswith("Cluster") else observed.namespace)
        for obj in shipped
    }
    found = [observed.snapshot.find_if_allowed(ref.type, ref.namespace, name=ref.name) or [] for ref in refs]
    return replace(route, running=replace(route.running, manifests=[obj for each in found for obj in each]))


def _add_not_upgradeable(preview: Preview, route: RouteContents, observed: NamespaceState, inputs: PlanInputs) -> None:
    """With `Upgradeable: False` an operator says that now is not the time, for its own upgrade or the cluster's."""
    openshift, is_upgrade = inputs.options.next_openshift, route.action == "upgrade"
    if route.running is None or not (is_upgrade or openshift):
        return
    found = observed.snapshot.find_if_allowed(OPERATOR_CONDITION, observed.namespace, name=route.running.bundle.csv)
    if found is None:
        preview.not_checked(
            Code.HOPS if is_upgrade else Code.NEXT_OPENSHIFT,
            f"We may not read OperatorConditions, so whether {route.package} is upgradeable is unknown.",
        )
    for obj in found or []:
        lists = (dig(obj, *path, default=[]) for path in CONDITION_LISTS)
        condition: Object = next((each for listed in lists for each in listed if each.get("type") == "Upgradeable"), {})
        if condition.get("status") == "False":
            for entry in preview.next_openshift:
                entry["upgradeable"] = entry["upgradeable"] and entry["package"] != route.package
            held = [
                *(["its own upgrade"] if is_upgrade else []),
                *([f"the upgrade to OpenShift {openshift}"] if openshift else []),
            ]
            why = sentence(condition.get("message") or condition.get("reason") or "It gives no reason")
            severity = Severity.BLOCKER if is_upgrade else Severity.LATER_BLOCKER
            preview.add(
                severity,
                Code.NEXT_OPENSHIFT if openshift else Code.HOPS,
                f"{Ref.of(obj)} has Upgradeable: False, which blocks {' and '.join(held)}. {why}",
            )


def unmanaged(items: Sequence[OperatorItem], inputs: PlanInputs, ctx: Context) -> Iterator[Unmanaged]:
    """One that came with something else is listed only if it blocks the next OpenShift."""
    declared = {(item.options.name, item.options.namespace) for item in items}
    with ctx.snapshot() as snapshot:
        for package, obj, observed in _operators(snapshot):
            is_item = (package, "") in declared or (package, observed.namespace) in declared
            is_explained = is_accounted_for(obj, ctx.claims)
            if is_item or (is_explained and not inputs.options.next_openshift):
                continue
            preview = Preview()
            if inputs.options.is_planned and not inputs.options.lists_versions:
                _describe_running(preview, package, observed, inputs, ctx)
            if preview.bears_on_next_openshift or not is_explained:
                note = note_on(obj, ctx.claims)
                yield Unmanaged(package, observed.namespace, running.installed_in(observed, package), note, preview)


def _operators(snapshot: ClusterSnapshot) -> Iterator[tuple[str, Object, NamespaceState]]:
    """Each operator's package, with its Subscription or else its CSV. A rollback's temporary one installs nothing."""
    seen = set()
    for obj in (*snapshot.find(SUBSCRIPTION), *snapshot.find(CSV, "", NOT_COPIED)):
        observed = NamespaceState(_FromAllNamespaces(snapshot), namespace_of(obj))
        package = package_in(obj) if SUBSCRIPTION.matches(obj) else observed.package_of(name_of(obj)) or name_of(obj)
        if (package, observed.namespace) not in seen and not is_temporary(obj):
            seen.add((package, observed.namespace))
            yield package, obj, observed


class _FromAllNamespaces(ClusterSnapshot):
    """Answers for one namespace from the lists of all, which saves two requests for each operator."""

    def __init__(self, snapshot: ClusterSnapshot) -> None:
        self._snapshot = snapshot

    def read(self, query: Query) -> list[Object] | None:
        if query.kind not in (SUBSCRIPTION, CSV) or not query.namespace or query.name:
            return self._snapshot.read(query)
        return [
            obj for obj in self._snapshot.find(query.kind, "", query.selector) if namespace_of(obj) == query.namespace
        ]


def _describe_running(
    preview: Preview,
    package: str,
    observed: NamespaceState,
    inputs: PlanInputs,
    ctx: Context,
    *,
    is_declared: bool = False,
) -> None:
    options = OperatorOptions(name=package)
    situation, graphs = situation_with_graphs(options, observed.subscription_to(package), observed, inputs, ctx)
    if situation.running is None and package in observed.csvs:  # A CSV that names no package.
        situation = replace(situation, running=Contents.of_csv(observed.csvs[package]))
    if situation.running:
        route = replace(staying(situation, graphs), has_subscription=situation.existing is not None)
        if is_declared:
            add_operator(preview, route, DependencySearch(situation, observed, inputs, ctx).for_route(route, preview))
        _add_unread(preview, route, situation)
        describe_compatibility(preview, route, inputs, ctx, enforces_kube_version=True)
        _add_not_upgradeable(preview, route, observed, inputs)
