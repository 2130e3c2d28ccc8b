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
    skip_range: str = ""
    requires: Mapping[str, str] = field(default_factory=dict)  # Package to version range.
    image: str = ""
    pod_delay: float | None = None
    spec_schema: Object = field(default_factory=ANYTHING.copy)
    example_spec: Object = field(default_factory=lambda: {"size": 1})
    annotations: Mapping[str, str] = field(default_factory=dict)  # Further annotations of the CSV.
    min_kube_version: str = ""
    objects: Sequence[Object] = ()  # Further manifests in the bundle.
    bundle_image: str = ""  # Makes OLM unpack the bundle with a Job, which no sandbox can finish.
    deprecated: str = ""

    @property
    def group(self) -> str:
        return f"{self.package}.example.com"

    @property
    def plural(self) -> str:
        return f"{self.kind.lower()}s"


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
    }
    needs = [{"type": "olm.package", "value": {"packageName": p, "version": v}} for p, v in sample.requires.items()]
    files = {
        "manifests/objects.yaml": [_csv(sample), _crd(sample), *sample.objects],
        "metadata/annotations.yaml": [{"annotations": _present(annotations)}],
        "metadata/dependencies.yaml": [{"dependencies": needs}],
    }
    for name, documents in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(yaml.safe_dump_all(documents))


def _crd(sample: Sample) -> Object:
    schema = {"type": "object", "properties": {"spec": sample.spec_schema, "status": ANYTHING}}
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{sample.plural}.{sample.group}"},
        "spec": {
            "group": sample.group,
            "scope": "Namespaced",
            "names": {"kind": sample.kind, "plural": sample.plural},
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
    annotations = {
        "alm-examples": json.dumps([example]),
        "operatorframework.io/suggested-namespace": sample.suggested_namespace,
        "olm.skipRange": sample.skip_range,
        **sample.annotations,
    }
    rules = [{"apiGroups": [sample.group], "resources": [sample.plural], "verbs": ["get", "list", "watch"]}]
    install = {
        "deployments": [_deployment(sample)],
        "permissions": [{"serviceAccountName": sample.package, "rules": rules}],
    }
    owned = {"name": f"{sample.plural}.{sample.group}", "kind": sample.kind, "version": "v1"}
    return {
        "apiVersion": "operators.coreos.com/v1alpha1",
        "kind": "ClusterServiceVersion",
        "metadata": {"name": f"{sample.package}.v{sample.version}", "annotations": _present(annotations)},
        "spec": {
            "displayName": sample.package,
            "version": sample.version,
            **_present({"replaces": sample.replaces and f"{sample.package}.v{sample.replaces}"}),
            **_present({"minKubeVersion": sample.min_kube_version}),
            "installModes": [{"type": mode, "supported": mode in sample.install_modes} for mode in INSTALL_MODES],
            "customresourcedefinitions": {"owned": [owned]},
            "install": {"strategy": "deployment", "spec": install},
        },
    }


def _deployment(sample: Sample) -> Object:
    labels = {"app": sample.package}
    delay = {} if sample.pod_delay is None else {node.DELAY: str(sample.pod_delay)}
    image = sample.image or f"example.com/{sample.package}:{sample.version}"
    template = {
        "metadata": {"labels": labels, "annotations": delay},
        "spec": {"serviceAccountName": sample.package, "containers": [{"name": "operator", "image": image}]},
    }
    return {"name": sample.package, "spec": {"replicas": 1, "selector": {"matchLabels": labels}, "template": template}}


def _present(values: Mapping[str, str]) -> dict[str, str]:
    return {key: value for key, value in values.items() if value}
