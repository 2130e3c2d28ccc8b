"""Requests that an admission or conversion webhook has to answer."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from .._base.errors import BringupError, Reason
from .context import Context
from .predictions import is_check_mode

T = TypeVar("T")


def retry_while_webhook_down(ctx: Context, request: Callable[[], T]) -> T:
    """Repeat a request while a webhook cannot be reached. A webhook's denial is final."""
    while True:
        try:
            return request()
        except BringupError as error:
            if error.reason is not Reason.WEBHOOK_UNREACHABLE or ctx.deadline.left <= 0 or is_check_mode(ctx):
                raise
            ctx.say(f"Retrying: {error.message}")
            ctx.cluster.pause(1)
