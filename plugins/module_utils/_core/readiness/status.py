"""The status that a rule returns, and the grace periods that a wait applies to it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import NamedTuple

from ..._base.errors import BringupError, Reason
from ..._base.objects import Ref

MAX_BACKOFF_SECONDS = 60.0
CONFIRM_SECONDS = 10  # For a state that only a person can end: long enough to rule out a status that lags.
CERTAIN_SECONDS = 2  # For a cause that we have checked ourselves: long enough for our watches to catch up.


class State(Enum):
    READY = "ready"
    PROGRESSING = "progressing"
    FAILED = "failed"


class Action(NamedTuple):
    """Something that we must do before the cluster moves on, such as approving an InstallPlan."""

    verb: str
    target: Ref
    detail: str = ""


@dataclass(frozen=True)
class Status:
    """One subject's state. It counts as progressing until it has held for `grace_period` seconds in a row."""

    state: State
    subject: str
    message: str
    reason: Reason | None = None
    grace_period: float = 0
    action: Action | None = None
    evidence: tuple[Ref, ...] = ()  # Objects whose events and logs explain it.
    meanwhile: str = ""  # What progress says during the grace period, if the state is an ordinary one at first.
    lacks_api: bool = False  # Its cause is an API that another item may bring. The wait is more patient then.

    @property
    def key(self) -> Hashable:
        return self.state, self.subject, self.reason, self.action, self.grace_period

    @property
    def error(self) -> BringupError:
        return BringupError(self.reason or Reason.TIMEOUT, self.message)

    def introduced_by(self, text: str) -> Status:
        """The same status, with `text` before whatever it says."""
        return replace(self, message=f"{text} {self.message}", meanwhile=self.meanwhile and f"{text} {self.meanwhile}")


def ready(subject: object, message: str, grace_period: float = 0) -> Status:
    return Status(State.READY, str(subject), message, grace_period=grace_period)


def waiting(subject: object, message: str, action: Action | None = None, grace_period: float = 0) -> Status:
    return Status(State.PROGRESSING, str(subject), message, grace_period=grace_period, action=action)


def failed(
    subject: object, reason: Reason, message: str, grace_period: float = 0, evidence: Sequence[Ref] = ()
) -> Status:
    return Status(State.FAILED, str(subject), message, reason, grace_period, evidence=tuple(evidence))


def missing_api(subject: object, reason: Reason, message: str, grace_period: float = CERTAIN_SECONDS) -> Status:
    return Status(State.FAILED, str(subject), message, reason, grace_period, lacks_api=True)


def overdue(subject: object, awaited: str, reason: Reason, message: str, grace_period: float) -> Status:
    """An ordinary state that becomes a failure if it lasts. Until then progress says `awaited`, and gives no advice."""
    return Status(State.FAILED, str(subject), message, reason, grace_period, meanwhile=awaited)


def all_ready(statuses: Sequence[Status]) -> bool:
    return all(status.state is State.READY for status in statuses)


def worst(statuses: Sequence[Status]) -> Status:
    """The first failed status, else the first progressing one, else the first."""
    rank = {State.FAILED: 0, State.PROGRESSING: 1, State.READY: 2}
    return min(statuses, key=lambda status: rank[status.state])


@dataclass
class StatusHistory:
    """Since when each status has held, and how often each action was taken."""

    since: dict[Hashable, float] = field(default_factory=dict)
    taken: Counter[Action] = field(default_factory=Counter)

    def with_grace_periods(self, statuses: Sequence[Status], now: float) -> list[Status]:
        """The statuses at `now`. One whose grace period has not yet passed counts as progressing."""
        self.since = {status.key: self.since.get(status.key, now) for status in statuses}
        return [
            status
            if now - self.since[status.key] >= self._grace_period(status)
            else replace(status, state=State.PROGRESSING, action=None, message=status.meanwhile or status.message)
            for status in statuses
        ]

    def took(self, status: Status, action: Action) -> None:
        self.taken[action] += 1
        self.since.pop(status.key, None)

    def _grace_period(self, status: Status) -> float:
        repeats = self.taken[status.action] if status.action else 0
        if not repeats:
            return status.grace_period
        # An action that did not help is repeated with exponential backoff: the controller may only be busy.
        return min(max(status.grace_period, 2) * 2.0 ** min(repeats, 6), MAX_BACKOFF_SECONDS)
