"""What a run did, or in check mode would do."""

from __future__ import annotations

import threading
from dataclasses import dataclass

from .objects import Object, Ref

BOOKKEEPING = ("creationTimestamp", "generation", "managedFields", "resourceVersion", "selfLink", "uid")


def content(obj: Object) -> Object:
    """What decides whether an object has changed: neither its status nor the server's bookkeeping."""
    metadata = {key: value for key, value in obj["metadata"].items() if key not in BOOKKEEPING}
    return {**{key: value for key, value in obj.items() if key != "status"}, "metadata": metadata}


@dataclass(frozen=True)
class Change:
    ref: Ref
    before: Object | None
    after: Object | None

    @property
    def action(self) -> str:
        if self.after is None:
            return "deleted"
        return "created" if self.before is None else "updated"

    def as_result(self) -> Object:
        return {"action": self.action, **self.ref.as_result()}


class Outcome:
    """A run's changes, remarks and facts. A stack item has its own, and the stack's hears all but the facts."""

    def __init__(self, parent: Outcome | None = None, label: str = "") -> None:
        self._parent, self._label = parent, label
        self._lock = threading.Lock()
        self._changes: dict[tuple[str, ...], Change] = {}
        self.warnings: list[str] = []
        self.unverified: list[str] = []
        self.unhealthy: list[str] = []  # Check mode: what a real run would have had to wait for.
        self.facts: Object = {}

    @property
    def changes(self) -> list[Change]:
        with self._lock:
            return list(self._changes.values())

    @property
    def task_changes(self) -> list[Change]:
        """Those of all the task's items."""
        return self._parent.task_changes if self._parent else self.changes

    def record(self, change: Change) -> None:
        """Several writes to one object make one change, from its first state to its last."""
        with self._lock:
            first = self._changes.get(change.ref.identity, change)
            before = first.before or (change.before if change.after is None else None)
            self._changes[change.ref.identity] = Change(change.ref, before, change.after)
        if self._parent:
            self._parent.record(change)

    def latest(self, ref: Ref) -> Change | None:
        """The change to `ref` in this whole task."""
        return self._parent.latest(ref) if self._parent else self._changes.get(ref.identity)

    def warn(self, text: str) -> None:
        if text not in self.warnings:
            self.warnings.append(text)
            if self._parent:
                self._parent.warn(f"{self._label}: {text}")

    def unchecked(self, text: str) -> None:
        if text not in self.unverified:
            self.unverified.append(text)
            if self._parent:
                self._parent.unchecked(f"{self._label}: {text}")
