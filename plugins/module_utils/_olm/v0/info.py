"""olm_operator_info."""

from __future__ import annotations

from collections.abc import Iterator

from ..._base.kinds import CSV, SUBSCRIPTION
from ..._base.objects import Object, dig, name_of, namespace_of
from ..._base.snapshot import View
from ..._core.context import Context
from ..._core.rules.status import History, State, Verdict, worst
from ..options import OperatorInfoOptions
from ..results import OperatorInfoResult
from .rules import catalogs, diagnosis, install_status
from .rules.csv import ORIGINALS, package_of, release_of
from .rules.desired import Goal
from .rules.namespace_state import Scene, package_in
from .rules.plans import pending_upgrade


def run(spec: OperatorInfoOptions, ctx: Context) -> None:
    package, namespace = spec.name, spec.namespace
    installed = bool(ctx.cluster.resource(SUBSCRIPTION))
    result = ctx.result(OperatorInfoResult)
    result.olm_installed, result.operators, result.packages = installed, [], []
    if not installed:
        return
    with ctx.view() as view:
        result.operators = list(_operators(package, namespace, view))
        query = catalogs.package_query(package, namespace)
        if package and catalogs.lacks_package_server(view, query):
            ctx.outcome.unchecked(f"{catalogs.NO_PACKAGE_SERVER}, so what the catalogs offer is unknown.")
        elif package and (down := catalogs.package_server_down(view, query)):
            ctx.cannot_verify(down.message)
        elif package:
            result.packages = [offer.as_result() for offer in catalogs.offers_of(view, package, namespace)]


def _operators(package: str, namespace: str, view: View) -> Iterator[Object]:
    for subscription in view.find(SUBSCRIPTION, namespace):
        if package in ("", package_in(subscription)):
            yield _subscribed(subscription, Scene(view, namespace_of(subscription)))
    for csv in view.find(CSV, namespace, ORIGINALS):
        scene, owner = Scene(view, namespace_of(csv)), package_of(csv)
        if owner and package in ("", owner) and not scene.subscription_to(owner) and scene.is_orphan(name_of(csv)):
            goal = Goal(owner, scene.namespace, owner)
            yield _row(goal, None, csv, "failed", diagnosis.orphaned(goal, name_of(csv), scene, History()))


def _subscribed(subscription: Object, scene: Scene) -> Object:
    goal = Goal(package_in(subscription), scene.namespace, name_of(subscription))
    verdict = worst(install_status.judge(goal, scene, History()))
    health = "healthy" if verdict.state is State.READY else verdict.state.value
    if verdict.state is State.READY:
        blocker = diagnosis.diagnose(goal, subscription, scene, History())
        health, verdict = ("blocked", blocker) if blocker and blocker.reason else (health, verdict)
    row = _row(goal, subscription, scene.installed(goal.package), health, verdict)
    return {**row, "pending_upgrade": pending_upgrade(scene, subscription)}


def _row(goal: Goal, subscription: Object | None, csv: Object | None, health: str, verdict: Verdict) -> Object:
    return {
        "name": goal.package,
        "namespace": goal.namespace,
        "subscription": subscription and name_of(subscription),
        "channel": dig(subscription, "spec", "channel"),
        "source": dig(subscription, "spec", "source"),
        "source_namespace": dig(subscription, "spec", "sourceNamespace"),
        "approval": subscription and dig(subscription, "spec", "installPlanApproval", default="Automatic"),
        "csv": csv and name_of(csv),
        "version": csv and release_of(csv).version,
        "phase": dig(csv, "status", "phase"),
        "health": health,
        "healthy": health in ("healthy", "blocked"),
        "reason": verdict.reason and verdict.reason.value,
        "msg": verdict.message,
        "pending_upgrade": None,
    }
