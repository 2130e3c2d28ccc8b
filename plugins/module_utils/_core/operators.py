"""How an item hands the Subscriptions and ClusterExtensions among its objects to OLM's feature."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Generic, NamedTuple, TypeVar

from .._base import kinds
from .._base.objects import Kind, Object, Ref
from .available import NewerOfOperator
from .deleting.protection import DeletionRequest
from .options import ReadinessOptions

ContextT = TypeVar("ContextT")  # `Context`, which holds the hooks and so cannot be imported here.


def is_operator(obj: Object) -> bool:
    return kinds.SUBSCRIPTION.matches(obj) or kinds.CLUSTER_EXTENSION.matches(obj)


def operators_among(refs: Iterable[Ref]) -> list[Ref]:
    return [ref for ref in refs if is_operator(ref.new())]


def is_needed_by(operator: Ref, other: Ref) -> bool:
    """Whether OLM may need the other object to install the operator."""
    kind = other.identity[:2]
    if operator.identity[:2] == (kinds.SUBSCRIPTION.group, kinds.SUBSCRIPTION.kind):
        is_its_group = kind == (kinds.OPERATOR_GROUP.group, kinds.OPERATOR_GROUP.kind)
        return other.type == kinds.CATALOG or (is_its_group and other.namespace == operator.namespace)
    return operator.type == kinds.CLUSTER_EXTENSION and other.type == kinds.CLUSTER_CATALOG


class RunningOperator(NamedTuple):
    ref: Ref  # Its Subscription or ClusterExtension.
    package: str
    namespace: str
    version: str | None
    healthy: bool
    pending_upgrade: Object | None


class CheckedOperators(ABC, Generic[ContextT]):
    """An item's operators and CatalogSources, once they have passed their checks."""

    refs: Collection[Ref]  # The objects that `install` writes, and that the item therefore must not.
    owned_kinds: Collection[Kind]  # As far as the catalog and the cluster tell.
    is_changing: bool  # Whether an operator is to be installed or upgraded, which may change its CRDs.
    pin: str | None  # The version that the only operator is pinned to.

    def owns(self, ref: Ref) -> bool:
        """Whether the object is of one of `owned_kinds`, in any version."""
        return any(ref.identity[:2] == (kind.group, kind.kind) for kind in self.owned_kinds)

    @abstractmethod
    def install(self, ctx: ContextT, refs: Collection[Ref], *, wait: bool) -> list[Object]:
        """Write those that are among `refs`, and see OLM through. Returns them as they are now."""

    @abstractmethod
    def preview(self, ctx: ContextT) -> None:
        """Add their hops, and what those change, to the item's preview."""


class NoOperators(CheckedOperators[ContextT]):
    """Spares an item that has none the import of OLM's feature."""

    refs = owned_kinds = ()
    is_changing, pin = False, None

    def install(self, ctx: ContextT, refs: Collection[Ref], *, wait: bool) -> list[Object]:
        return []

    def preview(self, ctx: ContextT) -> None:
        pass


class Operators(ABC, Generic[ContextT]):
    @abstractmethod
    def check(self, ctx: ContextT, objects: Sequence[Object], options: ReadinessOptions) -> CheckedOperators[ContextT]:
        """Only read. `objects` are all of the item's, since they may include an operator's group and catalog."""

    @abstractmethod
    def observe(self, ctx: ContextT, refs: Sequence[Ref]) -> list[RunningOperator]:
        """Those that exist."""

    @abstractmethod
    def preview_running(self, ctx: ContextT, refs: Sequence[Ref]) -> None:
        """In place of `CheckedOperators.preview`, for an item that would not run."""

    @abstractmethod
    def newer_versions(self, ctx: ContextT, ref: Ref, declared: Object | None) -> list[NewerOfOperator]:
        """For the operator as it is declared, or else as it is. Empty if it is neither declared nor there."""

    @abstractmethod
    def as_manifest(self, live: Object) -> Object:
        """A manifest that declares the operator as it is."""

    @abstractmethod
    def before_patch(
        self, ctx: ContextT, live: Object, patch: Callable[[Object], Object], options: ReadinessOptions
    ) -> None:
        """If the patch can start an upgrade, make that change as `install` would."""

    @abstractmethod
    def check_removal(self, ctx: ContextT, operators: Sequence[Object], request: DeletionRequest) -> None: ...

    @abstractmethod
    def remove(self, ctx: ContextT, operators: Sequence[Object], request: DeletionRequest, *, wait: bool) -> None:
        """Uninstall them. One that has gone already may be given as a manifest, to remove what it has left."""

    @abstractmethod
    def half_removed(self, ctx: ContextT, gone: Sequence[Ref]) -> list[Object]:
        """Manifests for those of these objects that were operators, and whose removal was interrupted."""

    @abstractmethod
    def kept_crds(self, ctx: ContextT, request: DeletionRequest) -> list[Object]:
        """Those of the operators that were removed from the item without `purge`."""
