"""operator_deploy with `state: present`."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from .._base.errors import BringupError, Problems, Reason, invalid
from .._base.kinds import DEPLOYMENT, NAMESPACE
from .._base.objects import Object, Ref, is_deleting, name_of
from .._base.text import listing
from .._core.applying.apply import commit, plan_with
from .._core.applying.namespaces import ensure_namespace, plan_namespace
from .._core.applying.object_sets import SetPlan, apply_set, is_blocked, place_all, plan_set
from .._core.applying.patches import check_patches, run_patches
from .._core.applying.projects import is_project
from .._core.applying.steps import ApplyOptions, Step
from .._core.context import Context
from .._core.rules import jobs
from .._core.rules.protection import as_deleted
from .._core.waiting.ready import await_others, await_ready
from .._crd.definitions import plan_definitions
from .absent import prune
from .inventory import Inventory
from .options import DeployOptions
from .owners import check_owners, set_owners
from .results import DeployResult
from .rules import config_hash
from .rules.deployments import version_verdict
from .rules.images import mismatches


@dataclass(frozen=True)
class Rollout:
    spec: DeployOptions
    objects: Sequence[Object]
    plan: SetPlan
    inventory: Inventory | None  # A task without manifests has none.

    @property
    def refs(self) -> list[Ref]:
        return list(map(Ref.of, self.objects))


def check(spec: DeployOptions, ctx: Context) -> Rollout:
    result = ctx.result(DeployResult)
    result.namespace, result.version = spec.namespace, spec.version or None
    result.findings, result.migrated, result.leftovers = [], [], []
    objects = [patched(obj, spec) for obj in place_all(ctx, spec.manifests, spec.namespace)]
    problems, planned, inventory = Problems(), SetPlan((), ()), None
    for static_check in (_check_picks, _check_version, check_owners):
        with problems.catch():
            static_check(spec, objects)
    with problems.catch():
        check_patches(ctx, spec.patches, spec.namespace, spec.safety)
    if objects:
        with problems.catch():
            inventory = Inventory(ctx, spec)
            if not {*map(Ref.of, objects)} <= {*inventory.listed}:
                inventory.plan(ctx, [*inventory.listed, *map(Ref.of, objects)], inventory.finished_jobs)
                if not any(is_project(obj) and name_of(obj) == spec.namespace for obj in objects):
                    plan_namespace(ctx, spec.namespace, spec.name)
        with problems.catch():
            planned = _plan(spec, [obj for obj in objects if not _has_run(ctx, obj, inventory)], ctx)
    problems.raise_any()
    return Rollout(spec, objects, planned, inventory)


def run(job: Rollout, ctx: Context) -> None:
    spec, inventory, applied = job.spec, job.inventory, []
    if inventory:
        planned = _list_in_inventory(job, inventory, ctx)
        applied = apply_set(ctx, planned, wait=spec.wait, amend=functools.partial(_rehashed, job, ctx))
    set_owners(ctx, spec, job.objects)
    run_patches(ctx, spec.patches, spec.namespace, spec.safety)
    if spec.wait:
        # As last written: a patch may have changed an object since it was applied.
        latest = [change.after or obj if (change := ctx.outcome.latest(Ref.of(obj))) else obj for obj in applied]
        await_ready(
            ctx,
            latest,
            spec.readiness,
            also=lambda obj, view: version_verdict(obj, view, spec.version, spec.container),
        )
    if inventory:
        _note_finished_jobs(job, inventory, ctx)
    if spec.wait:
        await_others(ctx, spec.awaited, spec.namespace)
    if inventory and spec.prune:
        # Only now: until the new objects are ready, the old ones may still be in use.
        staying = [*prune(ctx, spec, inventory, job.refs), *job.refs]
        if {ref.identity for ref in inventory.listed} != {ref.identity for ref in staying}:
            inventory.save(ctx, staying, inventory.finished_jobs)


def _has_run(ctx: Context, obj: Object, inventory: Inventory | None) -> bool:
    """Whether it is a Job that finished and removed itself, and so must not be created again."""
    if not (inventory and jobs.removes_itself(obj)) or inventory.finished_jobs.get(jobs.key(obj)) != jobs.digest(obj):
        return False
    live = ctx.cluster.get(Ref.of(obj))
    return live is None or is_deleting(live)


def _note_finished_jobs(job: Rollout, inventory: Inventory, ctx: Context) -> None:
    finished = {jobs.key(obj): jobs.digest(obj) for obj in job.objects if jobs.removes_itself(obj)}
    if finished != inventory.finished_jobs and ctx.outcome.changes:
        inventory.save(ctx, inventory.listed, finished)


def patched(obj: Object, spec: DeployOptions) -> Object:
    """A patch to one of the set's own objects is applied with it, or the two would undo each other on every run."""
    for patch in spec.patches:
        if patch.target.picks(obj) and Ref.of(obj).namespace in ("", patch.target.namespace or spec.namespace):
            obj = patch.apply_to(obj)
    return obj


