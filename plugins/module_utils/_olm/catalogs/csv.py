"""Reads a ClusterServiceVersion: its package, version, CRDs, dependencies and Deployments."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import Any

from ..._base.kinds import DEPLOYMENT
from ..._base.objects import Kind, Object, annotations_of, dig, labels_of, name_of, namespace_of
from ..._base.snapshot import ClusterSnapshot
from ..._base.versions import sort_key
from .packages import Bundle

COPIED_FROM = "olm.copiedFrom"
NOT_COPIED = f"!{COPIED_FROM}"
OF_A_CSV = "olm.owner"  # The label on what OLM has made for one.
PROPERTIES = "operatorframework.io/properties"


def parse_json(text: object) -> Any:
    """JSON that OLM keeps in a string, such as an annotation. None if it is not JSON."""
    try:
        return json.loads(text) if isinstance(text, str) else None
    except ValueError:
        return None


def properties(text: object, kind: str) -> list[Object]:
    return [p["value"] for p in dig(parse_json(text), "properties", default=[]) if p.get("type") == kind]


def package_of(csv: Object) -> str:
    """The CSV's package, from OLM's annotation or label. A CSV's name need not start with its package's."""
    if name := dig(properties(annotations_of(csv).get(PROPERTIES), "olm.package"), 0, "packageName"):
        return str(name)
    prefix, suffix = "operators.coreos.com/", f".{namespace_of(csv)}"
    return next(
        (key[len(prefix) : -len(suffix)] for key in labels_of(csv) if key.startswith(prefix) and key.endswith(suffix)),
        "",
    )


def crds_of(csv: Object, role: str) -> set[str]:
    """The names of the CRDs that a CSV has as `owned` or `required`."""
    return crds_in_spec(csv.get("spec"), role)


def crds_in_spec(spec: Object | None, role: str) -> set[str]:
    """The same from a CSV's spec, or from what a catalog has of it."""
    return {crd["name"] for crd in dig(spec, "customresourcedefinitions", role, default=[])}


def owned_kinds(csv: Object) -> set[Kind]:
    """The kinds of a CSV's own custom resources, each in one version."""
    owned = {crd["name"]: crd for crd in dig(csv, "spec", "customresourcedefinitions", "owned", default=[])}
    return {Kind(f"{name.partition('.')[2]}/{crd['version']}", crd["kind"]) for name, crd in owned.items()}


def has_dependencies(csv: Object) -> bool:
    return bool(crds_of(csv, "required") or properties(annotations_of(csv).get(PROPERTIES), "olm.package.required"))


def requires(csv: Object, other: Object) -> bool:
    """Whether `csv` depends on the other's package, or on one of its APIs."""
    packages = {
        need.get("packageName") for need in properties(annotations_of(csv).get(PROPERTIES), "olm.package.required")
    }
    by_package = bool(packages) and package_of(other) in packages
    return csv is not other and (by_package or bool(crds_of(csv, "required") & crds_of(other, "owned")))


def bundle_of(csv: Object) -> Bundle:
    return Bundle(name_of(csv), dig(csv, "spec", "version", default=""))


def newest(csvs: Iterable[Object]) -> Object | None:
    """Of one package's CSVs, the one that no other replaces."""
    csvs = list(csvs)
    replaced = {dig(csv, "spec", "replaces") for csv in csvs}
    return max(csvs, key=lambda csv: (name_of(csv) not in replaced, sort_key(bundle_of(csv).version)), default=None)


def deployment_names(csv: Object) -> set[str]:
    return {entry["name"] for entry in dig(csv, "spec", "install", "spec", "deployments", default=[])}


def deployments_of(csv: Object, snapshot: ClusterSnapshot) -> list[Object]:
    names = deployment_names(csv)
    return [d for d in snapshot.find_if_allowed(DEPLOYMENT, namespace_of(csv), OF_A_CSV) or [] if name_of(d) in names]


def crds_of_heads(packages: Iterable[Object]) -> set[str]:
    """The CRDs that these PackageManifests own. The package server describes only the head of each channel."""
    channels = [channel for package in packages for channel in dig(package, "status", "channels", default=[])]
    return {name for channel in channels for name in crds_in_spec(channel.get("currentCSVDesc"), "owned")}
