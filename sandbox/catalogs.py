"""Serve bundles to OLM as a CatalogSource."""

from __future__ import annotations

import json
import re
import shutil
from pathlib import Path

from . import bundles
from .api import Api
from .errors import SandboxError
from .home import Home, free_ports, listening
from .tools import program

CATALOGS = "/apis/operators.coreos.com/v1alpha1/namespaces/olm/catalogsources"
PACKAGES = "/apis/packages.operators.coreos.com/v1/namespaces/olm/packagemanifests"


def serve(home: Home, name: str, root: Path) -> tuple[str, dict[str, set[str]]]:
    """Start, or start anew, the gRPC server alone. Returns its address and each package's bundles."""
    if not re.fullmatch(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", name):
        raise SandboxError(f"{name!r} cannot name a catalog: use lower-case letters, digits and hyphens.")
    entries = bundles.render(root)
    process, folder = f"catalog-server-{name}", home.path / "catalogs" / name
    home.stop(process)
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "config").mkdir(parents=True)
    (folder / "cache").mkdir()
    (folder / "config" / "catalog.json").write_text("\n".join(json.dumps(entry) for entry in entries))
    (port,) = free_ports(1)
    home.start(process, [program("olmkit"), "catalog", folder / "config", folder / "cache", port])
    home.await_ready(process, lambda: listening(port))
    offered: dict[str, set[str]] = {}
    for entry in entries:
        if entry["schema"] == "olm.bundle":
            offered.setdefault(entry["package"], set()).add(entry["name"])
    return f"127.0.0.1:{port}", offered


def publish(home: Home, name: str, root: Path) -> list[str]:
    """Serve the bundles as CatalogSource olm/NAME, and return the packages once OLM lists them."""
    if "catalog-operator" not in home.running():
        raise SandboxError(f"No OLM runs in {home.path}. Start a sandbox there, without --no-olm.")
    address, offered = serve(home, name, root)
    api = Api(home)
    source = {
        "apiVersion": "operators.coreos.com/v1alpha1",
        "kind": "CatalogSource",
        "metadata": {"name": name},
        "spec": {"sourceType": "grpc", "address": address},
    }
    api.apply(CATALOGS, source)

    def listed() -> bool:
        state = api.get(f"{CATALOGS}/{name}").get("status", {}).get("connectionState", {})
        seen = {
            package["metadata"]["name"]: {
                e["name"] for channel in package["status"]["channels"] for e in channel["entries"]
            }
            for package in api.get(f"{PACKAGES}?labelSelector=catalog%3D{name}")["items"] or []
        }
        return (state.get("address"), state.get("lastObservedState"), seen) == (address, "READY", offered)

    home.await_ready("catalog-operator", listed)
    return sorted(offered)
