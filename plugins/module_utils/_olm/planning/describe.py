"""Turns an operator's route into the plan in its row."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from ..._base.changes import Change
from ..._base.errors import BringupError, Reason
from ..._base.findings import Code, Severity
from ..._base.gitops import gitops_owner
from ..._base.kinds import CLUSTER_EXTENSION, DEPLOYMENT, OPERATOR_GROUP
from ..._base.objects import Object, Ref
from ..._base.text import listing
from ..._core.context import Context
from ..._core.deleting.protection import Claim
from ..._core.preview import Preview
from ..options import OperatorItem
from ..provenance import operator_origin
from ..v0.watched_namespaces import targets_of
from ..v1.extension import watched_namespace
from . import compatibility
from .bundle_manifests import with_manifests
from .compatibility import add_new_dependencies
from .contents import Contents, RouteContents
from .crds import CrdPreview
from .dependencies import Dependencies, Dependency
from .inputs import PlanInputs
from .next_catalogs import describe_crossing
from .permissions import add_permissions, add_wider_scope

UNREACHABLE_PIN = (Reason.VERSION_SKIPPED, Reason.NO_UPGRADE_PATH)
NO_DEPENDENCIES = Dependencies()


def describe_item(
    item: OperatorItem,
    route: RouteContents,
    inputs: PlanInputs,
    ctx: Context,
    *,
    enforces_kube_version: bool,
    dependencies: Dependencies = NO_DEPENDENCIES,
    with_running: Callable[[RouteContents], RouteContents] = lambda route: route,
) -> None:
    """`with_running` adds to a route what the cluster tells of the running bundle, once those of its hops are known."""
    preview = item.outcome.preview
    _describe_hops(preview, route, item.error)
    add_operator(preview, route, dependencies)
    moving = [each for each in dependencies.by_package.values() if each.route.hops and not each.has_own_item]
    routes = _with_manifests([route, *(each.route for each in moving)], item, inputs, ctx)
    route, *of_dependencies = map(with_running, routes)
    _compare(preview, route, item, ctx)
    for dependency, read in zip(moving, of_dependencies):
        guarded = replace(read, is_guarded=route.is_guarded)
        _compare_dependency(preview, replace(dependency, route=guarded), item, ctx)
    describe_compatibility(preview, route, inputs, ctx, enforces_kube_version=enforces_kube_version)
    for each in dependencies.by_package.values() if inputs.options.next_openshift else ():
        if not (each.route.running or each.has_own_item):  # One that is installed has a row of its own.
            describe_crossing(preview, each.route, inputs, ctx)
    if not route.action:
        preview.action = "change" if item.outcome.changes else "none"


def _describe_hops(preview: Preview, route: RouteContents, error: BringupError | None) -> None:
    """`error` is what the item's own check has found."""
    preview.action, preview.hops = route.action, [hop.version for hop in route.hops]
    preview.hops_certain = not route.doubts
    for doubt in route.doubts:
        preview.not_checked(Code.HOPS, doubt)
    problems = error.problems if error else ()
    if route.refusal and {each.reason for each in problems}.isdisjoint([route.refusal.reason, *UNREACHABLE_PIN]):
        preview.add(Severity.BLOCKER if route.action else Severity.LATER_BLOCKER, Code.HOPS, route.refusal.message)
    if (route.action or route.doubts) and not route.hops:
        preview.not_checked(Code.HOPS, "Without its hops, the operator's CRDs and permissions could not be compared.")
    add_new_dependencies(preview, route)


def add_operator(preview: Preview, route: RouteContents, dependencies: Dependencies = NO_DEPENDENCIES) -> None:
    """The bundles that the operator passes through and ends with, and those that it then depends on."""
    operator = _as_result(route)
    is_known = dependencies.final is not None and operator["version"]
    needed = [_as_result(dependencies.by_package[package].route) for package in dependencies.final or ()]
    preview.operators.append({**operator, "dependencies": needed if is_known else None})


def _as_result(route: RouteContents) -> Object:
    def fields(contents: Contents | None) -> Object:
        if contents is None:
            return dict.fromkeys(("version", "csv", "image"))
        return {"version": contents.version, "csv": contents.bundle.csv, "image": contents.image or None}

    final = None if route.action and not route.hops else route.final
    return {"package": route.package, **fields(final), "hops": list(map(fields, route.hops))}


