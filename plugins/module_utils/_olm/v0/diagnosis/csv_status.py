"""Whether a ClusterServiceVersion runs, and if not, why."""

from __future__ import annotations

import itertools
from dataclasses import replace

from ...._base.errors import Reason
from ...._base.objects import Object, Ref, annotations_of, dig, is_deleting
from ...._base.snapshot import ClusterSnapshot
from ...._base.text import listing, sentence
from ...._core.readiness import workloads
from ...._core.readiness.status import (
    CERTAIN_SECONDS,
    CONFIRM_SECONDS,
    State,
    Status,
    failed,
    missing_api,
    overdue,
    ready,
    waiting,
    worst,
)
from ...._core.readiness.terminating import still_going
from ...catalogs.csv import deployments_of, has_dependencies
from ...catalogs.packages import install_modes
from ...controllers import BLOCKED_SECONDS, MAY_HEAL_SECONDS
from . import missing_apis

OPERATOR_NAMESPACE = "olm.operatorNamespace"
GROUP_ADVICE = "Give the namespace exactly one OperatorGroup, with targets that the operator supports."
# The package server has only the install modes of a channel's head, and an older version's may differ.
MODE_ADVICE = "This version supports {modes}. Set `target_namespaces` ([] means all) or the OperatorGroup to fit."
BUNDLE_ADVICE = "The bundle is faulty: choose another version, or tell its maintainers."
# The reasons for a Failed phase that never heal without a person.
PERMANENT_FAILURES = {
    "TooManyOperatorGroups": (Reason.TOO_MANY_OPERATOR_GROUPS, GROUP_ADVICE),
    "UnsupportedOperatorGroup": (Reason.UNSUPPORTED_INSTALL_MODE, MODE_ADVICE),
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
# What any install or upgrade lacks for a while, by the words in OLM's message.
USUAL_REQUIREMENTS = {
    "is not present": "{}",
    "does not exist": "{}",
    "Established condition is False": "{}",
    "installed alongside other CSV": "the new {}",
    "owned by another ClusterServiceVersion": "its own {}",
    "Policy rule not satisfied": "the permissions of {}",
}
RETRY_PHASES = ("Failed", "Pending", "InstallReady")
NEXT_BY_PHASE = {
    "Pending": "Waiting for OLM to check the requirements of {}.",
    "InstallReady": "Waiting for OLM to start the pods of {}.",
    "Installing": "Waiting for OLM to confirm that {} runs.",
    "Replacing": "Waiting for a newer version to replace {}.",
    "Deleting": "Waiting for OLM to remove {}, which has been replaced.",
}


def csv_status(csv: Object, snapshot: ClusterSnapshot, grace: float) -> Status:
    ref, status = Ref.of(csv), csv.get("status") or {}
    phase, reason = status.get("phase", "new"), status.get("reason", "")
    cause = sentence(status.get("message") or "OLM gives no cause")
    if is_deleting(csv):
        return overdue(ref, still_going(csv), Reason.CSV_DELETED, held_by_finalizers(csv), MAY_HEAL_SECONDS)
    if phase == "new" and (own := annotations_of(csv).get(OPERATOR_NAMESPACE, ref.namespace)) != ref.namespace:
        problem = f"OLM takes {ref} for a copy and ignores it, since its bundle sets {OPERATOR_NAMESPACE} to {own}."
        advice = f"Remove the operator, and install it with `namespace: {own}`."
        return failed(ref, Reason.CSV_FAILED, f"{problem} {advice}", CONFIRM_SECONDS)
    if phase == "Failed" and reason in PERMANENT_FAILURES:
        code, advice = PERMANENT_FAILURES[reason]
        modes = listing(sorted(install_modes(csv["spec"]))) or "no install mode"
        return failed(ref, code, f"{_summary(ref, status)} {advice.format(modes=modes)}", CONFIRM_SECONDS)
    if reason == "OperatorConditionNotUpgradeable":
        old = dig(csv, "spec", "replaces")
        advice = (
            f"The running operator {old} reports Upgradeable=False. Resolve what it says, or release the upgrade with "
            f"`overrides` in operator_condition_env (name: {old})."
        )
        return failed(ref, Reason.NOT_UPGRADEABLE, f"OLM holds {ref} back: {cause} {advice}", BLOCKED_SECONDS)
    # Only the pod says why a CSV stays Installing.
    rollouts = [workloads.deployment(d, snapshot, grace) for d in deployments_of(csv, snapshot)]
    rollout = worst(rollouts) if rollouts else None
    if rollout and rollout.reason and phase != "Pending":
        return rollout
    if failure := _failure_of(csv):
        return _failed(ref, failure)
    if phase == "Succeeded":
        return rollout if rollout and rollout.state is not State.READY else ready(ref, f"{ref} is running.")
    if phase == "Pending":
        return _pending(csv, snapshot, grace)
    if phase == "Installing" and rollout and rollout.state is not State.READY:
        return replace(rollout.introduced_by(f"Installing {ref.name}:"), subject=str(ref))
    if phase == "Installing" and "APIService" in reason + cause:
        return waiting(ref, f"Waiting for the APIServices of {ref} to become available: {cause}")
    return waiting(ref, NEXT_BY_PHASE.get(phase, NEXT_BY_PHASE["Pending"]).format(ref))


def _failure_of(csv: Object) -> Object | None:
    """The CSV's status if it is Failed, or the condition of a failure that OLM keeps running into.

    OLM starts a failed install again within seconds, so such a CSV is never Failed for long.
    """
    if dig(csv, "status", "phase") == "Failed":
        return dict(csv["status"])
    if dig(csv, "status", "phase") not in RETRY_PHASES or unmet_requirements(csv):
        return None
    newest_first = reversed(dig(csv, "status", "conditions", default=[]))
    attempts = itertools.takewhile(lambda each: each.get("phase") in RETRY_PHASES, newest_first)
    failures = [each for each in attempts if each["phase"] == "Failed"]
    return failures[0] if len(failures) > 1 else None


def _failed(ref: Ref, failure: Object) -> Status:
    advice = "Check the CSV's events and OLM's log."
    if "field is immutable" in failure.get("message", ""):
        advice = "This version changes a field that cannot be changed. Delete that object, and OLM creates it anew."
    status = failed(ref, Reason.CSV_FAILED, f"{_summary(ref, failure)} {advice}", MAY_HEAL_SECONDS, [ref])
    if failure.get("reason") == "RequirementsNotMet":  # A healthy upgrade passes through this for a second or two.
        return replace(status, meanwhile=NEXT_BY_PHASE["Pending"].format(ref))
    return status


def _summary(ref: Ref, failure: Object) -> str:
    if not failure.get("reason"):
        return f"{ref} has failed."
    return f"{ref} has failed ({failure['reason']}): {sentence(failure.get('message') or 'OLM gives no cause')}"


def _pending(csv: Object, snapshot: ClusterSnapshot, grace: float) -> Status:
    ref, unmet = Ref.of(csv), unmet_requirements(csv)
    for requirement in unmet:
        if "minKubeVersion" in requirement.get("message", ""):
            advice = "Upgrade the cluster, or remove the operator and install an older version."
            message = f"{ref} cannot run on this cluster: {sentence(requirement['message'])} {advice}"
            return failed(ref, Reason.CSV_FAILED, message, CONFIRM_SECONDS)
    if unmet and (lack := missing_apis.for_csv(csv, snapshot)):
        # An operator that this one depends on may install the API once it runs.
        grace_period = max(grace, CONFIRM_SECONDS) if has_dependencies(csv) else CERTAIN_SECONDS
        return missing_api(ref, Reason.MISSING_DEPENDENCY, f"{ref} cannot start. {lack}", grace_period)
    if unmet:
        return waiting(ref, f"{ref} cannot start until it has {listing(map(_describe, unmet), 4)}.")
    return waiting(ref, NEXT_BY_PHASE["Pending"].format(ref))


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
    """OLM's own words are added only where they are none of the usual ones."""
    named = f"{requirement['kind']} {requirement['name']}".strip()
    message = requirement.get("message", "")
    for words, description in USUAL_REQUIREMENTS.items():
        if words in message:
            return description.format(named)
    return f"{named} ({message})" if message else named
