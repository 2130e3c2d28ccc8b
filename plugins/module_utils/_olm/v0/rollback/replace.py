"""olm_operator's `allow_downgrade`: replaces the installed version with an older one, and keeps its data."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from dataclasses import replace

from ...._base.errors import BringupError, Problems
from ...._base.findings import Code
from ...._base.kinds import CRD, CSV, INSTALL_PLAN, SUBSCRIPTION
from ...._base.objects import Object, is_deleting
from ...._core.applying.apply import apply
from ...._core.context import Context
from ...._core.deleting.deletion import delete_allowed
from ...._core.edit import edit
from ...._core.waiting.wait import wait
from ... import reporting
from ...resolver.routes import VersionPolicy
from ...results import OperatorResult
from .. import subscription_fields
from ..actions import perform
from ..approval import hold_steps
from ..approval.hold import CUT_SHORT
from ..desired import DesiredOperator, Rollback
from ..diagnosis.csv_status import csv_status
from ..install_plans.contents import only_for
from ..install_plans.manifests import InstallPlanManifests, check_bundle_crds
from ..installing.checked import CheckedInstall
from ..namespace_state import NamespaceState
from ..owned_data import review_csv
from ..running import report_installed
from . import older_bundle, rollback_steps
from .record import RESTORED_OPTIONS, Previous, with_record


def check_rollback(desired: DesiredOperator, observed: NamespaceState, ctx: Context) -> None:
    """Raise what is known to stop a rollback that has yet to remove the running version. Writes nothing."""
    due, namespace = desired.rollback, desired.namespace
    if due is None or not _is_running(desired, observed):
        return
    problems = Problems(rollback_steps.dependant_errors(desired, due.target, observed, due.after))
    with problems.catch():
        ctx.cluster.require_permission("delete", CSV, namespace)
        ctx.cluster.require_permission("patch", SUBSCRIPTION, namespace, subresource="status")
        ctx.cluster.require_permission("patch", INSTALL_PLAN, namespace)
        ctx.cluster.require_permission("delete", INSTALL_PLAN, namespace)
        if len(observed.subscriptions) > 1:
            ctx.cluster.require_permission("patch", INSTALL_PLAN, namespace, subresource="status")
        if not desired.allow_data_loss:
            ctx.cluster.require_permission("get", CRD, "")
    problems.raise_any()
    if install_plan := older_bundle.known_install_plan(ctx, desired, due.target.csv, observed):
        _check_install_plan(desired, due, install_plan, observed, ctx)
    else:
        try:
            older_bundle.require_permissions(ctx)
        except older_bundle.UnseenBundleError as error:
            raise _cannot_check(desired, due, error.cause) from None
    for csv in observed.csvs_of(desired.package):
        with problems.catch(_refusal(desired, due)):
            review_csv(ctx, csv, allow_data_loss=desired.allow_data_loss)
    problems.raise_any()


def predict_rollback(checked: CheckedInstall, due: Rollback, ctx: Context) -> None:
    desired, result = checked.desired, ctx.result(OperatorResult)
    with ctx.snapshot() as snapshot:
        observed = NamespaceState(snapshot, desired.namespace)
        csvs = observed.csvs_of(desired.package)
        if not older_bundle.known_install_plan(ctx, desired, due.target.csv, observed):
            ctx.warn_unverified(
                Code.CRDS,
                f"The CRDs of {due.target.csv} were not checked, since OLM no longer has a plan that shows them. "
                "A real run checks them, and may refuse the rollback.",
            )
    if due.is_backwards:
        ctx.say(reporting.predicted_move(desired.package, due.previous.bundle, due.target, is_rollback=True))
    _begin(checked, due, ctx)
    for csv in csvs:
        delete_allowed(ctx, review_csv(ctx, csv, allow_data_loss=desired.allow_data_loss))
    _end(desired, {}, ctx)
    result.csv, result.version = desired.pin or due.target


def roll_back(checked: CheckedInstall, due: Rollback, ctx: Context) -> None:
    """Returns once OLM has installed the older version, which may not be running yet."""
    desired = checked.desired
    # One at a time: OLM would put two into one InstallPlan, and then a refusal of either would hold up both.
    with ctx.locks[f"rollback in {desired.namespace}"]:
        _report(desired, ctx)
        _check_older_bundle(checked, due, ctx)
        if due.is_backwards:
            ctx.say(f"Rolling {desired.package} back from {due.previous.bundle.version} to {due.target.version}.")
        _begin(checked, due, ctx)
        try:
            _reinstall(desired, due, ctx)
        except BringupError as error:
            raise _after_failure(desired, due, error, ctx) from None
        _end(desired, {} if due.is_backwards else _wanted_fields(checked, due.previous), ctx)


def end_killed_rollback(checked: CheckedInstall, ctx: Context) -> None:
    """Clear up after a rollback that the task no longer has to make. An apply cannot remove a field that it added."""
    wanted = subscription_fields.read(checked.subscription)
    _end(checked.desired, {option: wanted[option] for option in RESTORED_OPTIONS}, ctx)


def _end(desired: DesiredOperator, fields: Mapping[str, str | None], ctx: Context) -> None:
    """Set these fields of the Subscription, and only then take our notes off it."""
    older_bundle.clean_up(ctx, desired.ref)
    edit(ctx, desired.ref, lambda live: _with_fields(live, fields))
    edit(ctx, desired.ref, lambda live: with_record(live, None), quiet=True)


def _check_older_bundle(checked: CheckedInstall, due: Rollback, ctx: Context) -> None:
    desired = checked.desired
    older_bundle.clean_up(ctx, desired.ref)
    with ctx.snapshot() as snapshot:
        observed = NamespaceState(snapshot, desired.namespace)
        if not _is_running(desired, observed):
            return  # A killed run has checked it, and it is checked again before its InstallPlan is approved.
        Problems(rollback_steps.dependant_errors(desired, due.target, observed)).raise_any()
        try:
            install_plan = older_bundle.known_install_plan(ctx, desired, due.target.csv, observed)
            install_plan = install_plan or older_bundle.new_install_plan(
                ctx, desired, checked.subscription, due.target.csv
            )
            _check_install_plan(desired, due, install_plan, observed, ctx)
        except older_bundle.UnseenBundleError as error:
            raise _cannot_check(desired, due, error.cause) from None
        finally:
            if not ctx.deadline.cancel.is_set():
                older_bundle.clean_up(ctx, desired.ref)


def _is_running(desired: DesiredOperator, observed: NamespaceState) -> bool:
    installed = observed.installed(desired.package)
    return installed is not None and not is_deleting(installed)


def _check_install_plan(
    desired: DesiredOperator, due: Rollback, install_plan: Object, observed: NamespaceState, ctx: Context
) -> None:
    """Check the older bundle, in an InstallPlan that only shows what it holds."""
    install_plan, problems = only_for(install_plan, [due.target.csv]), Problems()
    with problems.catch(_refusal(desired, due)):
        rollback_steps.refuse_unfit(
            desired, install_plan, InstallPlanManifests(ctx, install_plan).csv(due.target.csv), observed
        )
    with problems.catch():
        check_bundle_crds(ctx, desired, install_plan, _refusal(desired, due))
    problems.raise_any()


def _refusal(desired: DesiredOperator, due: Rollback) -> str:
    return f"{desired.package} cannot go back to {due.target.version}, and stays at {due.previous.bundle.version}. "


def _cannot_check(desired: DesiredOperator, due: Rollback, cause: BringupError) -> BringupError:
    return BringupError(
        cause.reason,
        f"{_refusal(desired, due)}Its CRDs must be checked first, which takes a plan in a temporary namespace. "
        f"{cause.message} Or remove the operator (`state: absent` keeps its data) and install that version.",
    )


def _begin(checked: CheckedInstall, due: Rollback, ctx: Context) -> None:
    """Note what runs, and name the version that OLM is to start from. One write, so that no kill can part the two."""
    if checked.existing is None:
        apply(ctx, checked.subscription, force_conflicts=checked.options.force_conflicts)
    fields = {**({} if due.is_backwards else due.previous.fields), "approval": "Manual", "starting_csv": due.target.csv}

    def begun(live: Object) -> Object:
        return with_record(_with_fields({**live, "spec": checked.subscription["spec"]}, fields), due.previous)

    edit(ctx, checked.desired.ref, begun)


def _reinstall(desired: DesiredOperator, due: Rollback, ctx: Context) -> None:
    desired = replace(desired, rollback=due, policy=VersionPolicy.PINNED, target=due.target, repair=False)
    if not due.is_backwards:
        # What ran a moment ago must come back, whatever else the task wants.
        desired = replace(desired, channel=None, stack_operators={}, allow_upgrades=())
    wait(
        ctx,
        lambda snapshot, history: rollback_steps.evaluate(
            desired, due.target, NamespaceState(snapshot, desired.namespace), history
        ),
        functools.partial(perform, ctx, desired),
    )


def _after_failure(desired: DesiredOperator, due: Rollback, error: BringupError, ctx: Context) -> BringupError:
    """Put the previous version back if that can be done, and add to the error what the cluster is left with."""
    previous = due.previous
    if due.is_backwards and error.reason not in CUT_SHORT:
        ctx.say(f"{due.target.version} cannot be installed. Putting {previous.bundle.version} back.")
        try:
            _put_back(desired, previous, ctx)
        except BringupError as second:
            ending = f"Putting {previous.bundle.version} back failed too. {second.message}"
        else:
            return BringupError(
                error.reason, f"{error.message} {desired.package} {previous.bundle.version} was put back."
            )
    else:
        ending = ""
    ctx.result(OperatorResult).csv = ctx.result(OperatorResult).version = None
    advice = (
        f"{desired.package} may not be running now. Run the task again to finish the rollback, or set `version` to "
        f"{previous.bundle.version} to go back."
    )
    return BringupError(error.reason, " ".join(filter(None, (error.message, ending, advice))))


def _put_back(desired: DesiredOperator, previous: Previous, ctx: Context) -> None:
    fields = {**previous.fields, "approval": "Manual", "starting_csv": previous.bundle.csv}
    edit(ctx, desired.ref, lambda live: _with_fields(live, fields), quiet=True)
    _reinstall(desired, Rollback(previous, previous.bundle), ctx)
    edit(ctx, desired.ref, lambda live: with_record(_with_fields(live, previous.fields), None), quiet=True)
    wait(
        ctx,
        lambda snapshot, _history: [
            csv_status(csv, snapshot, desired.failure_grace)
            for csv in NamespaceState(snapshot, desired.namespace).csvs_of(desired.package)
        ],
    )


def _wanted_fields(checked: CheckedInstall, previous: Previous) -> Mapping[str, str | None]:
    """The Subscription's fields as they were before the rollback, but for those that the task sets."""
    given, wanted = subscription_fields.given_in(checked.options), subscription_fields.read(checked.subscription)
    if "source" in given:
        given["source_namespace"] = wanted["source_namespace"]
    return {option: given.get(option, value) for option, value in previous.fields.items()}


def _with_fields(subscription: Object, fields: Mapping[str, str | None]) -> Object:
    """A hold stays, since only the usual wait knows when it can end."""
    changed = {**subscription, "spec": subscription_fields.write(subscription["spec"], fields)}
    return hold_steps.held(changed) if subscription_fields.is_held(changed) else changed


def _report(desired: DesiredOperator, ctx: Context) -> None:
    with ctx.snapshot() as snapshot:
        report_installed(ctx.result(OperatorResult), NamespaceState(snapshot, desired.namespace), desired)
