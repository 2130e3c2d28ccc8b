"""olm_operator's checks: everything that can be known before the first write."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ...._base.errors import BringupError, Problems, Reason, invalid
from ...._base.findings import Code
from ...._base.kinds import CLUSTER_VERSION, INSTALL_PLAN, SUBSCRIPTION
from ...._base.objects import Object, Ref, dig, name_of
from ...._base.snapshot import ClusterSnapshot
from ...._base.text import listing
from ...._core.applying.apply import prepare
from ...._core.check_mode import NotYetError, act_or_predict, overridable
from ...._core.context import Context
from ...._core.readiness.status import State, Status, StatusHistory
from ...._core.waiting.wait import wait
from ...catalogs.csv import bundle_of, deployment_names
from ...options import OperatorOptions
from ...provenance import is_generated
from ...reporting import UnverifiedInstall
from ...resolver.routes import VersionPolicy, resolve
from ...resources import check_afterwards
from ...results import OperatorResult
from .. import subscription_fields, watched_namespaces
from ..actions import require_permissions_to_defer
from ..approval import hold
from ..approval.deferred import without_offer
from ..approval.next_step import needs_new_install_plan, next_step
from ..approval.shared_plans import select
from ..desired import DesiredOperator
from ..diagnosis import resolution
from ..diagnosis.health import ENV_FROM_IGNORED, ignores_env_from
from ..install_plans.contents import is_outdated, only_for, to_install
from ..install_plans.manifests import check_install_plan_crds, has_lost_bundle
from ..namespace_state import NamespaceState, catalog_of, is_manual, package_in
from ..owned_data import review_upgrade
from ..rollback.replace import check_rollback
from ..running import installed_in
from ..upgrades import current_in, examples_in, needs_upgrade, wanted_by
from . import operator_group
from .checked import CheckedInstall
from .lookup import SubscriptionLookup, look_up
from .prediction import is_catalog_predicted
from .subscription import desired_operator, group_constraint, subscription_for

NOT_IN_CATALOG = (Reason.CHANNEL_NOT_FOUND, Reason.VERSION_NOT_FOUND, Reason.NO_UPGRADE_PATH)


def check_alone(
    options: OperatorOptions, ctx: Context, snapshot: ClusterSnapshot
) -> CheckedInstall | UnverifiedInstall:
    """Run the checks that concern one operator, whatever else goes into its namespace."""
    try:
        return _check_lookup(look_up(options, ctx, snapshot), ctx, snapshot)
    except NotYetError as error:
        return UnverifiedInstall(options, str(error))
    except BringupError as error:
        if error.reason in NOT_IN_CATALOG and is_catalog_predicted(options.source, ctx):
            return UnverifiedInstall(options, "An earlier item changes its catalog.")
        raise


def _check_lookup(lookup: SubscriptionLookup, ctx: Context, snapshot: ClusterSnapshot) -> CheckedInstall:
    options, existing, channel = lookup.options, lookup.existing, lookup.channel
    observed = NamespaceState(snapshot, lookup.namespace)
    is_switching = subscription_fields.would_switch(options, existing)
    current = current_in(observed, options.name, None if is_switching else existing, channel)
    wanted = wanted_by(
        options,
        existing,
        current.installed,
        lookup.catalog_package,
        channel,
        has_manual_neighbour=observed.has_manual_neighbour(options.name),
    )
    desired = desired_operator(lookup, wanted, observed, ctx)
    desired = replace(desired, finishes_deferral=_is_deferral_unfinished(observed, ctx))
    checked = CheckedInstall(
        options,
        desired,
        subscription_for(lookup, wanted, desired, observed),
        lookup.existing and observed.subscriptions.get(desired.subscription, lookup.existing),
        group_constraint(lookup, desired, observed),
        resolve(wanted, current, desired.channels),
        running=installed_in(observed, options.name),
    )
    _report(checked, ctx.result(OperatorResult))
    for warning in _warnings(lookup, checked, observed):
        ctx.outcome.warn(warning)
    problems = Problems()
    for check in (_check_versions, _check_config, _check_writes, _check_catalogs):
        with problems.catch():
            check(checked, observed, ctx)
    with problems.catch():
        check_afterwards(options, lookup.namespace, examples_in(desired, observed.installed(options.name)), ctx)
    with overridable(ctx):
        try:
            problems.raise_any()
        except BringupError:
            if subscription_fields.is_held(checked.existing):
                hold.warn_of_hold(desired, ctx)
            raise
    return checked


def _is_deferral_unfinished(observed: NamespaceState, ctx: Context) -> bool:
    """One that another item of this task has begun is that item's to finish, so that ours stays unchanged."""
    if len(observed.subscriptions) < 2 or not without_offer(observed):
        return False
    return not any(ctx.outcome.latest(Ref.of(install_plan)) for install_plan in observed.install_plans)


