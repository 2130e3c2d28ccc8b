"""Plans for the operators that an operator subscribes itself, as OpenShift Data Foundation does."""

from __future__ import annotations

from ...._base.errors import Reason
from ...._base.objects import Object, Ref, dig, name_of, owners_of
from ...._core.rules.status import State, Status, StatusHistory, failed, waiting
from . import plans
from .approval import decide
from .csv import PERSISTS_SECONDS, csv_status
from .desired import Goal
from .diagnosis import diagnose
from .namespace_state import Scene, is_generated, package_in, phase_of
from .plan_status import plan_status_of


def follow_on(goal: Goal, scene: Scene) -> list[Status]:
    """A verdict for each Subscription that `allow_upgrades` covers and that is the operator's doing."""
    return [
        _status(goal, subscription, scene)
        for subscription in (scene.subscriptions.values() if goal.allow_upgrades else ())
        if _is_child(goal, subscription, scene)
    ]


def _is_child(goal: Goal, subscription: Object, scene: Scene) -> bool:
    """An ordinary neighbour only goes along with our own plans; we do not walk it to its head."""
    package = package_in(subscription)
    if package == goal.package or package in goal.declared or not goal.allows(package):
        return False
    changed = goal.generations.get(name_of(subscription)) != dig(subscription, "metadata", "generation")
    return changed or bool(owners_of(subscription)) or is_generated(subscription) or not scene.installed(package)


def _status(goal: Goal, subscription: Object, scene: Scene) -> Status:
    ref, offered = Ref.of(subscription), scene.offered(subscription)
    installed = scene.installed(package_in(subscription))
    health = csv_status(installed, scene.snapshot, goal.grace) if installed else None
    if health and (not offered or health.state is not State.READY):
        return health
    child = Goal(package_in(subscription), goal.namespace, ref.name, grace=goal.grace)
    if running := scene.plans_for(offered, approved=True):
        if phase_of(running[0]) == "Failed":
            return failed(
                ref, Reason.INSTALL_PLAN_FAILED, f"{Ref.of(running[0])} for {offered} has failed. Check its status."
            )
        return plan_status_of(child, subscription, running[0], scene, StatusHistory())
    for plan in scene.plans_for(offered, approved=False):
        entries = plans.to_install(plan, scene)
        if phase_of(plan) != "RequiresApproval" or plans.is_outdated(entries, scene):
            continue
        own = [entry.release.csv for entry in entries if entry.package == goal.package]
        status = decide(goal, plan, entries, scene)
        if own:
            message = (
                f"{Ref.of(plan)} for {offered} would also upgrade {goal.package} to {own[0]}, which the task does not "
                "ask for. Nothing was approved. Raise `version`, or use a channel whose head is the installed version."
            )
            status = failed(ref, Reason.SHARED_PLAN, message, PERSISTS_SECONDS)
        # An operator that runs can do without an upgrade that we may not approve.
        return health if health and status.reason else status
    return (
        health
        or diagnose(child, subscription, scene, StatusHistory())
        or waiting(ref, f"{ref} is waiting for OLM's plan.")
    )
