"""The next step for a Subscription that is not where the task wants it: approve, refuse, or get OLM moving."""

from __future__ import annotations

from collections.abc import Sequence

from ...._base.errors import Reason
from ...._base.objects import Object, Ref, condition, has_condition, name_of
from ...._base.text import is_or_are, listing
from ...._core.rules.status import Action, State, Status, StatusHistory, failed, waiting
from . import pins, plan_steps, plans, repairs, unpacking
from .csv import PERSISTS_SECONDS, csv_status, release_of
from .desired import Aim, Goal
from .diagnosis import diagnose
from .namespace_state import Scene, package_in, phase_of
from .plans import Entry

NUDGE_SECONDS = 3
PROBE_SECONDS = 8
BUSY_SECONDS = 60  # OLM has heard of a Subscription that we wrote. A nudge would only lengthen its queue.


def advance(goal: Goal, subscription: Object, scene: Scene, history: StatusHistory) -> list[Status]:
    installed, offered = scene.installed(goal.package), scene.offered(subscription)
    if not offered:
        return _without_plan(goal, subscription, scene, history)
    replan = Action(repairs.POINT_AT, goal.ref, name_of(installed) if installed else "")
    if not history.taken[replan] and needs_new_plan(goal, offered, installed):
        # OLM ignores a change to a Subscription for as long as a plan is pending.
        return [
            waiting(
                goal.ref, f"The pending plan for {offered} no longer fits {goal.ref}; asking OLM for a new one.", replan
            )
        ]
    pending = scene.plans_for(offered, approved=False)
    candidates = [(plan, plans.to_install(plan, scene)) for plan in pending if phase_of(plan) == "RequiresApproval"]
    decisions = [
        decide(goal, plan, entries, scene) for plan, entries in candidates if not plans.is_outdated(entries, scene)
    ]
    if not decisions and pending and phase_of(pending[0]) == "Failed":
        return [unpacking.failed_plan(goal, subscription, pending[0], scene, history)]
    if not decisions:
        return [waiting(goal.ref, f"{goal.ref} is waiting for a plan for {offered}.", replan, PERSISTS_SECONDS)]
    decision = next((decision for decision in decisions if decision.action), decisions[0])
    blocker = None if decision.action or decision.reason else diagnose(goal, subscription, scene, history)
    return [blocker or decision]


def decide(goal: Goal, plan: Object, entries: Sequence[Entry], scene: Scene) -> Status:
    ref, installed = Ref.of(plan), scene.installed(goal.package)
    for entry in entries:
        if entry.package == goal.package and (error := plans.overshoot(entry, goal, installed)):
            return failed(goal.ref, error.reason, error.message)
    if effects := list(plans.unrequested(entries, goal, scene)):
        error = plans.shared_plan(str(ref), effects, goal, scene)
        return failed(goal.ref, error.reason, error.message)
    if error := pins.blocked_next_plan(goal, entries, scene):
        return failed(goal.ref, error.reason, error.message)
    planned = {entry.package for entry in entries}
    for package in sorted(set(goal.declared) & set(map(package_in, scene.subscriptions.values())) - {goal.package}):
        neighbour = scene.installed(package)
        if not neighbour and package not in planned and not goal.declared[package].absent:
            # Once ours runs, every later plan would hold its next upgrade too, and could not be approved.
            return waiting(goal.ref, f"{goal.ref} is waiting for a plan that holds {package} as well.")
        if (
            neighbour
            and package in planned
            and (health := csv_status(neighbour, scene.snapshot, goal.grace)).state is not State.READY
        ):
            return health
    csvs = listing(entry.release.csv for entry in entries)
    if plan_steps.is_unpacking(plan):
        return waiting(goal.ref, f"OLM is unpacking the bundles of {ref}, whose CRDs must be checked before approval.")
    return waiting(goal.ref, f"{ref} for {csvs} needs approval.", Action(repairs.APPROVE, ref))


def needs_new_plan(goal: Goal, offered: str, installed: Object | None) -> bool:
    other_start = goal.aim is Aim.PIN and not installed and goal.target is not None and goal.target.csv != offered
    return other_start or bool(goal.channel and goal.channel.lacks(offered))


def _without_plan(goal: Goal, subscription: Object, scene: Scene, history: StatusHistory) -> list[Status]:
    nudge = Action(repairs.NUDGE, goal.ref)
    if blocker := diagnose(goal, subscription, scene, history):
        # OLM does not notice that a blocker has gone, so what it said before this run may no longer be true.
        recheck = has_condition(subscription, "ResolutionFailed") and not goal.touched and not history.taken[nudge]
        return [blocker, *([waiting(nudge, "Asking OLM to resolve again.", nudge)] if recheck else [])]
    installed = scene.installed(goal.package)
    told = f"{goal.ref} is waiting for OLM's plan."
    if has_condition(subscription, "ResolutionFailed"):
        return [waiting(goal.ref, told, nudge, 1)]
    if not installed:
        return [waiting(goal.ref, told, nudge, BUSY_SECONDS if goal.touched else NUDGE_SECONDS)]
    probe = Action(repairs.PROBE, goal.ref, name_of(installed))
    if not history.taken[probe]:
        return [waiting(goal.ref, told, probe, PROBE_SECONDS)]
    if condition(subscription, "ResolutionFailed").get("reason") == repairs.PROBE_REASON:
        return [waiting(goal.ref, told, nudge, 20)]
    return [failed(goal.ref, Reason.NO_UPGRADE_PATH, no_path(goal, installed), PERSISTS_SECONDS)]


def no_path(goal: Goal, installed: Object) -> str:
    channel = goal.channel
    if channel and not channel.lacks(name_of(installed)):
        return (
            f"OLM offers {goal.ref} no upgrade from {name_of(installed)}, although channel {channel.name} goes on to "
            f"{channel.head.version}. Check whether another operator in the namespace requires this version."
        )
    versions = f" Its {is_or_are('version', (r.version for r in channel.releases[::-1]), 8)}." if channel else ""
    return (
        f"Channel {channel.name if channel else 'of the Subscription'} of {goal.package} has no upgrade path from the "
        f"installed version {release_of(installed).version}.{versions} Go through a channel that has both, or remove "
        "the operator (`state: absent` keeps its data) and install it anew."
    )
