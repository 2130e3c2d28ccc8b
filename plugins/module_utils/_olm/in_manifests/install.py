"""Takes the operators and CatalogSources among an item's objects through the code of olm_operator and olm_catalog."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Union

from ..._base.errors import BringupError, Problems, Reason
from ..._base.findings import Code
from ..._base.kinds import CATALOG, CLUSTER_CATALOG, CRD, OPERATOR_GROUP, SERVICE_ACCOUNT, SUBSCRIPTION
from ..._base.objects import Kind, Object, Ref, dig, name_of, namespace_of
from ..._base.text import listing
from ..._core.applying.apply import apply, prepare
from ..._core.applying.crd_names import served_kinds
from ..._core.applying.steps import Step
from ..._core.check_mode import missing_prerequisite, unseen_changes
from ..._core.context import Context
from ..._core.operators import is_needed_by, is_operator
from ..._core.options import ReadinessOptions
from ..._core.tasks import Item, Plan
from ..._core.waiting.ready import await_ready
from ..._crd.results import CrdCheckResult
from ..api import operator_api
from ..catalogs.csv import owned_kinds
from ..options import CatalogOptions, OperatorOptions
from ..planning.inputs import plan_inputs
from ..planning.v0 import refuse_unreachable_pin
from ..reporting import UnverifiedInstall
from ..results import CatalogResult, OperatorResult
from ..v0 import catalog, subscription_fields, watched_namespaces
from ..v0.installing import install as v0_install
from ..v0.installing.checked import CheckedInstall
from ..v0.installing.operator_group import refuse_second_install
from ..v0.installing.preflight import check_alone
from ..v0.namespace_state import NamespaceState, catalog_of
from ..v1.installing import install as v1_install
from ..v1.installing import preflight as v1_preflight
from ..v1.installing.preflight import CheckedExtension
from .options import options_from, validate

Checked = Union[CheckedInstall, UnverifiedInstall, CheckedExtension, UnverifiedInstall]

# The usual advice for these names an option that only olm_operator has.
NEED_OLM_OPERATOR = (Reason.SHARED_PLAN, Reason.ORPHANED_CSV, Reason.CSV_DELETED, Reason.DOWNGRADE_REFUSED)


@dataclass
class Operator:
    options: OperatorOptions
    step: Step  # What a plain apply of its manifest would do.
    checked: Checked | None = None  # None until its catalog, or OLM itself, has been applied.
    kinds: Collection[Kind] = ()
    is_changing: bool = True
    is_unawaited: bool = False  # This run has started its install or upgrade without waiting, as it does before Helm.

    @property
    def plan(self) -> Plan | None:
        if isinstance(self.checked, (CheckedInstall, UnverifiedInstall)):
            return v0_install.as_plan(self.checked)
        return v1_install.as_plan(self.checked) if self.checked else None


@dataclass(frozen=True)
class CheckedSet:
    """What OLM acts on among an item's objects."""

    task: ReadinessOptions
    operators: Sequence[Operator]
    catalogs: Sequence[catalog.CheckedCatalog]
    cluster_catalogs: Sequence[Ref]  # The item writes these itself.


def install(checked: CheckedSet, refs: Collection[Ref], ctx: Context, *, wait: bool) -> list[Object]:
    ctx = among(ctx, [each.options for each in checked.operators])
    catalogs = [each for each in checked.catalogs if each.ref in refs]
    due = [each for each in checked.operators if each.step.ref in refs]
    as_catalog = replace(ctx, outcome=ctx.outcome.with_result(CatalogResult()))
    ctx.each(lambda each: catalog.run(each, as_catalog), catalogs)
    if any(each.checked is None for each in due):
        await_ready(ctx, list(filter(None, map(ctx.cluster.get, checked.cluster_catalogs))), checked.task.readiness)
    ctx.each(lambda each: _check_again(each, ctx, wait=wait), due)
    # OLM makes one plan for a namespace, so all its Subscriptions have to exist before one is approved.
    for each in due:
        if isinstance(each.checked, CheckedInstall):
            with ctx.locks[each.options.namespace], _as_operator(ctx, each) as own:
                v0_install.subscribe(each.checked, own)
    ctx.each(lambda each: _finish(each, ctx), due, len(due))
    written = [*(each.ref for each in catalogs), *(each.step.ref for each in due)]
    return list(filter(None, ctx.each(ctx.cluster.get, written)))


