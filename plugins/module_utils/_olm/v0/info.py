"""olm_operator_info."""

from __future__ import annotations

from collections.abc import Iterator

from ..._base.kinds import CSV, SUBSCRIPTION
from ..._base.objects import Object, dig, name_of, namespace_of
from ..._base.snapshot import ClusterSnapshot
from ..._core.context import Context
from ..._core.rules.status import State, Status, StatusHistory, worst
from ..options import OperatorInfoOptions
from ..results import OperatorInfoResult
from .rules import diagnosis, install_status, package_server
from .rules.csv import ORIGINALS, package_of, release_of
from .rules.desired import Goal
from .rules.namespace_state import Scene, package_in
from .rules.plans import pending_upgrade


def run(options: OperatorInfoOptions, ctx: Context) -> None:
    package, namespace = options.name, options.namespace
    installed = bool(ctx.cluster.resource(SUBSCRIPTION))
    result = ctx.result(OperatorInfoResult)
    result.olm_installed, result.operators, result.packages = installed, [], []
    if not installed:
        return
    with ctx.snapshot() as snapshot:
        result.operators = list(_operators(package, namespace, snapshot))
        query = package_server.package_query(package, namespace)
        if package and package_server.lacks_package_server(snapshot, query):
            ctx.outcome.add_unverified(f"{package_server.NO_PACKAGE_SERVER}, so what the catalogs offer is unknown.")
        elif package and (down := package_server.package_server_down(snapshot, query)):
            ctx.warn_unverified(down.message)
        elif package:
            result.packages = [offer.as_result() for offer in package_server.offers_of(snapshot, package, namespace)]


def _operators(package: str, namespace: str, snapshot: ClusterSnapshot) -> Iterator[Object]:
    for subscription in snapshot.find(SUBSCRIPTION, namespace):
        if package in ("", package_in(subscription)):
            yield _subscribed(subscription, Scene(snapshot, namespace_of(subscription)))
    for csv in snapshot.find(CSV, namespace, ORIGINALS):
        scene, owner = Scene(snapshot, namespace_of(csv)), package_of(csv)
        if owner and package in ("", owner) and not scene.subscription_to(owner) and scene.is_orphan(name_of(csv)):
            goal = Goal(owner, scene.namespace, owner)
            yield _row(goal, None, csv, "failed", diagnosis.orphaned(goal, name_of(csv), scene, StatusHistory()))


def _subscribed(subscription: Object, scene: Scene) -> Object:
    goal = Goal(package_in(subscription), scene.namespace, name_of(subscription))
    status = worst(install_status.evaluate(goal, scene, StatusHistory()))
    health = "healthy" if status.state is State.READY else status.state.value
    if status.state is State.READY:
        blocker = diagnosis.diagnose(goal, subscription, scene, StatusHistory())
        health, status = ("blocked", blocker) if blocker and blocker.reason else (health, status)
    row = _row(goal, subscription, scene.installed(goal.package), health, status)
    return {**row, "pending_upgrade": pending_upgrade(scene, subscription)}


def _row(goal: Goal, subscription: Object | None, csv: Object | None, health: str, status: Status) -> Object:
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
        "reason": status.reason and status.reason.value,
        "msg": status.message,
        "pending_upgrade": None,
    }
