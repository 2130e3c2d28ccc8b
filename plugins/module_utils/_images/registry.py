"""Speaks the registry API: logs in, follows redirects, and retries what may pass."""

from __future__ import annotations

import io
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import BinaryIO, NamedTuple
from urllib.parse import urlencode, urljoin, urlsplit

from .._base.objects import dig
from .._base.redaction import Secrets
from .._base.text import clipped, listing, printable
from .._kube.deadline import Deadline
from .._kube.http_connection import HttpReply, NoResponseError
from .._kube.proxies import is_loopback
from .._kube.web import BrokenOffError, NotTlsError, SilentError, UntrustedError, Web
from .auth_files import Login
from .cache import Cache
from .logins import Found
from .references import DOCKER_HUB, Reference

RETRY_PAUSES = (0.5, 1, 2)  # Seconds.
LONGEST_PAUSE = 10
# For how long the run's other hosts leave a server alone. One that fails is likely to be back sooner than a silent one.
SILENCE_SECONDS, FAILURE_SECONDS = 600, 20
TEMPORARY = (408, 429, 500, 502, 503, 504)
REDIRECTS = (301, 302, 303, 307, 308)
MAX_REDIRECTS = 10
MAX_TOKEN_BYTES = 2**20
PARAMETER = re.compile(r'\b(realm|service)=(?:"([^"]*)"|([^\s,]*))', re.IGNORECASE)
TOKEN = re.compile(r"[!-~]+")


class RegistryError(Exception):
    """The message is a sentence that says why, and what to do."""


class Call(NamedTuple):
    """A request, and what the item that makes it brings along."""

    url: str
    into: BinaryIO  # Gets the body of a success, in place of what it holds.
    limit: int  # Of that body, in bytes.
    deadline: Deadline
    accept: str = "*/*"
    form: bytes | None = None


class Answer(NamedTuple):
    reply: HttpReply
    origin: str  # Of the server that gave it, after any redirects.


class Outages:
    """Why each server was given up. The hosts of a run tell each other, if it took time to find out."""

    def __init__(self, cache: Cache, run_id: str) -> None:
        self._cache, self._run_id = cache, run_id
        self._known: dict[str, str] = {}

    def add(self, server: str, failure: str, shared_seconds: float) -> None:
        self._known[server] = failure
        if shared_seconds and self._run_id:
            self._cache.note(f"outage {self._run_id} {server}", failure, shared_seconds)

    def of(self, server: str) -> str:
        return self._known.get(server) or (self._run_id and self._cache.noted(f"outage {self._run_id} {server}"))


