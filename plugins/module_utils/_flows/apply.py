"""The one apply: read, compare, and write only on drift. `plan` changes nothing; `commit` carries a plan out."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeVar

from .._kube.cluster import unknown_kind
from .._kube.responses import ApiError
from .._rules import exact, injected, ownership
from .._rules.changes import Change, content
from .._rules.crd.names import served_kinds
from .._rules.errors import BringupError, Reason
from .._rules.kinds import CRD, NAMESPACE
from .._rules.objects import Object, Ref, differences, dig, is_deleting, merged, without, without_empties
from .._rules.verdict import ready, waiting
from .context import Context
from .wait import wait

T = TypeVar("T")

ATTEMPTS = 10


@dataclass(frozen=True)
class Step:
    """What applying one object would do."""

    desired: Object
    live: Object | None
    result: Object | None  # The object afterwards; None if nothing would change.
    force_conflicts: bool
    force: bool = False
    replace_spec: bool = False
    obstacle: BringupError | None = None  # Why the server could not be asked yet. The result is then our guess.

    @property
    def ref(self) -> Ref:
        return Ref.of(self.desired)

    @property
    def changes(self) -> bool:
        return self.result is not None

    @property
    def outcome(self) -> Object:
        return self.result or self.live or self.desired


def placed(ctx: Context, obj: Object, namespace: str, *, namespaced: bool | None = None) -> Object:
    """`obj` with a namespace if its kind has one, and without one if not."""
    if namespaced is None:
        resource = ctx.cluster.resource(Ref.of(obj).type)
        namespaced = resource.namespaced if resource else True
    if not namespaced:
        return without(obj, "metadata", "namespace")
    return obj if obj["metadata"].get("namespace") else merged(obj, {"metadata": {"namespace": namespace}})


def plan(ctx: Context, desired: Object, *, force_conflicts: bool = False, unless: BringupError | None = None) -> Step:
    """`unless` is a reason why the server's opinion would be worthless now. It is then asked at `commit`."""
    ref = Ref.of(desired)
    earlier = ctx.outcome.latest(ref) if ctx.check_mode else None
    if earlier and earlier.before is None:
        return Step(desired, earlier.after, None, force_conflicts)
    if not ctx.cluster.resource(ref.type):
        return Step(
            desired, None, ownership.marked(desired), force_conflicts, obstacle=unless or unknown_kind(ref.type)
        )
    live = ctx.cluster.get(ref)
    if unless:
        guess = merged(live or {}, injected.beside(desired, live))
        return Step(desired, live, None if guess == live else guess, force_conflicts, obstacle=unless)
    return plan_over(ctx, desired, live, force_conflicts=force_conflicts)


def plan_over(ctx: Context, desired: Object, live: Object | None, *, force_conflicts: bool) -> Step:
    """As `plan`, for a caller that has just read the object."""
    sent = injected.beside(desired, live)
    guess = merged(content(live), sent) if live else sent
    step = Step(desired, live, guess, force_conflicts)
    if live and is_deleting(live):
        return replace(step, obstacle=BringupError(Reason.REJECTED, f"{step.ref} is being deleted."))
    if live and exact.applies_to(sent):
        if exact.is_unchanged(sent, live):
            return replace(step, result=None)
        if exact.leftovers(sent, live):
            step = _plan_replacement(step, sent, live)
    elif live and ownership.is_applied_already(sent, live):
        return replace(step, result=None)
    try:
        step = _rehearse(ctx, step, sent)
    except ApiError as error:
        if not error.may_pass:
            raise
        return replace(step, obstacle=error)
    return replace(step, result=None) if live and content(step.outcome) == content(live) else step


def _plan_replacement(step: Step, sent: Object, live: Object) -> Step:
    wanted = {**merged(content(live), {"metadata": sent["metadata"]}), "spec": exact.wanted_spec(sent, live)}
    if not step.force_conflicts:
        ownership.refuse_foreign(step.ref, ownership.conflicts_at(live, differences(content(live), wanted)))
    return replace(step, result=wanted, force=True, replace_spec=True)


def _rehearse(ctx: Context, step: Step, sent: Object) -> Step:
    if step.replace_spec:
        spec = _replace_spec(ctx, step, sent, dry_run=True)["spec"]
        return replace(step, result={**step.outcome, "spec": spec})
    try:
        return replace(step, result=ctx.cluster.apply(sent, force=False, dry_run=True))
    except ApiError as error:
        if not error.conflicts:
            raise
        conflicts = error.conflicts
    forced = ctx.cluster.apply(sent, force=True, dry_run=True)
    # A Go controller that updates an object writes its empty fields out, and so comes to hold whole lists.
    if step.live and without_empties(content(forced)) == without_empties(content(step.live)):
        return replace(step, result=step.live)
    if not step.force_conflicts:
        ownership.refuse_foreign(step.ref, conflicts)
    return replace(step, result=forced, force=True)


