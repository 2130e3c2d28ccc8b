"""What the administrator has asked of the API server, from its audit log."""

from __future__ import annotations

import json
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

from .home import Home

Request = dict[str, Any]

WRITING_VERBS = ("create", "update", "patch", "delete", "deletecollection")


class Audit:
    """The requests that arrive after it is made. The server may be in the middle of a line at any time."""

    def __init__(self, home: Home) -> None:
        self._log = home.path / "audit.log"
        self._offset = max(0, self._log.stat().st_size - 65536)  # Before the end of the last whole line.
        self._began = datetime.now(UTC)
        self._requests: list[Request] = []
        self._new_lines()

    def requests(self) -> list[Request]:
        """All so far. The server logs a request a moment after its end, so an earlier run's watch may come late."""
        logged = map(json.loads, self._new_lines().splitlines())
        self._requests += (
            each for each in logged if datetime.fromisoformat(each["requestReceivedTimestamp"]) >= self._began
        )
        return list(self._requests)

    def _new_lines(self) -> bytes:
        with self._log.open("rb") as file:
            file.seek(self._offset)
            written = file.read()
        whole = written[: written.rfind(b"\n") + 1]
        self._offset += len(whole)
        return whole


def writes(requests: Iterable[Request]) -> list[Request]:
    """Dry runs and access reviews store nothing."""
    return [
        request
        for request in requests
        if request["verb"] in WRITING_VERBS
        and not any(mark in request["requestURI"] for mark in ("dryRun=All", "/selfsubject"))
    ]
