"""olm_operator with `state: absent`."""

import pytest

from plugins.module_utils._olm.v0 import remove
from tests.support.cluster import eventually, stays
from tests.support.objects import config_map, obj, operator_group, reader_role, subscription
from tests.support.runner import task


def kept(result):
    return {(entry["kind"], entry["name"]) for entry in result.leftovers}


@pytest.mark.matrix
@pytest.mark.by_image
def test_absent_keeps_the_data_and_a_later_purge_still_finds_it(shop, cluster, tmp_path):
    shop.offer()
    widgets = f"widgets.{shop.package}.example.com"
    shop.operator(resources=[{"example": "Widget"}]).ok()
    with cluster.no_writes():
        predicted = shop.operator(state="absent", check=True).ok()
        purge_predicted = shop.operator(state="absent", purge=True, check=True).ok()
    removed = cluster.play(tmp_path, [task("olm_operator", name=shop.package, state="absent")]).ok().results[0]

    assert {kind for _, kind, _ in removed.done} == {"Subscription", "ClusterServiceVersion", "OperatorGroup"}
    assert predicted.done == removed.done
    assert "finalizer" not in removed.said
    assert kept(removed) == {
        ("CustomResourceDefinition", widgets),
        ("Widget", "example"),
        ("Namespace", shop.namespace),
    }
    assert shop.get(widgets, "example")
    with cluster.no_writes():
        assert not shop.operator(state="absent").ok().changed

    purged = cluster.run("olm_operator", name=shop.package, state="absent", purge=True).ok()
    assert purged.leftovers == []
    assert removed.done | purged.done == purge_predicted.done
    assert (cluster.get("crd", widgets), cluster.get("namespace", shop.namespace)) == (None, None)


@pytest.mark.parametrize("module", ["olm_operator", "operator_deploy"])
def test_a_later_purge_finds_a_crd_whose_labels_olm_has_dropped(shop, cluster, monkeypatch, module):
    """OLM does so if it runs the InstallPlan once more while the operator is being removed."""
    shop.offer()
    widgets, is_own_task = f"widgets.{shop.package}.example.com", module == "olm_operator"
    objects = [
        operator_group("group", shop.namespace, [shop.namespace]),
        subscription(shop.package, shop.namespace, shop.name),
    ]
    item = shop.options() if is_own_task else {"name": "overlay", "namespace": shop.namespace}
    shop.run(module, **item, **({} if is_own_task else {"definition": objects})).ok()
    cluster.apply(obj(f"{shop.package}.example.com/v1", "Widget", "main", shop.namespace, spec={"size": 1}))
    uninstall, dropped = remove.uninstall, []

    def uninstall_and_drop_the_labels(options, subscription, csvs, ctx):
        uninstall(options, subscription, csvs, ctx)
        dropped.append(cluster.patch("crd", widgets, {"metadata": {"labels": None}}))
        ctx.cluster.forget()

    with monkeypatch.context() as patched:
        patched.setattr(remove, "uninstall", uninstall_and_drop_the_labels)
        removed = shop.run(module, state="absent", **item).ok()
    assert dropped
    assert cluster.get("crd", widgets)
    if is_own_task:
        assert {kind for _, kind, _ in removed.done} == {"Subscription", "ClusterServiceVersion", "OperatorGroup"}

    other = cluster.run("olm_operator", name=shop.name, namespace=shop.namespace, state="absent", purge=True).ok()
    assert (other.changed, bool(shop.get(widgets, "main"))) == (False, True)
    assert shop.run(module, state="absent", purge=True, **item).ok().leftovers == []
    assert (cluster.get("crd", widgets), cluster.get("namespace", shop.namespace)) == (None, None)


