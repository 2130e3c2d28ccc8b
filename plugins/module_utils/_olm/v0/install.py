"""olm_operator with `state: present` or `latest`."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import replace

from ..._base.objects import Object, annotations_of, has_condition, name_of
from ..._base.snapshot import ClusterSnapshot
from ..._core.applying.apply import apply
from ..._core.context import BackgroundCheck, Context
from ..._core.follow_ups import run_follow_ups
from ..._core.rules.status import Action, Status, StatusHistory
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
from .rules.child_operators import follow_on
from .rules.desired import Goal
from .rules.namespace_state import Scene


def check(options: OperatorOptions, ctx: Context) -> Install | Guess:
    with ctx.snapshot() as snapshot:
        job = check_alone(options, ctx, snapshot)
        return check_together([job], ctx, snapshot)[0] if isinstance(job, Install) else job


def run(job: Install | Guess, ctx: Context) -> None:
    if isinstance(job, Guess):
        predict_blindly(job, ctx)
        _afterwards(job.options, job.options.namespace or job.options.name, None, ctx)
        return
    with ctx.locks[job.goal.namespace]:
        subscribe(job, ctx)
    finish(job, ctx)


def subscribe(job: Install, ctx: Context) -> None:
    """Call with the namespace's lock held."""
    create_as_suggested(job.options, job.goal.namespace, job.suggested_metadata, ctx)
    place(job.options, job.wish, job.targets, job.fellows, ctx)
    if job.rewrites:
        apply(ctx, job.subscription, force_conflicts=job.options.force_conflicts)
    if job.moves or (job.goal.created and job.goal.repair):
        with ctx.snapshot() as snapshot:
            scene = Scene(snapshot, job.goal.namespace)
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
        background_check = BackgroundCheck(
            lambda snapshot: follow_on(goal, Scene(snapshot, goal.namespace)), functools.partial(act, ctx, goal)
        )
        ctx = replace(ctx, background_check=background_check)
    _afterwards(job.options, goal.namespace, annotations_of(installed) if installed else examples_in(goal, None), ctx)


def _predict_install(job: Install, goal: Goal, ctx: Context) -> None:
    predict(job, goal, ctx)
    if ctx.outcome.changes:
        with ctx.snapshot() as snapshot:
            scene = Scene(snapshot, goal.namespace)
            installed = scene.installed(goal.package)
            _warn_of_blocker(ctx, goal, scene)
    else:
        installed = _await_operator(job, goal, ctx)
    _afterwards(job.options, goal.namespace, examples_in(goal, installed), ctx)


def _await_operator(job: Install, goal: Goal, ctx: Context) -> Object | None:
    """Approve plans and wait until the operator runs as asked. Returns its CSV."""
    installed, is_blocked = None, False

    def evaluate(snapshot: ClusterSnapshot, history: StatusHistory) -> Sequence[Status]:
        nonlocal installed, is_blocked
        scene = Scene(snapshot, goal.namespace)
        statuses = install_status.evaluate(goal, scene, history)
        report_installed(ctx.result(OperatorResult), scene, goal)
        # What the wait saw last saves an unchanged run from reading it all again.
        installed = scene.installed(goal.package)
        is_blocked = has_condition(scene.subscriptions.get(goal.subscription, {}), "ResolutionFailed")
        return statuses if job.options.wait else _until_approved(job, statuses, scene, history)

    wait(ctx, evaluate, functools.partial(act, ctx, goal))
    if is_blocked:
        with ctx.snapshot() as snapshot:
            _warn_of_blocker(ctx, goal, Scene(snapshot, goal.namespace))
    return installed


def _afterwards(options: OperatorOptions, namespace: str, examples: dict[str, str] | None, ctx: Context) -> None:
    apply_resources(options, namespace, examples, ctx)
    run_follow_ups(ctx, options, namespace, wait=options.wait)


def _until_approved(job: Install, statuses: Sequence[Status], scene: Scene, history: StatusHistory) -> Sequence[Status]:
    """With `wait: false` we stay only for what cannot happen without us: an approval, and a CSV's examples."""
    goal, installed = job.goal, scene.installed(job.goal.package)
    subscription = scene.subscriptions.get(goal.subscription, job.subscription)
    if not installed and any(resource.example for resource in job.options.resources):
        return statuses
    approved = any(action.verb == repairs.APPROVE for action in history.taken) or scene.plans_for(
        scene.offered(subscription), approved=True
    )
    due = not installed or install_status.wants_more(goal, subscription, installed, scene)
    return (
        statuses
        if scene.is_manual and due and not approved
        else [status for status in statuses if status.action and goal.repair]
    )


def _warn_of_blocker(ctx: Context, goal: Goal, scene: Scene) -> None:
    """The operator runs as asked, but something would stop its next upgrade."""
    subscription = scene.subscriptions.get(goal.subscription)
    if not (subscription and has_condition(subscription, "ResolutionFailed")):
        return
    blocker = diagnosis.diagnose(goal, subscription, scene, StatusHistory())
    if blocker and blocker.reason:
        ctx.outcome.warn(f"{goal.package} cannot be upgraded at present. {blocker.message}")
