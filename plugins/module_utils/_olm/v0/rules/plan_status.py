"""How an approved InstallPlan is getting on."""

from __future__ import annotations

from ...._base.errors import Reason
from ...._base.objects import Object, Ref, condition, dig
from ...._base.text import sentence
from ...._core.rules.status import Action, Status, StatusHistory, failed, waiting
from . import repairs, unpacking
from .csv import MAY_HEAL_SECONDS
from .desired import Goal
from .namespace_state import Scene, phase_of


def plan_status_of(goal: Goal, subscription: Object, plan: Object, scene: Scene, history: StatusHistory) -> Status:
    """For a plan that is not Complete. OLM fails one after a minute of errors, but retries two kinds for ever."""
    ref, retrying = Ref.of(plan), dig(plan, "status", "message", default="")
    installing = condition(plan, "Installed")
    if phase_of(plan) == "Failed":
        if not dig(plan, "status", "plan"):
            return unpacking.failed_plan(goal, subscription, plan, scene, history)
        cause = installing.get("message") or retrying
        message = f"{ref} for {goal.package} has failed: {sentence(cause)} Fix that cause."
        failure, retry = failed(ref, Reason.INSTALL_PLAN_FAILED, message, 2), Action(repairs.RETRY_PLAN, ref)
        return repairs.repairable(failure, retry, "run the plan again", history, repair=goal.repair)
    if "is forbidden" in retrying:
        advice = "Grant that to the service account of the namespace's OperatorGroup."
        return failed(ref, Reason.FORBIDDEN, f"{ref} cannot go on: {sentence(retrying)} {advice}", MAY_HEAL_SECONDS - 5)
    if installing.get("reason") == "InstallCheckFailed":
        advice = f"Namespace {goal.namespace} needs exactly one OperatorGroup, and any service account that this names."
        message = f"{ref} cannot start: {sentence(installing.get('message', ''))} {advice}"
        return failed(ref, Reason.OPERATOR_GROUP_CONFLICT, message, MAY_HEAL_SECONDS)
    return waiting(ref, f"{ref} is installing {goal.package}" + (f": {sentence(retrying)}" if retrying else "."))
