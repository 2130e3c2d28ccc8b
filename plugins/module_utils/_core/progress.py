"""What a task says while it works."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from typing import NamedTuple

from .._base.objects import Object
from .._base.redaction import Secrets

HEARTBEAT_SECONDS = 20


class Latest(NamedTuple):
    when: float
    message: str
    is_awaited: bool = False


class Progress:
    """A line for each change of state, and a heartbeat for each item that has been quiet."""

    def __init__(self, show: Callable[[str], None], secrets: Secrets | None = None) -> None:
        self._show, self._secrets = show, secrets or Secrets()
        self._lock = threading.RLock()
        self._last: dict[str, Latest] = {}
        self._has_begun = False
        self.started = time.monotonic()
        self.timeline: list[Object] = []

    @property
    def elapsed(self) -> float:
        return round(time.monotonic() - self.started, 2)

    def say(self, item: str, message: str) -> None:
        with self._lock:
            if item:
                self._last.pop("", None)  # The stack's own step is over, so the heartbeat must not repeat it.
            if item not in self._last or self._last[item].message != message:
                self._has_begun = True
                self._emit(item, message, Latest(self.elapsed, message))

    def set_heartbeat(self, item: str, message: str) -> None:
        """Have the heartbeat repeat `message`, which was said before and tells what is awaited."""
        with self._lock:
            if item in self._last:
                self._last[item] = Latest(self._last[item].when, message, is_awaited=True)

    def finish_item(self, item: str) -> None:
        with self._lock:
            self._last.pop(item, None)

    def beat_until(self, stop: threading.Event) -> None:
        while not stop.wait(1):
            with self._lock:
                for item, latest in (dict(self._last) or {"": Latest(self._quiet_since, "")}).items():
                    if self.elapsed - latest.when >= HEARTBEAT_SECONDS:
                        self._emit(item, self._heartbeat(latest), latest._replace(when=self.elapsed))

    def _heartbeat(self, latest: Latest) -> str:
        if latest.is_awaited:
            if latest.message.startswith("Waiting for "):
                return f"Still waiting for {latest.message.removeprefix('Waiting for ')}"
            return f"Still waiting: {latest.message}"
        if latest.message:
            return f"Still waiting for the current step to end. The last news was: {latest.message}"
        if self._has_begun:
            return "Still comparing the remaining objects with the cluster."
        return "Still reading the input and comparing it with the cluster."

    @property
    def _quiet_since(self) -> float:
        return float(self.timeline[-1]["elapsed"]) if self.timeline else 0

    def _emit(self, item: str, line: str, latest: Latest) -> None:
        line = " ".join(self._secrets.scrub(line).split())
        self._last[item] = latest
        self.timeline.append({"elapsed": self.elapsed, **({"item": item} if item else {}), "msg": line})
        self._show(f"[{self.elapsed:5.1f}s] {item}{': ' if item else ''}{line}")
