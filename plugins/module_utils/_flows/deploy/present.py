"""operator_deploy with `state: present`."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass

from ..._rules.deploy import config_hash, inventory
from ..._rules.deploy.images import mismatches
from ..._rules.errors import BringupError, Problems, Reason, invalid
from ..._rules.kinds import DEPLOYMENT, NAMESPACE
from ..._rules.objects import Object, Ref, name_of
from ..._rules.prose import listing
from ..apply import Step, apply, commit, plan
from ..awaiting import await_others, await_ready
from ..context import Context
from ..namespaces import ensure_namespace, plan_namespace
from ..object_sets import SetPlan, apply_set, place_all, plan_set
from ..patches import check_patches, run_patches
from ..specs import DeploySpec
from .absent import prune
from .owners import check_owners, set_owners
from .status import version_verdict


@dataclass(frozen=True)
class Rollout:
    spec: DeploySpec
    objects: Sequence[Object]
    plan: SetPlan
    earlier: Sequence[Ref]  # The inventory before this run.


def check(spec: DeploySpec, ctx: Context) -> Rollout:
    ctx.outcome.facts.update(
        namespace=spec.namespace, version=spec.version or None, findings=[], migrated=[], leftovers=[]
    )
    objects = [_patched(obj, spec) for obj in place_all(ctx, spec.manifests, spec.namespace)]
    problems, planned, earlier = Problems(), SetPlan((), ()), []
    for static_check in (_check_picks, _check_version, check_owners):
        with problems.catch():
            static_check(spec, objects)
    with problems.catch():
        check_patches(ctx, spec.afterwards.patches, spec.namespace)
    if objects:
        with problems.catch():
            earlier = inventory.listed_in(ctx.cluster.get(inventory.ref_for(spec.name, spec.namespace)))
            if not {*map(Ref.of, objects)} <= {*earlier}:
                plan(ctx, _inventory(spec, objects, earlier))
                plan_namespace(ctx, spec.namespace, spec.name)
        with problems.catch():
            planned = _plan(spec, objects, ctx)
    problems.raise_any()
    return Rollout(spec, objects, planned, earlier)


def run(job: Rollout, ctx: Context) -> None:
    spec, applied = job.spec, []
    if job.objects:
        _write_inventory(job, ctx)
        applied = apply_set(ctx, job.plan, wait=spec.wait, amend=functools.partial(_rehashed, job, ctx))
    set_owners(ctx, spec, job.objects)
    run_patches(ctx, spec.afterwards.patches, spec.namespace)
    if spec.wait:
        # As last written: a patch may have changed an object since it was applied.
        patched = [change.after or obj if (change := ctx.outcome.latest(Ref.of(obj))) else obj for obj in applied]
        await_ready(
            ctx,
            patched,
            spec.readiness,
            also=lambda obj, view: version_verdict(obj, view, spec.version, spec.container),
        )
        await_others(ctx, spec.afterwards.wait_for, spec.namespace)
    if spec.prune and job.objects:
        # Only now: until the new objects are ready, the old ones may still be in use.
        kept = prune(ctx, spec, job.earlier, job.objects)
        if {*job.earlier} - {*kept, *map(Ref.of, job.objects)}:
            apply(ctx, _inventory(spec, job.objects, kept), force_conflicts=True)


def _patched(obj: Object, spec: DeploySpec) -> Object:
    """A patch to one of the set's own objects is applied with it, or the two would undo each other on every run."""
    for patch in spec.afterwards.patches:
        if patch.target.picks(obj) and Ref.of(obj).namespace in ("", patch.target.namespace or spec.namespace):
            obj = patch.apply_to(obj)
    return obj


def _check_picks(spec: DeploySpec, objects: Sequence[Object]) -> None:
    spec.readiness.refuse_idle_rules(list(map(Ref.of, objects)))
    for target in spec.create_only:
        if not any(map(target.picks, objects)):
            # Going on would overwrite the very object that the user meant to protect.
            raise invalid(f"`create_only` names {target}, which is not among the manifests. Correct it.")


def _check_version(spec: DeploySpec, objects: Sequence[Object]) -> None:
    deployments = list(filter(DEPLOYMENT.matches, objects)) if spec.version else []
    if found := [text for obj in deployments for text in mismatches(obj, [], spec.version, spec.container)]:
        raise BringupError(
            Reason.VERSION_MISMATCH,
            f"The manifests are not of version {spec.version}: {listing(found)}. Correct them or `version`, or name "
            "the operator's container with `container`.",
        )


def _plan(spec: DeploySpec, objects: Sequence[Object], ctx: Context) -> SetPlan:
    configs = filter(None, ctx.each(lambda obj: ctx.cluster.get(Ref.of(obj)), filter(config_hash.is_config, objects)))
    fingerprints = _fingerprints(spec, objects, list(configs))
    return plan_set(
        ctx,
        [config_hash.with_hash(obj, fingerprints) for obj in objects],
        spec.safety,
        force_conflicts=spec.force_conflicts,
        coming=[spec.namespace],
        leave_alone=functools.partial(_is_create_only, spec),
    )


def _is_create_only(spec: DeploySpec, obj: Object) -> bool:
    return any(target.picks(obj) for target in spec.create_only)


def _fingerprints(spec: DeploySpec, objects: Sequence[Object], live: Sequence[Object]) -> dict[Ref, str]:
    present = {Ref.of(obj): obj for obj in live}
    found = {Ref.of(obj): (obj, present.get(Ref.of(obj), obj)) for obj in filter(config_hash.is_config, objects)}
    return {
        ref: config_hash.fingerprint(now if _is_create_only(spec, given) else given, now)
        for ref, (given, now) in found.items()
    }


def _rehashed(job: Rollout, ctx: Context, step: Step, applied: Sequence[Object]) -> Step:
    """A new Secret's UID, which salts the hash, is known only once the Secret exists."""
    if not config_hash.rolls(step.desired) or (step.live and _is_create_only(job.spec, step.desired)):
        return step
    desired = config_hash.with_hash(step.desired, _fingerprints(job.spec, job.objects, applied))
    return step if desired == step.desired else plan(ctx, desired, force_conflicts=step.force_conflicts)


def _write_inventory(job: Rollout, ctx: Context) -> None:
    """Before the objects, so that a killed run leaves nothing that a later one does not know of."""
    spec = job.spec
    if {*map(Ref.of, job.objects)} <= {*job.earlier}:
        return
    home = next(
        (s for s in job.plan.steps if NAMESPACE.matches(s.desired) and name_of(s.desired) == spec.namespace), None
    )
    if home and home.changes:
        commit(ctx, home)
    else:
        ensure_namespace(ctx, spec.namespace, spec.name)
    apply(ctx, _inventory(spec, job.objects, job.earlier), force_conflicts=True)


def _inventory(spec: DeploySpec, objects: Sequence[Object], others: Sequence[Ref]) -> Object:
    return inventory.stored_as(spec.name, spec.namespace, [*others, *map(Ref.of, objects)])
