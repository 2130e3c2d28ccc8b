"""Puts the CRDs of each hop through the upgrade check, against the objects that exist now."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ..._base.errors import BringupError, Reason
from ..._base.findings import Code, Finding, Severity
from ..._base.kinds import CRD
from ..._base.objects import Object, Ref, name_of
from ..._base.text import counted, listing
from ..._core.context import Context
from ..._core.deleting.custom_resources import objects_of
from ..._core.options import CrdSafety
from ..._core.outcome import Outcome
from ..._core.preview import Preview
from ..._crd.changes.comparison import schema_changes, schema_findings
from ..._crd.results import CrdCheckResult
from ..._crd.schema.shape import as_v1
from ..._crd.upgrade import RefusedUpgradeError, UnsafeUpgradeError, check_upgrade
from ..bundle_crds import OVERRIDE
from ..resolver.graphs import V1Graph
from ..v0.install_plans.contents import with_conversion_webhook
from ..v1.objects.crds import advice_on_dropping
from .contents import Contents, RouteContents


class CrdPreview:
    """Says each thing once, for the first hop that brings it."""

    def __init__(
        self, preview: Preview, route: RouteContents, safety: CrdSafety, refused: Sequence[BringupError], ctx: Context
    ) -> None:
        """`refused` is what the item's own check has raised."""
        self._refused = refused
        self._preview, self._route, self._safety, self._ctx = preview, route, safety, ctx
        self._said: set[str] = set()
        self._written: dict[str, Object] = {}  # Each CRD as the hops so far leave it.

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
                    self._preview.not_checked(
                        Code.CRDS, f"CRD {name} of {hop.version} was not checked. {error.message}"
                    )
            previous = hop.crd_names if hop.description else previous
        if unknown := [hop.version for hop in self._route.hops if hop.manifests is None]:
            # The check can refuse only a change to a CRD that exists.
            refs = {CRD.ref(name) for hop in self._route.hops for name in hop.crd_names}
            can_block = not self._safety.allow_data_loss and (running or any(map(self._exists, refs)))
            text = f"The CRDs of {listing(unknown)} are known only once OLM has unpacked them."
            self._preview.not_checked(Code.CRDS if can_block else Code.AFTER_CHANGES, text)
        elif self._route.hops:
            self._preview.answers.add((Code.CRDS, self._route.package))

    def _exists(self, crd: Ref) -> bool:
        with self._ctx.snapshot() as snapshot:
            return snapshot.find_if_allowed(CRD, name=crd.name) != []

    def _add_crd(self, hop: Contents, name: str) -> None:
        live = self._ctx.cluster.get(CRD.ref(name))
        if live is None:
            self._say(hop, name, f"CRD {name} is new.")
        for crd in (as_v1(crd) for crd in hop.crds if name_of(crd) == name):
            is_refused = live and not self._check(hop, live, with_conversion_webhook(crd, hop.csv or {}))
            if (before := self._written.get(name, live)) and not is_refused:
                self._add_stricter_check(hop, before, crd)
            self._written[name] = crd

    def _add_stricter_check(self, hop: Contents, before: Object, crd: Object) -> None:
        """Where the catalog lacks the manifests, a run leaves the check to OLM v1, which looks at no object."""
        if self._route.olm is not V1Graph or not hop.is_from_image or self._safety.allow_data_loss:
            return
        versions = [each for each in schema_changes(before, crd, migrating=False) if each.source == each.target]
        if changes := [change for each in versions for change in schema_findings(each)]:
            text = (
                f"OLM's own check refuses the new CRD {name_of(crd)}, although no object would be harmed: "
                f"{listing(changes)}. To switch that check off, set `allow_data_loss: true`."
            )
            self._block(hop, name_of(crd), text)

    def _add_dropped(self, hop: Contents, name: str) -> None:
        """Without manifests in the catalog a run deletes nothing, since a CSV need not list all of its CRDs."""
        final = self._route.hops[-1]
        is_deleted = self._route.deletes_dropped_crds and hop.manifests and not hop.is_from_image
        if not is_deleted or name in final.crd_names:
            self._say(hop, name, f"CRD {name} is no longer part of the operator. It stays, with its objects.")
            return
        live = self._ctx.cluster.get(CRD.ref(name))
        refs = list(map(Ref.of, objects_of(self._ctx, live))) if live else []
        objects = f"with its {counted(len(refs), 'object')}: {listing(refs)}" if refs else "and has no objects"
        fate = "is deleted" if self._safety.purge or not refs else "is no longer part of the operator. It stays"
        self._say(hop, name, f"CRD {name} {fate}, {objects}.")
        if refs and (advice := advice_on_dropping(self._ctx, self._safety)):
            self._block(hop, name, f"CRD {name} is dropped, {objects}. {advice}")

    def _check(self, hop: Contents, live: Object, crd: Object) -> bool:
        """Whether it passes."""
        outcome = Outcome(CrdCheckResult())
        try:
            check_upgrade(replace(self._ctx, outcome=outcome), live, crd, self._safety)
        except RefusedUpgradeError as error:
            if error.reason is Reason.WEBHOOK_UNREACHABLE:
                raise
            self._add_refusal(hop, name_of(live), error)
            return False
        finally:
            self._preview.findings += outcome.not_checked
            for finding in outcome.preview.findings:
                self._say(hop, name_of(live), finding.text)
        return True

    def _add_refusal(self, hop: Contents, name: str, error: RefusedUpgradeError) -> None:
        """The check's own advice is for modules that write the CRD themselves."""
        cause, route = error.cause, self._route
        if cause in self._said:
            return
        self._said.add(cause)
        if not isinstance(error, UnsafeUpgradeError):
            is_later = error.reason is Reason.STORED_VERSION_IN_USE and hop is not route.hops[0]
            self._block(hop, name, cause + (" That holds unless an earlier hop migrates them." if is_later else ""))
        elif route.is_guarded:
            self._block(hop, name, f"{cause} Migrate those objects first, or {OVERRIDE}.")
        else:
            text = f"{cause} Nothing stops that, since OLM upgrades without asking."
            self._preview.add(Severity.NOTICE, Code.CRDS, text, ref=CRD.ref(name), hop=hop.version)

    def _block(self, hop: Contents, name: str, text: str) -> None:
        """Unless the item's own check has refused this hop's CRD. On OLM v0 that sees only the first hop."""
        ref, first = CRD.ref(name), self._route.hops[0].version
        if not any(each.ref == ref and (each.hop or first) == hop.version for each in self._refused):
            self._preview.add(Severity.BLOCKER, Code.CRDS, text, ref=ref, hop=hop.version)

    def _say(self, hop: Contents, name: str, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            finding = Finding(Code.CRDS, Severity.CHANGE, text, CRD.ref(name))
            # The item's own check may have found it already, without the hop.
            others = [each for each in self._preview.findings if each != finding]
            self._preview.findings = [*others, finding._replace(hop=hop.version)]
