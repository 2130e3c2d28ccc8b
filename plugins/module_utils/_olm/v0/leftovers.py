"""The objects of a bundle that OLM leaves on the cluster when its CSV goes."""

from __future__ import annotations

from collections.abc import Sequence

from ..._base.kinds import CRD
from ..._base.objects import Object, Ref, dig, labels_of, name_of
from ..._core.context import Context
from ..._core.deleting.leftovers import keep
from .install_plans.contents import kind_in
from .install_plans.progress import CLUSTER_SCOPED
from .namespace_state import NamespaceState

WHY = "OLM does not remove a bundle's cluster-scoped objects. Delete it yourself if no other install uses it"


def list_cluster_scoped(ctx: Context, csvs: Sequence[Object], observed: NamespaceState) -> None:
    """Only the InstallPlans name them, and those go with the Subscription. CRDs have rules of their own."""
    names = set(map(name_of, csvs))
    refs = {
        kind_in(step["resource"]).ref(step["resource"]["name"])
        for install_plan in observed.install_plans
        for step in dig(install_plan, "status", "plan", default=[])
        if step.get("resolving") in names and dig(step, "resource", "kind", default=CRD.kind) != CRD.kind
    }
    wanted = [ref for ref in sorted(refs) if (resource := ctx.cluster.resource(ref.type)) and not resource.namespaced]
    found = ctx.read_ahead(wanted, selector="olm.managed=true", metadata_only=True)
    for obj in filter(None, map(found.get, wanted)):
        # OLM does delete the roles and bindings that it has made from a CSV's permissions.
        if not (obj["kind"] in CLUSTER_SCOPED and "olm.owner.namespace" in labels_of(obj)):
            keep(ctx, Ref.of(obj), WHY)
