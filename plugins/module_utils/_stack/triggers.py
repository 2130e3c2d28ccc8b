"""`when_changed`: whether an item is due, also after a run that failed or was killed.

Before the first write of an item that it names, a ConfigMap records that it is due. The record is deleted once it has
run, so a cluster has none between runs that succeed. The record that a cluster must soak is written in the same way.
"""

from __future__ import annotations

import hashlib
import threading
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from .._base.errors import BringupError, Reason
from .._base.findings import Code
from .._base.kinds import CONFIG_MAP
from .._base.objects import Kind, Object, Ref
from .._base.records import Record, RecordKind
from .._core.check_mode import act_or_predict, act_or_skip, missing_prerequisite
from .._core.context import Context
from .._core.record_store import Stored
from .._kube.cluster import Cluster
from .._kube.deadline import Deadline
from .._kube.transport import Request
from .health import await_health
from .installed import lacks_objects
from .item import StackItem
from .options import StackEntry

RECORD_SECONDS = 30  # For a request outside of any item's deadline.


@dataclass(frozen=True)
class _RecordingCluster(Cluster):
    """Writes `records` before any other write. Helm's own writes follow one of ours, to the release's inventory."""

    records: Sequence[_Record]

    def _json_for(self, kind: Kind, request: Request) -> Object:
        if request.writes:
            for record in self.records:
                record.write(self.deadline)
        return super()._json_for(kind, request)


@dataclass(frozen=True)
class Due(Record):
    item: str

    kind = RecordKind.DUE

    @classmethod
    def from_data(cls, data: Mapping[str, str]) -> Due:
        return cls(data["item"])

    def as_data(self) -> dict[str, str]:
        return {"item": self.item}

    def entries(self) -> Mapping[Hashable, object]:
        """Only whether it exists counts. Another run may have another name for the item."""
        return {}


@dataclass(frozen=True)
class Soak(Due):
    """Its `item` is the stack's `soak_record`."""

    kind = RecordKind.SOAK


class _Record:
    def __init__(self, record: Due, ref: Ref, ctx: Context) -> None:
        self._is_soak, self._ref, self._ctx = isinstance(record, Soak), ref, ctx
        self._item = "" if self._is_soak else record.item
        self._lock = threading.Lock()
        self._stored = Stored(record, ref.name.removeprefix(record.kind.prefix), ref.namespace)
        self.is_from_earlier_run = False
        self.is_wanted = True  # False in a removal, whose writes call for no soak.

    @property
    def exists(self) -> bool:
        return self._stored.exists

    def read(self) -> None:
        try:
            self.is_from_earlier_run = self._stored.read(self._context()).exists
        except BringupError as error:
            raise self._explained(error) from None
        if self.is_from_earlier_run and not self._is_soak:
            self._context().say(f"An earlier run left it due ({self._ref}).")

    def write(self, deadline: Deadline) -> None:
        ctx = replace(self._ctx.unreported(), cluster=self._ctx.cluster.within(deadline))
        with self._lock:
            try:
                # The very write that follows may create its namespace, or repair a webhook. The next one tries again.
                if self.is_wanted and not self._stored.exists and not self._stored.prepare(ctx).obstacle:
                    # A record that could not be deleted would make the item run every time.
                    ctx.cluster.require_permission("delete", CONFIG_MAP, self._ref.namespace, name=self._ref.name)
                    self._stored.save(ctx)
            except BringupError as error:
                raise self._explained(error) from None

    def ensure(self) -> None:
        if self.is_wanted:
            act_or_predict(self._ctx, lambda: self.write(self._context().deadline), self._check_permissions)

    def _check_permissions(self) -> None:
        try:
            for verb in ("create", "patch", "delete"):
                self._context().cluster.require_permission(verb, CONFIG_MAP, self._ref.namespace, name=self._ref.name)
        except BringupError as error:
            raise self._explained(error) from None

    def delete(self) -> None:
        if self._stored.exists:  # One that this run wrote and deleted is no change.
            ctx = self._context()
            self._stored.delete(ctx.silent() if self.is_from_earlier_run else ctx.unreported())

    def _context(self) -> Context:
        return self._ctx.child(self._item, RECORD_SECONDS, self._ctx.outcome)

    def _explained(self, error: BringupError) -> BringupError:
        why = f"`when_changed` records in {self._ref} that {self._item} is due."
        if self._is_soak:
            why = f"A wave with `soak` records in {self._ref} that the cluster has changes that have not soaked."
        return BringupError(error.reason, f"{why} {error.message}")


