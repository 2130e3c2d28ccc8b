"""olm_operator on OLM v1, with `state: present` or `latest`."""

from __future__ import annotations

import functools
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from ...._base.changes import Change
from ...._base.errors import CUT_OFF, BringupError
from ...._base.kinds import CLUSTER_EXTENSION, DEPLOYMENT, NAMESPACE
from ...._base.objects import Object, Ref, annotations_of, dig, merge_patch, merged, nested, with_annotation
from ...._base.ownership import created_by_us
from ...._base.snapshot import ClusterSnapshot, Query
from ...._core.applying.apply import apply
from ...._core.applying.namespaces import ensure_namespace
from ...._core.check_mode import act_or_predict, act_or_skip
from ...._core.clock import timestamp
from ...._core.context import Context
from ...._core.deleting.deletion import delete
from ...._core.edit import edit
from ...._core.readiness.status import Action, Status, StatusHistory
from ...._core.tasks import Plan
from ...._core.waiting.wait import wait
from ... import reporting
from ...catalogs.packages import Bundle
from ...controllers import NUDGED
from ...reporting import UnverifiedInstall
from ...resources import run_afterwards
from ...results import OperatorResult
from .. import extension as fields
from ..diagnosis import install_status
from ..diagnosis.install_status import DesiredExtension
from ..installer.rights import PREFLIGHT, rights_lacking
from ..objects.adopt import adopt, check_adoption
from ..objects.bundle_objects import superseded_roles
from ..objects.crds import check_crds, delete_dropped_crds, live_crds, protect_crds
from ..objects.owned import keep_through_upgrade, owned_objects
from ..remove import clear_earlier_install
from ..upgrades import pending_upgrade
from .preflight import CheckedExtension


@dataclass(frozen=True)
class ExtensionPlan(Plan):
    checked: CheckedExtension | None = None  # None if check mode could not check the install.


def as_plan(checked: CheckedExtension | UnverifiedInstall) -> ExtensionPlan:
    plan = ExtensionPlan(functools.partial(run, checked))
    if isinstance(checked, UnverifiedInstall):
        return plan
    target = checked.route.target if checked.options.is_pinned else None
    return replace(plan, wanted=target.version if target else None, checked=checked)


def run(checked: CheckedExtension | UnverifiedInstall, ctx: Context) -> None:
    result = ctx.result(OperatorResult)
    result.csv = result.version = result.pending_upgrade = None
    result.approved = []
    if isinstance(checked, UnverifiedInstall):
        _predict_from_options(checked, ctx)
        return
    options = checked.options
    result.csv, result.version = checked.installed or (None, None)
    _ensure_namespace(checked, ctx)
    try:
        _follow_route(checked, ctx)
        extension = act_or_skip(ctx, lambda: _finish(checked, ctx), after=checked.ref)
    except BringupError as error:
        if error.reason not in CUT_OFF:
            act_or_skip(ctx, lambda: _narrow_after_failure(checked, ctx), after=checked.ref)
        raise
    extension = extension or ctx.cluster.get(checked.ref) or {}
    act_or_skip(ctx, lambda: _narrow_installer(checked, extension, ctx), after=checked.ref)
    _report(checked, extension, ctx)
    annotations = checked.annotations or act_or_skip(
        ctx, lambda: _deployed_annotations(checked, ctx), after=checked.ref
    )
    run_afterwards(options, checked.lookup.namespace, annotations, ctx)


def _follow_route(checked: CheckedExtension, ctx: Context) -> None:
    route, result = checked.route, ctx.result(OperatorResult)
    if not checked.is_changing:
        _restore_installer(checked, ctx)
        await_extension(checked, route.target, ctx, is_changing=fields.is_unfinished(checked.lookup.existing))
    elif route.is_pinned and route.hops:
        for hop in route.hops:
            _advance(checked, [hop], fields.with_version(checked.spec, hop.version), ctx)
            result.approved.append(hop.csv)
    else:
        _advance(checked, route.hops, checked.spec, ctx)


def _ensure_namespace(checked: CheckedExtension, ctx: Context) -> None:
    options, lookup = checked.options, checked.lookup
    metadata = {"labels": dict(options.namespace_labels), "annotations": dict(options.namespace_annotations)}
    needs_namespace = not checked.installed and not options.service_account
    if needs_namespace and lookup.offered and not ctx.cluster.get(NAMESPACE.ref(lookup.namespace)):
        channel = lookup.offered.first_channel
        metadata = merged(channel.namespace_metadata(lookup.namespace), metadata)
    if needs_namespace or any(metadata.values()):
        ensure_namespace(ctx, lookup.namespace, options.name, metadata)


def start(checked: CheckedExtension, ctx: Context) -> None:
    """Create the ClusterExtension, and hand nothing over to it yet."""
    _ensure_namespace(checked, ctx)
    _prepare(checked, checked.route.hops, ctx)
    _write(checked, checked.spec, checked.spec, ctx)


def _prepare(checked: CheckedExtension, hops: Sequence[Bundle], ctx: Context) -> None:
    if not checked.lookup.existing:
        clear_earlier_install(checked.ref, ctx)
    if checked.installer and (hops or checked.route.target is None):
        checked.installer.widen(checked.rights_for(hops), ctx)
    else:
        _restore_installer(checked, ctx)


