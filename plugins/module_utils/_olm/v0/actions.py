"""Carries out what the OLM rules ask for."""

from __future__ import annotations

from ..._base.errors import BringupError, Reason
from ..._base.objects import Object, Ref, dig, has_condition, merged
from ..._core.clock import timestamp
from ..._core.context import Context
from ..._core.deleting.deletion import delete
from ..._core.edit import edit
from ..._core.rules.status import Action
from ..results import OperatorResult
from .plan_crds import check_plan_crds
from .rules import repairs
from .rules.desired import Goal
from .rules.namespace_state import Scene, csvs_in, current_csv, is_approved, is_generated, phase_of
from .rules.unpacking import unpack_jobs

NUDGED = "bringup.operators/nudged"


def act(ctx: Context, goal: Goal, action: Action) -> None:
    HANDLERS[action.verb](ctx, goal, action)


def _check_crds(ctx: Context, goal: Goal, ref: Ref) -> None:
    """Call before any write that makes OLM run a plan."""
    plan = ctx.cluster.get(ref)
    if plan and (not is_approved(plan) or phase_of(plan) == "Failed"):
        with ctx.snapshot() as snapshot:
            check_plan_crds(ctx, goal, plan, Scene(snapshot, goal.namespace))


def _approve(ctx: Context, goal: Goal, action: Action) -> None:
    _check_crds(ctx, goal, action.target)
    plan = edit(ctx, action.target, lambda live: merged(live, {"spec": {"approved": True}}))
    approved = ctx.result(OperatorResult).approved
    approved += [csv for csv in (csvs_in(plan) if plan else []) if csv not in approved]


def _nudge(ctx: Context, goal: Goal, _action: Action) -> None:
    now = timestamp("milliseconds")
    edit(ctx, goal.ref, lambda live: merged(live, {"metadata": {"annotations": {NUDGED: now}}}))


def _probe(ctx: Context, goal: Goal, action: Action) -> None:
    def with_probe(live: Object) -> Object:
        others = [c for c in dig(live, "status", "conditions", default=[]) if c["type"] != "ResolutionFailed"]
        probe = {"type": "ResolutionFailed", "status": "False", "reason": repairs.PROBE_REASON}
        return (
            live if current_csv(live) != action.detail else merged(live, {"status": {"conditions": [*others, probe]}})
        )

    edit(ctx, goal.ref, with_probe, status=True)


def _point_at(ctx: Context, goal: Goal, action: Action) -> None:
    """Also deletes the pending plans that only this Subscription wanted, so that nobody approves one by hand."""
    with ctx.snapshot() as snapshot:
        scene = Scene(snapshot, goal.namespace)
        offers = {name: scene.offered(subscription) for name, subscription in scene.subscriptions.items()}
        pending = scene.plans_for(offers.pop(goal.subscription, ""), approved=False)
    delete(ctx, [plan for plan in pending if not set(csvs_in(plan)) & set(offers.values())], await_gone=False)
    _reset_status(ctx, goal.ref, action.detail)


def _reinstall(ctx: Context, goal: Goal, action: Action) -> None:
    if action.detail:
        edit(ctx, goal.ref, lambda live: merged(live, {"spec": {"startingCSV": action.detail}}))
    _point_at(ctx, goal, Action(repairs.POINT_AT, goal.ref))


def _reset_status(ctx: Context, ref: Ref, csv: str) -> None:
    def reset(live: Object) -> Object:
        status: Object = {"currentCSV": csv or None, "installedCSV": csv or None, "state": None}
        # OLM would restore a generated Subscription's reference from a plan that may be gone.
        references = {} if is_generated(live) else {"installPlanRef": None, "installplan": None}
        # The CRD requires `lastUpdated`, which a new Subscription does not have yet.
        now = timestamp()
        return dict(merged(live, {"status": {**status, **references, "lastUpdated": now}}))

    edit(ctx, ref, reset, status=True)


def _retry_plan(ctx: Context, goal: Goal, action: Action) -> None:
    def rerun(live: Object) -> Object:
        return merged(live, {"status": {"phase": "Installing"}}) if phase_of(live) == "Failed" else live

    _check_crds(ctx, goal, action.target)
    edit(ctx, action.target, rerun, status=True)


def _retry_unpack(ctx: Context, goal: Goal, action: Action) -> None:
    with ctx.snapshot() as snapshot:
        scene = Scene(snapshot, goal.namespace)
        subscription = scene.subscriptions.get(goal.subscription)
        if subscription is None:
            raise BringupError(Reason.NOT_FOUND, f"{goal.ref} was deleted while we repaired it. Run the task again.")
        jobs = [job for job in unpack_jobs(subscription, scene) if has_condition(job, "Failed")]
        failed = [p for p in scene.plans if scene.offered(subscription) in csvs_in(p) and phase_of(p) == "Failed"]
        installed = scene.installed(goal.package)
    delete(ctx, jobs + failed)
    if failed:
        _reset_status(ctx, goal.ref, Ref.of(installed).name if installed else "")
    _nudge(ctx, goal, action)


HANDLERS = {
    repairs.APPROVE: _approve,
    repairs.NUDGE: _nudge,
    repairs.POINT_AT: _point_at,
    repairs.PROBE: _probe,
    repairs.REINSTALL: _reinstall,
    repairs.RETRY_PLAN: _retry_plan,
    repairs.RETRY_UNPACK: _retry_unpack,
}
