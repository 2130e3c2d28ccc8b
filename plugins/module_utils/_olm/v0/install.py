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
from ..._core.rules.status import Action, History, Verdict
from ..._core.waiting.ready import await_others
from ..._core.waiting.wait import wait
from ..options import OperatorOptions
from ..results import OperatorResult
from .actions import act
from .operator_group import create_as_suggested, place
from .prediction import predict, predict_blindly
from .preflight import Guess, Install, check_alone, check_together
from .reporting import report_installed
from .resources import apply_resources, examples_in
from .rules import diagnosis, install_status, repairs
from .rules.desired import Goal
from .rules.follow_on import follow_on
from .rules.namespace_state import Scene


def check(spec: OperatorOptions, ctx: Context) -> Install | Guess:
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
    """All that follows the Subscription: approvals, the wait for the operator, and its resources."""
    goal = replace(job.goal, touched=job.rewrites)
    result = ctx.result(OperatorResult)
    result.csv = result.version = result.pending_upgrade = None
    result.approved = []
    ctx.mode.act_or_predict(lambda: _install(job, goal, ctx), lambda: _predict_install(job, goal, ctx))


def _install(job: Install, goal: Goal, ctx: Context) -> None:
    installed = _await_operator(job, goal, ctx)
    if goal.allow_upgrades:
        escort = Escort(lambda view: follow_on(goal, Scene(view, goal.namespace)), functools.partial(act, ctx, goal))
        ctx = replace(ctx, escort=escort)
    _afterwards(job.spec, goal.namespace, annotations_of(installed) if installed else examples_in(goal, None), ctx)


def _predict_install(job: Install, goal: Goal, ctx: Context) -> None:
    predict(job, goal, ctx)
    if ctx.outcome.changes:
        with ctx.view() as view:
            scene = Scene(view, goal.namespace)
            installed = scene.installed(goal.package)
            _warn_of_blocker(ctx, goal, scene)
    else:
        installed = _await_operator(job, goal, ctx)
    _afterwards(job.spec, goal.namespace, examples_in(goal, installed), ctx)


def _await_operator(job: Install, goal: Goal, ctx: Context) -> Object | None:
    """Approve plans and wait until the operator runs as asked. Returns its CSV."""
    installed, is_blocked = None, False

    def judge(view: View, history: History) -> Sequence[Verdict]:
        nonlocal installed, is_blocked
        scene = Scene(view, goal.namespace)
        verdicts = install_status.judge(goal, scene, history)
        report_installed(ctx.result(OperatorResult), scene, goal)
        # What the wait saw last saves an unchanged run from reading it all again.
        installed = scene.installed(goal.package)
        is_blocked = holds(scene.subscriptions.get(goal.subscription, {}), "ResolutionFailed")
        return verdicts if job.spec.wait else _until_approved(job, verdicts, scene, history)

    wait(ctx, judge, functools.partial(act, ctx, goal))
    if is_blocked:
        with ctx.view() as view:
            _warn_of_blocker(ctx, goal, Scene(view, goal.namespace))
    return installed


def _afterwards(spec: OperatorOptions, namespace: str, examples: dict[str, str] | None, ctx: Context) -> None:
    apply_resources(spec, namespace, examples, ctx)
    run_patches(ctx, spec.patches, namespace, spec.safety)
    if spec.wait:
        await_others(ctx, spec.awaited, namespace)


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


def _warn_of_blocker(ctx: Context, goal: Goal, scene: Scene) -> None:
    """The operator runs as asked, but something would stop its next upgrade."""
    subscription = scene.subscriptions.get(goal.subscription)
    if not (subscription and holds(subscription, "ResolutionFailed")):
        return
    blocker = diagnosis.diagnose(goal, subscription, scene, History())
    if blocker and blocker.reason:
        ctx.outcome.warn(f"{goal.package} cannot be upgraded at present. {blocker.message}")
