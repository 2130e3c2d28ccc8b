"""crd_install."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from .._base.errors import Problems
from .._base.kinds import CRD
from .._base.objects import Object, Ref, name_of
from .._core.applying.object_sets import SetPlan, apply_set, place_all, plan_set
from .._core.applying.steps import ApplyOptions
from .._core.context import Context
from .._core.deleting.custom_resources import objects_exist, objects_of
from .._core.deleting.removal import check_removal, find_live, remove_set
from .._core.options import CrdSpec
from .._core.rules.protection import Request


@dataclass(frozen=True)
class Job:
    spec: CrdSpec
    plan: SetPlan | None = None
    present: Sequence[Object] = ()  # For `state: absent`.


def check(spec: CrdSpec, ctx: Context) -> Job:
    objects = place_all(ctx, spec.manifests, spec.namespace)
    ctx.outcome.facts.update(crds=[name_of(obj) for obj in objects if CRD.matches(obj)], findings=[], migrated=[])
    if spec.state != "absent":
        return Job(spec, plan_set(ctx, objects, ApplyOptions(spec.force_conflicts, spec.safety)))
    present = find_live(ctx, map(Ref.of, objects))
    allowed = check_removal(ctx, present, _request(spec)).allowed
    if not spec.purge:
        _refuse_while_objects_exist(ctx, allowed)
    return Job(spec, present=present)


def run(job: Job, ctx: Context) -> None:
    if job.plan:
        apply_set(ctx, job.plan, wait=job.spec.wait)
        return
    ctx.outcome.facts["leftovers"] = []
    for kept in remove_set(ctx, job.present, _request(job.spec), wait=job.spec.wait):
        if CRD.matches(kept.obj) and not kept.is_unknown:
            ctx.outcome.warn(f"Did not delete {Ref.of(kept.obj)}, since {kept.why}.")


def _request(spec: CrdSpec) -> Request:
    return Request(spec.purge, empty_crds=True)


def _refuse_while_objects_exist(ctx: Context, present: Sequence[Object]) -> None:
    named = {Ref.of(obj).identity for obj in present}
    problems = Problems()
    for crd in filter(CRD.matches, present):
        refs = [
            ref
            for ref in map(Ref.of, objects_of(ctx, crd))
            if ref.identity not in named and not ctx.outcome.is_deleted(ref)
        ]
        if refs:
            problems.add(objects_exist(crd, refs))
    problems.raise_any()
