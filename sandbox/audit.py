"""What the administrator has asked of the API server, from its audit log."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import Any

from .home import Home

Request = dict[str, Any]

WRITING_VERBS = ("create", "update", "patch", "delete", "deletecollection")


class Audit:
    """Follows the log from the moment that it is made."""

    def __init__(self, home: Home) -> None:
        self._log = home.path / "audit.log"
        self._offset = self._log.stat().st_size
        self._requests: list[Request] = []

    def requests(self) -> list[Request]:
        """All so far. The server logs a request a moment after it has answered."""
        with self._log.open("rb") as file:
            file.seek(self._offset)
            lines = [line for line in file if line.endswith(b"\n")]
        self._offset += sum(map(len, lines))
        self._requests += map(json.loads, lines)
        return list(self._requests)


def writes(requests: Iterable[Request]) -> list[Request]:
    """Dry runs and access reviews store nothing."""
    return [
        request
        for request in requests
        if request["verb"] in WRITING_VERBS
        and not any(mark in request["requestURI"] for mark in ("dryRun=All", "accessreviews"))
    ]
