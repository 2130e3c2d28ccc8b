"""What goes when an upgrade, a rollback or an uninstall drops objects from a release. The guard decides, not Helm."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from .._base.helm_metadata import BY_HELM, RELEASE_NAME, RELEASE_NAMESPACE, RESOURCE_POLICY, release_of
from .._base.kinds import CRD, SECRET
from .._base.objects import Object, Ref, merged
from .._base.ownership import created_by_us, with_created_label
from .._core.applying.crd_names import kinds_defined_by
from .._core.context import Context
from .._core.deleting.deletion import delete_allowed
from .._core.deleting.guard import Kept, review
from .._core.deleting.leftovers import report_kept
from .._core.deleting.protection import WITHOUT_PURGE, Claim, DeletionRequest, holds_data
from .._core.deleting.removal import check_removal, find_live, remove_set
from .._core.edit import edit
from .._core.operators import is_needed_by, operators_among
from .chart import manifests
from .secrets.origins import SecretOrigins, texts_of
from .stored.owners import is_in_manifest
from .stored.release import Release

GENERATED = "it holds a generated value, and only `purge: true` or `allow_data_loss: true` deletes it"


@dataclass(frozen=True)
class Dropped:
    live: Sequence[Object]
    for_helm: Sequence[Object]  # Those that Helm may delete. We delete or keep the others.
    owners: Sequence[Object] = ()  # Those that it could delete too, once what they own is safe.

    @property
    def protected(self) -> list[Object]:
        going = set(map(Ref.of, self.for_helm))
        return [obj for obj in self.live if Ref.of(obj) not in going]


def request_for(release: Release, declared: Iterable[Ref] = ()) -> DeletionRequest:
    """`declared` is what the chart still has, of the objects that are to go."""
    options = release.options
    return DeletionRequest(
        options.purge,
        leaving=[release.inventory_ref],
        declared={ref.identity for ref in declared},
        allow_data_loss=options.allow_data_loss,
        own_kinds=kinds_defined_by(obj for each in release.history.revisions for obj in (*each.objects, *each.crds)),
    )


def review_dropped(
    ctx: Context,
    release: Release,
    refs: Iterable[Ref],
    staying: Sequence[Ref] = (),
    request: DeletionRequest | None = None,
) -> Dropped:
    live = _without(ctx, refs, staying)
    if not live:
        return Dropped((), ())
    candidates, _kept = sorted_out(ctx, release, live)
    reviewed = check_removal(_claiming(ctx, staying), candidates, request or request_for(release))
    owners = {Ref.of(dependent.owner) for dependent in reviewed.to_release}
    plain = {Ref.of(obj) for obj in reviewed.allowed if not holds_data(obj) and not manifests.is_marked_keep(obj)}
    plain -= reviewed.to_orphan  # Helm deletes all of its objects in the same way.
    # Helm would leave a Subscription's CSV running, and have a ClusterExtension take its CRDs along.
    for operator in operators_among(map(Ref.of, live)):
        plain = {ref for ref in plain if ref != operator and not is_needed_by(operator, ref)}
    going = [obj for obj in live if Ref.of(obj) in plain]
    return Dropped(
        live, [obj for obj in going if Ref.of(obj) not in owners], [obj for obj in going if Ref.of(obj) in owners]
    )


def without_hooks(refs: Iterable[Ref], hooks: Iterable[Object]) -> list[Ref]:
    """What a removal has kept can be a hook of the next install, and is then in use again."""
    identities = {Ref.of(hook).identity for hook in hooks}
    return [ref for ref in refs if ref.identity not in identities]


def protect(ctx: Context, objects: Sequence[Object]) -> list[Object]:
    """An upgrade and a rollback go by the annotation on the live object. Returns the objects as they are then."""
    return list(filter(None, ctx.each(lambda obj: edit(ctx, Ref.of(obj), manifests.marked_keep, quiet=True), objects)))


def predict_deletions(ctx: Context, release: Release, objects: Sequence[Object]) -> None:
    """In check mode, delete what Helm would. The release's own inventory is no reason to keep an object."""
    live = find_live(ctx, map(Ref.of, objects), BY_HELM)
    delete_allowed(
        ctx,
        review(
            _claiming(ctx, ()),
            live,
            DeletionRequest(release.options.purge, leaving=[release.inventory_ref], is_subject=True),
        ),
    )


