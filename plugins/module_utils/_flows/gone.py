"""Waiting for deleted objects to be gone."""

from __future__ import annotations

from collections.abc import Sequence

from .._rules.objects import Object, Ref, dig
from .._rules.prose import listing
from .._rules.verdict import History, Verdict, ready, waiting
from .._rules.view import View
from .awaiting import look_up
from .context import Context
from .wait import wait


def wait_until_gone(ctx: Context, objects: Sequence[Object], patience: float | None = None) -> None:
    """With `patience`, give up quietly after that many seconds."""
    uids = {Ref.of(obj): obj["metadata"]["uid"] for obj in objects}

    def judge(view: View, _history: History) -> list[Verdict]:
        left = [obj for ref, obj in look_up(view, list(uids)).items() if obj and obj["metadata"]["uid"] == uids[ref]]
        if patience is not None:
            return [ready(Ref.of(obj), _lingering(obj), patience) for obj in left]
        return [waiting(Ref.of(obj), _lingering(obj)) for obj in left]

    wait(ctx, judge)


def _lingering(obj: Object) -> str:
    finalizers = dig(obj, "metadata", "finalizers")
    cause = f", held by the finalizer {listing(finalizers)}; check the controller that owns it" if finalizers else ""
    return f"{Ref.of(obj)} is still there{cause}."