def _advance(checked: CheckedExtension, hops: Sequence[Bundle], spec: Object, ctx: Context) -> None:
    """Give the ClusterExtension this spec, and wait until OLM has gone through `hops`."""
    options, bundles = checked.options, list(filter(None, map(checked.in_catalog, hops)))
    if hops and hops[0] != checked.route.hops[0]:  # The version before it may have changed the objects.
        for bundle in bundles:
            check_crds(ctx, bundle, live_crds(ctx, checked.ref), options.safety)
    _prepare(checked, hops, ctx)
    if checked.lookup.existing:
        protect_crds(ctx, checked.ref)
        keep_through_upgrade(ctx, checked.review_dropped(hops, ctx))
    adopt(ctx, map(Ref.of, checked.objects_of(hops)), checked.ref, checked.lookup.namespace)
    # OLM's own check refuses to drop a field that nobody uses, and cannot be told to allow a loss.
    is_checked = bool(bundles) and all(bundle.manifests() for bundle in bundles)
    if is_checked or options.allow_data_loss:
        temporary = merged(spec, fields.SKIP_CRD_CHECK)
    else:
        temporary = merged(spec, fields.ENFORCE_CRD_CHECK) if fields.skips_crd_check(spec) else spec
    if checked.route.is_downgrade:
        temporary = merged(temporary, fields.IGNORE_EDGES)
    _write(checked, spec, temporary, ctx)
    try:
        is_last = not hops or hops[-1] == checked.route.target
        await_extension(checked, hops[-1] if hops else checked.route.target, ctx, is_changing=True, is_last=is_last)
    except BringupError as error:
        if error.reason not in CUT_OFF:
            edit(ctx, checked.ref, lambda live: fields.with_spec(live, fields.lasting_spec(live)), quiet=True)
            protect_crds(ctx, checked.ref)
        raise


def _write(checked: CheckedExtension, lasting: Object, temporary: Object, ctx: Context) -> None:
    metadata = {"annotations": {fields.UNFINISHED: json.dumps(merge_patch(temporary, lasting))}}
    if ctx.cluster.get(checked.ref, metadata_only=True) is None:
        apply(ctx, checked.ref.new(metadata=metadata, spec=temporary))
        ctx.outcome.drop_expectation(checked.ref)
    else:
        edit(
            ctx,
            checked.ref,
            lambda live: fields.with_spec(merged(live, {"metadata": metadata}), _with_defaults(temporary, live)),
        )


def _with_defaults(spec: Object, live: Object) -> Object:
    """Keep the one field that the server fills in, so that leaving it out is no change."""
    path = ("source", "catalog", "upgradeConstraintPolicy")
    return dict(merged(nested(path, dig(fields.lasting_spec(live), *path)), spec)) if dig(live["spec"], *path) else spec


def await_extension(
    checked: CheckedExtension,
    target: Bundle | None,
    ctx: Context,
    *,
    is_changing: bool,
    is_last: bool = True,
    until: Callable[[Object], object] = lambda extension: False,
) -> None:
    """Wait until `target` runs, or `until` holds. Even `wait: false` waits for OLM, which may need more rights."""
    options, result = checked.options, ctx.result(OperatorResult)
    desired = DesiredExtension(
        checked.ref,
        target,
        bool(checked.installer),
        is_changing,
        options.wait or not is_last,
        options.failure_grace,
        checked_from=checked.version_before(target) if is_changing else checked.pin,
    )

    def evaluate(snapshot: ClusterSnapshot, history: StatusHistory) -> list[Status]:
        extension = snapshot.get(checked.ref)
        result.csv, result.version = fields.installed_bundle(extension) or (None, None)
        return [] if extension and until(extension) else install_status.evaluate(desired, snapshot, history)

    def act() -> None:
        wait(ctx, evaluate, functools.partial(_perform, checked, ctx))

    def predict() -> None:
        result.csv, result.version = target or (result.csv, result.version)

    act_or_predict(ctx, act, predict, after=checked.ref)


def _perform(checked: CheckedExtension, ctx: Context, action: Action) -> None:
    namespace = checked.lookup.namespace
    if action.verb == install_status.GRANT and checked.installer:
        protect_crds(ctx, checked.ref)
        checked.installer.widen(rights_lacking(action.detail, namespace), ctx, for_preflight=PREFLIGHT in action.detail)
    elif action.verb == install_status.CERTIFY:
        edit(ctx, checked.ref, fields.self_certified, quiet=True)
    elif action.verb == install_status.ADOPT:
        check_adoption(ctx, [action.target], checked.ref, namespace)
        adopt(ctx, [action.target], checked.ref, namespace)
    if action.verb in (install_status.GRANT, install_status.ADOPT, install_status.TRY_AGAIN):
        edit(ctx, checked.ref, fields.with_new_generation, quiet=True)
    else:
        edit(ctx, checked.ref, lambda live: with_annotation(live, NUDGED, timestamp("milliseconds")), quiet=True)


