"""An operator's Deployments: which they are, and which version they run."""

from __future__ import annotations

from ..._base.errors import Reason
from ..._base.kinds import DEPLOYMENT, POD, REPLICA_SET
from ..._base.objects import Object, Ref, dig
from ..._base.snapshot import View
from ..._base.text import listing
from ..._core.rules import pods, workloads
from ..._core.rules.status import Verdict, failed
from ..options import DeployInfoOptions, DeployOptions
from . import inventory
from .images import mismatches

OLD_POD_SECONDS = 20


def deployments_of(spec: DeployOptions | DeployInfoOptions, view: View) -> list[Ref]:
    """The named ones, else those in the inventory. Only with no `name` at all is it the whole namespace's."""
    listed = inventory.listed_in(view.get(inventory.ref_for(spec.name, spec.namespace))) if spec.name else []
    own = [ref for ref in listed if ref.type == DEPLOYMENT]
    if spec.deployments:
        return [
            next((ref for ref in own if ref.name == name), DEPLOYMENT.ref(name, spec.namespace))
            for name in spec.deployments
        ]
    return own if spec.name else list(map(Ref.of, view.find(DEPLOYMENT, spec.namespace)))


def current_pods(deployment: Object, view: View) -> list[Object]:
    replica_sets = [
        found for found in workloads.owned(view, REPLICA_SET, deployment) if dig(found, "status", "replicas")
    ]
    return [
        pod for replica_set in replica_sets for pod in workloads.owned(view, POD, replica_set) if pods.is_current(pod)
    ]


def version_verdict(obj: Object, view: View, version: str, container: str) -> Verdict | None:
    if not version or not DEPLOYMENT.matches(obj):
        return None
    found = list(mismatches(obj, current_pods(obj, view), version, container))
    message = f"{Ref.of(obj)} does not run version {version}: {listing(found, 5)}. Check what else changes its image."
    return failed(Ref.of(obj), Reason.VERSION_MISMATCH, message, OLD_POD_SECONDS) if found else None
