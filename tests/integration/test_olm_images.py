"""OLM v0 with catalog and bundle images: what only a catalog's pod and an unpack Job bring about."""

import json
import secrets

import pytest

from sandbox import registry
from tests.support.cluster import eventually
from tests.support.objects import obj
from tests.support.runner import task

pytestmark = pytest.mark.by_image


def left_in_catalog_namespace(shop, name):
    kinds = ("configmaps", "jobs", "roles", "rolebindings", "serviceaccounts")
    return [kind for kind in kinds if shop.cluster.get(kind, name, "olm")]


def test_a_pending_plan_whose_bundle_went_with_its_catalog_is_replaced(shop, cluster, tmp_path):
    catalog = {"name": shop.name, "image": shop.image("1.0.0", "1.1.0")}
    tasks = [task("olm_catalog", **catalog), task("olm_operator", **shop.options(version="1.0.0"))]
    cluster.play(tmp_path, tasks).ok()
    stale = shop.await_offer("1.1.0")
    unpacked = json.loads(shop.get("installplan", stale)["status"]["plan"][0]["resource"]["manifest"])["name"]
    assert len(left_in_catalog_namespace(shop, unpacked)) == 5

    shop.run("olm_catalog", name=shop.name, state="absent").ok()
    eventually(lambda: not left_in_catalog_namespace(shop, unpacked))
    shop.run("olm_catalog", **catalog).ok()
    with cluster.no_writes():
        predicted = shop.operator(version="1.1.0", check=True).ok()
    upgraded = shop.operator(version="1.1.0").ok()
    assert (upgraded.version, predicted.version, upgraded.unverified) == ("1.1.0", "1.1.0", [])
    assert ("deleted", "InstallPlan", stale) in upgraded.done & predicted.done


@pytest.mark.soak
def test_a_version_of_a_catalogs_new_image_is_installed_right_after_the_change(shop, cluster):
    shop.run("olm_catalog", name=shop.name, image=shop.image("1.0.0")).ok()
    shop.operator().ok()
    other = f"{shop.name}-other"
    image = shop.image("1.0.0", "1.1.0", also=[shop.describe(package=other)])
    assert shop.run("olm_catalog", name=shop.name, image=image).ok().packages == [shop.package, other]
    assert shop.running() == {shop.csv("1.1.0"): "Succeeded"}

    image = shop.image("1.0.0", "1.1.0", "1.2.0", "1.3.0")
    shop.operator(version="1.1.0").ok()
    shop.run("olm_catalog", name=shop.name, image=image).ok()
    assert shop.operator(version="1.2.0").ok().version == "1.2.0"

    shop.run("olm_catalog", name=shop.name, image=f"{image}-typo", failure_grace=2).failed_with(
        "CatalogUnavailable", "ImagePullBackOff", "-typo"
    )


@pytest.mark.soak
def test_a_next_version_that_cannot_be_unpacked_is_a_warning_until_it_is_asked_for(shop):
    shop.offer("1.0.0", {"version": "1.1.0", "bundle_image": f"{shop.package}-bundle:unmirrored"})
    for _run in range(2):
        pinned = shop.operator(version="1.0.0").ok()
        assert (pinned.version, pinned.pending_upgrade) == ("1.0.0", None)
        assert all(words in pinned.warned for words in ("cannot be upgraded at present", "bundle:unmirrored"))
    assert shop.info()["health"] == "blocked"
    shop.operator(version="1.1.0", failure_grace=2).failed_with("BundleUnpackFailed", "bundle:unmirrored")


@pytest.mark.soak
def test_an_unpack_pod_that_the_namespace_refuses_is_named_and_a_repair_installs(shop, cluster):
    cluster.namespace(shop.namespace)
    shop.run("olm_catalog", name=shop.name, namespace=shop.namespace, image=shop.image()).ok()
    cluster.apply(obj("v1", "ResourceQuota", "one-pod", shop.namespace, spec={"hard": {"pods": "1"}}))
    eventually(lambda: shop.get("resourcequota", "one-pod")["status"].get("used"))
    timeout = {"operatorframework.io/bundle-unpack-timeout": "15s"}
    shop.operator(operator_group_annotations=timeout, failure_grace=2).failed_with(
        "BundleUnpackFailed", "cannot create pods", "exceeded quota: one-pod"
    )
    eventually(lambda: "BundleUnpackFailed" in str(shop.get("subscription")["status"]["conditions"]))
    shop.stall("BundleUnpackFailed", "DeadlineExceeded").failed_with("BundleUnpackFailed", "exceeded quota: one-pod")

    cluster.delete("resourcequota", "one-pod", shop.namespace)
    assert shop.operator(repair=True).ok().version == "1.0.0"


@pytest.mark.soak
def test_a_catalog_whose_content_olm_extracts_is_served_once_its_image_is_there(shop, cluster):
    image = f"{registry.address(cluster.home)}/catalogs/{shop.name}:later"
    options = {"name": shop.name, "image": image, "pod_config": {"extractContent": {"catalogDir": "/configs"}}}
    shop.run("olm_catalog", failure_grace=2, **options).failed_with("CatalogUnavailable", "ImagePullBackOff", image)
    shop.image(tag="later")
    assert shop.run("olm_catalog", **options).ok().packages == [shop.package]


@pytest.mark.soak
def test_a_catalog_that_its_server_rejects_fails_with_the_servers_words(shop):
    image = shop.image(default_channel="absent")
    shop.run("olm_catalog", name=shop.name, image=image, failure_grace=2).failed_with(
        "CatalogUnavailable", "CrashLoopBackOff", 'invalid channel "absent"'
    )


@pytest.mark.soak
def test_a_bundle_that_is_too_large_to_unpack_fails_with_the_unpackers_words(shop):
    data = {"noise": secrets.token_urlsafe(900_000)}
    shop.offer(objects=[{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "large"}, "data": data}])
    shop.operator(failure_grace=2).failed_with("BundleUnpackFailed", "exceeded 1048576 bytes")
    eventually(lambda: "BundleUnpackFailed" in str(shop.get("subscription")["status"]["conditions"]))
    shop.stall("BundleUnpackFailed", "BackoffLimit").failed_with("BundleUnpackFailed", "exceeded 1048576 bytes")


@pytest.mark.soak
def test_a_bundle_that_names_another_namespace_as_its_own_fails_early(shop):
    own = f"{shop.name}-own"
    shop.offer(annotations={"olm.operatorNamespace": own})
    shop.operator().failed_with("CSVFailed", "for a copy", f"`namespace: {own}`")
    shop.operator(state="absent").ok()
    assert shop.operator(namespace=own).ok().version == "1.0.0"
