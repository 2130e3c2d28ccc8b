"""When to hold a Subscription, and when to release it.

With Automatic approval OLM runs an InstallPlan as soon as it has made it. So before a write of ours that can start an
upgrade, we hold the Subscription: it gets Manual approval, and an annotation that says that this is temporary. The
InstallPlans then wait for our check. We release it, back to Automatic, once OLM has nothing more to install in the
namespace.
"""

from __future__ import annotations

from ...._base.objects import Object, Ref, condition, dig, has_condition, name_of, with_annotation
from ...._core.readiness.status import CONFIRM_SECONDS, Action, Status, StatusHistory, ready, waiting
from ...options import OperatorOptions
from .. import subscription_fields, verbs
from ..desired import DesiredOperator
from ..diagnosis.csv_status import csv_status
from ..diagnosis.resolution import diagnose
from ..install_plans.progress import running_install_plan_status
from ..namespace_state import NamespaceState, current_csv, is_approved, package_in, phase_of
from ..rollback.record import recorded
from ..subscription_fields import HELD, is_held
from ..upgrades import needs_upgrade
from .deferred import offer_statuses
from .next_step import review_for_neighbours

AT_HEAD_SECONDS = 2
RESOLUTION_SECONDS = 20


def held(subscription: Object) -> Object:
    spec = subscription_fields.write(subscription["spec"], {"approval": "Manual"})
    return with_annotation({**subscription, "spec": spec}, HELD, "true")


def released(subscription: Object, *, to_automatic: bool) -> Object:
    if not is_held(subscription):
        return subscription
    spec = subscription_fields.write(subscription["spec"], {"approval": "Automatic" if to_automatic else "Manual"})
    return with_annotation({**subscription, "spec": spec}, HELD, None)


def starts_upgrade(
    options: OperatorOptions, existing: Object | None, observed: NamespaceState, *, is_behind: bool
) -> bool:
    """Whether the task writes something after which OLM can upgrade the operator."""
    if existing is None or recorded(existing):
        return True
    if subscription_fields.would_change(options, existing, (*subscription_fields.CHANNEL_OPTIONS, "approval")):
        return True
    next_csv = observed.next_csv(existing)
    if next_csv and observed.install_plans_for(next_csv, approved=False):
        return True
    if options.repair and _needs_repair(existing, observed, may_go_on=is_behind or bool(next_csv)):
        return True
    # The task prompts OLM to resolve if it has to reach the head, or if OLM has stalled on its way there.
    is_stalled = has_condition(existing, "ResolutionFailed")
    return is_behind and (options.state == "latest" or bool(options.starting_csv) or is_stalled)


def _needs_repair(subscription: Object, observed: NamespaceState, *, may_go_on: bool) -> bool:
    """A failed InstallPlan is checked before it runs again, so it needs a hold only if another can follow it."""
    csvs = list(map(name_of, observed.csvs_of(package_in(subscription))))
    names = (current_csv(subscription), *csvs) if may_go_on else ()
    latest = [install_plan for csv in names for install_plan in observed.install_plans_for(csv, approved=True)[:1]]
    return (
        any(map(observed.is_orphan, csvs))
        or any(phase_of(install_plan) == "Failed" for install_plan in latest)
        or has_condition(subscription, "BundleUnpackFailed")
    )


def noticed_status(ref: Ref, observed: NamespaceState, history: StatusHistory) -> list[Status]:
    """Whether OLM knows of a new hold.

    A resolution reads the approval first, and the channel and the catalog later. So one that began before the hold
    could still make an Automatic InstallPlan from what we write after it. It has ended once OLM has taken our
    marker off.
    """
    subscription = observed.subscriptions.get(ref.name)
    states = {dig(each, "status", "state") for each in observed.subscriptions.values()}
    summary = f"Waiting for OLM to notice that {ref} has Manual approval for now."
    if subscription and not current_csv(subscription) and observed.installed(package_in(subscription)):
        return [ready(ref, summary, RESOLUTION_SECONDS)]  # Just after an install, its status is still to come.
    if not (subscription and current_csv(subscription)) or states == {"UpgradePending"}:
        return []  # OLM has nothing to upgrade, or resolves nothing while every Subscription waits for an InstallPlan.
    add_marker = Action(verbs.ADD_MARKER, ref, current_csv(subscription))
    if not any(action.verb == verbs.ADD_MARKER for action in history.taken):
        return [waiting(ref, summary, add_marker)]
    return [ready(ref, summary, RESOLUTION_SECONDS)] if _has_marker(subscription) else []


