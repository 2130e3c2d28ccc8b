"""What a removal keeps, and why."""

from __future__ import annotations

from .._rules.objects import Ref
from .context import Context

WITHOUT_PURGE = "only `purge: true` deletes it"


def keep(ctx: Context, ref: Ref, why: str) -> None:
    ctx.outcome.facts.setdefault("leftovers", []).append({**ref.as_result(), "why": why})
