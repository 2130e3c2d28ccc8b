"""olm_catalog."""

from __future__ import annotations

from dataclasses import dataclass

from ..._base.errors import BringupError, Reason
from ..._base.kinds import CATALOG, NAMESPACE, SUBSCRIPTION
from ..._base.objects import Object, Ref, dig, has_condition, name_of
from ..._base.snapshot import ClusterSnapshot
from ..._base.text import counted, listing, sentence
from ..._core.applying.apply import commit, plan
from ..._core.applying.steps import Step
from ..._core.context import Context
from ..._core.deleting.deletion import delete
from ..._core.mode import NotYetError
from ..._core.rules.pods import trouble
from ..._core.rules.status import State, Status, failed, ready, waiting
from ..._core.waiting.wait import wait
from ..options import CatalogOptions
from ..results import CatalogResult
from .lookup import require_olm
from .rules import package_server
from .rules.namespace_state import catalog_of

STEADY_SECONDS = 3


@dataclass(frozen=True)
class CatalogPlan:
    options: CatalogOptions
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


def check(options: CatalogOptions, ctx: Context) -> CatalogPlan:
    ref = CATALOG.ref(options.name, options.namespace or _global_namespace(ctx))
    if options.state == "absent":
        return CatalogPlan(options, ref)
    try:
        require_olm(ctx)
    except NotYetError as error:
        ctx.warn_unverified(str(error))
    step = plan(ctx, ref.new(spec=spec_of(options)), force_conflicts=options.force_conflicts)
    if step.obstacle and step.obstacle.reason is Reason.NOT_FOUND:
        message = f"{step.obstacle.message} Correct `namespace`, or create it first."
        ctx.mode.refuse_obstacle(BringupError(Reason.NOT_FOUND, message))
    return CatalogPlan(options, ref, step)


def run(plan: CatalogPlan, ctx: Context) -> None:
    result = ctx.result(CatalogResult)
    result.namespace, result.packages = plan.ref.namespace, []
    if plan.step is None:
        _remove(plan, ctx)
        return
    commit(ctx, plan.step)
    is_changed = bool(plan.step.changes)
    if plan.options.wait and not ctx.is_predicted(plan.ref):
        wait(ctx, lambda snapshot, history: [_status(plan, ctx, snapshot, is_new=is_changed or bool(history.since))])


def _global_namespace(ctx: Context) -> str:
    openshift, upstream = package_server.GLOBAL_NAMESPACES
    return openshift if ctx.cluster.get(NAMESPACE.ref(openshift)) else upstream


def _status(plan: CatalogPlan, ctx: Context, snapshot: ClusterSnapshot, *, is_new: bool) -> Status:
    """`is_new` says that the catalog was changed or had to be awaited, so its list of packages may still grow."""
    ref, catalog = plan.ref, snapshot.get(plan.ref)
    if catalog is None:
        return failed(ref, Reason.NOT_FOUND, f"{ref} was deleted while we waited for it. Run the task again.", 3)
    status = package_server.catalog_status(catalog, snapshot, plan.options.failure_grace)
    if status.state is not State.READY:
        return status
    # After a change of image, READY is at first still about the old pod.
    pods = package_server.serving_pods(catalog, snapshot) if dig(catalog, "spec", "image") else None
    if pods is not None and not any(has_condition(pod, "Ready") for pod in pods):
        if not pods and dig(catalog, "status", "reason"):
            cause = sentence(dig(catalog, "status", "message", default=catalog["status"]["reason"]))
            message = f"OLM cannot start the new pod of {ref}: {cause} Correct the catalog or its namespace."
            return failed(ref, Reason.CATALOG_UNAVAILABLE, message, package_server.DOWN_SECONDS)
        told = f"{ref} is starting its new pod"
        return trouble(pods, told, plan.options.failure_grace) or waiting(ref, f"{told}.")
    query = package_server.package_query(ref.name, ref.namespace)
    if package_server.lacks_package_server(snapshot, query):
        ctx.outcome.add_unverified(f"{package_server.NO_PACKAGE_SERVER}, so the packages of {ref} cannot be listed.")
        return status
    if down := package_server.package_server_down(snapshot, query):
        return down
    packages = ctx.result(CatalogResult).packages = sorted(map(name_of, package_server.packages_of(ref, snapshot)))
    if packages:
        # A new subject starts the patience anew, so the wait goes on for as long as the list grows.
        told = f"{ref} is READY and lists {counted(len(packages), 'package')}."
        return ready(told, told, STEADY_SECONDS if is_new else 0)
    message = (
        f"{ref} is READY, but lists no package. Check that the catalog is not empty, and the package server's log."
    )
    return failed(ref, Reason.CATALOG_UNAVAILABLE, message, package_server.FIRST_PACKAGE_SECONDS)


def _remove(plan: CatalogPlan, ctx: Context) -> None:
    live = ctx.cluster.get(plan.ref)
    if live is None:
        return
    with ctx.snapshot() as snapshot:
        users = [Ref.of(s) for s in snapshot.find_if_allowed(SUBSCRIPTION) or [] if catalog_of(s) == plan.ref]
    if users:
        ctx.outcome.warn(
            f"Without {plan.ref}, OLM cannot resolve the namespace of {listing(users)}. The operators keep running."
        )
    delete(ctx, [live], await_gone=plan.options.wait)
