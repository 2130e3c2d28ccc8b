"""A cluster that misbehaves."""

import pytest

from sandbox import control_plane
from tests.support import servers
from tests.support.cluster import eventually
from tests.support.objects import config_map, crd, obj, version, workload

WRITE = r"PATCH (?!.*dryRun)"


@pytest.mark.parametrize(
    ("pattern", "fault", "times"),
    [
        (".", servers.status(429, {"Retry-After": "1"}), 3),
        ("/deployments", servers.status(500), 4),
        ("/configmaps", servers.error_page(502), 4),
        (WRITE, servers.status(504), 3),
        (WRITE, servers.lose_reply, 3),
        (WRITE, servers.cut_reply("json"), 3),
        ("GET (?!.*watch=true)", servers.cut_reply("json"), 2),
        ("GET .*/configmaps", servers.cut_reply("gzip"), 2),
        ("GET .*/configmaps", servers.cut_reply("length"), 2),
        ("GET .*/configmaps", servers.cut_reply("chunked"), 2),
        ("watch=true", servers.cut_watch, 6),
        ("watch=true", servers.expire_watch, 6),
        ("watch=true", servers.silent_watch, 9),
        ("watch=true", servers.slow_watch, 9),
    ],
    ids=[
        *("429", "500", "502 page", "504", "lost reply", "cut write", "cut JSON", "cut gzip", "cut body", "cut chunks"),
        *("cut watch", "expired watch", "silent watch", "slow watch"),
    ],
)
def test_passing_faults_are_ridden_out(deploy, cluster, proxy, name, pattern, fault, times):
    proxy.plant(pattern, fault, times)
    result = deploy(config_map("c"), workload("app", delay=3), host=proxy.url).ok()
    assert proxy.hits
    assert {kind for action, kind, _ in result.done if action == "created"} == {"Namespace", "ConfigMap", "Deployment"}
    assert cluster.get("deployment", "app", name)["status"]["availableReplicas"] == 1


def test_a_reply_at_one_byte_a_second_ends_with_the_deadline(deploy, proxy):
    proxy.plant("/configmaps", servers.slow_reply, 10_000)
    result = deploy(*(config_map(f"c{n}") for n in range(40)), host=proxy.url, wait_timeout=1)
    result.failed_with("Unreachable", "Gave up after 1 s (`wait_timeout`)", "has not answered")


def test_a_wait_timeout_of_zero_leaves_time_for_the_requests(deploy):
    objects = [config_map(f"c{n}") for n in range(20)]
    deploy(*objects).ok()
    assert not deploy(*objects, wait_timeout=0).ok().changed


def test_connect_timeout_waits_for_a_server_that_is_starting(cluster, proxy):
    def hang_up(proxy, request):
        request.close_connection = True

    # The pauses between these attempts add up to more than the default's 3 s.
    for fault, times in ((hang_up, 7), (servers.error_page(503), 1), (servers.error_page(403), 1)):
        proxy.plant(".", fault, times)
    look = {"namespace": "kube-public", "host": proxy.url}
    patient = cluster.run("operator_deploy_info", **look, env={"K8S_AUTH_CONNECT_TIMEOUT": "120"}).ok()
    assert (proxy.hits, len(patient.cluster_uid)) == (9, 36)
    proxy.plant(".", hang_up, 7)
    cluster.run("operator_deploy_info", **look).failed_with("Unreachable", "`connect_timeout`")


def test_retry_after_is_honoured(deploy, proxy):
    proxy.plant(".", servers.status(429, {"Retry-After": "3"}))
    retrying, resumed, *_rest = deploy(config_map("c"), host=proxy.url).ok().timeline
    assert "planted 429" in retrying["msg"]
    assert resumed["elapsed"] - retrying["elapsed"] >= 2.9


def test_a_patch_and_a_delete_whose_replies_are_lost_are_still_reported(deploy, proxy):
    deploy(config_map("c")).ok()
    proxy.plant(WRITE, servers.lose_reply)
    patches = [{"kind": "ConfigMap", "name": "c", "patch": {"data": {"a": "b"}}}]
    assert deploy(patches=patches, host=proxy.url).ok().done == {("updated", "ConfigMap", "c")}
    proxy.plant("DELETE", servers.lose_reply)
    assert ("deleted", "ConfigMap", "c") in deploy(state="absent", host=proxy.url).ok().done
    assert proxy.hits == 2


