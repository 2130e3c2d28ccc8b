"""Changes to part of an object."""

from __future__ import annotations

import random
from collections.abc import Callable
from dataclasses import replace

from .._base.changes import Change, has_same_content
from .._base.errors import Reason
from .._base.objects import Object, Ref, merge_patch, merged, same
from .._base.ownership import EDITOR
from .._kube.responses import ApiError
from .check_mode import missing_prerequisite
from .context import Context
from .deleting.writes import check_write
from .options import CrdSafety
from .webhooks import retry_while_webhook_down

# Setting an owner of a brand-new kind is refused until the server's admission plugin has learnt the kind.
NEW_KIND = "cannot find RESTMapping"


def edit(
    ctx: Context,
    ref: Ref,
    change: Callable[[Object], Object],
    *,
    status: bool = False,
    safety: CrdSafety | None = None,
    quiet: bool = False,
    manager: str = EDITOR,
) -> Object | None:
    """Patch the difference that `change` makes to the live object. None if there is no such object.

    A partial apply would drop what the full one set, so this is a merge patch, guarded by the version that we read.
    With `quiet` it gets no progress line: it is bookkeeping, or the caller has better words for it.
    """
    before_lost_reply: Object | None = None  # Set if a patch may have been applied, although it ended in an error.
    while True:
        live = ctx.cluster.get(ref)
        if live is None:
            return None
        ctx.secrets.learn(live)
        patch = merge_patch(live, change(live))
        if not patch:
            if before_lost_reply:
                ctx.record(Change(ref, before_lost_reply, live), quiet=quiet)
            return live
        ctx.secrets.learn(merged(live, patch))
        patch["metadata"] = {**patch.get("metadata", {}), "resourceVersion": live["metadata"]["resourceVersion"]}
        try:
            check_edit(ctx, live, merged(live, patch), safety)
            after = _send(ctx, live, patch, "status" if status else "", manager)
        except ApiError as error:
            if error.is_absent:
                return None
            if not (error.code == 409 or NEW_KIND in error.server_message) or error.is_denial or ctx.deadline.left <= 0:
                raise
            before_lost_reply = live if error.repeated else before_lost_reply
            ctx.cluster.pause(random.uniform(0, 0.1) if error.code == 409 else 0.5)
            continue
        if status or not has_same_content(after, live):
            ctx.record(Change(ref, live, after), quiet=quiet)
        return after


def check_edit(ctx: Context, live: Object, edited: Object, safety: CrdSafety | None) -> None:
    """A patch passes the same checks as a new manifest does. A user's patch has a `safety`."""
    if safety:
        check_write(ctx, live, edited, safety)
    check_change = ctx.hooks.rules_for(live).check_change
    if not check_change or same(live["spec"], edited.get("spec")):
        return
    patch = merge_patch({"spec": live["spec"]}, {"spec": edited.get("spec")})
    accepted = retry_while_webhook_down(ctx, lambda: ctx.cluster.patch(Ref.of(live), patch, dry_run=True))
    check_change(ctx, live, accepted, replace(safety or CrdSafety(), migrate_stored_versions=False))


def _send(ctx: Context, live: Object, patch: Object, subresource: str, manager: str) -> Object:
    try:
        return retry_while_webhook_down(
            ctx, lambda: ctx.cluster.patch(Ref.of(live), patch, subresource=subresource, manager=manager)
        )
    except ApiError as error:
        if error.reason is not Reason.WEBHOOK_UNREACHABLE and NEW_KIND not in error.server_message:
            raise
        missing_prerequisite(ctx, error)
        return dict(merged(live, patch))
