"""Generate operator bundles from short descriptions."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from . import bundles, node
from .api import Object

DESCRIPTIONS = Path(__file__).with_name("samples.yml")
INSTALL_MODES = ("OwnNamespace", "SingleNamespace", "MultiNamespace", "AllNamespaces")
ANYTHING = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}


@dataclass(frozen=True)
class Sample:
    """One version of an operator. In a description, a key beside `versions` holds for all of them."""

    package: str
    version: str
    kind: str = "Widget"
    channels: Sequence[str] = ("stable",)
    default_channel: str = "stable"
    install_modes: Sequence[str] = INSTALL_MODES
    suggested_namespace: str = ""
    replaces: str = ""  # A version; the one listed before, unless given.
    skips: Sequence[str] = ()  # Versions.
    skip_range: str = ""
    requires: Mapping[str, str] = field(default_factory=dict)  # Package to version range.
    required_crds: Sequence[Object] = ()  # Each has a name, a kind and a version, as in the CSV.
    more_kinds: Sequence[str] = ()  # Further CRDs. A later version that leaves one out drops it.
    cluster_rules: Sequence[Object] = ()  # The RBAC rules of its clusterPermissions.
    webhook: bool = False  # A validating webhook for `kind`. Nothing serves it, so its failurePolicy is Ignore.
    api_service: bool = False  # An owned APIService. Nothing serves it, so do not let OLM v0 install it.
    image: str = ""
    selector: Mapping[str, str] = field(default_factory=dict)  # Further labels of the pods and their selector.
    pod_delay: float | None = None
    spec_schema: Object = field(default_factory=ANYTHING.copy)
    example_spec: Object = field(default_factory=lambda: {"size": 1})
    annotations: Mapping[str, str] = field(default_factory=dict)  # Further annotations of the CSV.
    min_kube_version: str = ""
    max_openshift_version: str = ""
    objects: Sequence[Object] = ()  # Further manifests in the bundle.
    bundle_image: str = ""  # An image that neither OLM can unpack.
    deprecated: str = ""  # The notice for this version.
    deprecated_package: str = ""
    deprecated_channels: Mapping[str, str] = field(default_factory=dict)  # Channel to notice.

    @property
    def group(self) -> str:
        return f"{self.package}.example.com"

    @property
    def kinds(self) -> list[str]:
        return [self.kind, *self.more_kinds]


def generate(descriptions: Iterable[Object], root: Path) -> None:
    """Write ROOT/<package>/<version>/ for every version described."""
    for description in descriptions:
        shared = {key: value for key, value in description.items() if key != "versions"}
        previous = ""
        for version in description["versions"]:
            sample = Sample(**{**shared, "replaces": previous, **version})
            _write(sample, root / sample.package / sample.version)
            previous = sample.version


def _write(sample: Sample, folder: Path) -> None:
    annotations = {
        bundles.PREFIX + "package.v1": sample.package,
        bundles.PREFIX + "channels.v1": ",".join(sample.channels),
        bundles.PREFIX + "channel.default.v1": sample.default_channel,
        bundles.IMAGE: sample.bundle_image,
        bundles.DEPRECATED: sample.deprecated,
        bundles.DEPRECATED_PACKAGE: sample.deprecated_package,
        **{bundles.DEPRECATED_CHANNEL + channel: notice for channel, notice in sample.deprecated_channels.items()},
    }
    needs = [{"type": "olm.package", "value": {"packageName": p, "version": v}} for p, v in sample.requires.items()]
    files = {
        "manifests/objects.yaml": [_csv(sample), *(_crd(sample, kind) for kind in sample.kinds), *sample.objects],
        "metadata/annotations.yaml": [{"annotations": _present(annotations)}],
        "metadata/dependencies.yaml": [{"dependencies": needs}],
    }
    for name, documents in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(yaml.safe_dump_all(documents))


def _crd(sample: Sample, kind: str) -> Object:
    schema = {"type": "object", "properties": {"spec": sample.spec_schema, "status": ANYTHING}}
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{_plural(kind)}.{sample.group}"},
        "spec": {
            "group": sample.group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": _plural(kind)},
            "versions": [{**version, "subresources": {"status": {}}}],
        },
    }


def _csv(sample: Sample) -> Object:
    example = {
        "apiVersion": f"{sample.group}/v1",
        "kind": sample.kind,
        "metadata": {"name": "example"},
        "spec": sample.example_spec,
    }
    limit = [{"type": "olm.maxOpenShiftVersion", "value": sample.max_openshift_version}]
    annotations = {
        "alm-examples": json.dumps([example]),
        "operatorframework.io/suggested-namespace": sample.suggested_namespace,
        "olm.skipRange": sample.skip_range,
        "olm.properties": sample.max_openshift_version and json.dumps(limit),
        **sample.annotations,
    }
    owned = [{"name": f"{_plural(kind)}.{sample.group}", "kind": kind, "version": "v1"} for kind in sample.kinds]
    optional = {
        "replaces": sample.replaces and f"{sample.package}.v{sample.replaces}",
        "skips": [f"{sample.package}.v{version}" for version in sample.skips],
        "minKubeVersion": sample.min_kube_version,
        "webhookdefinitions": sample.webhook and [_webhook(sample)],
        "apiservicedefinitions": sample.api_service and {"owned": [_api_service(sample)]},
    }
    return {
        "apiVersion": "operators.coreos.com/v1alpha1",
        "kind": "ClusterServiceVersion",
        "metadata": {"name": f"{sample.package}.v{sample.version}", "annotations": _present(annotations)},
        "spec": {
            "displayName": sample.package,
            "version": sample.version,
            **_present(optional),
            "installModes": [{"type": mode, "supported": mode in sample.install_modes} for mode in INSTALL_MODES],
            "customresourcedefinitions": _present({"owned": owned, "required": list(sample.required_crds)}),
            "install": {"strategy": "deployment", "spec": _install(sample)},
        },
    }


def _install(sample: Sample) -> Object:
    plurals = [_plural(kind) for kind in sample.kinds]
    rules = [{"apiGroups": [sample.group], "resources": plurals, "verbs": ["get", "list", "watch"]}]
    install = {
        "deployments": [_deployment(sample)],
        "permissions": [{"serviceAccountName": sample.package, "rules": rules}],
    }
    if sample.cluster_rules:
        install["clusterPermissions"] = [{"serviceAccountName": sample.package, "rules": list(sample.cluster_rules)}]
    return install


def _webhook(sample: Sample) -> Object:
    rule = {
        "apiGroups": [sample.group],
        "apiVersions": ["v1"],
        "resources": [_plural(sample.kind)],
        "operations": ["CREATE", "UPDATE"],
    }
    return {
        "type": "ValidatingAdmissionWebhook",
        "generateName": f"validate.{sample.group}",
        "deploymentName": sample.package,
        "containerPort": 443,
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "failurePolicy": "Ignore",
        "rules": [rule],
    }


def _api_service(sample: Sample) -> Object:
    return {
        "group": f"metrics.{sample.group}",
        "version": "v1",
        "kind": "Reading",
        "name": "readings",
        "deploymentName": sample.package,
    }


def _deployment(sample: Sample) -> Object:
    labels = {"app": sample.package, **sample.selector}
    delay = {} if sample.pod_delay is None else {node.DELAY: str(sample.pod_delay)}
    image = sample.image or f"example.com/{sample.package}:{sample.version}"
    template = {
        "metadata": {"labels": labels, "annotations": delay},
        "spec": {"serviceAccountName": sample.package, "containers": [{"name": "operator", "image": image}]},
    }
    return {"name": sample.package, "spec": {"replicas": 1, "selector": {"matchLabels": labels}, "template": template}}


def _plural(kind: str) -> str:
    return f"{kind.lower()}s"


def _present(values: Mapping[str, object]) -> Object:
    return {key: value for key, value in values.items() if value}
