"""Finds what OLM has installed for a ClusterExtension, and keeps the data that depends on it."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace

from ...._base.errors import BringupError, Reason
from ...._base.findings import Code
from ...._base.kinds import CONFIG_MAP, CRD, DEPLOYMENT, SECRET, SERVICE, VOLUME_CLAIM
from ...._base.objects import Kind, Object, Ref, name_of, namespace_of
from ...._base.snapshot import Query
from ...._base.text import listing
from ...._core.applying.crd_names import kinds_defined_by
from ...._core.context import Context
from ...._core.deleting.data import has_later_values
from ...._core.deleting.deletion import release_dependents
from ...._core.deleting.guard import Kept, Review, review
from ...._core.deleting.leftovers import report_kept
from ...._core.deleting.protection import WITHOUT_PURGE, DeletionRequest
from ...._core.edit import edit
from ...bundle_crds import OVERRIDE
from ...controllers import V1_NAMESPACES
from ..extension import owned_by
from .bundle_objects import KINDS
from .helm_marks import kept_through_upgrades


def owned_objects(
    ctx: Context, extension: str, namespaces: Collection[str], kinds: Collection[Kind] = tuple(KINDS)
) -> list[Object]:
    """`namespaces` are the operator's, and any that it watches."""
    served = {Kind(version, "").group for version in ("v1", *ctx.cluster.discovery.versions(ctx.deadline))}
    queries = [
        Query(kind, namespace, owned_by(extension))
        for kind, (_resource, has_namespace) in KINDS.items()
        if kind in kinds and kind.group in served
        for namespace in (sorted(set(namespaces) - {""}) if has_namespace else [""])
    ]
    return [obj for objects in ctx.each(lambda query: list(ctx.cluster.each(query)), queries) for obj in objects]


def owned_crds(ctx: Context, extension: str) -> list[Object]:
    return list(ctx.cluster.each(Query(CRD, selector=owned_by(extension))))


def release_secrets(ctx: Context, extension: str) -> list[Object]:
    """OLM's record of the Helm release. Left behind, it makes a new ClusterExtension count as the old version."""
    query = Query(SECRET, selector=f"owner=operator-controller,name={extension}")
    return [secret for secret in ctx.cluster.each(query, metadata_only=True) if namespace_of(secret) in V1_NAMESPACES]


def request_for(extension: Ref, crds: Sequence[Object], *, purge: bool = False) -> DeletionRequest:
    likely_owned = [SECRET, VOLUME_CLAIM, *kinds_defined_by(crds)]
    return DeletionRequest(purge, leaving=[extension], is_subject=True, own_kinds=likely_owned)


def review_parts(ctx: Context, parts: Sequence[Object], request: DeletionRequest) -> Review:
    """The guard's review, less the bundle's Secrets that the operator has filled in."""
    filled = [] if request.purge else list(filter(has_later_values, parts))
    reviewed = review(ctx, [obj for obj in parts if obj not in filled], request)
    why = f"it has a value that exists only on the cluster, and {WITHOUT_PURGE}"
    reviewed.kept += [Kept(obj, why, is_data=True) for obj in filled]
    return reviewed


def review_upgrade(
    ctx: Context, extension: Ref, namespace: str, hops: Sequence[Sequence[Object]], *, allow_data_loss: bool
) -> Review:
    """Of the objects that OLM may delete on the way. `hops` has each version's objects, as far as they are known."""
    installed = owned_objects(ctx, extension.name, [namespace], [DEPLOYMENT])
    try:
        installed += owned_objects(ctx, extension.name, [namespace], [CONFIG_MAP, SECRET, SERVICE])
    except BringupError as error:
        if error.reason is not Reason.FORBIDDEN:
            raise
        ctx.outcome.add_unverified(Code.LEFTOVERS, f"Which objects the upgrade drops is unknown. {error.message}")
    names = [{(obj["kind"], name_of(obj)) for obj in objects} for objects in hops]
    dropped = [obj for obj in installed if any((obj["kind"], name_of(obj)) not in each for each in names)]
    if not dropped:
        return Review()
    request = replace(request_for(extension, owned_crds(ctx, extension.name)), reports_unread=True)
    reviewed = review_parts(ctx, dropped, request)
    if reviewed.unread and not allow_data_loss:
        raise BringupError(
            Reason.FORBIDDEN,
            f"The upgrade may delete {listing(map(Ref.of, dropped), 3)}, and whether a "
            f"{' or '.join(sorted(reviewed.unread))} would go too could not be read. "
            f"Grant `list` on those, or {OVERRIDE}.",
        )
    return reviewed


def keep_through_upgrade(ctx: Context, reviewed: Review) -> None:
    release_dependents(ctx, reviewed)
    ctx.each(lambda each: edit(ctx, Ref.of(each.obj), kept_through_upgrades), reviewed.kept)
    report_kept(ctx, reviewed.kept)
