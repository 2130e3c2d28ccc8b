"""Whether a ClusterServiceVersion runs, and if not, why."""

from __future__ import annotations

from ...._base.errors import Reason
from ...._base.objects import Object, Ref, dig, is_deleting
from ...._base.snapshot import ClusterSnapshot
from ...._base.text import listing, sentence
from ...._core.rules import workloads
from ...._core.rules.status import CONFIRM_SECONDS, State, Status, failed, ready, waiting, worst
from ...rules.grace_periods import BLOCKED_SECONDS, MAY_HEAL_SECONDS
from .csv import deployments_of

GROUP_ADVICE = "Give the namespace exactly one OperatorGroup, with targets that the operator supports."
BUNDLE_ADVICE = "The bundle is faulty: choose another version, or tell its maintainers."
# The reasons for a Failed phase that never heal without a person.
PERMANENT_FAILURES = {
    "TooManyOperatorGroups": (Reason.TOO_MANY_OPERATOR_GROUPS, GROUP_ADVICE),
    "UnsupportedOperatorGroup": (Reason.UNSUPPORTED_INSTALL_MODE, GROUP_ADVICE),
    **dict.fromkeys(
        ("NoOperatorGroup", "NoTargetNamespaces", "CannotModifyStaticOperatorGroupProvidedAPIs"),
        (Reason.OPERATOR_GROUP_CONFLICT, GROUP_ADVICE),
    ),
    **dict.fromkeys(
        ("InterOperatorGroupOwnerConflict", "OwnerConflict"),
        (
            Reason.ALREADY_INSTALLED,
            "Another install provides the same APIs to these namespaces: remove one of the two.",
        ),
    ),
    **dict.fromkeys(
        ("InvalidInstallModes", "InvalidInstallStrategy", "InvalidWebhookDescription", "InstallComponentFailedNoRetry"),
        (Reason.CSV_FAILED, BUNDLE_ADVICE),
    ),
}


def csv_status(csv: Object, snapshot: ClusterSnapshot, grace: float) -> Status:
    ref, status = Ref.of(csv), csv.get("status") or {}
    phase, reason = status.get("phase", "new"), status.get("reason", "")
    summary = f"{ref} is {phase}" + (f" ({reason}): {sentence(status.get('message', ''))}" if reason else ".")
    if is_deleting(csv):
        return failed(ref, Reason.CSV_DELETED, held_by_finalizers(csv), MAY_HEAL_SECONDS)
    if phase == "Failed" and reason in PERMANENT_FAILURES:
        code, advice = PERMANENT_FAILURES[reason]
        return failed(ref, code, f"{summary} {advice}", CONFIRM_SECONDS)
    if reason == "OperatorConditionNotUpgradeable":
        old = dig(csv, "spec", "replaces")
        advice = (
            f"The running operator {old} reports Upgradeable=False. Resolve what it says, or release the upgrade with "
            f"`overrides` in operator_condition_env (name: {old})."
        )
        return failed(ref, Reason.NOT_UPGRADEABLE, f"{summary} {advice}", BLOCKED_SECONDS)
    # Only the pod says why a CSV stays Installing.
    rollouts = [workloads.deployment(d, snapshot, grace) for d in deployments_of(csv, snapshot)]
    rollout = worst(rollouts) if rollouts else None
    if rollout and rollout.reason and phase != "Pending":
        return rollout
    if phase == "Failed":
        return failed(
            ref, Reason.CSV_FAILED, f"{summary} Check the CSV's events and OLM's log.", MAY_HEAL_SECONDS, [ref]
        )
    if phase == "Succeeded":
        return rollout if rollout and rollout.state is not State.READY else ready(ref, f"{ref} has Succeeded.")
    unmet = unmet_requirements(csv)
    for requirement in unmet:
        if "minKubeVersion" in requirement.get("message", ""):
            advice = "Upgrade the cluster, or remove the operator and install an older version."
            message = f"{ref} cannot run on this cluster: {sentence(requirement['message'])} {advice}"
            return failed(ref, Reason.CSV_FAILED, message, CONFIRM_SECONDS)
    return waiting(ref, f"{summary} It lacks {listing(map(_describe, unmet), 4)}." if unmet else summary)


def held_by_finalizers(csv: Object) -> str:
    finalizers = listing(csv["metadata"].get("finalizers") or [])
    return f"{Ref.of(csv)} is being deleted and has the finalizers {finalizers}. Check their controllers if it stays."


def unmet_requirements(csv: Object) -> list[Object]:
    """What keeps a CSV Pending."""
    if dig(csv, "status", "phase") != "Pending":
        return []
    listed = dig(csv, "status", "requirementStatus", default=[])
    return [requirement for requirement in listed if requirement.get("status") not in ("Present", "DeploymentFound")]


def _describe(requirement: Object) -> str:
    detail = f" ({requirement['message']})" if requirement.get("message") else ""
    return f"{requirement['kind']} {requirement['name']}".strip() + detail