def release_statuses(desired: DesiredOperator, observed: NamespaceState, history: StatusHistory) -> list[Status]:
    """What stands between a held Subscription and its release. Empty while the operator itself has a step to take."""
    subscription, installed = observed.subscriptions.get(desired.subscription), observed.installed(desired.package)
    if subscription is None or not is_held(subscription):
        return []
    if not desired.is_automatic:
        return [_release(desired)]
    if not installed or observed.is_orphan(name_of(installed)):
        return []
    if needs_upgrade(desired, subscription, installed, observed):
        return []
    is_at_head = desired.channel is not None and desired.channel.head.csv == name_of(installed)
    # An earlier hold may be for a new catalog, whose head the package server shows only later.
    if observed.is_manual or (is_at_head and desired.takes_hold and len(observed.subscriptions) == 1):
        return [_release(desired)]
    if unfinished := _unfinished(desired, subscription, observed, history):
        return unfinished
    # OLM makes an InstallPlan first, and names it in the Subscriptions a moment later.
    has_new_install_plan = any(not is_approved(install_plan) for install_plan in observed.install_plans[:1])
    seconds = AT_HEAD_SECONDS if is_at_head and not has_new_install_plan else CONFIRM_SECONDS
    return [_confirm(desired, subscription, observed, history, seconds)]


def _release(desired: DesiredOperator) -> Status:
    approval = "Automatic" if desired.is_automatic else "Manual"
    message = f"Setting the approval of {desired.ref} to {approval}."
    return waiting(_subject(desired), message, Action(verbs.RELEASE, desired.ref))


def _subject(desired: DesiredOperator) -> str:
    return f"approval of {desired.ref}"


def _unfinished(
    desired: DesiredOperator, subscription: Object, observed: NamespaceState, history: StatusHistory
) -> list[Status]:
    """The namespace's upgrades. The hold makes those of the neighbours wait too, and a release would approve none."""
    for install_plan in observed.install_plans:
        if is_approved(install_plan) and phase_of(install_plan) in ("RequiresApproval", "Installing"):
            return [running_install_plan_status(desired, subscription, install_plan, observed, history)]
    for csv in observed.csvs.values():
        if dig(csv, "spec", "replaces") in observed.csvs:
            message = f"Waiting for {name_of(csv)} to replace {csv['spec']['replaces']}."
            return [csv_status(csv, observed.snapshot, desired.failure_grace), waiting(_subject(desired), message)]
    if status := review_for_neighbours(desired, observed):
        return [status]
    return [status for status in offer_statuses(observed, history) if status.action]


def _confirm(
    desired: DesiredOperator, subscription: Object, observed: NamespaceState, history: StatusHistory, seconds: float
) -> Status:
    """Have OLM resolve the namespace as it is now, and release the Subscription if no InstallPlan comes of that."""
    subject, summary = _subject(desired), f"Asking OLM whether an upgrade follows in namespace {desired.namespace}."
    add_marker = Action(verbs.ADD_MARKER, desired.ref, " ".join(sorted(observed.csvs)))
    if not history.taken[add_marker]:
        return waiting(subject, summary, add_marker)
    if blocker := diagnose(desired, subscription, observed, history):
        return blocker
    if condition(subscription, "ResolutionFailed") or dig(subscription, "status", "state") != "AtLatestKnown":
        delay = RESOLUTION_SECONDS if _has_marker(subscription) else 1
        return waiting(subject, summary, Action(verbs.REQUEST_RESOLUTION, desired.ref), delay)
    return waiting(subject, summary, Action(verbs.RELEASE, desired.ref), seconds)


def _has_marker(subscription: Object) -> bool:
    return condition(subscription, "ResolutionFailed").get("reason") == verbs.MARKER_REASON
