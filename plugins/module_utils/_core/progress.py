"""What a task says while it works."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable

from .._base.objects import Object
from .._base.redaction import Secrets

HEARTBEAT_SECONDS = 20


class Progress:
    """A line for each change of state, and a heartbeat for each item that has been quiet."""

    def __init__(self, show: Callable[[str], None], secrets: Secrets | None = None) -> None:
        self._show, self._secrets = show, secrets or Secrets()
        self._lock = threading.RLock()
        self._last: dict[str, tuple[float, str]] = {}
        self.started = time.monotonic()
        self.timeline: list[Object] = []

    @property
    def elapsed(self) -> float:
        return round(time.monotonic() - self.started, 2)

    def say(self, item: str, message: str) -> None:
        with self._lock:
            if self._last.get(item, (0, ""))[1] != message:
                self._emit(item, message, message)

    def set_heartbeat(self, item: str, message: str) -> None:
        """Have the heartbeat repeat `message`, which was said before, and not the latest line."""
        with self._lock:
            if item in self._last:
                self._last[item] = self._last[item][0], message

    def finish_item(self, item: str) -> None:
        with self._lock:
            self._last.pop(item, None)

    def beat_until(self, stop: threading.Event) -> None:
        while not stop.wait(1):
            with self._lock:
                latest = dict(self._last) or {"": (self._quiet_since, "")}
                for item, (when, message) in latest.items():
                    if self.elapsed - when >= HEARTBEAT_SECONDS:
                        self._emit(item, f"Still waiting: {message}" if message else "Still working.", message)

    @property
    def _quiet_since(self) -> float:
        return float(self.timeline[-1]["elapsed"]) if self.timeline else 0

    def _emit(self, item: str, line: str, state: str) -> None:
        line = " ".join(self._secrets.scrub(line).split())
        self._last[item] = self.elapsed, state
        self.timeline.append({"elapsed": self.elapsed, **({"item": item} if item else {}), "msg": line})
        self._show(f"[{self.elapsed:5.1f}s] {item}{': ' if item else ''}{line}")
