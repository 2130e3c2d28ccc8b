"""One item of a stack on its way through check and run."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from .._base.changes import Outcome
from .._base.errors import BringupError, Reason, unexpected
from .._base.objects import Object
from .._base.text import counted
from .._condition import kind
from .._core.context import Context
from .._core.options import CatalogSpec, ConditionSpec, CrdSpec, DeploySpec, Item, OperatorSpec, Spec
from .._crd import install as crds
from .._deploy import kind as deployed
from .._olm import operator
from .._olm.v0 import catalog

FLOWS: dict[type, tuple[Callable[[Any, Context], Any], Callable[[Any, Context], None]]] = {
    CatalogSpec: (catalog.check, catalog.run),
    ConditionSpec: (kind.check, kind.run),
    CrdSpec: (crds.check, crds.run),
    DeploySpec: (deployed.check, deployed.run),
    OperatorSpec: (operator.check, operator.run),
}


@dataclass
class Run:
    item: Item
    spec: Spec
    stack: Context
    outcome: Outcome
    job: Any = None  # What the flow's check returned.
    checked_at: float = 0
    subscribed: bool = False
    required_by: Sequence[str] = ()  # Of an operator that is to be removed: the installed packages that require it.
    after_changes: bool = False
    error: BringupError | None = None
    started: float | None = None
    ended: float | None = None

    @property
    def name(self) -> str:
        return self.item.name

    def context(self) -> Context:
        """With a deadline that starts now."""
        return self.stack.child(self.name, self.spec.wait_timeout, self.outcome, after_changes=self.after_changes)

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """Whatever goes wrong is this item's failure alone."""
        try:
            yield
        except Exception as error:
            self.error = error if isinstance(error, BringupError) else unexpected(error)

    def check(self, ctx: Context) -> None:
        self.job, self.checked_at = FLOWS[type(self.spec)][0](self.spec, ctx), time.monotonic()

    def run(self, ctx: Context) -> None:
        FLOWS[type(self.spec)][1](self.job, ctx)

    @property
    def status(self) -> str:
        if self.error:
            return "skipped" if self.error.reason is Reason.NEED_FAILED else "failed"
        if self.ended is None:
            return "skipped"
        return "changed" if self.outcome.changes else "ok"

    @property
    def summary(self) -> str:
        if self.error:
            return self.error.message
        if self.ended is None:
            return "Not started."
        changes = self.outcome.changes
        done = [f"{counted(len(changes), 'change')}{' due' * self.stack.check_mode}."] if changes else []
        upgrade = self.outcome.facts.get("pending_upgrade")
        pending = [f"An upgrade to {upgrade['version'] or upgrade['csv']} is pending."] if upgrade else []
        return " ".join([*done, *pending, *self.outcome.unhealthy])


def row(item: Item, needs: list[str], run: Run | None) -> Object:
    """The item's line in `report`. An item whose options are bad has no run."""
    refusal = item.spec if isinstance(item.spec, BringupError) else None
    error = run.error if run else refusal
    facts = run.outcome.facts if run else {}
    started, ended = (run.started, run.ended) if run else (None, None)
    return {
        "name": item.name,
        "module": item.module,
        "needs": needs,
        "status": run.status if run else "failed",
        "version": facts.get("version"),
        "pending_upgrade": facts.get("pending_upgrade"),
        "healthy": bool(run and run.status in ("ok", "changed") and not run.outcome.unhealthy),
        "started": started,
        "elapsed": round(ended - started, 2) if started is not None and ended is not None else 0,
        "reason": error and error.reason.value,
        "msg": run.summary if run else error and error.message,
    }
