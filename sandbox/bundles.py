"""Render folders of OLM bundles as a file-based catalog whose bundles need no image."""

from __future__ import annotations

import base64
import itertools
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from plugins.module_utils._manifests.loader import load_documents

from .api import Object
from .errors import SandboxError

PREFIX = "operators.operatorframework.io.bundle."
IMAGE = "sandbox.bringup.operators/bundle-image"
DEPRECATED = "sandbox.bringup.operators/deprecated"


@dataclass(frozen=True)
class Bundle:
    annotations: dict[str, str]
    dependencies: list[Object]
    objects: list[Object]
    csv: Object

    @property
    def package(self) -> str:
        return self.annotations[PREFIX + "package.v1"]

    @property
    def name(self) -> str:
        return str(self.csv["metadata"]["name"])

    @property
    def channels(self) -> list[str]:
        return [channel.strip() for channel in self.annotations[PREFIX + "channels.v1"].split(",")]


def render(root: Path) -> list[Object]:
    """The catalog's entries for ROOT/<package>/<version>/."""
    bundles = [_read(manifests.parent) for manifests in root.glob("*/*/manifests")]
    if not bundles:
        raise SandboxError(f"{root} holds no bundles. They belong in {root}/<package>/<version>/manifests.")
    bundles.sort(key=lambda b: (b.package, [int(n) for n in re.findall(r"\d+", b.csv["spec"]["version"])], b.name))
    return [entry for _, same in itertools.groupby(bundles, lambda b: b.package) for entry in _package(list(same))]


def _read(folder: Path) -> Bundle:
    objects = [obj for path in sorted((folder / "manifests").iterdir()) for obj in _documents(path)]
    metadata = {
        k: v for path in sorted(folder.glob("metadata/*.y*ml")) for doc in _documents(path) for k, v in doc.items()
    }
    csvs = [obj for obj in objects if obj.get("kind") == "ClusterServiceVersion"]
    if len(csvs) != 1 or "annotations" not in metadata:
        raise SandboxError(f"{folder} is no bundle: it needs one ClusterServiceVersion and metadata/annotations.yaml.")
    annotations = {key: str(value) for key, value in metadata["annotations"].items() if value is not None}
    return Bundle(annotations, metadata.get("dependencies") or [], objects, csvs[0])


def _documents(path: Path) -> list[Object]:
    return [document.value for document in load_documents(path.read_bytes(), str(path))]


def _package(bundles: list[Bundle]) -> Iterator[Object]:
    package = bundles[0].package
    defaults = [default for b in bundles if (default := b.annotations.get(PREFIX + "channel.default.v1"))]
    yield {"schema": "olm.package", "name": package, "defaultChannel": (defaults or bundles[-1].channels)[-1]}
    for channel in sorted({channel for bundle in bundles for channel in bundle.channels}):
        entries = _entries([bundle for bundle in bundles if channel in bundle.channels])
        yield {"schema": "olm.channel", "package": package, "name": channel, "entries": entries}
    for bundle in bundles:
        image = bundle.annotations.get(IMAGE, "")
        yield {
            "schema": "olm.bundle",
            "package": package,
            "name": bundle.name,
            "image": image,
            "properties": list(_properties(bundle)),
        }
    notices = [
        {"reference": {"schema": "olm.bundle", "name": bundle.name}, "message": bundle.annotations[DEPRECATED]}
        for bundle in bundles
        if DEPRECATED in bundle.annotations
    ]
    if notices:
        yield {"schema": "olm.deprecations", "package": package, "entries": notices}


def _entries(bundles: list[Bundle]) -> list[Object]:
    entries = [
        {
            "name": bundle.name,
            "replaces": bundle.csv["spec"].get("replaces", ""),
            "skips": bundle.csv["spec"].get("skips", []),
            "skipRange": bundle.csv["metadata"].get("annotations", {}).get("olm.skipRange", ""),
        }
        for bundle in bundles
    ]
    # A channel may have one head only, so bundles that name no predecessor follow each other by version.
    superseded = {name for entry in entries for name in (entry["replaces"], *entry["skips"])}
    for older, newer in itertools.pairwise(entries):
        if older["name"] not in superseded and newer["name"] != older["replaces"]:
            newer["replaces"] = older["name"]
    return entries


def _properties(bundle: Bundle) -> Iterator[Object]:
    spec = bundle.csv["spec"]
    yield {"type": "olm.package", "value": {"packageName": bundle.package, "version": spec["version"]}}
    for role, kind in (("owned", "olm.gvk"), ("required", "olm.gvk.required")):
        crds = (spec.get("customresourcedefinitions") or {}).get(role) or []
        for group, name, version in sorted({(c["name"].partition(".")[2], c["kind"], c["version"]) for c in crds}):
            yield {"type": kind, "value": {"group": group, "kind": name, "version": version}}
    for dependency in bundle.dependencies:
        value = dependency["value"]
        if dependency["type"] == "olm.package":
            value = {"packageName": value["packageName"], "versionRange": value["version"]}
        yield {"type": f"{dependency['type']}.required", "value": value}
    for obj in bundle.objects:
        yield {"type": "olm.bundle.object", "value": {"data": base64.b64encode(json.dumps(obj).encode()).decode()}}
