"""olm_operator: pins, upgrades and channels."""

import pytest

from tests.support.cluster import eventually
from tests.support.objects import operator_group, subscription
from tests.support.runner import task


@pytest.mark.matrix
@pytest.mark.by_image
def test_pin_holds_and_raising_it_walks_hop_by_hop(shop, cluster, tmp_path):
    shop.offer("1.0.0", "1.1.0", "1.2.0-202601271911", "1.3.0")
    first = cluster.play(tmp_path, [task("olm_operator", **shop.options(version="v1.0.0"))]).ok().results[0]
    assert (first.version, first.approval, first.pending_upgrade["version"]) == ("1.0.0", "Manual", "1.1.0")
    assert first.pending_upgrade["newest"] == "1.3.0"
    assert "newest version is 1.3.0" in first.said

    with cluster.no_writes():
        for same in ({"version": "1.0.0"}, {"starting_csv": shop.csv("1.0.0")}, {}):
            again = shop.operator(**same).ok()
            assert (again.changed, again.pending_upgrade) == (False, first.pending_upgrade)
        shop.operator(version="1.2.0").failed_with("VersionNotFound", "1.2.0-202601271911")
        predicted = shop.operator(version="1.2.0-202601271911", check=True).ok()
        assert shop.info()["pending_upgrade"] == first.pending_upgrade
    assert (predicted.changed, predicted.approved) == (True, [shop.csv("1.1.0")])
    assert "would be upgraded from 1.0.0 to 1.2.0-202601271911" in predicted.said
    assert "InstallPlan" not in predicted.said

    raised = shop.operator(version="1.2.0-202601271911").ok()
    assert raised.approved == [shop.csv("1.1.0"), shop.csv("1.2.0-202601271911")]
    assert raised.said.index(f"{shop.csv('1.1.0')} is running") < raised.said.index("202601271911.")
    assert shop.running() == {shop.csv("1.2.0-202601271911"): "Succeeded"}
    with cluster.no_writes():
        shop.operator(version="1.1.0").failed_with("DowngradeRefused", "1.2.0-202601271911")

    latest = shop.operator(state="latest").ok()
    assert (latest.version, latest.pending_upgrade, latest.approval) == ("1.3.0", None, "Manual")


def test_slow_rollouts_do_not_stall_an_automatic_walk(shop):
    shop.offer("1.0.0", {"version": "1.1.0", "pod_delay": 15}, "1.2.0")
    result = shop.operator(starting_csv=shop.csv("1.0.0"), approval="Automatic").ok()
    assert (result.version, result.approved) == ("1.2.0", [])
    assert shop.running() == {shop.csv("1.2.0"): "Succeeded"}


@pytest.mark.by_image
def test_a_hop_over_the_wanted_version_is_refused(shop, cluster):
    shop.offer("1.0.0", "1.1.0", {"version": "1.2.0", "skip_range": "<1.2.0"}, "1.3.0")
    shop.operator(version="1.0.0").ok()
    with cluster.no_writes():
        shop.operator(version="1.1.0").failed_with("VersionSkipped", "can be reached: 1.2.0 and 1.3.0")
    assert shop.running() == {shop.csv("1.0.0"): "Succeeded"}


def test_the_graph_outranks_the_order_of_version_numbers(shop):
    shop.offer("1.0.0", "1.0.0-patch1")
    assert shop.operator(version="1.0.0").ok().pending_upgrade["version"] == "1.0.0-patch1"
    assert shop.operator(version="1.0.0-patch1").ok().version == "1.0.0-patch1"
    shop.operator(version="1.0.0").failed_with("DowngradeRefused")


@pytest.mark.by_image
def test_manual_without_a_pin_approves_the_first_install_only(shop, cluster):
    shop.offer("1.0.0")
    assert shop.operator(approval="Manual").ok().version == "1.0.0"
    shop.offer("1.0.0", "1.1.0")
    eventually(lambda: shop.info()["pending_upgrade"])
    with cluster.no_writes():
        assert shop.operator(approval="Manual").ok().pending_upgrade["csv"] == shop.csv("1.1.0")
    assert shop.operator(approval="Automatic").ok().version == "1.1.0"


@pytest.mark.by_image
def test_channel_is_switched_while_a_plan_is_pending(shop):
    both = {"version": "1.0.0", "channels": ["stable", "fast"]}
    shop.offer(both, "1.1.0", {"version": "2.0.0", "channels": ["fast"], "replaces": "1.0.0"})
    stale = shop.operator(version="1.0.0").ok().pending_upgrade["install_plan"]
    switched = shop.operator(channel="fast", version="2.0.0").ok()
    assert (switched.channel, switched.approved) == ("fast", [shop.csv("2.0.0")])
    assert shop.get("installplan", stale) is None


def test_a_channel_without_a_path_is_named(shop, cluster):
    old, island = ({"version": v, "channels": [c], "replaces": ""} for v, c in (("0.5.0", "old"), ("3.0.0", "island")))
    bridge = {"version": "2.0.0", "channels": ["bridge"], "replaces": "", "skip_range": ">=1.0.0 <2.0.0"}
    shop.offer(old, {"version": "1.0.0", "replaces": ""}, bridge, island)
    shop.operator().ok()
    with cluster.no_writes():
        shop.operator(channel="old").failed_with("NoUpgradePath", "Channel old", "1.0.0")
    shop.operator(channel="island").failed_with("NoUpgradePath", "Channel island", "1.0.0")
    assert shop.operator(channel="bridge").ok().version == "2.0.0"


@pytest.mark.by_image
def test_a_changed_pin_replaces_a_first_plan_that_was_never_approved(shop, cluster):
    shop.offer("1.0.0", "1.1.0", "1.2.0")
    cluster.namespace(shop.namespace)
    pending = subscription(shop.package, shop.namespace, shop.name, installPlanApproval="Manual")
    cluster.apply(operator_group("g", shop.namespace), pending)
    shop.await_plan()
    assert shop.operator(version="1.1.0").ok().approved == [shop.csv("1.1.0")]


def test_pin_holds_after_the_catalog_has_dropped_its_version_and_deprecations_only_warn(shop, cluster):
    shop.offer({"version": "1.0.0", "deprecated": "Move on."})
    assert "is deprecated: Move on." in shop.operator(version="1.0.0").ok().warned
    cluster.publish(shop.name, [shop.describe({"version": "2.0.0", "skip_range": "<2.0.0"})], shop.folder / "later")
    assert shop.operator(version="1.0.0").ok().version == "1.0.0"
