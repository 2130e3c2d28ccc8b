"""How long a piece of work may take, and how it is cancelled."""

from __future__ import annotations

import concurrent.futures
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import TypeVar

from .._base.errors import BringupError, Reason, interrupted

T = TypeVar("T")

# Requests may run this long past the deadline, so that a failure can still read events and logs.
GRACE_SECONDS = 5
# A `wait_timeout` of 0 or 1 means "do not wait", and the task must still make its requests. So during its first
# minute, work goes on past the grace period for as long as each request is answered promptly.
SHORT_TASK_SECONDS = 60
PROMPT_SECONDS = 2
WAKE_SECONDS = 0.2  # A blocked thread wakes this often, to notice a signal or that the task was cancelled.


class OutOfTimeError(Exception):
    """A call that blocks did not return in the time that it was given."""


@dataclass(frozen=True)
class Deadline:
    """Waits and retries end at the deadline. A request, and all that it blocks on, ends at `cutoff`."""

    seconds: float
    started: float
    cancel: threading.Event
    say: Callable[[str], None]
    _overrun: threading.Event = field(default_factory=threading.Event, init=False)

    @property
    def left(self) -> float:
        return self.started + self.seconds - time.monotonic()

    def cutoff(self) -> float:
        """The `time.monotonic()` by which a request that starts now must have ended."""
        end_of_grace = self.started + self.seconds + GRACE_SECONDS
        if self._overrun.is_set():
            return end_of_grace
        return max(end_of_grace, min(time.monotonic() + PROMPT_SECONDS, self.started + SHORT_TASK_SECONDS))

    def for_one_attempt(self) -> Deadline:
        """One that is over already, so that a request gets the grace period and no retry."""
        return replace(self, seconds=0, started=time.monotonic())

    def check(self) -> None:
        if self.cancel.is_set():
            raise interrupted()

    def pause(self, seconds: float) -> None:
        self.cancel.wait(max(0, min(seconds, self.left)))
        self.check()

    def block(self, attempt: Callable[[float], bool], until: float) -> None:
        """Call `attempt`, with the seconds for which it may block, until it returns True or the time is up."""
        while (seconds := until - time.monotonic()) > 0:
            if attempt(min(seconds, WAKE_SECONDS)):
                return
            self.check()
        if self.left <= -GRACE_SECONDS:
            self._overrun.set()
        raise OutOfTimeError

    def call(self, work: Callable[[], T], until: float) -> T:
        """Run `work` in a thread, and abandon the thread if it has not ended at `until`."""
        result: concurrent.futures.Future[T] = concurrent.futures.Future()
        done = threading.Event()

        def run() -> None:
            try:
                result.set_result(work())
            except Exception as error:
                result.set_exception(error)
            done.set()

        if time.monotonic() < until:
            threading.Thread(target=run, daemon=True).start()
        self.block(done.wait, until)
        return result.result()

    @contextmanager
    def holding(self, lock: threading.Lock, awaited: str) -> Iterator[None]:
        """Hold a lock that is shared with work whose deadline may be later, such as another item of a stack."""
        try:
            if not lock.acquire(blocking=False):
                self.block(lambda seconds: lock.acquire(timeout=seconds), self.cutoff())
        except OutOfTimeError:
            raise BringupError(Reason.UNREACHABLE, f"{self.gave_up} There is still no answer from {awaited}.") from None
        try:
            yield
        finally:
            lock.release()

    @property
    def gave_up(self) -> str:
        return f"Gave up after {self.seconds:g} s (`wait_timeout`)."
