"""Starts each item the moment that its own needs are ready."""

from __future__ import annotations

import queue
import threading
import time
from collections.abc import Callable, Mapping

from ..._rules.errors import BringupError, Reason
from ..._rules.graph import Graph, upstream
from ..context import WAKE_SECONDS, Context
from ..olm import install
from ..olm.preflight import Install
from .cohorts import check_all, installs, subscribe_together
from .items import Run

FRESH_SECONDS = 5


class Scheduler:
    """All bookkeeping happens on the calling thread. Workers only send it what to do next."""

    def __init__(self, runs: Mapping[str, Run], graph: Graph, parallelism: int, ctx: Context) -> None:
        self._runs, self._graph, self._parallelism, self._ctx = runs, graph, parallelism, ctx
        self._waiting = list(runs.values())
        self._due: list[Run] = []
        self._running = self._in_flight = 0
        self._done: set[str] = set()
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
        ready = [run for run in self._waiting if self._done.issuperset(self._graph[run.name])]
        self._waiting = [run for run in self._waiting if not self._done.issuperset(self._graph[run.name])]
        for run in ready:
            run.after_changes = any(self._runs[name].outcome.changes for name in upstream(self._graph, run.name))
        unchecked = [run for run in ready if installs(run) and run.job is None and not run.error]
        self._due += [run for run in ready if all(run is not other for other in unchecked)]
        if unchecked:
            self._spawn(lambda: check_all(unchecked, self._ctx, self._parallelism), lambda: self._due.extend(unchecked))

    def _start(self, run: Run) -> None:
        self._running += 1
        self._spawn(lambda: self._work(run), lambda: self._finish(run))

    def _work(self, run: Run) -> None:
        run.started, ctx = self._ctx.progress.elapsed, run.context()
        with run.guarded():
            if run.error:
                return
            if isinstance(run.job, Install):
                subscribe_together(run, self._runs.values(), ctx)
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
        if not run.error:
            self._done.add(run.name)
            return
        for dependant in [other for other in self._waiting if run.name in upstream(self._graph, other.name)]:
            self._waiting = [other for other in self._waiting if other is not dependant]
            dependant.error = BringupError(Reason.NEED_FAILED, f"Skipped, since {run.name} failed.")
            self._announce(dependant)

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
