"""Makes a new revision: an install or an upgrade."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from functools import partial
from typing import Optional

from .._base.changes import Change, has_same_content
from .._base.errors import BringupError, Reason
from .._base.findings import Code
from .._base.helm_metadata import BY_HELM, belongs_to, with_release
from .._base.kinds import CRD, NAMESPACE, SECRET
from .._base.objects import Object, Ref, is_deleting, merged
from .._base.ownership import MANAGER
from .._core.applying.crd_names import served_kinds
from .._core.applying.namespaces import ensure_namespace
from .._core.applying.object_sets import StepSet, apply_set
from .._core.applying.ordering import is_custom
from .._core.applying.steps import Step
from .._core.check_mode import act_or_predict, act_or_skip
from .._core.context import Context, Lives
from .._core.edit import edit
from .._core.waiting.gone import wait_until_gone
from .chart import crds, manifests
from .chart.patching import may_apply
from .chart.rendering import post_rendered, render, settled
from .dropping import predict_deletions, protect
from .installer import HelmInstaller, is_to_keep_up
from .last_applied import note_before_upgrade
from .operators import check_upgrades_by_helm, install_before_helm, prerequisites
from .preflight import NewRevision, prepare_revision
from .results import HelmResult
from .running.operation import clear_stale_hooks, operate
from .running.post_renderer import post_rendering
from .running.program import NO_OPENAPI, Helm, helm_for
from .secrets.encrypted_values import labels_for
from .stored.owners import stored_objects, strike_from_inventories
from .stored.release import Release
from .stored.releases import MADE_BY_US

Objects = dict[tuple[str, ...], Optional[Object]]  # By identity. None for one that does not exist.


def make_revision(ctx: Context, release: Release, new: NewRevision, source: str) -> list[Object]:
    """Returns the objects of the new manifest."""
    options, number = release.options, release.history.next_number
    act_or_predict(ctx, lambda: None, lambda: note_before_upgrade(ctx, release, new.steps))
    if new.creates_namespace:
        ensure_namespace(ctx, options.namespace, options.name)
    release.free(ctx)
    early = [*new.operators.refs, *(step.ref for step in prerequisites(new.operators, new.steps))]
    # Before anything else, so that a killed run leaves nothing that a later one does not know of.
    release.note(
        ctx,
        objects=[*release.inventory.objects, *map(Ref.of, stored_objects(ctx, release)), *early],
        crds={**dict.fromkeys(map(Ref.of, new.crds), ""), **release.inventory.crds},
        started=number,
        fallback=_last_good(release),
        untested=number if options.run_tests else 0,
        generated={*(release.inventory.generated or ()), *new.generated},
    )
    apply_set(ctx, new.crd_steps, wait=True)
    install_before_helm(ctx, options, new.operators, new.steps)
    check_upgrades_by_helm(ctx, options, manifests.hooks_for(new.rendered.hooks, release.history.next_operation))
    objects, final = list(new.rendered.objects), new
    lives: Lives = {}

    def act() -> None:
        nonlocal objects, final, lives
        final = _after_crds(ctx, release, new)
        objects, lives = _run_helm(ctx, release, final)

    act_or_predict(ctx, act, lambda: _predict(ctx, release, new))
    ctx.record(Change(release.secret_ref(number), None, release.secret_ref(number).new()))
    ctx.result(HelmResult).revision = number
    latest, own_crds = release.history.latest, list(map(Ref.of, new.crds))
    release.note(
        ctx,
        inputs=release.digest(latest, source) if latest else "",
        objects=[*release.inventory.refs, *map(Ref.of, objects)],
        crds=crds.digests(ctx, own_crds),
        started=0,
        generated=final.generated,
        apis=final.rendered.apis,
    )
    strike_from_inventories(ctx, release, new.taken_over)
    act_or_skip(ctx, lambda: _catch_up(ctx, release, final, objects, lives))
    return objects


def _last_good(release: Release) -> int:
    """Helm calls a revision deployed although it never became ready."""
    history, noted = release.history, release.inventory.fallback
    if history.needs_install:
        return 0
    if history.statuses.get(noted) in ("deployed", "superseded"):
        return noted
    return history.deployed.number if history.deployed else 0


def _after_crds(ctx: Context, release: Release, new: NewRevision) -> NewRevision:
    """A chart may render otherwise with its CRDs and operators there, and Helm has to adopt a namespace of ours."""
    ctx.each(lambda crd: _hand_over(ctx, Ref.of(crd)), new.early_crds)
    has_own_namespace = new.creates_namespace and NAMESPACE.ref(release.options.namespace) in new.refs
    if not (has_own_namespace or new.operators.refs) and not any(
        _adds_kinds(each.step) for each in new.crd_steps.definitions
    ):
        return new
    rendered = render(ctx, release.options, new.chart, revision=release.history.number_in_templates)
    return prepare_revision(ctx, release, new.chart, rendered)


def _hand_over(ctx: Context, ref: Ref) -> None:
    """Give up the fields that we hold in an object that Helm manages from now on, or Helm 4 would meet conflicts."""

    def without_our_fields(live: Object) -> Object:
        entries = live["metadata"].get("managedFields", [])
        others = [entry for entry in entries if entry.get("manager") != MANAGER]
        return live if others == entries else dict(merged(live, {"metadata": {"managedFields": others or [{}]}}))

    edit(ctx, ref, without_our_fields)


def _adds_kinds(crd: Step) -> bool:
    return crd.live is None or not set(served_kinds(crd.desired)) <= set(served_kinds(crd.live))


def _prepare(ctx: Context, release: Release, new: NewRevision) -> list[Object]:
    """Returns the dropped objects that Helm is to leave alone."""
    options, protected = release.options, protect(ctx, new.dropped.protected)
    for step in new.steps:
        if step.live and manifests.is_kept_for_us(step.live):
            edit(ctx, step.ref, partial(manifests.without_our_keep, desired=step.desired))
        if step.live and not belongs_to(step.live, options.name, options.namespace):
            edit(ctx, step.ref, lambda live: with_release(live, options.name, options.namespace))
            if not NAMESPACE.matches(step.live):
                ctx.outcome.warn(f"{step.ref} existed already, and is part of {release} from now on.")
    return protected


def _predict(ctx: Context, release: Release, new: NewRevision) -> None:
    _prepare(ctx, release, new)
    apply_set(
        ctx, StepSet((), [step for step in new.steps if step.changes and step.ref not in new.operators.refs]), wait=True
    )
    predict_deletions(ctx, release, new.dropped.for_helm)
    for hook in manifests.hooks_for(new.rendered.hooks, release.history.next_operation):
        ctx.outcome.add_unverified(Code.AFTER_CHANGES, f"The hook {Ref.of(hook)} was not run.")


def _run_helm(ctx: Context, release: Release, new: NewRevision) -> tuple[list[Object], Lives]:
    """Returns the objects of the new manifest, and the live ones as Helm has left them."""
    options, history, operation = release.options, release.history, release.history.next_operation
    hooks = manifests.hooks_for(new.rendered.hooks, operation)
    protected = _prepare(ctx, release, new)
    wait_until_gone(ctx, [step.live for step in new.steps if step.live and is_deleting(step.live)])
    if history.latest and not history.is_deployed:
        clear_stale_hooks(ctx, hooks)
    before: Objects = {step.ref.identity: step.live for step in new.steps}
    before.update({Ref.of(crd).identity: ctx.cluster.get(Ref.of(crd)) for crd in new.early_crds})
    before.update(manifests.by_identity([*new.dropped.live, *protected]))
    flags = ["--skip-crds", NO_OPENAPI, "--replace" if history.needs_install else "--reset-values"]
    flags += [f"--labels={MADE_BY_US}={history.next_number}"]
    flags += [f"--labels={label}" for label in labels_for(options.vault_values)]
    flags += ["--force-conflicts"] if new.is_server_side else []  # We have refused those that should not be forced.
    waits = options.hooks_after_ready and any(f"post-{operation}" in manifests.events_of(hook) for hook in hooks)
    flags += ["--wait"] if waits else []
    ctx.say(f"Helm {operation}s {release} with chart {new.chart.name} {new.chart.version}.")
    try:
        if history.base:
            release.drop_removed_kinds(ctx, history.base)
        new.keeping.in_base(ctx, release)
        with helm_for(ctx, options) as plain, _post_rendering(plain, new) as (helm, more):
            arguments = [operation, *helm.release_arguments(new.chart), *flags, *more]
            operate(helm, release, history.next_number, arguments, hooks, new.steps if waits else ())
    except BringupError as error:
        with contextlib.suppress(BringupError):
            record_changes(ctx, [*new.refs, *map(Ref.of, new.dropped.live)], before)
            if error.reason is not Reason.CONCURRENT_RUN:
                release.history = release.read_history(ctx)
                release.note(ctx, objects=[*release.inventory.objects, *new.refs], started=0)
        raise
    release.history = release.read_history(ctx)
    latest = release.history.latest
    if latest is None or latest.number != history.next_number:
        message = f"Another run changed {release} while this one did. Make sure that only one manages it at a time."
        raise BringupError(Reason.CONCURRENT_RUN, message)
    objects = settled(ctx, options, latest.objects)
    return objects, record_changes(ctx, list(map(Ref.of, [*objects, *new.dropped.live])), before)


def _post_rendering(helm: Helm, new: NewRevision) -> contextlib.AbstractContextManager[tuple[Helm, list[str]]]:
    """Yields the Helm to run, and more flags for it. It gets a post-renderer only if there is something to change."""
    ctx, options, rendered = helm.ctx, helm.options, new.rendered
    has_patches = any(
        may_apply(patch, obj) for patch in options.patches for obj in (*rendered.objects, *rendered.hooks)
    )
    if not (has_patches or rendered.is_untidy or new.keeping.changes_rendering):
        return contextlib.nullcontext((helm, []))
    return post_rendering(helm, lambda manifest: new.keeping.changed(post_rendered(ctx, options, manifest)))


def _catch_up(ctx: Context, release: Release, new: NewRevision, objects: Sequence[Object], lives: Lives) -> None:
    """Make the live objects what Helm has rendered, as the next run would, and have the task confirm that at its end.

    To a CRD or a custom resource, Helm 3 applies only how its two manifests differ. It leaves a key that a Secret's
    `stringData` no longer has. And a hook, or anyone else, may have changed an object while Helm ran.
    """
    latest, base = release.history.latest, new.keeping.base
    old = manifests.by_identity(
        settled(ctx, release.options, list(filter(SECRET.matches, base.objects))) if base else []
    )
    installer = HelmInstaller(ctx, release.options, bool(latest and latest.is_server_side), release.origins, old)
    due = {step.ref for step in new.steps if step.live and step.changes}
    behind = set() if installer.is_server_side else {ref for ref in due if ref.type == CRD or is_custom(ref.type)}
    steps = installer.prepare_all(objects, lives)
    # A webhook that the chart has just installed may not answer yet, which says nothing about the object.
    steps = [step for step in steps if not step.obstacle or step.ref in behind]
    steps = [step for step in steps if is_to_keep_up(ctx, release.key, step)]
    apply_set(ctx, StepSet((), steps), wait=True)


def record_changes(ctx: Context, refs: Sequence[Ref], before: Objects) -> Lives:
    """What Helm did, from the objects as they were and as they are. Returns the latter."""
    lives = dict(zip(refs, ctx.read_all(refs, BY_HELM)))
    for ref, live in lives.items():
        old, now = before.get(ref.identity), None if live and is_deleting(live) else live
        if bool(old) != bool(now) or (old and now and not has_same_content(old, now)):
            ctx.record(Change(ref, old, now))
    return lives
