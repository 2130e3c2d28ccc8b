"""A run that is killed at any point is finished by the next. `make soak` tries more points."""

import pytest

from sandbox import catalogs, samples
from tests.support.killing import SEEDS, kill_midway
from tests.support.objects import crd, obj, secret, version, workload
from tests.support.storage import create_widgets, stored_versions


@pytest.fixture
def bring_up(shop, cluster, name, group, tmp_path):
    other = f"{name}-other"
    samples.generate(
        [shop.describe("1.0.0", "1.1.0"), shop.describe("1.0.0", "1.1.0", package=other)], tmp_path / "bundles"
    )
    address, _ = catalogs.serve(cluster.home, name, tmp_path / "bundles")
    objects = [
        obj(f"{group}/v1", "Widget", "w"),
        secret("s", a="b"),
        workload("app", envFrom=[{"secretRef": {"name": "s"}}]),
    ]
    items = [
        {"name": "catalog", "olm_catalog": {"name": name, "address": address}},
        {"name": "types", "crd_install": {"definition": crd(group)}},
        {"name": "one", "olm_operator": shop.options(version="1.0.0", resources=[{"example": "Widget"}])},
        {"name": "two", "olm_operator": shop.options(name=other, version="1.0.0")},
        {
            "name": "app",
            "needs": ["types"],
            "operator_deploy": {"name": "app", "namespace": f"{name}-app", "definition": objects},
        },
    ]

    def check_converged():
        assert shop.running() == {shop.csv("1.0.0"): "Succeeded", shop.csv("1.0.0", other): "Succeeded"}
        assert cluster.names("subscriptions,operatorgroups", name) == sorted([name, shop.package, other])
        assert cluster.names(f"widgets.{shop.package}.example.com", name) == ["example"]
        assert cluster.names(
            f"widgets.{group},secrets,deployments", f"{name}-app", "-l", "bringup.operators/created"
        ) == ["app", "s", "w"]
        assert cluster.get("configmap", "bringup-inventory-app", f"{name}-app")["data"]["objects"].count("\n") == 3
        with cluster.no_writes():
            assert not cluster.run("operator_stack", items=items).ok().changed

    return items, check_converged


@pytest.mark.parametrize("seed", SEEDS)
def test_a_killed_bring_up_converges(cluster, bring_up, seed):
    items, check_converged = bring_up
    kill_midway(cluster, "operator_stack", {"items": items}, seed, 12)
    cluster.run("operator_stack", items=items).ok()
    check_converged()


def test_two_runs_of_one_stack_at_once_both_succeed(cluster, bring_up):
    items, check_converged = bring_up
    for running in [cluster.start("operator_stack", items=items) for _ in range(2)]:
        running.result().ok()
    check_converged()


@pytest.mark.long
@pytest.mark.parametrize("seed", SEEDS)
def test_a_killed_upgrade_converges_on_its_pin(shop, cluster, seed):
    shop.offer("1.0.0", "1.1.0", "1.2.0", "1.3.0", "1.4.0", pod_delay=seed % 3 * 3)
    shop.operator(version="1.0.0").ok()
    kill_midway(cluster, "olm_operator", shop.options(version="1.3.0"), seed, 3)
    assert shop.operator(version="1.3.0").ok().version == "1.3.0"
    assert shop.running() == {shop.csv("1.3.0"): "Succeeded"}


@pytest.mark.parametrize("seed", SEEDS)
def test_a_killed_migration_converges(cluster, group, seed):
    cluster.apply(crd(group))
    create_widgets(cluster, group, 30, lambda n: {"size": n})
    args = {"definition": crd(group, versions=[version("v2")]), "migrate_stored_versions": True}
    kill_midway(cluster, "crd_install", args, seed, 32, linger=False)
    cluster.run("crd_install", **args).ok()
    assert stored_versions(cluster, group) == {f"{group}/v2": 30}
    assert sorted(widget["spec"]["size"] for widget in cluster.all(f"widgets.v2.{group}")) == list(range(30))
    live = cluster.get("crd", f"widgets.{group}")
    assert (live["status"]["storedVersions"], live["spec"]["versions"]) == (["v2"], [version("v2")])
