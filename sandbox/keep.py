"""Keep one of OLM's operators running. They exit by design at first start and when the API server goes away."""

from __future__ import annotations

import contextlib
import socket
import subprocess
import sys
import time

HEALTH_PORT = 8080
START_SECONDS = 20


def keep(command: list[str]) -> None:
    while True:
        # The operator opens its health port on every interface unless it is taken, so take it while it starts.
        with contextlib.ExitStack() as held:
            with contextlib.suppress(OSError):
                held.enter_context(socket.create_server(("127.0.0.1", HEALTH_PORT), reuse_port=True))
            process = subprocess.Popen(command)
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(START_SECONDS)
        process.wait()
        time.sleep(1)


if __name__ == "__main__":
    keep(sys.argv[1:])
