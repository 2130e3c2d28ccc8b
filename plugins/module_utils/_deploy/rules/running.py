"""The version that an operator's Deployment runs, whatever is declared."""

from __future__ import annotations

from collections.abc import Sequence

from ..._base.objects import Object, dig, has_condition, labels_of, merged
from .images import Image, mismatches


def has_only_current_pods(deployment: Object) -> bool:
    """Whether its template says what its pods run."""
    status = deployment.get("status") or {}
    is_seen = status.get("observedGeneration") == dig(deployment, "metadata", "generation")
    return is_seen and status.get("updatedReplicas") == status.get("replicas")


def version_of_all(deployments: Sequence[tuple[Object, Sequence[Object]]], declared: str, container: str) -> str | None:
    """Of Deployments, each with its pods. While any is at another version, the declared one does not run."""
    versions = filter(None, (running_version(live, pods, declared, container) for live, pods in deployments))
    return min(versions, key=lambda version: (version == declared, version), default=None)


def running_version(deployment: Object, pods: Sequence[Object], declared: str, container: str) -> str | None:
    """Ready pods count before the template, since a rollout may be stuck. Among several, the oldest pod counts."""
    ready = [pod for pod in pods if has_condition(pod, "Ready")]
    oldest = min(ready, key=lambda pod: dig(pod, "metadata", "creationTimestamp", default=""), default=None)
    as_it_runs = merged(deployment, {"spec": {"template": {"spec": oldest["spec"]}}}) if oldest else deployment
    containers = dig(as_it_runs, "spec", "template", "spec", "containers", default=[])
    images = [Image.of(each.get("image", "")) for each in containers]
    label = labels_of(deployment).get("version", "")
    # An image with only a digest fits any tag, so there the label has to come first.
    candidates = [declared if ":" in declared else "", label, declared]
    candidates += [image.tag or image.digest or image.version for image in images]
    for version in filter(None, candidates):
        labelled = merged(as_it_runs, {"metadata": {"labels": {"version": version}}})
        if not any(mismatches(labelled, [], version, container)):
            return version
    return None
