"""The memory that it takes to read a vendor's catalog from OLM v1, and from its image."""

from __future__ import annotations

import base64
import json
import random
import shutil
from collections.abc import Callable, Iterator

from sandbox import catalogs, registry, samples
from sandbox.api import Object
from tests.support.catalog_proxy import CatalogProxy
from tests.support.cluster import Cluster

from .figures import Target, at_most
from .rig import BIN, OURS, Rig

MEGABYTES, BUNDLES_OF_A_PACKAGE = 500, 5
PACKAGE = "wanted"


def _other_packages(count: int, text: Callable[[], str] = lambda: "x" * 15_000) -> Iterator[Object]:
    """A megabyte each, in manifests, as catalogs for OLM v0 have them."""
    for package in (f"other-{number}" for number in range(count)):
        versions = {f"{package}.v1.{minor}.0": f"1.{minor}.0" for minor in range(BUNDLES_OF_A_PACKAGE)}
        entries = [{"name": name, "replaces": older} for name, older in zip(versions, ["", *versions], strict=False)]
        yield {"schema": "olm.package", "name": package, "defaultChannel": "stable"}
        yield {"schema": "olm.channel", "package": package, "name": "stable", "entries": entries}
        for name, version in versions.items():
            manifest = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "c"}, "data": {"text": text()}}
            data = base64.b64encode(json.dumps(manifest).encode()).decode()
            objects = [{"type": "olm.bundle.object", "value": {"data": data}}]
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


def image(rig: Rig) -> Iterator[Target]:
    """All in one file, which is partly random, so that it does not pack to nothing."""
    megabytes, draw = rig.scaled(MEGABYTES), random.Random(1)
    blobs = _other_packages(megabytes, lambda: draw.randbytes(7_500).hex())
    works = [f"cluster_plan with a catalog image of {megabytes} MB, {how}" for how in ("downloaded", "cached")]
    with rig.sandbox() as home:
        files = {"configs/catalog.json": b"".join(json.dumps(blob).encode() for blob in blobs)}
        pushed = registry.push(home, "large", files, {registry.CONFIGS_LABEL: "/configs"})
        variables = {
            "bringup_registry": {"ca_cert": home.pki / "ca.crt", "mirrors": {"example.com": registry.address(home)}},
            "bringup_catalogs": [{"name": "large", "image": pushed}],
            "bringup_operators": [{"name": "other-0", "source": "large"}],
            "bringup_report_path": rig.folder / "plan.json",
        }
        command = [BIN / "ansible-playbook", "bringup.operators.cluster_plan", "-e", f"@{rig.write(variables)}"]
        for _round in range(rig.slow_rounds):
            shutil.rmtree(rig.folder / "images", ignore_errors=True)
            for work in works:
                rig.measure(work, OURS, home, command)
                if "other-0.v1.4.0" not in (report := (rig.folder / "plan.json").read_text()):
                    raise RuntimeError(f"The plan has not read the catalog: {report}")
    yield at_most(works[0], "MiB", rig.figure(works[0], of="mebibytes"), 200)
