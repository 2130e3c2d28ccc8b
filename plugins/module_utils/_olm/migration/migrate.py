"""Moves an operator from a Subscription to a ClusterExtension, and back if OLM v1 fails to install it.

Every step can be repeated, so a run that finds a record starts again from the first.
"""

from __future__ import annotations

from dataclasses import replace

from ..._base.errors import CUT_OFF, BringupError
from ..._base.kinds import CLUSTER_EXTENSION, CRD, OPERATOR_GROUP
from ..._base.objects import Object, Ref, annotations_of, merged
from ..._base.ownership import KEPT_FOR_PACKAGE, created_by_us
from ..._base.snapshot import Query
from ..._core.check_mode import act_or_predict, act_or_skip
from ..._core.context import Context
from ..._core.deleting.deletion import delete
from ..._core.edit import edit
from ..options import V0, OperatorOptions
from ..results import OperatorResult
from ..v0 import remove as v0_remove
from ..v0.installing import install as v0_install
from ..v0.namespace_state import NamespaceState
from ..v1 import remove as v1_remove
from ..v1.diagnosis.install_status import object_in_the_way
from ..v1.extension import OWNER_KIND, namespace_in
from ..v1.installing import install as v1_install
from ..v1.installing import preflight as v1_preflight
from ..v1.installing.lookup import extensions, find_extension
from ..v1.objects import helm_marks
from ..v1.objects.adopt import adopt
from . import steps
from .preflight import CheckedMigration, check_pinned_install, options_on_v1, warn_of_wider_scope
from .record import MigrationRecord, delete_record, save_record


def run(checked: CheckedMigration, ctx: Context) -> None:
    options, record = checked.options, checked.record
    if options.state == "absent":
        _remove_from_both(replace(options, namespace=record.namespace), record, ctx)
        return
    ctx = _without_own_claims(record, ctx)
    if checked.is_resumed and not record.has_arrived:
        notice = f"The migration of {options.name} to OLM v1 was interrupted, and may have left the operator down."
        act_or_predict(ctx, lambda: ctx.say(f"{notice} Going on with it."), lambda: _report_outage(notice, ctx))
    if not (record.has_arrived or record.failure):
        record = _try_v1(options, record, ctx)
    if record.failure:
        raise _go_back(options, record, record.failure, ctx)
    _remove_operator_group(record, ctx)
    # Until the record goes, the next run can still read the Subscription's approval from it.
    v1_install.run(v1_preflight.check(options_on_v1(options, record, ctx), ctx), ctx)
    delete_record(record, ctx)
    act_or_skip(ctx, lambda: ctx.say(f"{options.name} has moved to OLM v1, with its data."))


def _report_outage(notice: str, ctx: Context) -> None:
    ctx.outcome.unhealthy.append(notice)
    ctx.outcome.warn(f"{notice} A real run of the task, or of cluster_up, finishes it.")


def _remove_from_both(options: OperatorOptions, record: MigrationRecord, ctx: Context) -> None:
    v1_remove.check(options, ctx).run(ctx)
    if not record.has_arrived:  # Only some CRDs may have been handed over, and a later purge looks on one OLM.
        _take_back_crds(options.name, ctx)
    v0_remove.check(options, ctx).run(ctx)
    delete_record(record, ctx)


def _without_own_claims(record: MigrationRecord, ctx: Context) -> Context:
    """A stack's item declares its own Subscription or ClusterExtension, and here has to delete them."""
    own = [
        claim for claim in ctx.claims if claim.ref == Ref.of(record.subscription) or claim.ref.type == CLUSTER_EXTENSION
    ]
    return replace(ctx, claims=[claim for claim in ctx.claims if claim not in own])


def _try_v1(options: OperatorOptions, record: MigrationRecord, ctx: Context) -> MigrationRecord:
    """It gets half of the time, so that the other half is left for the way back."""
    save_record(record, ctx)
    try:
        _move(
            options, record, ctx.child(ctx.label, ctx.deadline.left / 2, ctx.outcome, after_changes=ctx.after_changes)
        )
        record = replace(record, has_arrived=True)
    except BringupError as error:
        if error.reason in CUT_OFF:
            raise
        record = replace(record, failure=BringupError(error.reason, ctx.secrets.scrub(error.message)))
    save_record(record, ctx)
    return record


