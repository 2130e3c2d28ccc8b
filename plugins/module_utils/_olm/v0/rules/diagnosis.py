"""Why OLM makes no plan for a Subscription.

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
from ...._core.rules.status import Action, State, Status, StatusHistory, failed, worst
from . import repairs, unpacking
from .csv import MAY_HEAL_SECONDS, PERSISTS_SECONDS
from .desired import Goal
from .namespace_state import Scene, catalog_of
from .operator_groups import too_many_groups
from .package_server import catalog_status, visible_catalogs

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


def diagnose(goal: Goal, subscription: Object, scene: Scene, history: StatusHistory) -> Status | None:
    """None means that nothing is known to be wrong, and silence is no failure."""
    return (
        _operator_groups(scene)
        or own_catalog(goal, subscription, scene)
        or _resolution(goal, subscription, scene, history)
        or unpacking.status(goal, subscription, scene, history)
    )


def _operator_groups(scene: Scene) -> Status | None:
    groups = scene.snapshot.find(OPERATOR_GROUP, scene.namespace)
    if len(groups) > 1:
        error = too_many_groups(scene.namespace, groups)
        return failed(scene.namespace, error.reason, error.message, PERSISTS_SECONDS)
    if not groups:
        message = f"Namespace {scene.namespace} has no OperatorGroup. Run olm_operator again to create one."
        return failed(scene.namespace, Reason.OPERATOR_GROUP_CONFLICT, message, PERSISTS_SECONDS)
    return None


def own_catalog(goal: Goal, subscription: Object, scene: Scene) -> Status | None:
    ref = catalog_of(subscription)
    listed = scene.snapshot.find_if_allowed(CATALOG, ref.namespace)
    if listed is None:
        return None
    catalog = next((catalog for catalog in listed if name_of(catalog) == ref.name), None)
    if catalog is None:
        message = f"{goal.ref} comes from {ref}, which does not exist. Add it with olm_catalog, or set `source`."
        return failed(goal.ref, Reason.CATALOG_NOT_FOUND, message, PERSISTS_SECONDS)
    status = catalog_status(catalog, scene.snapshot)
    return (
        None
        if status.state is State.READY
        else replace(status, message=f"{goal.ref} needs its catalog. {status.message}")
    )


def blocking_catalog(scene: Scene, own: Ref) -> Status | None:
    """OLM resolves nothing while any catalog that the namespace can see is down. `catalogHealth` does not show it."""
    local_only = any(
        annotations_of(g).get(EXCLUDE_GLOBAL) == "true" for g in scene.snapshot.find(OPERATOR_GROUP, scene.namespace)
    )
    statuses = [
        catalog_status(catalog, scene.snapshot)
        for catalog in visible_catalogs(scene.snapshot, scene.namespace, own.namespace) or []
        if Ref.of(catalog) != own and (not local_only or Ref.of(catalog).namespace == scene.namespace)
    ]
    if not statuses or (status := worst(statuses)).state is State.READY:
        return None
    message = (
        f"OLM resolves nothing in namespace {scene.namespace} while any catalog is down, even an unrelated one. "
        f"{status.message}"
    )
    return replace(status, message=message, reason=status.reason and Reason.BLOCKED_BY_CATALOG)


def _resolution(goal: Goal, subscription: Object, scene: Scene, history: StatusHistory) -> Status | None:
    if not has_condition(subscription, "ResolutionFailed") or unpacking.has_resolved_since(subscription, scene):
        return None
    found = condition(subscription, "ResolutionFailed")
    text = found.get("message", "")
    if found.get("reason") == "ErrorPreventedResolution":
        if blocked := blocking_catalog(scene, catalog_of(subscription)):
            return blocked
        if "OperatorGroup" in text or (
            re.search("catalog|registry client|from source", text) and visible_catalogs(scene.snapshot)
        ):
            return None  # Both were just seen to be in order.
    elif orphans := ORPHAN.findall(text):
        return next((orphaned(goal, name, scene, history) for name in orphans if scene.is_orphan(name)), None)
    for pattern, field, reason in UNKNOWN_NAMES:
        if match := re.search(pattern, text):
            culprit = scene.subscriptions.get(match[2])
            if dig(culprit, "spec", field) != match[1]:
                return None
            advice = f"Correct its `{field}`."
            if field == "startingCSV":
                advice = "Correct `version`, or give the CSV's exact name as `starting_csv`."
            return _unresolvable(goal, match[2], reason, match[0], advice)
    subscribers = re.findall(r"subscription ([\w.-]+) exists", text)
    if any(name not in scene.subscriptions for name in subscribers):
        return None
    culprit_name = goal.subscription if goal.subscription in subscribers or not subscribers else subscribers[0]
    if needs := DEPENDENCY.search(text):
        return _unresolvable(
            goal, culprit_name, Reason.MISSING_DEPENDENCY, needs[0], "No catalog offers that: add one that does."
        )
    return _unresolvable(goal, culprit_name, Reason.RESOLUTION_FAILED, text, "Remove the conflict that OLM names.")


def _unresolvable(goal: Goal, culprit: str, reason: Reason, cause: str, advice: str) -> Status:
    if culprit == goal.subscription:
        return failed(
            goal.ref, reason, f"{goal.ref} cannot be resolved: {sentence(cause)} {advice}", MAY_HEAL_SECONDS - 5
        )
    message = (
        f"{goal.ref} is held up by its neighbour, Subscription {culprit}: {sentence(cause)} OLM resolves a namespace "
        f"as a whole, so correct or delete Subscription {goal.namespace}/{culprit}."
    )
    return failed(goal.ref, Reason.BLOCKED_BY_NEIGHBOUR, message, MAY_HEAL_SECONDS - 5)


def orphaned(goal: Goal, name: str, scene: Scene, history: StatusHistory) -> Status:
    ref = CSV.ref(name, scene.namespace)
    message = f"{ref} belongs to no Subscription, which keeps OLM from resolving {goal.package}."
    if scene.package_of(name) != goal.package:
        advice = "Delete that CSV, or adopt it by running olm_operator for its package with `repair: true`."
        return failed(ref, Reason.ORPHANED_CSV, f"{message} {advice}", MAY_HEAL_SECONDS - 5)
    failure = failed(ref, Reason.ORPHANED_CSV, message, PERSISTS_SECONDS)
    adopt = Action(repairs.POINT_AT, goal.ref, name)
    return repairs.repairable(failure, adopt, "adopt it without reinstalling", history, repair=goal.repair)