def check(ctx: Context, objects: Sequence[Object], task: ReadinessOptions) -> CheckedSet:
    manifests, problems = list(filter(is_operator, objects)), Problems()
    for manifest in manifests:
        with problems.catch():
            validate(manifest)
    problems.raise_any()
    declared = [options_from(manifest, task) for manifest in manifests]
    _refuse_twice(declared)
    ctx = among(ctx, declared)
    used = {catalog_of(each) for each in manifests if SUBSCRIPTION.matches(each)}
    catalogs = [
        catalog.check_manifest(obj, _catalog_options(obj, task, is_used=Ref.of(obj) in used), ctx)
        for obj in objects
        if CATALOG.matches(obj) and ctx.cluster.resource(CATALOG)
    ]
    operators = ctx.each(lambda options: _check_first(options, objects, ctx), declared)
    return CheckedSet(task, operators, catalogs, [Ref.of(obj) for obj in objects if CLUSTER_CATALOG.matches(obj)])


def _catalog_options(manifest: Object, task: ReadinessOptions, *, is_used: bool) -> CatalogOptions:
    return CatalogOptions(
        name=name_of(manifest),
        namespace=namespace_of(manifest),
        wait=is_used,
        force_conflicts=task.force_conflicts,
        failure_grace=task.failure_grace,
        allow_data_loss=task.safety.allow_data_loss,
    )


def _refuse_twice(declared: Sequence[OperatorOptions]) -> None:
    first: dict[tuple[str, str], OperatorOptions] = {}
    for options in declared:
        other = first.setdefault((options.name, options.namespace), options)
        if other is not options:
            both = listing(Ref.of(each.manifest) for each in (other, options))
            raise BringupError(Reason.SUBSCRIPTION_CONFLICT, f"{both} both install {options.name}. Keep one.")


def among(ctx: Context, neighbours: Sequence[OperatorOptions]) -> Context:
    """The item's operators may share a plan, as those of a stack may."""
    return replace(ctx, stack_items=[*ctx.stack_items, *neighbours])


@contextmanager
def _as_operator(ctx: Context, operator: Operator) -> Iterator[Context]:
    """A context with olm_operator's result. All else, and what the CRD check finds, goes to the item."""
    result = OperatorResult()
    try:
        yield replace(ctx, outcome=ctx.outcome.with_result(result))
    except BringupError as error:
        if error.reason not in NEED_OLM_OPERATOR:
            raise
        note = f"A manifest cannot say that: run olm_operator once, which works on {operator.step.ref} as it is."
        raise BringupError(error.reason, f"{error.message} {note}") from None
    finally:
        if isinstance(ctx.outcome.result, CrdCheckResult):
            known = ctx.outcome.result
            known.findings += [each for each in result.findings if each not in known.findings]
            known.leftovers += [each for each in result.leftovers if each not in known.leftovers]


def _check_first(options: OperatorOptions, objects: Sequence[Object], ctx: Context) -> Operator:
    """Before the item's first write, and so without what its other objects will bring."""
    options = _with_default_approval(options, ctx)
    operator = Operator(options, prepare(ctx, options.manifest, force_conflicts=options.force_conflicts))
    if options.config is None and dig(operator.step.live, "spec", "config"):
        options = operator.options = replace(options, config={})  # The task is to wait for the rollout without it.
    if _awaits_catalog_or_olm(options.manifest, objects, ctx):
        return operator
    if SERVICE_ACCOUNT.ref(options.service_account, options.namespace) in map(Ref.of, objects):
        options = replace(options, service_account="")
    _check(operator, options, list(filter(OPERATOR_GROUP.matches, objects)), ctx)
    return operator


