"""olm_operator with `state: absent`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ..._base.errors import BringupError, Reason
from ..._base.findings import Code
from ..._base.kinds import CRD, CSV, NAMESPACE, OPERATOR_GROUP, SUBSCRIPTION
from ..._base.objects import Object, Ref, name_of, namespace_of
from ..._base.ownership import CREATED, created_by_us, created_for
from ..._base.snapshot import ClusterSnapshot, Query
from ..._base.text import listing
from ..._core.context import Context
from ..._core.deleting.custom_resources import objects_of
from ..._core.deleting.deletion import delete, delete_allowed, review_or_refuse
from ..._core.deleting.guard import Review, review
from ..._core.deleting.leftovers import keep, report_kept
from ..._core.deleting.protection import NOT_OURS, DeletionRequest
from ..._core.options import ItemOptions
from ..._core.readiness.status import Status, StatusHistory, ready, waiting
from ..._core.waiting.wait import WithoutWaiting, wait
from ..catalogs.csv import NOT_COPIED, crds_of, package_of, requires
from ..options import OperatorOptions
from ..removal import OperatorRemoval
from . import dependencies, leftovers, watched_namespaces
from .desired import stack_operators_in
from .install_plans.progress import is_carried_out
from .installing.lookup import find_subscription
from .namespace_state import NamespaceState, csvs_in, csvs_named, is_approved, package_in, phase_of
from .rollback import older_bundle
from .rollback.record import has_notes

PLAN_SECONDS = 20
RECREATION_SECONDS = 3


@dataclass
class CheckedRemoval(OperatorRemoval):
    required_by: Sequence[str] = ()  # The installed packages that require it, and that the stack removes too.
    dependencies: Sequence[Ref] = ()  # The Subscriptions of the operators that it requires, and that have no item.

    def must_follow(self, other: ItemOptions) -> bool:
        """An operator is removed after those that require it."""
        if not isinstance(other, OperatorOptions) or other.state != "absent":
            return False
        return other.name in self.required_by and other.namespace in ("", self.namespace)

    def find_crds(self, ctx: Context) -> tuple[Sequence[Object], Sequence[Object]]:
        _await_install_plans_and_dependants(self.options.name, self.namespace, ctx)
        with ctx.snapshot() as snapshot:
            csvs = NamespaceState(snapshot, self.namespace).csvs_of(self.options.name)
        return _crds(self.options.name, self.namespace, csvs, ctx), csvs

    def uninstall(self, ctx: Context) -> None:
        with ctx.snapshot() as snapshot:
            observed = NamespaceState(snapshot, self.namespace)
            subscription, csvs = observed.subscription_to(self.options.name), observed.csvs_of(self.options.name)
            leftovers.list_cluster_scoped(ctx, self.options.name, observed)
            if self.options.purge and csvs:
                _purge_from_shared_crds(self.crds, csvs, observed, self.request, ctx)
        uninstall(self.options, subscription, csvs, ctx)
        if (subscription or csvs) and not self.options.purge:
            leftovers.keep_findable(ctx, self.crds, self.options.name, self.namespace, self.crd_labels)

    def finish(self, ctx: Context, kept: Sequence[Ref]) -> None:
        super().finish(ctx, kept)
        for ref in self.dependencies:
            keep(ctx, ref, f"it is a dependency of {self.options.name}, and only an item of its own removes it")
        users = self.namespace_users(ctx)
        for group in ctx.cluster.each(Query(OPERATOR_GROUP, self.namespace)):
            if created_by_us(group) and not users:
                delete(ctx, [group])
            else:
                keep(ctx, Ref.of(group), f"it is used by {listing(users)}" if users else NOT_OURS)

    def namespace_users(self, ctx: Context) -> list[str]:
        # Without `wait`, the operators that this task removes are still to be seen.
        deleted = [change.before for change in ctx.outcome.task_changes if change.before and change.after is None]
        gone = [package_in(obj) for obj in deleted if SUBSCRIPTION.matches(obj) and namespace_of(obj) == self.namespace]
        with ctx.snapshot() as snapshot:
            observed = NamespaceState(snapshot, self.namespace)
            return sorted(observed.other_operators(self.options.name, *(() if self.options.wait else gone)))


def check(options: OperatorOptions, ctx: Context) -> CheckedRemoval:
    if not ctx.cluster.resource(SUBSCRIPTION):
        return CheckedRemoval(options)
    with ctx.snapshot() as snapshot:
        subscription = find_subscription(options, snapshot)
        namespace = options.namespace or (
            namespace_of(subscription) if subscription else _namespace_with_leftovers(options, ctx, snapshot)
        )
        if not namespace:
            return CheckedRemoval(options)
        observed = NamespaceState(snapshot, namespace)
        leaving = {
            package
            for package, options in stack_operators_in(namespace, ctx.stack_items).items()
            if options.state == "absent"
        }
        staying = [csv for csv in _dependants(options.name, observed) if package_of(csv) not in leaving]
        if staying and (subscription or observed.csvs_of(options.name)):
            raise BringupError(
                Reason.STILL_NEEDED,
                f"{options.name} in namespace {namespace} is required by {listing(map(name_of, staying))}, "
                "so OLM would "
                "only install it again. Remove that operator first.",
            )
        parts = list(filter(None, [subscription, *observed.csvs_of(options.name)]))
        _review(options, parts, ctx)
        for obj in parts:
            ctx.cluster.delete(obj, dry_run=True)
        required_by = list(map(package_of, _dependants(options.name, observed)))
        undeclared = _undeclared_dependencies(options.name, observed, ctx)
        return CheckedRemoval(options, namespace, required_by=required_by, dependencies=undeclared)


def _review(options: OperatorOptions, parts: Sequence[Object], ctx: Context) -> Review:
    return review_or_refuse(
        ctx, parts, DeletionRequest(options.purge, is_subject=True), f"{options.name} cannot be removed"
    )


def uninstall(options: OperatorOptions, subscription: Object | None, csvs: Sequence[Object], ctx: Context) -> None:
    """Delete the Subscription first, or OLM may act on it again. The CSVs can be found without it."""
    if subscription:
        _await_complete_install_plans(options.name, namespace_of(subscription), ctx)
    if subscription and has_notes(subscription):
        older_bundle.clean_up(ctx, Ref.of(subscription))
    reviewed = _review(options, [subscription, *csvs] if subscription else csvs, ctx)
    delete_allowed(ctx, reviewed, SUBSCRIPTION.matches)
    delete_allowed(ctx, reviewed, CSV.matches, await_gone=options.wait or options.purge)
    if subscription:
        _remove_recreated_csvs(options, namespace_of(subscription), ctx)


def _namespace_with_leftovers(options: OperatorOptions, ctx: Context, snapshot: ClusterSnapshot) -> str:
    """The namespace in which an interrupted removal, or one without `purge`, left something."""
    ours = f"{CREATED}=true"
    found = {
        namespace_of(csv)
        for csv in snapshot.find_if_allowed(CSV, selector=NOT_COPIED) or []
        if package_of(csv) == options.name
    }
    found = found or {
        namespace_of(g)
        for g in snapshot.find_if_allowed(OPERATOR_GROUP, selector=ours) or []
        if created_for(g) == options.name
    }
    found = found or {
        name_of(n) for n in snapshot.find_if_allowed(NAMESPACE, selector=ours) or [] if created_for(n) == options.name
    }
    found = found or {n for crd in _all_crds(ctx) for n in dependencies.namespaces_installed_from(crd, options.name)}
    if len(found) > 1:
        message = (
            f"{options.name} has left things in the namespaces {listing(sorted(found))}. Choose one with `namespace`."
        )
        raise BringupError(Reason.SUBSCRIPTION_CONFLICT, message)
    return next(iter(found), "")


def _dependants(package: str, observed: NamespaceState) -> list[Object]:
    return dependencies.dependants(observed.csvs_of(package), observed.csvs.values())


def _undeclared_dependencies(package: str, observed: NamespaceState, ctx: Context) -> list[Ref]:
    own = observed.csvs_of(package)
    required = {package_of(csv) for csv in observed.csvs.values() if any(requires(each, csv) for each in own)}
    undeclared = required - {package, *stack_operators_in(observed.namespace, ctx.stack_items)}
    return [Ref.of(each) for each in observed.subscriptions.values() if package_in(each) in undeclared]


def _await_install_plans_and_dependants(package: str, namespace: str, ctx: Context) -> None:
    """Let dependants that are leaving go first, and a running InstallPlan create the rest of its objects."""

    def evaluate(snapshot: ClusterSnapshot, _history: StatusHistory) -> list[Status]:
        observed = NamespaceState(snapshot, namespace)
        dependants = [
            waiting(Ref.of(csv), f"{Ref.of(csv)} requires {package} and has to go first.")
            for csv in _dependants(package, observed)
        ]
        return [*_running_install_plans(package, observed, carried_out=False), *dependants]

    wait(ctx, evaluate, without_waiting=WithoutWaiting.IGNORE)


def _await_complete_install_plans(package: str, namespace: str, ctx: Context) -> None:
    """An install may have ended before its InstallPlan was marked Complete, and until then OLM can run that again."""
    wait(
        ctx,
        lambda snapshot, _history: _running_install_plans(
            package, NamespaceState(snapshot, namespace), carried_out=True
        ),
        without_waiting=WithoutWaiting.IGNORE,
    )


def _running_install_plans(package: str, observed: NamespaceState, *, carried_out: bool) -> list[Status]:
    """`carried_out` chooses between the InstallPlans that have created all their objects, and the others."""
    subscription = observed.subscription_to(package)
    if not subscription:
        return []
    installed = observed.installed(package)
    return [
        ready(
            Ref.of(install_plan),
            f"Letting {Ref.of(install_plan)} finish, or it would bring the CSV back.",
            PLAN_SECONDS,
        )
        for install_plan in observed.install_plans
        if csvs_named(subscription) & set(csvs_in(install_plan))
        and is_approved(install_plan)
        and phase_of(install_plan) not in ("Complete", "Failed")
        and (installed is not None and is_carried_out(install_plan, installed, observed)) == carried_out
    ]


def _remove_recreated_csvs(options: OperatorOptions, namespace: str, ctx: Context) -> None:
    """Delete the CSV again if OLM re-creates it, which it can even from an InstallPlan that reads Complete."""
    package = options.name
    recreated: list[Object] = []

    def evaluate(snapshot: ClusterSnapshot, _history: StatusHistory) -> list[Status]:
        nonlocal recreated
        recreated = NamespaceState(snapshot, namespace).csvs_of(package)
        if recreated:
            return []
        return [ready(package, f"Making sure that the CSV of {package} stays away.", RECREATION_SECONDS)]

    wait(ctx, evaluate, without_waiting=WithoutWaiting.IGNORE)
    if recreated:
        delete_allowed(ctx, _review(options, recreated, ctx))
        _remove_recreated_csvs(options, namespace, ctx)


def _all_crds(ctx: Context) -> list[Object]:
    try:
        return list(ctx.cluster.each(Query(CRD), metadata_only=True))
    except BringupError as error:
        if error.reason is not Reason.FORBIDDEN:
            raise
        ctx.outcome.add_unverified(Code.LEFTOVERS, f"Which CRDs the operator has left is unknown. {error.message}")
        return []


def _crds(package: str, namespace: str, csvs: Sequence[Object], ctx: Context) -> list[Object]:
    owned = {name for csv in csvs for name in crds_of(csv, "owned")}
    found = [
        crd
        for crd in _all_crds(ctx)
        if name_of(crd) in owned or (not csvs and namespace in dependencies.namespaces_installed_from(crd, package))
    ]
    return list(filter(None, ctx.each(lambda crd: ctx.cluster.get(Ref.of(crd)), found)))


def _purge_from_shared_crds(
    crds: Sequence[Object], own: Sequence[Object], observed: NamespaceState, request: DeletionRequest, ctx: Context
) -> None:
    """A CRD stays if another install of the operator serves other namespaces. Its objects in ours go."""
    others = [csv for csv in observed.snapshot.find(CSV, selector=NOT_COPIED) if Ref.of(csv) not in map(Ref.of, own)]
    groups = observed.snapshot.find(OPERATOR_GROUP, observed.namespace)
    watched = {name for group in groups for name in watched_namespaces.targets_of(group)}
    resources = []
    for crd in crds:
        owners, users = (dependencies.users_of(name_of(crd), others, role) for role in ("owned", "required"))
        if owners and not users:
            resources += [obj for obj in objects_of(ctx, crd) if namespace_of(obj) in watched]
    reviewed = review(ctx, resources, request)
    report_kept(ctx, reviewed.kept)
    delete_allowed(ctx, reviewed)
