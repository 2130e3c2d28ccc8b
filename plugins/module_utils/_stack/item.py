"""One item of a stack, on its way through check and run."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence

from .._base.changes import Change
from .._base.errors import BringupError, as_error
from .._base.findings import Code
from .._base.objects import Ref
from .._core.available import NewerOfOperator, NewerVersions
from .._core.context import Context
from .._core.operators import operators_among
from .._core.options import ItemOptions
from .._core.outcome import Outcome
from .._core.predictions import is_check_mode, noting_denials, without_predictions
from .._core.results import Result
from .._core.tasks import Declared, Installed, Item, ItemGroup, ItemKind, Plan
from .options import StackEntry

FRESH_SECONDS = 5  # After this long, what an item checked may no longer hold if other items have written.
OBSERVE_SECONDS = 10
WITHOUT_DRY_RUN = (
    "This user may not make these changes, so they were worked out without a dry run. Whether the server and its "
    "webhooks would accept them, and what they would add, is unknown."
)


class _NothingToDo(ItemKind[ItemOptions]):
    """Stands in for an item whose options are bad, or that has nothing to remove."""

    result_class = Result

    def check(self, options: ItemOptions, ctx: Context) -> Plan:
        return Plan(lambda ctx: None)


class StackItem(Item[ItemOptions]):
    group: ItemGroup[ItemOptions]  # Set by `grouped`.
    checked_at: float = 0
    started: float | None = None
    ended: float | None = None
    is_observed: bool = False  # Whether `before` is set.
    why_unobserved: str = ""  # Set if what runs could not be read.
    after: Installed | None = None  # None if the run cannot have changed it.
    will_have: Sequence[Declared] = ()
    had: Sequence[Ref] = ()  # What earlier runs have installed. Read only if a dry run has found changes.
    may_have_more: bool = False  # Whether `will_have` is only what it has now.
    exists: bool | None = None  # See `installed.exists`.
    is_installed: bool | None = None  # Set if its health was judged apart from its run.
    why_not_pruned: str = ""
    before_run: Callable[[], None] | None = None  # Called once it has passed its check.
    needed_by: Sequence[str] = ()  # If it is left out, the chosen items that need it.
    newer: NewerVersions = NewerVersions()

    def __init__(self, entry: StackEntry, ctx: Context, *, looks_past_refusals: bool = False) -> None:
        self.kind: ItemKind[ItemOptions] = entry.kind if entry.kind and entry.options else _NothingToDo()
        self.when_changed, self.is_left_out = entry.when_changed, entry.is_left_out
        outcome = Outcome(self.kind.result_class(), ctx.outcome, entry.name)
        self.denials: list[BringupError] = []  # In a report, the writes that this user may not even try.
        ctx = noting_denials(ctx, self.denials) if looks_past_refusals else ctx
        super().__init__(entry.name, entry.options or ItemOptions(), ctx, outcome)
        self.newer_of_operators: list[NewerOfOperator] = []
        self.refusals = [] if looks_past_refusals else None
        if entry.error:
            self.fail(entry.error)

    @property
    def wanted(self) -> str | None:
        if self.options.state == "absent":
            return None
        return (self.plan.wanted if self.plan else None) or self.kind.declared_version(self.options)

    @property
    def is_in_report(self) -> bool:
        """Whether this is a plan or a status."""
        return self.refusals is not None

    @property
    def has_succeeded(self) -> bool:
        return self.ended is not None and not self.error

    @property
    def changes(self) -> list[Change]:
        """What a run makes. The outcome also has what a report predicts past a refusal."""
        return [] if self.refusals else self.outcome.changes

    def end_check(self) -> None:
        self.checked_at = time.monotonic()
        if self.plan:
            self.observe_once()

    def run(self, *, is_silent: bool = False) -> None:
        """Check it first, unless it has a plan that still holds."""
        ctx = self.context().silent() if is_silent else self.context()
        is_stale = time.monotonic() - self.checked_at > FRESH_SECONDS and bool(ctx.outcome.task_changes)
        if self.plan and self.options.state == "absent" and not is_check_mode(ctx):
            ctx.cluster.forget()  # The first checks share one reading. What is deleted rests on a new one.
            is_stale = True
        if not self.is_stopped and (self.plan is None or (is_stale and self.plan.can_go_stale)):
            with self.catching_errors():
                self.plan = self.kind.check(self.options, ctx)
            self.end_check()
        if self.plan and not self.is_stopped:
            with self.catching_errors():
                if self.before_run:
                    self.before_run()
                self.plan.run(ctx)
        if self.denials and self.outcome.changes:
            self.outcome.add_unverified(Code.PREREQUISITE, WITHOUT_DRY_RUN)

    def observe_once(self) -> None:
        if not self.is_observed:
            self.before, self.is_observed = self.observe(self.plan.installed if self.plan else None), True

    def observe(self, known: Installed | None = None) -> Installed:
        """A report must not fail a run. What is wrong with the cluster is for the item's check to say."""
        ctx = self.stack.child(self.name, OBSERVE_SECONDS, self.outcome)
        try:
            ctx = without_predictions(ctx)
            return self._with_operators(known or self.kind.observe(self.options, ctx), ctx)
        except Exception as error:
            self.why_unobserved = as_error(error).message
            if not self.error:
                self.outcome.add_unverified(Code.UPGRADES, f"Which version runs is unknown. {self.why_unobserved}")
            return Installed()

    def _with_operators(self, installed: Installed, ctx: Context) -> Installed:
        if not self.kind.can_have_operators:
            return installed
        is_removal = self.options.state == "absent"
        refs = self.kind.has(self.options, ctx) if is_removal else [each.ref for each in self.will_have]
        return installed.with_operators(ctx.hooks.operators.observe(ctx, operators_among(refs)))


def grouped(kinds: Sequence[ItemKind[ItemOptions]], items: Sequence[StackItem]) -> list[ItemGroup[ItemOptions]]:
    """A group for each of `kinds`, even without items. This also sets each item's `group`."""
    all_kinds = dict.fromkeys([*kinds, *(item.kind for item in items)])
    groups = {kind: kind.group([item for item in items if item.kind is kind]) for kind in all_kinds}
    for item in items:
        item.group = groups[item.kind]
    return [groups[kind] for kind in kinds]
