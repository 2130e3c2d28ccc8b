"""helm_release with `state: present`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from .._base.errors import BringupError, Problems
from .._base.helm_metadata import BY_HELM
from .._base.kinds import CRD
from .._base.objects import Object, Ref
from .._core.applying.namespaces import ensure_namespace
from .._core.applying.object_sets import StepSet, apply_set
from .._core.applying.overwrites import HELM
from .._core.applying.steps import Step
from .._core.check_mode import act_or_skip, unseen_changes
from .._core.context import Context
from .._core.follow_ups import check_follow_ups, run_follow_ups
from .._core.operators import CheckedOperators
from .._core.waiting.ready import await_ready
from .chart import crds
from .chart.fetching import chart_of, source_of
from .chart.patching import patched, runs_once
from .chart.rendering import render, settled
from .dropping import remove_dropped, review_dropped, without_hooks
from .holdings import read_release, rendering_of
from .installer import HelmInstaller, is_to_keep_up
from .last_applied import note_repairs
from .operators import check_operators, repair_around, see_to_hooks
from .options import HelmOptions
from .preflight import NewRevision, prepare_revision
from .results import HelmResult
from .rollback import after_rollback
from .running import chart_tests
from .running.outages import despite_outages
from .stored.release import Release
from .stored.releases import Revision
from .unchanged import declared_objects, is_as_rendered, is_current, stored_crds
from .upgrade import make_revision


@dataclass(frozen=True)
class SameRevision:
    """The release has the chart and the values already. All that may be due is to repair drift."""

    revision: Revision
    objects: Sequence[Object]
    steps: Sequence[Step]
    crd_refs: Sequence[Ref]  # Those of `crds/` that `crd_steps` is about.
    other_crds: Mapping[Ref, str]  # The rest of them, as the inventory has them.
    crd_steps: StepSet
    operators: CheckedOperators[Context]
    apis: Mapping[str, bool] | None = None  # Those of the rendering, if it took one to know that nothing has changed.


@dataclass(frozen=True)
class CheckedRelease:
    release: Release
    source: str
    work: NewRevision | SameRevision


def check(options: HelmOptions, ctx: Context) -> CheckedRelease:
    result = ctx.result(HelmResult)
    result.namespace, result.findings, result.migrated, result.leftovers = options.namespace, [], [], []
    ctx.outcome.field_managers.add(HELM)
    return _prepare(options, ctx, read_release(options, ctx))


def _prepare(options: HelmOptions, ctx: Context, release: Release) -> CheckedRelease:
    result = ctx.result(HelmResult)
    if latest := release.history.latest:
        result.version, result.app_version, result.revision = latest.version, latest.app_version or None, latest.number
    source = source_of(ctx, options)
    is_same = is_current(ctx, release, source)
    work = _current(ctx, release, latest) if latest and is_same else _from_chart(ctx, release, source)
    objects = work.objects if isinstance(work, SameRevision) else work.rendered.objects
    problems = Problems()
    with problems.catch():
        options.readiness.refuse_idle_rules(list(map(Ref.of, objects)))
    with problems.catch():
        check_follow_ups(ctx, options, options.namespace, objects, [release.inventory_ref])
    problems.raise_any()
    return CheckedRelease(release, source, work)


def _current(ctx: Context, release: Release, revision: Revision) -> SameRevision:
    """It takes the chart only to repair the CRD of a subchart, which Helm does not store."""
    options, drifted = release.options, crds.drifted(ctx, release)
    if not release.inventory.inputs:
        return _same_revision(ctx, release, revision, stored_crds(ctx, options, revision), {})
    shipped = stored_crds(ctx, options, revision) if drifted else []
    if not set(drifted) <= set(map(Ref.of, shipped)):
        shipped = list(render(ctx, options, chart_of(ctx, options), revision=revision.number + 1).crds)
    unchanged = {ref: digest for ref, digest in release.inventory.crds.items() if ref not in drifted}
    return _same_revision(ctx, release, revision, [crd for crd in shipped if Ref.of(crd) in drifted], unchanged)


def _from_chart(ctx: Context, release: Release, source: str) -> NewRevision | SameRevision:
    rendered, latest = rendering_of(release, ctx), release.history.latest
    if latest and is_as_rendered(ctx, release, source, rendered):
        return replace(_same_revision(ctx, release, latest, rendered.crds, {}), apis=rendered.apis)
    return prepare_revision(ctx, release, chart_of(ctx, release.options), rendered)


def _same_revision(
    ctx: Context, release: Release, revision: Revision, shipped: Sequence[Object], other_crds: Mapping[Ref, str]
) -> SameRevision:
    options = release.options
    objects = declared_objects(ctx, options, revision, shipped)
    own_crds = crds.own_crds(ctx, release, shipped, objects)
    crd_steps = crds.prepare_crds(ctx, release, own_crds)
    steps = HelmInstaller(ctx, options, revision.is_server_side, release.origins).prepare_all(objects)
    steps = [step for step in steps if is_to_keep_up(ctx, release.key, step)]
    staying = [*map(Ref.of, objects), *other_crds, *map(Ref.of, own_crds)]
    review_dropped(ctx, release, without_hooks(release.inventory.refs, settled(ctx, options, revision.hooks)), staying)
    operators = check_operators(ctx, options, [step.desired for step in steps])
    return SameRevision(revision, objects, steps, list(map(Ref.of, own_crds)), other_crds, crd_steps, operators)


def run(checked: CheckedRelease, ctx: Context) -> None:
    options = checked.release.options

    def bring_up_again() -> Sequence[Object]:
        nonlocal checked
        options.lookups.was_cut_off = True
        checked = _prepare(options, ctx, read_release(options, ctx))
        return _bring_up(checked, ctx)

    try:
        objects = despite_outages(ctx, lambda: _bring_up(checked, ctx), bring_up_again)
        hooks = _hooks_of(checked, ctx)
        see_to_hooks(ctx, options, hooks)
        run_follow_ups(
            ctx,
            options,
            options.namespace,
            wait=options.wait,
            await_own=lambda: _await_own(checked, objects, ctx),
            leaving=[checked.release.inventory_ref],
            patched=[*objects, *(hook for hook in hooks if runs_once(hook) and patched(options, hook) == hook)],
        )
        if chart_tests.are_due(checked.release):
            chart_tests.run_tests(ctx, checked.release)
    except BringupError as error:
        raise (after_rollback(ctx, checked.release, error) if options.rollback_on_failure else error) from None
    # Only now: until the new objects are ready, the old ones may still be in use.
    release, refs = checked.release, list(map(Ref.of, objects))
    work = checked.work
    if isinstance(work, NewRevision):  # An object that this revision has turned into a hook is dropped first.
        hooks = [hook for hook in hooks if Ref.of(hook) not in map(Ref.of, work.dropped.live)]
    kept = remove_dropped(
        ctx, release, without_hooks(release.inventory.objects, hooks), [*refs, *release.inventory.crds]
    )
    if release.has_inventory:
        release.note(ctx, objects=[*refs, *kept], fallback=0)


def _hooks_of(checked: CheckedRelease, ctx: Context) -> Sequence[Object]:
    work = checked.work
    return (
        work.rendered.hooks
        if isinstance(work, NewRevision)
        else settled(ctx, checked.release.options, work.revision.hooks)
    )


def _bring_up(checked: CheckedRelease, ctx: Context) -> Sequence[Object]:
    release, work = checked.release, checked.work
    if any((metadata := release.options.namespace_metadata).values()):
        ensure_namespace(ctx, release.options.namespace, release.options.name, metadata)
    if isinstance(work, NewRevision):
        objects = make_revision(ctx, release, work, checked.source)
        result = ctx.result(HelmResult)
        result.version, result.app_version = work.chart.version, work.chart.app_version or None
        if release.options.wait:
            act_or_skip(ctx, lambda: work.operators.install(ctx, work.operators.refs, wait=True))
        return objects
    known_crds = [each.step for each in work.crd_steps.definitions if each.step.ref in release.inventory.crds]
    note_repairs(ctx, [*work.steps, *known_crds])
    apply_set(ctx, work.crd_steps, wait=True)
    repair_around(ctx, release.options, work.operators, work.steps)
    _note_same_revision(ctx, release, work, checked.source)
    return work.objects


def _note_same_revision(ctx: Context, release: Release, work: SameRevision, source: str) -> None:
    """What only spares the next run the chart is no reason to write to the cluster."""
    fields = {
        "inputs": release.digest(work.revision, source),
        "objects": [*release.inventory.refs, *map(Ref.of, work.objects)],
        "crds": {**work.other_crds, **crds.digests(ctx, work.crd_refs)},
        "started": 0,
    }
    apis = release.inventory.apis if work.apis is None else work.apis
    if release.has_inventory:
        release.note(ctx, **fields)
    if ctx.outcome.changes:
        release.note(ctx, **fields, apis=apis)
    elif not unseen_changes(ctx, CRD):
        release.remember(**fields, apis=apis)


def _await_own(checked: CheckedRelease, objects: Sequence[Object], ctx: Context) -> None:
    options = checked.release.options
    if not options.wait and not chart_tests.are_due(checked.release):
        return
    known = {step.ref: step.live for step in checked.work.steps} if isinstance(checked.work, SameRevision) else {}

    def as_last_seen(ref: Ref) -> Object | None:
        change = ctx.outcome.latest(ref)
        return change.after if change else known[ref]

    refs = list(map(Ref.of, objects))
    unseen = [ref for ref in refs if not known.get(ref) and not ctx.outcome.latest(ref)]
    known.update(zip(unseen, ctx.read_all(unseen, BY_HELM)))
    await_ready(ctx, list(filter(None, map(as_last_seen, refs))), options.readiness)
