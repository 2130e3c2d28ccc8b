"""olm_catalog and olm_operator_info."""

from sandbox import catalogs, samples
from tests.support.runner import task


def test_a_catalog_is_awaited_until_its_packages_are_listed(shop, cluster, tmp_path):
    samples.generate(
        [shop.describe("1.0.0", "1.1.0", {"version": "2.0.0", "channels": ["fast"]})], tmp_path / "bundles"
    )
    address, _ = catalogs.serve(cluster.home, shop.name, tmp_path / "bundles")
    add = task("olm_catalog", name=shop.name, address=address, priority=5)

    with cluster.no_writes():
        predicted = cluster.play(
            tmp_path, [add, task("olm_operator", **shop.options(source=shop.name))], "--check"
        ).ok()
    assert [result.changed for result in predicted.results] == [True, True]
    added, info = cluster.play(tmp_path, [add, task("olm_operator_info", name=shop.package)]).ok().results

    assert (added.namespace, added.packages) == ("olm", [shop.package])
    (offer,) = info.packages
    assert (offer["source"], offer["default_channel"], info.operators) == (shop.name, "stable", [])
    assert {c["name"]: c["versions"] for c in offer["channels"]} == {"fast": ["2.0.0"], "stable": ["1.0.0", "1.1.0"]}
    with cluster.no_writes():
        assert not cluster.run("olm_catalog", name=shop.name, address=address, priority=5).ok().changed
    assert cluster.run("olm_catalog", name=shop.name, state="absent").ok().done == {
        ("deleted", "CatalogSource", shop.name)
    }
    assert not cluster.run("olm_catalog", name=shop.name, state="absent").ok().changed


def test_a_catalog_whose_image_does_not_pull_fails_with_the_pods_error(shop, cluster):
    options = {
        "image": "example.com/missing-index:1",
        "poll_interval": "30m",
        "secrets": ["pull"],
        "pod_config": {"nodeSelector": {"a": "b"}},
    }
    cluster.run("olm_catalog", name=shop.name, failure_grace=2, **options).failed_with(
        "CatalogUnavailable", "ImagePullBackOff", "missing-index"
    )
    spec = cluster.get("catalogsource", shop.name, "olm")["spec"]
    assert (spec["updateStrategy"]["registryPoll"]["interval"], spec["secrets"]) == ("30m", ["pull"])
    assert spec["grpcPodConfig"]["nodeSelector"] == {"a": "b"}
    with cluster.no_writes():
        assert not cluster.run("olm_catalog", name=shop.name, wait=False, **options).ok().changed
