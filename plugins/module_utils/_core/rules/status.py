"""What a rule says about the cluster, and how a wait weighs that over time."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import NamedTuple

from ..._base.errors import BringupError, Reason
from ..._base.objects import Ref

LONGEST_PAUSE = 60.0
CONFIRM_SECONDS = 10  # For a state that only a person can end: long enough to rule out a status that lags.


class State(Enum):
    READY = "ready"
    PROGRESSING = "progressing"
    FAILED = "failed"


class Action(NamedTuple):
    """Something that the flow must do before the cluster moves on, such as approving a plan."""

    verb: str
    target: Ref
    detail: str = ""


@dataclass(frozen=True)
class Verdict:
    """One finding. It counts as progressing until it has held for `patience` seconds without a break."""

    state: State
    subject: str
    message: str
    reason: Reason | None = None
    patience: float = 0
    action: Action | None = None
    evidence: tuple[Ref, ...] = ()  # Objects whose events and logs explain it.

    @property
    def key(self) -> Hashable:
        return self.state, self.subject, self.reason, self.action, self.patience

    @property
    def error(self) -> BringupError:
        return BringupError(self.reason or Reason.TIMEOUT, self.message)


def ready(subject: object, message: str, patience: float = 0) -> Verdict:
    return Verdict(State.READY, str(subject), message, patience=patience)


def waiting(subject: object, message: str, action: Action | None = None, patience: float = 0) -> Verdict:
    return Verdict(State.PROGRESSING, str(subject), message, patience=patience, action=action)


def failed(subject: object, reason: Reason, message: str, patience: float = 0, evidence: Sequence[Ref] = ()) -> Verdict:
    return Verdict(State.FAILED, str(subject), message, reason, patience, evidence=tuple(evidence))


def all_ready(verdicts: Sequence[Verdict]) -> bool:
    return all(verdict.state is State.READY for verdict in verdicts)


def worst(verdicts: Sequence[Verdict]) -> Verdict:
    """The finding that says most about why things are as they are."""
    rank = {State.FAILED: 0, State.PROGRESSING: 1, State.READY: 2}
    return min(verdicts, key=lambda verdict: rank[verdict.state])


@dataclass
class History:
    """Since when each finding has held, and how often each action was taken."""

    since: dict[Hashable, float] = field(default_factory=dict)
    taken: Counter[Action] = field(default_factory=Counter)

    def weigh(self, verdicts: Sequence[Verdict], now: float) -> list[Verdict]:
        """The verdicts as they stand at `now`: those whose patience has not run out are just progressing."""
        self.since = {verdict.key: self.since.get(verdict.key, now) for verdict in verdicts}
        return [
            verdict
            if now - self.since[verdict.key] >= self._patience(verdict)
            else replace(verdict, state=State.PROGRESSING, action=None)
            for verdict in verdicts
        ]

    def took(self, verdict: Verdict, action: Action) -> None:
        self.taken[action] += 1
        self.since.pop(verdict.key, None)

    def _patience(self, verdict: Verdict) -> float:
        repeats = self.taken[verdict.action] if verdict.action else 0
        if not repeats:
            return verdict.patience
        # An action that did not help is repeated ever more rarely: the controller may only be busy.
        return min(max(verdict.patience, 2) * 2.0 ** min(repeats, 6), LONGEST_PAUSE)
