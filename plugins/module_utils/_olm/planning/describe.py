"""Turns an operator's route into the plan in its row."""

from __future__ import annotations

from ..._base.errors import BringupError, Reason
from ..._core.context import Context
from ..._core.options import CrdSafety
from ..._core.preview import Preview
from ..._core.tasks import Item, PlanOptions
from .crds import CrdPreview
from .rules import compatibility
from .rules.contents import REQUIRED_PACKAGE
from .rules.permissions import add_permissions
from .rules.route import Route

UNREACHABLE_PIN = (Reason.VERSION_SKIPPED, Reason.NO_UPGRADE_PATH)


def describe_item(item: Item, route: Route, ctx: Context, *, enforces_kube_version: bool) -> None:
    preview = item.outcome.preview
    _describe_hops(preview, route, item.options.safety, item.error, ctx)
    describe_compatibility(preview, route, item.prepared.options, ctx, enforces_kube_version=enforces_kube_version)
    if not route.action:
        preview.action = "change" if item.dry_run.outcome.changes else "none"


def _describe_hops(preview: Preview, route: Route, safety: CrdSafety, error: BringupError | None, ctx: Context) -> None:
    """`error` is what the item's own check has found."""
    preview.action, preview.hops = route.action, [hop.version for hop in route.hops]
    preview.hops_certain = not route.doubts
    preview.not_checked += route.doubts
    reported = {problem.reason for problem in error.problems} if error else set()
    if route.refusal and reported.isdisjoint([route.refusal.reason, *UNREACHABLE_PIN]):
        preview.blockers.append(route.refusal.message)
    if route.action and not route.hops:
        preview.not_checked.append("Without its hops, the operator's CRDs and permissions could not be compared.")
    CrdPreview(preview, route, safety, ctx).add_all()
    add_permissions(preview, route)
    _add_new_dependencies(preview, route)


def _add_new_dependencies(preview: Preview, route: Route) -> None:
    known = {need.get("packageName") for need in route.running.properties(REQUIRED_PACKAGE)} if route.running else set()
    for hop in route.hops:
        for need in hop.properties(REQUIRED_PACKAGE):
            package = need.get("packageName")
            if package in known:
                continue
            known.add(package)
            preview.notices.append(f"{hop.version} requires {package} {need.get('versionRange')}.")
            if package not in route.neighbours:
                preview.not_checked.append(f"The CRDs and permissions of its dependency {package} were not checked.")


def describe_compatibility(
    preview: Preview, route: Route, options: PlanOptions, ctx: Context, *, enforces_kube_version: bool
) -> None:
    preview.notices += compatibility.deprecations(route)
    if route.hops or options.next_openshift:
        compatibility.add_kubernetes_notes(preview, route, ctx.cluster.version(), is_enforced=enforces_kube_version)
    if options.next_openshift:
        compatibility.add_openshift_notes(preview, route, options.next_openshift)
