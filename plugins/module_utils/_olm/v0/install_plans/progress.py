"""How an approved InstallPlan is getting on."""

from __future__ import annotations

import re

from ...._base.errors import Reason
from ...._base.kinds import CRD
from ...._base.objects import Object, Ref, condition, dig, has_condition, is_deleting, labels_of, name_of, owners_of
from ...._base.text import listing, sentence
from ...._core.readiness.status import (
    CERTAIN_SECONDS,
    CONFIRM_SECONDS,
    Action,
    Status,
    StatusHistory,
    failed,
    missing_api,
    waiting,
)
from ...catalogs.csv import crds_of
from ...controllers import BLOCKED_SECONDS, MAY_HEAL_SECONDS
from .. import verbs
from ..desired import DesiredOperator
from ..diagnosis import missing_apis, unpacking
from ..diagnosis.csv_status import BUNDLE_ADVICE
from ..diagnosis.repairs import repairable
from ..namespace_state import NamespaceState, csvs_in, package_in, phase_of
from .contents import kind_in, steps_of

NOT_STARTED_SECONDS = 20
RETRYING = "retrying execution due to error: "
SERVER_TROUBLE = re.compile("request did not complete within|etcdserver: request timed out")
KIND_NOT_FOUND = "api-server resource not found"  # OLM goes on to call any such API "deprecated and removed".


def running_install_plan_status(
    desired: DesiredOperator,
    subscription: Object,
    install_plan: Object,
    observed: NamespaceState,
    history: StatusHistory,
) -> Status:
    """For an InstallPlan that is not Complete. OLM fails one after a minute, but retries two errors for ever."""
    ref, retrying = Ref.of(install_plan), dig(install_plan, "status", "message", default="")
    installing = condition(install_plan, "Installed")
    if not phase_of(install_plan):
        return _without_status(subscription, install_plan, observed)
    if phase_of(install_plan) == "Failed":
        if not dig(install_plan, "status", "plan"):
            return unpacking.failed_install_plan(desired, subscription, install_plan, observed, history)
        cause = installing.get("message") or retrying
        message = f"{ref} for {desired.package} has failed. {_explained(install_plan, cause, observed)}"
        failure, retry = failed(ref, Reason.INSTALL_PLAN_FAILED, message, 2), Action(verbs.RETRY_PLAN, ref)
        return repairable(failure, retry, "run the plan again", history, repair=desired.repair)
    if unsupported := _unsupported(install_plan):
        return failed(ref, Reason.INSTALL_PLAN_FAILED, f"{ref} cannot go on. {unsupported}", 2)
    if retrying and (lack := missing_apis.for_install_plan(install_plan, observed.snapshot)):
        # Of several operators, one may install the API once it runs.
        grace_period = CONFIRM_SECONDS if len(csvs_in(install_plan)) > 1 else CERTAIN_SECONDS
        return missing_api(ref, Reason.INSTALL_PLAN_FAILED, f"{ref} cannot go on. {lack}", grace_period)
    if "is forbidden" in retrying:
        advice = "Grant that to the service account of the namespace's OperatorGroup."
        return failed(ref, Reason.FORBIDDEN, f"{ref} cannot go on: {sentence(retrying)} {advice}", BLOCKED_SECONDS)
    if installing.get("reason") == "InstallCheckFailed":
        advice = (
            f"Namespace {desired.namespace} needs exactly one OperatorGroup, and any service account that this names."
        )
        message = f"{ref} cannot start: {sentence(installing.get('message', ''))} {advice}"
        return failed(ref, Reason.OPERATOR_GROUP_CONFLICT, message, MAY_HEAL_SECONDS)
    summary = f"Waiting for OLM to create the objects of {listing(csvs_in(install_plan))} ({ref})"
    if retrying and KIND_NOT_FOUND not in retrying:
        return waiting(ref, f"{summary}. It is retrying after an error: {sentence(retrying.removeprefix(RETRYING))}")
    if (
        not retrying
        and not dig(install_plan, "status", "startTime")
        and not set(csvs_in(install_plan)) & set(observed.csvs)
    ):
        # OLM drops an InstallPlan from its queue after a few errors in a row, until it changes.
        return waiting(ref, f"{summary}.", Action(verbs.REQUEUE_PLAN, ref), NOT_STARTED_SECONDS)
    return waiting(ref, f"{summary}.")


