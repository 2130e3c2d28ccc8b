"""Puts the CRDs of each hop through the upgrade check, against the objects that exist now."""

from __future__ import annotations

from dataclasses import replace

from ..._base.errors import BringupError, Reason
from ..._base.kinds import CRD
from ..._base.objects import Object, Ref, name_of
from ..._base.text import counted, listing
from ..._core.context import Context
from ..._core.deleting.custom_resources import objects_of
from ..._core.options import CrdSafety
from ..._core.outcome import Outcome
from ..._core.preview import Preview
from ..._crd.results import CrdCheckResult
from ..._crd.rules.shape import as_v1
from ..._crd.upgrade import UnsafeUpgradeError, check_upgrade
from ..bundle_crds import OVERRIDE
from ..v0.rules.plan_steps import with_conversion_webhook
from .rules.contents import Contents
from .rules.route import Route

REFUSALS = (Reason.DATA_LOSS, Reason.STORED_VERSION_IN_USE, Reason.REJECTED)


class CrdPreview:
    """Says each thing once, for the first hop that brings it."""

    def __init__(self, preview: Preview, route: Route, safety: CrdSafety, ctx: Context) -> None:
        self._preview, self._route, self._safety, self._ctx = preview, route, safety, ctx
        self._said: set[str] = set()

    def add_all(self) -> None:
        running = self._route.running
        previous = {*self._route.live_crds, *(running.crd_names if running else ())}
        for hop in self._route.hops:
            dropped = previous - hop.crd_names if hop.description else set()
            for name in (*sorted(hop.crd_names), *sorted(dropped)):
                try:
                    if name in dropped:
                        self._add_dropped(hop, name)
                    else:
                        self._add_crd(hop, name)
                except BringupError as error:
                    self._preview.not_checked.append(f"CRD {name} of {hop.version} was not checked. {error.message}")
            previous = hop.crd_names if hop.description else previous
        if unknown := [hop.version for hop in self._route.hops if hop.manifests is None]:
            self._preview.not_checked.append(
                f"The CRDs of {listing(unknown)} are known only once OLM has unpacked them."
            )

    def _add_crd(self, hop: Contents, name: str) -> None:
        live = self._ctx.cluster.get(CRD.ref(name))
        if live is None:
            self._say(hop, f"CRD {name} is new.")
            return
        for crd in (crd for crd in hop.crds if name_of(crd) == name):
            self._check(hop, live, with_conversion_webhook(as_v1(crd), hop.csv or {}))

    def _add_dropped(self, hop: Contents, name: str) -> None:
        """Without the bundle's manifests a run deletes nothing, since a CSV need not list all of its CRDs."""
        final = self._route.hops[-1]
        if not (self._route.deletes_dropped_crds and hop.manifests) or name in final.crd_names:
            self._say(hop, f"CRD {name} is no longer part of the operator. It stays, with its objects.")
            return
        live = self._ctx.cluster.get(CRD.ref(name))
        refs = list(map(Ref.of, objects_of(self._ctx, live))) if live else []
        lost = f"with its {counted(len(refs), 'object')}: {listing(refs)}" if refs else "and has no objects"
        self._say(hop, f"CRD {name} is deleted, {lost}.")
        # The item's own check has not seen a catalog that the same run changes.
        is_reported = any(name in blocker for blocker in self._preview.blockers)
        if refs and not self._safety.allow_data_loss and not is_reported:
            advice = f"Delete those objects first, or {OVERRIDE}."
            self._preview.blockers.append(f"{hop.version}: CRD {name} would be deleted, {lost}. {advice}")

    def _check(self, hop: Contents, live: Object, crd: Object) -> None:
        outcome = Outcome(CrdCheckResult())
        try:
            check_upgrade(replace(self._ctx, outcome=outcome), live, crd, self._safety)
        except BringupError as error:
            if error.reason not in REFUSALS:
                raise
            self._add_refusal(hop, live, error)
        finally:
            self._preview.not_checked += outcome.unverified
            for sentence in outcome.preview.crd_changes:
                self._say(hop, sentence)

    def _add_refusal(self, hop: Contents, live: Object, error: BringupError) -> None:
        """The check's own advice is for modules that write the CRD themselves."""
        preview, route = self._preview, self._route
        cause = error.cause if isinstance(error, UnsafeUpgradeError) else error.message.partition(". ")[0] + "."
        # The item's own check sees the first hop on OLM v0. On v1 it sees each, and names its CSV.
        about_crd = [blocker for blocker in preview.blockers if name_of(live) in blocker]
        is_reported = any(hop is route.hops[0] or hop.bundle.csv in blocker for blocker in about_crd)
        if cause in self._said:
            return
        self._said.add(cause)
        if is_reported:
            return
        if not isinstance(error, UnsafeUpgradeError):
            is_later = error.reason is Reason.STORED_VERSION_IN_USE and hop is not route.hops[0]
            unless = " That holds unless an earlier hop migrates them." if is_later else ""
            preview.blockers.append(f"{hop.version}: {cause}{unless}")
        elif route.is_guarded:
            advice = f"Migrate those objects first, or {OVERRIDE}."
            preview.blockers.append(f"{hop.version}: {cause} {advice}")
        else:
            preview.notices.append(f"{hop.version}: {cause} Nothing stops that, since OLM upgrades without asking.")

    def _say(self, hop: Contents, sentence: str) -> None:
        if sentence not in self._said:
            self._said.add(sentence)
            # The item's own check may have said it already, without the version.
            others = [each for each in self._preview.crd_changes if each != sentence]
            self._preview.crd_changes = [*others, f"{hop.version}: {sentence}"]
