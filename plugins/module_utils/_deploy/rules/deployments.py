"""An operator's Deployments: which they are, and which version they run."""

from __future__ import annotations

from ..._base.errors import Reason
from ..._base.kinds import DEPLOYMENT, POD, REPLICA_SET
from ..._base.objects import Object, Ref, dig
from ..._base.snapshot import ClusterSnapshot
from ..._base.text import listing
from ..._core.rules import pods, workloads
from ..._core.rules.status import Status, failed
from ..options import DeployInfoOptions, DeployOptions
from . import inventory
from .images import mismatches

OLD_POD_SECONDS = 20


def deployments_of(options: DeployOptions | DeployInfoOptions, snapshot: ClusterSnapshot) -> list[Ref]:
    """The Deployments in `deployments`, else those in the inventory. Without a `name`, all in the namespace."""
    stored = snapshot.get(inventory.ref_for(options.name, options.namespace)) if options.name else None
    listed = inventory.listed_in(stored)
    own = [ref for ref in listed if ref.type == DEPLOYMENT]
    if options.deployments:
        return [
            next((ref for ref in own if ref.name == name), DEPLOYMENT.ref(name, options.namespace))
            for name in options.deployments
        ]
    return own if options.name else list(map(Ref.of, snapshot.find(DEPLOYMENT, options.namespace)))


def current_pods(deployment: Object, snapshot: ClusterSnapshot) -> list[Object]:
    replica_sets = [
        found for found in workloads.owned(snapshot, REPLICA_SET, deployment) if dig(found, "status", "replicas")
    ]
    return [
        pod
        for replica_set in replica_sets
        for pod in workloads.owned(snapshot, POD, replica_set)
        if pods.is_current(pod)
    ]


def version_status(obj: Object, snapshot: ClusterSnapshot, version: str, container: str) -> Status | None:
    if not version or not DEPLOYMENT.matches(obj):
        return None
    found = list(mismatches(obj, current_pods(obj, snapshot), version, container))
    message = f"{Ref.of(obj)} does not run version {version}: {listing(found, 5)}. Check what else changes its image."
    return failed(Ref.of(obj), Reason.VERSION_MISMATCH, message, OLD_POD_SECONDS) if found else None