class Registries:
    """What a task has learnt about each server: whether it answers, and which login it takes."""

    def __init__(self, web: Web, outages: Outages, secrets: Secrets, plain_hosts: Iterable[str] = ()) -> None:
        self._web, self._outages, self._secrets = web, outages, secrets
        self._plain = set(plain_hosts)  # Servers on loopback that turn out to have no TLS join them.
        self._answered: set[str] = set()
        self._authorizations: dict[str, str] = {}  # By repository.
        self._logins: dict[str, Found] = {}

    def get(self, place: Reference, call: Call, find_logins: Callable[[Reference], Found]) -> Mapping[str, str]:
        """`call.url` is relative to the repository. Returns the headers."""
        try:
            return self._get(place, call, find_logins)
        except NotTlsError as error:
            raise RegistryError(f"Cannot reach {place.host}: {error}. Only loopback may go without.") from None

    def _get(self, place: Reference, call: Call, find_logins: Callable[[Reference], Found]) -> Mapping[str, str]:
        host = "registry-1.docker.io" if place.host == DOCKER_HUB else place.host
        url = f"{'http' if host in self._plain else 'https'}://{host}/v2/{place.path}/{call.url}"
        direct = call._replace(url=url)
        try:
            answer = self._follow(direct, self._authorizations.get(place.repository, ""))
        except NotTlsError:
            if url.startswith("http:") or not _is_local(url):  # Another thread may have found it out meanwhile.
                raise
            self._plain.add(host)
            return self._get(place, call, find_logins)
        # Only the registry itself may ask for a login, and not a server that it redirects to.
        if answer.reply.status == 401 and answer.origin == _origin(url):
            if place.repository not in self._logins:
                self._logins[place.repository] = find_logins(place)
            answer = self._with_login(place, direct, answer, self._logins[place.repository])
        if answer.reply.status == 404:
            raise RegistryError(f"{place.host} does not have it ({_said(answer.reply)}).")
        if answer.reply.status != 200:
            raise RegistryError(f"{answer.origin} answered {_said(answer.reply)}.")
        return answer.reply.headers

    def _with_login(self, place: Reference, call: Call, refusal: Answer, found: Found) -> Answer:
        challenge = refusal.reply.headers.get("WWW-Authenticate", "")
        for authorization in self._authorizations_for(challenge, place, call, found):
            answer = self._follow(call, authorization)
            if answer.reply.status not in (401, 403) or answer.origin != refusal.origin:
                self._authorizations[place.repository] = authorization
                return answer
            refusal = answer
        tried = f"refused the login from {listing(found.logins.values())}" if found.logins else "asks for a login"
        advice = (
            "Check the image's name, and use `podman login`, or `auth_file` or `pull_secret` in `bringup_registry`."
        )
        raise RegistryError(" ".join([f"{place.host} {tried} ({_said(refusal.reply)}).", *found.problems, advice]))

    def _authorizations_for(self, challenge: str, place: Reference, call: Call, found: Found) -> Iterator[str]:
        """Each login in turn. A public image is still read if they have all expired."""
        _before, is_bearer, rest = re.sub("(?i)bearer ", "Bearer ", challenge).partition("Bearer ")
        if not is_bearer:
            yield from (f"Basic {login.basic}" for login in found.logins)
            return
        given = {name.lower(): quoted or bare for name, quoted, bare in reversed(PARAMETER.findall(rest))}
        realm = _next_url(call.url, given.pop("realm", ""))
        for login in (*found.logins, None):
            if token := self._token(realm, {**given, "scope": f"repository:{place.path}:pull"}, login, call.deadline):
                yield f"Bearer {token}"

    def _token(self, realm: str, query: Mapping[str, str], login: Login | None, deadline: Deadline) -> str:
        """Empty if the login is refused."""
        body = io.BytesIO()
        call = Call(f"{realm}{'&' if '?' in realm else '?'}{urlencode(query)}", body, MAX_TOKEN_BYTES, deadline)
        if login and login.identity_token:
            grant = {"grant_type": "refresh_token", "refresh_token": login.identity_token, "client_id": "bringup"}
            answer = self._follow(call._replace(url=realm, form=urlencode({**query, **grant}).encode()), "")
        else:
            answer = self._follow(call, f"Basic {login.basic}" if login else "")
        if answer.reply.status in (400, 401, 403):
            return ""
        try:
            content = json.loads(body.getvalue())
        except (ValueError, RecursionError):
            content = None
        token = dig(content, "token") or dig(content, "access_token")
        if not isinstance(token, str) or not TOKEN.fullmatch(token):
            raise RegistryError(f"The login service at {answer.origin} gave no token (HTTP {answer.reply.status}).")
        self._secrets.add(token)
        return token

    def _follow(self, call: Call, authorization: str) -> Answer:
        for _redirect in range(MAX_REDIRECTS):
            reply, origin = self._retried(call, authorization), _origin(call.url)
            if reply.status not in REDIRECTS:
                return Answer(reply, origin)
            call = call._replace(url=_next_url(call.url, reply.headers.get("Location", "")))
            if _origin(call.url) != origin:
                call, authorization = call._replace(form=None), ""
        raise RegistryError(f"{_origin(call.url)} redirects more than {MAX_REDIRECTS} times.")

    def _retried(self, call: Call, authorization: str) -> HttpReply:
        origin, attempts = _origin(call.url), 0
        server = origin + self._web.route(call.url)
        while not (failure := self._outages.of(server)):
            attempts, wait, is_silent, is_down = attempts + 1, 0, False, True
            try:
                reply = self._send(call, authorization)
            except NotTlsError:
                raise
            except NoResponseError as error:
                is_untrusted, is_silent = isinstance(error, UntrustedError), isinstance(error, SilentError)
                advice = "Set `ca_cert`" if is_untrusted else "Check the network, or set `mirrors` or `enabled: false`"
                failure = f"Cannot reach {server}: {error}. {advice} in `bringup_registry`."
                retries = _retries_after(error, has_answered=origin in self._answered)
            else:
                if reply.status not in TEMPORARY:
                    self._answered.add(origin)
                    return reply
                failure = f"{origin} answered {_said(reply)}. Try again later."
                is_down = reply.status != 500 or origin not in self._answered  # A 500 can be about one image.
                after = reply.headers.get("Retry-After", "")
                wait = int(after) if re.fullmatch("[0-9]{1,9}", after) else 0
                retries = len(RETRY_PAUSES) if wait <= LONGEST_PAUSE else 0
            if attempts > retries and is_down:
                seconds = SILENCE_SECONDS if is_silent else FAILURE_SECONDS if attempts > 1 else 0
                self._outages.add(server, self._secrets.scrub(failure), seconds)
            if attempts > retries or call.deadline.left <= 0:
                break
            call.deadline.pause(max(RETRY_PAUSES[attempts - 1], wait))
        raise RegistryError(failure)

    def _send(self, call: Call, authorization: str) -> HttpReply:
        def take(chunk: bytes) -> None:
            if call.into.tell() + len(chunk) > call.limit:
                raise RegistryError(f"{_origin(call.url)} sent more than the {call.limit} bytes that were expected.")
            call.into.write(chunk)

        call.into.seek(0)
        call.into.truncate()
        headers = {"Accept": call.accept, **({"Authorization": authorization} if authorization else {})}
        if call.form is not None:
            headers["Content-Type"] = "application/x-www-form-urlencoded"
        return self._web.send(call.url, headers, call.form, take, call.deadline)


