"""A removal takes back what `patches` appended."""

import pytest

from tests.support.charts import Releases
from tests.support.objects import crd, obj
from tests.support.runner import write_yaml


class Console:
    """Someone else's object, whose list has the value `theirs`."""

    def __init__(self, cluster, group):
        self._cluster, self._group = cluster, group
        cluster.apply(crd(group, "Console", scope="Cluster"))
        cluster.apply(obj(f"{group}/v1", "Console", "cluster", spec={"plugins": ["theirs"]}))

    def appending(self, *values):
        target = {"api_version": f"{self._group}/v1", "kind": "Console", "name": "cluster"}
        return [{**target, "append": {"spec.plugins": list(values)}}]

    @property
    def live(self):
        return self._cluster.get(f"consoles.{self._group}", "cluster")

    @property
    def plugins(self):
        return self.live["spec"]["plugins"]


@pytest.fixture
def console(cluster, group):
    return Console(cluster, group)


def test_only_what_the_task_added_is_taken_back(cluster, deploy, console, group):
    patches = console.appending("theirs", "ours")
    deploy(patches=patches).ok()
    cluster.patch(f"consoles.{group}", "cluster", {"spec": {"plugins": [*console.plugins, "later"]}})
    with cluster.no_writes():
        assert not deploy(patches=patches).ok().changed
        predicted = deploy(patches=patches, state="absent", check=True).ok()
    assert deploy(patches=patches, state="absent").ok().done == predicted.done == {("updated", "Console", "cluster")}
    assert (console.plugins, console.live["metadata"].get("annotations")) == (["theirs", "later"], None)
    with cluster.no_writes():
        assert not deploy(patches=patches, state="absent").ok().changed
    cluster.delete("crd", f"consoles.{group}")
    assert not deploy(patches=patches, state="absent").ok().changed


def test_a_value_that_two_tasks_append_goes_with_the_second(deploy, console, name):
    patches = console.appending("shared")
    for task in ("one", "two"):
        deploy(name=task, patches=patches).ok()
    assert f"{name}/two appends too" in deploy(name="one", patches=patches, state="absent").ok().kept["cluster"]
    assert console.plugins == ["theirs", "shared"]
    deploy(name="two", patches=patches, state="absent").ok()
    assert console.plugins == ["theirs"]


def test_a_value_that_an_earlier_release_appended_stays_and_is_listed(cluster, deploy, console, group):
    patches, patch = console.appending("ours"), {"spec": {"plugins": ["theirs", "ours"]}}
    cluster.patch(f"consoles.{group}", "cluster", patch, "default", "--field-manager=bringup.operators/edit")
    with cluster.no_writes():
        assert not deploy(patches=patches).ok().changed
        assert "no record" in deploy(patches=patches, state="absent").ok().kept["cluster"]


@pytest.mark.slow
def test_an_operator_on_olm_v1_takes_back_what_it_appended(v1_shop, console):
    v1_shop.offer(apis=["v1"])
    options = {"olm_api": "v1", "patches": console.appending("ours")}
    assert "1.0.0 would be installed" in v1_shop.operator(**options, check=True).ok().said
    v1_shop.operator(**options).ok()
    assert console.plugins == ["theirs", "ours"]
    v1_shop.operator(**options, state="absent").ok()
    assert console.plugins == ["theirs"]


def test_cluster_down_takes_back_what_operators_and_charts_appended(cluster, shop, console, name, tmp_path):
    releases = Releases(cluster, f"{name}-chart", tmp_path)
    releases.write()
    shop.offer()
    variables = {
        "bringup_operators": [shop.options(patches=console.appending("operator"))],
        "bringup_charts": [releases.args(patches=console.appending("chart"))],
    }
    flags = "-e", f"@{write_yaml(tmp_path / 'cluster.yml', variables)}"
    cluster.playbook("bringup.operators.cluster_up", tmp_path, *flags, env=releases.env).ok()
    assert sorted(console.plugins) == ["chart", "operator", "theirs"]
    cluster.playbook("bringup.operators.cluster_down", tmp_path, *flags, env=releases.env).ok()
    assert console.plugins == ["theirs"]
