"""The transport against small servers that misbehave. Its times are shortened, so that the tests are quick."""

import concurrent.futures
import contextlib
import socketserver
import threading
import time

import pytest

from plugins.module_utils._base.errors import BringupError, Reason
from plugins.module_utils._base.kinds import POD
from plugins.module_utils._base.redaction import Secrets
from plugins.module_utils._kube import deadline as budgets
from plugins.module_utils._kube import server_warnings, transport
from plugins.module_utils._kube.connection import Connection, Endpoint
from plugins.module_utils._kube.deadline import Deadline
from plugins.module_utils._kube.discovery import Discovery
from plugins.module_utils._kube.http_connection import HttpConnection, NoResponseError
from plugins.module_utils._kube.throttle import Throttle
from plugins.module_utils._kube.transport import Request, Transport
from tests.support.servers import Handler, serving

READ, WRITE = Request("GET", "/read", "read it"), Request("PATCH", "/write", "write it", body={})
STATUS = {"kind": "Status", "message": "planted"}


@pytest.fixture(autouse=True)
def short_times(monkeypatch):
    monkeypatch.setattr(budgets, "GRACE_SECONDS", 0.3)
    monkeypatch.setattr(transport, "FIRST_PAUSE", 0.01)
    monkeypatch.setattr(transport, "SERVER_ERROR_SECONDS", 0)


def within(seconds, ago=0):
    return Deadline(seconds, time.monotonic() - ago, threading.Event(), lambda _line: None)


def client(url, warn=None, secrets=None, connect_timeout=3, **options):
    secrets = secrets or Secrets()
    http_connection = HttpConnection(Connection(**options), Endpoint({"server": url}), secrets)
    return Transport(http_connection, secrets, warn, connect_timeout)


def answering(answer):
    class Server(Handler):
        def do_GET(self):
            self.body()
            answer(self)

        do_PATCH = do_GET

    return serving(Server)


def in_turn(*replies):
    """The last reply is repeated."""
    left = list(replies)
    return answering(lambda request: request.reply(*(left.pop(0) if len(left) > 1 else left[0])))


