"""OLM v0 with catalog and bundle images: what only a catalog's pod and an unpack Job bring about."""

import secrets

import pytest

from sandbox import registry
from tests.support.runner import task

pytestmark = pytest.mark.by_image


def image_ids(shop):
    pods = shop.cluster.all("pods", "olm", "-l", f"olm.catalogSource={shop.name}")
    return [status["imageID"] for pod in pods for status in pod["status"].get("containerStatuses", [])]


def test_an_operator_follows_a_catalog_whose_tag_has_moved(shop, cluster, tmp_path):
    image = shop.image("1.0.0", tag="latest")
    catalog = task("olm_catalog", name=shop.name, image=image, poll_interval="5s")
    added, installed = cluster.play(tmp_path, [catalog, task("olm_operator", **shop.options())]).ok().results
    assert (added.packages, installed.version) == ([shop.package], "1.0.0")
    assert image_ids(shop) == [registry.pull(cluster.home, image).by_digest]
    (plan,) = cluster.all("installplans", shop.namespace)
    assert all('"kind":"ConfigMap"' in step["resource"]["manifest"] for step in plan["status"]["plan"][:2])

    assert shop.image("1.0.0", "1.1.0", tag="latest") == image
    shop.await_running("1.1.0")
    assert image_ids(shop) == [registry.pull(cluster.home, image).by_digest]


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
    shop.operator().failed_with("BundleUnpackFailed", "exceeded 1048576 bytes")