def _without_status(subscription: Object, install_plan: Object, observed: NamespaceState) -> Status:
    """OLM creates an InstallPlan, and then writes its steps. If that write fails, it stays empty for ever."""
    installed = observed.installed(package_in(subscription))
    replan = Action(verbs.SET_CURRENT_CSV, Ref.of(subscription), name_of(installed) if installed else "")
    message = f"Waiting for OLM to write the steps of {Ref.of(install_plan)}, or else to make a new plan."
    return waiting(Ref.of(install_plan), message, replan, CONFIRM_SECONDS)


def _explained(install_plan: Object, cause: str, observed: NamespaceState) -> str:
    if known := _unsupported(install_plan) or missing_apis.for_install_plan(install_plan, observed.snapshot):
        return known
    if KIND_NOT_FOUND in cause:
        return "The cluster lacked the API of one of its objects then, and serves it now."
    if SERVER_TROUBLE.search(cause):
        return f"The API server did not answer OLM, which is no fault of the bundle: {sentence(cause)}"
    return f"OLM says: {sentence(cause)} Fix that cause."


def _unsupported(install_plan: Object) -> str:
    for step in dig(install_plan, "status", "plan", default=[]):
        if step.get("status") == "UnsupportedResource":
            kind, name = step["resource"]["kind"], step["resource"]["name"]
            return f"The bundle holds {kind} {name}, and OLM installs no {kind}. {BUNDLE_ADVICE}"
    return ""


# OLM ends each bundle's steps with the RBAC for its CSV, under names that it generates.
NAMESPACED = ("Role", "RoleBinding")
CLUSTER_SCOPED = ("ClusterRole", "ClusterRoleBinding")


def is_carried_out(install_plan: Object, csv: Object, observed: NamespaceState) -> bool:
    """For a running InstallPlan that installs `csv`. False where the objects do not prove it, or we may not read them.

    OLM runs the steps in order and stops at the first error, so the last step's object proves all the others. Only a
    CRD's step goes on after that, until the CRD is established.
    """
    steps = dig(install_plan, "status", "plan")
    if not steps or phase_of(install_plan) != "Installing" or dig(install_plan, "status", "message"):
        return False
    if name_of(csv) not in csvs_in(install_plan) or phase_of(csv) != "Succeeded":
        return False
    if any(hook.get("type") == "ConversionWebhook" for hook in dig(csv, "spec", "webhookdefinitions", default=[])):
        return False  # Until it is Complete, OLM may write its CRDs again, which drops the webhook's CA bundle.
    # A CSV runs only once its own CRDs are established.
    other_crds = {step["resource"]["name"] for step in steps_of(install_plan, CRD.kind)} - crds_of(csv, "owned")
    return _was_run(steps[-1], observed) and all(_is_established(name, observed) for name in sorted(other_crds))


def _was_run(step: Object, observed: NamespaceState) -> bool:
    """Whether the step's object was made for the CSV that exists now, and is not left from an earlier install."""
    kind, csv = kind_in(step["resource"]), observed.csvs.get(step.get("resolving", ""))
    if csv is None or kind.kind not in (*NAMESPACED, *CLUSTER_SCOPED):
        return False
    namespace = observed.namespace if kind.kind in NAMESPACED else ""
    found = dig(observed.snapshot.find_if_allowed(kind, namespace, name=step["resource"]["name"]), 0)
    if found is None or is_deleting(found):
        return False
    if namespace:
        return any(owner.get("uid") == csv["metadata"]["uid"] for owner in owners_of(found))
    labels = labels_of(found)
    is_for_csv = (labels.get("olm.owner"), labels.get("olm.owner.namespace")) == (name_of(csv), observed.namespace)
    return is_for_csv and found["metadata"]["creationTimestamp"] >= csv["metadata"]["creationTimestamp"]


def _is_established(name: str, observed: NamespaceState) -> bool:
    return any(has_condition(crd, "Established") for crd in observed.snapshot.find_if_allowed(CRD, name=name) or [])
