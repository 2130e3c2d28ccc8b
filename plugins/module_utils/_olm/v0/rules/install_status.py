"""The rule behind olm_operator's wait: where an operator stands, and what has to happen next."""

from __future__ import annotations

from ...._base.errors import BringupError, Reason
from ...._base.kinds import CRD, CSV, SERVICE_ACCOUNT
from ...._base.objects import Object, Ref, condition, dig, has_condition, is_deleting, labels_of, name_of
from ...._base.text import listing
from ...._core.rules.status import Action, State, Status, StatusHistory, all_ready, failed, ready, waiting, worst
from . import repairs
from .approval import advance
from .child_operators import follow_on
from .config import ENV_FROM_IGNORED, pending_fields
from .controllers import controller_down
from .csv import (
    COPIED,
    MAY_HEAL_SECONDS,
    PERSISTS_SECONDS,
    crds_of,
    csv_status,
    deployments_of,
    held_by_finalizers,
    release_of,
    requires,
    unmet_requirements,
)
from .desired import Aim, Goal
from .diagnosis import diagnose, orphaned
from .namespace_state import Scene, csvs_in, csvs_named, current_csv, is_approved, is_manual, phase_of
from .plan_status import plan_status_of

NEXT_PLAN_SECONDS = 20
CHILDREN_SECONDS = 10
CONFIG_SECONDS = 60
FINALIZER_SECONDS = 120


def evaluate(goal: Goal, scene: Scene, history: StatusHistory) -> list[Status]:
    statuses = _operator_verdicts(goal, scene, history)
    if worst(statuses).state is State.PROGRESSING and (down := controller_down(scene.snapshot, goal.grace)):
        return [down, *statuses]
    return statuses


def _operator_verdicts(goal: Goal, scene: Scene, history: StatusHistory) -> list[Status]:
    subscription = scene.subscriptions.get(goal.subscription)
    if subscription is None:
        return [failed(goal.ref, Reason.NOT_FOUND, f"{goal.ref} was deleted while we waited. Run the task again.", 3)]
    installed = scene.installed(goal.package)
    if running := _running_plan(goal, subscription, scene, history):
        return [running, *([_health(goal, subscription, installed, scene)] if installed and not running.reason else [])]
    if installed is None:
        lost = _lost_csv(goal, subscription, scene, history)
        return [lost] if lost else advance(goal, subscription, scene, history)
    if scene.is_orphan(name_of(installed)):
        return [orphaned(goal, name_of(installed), scene, history)]
    statuses = [_lost_requirements(installed, scene) or _health(goal, subscription, installed, scene)]
    if not all_ready(statuses):
        return statuses
    if not scene.offered(subscription) and current_csv(subscription) != name_of(installed):
        point = Action(repairs.POINT_AT, goal.ref, name_of(installed))
        return [waiting(goal.ref, f"{goal.ref} does not name {name_of(installed)} yet.", point, MAY_HEAL_SECONDS)]
    if error := downgrade(goal, subscription, scene):
        return [failed(goal.ref, error.reason, error.message)]
    if wants_more(goal, subscription, installed, scene):
        return statuses + advance(goal, subscription, scene, history)
    return statuses + _finishing(goal, subscription, installed, scene, history) + follow_on(goal, scene)


def wants_more(goal: Goal, subscription: Object, installed: Object, scene: Scene) -> bool:
    channel, release = goal.channel, release_of(installed)
    if goal.aim is Aim.PIN:
        return goal.target is not None and goal.target.csv != release.csv
    behind = channel is not None and channel.precedes(release, channel.head)
    if goal.aim is Aim.HEAD:
        return behind if goal.has_package_server else bool(scene.offered(subscription))
    if scene.offered(subscription):
        # Switching to Automatic does not approve the plan that was pending.
        outdated = channel is not None and channel.lacks(scene.offered(subscription))
        return not scene.is_manual or (outdated and goal.channel_is_asked_for)
    stalled = behind and not is_manual(subscription) and has_condition(subscription, "ResolutionFailed")
    return stalled or (goal.channel_is_asked_for and channel is not None and channel.lacks(release.csv))


def downgrade(goal: Goal, subscription: Object | None, scene: Scene) -> BringupError | None:
    installed, pin = scene.installed(goal.package), goal.target
    if goal.aim is not Aim.PIN or not (installed and pin) or pin.csv == name_of(installed):
        return None
    # What OLM offers next, and what the installed CSV replaced, are edges of the real graph.
    if subscription and scene.offered(subscription) == pin.csv:
        return None
    if dig(installed, "spec", "replaces") != pin.csv and goal.precedes(release_of(installed), pin):
        return None
    version = release_of(installed).version
    return BringupError(
        Reason.DOWNGRADE_REFUSED,
        f"{goal.package} in namespace {goal.namespace} is at {version}, past the wanted {pin.version}, and OLM cannot "
        f"downgrade. Set `version` to {version} or later, or remove the operator and install it anew.",
    )


