"""olm_catalog."""

from __future__ import annotations

from dataclasses import dataclass

from ..._base.errors import BringupError, Reason
from ..._base.kinds import CATALOG, NAMESPACE, SUBSCRIPTION
from ..._base.objects import Object, Ref, dig, holds, name_of
from ..._base.snapshot import View
from ..._base.text import counted, listing, sentence
from ..._core.applying.apply import commit, plan
from ..._core.applying.steps import Step
from ..._core.context import Context
from ..._core.deleting.deletion import delete
from ..._core.mode import NotYetError
from ..._core.rules.pods import trouble
from ..._core.rules.status import State, Verdict, failed, ready, waiting
from ..._core.waiting.wait import wait
from ..options import CatalogOptions
from ..results import CatalogResult
from .lookup import require_olm
from .rules import catalogs
from .rules.namespace_state import catalog_of

STEADY_SECONDS = 3


@dataclass(frozen=True)
class CatalogPlan:
    spec: CatalogOptions
    ref: Ref
    step: Step | None = None


def spec_of(options: CatalogOptions) -> Object:
    """The CatalogSource's spec."""
    settings = {
        "sourceType": "grpc",
        "image": options.image,
        "address": options.address,
        "displayName": options.display_name,
        "publisher": options.publisher,
        "priority": options.priority,
        "secrets": options.secrets,
        "grpcPodConfig": options.pod_config,
        "updateStrategy": options.poll_interval and {"registryPoll": {"interval": options.poll_interval}},
    }
    return {key: value for key, value in settings.items() if value}


def check(spec: CatalogOptions, ctx: Context) -> CatalogPlan:
    ref = CATALOG.ref(spec.name, spec.namespace or _global_namespace(ctx))
    if spec.state == "absent":
        return CatalogPlan(spec, ref)
    try:
        require_olm(ctx)
    except NotYetError as error:
        ctx.cannot_verify(str(error))
    step = plan(ctx, ref.new(spec=spec_of(spec)), force_conflicts=spec.force_conflicts)
    if step.obstacle and step.obstacle.reason is Reason.NOT_FOUND:
        message = f"{step.obstacle.message} Correct `namespace`, or create it first."
        ctx.mode.refuse_obstacle(BringupError(Reason.NOT_FOUND, message))
    return CatalogPlan(spec, ref, step)


def run(job: CatalogPlan, ctx: Context) -> None:
    result = ctx.result(CatalogResult)
    result.namespace, result.packages = job.ref.namespace, []
    if job.step is None:
        _remove(job, ctx)
        return
    commit(ctx, job.step)
    is_changed = bool(job.step.changes)
    if job.spec.wait and not ctx.is_predicted(job.ref):
        wait(ctx, lambda view, history: [_verdict(job, ctx, view, is_new=is_changed or bool(history.since))])


def _global_namespace(ctx: Context) -> str:
    openshift, upstream = catalogs.GLOBAL_NAMESPACES
    return openshift if ctx.cluster.get(NAMESPACE.ref(openshift)) else upstream


def _verdict(job: CatalogPlan, ctx: Context, view: View, *, is_new: bool) -> Verdict:
    """`is_new` says that the catalog was changed or had to be awaited, so its list of packages may still grow."""
    ref, catalog = job.ref, view.get(job.ref)
    if catalog is None:
        return failed(ref, Reason.NOT_FOUND, f"{ref} was deleted while we waited for it. Run the task again.", 3)
    verdict = catalogs.catalog_verdict(catalog, view, job.spec.failure_grace)
    if verdict.state is not State.READY:
        return verdict
    # After a change of image, READY is at first still about the old pod.
    pods = catalogs.serving_pods(catalog, view) if dig(catalog, "spec", "image") else None
    if pods is not None and not any(holds(pod, "Ready") for pod in pods):
        if not pods and dig(catalog, "status", "reason"):
            cause = sentence(dig(catalog, "status", "message", default=catalog["status"]["reason"]))
            message = f"OLM cannot start the new pod of {ref}: {cause} Correct the catalog or its namespace."
            return failed(ref, Reason.CATALOG_UNAVAILABLE, message, catalogs.DOWN_SECONDS)
        told = f"{ref} is starting its new pod"
        return trouble(pods, told, job.spec.failure_grace) or waiting(ref, f"{told}.")
    query = catalogs.package_query(ref.name, ref.namespace)
    if catalogs.lacks_package_server(view, query):
        ctx.outcome.unchecked(f"{catalogs.NO_PACKAGE_SERVER}, so the packages of {ref} cannot be listed.")
        return verdict
    if down := catalogs.package_server_down(view, query):
        return down
    packages = ctx.result(CatalogResult).packages = sorted(map(name_of, catalogs.packages_of(ref, view)))
    if packages:
        # A new subject starts the patience anew, so the wait goes on for as long as the list grows.
        told = f"{ref} is READY and lists {counted(len(packages), 'package')}."
        return ready(told, told, STEADY_SECONDS if is_new else 0)
    message = (
        f"{ref} is READY, but lists no package. Check that the catalog is not empty, and the package server's log."
    )
    return failed(ref, Reason.CATALOG_UNAVAILABLE, message, catalogs.FIRST_PACKAGE_SECONDS)


def _remove(job: CatalogPlan, ctx: Context) -> None:
    live = ctx.cluster.get(job.ref)
    if live is None:
        return
    with ctx.view() as view:
        users = [Ref.of(s) for s in view.peek(SUBSCRIPTION) or [] if catalog_of(s) == job.ref]
    if users:
        ctx.outcome.warn(
            f"Without {job.ref}, OLM cannot resolve the namespace of {listing(users)}. The operators keep running."
        )
    delete(ctx, [live], await_gone=job.spec.wait)
