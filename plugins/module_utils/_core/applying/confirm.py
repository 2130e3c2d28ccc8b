"""The final check before a task reports success: what it wrote must still be there.

Runs take no lock, so that an unchanged run writes nothing and a killed run blocks no other. Instead, each write carries
the resourceVersion that was read, and this check finds writes that another run undid afterwards.
"""

from __future__ import annotations

from ..._base.errors import BringupError, Reason
from ..._base.findings import Code
from ..._base.objects import Object, Ref, annotations_of, labels_of
from ..._base.ownership import fields_held
from ..context import Context, Lives
from ..outcome import Expectation
from ..readiness.jobs import removes_itself
from .overwrites import was_overwritten

ADVICE = "Make sure that only one run manages it at a time, and run the task again."


def confirm(ctx: Context) -> None:
    if not ctx.progress.timeline:
        return  # The run neither wrote nor waited, so what it read is still current.
    expectations = dict(ctx.outcome.expectations())
    metadata = ctx.read_ahead(expectations, metadata_only=True)
    lives = ctx.read_ahead(ref for ref, now in metadata.items() if now and _has_changed(expectations[ref], now))
    ctx.each(lambda pair: _confirm(ctx, *pair, metadata, lives), expectations.items())


def _confirm(ctx: Context, ref: Ref, expected: Expectation, metadata: Lives, lives: Lives) -> None:
    try:
        message = _undone(ctx, ref, expected, metadata, lives)
    except BringupError as error:
        if error.reason not in (Reason.WEBHOOK_UNREACHABLE, Reason.FORBIDDEN):
            raise
        ctx.outcome.add_unverified(
            Code.DETAIL, f"Whether another run has changed {ref} since is unknown. {error.message}"
        )
        return
    if message:
        raise BringupError(Reason.CONCURRENT_RUN, message)


def _undone(ctx: Context, ref: Ref, expected: Expectation, metadata: Lives, lives: Lives) -> str:
    seen, now = expected.seen, metadata[ref] if ref in metadata else ctx.cluster.get(ref, metadata_only=True)
    if expected.is_met is None:
        is_back = now and now["metadata"]["uid"] != seen["metadata"]["uid"] and fields_held(now)
        return f"Another run created {ref} again after this one had deleted it. {ADVICE}" if is_back else ""
    if now is None:
        if expected.may_vanish or removes_itself(seen):
            return ""
        return f"Another run or a controller deleted {ref} after this run had applied it. {ADVICE}"
    live = (lives.get(ref) or ctx.cluster.get(ref)) if _has_changed(expected, now) else None
    if live and was_overwritten(seen, live) and not expected.is_met(live):
        return f"Another run changed {ref} after this one had applied it. {ADVICE}"
    return ""


def _has_changed(expected: Expectation, now: Object) -> bool:
    return expected.is_met is not None and _version(now) != _version(expected.seen)


def _version(obj: Object) -> object:
    """A value that changes with every write to the object, except a write to its status."""
    metadata = obj["metadata"]
    return (
        metadata["uid"],
        metadata.get("generation") or metadata["resourceVersion"],
        labels_of(obj),
        annotations_of(obj),
    )
