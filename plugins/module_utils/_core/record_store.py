"""Reads and writes the ConfigMaps that hold our records, so that two runs cannot drop each other's entries."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Generic

from .._base.errors import BringupError, Reason
from .._base.objects import Object
from .._base.records import RecordT
from .._base.text import listing
from .._kube.responses import ApiError
from .applying.apply import ATTEMPTS, prepare_over, write
from .applying.steps import ApplyOptions, Step
from .check_mode import carry_out
from .context import Context
from .deleting.deletion import delete


class Stored(Generic[RecordT]):
    """One record on the cluster, and what this run knows of it.

    Each write and each deletion reads the ConfigMap first, and applies only to the version that it has read. It fails
    with `ConcurrentRun` if that version has an entry that this run neither has seen nor is adding.
    """

    def __init__(self, record: RecordT, name: str, namespace: str) -> None:
        """`record` is what holds until one is read or saved."""
        self.record, self.ref, self.exists = record, record.ref_for(name, namespace), False
        self._name = name

    def read(self, ctx: Context) -> Stored[RecordT]:
        live = ctx.cluster.get(self.ref)
        self.record, self.exists = self.record.of(live) if live else self.record, live is not None
        return self

    def prepare(self, ctx: Context, **changes: Any) -> Step:
        """What `save` would write. The other fields stay as they are on the cluster."""
        live = self._live(ctx, _changed(self.record, changes))
        record = _changed(self.record.of(live) if live else self.record, changes)
        desired = record.as_config_map(self._name, self.ref.namespace)
        return prepare_over(ctx, desired, live, ApplyOptions(force_conflicts=True))

    def save(self, ctx: Context, **changes: Any) -> None:
        step = self.prepare(ctx, **changes)
        carry_out(ctx, step, lambda: write(ctx, step, lambda _stale: self.prepare(ctx, **changes)))
        self.record, self.exists = _changed(self.record, changes), True

    def delete(self, ctx: Context) -> None:
        for attempt in range(1, ATTEMPTS + 1):
            try:
                if live := self._live(ctx, self.record):
                    delete(ctx, [live])
                self.exists = False
                return
            except ApiError as error:
                if error.code != 409 or attempt == ATTEMPTS:
                    raise

    def require_unchanged(self, ctx: Context) -> None:
        """Before a deletion that relies on the entries."""
        ctx.cluster.forget()
        self._live(ctx, self.record)

    def _live(self, ctx: Context, wanted: RecordT) -> Object | None:
        live = ctx.cluster.get(self.ref)
        known = {*self.record.entries(), *wanted.entries()}
        entries = self.record.of(live).entries() if live else {}
        if added := [str(entry) for key, entry in entries.items() if key not in known]:
            raise BringupError(
                Reason.CONCURRENT_RUN,
                f"Another run is working on {self._name}: it has just added {listing(added, 3)} to {self.ref}. Let it "
                "finish, and run the task again.",
            )
        return live


def _changed(record: RecordT, changes: dict[str, Any]) -> RecordT:
    return replace(record, **changes)  # type: ignore[type-var]  # Each subclass of Record is a dataclass.
