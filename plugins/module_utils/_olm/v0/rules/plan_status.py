"""How an approved InstallPlan is getting on."""

from __future__ import annotations

from ...._base.errors import Reason
from ...._base.objects import Object, Ref, condition, dig
from ...._base.text import sentence
from ...._core.rules.status import Action, Status, StatusHistory, failed, waiting
from ...rules.grace_periods import BLOCKED_SECONDS, MAY_HEAL_SECONDS
from . import unpacking, verbs
from .desired import DesiredOperator
from .namespace_state import NamespaceState, phase_of
from .repairs import repairable


def running_plan_status(
    desired: DesiredOperator, subscription: Object, plan: Object, observed: NamespaceState, history: StatusHistory
) -> Status:
    """The status of a plan that is not Complete. OLM fails one after a minute, but retries two errors for ever."""
    ref, retrying = Ref.of(plan), dig(plan, "status", "message", default="")
    installing = condition(plan, "Installed")
    if phase_of(plan) == "Failed":
        if not dig(plan, "status", "plan"):
            return unpacking.failed_plan(desired, subscription, plan, observed, history)
        cause = installing.get("message") or retrying
        message = f"{ref} for {desired.package} has failed: {sentence(cause)} Fix that cause."
        failure, retry = failed(ref, Reason.INSTALL_PLAN_FAILED, message, 2), Action(verbs.RETRY_PLAN, ref)
        return repairable(failure, retry, "run the plan again", history, repair=desired.repair)
    if "is forbidden" in retrying:
        advice = "Grant that to the service account of the namespace's OperatorGroup."
        return failed(ref, Reason.FORBIDDEN, f"{ref} cannot go on: {sentence(retrying)} {advice}", BLOCKED_SECONDS)
    if installing.get("reason") == "InstallCheckFailed":
        advice = (
            f"Namespace {desired.namespace} needs exactly one OperatorGroup, and any service account that this names."
        )
        message = f"{ref} cannot start: {sentence(installing.get('message', ''))} {advice}"
        return failed(ref, Reason.OPERATOR_GROUP_CONFLICT, message, MAY_HEAL_SECONDS)
    return waiting(ref, f"{ref} is installing {desired.package}" + (f": {sentence(retrying)}" if retrying else "."))