class Triggers:
    """The items of one stack that have `when_changed`."""

    def __init__(
        self, entries: Sequence[StackEntry], items: Mapping[str, StackItem], ctx: Context, soak_record: str = ""
    ) -> None:
        self._items, self._ctx = items, ctx
        soak_ref = Soak.ref_for(hashlib.sha256(soak_record.encode()).hexdigest()[:16], "default")
        self._soak = [_Record(Soak(soak_record), soak_ref, ctx)] if soak_record else []
        self._records = {
            entry.name: _Record(Due(entry.name), entry.due_record, ctx)
            for entry in entries
            if entry.due_record and entry.name in items
        }
        self._incomplete: set[str] = set()

    @property
    def must_soak(self) -> bool | None:
        return self._soak[0].exists if self._soak else None

    def prepare(self, workers: int) -> None:
        """Before the stack's first write. What goes wrong ends up in the item's `error`."""
        self._ctx.each(self._read, [self._items[name] for name in self._records], workers)
        for record in self._soak:
            record.read()
        self.record_writes(self._items.values())

    def record_writes(self, items: Iterable[StackItem]) -> None:
        """From now on, a write of these items comes after the records that it calls for."""
        act_or_skip(self._ctx, lambda: self._record_writes(items))

    def is_due(self, item: StackItem) -> bool:
        if not item.when_changed or item.name in self._incomplete or self._records[item.name].is_from_earlier_run:
            return True
        return any(self._items[name].changes for name in item.when_changed)

    def after_run(self, item: StackItem) -> None:
        """For an item that has succeeded."""
        for record in self._records_for(item) if item.outcome.changes else ():
            record.ensure()
        if item.name in self._records:
            self._records[item.name].delete()

    def pass_over(self, item: StackItem) -> None:
        """It may have a record all the same, since not every write is a change."""
        with item.catching_errors():
            self._records[item.name].delete()
            if item.options.wait and not item.error:
                act_or_skip(self._ctx, lambda: await_health(item))

    def delete_records(self) -> None:
        """For a removal, and before it, since a record would keep its namespace from being empty."""
        self._ctx.each(_Record.delete, [*self._records.values(), *self._soak])
        for record in self._soak:
            record.is_wanted = False

    def _read(self, item: StackItem) -> None:
        ctx = item.context()
        with item.catching_errors():
            try:
                self._records[item.name].read()
            except BringupError as error:
                if error.reason is not Reason.FORBIDDEN:
                    raise
                if item.when_changed:  # A removal goes on, since this user cannot have written one.
                    missing_prerequisite(ctx, error)
                    ctx.outcome.add_unverified(Code.DRIFT, "Whether an earlier run left it due is unknown.")
            if item.when_changed and not item.error and lacks_objects(item):
                self._incomplete.add(item.name)
        ctx.progress.finish_item(item.name)  # Or the heartbeat would repeat its last line until its turn comes.

    def _records_for(self, item: StackItem) -> list[_Record]:
        """Those that a write of this item calls for. Its own makes sure that an install is finished."""
        names = [other.name for other in self._items.values() if item.name in other.when_changed]
        return [*(self._records[name] for name in (*names, *({item.name} & self._incomplete))), *self._soak]

    def _record_writes(self, items: Iterable[StackItem]) -> None:
        for item in items:
            if records := self._records_for(item):
                item.stack = replace(item.stack, cluster=_RecordingCluster(**vars(item.stack.cluster), records=records))
