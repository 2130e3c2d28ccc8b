"""The rule behind olm_operator's wait on OLM v1: where a ClusterExtension stands, and what has to happen next."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

from ...._base.errors import Reason
from ...._base.kinds import DEPLOYMENT
from ...._base.objects import Kind, Object, Ref, condition, is_deleting, name_of
from ...._base.snapshot import ClusterSnapshot
from ...._base.versions import sort_key, without_build
from ...._core.readiness import workloads
from ...._core.readiness.status import (
    CERTAIN_SECONDS,
    Action,
    Status,
    StatusHistory,
    failed,
    missing_api,
    overdue,
    ready,
    waiting,
)
from ...catalogs.packages import Bundle
from ...controllers import V1_CONTROLLERS, controller_down
from ..extension import installed_bundle, is_stalled, namespace_in, owned_by
from ..installer.rights import rights_lacking
from ..objects.bundle_objects import KINDS
from .retries import ABOUT_THE_CATALOG, diagnose

RETRY = "retry"  # Annotate the ClusterExtension. OLM's own retries end up a quarter of an hour apart.
GRANT = "grant"  # Give our installer's account what OLM's message says that it lacks.
ADOPT = "adopt"  # Hand an existing object over to the ClusterExtension.
CERTIFY = "certify"  # Have OLM ignore the edges for a hop that we have found in the catalog.
TRY_AGAIN = "try again"  # Give it a new generation, so that its status shows when OLM has tried.
RETRY_SECONDS = 2
STEADY_SECONDS = 3
BUSY_SECONDS = 100  # How long OLM may take to come round to an extension while it installs others.
IN_THE_WAY = re.compile(r"\b(\w+) '([^']+)' already exists in namespace '([^']*)' and cannot be managed")
UPGRADING_FROM = re.compile(r'currently installed version "([^"]+)"')
UNKNOWN_KIND = re.compile(r'no matches for kind "(\w+)" in version "([\w.-]+(?:/\w+)?)"')
LOADING_CATALOG = re.compile(r"cache for catalog .{0,300} not found")


@dataclass(frozen=True)
class DesiredExtension:
    ref: Ref
    target: Bundle | None = None  # None if any version will do.
    has_own_account: bool = False  # We made the installer's account, and may give it more rights.
    is_changing: bool = False  # This run installs it, or changes its spec.
    awaits_deployments: bool = True
    failure_grace: float = 120
    checked_from: Bundle | None = None  # What OLM had installed, if we know that an edge leads from it to the pin.


def evaluate(desired: DesiredExtension, snapshot: ClusterSnapshot, history: StatusHistory) -> list[Status]:
    ref, extension = desired.ref, snapshot.get(desired.ref)
    if extension is None or is_deleting(extension):
        return [failed(ref, Reason.NOT_FOUND, f"{ref} was deleted while we waited. Run the task again.", 3)]
    progress, installed = condition(extension, "Progressing"), installed_bundle(extension)
    wanted = f"version {desired.target.version}" if desired.target else "its bundle"
    if progress.get("observedGeneration") != extension["metadata"]["generation"]:
        down = controller_down(snapshot, desired.failure_grace, V1_CONTROLLERS)
        return [down or waiting(ref, f"{ref} is waiting for OLM to pull and install {wanted}.")]
    is_there = installed is not None and (desired.target is None or is_same_release(installed, desired.target))
    if progress.get("reason") == "RollingOut":
        rollout = waiting(ref, f"OLM is rolling out {ref}.")
        return [rollout, *deployment_statuses(extension, snapshot, desired.failure_grace)]
    if progress.get("reason") != "Succeeded":
        if not (is_there and not desired.is_changing and upgrade_blocker(extension)):
            return _stalled(desired, extension, snapshot, history)
    elif not is_there:
        message = (
            f"{ref} is at {installed.version if installed else 'no version'}, and OLM has not gone on to {wanted}."
        )
        advice = "Check its `spec.source` and the log of operator-controller."
        retry = waiting(ref, message, Action(RETRY, ref), RETRY_SECONDS)
        return [retry, overdue(ref, message, Reason.NO_UPGRADE_PATH, f"{message} {advice}", BUSY_SECONDS)]
    # OLM follows the edges one by one, and reports success after each.
    may_go_on = desired.target is None and desired.is_changing
    summary = f"{ref} has installed version {installed.version if installed else ''}."
    statuses = [ready(summary if may_go_on else ref, summary, STEADY_SECONDS if may_go_on else 0)]
    return statuses + (
        deployment_statuses(extension, snapshot, desired.failure_grace) if desired.awaits_deployments else []
    )


def is_same_release(first: Bundle, second: Bundle) -> bool:
    """OLM compares a pin without its build metadata, and takes the newest build."""
    return without_build(first.version) == without_build(second.version)


def deployment_statuses(extension: Object, snapshot: ClusterSnapshot, grace: float) -> list[Status]:
    """OLM reports Installed as soon as it has written them."""
    deployments = snapshot.find(DEPLOYMENT, namespace_in(extension), owned_by(name_of(extension)))
    return [workloads.deployment(deployment, snapshot, grace) for deployment in deployments]


def upgrade_blocker(extension: Object) -> Status | None:
    """What keeps OLM from looking for upgrades, while the installed version runs on."""
    if not is_stalled(extension) or not installed_bundle(extension):
        return None
    status = diagnose(extension)
    return status if status.reason in ABOUT_THE_CATALOG else None


def object_in_the_way(extension: Object) -> Ref | None:
    """An object of the bundle that exists already. OLM finds that out last, just before it writes."""
    match = IN_THE_WAY.search(condition(extension, "Progressing").get("message", ""))
    return next((kind.ref(match[2], match[3]) for kind in KINDS if kind.kind == match[1]), None) if match else None


def _stalled(
    desired: DesiredExtension, extension: Object, snapshot: ClusterSnapshot, history: StatusHistory
) -> list[Status]:
    ref, message = desired.ref, condition(extension, "Progressing").get("message", "")
    if LOADING_CATALOG.search(message):
        return [waiting(ref, f"{ref} is waiting for OLM to load the catalog.", Action(RETRY, ref), RETRY_SECONDS)]
    # OLM records no release for a bundle that changes no object, and then goes back to naming the version before it.
    recorded = UPGRADING_FROM.search(message)
    if recorded and desired.checked_from and sort_key(recorded[1]) < sort_key(desired.checked_from.version):
        awaited = f"OLM still takes {ref} to be at {recorded[1]}. Telling it that the upgrade is valid."
        late = overdue(ref, awaited, Reason.NO_UPGRADE_PATH, diagnose(extension).message, BUSY_SECONDS)
        return [waiting(ref, awaited, Action(CERTIFY, ref)), late]
    grant = Action(GRANT, ref, message)
    if desired.has_own_account and rights_lacking(message, namespace_in(extension)) and not history.taken[grant]:
        return [waiting(ref, f"Giving the installer of {ref} the further rights that OLM asks for.", grant)]
    in_the_way = object_in_the_way(extension)
    if in_the_way and not history.taken[Action(ADOPT, in_the_way)]:
        return [waiting(ref, f"{ref} has to take over {in_the_way}.", Action(ADOPT, in_the_way))]
    try_again = Action(TRY_AGAIN, ref, message)
    if in_the_way or history.taken[grant]:
        return [_after_remedy(extension, try_again, history, is_grant=not in_the_way)]
    failure = diagnose(extension)
    if unknown := UNKNOWN_KIND.search(message):
        kind = Kind(unknown[2], unknown[1])
        if snapshot.served_as(kind) != kind:
            return [missing_api(ref, Reason.UNKNOWN_KIND, failure.message)]
        if not history.taken[try_again]:
            return [waiting(ref, f"The cluster serves {kind.kind} now. Asking OLM to try {ref} again.", try_again)]
    return [failure, waiting(ref, failure.message, Action(RETRY, ref), RETRY_SECONDS)]


def _after_remedy(extension: Object, try_again: Action, history: StatusHistory, *, is_grant: bool) -> Status:
    """OLM has tried since our remedy, which came with a new generation, and says the same as before."""
    ref = Ref.of(extension)
    if not history.taken[try_again]:  # The API server may not have known the new rights yet.
        return waiting(ref, f"Asking OLM to try {ref} once more.", try_again, 1)
    if not is_grant:
        return replace(diagnose(extension), grace_period=CERTAIN_SECONDS)
    advice = "The account was given that right, so check for an admission policy or another authorizer that denies it."
    return failed(ref, Reason.FORBIDDEN, diagnose(extension, advice).message, CERTAIN_SECONDS)
