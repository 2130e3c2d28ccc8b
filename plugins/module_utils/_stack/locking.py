"""A stack with a `lock`: pins its items by it, and with `state: locked` says what the lock should have."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from .._base.errors import BringupError, Problems, located
from .._base.findings import Code
from .._base.lock import Lock, Locked, Proposal, Relocking, Request
from .._core.context import Context
from .._core.options import ItemOptions
from .._core.predictions import without_predictions
from .graph import upstream, with_implied
from .item import StackItem
from .options import StackEntry, StackOptions, StackResult
from .selection import matching


def pinned_entries(entries: Sequence[StackEntry], lock: Lock) -> list[StackEntry]:
    """A locked dependency becomes an item, since OLM would choose its version otherwise."""
    pinned = [_pinned(entry, lock) for entry in entries]
    names, declared = {entry.name for entry in pinned}, [entry.options for entry in pinned if entry.options]
    dependencies: dict[str, list[StackEntry]] = {}
    needs, of_items = {entry.name: list(entry.needs) for entry in pinned}, list(declared)
    added: list[tuple[ItemOptions, StackEntry]] = []
    # It goes with the first item that needs it. One that a chosen item needs is chosen too.
    for entry in sorted(pinned, key=lambda each: (each.is_left_out, len(upstream(needs, each.name)))):
        if not (entry.kind and entry.options):
            continue
        # OLM would choose a version for an item that started before the dependency that it shares with another.
        wanted = entry.kind.locked_dependencies(entry.options, of_items).values()
        shared = [first for options, first in added if any(_is_same(options, each) for each in wanted)]
        earlier = [] if entry.is_left_out else [(entry.name, need) for first in shared for need in first.needs]
        needs = with_implied(needs, earlier) if earlier else needs
        for name, options in entry.kind.locked_dependencies(entry.options, declared).items():
            added.append((options, entry))
            declared.append(options)
            item_name = f"{name} (for {entry.name})" if name in names else name
            names.add(item_name)
            dependency = StackEntry(item_name, entry.needs, kind=entry.kind, options=options)
            dependency = dependency._replace(is_left_out=entry.is_left_out, is_recorded=False, is_implied=True)
            dependencies.setdefault(entry.name, []).append(dependency)
    pinned = [entry._replace(needs=needs[entry.name]) for entry in pinned]
    return [each for entry in pinned for each in (*dependencies.get(entry.name, ()), entry)]


def _is_same(one: ItemOptions, other: ItemOptions) -> bool:
    return all(getattr(one, option) == getattr(other, option) for option in ("name", "namespace"))


def _pinned(entry: StackEntry, lock: Lock) -> StackEntry:
    if not (entry.kind and entry.options) or entry.options.state == "absent":
        return entry
    try:
        for download in entry.downloads:
            lock.check_url(download)
        return entry._replace(options=entry.kind.locked(entry.options, lock))
    except BringupError as error:
        if entry.is_left_out:  # It does not run.
            return entry
        return entry._replace(options=None, error=located(error, "items", entry.name))


def propose_lock(items: Sequence[StackItem], options: StackOptions, ctx: Context) -> None:
    entries, problems = {entry.name: entry for entry in options.parsed}, Problems()
    updated = {name for pattern in options.update for name in matching(pattern, list(entries))}
    chosen = [item for item in items if not item.is_left_out and item.options.state != "absent"]

    def propose(item: StackItem) -> list[Proposal]:
        relocking = Relocking(options.lock or Lock(), item.name in updated, options.update)
        own = without_predictions(item.context())
        own = replace(own, stack_items=[*own.stack_items, *own.left_out_items])  # A partial run gives the same entry.
        found = []
        with problems.catch(f"{item.name}: "):
            found = [*_of_urls(entries[item.name], relocking, own), *item.group.propose_lock(item, relocking, own)]
        ctx.progress.finish_item(item.name)
        return found

    proposals = ctx.each(propose, chosen, options.parallelism)
    problems.raise_any()
    for item in chosen:
        texts = [each.text for each in item.outcome.not_checked if each.code is Code.DETAIL]
        if item.kind.can_have_operators:
            texts += [f"{each.ref} is not locked, since it is applied as it is written." for each in item.will_have]
        for text in texts:
            ctx.outcome.add_unverified(Code.DETAIL, f"{item.name}: {text}")
    entries_by_item = {item.name: [each.as_data() for each in own] for item, own in zip(chosen, proposals)}
    ctx.result(StackResult).lock_entries = entries_by_item


def _of_urls(entry: StackEntry, relocking: Relocking, ctx: Context) -> Iterator[Proposal]:
    for now in entry.downloads:
        old: Mapping[Request, Sequence[Locked]] = {} if relocking.is_updated else relocking.old.entries
        kept = old.get(now.request, [now])
        if now not in kept:
            advice = f"To accept that, name {entry.name} in `bringup_update`."
            ctx.outcome.warn(f"{now.request.name} no longer has its locked digest. {advice}")
        yield from map(Proposal, [now] if now in kept else kept)
