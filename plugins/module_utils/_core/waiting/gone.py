"""Waiting for deleted objects to be gone."""

from __future__ import annotations

import time
from collections.abc import Sequence

from ..._base.errors import BringupError
from ..._base.objects import Object, Ref
from ..._base.snapshot import ClusterSnapshot
from ..context import Context
from ..predictions import is_check_mode
from ..readiness.status import Status, StatusHistory, ready, waiting
from ..readiness.terminating import still_going, still_there
from .ready import look_up
from .wait import MOST_NAMED, WithoutWaiting, wait

USUAL_SECONDS = 15  # Most deletions end within this time, finalizers included, and need no explanation.
LAST_SECONDS = 2  # Before the deadline, so that the error has the explanation.


def wait_until_gone(ctx: Context, objects: Sequence[Object], grace_period: float | None = None) -> None:
    """With `grace_period`, give up quietly after that many seconds."""
    uids = {Ref.of(obj): obj["metadata"]["uid"] for obj in objects}
    started = time.monotonic()

    def evaluate(snapshot: ClusterSnapshot, _history: StatusHistory) -> list[Status]:
        left = [
            obj for ref, obj in look_up(snapshot, list(uids)).items() if obj and obj["metadata"]["uid"] == uids[ref]
        ]
        if grace_period is not None:
            return [ready(Ref.of(obj), still_going(obj), grace_period) for obj in left]
        if time.monotonic() - started < USUAL_SECONDS and ctx.deadline.left > LAST_SECONDS:
            return [waiting(Ref.of(obj), still_going(obj)) for obj in left]
        return [
            waiting(Ref.of(obj), _explained(obj, snapshot) if number < MOST_NAMED else still_there(obj, None))
            for number, obj in enumerate(left)
        ]

    wait(ctx, evaluate, without_waiting=WithoutWaiting.IGNORE)
    if objects and not is_check_mode(ctx):
        ctx.cluster.forget()  # Earlier lists still have them, if they were gone at the first look.


def _explained(obj: Object, snapshot: ClusterSnapshot) -> str:
    try:
        return still_there(obj, snapshot)
    except BringupError:  # Such as a kind that went away as we listed it. The wait does not depend on the answer.
        return still_there(obj, None)