def _replace_spec(ctx: Context, step: Step, sent: Object, *, dry_run: bool) -> Object:
    live = step.live or {}
    guard = {"op": "replace", "path": "/metadata/resourceVersion", "value": live["metadata"]["resourceVersion"]}
    spec = {"op": "replace", "path": "/spec", "value": exact.wanted_spec(sent, live)}
    return ctx.cluster.patch(step.ref, [guard, spec], dry_run=dry_run)


def commit(ctx: Context, step: Step) -> Object:
    """Carry out a step, and return the object as it is now (in check mode, as it would be)."""
    if ctx.check_mode:
        if step.obstacle:
            _note_obstacle(ctx, step.ref, step.obstacle)
        if step.changes:
            ctx.record(Change(step.ref, step.live, step.result))
        return step.outcome
    if step.obstacle:
        step = _when_possible(ctx, step)
    for attempt in range(ATTEMPTS):
        if not step.changes:
            break
        try:
            return _write(ctx, step)
        except ApiError as error:
            # Someone wrote in between, or a CRD that was just established is not served everywhere yet.
            if error.code not in (404, 409) or attempt == ATTEMPTS - 1:
                raise
            ctx.budget.pause(0.1 * attempt)
            step = plan(ctx, step.desired, force_conflicts=step.force_conflicts)
    return step.outcome


def _note_obstacle(ctx: Context, ref: Ref, obstacle: BringupError) -> None:
    if isinstance(obstacle, ApiError) and obstacle.missing == ("namespaces", ref.namespace):
        cause, supplied = (
            f"The namespace {ref.namespace} does not exist yet.",
            bool(ctx.outcome.latest(NAMESPACE.ref(ref.namespace))),
        )
    else:
        crds = (change.after for change in ctx.outcome.task_changes if change.ref.type == CRD)
        cause, supplied = obstacle.message, any(crd and ref.type in served_kinds(crd) for crd in crds)
    ctx.outcome.unchecked(f"The server could not fully check {ref}. {cause}")
    if not supplied:
        ctx.outcome.warn(f"{cause} Check mode assumes that an earlier step sees to this.")


def apply(ctx: Context, desired: Object, *, force_conflicts: bool = False) -> Object:
    return commit(ctx, plan(ctx, desired, force_conflicts=force_conflicts))


def _write(ctx: Context, step: Step) -> Object:
    sent = injected.beside(step.desired, step.live)
    if step.replace_spec:
        # First, or the server would refuse a spec that keeps a conversion webhook with no strategy for it.
        ctx.outcome.record(Change(step.ref, step.live, _replace_spec(ctx, step, sent, dry_run=False)))
    after = past_webhooks(ctx, lambda: ctx.cluster.apply(sent, force=step.force))
    if step.live is None or content(after) != content(step.live):
        ctx.record(Change(step.ref, step.live, after))
    return after


def _when_possible(ctx: Context, step: Step) -> Step:
    """Plan again, now that what stood in the way may be gone."""
    ref = step.ref
    if step.live and is_deleting(step.live):
        uid = step.live["metadata"]["uid"]
        still = waiting(ref, f"{ref} is being deleted, and can be created again once it is gone.")
        wait(ctx, lambda view, _: [still] if dig(view.get(ref), "metadata", "uid") == uid else [])
    await_kind(ctx, ref)
    desired = placed(ctx, step.desired, ref.namespace or "default")
    return past_webhooks(ctx, lambda: _unobstructed(plan(ctx, desired, force_conflicts=step.force_conflicts)))


def _unobstructed(step: Step) -> Step:
    if step.obstacle and step.obstacle.reason is Reason.WEBHOOK_UNREACHABLE:
        raise step.obstacle
    return step


def await_kind(ctx: Context, ref: Ref) -> None:
    if ctx.cluster.resource(ref.type):
        return
    if not ref.type.group:
        raise unknown_kind(ref.type)  # No CRD can add to the core group.
    unserved = waiting(ref.type, f"The cluster does not serve {ref.kind} in {ref.api_version} yet.")
    served = ready(ref.type, f"The cluster serves {ref.kind}.")
    wait(ctx, lambda view, _: [served if ctx.cluster.resource(ref.type) else unserved])


def past_webhooks(ctx: Context, request: Callable[[], T]) -> T:
    """Repeat a request while a webhook cannot be reached. A webhook's denial is final."""
    while True:
        try:
            return request()
        except BringupError as error:
            if error.reason is not Reason.WEBHOOK_UNREACHABLE or ctx.budget.left <= 0:
                raise
            ctx.say(f"Retrying: {error.message}")
            ctx.budget.pause(1)
