"""Many objects are read by list, with no more permissions than single ones need and with nothing left unchecked."""

from collections import Counter

import pytest

from sandbox.home import free_ports
from tests.support.cluster import eventually
from tests.support.objects import config_map, crd, obj, secret, version, webhooks, workload
from tests.support.runner import task
from tests.support.servers import admission_webhook, ca_bundle

COUNT = 30


def many(value="one", count=COUNT):
    return [make(f"app-{number}", key=value) for number in range(count) for make in (secret, config_map)]


def tally(requests):
    """By verb, without discovery and access reviews."""
    return Counter(
        "dry run" if "dryRun=All" in request["requestURI"] else request["verb"]
        for request in requests
        if "objectRef" in request and "/selfsubject" not in request["requestURI"]
    )


@pytest.mark.matrix
@pytest.mark.parametrize("has_namespace", [False, True])
def test_requests_for_single_objects_are_only_writes_and_dry_runs(deploy, cluster, name, has_namespace):
    if has_namespace:
        cluster.namespace(name)
    with cluster.requests() as first:
        assert len(deploy(*many()).ok().changes) == 2 * COUNT + 2 - has_namespace
    with cluster.requests() as again:
        assert not deploy(*many()).ok().changed

    sent = tally(first)
    assert sent["patch"] == 2 * COUNT + 2 - has_namespace
    assert sent["dry run"] - (2 * COUNT if has_namespace else 0) in range(1, 9)
    assert sent["get"] + sent["list"] <= 16
    assert tally(again) == {"list": 2}


def test_a_change_and_a_deletion_show_in_the_lists(deploy, cluster, name, tmp_path):
    deploy(*many()).ok()
    cluster.patch("configmap", "app-3", {"data": {"key": "edited"}}, name)
    cluster.delete("secret", "app-4", name)

    mend = task("operator_deploy", name=name, namespace=name, definition=many())
    for flags in (["--check"], []):
        output = cluster.play(tmp_path, [mend], *flags).ok().output
        assert (f"ConfigMap {name}/app-3" in output, f"Secret {name}/app-4" in output) == (True, True), output
        assert "app-5" not in output
    assert not deploy(*many()).ok().changed


def test_the_secrets_of_others_are_left_unread(deploy, cluster, name):
    cluster.apply(*(secret(f"other-{n}", key="theirs") for n in range(12)), namespace=cluster.namespace(name))
    cluster.apply(*many(count=4), namespace=name)
    with cluster.requests() as seen:
        deploy(*many(count=4)).ok()
        assert not deploy(*many(count=4)).ok().changed

    of_secrets = [request for request in seen if request.get("objectRef", {}).get("resource") == "secrets"]
    whole = {request["objectRef"]["name"] for request in of_secrets if request["verb"] == "get"}
    assert whole == {f"app-{number}" for number in range(4)}, "adopted ones are read one by one among so many others"


def test_a_user_who_may_not_list_gets_the_objects(deploy, cluster, name):
    own = {"apiGroups": [""], "resources": ["configmaps", "secrets"], "verbs": ["get", "create", "patch"]}
    namespaces = {"apiGroups": [""], "resources": ["namespaces"], "verbs": ["get"]}
    account = cluster.account(name, cluster.namespace(name), [own], [namespaces])

    first = deploy(*many(count=5), **account).ok()
    assert (len(first.changes), first.unverified) == (11, [])
    assert not deploy(*many(count=5), **account).ok().changed


@pytest.mark.parametrize(
    "fields", [{"date": {"key": "one"}}, {"immutable": "yes"}, {"binaryData": {"key": "?"}}, {"data": {"a key": "one"}}]
)
def test_one_bad_object_among_many_for_a_new_namespace_is_found_before_the_first_write(deploy, cluster, fields):
    with cluster.no_writes():
        result = deploy(*many(), obj("v1", "ConfigMap", "bad", **fields))
    assert (result.get("failed"), "ConfigMap" in result["msg"], "/bad" in result["msg"]) == (True, True, True)


def test_a_key_is_judged_as_the_server_judges_it(deploy, cluster, name):
    cluster.namespace(name)
    for key in ("a.B_c-1", ".env", "a..b", "k" * 253, ".", "..", "..data", "a/b", "a=b", "\u00e9", "a\n", "k" * 254):
        definition = obj("v1", "ConfigMap", "c", data={key: "one"})
        by_server, by_us = (deploy(definition, namespace=each, check=True) for each in (name, f"{name}-missing"))
        assert by_us.get("reason") == by_server.get("reason"), key