def check_together(installs: Sequence[CheckedInstall], ctx: Context, snapshot: ClusterSnapshot) -> list[CheckedInstall]:
    """Choose and check the OperatorGroup of operators that go into one namespace at one time."""
    namespace = installs[0].desired.namespace
    targets = operator_group.shared_targets([checked.constraint for checked in installs], snapshot)
    problems = Problems()
    for checked in installs:
        with problems.catch():
            operator_group.check_operator_group(checked.options, namespace, targets, ctx, snapshot)
            if checked.existing is None:
                operator_group.refuse_second_install(checked.desired.package, namespace, targets, snapshot)
    problems.raise_any()
    packages = [checked.desired.package for checked in installs]
    return [replace(checked, targets=targets, group_members=packages) for checked in installs]


def _report(checked: CheckedInstall, result: OperatorResult) -> None:
    fields, channel = subscription_fields.read(checked.subscription), checked.desired.channel
    result.namespace = checked.desired.namespace
    result.subscription = checked.desired.subscription
    result.channel = fields["channel"] or (channel.name if channel else None)
    result.source = fields["source"]
    result.source_namespace = fields["source_namespace"]
    result.approval = subscription_fields.approval_of(checked.subscription)


def _warnings(lookup: SubscriptionLookup, checked: CheckedInstall, observed: NamespaceState) -> list[str]:
    options, desired, installed = checked.options, checked.desired, observed.installed(checked.options.name)
    warnings: list[str] = []
    if lookup.catalog_package and lookup.channel:
        final = bundle_of(installed) if installed and desired.policy is VersionPolicy.ANY else desired.target
        warnings += lookup.catalog_package.deprecations(lookup.channel, final.csv if final else "")
    if options.subscription_name not in ("", desired.subscription):
        warnings.append(
            f"{desired.ref} already subscribes to {options.name}, and is used instead of {options.subscription_name}."
        )
    if is_manual(checked.subscription) and not (checked.existing and is_manual(checked.existing)):
        others = [package_in(s) for s in observed.subscriptions.values() if not is_manual(s) and not is_generated(s)]
        others = [package for package in others if package != options.name]
        if others or desired.namespace in watched_namespaces.SHARED_NAMESPACES:
            warnings.append(
                f"Manual approval for {options.name} makes every plan in the shared namespace {desired.namespace} "
                "Manual, so "
                f"{listing(others) if others else 'other operators there'} will no longer upgrade automatically. "
                "A namespace of its own avoids that."
            )
    return warnings


def _needs_install_plan(checked: CheckedInstall, observed: NamespaceState) -> bool:
    installed = observed.installed(checked.desired.package)
    return (
        not installed
        or checked.desired.rollback is not None
        or checked.switches_channel
        or needs_upgrade(checked.desired, checked.existing or checked.subscription, installed, observed)
    )


def _check_versions(checked: CheckedInstall, observed: NamespaceState, ctx: Context) -> None:
    desired, installed = checked.desired, observed.installed(checked.desired.package)
    if desired.rollback:
        check_rollback(desired, observed, ctx)
        return
    if installed and not desired.repair and observed.is_orphan(name_of(installed)):
        raise resolution.orphan_status(desired, name_of(installed), observed, StatusHistory()).error
    checked.route.raise_refusal()
    if not _needs_install_plan(checked, observed):
        return
    if checked.existing and observed.next_csv(checked.existing) and not checked.switches_channel:
        for status in next_step(desired, checked.existing, observed, StatusHistory()):
            if status.state is State.FAILED and not status.grace_period:
                raise status.error
        _check_pending_install_plan(desired, checked.existing, observed, ctx)
    elif not installed:
        _check_neighbours_install_plans(desired, observed, ctx)
    is_ours_to_approve = checked.holds or desired.policy is not VersionPolicy.ANY
    if installed and is_ours_to_approve and desired.target not in (None, bundle_of(installed)):
        review_upgrade(ctx, installed, deployment_names(installed), observed, allow_data_loss=desired.allow_data_loss)