def _check_picks(spec: DeployOptions, objects: Sequence[Object]) -> None:
    spec.readiness.refuse_idle_rules(list(map(Ref.of, objects)))
    for target in spec.create_only:
        if not any(map(target.picks, objects)):
            # Going on would overwrite the very object that the user meant to protect.
            raise invalid(f"`create_only` names {target}, which is not among the manifests. Correct it.")


def _check_version(spec: DeployOptions, objects: Sequence[Object]) -> None:
    deployments = list(filter(DEPLOYMENT.matches, objects)) if spec.version else []
    if found := [text for obj in deployments for text in mismatches(obj, [], spec.version, spec.container)]:
        raise BringupError(
            Reason.VERSION_MISMATCH,
            f"The manifests are not of version {spec.version}: {listing(found)}. Correct them or `version`, or name "
            "the operator's container with `container`.",
        )


def _plan(spec: DeployOptions, objects: Sequence[Object], ctx: Context) -> SetPlan:
    configs = list(filter(config_hash.is_config, objects))
    lives = ctx.each(lambda obj: ctx.cluster.get(Ref.of(obj)), configs)
    fingerprints = {Ref.of(obj): _fingerprint(spec, obj, live or obj) for obj, live in zip(configs, lives)}
    return plan_set(
        ctx,
        [config_hash.with_hash(obj, fingerprints) for obj in objects],
        ApplyOptions(spec.force_conflicts, spec.safety),
        plan_definitions,
        coming=[spec.namespace],
        create_only=functools.partial(_is_create_only, spec),
    )


def _is_create_only(spec: DeployOptions, obj: Object) -> bool:
    return any(target.picks(obj) for target in spec.create_only)


def _fingerprint(spec: DeployOptions, given: Object, live: Object) -> str:
    return config_hash.fingerprint(live if _is_create_only(spec, given) else given, live)


def _rehashed(job: Rollout, ctx: Context, steps: Sequence[Step], applied: Mapping[Ref, Object]) -> list[Step]:
    """A workload's hash is of the configuration as it is now on the cluster.

    That differs from the plan where a Secret is new, since its UID salts the hash, and where a write was put off.
    """
    if not any(config_hash.rolls(step.desired) for step in steps):
        return list(steps)
    fingerprints = {}
    for config in (step for step in job.plan.steps if config_hash.is_config(step.desired)):
        live = applied.get(config.ref) or config.live or config.desired
        is_written = config.ref in applied or not config.changes
        fingerprints[config.ref] = _fingerprint(job.spec, config.desired if is_written else live, live)

    def rehash(step: Step) -> Step:
        desired = config_hash.with_hash(step.desired, fingerprints)
        if desired == step.desired or (step.live and step.options.create_only):
            return step
        return plan_with(ctx, desired, step.options, unless=step.obstacle if is_blocked(step) else None)

    return ctx.each(rehash, steps)


def _list_in_inventory(job: Rollout, inventory: Inventory, ctx: Context) -> SetPlan:
    """Before the objects, so that a killed run leaves nothing that a later one does not know of.

    Returns the plan for what is still to be written.
    """
    spec, steps, listed = job.spec, list(job.plan.steps), set(inventory.listed)
    if listed.issuperset(job.refs):
        return job.plan
    home = next((step for step in steps if as_deleted(step.ref) == NAMESPACE.ref(spec.namespace)), None)
    if home and home.changes:
        steps[steps.index(home)] = replace(home, live=commit(ctx, home), result=None, obstacle=None)
    else:
        ensure_namespace(ctx, spec.namespace, spec.name)
    refs = [*inventory.listed, *job.refs]
    if listed and is_blocked(inventory.plan(ctx, refs, inventory.finished_jobs)):
        # A webhook on ConfigMaps is down. What the inventory lists already may be what brings it back.
        known = [step for step in steps if step.ref in listed and not step.obstacle]
        apply_set(ctx, SetPlan((), known), wait=False, amend=functools.partial(_rehashed, job, ctx))
    inventory.save(ctx, refs, inventory.finished_jobs)
    return replace(job.plan, steps=steps)
