"""Starts each item the moment that its own needs are ready."""

from __future__ import annotations

import queue
import threading
import time
from collections.abc import Callable, Mapping, Sequence

from .._base.errors import BringupError, Reason
from .._core.context import WAKE_SECONDS, Context
from .._core.predictions import is_check_mode
from .._core.waiting.wait import running_items
from .graph import Graph, upstream
from .item import StackItem
from .left_out import require_health
from .report import item_status, item_summary
from .triggers import Triggers


def check_items(items: Sequence[StackItem], ctx: Context, workers: int) -> None:
    """Check items that are due at the same time, kind by kind. Each one's problems end up in its own `error`."""
    groups = dict.fromkeys(item.group for item in items)
    ctx.each(lambda group: group.check([item for item in items if item.group is group], ctx, workers), groups)
    ctx.each(StackItem.end_check, items, workers)
    for item in items:
        ctx.progress.finish_item(item.name)


def is_cut_off(item: StackItem) -> bool:
    return item.error is not None and item.error.reason in (Reason.UNREACHABLE, Reason.INTERRUPTED)


def _may_have_changed(item: StackItem, ctx: Context) -> bool:
    """Whether what runs may differ from what ran at the start: by a write, or while the run waited for a controller."""
    if is_check_mode(ctx) or not item.is_observed or is_cut_off(item):
        return False
    has_moved = item.outcome.result.as_dict().get("version") not in (None, item.before.version)
    return bool(item.outcome.changes or item.error) or has_moved or item.before.healthy is False


class Scheduler:
    """All bookkeeping happens on the calling thread. Workers only send it what to do next."""

    def __init__(
        self,
        items: Mapping[str, StackItem],
        graph: Graph,
        parallelism: int,
        ctx: Context,
        triggers: Triggers,
        *,
        keeps_going: bool = False,
    ) -> None:
        """With `keeps_going`, an item runs even if one that it needs has failed."""
        self._triggers, self._keeps_going = triggers, keeps_going
        self._items, self._parallelism, self._ctx = items, parallelism, ctx
        self._graph = {name: list(needs) for name, needs in graph.items()}
        self._waiting = dict(items)
        self._due: list[StackItem] = []
        self._running = self._in_flight = 0
        self._under_way = running_items(ctx)
        self._done: set[str] = set()
        self._failed: list[str] = []
        self._inbox: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()

    def run(self) -> None:
        while True:
            self._release()
            while self._due and self._running < self._parallelism:
                self._start(self._due.pop(0))
            if not self._in_flight:
                return
            try:
                then = self._inbox.get(timeout=WAKE_SECONDS)
            except queue.Empty:
                continue
            then()
            self._in_flight -= 1

    def _release(self) -> None:
        """Take the items whose needs are ready. Some go to a joint check first; the others are due."""
        ready = [item for item in self._waiting.values() if self._is_ready(item)]
        unchecked = []
        for item in ready:
            if item.is_left_out or not self._triggers.is_due(item):
                self._pass_over(item)
                continue
            item.after_changes = any(self._items[name].outcome.changes for name in upstream(self._graph, item.name))
            if item.group.checks_together and item.plan is None and not item.error:
                unchecked.append(self._waiting.pop(item.name))
                continue
            self._add_needs_from_check(item)
            if self._is_ready(item):
                item.is_due = True
                self._due.append(self._waiting.pop(item.name))
        self._skip_dependants_of_failures()
        if unchecked:
            self._under_way.names.update(item.name for item in unchecked)
            self._spawn(
                lambda: check_items(unchecked, self._ctx, self._parallelism), lambda: self._take_back(unchecked)
            )

    def _pass_over(self, item: StackItem) -> None:
        """It ends without having started, once it is healthy."""
        del self._waiting[item.name]
        item.is_passed_over = not item.is_left_out
        instead = require_health if item.is_left_out else self._triggers.pass_over
        self._under_way.names.add(item.name)  # An item that needs it is yet to run.
        self._spawn(lambda: instead(item), lambda: self._end(item))

    def _is_ready(self, item: StackItem) -> bool:
        return self._done.issuperset(self._graph[item.name])

    def _take_back(self, items: Sequence[StackItem]) -> None:
        self._ctx.deadline.check()  # A check that was called off has left neither a plan nor an error.
        for item in items:
            self._under_way.end(item.name, (), time.monotonic())
        self._waiting.update((item.name, item) for item in items)

    def _add_needs_from_check(self, item: StackItem) -> None:
        """Add the order that a check has found. An item that waited while running would use up `parallelism`."""
        for other in (other for other in self._items.values() if item.plan and item.plan.must_follow(other.options)):
            if item.name in upstream(self._graph, other.name):
                message = (
                    f"What {other.name} installed requires what {item.name} installed, and has to change first, "
                    f"but {other.name} waits for {item.name}. Correct their `needs`; if the two require each other, "
                    "remove one by hand."
                )
                item.fail(BringupError(Reason.STILL_NEEDED, message))
                return
            if other.name not in self._graph[item.name]:
                self._graph[item.name].append(other.name)

    def _skip_dependants_of_failures(self) -> None:
        for item in list(self._waiting.values()) if self._failed else []:
            needs = upstream(self._graph, item.name)
            if cause := next((name for name in self._failed if name in needs), None):
                del self._waiting[item.name]
                item.error = None  # What its own check found no longer counts.
                item.fail(BringupError(Reason.NEED_FAILED, f"Skipped, since {cause} failed."))
                self._announce(item)

    def _start(self, item: StackItem) -> None:
        self._running += 1
        self._under_way.names.add(item.name)
        self._spawn(lambda: self._work(item), lambda: self._finish(item))

    def _work(self, item: StackItem) -> None:
        item.started = self._ctx.progress.elapsed
        item.run()
        if not item.error:
            with item.catching_errors():
                self._triggers.after_run(item)
        if _may_have_changed(item, self._ctx):
            item.after = item.observe()

    def _finish(self, item: StackItem) -> None:
        self._running -= 1
        self._end(item)

    def _end(self, item: StackItem) -> None:
        self._under_way.end(item.name, () if item.error else item.changes, time.monotonic())
        item.ended = self._ctx.progress.elapsed
        self._announce(item)
        if item.error and not self._keeps_going:
            self._failed.append(item.name)
        else:
            self._done.add(item.name)

    def _announce(self, item: StackItem) -> None:
        self._ctx.progress.say(item.name, f"{item_status(item)}. {item_summary(item)}")
        self._ctx.progress.finish_item(item.name)

    def _spawn(self, work: Callable[[], None], then: Callable[[], None]) -> None:
        def worker() -> None:
            try:
                work()
            finally:
                self._inbox.put(then)

        self._in_flight += 1
        threading.Thread(target=worker, daemon=True).start()
