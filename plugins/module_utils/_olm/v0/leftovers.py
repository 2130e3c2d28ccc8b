"""The objects of a bundle that OLM leaves on the cluster when its CSV goes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ..._base.errors import Reason, ignoring
from ..._base.findings import Code
from ..._base.kinds import CRD
from ..._base.objects import Object, Ref, dig, labels_of, merged
from ..._base.text import listing
from ..._core.context import Context
from ..._core.deleting.leftovers import keep
from ..._core.edit import edit
from ..._core.outcome import Outcome
from ..._core.results import Result
from .dependencies import with_label_back
from .install_plans.contents import contents_of, kind_in
from .install_plans.progress import CLUSTER_SCOPED
from .namespace_state import NamespaceState

WHY = "OLM does not remove a bundle's cluster-scoped objects. Delete it yourself if no other install uses it"


def list_cluster_scoped(ctx: Context, package: str, observed: NamespaceState) -> None:
    """Only the InstallPlans name them, and those go with the Subscription. CRDs have rules of their own."""
    planned = (each for install_plan in observed.install_plans for each in contents_of(install_plan, observed))
    names = {each.bundle.csv for each in planned if each.package == package}
    refs = {
        kind_in(step["resource"]).ref(step["resource"]["name"])
        for install_plan in observed.install_plans
        for step in dig(install_plan, "status", "plan", default=[])
        if step.get("resolving") in names and dig(step, "resource", "kind", default=CRD.kind) != CRD.kind
    }
    wanted = [ref for ref in sorted(refs) if (resource := ctx.cluster.resource(ref.type)) and not resource.namespaced]
    found = ctx.read_ahead(wanted, selector="olm.managed=true", metadata_only=True)
    if unread := [ref for ref in wanted if ref not in found]:
        ctx.outcome.add_unverified(Code.LEFTOVERS, f"Whether OLM leaves {listing(unread, 3)} could not be read.")
    for obj in filter(None, map(found.get, wanted)):
        # OLM does delete the roles and bindings that it has made from a CSV's permissions.
        if not (obj["kind"] in CLUSTER_SCOPED and "olm.owner.namespace" in labels_of(obj)):
            keep(ctx, Ref.of(obj), WHY)


def keep_findable(ctx: Context, crds: Sequence[Object], package: str, namespace: str, ours: Mapping[str, str]) -> None:
    """A later `purge` finds the CRDs by OLM's label or `ours`. OLM may have dropped both while the CSV was deleted."""
    aside = replace(ctx, outcome=Outcome(Result()))  # The CRD ends as it began, so this is no change to report.

    def labelled(live: Object) -> Object:
        return dict(merged(with_label_back(live, package, namespace), {"metadata": {"labels": ours}} if ours else {}))

    def label(crd: Object) -> None:
        with ignoring(Reason.FORBIDDEN, Reason.NOT_FOUND):
            edit(aside, Ref.of(crd), labelled, quiet=True)

    ctx.each(label, crds)
