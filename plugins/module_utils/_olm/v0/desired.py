"""What a task wants of an operator."""

from __future__ import annotations

import fnmatch
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ..._base.kinds import SUBSCRIPTION
from ..._base.objects import Object, Ref, merged, namespace_of
from ..._core.options import ItemOptions, SourceOptions
from ..catalogs.packages import Bundle, Channel
from ..options import OperatorOptions
from ..resolver.routes import FollowedChannels, VersionPolicy, Wanted
from .rollback.record import Previous
from .subscription_fields import as_options


def stack_operators_in(namespace: str, items: Sequence[ItemOptions]) -> dict[str, OperatorOptions]:
    """The operators that a stack declares for this namespace, as items or among manifests, by package."""
    operators = [
        replace(as_options(merged(obj, {"metadata": {"namespace": namespace}})), state=item.state)
        for item in items
        if isinstance(item, SourceOptions) and item.state != "restarted"
        for obj in (manifest.obj for manifest in item.manifests)
        if SUBSCRIPTION.matches(obj) and (namespace_of(obj) or item.namespace) == namespace
    ]
    operators.sort(key=lambda operator: operator.state != "absent")  # It may be moving from one item to another.
    operators += [item for item in items if isinstance(item, OperatorOptions) and item.namespace in ("", namespace)]
    return {operator.name: operator for operator in operators}


class Rollback(NamedTuple):
    previous: Previous
    target: Bundle  # The version to install in its place.
    after: Sequence[str] = ()  # The packages that rule the target out until their own items have rolled them back.

    @property
    def is_backwards(self) -> bool:
        """False if it only puts back the version that a rollback has removed."""
        return self.target != self.previous.bundle


@dataclass(frozen=True)
class DesiredOperator:
    """The operator that a task asks for, with its options completed from the cluster and the catalog."""

    package: str
    namespace: str
    subscription: str
    policy: VersionPolicy = VersionPolicy.ANY
    target: Bundle | None = None  # The pin or the head.
    channel: Channel | None = None  # None if the catalog cannot be read.
    has_package_server: bool = True
    channel_is_asked_for: bool = False
    is_automatic: bool = True  # The approval with which the Subscription is to end.
    takes_hold: bool = False  # This run begins a hold on the Subscription.
    stack_operators: Mapping[str, OperatorOptions] = field(default_factory=dict)  # In this namespace, by package.
    left_out: Mapping[str, OperatorOptions] = field(default_factory=dict)  # Likewise, those that must not change.
    started: Collection[str] = ()  # The packages among `stack_operators` whose items are under way.
    finishes_deferral: bool = False  # An earlier run took a CSV out of an InstallPlan, and ended before the new offer.
    allow_upgrades: Sequence[str] = ()
    allow_data_loss: bool = False
    rollback: Rollback | None = None  # Set until OLM has installed its target.
    repair: bool = False
    failure_grace: float = 120
    csv_namespace: str = ""
    config_is_asked_for: bool = False
    old_config: Object = field(default_factory=dict)
    generations: Mapping[str, int] = field(default_factory=dict)  # Of the namespace's Subscriptions, before this run.
    subscription_is_new: bool = False  # This run creates the Subscription.
    subscription_changed: bool = False  # This run has created or changed it.

    @property
    def ref(self) -> Ref:
        return SUBSCRIPTION.ref(self.subscription, self.namespace)

    @property
    def pin(self) -> Bundle | None:
        return self.target if self.policy is VersionPolicy.PINNED else None

    @property
    def wanted(self) -> Wanted:
        """What the task itself has to reach. Upgrades that OLM makes unasked are no part of it."""
        return Wanted(self.package, self.policy, self.pin, allow_downgrade=self.rollback is not None)

    @property
    def channels(self) -> FollowedChannels:
        return FollowedChannels(self.channel)

    def allows(self, package: str) -> bool:
        """Whether `allow_upgrades` covers this package."""
        return any(fnmatch.fnmatchcase(package, pattern) for pattern in self.allow_upgrades)

    def allows_data_loss(self, package: str) -> bool:
        """Whether this package's CRDs may lose data. Its own item in the stack decides, whichever approves."""
        if self.rollback and not self.rollback.is_backwards:
            return True  # The CRDs that ran a moment ago must come back, whatever the task may not read.
        if package != self.package and package in self.stack_operators:
            return self.stack_operators[package].allow_data_loss
        return self.allow_data_loss
