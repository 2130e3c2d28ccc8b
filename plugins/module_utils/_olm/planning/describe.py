"""Turns an operator's route into the plan in its row."""

from __future__ import annotations

from ..._base.errors import BringupError, Reason
from ..._core.context import Context
from ..._core.options import CrdSafety
from ..._core.preview import Preview
from ..._core.tasks import PlanOptions
from .crds import CrdPreview
from .rules import compatibility
from .rules.contents import REQUIRED_PACKAGE
from .rules.permissions import add_permissions
from .rules.route import Route

UNREACHABLE_PIN = (Reason.VERSION_SKIPPED, Reason.NO_UPGRADE_PATH)


def describe_hops(preview: Preview, route: Route, safety: CrdSafety, error: BringupError | None, ctx: Context) -> None:
    """`error` is what the item's own check has found."""
    preview.action, preview.hops = route.action, [hop.version for hop in route.hops]
    preview.hops_certain = not route.doubts
    preview.not_checked += route.doubts
    is_refused = error is not None and any(problem.reason in UNREACHABLE_PIN for problem in error.problems)
    if route.refusal and not is_refused:
        preview.blockers.append(route.refusal.message)
    if route.action and not route.hops:
        preview.not_checked.append("Without its hops, the operator's CRDs and permissions could not be compared.")
    CrdPreview(preview, route, safety, ctx).add_all()
    add_permissions(preview, route)
    required = (
        {need.get("packageName") for need in route.running.properties(REQUIRED_PACKAGE)} if route.running else set()
    )
    for hop in route.hops:
        for need in hop.properties(REQUIRED_PACKAGE):
            if need.get("packageName") not in required:
                required.add(need.get("packageName"))
                preview.notices.append(f"{hop.version} requires {need.get('packageName')} {need.get('versionRange')}.")


def describe_compatibility(
    preview: Preview, route: Route, options: PlanOptions, ctx: Context, *, enforces_kube_version: bool
) -> None:
    preview.notices += compatibility.deprecations(route)
    if route.hops or options.next_openshift:
        compatibility.add_kubernetes_notes(preview, route, ctx.cluster.version(), is_enforced=enforces_kube_version)
    if options.next_openshift:
        compatibility.add_openshift_notes(preview, route, options.next_openshift)
