"""olm_operator with `state: present` or `latest`."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from ...._base.errors import CUT_OFF, BringupError, Reason
from ...._base.objects import Object, annotations_of, has_condition, name_of
from ...._base.snapshot import ClusterSnapshot
from ...._core.applying.apply import apply
from ...._core.check_mode import act_or_predict
from ...._core.context import BackgroundCheck, Context
from ...._core.readiness.status import Action, Status, StatusHistory
from ...._core.tasks import Plan
from ...._core.waiting.wait import wait
from ... import reporting
from ...catalogs.csv import bundle_of
from ...options import OperatorOptions
from ...reporting import UnverifiedInstall
from ...resources import run_afterwards
from ...results import OperatorResult
from .. import verbs
from ..actions import offer_deferred_again, perform
from ..approval import hold, hold_steps
from ..desired import DesiredOperator
from ..diagnosis import install_status, resolution, unpacking
from ..diagnosis.final_waits import child_statuses
from ..namespace_state import NamespaceState
from ..rollback.record import has_notes
from ..rollback.replace import end_killed_rollback, predict_rollback, roll_back
from ..running import report_installed
from ..subscription_fields import is_held
from ..upgrades import examples_in, needs_upgrade
from .checked import CheckedInstall
from .operator_group import create_suggested_namespace, ensure_operator_group
from .prediction import include_shared_approvals, predict, predict_from_options
from .preflight import check_alone, check_together


def check(options: OperatorOptions, ctx: Context) -> CheckedInstall | UnverifiedInstall:
    with ctx.snapshot() as snapshot:
        checked = check_alone(options, ctx, snapshot)
        return check_together([checked], ctx, snapshot)[0] if isinstance(checked, CheckedInstall) else checked


@dataclass(frozen=True)
class SubscriptionPlan(Plan):
    checked: CheckedInstall | None = None  # None if check mode could not check the install.


def as_plan(checked: CheckedInstall | UnverifiedInstall) -> SubscriptionPlan:
    plan = SubscriptionPlan(partial(run, checked))
    if isinstance(checked, UnverifiedInstall):
        return plan
    pin = checked.desired.pin
    plan = replace(plan, must_follow=checked.must_follow, checked=checked)
    return replace(plan, installed=checked.running, wanted=pin.version if pin else None)


def checked_in(plan: Plan | None) -> CheckedInstall | None:
    return plan.checked if isinstance(plan, SubscriptionPlan) else None


def run(checked: CheckedInstall | UnverifiedInstall, ctx: Context) -> None:
    if isinstance(checked, UnverifiedInstall):
        predict_from_options(checked, ctx)
        run_afterwards(checked.options, checked.options.namespace or checked.options.name, None, ctx)
        return
    with ctx.locks[checked.desired.namespace]:
        subscribe(checked, ctx)
    finish(checked, ctx)


def subscribe(checked: CheckedInstall, ctx: Context) -> None:
    """Write the namespace, the OperatorGroup and the Subscription. The caller must hold the namespace's lock."""
    if not checked.options.manifest:
        create_suggested_namespace(checked.options, checked.desired.namespace, checked.suggested_metadata, ctx)
        ensure_operator_group(checked.options, checked.constraint, checked.targets, checked.group_members, ctx)
    if checked.existing and (checked.desired.takes_hold or checked.pins_in_new_channel):
        hold.take_hold(checked.desired, ctx)
        if checked.switches_channel:
            hold.await_notice(checked.desired, ctx)
    if checked.desired.rollback:
        return  # A rollback writes the Subscription itself, once the older version has passed its check.
    if checked.writes_subscription:
        apply(ctx, checked.to_apply, force_conflicts=checked.options.force_conflicts)
    if checked.switches_channel or (checked.desired.subscription_is_new and checked.desired.repair):
        _unblock_subscription(checked, ctx)
    _started(checked.desired.namespace, ctx).add(checked.desired.package)


