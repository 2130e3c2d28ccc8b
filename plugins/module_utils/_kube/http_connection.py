"""One HTTP exchange with the API server. urllib3's errors do not leave this file."""

from __future__ import annotations

import http.client
import importlib
import ssl
import threading
import time
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple
from urllib.parse import quote, unquote, urlsplit

from .._base.errors import BringupError, Reason
from .._base.redaction import Secrets, without_userinfo
from . import proxies, tls
from .abort import Abort, make_abortable
from .connection import Connection, Endpoint
from .credentials import Credential, Credentials
from .deadline import Deadline
from .kubeconfig import Exported, exported

try:
    import urllib3
except ImportError:
    HAS_URLLIB3 = False
else:
    HAS_URLLIB3 = True

CONNECT_SECONDS = 5
CUT_OFF = "the reply was cut off"
POOL_SIZE = 128  # Each watch holds a connection of its own.


class NoResponseError(Exception):
    """No answer came. The message says how it failed."""


class Message(NamedTuple):
    """An HTTP request."""

    method: str
    path: str
    headers: Mapping[str, str]
    body: bytes | None
    stream: bool
    is_download: bool = False


class HttpReply(NamedTuple):
    status: int
    body: bytes
    headers: Mapping[str, str]
    stream: Stream | None = None
    value: Any = None  # The body, once it has been read as JSON.


class Stream:
    """A response that is still arriving."""

    def __init__(self, response: Any, abort: Abort, until: float) -> None:
        self._response, self._abort, self._until = response, abort, until

    def lines(self, *, promptly: bool = True) -> Iterator[bytes]:
        """Without `promptly`, a line may be held back until more has arrived."""
        pieces: list[bytes] = []
        timer = threading.Timer(self._until - time.monotonic(), self.interrupt)
        timer.daemon = True
        timer.start()
        try:
            size = 1 if promptly and not self._response.chunked else 2**16
            for chunk in self._response.stream(size, decode_content=True):
                *line_ends, rest = chunk.split(b"\n")
                for line_end in line_ends:
                    if line := b"".join([*pieces, line_end]):
                        yield line
                    pieces = []
                pieces.append(rest)
            if not promptly and any(pieces):
                yield b"".join(pieces)
        except (urllib3.exceptions.HTTPError, http.client.HTTPException, OSError) as error:
            raise NoResponseError(cause_of(error)) from None
        finally:
            timer.cancel()
            self._abort.socket = None  # The connection may serve another request by the time of a late interrupt.
            self._response.close()
            self._response.release_conn()

    def interrupt(self) -> None:
        """End `lines` from another thread."""
        self._abort.request()


class HttpConnection:
    def __init__(self, options: Connection, endpoint: Endpoint, secrets: Secrets) -> None:
        require_urllib3()
        cluster = endpoint.cluster
        url = _parse_url(str(cluster["server"]), "https", "server's address", secrets)
        self.server = f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path.rstrip('/')}"
        self.credentials = Credentials(options, endpoint, secrets)
        self._options, self._endpoint, self._secrets = options, endpoint, secrets
        self._proxy = proxies.proxy_for(self.server, options, cluster.get("proxy-url"))
        self.route = f" through the proxy {without_userinfo(self._proxy)}" if self._proxy else ""
        self._compress = not (cluster.get("disable-compression") or proxies.is_loopback(url.hostname or ""))
        self._headers = [("User-Agent", "bringup.operators"), *_impersonation(endpoint.user)]
        urllib3.disable_warnings()
        self._lock = threading.Lock()
        self._pool, self._certificate = self._new_pool(b""), b""

    def send(self, message: Message, credential: Credential, deadline: Deadline, until: float) -> HttpReply:
        """Raises OutOfTimeError if the whole reply is not there at `until`. A stream is ended at that time."""
        pool, abort = self._pool_for(credential), Abort()
        fields = urllib3.response.HTTPHeaderDict()  # type: ignore[attr-defined]  # Its only name in both 1.26 and 2.
        for name, value in (*self._headers, *message.headers.items(), ("Authorization", credential.header)):
            if value:
                fields.add(name, value)
        if self._compress and (message.is_download or not message.stream):
            fields.add("Accept-Encoding", "gzip")

        def exchange() -> HttpReply:
            abort.attach()
            response = pool.request(
                message.method,
                self.server + message.path,
                body=message.body,
                headers=fields,
                # The read time-out only ends a thread that the abort has missed.
                timeout=urllib3.Timeout(connect=CONNECT_SECONDS, read=max(until - time.monotonic(), 0) + 5),
                preload_content=not message.stream,
                enforce_content_length=True,
                redirect=False,
            )
            if message.stream and response.status == 200:
                return HttpReply(response.status, b"", response.headers, Stream(response, abort, until))
            return HttpReply(response.status, response.data, response.headers)

        try:
            return deadline.call(exchange, until)
        except (urllib3.exceptions.HTTPError, http.client.HTTPException, OSError) as error:
            self._raise_if_certificate_error(error)
            raise NoResponseError(cause_of(error)) from None
        except BaseException:
            abort.request()
            raise

    def export(self, deadline: Deadline) -> Exported:
        return exported(self._options, self._endpoint, self.server, self._proxy, self.credentials.current(deadline))

    def _pool_for(self, credential: Credential) -> Any:
        """A connection keeps the client certificate that it was opened with, so a new one needs a new pool."""
        with self._lock:
            if credential.certificate != self._certificate:
                self._pool, self._certificate = self._new_pool(credential.certificate), credential.certificate
            return self._pool

    def _new_pool(self, certificate: bytes) -> Any:
        cluster = self._endpoint.cluster
        context = tls.context_for(cluster, self._endpoint.user, certificate)
        settings: dict[str, Any] = {"maxsize": POOL_SIZE, "retries": False}
        if self.server.startswith("https:"):
            settings.update(
                ssl_context=context, cert_reqs=context.verify_mode, server_hostname=cluster.get("tls-server-name")
            )
        return new_pool(self._proxy, self._options, settings, self._secrets)

    def _raise_if_certificate_error(self, error: BaseException) -> None:
        root = root_cause(error)
        if cause := untrusted_because(error):
            advice = "Set `ca_cert` to the cluster's authority, and use an address that its certificate names."
            message = f"The certificate of {self.server} is not trusted: {cause}. {advice}"
            raise BringupError(Reason.CERTIFICATE_ERROR, message) from None
        if isinstance(root, ssl.SSLError) and any(word in str(root.reason) for word in ("CERTIFICATE", "UNKNOWN_CA")):
            message = f"{self.server} refused the client certificate ({root.reason}). Check `client_cert`."
            raise BringupError(Reason.CERTIFICATE_ERROR, message) from None


