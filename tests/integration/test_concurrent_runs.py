"""Two runs on one cluster: neither may report success for what the other has undone."""

import pytest

from tests.support.cluster import eventually
from tests.support.objects import NUMBER, TEXT, config_map, crd, fields, obj, version
from tests.support.servers import FaultProxy

GATE = [{"kind": "ConfigMap", "name": "gate"}]


@pytest.mark.parametrize(
    ("other", "words"),
    [
        ({"definition": config_map("c", a="2", b="1")}, "Another run changed ConfigMap"),
        ({"definition": config_map("c", a="1")}, "Another run changed ConfigMap"),
        ({"definition": config_map("d"), "prune": True}, "deleted ConfigMap"),
        ({"patches": [{"kind": "ConfigMap", "name": "c", "patch": {"data": {"a": "2"}}}]}, "Another run changed"),
    ],
    ids=["changed", "key dropped", "pruned", "patched"],
)
def test_a_run_whose_write_was_undone_fails(deploy, cluster, name, other, words):
    options = {"name": name, "namespace": name, "definition": config_map("c", a="1", b="1"), "wait_for": GATE}
    first = cluster.start("operator_stack", items=[{"name": "app", "operator_deploy": options}])
    eventually(lambda: cluster.get("configmap", "c", name))

    deploy(**other).ok()
    cluster.apply(config_map("gate", name))

    assert first.result().failed_with("ConcurrentRun", words).row("app").status == "failed"


def test_what_a_controller_changes_meanwhile_is_no_other_run(cluster, name):
    first = cluster.start(
        "operator_deploy", name=name, namespace=name, definition=config_map("c", a="1"), wait_for=GATE
    )
    eventually(lambda: cluster.get("configmap", "c", name))

    cluster.patch("configmap", "c", {"data": {"b": "2"}}, name, "--field-manager=controller")
    cluster.apply(config_map("gate", name))

    assert first.result().ok().changed


def before_first_write(proxy, pattern, interfere):
    """Lets `interfere` act between the run's checks and its write."""

    def fault(proxy, request):
        interfere()
        FaultProxy.forward(proxy, request)

    proxy.plant(rf"PATCH (?!.*dryRun).*{pattern}", fault)


def test_two_runs_cannot_drop_each_others_inventory_entries(deploy, cluster, proxy, name):
    cluster.namespace(name)
    before_first_write(proxy, "bringup-inventory", lambda: deploy(config_map("theirs"), prune=True).ok())

    result = deploy(config_map("ours"), prune=True, host=proxy.url).failed_with("ConcurrentRun", "theirs")

    assert result.changes == []
    assert "theirs" in cluster.get("configmap", f"bringup-inventory-{name}", name)["data"]["objects"]


def test_a_removal_spares_an_inventory_that_another_run_has_just_added_to(deploy, cluster, proxy, name):
    def fault(proxy, request):
        deploy(config_map("theirs")).ok()
        FaultProxy.forward(proxy, request)

    deploy(config_map("ours")).ok()
    proxy.plant(r"DELETE (?!.*dryRun).*bringup-inventory", fault)

    deploy(config_map("ours"), state="absent", host=proxy.url).failed_with("ConcurrentRun", "theirs")

    assert "theirs" in cluster.get("configmap", f"bringup-inventory-{name}", name)["data"]["objects"]


@pytest.mark.parametrize("exists", [True, False])
def test_a_crd_that_changes_after_its_check_is_checked_again(cluster, proxy, group, exists):
    def widgets(**schema):
        return crd(group, versions=[version(spec=fields(**schema))])

    def other_run():
        cluster.apply(widgets(colour=TEXT))
        widget = obj(f"{group}/v1", "Widget", "w", spec={"colour": "red"})
        # For a moment, the server still goes by the old schema.
        eventually(lambda: cluster.kubectl("create", "-n", "default", "-f", "-", given=widget, check=False))

    if exists:
        cluster.apply(widgets(other=TEXT))
    before_first_write(proxy, "customresourcedefinitions", other_run)

    cluster.run("crd_install", definition=widgets(size=NUMBER), host=proxy.url).failed_with("DataLoss", "spec.colour")
