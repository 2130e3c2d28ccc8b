"""What a removal keeps, and why."""

from __future__ import annotations

from collections.abc import Sequence

from ..._base.objects import Ref
from ..._base.text import listing
from ..context import Context
from ..results import ItemResult
from .guard import Kept


def keep(ctx: Context, ref: Ref, why: str) -> None:
    ctx.result(ItemResult).leftovers.append({**ref.as_result(), "why": why})


def report_kept(ctx: Context, kept: Sequence[Kept]) -> None:
    """What stays for want of a permission is a warning too: the user did ask for it to go."""
    doubts: dict[str, list[Ref]] = {}
    for each in kept:
        keep(ctx, Ref.of(each.obj), each.why)
        if each.is_unknown:
            doubts.setdefault(each.why, []).append(Ref.of(each.obj))
    for why, refs in doubts.items():
        ctx.outcome.warn(f"Did not delete {listing(refs, 5)}, since {why}.")