def require_urllib3() -> None:
    if not HAS_URLLIB3:
        message = "urllib3 is missing where this module runs. Run `pip install urllib3`."
        raise BringupError(Reason.MISSING_LIBRARY, message)


def new_pool(proxy: str | None, options: Connection, settings: dict[str, Any], secrets: Secrets) -> Any:
    pool = _proxy_pool(proxy, options, settings, secrets) if proxy else urllib3.PoolManager(**settings)
    make_abortable(pool)
    return pool


def untrusted_because(error: BaseException) -> str:
    """Empty if the error is not about the server's certificate."""
    root = root_cause(error)
    if isinstance(root, ssl.SSLCertVerificationError) or type(root).__name__ == "CertificateError":
        return str(getattr(root, "verify_message", None) or root).rstrip(".")
    return ""


def _parse_url(address: str, scheme: str, role: str, secrets: Secrets) -> Any:
    try:
        url = urlsplit(address.strip() if "://" in address else f"{scheme}://{address.strip()}")
        secrets.add(url.password)
        if url.hostname and url.port != 0 and url.scheme.startswith(("http", "socks")):
            return url
    except ValueError:
        pass
    shown = address.rpartition("@")[2]
    raise BringupError(Reason.UNREACHABLE, f'The {role}, "{shown}", is no URL. Write it like https://host:6443.')


def _proxy_pool(proxy: str, options: Connection, pool: dict[str, Any], secrets: Secrets) -> Any:
    url = _parse_url(proxy, "http", "proxy's address", secrets)
    if url.scheme.startswith("socks"):
        try:
            socks = importlib.import_module("urllib3.contrib.socks")
        except ImportError:
            raise BringupError(Reason.MISSING_LIBRARY, "A SOCKS proxy needs `pip install PySocks`.") from None
        # As in kubectl, the proxy resolves the name.
        scheme = "socks5h" if url.scheme == "socks5" else url.scheme
        return socks.SOCKSProxyManager(url._replace(scheme=scheme).geturl(), **pool)
    headers: dict[str, Any] = {key: value for key, value in (options.proxy_headers or {}).items() if value}
    if url.username:
        headers.setdefault("proxy_basic_auth", f"{unquote(url.username)}:{unquote(url.password or '')}")
    address = f"{url.scheme}://{url.netloc.rpartition('@')[2]}"
    return urllib3.ProxyManager(address, proxy_headers=urllib3.make_headers(**headers), **pool)


def _impersonation(user: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    headers = [("Impersonate-User", user.get("as")), ("Impersonate-Uid", user.get("as-uid"))]
    headers += [("Impersonate-Group", group) for group in user.get("as-groups") or []]
    for key, values in (user.get("as-user-extra") or {}).items():
        headers += [(f"Impersonate-Extra-{quote(str(key), safe='')}", value) for value in values or []]
    for name, value in headers:
        if value is not None:
            # Python encodes headers as Latin-1, and the server reads UTF-8.
            yield name, str(value).encode().decode("latin-1")


def root_cause(error: BaseException) -> BaseException:
    wrapped = next((arg for arg in error.args if isinstance(arg, BaseException)), None)
    inner = wrapped or error.__cause__ or error.__context__
    return error if inner is None or isinstance(error, OSError) else root_cause(inner)


def cause_of(error: BaseException) -> str:
    root = root_cause(error)
    if isinstance(error, urllib3.exceptions.DecodeError) or isinstance(root, http.client.IncompleteRead):
        return CUT_OFF
    return str(getattr(root, "strerror", None) or root) or type(root).__name__