def _with_default_approval(options: OperatorOptions, ctx: Context) -> OperatorOptions:
    """The end of a hold writes Automatic. For a manifest that leaves the approval out, that is no difference."""
    manifest = options.manifest
    if not SUBSCRIPTION.matches(manifest) or subscription_fields.read(manifest)["approval"]:
        return options
    if subscription_fields.read(ctx.cluster.get(Ref.of(manifest)))["approval"] != "Automatic":
        return options
    spec = subscription_fields.write(manifest["spec"], {"approval": "Automatic"})
    return replace(options, manifest={**manifest, "spec": spec})


def _awaits_catalog_or_olm(manifest: Object, objects: Sequence[Object], ctx: Context) -> bool:
    ref = Ref.of(manifest)
    if not ctx.cluster.resource(ref.type):
        return any(ref.type in served_kinds(obj) for obj in objects if CRD.matches(obj))
    if SUBSCRIPTION.matches(manifest):
        catalogs = [obj for obj in objects if Ref.of(obj) == catalog_of(manifest)]
    else:
        catalogs = [obj for obj in objects if is_needed_by(ref, Ref.of(obj))]
    return any(_content_of(obj) != _content_of(ctx.cluster.get(Ref.of(obj))) for obj in catalogs)


def _content_of(any_catalog: Object | None) -> list[object]:
    return [dig(any_catalog, "spec", *path) for path in (("image",), ("address",), ("source", "image", "ref"))]


def _check_again(operator: Operator, ctx: Context, *, wait: bool) -> None:
    if operator.checked is None or ctx.outcome.task_changes or wait != operator.options.wait:
        has_new_catalog = any(unseen_changes(ctx, kind) for kind in (CATALOG, CLUSTER_CATALOG))
        operator.options = replace(_with_default_approval(operator.options, ctx), wait=wait)
        _check(operator, operator.options, (), replace(ctx, after_changes=ctx.after_changes or has_new_catalog))


def _check(operator: Operator, options: OperatorOptions, groups: Sequence[Object], ctx: Context) -> None:
    with _as_operator(ctx, operator) as own:
        operator_api(options, own)  # Refuses an operator that the other OLM manages.
        if SUBSCRIPTION.matches(options.manifest):
            _check_subscription(operator, options, groups, own)
        else:
            _check_extension(operator, options, own)


def _check_extension(operator: Operator, options: OperatorOptions, ctx: Context) -> None:
    checked = operator.checked = v1_preflight.check(options, ctx)
    if isinstance(checked, CheckedExtension):
        _refuse_other_name(operator, checked.ref)
        bundles = filter(None, map(checked.in_catalog, (checked.installed, checked.route.target)))
        operator.kinds = {kind for bundle in bundles for kind in _kinds_in(bundle.description())}
        operator.is_changing = checked.is_changing


def _check_subscription(operator: Operator, options: OperatorOptions, groups: Sequence[Object], ctx: Context) -> None:
    with ctx.snapshot() as snapshot:
        observed = NamespaceState(snapshot, options.namespace)
        checked = operator.checked = _check_pin_or_not(options, operator.step.live, observed, ctx)
        if not isinstance(checked, CheckedInstall):
            return
        desired, installed = checked.desired, observed.installed(options.name)
        _refuse_other_name(operator, desired.ref)
        _check_group(checked, groups, observed, ctx)
    described = _kinds_in(desired.channel.description) if desired.channel else set()
    operator.kinds = described | (owned_kinds(installed) if installed else set())
    operator.is_changing = not installed or bool(checked.route.action)
    if installed and checked.route.action and desired.pin:
        item = Item(ctx.label, options, ctx, ctx.outcome, operator.plan)
        refuse_unreachable_pin(item, plan_inputs(ctx))
        if item.error:
            raise item.error


