"""Carries out what the OLM rules ask for."""

from __future__ import annotations

from ..._base.errors import BringupError, Problems, Reason
from ..._base.kinds import INSTALL_PLAN, SUBSCRIPTION
from ..._base.objects import Object, Ref, dig, has_condition, merged, name_of, with_annotation
from ..._base.text import listing
from ..._core.check_mode import act_or_skip, overridable
from ..._core.clock import timestamp
from ..._core.context import Context
from ..._core.deleting.deletion import delete, delete_allowed
from ..._core.edit import edit
from ..._core.readiness.status import Action
from ..._core.waiting.gone import wait_until_gone
from ..catalogs.csv import deployments_of
from ..controllers import NUDGED
from ..provenance import is_generated
from ..results import OperatorResult
from . import verbs
from .approval.deferred import is_overtaken, without_offer
from .approval.hold_steps import released
from .desired import DesiredOperator
from .diagnosis.unpacking import unpack_jobs
from .install_plans.contents import DEFERRED, deferred_in, only_for
from .install_plans.manifests import check_install_plan_crds, has_lost_bundle
from .namespace_state import NamespaceState, csvs_in, current_csv, is_approved, package_in, phase_of
from .owned_data import keep_before_install_plan, review_csv

GARBAGE_COLLECTION_SECONDS = 20


def perform(ctx: Context, desired: DesiredOperator, action: Action) -> None:
    HANDLERS[action.verb](ctx, desired, action)


def _make_safe(ctx: Context, desired: DesiredOperator, install_plan: Object) -> None:
    """Check an InstallPlan's CRDs, and keep what the old CSVs own. Call it before any write that lets it run."""
    if not is_approved(install_plan) or phase_of(install_plan) == "Failed":
        with ctx.snapshot() as snapshot:
            observed = NamespaceState(snapshot, desired.namespace)
            with overridable(ctx):
                check_install_plan_crds(ctx, desired, install_plan, observed)
            keep_before_install_plan(ctx, desired, install_plan, observed)


def require_permissions_to_defer(namespace: str, ctx: Context) -> None:
    """To take a neighbour's steps out of an InstallPlan, and to have OLM offer them again."""
    problems = Problems()
    with problems.catch(f"OLM plans for all operators in namespace {namespace} at once, and the others must stay. "):
        ctx.cluster.require_permission("patch", INSTALL_PLAN, namespace, subresource="status")
        ctx.cluster.require_permission("delete", INSTALL_PLAN, namespace)
        ctx.cluster.require_permission("patch", SUBSCRIPTION, namespace, subresource="status")
    problems.raise_any()


def _approve(ctx: Context, desired: DesiredOperator, action: Action) -> None:
    """Another item or run may be approving another part of the InstallPlan. Whoever comes second leaves it alone."""
    ref, csvs = action.target, set(action.detail.split())

    def without_other_steps(live: Object) -> Object:
        is_open = not is_approved(live) and csvs < set(csvs_in(live))
        return {**live, "status": only_for(live, csvs)["status"]} if is_open else live

    def approved(live: Object) -> Object:
        if is_approved(live) or csvs != set(csvs_in(live)):
            return live
        spec = {**only_for(live, csvs)["spec"], "approved": True}
        return with_annotation({**live, "spec": spec}, DEFERRED, " ".join(deferred_in(live)) or None)

    if not (reviewed := ctx.cluster.get(ref)):
        return
    if not is_approved(reviewed) and has_lost_bundle(ctx, only_for(reviewed, csvs)):
        _replace_install_plan(ctx, desired, reviewed)
        return
    has_others = not csvs.issuperset(csvs_in(reviewed))
    if has_others:
        require_permissions_to_defer(desired.namespace, ctx)
    _make_safe(ctx, desired, only_for(reviewed, csvs))
    if has_others:
        edit(ctx, ref, without_other_steps, status=True, quiet=True)
    install_plan = edit(ctx, ref, approved, quiet=True)
    if install_plan and is_approved(install_plan):
        others = f", without {listing(deferred)}" if (deferred := deferred_in(install_plan)) else ""
        message = f"Approved {ref} for {listing(csvs_in(install_plan))}{others}."
        act_or_skip(ctx, lambda: ctx.say(message), after=ref)
        result = ctx.result(OperatorResult)
        result.approved += [csv for csv in csvs_in(install_plan) if csv not in result.approved]


