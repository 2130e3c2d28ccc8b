"""How a run treats its writes, its waits and missing prerequisites. check_mode.py has the other implementation.

Other code calls these methods, and never asks whether this is check mode.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from .._base.changes import Change
from .._base.errors import BringupError
from .._base.objects import Object
from .applying.steps import Step

if TYPE_CHECKING:
    from .context import Context


class NotYetError(Exception):
    """Check mode met a missing prerequisite that an earlier step could supply, and can predict no further."""


class Mode:
    """A real run."""

    waits = True  # Whether to wait for controllers and webhooks.

    def write(self, ctx: Context, step: Step, send: Callable[[], Object]) -> Object:
        """Carry out a step by calling `send`."""
        return send()

    def act_or_predict(self, act: Callable[[], None], predict: Callable[[], None]) -> None:
        """For work that goes back and forth with a controller, which no dry run can stand in for."""
        act()

    def missing(self, ctx: Context, error: BringupError) -> None:
        """A prerequisite is missing. If this returns, go on as if an earlier step had supplied it."""
        raise error

    def refuse_obstacle(self, error: BringupError) -> None:
        """A step has an obstacle that this task will not remove. If this returns, `write` will report it."""
        raise error

    def stop_predicting(self, cause: str) -> None:
        """A prerequisite is missing. A real run goes on, to wait for it or to fail."""

    def only_predicted(self, changes: Sequence[Change]) -> Sequence[Change]:
        """Those of the changes that the cluster's controllers know nothing of."""
        return ()

    def without_predictions(self, ctx: Context) -> Context:
        """A context that reads the cluster as it really is."""
        return ctx
