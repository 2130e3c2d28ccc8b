"""Many objects are read by list, with no more permissions than single ones need and with nothing left unchecked."""

from collections import Counter

import pytest

from sandbox.home import free_ports
from tests.support.cluster import eventually
from tests.support.objects import config_map, obj, secret, webhooks, workload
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


@pytest.mark.parametrize("fields", [{"date": {"key": "one"}}, {"immutable": "yes"}, {"binaryData": {"key": "?"}}])
def test_one_bad_object_among_many_for_a_new_namespace_is_found_before_the_first_write(deploy, cluster, fields):
    with cluster.no_writes():
        result = deploy(*many(), obj("v1", "ConfigMap", "bad", **fields))
    assert (result.get("failed"), "ConfigMap" in result["msg"], "/bad" in result["msg"]) == (True, True, True)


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