def remove_dropped(ctx: Context, release: Release, refs: Sequence[Ref], staying: Sequence[Ref] = ()) -> list[Ref]:
    """Delete what Helm has left, as far as the guard allows. Returns what a later `purge` must be able to find."""
    finish_operators(ctx, release, [ref for ref in operators_among(refs) if ref not in staying])
    candidates, kept = sorted_out(ctx, release, _without(ctx, refs, staying))
    report_kept(ctx, kept)
    if candidates:
        kept += remove_set(_claiming(ctx, staying), candidates, request_for(release), wait=release.options.wait)
    let_go(ctx, release, kept)
    return [Ref.of(each.obj) for each in kept if not each.is_claimed]


def finish_operators(ctx: Context, release: Release, refs: Iterable[Ref]) -> None:
    """Finish the removal of those that an earlier run has deleted the Subscription of."""
    gone = [ref for ref in operators_among(refs) if not find_live(ctx, [ref])]
    unfinished = ctx.hooks.operators.half_removed(ctx, gone)
    ctx.hooks.operators.remove(_claiming(ctx, ()), unfinished, request_for(release), wait=release.options.wait)


def let_go(ctx: Context, release: Release, kept: Sequence[Kept]) -> None:
    """What stays because another item needs it loses the release's annotations, so that any owner can take it."""

    def unmarked(live: Object) -> Object:
        if release_of(live) != release.key:
            return live
        free = manifests.without_our_keep(live, {}) if manifests.is_kept_for_us(live) else live
        return dict(merged(free, {"metadata": {"annotations": {RELEASE_NAME: None, RELEASE_NAMESPACE: None}}}))

    due = [each.obj for each in kept if each.is_claimed and release_of(each.obj) == release.key]
    ctx.each(lambda obj: edit(ctx, Ref.of(obj), unmarked, quiet=True), due)
    ctx.outcome.protected.update(map(Ref.of, due))


def _without(ctx: Context, refs: Iterable[Ref], staying: Sequence[Ref]) -> list[Object]:
    identities = {ref.identity for ref in staying}
    return find_live(ctx, [ref for ref in refs if ref.identity not in identities], BY_HELM)


def _claiming(ctx: Context, staying: Sequence[Ref]) -> Context:
    return replace(ctx, claims=[*ctx.claims_of_others, *(Claim(ref, "the chart has it") for ref in staying)])


def sorted_out(ctx: Context, release: Release, live: Sequence[Object]) -> tuple[list[Object], list[Kept]]:
    """Those to ask the guard about, and those that stay by Helm's own marks."""
    options, origins, candidates, kept = release.options, release.origins, [], []
    keeps_secrets = not options.purge and not options.allow_data_loss
    for obj in live:
        owner = release_of(obj)
        if owner not in ("", release.key):
            kept.append(Kept(obj, f"it belongs to the Helm release {owner}", is_claimed=True))
        elif not owner and not _has_unmarked(ctx, release, obj):
            kept.append(Kept(obj, "someone else has created it anew", is_claimed=True))
        elif manifests.is_marked_keep(obj) and not options.purge and not holds_data(obj):
            kept.append(Kept(obj, f"it is marked `{RESOURCE_POLICY}: keep`, and {WITHOUT_PURGE}"))
        elif keeps_secrets and SECRET.matches(obj) and _has_generated_value(obj, origins):
            kept.append(Kept(obj, GENERATED))
        else:
            candidates.append(with_created_label(obj) if owner else obj)  # Helm made it for us.
    return candidates, kept


def _has_generated_value(secret: Object, origins: SecretOrigins) -> bool:
    return not manifests.is_temporary(secret) and bool(origins.generated_keys(secret) & set(texts_of(secret)))


def _has_unmarked(ctx: Context, release: Release, live: Object) -> bool:
    """Whether an object without Helm's annotations is the release's. Hooks and what `crds/` holds never have them."""
    if CRD.matches(live) or manifests.events_of(live) or created_by_us(live):
        return True
    return Ref.of(live) in release.inventory.crds or is_in_manifest(ctx, release, live)
