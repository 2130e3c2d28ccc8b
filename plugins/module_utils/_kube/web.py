"""One HTTP exchange with a server other than the cluster's. It follows no redirect and is not retried."""

from __future__ import annotations

import contextlib
import http.client
import ssl
import time
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import urlsplit

from .._base.errors import BringupError
from .._base.redaction import Secrets, without_userinfo
from . import proxies, tls
from .abort import Abort
from .connection import Connection
from .deadline import Deadline, OutOfTimeError
from .http_connection import (
    CONNECT_SECONDS,
    POOL_SIZE,
    HttpReply,
    NoResponseError,
    cause_of,
    new_pool,
    require_urllib3,
    root_cause,
    untrusted_because,
)

with contextlib.suppress(ImportError):
    import urllib3

SILENT_SECONDS = 10  # For the reply to start, and between any two parts of it.
CHUNK = 2**18
MAX_ERROR_BYTES = 2**14


class UntrustedError(NoResponseError):
    """The server's certificate was not accepted."""


class NotTlsError(NoResponseError):
    """The server speaks plain HTTP."""


class BrokenOffError(NoResponseError):
    """The server took the connection, and then dropped it."""


class SilentError(NoResponseError):
    """It took seconds to find that no answer comes."""


class Web:
    def __init__(self, env: Mapping[str, str], authority: bytes, secrets: Secrets) -> None:
        """`authority` is trusted besides the system's. `env` says which proxy to use."""
        require_urllib3()
        self._options, self._secrets = Connection(env=env), secrets
        self._context = tls.context_with(authority)
        self._pools: dict[tuple[str | None, str], Any] = {}

    def route(self, url: str) -> str:
        proxy = proxies.proxy_for(url, self._options, None)
        return f" through the proxy {without_userinfo(proxy)}" if proxy else ""

    def send(
        self,
        url: str,
        headers: Mapping[str, str],
        form: bytes | None,
        take: Callable[[bytes], None],
        deadline: Deadline,
    ) -> HttpReply:
        """A GET, or the POST of `form`. `take` gets the body of a 200 in parts; the reply has the start of any other.

        Raises OutOfTimeError at the deadline.
        """
        pool, abort, cutoff = self._pool_for(url), Abort(), deadline.cutoff()

        def start() -> Any:
            abort.attach()
            return pool.request(
                "GET" if form is None else "POST",
                url,
                body=form,
                headers={"User-Agent": "bringup.operators", **headers},
                timeout=urllib3.Timeout(connect=CONNECT_SECONDS, read=SILENT_SECONDS),
                preload_content=False,
                enforce_content_length=True,
                redirect=False,
            )

        def read() -> bytes:
            try:
                if response.status != 200:
                    return bytes(response.read(MAX_ERROR_BYTES, decode_content=False))
                for chunk in response.stream(CHUNK, decode_content=False):
                    take(chunk)
                return b""
            finally:
                abort.socket = None  # The connection may serve another request by the time of a late abort.
                response.close()
                response.release_conn()

        try:
            try:
                response = deadline.call(start, min(cutoff, time.monotonic() + SILENT_SECONDS))
            except OutOfTimeError:
                if time.monotonic() < cutoff:
                    raise SilentError(f"no reply came within {SILENT_SECONDS} s") from None
                raise
            return HttpReply(response.status, deadline.call(read, deadline.cutoff()), response.headers)
        except (urllib3.exceptions.HTTPError, http.client.HTTPException) as error:
            raise _as_no_response(error) from None
        except BaseException:
            abort.request()
            raise

    def _pool_for(self, url: str) -> Any:
        proxy, scheme = key = (proxies.proxy_for(url, self._options, None), urlsplit(url).scheme)
        if key not in self._pools:
            secure = {"ssl_context": self._context, "cert_reqs": ssl.CERT_REQUIRED} if scheme == "https" else {}
            settings = {"maxsize": POOL_SIZE, "retries": False, **secure}
            try:
                self._pools[key] = new_pool(proxy, self._options, settings, self._secrets)
            except BringupError as error:  # Its reason would say that the cluster is out of reach.
                raise NoResponseError(error.message.rstrip(".")) from None
        return self._pools[key]


def _as_no_response(error: BaseException) -> NoResponseError:
    root = root_cause(error)
    if because := untrusted_because(error):
        return UntrustedError(f"its certificate is not trusted: {because}")
    if isinstance(root, ssl.SSLError) and root.reason in ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE"):
        return NotTlsError("it does not speak TLS")
    if "timed out" in str(root):
        return SilentError("it timed out")
    is_dropped = isinstance(root, (ConnectionResetError, ssl.SSLEOFError, http.client.IncompleteRead))
    return (BrokenOffError if is_dropped else NoResponseError)(cause_of(error))
