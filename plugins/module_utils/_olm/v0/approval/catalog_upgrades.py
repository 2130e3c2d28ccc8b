"""Takes the automatic upgrades that a change to a CatalogSource starts through the CRD check.

Before the change, a Subscription is held in each namespace that uses the catalog. Afterwards we approve the
InstallPlans there and release it. In a stack, the operator's own item does that second part.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from ...._base.errors import BringupError, Problems, Reason
from ...._base.findings import Code
from ...._base.kinds import SUBSCRIPTION
from ...._base.objects import Object, Ref, name_of, namespace_of
from ...._base.snapshot import ClusterSnapshot
from ...._core.check_mode import act_or_predict
from ...._core.context import Context
from ...._core.outcome import PartialOutcome
from ...._core.readiness.status import Action, Status, StatusHistory
from ...._core.waiting.wait import wait
from ...options import V1, CatalogOptions
from ...provenance import is_generated
from ...results import OperatorResult
from .. import verbs
from ..actions import perform
from ..desired import DesiredOperator, stack_operators_in
from ..diagnosis import install_status
from ..diagnosis.catalog_status import GLOBAL_NAMESPACES
from ..install_plans.contents import pending_install_plans
from ..namespace_state import NamespaceState, catalog_of, is_manual, package_in
from ..subscription_fields import is_held
from . import hold, hold_steps


class Subscriber(NamedTuple):
    """A Subscription to hold."""

    desired: DesiredOperator
    was_held: bool
    has_item: bool  # An item of the stack takes it on from there.
    is_planned: bool  # Each operator that the catalog may upgrade in its namespace has an item, which has a plan.


def find_subscribers(options: CatalogOptions, catalog: Ref, ctx: Context, *, is_new: bool) -> list[Subscriber]:
    with ctx.snapshot() as snapshot:
        scope = "" if catalog.namespace in GLOBAL_NAMESPACES else catalog.namespace
        subscriptions = snapshot.find_if_allowed(SUBSCRIPTION, scope)
    if subscriptions is None:
        message = f"This user may not list Subscriptions, so the upgrades that {catalog} starts cannot be checked."
        if not (is_new or options.allow_data_loss):
            raise BringupError(Reason.FORBIDDEN, f"{message} Grant that, or set `allow_data_loss: true`.")
        ctx.outcome.add_unverified(Code.CRDS, message)
        return []
    subscribers = subscribers_among(subscriptions, options, catalog, ctx)
    namespaces = sorted({each.desired.namespace for each in subscribers})
    ctx.each(lambda namespace: hold.require_permissions(namespace, ctx), namespaces)
    return subscribers


def subscribers_among(
    subscriptions: Sequence[Object], options: CatalogOptions, catalog: Ref, ctx: Context
) -> list[Subscriber]:
    """One Manual Subscription makes every InstallPlan in its namespace wait, so one hold is enough for each."""
    users = [each for each in subscriptions if catalog_of(each) == catalog]
    manual = {namespace_of(each) for each in subscriptions if is_manual(each)}
    subscribers = []
    for namespace in sorted(set(map(namespace_of, users)) - manual):
        items = stack_operators_in(namespace, ctx.stack_items)
        leaving = {package for package, item in items.items() if item.state == "absent" or item.olm_api == V1}
        here = sorted((each for each in users if namespace_of(each) == namespace), key=is_generated)
        staying = [each for each in here if package_in(each) not in leaving] or here
        chosen = [each for each in staying if package_in(each) in items or is_held(each)] or staying[:1]
        declared = {package for package, item in items.items() if item not in ctx.optional_items}
        is_planned = all(package_in(each) in declared or is_generated(each) for each in here)
        for subscription in chosen:
            package = package_in(subscription)
            desired = DesiredOperator(
                package,
                namespace,
                name_of(subscription),
                stack_operators=items,
                left_out=stack_operators_in(namespace, ctx.left_out_items),
                allow_data_loss=options.allow_data_loss,
                failure_grace=options.failure_grace,
            )
            has_item = package in declared and not items[package].manifest
            subscribers.append(Subscriber(desired, is_held(subscription), has_item, is_planned))
    return subscribers


def hold_all(subscribers: Sequence[Subscriber], ctx: Context) -> None:
    def hold_one(subscriber: Subscriber) -> None:
        if not subscriber.was_held:
            hold.take_hold(subscriber.desired, ctx)
        hold.await_notice(subscriber.desired, ctx)

    ctx.each(hold_one, subscribers)


def upgrade_all(subscribers: Sequence[Subscriber], catalog: Ref, ctx: Context) -> None:
    """Call it once the catalog serves its new content."""

    def upgrade_one(subscriber: Subscriber) -> None:
        desired = subscriber.desired
        own = replace(ctx, outcome=PartialOutcome(OperatorResult(), ctx.outcome, desired.package))
        own.result(OperatorResult).approved = []
        act_or_predict(ctx, lambda: _upgrade(subscriber, own), lambda: _predict(subscriber, catalog, own))

    ctx.each(upgrade_one, subscribers)


def _predict(subscriber: Subscriber, catalog: Ref, ctx: Context) -> None:
    ctx.outcome.add_unverified(
        Code.AFTER_CHANGES if subscriber.is_planned else Code.HOPS,
        f"Which upgrades {catalog} starts in namespace {subscriber.desired.namespace}, and whether their CRDs pass the "
        "check, is known only once OLM has made the plans.",
    )
    if not subscriber.has_item:
        hold.release(subscriber.desired, ctx)


def _upgrade(subscriber: Subscriber, ctx: Context) -> None:
    desired = subscriber.desired

    def evaluate(snapshot: ClusterSnapshot, history: StatusHistory) -> Sequence[Status]:
        observed = NamespaceState(snapshot, desired.namespace)
        if not is_held(observed.subscriptions.get(desired.subscription)):
            return []
        return hold_steps.release_statuses(desired, observed, history) or install_status.evaluate(
            desired, observed, history
        )

    if subscriber.has_item:
        return
    try:
        wait(ctx, evaluate, functools.partial(perform, ctx, desired))
    except BringupError as error:
        if error.reason not in hold.CUT_SHORT and hold.has_begun_nothing(desired, ctx):
            # Something else keeps OLM from upgrading there, and that is no fault of the catalog's task.
            hold.release(desired, ctx)
            ctx.warn_unverified(
                Code.UPGRADES, f"Its upgrades were not checked, since OLM makes no plan for it now. {error.message}"
            )
            return
        hold.warn_of_hold(desired, ctx)
        problems = Problems()
        problems.add(error, f"The catalog has an upgrade for {desired.package} in namespace {desired.namespace}. ")
        problems.raise_any()


def drop_old_install_plan(desired: DesiredOperator, ctx: Context) -> None:
    """OLM would keep a refused InstallPlan from the catalog's old content, even if the new one has a better upgrade."""
    with ctx.snapshot() as snapshot:
        observed = NamespaceState(snapshot, desired.namespace)
        installed, pending = observed.installed(desired.package), pending_install_plans(observed)
    if pending:
        perform(ctx, desired, Action(verbs.SET_CURRENT_CSV, desired.ref, name_of(installed) if installed else ""))
