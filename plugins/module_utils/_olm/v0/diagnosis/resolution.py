"""Why OLM makes no InstallPlan for a Subscription.

OLM's conditions outlive their causes and appear during healthy upgrades, so each one is checked against the objects
that it blames before it counts.
"""

from __future__ import annotations

import re
from dataclasses import replace

from ...._base.errors import Reason
from ...._base.kinds import CATALOG, CSV, OPERATOR_GROUP
from ...._base.objects import Object, Ref, annotations_of, condition, dig, has_condition, name_of
from ...._base.text import sentence
from ...._core.readiness.status import CONFIRM_SECONDS, Action, State, Status, StatusHistory, failed, missing_api, worst
from ...controllers import BLOCKED_SECONDS
from .. import verbs
from ..desired import DesiredOperator
from ..namespace_state import NamespaceState, catalog_of
from ..watched_namespaces import too_many_groups
from . import unpacking
from .catalog_status import catalog_status, visible_catalogs
from .repairs import repairable

EXCLUDE_GLOBAL = "olm.operatorframework.io/exclude-global-namespace-resolution"
ORPHAN = re.compile(r"clusterserviceversion (\S+) exists and is not referenced by a subscription")
DEPENDENCY = re.compile(
    r"bundle (\S+) requires an operator (with package: [^,]+|providing an API with group: [^,]+, version: "
    r"[^,]+, kind: [^,]+)"
)
# What OLM could not find, the Subscription's field that asked for it, and what that is called when it is our own.
UNKNOWN_NAMES = (
    (
        r"no operators found with name (\S+) in channel .*?subscription ([\w.-]+)",
        "startingCSV",
        Reason.VERSION_NOT_FOUND,
    ),
    (r"no operators found in channel (\S+) of package .*?subscription ([\w.-]+)", "channel", Reason.CHANNEL_NOT_FOUND),
    (r"no operators found in package (\S+) in .*?subscription ([\w.-]+)", "name", Reason.PACKAGE_NOT_FOUND),
    (
        r"no operators found from catalog (\S+) in namespace .*?subscription ([\w.-]+)",
        "source",
        Reason.CATALOG_NOT_FOUND,
    ),
)


def diagnose(
    desired: DesiredOperator, subscription: Object, observed: NamespaceState, history: StatusHistory
) -> Status | None:
    """Find what keeps OLM from making an InstallPlan. None if nothing is known to be wrong: OLM may only be slow."""
    return (
        _operator_groups(observed)
        or own_catalog_problem(desired, subscription, observed)
        or _resolution(desired, subscription, observed, history)
        or unpacking.status(desired, subscription, observed, history)
    )


def _operator_groups(observed: NamespaceState) -> Status | None:
    groups = observed.snapshot.find(OPERATOR_GROUP, observed.namespace)
    if len(groups) > 1:
        error = too_many_groups(observed.namespace, groups)
        return failed(observed.namespace, error.reason, error.message, CONFIRM_SECONDS)
    if not groups:
        message = f"Namespace {observed.namespace} has no OperatorGroup. Create one, and run the task again."
        return failed(observed.namespace, Reason.OPERATOR_GROUP_CONFLICT, message, CONFIRM_SECONDS)
    return None


def own_catalog_problem(desired: DesiredOperator, subscription: Object, observed: NamespaceState) -> Status | None:
    ref = catalog_of(subscription)
    listed = observed.snapshot.find_if_allowed(CATALOG, ref.namespace)
    if listed is None:
        return None
    catalog = next((catalog for catalog in listed if name_of(catalog) == ref.name), None)
    if catalog is None:
        message = f"{desired.ref} comes from {ref}, which does not exist. Add it with olm_catalog, or set `source`."
        return failed(desired.ref, Reason.CATALOG_NOT_FOUND, message, CONFIRM_SECONDS)
    status = catalog_status(catalog, observed.snapshot)
    if status.state is State.READY:
        return None
    return status.introduced_by(f"{desired.ref} needs its catalog.")


def blocking_catalog(observed: NamespaceState, own: Ref) -> Status | None:
    """Find another catalog that is down, which stops OLM from resolving. `catalogHealth` does not show that."""
    local_only = any(
        annotations_of(g).get(EXCLUDE_GLOBAL) == "true"
        for g in observed.snapshot.find(OPERATOR_GROUP, observed.namespace)
    )
    statuses = [
        catalog_status(catalog, observed.snapshot)
        for catalog in visible_catalogs(observed.snapshot, observed.namespace, own.namespace) or []
        if Ref.of(catalog) != own and (not local_only or Ref.of(catalog).namespace == observed.namespace)
    ]
    if not statuses or (status := worst(statuses)).state is State.READY:
        return None
    effect = f"OLM resolves nothing in namespace {observed.namespace} while any catalog is down, even an unrelated one."
    return replace(status.introduced_by(effect), reason=status.reason and Reason.BLOCKED_BY_CATALOG)