def _running_plan(goal: Goal, subscription: Object, scene: Scene, history: StatusHistory) -> Status | None:
    installed = scene.installed(goal.package)
    names = (current_csv(subscription), name_of(installed) if installed else "")
    latest = [plan for name in names for plan in scene.plans_for(name, approved=True)[:1]]
    plan = next((plan for plan in latest if phase_of(plan) != "Complete"), None)
    if plan is None:
        return None
    return plan_status_of(goal, subscription, plan, scene, history)


def _lost_csv(goal: Goal, subscription: Object, scene: Scene, history: StatusHistory) -> Status | None:
    """OLM takes a CSV for installed that is not here."""
    name = dig(subscription, "status", "installedCSV") or current_csv(subscription)
    done = [plan for plan in scene.plans_for(name, approved=True) if phase_of(plan) == "Complete"]
    if not (dig(subscription, "status", "installedCSV") or done) or _is_starting_over(subscription, name, scene):
        return None
    ref = CSV.ref(name, goal.namespace)
    if copy := next(
        filter(None, (scene.snapshot.get(CSV.ref(n, goal.namespace)) for n in csvs_named(subscription))), None
    ):
        message = (
            f"{ref} is only a copy: {goal.package} is already installed in namespace {labels_of(copy).get(COPIED)} and "
            f"serves this one too. Set `namespace` to that, and delete {goal.ref}."
        )
        return failed(ref, Reason.ALREADY_INSTALLED, message, PERSISTS_SECONDS)
    reinstall = Action(repairs.REINSTALL, goal.ref, _restart_from(goal, subscription, name))
    if goal.created:
        return waiting(goal.ref, f"{goal.ref} has inherited the status of an earlier Subscription.", reinstall, 5)
    failure = failed(
        ref,
        Reason.CSV_DELETED,
        f"{ref} was deleted, and OLM does not restore it while {goal.ref} names it.",
        PERSISTS_SECONDS,
    )
    return repairs.repairable(failure, reinstall, "install it again", history, repair=goal.repair)


def _restart_from(goal: Goal, subscription: Object, lost: str) -> str:
    """A Manual operator comes back as it was, where it can; a higher pin is then reached hop by hop."""
    if goal.aim is Aim.PIN and goal.target and (goal.created or not goal.channel or goal.channel.lacks(lost)):
        return goal.target.csv
    return lost if is_manual(subscription) and not goal.created else ""


def _is_starting_over(subscription: Object, lost: str, scene: Scene) -> bool:
    """By the plan, since OLM writes a status whole and may put back the `installedCSV` that a repair cleared."""
    offered = scene.offered(subscription)
    newest = next((plan for plan in scene.plans if offered in csvs_in(plan)), None)
    return (
        newest is not None and not is_approved(newest) and offered in (lost, dig(subscription, "spec", "startingCSV"))
    )


def _lost_requirements(installed: Object, scene: Scene) -> Status | None:
    """Call only while no plan runs. Nothing else creates a bundle's CRDs and service accounts."""
    lost = []
    for requirement in unmet_requirements(installed):
        kind, name = requirement["kind"], requirement["name"]
        if kind == SERVICE_ACCOUNT.kind:
            ref = SERVICE_ACCOUNT.ref(name, scene.namespace)
        elif kind == CRD.kind and name in crds_of(installed, "owned"):
            ref = CRD.ref(name)
        else:
            continue
        # The CSV's status may lag behind the plan, so see for ourselves.
        if scene.snapshot.find_if_allowed(ref.type, ref.namespace, name=name) == []:
            lost.append(ref)
    if not lost:
        return None
    message = (
        f"{Ref.of(installed)} lacks {listing(lost, 4)}, which OLM creates only during an install. Restore that, or "
        "remove the operator (`state: absent` keeps its data) and install it again."
    )
    return failed(Ref.of(installed), Reason.CSV_FAILED, message, MAY_HEAL_SECONDS)