@pytest.mark.parametrize("purge", [False, True])
def test_a_cluster_role_that_the_bundle_ships_is_listed_as_left(shop, cluster, purge):
    role = reader_role(shop.name)
    shop.offer(objects=[role], cluster_rules=role["rules"])
    shop.operator().ok()
    made_by_olm = cluster.names("clusterroles", None, "-l", f"olm.owner.namespace={shop.namespace}")
    assert made_by_olm

    for check in (True, False):
        left = kept(shop.operator(state="absent", purge=purge, check=check).ok())
        assert {each for each in left if each[0].startswith("ClusterRole")} == {("ClusterRole", f"{shop.name}-reader")}
    assert cluster.get("clusterrole", f"{shop.name}-reader")
    eventually(lambda: not any(cluster.get("clusterrole", name) for name in made_by_olm))


def test_purge_waits_for_finalizers_while_the_operator_runs_and_keeps_a_namespace_in_use(shop, cluster):
    shop.offer()
    widgets = f"widgets.{shop.package}.example.com"
    shop.operator(resources=[{"example": "Widget", "patch": {"metadata": {"finalizers": ["example.com/drain"]}}}]).ok()
    cluster.apply(config_map("someone-elses", shop.namespace))
    shop.operator(state="absent", purge=True, wait_timeout=3).failed_with("Timeout", "example.com/drain")
    assert shop.running() == {shop.csv("1.0.0"): "Succeeded"}
    assert shop.get(widgets, "example")["metadata"]["finalizers"] == ["example.com/drain"]

    cluster.patch(widgets, "example", {"metadata": {"finalizers": None}}, shop.namespace)
    (leftover,) = shop.operator(state="absent", purge=True).ok().leftovers
    assert (leftover["kind"], "someone-elses" in leftover["why"]) == ("Namespace", True)


def test_purge_keeps_what_another_install_needs(shop, cluster):
    shop.offer()
    widgets, second = f"widgets.{shop.package}.example.com", f"{shop.name}-b"
    for namespace in (shop.namespace, second):
        shop.operator(namespace=namespace, resources=[{"example": "Widget"}]).ok()
    cluster.run("olm_operator", name=shop.package, state="absent").failed_with("SubscriptionConflict", "`namespace`")
    assert kept(shop.operator(state="absent", purge=True).ok()) == {("CustomResourceDefinition", widgets)}
    assert [widget["metadata"]["namespace"] for widget in cluster.all(widgets)] == [second]


def test_a_pending_install_is_removed_and_a_group_that_was_there_stays(shop, cluster):
    shop.offer()
    cluster.namespace(shop.namespace)
    pending = subscription(shop.package, shop.namespace, shop.name, installPlanApproval="Manual")
    cluster.apply(operator_group("theirs", shop.namespace), pending)
    eventually(lambda: cluster.all("installplans", shop.namespace))
    removed = shop.operator(state="absent", purge=True).ok()
    assert kept(removed) == {("OperatorGroup", "theirs"), ("Namespace", shop.namespace)}
    eventually(lambda: not cluster.all("installplans,subscriptions", shop.namespace))


@pytest.mark.by_image
def test_removal_during_the_install_leaves_no_csv_and_a_reinstall_works(shop):
    shop.offer()
    shop.operator(wait=False).ok()
    eventually(shop.running)
    shop.operator(state="absent").ok()
    assert stays(lambda: shop.running() == {}, 3)
    assert shop.operator().ok().version == "1.0.0"


def test_a_dependency_that_stays_is_listed_unless_it_has_an_item(shop, name):
    library = f"{name}-lib"
    shop.offer(requires={library: ">=1.0.0"}, also=[shop.describe(package=library)]).operator().ok()

    def left(result):
        return [each["name"] for each in result["leftovers"] if each["kind"] == "Subscription"]

    assert left(shop.stack({}, {"name": library}, state="absent", check=True).ok().item(shop.package)) == []
    (subscription,) = left(shop.operator(state="absent").ok())
    assert subscription.startswith(library)
    assert list(shop.running()) == [shop.csv("1.0.0", library)]