def _retries_after(error: NoResponseError, *, has_answered: bool) -> int:
    """A server that has never answered is more likely out of reach than restarting."""
    if isinstance(error, UntrustedError) or not (has_answered or isinstance(error, BrokenOffError)):
        return 0
    return 1 if isinstance(error, SilentError) else len(RETRY_PAUSES)


def _origin(url: str) -> str:
    """All of a URL that may be shown. A download's path and query can be a signature."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2].lower()}"


def _is_local(url: str) -> bool:
    return is_loopback(urlsplit(url).hostname or "")


def _next_url(url: str, location: str) -> str:
    """Where a redirect or a challenge points. Only a registry on loopback can lead to plain HTTP, and only there."""
    try:
        target = urljoin(url, location)
        parts = urlsplit(target)
        is_url = bool(location and parts.hostname and parts.port != 0)
    except ValueError:
        is_url = False
    if not is_url:
        raise RegistryError(f"{_origin(url)} points to something that is no URL.")
    if parts.scheme != "https" and not (parts.scheme == "http" and _is_local(url) and _is_local(target)):
        raise RegistryError(f"{_origin(url)} points to {_origin(target)}, which is not HTTPS.")
    return target


def _said(reply: HttpReply) -> str:
    try:
        message = dig(json.loads(reply.body), "errors", 0, "message")
    except (ValueError, RecursionError):
        message = None
    return f"HTTP {reply.status}" + (f": {clipped(printable(str(message)), 200).rstrip('.')}" if message else "")
