"""Sends requests. Temporary failures are retried with backoff, and permanent ones are raised at once."""

from __future__ import annotations

import json
import math
import random
import re
import time
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlencode

from .._base.ciphertext import refuse_ciphertext
from .._base.errors import BringupError, Reason
from .._base.objects import Object
from .._base.redaction import Secrets
from .credentials import Credential
from .deadline import Deadline, OutOfTimeError
from .http_connection import CUT_OFF, HttpConnection, HttpReply, Message, NoResponseError
from .kubeconfig import Exported
from .recent import RecentReads
from .responses import ApiError
from .server_warnings import ServerWarnings
from .throttle import Throttle

SERVER_ERROR_SECONDS = 60
WARM_UP_SECONDS = 10  # A restarted API server refuses valid requests until its caches have filled.
FIRST_REPLY_SECONDS = 10
REPLY_SECONDS = 65  # Just over the server's own limit for a request.
FIRST_PAUSE, LONGEST_PAUSE, LONGEST_PAUSE_IF_OVERLOADED = 0.2, 2, 8
# What a 500 says when the server or its etcd cannot keep up.
OVERLOADED = re.compile(rb'"reason": ?"(Server)?Timeout"|etcdserver: (request timed out|too many requests)')
# Characters that YAML refuses or takes for a line break, unless they are escaped.
NOT_IN_YAML = re.compile(r"[\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff]")


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    action: str  # Completes "Cannot ...".
    query: Mapping[str, object] = field(default_factory=dict)
    body: Any = None
    content_type: str = "application/json"
    accept: str = "application/json"
    stream_seconds: float = 0  # For a watch: how long it may stay open.
    is_download: bool = False  # Its stream is one long document, and not a series of events.
    no_retry: bool = False  # The caller has its own way to deal with a failing server.
    is_review: bool = False  # It is a POST that only asks.

    @property
    def writes(self) -> bool:
        return self.method != "GET" and not self.is_review and not self.query.get("dryRun")