@pytest.mark.parametrize(
    ("fault", "reason", "words"),
    [
        (servers.status(500), "ServerError", "planted 500"),
        (servers.status(403), "Rejected", "planted 403"),
        (servers.error_page(404), None, "404"),
        (servers.cut_reply("json"), "Unreachable", "cut off"),
    ],
    ids=["500", "403", "404 page", "cut reply"],
)
@pytest.mark.lists_all_kinds  # Removing a CRD reads what it may own in all namespaces, here within 2 s.
@pytest.mark.parametrize("asked", ["objects", "discovery", "definition"])
def test_an_error_is_never_read_as_absent(cluster, proxy, group, asked, fault, reason, words):
    """The CRD has no objects, so only the fault stands in the way of a removal that succeeds."""
    patterns = {
        "objects": f"GET /apis/{group}/v1/widgets",
        "discovery": f"GET /apis/{group}/v1$",
        "definition": "GET .*/customresourcedefinitions",
    }
    cluster.apply(crd(group))
    proxy.aggregates_discovery = asked != "discovery"
    proxy.plant(patterns[asked], fault, 10_000)
    with cluster.no_writes():
        result = cluster.run("crd_install", definition=crd(group), state="absent", host=proxy.url, wait_timeout=2)
    # For an API that the cluster lists, a 404 is the server's fault.
    result.failed_with(reason or ("ServerError" if asked == "discovery" else "NotFound"), words)
    removal = cluster.run("crd_install", definition=crd(group), state="absent").ok()
    assert removal.done == {("deleted", "CustomResourceDefinition", f"widgets.{group}")}


def test_a_kind_that_the_list_of_all_groups_lacks_is_not_taken_for_absent(cluster, proxy, group):
    """That list is incomplete for a moment after the server has started."""

    def without_the_group(proxy, request):
        with proxy.upstream(request) as response:
            request.reply(response.status, response.read().replace(group.encode(), b"another.example.com"))

    cluster.apply(crd(group), obj(f"{group}/v1", "Widget", "one", "default"))
    proxy.plant("GET /apis$", without_the_group, 10_000)
    with cluster.no_writes():
        result = cluster.run("crd_install", definition=crd(group), state="absent", host=proxy.url)
    result.failed_with("ObjectsExist", "default/one")
    assert proxy.hits


def test_a_new_api_may_be_listed_for_a_while_before_it_answers(cluster, proxy, group):
    """A busy API server does that, such as one that is taking in the large CRDs of a chart."""
    cluster.apply(crd(group))
    eventually(lambda: f"{group}/v1" in cluster.kubectl("api-versions"))
    proxy.aggregates_discovery = False
    proxy.plant(f"GET /apis/{group}/v1$", servers.error_page(404), 12)
    cluster.run("crd_install", definition=crd(group), state="absent", host=proxy.url).ok()
    assert proxy.hits == 12


@pytest.mark.parametrize("request_line", ["GET .*/widgets/one", WRITE + ".*/widgets/one", "DELETE .*/widgets/one"])
def test_a_kind_may_be_listed_for_a_while_before_its_objects_are_served(cluster, deploy, proxy, group, request_line):
    cluster.apply(crd(group))
    proxy.plant(request_line, servers.error_page(404), 3)
    assert deploy(obj(f"{group}/v1", "Widget", "one"), host=proxy.url).ok().changed
    removal = deploy(obj(f"{group}/v1", "Widget", "one"), host=proxy.url, state="absent").ok()
    assert ("deleted", "Widget", "one") in removal.done
    assert proxy.hits == 3


def test_a_migration_waits_until_the_new_version_is_served(cluster, proxy, group):
    cluster.apply(crd(group))
    proxy.plant(f"GET /apis/{group}/v2/widgets", servers.error_page(404), 3)
    definition = crd(group, versions=[version("v1", storage=False), version("v2")])
    cluster.run("crd_install", definition=definition, migrate_stored_versions=True, host=proxy.url).ok()
    assert cluster.get("crd", f"widgets.{group}")["status"]["storedVersions"] == ["v2"]
    assert proxy.hits == 3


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
