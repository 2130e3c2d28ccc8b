"""Render folders of OLM bundles as a file-based catalog, as `opm render` does."""

from __future__ import annotations

import base64
import itertools
import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from plugins.module_utils._manifests.loader import load_documents

from .api import Object
from .errors import SandboxError

PREFIX = "operators.operatorframework.io.bundle."
IMAGE = "sandbox.bringup.operators/bundle-image"
DEPRECATED = "sandbox.bringup.operators/deprecated"
DEPRECATED_PACKAGE = "sandbox.bringup.operators/deprecated-package"
DEPRECATED_CHANNEL = "sandbox.bringup.operators/deprecated-channel."  # The channel's name follows.

# Older catalogs hold every manifest of a bundle. Newer ones hold a part of its CSV, without RBAC or webhooks.
Metadata = Literal["olm.bundle.object", "olm.csv.metadata"]


@dataclass(frozen=True)
class Bundle:
    folder: Path
    annotations: dict[str, str]
    dependencies: list[Object]
    properties: list[Object]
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


def named_image(bundle: Bundle) -> str:
    """The image that the bundle's annotation names. Without one, OLM v0 takes the manifests from the catalog."""
    return bundle.annotations.get(IMAGE, "")


def render(
    root: Path, metadata: Metadata = "olm.bundle.object", image: Callable[[Bundle], str] = named_image
) -> list[Object]:
    """The catalog's entries for ROOT/<package>/<version>/."""
    bundles = [read(manifests.parent) for manifests in root.glob("*/*/manifests")]
    if not bundles:
        raise SandboxError(f"{root} holds no bundles. They belong in {root}/<package>/<version>/manifests.")
    bundles.sort(key=lambda b: (b.package, [int(n) for n in re.findall(r"\d+", b.csv["spec"]["version"])], b.name))
    packages = [list(same) for _, same in itertools.groupby(bundles, lambda b: b.package)]
    return [entry for package in packages for entry in _package(package, metadata, image)]


def read(folder: Path) -> Bundle:
    objects = [obj for path in sorted((folder / "manifests").iterdir()) for obj in _documents(path)]
    metadata = {
        k: v for path in sorted(folder.glob("metadata/*.y*ml")) for doc in _documents(path) for k, v in doc.items()
    }
    csvs = [obj for obj in objects if obj.get("kind") == "ClusterServiceVersion"]
    if len(csvs) != 1 or "annotations" not in metadata:
        raise SandboxError(f"{folder} is no bundle: it needs one ClusterServiceVersion and metadata/annotations.yaml.")
    annotations = {key: str(value) for key, value in metadata["annotations"].items() if value is not None}
    declared = json.loads((csvs[0]["metadata"].get("annotations") or {}).get("olm.properties", "[]"))
    properties = [*declared, *(metadata.get("properties") or [])]
    return Bundle(folder, annotations, metadata.get("dependencies") or [], properties, objects, csvs[0])


def image_files(bundle: Bundle) -> dict[str, bytes]:
    """The files of its image. One with several manifests is split, since OLM v0 would read only the first."""
    files: dict[str, bytes] = {}
    for path in sorted(filter(Path.is_file, bundle.folder.glob("m*/*"))):
        name = path.relative_to(bundle.folder)
        if name.parent.name == "manifests" and len(objects := _documents(path)) > 1:
            files |= {f"manifests/{path.stem}-{n}.json": json.dumps(obj).encode() for n, obj in enumerate(objects)}
        elif name.parent.name in ("manifests", "metadata"):
            files[str(name)] = path.read_bytes()
    return files


def _documents(path: Path) -> list[Object]:
    return [document.value for document in load_documents(path.read_bytes(), str(path))]


def _package(bundles: list[Bundle], metadata: Metadata, image: Callable[[Bundle], str]) -> Iterator[Object]:
    package = bundles[0].package
    defaults = [default for b in bundles if (default := b.annotations.get(PREFIX + "channel.default.v1"))]
    yield {"schema": "olm.package", "name": package, "defaultChannel": (defaults or bundles[-1].channels)[-1]}
    for channel in sorted({channel for bundle in bundles for channel in bundle.channels}):
        entries = _entries([bundle for bundle in bundles if channel in bundle.channels])
        yield {"schema": "olm.channel", "package": package, "name": channel, "entries": entries}
    for bundle in bundles:
        yield {
            "schema": "olm.bundle",
            "package": package,
            "name": bundle.name,
            "image": image(bundle),
            "properties": [*_properties(bundle), *_metadata(bundle, metadata)],
        }
    if notices := list(_deprecations(bundles)):
        yield {"schema": "olm.deprecations", "package": package, "entries": notices}


def _deprecations(bundles: list[Bundle]) -> Iterator[Object]:
    of_any_bundle = {key: value for bundle in bundles for key, value in bundle.annotations.items()}
    for key, message in of_any_bundle.items():
        if key == DEPRECATED_PACKAGE:
            yield {"reference": {"schema": "olm.package"}, "message": message}
        elif key.startswith(DEPRECATED_CHANNEL):
            channel = key.removeprefix(DEPRECATED_CHANNEL)
            yield {"reference": {"schema": "olm.channel", "name": channel}, "message": message}
    for bundle in bundles:
        if message := bundle.annotations.get(DEPRECATED, ""):
            yield {"reference": {"schema": "olm.bundle", "name": bundle.name}, "message": message}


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
    return [_present(entry) for entry in entries]


def _properties(bundle: Bundle) -> Iterator[Object]:
    spec = bundle.csv["spec"]
    yield {"type": "olm.package", "value": {"packageName": bundle.package, "version": spec["version"]}}
    for role, kind in (("owned", "olm.gvk"), ("required", "olm.gvk.required")):
        crds = (spec.get("customresourcedefinitions") or {}).get(role) or []
        services = (spec.get("apiservicedefinitions") or {}).get(role) or []
        apis = {(crd["name"].partition(".")[2], crd["kind"], crd["version"]) for crd in crds}
        apis |= {(service["group"], service["kind"], service["version"]) for service in services}
        for group, name, version in sorted(apis):
            yield {"type": kind, "value": {"group": group, "kind": name, "version": version}}
    for dependency in bundle.dependencies:
        value = dependency["value"]
        if dependency["type"] == "olm.package":
            value = {"packageName": value["packageName"], "versionRange": value["version"]}
        yield {"type": f"{dependency['type']}.required", "value": value}
    yield from bundle.properties


def _metadata(bundle: Bundle, form: Metadata) -> list[Object]:
    if form == "olm.bundle.object":
        encoded = [base64.b64encode(json.dumps(obj).encode()).decode() for obj in bundle.objects]
        return [{"type": form, "value": {"data": data}} for data in encoded]
    spec = bundle.csv["spec"]
    copied = ("description", "displayName", "installModes", "keywords", "links", "maintainers", "maturity")
    value = {
        **_present({key: bundle.csv["metadata"].get(key) for key in ("annotations", "labels")}),
        **_present({key: spec.get(key) for key in (*copied, "minKubeVersion", "nativeAPIs")}),
        "apiServiceDefinitions": spec.get("apiservicedefinitions") or {},
        "crdDescriptions": spec.get("customresourcedefinitions") or {},
        "provider": spec.get("provider") or {},
    }
    return [{"type": form, "value": value}]


def _present(values: Object) -> Object:
    return {key: value for key, value in values.items() if value}
