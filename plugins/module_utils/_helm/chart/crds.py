"""The `crds/` folders of a chart, which Helm would install once and never upgrade."""

from __future__ import annotations

from collections.abc import Sequence

from ..._base.errors import BringupError, Reason
from ..._base.objects import Object, Ref
from ..._core.applying.object_sets import StepSet, prepare_set
from ..._core.applying.steps import ApplyOptions
from ..._core.context import Context
from ..._core.criteria import with_patches
from ..._crd.definitions import prepare_crd_changes
from ..hooks import release_claims
from ..stored.inventory import content_digest
from ..stored.owners import other_owner
from ..stored.release import Release
from . import manifests


def own_crds(ctx: Context, release: Release, crds: Sequence[Object], templated: Sequence[Object]) -> list[Object]:
    """Less those that exist, and that a release has as a template, another item declares or an operator owns."""
    options, identities = release.options, manifests.by_identity(templated)
    candidates = [crd for crd in crds if Ref.of(crd).identity not in identities]
    lives = ctx.each(lambda crd: ctx.cluster.get(Ref.of(crd), metadata_only=True), candidates)
    own, declared = [], _declared_by_others(ctx)
    for crd, live in zip(candidates, lives):
        if live and (Ref.of(crd).identity in declared or _is_operators(ctx, live)):
            continue
        if owner := other_owner(ctx, release, live) if live else "":
            ctx.outcome.warn(f"The chart's `crds/` has CRDs that the release {owner} manages. They were left to it.")
        else:
            own.append(with_patches(crd, options.patches, options.namespace))
    return own


def _declared_by_others(ctx: Context) -> set[tuple[str, ...]]:
    return {claim.ref.identity for claim in ctx.claims_of_others if not claim.is_bundled}


def _is_operators(ctx: Context, crd: Object) -> bool:
    return any(is_installed(ctx, crd) for is_installed in ctx.hooks.load_all().operator_crds)


def prepare_crds(ctx: Context, release: Release, crds: Sequence[Object]) -> StepSet:
    options = release.options
    apply_options = ApplyOptions(options.force_conflicts, options.safety)
    return prepare_set(ctx, crds, apply_options, prepare_crd_changes, coming=[options.namespace])


def digests(ctx: Context, refs: Sequence[Ref]) -> dict[Ref, str]:
    """Of each one as it is now. That of a missing one is empty."""
    return {ref: content_digest(live) if live else "" for ref, live in zip(refs, ctx.read_all(refs))}


def drifted(ctx: Context, release: Release) -> list[Ref]:
    """An edit to a CRD that another release has too is no drift, or the two would undo each other on every run."""
    noted = release.inventory.crds
    now = digests(ctx, list(noted))
    declared = _declared_by_others(ctx)
    changed = [ref for ref in noted if now[ref] != noted[ref] and not (now[ref] and ref.identity in declared)]
    if not any(now[ref] for ref in changed):
        return changed
    try:
        shared = {claim.ref.identity for claim in release_claims(ctx, (), [release.inventory_ref])}
    except BringupError as error:
        if error.reason is not Reason.FORBIDDEN:
            raise
        shared = set()
    return [ref for ref in changed if not now[ref] or ref.identity not in shared]
