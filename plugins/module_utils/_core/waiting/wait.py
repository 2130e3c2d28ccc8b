"""The one wait: ask a rule about the cluster on each change and each second, until it is satisfied or gives up."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from enum import Enum, auto

from ..._base.errors import BringupError, Problems, Reason
from ..._base.snapshot import View
from ..context import Context
from ..rules.status import Action, History, State, Verdict, all_ready, worst
from .explain import explained

Judge = Callable[[View, History], Sequence[Verdict]]

TICK_SECONDS = 1
SETTLE_SECONDS = 0.02  # Lets a burst of events be judged once.
CHECK_MODE_PATIENCE = 30
MOST_NAMED = 5


class WithoutWaiting(Enum):
    """What a wait does in a mode that does not wait for controllers."""

    WARN = auto()  # Warn of what is not ready. Wait only to see whether a brief failure lasts.
    IGNORE = auto()  # Look once, and say nothing.
    WAIT = auto()  # Wait all the same, since it is for something that no write of ours brings about.


def wait(
    ctx: Context,
    judge: Judge,
    act: Callable[[Action], None] | None = None,
    *,
    see_all_out: bool = False,
    without_waiting: WithoutWaiting = WithoutWaiting.WARN,
) -> Sequence[Verdict]:
    """Return the verdicts once all are ready.

    `see_all_out` holds a failure back until every other subject has ended too.
    """
    history = History()
    said: dict[str, str] = {}
    act = act or (ctx.escort.act if ctx.escort else None)
    looking_only = not ctx.mode.waits and without_waiting is not WithoutWaiting.WAIT
    with ctx.view() as view:
        while True:
            ctx.budget.check()
            if trouble := view.trouble:
                # What we last saw proves nothing now, and the time in the dark must not use up any patience.
                history.since.clear()
                ctx.say(trouble)
                if ctx.budget.left <= 0:
                    raise BringupError(Reason.UNREACHABLE, f"{_gave_up(ctx)} {trouble.removeprefix('Retrying: ')}")
                view.pause(TICK_SECONDS)
                continue
            found = [*judge(view, history), *(ctx.escort.judge(view) if ctx.escort else ())]
            if looking_only and without_waiting is WithoutWaiting.IGNORE:
                return found
            verdicts = history.weigh(found, time.monotonic())
            _report(ctx, verdicts, said)
            if all_ready(verdicts):
                return verdicts
            failures = [verdict for verdict in verdicts if verdict.state is State.FAILED]
            pending = [verdict for verdict in verdicts if verdict.state is State.PROGRESSING]
            if failures and not (see_all_out and pending):
                _fail(ctx, failures)
            if looking_only and not any(v.state is State.FAILED and v.patience <= CHECK_MODE_PATIENCE for v in found):
                return _noted(ctx, found)
            due = [(v, v.action) for v in verdicts if v.action] if act and not looking_only else []
            if ctx.budget.left <= 0:
                if all_ready(found):
                    return found
                _fail(ctx, [*failures, *_timed_out(ctx, found, failures)])
            for verdict, action in due:
                history.took(verdict, action)
                if act:
                    act(action)
            if due:
                view.close()
            else:
                view.pause(min(TICK_SECONDS, ctx.budget.left))
                ctx.budget.pause(SETTLE_SECONDS)


def _report(ctx: Context, verdicts: Sequence[Verdict], said: dict[str, str]) -> None:
    """Say what is new. What was ready from the start is not worth a line."""
    for verdict in verdicts:
        is_news = verdict.state is not State.READY or verdict.subject in said
        if is_news and said.get(verdict.subject) != verdict.message:
            said[verdict.subject] = verdict.message
            ctx.say(_line(ctx, verdict))
    if not all_ready(verdicts):
        ctx.progress.dwell_on(ctx.label, _line(ctx, worst(verdicts)))


def _line(ctx: Context, verdict: Verdict) -> str:
    return ctx.secrets.scrub(verdict.message) if verdict.evidence else verdict.message


def _noted(ctx: Context, verdicts: Sequence[Verdict]) -> Sequence[Verdict]:
    for verdict in verdicts:
        if verdict.state is not State.READY:
            ctx.outcome.unhealthy.append(verdict.message)
            ctx.outcome.warn(f"Not ready now: {verdict.message}")
    return verdicts


def _timed_out(ctx: Context, found: Sequence[Verdict], failures: Sequence[Verdict]) -> list[Verdict]:
    late = [verdict for verdict in found if verdict.state is not State.READY and verdict not in failures]
    late.sort(key=lambda verdict: verdict.state is not State.FAILED)
    if not late:
        return []
    more = f" {len(late) - MOST_NAMED} more are not ready either." if len(late) > MOST_NAMED else ""
    message = f"{_gave_up(ctx)} {' '.join(verdict.message for verdict in late[:MOST_NAMED])}{more}"
    evidence = tuple(ref for verdict in late[:MOST_NAMED] for ref in verdict.evidence)
    return [Verdict(State.FAILED, "", message, Reason.TIMEOUT, evidence=evidence)]


def _gave_up(ctx: Context) -> str:
    return f"Gave up after {ctx.budget.seconds:g} s (`wait_timeout`)."


def _fail(ctx: Context, verdicts: Sequence[Verdict]) -> None:
    problems = Problems()
    for verdict in verdicts:
        problems.add(explained(ctx, verdict))
    problems.raise_any()
