"""operator_stack."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations, permutations
from typing import Any

from .._base.errors import BringupError, Problems, Reason, invalid, located
from .._base.findings import worded
from .._base.kinds import CATALOG, CLUSTER_CATALOG
from .._base.objects import Object
from .._base.snapshot import Query
from .._base.text import counted, listing
from .._core.applying.confirm import confirm
from .._core.context import Context
from .._core.options import Inputs
from .._core.predictions import is_check_mode
from .._core.results import ItemResult
from .._core.tasks import ItemKind, Task
from .._export.unaccounted import unaccounted
from . import graph as graphs
from .declarations import conflicts_offline, survey, survey_operators
from .differences import read_what_it_had
from .graph import Graph
from .health import judge_health
from .item import StackItem, grouped
from .left_out import check_left_out, scheduled
from .locking import pinned_entries, propose_lock
from .options import StackOptions, StackResult, parse_entry, parse_left_out
from .outdated import list_versions, outdated_row
from .platform import Platform
from .previews import block_dependants, fill_in_preview
from .pruning import prune
from .report import item_status, report_row
from .rows import still_there
from .scheduler import Scheduler, check_items, is_cut_off
from .selection import left_out
from .triggers import Triggers
from .unmanaged import list_as_leftovers, unmanaged_rows, with_claims


class Stack(Task[StackOptions]):
    name = "operator_stack"
    options_class = StackOptions
    result_class = StackResult

    def __init__(self, kinds: Sequence[ItemKind[Any]]) -> None:
        self.kinds = kinds

    def parse(self, params: Object, inputs: Inputs) -> StackOptions:
        options = super().parse(params, inputs)
        names = [str(given.get("name")) for given in options.items]
        others, parsed = left_out(names, options.only, options.skip), []
        for position, (name, given) in enumerate(zip(names, options.items), 1):
            parse = parse_left_out if name in others else parse_entry
            parsed.append(parse(given, position, options, self.kinds, inputs))
        removes_dropped = options.prune or options.state == "absent"
        if options.name and removes_dropped and not any(entry.is_recorded for entry in parsed):
            raise invalid(
                f"No item is declared, so all of the platform {options.name} would be removed. Check that this host "
                "gets its variables. To remove it all, declare its items and run cluster_down."
            )
        if options.lock and options.state not in ("locked", "absent"):
            parsed = pinned_entries(parsed, options.lock)
        return replace(options, parsed=parsed)

    def execute(self, options: StackOptions, ctx: Context) -> None:
        _Run(self.kinds, options, ctx).execute()

    def check_offline(self, options: StackOptions, ctx: Context) -> Problems:
        """Those of the first checks that need no cluster."""
        all_items = [StackItem(entry, ctx) for entry in options.parsed]
        grouped(self.kinds, all_items)
        items = {item.name: item for item in all_items if not item.error}
        needs = graphs.with_implied({entry.name: entry.needs for entry in options.parsed}, _implied_needs(items))
        problems = _mistakes(options, needs, items)
        for conflict in conflicts_offline(list(items.values())):
            problems.add(conflict)
        return problems


class _Run:
    """One run of a stack. docs/architecture.md has its stages."""

    def __init__(self, kinds: Sequence[ItemKind[Any]], options: StackOptions, ctx: Context) -> None:
        self.platform = platform = Platform(options, kinds, ctx)
        try:
            _send_first_reads(kinds, options, ctx)
        except BringupError as error:
            platform.error = error
        else:
            platform.read()
        # A removal of the whole stack takes the dropped items as any other. Otherwise they have a stage of their own.
        together, apart = (platform.dropped, []) if options.is_teardown else ([], platform.dropped)
        self.options = options = replace(options, parsed=[*platform.declared, *together])
        self.entries = [*options.parsed, *apart]
        running = self.entries if options.is_pruning else options.parsed
        self.ctx = ctx = replace(
            ctx,
            stack_items=[each.options for each in running if each.options and not each.is_left_out],
            left_out_items=[each.options for each in running if each.options and each.is_left_out],
            optional_items=[each.options for each in running if each.options and each.when_changed],
        )
        self.all_items = [StackItem(entry, ctx, looks_past_refusals=options.is_read_only) for entry in self.entries]
        self.declared = self.all_items[: len(options.parsed)]
        self.items = {item.name: item for item in self.declared if not item.error}
        self.dropped = {item.name: item for item in self.all_items[len(options.parsed) :]}
        if options.prune and options.is_partial:
            for item in self.dropped.values():
                item.why_not_pruned = "Nothing is pruned in a partial run."
        self.groups = grouped(kinds, self.declared)
        grouped(kinds, list(self.dropped.values()))
        for item in self.declared:
            item.before_run = lambda: platform.note_checked(self.declared)
        self.needs = graphs.with_implied({each.name: each.needs for each in options.parsed}, _implied_needs(self.items))
        self.dropped_needs = graphs.with_implied(
            {each.name: each.needs for each in apart}, _implied_needs(self.dropped)
        )
        self.order = _order(self.needs, options)
        self.triggers = Triggers(options.parsed, self.items, ctx, options.soak_record)
        self.unmanaged: list[Object] = []

    def execute(self) -> None:
        try:
            if self.options.state == "outdated":
                self._list_versions()
                return
            if self.options.state == "locked":
                self._predict_catalogs()
                propose_lock(list(self.items.values()), self.options, self.ctx)
                return
            self._preflight()
            if self.options.is_read_only:  # Before the dry runs, which hide what they would delete.
                self._list_undeclared()
            self._run_items()
            self._describe()
        finally:
            self._fill_in_result()
        if not self.options.is_read_only:
            try:
                _failures({**self.items, **self.dropped}, Problems()).raise_any()
            except BringupError as error:
                raise _with_changes_named(error, self.all_items, self.ctx) from None

    def _preflight(self) -> None:
        """It adds to the order what follows from the items' objects."""
        options, items, ctx = self.options, self.items, self.ctx
        problems = _mistakes(options, self.needs, items)
        with problems.catch():
            self._reach_cluster()
            surveyed = [*items.values(), *(self.dropped.values() if options.is_pruning else ())]
            hand_overs = survey(surveyed, self.platform.claims, problems, ctx, options.parallelism)
            if options.state != "inspected" and not any(graphs.errors(self.needs)):
                among_declared = [pair for pair in hand_overs if self.dropped.keys().isdisjoint(pair)]
                self.order = graphs.with_implied(self.order, among_declared)
            for group in self.groups:
                group.prepare(options.plan_options, ctx)
            self.triggers.prepare(options.parallelism)
            check_left_out(items, self.needs, options, ctx)
            first = [item for name, item in items.items() if not (self.order[name] or item.error or item.is_left_out)]
            check_items(first, ctx, options.parallelism)
            if any(item.error for item in items.values()):  # The run may end here.
                ctx.each(_observe, items.values(), options.parallelism)
        if not options.is_read_only:
            _failures(items, problems)
        problems.raise_any()

    def _reach_cluster(self) -> None:
        if self.platform.error:
            raise self.platform.error
        if self.options.identify_cluster:
            _identify_cluster(self.ctx)

    def _predict_catalogs(self) -> None:
        """Only the items with catalogs, and those that they need, get a dry run. Operators then see what is to come."""
        options, ctx, items = self.options, self.ctx, self.items
        problems = _mistakes(options, self.needs, self.items)
        with problems.catch():
            self._reach_cluster()
            for group in self.groups:
                group.prepare(options.plan_options, ctx)
        problems.raise_any()
        survey_operators(list(items.values()), ctx, options.parallelism)
        catalogs = {name for name, item in items.items() if _declares_catalog(item)}
        names = catalogs.union(*(graphs.upstream(self.needs, name) for name in catalogs))
        for name in sorted(names, key=lambda name: (len(graphs.upstream(self.needs, name)), name)):
            if not items[name].is_left_out:
                items[name].run(is_silent=True)  # What it would change is no part of these reports.
                ctx.progress.finish_item(name)

    def _list_versions(self) -> None:
        """In place of all other stages."""
        options, ctx, items = self.options, self.ctx, list(self.items.values())
        self._predict_catalogs()
        list_versions(items, ctx, options.parallelism)
        ctx.each(_observe, self.dropped.values(), options.parallelism)
        groups, ctx = [each for each in self.groups if each.has_catalogs], with_claims(ctx, items, self.platform)
        self.unmanaged = unmanaged_rows(groups, self.all_items, self.platform, ctx, is_planned=False)

    def _list_undeclared(self) -> None:
        ctx, is_planned = with_claims(self.ctx, self.all_items, self.platform), self.options.state == "planned"
        self.unmanaged = unmanaged_rows(self.groups, self.all_items, self.platform, ctx, is_planned=is_planned)
        if not is_planned:
            ctx.result(StackResult).unaccounted = [ref.as_result() for ref in unaccounted(ctx)]

    def _run_items(self) -> None:
        options, ctx, is_planned = self.options, self.ctx, self.options.state == "planned"
        if options.state == "absent":
            self.triggers.delete_records()
        due = scheduled(self.items, self.order)
        Scheduler(due, self.order, options.parallelism, ctx, self.triggers, keeps_going=is_planned).run()
        ctx.each(_confirm, [item for item in self.items.values() if not item.error])
        if self.dropped and options.is_pruning and options.state != "inspected":
            prune(self.platform, self.dropped, self.declared, self.dropped_needs, self.triggers, options, ctx)
        try:
            self.platform.finish(self.all_items)
        except BringupError:  # An item's own failure says more. The next run brings the record up to date.
            if not any(item.error for item in self.all_items):
                raise
        if options.is_teardown and self.items and not options.name:
            list_as_leftovers(self.groups, self.platform, ctx)

    def _describe(self) -> None:
        """Find out what the rows need beyond the runs."""
        items, workers = {**self.items, **self.dropped}, self.options.parallelism
        for find_out in (_observe, judge_health, read_what_it_had):
            self.ctx.each(find_out, items.values(), workers)
        if self.options.state == "planned":
            for item in self.dropped.values():
                item.is_passed_over = item.ended is None and not item.error
            self.ctx.each(fill_in_preview, items.values(), workers)
            # Pruning waits for all that is declared.
            block_dependants(items, {**self.needs, **dict.fromkeys(self.dropped, tuple(self.items))})

    def _fill_in_result(self) -> None:
        outcome, result, is_planned = self.ctx.outcome, self.ctx.result(StackResult), self.options.state == "planned"
        _update_leftovers(self.all_items)
        needs = {**self.needs, **self.dropped_needs}
        rows = [
            report_row(entry, needs[entry.name], item, is_planned=is_planned)
            for entry, item in zip(self.entries, self.all_items)
        ]
        if self.options.state == "outdated":
            rows = list(map(outdated_row, rows, self.all_items))
        removals_first = sorted(rows, key=lambda row: is_planned and row["status"] != "dropped")
        result.report = [] if self.options.state == "locked" else [*removals_first, *self.unmanaged]
        result.must_soak = self.triggers.must_soak
        result.not_checked = worded(outcome.not_checked)
        ended = {name: item.ended for name, item in self.items.items() if item.ended is not None}
        result.critical_path = graphs.critical_path(self.order, ended)
        made = {change.ref.identity for item in self.all_items for change in item.changes}
        outcome.forget(
            each for item in self.all_items for each in item.outcome.changes if each.ref.identity not in made
        )
        result.item_results = {name: _item_result(item) for name, item in {**self.items, **self.dropped}.items()}


