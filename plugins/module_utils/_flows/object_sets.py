"""A set of manifests: checked whole before the first write, then applied in stages."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from .._kube.responses import ApiError
from .._manifests.reader import Manifest, distinct
from .._rules.crd.names import served_kinds
from .._rules.errors import BringupError, Problems, Reason
from .._rules.kinds import CRD, NAMESPACE
from .._rules.objects import Kind, Object, Ref, name_of
from .._rules.ordering import Stage, in_stages, stage_of
from .apply import Step, commit, placed, plan
from .context import Context
from .crd.definitions import Definition, apply_definitions, plan_definitions
from .specs import CrdSafety

SCHEMA_ATTEMPTS = 10


@dataclass(frozen=True)
class SetPlan:
    definitions: Sequence[Definition]
    steps: Sequence[Step]


def place_all(ctx: Context, manifests: Sequence[Manifest], namespace: str) -> list[Object]:
    crds = [manifest.obj for manifest in manifests if CRD.matches(manifest.obj) and "spec" in manifest.obj]
    scopes = {kind: crd["spec"].get("scope") != "Cluster" for crd in crds for kind in served_kinds(crd)}
    settled = [
        m._replace(obj=placed(ctx, m.obj, namespace, namespaced=scopes.get(Ref.of(m.obj).type))) for m in manifests
    ]
    return [manifest.obj for manifest in distinct(settled)]


def plan_set(
    ctx: Context,
    objects: Sequence[Object],
    safety: CrdSafety,
    *,
    force_conflicts: bool,
    coming: Collection[str] = (),
    leave_alone: Callable[[Object], bool] = lambda obj: False,
) -> SetPlan:
    """`coming` are namespaces that the caller creates first. What `leave_alone` picks is created but never updated."""
    problems = Problems()
    kept = {Ref.of(obj): live for obj in objects if leave_alone(obj) and (live := ctx.cluster.get(Ref.of(obj)))}
    crds = [obj for obj in objects if CRD.matches(obj) and Ref.of(obj) not in kept]
    definitions: list[Definition] = []
    changing = {kind for crd in crds for kind in served_kinds(crd)}
    with problems.catch():
        definitions = plan_definitions(ctx, crds, safety, force_conflicts=force_conflicts)
        changing = {kind for d in definitions if d.step.changes for kind in served_kinds(d.step.desired)}
    namespaces = {*coming, *(name_of(obj) for obj in objects if NAMESPACE.matches(obj))}

    def plan_one(obj: Object) -> Step:
        if Ref.of(obj) in kept:
            return Step(obj, kept[Ref.of(obj)], None, force_conflicts)
        return _plan(ctx, obj, changing, namespaces, force_conflicts)

    steps: list[Step] = []
    with problems.catch():
        steps = ctx.each(plan_one, [obj for obj in objects if not CRD.matches(obj) or Ref.of(obj) in kept])
    problems.raise_any()
    return SetPlan(definitions, steps)


def _plan(
    ctx: Context, obj: Object, changing: Collection[Kind], namespaces: Collection[str], force_conflicts: bool
) -> Step:
    ref = Ref.of(obj)
    if ref.type in changing:
        return plan(
            ctx,
            obj,
            force_conflicts=force_conflicts,
            unless=BringupError(Reason.UNKNOWN_KIND, "Its CRD is applied first."),
        )
    step = plan(ctx, obj, force_conflicts=force_conflicts)
    obstacle = step.obstacle
    if obstacle and obstacle.reason is Reason.UNKNOWN_KIND:
        other = ctx.cluster.served_as(ref.type)
        if other or not ctx.check_mode:
            hint = f" The cluster has it as {other.api_version}." if other else ""
            raise BringupError(obstacle.reason, f"Cannot apply {ref}. {obstacle.message}{hint}")
    lacks_namespace = isinstance(obstacle, ApiError) and obstacle.missing == ("namespaces", ref.namespace)
    if lacks_namespace and ref.namespace not in namespaces and not ctx.check_mode:
        message = (
            f"Cannot apply {ref}: the namespace {ref.namespace} does not exist. "
            "Add it to the manifests, or create it first."
        )
        raise BringupError(Reason.NOT_FOUND, message)
    return step


def apply_set(
    ctx: Context, planned: SetPlan, *, wait: bool, amend: Callable[[Step, Sequence[Object]], Step] | None = None
) -> list[Object]:
    """Returns the objects other than CRDs. `amend` may revise a step in the light of what has been applied so far."""
    first = [step for step in planned.steps if stage_of(step.ref.type) is Stage.DEFINITIONS]
    later = [step for step in planned.steps if stage_of(step.ref.type) is not Stage.DEFINITIONS]
    applied = ctx.each(lambda step: commit(ctx, step), first)
    apply_definitions(ctx, planned.definitions, await_served=wait or bool(later))
    for stage in in_stages(later, lambda step: step.ref.type):
        applied.extend(ctx.each(lambda step: _commit(ctx, amend(step, applied) if amend else step), stage))
    return applied


def _commit(ctx: Context, step: Step) -> Object:
    """For a moment after a CRD's update, the server still checks its objects against the old schema."""
    follows_crd = step.obstacle is not None and step.obstacle.reason is Reason.UNKNOWN_KIND
    for _attempt in range(SCHEMA_ATTEMPTS * follows_crd):
        try:
            return commit(ctx, step)
        except ApiError as error:
            if error.reason is not Reason.REJECTED or error.is_denial:
                raise
            ctx.budget.pause(0.2)
    return commit(ctx, step)
