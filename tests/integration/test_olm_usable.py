"""olm_operator: config, resources, patches and wait_for."""

from sandbox.home import free_ports
from tests.support.cluster import eventually
from tests.support.objects import TEXT, config_map, crd, fields, obj, version, webhooks
from tests.support.runner import task, write_yaml
from tests.support.servers import admission_webhook, ca_bundle


def test_config_is_awaited_until_the_deployment_has_rolled_out_with_it(shop, cluster):
    shop.offer(pod_delay=3)
    shop.operator().ok()
    config = {
        "env": [{"name": "MODE", "value": "fast"}],
        "resources": {"limits": {"cpu": "0.5"}},
        "nodeSelector": {"a": "b"},
    }
    for wanted, carried in ((config, True), ({}, False)):
        shop.operator(config=wanted).ok()
        deployment = shop.get("deployment")
        assert ("MODE" in str(deployment["spec"])) is carried
        assert deployment["status"]["observedGeneration"] == deployment["metadata"]["generation"]
        assert [deployment["status"][n] for n in ("replicas", "updatedReplicas", "availableReplicas")] == [1, 1, 1]
        with cluster.no_writes():
            assert not shop.operator(config=wanted).ok().changed


def test_resources_come_in_order_then_patches_then_operands(shop, cluster, group, tmp_path):
    shop.offer()
    widgets = f"widgets.{shop.package}.example.com"
    cluster.apply(
        crd(group, "Console", scope="Cluster"), obj(f"{group}/v1", "Console", "cluster", spec={"plugins": ["old"]})
    )
    write_yaml(tmp_path / "files" / "late.yml", obj(f"{group}/v1", "Late", "late", spec={}))
    options = shop.options(
        resources=[
            {"example": "Widget", "patch": {"spec": {"size": 3}}, "ready": {"field": "status.phase", "equals": "Up"}},
            {"src": tmp_path / "files" / "late.yml"},
        ],
        patches=[
            {
                "api_version": f"{group}/v1",
                "kind": "Console",
                "name": "cluster",
                "append": {"spec.plugins": ["old", "new"]},
            },
            {
                "kind": "Node",
                "selector": {"kubernetes.io/os": "linux"},
                "patch": {"metadata": {"labels": {group: "yes"}}},
            },
        ],
        wait_for=[{"kind": "ConfigMap", "name": "operand", "ready": {"field": "data.state", "equals": "up"}}],
    )
    running = shop.start(**options)
    assert eventually(lambda: shop.running() and cluster.kubectl("get", widgets, "-n", shop.namespace, check=False))
    cluster.set_status(widgets, "example", {"phase": "Up"}, shop.namespace)
    running.await_progress("does not serve Late")
    assert cluster.get(f"consoles.{group}", "cluster")["spec"]["plugins"] == ["old"]
    cluster.apply(crd(group, "Late"), config_map("operand", shop.namespace, state="up"))
    result = running.result().ok()

    assert [change["kind"] for change in result.changes][-4:] == ["Widget", "Late", "Console", "Node"]
    assert "does not serve Late" in result.said
    assert shop.get(widgets, "example")["spec"] == {"size": 3}
    assert cluster.get(f"consoles.{group}", "cluster")["spec"]["plugins"] == ["old", "new"]
    options["resources"][1]["src"] = "late.yml"
    with cluster.no_writes():
        assert not cluster.play(tmp_path, [task("olm_operator", **options)]).ok().changed

    cluster.set_status(
        widgets,
        "example",
        {"conditions": [{"type": "Degraded", "status": "True", "message": "no disk"}]},
        shop.namespace,
    )
    shop.operator(
        resources=[{"example": "Widget", "patch": {"spec": {"size": 3}}}], failed_when=[{"condition": "Degraded"}]
    ).failed_with("ResourceFailed", "no disk")


def test_an_unreachable_webhook_is_retried_and_its_denial_is_not(shop, cluster):
    shop.offer()
    shop.operator().ok()
    (port,) = free_ports(1)
    client = {"url": f"https://127.0.0.1:{port}/", "caBundle": ca_bundle(cluster)}
    cluster.apply(webhooks(shop.name, f"{shop.package}.example.com", client))
    running = shop.start(resources=[{"example": "Widget"}])
    running.await_progress("failed calling webhook")
    with admission_webhook(cluster, lambda widget: widget["spec"]["size"] < 5, port) as webhook:
        assert "failed calling webhook" in running.result().ok().said
        webhook.calls = 0
        shop.operator(resources=[{"example": "Widget", "patch": {"spec": {"size": 9}}}]).failed_with(
            "Rejected", "not to my taste"
        )
        assert webhook.calls == 1


def test_a_crd_among_the_resources_is_checked_against_its_objects(shop, cluster, group):
    shop.offer()
    wide, narrow = (crd(group, versions=[version(spec=fields(**dict.fromkeys(keys, TEXT)))]) for keys in ("ab", "a"))
    shop.operator(resources=[{"definition": [wide, obj(f"{group}/v1", "Widget", "w", spec={"b": "in use"})]}]).ok()
    with cluster.no_writes():
        for check in (True, False):
            shop.operator(resources=[{"definition": narrow}], check=check).failed_with(
                "DataLoss", "spec.b", "allow_data_loss"
            )
    assert shop.operator(resources=[{"definition": narrow}], allow_data_loss=True).ok().changed


def test_a_crd_among_the_resources_is_checked_before_the_operator_is_subscribed(shop, cluster, group):
    shop.offer()
    wide, narrow = (crd(group, versions=[version(spec=fields(**dict.fromkeys(keys, TEXT)))]) for keys in ("ab", "a"))
    cluster.apply(wide, obj(f"{group}/v1", "Widget", "w", spec={"b": "in use"}))

    with cluster.no_writes():
        shop.operator(resources=[{"definition": narrow}]).failed_with("DataLoss", "spec.b", "default/w")