def _health(goal: Goal, subscription: Object, installed: Object, scene: Scene) -> Status:
    status = csv_status(installed, scene.snapshot, goal.grace)
    config = dig(subscription, "spec", "config", default={})
    for deployment in deployments_of(installed, scene.snapshot) if config or goal.old_config else ():
        # Before OLM has acted on a new config, the CSV still says Succeeded, or the old pod still fails.
        ref, fields = Ref.of(deployment), pending_fields(deployment, installed, config, goal.old_config)
        if not goal.config_is_asked_for:
            fields = [field for field in fields if field != "envFrom"]
        if fields and phase_of(installed) != "Pending":
            lag = waiting(ref, f"{ref} does not carry the Subscription's {listing(fields)} yet.")
            if fields == ["envFrom"] and phase_of(installed) == "Succeeded":
                message = f"{ref} does not carry the Subscription's envFrom. {ENV_FROM_IGNORED}"
                lag = failed(ref, Reason.REJECTED, message, CONFIG_SECONDS)
            return status if status.reason and not status.evidence else lag
    old = [csv for csv in scene.csvs_of(goal.package) if csv is not installed]
    if old and status.state is State.READY:
        told = f"{Ref.of(installed)} has Succeeded, and OLM is removing {listing(map(name_of, old))}."
        if held := next(filter(is_deleting, old), None):
            return failed(Ref.of(held), Reason.CSV_FAILED, f"{told} {held_by_finalizers(held)}", FINALIZER_SECONDS)
        return waiting(status.subject, told)
    return status


def _finishing(
    goal: Goal, subscription: Object, installed: Object, scene: Scene, history: StatusHistory
) -> list[Status]:
    """What is still worth a wait once the wanted version runs."""
    statuses = [csv_status(csv, scene.snapshot, goal.grace) for csv in scene.csvs.values() if requires(installed, csv)]
    acted = goal.touched or bool(history.taken)
    if acted and not dig(subscription, "status", "state"):
        # We cleared the state along with our write. Until OLM sets it again, a resolution can undo that write.
        told = f"Waiting for OLM's catalog-operator to accept that {goal.ref} names {name_of(installed)}."
        statuses.append(waiting(f"state of {goal.ref}", told, Action(repairs.NUDGE, goal.ref), MAY_HEAL_SECONDS))
    if goal.csv_namespace not in ("", goal.namespace):
        ref = CSV.ref(name_of(installed), goal.csv_namespace)
        copy = scene.snapshot.get(ref)
        there = copy is not None and labels_of(copy).get(COPIED) == goal.namespace and phase_of(copy) == "Succeeded"
        lack = f"OLM has not copied the CSV to {goal.csv_namespace} yet; that namespace must exist."
        statuses.append(ready(ref, f"{ref} has been copied.") if there else waiting(ref, lack))
    behind = goal.channel is not None and goal.channel.precedes(release_of(installed), goal.channel.head)
    may_be_behind = behind or not goal.has_package_server
    if not goal.has_package_server and goal.aim is Aim.HEAD:
        if acted or has_condition(subscription, "ResolutionFailed"):
            statuses.append(_confirm_head(goal, subscription, installed, scene, history))
    elif acted and may_be_behind and scene.is_manual and not _has_pending_plan(subscription, scene):
        # So that `pending_upgrade` is the same on this run as on the next.
        told = f"Waiting for OLM to offer the upgrade that follows {name_of(installed)}."
        nudge = Action(repairs.NUDGE, goal.ref, name_of(installed))
        statuses.append(ready(goal.ref, told, NEXT_PLAN_SECONDS))
        if has_condition(subscription, "ResolutionFailed") and not history.taken[nudge]:
            statuses.append(waiting(goal.ref, told, nudge, 1))
    if acted and goal.allow_upgrades:
        statuses.append(
            ready("follow-on plans", f"Watching for operators that {goal.package} subscribes.", CHILDREN_SECONDS)
        )
    return statuses


def _confirm_head(goal: Goal, subscription: Object, installed: Object, scene: Scene, history: StatusHistory) -> Status:
    """Without a package server, the head is the version from which OLM, when asked to resolve, offers no upgrade."""
    subject, told = f"head of {goal.ref}", f"Asking OLM whether an upgrade follows {name_of(installed)}."
    probe = Action(repairs.PROBE, goal.ref, name_of(installed))
    if not history.taken[probe]:
        return waiting(subject, told, probe, 1)
    if blocker := diagnose(goal, subscription, scene, history):
        return blocker
    if condition(subscription, "ResolutionFailed"):
        return waiting(subject, told, Action(repairs.NUDGE, goal.ref), NEXT_PLAN_SECONDS)
    return ready(subject, f"OLM offers no upgrade from {name_of(installed)}.", PERSISTS_SECONDS)


def _has_pending_plan(subscription: Object, scene: Scene) -> bool:
    return any(phase_of(plan) for plan in scene.plans_for(scene.offered(subscription), approved=False))
