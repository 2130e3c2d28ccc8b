"""Lets one thread abort the HTTP request of another.

A socket's time-out starts anew with every byte, so it does not end a reply that trickles in.
"""

from __future__ import annotations

import contextlib
import socket
import threading
from typing import Any

_this_thread = threading.local()


class Abort:
    def __init__(self) -> None:
        self.requested = False
        self.socket: Any = None

    def attach(self) -> None:
        """Apply to what the calling thread sends from now on, through a pool that was given to `make_abortable`."""
        _this_thread.abort = self

    def request(self) -> None:
        """Closing the socket would block on the reader's lock. Shutting it down wakes the reader."""
        self.requested = True
        with (
            contextlib.suppress(OSError, AttributeError, ValueError),
            socket.fromfd(self.socket.fileno(), socket.AF_INET, socket.SOCK_STREAM) as copy,
        ):
            copy.shutdown(socket.SHUT_RDWR)


def make_abortable(manager: Any) -> None:
    """`manager` is a urllib3 PoolManager of any kind."""
    classes = manager.pool_classes_by_scheme
    manager.pool_classes_by_scheme = {scheme: _abortable(pool_class) for scheme, pool_class in classes.items()}


def _abortable(pool_class: Any) -> type:
    class Connection(pool_class.ConnectionCls):  # type: ignore[misc]
        def send(self, data: Any) -> None:
            # A write that was given up while it was connecting must not reach the server later.
            self._note_socket()
            super().send(data)
            self._note_socket()

        def _note_socket(self) -> None:
            abort = _this_thread.abort
            abort.socket = self.sock
            if abort.requested:
                raise ConnectionAbortedError("the request was given up")

    return type(pool_class.__name__, (pool_class,), {"ConnectionCls": Connection})
