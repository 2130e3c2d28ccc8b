import signal
import threading
import time
from pathlib import Path

import pytest

from plugins.plugin_utils.relay import relayed


def test_the_relay_leaves_signals_to_the_main_thread(tmp_path):
    masks = []
    with relayed(lambda _line: masks.append(signal.pthread_sigmask(signal.SIG_BLOCK, [])), tmp_path) as path:
        Path(path).write_text("line\n")
    assert masks[0] >= {signal.SIGINT, signal.SIGTERM, signal.SIGALRM}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_takes_effect_after_the_line_that_is_being_shown(tmp_path, number):
    events, begun = [], threading.Event()

    def show(lines):
        begun.set()
        time.sleep(0.2)
        events.extend(lines)

    def handler(*_):
        events.append("signal")

    previous = signal.signal(number, handler)
    try:
        with relayed(show, tmp_path) as path:
            Path(path).write_text("line\n")
            assert begun.wait(20)
            signal.raise_signal(number)
    finally:
        left = signal.signal(number, previous)
    assert (events, left) == (["line", "signal"], handler)