@pytest.mark.parametrize(
    ("start", "scheme", "proxied"),
    [
        (b"HTTP/1.1 200 OK\r\nX-Slow: ", "http", False),
        (b"HTTP/1.1 200 OK\r\nContent-Length: 1000\r\n\r\n", "http", False),
        (b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n", "http", False),
        (b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1000\r\n", "http", False),
        (b"\x16\x03\x03\x10\x00", "https", False),
        (b"HTTP/1.1 200 OK\r\nX-Slow: ", "https", True),
    ],
    ids=["headers", "body", "body until close", "chunk", "TLS handshake", "proxy"],
)
def test_a_reply_that_trickles_is_broken_off_at_the_deadline(monkeypatch, start, scheme, proxied):
    monkeypatch.setattr(budgets, "PROMPT_SECONDS", 0.3)
    hung_up = threading.Event()

    class Slow(socketserver.StreamRequestHandler):
        def handle(self):
            self.request.recv(65536)
            with contextlib.suppress(OSError):
                Handler.trickle(self, start, 0.05)
                return
            hung_up.set()

    with serving(Slow) as server:
        options = {"proxy": server.url, "no_proxy": ""} if proxied else {}
        with pytest.raises(BringupError, match=r"Gave up after 0 s .* the request to read it") as raised:
            client(f"{scheme}://127.0.0.1:{server.server_port}", **options).json(READ, within(0))
        assert raised.value.reason is Reason.UNREACHABLE
        # A handshake has no socket yet that we could shut down, and ends by its own time-out.
        assert (scheme == "https" and not proxied) or hung_up.wait(20)


def test_a_reply_that_trickles_is_asked_for_again_while_there_is_time(monkeypatch):
    monkeypatch.setattr(transport, "FIRST_REPLY_SECONDS", 1)
    asked = threading.Event()

    def answer(request):
        if not asked.is_set():
            asked.set()
            request.trickle(b"HTTP/1.1 200 OK\r\nX-Slow: ", 0.05)
        request.reply(200, {"a": 1})

    with answering(answer) as server:
        assert client(server.url, connect_timeout=60).json(READ, within(60)) == {"a": 1}


def test_a_watch_that_trickles_is_ended():
    def answer(request):
        request.start_stream()
        request.chunk(b"first\n")
        request.trickle(b"1000\r\n", 0.05)

    with answering(answer) as server:
        began = time.monotonic()
        lines = client(server.url).send(Request("GET", "/", "watch", stream_seconds=1), within(60)).stream.lines()
        assert next(lines) == b"first"
        with pytest.raises(NoResponseError):
            next(lines)
    assert time.monotonic() - began < 25, "the server ended it, after 30 s"


def test_past_the_grace_period_only_a_short_task_with_a_prompt_server_goes_on():
    seen = []

    def answer(request):
        seen.append(request.path)
        if request.path == "/write":
            request.trickle(b"HTTP/1.1 200 OK\r\nX-Slow: ", 0.05)
        request.reply(200, {})

    with answering(answer) as server:
        api, short = client(server.url), within(0, ago=10)
        assert api.json(READ, short) == {}
        for request, deadline in ((WRITE, short), (READ, short), (READ, within(100, ago=101))):
            with pytest.raises(BringupError, match="Gave up"):
                api.json(request, deadline)
    assert seen == ["/read", "/write"]


def test_a_lookup_that_hangs_for_one_item_does_not_hold_another_past_its_deadline():
    asked = threading.Event()

    def answer(request):
        asked.set()
        request.trickle(b"HTTP/1.1 200 OK\r\nX-Slow: ", 0.05)

    with answering(answer) as server, concurrent.futures.ThreadPoolExecutor() as pool:
        discovery, patient = Discovery(client(server.url)), within(600)
        first = pool.submit(discovery.find, POD, patient)
        assert asked.wait(20)
        with pytest.raises(BringupError, match=r"Gave up after 100 s .* still no answer"):
            discovery.find(POD, within(100, ago=100))
        patient.cancel.set()
        assert first.exception().reason is Reason.INTERRUPTED


@pytest.mark.parametrize(
    "reply",
    [
        (200, b'{"items": [{"a"'),
        (200, b""),
        (409, b'{"kind": "Status", "det'),
        (200, b"\x1f\x8b\x08\x00", {"Content-Encoding": "gzip"}),
        (504, STATUS),
        (504, b"<html>Gateway Timeout</html>"),
        (503, STATUS, {"Retry-After": "0"}),
        (500, {**STATUS, "message": "etcdserver: request timed out"}),
    ],
)
def test_cut_replies_and_overload_are_retried_and_the_next_error_knows_it(reply):
    with in_turn((200, {}), reply, reply, (422, STATUS)) as server:
        api = client(server.url)
        api.json(READ, within(60))
        for repeated in (True, False):
            with pytest.raises(BringupError) as raised:
                api.json(WRITE, within(60))
            assert (raised.value.code, raised.value.repeated) == (422, repeated)


def test_connect_timeout_covers_a_load_balancers_errors():
    replies = [*[(503, b"<html>No backend</html>")] * 3, (200, {})]
    with in_turn(*replies) as server:
        assert client(server.url, connect_timeout=60).json(READ, within(60)) == {}
    with in_turn(*replies) as server, pytest.raises(BringupError, match="503"):
        client(server.url, connect_timeout=0).json(READ, within(60))


def test_an_overloaded_server_gets_fewer_requests_at_once():
    """The server refuses eight requests that arrive together, and then notes how many it has at a time."""
    together, lock, active, crowds = threading.Barrier(8), threading.Lock(), [], []
    refusals = list(range(8))

    def answer(request):
        with lock:
            refuse = bool(refusals) and refusals.pop() >= 0
        if refuse:
            together.wait(20)
            request.reply(504, STATUS)
            return
        active.append(request)
        time.sleep(0.3)
        crowds.append(len(active))
        active.remove(request)
        request.reply(200, {})

    with answering(answer) as server, concurrent.futures.ThreadPoolExecutor(8) as pool:
        api = client(server.url)
        assert list(pool.map(lambda _: api.json(WRITE, within(60)), range(8))) == [{}] * 8
    assert max(crowds) <= 5


def test_the_limit_halves_once_for_each_burst_and_recovers():
    throttle = Throttle()

    def burst(overloaded):
        """How many requests get a turn at once, of eight."""
        entries = []
        with contextlib.suppress(budgets.OutOfTimeError):
            while len(entries) < 8:
                entries.append(throttle.enter(within(60), time.monotonic() + 0.1))
        for entry in entries:
            throttle.leave(entry, overloaded=overloaded, succeeded=not overloaded)
        return len(entries)

    assert [burst(overloaded=True) for _ in range(5)] == [8, 4, 2, 1, 1]
    recovery = [burst(overloaded=False) for _ in range(10)]
    assert (recovery[0], recovery[-1], sorted(recovery)) == (1, 8, recovery)


def test_warnings_on_writes_are_shown_once_and_without_secrets():
    header = r'299 - "field \"a\", b", 199 proxy "stale", 299 - "hunter22 is caf' + "é".encode().decode("latin-1") + '"'
    shown, secrets = [], Secrets()
    secrets.add("hunter22")
    with in_turn((200, {}, {"Warning": header})) as server:
        api = client(server.url, shown.append, secrets)
        api.json(READ, within(60))
        assert shown == []
        for _ in range(2):
            api.json(WRITE, within(60))
    start = "The API server warned on the request to write it: "
    assert shown == [start + 'field "a", b.', start + "(hidden) is café."]


def test_warnings_are_bounded():
    shown = []
    warnings = server_warnings.ServerWarnings(shown.append, Secrets())
    for number in range(100):
        warnings.add(f'299 - "{number} {"x" * 5000}"', "write it")
    assert (len(shown), "more warnings" in shown[-1]) == (21, True)
    assert max(map(len, shown)) < 1100
