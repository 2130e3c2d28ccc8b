"""Whether the task itself may still bring a CRD that one of its items lacks."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from ..._base.changes import Change
from ..._base.kinds import CATALOG, CLUSTER_CATALOG, CLUSTER_EXTENSION, CRD, NAMESPACE, SUBSCRIPTION
from ..readiness.status import CONFIRM_SECONDS, Status

LONGEST_SECONDS = 120  # The other item may in turn be waiting for an object of this one.
NEXT_START_SECONDS = 0.5  # Between the end of one item and the start of those that need it, none is running.
STARTS_NO_CONTROLLER = (CATALOG, CLUSTER_CATALOG, CRD, NAMESPACE)


@dataclass
class RunningItems:
    """A stack's scheduler keeps it up to date. Outside a stack it stays empty."""

    names: set[str] = field(default_factory=set)
    _lacking: set[str] = field(default_factory=set)  # These wait for an API themselves, and so bring none.
    _settled_at: float = -math.inf  # Until then, a controller that an item has started may be creating its CRDs.

    def end(self, name: str, changes: Iterable[Change], now: float) -> None:
        """`changes` are those of an item that has succeeded."""
        may_start_controller = any(change.ref.type not in STARTS_NO_CONTROLLER for change in changes)
        seconds = CONFIRM_SECONDS if may_start_controller else NEXT_START_SECONDS
        self._settled_at = max(self._settled_at, now + seconds)
        self.names.discard(name)

    def with_patience(
        self, name: str, statuses: Sequence[Status], own_changes: Iterable[Change], timeout: float, now: float
    ) -> list[Status]:
        """An item's statuses, with a longer grace period for a missing API that may yet come."""
        if not any(status.lacks_api for status in statuses):
            self._lacking.discard(name)
            return list(statuses)
        self._lacking.add(name)
        if self.names - self._lacking or now < self._settled_at:
            seconds, note = min(LONGEST_SECONDS, timeout / 2), "Waiting in case another item brings what is missing."
        elif sum(change.ref.type in (SUBSCRIPTION, CLUSTER_EXTENSION) for change in own_changes) > 1:
            seconds, note = CONFIRM_SECONDS, "Waiting in case another operator brings what is missing."
        else:
            return list(statuses)
        return [
            replace(each, grace_period=max(each.grace_period, seconds), meanwhile=f"{each.message} {note}")
            if each.lacks_api
            else each
            for each in statuses
        ]
