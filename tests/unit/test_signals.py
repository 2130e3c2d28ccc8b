"""Any thread may receive a signal, but only the main one runs the handler, and only while it is awake."""

import signal
import threading
import time
from types import SimpleNamespace

import pytest

from plugins.module_utils._core.context import Context
from plugins.module_utils._stack.scheduler import Scheduler


def wait_for_helpers(work):
    ctx = Context(SimpleNamespace(deadline=SimpleNamespace(cancel=threading.Event())), None, None, None, False)
    both = threading.Barrier(2)

    def turn(_item):
        both.wait()
        if threading.current_thread() is not threading.main_thread():
            work()

    ctx.each(turn, range(2))


def wait_for_items(work):
    scheduler = Scheduler({}, {}, 1, Context(None, None, None, None, None), None)
    scheduler._spawn(work, lambda: None)
    scheduler.run()


@pytest.mark.parametrize("wait", [wait_for_helpers, wait_for_items])
def test_a_signal_that_a_worker_receives_ends_the_wait_for_it(wait):
    released, finished = threading.Event(), threading.Event()

    def work():
        time.sleep(0.2)  # Lets the main thread fall asleep.
        signal.raise_signal(signal.SIGUSR1)
        released.wait(20)
        finished.set()

    previous = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            wait(work)
        assert not finished.is_set()
    finally:
        released.set()
        signal.signal(signal.SIGUSR1, previous)
