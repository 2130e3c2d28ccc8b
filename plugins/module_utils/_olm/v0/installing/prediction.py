"""What olm_operator would do, for check mode."""

from __future__ import annotations

from dataclasses import replace

from ...._base.changes import Change
from ...._base.findings import Code
from ...._base.kinds import CATALOG, INSTALL_PLAN, SUBSCRIPTION
from ...._base.objects import Object, Ref, dig, namespace_of
from ...._base.snapshot import ClusterSnapshot
from ...._base.text import listing
from ...._core.check_mode import unseen_changes
from ...._core.context import Context
from ...._core.deleting.deletion import release_dependents
from ...._core.readiness.status import Action, StatusHistory
from ... import reporting
from ...catalogs.csv import bundle_of, deployment_names
from ...options import OperatorOptions
from ...reporting import UnverifiedInstall
from ...resolver.routes import VersionPolicy
from ...results import OperatorResult
from .. import subscription_fields, verbs
from ..actions import perform
from ..approval.deferred import is_busy
from ..desired import DesiredOperator
from ..diagnosis import install_status
from ..namespace_state import NamespaceState, csvs_in, is_approved, is_manual
from ..owned_data import review_upgrade
from ..running import report_installed
from ..upgrades import needs_upgrade
from ..watched_namespaces import GroupConstraint
from .checked import CheckedInstall
from .lookup import find_subscription
from .operator_group import ensure_operator_group


def is_catalog_predicted(source: str, ctx: Context) -> bool:
    """Whether an earlier item would add or change this catalog, or any if none is named, but has not really."""
    changes = unseen_changes(ctx, CATALOG)
    return any(source in ("", each.ref.name) and content_of(each.before) != content_of(each.after) for each in changes)


def content_of(catalog: Object | None) -> tuple[str, str]:
    return dig(catalog, "spec", "image", default=""), dig(catalog, "spec", "address", default="")


def predict(checked: CheckedInstall, desired: DesiredOperator, ctx: Context) -> None:
    """Dry-run the actions that are due now, and report the version that a real run would end at."""
    result, route = ctx.result(OperatorResult), checked.route
    with ctx.snapshot() as snapshot:
        observed = NamespaceState(snapshot, desired.namespace)
        installed = observed.installed(desired.package)
        due = not installed or needs_upgrade(desired, checked.existing or checked.subscription, installed, observed)
        due = due or (checked.holds and bool(route.action))
        report_installed(result, observed, desired)
        if checked.existing:
            result.approved += include_shared_approvals(observed.next_csv(checked.existing), desired.namespace, ctx)
        if checked.existing and not checked.switches_channel:
            statuses = install_status.evaluate(desired, observed, StatusHistory())
            for status in statuses:
                if status.action and (due or status.action.verb != verbs.REQUEST_RESOLUTION):
                    perform(ctx, desired, status.action)
            is_unplanned = due and not (ctx.outcome.changes or observed.next_csv(checked.existing))
            if is_unplanned and is_busy(observed) and not any(status.reason for status in statuses):
                # Our turn comes once OLM has finished another upgrade, such as an earlier item's.
                perform(ctx, desired, Action(verbs.REQUEST_RESOLUTION, desired.ref))
        manual = observed.is_manual or is_manual(checked.subscription)
        keeps_version = installed and desired.policy is VersionPolicy.ANY and manual
        has_arrived = installed and route.target == bundle_of(installed)
        target = route.target if due and ctx.outcome.changes and not (keeps_version or has_arrived) else None
        if target and installed and not result.approved:
            names, allowed = deployment_names(installed), desired.allow_data_loss
            release_dependents(ctx, review_upgrade(ctx, installed, names, observed, allow_data_loss=allowed))
    if target:
        ctx.say(reporting.predicted_move(desired.package, bundle_of(installed) if installed else None, target))
        result.csv, result.version = target
        result.pending_upgrade = None
        if target.csv not in result.approved:
            ctx.outcome.add_unverified(
                Code.HOPS,
                f"What the plans up to {target.csv} hold, changes to CRDs included, is known only once OLM has "
                "made them.",
                package=desired.package,
            )
    elif result.approved:
        ctx.say(f"The plan for {listing(result.approved)} would be approved.")


def include_shared_approvals(csv: str, namespace: str, ctx: Context) -> list[str]:
    """An operator that another item's approval upgrades has changed too. Returns all CSVs of those InstallPlans."""
    approved = []
    for change in ctx.outcome.task_changes:
        install_plan = change.after if (change.ref.type, change.ref.namespace) == (INSTALL_PLAN, namespace) else None
        if install_plan and is_approved(install_plan) and csv in csvs_in(install_plan):
            ctx.outcome.record(change)
            approved += csvs_in(install_plan)
    return approved


def _subscription_of(options: OperatorOptions, snapshot: ClusterSnapshot) -> Object | None:
    """A locked dependency is in the namespace of the operator that needs it, whichever others have it too."""
    if options.namespace or not options.needed_by:
        return find_subscription(options, snapshot)
    dependant = find_subscription(options.needed_by, snapshot)
    return find_subscription(replace(options, namespace=namespace_of(dependant)), snapshot) if dependant else None


def predict_from_options(unverified: UnverifiedInstall, ctx: Context) -> None:
    """Report what would be created from the task's options alone, since there is no catalog to ask."""
    options = unverified.options
    reporting.report_from_options(options, unverified.cause, ctx)
    values = {"approval": subscription_fields.DEFAULT_APPROVAL, **subscription_fields.given_in(options)}
    if options.namespace:
        constraint = GroupConstraint(
            options.name, options.namespace, frozenset(), options.target_namespaces, options.csv_namespace
        )
        ensure_operator_group(options, constraint, constraint.candidates[0], [options.name], ctx)
    with ctx.snapshot() as snapshot:
        live = _subscription_of(options, snapshot) if ctx.cluster.resource(SUBSCRIPTION) else None
    ref = Ref.of(live) if live else SUBSCRIPTION.ref(options.subscription_name or options.name, options.namespace)
    spec = subscription_fields.write(live["spec"] if live else {}, values)
    ctx.record(Change(ref, live, {**live, "spec": spec} if live else ref.new(spec=spec)))
