"""Holds a Subscription at Manual approval, so that the upgrades that we start wait for the CRD check.

hold_steps.py says when, and when the hold ends.
"""

from __future__ import annotations

import functools

from ...._base.errors import CUT_OFF, BringupError, Reason
from ...._base.kinds import CRD, INSTALL_PLAN, PACKAGE, SUBSCRIPTION
from ...._base.objects import has_condition, name_of
from ...._base.snapshot import Query
from ...._core.check_mode import act_or_skip
from ...._core.context import Context
from ...._core.deleting.custom_resources import objects_of
from ...._core.edit import edit
from ...._core.readiness.status import Action
from ...._core.waiting.wait import wait
from ...bundle_crds import is_served
from ...catalogs.csv import bundle_of, crds_in_spec, crds_of, crds_of_heads
from ...results import OperatorResult
from .. import verbs
from ..actions import perform
from ..desired import DesiredOperator
from ..install_plans.contents import pending_install_plans
from ..installing.lookup import SubscriptionLookup
from ..namespace_state import NamespaceState, current_csv
from ..subscription_fields import is_held
from . import hold_steps

OLM_GROUPS = (".operators.coreos.com", ".olm.operatorframework.io")
# After these, nothing more can be done in this run.
CUT_SHORT = (Reason.TIMEOUT, *CUT_OFF)


def needs_hold(lookup: SubscriptionLookup, observed: NamespaceState, ctx: Context) -> bool:
    """Whether a task that leaves the approval Automatic has to begin a hold."""
    options, existing, channel = lookup.options, lookup.existing, lookup.channel
    if is_held(existing) or observed.has_manual_neighbour(options.name):
        return False
    installed = observed.installed(options.name)
    if installed is None:
        is_left_to_olm = existing is not None and current_csv(existing) and not options.repair
        if is_left_to_olm and not hold_steps.starts_upgrade(options, existing, observed, is_behind=False):
            return False
        return _may_change_crds(lookup, observed, ctx)
    if channel:
        is_behind = channel.precedes(bundle_of(installed), channel.head)
    else:
        is_behind = options.state == "latest" and has_condition(existing or {}, "ResolutionFailed")
    return hold_steps.starts_upgrade(options, existing, observed, is_behind=is_behind)


def _may_change_crds(lookup: SubscriptionLookup, observed: NamespaceState, ctx: Context) -> bool:
    """Whether a first install may write over a CRD that exists. A hold takes time, so other installs go without.

    The package server shows the CRDs of each channel's head, but not its dependencies. So any package may be one,
    unless it runs in this namespace already, and its CRDs count if they have objects to lose.
    """
    if lookup.channel is None or lookup.catalog is None:
        return True
    names = crds_in_spec(lookup.channel.description, "owned") | crds_in_spec(lookup.channel.description, "required")
    try:
        crds = list(ctx.cluster.each(Query(CRD), metadata_only=True))
    except BringupError as error:
        if error.reason is not Reason.FORBIDDEN:
            raise
        return any(ctx.each(lambda name: is_served(ctx, name), sorted(names)))
    if names & set(map(name_of, crds)):
        return True
    neighbours = {name for csv in observed.csvs.values() for name in crds_of(csv, "owned")}
    others = {name_of(crd) for crd in crds if not name_of(crd).endswith(OLM_GROUPS)} - neighbours
    try:
        offered = sorted(others & _offered_crds(lookup.namespace, ctx)) if others else []
        return any(ctx.each(lambda name: _has_objects(name, ctx), offered))
    except BringupError as error:
        if error.reason in CUT_SHORT:
            raise
        return True


def _offered_crds(namespace: str, ctx: Context) -> set[str]:
    return ctx.cached((_offered_crds, namespace), lambda: crds_of_heads(ctx.cluster.each(Query(PACKAGE, namespace))))


def _has_objects(name: str, ctx: Context) -> bool:
    crd = ctx.cluster.get(CRD.ref(name))
    return crd is not None and any(objects_of(ctx, crd))


def require_permissions(namespace: str, ctx: Context) -> None:
    ctx.cluster.require_permission("patch", SUBSCRIPTION, namespace)
    ctx.cluster.require_permission("patch", SUBSCRIPTION, namespace, subresource="status")
    ctx.cluster.require_permission("patch", INSTALL_PLAN, namespace)


def take_hold(desired: DesiredOperator, ctx: Context) -> None:
    edit(ctx, desired.ref, hold_steps.held, quiet=True)
    ctx.say(f"{desired.ref} gets Manual approval for now, so that each plan is checked before it runs.")


def await_notice(desired: DesiredOperator, ctx: Context) -> None:
    """Call it between a hold and a change of channel or catalog."""

    def await_marker() -> None:
        wait(
            ctx,
            lambda snapshot, history: hold_steps.noticed_status(
                desired.ref, NamespaceState(snapshot, desired.namespace), history
            ),
            functools.partial(perform, ctx, desired),
        )

    act_or_skip(ctx, await_marker)


def release(desired: DesiredOperator, ctx: Context) -> None:
    perform(ctx, desired, Action(verbs.RELEASE, desired.ref))


def has_begun_nothing(desired: DesiredOperator, ctx: Context) -> bool:
    """Whether we have approved no InstallPlan, and none waits. A release then leaves the namespace as OLM had it."""
    with ctx.snapshot() as snapshot:
        pending = pending_install_plans(NamespaceState(snapshot, desired.namespace))
    return not (pending or ctx.result(OperatorResult).approved)


def warn_of_hold(desired: DesiredOperator, ctx: Context) -> None:
    ctx.outcome.warn(
        f"{desired.ref} keeps Manual approval for now, so OLM upgrades nothing in namespace {desired.namespace} by "
        "itself. The next run that succeeds sets it back to Automatic."
    )
