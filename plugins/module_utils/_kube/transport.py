"""Requests that ride out what passes and fail fast on what does not."""

from __future__ import annotations

import json
import math
import random
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlencode

from .._rules.errors import BringupError, Reason
from .._rules.objects import Object
from .._rules.redaction import Secrets
from .budget import Budget
from .responses import ApiError
from .wire import LineDownError, Reply, Wire

FIRST_CONTACT_SECONDS = 3  # An address that has never answered is more likely wrong than restarting.
SERVER_ERROR_SECONDS = 60
WARM_UP_SECONDS = 10  # A restarted API server refuses valid requests until its caches have filled.
READ_SECONDS = 65  # Just over the server's own limit for a request.
# Characters that YAML refuses or takes for a line break, unless they are escaped.
NOT_IN_YAML = re.compile(r"[\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff]")


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    doing: str  # Completes "Cannot ...".
    query: Mapping[str, object] = field(default_factory=dict)
    body: Any = None
    content_type: str = "application/json"
    accept: str = "application/json"
    stream_seconds: float = 0  # For a watch: how long it may stay silent.
    hurried: bool = False  # The caller has its own way to deal with a failing server.


class Transport:
    def __init__(self, wire: Wire, secrets: Secrets) -> None:
        self._wire, self._secrets = wire, secrets
        self.server = wire.server
        self._contacted = False
        self._last_outage = -math.inf

    def json(self, request: Request, budget: Budget) -> Object:
        body = self.send(request, budget).body
        try:
            return dict(json.loads(body))
        except (ValueError, TypeError):
            raise self.not_kubernetes() from None

    def send(self, request: Request, budget: Budget) -> Reply:
        query = urlencode({key: value for key, value in request.query.items() if value})
        path = f"{request.path}?{query}" if query else request.path
        body = None if request.body is None else _encoded(request.body)
        started, renewed, repeated = time.monotonic(), False, False
        backoff = 0.2
        while True:
            budget.check()
            authorization = self._wire.credentials.header(budget)
            headers = {"Authorization": authorization, "Accept": request.accept, "Content-Type": request.content_type}
            seconds = request.stream_seconds or (min(READ_SECONDS, max(budget.left, 15)) if self._contacted else 10)
            pause = backoff * random.uniform(0.75, 1)
            try:
                reply = self._wire.send(
                    request.method, path, body, headers, seconds, stream=bool(request.stream_seconds)
                )
            except LineDownError as down:
                error, patience = self._unreachable(down)
            else:
                if reply.status < 300:
                    self._contacted = True
                    return reply
                if reply.status == 401 and not renewed and self._wire.credentials.renew(authorization):
                    renewed = True
                    continue
                error, patience = self._refused(reply, request, repeated)
                pause = max(pause, _retry_after(reply))
            if time.monotonic() - started >= patience or budget.left <= 0:
                raise error
            budget.say(f"Retrying: {error.message}")
            budget.pause(pause)
            renewed, repeated = renewed and error.reason is Reason.UNAUTHORIZED, True
            backoff = min(backoff * 2, 2)

    def not_kubernetes(self) -> BringupError:
        message = f"{self.server} answers, but not as a Kubernetes API server does. Check `host` or the kubeconfig."
        return BringupError(Reason.UNREACHABLE, message)

    def _unreachable(self, down: LineDownError) -> tuple[BringupError, float]:
        advice = "" if self._contacted else " Check the address (`host`, or the kubeconfig's server) and any proxy."
        message = (
            f"Cannot reach the API server at {self.server}{self._wire.route}: {self._secrets.scrub(str(down))}.{advice}"
        )
        if self._contacted:
            self._last_outage = time.monotonic()
        return BringupError(Reason.UNREACHABLE, message), math.inf if self._contacted else FIRST_CONTACT_SECONDS

    def _refused(self, reply: Reply, request: Request, repeated: bool) -> tuple[BringupError, float]:
        """The error, and for how long it is worth retrying."""
        warming_up = time.monotonic() - self._last_outage < WARM_UP_SECONDS
        if reply.status == 401:
            message = f"{self.server} rejected {self._wire.credentials.description}. Log in again, or check `api_key`."
            return BringupError(Reason.UNAUTHORIZED, message), math.inf if warming_up else 0
        error = ApiError(reply, request.doing, self._secrets, repeated=repeated)
        self._contacted = self._contacted or bool(error.status)
        if error.reason is Reason.SERVER_ERROR and reply.status == 429:
            return error, math.inf
        if error.reason is Reason.SERVER_ERROR and not request.hurried:
            # Behind a load balancer, an API server that is down shows as a 5xx that is not its own.
            outage = self._contacted and not error.status
            return error, math.inf if outage else SERVER_ERROR_SECONDS
        passing = error.reason is Reason.FORBIDDEN or (error.code == 404 and not error.is_absent)
        return error, math.inf if warming_up and passing else 0


def _retry_after(reply: Reply) -> float:
    value = reply.headers.get("Retry-After", "")
    return float(value) if value.isdigit() else 0


def _encoded(body: Any) -> bytes:
    """As UTF-8. The server reads an apply as YAML, which refuses the surrogate pair that JSON makes of an emoji."""
    text = json.dumps(body, separators=(",", ":"), ensure_ascii=False)
    return NOT_IN_YAML.sub(lambda match: f"\\u{ord(match[0]):04x}", text).encode()