def _check_neighbours_install_plans(desired: DesiredOperator, observed: NamespaceState, ctx: Context) -> None:
    """Check the neighbours' pending upgrades that will come along with our install."""
    pending: dict[str, Object] = {}
    for subscription in observed.subscriptions.values():
        for newest in observed.install_plans_for(observed.next_csv(subscription), approved=False)[:1]:
            pending[name_of(newest)] = newest
    for install_plan in pending.values():
        _check_our_part(desired, install_plan, observed, ctx)


def _check_pending_install_plan(
    desired: DesiredOperator, subscription: Object, observed: NamespaceState, ctx: Context
) -> None:
    """Check the InstallPlan that the run would approve first, even if it has to wait for a neighbour before it does."""
    if needs_new_install_plan(desired, observed.next_csv(subscription), observed.installed(desired.package)):
        return
    for pending in observed.install_plans_for(observed.next_csv(subscription), approved=False)[:1]:
        if not is_outdated(to_install(pending, observed), observed):
            _check_our_part(desired, pending, observed, ctx)


def _check_our_part(desired: DesiredOperator, install_plan: Object, observed: NamespaceState, ctx: Context) -> None:
    selection = select(desired.package, desired, to_install(install_plan, observed), observed)
    ours = only_for(install_plan, selection.csvs)
    if not has_lost_bundle(ctx, ours):  # Such a plan is replaced, and the new one is checked before its approval.
        check_install_plan_crds(ctx, desired, ours, observed)


def _may_defer(desired: DesiredOperator, observed: NamespaceState) -> bool:
    """Whether our InstallPlans may hold CSVs that we take out: those pending now, or those after the stack's pins."""
    pending = {package_in(each) for each in observed.subscriptions.values() if observed.next_csv(each)}
    staying = {package for package in pending if not desired.allows(package)}
    if observed.installed(desired.package):  # First installs that start together share one InstallPlan.
        staying.update(name for name, each in desired.stack_operators.items() if each.is_pinned and each.namespace)
    return bool(staying - {desired.package})


def _check_config(checked: CheckedInstall, observed: NamespaceState, _ctx: Context) -> None:
    if not dig(checked.options.config, "envFrom"):
        return
    cluster_version = dig(observed.snapshot.find_if_allowed(CLUSTER_VERSION), 0)
    if ignores_env_from(cluster_version):
        package = checked.desired.package
        raise invalid(f"{package} would not get its `config.envFrom` on this cluster. {ENV_FROM_IGNORED}")


def _check_writes(checked: CheckedInstall, observed: NamespaceState, ctx: Context) -> None:
    if checked.writes_subscription:
        prepare(ctx, checked.subscription, force_conflicts=checked.options.force_conflicts)
    if checked.holds:
        hold.require_permissions(observed.namespace, ctx)
    if checked.desired.finishes_deferral:
        require_permissions_to_defer(observed.namespace, ctx)
    if _needs_install_plan(checked, observed):
        if is_manual(checked.subscription) or observed.is_manual:
            ctx.cluster.require_permission("patch", INSTALL_PLAN, observed.namespace)
            if _may_defer(checked.desired, observed):
                require_permissions_to_defer(observed.namespace, ctx)
        if checked.desired.subscription_is_new and observed.installed(checked.desired.package):
            ctx.cluster.require_permission("patch", SUBSCRIPTION, observed.namespace, subresource="status")
        observed.snapshot.find(INSTALL_PLAN, observed.namespace)  # Fails if we may not read the InstallPlans.


def _check_catalogs(checked: CheckedInstall, observed: NamespaceState, ctx: Context) -> None:
    own = catalog_of(checked.subscription)
    if not _needs_install_plan(checked, observed):
        return
    if checked.existing and observed.next_csv(checked.existing) and not checked.switches_channel:
        return  # OLM has resolved the next CSV already.
    blocked = resolution.blocking_catalog(observed, own)
    if not blocked:
        return
    act_or_predict(
        ctx,
        lambda: _await_catalogs(observed.namespace, own, ctx),
        lambda: ctx.warn_unverified(Code.PREREQUISITE, blocked.message),
    )


def _await_catalogs(namespace: str, own: Ref, ctx: Context) -> None:
    def evaluate(snapshot: ClusterSnapshot, _history: StatusHistory) -> list[Status]:
        blocker = resolution.blocking_catalog(NamespaceState(snapshot, namespace), own)
        return [blocker] if blocker else []

    wait(ctx, evaluate)
