"""olm_operator with `state: present` or `latest`."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import replace

from ..._base.objects import Object, annotations_of, holds, name_of
from ..._base.snapshot import View
from ..._core.applying.apply import apply
from ..._core.applying.patches import run_patches
from ..._core.context import Context, Escort
from ..._core.options import OperatorSpec
from ..._core.rules.status import Action, History, Verdict
from ..._core.waiting.ready import await_others
from ..._core.waiting.wait import wait
from .actions import act
from .operator_group import create_as_suggested, place
from .prediction import predict, predict_blindly
from .preflight import Guess, Install, check_alone, check_together
from .resources import apply_resources, examples_in
from .rules import diagnosis, install_status, repairs
from .rules.desired import Goal
from .rules.follow_on import follow_on
from .rules.namespace_state import Scene
from .rules.plans import standing


def check(spec: OperatorSpec, ctx: Context) -> Install | Guess:
    with ctx.view() as view:
        job = check_alone(spec, ctx, view)
        return check_together([job], ctx, view)[0] if isinstance(job, Install) else job


def run(job: Install | Guess, ctx: Context) -> None:
    if isinstance(job, Guess):
        predict_blindly(job, ctx)
        _afterwards(job.spec, job.spec.namespace or job.spec.name, None, ctx)
        return
    with ctx.locks[job.goal.namespace]:
        subscribe(job, ctx)
    finish(job, ctx)


def subscribe(job: Install, ctx: Context) -> None:
    """Call with the namespace's lock held."""
    create_as_suggested(job.spec, job.goal.namespace, job.suggested_metadata, ctx)
    place(job.spec, job.wish, job.targets, job.fellows, ctx)
    if job.rewrites:
        apply(ctx, job.subscription, force_conflicts=job.spec.force_conflicts)
    if job.moves or (job.goal.created and job.goal.repair):
        with ctx.view() as view:
            scene = Scene(view, job.goal.namespace)
            installed = scene.installed(job.goal.package)
            name = name_of(installed) if installed else ""
            # OLM ignores a new channel while a plan is pending, and a new Subscription while its CSV is an orphan.
            stuck = scene.plans_for(scene.offered(job.existing), approved=False) if job.existing else installed
        if stuck:
            act(ctx, job.goal, Action(repairs.POINT_AT, job.goal.ref, name))


def finish(job: Install, ctx: Context) -> None:
    spec, goal = job.spec, replace(job.goal, touched=job.rewrites)
    ctx.outcome.facts.update(csv=None, version=None, pending_upgrade=None, approved=[])
    seen: list[Scene] = []

    def judge(view: View, history: History) -> Sequence[Verdict]:
        seen[:] = [scene := Scene(view, goal.namespace)]
        verdicts = install_status.judge(goal, scene, history)
        ctx.outcome.facts.update(standing(scene, goal))
        return verdicts if spec.wait else _until_approved(job, verdicts, scene, history)

    if ctx.check_mode:
        predict(job, goal, ctx)
    if not (ctx.check_mode and ctx.outcome.changes):
        wait(ctx, judge, functools.partial(act, ctx, goal))
    with ctx.view() as view:
        # What the wait saw last saves an unchanged run from reading it all again.
        scene = seen[0] if seen else Scene(view, goal.namespace)
        installed, subscription = scene.installed(goal.package), scene.subscriptions.get(goal.subscription)
        if subscription and holds(subscription, "ResolutionFailed"):
            _warn_of_blocker(ctx, goal, subscription, Scene(view, goal.namespace))
    if goal.allow_upgrades and not ctx.check_mode:
        ctx = replace(
            ctx,
            escort=Escort(lambda view: follow_on(goal, Scene(view, goal.namespace)), functools.partial(act, ctx, goal)),
        )
    examples = annotations_of(installed) if installed and not ctx.check_mode else examples_in(goal, installed)
    _afterwards(spec, goal.namespace, examples, ctx)


def _afterwards(spec: OperatorSpec, namespace: str, examples: dict[str, str] | None, ctx: Context) -> None:
    apply_resources(spec, namespace, examples, ctx)
    run_patches(ctx, spec.afterwards.patches, namespace, spec.safety)
    if spec.wait:
        await_others(ctx, spec.afterwards.wait_for, namespace)


def _until_approved(job: Install, verdicts: Sequence[Verdict], scene: Scene, history: History) -> Sequence[Verdict]:
    """With `wait: false` we stay only for what cannot happen without us: an approval, and a CSV's examples."""
    goal, installed = job.goal, scene.installed(job.goal.package)
    subscription = scene.subscriptions.get(goal.subscription, job.subscription)
    if not installed and any(resource.example for resource in job.spec.resources):
        return verdicts
    approved = any(action.verb == repairs.APPROVE for action in history.taken) or scene.plans_for(
        scene.offered(subscription), approved=True
    )
    due = not installed or install_status.wants_more(goal, subscription, installed, scene)
    return (
        verdicts
        if scene.is_manual and due and not approved
        else [verdict for verdict in verdicts if verdict.action and goal.repair]
    )


def _warn_of_blocker(ctx: Context, goal: Goal, subscription: Object, scene: Scene) -> None:
    """The operator runs as asked, but something would stop its next upgrade."""
    blocker = diagnosis.diagnose(goal, subscription, scene, History())
    if blocker and blocker.reason:
        ctx.outcome.warn(f"{goal.package} cannot be upgraded at present. {blocker.message}")
