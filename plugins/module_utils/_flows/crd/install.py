"""crd_install."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ..._rules.errors import Problems
from ..._rules.kinds import CRD, NAMESPACE
from ..._rules.objects import Object, Ref, name_of
from ..context import Context
from ..custom_resources import objects_exist, objects_of
from ..leftovers import WITHOUT_PURGE, keep
from ..object_sets import SetPlan, apply_set, place_all, plan_set
from ..removal import find_live, holds_data, rehearse_removal, remove_namespaces, remove_set
from ..specs import CrdSpec


@dataclass(frozen=True)
class Job:
    spec: CrdSpec
    plan: SetPlan | None = None
    present: Sequence[Object] = ()  # For `state: absent`.


def check(spec: CrdSpec, ctx: Context) -> Job:
    objects = place_all(ctx, spec.manifests, spec.namespace)
    ctx.outcome.facts.update(crds=[name_of(obj) for obj in objects if CRD.matches(obj)], findings=[], migrated=[])
    if spec.state != "absent":
        return Job(spec, plan_set(ctx, objects, spec.safety, force_conflicts=spec.force_conflicts))
    present = find_live(ctx, map(Ref.of, objects))
    if not spec.purge:
        _refuse_while_objects_exist(ctx, present)
    rehearse_removal(ctx, present)
    return Job(spec, present=present)


def run(job: Job, ctx: Context) -> None:
    spec = job.spec
    if job.plan:
        apply_set(ctx, job.plan, wait=spec.wait)
        return
    ctx.outcome.facts["leftovers"] = []
    kept = [
        obj for obj in job.present if holds_data(obj) and not (spec.purge or CRD.matches(obj) or NAMESPACE.matches(obj))
    ]
    for obj in kept:
        keep(ctx, Ref.of(obj), WITHOUT_PURGE)
    remove_set(ctx, [obj for obj in job.present if obj not in kept], wait=spec.wait, purge=spec.purge)
    remove_namespaces(ctx, job.present, purge=spec.purge)


def _refuse_while_objects_exist(ctx: Context, present: Sequence[Object]) -> None:
    named = {Ref.of(obj).identity for obj in present}
    problems = Problems()
    for crd in filter(CRD.matches, present):
        refs = [
            ref
            for ref in map(Ref.of, objects_of(ctx, crd))
            if ref.identity not in named and not ctx.outcome.latest(ref)
        ]
        if refs:
            problems.add(objects_exist(crd, refs))
    problems.raise_any()
