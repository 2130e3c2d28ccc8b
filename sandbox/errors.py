"""The sandbox's one error, and waiting that ends in it."""

from __future__ import annotations

import time
from collections.abc import Callable


class SandboxError(Exception):
    """A failure whose message is all the user needs."""


def until(what: str, done: Callable[[], object], timeout: float = 180) -> None:
    """Return once `done()` is true. A refused connection counts as "not yet"."""
    deadline = time.monotonic() + timeout
    while time.monotonic() < deadline:
        try:
            if done():
                return
        except OSError:
            pass
        time.sleep(0.1)
    raise SandboxError(f"Gave up after {timeout:.0f} s waiting for {what}.")
