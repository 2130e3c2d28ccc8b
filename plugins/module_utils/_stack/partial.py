"""A stack that fails after it changed things. Ansible counts a failed task as unchanged, so the message has to tell."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from .._base.errors import BringupError
from .._base.text import counted, listing
from .._core.context import Context
from .report import Run


class PartialRunError(BringupError):
    """A failure whose message ends in a line on what was done. Its `problems` are those of the cause."""

    def __init__(self, cause: BringupError, done: str) -> None:
        super().__init__(cause.reason, f"{cause.message}\n{done}")
        self._cause = cause

    @property
    def problems(self) -> Sequence[BringupError]:
        return self._cause.problems


@contextmanager
def changes_named(runs: Iterable[Run], ctx: Context) -> Iterator[None]:
    """Add the number of changes that each item made to any error that is raised inside."""
    try:
        yield
    except BringupError as error:
        if ctx.check_mode or not ctx.outcome.changes:
            raise
        by_item = listing(f"{len(run.outcome.changes)} by {run.name}" for run in runs if run.outcome.changes)
        done = f"The run made {counted(len(ctx.outcome.changes), 'change')} and did not undo any: {by_item}."
        ctx.say(done)
        raise PartialRunError(error, done) from None