def _started(namespace: str, ctx: Context) -> set[str]:
    """The packages that the task has subscribed to in this namespace, and has not finished with."""
    started: set[str] = ctx.cache.setdefault((_started, namespace), set())
    return started


def _unblock_subscription(checked: CheckedInstall, ctx: Context) -> None:
    """Point the Subscription at the installed CSV, if OLM would otherwise ignore what we have just written."""
    desired = checked.desired
    with ctx.snapshot() as snapshot:
        observed = NamespaceState(snapshot, desired.namespace)
        installed = observed.installed(desired.package)
        # OLM ignores a new channel while an InstallPlan is pending, and a new Subscription while its CSV is an orphan.
        if checked.existing:
            is_blocked = bool(observed.install_plans_for(observed.next_csv(checked.existing), approved=False))
        else:
            is_blocked = installed is not None
    if is_blocked:
        perform(ctx, desired, Action(verbs.SET_CURRENT_CSV, desired.ref, name_of(installed) if installed else ""))


def finish(checked: CheckedInstall, ctx: Context, *, has_written: bool = False) -> None:
    """Do all that follows the Subscription: approve InstallPlans, wait for the operator, and apply its resources.

    `has_written` says that this run has started the install earlier, and has not waited for it.
    """
    started, is_changed = _started(checked.desired.namespace, ctx), checked.writes_subscription or has_written
    desired = replace(checked.desired, subscription_changed=is_changed, started=started.copy())
    result = ctx.result(OperatorResult)
    result.csv = result.version = result.pending_upgrade = None
    result.approved = []
    try:
        act_or_predict(ctx, lambda: _install(checked, desired, ctx), lambda: _predict_install(checked, desired, ctx))
    except BringupError as error:
        if result.approved and error.reason not in CUT_OFF:
            with contextlib.suppress(BringupError):  # The first error matters more, and the next run does this too.
                offer_deferred_again(ctx, desired)
        raise
    finally:
        started.discard(desired.package)


def _install(checked: CheckedInstall, desired: DesiredOperator, ctx: Context) -> None:
    if desired.rollback:
        roll_back(checked, desired.rollback, ctx)
        desired = replace(desired, rollback=None, subscription_changed=True)
    elif has_notes(checked.existing):
        end_killed_rollback(checked, ctx)
    try:
        installed = _await_operator(checked, desired, ctx)
    except BringupError as error:
        if checked.holds:
            _release_or_warn(checked, error, ctx)
        raise
    if installed and not ctx.outcome.changes and bundle_of(installed).version != checked.running.version:
        include_shared_approvals(name_of(installed), desired.namespace, ctx)
    if desired.allow_upgrades:
        background_check = BackgroundCheck(
            lambda snapshot: child_statuses(desired, NamespaceState(snapshot, desired.namespace)),
            functools.partial(perform, ctx, desired),
        )
        ctx = replace(ctx, background_check=background_check)
    examples = annotations_of(installed) if installed else examples_in(desired, None)
    run_afterwards(checked.options, desired.namespace, examples, ctx)
    if ctx.result(OperatorResult).approved and (desired.allow_upgrades or not checked.options.wait):
        offer_deferred_again(ctx, desired)


def _release_or_warn(checked: CheckedInstall, error: BringupError, ctx: Context) -> None:
    """After a failure the hold stays, unless nothing that we wrote can lead to an upgrade."""
    desired = checked.desired
    change = ctx.outcome.latest(desired.ref)
    if not is_held(change.after if change else checked.existing):
        return
    only_prompted = desired.takes_hold and not (checked.writes_subscription or desired.repair)
    is_harmless = error.reason is Reason.NO_UPGRADE_PATH or (only_prompted and error.reason not in hold.CUT_SHORT)
    if is_harmless and hold.has_begun_nothing(desired, ctx):
        hold.release(desired, ctx)
    else:
        hold.warn_of_hold(desired, ctx)


