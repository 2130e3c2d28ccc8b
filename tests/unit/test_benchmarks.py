"""The benchmarks' delaying proxy, and how they judge a figure."""

import random
import socket
import socketserver
import time

import pytest

from benchmarks.delay import LOOPBACK, delaying_proxy
from benchmarks.figures import Figure, at_least, at_most
from tests.support.servers import serving


class Echo(socketserver.BaseRequestHandler):
    def handle(self):
        while data := self.request.recv(65536):
            self.request.sendall(data)


def test_the_proxy_delays_the_connect_and_each_exchange_and_keeps_every_byte():
    """Only least times are checked, which no busy machine can undercut."""
    round_trip, large = 0.05, random.Random(1).randbytes(8 * 2**20)
    with serving(Echo) as server, delaying_proxy(server.server_port, round_trip) as port:
        started = time.monotonic()
        with socket.create_connection((LOOPBACK, port), timeout=60) as client, client.makefile("rb") as replies:
            for round_trips in (2, 3):
                client.sendall(b"x")
                assert replies.read(1) == b"x"
                assert time.monotonic() - started >= round_trips * round_trip
            client.sendall(large)
            client.shutdown(socket.SHUT_WR)
            assert replies.read() == large
        left_open = socket.create_connection((LOOPBACK, port), timeout=60)
        left_open.sendall(b"x")
        assert left_open.recv(1) == b"x"
    with left_open:
        assert left_open.recv(1) == b""


@pytest.mark.parametrize(
    ("figure", "verdict"),
    [
        (Figure.of([5]), "yes"),
        (Figure.of([9]), "yes, but too few runs to tell"),
        (Figure.of([11]), "no, but too few runs to tell"),
        (Figure.of([10], exact=True), "yes"),
        (Figure.of([9, 9, 9]), "yes"),
        (Figure.of([9, 9, 12]), "yes, but too few runs to tell"),
        (Figure.of([9, 9, 9, 9, 12]), "yes"),
        (Figure.of([18, 18, 18]) / Figure.of([1, 2, 2]), "yes, but too few runs to tell"),
        (Figure.of([14, 14, 14]) - Figure.of([1, 2, 3]), "no"),
    ],
)
def test_a_verdict_says_when_more_runs_could_turn_it(figure, verdict):
    assert at_most("work", "goal", figure, 10).verdict == verdict
    assert at_least("work", "goal", Figure.of([100], exact=True) / figure, 10).verdict == verdict
