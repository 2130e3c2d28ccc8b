"""The little of the Kubernetes API that the sandbox needs for itself."""

from __future__ import annotations

import io
import json
import ssl
import urllib.error
import urllib.request
from collections.abc import Iterator
from email.message import Message
from http.client import HTTPResponse
from typing import Any

import urllib3

from .home import Home

Object = dict[str, Any]

JSON = "application/json"


class Api:
    """Raises OSError (HTTPError is one) for whatever goes wrong."""

    def __init__(self, home: Home, token: str = "") -> None:
        settings = home.settings
        self._server, self._token = settings["server"], token or settings["system_token"]
        context = ssl.create_default_context(cafile=home.pki / "ca.crt")
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        self._opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=context)
        )
        # Tests poll, and a TLS handshake costs more than most requests.
        self._connections = urllib3.PoolManager(ssl_context=context, maxsize=8, retries=False, timeout=60)

    def get(self, path: str) -> Object:
        return self.send("GET", path)

    def ok(self, path: str) -> bool:
        return self._request("GET", path, None, self._headers(JSON, "*/*")).status == 200

    def apply(self, collection: str, obj: Object) -> Object:
        path = f"{collection}/{obj['metadata']['name']}?fieldManager=sandbox&force=true"
        return self.send("PATCH", path, obj, "application/apply-patch+yaml")

    def patch(self, path: str, patch: Object) -> Object:
        return self.send("PATCH", path, patch, "application/merge-patch+json")

    def send(self, method: str, path: str, body: Object | None = None, kind: str = JSON, accept: str = JSON) -> Object:
        data = None if body is None else json.dumps(body).encode()
        return dict(json.loads(self._request(method, path, data, self._headers(kind, accept)).data))

    def follow(self, collection: str) -> Iterator[tuple[str, Object]]:
        """LISTED with the whole list, then each event's type with its object, until the server ends the watch."""
        listed = self.get(collection)
        yield "LISTED", listed
        since = listed["metadata"]["resourceVersion"]
        with self._stream(f"{collection}?watch=true&timeoutSeconds=50&resourceVersion={since}") as stream:
            for event in map(json.loads, stream):
                yield event["type"], event["object"]

    def _stream(self, path: str) -> HTTPResponse:
        request = urllib.request.Request(self._server + path, headers=self._headers(JSON, "*/*"))
        response: HTTPResponse = self._opener.open(request, timeout=60)
        return response

    def _request(self, method: str, path: str, data: bytes | None, headers: dict[str, str]) -> urllib3.BaseHTTPResponse:
        url = self._server + path
        try:
            response = self._connections.request(method, url, body=data, headers=headers)
        except urllib3.exceptions.HTTPError as error:
            raise ConnectionError(f"{method} {url}: {error}") from error
        if response.status >= 300:
            raise urllib.error.HTTPError(
                url, response.status, response.reason or "", Message(), io.BytesIO(response.data)
            )
        return response

    def _headers(self, kind: str, accept: str) -> dict[str, str]:
        return {"Authorization": f"Bearer {self._token}", "Content-Type": kind, "Accept": accept}
