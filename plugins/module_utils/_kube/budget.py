"""How long a piece of work may take, and how it is called off."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from .._rules.errors import interrupted


@dataclass(frozen=True)
class Budget:
    """The deadline bounds waits and retries. A request's first attempt is always made."""

    seconds: float
    started: float
    cancel: threading.Event
    say: Callable[[str], None]

    @property
    def left(self) -> float:
        return self.started + self.seconds - time.monotonic()

    def check(self) -> None:
        if self.cancel.is_set():
            raise interrupted()

    def pause(self, seconds: float) -> None:
        self.cancel.wait(max(0, min(seconds, self.left)))
        self.check()
