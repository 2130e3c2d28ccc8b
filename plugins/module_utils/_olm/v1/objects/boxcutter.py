"""OLM v1's Boxcutter runtime, which installs without Helm. We refuse what would let it delete a CRD.

There a revision object owns the CRDs, and takes them with it whatever `helm.sh/resource-policy` says.
"""

from __future__ import annotations

from ...._base.errors import BringupError, Reason
from ...._base.kinds import CLUSTER_EXTENSION
from ...._core.context import Context
from ..extension import REVISION_KINDS

RUNS_BOXCUTTER = "This cluster's OLM v1 uses the Boxcutter runtime"


def uses_boxcutter(ctx: Context) -> bool:
    """The CRD of its revisions comes only with that runtime, and every user may read discovery."""
    kinds = [CLUSTER_EXTENSION._replace(kind=kind) for kind in REVISION_KINDS]
    return ctx.cached(uses_boxcutter, lambda: any(map(ctx.cluster.resource, kinds)))


def refuse_on_boxcutter(ctx: Context, action: str, advice: str) -> None:
    """Raise if the cluster has that runtime. `action` completes "cannot", such as "remove etcd"."""
    if uses_boxcutter(ctx):
        raise BringupError(
            Reason.UNSUPPORTED_ON_V1,
            f"Cannot {action}. {RUNS_BOXCUTTER}, which this collection cannot keep from deleting CRDs with all their "
            f"objects. {advice}",
        )
