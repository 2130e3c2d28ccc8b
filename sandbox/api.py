"""The little of the Kubernetes API that the sandbox needs for itself."""

from __future__ import annotations

import json
import ssl
import urllib.error
import urllib.request
from collections.abc import Iterator
from http.client import HTTPResponse
from typing import Any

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

    def get(self, path: str) -> Object:
        return self.send("GET", path)

    def ok(self, path: str) -> bool:
        with self._open("GET", path) as response:
            return response.status == 200

    def apply(self, collection: str, obj: Object) -> Object:
        path = f"{collection}/{obj['metadata']['name']}?fieldManager=sandbox&force=true"
        return self.send("PATCH", path, obj, "application/apply-patch+yaml")

    def patch(self, path: str, patch: Object) -> Object:
        return self.send("PATCH", path, patch, "application/merge-patch+json")

    def send(self, method: str, path: str, body: Object | None = None, kind: str = JSON, accept: str = JSON) -> Object:
        with self._open(method, path, body, kind, accept) as response:
            return dict(json.load(response))

    def follow(self, collection: str) -> Iterator[Object]:
        """Every object, then every change, until the server ends the watch."""
        listed = self.get(collection)
        yield from listed["items"]
        since = listed["metadata"]["resourceVersion"]
        with self._open("GET", f"{collection}?watch=true&timeoutSeconds=50&resourceVersion={since}") as stream:
            for line in stream:
                event = json.loads(line)
                if event["type"] in ("ADDED", "MODIFIED"):
                    yield event["object"]

    def _open(
        self, method: str, path: str, body: Object | None = None, kind: str = JSON, accept: str = "*/*"
    ) -> HTTPResponse:
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": kind, "Accept": accept}
        data = None if body is None else json.dumps(body).encode()
        response: HTTPResponse = self._opener.open(
            urllib.request.Request(self._server + path, data, headers, method=method), timeout=60
        )
        return response
