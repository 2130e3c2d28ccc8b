"""Whether OLM's own controllers run. While one does not, its objects only stay as they are, with no error."""

from __future__ import annotations

from dataclasses import replace

from ...._base.errors import Reason
from ...._base.kinds import DEPLOYMENT
from ...._base.objects import Ref, dig
from ...._base.snapshot import View
from ...._core.rules import workloads
from ...._core.rules.status import Verdict, failed
from .csv import MAY_HEAL_SECONDS

OLM_NAMESPACES = ("openshift-operator-lifecycle-manager", "olm")
CONTROLLERS = "app in (catalog-operator,olm-operator)"


def controller_down(view: View, grace: float) -> Verdict | None:
    for namespace in OLM_NAMESPACES:
        for deployment in view.peek(DEPLOYMENT, namespace, CONTROLLERS) or []:
            ref = Ref.of(deployment)
            if dig(deployment, "spec", "replicas") == 0:
                message = f"OLM is not running: {ref} is scaled to 0. Scale it up."
                return failed(ref, Reason.RESOURCE_FAILED, message, MAY_HEAL_SECONDS)
            if not dig(deployment, "status", "availableReplicas"):
                rollout = workloads.deployment(deployment, view, grace)
                return replace(rollout, message=f"OLM is not running: {rollout.message}")
    return None