class Transport:
    def __init__(
        self, http_connection: HttpConnection, secrets: Secrets, warn: Callable[[str], None], connect_timeout: float
    ) -> None:
        self._http, self._secrets, self._connect_timeout = http_connection, secrets, connect_timeout
        self.server = http_connection.server
        self._warnings = ServerWarnings(warn, secrets)
        self._throttle = Throttle()
        self.recent = RecentReads()
        self.granted: set[Hashable] = set()  # The permissions that the server has confirmed.
        self.first_asked: dict[Hashable, str] = {}  # For a permission, the namespace in which it was first needed.
        self._has_answered = False  # An API server has answered, if only with an error.
        self._succeeded = False
        self._last_outage = -math.inf

    def json(self, request: Request, deadline: Deadline) -> Object:
        value = self.send(request, deadline).value
        if not isinstance(value, dict):
            raise self.not_kubernetes()
        return value

    def send(self, request: Request, deadline: Deadline) -> HttpReply:
        try:
            return self._send_with_retries(request, deadline)
        finally:
            if request.writes:
                self.forget()

    def log_in(self, deadline: Deadline) -> None:
        """Get the credential now, so that a plugin that fails is not run again for each of many requests."""
        self._http.credentials.current(deadline)

    def forget(self) -> None:
        self.recent = RecentReads()

    def _send_with_retries(self, request: Request, deadline: Deadline) -> HttpReply:
        refuse_ciphertext(request.body, f"Cannot {request.action}")
        message = _message(request)
        started, renewed, repeated = time.monotonic(), False, False
        backoff = FIRST_PAUSE
        while True:
            deadline.check()
            credential = self._http.credentials.current(deadline)
            pause, longest_pause = backoff * random.uniform(0.75, 1), LONGEST_PAUSE
            try:
                reply = self._attempt(request, message, credential, deadline)
            except NoResponseError as failure:
                error, retry_seconds = self._error_for_no_reply(failure)
            else:
                # A warning on a read, such as of every kind in a namespace, is not about the user's objects.
                if request.method != "GET":
                    self._warnings.add(reply.headers.get("Warning", ""), request.action)
                if reply.status < 300:
                    self._has_answered = self._succeeded = True
                    return reply
                if reply.status == 401 and not renewed and self._http.credentials.renew(credential, deadline):
                    renewed = True
                    continue
                error, retry_seconds = self._error_for_reply(reply, request, repeated)
                pause = max(pause, _retry_after(reply))
                if _is_overloaded(reply, request):
                    longest_pause = LONGEST_PAUSE_IF_OVERLOADED
            if time.monotonic() - started >= retry_seconds or deadline.left <= 0:
                raise error
            deadline.say(f"Retrying: {error.message}")
            deadline.pause(pause)
            self.forget()
            repeated = True
            if error.reason is not Reason.UNAUTHORIZED:
                renewed = False
            backoff = min(backoff * 2, longest_pause)

    def export(self, deadline: Deadline) -> Exported:
        """What another program needs to connect as we do."""
        return self._http.export(deadline)

    def not_kubernetes(self) -> BringupError:
        message = f"{self.server} answers, but not as a Kubernetes API server does. Check `host` or the kubeconfig."
        return BringupError(Reason.UNREACHABLE, message)

    def _attempt(self, request: Request, message: Message, credential: Credential, deadline: Deadline) -> HttpReply:
        cutoff = deadline.cutoff()
        seconds = request.stream_seconds or (REPLY_SECONDS if self._has_answered else FIRST_REPLY_SECONDS)

        def exchange() -> HttpReply:
            return self._http.send(message, credential, deadline, min(cutoff, time.monotonic() + seconds))

        try:
            # A watch lasts for long and costs the server little, so it does not count as a request in flight.
            reply = exchange() if message.stream else self._throttled(exchange, request, deadline, cutoff)
        except OutOfTimeError:
            if time.monotonic() < cutoff:
                raise NoResponseError(f"no complete reply came within {seconds:g} s") from None
            raise BringupError(
                Reason.UNREACHABLE,
                f"{deadline.gave_up} The API server at {self.server}{self._http.route} has not answered the request to "
                f"{request.action} in time. Check its health and the network, or raise `wait_timeout`.",
            ) from None
        return _decoded(reply) if "json" in request.accept and not reply.stream else reply

    def _throttled(
        self, exchange: Callable[[], HttpReply], request: Request, deadline: Deadline, cutoff: float
    ) -> HttpReply:
        entry = self._throttle.enter(deadline, cutoff)
        overloaded = succeeded = False
        try:
            reply = exchange()
            overloaded = _is_overloaded(reply, request)
            succeeded = reply.status < 500 and not overloaded
            return reply
        except OutOfTimeError:
            overloaded = not request.no_retry
            raise
        finally:
            self._throttle.leave(entry, overloaded=overloaded, succeeded=succeeded)

    def _error_for_no_reply(self, failure: NoResponseError) -> tuple[BringupError, float]:
        """The error, and for how long it is worth retrying."""
        self._last_outage = time.monotonic()
        message = (
            f"Cannot reach the API server at {self.server}{self._http.route}: {self._secrets.scrub(str(failure))}."
        )
        if self._has_answered:
            return BringupError(Reason.UNREACHABLE, message), math.inf
        advice = (
            "Check the address (`host`, or the kubeconfig's server) and any proxy. "
            "To wait for a server that is starting, raise `connect_timeout`."
        )
        return BringupError(Reason.UNREACHABLE, f"{message} {advice}"), self._connect_timeout

    def _error_for_reply(self, reply: HttpReply, request: Request, repeated: bool) -> tuple[BringupError, float]:
        """The error, and for how long it is worth retrying."""
        warming_up = time.monotonic() - self._last_outage < WARM_UP_SECONDS
        if reply.status == 401:
            message = f"{self.server} rejected {self._http.credentials.description}. Log in again, or check `api_key`."
            return BringupError(Reason.UNAUTHORIZED, message), math.inf if warming_up else 0
        error = ApiError(reply, request.action, self._secrets, repeated=repeated)
        self._has_answered = self._has_answered or bool(error.status)
        if error.reason is Reason.SERVER_ERROR:
            return error, self._retry_seconds_for_server_error(error, reply, request)
        may_be_temporary = error.reason is Reason.FORBIDDEN or (error.code == 404 and not error.is_absent)
        return error, math.inf if warming_up and may_be_temporary else 0

    def _retry_seconds_for_server_error(self, error: ApiError, reply: HttpReply, request: Request) -> float:
        if reply.status == 429 or (self._has_answered and _is_overloaded(reply, request)):
            return math.inf
        if request.no_retry:
            return 0
        if not error.status:
            # Behind a load balancer, an API server that is down shows as a 5xx that is not its own.
            self._last_outage = time.monotonic()
            if self._has_answered:
                return math.inf
        return SERVER_ERROR_SECONDS if self._succeeded else max(SERVER_ERROR_SECONDS, self._connect_timeout)


def _message(request: Request) -> Message:
    query = urlencode({key: value for key, value in request.query.items() if value})
    return Message(
        request.method,
        f"{request.path}?{query}" if query else request.path,
        {"Accept": request.accept, "Content-Type": request.content_type},
        None if request.body is None else _encoded(request.body),
        stream=bool(request.stream_seconds),
        is_download=request.is_download,
    )


def _decoded(reply: HttpReply) -> HttpReply:
    """A proxy can end a reply cleanly although its upstream broke off. Then only the incomplete JSON shows it."""
    try:
        return reply._replace(value=json.loads(reply.body))
    except ValueError:
        start = reply.body.lstrip()[:1]
        if start == b"{" or (not start and reply.status < 300):
            raise NoResponseError(CUT_OFF) from None
        return reply


def _is_overloaded(reply: HttpReply, request: Request) -> bool:
    if reply.status == 429:
        return True
    if request.no_retry:  # It is an aggregated API or a kubelet that is slow, and not the API server.
        return False
    if reply.status == 503:
        return "Retry-After" in reply.headers
    return reply.status == 504 or (reply.status == 500 and bool(OVERLOADED.search(reply.body)))


def _retry_after(reply: HttpReply) -> float:
    value = reply.headers.get("Retry-After", "")
    return float(value) if value.isdecimal() else 0


def _encoded(body: Any) -> bytes:
    """As UTF-8. The server reads an apply as YAML, which refuses the surrogate pair that JSON makes of an emoji."""
    text = json.dumps(body, separators=(",", ":"), ensure_ascii=False)
    return NOT_IN_YAML.sub(lambda match: f"\\u{ord(match[0]):04x}", text).encode()
