"""Whether OLM's own controllers run. While one does not, its objects only stay as they are, with no error."""

from __future__ import annotations

from dataclasses import replace

from ...._base.errors import Reason
from ...._base.kinds import DEPLOYMENT
from ...._base.objects import Ref, dig
from ...._base.snapshot import ClusterSnapshot
from ...._core.rules import workloads
from ...._core.rules.status import Status, failed
from .grace_periods import MAY_HEAL_SECONDS

OLM_NAMESPACES = ("openshift-operator-lifecycle-manager", "olm")
CONTROLLERS = "app in (catalog-operator,olm-operator)"


def controller_down(snapshot: ClusterSnapshot, grace: float) -> Status | None:
    for namespace in OLM_NAMESPACES:
        for deployment in snapshot.find_if_allowed(DEPLOYMENT, namespace, CONTROLLERS) or []:
            ref = Ref.of(deployment)
            if dig(deployment, "spec", "replicas") == 0:
                message = f"OLM is not running: {ref} is scaled to 0. Scale it up."
                return failed(ref, Reason.RESOURCE_FAILED, message, MAY_HEAL_SECONDS)
            if not dig(deployment, "status", "availableReplicas"):
                rollout = workloads.deployment(deployment, snapshot, grace)
                return replace(rollout, message=f"OLM is not running: {rollout.message}")
    return None
