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
    """An object that stays because of a missing permission gets a warning too: the user did ask for it to go."""
    unknown: dict[str, list[Ref]] = {}
    for each in kept:
        keep(ctx, Ref.of(each.obj), each.why)
        if each.is_unknown:
            unknown.setdefault(each.why, []).append(Ref.of(each.obj))
    for why, refs in unknown.items():
        ctx.outcome.warn(f"Did not delete {listing(refs, 5)}, since {why}.")
