"""Protects what a release has from every other removal."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from .._base.errors import BringupError, Reason
from .._base.kinds import CONFIG_MAP, CRD
from .._base.objects import Object, Ref, labels_of, namespace_of
from .._base.snapshot import Query
from .._core.context import Context
from .._core.hooks import ClaimSource, Hooks
from .._core.rules.protection import Claim
from .rules import inventory
from .rules.inventory import Inventory
from .rules.provenance import RELEASE_SECRETS, running_revisions
from .rules.releases import Revision, secrets_of


def release_claims(ctx: Context, leaving: Collection[Ref]) -> Iterator[Claim]:
    for stored in ctx.cluster.each(Query(CONFIG_MAP, selector=inventory.LABEL)):
        if Ref.of(stored) not in leaving and _is_installed(ctx, stored):
            why = f"the Helm release {namespace_of(stored)}/{labels_of(stored)[inventory.LABEL]} has it too"
            yield from (Claim(ref, why) for ref in Inventory.of(stored).refs)


def _is_installed(ctx: Context, stored: Object) -> bool:
    """The inventory outlasts a removal that keeps something. A user who may not look takes the release to be there."""
    query = secrets_of(labels_of(stored)[inventory.LABEL], namespace_of(stored))
    try:
        return any(ctx.cluster.each(query, metadata_only=True))
    except BringupError as error:
        if error.reason is not Reason.FORBIDDEN:
            raise
        return True


def stored_crd_claims(ctx: Context, leaving: Collection[Ref]) -> list[Claim]:
    """The `crds/` of releases that only Helm has changed, and that so have no inventory."""
    try:
        known = {
            *leaving,
            *map(Ref.of, ctx.cluster.each(Query(CONFIG_MAP, selector=inventory.LABEL), metadata_only=True)),
        }
        secrets = running_revisions(ctx.cluster.each(RELEASE_SECRETS, metadata_only=True))
    except BringupError as error:
        if error.reason is not Reason.FORBIDDEN:
            raise
        return []  # Removing a CRD does not take the right to read every Secret.
    others = [each for each in secrets if inventory.ref_for(labels_of(each)["name"], namespace_of(each)) not in known]
    return [claim for claims in ctx.each(lambda secret: _crd_claims(ctx, secret), others) for claim in claims]


def _crd_claims(ctx: Context, metadata: Object) -> list[Claim]:
    why = f"the Helm release {namespace_of(metadata)}/{labels_of(metadata)['name']} has it too"
    secret = ctx.cluster.get(Ref.of(metadata))
    try:
        return [Claim(Ref.of(crd), why) for crd in Revision(secret).crds] if secret else []
    except BringupError:
        return []  # Helm cannot read that release either.


HELM_HOOKS = Hooks(
    claim_sources=[
        ClaimSource(release_claims, unreadable=(Reason.FORBIDDEN, Reason.INVALID_INVENTORY)),
        ClaimSource(stored_crd_claims, kind=CRD),
    ]
)
