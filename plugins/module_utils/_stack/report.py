"""The rows of a stack's report."""

from __future__ import annotations

from collections.abc import Sequence

from .._base.errors import Reason
from .._base.objects import Object
from .._base.text import counted, listing
from .._core.tasks import Item
from .options import StackEntry


def item_status(item: Item) -> str:
    if item.error:
        return "skipped" if item.error.reason is Reason.NEED_FAILED else "failed"
    if item.ended is None:
        return "skipped"
    return "changed" if item.outcome.changes else "ok"


def item_summary(item: Item) -> str:
    if item.error:
        return item.error.message
    if item.ended is None:
        return "Not started."
    if item.started is None:
        return f"Not run, since nothing changed in {listing(item.when_changed)}."
    ctx, sentences = item.context(), []
    if item.outcome.changes:
        changes = counted(len(item.outcome.changes), "change")
        sentences.append(f"{changes} due." if ctx.predicted_changes else f"{changes}.")
    sentences.append(item.kind.row_details(ctx).note)
    return " ".join(filter(None, [*sentences, *item.outcome.unhealthy]))


def report_row(entry: StackEntry, needs: Sequence[str], item: Item) -> Object:
    details = item.kind.row_details(item.context())
    has_run = item.started is not None and item.ended is not None
    return {
        "name": entry.name,
        "module": entry.kind.name if entry.kind else "",
        "needs": needs,
        "status": item_status(item),
        "version": details.version,
        "pending_upgrade": details.pending_upgrade,
        "healthy": item_status(item) in ("ok", "changed") and not item.outcome.unhealthy,
        "started": item.started,
        "elapsed": round((item.ended or 0) - (item.started or 0), 2) if has_run else 0,
        "reason": item.error.reason.value if item.error else None,
        "msg": item_summary(item),
    }
