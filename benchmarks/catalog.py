"""What it takes to read a vendor's catalog from OLM v1, from its image, and from the cache."""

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
from .rig import OURS, Rig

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
    home = rig.fresh(olm=False, olm_v1=True)
    catalogs.publish_cluster_catalog(home, "large", rig.folder / "catalog", more=_other_packages(megabytes))
    with CatalogProxy(Cluster(home.path), rig.folder / "proxy.kubeconfig").running() as proxy:
        command = rig.ours("olm_operator", name=PACKAGE, olm_api="v1", source="large", kubeconfig=proxy.kubeconfig)
        for _round in range(rig.rounds):
            rig.measure(work, OURS, home, [*command, "--check"])
        if len(proxy.reads) != rig.rounds:
            raise RuntimeError(f"{rig.rounds} runs read the catalog {len(proxy.reads)} times.")
    yield at_most(work, "MiB", rig.figure(work, of="mebibytes"), 200)


def image(rig: Rig) -> Iterator[Target]:
    """All in one file, which is partly random, so that it does not pack to nothing."""
    megabytes, draw = rig.scaled(MEGABYTES), random.Random(1)
    blobs = _other_packages(megabytes, lambda: draw.randbytes(7_500).hex())
    works = [f"cluster_plan with a catalog image of {megabytes} MB, {how}" for how in ("downloaded", "cached")]
    home = rig.shared()
    files = {"configs/catalog.json": b"".join(json.dumps(blob).encode() for blob in blobs)}
    pushed = registry.push(home, "large", files, {registry.CONFIGS_LABEL: "/configs"})
    variables = {
        "bringup_registry": {"ca_cert": home.pki / "ca.crt", "mirrors": {"example.com": registry.address(home)}},
        "bringup_catalogs": [{"name": "large", "image": pushed}],
        "bringup_operators": [{"name": "other-0", "source": "large"}],
        "bringup_report_path": rig.folder / "plan.json",
    }
    command = rig.with_variables("cluster_plan", variables)
    for _round in range(rig.rounds):
        shutil.rmtree(rig.folder / "images", ignore_errors=True)
        for work in works:
            rig.measure(work, OURS, home, command)
            if "other-0.v1.4.0" not in (report := (rig.folder / "plan.json").read_text()):
                raise RuntimeError(f"The plan has not read the catalog: {report}")
    yield at_most(works[0], "MiB", rig.figure(works[0], of="mebibytes"), 200)


def plan(rig: Rig) -> Iterator[Target]:
    """Neither the catalog nor the operators are on the cluster yet. Each operator's bundle is an image of its own."""
    home, megabytes, draw = rig.shared(), rig.scaled(120), random.Random(1)
    packages = [f"planned{number}" for number in range(rig.scaled(20))]
    work = f"a plan for {len(packages)} operators from a cached catalog of {megabytes} MB"
    versions = [{"version": f"1.{minor}.0"} for minor in range(BUNDLES_OF_A_PACKAGE)]
    samples.generate([{"package": name, "versions": versions} for name in packages], rig.folder / "planned")
    others = _other_packages(megabytes, lambda: draw.randbytes(7_500).hex())
    pushed, _packages = catalogs.push(home, "planned", rig.folder / "planned", more=others)
    variables = {
        "bringup_registry": {"ca_cert": home.pki / "ca.crt"},
        "bringup_catalogs": [{"name": "planned", "image": pushed, "olm_api": "v0"}],
        "bringup_operators": [{"name": name, "namespace": name, "source": "planned"} for name in packages],
        "bringup_report_path": rig.folder / "plan.json",
    }
    command = rig.with_variables("cluster_plan", variables)
    rig.run(home, command)
    rig.beside_ping(work, home, command)
    report = (rig.folder / "plan.json").read_text()
    if not all(f"{name}.v1.4.0" in report and f"widgets.{name}.example.com" in report for name in packages):
        raise RuntimeError(f"The plan has not read every bundle: {report}")
    yield rig.in_pings(work, 3)
