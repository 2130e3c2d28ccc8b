"""Starts each item the moment that its own needs are ready."""

from __future__ import annotations

import queue
import threading
import time
from collections.abc import Callable, Mapping, Sequence

from .._base.errors import BringupError, Reason
from .._core.context import WAKE_SECONDS, Context
from .._olm.v0 import install
from .._olm.v0.preflight import Install
from .._olm.v0.together import check_all, installs, removed_first, removes, subscribe_together
from .report import Run
from .rules.graph import Graph, upstream

FRESH_SECONDS = 5


class Scheduler:
    """All bookkeeping happens on the calling thread. Workers only send it what to do next."""

    def __init__(self, runs: Mapping[str, Run], graph: Graph, parallelism: int, ctx: Context) -> None:
        self._runs, self._parallelism, self._ctx = runs, parallelism, ctx
        self._graph = {name: list(needs) for name, needs in graph.items()}
        self._waiting = dict(runs)
        self._checked: list[Run] = []  # Due, running or ended. Workers read it, and it only ever grows.
        self._due: list[Run] = []
        self._running = self._in_flight = 0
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
        """Take the items whose needs are ready: operators go to their joint check first, the others are due."""
        ready = [run for run in self._waiting.values() if self._is_ready(run)]
        unchecked = []
        for run in ready:
            run.after_changes = any(self._runs[name].outcome.changes for name in upstream(self._graph, run.name))
            if (installs(run) or removes(run)) and run.job is None and not run.error:
                unchecked.append(self._waiting.pop(run.name))
                continue
            self._order_removal(run)
            if self._is_ready(run):
                self._checked.append(run)
                self._due.append(self._waiting.pop(run.name))
        self._skip_dependants_of_failures()
        if unchecked:
            self._spawn(lambda: check_all(unchecked, self._ctx, self._parallelism), lambda: self._take_back(unchecked))

    def _is_ready(self, run: Run) -> bool:
        return self._done.issuperset(self._graph[run.name])

    def _take_back(self, runs: Sequence[Run]) -> None:
        self._ctx.budget.check()  # A check that was called off has left neither a job nor an error.
        self._waiting.update((run.name, run) for run in runs)

    def _order_removal(self, run: Run) -> None:
        """An operator is removed after those that require it. Started earlier, it would hold a place that they need."""
        for other in removed_first(run, self._runs.values()):
            if run.name in upstream(self._graph, other.name):
                run.error = BringupError(
                    Reason.STILL_NEEDED,
                    f"The operator of {other.name} requires that of {run.name} and has to be removed first, but "
                    f"{other.name} waits for {run.name}. Correct their `needs`; if the two operators require each "
                    "other, delete one's Subscription and CSV by hand.",
                )
                return
            if other.name not in self._graph[run.name]:
                self._graph[run.name].append(other.name)

    def _skip_dependants_of_failures(self) -> None:
        for run in list(self._waiting.values()) if self._failed else []:
            needs = upstream(self._graph, run.name)
            if cause := next((name for name in self._failed if name in needs), None):
                del self._waiting[run.name]
                run.error = BringupError(Reason.NEED_FAILED, f"Skipped, since {cause} failed.")
                self._announce(run)

    def _start(self, run: Run) -> None:
        self._running += 1
        self._spawn(lambda: self._work(run), lambda: self._finish(run))

    def _work(self, run: Run) -> None:
        run.started, ctx = self._ctx.progress.elapsed, run.context()
        with run.guarded():
            if run.error:
                return
            if isinstance(run.job, Install):
                subscribe_together(run, list(self._checked), ctx)
                install.finish(run.job, ctx)
                return
            # What was checked before other items wrote may no longer hold.
            if run.job is None or (time.monotonic() - run.checked_at > FRESH_SECONDS and self._ctx.outcome.changes):
                run.check(ctx)
            run.run(ctx)

    def _finish(self, run: Run) -> None:
        self._running -= 1
        run.ended = self._ctx.progress.elapsed
        self._announce(run)
        if run.error:
            self._failed.append(run.name)
        else:
            self._done.add(run.name)

    def _announce(self, run: Run) -> None:
        self._ctx.progress.say(run.name, f"{run.status}. {run.summary}")
        self._ctx.progress.retire(run.name)

    def _spawn(self, work: Callable[[], None], then: Callable[[], None]) -> None:
        def worker() -> None:
            try:
                work()
            finally:
                self._inbox.put(then)

        self._in_flight += 1
        threading.Thread(target=worker, daemon=True).start()
