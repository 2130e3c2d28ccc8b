"""What the removal of an operator is like on both OLMs: OLM deletes its workloads, and its CRDs are what is left."""

from __future__ import annotations

import itertools
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from .._base.errors import BringupError
from .._base.findings import Code
from .._base.objects import Object, Ref, name_of
from .._core.context import Context
from .._core.deleting.custom_resources import objects_of
from .._core.deleting.flow import Removal, remove
from .._core.deleting.guard import Kept, Review
from .._core.deleting.leftovers import keep
from .._core.deleting.protection import WITHOUT_PURGE, DeletionRequest
from .._core.deleting.removal import find_live
from .._core.options import ItemOptions
from .options import OperatorOptions
from .results import OperatorResult

LISTED_RESOURCES = 20


@dataclass
class OperatorRemoval(Removal[OperatorOptions]):
    namespace: str = ""
    request: DeletionRequest = field(default_factory=DeletionRequest)
    crds: Sequence[Object] = field(default=(), init=False)
    crd_labels: Mapping[str, str] = field(default_factory=dict, init=False)  # Ours, on the CRDs that stay.
    shares_namespace = True

    @abstractmethod
    def find_crds(self, ctx: Context) -> tuple[Sequence[Object], Sequence[Object]]:
        """The operator's CRDs, and the CSVs or the ClusterExtension that have them."""

    def run(self, ctx: Context) -> None:
        result = ctx.result(OperatorResult)
        result.namespace, result.leftovers = self.namespace or None, []
        result.csv = result.version = result.pending_upgrade = None
        remove(ctx, self)

    def must_follow(self, other: ItemOptions) -> bool:
        """Whether that item of a stack has to end first."""
        return False

    def begin(self, ctx: Context) -> None:
        self.crds, holders = self.find_crds(ctx)
        self.request = DeletionRequest(self.options.purge, leaving=list(map(Ref.of, holders)))

    def find(self, ctx: Context) -> Review:
        if self.options.purge:
            return Review(find_live(ctx, map(Ref.of, self.crds)))
        return Review(kept=[Kept(crd, WITHOUT_PURGE, is_data=True) for crd in self.crds])

    def finish(self, ctx: Context, kept: Sequence[Ref]) -> None:
        self.list_custom_resources(ctx)

    def list_custom_resources(self, ctx: Context) -> None:
        """Add those that stay to the leftovers."""
        for crd in () if self.options.purge else self.crds:
            try:
                for obj in itertools.islice(objects_of(ctx, crd), LISTED_RESOURCES):
                    keep(ctx, Ref.of(obj), WITHOUT_PURGE)
            except BringupError as error:
                ctx.deadline.check()
                unknown = f"Which objects of {name_of(crd)} are left is unknown. {error.message}"
                ctx.outcome.add_unverified(Code.LEFTOVERS, unknown)
