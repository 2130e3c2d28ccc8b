"""The one wait: ask a rule about the cluster on each change and each second, until it is satisfied or gives up."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from enum import Enum, auto

from ..._base.errors import BringupError, Problems, Reason
from ..._base.snapshot import ClusterSnapshot
from ..._kube.watches import LiveSnapshot
from ..context import Context
from ..predictions import is_check_mode
from ..readiness.status import Action, State, Status, StatusHistory, all_ready, worst
from .explain import explained
from .running_items import RunningItems

Evaluator = Callable[[ClusterSnapshot, StatusHistory], Sequence[Status]]

TICK_SECONDS = 1
SETTLE_SECONDS = 0.02  # Lets a burst of events be evaluated once.
REST_FACTOR = 10  # A wait for thousands of objects would otherwise keep a processor busy.
CHECK_MODE_SECONDS = 30
MOST_NAMED = 5


class WithoutWaiting(Enum):
    """What a wait does in a mode that does not wait for controllers."""

    WARN = auto()  # Warn of what is not ready. Wait only to see whether a brief failure lasts.
    IGNORE = auto()  # Look once, and say nothing.
    WAIT = auto()  # Wait all the same, since it is for something that no write of ours brings about.


def wait(
    ctx: Context,
    evaluate: Evaluator,
    act: Callable[[Action], None] | None = None,
    *,
    wait_for_all: bool = False,
    without_waiting: WithoutWaiting = WithoutWaiting.WARN,
) -> Sequence[Status]:
    """Return the statuses once all are ready.

    With `wait_for_all`, a failure is raised only when no other object is still progressing.
    """
    history = StatusHistory()
    said: dict[str, str] = {}
    act = act or (ctx.background_check.act if ctx.background_check else None)
    looking_only = is_check_mode(ctx) and without_waiting is not WithoutWaiting.WAIT
    with ctx.snapshot() as snapshot:
        while True:
            ctx.deadline.check()
            if snapshot.trouble:
                # What we last saw may be out of date, and an outage must not count towards any grace period.
                history.since.clear()
                _sit_out_outage(ctx, snapshot)
                continue
            processor_time = time.thread_time()
            found = list(evaluate(snapshot, history))
            if ctx.background_check:
                found += ctx.background_check.evaluate(snapshot)
            if looking_only and without_waiting is WithoutWaiting.IGNORE:
                return found
            if not looking_only:
                found = _with_patience(ctx, found)
            statuses = history.with_grace_periods(found, time.monotonic())
            _report(ctx, statuses, said)
            if all_ready(statuses):
                return statuses
            failures = [status for status in statuses if status.state is State.FAILED]
            pending = [status for status in statuses if status.state is State.PROGRESSING]
            if failures and not (wait_for_all and pending):
                _fail(ctx, failures)
            if looking_only and not any(map(_fails_soon, found)):
                return _warn_of_unready(ctx, found)
            due = [(status, status.action) for status in statuses if status.action] if act and not looking_only else []
            if ctx.deadline.left <= 0:
                if all_ready(found):
                    return found
                _fail(ctx, [*failures, *_timed_out(ctx, found, failures)])
            for status, action in due:
                history.took(status, action)
                if act:
                    act(action)
            if due:
                snapshot.close()
            else:
                rest = min(REST_FACTOR * (time.thread_time() - processor_time), TICK_SECONDS)
                snapshot.pause(min(TICK_SECONDS, ctx.deadline.left))
                ctx.cluster.pause(max(SETTLE_SECONDS, rest))


def running_items(ctx: Context) -> RunningItems:
    return ctx.cached(RunningItems, RunningItems)


def _with_patience(ctx: Context, statuses: Sequence[Status]) -> list[Status]:
    changes = ctx.outcome.changes if any(status.lacks_api for status in statuses) else ()
    return running_items(ctx).with_patience(ctx.label, statuses, changes, ctx.deadline.seconds, time.monotonic())


def _sit_out_outage(ctx: Context, snapshot: LiveSnapshot) -> None:
    if message := snapshot.trouble:
        ctx.say(message)
        if ctx.deadline.left <= 0:
            raise BringupError(Reason.UNREACHABLE, f"{_gave_up(ctx)} {message.removeprefix('Retrying: ')}")
        snapshot.pause(TICK_SECONDS)


def _fails_soon(status: Status) -> bool:
    """Whether its grace period is short enough for check mode to wait and see."""
    return status.state is State.FAILED and status.grace_period <= CHECK_MODE_SECONDS


def _report(ctx: Context, statuses: Sequence[Status], said: dict[str, str]) -> None:
    """Say what is new. What was ready from the start is not worth a line."""
    for status in statuses:
        is_news = status.state is not State.READY or status.subject in said
        if is_news and said.get(status.subject) != status.message:
            said[status.subject] = status.message
            ctx.say(_line(ctx, status))
    if not all_ready(statuses):
        ctx.progress.set_heartbeat(ctx.label, _line(ctx, worst(statuses)))


def _line(ctx: Context, status: Status) -> str:
    return ctx.secrets.scrub(status.message) if status.evidence else status.message


def _warn_of_unready(ctx: Context, statuses: Sequence[Status]) -> Sequence[Status]:
    for status in statuses:
        if status.state is not State.READY:
            ctx.outcome.unhealthy.append(status.message)
            ctx.outcome.warn(f"Not ready now: {status.message}")
    return statuses


def _timed_out(ctx: Context, found: Sequence[Status], failures: Sequence[Status]) -> list[Status]:
    late = [status for status in found if status.state is not State.READY and status not in failures]
    late.sort(key=lambda status: status.state is not State.FAILED)
    if not late:
        return []
    more = f" {len(late) - MOST_NAMED} more are not ready either." if len(late) > MOST_NAMED else ""
    message = f"{_gave_up(ctx)} {' '.join(status.message for status in late[:MOST_NAMED])}{more}"
    evidence = tuple(ref for status in late[:MOST_NAMED] for ref in status.evidence)
    return [Status(State.FAILED, "", message, Reason.TIMEOUT, evidence=evidence)]


def _gave_up(ctx: Context) -> str:
    return f"Gave up after {ctx.deadline.seconds:g} s (`wait_timeout`)."


def _fail(ctx: Context, statuses: Sequence[Status]) -> None:
    Problems(explained(ctx, status) for status in statuses).raise_any()
