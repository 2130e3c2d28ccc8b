"""The label and annotations by which Helm knows a release's objects. OLM v1 installs with Helm, and uses them too."""

from __future__ import annotations

from .objects import Object, annotations_of, labels_of, merged

MANAGED_BY = "app.kubernetes.io/managed-by"
BY_HELM = f"{MANAGED_BY}=Helm"  # A selector for the objects of all releases.
RELEASE_NAME = "meta.helm.sh/release-name"
RELEASE_NAMESPACE = "meta.helm.sh/release-namespace"
RESOURCE_POLICY = "helm.sh/resource-policy"


def release_of(obj: Object) -> str:
    """The release that Helm takes the object to belong to, as namespace/name. Empty if there is none."""
    annotations = annotations_of(obj)
    name = annotations.get(RELEASE_NAME)
    return f"{annotations.get(RELEASE_NAMESPACE, '')}/{name}" if name else ""


def belongs_to(obj: Object, name: str, namespace: str) -> bool:
    return release_of(obj) == f"{namespace}/{name}" and labels_of(obj).get(MANAGED_BY) == "Helm"


def with_release(obj: Object, name: str, namespace: str) -> Object:
    """With the label and the annotations that Helm adds to each object."""
    marks = {"labels": {MANAGED_BY: "Helm"}, "annotations": {RELEASE_NAME: name, RELEASE_NAMESPACE: namespace}}
    return dict(merged(obj, {"metadata": marks}))
