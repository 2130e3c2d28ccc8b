"""Sends fewer requests at once while the API server is overloaded."""

from __future__ import annotations

import math
import threading

from .deadline import Deadline


class Throttle:
    """As in TCP: overload halves the limit, and each round of good replies raises it by one."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._limit = math.inf
        self._in_flight = 0
        self._reductions = 0

    def enter(self, deadline: Deadline, until: float) -> int:
        """Wait for a turn. Pass the result to `leave`."""
        deadline.block(self._try_to_enter, until)
        return self._reductions

    def leave(self, reductions_at_entry: int, *, overloaded: bool, succeeded: bool) -> None:
        with self._changed:
            # Requests that were sent together fail together, and count as one sign of overload.
            was_sent_under_this_limit = reductions_at_entry == self._reductions
            if overloaded and was_sent_under_this_limit:
                self._limit = max(1, min(self._limit, self._in_flight) / 2)
                self._reductions += 1
            elif succeeded and was_sent_under_this_limit:
                self._limit += 1 / self._limit
            self._in_flight -= 1
            self._changed.notify_all()

    def _try_to_enter(self, seconds: float) -> bool:
        with self._changed:
            has_room = self._changed.wait_for(lambda: self._in_flight + 1 <= self._limit, seconds)
            if has_room:
                self._in_flight += 1
            return has_room
