"""The memory that it takes to read a vendor's catalog from OLM v1."""

from __future__ import annotations

import base64
import json
from collections.abc import Iterator

from sandbox import catalogs, samples
from sandbox.api import Object
from tests.support.catalog_proxy import CatalogProxy
from tests.support.cluster import Cluster

from .figures import Target, at_most
from .rig import OURS, Rig

MEGABYTES, BUNDLES_OF_A_PACKAGE = 500, 5
PACKAGE = "wanted"


def _other_packages(count: int) -> Iterator[Object]:
    """A megabyte each, in manifests, as catalogs for OLM v0 have them."""
    manifest = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "c"}, "data": {"text": "x" * 15_000}}
    objects = [
        {"type": "olm.bundle.object", "value": {"data": base64.b64encode(json.dumps(manifest).encode()).decode()}}
    ]
    for package in (f"other-{number}" for number in range(count)):
        versions = {f"{package}.v1.{minor}.0": f"1.{minor}.0" for minor in range(BUNDLES_OF_A_PACKAGE)}
        entries = [{"name": name, "skipRange": f"<{version}"} for name, version in versions.items()]
        yield {"schema": "olm.package", "name": package, "defaultChannel": "stable"}
        yield {"schema": "olm.channel", "package": package, "name": "stable", "entries": entries}
        for name, version in versions.items():
            identity = {"type": "olm.package", "value": {"packageName": package, "version": version}}
            bundle = {"schema": "olm.bundle", "package": package, "name": name, "image": f"example.com/{name}"}
            yield {**bundle, "properties": [identity, *objects * 10]}


def catalog(rig: Rig) -> Iterator[Target]:
    """Check mode, so that the run reads the catalog and does not wait for OLM to do the same."""
    megabytes = rig.scaled(MEGABYTES)
    work = f"a catalog of {megabytes} MB on OLM v1"
    samples.generate([{"package": PACKAGE, "versions": [{"version": "1.0.0"}]}], rig.folder / "catalog")
    with rig.sandbox(olm=False, olm_v1=True) as home:
        catalogs.publish_cluster_catalog(home, "large", rig.folder / "catalog", more=_other_packages(megabytes))
        with CatalogProxy(Cluster(home.path), rig.folder / "proxy.kubeconfig").running() as proxy:
            command = rig.ours("olm_operator", name=PACKAGE, olm_api="v1", source="large", kubeconfig=proxy.kubeconfig)
            for _round in range(rig.slow_rounds):
                rig.measure(work, OURS, home, [*command, "--check"])
            if len(proxy.reads) != rig.slow_rounds:
                raise RuntimeError(f"{rig.slow_rounds} runs read the catalog {len(proxy.reads)} times.")
    yield at_most(work, "MiB", rig.figure(work, of="mebibytes"), 200)
