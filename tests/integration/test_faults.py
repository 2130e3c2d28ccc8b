"""A cluster that misbehaves."""

import pytest

from sandbox import control_plane
from tests.support import servers
from tests.support.cluster import eventually
from tests.support.objects import config_map, crd, obj, workload

WRITE = r"PATCH (?!.*dryRun)"


@pytest.mark.parametrize(
    ("pattern", "fault", "times"),
    [
        (".", servers.status(429, {"Retry-After": "1"}), 3),
        ("/deployments", servers.status(500), 4),
        ("/configmaps", servers.error_page(502), 4),
        (WRITE, servers.lose_reply, 3),
        ("watch=true", servers.cut_watch, 6),
        ("watch=true", servers.expire_watch, 6),
        ("watch=true", servers.silent_watch, 9),
    ],
    ids=["429", "500", "502 page", "lost reply", "cut watch", "expired watch", "silent watch"],
)
def test_passing_faults_are_ridden_out(deploy, cluster, proxy, name, pattern, fault, times):
    proxy.plant(pattern, fault, times)
    result = deploy(config_map("c"), workload("app", delay=3), host=proxy.url).ok()
    assert proxy.hits
    assert {kind for action, kind, _ in result.done if action == "created"} == {"Namespace", "ConfigMap", "Deployment"}
    assert cluster.get("deployment", "app", name)["status"]["availableReplicas"] == 1


def test_retry_after_is_honoured(deploy, proxy):
    proxy.plant(".", servers.status(429, {"Retry-After": "3"}))
    assert deploy(config_map("c"), host=proxy.url).ok().timeline[1]["elapsed"] >= 3


def test_a_patch_and_a_delete_whose_replies_are_lost_are_still_reported(deploy, proxy):
    deploy(config_map("c")).ok()
    proxy.plant(WRITE, servers.lose_reply)
    patches = [{"kind": "ConfigMap", "name": "c", "patch": {"data": {"a": "b"}}}]
    assert deploy(patches=patches, host=proxy.url).ok().done == {("updated", "ConfigMap", "c")}
    proxy.plant("DELETE", servers.lose_reply)
    assert ("deleted", "ConfigMap", "c") in deploy(state="absent", host=proxy.url).ok().done
    assert proxy.hits == 2


@pytest.mark.parametrize(
    "fault", [servers.status(500), servers.status(403), servers.error_page(404)], ids=["500", "403", "404 page"]
)
@pytest.mark.parametrize("pattern", ["GET .*/widgets", r"GET /apis/\w+.example.com/v1$"], ids=["objects", "discovery"])
def test_an_error_is_never_read_as_absent(cluster, proxy, group, pattern, fault):
    cluster.run("crd_install", definition=[crd(group), obj(f"{group}/v1", "Widget", "w")]).ok()
    proxy.plant(pattern, fault, 10_000)
    with cluster.no_writes():
        assert cluster.run("crd_install", definition=crd(group), state="absent", host=proxy.url, wait_timeout=2).failed


def test_the_api_server_may_be_away_for_15_s_during_an_apply_a_wait_and_a_removal(new_cluster):
    cluster = new_cluster(olm=False)
    held = obj("v1", "ConfigMap", "held", metadata={"finalizers": ["example.com/hold"]})
    cluster.run("operator_deploy", name="removal", definition=held).ok()
    removal = cluster.start("operator_deploy", name="removal", state="absent")
    wait = cluster.start("operator_deploy", name="wait", wait_for=[{"kind": "ConfigMap", "name": "late"}])
    eventually(lambda: "deletionTimestamp" in cluster.get("configmap", "held")["metadata"])
    apply = cluster.start("operator_deploy", name="apply", definition=[config_map(f"c{n}") for n in range(600)])
    eventually(lambda: cluster.api.get("/api/v1/namespaces/default/configmaps?fieldSelector=metadata.name=c0")["items"])

    control_plane.restart_api(cluster.home, 15)
    cluster.patch("configmap", "held", {"metadata": {"finalizers": None}})
    cluster.apply(config_map("late"))
    for running in (apply, wait, removal):
        assert "Cannot reach the API server" in running.result().ok().said
    assert len(cluster.names("configmaps", "default", "-l", "bringup.operators/created")) == 601