class PartialRunError(BringupError):
    """A failure whose message ends in a line on what was done. Its `problems` are those of the cause."""

    def __init__(self, cause: BringupError, done: str) -> None:
        super().__init__(cause.reason, f"{cause.message}\n{done}")
        self._cause = cause

    @property
    def problems(self) -> Sequence[BringupError]:
        return self._cause.problems


def _with_changes_named(error: BringupError, items: Sequence[StackItem], ctx: Context) -> BringupError:
    """Ansible counts a failed task as unchanged, so the message has to tell."""
    if is_check_mode(ctx) or not ctx.outcome.changes:
        return error
    by_item = listing(f"{len(item.changes)} by {item.name}" for item in items if item.changes)
    done = f"The run made {counted(len(ctx.outcome.changes), 'change')} and did not undo any"
    done += f": {by_item}." if any(item.changes for item in items) else ", to the platform's record."
    ctx.say(done)
    return PartialRunError(error, done)


def _update_leftovers(items: Sequence[StackItem]) -> None:
    changes = [change for item in items for change in item.changes]
    for result in (item.outcome.result for item in items):
        if isinstance(result, ItemResult) and result.leftovers:
            result.leftovers = still_there(result.leftovers, changes)


def _item_result(item: StackItem) -> Object:
    return {**item.outcome.result.as_dict(), "changes": [change.as_result() for change in item.changes]}


