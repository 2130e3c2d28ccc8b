"""Shows a local module's progress while it runs. Ansible itself shows nothing until a task ends."""

from __future__ import annotations

import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

POLL_SECONDS = 0.1


@contextmanager
def relayed(show: Callable[[str], None], folder: str) -> Iterator[str]:
    """Yields the path of a file. Each line that is appended to it goes to `show`."""
    done = threading.Event()
    with tempfile.NamedTemporaryFile(prefix="progress-", dir=folder) as file:

        def follow() -> None:
            pending, last_round = b"", False
            while not last_round:
                last_round = done.wait(POLL_SECONDS)
                *lines, pending = (pending + file.read()).split(b"\n")
                for line in lines:
                    show(line.decode(errors="replace"))

        thread = threading.Thread(target=follow, daemon=True)
        thread.start()
        try:
            yield file.name
        finally:
            done.set()
            thread.join()
