"""An operator's Deployments: which they are, whether they are ready, and which version they run."""

from __future__ import annotations

from collections.abc import Sequence

from .._base.errors import BringupError, Reason
from .._base.kinds import CLUSTER_VERSION, DEPLOYMENT, POD, REPLICA_SET
from .._base.objects import Object, Ref, dig, labels_of
from .._base.snapshot import View
from .._base.text import listing
from .._core.context import Context
from .._core.options import DeploySpec
from .._core.rules import pods, workloads
from .._core.rules.criteria import Readiness
from .._core.rules.readiness import verdict_on
from .._core.rules.status import State, Verdict, failed, waiting
from .._kube.cluster import Cluster
from .rules import inventory
from .rules.images import mismatches

OLD_POD_SECONDS = 20


def deployments_of(spec: DeploySpec, view: View) -> list[Ref]:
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


def run_info(spec: DeploySpec, ctx: Context) -> None:
    ctx.outcome.facts.update(_identity(ctx), kubernetes_version=ctx.cluster.version().removeprefix("v"))
    with ctx.view() as view:
        asked = bool(spec.name or spec.deployments or spec.namespace)
        rows = [_row(ref, spec, view) for ref in deployments_of(spec, view)] if asked else []
    matching = bool(rows) and not any(row["mismatches"] for row in rows)
    ctx.outcome.facts.update(
        installed=any(row["exists"] for row in rows),
        ready=bool(rows) and all(row["ready"] for row in rows),
        version_matches=matching if spec.version else None,
        deployments=rows,
    )


def _identity(ctx: Context) -> Object:
    """Neither is readable with namespaced permissions alone, which must not fail the task."""
    found: Object = {
        "openshift": bool(ctx.cluster.resource(CLUSTER_VERSION)),
        "openshift_version": None,
        "cluster_uid": None,
    }
    for fact, read in (("openshift_version", _openshift_version), ("cluster_uid", Cluster.uid)):
        try:
            found[fact] = read(ctx.cluster)
        except BringupError as error:
            if error.reason is not Reason.FORBIDDEN:
                raise
            ctx.outcome.unchecked(f"`{fact}` is unknown. {error.message}")
    return found


def _openshift_version(cluster: Cluster) -> str | None:
    """The last one that was fully rolled out; during the first install, the one on its way."""
    status = dig(cluster.get(CLUSTER_VERSION.ref("version")), "status", default={})
    completed = [entry["version"] for entry in status.get("history") or [] if entry.get("state") == "Completed"]
    return str(completed[0]) if completed else dig(status, "desired", "version") or None


def _row(ref: Ref, spec: DeploySpec, view: View) -> Object:
    obj = view.get(ref)
    verdict = verdict_on(obj, view, Readiness()) if obj else waiting(ref, f"{ref} does not exist.")
    running: Sequence[Object] = current_pods(obj, view) if obj else []
    wrong = list(mismatches(obj, running, spec.version, spec.container)) if obj else [f"{ref} does not exist"]
    if obj and not running and dig(obj, "spec", "replicas"):
        wrong.append(f"{ref} has no pod")
    return {
        "name": ref.name,
        "namespace": ref.namespace,
        "exists": obj is not None,
        "ready": verdict.state is State.READY,
        "reason": verdict.reason and verdict.reason.value,
        "msg": verdict.message,
        "version": labels_of(obj).get("version") if obj else None,
        "images": sorted({container["image"] for pod in running for container in pod["spec"]["containers"]}),
        "mismatches": wrong if spec.version else [],
    }
