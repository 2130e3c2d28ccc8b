"""A stack that has a `name` keeps a record of its items on the cluster, and so knows those that were dropped.

An item enters the record after its check and before its first write, and leaves it after its removal. So a run that is
killed at any point has installed nothing that the next one does not know of.
"""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, cast

from .._base.errors import BringupError, Reason
from .._base.findings import Code
from .._base.kinds import CONFIG_MAP, NAMESPACE
from .._base.objects import Object, Ref, labels_of, namespace_of
from .._base.ownership import created_for
from .._base.snapshot import Query
from .._core.applying.namespaces import ensure_namespace
from .._core.context import Context
from .._core.deleting.leftovers import keep
from .._core.deleting.protection import Claim, DeletionRequest
from .._core.deleting.removal import remove_namespaces
from .._core.options import Inputs
from .._core.outcome import Outcome
from .._core.record_store import Stored
from .._core.recording import without_inherited_appends
from .._core.results import Result
from .._core.tasks import ItemKind
from .item import StackItem
from .options import StackEntry, StackOptions, parse_entry
from .platform_record import PlatformRecord, Recorded, successors, unused_name
from .report import keep_item
from .triggers import RECORD_SECONDS

NAMESPACE_OWNER = "platform records"


class Platform:
    """Without a `name`, it reads and writes nothing, and its entries are the declared ones."""

    def __init__(self, options: StackOptions, kinds: Sequence[ItemKind[Any]], ctx: Context) -> None:
        self._options, self._ctx, self._kinds = options, ctx, {kind.name: kind for kind in kinds}
        self._stored = Stored(PlatformRecord(), options.name, options.record_namespace)
        self._entries: dict[str, list[Recorded]] = {}  # What the record is to hold, by the item's name in this run.
        self._noted: set[str] = set()
        self._lock = threading.Lock()
        self._is_read = False
        self.declared = list(options.parsed)
        self.dropped: list[StackEntry] = []
        self.shared: dict[str, tuple[str, Recorded]] = {}  # The items to remove that another platform has too.
        self.claims: list[Claim] = []  # What the other platforms have.
        self.error: BringupError | None = None  # Why the record could not be read.

    def read(self) -> None:
        """An item whose options are bad would look dropped, so then nothing is read."""
        if not self._options.name or any(entry.error for entry in self.declared):
            return
        try:
            self._read()
        except BringupError as error:
            self._entries, self.dropped, self.shared = {}, [], {}
            if error.reason not in (Reason.FORBIDDEN, Reason.INVALID_INVENTORY):
                self.error = error
                return
            message = f"Which items the platform {self._options.name} has dropped is unknown. {error.message}"
            if self._options.is_read_only:
                self._ctx.warn_unverified(Code.DRIFT, message)
            else:
                self.error = BringupError(error.reason, message)

    def _read(self) -> None:
        recorded = self._stored.read(self._context()).record.items
        aside = replace(self._context(), outcome=Outcome(Result()))
        declared = {entry.name: new for entry in self.declared if (new := self._as_recorded(entry, aside))}
        names = {**self._still_acted_on(recorded), **successors(recorded, list(declared.values()), self._is_same)}
        taken = {entry.name for entry in self.declared}
        dropped = {unused_name(old.name, taken): old for old in recorded if old.key not in names}
        names.update({old.key: name for name, old in dropped.items()})
        for old in recorded:
            self._entries.setdefault(names[old.key], []).append(old)
        going = {entry.name for entry in self.declared if entry.options and entry.options.state == "absent"}
        for name, each in {**dropped, **{name: declared[name] for name in going & declared.keys()}}.items():
            if other := self.other_platform_with(each.module, each.params):
                self.shared[name] = other, each
        self.declared = [each._replace(options=None) if each.name in self.shared else each for each in self.declared]
        renamed = {old.name: names[old.key] for old in recorded}
        self.dropped = [self._as_entry(name, old, renamed) for name, old in dropped.items() if name not in self.shared]
        if self.dropped or self._options.is_read_only or going:
            self.claims = self._claims_of_others()
        self._is_read = True

    def _still_acted_on(self, recorded: Sequence[Recorded]) -> dict[str, str]:
        """As `successors`. An item that is set to restart for one run has not dropped what it installed."""
        return {
            old.key: entry.name
            for entry in self.declared
            if entry.kind and entry.options
            for old in recorded
            if old.module == entry.kind.name and entry.kind.recording.acts_on(entry.options, old.params)
        }

    def _as_recorded(self, entry: StackEntry, ctx: Context) -> Recorded | None:
        params = entry.kind.recording.params(entry.options, ctx) if entry.kind and entry.options else None
        if params is None or entry.kind is None:
            return None
        if entry.sets_purge and not getattr(entry.options, "purge", True):
            params = {**params, "purge": False}
        return Recorded(entry.name, entry.id or entry.name, entry.kind.name, sorted(entry.needs), params)

    def _as_entry(self, name: str, old: Recorded, renamed: Mapping[str, str]) -> StackEntry:
        """Only a removal of the whole stack can purge it, whatever its own options were."""
        kind = self._kinds.get(old.module)
        params: Object = {key: value for key, value in old.params.items() if kind and key in kind.recording.options}
        purge = self._options.purge and self._options.state == "absent" and old.params.get("purge") is not False
        removal = replace(self._options, state="absent", purge=purge)
        inputs = cast(Inputs, removal.inputs)
        entry = parse_entry({"name": name, old.module: params}, 0, removal, list(self._kinds.values()), inputs)
        if entry.error or kind is None:
            raise BringupError(
                Reason.INVALID_INVENTORY,
                f"{self._stored.ref} has the item {old.name} in a form that this release cannot remove. Upgrade the "
                "collection, or delete that line.",
            )
        declared = [each.options for each in self.declared if each.options]
        options = without_inherited_appends(kind.recording.as_dropped(entry.options, old.params, declared), declared)
        needs = [renamed[need] for need in old.needs if need in renamed and renamed[need] not in (name, *self.shared)]
        return entry._replace(id=old.id, needs=needs, options=options)

    def _is_same(self, old: Recorded, new: Recorded) -> bool:
        if old.module != new.module:
            return False
        # One that has no name on the cluster is known by its own.
        is_nameless = "name" not in new.params and old.id == new.id
        return is_nameless or self._kinds[new.module].recording.is_same(old.params, new.params)

    @cached_property
    def _others(self) -> list[tuple[str, Recorded]]:
        """The items of the cluster's other platforms, each with its platform's namespace and name."""
        label = PlatformRecord.kind.label
        return [
            (f"{namespace_of(stored)}/{labels_of(stored)[label]}", each)
            for stored in self._context().cluster.each(Query(CONFIG_MAP, selector=label))
            if Ref.of(stored) != self._stored.ref
            for each in PlatformRecord.of(stored).items
            if each.module in self._kinds
        ]

    def other_platform_with(self, module: str, params: Object) -> str:
        for platform, each in self._others:
            if each.module == module and self._kinds[module].recording.is_same(params, each.params):
                return platform
        return ""

    def has(self, module: str, name: str, namespace: str) -> bool:
        """Whether the record of this platform, or of another, accounts for what no item declares."""
        if not self._is_read:
            return False
        params = {"name": name, "namespace": namespace}
        own = (each for entries in self._entries.values() for each in entries if each.module == module)
        is_own = any(self._kinds[module].recording.is_same(params, each.params) for each in own)
        return is_own or bool(self.other_platform_with(module, params))

    def _claims_of_others(self) -> list[Claim]:
        return [
            Claim(ref, f"the platform {platform} has it too")
            for platform, each in self._others
            for ref in self._kinds[each.module].recording.refs(each.params)
        ]

    def note_checked(self, items: Sequence[StackItem]) -> None:
        """Before any item's first write. One that its check has refused may be somebody else's, and stays out."""
        with self._lock:
            self._note([item for item in items if item.plan and not item.error and item.name not in self._noted])

    def require_unchanged(self) -> None:
        self._stored.require_unchanged(self._context())

    def finish(self, items: Sequence[StackItem]) -> None:
        """Forget what was removed, and note what only the runs have shown, such as an operator's namespace."""
        if not self._is_read or self._options.is_read_only:
            return
        done = [item for item in items if item.has_succeeded]
        removed = [item.name for item in done if item.options.state == "absent" and item.plan]
        for name in (*removed, *(() if self._options.is_partial else self.shared)):
            self._entries.pop(name, None)
        for platform, each in self.shared.values():
            why = f"the platform {platform} has it too"
            keep_item(self._ctx, each.module, each.params.get("name", each.name), _namespace_in(each), why)
        self._note([item for item in done if item.plan or not self._options.is_partial])
        if self._options.state == "absent" and not self._entries:
            self._remove_namespace()

    def _note(self, items: Sequence[StackItem]) -> None:
        if not self._is_read or self._options.is_read_only:
            return
        entries = {entry.name: entry for entry in self.declared}
        for item in (item for item in items if item.options.state != "absent"):
            entry = entries[item.name]
            if entry.is_implied:  # If it was an item once, it is still to be pruned when nothing needs it.
                continue
            if not entry.is_recorded:
                self._entries.pop(item.name, None)
            elif new := self._as_recorded(entry, item.context()):
                namespace = next(filter(None, map(_namespace_in, self._entries.get(item.name, ()))), "")
                known = {"namespace": namespace} if namespace else {}
                self._entries[item.name] = [new._replace(params={**known, **new.params})]
        self._save()
        self._noted.update(item.name for item in items)

    def _save(self) -> None:
        ctx, items = self._context(), [each for entries in self._entries.values() for each in entries]
        if PlatformRecord(items).as_data() == self._stored.record.as_data():
            return
        if not items:
            self._stored.delete(ctx)
            self._stored.record = PlatformRecord()
            return
        if not self._stored.exists:
            with _unless_forbidden():  # A user may be confined to a namespace that is there.
                ensure_namespace(ctx, self._stored.ref.namespace, NAMESPACE_OWNER)
        self._stored.save(ctx, items=items)

    def _remove_namespace(self) -> None:
        ctx, ref = self._context(), NAMESPACE.ref(self._stored.ref.namespace)
        with _unless_forbidden():
            live = ctx.cluster.get(ref)
            if not live or created_for(live) != NAMESPACE_OWNER:
                return
            if any(platform.startswith(f"{ref.name}/") for platform, _each in self._others):
                keep(ctx, ref, "it holds the record of another platform")
            else:
                remove_namespaces(ctx, [live], DeletionRequest(self._options.purge))

    def _context(self) -> Context:
        return self._ctx.child("", max(self._options.timeout, RECORD_SECONDS), self._ctx.outcome)


def _namespace_in(recorded: Recorded) -> str:
    return str(recorded.params.get("namespace") or "")


@contextlib.contextmanager
def _unless_forbidden() -> Iterator[None]:
    try:
        yield
    except BringupError as error:
        if error.reason is not Reason.FORBIDDEN:
            raise
