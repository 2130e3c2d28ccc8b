"""What olm_operator's checks hand over to its run."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ...._base.objects import Object
from ...._core.options import ItemOptions
from ...._core.tasks import Installed
from ...options import OperatorOptions
from ...resolver.routes import Route
from .. import subscription_fields
from ..approval import hold_steps
from ..desired import DesiredOperator
from ..watched_namespaces import ALL_NAMESPACES, GroupConstraint, Targets


@dataclass(frozen=True)
class CheckedInstall:
    """An install or upgrade that has passed its checks."""

    options: OperatorOptions
    desired: DesiredOperator
    subscription: Object  # As it is to be when the task ends.
    existing: Object | None  # The Subscription as it is now.
    constraint: GroupConstraint
    route: Route
    targets: Targets = ALL_NAMESPACES
    group_members: Sequence[str] = ()  # The packages for which the OperatorGroup's `targets` were chosen.
    running: Installed = Installed()  # As the check saw it.

    def must_follow(self, other: ItemOptions) -> bool:
        """An operator goes back after those that require its newer version."""
        rollback = self.desired.rollback
        return rollback is not None and any(other is self.desired.stack_operators[each] for each in rollback.after)

    @property
    def suggested_metadata(self) -> Mapping[str, Mapping[str, str]]:
        """The labels and annotations that the bundle asks for on its namespace."""
        return self.desired.channel.namespace_metadata(self.desired.namespace) if self.desired.channel else {}

    @property
    def holds(self) -> bool:
        """Whether the Subscription is to have Manual approval only until its InstallPlans are checked."""
        return self.desired.takes_hold or (self.desired.is_automatic and subscription_fields.is_held(self.existing))

    @property
    def pins_in_new_channel(self) -> bool:
        """Whether an Automatic Subscription becomes Manual and switches channel. That takes two writes."""
        was_automatic = subscription_fields.approval_of(self.existing) == "Automatic"
        return was_automatic and self.switches_channel and not (self.desired.is_automatic or self.desired.rollback)

    @property
    def to_apply(self) -> Object:
        return hold_steps.held(self.subscription) if self.holds else self.subscription

    @property
    def writes_subscription(self) -> bool:
        """Whether its spec changes by more than a hold."""
        return self.existing is None or self.existing["spec"] not in (self.subscription["spec"], self.to_apply["spec"])

    @property
    def switches_channel(self) -> bool:
        """Whether an existing Subscription gets another channel or catalog."""
        if self.existing is None:
            return False
        old, new = subscription_fields.read(self.existing), subscription_fields.read(self.subscription)
        return any(old[option] != new[option] for option in subscription_fields.CHANNEL_OPTIONS)
