"""Protects what a release has from every other removal."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from .._base.errors import BringupError, Reason
from .._base.kinds import CONFIG_MAP, SECRET
from .._base.objects import Object, Ref, labels_of, namespace_of
from .._base.snapshot import Query
from .._core.context import Context
from .._core.hooks import ClaimSource, Hooks
from .._core.rules.protection import Claim
from .rules import inventory
from .rules.inventory import Inventory


def release_claims(ctx: Context, leaving: Collection[Ref]) -> Iterator[Claim]:
    for stored in ctx.cluster.each(Query(CONFIG_MAP, selector=inventory.LABEL)):
        if Ref.of(stored) not in leaving and _is_installed(ctx, stored):
            why = f"the Helm release {namespace_of(stored)}/{labels_of(stored)[inventory.LABEL]} has it too"
            yield from (Claim(ref, why) for ref in Inventory.of(stored).refs)


def _is_installed(ctx: Context, stored: Object) -> bool:
    """The inventory outlasts a removal that keeps something. A user who may not look takes the release to be there."""
    query = Query(SECRET, namespace_of(stored), f"owner=helm,name={labels_of(stored)[inventory.LABEL]}")
    try:
        return any(ctx.cluster.each(query, metadata_only=True))
    except BringupError as error:
        if error.reason is not Reason.FORBIDDEN:
            raise
        return True


HELM_HOOKS = Hooks(claim_sources=[ClaimSource(release_claims, unreadable=(Reason.FORBIDDEN, Reason.INVALID_INVENTORY))])