def _implied_needs(items: Mapping[str, StackItem]) -> list[tuple[str, str]]:
    pairs = permutations(items.values(), 2)
    return [(item.name, other.name) for item, other in pairs if item.group.needs(item, other.options)]


def _order(needs: Graph, options: StackOptions) -> Graph:
    if options.state == "inspected":
        # It changes nothing, so an item waits for others only to learn whether it would run.
        return {entry.name: entry.when_changed for entry in options.parsed}
    return graphs.inverted(needs) if options.state == "absent" else needs


def _mistakes(options: StackOptions, needs: Graph, items: Mapping[str, StackItem]) -> Problems:
    """What the options alone show to be wrong."""
    problems = Problems()
    for entry in options.parsed:
        if entry.error:
            problems.add(entry.error, item=entry.name)
    for error in (*graphs.errors(needs), *_item_errors(options, _order(needs, options), items)):
        problems.add(error)
    return problems


def _send_first_reads(kinds: Sequence[ItemKind[Any]], options: StackOptions, ctx: Context) -> None:
    """It also gives one message for a cluster that is not there, and not one for each item."""
    queries: list[Query] = []
    for kind in kinds:
        items = [each.options for each in options.parsed if each.kind is kind and each.options and not each.is_left_out]
        queries += kind.first_queries(items, is_report=options.is_read_only)
    ctx.list_first(queries)


