"""Keeps an operator's CRDs and their objects through an install or an upgrade on OLM v1."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from ...._base.errors import BringupError, Problems, Reason, about
from ...._base.findings import Code
from ...._base.kinds import CRD
from ...._base.objects import Object, Ref, dig, name_of
from ...._base.text import counted, listing
from ...._core.check_mode import overridable
from ...._core.context import Context
from ...._core.deleting.custom_resources import objects_of
from ...._core.deleting.deletion import delete_allowed
from ...._core.deleting.guard import review
from ...._core.deleting.leftovers import keep, report_kept
from ...._core.deleting.protection import WITHOUT_PURGE, DeletionRequest
from ...._core.edit import edit
from ...._core.options import CrdSafety
from ...._crd.schema.shape import as_v1
from ...bundle_crds import OVERRIDE, check_bundle_crd
from ...catalogs.file_catalog import CatalogBundle
from ..extension import is_owned_by
from .boxcutter import uses_boxcutter
from .helm_marks import kept_through_upgrades
from .owned import owned_crds


def live_crds(ctx: Context, extension: Ref) -> list[Object]:
    try:
        labelled = owned_crds(ctx, extension.name)
    except BringupError as error:
        if error.reason is not Reason.FORBIDDEN:
            raise
        message = f"An upgrade of {extension} could delete a CRD with its objects, and that cannot be ruled out."
        raise BringupError(error.reason, f"{message} {error.message}") from None
    # The label alone could be from an earlier ClusterExtension of that name.
    return [crd for crd in labelled if is_owned_by(crd, extension.name)]


def check_crds(ctx: Context, bundle: CatalogBundle, present: Sequence[Object], safety: CrdSafety) -> None:
    """`present` are the CRDs of the version that runs."""
    problems, manifests, allow_data_loss = Problems(), bundle.manifests(), safety.allow_data_loss
    for crd in filter(CRD.matches, manifests or []):
        with problems.catch(f"{bundle.name} was not installed. "), about(Ref.of(crd), bundle.version):
            check_bundle_crd(ctx, name_of(crd), functools.partial(as_v1, crd), allowed=allow_data_loss)
    if manifests is None and present:
        ctx.outcome.add_unverified(
            Code.CRDS,
            f"The catalog does not have the CRDs of {bundle.name}, so they were not checked against live objects. "
            + ("`allow_data_loss` switches OLM's own check off." if allow_data_loss else "OLM makes its own check."),
            package=dig(bundle.properties("olm.package"), 0, "packageName", default=""),
        )
    for crd in _dropped(bundle, present):
        with problems.catch(), about(Ref.of(crd), bundle.version):
            _check_dropped(ctx, bundle, crd, safety)
    with overridable(ctx):
        problems.raise_any()


def _dropped(bundle: CatalogBundle, present: Sequence[Object]) -> list[Object]:
    names = bundle.crd_names()
    return [] if names is None else [crd for crd in present if name_of(crd) not in names]


def _check_dropped(ctx: Context, bundle: CatalogBundle, crd: Object, safety: CrdSafety) -> None:
    if bundle.manifests() is None:  # A CSV need not list all of its bundle's CRDs.
        ctx.outcome.warn(f"{bundle.name} does not list the CRD {name_of(crd)}. It stays, with its objects.")
        return
    refs = list(map(Ref.of, objects_of(ctx, crd)))
    message = (
        f"{bundle.name} drops the CRD {name_of(crd)}, which has {counted(len(refs), 'object')} ({listing(refs, 3)})."
    )
    if refs and (advice := advice_on_dropping(ctx, safety)):
        raise BringupError(Reason.DATA_LOSS, f"{message} It was not installed. {advice}")
    if refs:
        ctx.outcome.warn(f"{message} {'They go with it' if safety.purge else 'They stay, but nothing serves them'}.")


def advice_on_dropping(ctx: Context, safety: CrdSafety) -> str:
    """What it takes to drop a CRD that has objects. Empty if the task has that. Boxcutter cannot leave the CRD."""
    can_stay = not uses_boxcutter(ctx)
    if safety.purge or (safety.allow_data_loss and can_stay):
        return ""
    leave = f"{OVERRIDE} to leave them without an operator, or " if can_stay else ""
    return f"Delete those objects first, or {leave}set `purge: true` to have them deleted."


def protect_crds(ctx: Context, extension: Ref) -> None:
    for crd in live_crds(ctx, extension):
        if kept_through_upgrades(crd) != crd:
            edit(ctx, Ref.of(crd), kept_through_upgrades)


def delete_dropped_crds(ctx: Context, extension: Ref, installed: CatalogBundle, *, purge: bool) -> None:
    """OLM is kept from deleting them, so that this goes through the guard like every deletion."""
    dropped = _dropped(installed, live_crds(ctx, extension)) if installed.manifests() else []
    due = [crd for crd in dropped if purge or not any(objects_of(ctx, crd))]
    for crd in (crd for crd in dropped if crd not in due):
        keep(ctx, Ref.of(crd), WITHOUT_PURGE)
    reviewed = review(ctx, due, DeletionRequest(purge=True, leaving=[extension]))
    report_kept(ctx, reviewed.kept)
    delete_allowed(ctx, reviewed)
