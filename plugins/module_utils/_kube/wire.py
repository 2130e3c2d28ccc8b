"""One HTTP exchange with the API server. urllib3's errors do not leave this file."""

from __future__ import annotations

import contextlib
import http.client
import importlib
import socket
import ssl
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from .._rules.errors import BringupError, Reason
from .._rules.redaction import Secrets, without_userinfo
from . import proxies, tls
from .connection import Connection, Endpoint
from .credentials import Credentials

try:
    import urllib3
except ImportError:
    HAS_URLLIB3 = False
else:
    HAS_URLLIB3 = True

CONNECT_SECONDS = 5
POOL_SIZE = 128  # Each watch holds a connection of its own.


class LineDownError(Exception):
    """No answer came. The message says how it failed."""


class Reply(NamedTuple):
    status: int
    body: bytes
    headers: Mapping[str, str]
    stream: Stream | None = None


class Stream:
    """A response that is still arriving."""

    def __init__(self, response: Any) -> None:
        self._response = response

    def lines(self) -> Iterator[bytes]:
        pending = b""
        try:
            for chunk in self._response.stream(2**20 if self._response.chunked else 1):
                *complete, pending = (pending + chunk).split(b"\n")
                yield from filter(None, complete)
        except (urllib3.exceptions.HTTPError, http.client.HTTPException, OSError) as error:
            raise LineDownError(_cause(error)) from None
        finally:
            self._response.close()
            self._response.release_conn()

    def interrupt(self) -> None:
        """From another thread. Closing would block on the reader's lock; shutting the socket down wakes it."""
        with contextlib.suppress(OSError, AttributeError, ValueError):
            descriptor = self._response.connection.sock.fileno()
            with socket.fromfd(descriptor, socket.AF_INET, socket.SOCK_STREAM) as copy:
                copy.shutdown(socket.SHUT_RDWR)


class Wire:
    def __init__(self, options: Connection, endpoint: Endpoint, secrets: Secrets) -> None:
        if not HAS_URLLIB3:
            message = "urllib3 is missing where this module runs. Run `pip install kubernetes`, which brings it."
            raise BringupError(Reason.MISSING_LIBRARY, message)
        cluster = endpoint.cluster
        url = _parsed(str(cluster["server"]), "https", "server's address", secrets)
        self.server = f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path.rstrip('/')}"
        context = tls.context_for(cluster, endpoint.user)
        self.credentials = Credentials(options, endpoint, context, secrets)

        pool: dict[str, Any] = {"maxsize": POOL_SIZE, "retries": False}
        if url.scheme == "https":
            pool.update(
                ssl_context=context, cert_reqs=context.verify_mode, server_hostname=cluster.get("tls-server-name")
            )
        urllib3.disable_warnings()
        proxy = proxies.proxy_for(self.server, options, cluster.get("proxy-url"))
        self.route = f" through the proxy {without_userinfo(proxy)}" if proxy else ""
        self._pool = _through(proxy, options, pool, secrets) if proxy else urllib3.PoolManager(**pool)
        self._compress = not (cluster.get("disable-compression") or proxies.is_loopback(url.hostname or ""))
        self._headers = [("User-Agent", "bringup.operators"), *_impersonation(endpoint.user)]

    def send(
        self, method: str, path: str, body: bytes | None, headers: Mapping[str, str], seconds: float, *, stream: bool
    ) -> Reply:
        fields = urllib3.response.HTTPHeaderDict()  # type: ignore[attr-defined]  # Its only name in both 1.26 and 2.
        for name, value in (*self._headers, *headers.items()):
            if value:
                fields.add(name, value)
        if self._compress and not stream:
            fields.add("Accept-Encoding", "gzip")
        timeout = urllib3.Timeout(connect=CONNECT_SECONDS, read=seconds)
        try:
            response = self._pool.request(
                method,
                self.server + path,
                body=body,
                headers=fields,
                timeout=timeout,
                preload_content=not stream,
                redirect=False,
            )
            if stream and response.status == 200:
                return Reply(response.status, b"", response.headers, Stream(response))
            return Reply(response.status, response.data, response.headers)
        except (urllib3.exceptions.HTTPError, http.client.HTTPException, OSError) as error:
            self._refuse_certificate(error)
            raise LineDownError(_cause(error)) from None

    def _refuse_certificate(self, error: BaseException) -> None:
        root = _root(error)
        if isinstance(root, ssl.SSLCertVerificationError) or type(root).__name__ == "CertificateError":
            cause = getattr(root, "verify_message", None) or root
            advice = "Set `ca_cert` to the cluster's authority, and use an address that its certificate names."
            message = f"The certificate of {self.server} is not trusted: {str(cause).rstrip('.')}. {advice}"
            raise BringupError(Reason.CERTIFICATE_ERROR, message) from None
        if isinstance(root, ssl.SSLError) and any(word in str(root.reason) for word in ("CERTIFICATE", "UNKNOWN_CA")):
            message = f"{self.server} refused the client certificate ({root.reason}). Check `client_cert`."
            raise BringupError(Reason.CERTIFICATE_ERROR, message) from None


def _parsed(address: str, scheme: str, role: str, secrets: Secrets) -> Any:
    try:
        url = urlsplit(address.strip() if "://" in address else f"{scheme}://{address.strip()}")
        secrets.add(url.password)
        if url.hostname and url.port != 0 and url.scheme.startswith(("http", "socks")):
            return url
    except ValueError:
        pass
    shown = address.rpartition("@")[2]
    raise BringupError(Reason.UNREACHABLE, f'The {role}, "{shown}", is no URL. Write it like https://host:6443.')


def _through(proxy: str, options: Connection, pool: dict[str, Any], secrets: Secrets) -> Any:
    url = _parsed(proxy, "http", "proxy's address", secrets)
    if url.scheme.startswith("socks"):
        try:
            socks = importlib.import_module("urllib3.contrib.socks")
        except ImportError:
            raise BringupError(Reason.MISSING_LIBRARY, "A SOCKS proxy needs `pip install PySocks`.") from None
        # As in kubectl, the proxy resolves the name.
        return socks.SOCKSProxyManager(
            url._replace(scheme=url.scheme.replace("socks5", "socks5h")[:7]).geturl(), **pool
        )
    headers: dict[str, Any] = {key: value for key, value in (options.proxy_headers or {}).items() if value}
    if url.username:
        headers.setdefault("proxy_basic_auth", f"{unquote(url.username)}:{unquote(url.password or '')}")
    address = f"{url.scheme}://{url.netloc.rpartition('@')[2]}"
    return urllib3.ProxyManager(address, proxy_headers=urllib3.make_headers(**headers), **pool)


def _impersonation(user: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    yield "Impersonate-User", user.get("as", "")
    yield "Impersonate-Uid", user.get("as-uid", "")
    for group in user.get("as-groups") or []:
        yield "Impersonate-Group", group


def _root(error: BaseException) -> BaseException:
    inner = (
        next((arg for arg in error.args if isinstance(arg, BaseException)), None)
        or error.__cause__
        or error.__context__
    )
    return error if inner is None or isinstance(error, OSError) else _root(inner)


def _cause(error: BaseException) -> str:
    root = _root(error)
    return str(getattr(root, "strerror", None) or root) or type(root).__name__