def _move(options: OperatorOptions, record: MigrationRecord, ctx: Context) -> None:
    checked = check_pinned_install(options, record, ctx)
    warn_of_wider_scope(checked, ctx)
    subscription, csvs = _on_v0(options, record, ctx)
    v1_install.start(checked, ctx)
    if subscription or csvs:
        # OLM v1 pulls and renders the bundle before it finds v0's objects in its way. So far, nothing has stopped.
        v1_install.await_extension(checked, record.bundle, ctx, is_changing=True, until=object_in_the_way)
        accepted = f"OLM v1 has accepted {record.bundle.csv}. Removing it from OLM v0, which leaves its CRDs."
        act_or_skip(ctx, lambda: ctx.say(accepted))
        v0_remove.uninstall(replace(options, wait=True, purge=False), subscription, csvs, ctx)
    adopt(ctx, map(Ref.of, checked.objects_of([record.bundle])), checked.ref, record.namespace)
    v1_install.await_extension(checked, record.bundle, ctx, is_changing=True)


def _on_v0(options: OperatorOptions, record: MigrationRecord, ctx: Context) -> tuple[Object | None, list[Object]]:
    with ctx.snapshot() as snapshot:
        observed = NamespaceState(snapshot, record.namespace)
        return observed.subscription_to(options.name), observed.csvs_of(options.name)


def _remove_operator_group(record: MigrationRecord, ctx: Context) -> None:
    """If we made it, and no operator of OLM v0 is left in the namespace."""
    with ctx.locks[record.namespace], ctx.snapshot() as snapshot:
        if not NamespaceState(snapshot, record.namespace).other_operators():
            delete(ctx, list(filter(created_by_us, snapshot.find(OPERATOR_GROUP, record.namespace))))


def _go_back(options: OperatorOptions, record: MigrationRecord, failure: BringupError, ctx: Context) -> BringupError:
    """Returns the error with which the task ends."""
    ctx.say(f"OLM v1 has failed to install {options.name}, so it goes back to OLM v0.")
    result = ctx.result(OperatorResult)
    try:
        _leave_v1(options, record, ctx)
        _restore_on_v0(options, record, ctx)
    except BringupError as error:
        if error.reason in CUT_OFF:
            raise
        return BringupError(
            error.reason,
            f"{options.name} could not be moved to OLM v1: {failure.message} It is not back on OLM v0 yet either: "
            f"{error.message} Its CRDs and custom resources are intact, and the next run goes on from here.",
        )
    delete_record(record, ctx)
    result.olm_api, (result.csv, result.version) = V0, record.bundle
    message = f"{options.name} could not be moved to OLM v1, and runs on OLM v0 as before. {failure.message}"
    return BringupError(failure.reason, message)


def _leave_v1(options: OperatorOptions, record: MigrationRecord, ctx: Context) -> None:
    extension = find_extension(options, extensions(ctx))
    if extension and namespace_in(extension) == record.namespace:
        v1_remove.uninstall(extension, ctx)
    else:
        v1_remove.delete_installer(options, record.namespace, ctx)
    _take_back_crds(options.name, ctx)


def _take_back_crds(package: str, ctx: Context) -> None:
    for crd in list(ctx.cluster.each(Query(CRD, selector=OWNER_KIND), metadata_only=True)):
        if annotations_of(crd).get(KEPT_FOR_PACKAGE) == package:
            edit(ctx, Ref.of(crd), helm_marks.taken_back)


def _restore_on_v0(options: OperatorOptions, record: MigrationRecord, ctx: Context) -> None:
    subscription, csvs = _on_v0(options, record, ctx)
    if subscription and csvs and subscription["spec"] == record.subscription["spec"]:
        return  # It was never removed, or is back already.
    v0_install.run(v0_install.check(steps.back_on_v0(options, record.subscription, record.bundle), ctx), ctx)
    ref, declared = Ref.of(record.subscription), record.subscription
    ctx.outcome.drop_expectation(ref)
    edit(ctx, ref, lambda live: {**merged(live, {"metadata": declared["metadata"]}), "spec": declared["spec"]})