def _replace_install_plan(ctx: Context, desired: DesiredOperator, install_plan: Object) -> None:
    """Delete a pending InstallPlan, and have OLM plan again for each Subscription that waited for it."""
    ctx.say(f"A bundle that OLM unpacked for {Ref.of(install_plan)} is gone, so it has to make a new plan.")
    with ctx.snapshot() as snapshot:
        observed = NamespaceState(snapshot, desired.namespace)
        waiting = [
            (subscription, observed.installed(package_in(subscription)))
            for subscription in observed.subscriptions.values()
            if observed.next_csv(subscription) in csvs_in(install_plan)
        ]
    delete(ctx, [install_plan], await_gone=False)
    for subscription, installed in waiting:
        _reset_status(ctx, subscription, name_of(installed) if installed else "")


def offer_deferred_again(ctx: Context, desired: DesiredOperator) -> None:
    """For a task that ends without waiting for OLM's new InstallPlan."""
    with ctx.snapshot() as snapshot:
        subscriptions = without_offer(NamespaceState(snapshot, desired.namespace))
    for subscription in subscriptions:
        _offer_again(ctx, desired, Action(verbs.OFFER_AGAIN, Ref.of(subscription)))


def _offer_again(ctx: Context, desired: DesiredOperator, action: Action) -> None:
    """Point the Subscription at a pending InstallPlan that has its CSV. If there is none, have OLM make one."""
    with ctx.snapshot() as snapshot:
        observed = NamespaceState(snapshot, desired.namespace)
        seen = next((each for each in without_offer(observed) if name_of(each) == action.target.name), None)
        if seen is None:
            return
        pending = observed.install_plans_for(current_csv(seen), approved=False)
        overtaken = [install_plan for install_plan in pending if is_overtaken(install_plan, observed)]
        installed = observed.installed(package_in(seen))
    delete(ctx, overtaken, await_gone=False)
    if offer := next((install_plan for install_plan in pending if install_plan not in overtaken), None):
        edit(ctx, action.target, lambda live: _naming(live, offer), status=True, quiet=True)
    else:
        _reset_status(ctx, seen, name_of(installed) if installed else "")


def _naming(subscription: Object, install_plan: Object) -> Object:
    if current_csv(subscription) not in csvs_in(install_plan):
        return subscription
    metadata = install_plan["metadata"]
    named = {"apiVersion": INSTALL_PLAN.api_version, "kind": INSTALL_PLAN.kind, "name": metadata["name"]}
    reference = {**named, **{key: metadata[key] for key in ("namespace", "uid", "resourceVersion")}}
    status = {"installPlanRef": reference, "installplan": {**named, "uuid": metadata["uid"]}}
    return dict(merged(subscription, {"status": status}))


def _requeue(ctx: Context, _desired: DesiredOperator, action: Action) -> None:
    edit(ctx, action.target, lambda live: with_annotation(live, NUDGED, timestamp("milliseconds")), quiet=True)


def _add_marker(ctx: Context, desired: DesiredOperator, action: Action) -> None:
    def with_marker(live: Object) -> Object:
        others = [c for c in dig(live, "status", "conditions", default=[]) if c["type"] != "ResolutionFailed"]
        marker = {"type": "ResolutionFailed", "status": "False", "reason": verbs.MARKER_REASON}
        return (
            merged(live, {"status": {"conditions": [*others, marker]}})
            if current_csv(live) in action.detail.split()
            else live
        )

    edit(ctx, desired.ref, with_marker, status=True, quiet=True)


def _release(ctx: Context, desired: DesiredOperator, action: Action) -> None:
    edit(ctx, action.target, lambda live: released(live, to_automatic=desired.is_automatic), quiet=True)


def _set_current_csv(ctx: Context, desired: DesiredOperator, action: Action) -> None:
    """Set the Subscription's CSV, and delete the pending InstallPlans that only it wanted, lest one is approved."""
    with ctx.snapshot() as snapshot:
        observed = NamespaceState(snapshot, desired.namespace)
        next_csvs = {name: observed.next_csv(subscription) for name, subscription in observed.subscriptions.items()}
        seen = observed.subscriptions.get(action.target.name)
        next_csv = next_csvs.pop(action.target.name, "")
        pending = observed.install_plans_for(next_csv, approved=False)
        without_steps = [
            install_plan
            for install_plan in observed.install_plans_for(next_csv, approved=True)
            if not phase_of(install_plan)
        ]
    unwanted = [install_plan for install_plan in pending if not set(csvs_in(install_plan)) & set(next_csvs.values())]
    delete(ctx, [*unwanted, *without_steps], await_gone=False)
    if seen:
        _reset_status(ctx, seen, action.detail)


