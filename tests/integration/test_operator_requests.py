"""How many requests a rerun of operators takes, and how many of them wait for another."""

import threading
from collections import Counter

import pytest
import yaml

from tests.support.cluster import eventually
from tests.support.runner import ROOT, task

OWN_LISTS = ("subscriptions", "installplans", "operatorgroups", "deployments")
EACH = ("clusterserviceversions", "packagemanifests")


def reads(cluster, run):
    """By resource, without discovery. ClusterExtensions count only on a cluster that has OLM v1, so not at all."""
    with cluster.requests() as seen:
        result = run().ok()
    assert not result.changed
    found = Counter(each["objectRef"]["resource"] for each in seen if "objectRef" in each)
    assert found.pop("clusterextensions", 0) <= 1
    assert sum("objectRef" not in each for each in seen) <= 3
    return found


def hold_discovery(proxy, lists):
    """Answers discovery only once that many lists have arrived. The event tells whether they all did."""
    arrived, together = threading.Semaphore(0), threading.Event()

    def count(proxy, request):
        arrived.release()
        proxy.forward(request)

    def hold(proxy, request):
        if all(arrived.acquire(timeout=3) for _ in range(lists)):
            together.set()
        proxy.forward(request)

    proxy.plant(r"GET .*limit=", count, times=lists)
    proxy.plant(r"GET /apis(\?|$)", hold)
    return together


@pytest.mark.long
def test_operators_on_v0_share_their_lists_where_they_may(shop, cluster, proxy, tmp_path):
    operators = [{"name": f"{shop.name}-{n}", "namespace": f"{shop.name}-{n}"} for n in range(3)]
    shop.offer(also=[shop.describe(package=each["name"]) for each in operators]).stack(*operators).ok()
    for namespace in (each["namespace"] for each in operators):  # Until then, a rerun also reads the plan's objects.
        eventually(
            lambda namespace=namespace: all(
                plan["status"]["phase"] == "Complete" for plan in cluster.all("installplans", namespace)
            )
        )
    for_one = Counter([*OWN_LISTS, *EACH])
    for_three = Counter([*OWN_LISTS, *EACH * 3])

    together = hold_discovery(proxy, len(for_one) + 1)
    rerun = task("olm_operator", **operators[0], host=proxy.url)
    assert reads(cluster, lambda: cluster.play(tmp_path, [rerun])) == for_one
    assert together.is_set()
    assert reads(cluster, lambda: cluster.run("olm_operator", name=operators[0]["name"])) == for_one
    assert reads(cluster, lambda: shop.stack(*operators)) == for_three
    pinned = [{**each, "version": "1.0.0"} for each in operators]
    shop.stack(*pinned).ok()
    entries = [{"name": each["name"], "version": "1.0.0", "digest": f"sha256:{'0' * 64}"} for each in operators]
    assert reads(cluster, lambda: shop.stack(*operators, lock={"format": 1, "operators": entries})) == for_three

    role = next(r for r in yaml.safe_load_all((ROOT / "examples/rbac.yml").read_text()) if "operatorgroups" in str(r))
    account = cluster.account(shop.name, operators[0]["namespace"], role["rules"])
    binding = cluster.get("rolebinding", shop.name, operators[0]["namespace"])
    for namespace in (each["namespace"] for each in operators[1:]):
        metadata = {"name": shop.name, "namespace": namespace}
        local = cluster.get("role", shop.name, operators[0]["namespace"])
        cluster.apply({**local, "metadata": metadata}, {**binding, "metadata": metadata})
    confined = shop.stack(*pinned, **account).ok()
    assert (confined.changed, confined.warned, [row["version"] for row in confined.report]) == (
        False,
        "",
        ["1.0.0"] * 3,
    )


@pytest.mark.olm("v1")
def test_an_operator_on_v1_reads_all_but_its_catalog_at_once(v1_shop):
    shop = v1_shop.offer()
    shop.on_v1().ok()

    def has_settled():
        """A rerun that has to wait for OLM to see the install's last write also looks at OLM's own Deployments."""
        extension = shop.cluster.get("clusterextension", shop.package)
        (progress,) = (each for each in extension["status"]["conditions"] if each["type"] == "Progressing")
        return progress["observedGeneration"] == extension["metadata"]["generation"]

    eventually(has_settled)
    installer = ("serviceaccounts", "roles", "rolebindings", "clusterroles", "clusterrolebindings")
    lists = Counter([*installer, "clustercatalogs", "deployments", *["customresourcedefinitions"] * 2])
    together = hold_discovery(shop.proxy, lists.total() + 1)
    assert reads(shop.cluster, shop.on_v1) == lists + Counter(["services"])
    assert together.is_set()