def test_in_a_new_namespace_the_deployment_behind_a_dead_webhook_is_written_first(cluster, name):
    (port,) = free_ports(1)
    hook = webhooks(name, "", {"url": f"https://127.0.0.1:{port}/", "caBundle": ca_bundle(cluster)})
    hook["webhooks"][0].update(name="check.example.com", objectSelector={"matchLabels": {"checked-by": name}})
    hook["webhooks"][0]["rules"][0]["resources"] = ["secrets"]
    guarded = secret("guarded", key="one")
    guarded["metadata"]["labels"] = {"checked-by": name}
    try:
        cluster.apply(hook)
        eventually(lambda: not cluster.kubectl("create", "--dry-run=server", "-f", "-", given=guarded, check=False))
        definition = [*many(count=10), guarded, workload("app")]
        running = cluster.start("operator_deploy", name=name, namespace=name, definition=definition, wait_timeout=90)
        eventually(lambda: cluster.get("deployment", "app", name), 60)
        with admission_webhook(cluster, lambda _: True, port):
            assert len(running.result().ok().changes) == len(definition) + 2
    finally:
        cluster.delete("validatingwebhookconfiguration", name)


@pytest.fixture
def late_widget(cluster, name, group):
    """A fault that creates a Widget just after the server has answered."""

    def fault(proxy, request):
        with proxy.upstream(request) as response:
            answer = response.read()
        cluster.apply(obj(f"{group}/v1", "Widget", "late", name))
        request.reply(200, answer)

    cluster.namespace(name)
    cluster.apply(crd(group))
    return fault


def test_a_migration_that_found_no_object_looks_again(cluster, proxy, group, late_widget):
    proxy.plant(f"GET /apis/{group}/v2/widgets\\?limit=500", late_widget)
    newer = crd(group, versions=[version(storage=False), version("v2")])
    cluster.run("crd_install", definition=[newer], migrate_stored_versions=True, host=proxy.url).ok()
    assert any(line.startswith("PATCH ") and "/widgets/late" in line for line, _token in proxy.seen)


def test_a_crd_stays_if_it_gets_an_object_after_the_check(cluster, proxy, name, group, late_widget):
    proxy.plant(f"GET /apis/{group}/v1/widgets", late_widget)
    result = cluster.run("crd_install", definition=[crd(group)], state="absent", host=proxy.url)
    result.failed_with("ObjectsExist", f"{name}/late")


def test_a_namespace_goes_if_its_last_dependent_went_just_after_it_was_listed(deploy, cluster, proxy, name):
    def collect_it_first(proxy, request):
        cluster.delete("configmap", "dependent", name)
        proxy.forward(request)

    deploy(config_map("app")).ok()
    uid = cluster.get("namespace", name)["metadata"]["uid"]
    owner = {"apiVersion": "v1", "kind": "Namespace", "name": name, "uid": uid}
    cluster.apply(obj("v1", "ConfigMap", "dependent", name, {"ownerReferences": [owner]}))
    proxy.plant("GET .*name%3Ddependent", collect_it_first)
    result = deploy(state="absent", purge=True, wait=False, host=proxy.url).ok()
    assert (proxy.hits, result["leftovers"]) == (1, [])


def test_a_list_shows_a_custom_resource_to_be_absent_only_if_a_crd_serves_it(deploy, cluster, proxy, name, group):
    cluster.apply(crd(group))
    own = {"apiGroups": ["", group], "resources": ["configmaps", "widgets"], "verbs": ["*"]}
    namespaces = {"apiGroups": [""], "resources": ["namespaces"], "verbs": ["get"]}
    account = cluster.account(name, cluster.namespace(name), [own], [namespaces])
    widgets = [obj(f"{group}/v1", "Widget", f"w{number}") for number in range(5)]
    for user, gets in (({}, 0), (account, len(widgets))):
        assert deploy(*widgets, check=True, **{**user, "host": proxy.url}).ok().changed
        assert sum(line.startswith("GET ") and "/widgets/" in line for line, _token in proxy.seen) == gets
