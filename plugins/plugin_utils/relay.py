"""Shows a local module's progress while it runs. Ansible itself shows nothing until a task ends."""

from __future__ import annotations

import signal
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from types import FrameType

POLL_SECONDS = 0.1


@contextmanager
def relayed(show: Callable[[Sequence[str]], None], folder: str) -> Iterator[str]:
    """Yields the path of a file. The lines that are appended to it go to `show`, several at a time."""
    done, showing = threading.Event(), threading.RLock()
    with tempfile.NamedTemporaryFile(prefix="progress-", dir=folder) as file, _signals_wait_for(showing):

        def follow() -> None:
            # A signal that this thread received would not wake the main one, which runs the handlers.
            signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
            pending, last_round = b"", False
            while not last_round:
                last_round = done.wait(POLL_SECONDS)
                *lines, pending = (pending + file.read()).split(b"\n")
                if lines:
                    with showing:
                        show([line.decode(errors="replace") for line in lines])

        thread = threading.Thread(target=follow, daemon=True)
        thread.start()
        try:
            yield file.name
        finally:
            done.set()
            thread.join()


@contextmanager
def _signals_wait_for(lock: threading.RLock) -> Iterator[None]:
    """Handle SIGINT and SIGTERM only while holding `lock`.

    A worker that dies while it shows a line keeps Ansible's result queue locked, and ansible-playbook hangs.
    """
    handlers = {n: signal.getsignal(n) for n in (signal.SIGINT, signal.SIGTERM)}
    handlers = {n: handler for n, handler in handlers.items() if handler not in (signal.SIG_IGN, None)}

    def pass_on(number: int, frame: FrameType | None) -> None:
        with lock:
            if callable(handler := handlers[signal.Signals(number)]):
                handler(number, frame)
            else:
                signal.signal(number, handler)
                signal.raise_signal(number)

    for number in handlers:
        signal.signal(number, pass_on)
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