def _restore_installer(checked: CheckedExtension, ctx: Context) -> None:
    """Without its account, OLM cannot even tell which version is installed."""
    if checked.installer and not checked.installer.is_whole(ctx):
        checked.installer.widen(checked.rights_for([]), ctx)


def _finish(checked: CheckedExtension, ctx: Context) -> Object:
    """Take back what only the install or upgrade needed. A run that was killed leaves that to the next."""
    options, extension = checked.options, ctx.cluster.get(checked.ref) or {}
    installed = fields.installed_bundle(extension)
    if installed is None:
        return extension
    spec = fields.lasting_spec(extension)
    if options.approval == "Manual" and not fields.pin_of(extension):  # OLM had to choose the first version.
        spec = fields.with_version(spec, installed.version)
    approval = fields.approval_of({"spec": spec})
    # OLM's automatic upgrades can bring new CRDs at any time. What someone else made, we change only when asked to.
    if fields.is_unfinished(extension) or (approval == "Automatic" and created_by_us(extension)):
        protect_crds(ctx, checked.ref)
    if fields.is_unfinished(extension):
        if bundle := checked.in_catalog(installed):
            delete_dropped_crds(ctx, checked.ref, bundle, purge=options.purge)
        metadata = {"annotations": {fields.UNFINISHED: None}}
        edit(ctx, checked.ref, lambda live: fields.with_spec(merged(live, {"metadata": metadata}), spec), quiet=True)
        if spec != extension["spec"]:  # Progress would read like a second install.
            await_extension(checked, checked.route.target, ctx.silent(), is_changing=False)
        return ctx.cluster.get(checked.ref) or extension
    return extension


def _narrow_installer(checked: CheckedExtension, extension: Object, ctx: Context) -> None:
    """Leave the account only the rights for what is installed."""
    installer, installed = checked.installer, fields.installed_bundle(extension)
    is_automatic = not fields.pin_of(extension)
    # An account that an earlier release cut to "(Automatic)" may change every ClusterRole, and so is cut again.
    purpose = f"{installed.csv if installed else 'nothing'} ({'unpinned' if is_automatic else 'Manual'})"
    if installer is None or installer.is_cut_to(purpose, ctx):
        return
    objects = owned_objects(ctx, checked.ref.name, [checked.lookup.namespace, checked.watched], installer.kinds(ctx))
    superseded = superseded_roles(objects, installed.csv) if installed else []
    delete(ctx, superseded)
    installer.cut_to([obj for obj in objects if obj not in superseded], purpose, ctx, is_automatic=is_automatic)


def _narrow_after_failure(checked: CheckedExtension, ctx: Context) -> None:
    try:
        if checked.installer and ctx.cluster.get(checked.installer.cluster_role, metadata_only=True):
            _narrow_installer(checked, ctx.cluster.get(checked.ref) or {}, ctx)
    except BringupError as error:
        ctx.outcome.warn(f"The installer of {checked.ref} keeps its wider rights until the next run. {error.message}")


def _report(checked: CheckedExtension, extension: Object, ctx: Context) -> None:
    result = ctx.result(OperatorResult)
    final = Bundle(result.csv, result.version) if result.csv and result.version else None
    result.pending_upgrade = pending_upgrade(extension, final, checked.lookup.offered)
    if result.pending_upgrade:
        ctx.say(reporting.pending_message(result.pending_upgrade))

    def predict() -> None:
        if final and final != checked.installed:
            name, is_rollback = checked.options.name, checked.route.is_downgrade
            ctx.say(reporting.predicted_move(name, checked.installed, final, is_rollback=is_rollback))

    act_or_predict(ctx, lambda: _warn_of_status(checked, extension, ctx), predict, after=checked.ref)


def _warn_of_status(checked: CheckedExtension, extension: Object, ctx: Context) -> None:
    for notice in () if checked.lookup.offered else fields.deprecations(extension):
        ctx.outcome.warn(notice)
    if blocker := install_status.upgrade_blocker(extension):
        ctx.outcome.warn(f"{checked.options.name} cannot be upgraded at present. {blocker.message}")


def _deployed_annotations(checked: CheckedExtension, ctx: Context) -> Object | None:
    """OLM copies the CSV's annotations, with its examples, to the operator's pods."""
    if not any(resource.example for resource in checked.options.resources):
        return None
    deployments = ctx.cluster.each(Query(DEPLOYMENT, checked.lookup.namespace, fields.owned_by(checked.ref.name)))
    return next((annotations_of(each["spec"]["template"]) for each in deployments), {})


def _predict_from_options(unverified: UnverifiedInstall, ctx: Context) -> None:
    options, result = unverified.options, ctx.result(OperatorResult)
    reporting.report_from_options(options, unverified.cause, ctx)
    namespace = options.namespace or options.name.replace(".", "-")
    ref = CLUSTER_EXTENSION.ref(options.subscription_name or fields.default_name(options.name))
    spec = fields.with_version(fields.new_spec(options.name, namespace, options.service_account), result.version or "")
    ctx.record(Change(ref, None, ref.new(spec=spec)))
    run_afterwards(options, namespace, None, ctx)
