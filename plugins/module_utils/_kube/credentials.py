"""The Authorization header, kept fresh. A credential that cannot be had is an error, never an anonymous request.

Importing the `kubernetes` package costs as much as a whole unchanged run, so only the credentials that need it do.
"""

from __future__ import annotations

import base64
import concurrent.futures
import datetime
import importlib
import math
import ssl
import threading
import time
from collections.abc import Callable
from typing import Any

from .._rules.errors import BringupError, Reason
from .._rules.objects import dig
from .._rules.prose import sentence
from .._rules.redaction import Secrets
from . import tls
from .budget import Budget
from .connection import Connection, Endpoint

REREAD_SECONDS = 60
EXPIRY_MARGIN = 2
PROVIDER_SECRETS = ("access-token", "client-secret", "id-token", "refresh-token")


class Credentials:
    def __init__(self, options: Connection, endpoint: Endpoint, context: ssl.SSLContext, secrets: Secrets) -> None:
        self._options, self._endpoint, self._tls, self._secrets = options, endpoint, context, secrets
        self._lock = threading.Lock()
        self._header, self._expires = "", -math.inf
        for value in (
            endpoint.user.get("password"),
            *(v.get("value") for v in dig(endpoint.user, "exec", "env", default=[])),
            *(dig(endpoint.user, "auth-provider", "config", key) for key in PROVIDER_SECRETS),
        ):
            secrets.add(value)

    @property
    def description(self) -> str:
        user = self._endpoint.user
        for key, name in (
            ("token", "the token"),
            ("tokenFile", f"the token in {user.get('tokenFile')}"),
            ("exec", f"the credential from `{dig(user, 'exec', 'command')}`"),
            ("auth-provider", "the auth provider's token"),
            ("username", "the user name and password"),
            ("client-certificate", "the client certificate"),
            ("client-certificate-data", "the client certificate"),
        ):
            if user.get(key):
                return name
        return "a request without credentials"

    def header(self, budget: Budget) -> str:
        with self._lock:
            if time.time() >= self._expires:
                self._header, self._expires = self._fetch(budget)
                self._secrets.add(self._header.partition(" ")[2])
            return self._header

    def renew(self, rejected: str) -> bool:
        """Note that the server rejected this header. True if another try could carry a different one."""
        with self._lock:
            if rejected == self._header:
                self._expires = -math.inf
        return any(self._endpoint.user.get(key) for key in ("tokenFile", "exec", "auth-provider"))

    def _fetch(self, budget: Budget) -> tuple[str, float]:
        user = self._endpoint.user
        if user.get("token"):
            return _bearer(user["token"]), math.inf
        if user.get("tokenFile"):
            return _bearer(_read_token(user["tokenFile"])), time.time() + REREAD_SECONDS
        if user.get("exec"):
            hint = user["exec"].get("installHint") or "Run it yourself to see why, and log in again if it asks."
            return self._ask(self._from_plugin, f"The credential plugin `{user['exec'].get('command')}`", hint, budget)
        if user.get("auth-provider"):
            hint = "Log in again. If a refresh token is good only once, set `persist_config: true` to keep the next."
            return self._ask(self._from_provider, "The kubeconfig's auth provider", hint, budget)
        if user.get("username"):
            pair = f"{user['username']}:{user.get('password', '')}"
            return f"Basic {base64.b64encode(pair.encode()).decode()}", math.inf
        return "", math.inf

    def _ask(
        self, source: Callable[[Any], tuple[str, float]], name: str, hint: str, budget: Budget
    ) -> tuple[str, float]:
        """In a thread, since a plugin that waits for a browser would otherwise outlast the task's deadline."""
        library = _kubernetes()
        answer: concurrent.futures.Future[tuple[str, float]] = concurrent.futures.Future()

        def ask() -> None:
            try:
                answer.set_result(source(library))
            except Exception as error:
                answer.set_exception(error)

        threading.Thread(target=ask, daemon=True).start()
        try:
            return answer.result(min(max(budget.left, 10), 300))
        except Exception as error:
            cause = self._secrets.scrub(str(error)) or "it did not answer in time"
            raise BringupError(Reason.CREDENTIAL_PLUGIN_FAILED, f"{name} failed: {sentence(cause)} {hint}") from None

    def _from_plugin(self, library: Any) -> tuple[str, float]:
        plugin, node = self._endpoint.user["exec"], library.config.kube_config.ConfigNode
        cluster = [node("cluster", self._endpoint.cluster)] if plugin.get("provideClusterInfo") else []
        provider = library.config.exec_provider.ExecProvider
        takes_cluster = "cluster" in provider.__init__.__code__.co_varnames
        status = provider(node("exec", plugin), None, *(cluster if takes_cluster else [])).run()
        if status.get("clientCertificateData"):
            tls.present(self._tls, status["clientCertificateData"].encode(), status.get("clientKeyData", "").encode())
        elif not status.get("token"):
            raise ValueError("it returned neither a token nor a certificate")
        expires = math.inf
        if status.get("expirationTimestamp"):
            moment: datetime.datetime = library.config.dateutil.parse_rfc3339(status["expirationTimestamp"])
            expires = moment.timestamp() - EXPIRY_MARGIN
        return _bearer(status["token"]) if status.get("token") else "", expires

    def _from_provider(self, library: Any) -> tuple[str, float]:
        settings = library.client.Configuration()
        shared = {"context": self._endpoint.context, "client_configuration": settings}
        if self._endpoint.files:
            files = library.config.kube_config.ENV_KUBECONFIG_PATH_SEPARATOR.join(self._endpoint.files)
            library.config.load_kube_config(files, persist_config=bool(self._options.persist_config), **shared)
        else:
            library.config.load_kube_config_from_dict(self._options.kubeconfig, persist_config=False, **shared)
        # The key's name changed in release 36.
        header = settings.api_key.get("BearerToken") or settings.api_key.get("authorization")
        if not header:
            raise ValueError("it gave no token")
        return header, math.inf  # Until the server rejects it: asking again can spend a refresh token twice.


def _bearer(token: object) -> str:
    text = str(token).strip()
    if not (text.isascii() and text.isprintable()):
        raise BringupError(Reason.UNAUTHORIZED, "The token holds a line break or another character that no token has.")
    return f"Bearer {text}"


def _read_token(path: str) -> str:
    try:
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            return file.read()
    except OSError as error:
        raise BringupError(Reason.INVALID_KUBECONFIG, f"Cannot read the token file {path}: {error.strerror}.") from None


def _kubernetes() -> Any:
    try:
        return importlib.import_module("kubernetes")
    except ImportError:
        raise BringupError(
            Reason.MISSING_LIBRARY,
            "The kubeconfig's credential needs the Python package `kubernetes` where this module runs. "
            "Run `pip install kubernetes`.",
        ) from None