def _kinds_in(description: Object) -> set[Kind]:
    return owned_kinds({"spec": description})


def _check_pin_or_not(
    options: OperatorOptions, live: Object | None, observed: NamespaceState, ctx: Context
) -> CheckedInstall | UnverifiedInstall:
    """A repository often keeps a `startingCSV` that its clusters have left behind, since OLM then ignores it."""
    try:
        return check_alone(options, ctx, observed.snapshot)
    except BringupError as error:
        is_raised = subscription_fields.read(live)["starting_csv"] not in (None, options.starting_csv)
        is_behind = error.reason is Reason.DOWNGRADE_REFUSED or (
            error.reason is Reason.VERSION_NOT_FOUND and not is_raised
        )
        installed = observed.installed(options.name) if is_behind and options.is_pinned else None
        if installed is None:
            raise
    ctx.outcome.warn(
        f"{Ref.of(options.manifest)} has the startingCSV {options.starting_csv}, but {name_of(installed)} is "
        "installed, and stays. Set startingCSV to that, or to a later version to upgrade."
    )
    return check_alone(replace(options, starting_csv=""), ctx, observed.snapshot)


def _refuse_other_name(operator: Operator, existing: Ref) -> None:
    if existing.name != operator.step.ref.name:
        raise BringupError(
            Reason.SUBSCRIPTION_CONFLICT,
            f"{existing} already installs {operator.options.name}, and OLM cannot have {operator.step.ref} do so too. "
            "Give the manifest the name of the one that exists.",
        )


def _check_group(checked: CheckedInstall, declared: Sequence[Object], observed: NamespaceState, ctx: Context) -> None:
    """The manifests say which OperatorGroup there is, so none is made or changed for the operator."""
    namespace, ref = observed.namespace, checked.desired.ref
    live = observed.snapshot.find(OPERATOR_GROUP, namespace)
    groups = list({name_of(each): each for each in (*live, *declared) if namespace_of(each) == namespace}.values())
    if len(groups) > 1:
        raise watched_namespaces.too_many_groups(namespace, groups)
    if not groups:
        message = (
            f"{ref} is in a namespace without an OperatorGroup, where OLM installs nothing. Add one to the manifests, "
            "or create it first."
        )
        missing_prerequisite(ctx, BringupError(Reason.OPERATOR_GROUP_CONFLICT, message))
        return
    if dig(groups[0], "spec", "selector") and not dig(groups[0], "status", "namespaces"):
        return  # Only OLM can tell which namespaces it selects.
    targets = watched_namespaces.targets_of(groups[0])
    if violation := checked.constraint.violation(targets):
        advice = f"Change {Ref.of(groups[0])}, or give {ref} another namespace."
        raise BringupError(violation.reason, f"{violation.message} {advice}")
    if checked.existing is None:
        refuse_second_install(checked.desired.package, namespace, targets, observed.snapshot)


def _finish(operator: Operator, ctx: Context) -> None:
    checked, options = operator.checked, operator.options
    with _as_operator(ctx, operator) as own:
        if isinstance(checked, CheckedInstall):
            v0_install.finish(checked, own, has_written=operator.is_unawaited)
            has_written = checked.writes_subscription or bool(own.result(OperatorResult).approved)
            operator.is_unawaited = has_written and not options.wait
        elif isinstance(checked, CheckedExtension):
            v1_install.run(checked, own)
        elif checked:
            ctx.warn_unverified(
                Code.PACKAGE,
                f"The package, channel and install modes of {options.name} could not be checked. {checked.cause}",
            )
    if operator.step.changes:  # OLM's code has seen to the spec, but not to labels and annotations.
        apply(ctx, _with_default_approval(options, ctx).manifest, force_conflicts=options.force_conflicts)
