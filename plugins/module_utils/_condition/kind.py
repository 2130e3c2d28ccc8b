"""operator_condition_env."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace

from .._base.errors import BringupError, Reason
from .._base.kinds import CSV, DEPLOYMENT, OPERATOR_CONDITION, ROLE, ROLE_BINDING
from .._base.objects import Object, Ref, annotations_of, dig, labels_of, merged, name_of, owners_of
from .._base.ownership import created_by_us
from .._base.text import listing
from .._core.applying.apply import apply, commit, plan
from .._core.applying.steps import Step
from .._core.clock import timestamp
from .._core.context import Context
from .._core.deleting.deletion import delete
from .._core.edit import edit
from .._core.rules.criteria import Readiness
from .._core.tasks import Declared, ItemKind
from .._core.waiting.ready import await_ready
from .options import ConditionOptions, ConditionResult
from .rules import conditions


@dataclass(frozen=True)
class ConditionPlan:
    options: ConditionOptions
    live: Object | None
    managed_by_olm: bool
    deployments: Sequence[Object]  # Those that are to have the variable.
    step: Step | None = None

    @property
    def ref(self) -> Ref:
        return OPERATOR_CONDITION.ref(self.options.name, self.options.namespace)


class OperatorConditionEnv(ItemKind[ConditionOptions, ConditionPlan]):
    name = "operator_condition_env"
    options_class = ConditionOptions
    result_class = ConditionResult

    def check(self, options: ConditionOptions, ctx: Context) -> ConditionPlan:
        return _check(options, ctx)

    def run(self, plan: ConditionPlan, ctx: Context) -> None:
        _run(plan, ctx)

    def declared(self, options: ConditionOptions) -> list[Declared]:
        return [Declared(OPERATOR_CONDITION.ref(options.name, options.namespace))]


def _check(options: ConditionOptions, ctx: Context) -> ConditionPlan:
    result = ctx.result(ConditionResult)
    result.namespace, result.deployments, result.skipped = options.namespace, [], []
    live = ctx.cluster.get(OPERATOR_CONDITION.ref(options.name, options.namespace))
    csv = ctx.cluster.get(CSV.ref(options.name, options.namespace))
    # OLM resets the lists of a condition that it made for a CSV of its own.
    managed = bool(
        live and csv and conditions.csv_owner(live) == options.name and conditions.COPIED_FROM not in labels_of(csv)
    )
    names = list(options.deployments or [])
    if options.deployments is None or options.state == "absent":
        names += dig(live, "spec", "deployments", default=[]) + _noted(live)
    job = ConditionPlan(
        options, live, managed, [obj for name in dict.fromkeys(names) if (obj := _eligible(name, options, live, ctx))]
    )
    if options.state == "absent":
        return job
    step = plan(ctx, _desired(job), force_conflicts=options.force_conflicts) if not live else None
    if step and step.obstacle:
        lacks_crd = step.obstacle.reason is Reason.UNKNOWN_KIND
        advice = "Install OLM, or its OperatorCondition CRD alone." if lacks_crd else "Create the namespace first."
        ctx.mode.refuse_obstacle(BringupError(step.obstacle.reason, f"{step.obstacle.message} {advice}"))
    return replace(job, step=step)


def _run(job: ConditionPlan, ctx: Context) -> None:
    options = job.options
    if options.state == "absent":
        _remove(job, ctx)
        return
    condition = commit(ctx, job.step) if job.step else _update(job, ctx)
    for wanted in conditions.access_to(condition):
        _ensure_access(wanted, ctx)
    change = functools.partial(conditions.with_variable, name=options.name)
    ctx.result(ConditionResult).deployments = list(map(name_of, job.deployments))
    _roll(job, ctx, [edit(ctx, Ref.of(deployment), change) for deployment in job.deployments])


def _noted(live: Object | None) -> list[str]:
    return list(filter(None, annotations_of(live).get(conditions.OTHER_DEPLOYMENTS, "").split(","))) if live else []


def _eligible(name: str, options: ConditionOptions, live: Object | None, ctx: Context) -> Object | None:
    deployment = ctx.cluster.get(DEPLOYMENT.ref(name, options.namespace))
    owner = conditions.csv_owner(deployment) if deployment else ""
    if deployment is None:
        cause = "it does not exist"
    elif owner not in ("", options.name):
        cause = f"it is owned by the CSV {owner}, not {options.name}"
    elif (
        not owner
        and options.require_csv_owner
        and not (name in _noted(live) and (options.deployments is None or options.state == "absent"))
    ):
        cause = f"it is not owned by the CSV {options.name}; `require_csv_owner: false` includes it"
    else:
        return deployment
    ctx.result(ConditionResult).skipped.append({"name": name, "cause": cause})
    if options.state != "absent":
        ctx.outcome.warn(f"Deployment {options.namespace}/{name} does not get {conditions.VARIABLE}: {cause}.")
    return None


def _settings(job: ConditionPlan, live: Object | None) -> Object:
    """A merge patch with what the task says. What it leaves out is kept."""
    options = job.options
    settings: Object = {}
    annotations: Object = {}
    if options.service_accounts is not None and not job.managed_by_olm:
        settings["serviceAccounts"] = list(options.service_accounts) or None
    if options.deployments is not None and not job.managed_by_olm:
        settings["deployments"] = [name_of(d) for d in job.deployments if conditions.csv_owner(d)] or None
        others = ",".join(name_of(d) for d in job.deployments if not conditions.csv_owner(d))
        if others or _noted(live):
            annotations[conditions.OTHER_DEPLOYMENTS] = others or None
    if options.overrides is not None:
        now = timestamp()
        settings["overrides"] = (
            conditions.stamped(options.overrides, dig(live, "spec", "overrides", default=[]), now) or None
        )
    # An empty list that is there already says the same as none.
    settings = {key: value for key, value in settings.items() if value or dig(live, "spec", key)}
    return {
        **({"spec": settings} if settings else {}),
        **({"metadata": {"annotations": annotations}} if annotations else {}),
    }


def _desired(job: ConditionPlan) -> Object:
    return dict(merged(job.ref.new(spec={}), _settings(job, None)))


def _update(job: ConditionPlan, ctx: Context) -> Object:
    accounts = dig(job.live, "spec", "serviceAccounts", default=[])
    if job.managed_by_olm and not set(job.options.service_accounts or ()) <= set(accounts):
        ctx.outcome.warn(f"OLM manages {job.ref} and keeps its service accounts at {listing(accounts)}.")
    return edit(ctx, job.ref, lambda live: merged(live, _settings(job, live))) or apply(ctx, _desired(job))


def _ensure_access(wanted: Object, ctx: Context) -> None:
    ref = Ref.of(wanted)
    live = ctx.cluster.get(ref)
    if live and live.get("roleRef") != wanted.get("roleRef"):  # That field cannot be changed.
        delete(ctx, [live])
        live = None
    if not live or not edit(ctx, ref, lambda now: merged(now, wanted)):
        # A running OLM races us to create the same object. The label puts ours into its cache.
        apply(ctx, merged({"metadata": {"labels": {"olm.managed": "true"}}}, wanted), force_conflicts=True)


def _roll(job: ConditionPlan, ctx: Context, deployments: Sequence[Object | None]) -> None:
    if job.options.wait:
        await_ready(ctx, list(filter(None, deployments)), Readiness(grace=job.options.failure_grace))


def _remove(job: ConditionPlan, ctx: Context) -> None:
    if job.managed_by_olm:
        ctx.outcome.warn(
            f"OLM manages {job.ref} and would only restore it, so it stays. `overrides: []` clears its overrides."
        )
        return
    access = filter(None, (ctx.cluster.get(kind.ref(job.ref.name, job.ref.namespace)) for kind in (ROLE_BINDING, ROLE)))
    ours = [obj for obj in access if created_by_us(obj) or any(o["kind"] == job.ref.kind for o in owners_of(obj))]
    change = functools.partial(conditions.without_variable, name=job.options.name)
    if dig(job.live, "spec", "deployments"):
        # Or a running OLM would put the variable back. The annotation lets a killed run still find them.
        noted = {conditions.OTHER_DEPLOYMENTS: ",".join(map(name_of, job.deployments))}
        edit(
            ctx, job.ref, lambda live: merged(live, {"metadata": {"annotations": noted}, "spec": {"deployments": None}})
        )
    rolled = [edit(ctx, Ref.of(deployment), change) for deployment in job.deployments]
    delete(ctx, [job.live] if job.live else [])
    delete(ctx, ours)
    _roll(job, ctx, rolled)
