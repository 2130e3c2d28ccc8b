"""Deleting objects. Nothing is deleted but what the guard has allowed."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ..._base.changes import Change
from ..._base.errors import BringupError, Reason
from ..._base.findings import Code
from ..._base.kinds import NAMESPACE
from ..._base.objects import Object, Ref, is_deleting, without_owner
from ..._base.owner_references import also_owned_by
from ..._base.text import listing
from ..context import Context
from ..edit import edit
from ..outcome import Expectation
from ..waiting.gone import wait_until_gone
from ..webhooks import retry_while_webhook_down
from .dependents import Dependent
from .guard import Review, review
from .leftovers import report_kept
from .protection import DeletionRequest


def delete(ctx: Context, objects: Sequence[Object], *, await_gone: bool = True, purge: bool = False) -> None:
    """Delete what the task itself is about: the object that it names, or its own bookkeeping."""
    reviewed = review(ctx, objects, DeletionRequest(purge, is_subject=True))
    report_kept(ctx, reviewed.kept)
    delete_allowed(ctx, reviewed, await_gone=await_gone)


def review_or_refuse(
    ctx: Context, objects: Sequence[Object], request: DeletionRequest, refusal: str, *, recreating: bool = False
) -> Review:
    """For objects that the task cannot leave. `refusal` begins the error if one of them has to stay. Writes nothing."""
    reviewed = review(ctx, objects, request, recreating=recreating)
    for kept in reviewed.kept:
        message = f"{refusal}: {Ref.of(kept.obj)} has to stay, since {kept.why}."
        raise BringupError(kept.read_failure or Reason.STILL_NEEDED, message)
    return reviewed


def release_dependents(ctx: Context, reviewed: Review, only: Callable[[Object], bool] = lambda obj: True) -> None:
    """Make what has to stay safe from the garbage collector, whoever then deletes the reviewed objects."""
    due = [each for each in reviewed.to_release if only(each.owner)]
    ctx.each(lambda each: _release(ctx, each), due)
    released = {Ref.of(each.obj) for each in due}
    report_kept(ctx, [each for each in reviewed.owned_data if Ref.of(each.obj) in released])


def delete_to_recreate(ctx: Context, obj: Object) -> None:
    reviewed = review(ctx, [obj], DeletionRequest(is_subject=True), recreating=True)
    for kept in reviewed.kept:
        message = f"{Ref.of(obj)} has to be replaced to change an immutable field, but {kept.why}. Delete it yourself."
        raise BringupError(Reason.REJECTED, message)
    delete_allowed(ctx, reviewed)


def delete_allowed(
    ctx: Context, reviewed: Review, only: Callable[[Object], bool] = lambda obj: True, *, await_gone: bool = True
) -> None:
    """Delete objects and wait out their finalizers, which we never strip."""
    objects = list(filter(only, reviewed.allowed))
    release_dependents(ctx, reviewed, only)
    if orphaning := [ref for ref in map(Ref.of, objects) if ref in reviewed.to_orphan]:
        said = f"Anything owned by {listing(orphaning, 3)} stays, since this user may not list all that could be data."
        ctx.outcome.add_unverified(Code.LEFTOVERS, said)
    ctx.each(lambda obj: _delete(ctx, obj, orphan=Ref.of(obj) in reviewed.to_orphan), objects)
    if await_gone:
        wait_until_gone(ctx, objects)


def delete_without_dependents(ctx: Context, obj: Object) -> None:
    """The garbage collector takes nothing with it. Does not wait."""
    review_or_refuse(ctx, [obj], DeletionRequest(purge=True, is_subject=True), "Nothing was deleted")
    _delete(ctx, obj, orphan=True)


def _release(ctx: Context, dependent: Dependent) -> None:
    """A controller may put its reference back. The garbage collector still spares an object that has a second owner."""
    ref = Ref.of(dependent.obj)
    home = None if dependent.can_be_released else ctx.cluster.get(NAMESPACE.ref(ref.namespace or "kube-system"))

    def released(live: Object) -> Object:
        free = without_owner(live, dependent.reference["uid"])
        return also_owned_by(free, home) if home else free

    edit(ctx, ref, released)
    ctx.outcome.protected.add(ref)


def _delete(ctx: Context, obj: Object, *, orphan: bool = False) -> None:
    if not is_deleting(obj):
        retry_while_webhook_down(ctx, lambda: ctx.cluster.delete(obj, orphan=orphan))
        ctx.record(Change(Ref.of(obj), obj, None))
    ctx.outcome.expect(Ref.of(obj), Expectation(obj, None))
