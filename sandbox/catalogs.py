"""Serve bundles to OLM v0 as a CatalogSource, and to OLM v1 as a ClusterCatalog."""

from __future__ import annotations

import json
import re
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path

from . import bundles, registry
from .api import Api, Object
from .catalog_pods import CATALOG_LABEL
from .errors import SandboxError
from .home import Home, free_ports, listening
from .tools import program

CATALOGS = "/apis/operators.coreos.com/v1alpha1/namespaces/olm/catalogsources"
PACKAGES = "/apis/packages.operators.coreos.com/v1/namespaces/olm/packagemanifests"
CLUSTER_CATALOGS = "/apis/olm.operatorframework.io/v1/clustercatalogs"


def running_apis(home: Home) -> list[str]:
    running = home.running()
    return [api for api, process in (("v0", "catalog-operator"), ("v1", "catalogd")) if process in running]


def publish(
    home: Home,
    name: str,
    root: Path,
    *,
    apis: Sequence[str] = (),
    by_image: bool = False,
    metadata: bundles.Metadata | None = None,
) -> list[str]:
    """Serve the bundles to `apis`, or else to each OLM that runs, and return the packages once they are served.

    With `by_image`, the catalog is an image as they are published today, and OLM v0 unpacks each bundle's image.
    Without it, the catalog holds the manifests and v0 gets a server's address, which is quicker. `metadata` overrides
    the form of an image.
    """
    metadata = metadata or ("olm.csv.metadata" if by_image else "olm.bundle.object")
    running = running_apis(home)
    if not running or set(apis) - set(running):
        raise SandboxError(f"No such OLM runs in {home.path}. `sandbox up` starts v0, and with --olm-v1 also v1.")
    packages = []
    if "v0" in (apis or running):
        packages = _publish_catalog_source(home, name, root, push(home, name, root, metadata)[0] if by_image else "")
    if "v1" in (apis or running):
        packages = publish_cluster_catalog(home, name, root, metadata)
    return packages


def push(
    home: Home,
    name: str,
    root: Path,
    metadata: bundles.Metadata = "olm.csv.metadata",
    more: Iterable[Object] = (),
    *,
    tag: str = "",
    bundle_tags: bool = False,
) -> tuple[str, list[str]]:
    """Put the bundles and their catalog into the registry alone. Returns the catalog's image and its packages.

    `more` are further entries of the catalog, whose bundles have no image. The catalog names each bundle's image by its
    digest, or with `bundle_tags` as `:vVERSION`, which a later push can move.
    """
    _check_name(name)

    def push_bundle(bundle: bundles.Bundle) -> str:
        if unpullable := bundles.named_image(bundle):
            return f"{registry.address(home)}/{unpullable}"
        version = f"v{bundle.csv['spec']['version']}".replace("+", "_") if bundle_tags else ""
        image = registry.push(
            home, f"bundles/{bundle.package}", bundles.image_files(bundle), bundle.annotations, version
        )
        return image if bundle_tags else registry.pull(home, image).by_digest

    packages: dict[str, list[Object]] = {}
    for entry in (*bundles.render(root, metadata, push_bundle), *more):
        packages.setdefault(entry.get("package") or entry["name"], []).append(entry)
    files = {f"configs/{package}/catalog.json": _json_lines(entries).encode() for package, entries in packages.items()}
    return registry.push(home, f"catalogs/{name}", files, {registry.CONFIGS_LABEL: "/configs"}, tag), list(packages)


def serve(home: Home, name: str, root: Path) -> tuple[str, dict[str, set[str]]]:
    """Start, or start anew, the gRPC server alone. Returns its address and each package's bundles."""
    _check_name(name)
    entries = bundles.render(root)
    process, folder = f"catalog-server-{name}", home.path / "catalogs" / name
    home.stop(process)
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "config").mkdir(parents=True)
    (folder / "cache").mkdir()
    (folder / "config" / "catalog.json").write_text(_json_lines(entries))
    (port,) = free_ports(1)
    home.start(process, [program("olmkit"), "catalog", folder / "config", folder / "cache", port])
    home.await_ready(process, lambda: listening(port))
    return f"127.0.0.1:{port}", _offered(entries)


def _offered(entries: list[Object]) -> dict[str, set[str]]:
    offered: dict[str, set[str]] = {}
    for entry in entries:
        if entry["schema"] == "olm.bundle":
            offered.setdefault(entry["package"], set()).add(entry["name"])
    return offered


def _publish_catalog_source(home: Home, name: str, root: Path, image: str) -> list[str]:
    if image:
        home.stop(f"catalog-server-{name}")
        address, offered = f"{name}.olm.svc:50051", _offered(bundles.render(root, "olm.csv.metadata"))
    else:
        address, offered = serve(home, name, root)
    api = Api(home)
    source = {
        "apiVersion": "operators.coreos.com/v1alpha1",
        "kind": "CatalogSource",
        "metadata": {"name": name},
        "spec": {"sourceType": "grpc", **({"image": image} if image else {"address": address})},
    }
    api.apply(CATALOGS, source)

    def pod_serves() -> bool:
        pods = api.get(f"/api/v1/namespaces/olm/pods?labelSelector={CATALOG_LABEL}%3D{name}")["items"]
        statuses = [each for pod in pods for each in pod["status"].get("containerStatuses", [])]
        for status in (each for each in statuses if each["image"] == image and each["restartCount"]):
            raise SandboxError(f"The catalog's server exited:\n{status['lastState']['terminated']['message']}")
        return [(each["image"], each["ready"]) for each in statuses] == [(image, True)]

    def listed() -> bool:
        state = api.get(f"{CATALOGS}/{name}").get("status", {}).get("connectionState", {})
        seen = {
            package["metadata"]["name"]: {
                e["name"] for channel in package["status"]["channels"] for e in channel["entries"]
            }
            for package in api.get(f"{PACKAGES}?labelSelector=catalog%3D{name}")["items"] or []
        }
        return (state.get("address"), state.get("lastObservedState"), seen) == (address, "READY", offered)

    if image:
        home.await_ready("node", pod_serves)
    home.await_ready("catalog-operator", listed)
    return sorted(offered)


def publish_cluster_catalog(
    home: Home, name: str, root: Path, metadata: bundles.Metadata = "olm.bundle.object", more: Iterable[Object] = ()
) -> list[str]:
    image, packages = push(home, name, root, metadata, more)
    api = Api(home)
    catalog = {
        "apiVersion": "olm.operatorframework.io/v1",
        "kind": "ClusterCatalog",
        "metadata": {"name": name},
        "spec": {"source": {"type": "Image", "image": {"ref": image}}},
    }
    generation = api.apply(CLUSTER_CATALOGS, catalog)["metadata"]["generation"]

    def served() -> bool:
        conditions = api.get(f"{CLUSTER_CATALOGS}/{name}").get("status", {}).get("conditions", [])
        return ("Serving", "True", generation) in [
            (c["type"], c["status"], c["observedGeneration"]) for c in conditions
        ]

    home.await_ready("catalogd", served)
    return packages


def _check_name(name: str) -> None:
    if not re.fullmatch(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", name):
        raise SandboxError(f"{name!r} cannot name a catalog: use lower-case letters, digits and hyphens.")


def _json_lines(entries: list[Object]) -> str:
    return "\n".join(json.dumps(entry) for entry in entries)
