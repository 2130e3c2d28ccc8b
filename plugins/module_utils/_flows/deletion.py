"""Deleting objects."""

from __future__ import annotations

from collections.abc import Sequence

from .._rules.changes import Change
from .._rules.objects import Object, Ref, is_deleting
from .apply import past_webhooks
from .context import Context
from .gone import wait_until_gone


def delete(ctx: Context, objects: Sequence[Object], *, await_gone: bool = True) -> None:
    """Delete objects and wait out their finalizers, which we never strip."""

    def delete_one(obj: Object) -> None:
        if not is_deleting(obj):
            past_webhooks(ctx, lambda: ctx.cluster.delete(obj, dry_run=ctx.check_mode))
            ctx.record(Change(Ref.of(obj), obj, None))

    ctx.each(delete_one, objects)
    if await_gone and not ctx.check_mode:
        wait_until_gone(ctx, objects)
