"""What olm_operator's checks hand over to its run."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..._base.objects import Object
from ..._core.tasks import Installed
from ..options import OperatorOptions
from .rules import subscription_fields
from .rules.desired import DesiredOperator
from .rules.operator_groups import ALL_NAMESPACES, GroupConstraint, Targets


@dataclass(frozen=True)
class CheckedInstall:
    """An install or upgrade that has passed its checks."""

    options: OperatorOptions
    desired: DesiredOperator
    subscription: Object  # As it is to be.
    existing: Object | None  # The Subscription as it is now.
    constraint: GroupConstraint
    targets: Targets = ALL_NAMESPACES
    group_members: Sequence[str] = ()  # The packages for which the OperatorGroup's `targets` were chosen.
    is_subscribed: bool = False  # In a stack, another item of the namespace may have subscribed it.
    running: Installed = Installed()  # As the check saw it.

    @property
    def suggested_metadata(self) -> Mapping[str, Mapping[str, str]]:
        """The labels and annotations that the bundle asks for on its namespace."""
        return self.desired.channel.namespace_metadata(self.desired.namespace) if self.desired.channel else {}

    @property
    def writes_subscription(self) -> bool:
        return self.existing is None or self.existing["spec"] != self.subscription["spec"]

    @property
    def switches_channel(self) -> bool:
        """Whether an existing Subscription gets another channel or catalog."""
        if self.existing is None:
            return False
        old, new = subscription_fields.read(self.existing), subscription_fields.read(self.subscription)
        return any(old[option] != new[option] for option in subscription_fields.CHANNEL_OPTIONS)


@dataclass(frozen=True)
class UnverifiedInstall:
    """An install that check mode cannot check, since OLM or the catalog is not there yet."""

    options: OperatorOptions
    cause: str
