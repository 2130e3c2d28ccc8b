"""What a task wants of an operator."""

from __future__ import annotations

import fnmatch
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum

from ...._base.kinds import SUBSCRIPTION
from ...._base.objects import Object, Ref
from ...._core.options import ItemOptions
from ...options import OperatorOptions
from .packages import Channel, Release
from .versions import plain, sort_key


@dataclass(frozen=True)
class Intent:
    """An operator as a task declares it, before any catalog is read. Its neighbours' approvals go by this."""

    package: str
    namespace: str = ""
    version: str = ""
    csv: str = ""
    follows_head: bool = False
    absent: bool = False
    channel: str = ""
    source: str = ""
    allow_data_loss: bool = False

    def permits(self, release: Release, *, otherwise: bool) -> bool:
        """A pin or a removal has the last word. Without either, the caller's `otherwise` may let it through."""
        if self.absent:
            return False
        if self.version:
            return release.version == plain(self.version) or sort_key(release.version) < sort_key(plain(self.version))
        if self.csv:
            return release.csv == self.csv
        return self.follows_head or otherwise


def intents_in(namespace: str, items: Sequence[ItemOptions]) -> dict[str, Intent]:
    """The operators that a stack declares for this namespace, by package."""
    operators = [item for item in items if isinstance(item, OperatorOptions) and item.namespace in ("", namespace)]
    return {operator.name: _intent(operator) for operator in operators}


def _intent(options: OperatorOptions) -> Intent:
    return Intent(
        options.name,
        options.namespace,
        options.version,
        csv=options.starting_csv if options.is_pinned else "",
        follows_head=options.state == "latest" or options.approval == "Automatic",
        absent=options.state == "absent",
        channel=options.channel,
        source=options.source,
        allow_data_loss=options.allow_data_loss,
    )


class Aim(Enum):
    INSTALLED = "any version"
    HEAD = "the channel's head"
    PIN = "one version"


@dataclass(frozen=True)
class Goal:
    """An operator as the wait pursues it."""

    package: str
    namespace: str
    subscription: str
    aim: Aim = Aim.INSTALLED
    target: Release | None = None  # The pin or the head.
    channel: Channel | None = None  # None if the catalog cannot be read.
    has_package_server: bool = True
    channel_is_asked_for: bool = False
    declared: Mapping[str, Intent] = field(default_factory=dict)
    allow_upgrades: Sequence[str] = ()
    allow_data_loss: bool = False
    repair: bool = False
    grace: float = 120
    csv_namespace: str = ""
    config_is_asked_for: bool = False
    old_config: Object = field(default_factory=dict)
    generations: Mapping[str, int] = field(default_factory=dict)  # Of the namespace's Subscriptions, before this run.
    created: bool = False  # This run created the Subscription,
    touched: bool = False  # or changed it at all.

    @property
    def ref(self) -> Ref:
        return SUBSCRIPTION.ref(self.subscription, self.namespace)

    def precedes(self, first: Release, second: Release) -> bool:
        """By the channel, or by version alone if that is unknown."""
        if self.channel:
            return self.channel.precedes(first, second)
        return sort_key(first.version) < sort_key(second.version)

    def allows(self, package: str) -> bool:
        return any(fnmatch.fnmatchcase(package, pattern) for pattern in self.allow_upgrades)

    def allows_data_loss(self, package: str) -> bool:
        """An operator that the stack declares decides for its own CRDs, whichever item approves the shared plan."""
        if package != self.package and package in self.declared:
            return self.declared[package].allow_data_loss
        return self.allow_data_loss
