"""helm_release with `state: absent`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from .._base.changes import Change
from .._base.errors import BringupError
from .._base.findings import Code
from .._base.helm_metadata import BY_HELM, release_of
from .._base.kinds import CRD, NAMESPACE, SECRET
from .._base.objects import Object, Ref, is_deleting
from .._base.text import listing
from .._core.applying.ordering import is_custom
from .._core.check_mode import act_or_predict
from .._core.context import Context
from .._core.deleting.deletion import delete_allowed, release_dependents
from .._core.deleting.flow import Removal
from .._core.deleting.guard import Kept, Review, review
from .._core.deleting.protection import Claims
from .._core.deleting.removal import find_live
from .._core.waiting.gone import wait_until_gone
from .._manifests.dumper import dump
from .chart import manifests
from .chart.fetching import chart_of
from .chart.rendering import render, settled
from .dropping import Dropped, finish_operators, let_go, predict_deletions, request_for, review_dropped, sorted_out
from .holdings import read_release
from .hook_data import refuse_replacing_data
from .options import HelmOptions
from .results import HelmResult
from .running.operation import clear_stale_hooks, operate
from .running.program import helm_for
from .stored.owners import stored_objects
from .stored.release import Release
from .stored.releases import Revision


@dataclass
class HelmRemoval(Removal[HelmOptions]):
    release: Release
    refs: Sequence[Ref]
    hooks: Sequence[Object]
    dropped: Dropped
    delete_hooks: Sequence[Object]  # Those of `hooks` that are to run.
    gone: set[tuple[str, ...]] = field(default_factory=set)  # By identity, what Helm has been seen to delete.

    @property
    def for_helm(self) -> list[Object]:
        return [*self.dropped.for_helm, *self.dropped.owners]

    def begin(self, ctx: Context) -> None:
        finish_operators(ctx, self.release, self.refs)
        if latest := self.release.history.latest:
            self.release.free(ctx)
            # No digest may vouch for a manifest that we are about to edit.
            self.release.note(ctx, inputs="", objects=self.refs, crds={}, started=latest.number, fallback=0)

    def find(self, ctx: Context) -> Review:
        hooks = filter(manifests.events_of, find_live(ctx, map(Ref.of, self.hooks)))
        objects = find_live(ctx, [ref for ref in self.refs if ref.identity not in self.gone], BY_HELM)
        live = manifests.by_identity([*objects, *hooks])
        return Review(*sorted_out(ctx, self.release, list(live.values())))

    def uninstall(self, ctx: Context) -> None:
        latest = self.release.history.latest
        if latest is None:
            return
        release_dependents(ctx, review(ctx, self.dropped.owners, self.request))
        # A pre-delete hook may need the release's custom resources, or be what deletes them. Without one they go now,
        # while their controller still runs.
        if not any("pre-delete" in manifests.events_of(hook) for hook in self.delete_hooks):
            held = [obj for obj in self.for_helm if is_custom(Ref.of(obj).type) and obj["metadata"].get("finalizers")]
            delete_allowed(ctx, review(ctx, held, self.request))
        act_or_predict(ctx, lambda: _uninstall(ctx, self, latest), lambda: _predict(ctx, self))

    def hand_over(self, ctx: Context, kept: Sequence[Kept]) -> None:
        let_go(ctx, self.release, kept)

    def finish(self, ctx: Context, kept: Sequence[Ref]) -> None:
        if kept:
            self.release.note(ctx, inputs="", objects=kept, crds={}, started=0)
        else:
            self.release.delete_inventory(ctx)


def check(options: HelmOptions, ctx: Context) -> HelmRemoval:
    result = ctx.result(HelmResult)
    result.namespace, result.leftovers = options.namespace, []
    release = read_release(options, ctx)
    stored, hooks, delete_hooks = list(map(Ref.of, stored_objects(ctx, release))), [], []
    refs = [*release.inventory.refs, *stored]
    if latest := release.history.latest:
        for verb in ("patch", "update", "delete"):
            ctx.cluster.require_permission(verb, SECRET, options.namespace)
        release.check_inventory(ctx)
        hooks = settled(ctx, options, latest.hooks)
        delete_hooks = manifests.hooks_for(hooks, "delete")
        if delete_hooks and (moved := _taken_over(ctx, release, stored)):
            ctx.outcome.warn(f"The delete hooks of {release} do not run, since another item has {listing(moved, 3)}.")
            delete_hooks = []
        elif latest.owes_post_delete_hooks:
            refuse_replacing_data(ctx, release, [hook for hook in hooks if "post-delete" in manifests.events_of(hook)])
        elif latest.status != "uninstalled":
            refuse_replacing_data(ctx, release, delete_hooks)
        refs += map(Ref.of, _shipped_crds(ctx, release, latest))
    request = request_for(release, () if options.is_dropped else [*stored, *map(Ref.of, hooks)])
    dropped = review_dropped(ctx, release, refs, request=request)
    return HelmRemoval(options, options.namespace, request, release, refs, hooks, dropped, delete_hooks)


def _taken_over(ctx: Context, release: Release, stored: Sequence[Ref]) -> list[Ref]:
    """The application then lives on under another name, and a hook that cleans up after it would break it."""
    claims = Claims(claim for claim in ctx.claims_of_others if claim.item)
    live = find_live(ctx, [ref for ref in stored if ref.type not in (NAMESPACE, CRD)], BY_HELM)
    return [Ref.of(obj) for obj in live if release_of(obj) not in ("", release.key) or claims.in_any_group(Ref.of(obj))]


def _shipped_crds(ctx: Context, release: Release, latest: Revision) -> Sequence[Object]:
    """For a release that Helm alone installed, only the chart itself tells the CRDs of its subcharts."""
    options = release.options
    if options.skip_crds:
        return []
    stored = settled(ctx, options, latest.crds)
    if release.has_inventory or not options.chart or not options.purge:
        return stored
    try:
        return [*stored, *render(ctx, options, chart_of(ctx, options), revision=latest.number + 1).crds]
    except BringupError as error:
        ctx.warn_unverified(Code.LEFTOVERS, f"Any CRDs of the subcharts of {release} stay. {error.message}")
        return stored


def _predict(ctx: Context, removal: HelmRemoval) -> None:
    secrets = find_live(ctx, map(removal.release.secret_ref, removal.release.history.statuses))
    predict_deletions(ctx, removal.release, [*removal.for_helm, *secrets])


def _uninstall(ctx: Context, removal: HelmRemoval, latest: Revision) -> None:
    release, options, hooks = removal.release, removal.release.options, removal.delete_hooks
    allowed = manifests.by_identity(removal.for_helm)

    def is_protected(obj: Object) -> bool:
        return Ref.of(settled(ctx, options, [obj])[0]).identity not in allowed

    release.drop_removed_kinds(ctx, latest)
    # An uninstall goes by the stored manifest alone, and deletes all that is in it.
    release.edit_manifest(ctx, latest.number, lambda manifest: manifests.without_objects(manifest, is_protected, dump))
    clear_stale_hooks(ctx, hooks)
    release.resume_uninstall(ctx, latest.number)
    ctx.say(f"Helm uninstalls {release}.")
    with helm_for(ctx, options) as helm:
        operate(helm, release, latest.number, ["uninstall", options.name, *([] if hooks else ["--no-hooks"])], hooks)
    for number in release.history.statuses:
        ctx.record(Change(release.secret_ref(number), release.secret_ref(number).new(), None))
    left = manifests.by_identity(find_live(ctx, map(Ref.of, removal.for_helm), BY_HELM))
    removal.gone = allowed.keys() - left.keys()
    going = {key: obj for key, obj in allowed.items() if key not in left or is_deleting(left[key])}
    for obj in going.values():
        ctx.record(Change(Ref.of(obj), obj, None))
    if options.wait:
        wait_until_gone(ctx, [obj for key, obj in going.items() if key in left])