def _resolution(
    desired: DesiredOperator, subscription: Object, observed: NamespaceState, history: StatusHistory
) -> Status | None:
    """Explain the Subscription's ResolutionFailed condition, if its cause still exists."""
    if not has_condition(subscription, "ResolutionFailed") or unpacking.has_resolved_since(subscription, observed):
        return None
    found = condition(subscription, "ResolutionFailed")
    text = found.get("message", "")
    if found.get("reason") == "ErrorPreventedResolution":
        if blocked := blocking_catalog(observed, catalog_of(subscription)):
            return blocked
        if "OperatorGroup" in text or (
            re.search("catalog|registry client|from source", text) and visible_catalogs(observed.snapshot)
        ):
            return None  # Both were just seen to be in order.
    elif orphans := ORPHAN.findall(text):
        return next(
            (orphan_status(desired, name, observed, history) for name in orphans if observed.is_orphan(name)), None
        )
    for pattern, field, reason in UNKNOWN_NAMES:
        if match := re.search(pattern, text):
            culprit = observed.subscriptions.get(match[2])
            if dig(culprit, "spec", field) != match[1]:
                return None
            advice = f"Correct its `{field}`."
            if field == "startingCSV":
                advice = "Correct `version`, or give the CSV's exact name as `starting_csv`."
            return _unresolvable(desired, match[2], reason, match[0], advice)
    subscribers = re.findall(r"subscription ([\w.-]+) exists", text)
    if any(name not in observed.subscriptions for name in subscribers):
        return None
    culprit_name = desired.subscription if desired.subscription in subscribers or not subscribers else subscribers[0]
    if needs := DEPENDENCY.search(text):
        status = _unresolvable(
            desired, culprit_name, Reason.MISSING_DEPENDENCY, needs[0], "No catalog offers that: add one that does."
        )
        is_certain = desired.subscription_is_new and _is_final_resolution(subscription, observed)
        return missing_api(desired.ref, Reason.MISSING_DEPENDENCY, status.message) if is_certain else status
    return _unresolvable(desired, culprit_name, Reason.RESOLUTION_FAILED, text, "Remove the conflict that OLM names.")


def _is_final_resolution(subscription: Object, observed: NamespaceState) -> bool:
    """Whether OLM has seen all that it could choose from: there is no neighbour, and no catalog has come since."""
    if len(observed.subscriptions) > 1 or observed.csvs:
        return False
    created = dig(subscription, "metadata", "creationTimestamp", default="")
    catalogs = visible_catalogs(observed.snapshot, observed.namespace, catalog_of(subscription).namespace)
    states = [dig(catalog, "status", "connectionState", default={}) for catalog in catalogs or ()]
    return bool(states) and all(
        state.get("lastObservedState") == "READY" and "" < state.get("lastConnect", "") < created for state in states
    )


def _unresolvable(desired: DesiredOperator, culprit: str, reason: Reason, cause: str, advice: str) -> Status:
    if culprit == desired.subscription:
        return failed(
            desired.ref, reason, f"{desired.ref} cannot be resolved: {sentence(cause)} {advice}", BLOCKED_SECONDS
        )
    message = (
        f"{desired.ref} is held up by its neighbour, Subscription {culprit}: {sentence(cause)} OLM resolves a "
        f"namespace as a whole, so correct or delete Subscription {desired.namespace}/{culprit}."
    )
    return failed(desired.ref, Reason.BLOCKED_BY_NEIGHBOUR, message, BLOCKED_SECONDS)


def orphan_status(desired: DesiredOperator, name: str, observed: NamespaceState, history: StatusHistory) -> Status:
    ref = CSV.ref(name, observed.namespace)
    message = f"{ref} belongs to no Subscription, which keeps OLM from resolving {desired.package}."
    if observed.package_of(name) != desired.package:
        advice = "Delete that CSV, or adopt it by running olm_operator for its package with `repair: true`."
        return failed(ref, Reason.ORPHANED_CSV, f"{message} {advice}", BLOCKED_SECONDS)
    failure = failed(ref, Reason.ORPHANED_CSV, message, CONFIRM_SECONDS)
    adopt = Action(verbs.SET_CURRENT_CSV, desired.ref, name)
    return repairable(failure, adopt, "adopt it without reinstalling", history, repair=desired.repair)