def _predict_install(checked: CheckedInstall, desired: DesiredOperator, ctx: Context) -> None:
    if desired.rollback:
        predict_rollback(checked, desired.rollback, ctx)
    else:
        if has_notes(checked.existing):
            end_killed_rollback(checked, ctx)
        with ctx.locks[desired.namespace]:  # Two items must not both decide to approve one InstallPlan.
            predict(checked, desired, ctx)
        if ctx.result(OperatorResult).approved:
            offer_deferred_again(ctx, desired)
    if checked.holds or checked.pins_in_new_channel or is_held(checked.existing):
        hold.release(desired, ctx)
    if ctx.outcome.changes:
        with ctx.snapshot() as snapshot:
            observed = NamespaceState(snapshot, desired.namespace)
            installed = observed.installed(desired.package)
            _warn_of_blocker(ctx, desired, observed)
    else:
        installed = _await_operator(checked, desired, ctx)
    run_afterwards(checked.options, desired.namespace, examples_in(desired, installed), ctx)


def _await_operator(checked: CheckedInstall, desired: DesiredOperator, ctx: Context) -> Object | None:
    """Approve InstallPlans and wait until the operator runs as asked. Returns its CSV."""
    installed, is_blocked = None, False

    def evaluate(snapshot: ClusterSnapshot, history: StatusHistory) -> Sequence[Status]:
        nonlocal installed, is_blocked
        observed = NamespaceState(snapshot, desired.namespace)
        statuses = install_status.evaluate(desired, observed, history)
        report_installed(ctx.result(OperatorResult), observed, desired)
        # What the wait saw last saves an unchanged run from reading it all again.
        installed = observed.installed(desired.package)
        is_blocked = _may_be_blocked(observed.subscriptions.get(desired.subscription, {}))
        if checked.options.wait:
            return statuses
        has_approved = any(observed.package_of(csv) == desired.package for csv in ctx.result(OperatorResult).approved)
        return _until_approved(checked, statuses, observed, history, has_approved=has_approved)

    wait(ctx, evaluate, functools.partial(perform, ctx, desired))
    if upgrade := ctx.result(OperatorResult).pending_upgrade:
        ctx.say(reporting.pending_message(upgrade))
    if is_blocked:
        with ctx.snapshot() as snapshot:
            _warn_of_blocker(ctx, desired, NamespaceState(snapshot, desired.namespace))
    return installed


def _until_approved(
    checked: CheckedInstall,
    statuses: Sequence[Status],
    observed: NamespaceState,
    history: StatusHistory,
    *,
    has_approved: bool,
) -> Sequence[Status]:
    """Keep the statuses that `wait: false` still waits for: an approval, a hold's end, a repair, and examples."""
    desired, installed = checked.desired, observed.installed(checked.desired.package)
    subscription = observed.subscriptions.get(desired.subscription, checked.subscription)
    if not installed and any(resource.example for resource in checked.options.resources):
        return statuses
    if is_held(subscription):
        return hold_steps.release_statuses(desired, observed, history) or statuses
    approved = has_approved or observed.install_plans_for(observed.next_csv(subscription), approved=True)
    due = not installed or needs_upgrade(desired, subscription, installed, observed)
    if (observed.is_manual or observed.is_held) and due and not approved:
        return statuses
    return [each for each in statuses if each.action and (desired.repair or each.action.verb == verbs.OFFER_AGAIN)]


def _may_be_blocked(subscription: Object) -> bool:
    return has_condition(subscription, "ResolutionFailed") or unpacking.is_held_up(subscription)


def _warn_of_blocker(ctx: Context, desired: DesiredOperator, observed: NamespaceState) -> None:
    """Warn if something would stop the next upgrade of an operator that runs as asked."""
    subscription = observed.subscriptions.get(desired.subscription)
    if not (subscription and _may_be_blocked(subscription)):
        return
    blocker = resolution.diagnose(desired, subscription, observed, StatusHistory())
    if blocker and blocker.reason:
        ctx.outcome.warn(f"{desired.package} cannot be upgraded at present. {blocker.message}")