def _identify_cluster(ctx: Context) -> None:
    try:
        ctx.result(StackResult).cluster_uid = ctx.cluster.uid()
    except BringupError as error:
        if error.reason is not Reason.FORBIDDEN:
            raise


def _declares_catalog(item: StackItem) -> bool:
    """As an `olm_catalog`, or among its manifests."""
    return any(each.ref.type in (CATALOG, CLUSTER_CATALOG) for each in item.kind.declared(item.options))


def _observe(item: StackItem) -> None:
    """For an item whose check has failed, or never began."""
    if not is_cut_off(item):
        with item.catching_errors():
            item.observe_once()


def _item_errors(options: StackOptions, order: Graph, items: Mapping[str, StackItem]) -> Iterator[BringupError]:
    for name, count in Counter(entry.name for entry in options.parsed).items():
        if count > 1:
            message = f'{count} items are named "{name}". Give each its own name.'
            yield located(BringupError(Reason.INVALID_GRAPH, message), "items", name)
    for name, dependants in graphs.inverted(order).items():
        if dependants and name in items and not items[name].options.wait and options.state in ("present", "planned"):
            message = (
                f"{name} has `wait: false`, but {listing(dependants)} must wait until it is ready. "
                "Remove one or the other."
            )
            yield located(BringupError(Reason.INVALID_GRAPH, message), "items", name, items[name].kind.name, "wait")
    for item, other in combinations(items.values(), 2):
        has_needs = bool(order[item.name] or order[other.name])
        if item.kind is other.kind and (conflict := item.group.conflict(item, other, has_needs=has_needs)):
            yield located(conflict, "items", other.name)


def _confirm(item: StackItem) -> None:
    with item.catching_errors():
        confirm(item.context())


def _failures(items: Mapping[str, StackItem], problems: Problems) -> Problems:
    """Add the items' errors to `problems`. An error that several items share is added once."""
    sharing: dict[BringupError, list[str]] = {}
    for name, item in items.items():
        if item.error and item_status(item) == "failed":
            sharing.setdefault(item.error, []).append(name)
    for error, names in sharing.items():
        problems.add(error, item=listing(names))
    return problems
