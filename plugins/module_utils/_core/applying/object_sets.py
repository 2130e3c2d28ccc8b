"""A set of manifests: checked whole before the first write, then applied in stages."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from ..._base.errors import CUT_OFF, BringupError, Problems, Reason, ignoring
from ..._base.kinds import API_SERVICE, CRD, NAMESPACE, SERVICE
from ..._base.objects import Kind, Object, Ref, dig, is_deleting, name_of
from ..._kube.responses import ApiError
from ..._manifests.reader import Manifest, distinct
from ..check_mode import refuse_obstacle
from ..context import Context, Lives
from ..criteria import Readiness
from ..readiness.status import State
from ..waiting.ready import MOST_WATCHED_BY_NAME, await_ready
from .apply import await_kind, commit, prepare_with, with_namespace
from .crd_names import crd_status, served_kinds
from .ordering import Stage, decides_admission, in_stages, token_account
from .plain_data import is_plain_data, refuse_bad_keys
from .projects import is_project
from .steps import ApplyOptions, Method, Step

FEWEST_FORESEEN = 10
RETRIES = 15
RETRY_SECONDS = 0.3

# Revises a stage's steps just before they are written, in the light of the objects that have been applied so far.
Amend = Callable[[Sequence[Step], Mapping[Ref, Object]], list[Step]]


class CrdStep(NamedTuple):
    step: Step
    write: Callable[[Context, Step], Object] = commit


# Takes the set's CRDs, and the Services that the set has.
PrepareCrds = Callable[[Context, Sequence[Object], ApplyOptions, Collection[Ref]], Sequence[CrdStep]]


@dataclass(frozen=True)
class StepSet:
    definitions: Sequence[CrdStep]
    steps: Sequence[Step]


class AdmissionPendingError(BringupError):
    """A refusal that another object of the set may lift, such as a raised quota or a changed policy."""


def with_namespaces(ctx: Context, manifests: Sequence[Manifest], namespace: str) -> list[Object]:
    crds = [manifest.obj for manifest in manifests if CRD.matches(manifest.obj)]
    scopes = {kind: crd["spec"].get("scope") != "Cluster" for crd in crds for kind in served_kinds(crd)}
    placed = [
        m._replace(obj=with_namespace(ctx, m.obj, namespace, namespaced=scopes.get(Ref.of(m.obj).type)))
        for m in manifests
    ]
    return [manifest.obj for manifest in distinct(placed)]


def prepare_set(
    ctx: Context,
    objects: Sequence[Object],
    options: ApplyOptions,
    prepare_crds: PrepareCrds,
    *,
    coming: Collection[str] = (),
    create_only: Callable[[Object], bool] = lambda obj: False,
    lives: Lives | None = None,
) -> StepSet:
    """Plan every object, and raise all problems together. `coming` are namespaces that the caller creates first."""
    problems = Problems()
    crds = [o for o in objects if CRD.matches(o) and not (create_only(o) and ctx.cluster.get(Ref.of(o)))]
    planned_crds = set(map(Ref.of, crds))
    others = [obj for obj in objects if Ref.of(obj) not in planned_crds]
    definitions: Sequence[CrdStep] = []
    changing = {kind for crd in crds for kind in served_kinds(crd)}
    with problems.catch():
        services = [Ref.of(obj) for obj in objects if SERVICE.matches(obj)]
        definitions = prepare_crds(ctx, crds, options, services)
        changing = {kind for d in definitions if d.step.changes for kind in served_kinds(d.step.desired)}
    steps: list[Step] = []
    with problems.catch():
        supplied = Supplied(objects, changing, coming)
        steps = prepare_steps(ctx, others, lambda obj: replace(options, create_only=create_only(obj)), supplied, lives)
    problems.raise_any()
    return StepSet(definitions, steps)


def prepare_steps(
    ctx: Context,
    objects: Sequence[Object],
    options_for: Callable[[Object], ApplyOptions],
    supplied: Supplied,
    lives: Lives | None = None,
) -> list[Step]:
    """The part of `prepare_set` that is the same for every kind, for a caller that prepares the set's CRDs itself.

    `lives` is what `Context.read_ahead` gave, if the caller has read them already.
    """
    known = ctx.read_ahead(map(Ref.of, objects)) if lives is None else lives
    foreseen = _foreseen_obstacles(ctx, objects, options_for, known)

    def prepare_one(obj: Object) -> Step | BringupError:
        return _or_error(lambda: _prepare(ctx, obj, options_for(obj), supplied, known, foreseen.get(Ref.of(obj))))

    planned = ctx.each(prepare_one, objects)
    changes = [step.desired for step in planned if isinstance(step, Step) and step.changes]
    problems, steps = Problems(), []
    for obj, step in zip(objects, planned):
        if isinstance(step, Step):
            steps.append(step)
        elif _is_admission_refusal(step) and any(decides_admission(each, Ref.of(obj)) for each in changes):
            obstacle = AdmissionPendingError(step.reason, step.message)
            steps.append(prepare_with(ctx, obj, options_for(obj), obstacle, known))
        else:
            problems.add(step)
    problems.raise_any()
    return steps


def _foreseen_obstacles(
    ctx: Context,
    objects: Sequence[Object],
    options_for: Callable[[Object], ApplyOptions],
    lives: Lives,
) -> dict[Ref, BringupError]:
    """For the objects whose dry run could only say that their namespace is missing.

    Before the server says so, it checks nothing but the user's permission and the types of the fields.
    """
    groups: dict[tuple[Kind, str], list[Object]] = {}
    for obj in objects:
        ref = Ref.of(obj)
        if ref in lives and lives[ref] is None and is_plain_data(obj):
            groups.setdefault((ref.type, ref.namespace), []).append(obj)

    def obstacle_of(group: Sequence[Object]) -> BringupError | None:
        ref = Ref.of(group[0])
        with ignoring(Reason.FORBIDDEN):
            step = _or_error(lambda: prepare_with(ctx, group[0], options_for(group[0]), lives=lives))
            if isinstance(step, Step) and _lacks_namespace(ref, step.obstacle):
                ctx.each(
                    lambda verb: ctx.cluster.require_permission(verb, ref.type, ref.namespace), ("create", "patch")
                )
                return step.obstacle
        return None

    large = [group for group in groups.values() if len(group) >= FEWEST_FORESEEN]
    return {Ref.of(obj): found for group, found in zip(large, ctx.each(obstacle_of, large)) if found for obj in group}


def _or_error(prepare_one: Callable[[], Step]) -> Step | BringupError:
    try:
        return prepare_one()
    except BringupError as error:
        if error.reason in CUT_OFF:
            raise
        return error


def _is_admission_refusal(error: BringupError) -> bool:
    return isinstance(error, ApiError) and error.reason is Reason.REJECTED and (error.is_denial or error.code == 403)


class Supplied:
    """What the set itself brings, and so need not be on the cluster when the set is checked."""

    def __init__(self, objects: Sequence[Object], changing: Collection[Kind], namespaces: Collection[str]) -> None:
        self.refs = set(map(Ref.of, objects))
        self.changing_kinds = changing
        self.namespaces = {*namespaces, *(name_of(o) for o in objects if NAMESPACE.matches(o) or is_project(o))}
        self.apis = {
            f"{dig(obj, 'spec', 'group')}/{dig(obj, 'spec', 'version')}" for obj in objects if API_SERVICE.matches(obj)
        }


def _prepare(
    ctx: Context,
    obj: Object,
    options: ApplyOptions,
    supplied: Supplied,
    lives: Lives,
    foreseen: BringupError | None,
) -> Step:
    ref = Ref.of(obj)
    if ref.type in supplied.changing_kinds:
        return prepare_with(ctx, obj, options, BringupError(Reason.UNKNOWN_KIND, "Its CRD is applied first."), lives)
    step = prepare_with(ctx, obj, options, foreseen, lives)
    obstacle = step.obstacle
    if obstacle is None or ref.api_version in supplied.apis:
        return step
    if _lacks_namespace(ref, obstacle):
        refuse_bad_keys(obj)
    error = _final_error(ctx, obj, obstacle, supplied)
    if error:
        refuse_obstacle(ctx, error)
    return step


def _final_error(ctx: Context, obj: Object, obstacle: BringupError, supplied: Supplied) -> BringupError | None:
    """The error to fail with if nothing in the set removes the obstacle."""
    ref = Ref.of(obj)
    if obstacle.reason is Reason.UNKNOWN_KIND:
        message = f"Cannot apply {ref}. {obstacle.message}"
        if other := ctx.cluster.served_as(ref.type):  # No earlier step would supply this one.
            raise BringupError(obstacle.reason, f"{message} The cluster has it as {other.api_version}.")
        return BringupError(obstacle.reason, message)
    if _lacks_namespace(ref, obstacle) and ref.namespace not in supplied.namespaces:
        message = (
            f"Cannot apply {ref}: the namespace {ref.namespace} does not exist. "
            "Add it to the manifests, or create it first."
        )
        return BringupError(Reason.NOT_FOUND, message)
    account = token_account(obj)
    if account and obstacle.reason is Reason.NOT_FOUND and account not in supplied.refs and account.name != "default":
        return obstacle
    return None


def _lacks_namespace(ref: Ref, obstacle: BringupError | None) -> bool:
    return isinstance(obstacle, ApiError) and obstacle.missing == ("namespaces", ref.namespace)


def apply_set(ctx: Context, planned: StepSet, *, wait: bool, amend: Amend | None = None) -> list[Object]:
    """Apply the set stage by stage. Returns the applied objects other than CRDs.

    What admission refuses for now is put off until the rest is written, since the rest may be what lets it in: the
    Deployment behind a webhook that is down, a raised quota, a changed policy.
    """
    writer = _Writer(ctx, amend)
    late = [d for d in planned.definitions if is_blocked(d.step)]
    late_kinds = {kind for definition in late for kind in served_kinds(definition.step.desired)}
    writer.deferred += [step for step in planned.steps if step.ref.type in late_kinds]
    steps = [step for step in planned.steps if step.ref.type not in late_kinds]
    first = [step for step in steps if ctx.hooks.stage_of(step.desired) is Stage.DEFINITIONS]
    later = [step for step in steps if ctx.hooks.stage_of(step.desired) is not Stage.DEFINITIONS]
    await_served = wait or len(planned.steps) > len(first)

    writer.write(first)
    _apply_crds(ctx, [d for d in planned.definitions if d not in late], await_served=await_served)
    writer.write(later)
    _apply_crds(ctx, late, await_served=await_served)
    writer.write_deferred()
    return list(writer.applied.values())


def is_blocked(step: Step) -> bool:
    """Whether admission refuses the step for now, or a webhook that it needs is down."""
    obstacle = step.obstacle
    if obstacle is None:
        return False
    return isinstance(obstacle, AdmissionPendingError) or obstacle.reason is Reason.WEBHOOK_UNREACHABLE


class _Writer:
    def __init__(self, ctx: Context, amend: Amend | None) -> None:
        self._ctx, self._amend = ctx, amend
        self._written: list[Step] = []
        self.applied: dict[Ref, Object] = {}
        self.deferred: list[Step] = []

    def write(self, steps: Sequence[Step]) -> None:
        for stage in in_stages(steps, self._stage_of):
            checked = self._ctx.each(self._checked_again, self._without_created(self._amended(stage)))
            due = [step for step in checked if not is_blocked(step)]
            self.deferred += [step for step in checked if is_blocked(step)]
            self._commit(due)

    def write_deferred(self) -> None:
        deferred, self.deferred = self.deferred, []
        if not deferred:
            return
        earlier = list(self._written)
        for stage in in_stages(deferred, self._stage_of):
            self._commit(self._amended(stage))
        # A workload that was written before its configuration has to roll once more.
        self._commit([new for old, new in zip(earlier, self._amended(earlier)) if new is not old])

    def _stage_of(self, step: Step) -> Stage:
        return self._ctx.hooks.stage_of(step.desired)

    def _amended(self, steps: Sequence[Step]) -> list[Step]:
        return self._amend(steps, self.applied) if self._amend else list(steps)

    def _without_created(self, steps: Sequence[Step]) -> list[Step]:
        """Create what only lacked its namespace. The task has begun to write, so a dry run would protect nothing."""

        def create(step: Step) -> Object | None:
            try:
                return commit(self._ctx, replace(step, method=Method.CREATE_UNCHECKED))
            except ApiError as error:
                if not error.is_temporary:
                    raise
                return None

        new = [s for s in steps if _lacks_namespace(s.ref, s.obstacle) and not (s.live or s.options.installer)]
        created = {step.ref: obj for step, obj in zip(new, self._ctx.each(create, new)) if obj}
        self.applied.update(created)
        self._written += [step for step in new if step.ref in created]
        return [step for step in steps if step.ref not in created]

    def _checked_again(self, step: Step) -> Step:
        """Plan a step with an obstacle again, since the writes so far may have removed it."""
        if not step.obstacle or step.obstacle.reason is Reason.UNKNOWN_KIND:
            return step
        try:
            return prepare_with(self._ctx, step.desired, step.options)
        except BringupError as error:
            if not (isinstance(step.obstacle, AdmissionPendingError) and _is_admission_refusal(error)):
                raise
            return step

    def _commit(self, steps: Sequence[Step]) -> None:
        results = self._ctx.each(lambda step: _commit(self._ctx, step), steps)
        self.applied.update(zip((step.ref for step in steps), results))
        self._written += steps


def _commit(ctx: Context, step: Step) -> Object:
    """Commit, with retries: just after a CRD, a quota or a policy has changed, the server still uses the old one."""
    awaits_admission = isinstance(step.obstacle, AdmissionPendingError)
    follows_crd = step.obstacle is not None and step.obstacle.reason is Reason.UNKNOWN_KIND
    if not (awaits_admission or follows_crd):
        return commit(ctx, step)
    for _attempt in range(RETRIES):
        try:
            return commit(ctx, step)
        except ApiError as error:
            if error.reason is not Reason.REJECTED or (error.is_denial and not awaits_admission):
                raise
            ctx.cluster.pause(RETRY_SECONDS)
    return commit(ctx, step)


def _apply_crds(ctx: Context, definitions: Sequence[CrdStep], *, await_served: bool) -> None:
    applied = ctx.each(lambda definition: definition.write(ctx, definition.step), definitions)
    if not await_served:
        return
    # Most are established by now. The rest are awaited a few at a time, since a wait for more would list all of the
    # cluster's CRDs, with their schemas.
    are_ready = ctx.each(lambda crd: _is_ready(crd) or _is_ready_now(ctx, crd), applied)
    pending = [crd for crd, is_ready in zip(applied, are_ready) if not is_ready]
    for start in range(0, len(pending), MOST_WATCHED_BY_NAME):
        await_ready(ctx, pending[start : start + MOST_WATCHED_BY_NAME], Readiness())
        ctx.cluster.forget()
    # Discovery follows Established by a moment, and the next task's client goes by discovery.
    changed = [crd for crd, definition in zip(applied, definitions) if definition.step.changes]
    for kind in (kind for crd in changed for kind in served_kinds(crd)):
        await_kind(ctx, kind.ref(""))


def _is_ready_now(ctx: Context, crd: Object) -> bool:
    live = ctx.cluster.get(Ref.of(crd))
    ctx.cluster.forget()  # Or the task would hold a second copy of every schema, which doubles its memory.
    return _is_ready(live)


def _is_ready(crd: Object | None) -> bool:
    return crd is not None and not is_deleting(crd) and crd_status(crd).state is State.READY