def _with_manifests(
    routes: Sequence[RouteContents], item: OperatorItem, inputs: PlanInputs, ctx: Context
) -> list[RouteContents]:
    """The running bundle is read too where the cluster does not show its permissions, and they may grow."""
    may_widen = any(each.before and each.ref.type == CLUSTER_EXTENSION for each in item.outcome.changes)
    wanted = [hop for route in routes for hop in route.hops]
    for route in routes:
        if route.running and route.running.rules("permissions") is None and (route.hops or may_widen):
            wanted.append(route.running)
    read = {each.bundle: each for each in with_manifests(wanted, inputs, ctx)}
    if unread := [each for each in read.values() if each.unread]:
        text = f"The bundle image of {listing(each.bundle.csv for each in unread)} was not read. {unread[0].unread}"
        item.outcome.preview.not_checked(Code.DETAIL, text)
    return [
        replace(
            route,
            running=route.running and read.get(route.running.bundle, route.running),
            hops=[read[hop.bundle] for hop in route.hops],
        )
        for route in routes
    ]


def _compare(preview: Preview, route: RouteContents, item: OperatorItem, ctx: Context) -> None:
    if route.running:
        for change in item.outcome.changes:
            _add_newly_watched(preview, route.running, change)
    CrdPreview(preview, route, item.options.safety, item.error.problems if item.error else (), ctx).add_all()
    add_permissions(preview, route)
    preview.by_controllers += _deployment_changes(route, item.outcome.result.as_dict().get("namespace") or "")


def _compare_dependency(preview: Preview, dependency: Dependency, item: OperatorItem, ctx: Context) -> None:
    """Each finding goes under the operator's own hop that brings it in."""
    route, own = dependency.route, Preview()
    CrdPreview(own, route, item.options.safety, item.error.problems if item.error else (), ctx).add_all()
    add_permissions(own, route)
    verb = "upgrades" if route.running else "installs"
    for hop in route.hops:
        text = f"OLM {verb} the dependency {route.package} {'at' if verb == 'installs' else 'to'} {hop.version}."
        preview.add(Severity.NOTICE, Code.DEPENDENCIES, text, hop=dependency.brought_by[hop.version])
        verb = "upgrades"
    for finding in own.findings:
        subject = f"{route.package} {finding.hop}".strip()
        hop_of_operator = dependency.brought_by[finding.hop or route.hops[0].version]
        preview.findings.append(finding._replace(text=f"Dependency {subject}: {finding.text}", hop=hop_of_operator))
    preview.by_controllers += _deployment_changes(route, item.outcome.result.as_dict().get("namespace") or "")


def _deployment_changes(route: RouteContents, namespace: str) -> list[Change]:
    """What OLM will make of the operator's own Deployments, as far as the catalog has the CSVs."""
    old = route.running.deployments if route.running else {}
    new = route.hops[-1].deployments if route.hops else None
    if old is None or new is None:
        return []
    refs = [DEPLOYMENT.ref(name, namespace) for name in sorted({*old, *new})]
    return [
        Change(ref, *(ref.new(spec=specs[ref.name]) if ref.name in specs else None for specs in (old, new)))
        for ref in refs
    ]


def _add_newly_watched(preview: Preview, running: Contents, change: Change) -> None:
    if not (change.before and change.after and change.ref.type in (OPERATOR_GROUP, CLUSTER_EXTENSION)):
        return
    old, new = _watched_by(change.before), _watched_by(change.after)
    added = new - old - {change.ref.namespace}  # On OLM v0, it has its permissions in its own namespace anyway.
    if old and (added or not new):
        add_wider_scope(preview, running, added)


def _watched_by(obj: Object) -> frozenset[str]:
    """Empty for all namespaces."""
    if OPERATOR_GROUP.matches(obj):
        return targets_of(obj)
    return frozenset([watched_namespace(obj)]) - {""}


def describe_compatibility(
    preview: Preview, route: RouteContents, inputs: PlanInputs, ctx: Context, *, enforces_kube_version: bool
) -> None:
    options = inputs.options
    for notice in compatibility.deprecations(route):
        preview.add(Severity.NOTICE, Code.COMPATIBILITY, notice)
    if route.hops or options.next_openshift:
        compatibility.add_kubernetes_notes(preview, route, ctx.kubernetes_version(), is_enforced=enforces_kube_version)
    if options.next_openshift:
        describe_crossing(preview, route, inputs, ctx)


def is_accounted_for(obj: Object, declared: Sequence[Claim]) -> bool:
    """Whether it came with something else, is among an item's manifests, or is Argo CD's or Flux's to manage."""
    return bool(operator_origin(obj) or gitops_owner(obj) or _claims_on(Ref.of(obj), declared))


def note_on(obj: Object, declared: Sequence[Claim]) -> str:
    ref = Ref.of(obj)
    if claims := _claims_on(ref, declared):
        return f"{ref} is no `olm_operator` item, but {claims[0].why}."
    if origin := operator_origin(obj):
        return f"No item declares {ref}: {origin}."
    if owner := gitops_owner(obj):
        return f"No item declares {ref}: {owner} manages it."
    return f"No item declares {ref}."


def _claims_on(ref: Ref, declared: Sequence[Claim]) -> list[Claim]:
    return [claim for claim in declared if claim.ref.identity == ref.identity]
