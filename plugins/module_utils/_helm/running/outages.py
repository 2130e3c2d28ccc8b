"""Helm gives up at the first request that the API server does not answer. We wait for the server, and start again."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from ..._base.errors import BringupError, Reason
from ..._base.text import sentence
from ..._core.context import Context

T = TypeVar("T")

PAUSES = (1, 2, 4, 8, 16)  # Seconds before each new start. Our own requests wait for as long as the outage lasts.
# In the words of Go's HTTP client and of client-go.
OUTAGE = re.compile(
    r'\b(Get|Post|Put|Patch|Delete) \\?"[^"]*": |connection (refused|reset)|http2: |when reading response body'
    r"|the server is currently unable|an error on the server|the server was unable to return a response"
    r"|the server has received too many requests|apiserver (is shutting down|not ready)|etcdserver: (?!request is too)"
)
NO_OUTAGE = re.compile(r"failed calling webhook|conversion webhook|denied the request|x509: ")


class OutageError(BringupError):
    def __init__(self, doing: str, said: str) -> None:
        advice = "Check the API server's health and the network, and run the task again."
        super().__init__(Reason.UNREACHABLE, f"Helm cannot {doing}: {sentence(said)} {advice}")


class OutageWatch:
    """Helm's error does not always tell of an outage, so we also note whether our own requests had to be retried."""

    def __init__(self, ctx: Context) -> None:
        self._has_retried = False

        def say(line: str) -> None:  # A request says something only when it is retried.
            self._has_retried = True
            ctx.deadline.say(line)

        self.ctx = replace(ctx, cluster=ctx.cluster.within(replace(ctx.deadline, say=say)))

    def raise_if_outage(self, doing: str, said: str) -> None:
        """Once Helm has failed. `doing` completes "Helm cannot ...", and `said` is Helm's error."""
        self.ctx.cluster.version()
        if self._has_retried or (OUTAGE.search(said) and not NO_OUTAGE.search(said)):
            raise OutageError(doing, said)


def despite_outages(ctx: Context, work: Callable[[], T], again: Callable[[], T] | None = None) -> T:
    """`again` finishes what `work` has begun, if that takes more than to repeat it."""
    for seconds in PAUSES:
        try:
            return work()
        except OutageError:
            if ctx.deadline.left <= seconds:
                raise
        ctx.say("Helm lost its connection to the API server. It starts again once the server answers.")
        ctx.cluster.pause(seconds)
        ctx.cluster.version()
        work = again or work
    return work()
