"""ClusterServiceVersions: whose they are, and whether they run."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import Any

from ...._base.errors import BringupError, Reason
from ...._base.kinds import DEPLOYMENT
from ...._base.objects import Object, Ref, annotations_of, dig, is_deleting, labels_of, name_of, namespace_of
from ...._base.snapshot import ClusterSnapshot
from ...._base.text import listing, sentence
from ...._core.rules import workloads
from ...._core.rules.status import State, Status, failed, ready, waiting, worst
from .packages import Release
from .versions import sort_key

COPIED = "olm.copiedFrom"
ORIGINALS = f"!{COPIED}"
PROPERTIES = "operatorframework.io/properties"
PERSISTS_SECONDS = 10
MAY_HEAL_SECONDS = 25

GROUP_ADVICE = "Give the namespace exactly one OperatorGroup, with targets that the operator supports."
BUNDLE_ADVICE = "The bundle is faulty: choose another version, or tell its maintainers."
# The reasons for a Failed phase that never heal without a person.
NEEDS_A_PERSON = {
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


def parsed(text: object) -> Any:
    """JSON that OLM keeps in a string; None if it is not JSON."""
    try:
        return json.loads(text) if isinstance(text, str) else None
    except ValueError:
        return None


def properties(text: object, kind: str) -> list[Object]:
    return [p["value"] for p in dig(parsed(text), "properties", default=[]) if p.get("type") == kind]


def package_of(csv: Object) -> str:
    """From OLM's own notes on it. A CSV's name need not start with its package's."""
    if name := dig(properties(annotations_of(csv).get(PROPERTIES), "olm.package"), 0, "packageName"):
        return str(name)
    prefix, suffix = "operators.coreos.com/", f".{namespace_of(csv)}"
    return next(
        (key[len(prefix) : -len(suffix)] for key in labels_of(csv) if key.startswith(prefix) and key.endswith(suffix)),
        "",
    )


def crds_of(csv: Object, role: str) -> set[str]:
    """The names of the CRDs that a CSV has as `owned` or `required`."""
    return {crd["name"] for crd in dig(csv, "spec", "customresourcedefinitions", role, default=[])}


def requires(csv: Object, other: Object) -> bool:
    """Whether `csv` depends on the other's package, or on one of its APIs."""
    packages = {
        need.get("packageName") for need in properties(annotations_of(csv).get(PROPERTIES), "olm.package.required")
    }
    by_package = bool(packages) and package_of(other) in packages
    return csv is not other and (by_package or bool(crds_of(csv, "required") & crds_of(other, "owned")))


def release_of(csv: Object) -> Release:
    return Release(name_of(csv), dig(csv, "spec", "version", default=""))


def newest(csvs: Iterable[Object]) -> Object | None:
    """Of one package's CSVs, the one that no other replaces."""
    csvs = list(csvs)
    replaced = {dig(csv, "spec", "replaces") for csv in csvs}
    return max(csvs, key=lambda csv: (name_of(csv) not in replaced, sort_key(release_of(csv).version)), default=None)


def deployments_of(csv: Object, snapshot: ClusterSnapshot) -> list[Object]:
    names = {entry["name"] for entry in dig(csv, "spec", "install", "spec", "deployments", default=[])}
    return [
        d for d in snapshot.find_if_allowed(DEPLOYMENT, namespace_of(csv), "olm.owner") or [] if name_of(d) in names
    ]


def csv_status(csv: Object, snapshot: ClusterSnapshot, grace: float) -> Status:
    ref, status = Ref.of(csv), csv.get("status") or {}
    phase, reason = status.get("phase", "new"), status.get("reason", "")
    told = f"{ref} is {phase}" + (f" ({reason}): {sentence(status.get('message', ''))}" if reason else ".")
    if is_deleting(csv):
        return failed(ref, Reason.CSV_DELETED, held_by_finalizers(csv), MAY_HEAL_SECONDS)
    if phase == "Failed" and reason in NEEDS_A_PERSON:
        code, advice = NEEDS_A_PERSON[reason]
        return failed(ref, code, f"{told} {advice}", PERSISTS_SECONDS)
    if reason == "OperatorConditionNotUpgradeable":
        old = dig(csv, "spec", "replaces")
        advice = (
            f"The running operator {old} reports Upgradeable=False. Resolve what it says, or release the upgrade with "
            f"`overrides` in operator_condition_env (name: {old})."
        )
        return failed(ref, Reason.NOT_UPGRADEABLE, f"{told} {advice}", MAY_HEAL_SECONDS - 5)
    # Only the pod says why a CSV stays Installing.
    rollouts = [workloads.deployment(d, snapshot, grace) for d in deployments_of(csv, snapshot)]
    rollout = worst(rollouts) if rollouts else None
    if rollout and rollout.reason and phase != "Pending":
        return rollout
    if phase == "Failed":
        return failed(ref, Reason.CSV_FAILED, f"{told} Check the CSV's events and OLM's log.", MAY_HEAL_SECONDS, [ref])
    if phase == "Succeeded":
        return rollout if rollout and rollout.state is not State.READY else ready(ref, f"{ref} has Succeeded.")
    unmet = unmet_requirements(csv)
    for requirement in unmet:
        if "minKubeVersion" in requirement.get("message", ""):
            advice = "Upgrade the cluster, or remove the operator and install an older version."
            message = f"{ref} cannot run on this cluster: {sentence(requirement['message'])} {advice}"
            return failed(ref, Reason.CSV_FAILED, message, PERSISTS_SECONDS)
    return waiting(ref, f"{told} It lacks {listing(map(_describe, unmet), 4)}." if unmet else told)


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


def example(annotations: Object, kind: str, owner: str) -> Object:
    """The first resource of that kind among a CSV's `alm-examples`."""
    examples = [e for e in parsed(annotations.get("alm-examples")) or [] if isinstance(e, dict)]
    found = next((e for e in examples if e.get("kind") == kind), None)
    if found is None:
        raise BringupError(
            Reason.INVALID_OPTIONS,
            f'{owner} has no example of the kind "{kind}". It has '
            f"{listing(sorted({str(e.get('kind')) for e in examples}))}. "
            "Set `example` to one of them, or give the resource as `definition`.",
        )
    return found
