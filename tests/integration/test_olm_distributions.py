"""olm_operator and olm_catalog on what real clusters add to the sandbox, or lack."""

import json

import pytest

from sandbox import catalogs, samples
from tests.support.objects import obj
from tests.support.servers import status

PACKAGES = "packages.operators.coreos.com"


def rewritten(change):
    def fault(proxy, request):
        with proxy.upstream(request) as response:
            request.reply(response.status, change(json.loads(response.read())))

    return fault


def canned(body):
    return lambda proxy, request: request.reply(200, body)


@pytest.fixture
def through_proxy(cluster, proxy):
    return {"host": proxy.url, "ca_cert": cluster.ca, "api_key": cluster.token}


@pytest.fixture
def microshift(proxy, through_proxy):
    """The connection options of a cluster that has OLM and no package server."""

    def without_packages(index):
        field = "groups" if "groups" in index else "items"  # The latter since Kubernetes 1.30.
        return {**index, field: [each for each in index[field] if each.get("metadata", each)["name"] != PACKAGES]}

    proxy.plant(f"^GET /apis/{PACKAGES}", status(404), times=-1)
    proxy.plant(r"^GET /apis(\?|$)", rewritten(without_packages), times=-1)
    return through_proxy


def test_without_a_package_server_an_operator_is_installed_pinned_and_upgraded(shop, cluster, microshift, tmp_path):
    samples.generate([shop.describe("1.0.0", "1.1.0", "1.2.0", "1.3.0", "1.4.0")], tmp_path / "bundles")
    address, _ = catalogs.serve(cluster.home, shop.name, tmp_path / "bundles")
    added = cluster.run("olm_catalog", name=shop.name, address=address, **microshift).ok()
    assert (added.packages, "no package server" in added.unverified[0]) == ([], True)

    shop.operator(source="nowhere", **microshift).failed_with("CatalogNotFound", f"olm/{shop.name}")
    options = {"source": shop.name, "version": "1.0.0", **microshift}
    assert shop.operator(check=True, **options).ok().changed
    first = shop.operator(**options).ok()
    assert (first.version, first.source_namespace, first.pending_upgrade["version"]) == ("1.0.0", "olm", "1.1.0")
    with cluster.no_writes():
        again = shop.operator(**options).ok()
        assert (again.changed, again.warned) == (False, "")
        shop.operator(version="0.9.0", **microshift).failed_with("DowngradeRefused")
    assert cluster.run("olm_operator_info", name=shop.package, **microshift).ok().operators[0]["health"] == "healthy"

    assert shop.operator(version="1.2.0", **microshift).ok().approved == [shop.csv("1.1.0"), shop.csv("1.2.0")]
    assert shop.operator(state="latest", **microshift).ok().version == "1.4.0"
    with cluster.no_writes():
        assert not shop.operator(state="latest", **microshift).ok().changed


def test_a_package_that_is_listed_late_is_found(shop, proxy, through_proxy):
    """The package server adds a new catalog's packages one by one. Here ours comes with the tenth listing."""
    shop.offer(also=[shop.describe(package=f"{shop.name}-early")])

    def without_ours(listed):
        return {**listed, "items": [each for each in listed["items"] if each["metadata"]["name"] != shop.package]}

    proxy.plant("packagemanifests.*fieldSelector", rewritten(without_ours), times=10)
    proxy.plant("packagemanifests(?!.*fieldSelector)", rewritten(without_ours), times=-1)
    assert shop.operator(source=shop.name, check=True, **through_proxy).ok().version == "1.0.0"


def test_a_new_catalog_is_awaited_until_its_list_has_stopped_growing(shop, cluster, proxy, through_proxy, tmp_path):
    packages = [f"{shop.name}-{letter}" for letter in "abc"]
    samples.generate([shop.describe(package=package) for package in packages], tmp_path / "bundles")
    address, _ = catalogs.serve(cluster.home, shop.name, tmp_path / "bundles")
    shown = []

    def one_more(listed):
        ours = [each for each in listed["items"] or [] if each["metadata"]["name"] in packages]
        shown.extend([each for each in ours if each not in shown][:1])
        return {**listed, "items": shown}

    proxy.plant("packagemanifests.*labelSelector", rewritten(one_more), times=-1)
    assert cluster.run("olm_catalog", name=shop.name, address=address, **through_proxy).ok().packages == packages


@pytest.mark.parametrize(("version", "reason"), [("4.15.30", "InvalidOptions"), ("4.16.0", None)])
def test_env_from_is_refused_where_openshift_would_ignore_it(shop, proxy, through_proxy, version, reason):
    shop.offer()
    resource = {"name": "clusterversions", "kind": "ClusterVersion", "namespaced": False, "verbs": ["list"]}
    release = obj("config.openshift.io/v1", "ClusterVersion", "version", status={"desired": {"version": version}})
    proxy.plant("config.openshift.io/v1/clusterversions", canned({"items": [release]}), times=-1)
    proxy.plant("config.openshift.io/v1", canned({"resources": [resource]}), times=-1)
    result = shop.operator(config={"envFrom": [{"secretRef": {"name": "proxy"}}]}, check=True, **through_proxy)
    assert result.get("reason") == reason


def test_a_new_suggested_namespace_gets_the_bundles_labels_and_annotations(shop, cluster):
    suggested = f"openshift-{shop.name}"
    metadata = {"name": suggested, "labels": {"tier": "infra", "team": "theirs"}, "annotations": {"selector": ""}}
    annotations = {
        "operatorframework.io/suggested-namespace-template": json.dumps({"metadata": metadata}),
        "operatorframework.io/cluster-monitoring": "true",
    }
    shop.offer(annotations=annotations)
    options = {"name": shop.package, "namespace_labels": {"team": "ours"}}
    assert cluster.run("olm_operator", **options).ok().namespace == suggested

    created = cluster.get("namespace", suggested)["metadata"]
    assert [created["labels"][key] for key in ("tier", "team", "openshift.io/cluster-monitoring")] == [
        "infra",
        "ours",
        "true",
    ]
    assert created["annotations"]["selector"] == ""
    cluster.kubectl("label", "namespace", suggested, "tier-")
    with cluster.no_writes():
        assert not cluster.run("olm_operator", **options).ok().changed
