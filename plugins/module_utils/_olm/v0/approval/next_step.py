"""The next step for a Subscription that is not where the task wants it: approve, refuse, or get OLM moving."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ...._base.errors import Reason
from ...._base.objects import Object, Ref, condition, dig, has_condition, name_of
from ...._base.text import listing
from ...._core.readiness.status import (
    CONFIRM_SECONDS,
    Action,
    State,
    Status,
    StatusHistory,
    failed,
    missing_api,
    waiting,
)
from ...catalogs.csv import bundle_of
from ...resolver.routes import Current, no_path_error, passed_pin_error
from .. import verbs
from ..desired import DesiredOperator
from ..diagnosis import missing_apis, unpacking
from ..diagnosis.csv_status import csv_status
from ..diagnosis.resolution import diagnose
from ..install_plans.contents import PlannedCsv, is_outdated, is_unpacking, only_for, pending_install_plans, to_install
from ..namespace_state import NamespaceState, csvs_in, phase_of
from .deferred import is_busy
from .shared_plans import installed_bundles, select

NO_PLAN_SECONDS = 3
NO_UPGRADE_SECONDS = 8
BUSY_SECONDS = 60  # OLM has already queued a Subscription that we wrote. Asking again would only lengthen its queue.


def next_step(
    desired: DesiredOperator, subscription: Object, observed: NamespaceState, history: StatusHistory
) -> list[Status]:
    installed, next_csv = observed.installed(desired.package), observed.next_csv(subscription)
    if not next_csv:
        return _without_install_plan(desired, subscription, observed, history)
    replan = Action(verbs.SET_CURRENT_CSV, desired.ref, name_of(installed) if installed else "")
    if not history.taken[replan] and needs_new_install_plan(desired, next_csv, installed):
        # OLM ignores a change to a Subscription for as long as an InstallPlan is pending.
        message = f"The pending plan for {next_csv} no longer fits {desired.ref}; asking OLM for a new one."
        return [waiting(desired.ref, message, replan)]
    pending = observed.install_plans_for(next_csv, approved=False)
    candidates = usable_install_plans(pending, observed)
    if not candidates and pending and phase_of(pending[0]) == "Failed":
        return [unpacking.failed_install_plan(desired, subscription, pending[0], observed, history)]
    if not candidates:
        return [waiting(desired.ref, f"Waiting for OLM to make the plan for {next_csv}.", replan, CONFIRM_SECONDS)]
    decision = review_install_plans(desired.package, desired, candidates, observed)
    blocker = None if decision.action or decision.reason else diagnose(desired, subscription, observed, history)
    return [blocker or decision]


def usable_install_plans(pending: Sequence[Object], observed: NamespaceState) -> list[Object]:
    """Those that wait for approval, and still hold what the Subscriptions ask for."""
    return [
        install_plan
        for install_plan in pending
        if phase_of(install_plan) == "RequiresApproval"
        and not is_outdated(to_install(install_plan, observed), observed)
    ]


def review_install_plans(
    package: str, desired: DesiredOperator, candidates: Sequence[Object], observed: NamespaceState
) -> Status:
    """Decide whether to approve the next CSV of `package`, refuse it, or wait. `candidates` has the newest first."""
    contents, installed = to_install(candidates[0], observed), observed.installed(desired.package)
    for planned in (each for each in contents if each.package == package == desired.package):
        current = Current(bundle_of(installed) if installed else None, pending=planned.bundle, skipped=planned.skips)
        if error := passed_pin_error(desired.wanted, current, desired.channels):
            return failed(desired.ref, error.reason, error.message)
    selection = select(package, desired, contents, observed)
    if selection.refusal:
        return failed(desired.ref, selection.refusal.reason, selection.refusal.message)
    if status := _unhealthy_neighbour(desired, selection.kept, observed):
        return status
    # An older InstallPlan may hold just these, and then nothing has to be taken out.
    install_plan = next((each for each in candidates if set(csvs_in(each)) == set(selection.csvs)), candidates[0])
    ref = Ref.of(install_plan)
    if is_unpacking(install_plan):
        return waiting(
            desired.ref, f"OLM is unpacking the bundles of {ref}, whose CRDs must be checked before approval."
        )
    # Of several operators, one may install the API once it runs, while OLM retries the other's objects.
    if len(selection.kept) == 1 and (
        lack := missing_apis.for_install_plan(only_for(install_plan, selection.csvs), observed.snapshot)
    ):
        message = f"{ref} was not approved, since it would fail. {lack}"
        return missing_api(ref, Reason.INSTALL_PLAN_FAILED, message)
    approve = Action(verbs.APPROVE, ref, " ".join(selection.csvs))
    return waiting(desired.ref, f"Checking {ref}, which installs {listing(selection.csvs)}.", approve)


def _unhealthy_neighbour(
    desired: DesiredOperator, kept: Sequence[PlannedCsv], observed: NamespaceState
) -> Status | None:
    """Another operator of the stack takes its next hop only once it is healthy, just as ours does."""
    for package in (planned.package for planned in kept):
        if package != desired.package and package in desired.stack_operators and (csv := observed.installed(package)):
            health = csv_status(csv, observed.snapshot, desired.failure_grace)
            if health.state is not State.READY:
                return health
    return None


def needs_new_install_plan(desired: DesiredOperator, next_csv: str, installed: Object | None) -> bool:
    """Whether the pending InstallPlan was made for another starting version or another channel."""
    if desired.pin and not installed and desired.pin.csv != next_csv:
        return True
    return bool(desired.channel and desired.channel.lacks(next_csv))


def _without_install_plan(
    desired: DesiredOperator, subscription: Object, observed: NamespaceState, history: StatusHistory
) -> list[Status]:
    """Find out why OLM has chosen no next CSV, and ask it to resolve again if nothing stands in the way."""
    resolve_again = Action(verbs.REQUEST_RESOLUTION, desired.ref)
    if blocker := diagnose(desired, subscription, observed, history):
        # OLM does not notice that a blocker has gone, so what it said before this run may no longer be true.
        is_from_before = has_condition(subscription, "ResolutionFailed") and not desired.subscription_changed
        if is_from_before and not history.taken[resolve_again]:
            return [blocker, waiting(resolve_again, "Asking OLM to resolve again.", resolve_again)]
        return [blocker]
    installed = observed.installed(desired.package)
    summary = f"Waiting for OLM to plan the {'upgrade' if installed else 'install'} of {desired.package}."
    if has_condition(subscription, "ResolutionFailed"):
        return [waiting(desired.ref, summary, resolve_again, 1), *_stalled_neighbours(desired, observed)]
    if not installed:
        delay = BUSY_SECONDS if desired.subscription_changed else NO_PLAN_SECONDS
        return [waiting(desired.ref, summary, resolve_again, delay)]
    if is_busy(observed):
        return [waiting(desired.ref, summary), *_stalled_neighbours(desired, observed)]
    add_marker = Action(verbs.ADD_MARKER, desired.ref, " ".join(sorted(observed.csvs)))
    if not history.taken[add_marker]:
        return [waiting(desired.ref, summary, add_marker, NO_UPGRADE_SECONDS)]
    if condition(subscription, "ResolutionFailed").get("reason") == verbs.MARKER_REASON:
        return [waiting(desired.ref, summary, resolve_again, 20)]
    # Our next version may require one of another operator that is more than one hop away.
    is_in_channel = not desired.channels.lack(bundle_of(installed))
    if is_in_channel and (status := review_for_neighbours(desired, observed)):
        return [status]
    message = no_upgrade_path_message(desired, installed) + (_suspects(desired, observed) if is_in_channel else "")
    return [failed(desired.ref, Reason.NO_UPGRADE_PATH, message, CONFIRM_SECONDS)]


def review_for_neighbours(desired: DesiredOperator, observed: NamespaceState) -> Status | None:
    """Review a pending InstallPlan for the other operators that the task takes along. None if there is no such one."""
    for install_plan in usable_install_plans(pending_install_plans(observed), observed):
        selection = select(desired.package, desired, to_install(install_plan, observed), observed)
        if selection.kept or selection.refusal:
            return review_install_plans(desired.package, desired, [install_plan], observed)
    return None


def _stalled_neighbours(desired: DesiredOperator, observed: NamespaceState) -> Iterator[Status]:
    for name, csv in observed.csvs.items():
        if dig(csv, "spec", "replaces") in observed.csvs and observed.package_of(name) != desired.package:
            status = csv_status(csv, observed.snapshot, desired.failure_grace)
            if status.reason:
                effect = f"OLM plans nothing for {desired.package} until {name} has replaced the version before it."
                yield replace(status.introduced_by(effect), reason=Reason.BLOCKED_BY_NEIGHBOUR)


def _suspects(desired: DesiredOperator, observed: NamespaceState) -> str:
    """Sentences about the other operators that may be why OLM offers no upgrade."""
    pending = [each for plan in pending_install_plans(observed)[:1] for each in to_install(plan, observed)]
    sentences = [
        f" {each.bundle.csv} requires {desired.package} {need.get('versionRange')}."
        for each in (*installed_bundles(observed).values(), *pending)
        for need in each.properties("olm.package.required")
        if need.get("packageName") == desired.package
    ]
    if pending:
        packages = listing(each.package for each in pending)
        sentences.append(f" If it takes a later version of {packages}, upgrade that first or set `allow_upgrades`.")
    return "".join(sentences)


def no_upgrade_path_message(desired: DesiredOperator, installed: Object) -> str:
    channel = desired.channel
    if channel and not channel.lacks(name_of(installed)):
        return (
            f"OLM offers {desired.ref} no upgrade from {name_of(installed)}, although channel {channel.name} goes on "
            f"to {channel.head.version}. OLM gives no cause. Either the next version requires a package or API that no "
            "catalog offers, or another operator in the namespace requires the installed version."
        )
    return no_path_error(desired.package, bundle_of(installed), desired.channels).message
