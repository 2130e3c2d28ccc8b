"""The time of day, as Kubernetes writes it."""

from __future__ import annotations

import datetime


def timestamp(precision: str = "seconds") -> str:
    """A mark that must differ each time that it is set takes "milliseconds"."""
    return datetime.datetime.now(datetime.timezone.utc).isoformat(timespec=precision).replace("+00:00", "Z")
