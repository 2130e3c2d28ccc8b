"""operator_deploy with `state: present`."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from .._base.errors import BringupError, Problems, Reason, invalid
from .._base.kinds import CATALOG, CRD, DEPLOYMENT, NAMESPACE
from .._base.objects import Object, Ref, dig, is_deleting, name_of
from .._base.snapshot import ClusterSnapshot
from .._base.text import listing
from .._core.applying.apply import commit, prepare_with, with_namespace
from .._core.applying.namespaces import ensure_namespace, prepare_namespace
from .._core.applying.object_sets import StepSet, apply_set, is_blocked, prepare_set, with_namespaces
from .._core.applying.ordering import is_custom
from .._core.applying.projects import is_project
from .._core.applying.steps import ApplyOptions, Step
from .._core.check_mode import ProvidedLaterError, overridable
from .._core.context import Context, Lives
from .._core.criteria import with_patches
from .._core.deleting.protection import as_deleted
from .._core.follow_ups import check_follow_ups, run_follow_ups
from .._core.operators import CheckedOperators, NoOperators, is_operator
from .._core.readiness import jobs
from .._core.readiness.status import Status
from .._core.record_store import Stored
from .._core.waiting.ready import await_ready
from .._core.waves import refuse_bad_waves
from .._crd.definitions import prepare_crd_changes
from . import config_hash
from .absent import prune
from .inventory import Inventory
from .options import DeployOptions
from .owners import check_owners, set_owners
from .results import DeployResult
from .sequence import Sequencer, plan_provided
from .versions import mismatches, version_status


@dataclass(frozen=True)
class CheckedDeploy:
    options: DeployOptions
    objects: Sequence[Object]
    step_set: StepSet
    inventory: Stored[Inventory] | None  # A task without manifests has none.
    operators: CheckedOperators[Context]  # `step_set` is about the other objects.

    @property
    def refs(self) -> list[Ref]:
        return list(map(Ref.of, self.objects))


def check(options: DeployOptions, ctx: Context) -> CheckedDeploy:
    result = ctx.result(DeployResult)
    result.namespace, result.version = options.namespace, options.version or None
    result.findings, result.migrated, result.leftovers = [], [], []
    objects = [
        with_patches(obj, options.patches, options.namespace)
        for obj in with_namespaces(ctx, options.manifests, options.namespace)
    ]
    problems, planned, inventory = Problems(), StepSet((), ()), None
    for static_check in (_check_targets, _check_version, check_owners):
        with problems.catch():
            static_check(options, objects)
    with problems.catch():
        refuse_bad_waves(objects)
    operators: CheckedOperators[Context] = NoOperators()
    inventory_ref = Inventory.ref_for(options.name, options.namespace)
    refs = [Ref.of(obj) for obj in objects if not CRD.matches(obj)]  # `prepare_crd_changes` reads the CRDs.
    lives = ctx.read_ahead([*refs, inventory_ref] if objects else [])
    with problems.catch():
        check_follow_ups(ctx, options, options.namespace, objects, [inventory_ref])
    if objects:
        with problems.catch():
            inventory = Stored(Inventory(), options.name, options.namespace).read(ctx)
            if not {*map(Ref.of, objects)} <= {*inventory.record.objects}:
                inventory.prepare(ctx, objects=[*inventory.record.objects, *map(Ref.of, objects)])
                if not any(is_project(obj) and name_of(obj) == options.namespace for obj in objects):
                    prepare_namespace(ctx, options.namespace, options.name)
        with problems.catch():
            due = [obj for obj in objects if not _has_run(ctx, obj, inventory)]
            if any(is_operator(obj) or CATALOG.matches(obj) for obj in due):
                operators = ctx.hooks.operators.check(ctx, list(_for_olm(options, due, ctx)), options)
            planned = _prepare(options, due, lives, operators, ctx)
            with overridable(ctx):
                _refuse_new_random_values(options, planned, ctx)
    problems.raise_any()
    return CheckedDeploy(options, objects, planned, inventory, operators)


def run(rollout: CheckedDeploy, ctx: Context) -> None:
    options, inventory, applied = rollout.options, rollout.inventory, []
    if inventory:
        planned = _list_in_inventory(rollout, inventory, ctx)
        amend = functools.partial(_rehashed, rollout, ctx)
        applied = Sequencer(ctx, options, planned, rollout.operators, amend).apply(rollout.objects)
        rollout = _with_known_scopes(rollout, inventory, ctx)
    set_owners(ctx, options, rollout.objects)
    run_follow_ups(
        ctx,
        options,
        options.namespace,
        wait=options.wait,
        await_own=lambda: _await_own(rollout, applied, ctx),
        leaving=[Inventory.ref_for(options.name, options.namespace)],
    )
    if inventory and options.prune:
        # Only now: until the new objects are ready, the old ones may still be in use.
        kept = prune(ctx, options, inventory, rollout.objects)
        staying, dropped = [*kept, *rollout.refs], [ref for ref in kept if is_custom(ref.type)]
        is_same = {ref.identity for ref in inventory.record.objects} == {ref.identity for ref in staying}
        if not is_same or set(dropped) != set(inventory.record.dropped):
            inventory.save(ctx, objects=staying, dropped=dropped)


def _with_known_scopes(rollout: CheckedDeploy, inventory: Stored[Inventory], ctx: Context) -> CheckedDeploy:
    """An object of a kind that was not served yet got a namespace, which it may turn out not to have."""
    guessed = {step.ref for step in rollout.step_set.steps if isinstance(step.obstacle, ProvidedLaterError)}
    objects = [
        with_namespace(ctx, obj, rollout.options.namespace) if Ref.of(obj) in guessed else obj
        for obj in rollout.objects
    ]
    moved = {old: new for old, new in zip(rollout.refs, map(Ref.of, objects)) if old != new}
    if moved:
        inventory.save(ctx, objects=[moved.get(ref, ref) for ref in inventory.record.objects])
    return replace(rollout, objects=objects)


def _await_own(rollout: CheckedDeploy, applied: Sequence[Object], ctx: Context) -> None:
    options = rollout.options

    def as_last_written(obj: Object) -> Object:
        change = ctx.outcome.latest(Ref.of(obj))  # A patch may have changed it since it was applied.
        return change.after if change and change.after else obj

    def runs_version(obj: Object, snapshot: ClusterSnapshot) -> Status | None:
        return version_status(obj, snapshot, options.version, options.container)

    if options.wait:
        await_ready(ctx, list(map(as_last_written, applied)), options.readiness, also=runs_version)
    if rollout.inventory:
        _note_finished_jobs(rollout, rollout.inventory, ctx)


def _has_run(ctx: Context, obj: Object, inventory: Stored[Inventory] | None) -> bool:
    """Whether it is a Job that finished and removed itself, and so must not be created again."""
    finished = inventory.record.finished_jobs if inventory else {}
    if not jobs.removes_itself(obj) or finished.get(jobs.key(obj)) != jobs.digest(obj):
        return False
    live = ctx.cluster.get(Ref.of(obj))
    return live is None or is_deleting(live)


def _note_finished_jobs(rollout: CheckedDeploy, inventory: Stored[Inventory], ctx: Context) -> None:
    finished = {jobs.key(obj): jobs.digest(obj) for obj in rollout.objects if jobs.removes_itself(obj)}
    if not rollout.options.wait:  # Nobody has seen the new ones finish.
        finished = dict(finished.items() & inventory.record.finished_jobs.items())
    if finished != inventory.record.finished_jobs and ctx.outcome.changes:
        inventory.save(ctx, finished_jobs=finished)


def _check_targets(options: DeployOptions, objects: Sequence[Object]) -> None:
    options.readiness.refuse_idle_rules(list(map(Ref.of, objects)))
    for target in options.create_only:
        if not any(map(target.matches, objects)):
            # Going on would overwrite the very object that the user meant to protect.
            raise invalid(f"`create_only` names {target}, which is not among the manifests. Correct it.")


def _refuse_new_random_values(options: DeployOptions, planned: StepSet, ctx: Context) -> None:
    """kustomize keeps no release, so the cluster has the only copy of a password that a chart has drawn."""
    secrets = (each for each in options.manifests if each.random_keys)
    random_keys = {Ref.of(with_namespace(ctx, each.obj, options.namespace)): each.random_keys for each in secrets}
    problems = Problems()
    for step in planned.steps if random_keys and not options.allow_data_loss else ():
        old, new = (dig(each, "data", default={}) for each in (step.live, step.outcome))
        if lost := [key for key in random_keys.get(step.ref, ()) if old.get(key) and old[key] != new.get(key)]:
            message = (
                f"{step.ref} has the only copy of {listing(lost)}, which the kustomization's chart draws at random on "
                "each run. Give the chart the same value, or list the Secret in `create_only`. To replace it, set "
                "`allow_data_loss: true`."
            )
            problems.add(BringupError(Reason.DATA_LOSS, message))
    problems.raise_any()


def _check_version(options: DeployOptions, objects: Sequence[Object]) -> None:
    deployments = list(filter(DEPLOYMENT.matches, objects)) if options.version else []
    if found := [text for obj in deployments for text in mismatches(obj, [], options.version, options.container)]:
        raise BringupError(
            Reason.VERSION_MISMATCH,
            f"The manifests are not of version {options.version}: {listing(found)}. Correct them or `version`, or name "
            "the operator's container with `container`.",
        )


def _for_olm(options: DeployOptions, objects: Sequence[Object], ctx: Context) -> Iterator[Object]:
    """An operator that `create_only` leaves as it is still has to run."""
    for obj in objects:
        live = ctx.cluster.get(Ref.of(obj)) if _is_create_only(options, obj) else None
        if live is None:
            yield obj
        elif is_operator(live):
            yield ctx.hooks.operators.as_manifest(live)


def _prepare(
    options: DeployOptions,
    objects: Sequence[Object],
    lives: Lives,
    operators: CheckedOperators[Context],
    ctx: Context,
) -> StepSet:
    has_workloads = any(map(config_hash.rolls, objects))
    configs = {Ref.of(obj): obj for obj in objects if has_workloads and config_hash.is_config(obj)}
    unread = [ref for ref in configs if ref not in lives]
    lives = {**lives, **dict(zip(unread, ctx.each(ctx.cluster.get, unread)))}
    fingerprints = {ref: _fingerprint(options, obj, lives[ref] or obj) for ref, obj in configs.items()}
    objects = [config_hash.with_hash(obj, fingerprints) for obj in objects]
    apply_options = ApplyOptions(options.force_conflicts, options.safety)
    provided = plan_provided(
        ctx,
        objects,
        operators,
        lambda obj: replace(apply_options, create_only=_is_create_only(options, obj)),
        options.namespace,
    )
    planned_already = {*operators.refs, *(step.ref for step in provided)}
    planned = prepare_set(
        ctx,
        [obj for obj in objects if Ref.of(obj) not in planned_already],
        apply_options,
        prepare_crd_changes,
        coming=[options.namespace],
        create_only=functools.partial(_is_create_only, options),
        lives=lives,
    )
    return replace(planned, steps=[*planned.steps, *provided])


def _is_create_only(options: DeployOptions, obj: Object) -> bool:
    return any(target.matches(obj) for target in options.create_only)


def _fingerprint(options: DeployOptions, given: Object, live: Object) -> str:
    return config_hash.fingerprint(live if _is_create_only(options, given) else given, live)


def _rehashed(rollout: CheckedDeploy, ctx: Context, steps: Sequence[Step], applied: Mapping[Ref, Object]) -> list[Step]:
    """A workload's hash is of the configuration as it is now on the cluster.

    That differs from the check's where a Secret is new, since its UID salts the hash, and where a write was put off.
    """
    if not any(config_hash.rolls(step.desired) for step in steps):
        return list(steps)
    fingerprints = {}
    for config in (step for step in rollout.step_set.steps if config_hash.is_config(step.desired)):
        live = applied.get(config.ref) or config.live or config.desired
        is_written = config.ref in applied or not config.changes
        fingerprints[config.ref] = _fingerprint(rollout.options, config.desired if is_written else live, live)

    def rehash(step: Step) -> Step:
        desired = config_hash.with_hash(step.desired, fingerprints)
        if desired == step.desired or (step.live and step.options.create_only):
            return step
        if step.live is None and step.result:  # The server has no more to say about one hash than about another.
            sent, result = (config_hash.with_hash_of(desired, each) for each in (step.sent, step.result))
            return replace(step, desired=desired, sent=sent, result=result)
        return prepare_with(ctx, desired, step.options, obstacle=step.obstacle if is_blocked(step) else None)

    return ctx.each(rehash, steps)


def _list_in_inventory(rollout: CheckedDeploy, inventory: Stored[Inventory], ctx: Context) -> StepSet:
    """Before the objects, so that a killed run leaves nothing that a later one does not know of.

    Returns the steps for what is still to be written.
    """
    options, steps, listed = rollout.options, list(rollout.step_set.steps), set(inventory.record.objects)
    if listed.issuperset(rollout.refs) and not inventory.record.is_removed:
        return rollout.step_set
    home = next((step for step in steps if as_deleted(step.ref) == NAMESPACE.ref(options.namespace)), None)
    if home and home.changes:
        steps[steps.index(home)] = replace(home, live=commit(ctx, home), result=None, obstacle=None)
    else:
        ensure_namespace(ctx, options.namespace, options.name)
    refs = [*inventory.record.objects, *rollout.refs]
    if listed and is_blocked(inventory.prepare(ctx, objects=refs)):
        # A webhook on ConfigMaps is down. What the inventory lists already may be what brings it back.
        known = [step for step in steps if step.ref in listed and not step.obstacle]
        apply_set(ctx, StepSet((), known), wait=False, amend=functools.partial(_rehashed, rollout, ctx))
    inventory.save(ctx, objects=refs, is_removed=False)
    return replace(rollout.step_set, steps=steps)