def _reinstall(ctx: Context, desired: DesiredOperator, action: Action) -> None:
    if action.detail:
        edit(ctx, desired.ref, lambda live: merged(live, {"spec": {"startingCSV": action.detail}}))
    _set_current_csv(ctx, desired, Action(verbs.SET_CURRENT_CSV, desired.ref))


def _reset_status(ctx: Context, seen: Object, csv: str) -> None:
    def reset(live: Object) -> Object:
        # Deleting an InstallPlan can make OLM start a new one at once. A reset would then leave its CSV an orphan.
        if _install_plan_named_by(live) not in (None, _install_plan_named_by(seen)):
            return live
        status: Object = {"currentCSV": csv or None, "installedCSV": csv or None, "state": None}
        # OLM would restore a generated Subscription's reference from an InstallPlan that may be gone.
        references = {} if is_generated(live) else {"installPlanRef": None, "installplan": None}
        # The CRD requires `lastUpdated`, which a new Subscription does not have yet.
        now = timestamp()
        return dict(merged(live, {"status": {**status, **references, "lastUpdated": now}}))

    edit(ctx, Ref.of(seen), reset, status=True, quiet=True)


def _install_plan_named_by(subscription: Object) -> str | None:
    name: str | None = dig(subscription, "status", "installPlanRef", "name")
    return name


def _retry_install_plan(ctx: Context, desired: DesiredOperator, action: Action) -> None:
    def rerun(live: Object) -> Object:
        return merged(live, {"status": {"phase": "Installing"}}) if phase_of(live) == "Failed" else live

    if install_plan := ctx.cluster.get(action.target):
        _make_safe(ctx, desired, install_plan)
    edit(ctx, action.target, rerun, status=True)


def _retry_unpack(ctx: Context, desired: DesiredOperator, action: Action) -> None:
    with ctx.snapshot() as snapshot:
        observed = NamespaceState(snapshot, desired.namespace)
        subscription = observed.subscriptions.get(desired.subscription)
        if subscription is None:
            raise BringupError(Reason.NOT_FOUND, f"{desired.ref} was deleted while we repaired it. Run the task again.")
        jobs = [job for job in unpack_jobs(subscription, observed) if has_condition(job, "Failed")]
        failed = [
            p
            for p in observed.install_plans
            if observed.next_csv(subscription) in csvs_in(p) and phase_of(p) == "Failed"
        ]
        installed = observed.installed(desired.package)
    delete(ctx, jobs + failed)
    if failed:
        _reset_status(ctx, subscription, Ref.of(installed).name if installed else "")
    _requeue(ctx, desired, Action(verbs.REQUEST_RESOLUTION, desired.ref))


def _remove_csv(ctx: Context, desired: DesiredOperator, action: Action) -> None:
    with ctx.snapshot() as snapshot:
        observed = NamespaceState(snapshot, desired.namespace)
        csv = observed.csvs.get(action.target.name)
        if csv is None:
            return
        deployments = deployments_of(csv, snapshot)
        # An InstallPlan that is still retrying would create the CSV again.
        running = [
            install_plan
            for install_plan in observed.install_plans_for(name_of(csv), approved=True)
            if phase_of(install_plan) == "Installing"
        ]
    delete(ctx, [install_plan for install_plan in running if csvs_in(install_plan) == [name_of(csv)]])
    delete_allowed(ctx, review_csv(ctx, csv, allow_data_loss=desired.allow_data_loss))
    # The next CSV's objects have the same names, and the garbage collector must not take those.
    wait_until_gone(ctx, deployments, grace_period=GARBAGE_COLLECTION_SECONDS)


HANDLERS = {
    verbs.APPROVE: _approve,
    verbs.REQUEST_RESOLUTION: _requeue,
    verbs.REQUEUE_PLAN: _requeue,
    verbs.SET_CURRENT_CSV: _set_current_csv,
    verbs.ADD_MARKER: _add_marker,
    verbs.RELEASE: _release,
    verbs.REINSTALL: _reinstall,
    verbs.RETRY_PLAN: _retry_install_plan,
    verbs.RETRY_UNPACK: _retry_unpack,
    verbs.REMOVE_CSV: _remove_csv,
    verbs.OFFER_AGAIN: _offer_again,
}
