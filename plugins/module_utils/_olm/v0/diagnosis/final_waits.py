"""What is still worth waiting for once the desired version runs, such as the operators that it subscribes to."""

from __future__ import annotations

from dataclasses import replace

from ...._base.errors import Reason
from ...._base.kinds import CSV
from ...._base.objects import Object, Ref, condition, dig, has_condition, labels_of, name_of, owners_of
from ...._core.readiness.status import CONFIRM_SECONDS, Action, State, Status, StatusHistory, failed, ready, waiting
from ...catalogs.csv import COPIED_FROM, bundle_of, requires
from ...controllers import MAY_HEAL_SECONDS
from ...provenance import is_generated
from ...resolver.routes import VersionPolicy
from .. import verbs
from ..approval.deferred import offer_statuses
from ..approval.next_step import review_install_plans, usable_install_plans
from ..desired import DesiredOperator
from ..install_plans.progress import running_install_plan_status
from ..namespace_state import NamespaceState, package_in, phase_of
from .csv_status import csv_status
from .resolution import diagnose

NEXT_PLAN_SECONDS = 20
CHILDREN_SECONDS = 10


def final_waits(
    desired: DesiredOperator, subscription: Object, installed: Object, observed: NamespaceState, history: StatusHistory
) -> list[Status]:
    """The statuses of the operator's dependencies, of its CSV's copy, and of OLM's next resolution."""
    statuses = [
        csv_status(csv, observed.snapshot, desired.failure_grace)
        for csv in observed.csvs.values()
        if requires(installed, csv)
    ]
    has_written = desired.subscription_changed or bool(history.taken)
    if has_written and not dig(subscription, "status", "state"):
        # We cleared the state along with our write. Until OLM sets it again, a resolution can undo that write.
        summary = f"Waiting for OLM's catalog-operator to accept that {desired.ref} names {name_of(installed)}."
        statuses.append(
            waiting(f"state of {desired.ref}", summary, Action(verbs.REQUEST_RESOLUTION, desired.ref), MAY_HEAL_SECONDS)
        )
    if desired.csv_namespace not in ("", desired.namespace):
        statuses.append(_copy_status(desired, installed, observed))
    may_be_behind = desired.channels.is_behind(bundle_of(installed)) or not desired.has_package_server
    if not desired.has_package_server and desired.policy is VersionPolicy.HEAD:
        if has_written or has_condition(subscription, "ResolutionFailed"):
            statuses.append(_confirm_head(desired, subscription, installed, observed, history))
    elif has_written and may_be_behind and observed.is_manual and not _has_pending_install_plan(subscription, observed):
        # So that `pending_upgrade` is the same on this run as on the next.
        summary = f"Waiting for OLM to offer the upgrade that follows {name_of(installed)}."
        resolve_again = Action(verbs.REQUEST_RESOLUTION, desired.ref, name_of(installed))
        statuses.append(ready(desired.ref, summary, NEXT_PLAN_SECONDS))
        if has_condition(subscription, "ResolutionFailed") and not history.taken[resolve_again]:
            statuses.append(waiting(desired.ref, summary, resolve_again, 1))
    if has_written and desired.allow_upgrades:
        statuses.append(
            ready("child operators", f"Watching for operators that {desired.package} subscribes.", CHILDREN_SECONDS)
        )
    if has_written or desired.finishes_deferral:
        statuses += offer_statuses(observed, history)
    return statuses


def _copy_status(desired: DesiredOperator, installed: Object, observed: NamespaceState) -> Status:
    ref = CSV.ref(name_of(installed), desired.csv_namespace)
    copy = observed.snapshot.get(ref)
    if copy and labels_of(copy).get(COPIED_FROM) == desired.namespace and phase_of(copy) == "Succeeded":
        return ready(ref, f"{ref} has been copied.")
    return waiting(ref, f"OLM has not copied the CSV to {desired.csv_namespace} yet; that namespace must exist.")


def _confirm_head(
    desired: DesiredOperator, subscription: Object, installed: Object, observed: NamespaceState, history: StatusHistory
) -> Status:
    """Find out without a package server whether this is the head: ask OLM to resolve, and see if it upgrades."""
    subject, summary = f"head of {desired.ref}", f"Asking OLM whether an upgrade follows {name_of(installed)}."
    add_marker = Action(verbs.ADD_MARKER, desired.ref, name_of(installed))
    if not history.taken[add_marker]:
        return waiting(subject, summary, add_marker, 1)
    if blocker := diagnose(desired, subscription, observed, history):
        return blocker
    if condition(subscription, "ResolutionFailed"):
        return waiting(subject, summary, Action(verbs.REQUEST_RESOLUTION, desired.ref), NEXT_PLAN_SECONDS)
    return ready(subject, f"OLM offers no upgrade from {name_of(installed)}.", CONFIRM_SECONDS)


def _has_pending_install_plan(subscription: Object, observed: NamespaceState) -> bool:
    return any(
        phase_of(install_plan)
        for install_plan in observed.install_plans_for(observed.next_csv(subscription), approved=False)
    )


def child_statuses(desired: DesiredOperator, observed: NamespaceState) -> list[Status]:
    """The status of each child operator that `allow_upgrades` covers."""
    children = [each for each in observed.subscriptions.values() if _is_child(desired, each, observed)]
    return [_status(desired, subscription, observed) for subscription in children]


def _is_child(desired: DesiredOperator, subscription: Object, observed: NamespaceState) -> bool:
    """Whether the operator made or changed this Subscription. Any other is upgraded only by our InstallPlans."""
    package = package_in(subscription)
    if package == desired.package or package in desired.stack_operators or not desired.allows(package):
        return False
    changed = desired.generations.get(name_of(subscription)) != dig(subscription, "metadata", "generation")
    return changed or bool(owners_of(subscription)) or is_generated(subscription) or not observed.installed(package)


def _status(desired: DesiredOperator, subscription: Object, observed: NamespaceState) -> Status:
    ref, next_csv = Ref.of(subscription), observed.next_csv(subscription)
    installed = observed.installed(package_in(subscription))
    health = csv_status(installed, observed.snapshot, desired.failure_grace) if installed else None
    if health and (not next_csv or health.state is not State.READY):
        return health
    child = DesiredOperator(package_in(subscription), desired.namespace, ref.name, failure_grace=desired.failure_grace)
    if running := observed.install_plans_for(next_csv, approved=True):
        if phase_of(running[0]) == "Failed":
            return failed(
                ref, Reason.INSTALL_PLAN_FAILED, f"{Ref.of(running[0])} for {next_csv} has failed. Check its status."
            )
        return running_install_plan_status(child, subscription, running[0], observed, StatusHistory())
    if candidates := usable_install_plans(observed.install_plans_for(next_csv, approved=False), observed):
        status = review_install_plans(child.package, desired, candidates, observed)
        if status.reason is Reason.SHARED_PLAN:
            status = replace(status, grace_period=CONFIRM_SECONDS)
        # An operator that runs can do without an upgrade that we may not approve.
        return health if health and status.reason else status
    return (
        health
        or diagnose(child, subscription, observed, StatusHistory())
        or waiting(ref, f"Waiting for OLM to make a plan for {ref}.")
    )
