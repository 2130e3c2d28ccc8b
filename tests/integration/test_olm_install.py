"""olm_operator: the first install, and what it refuses before writing anything."""

import pytest

from plugins.module_utils._core import progress
from sandbox import catalogs
from tests.support.cluster import eventually
from tests.support.objects import NUMBER, fields, operator_group, subscription
from tests.support.runner import task

OWN = ["OwnNamespace", "SingleNamespace"]
REAL = {
    "etcd": ("etcd", "etcdoperator.v0.9.4"),
    "hyperfoil-bundle": ("operators", "hyperfoil-operator.v0.26.0"),
    "koku-metrics-operator": ("koku-metrics-operator", "koku-metrics-operator.v4.4.1"),
    "kube-green": ("operators", "kube-green.v0.7.1"),
    "kuadrant-operator": ("operators", "kuadrant-operator.v0.11.1"),
}


@pytest.mark.slow
def test_published_operators_install_given_only_their_name(corpus, new_cluster, tmp_path):
    cluster = new_cluster()
    catalogs.publish(cluster.home, "community", corpus / "bundles")
    tasks = [task("olm_operator", name=name) for name in REAL]

    with cluster.no_writes():
        predicted = cluster.play(tmp_path, tasks, "--check", "--diff").ok()
    assert "+kind: Subscription" in predicted.output
    first = cluster.play(tmp_path, tasks).ok()

    assert [(r.namespace, r.csv) for r in first.results] == list(REAL.values())
    assert [(r.csv, r.done) for r in predicted.results] == [(r.csv, r.done) for r in first.results]
    installed = [*REAL.values(), ("operators", "authorino-operator.v0.13.0")]
    for namespace, csv in installed:
        assert "Succeeded" in [step["phase"] for step in cluster.get("csv", csv, namespace)["status"]["conditions"]]
    # OLM may run a finished plan once more, and then briefly reinstalls an operator that has a conversion webhook.
    eventually(lambda: all(cluster.csvs(namespace)[csv] == "Succeeded" for namespace, csv in installed))
    with cluster.no_writes():
        assert [name for name in REAL if cluster.run("olm_operator", name=name).ok().changed] == []


@pytest.mark.by_image
def test_all_options_land_on_the_cluster_and_are_kept_when_left_out(shop, cluster, tmp_path):
    shop.offer("1.0.0", {"version": "2.0.0", "channels": ["fast"]})
    watched = cluster.namespace(f"{shop.name}-apps")
    options = shop.options(
        channel="fast",
        source=shop.name,
        source_namespace="olm",
        subscription_name="mine",
        operator_group="group",
        operator_group_annotations={"example.com/note": "hello"},
        target_namespaces=[watched],
        csv_namespace=watched,
        namespace_labels={"example.com/monitored": True},
        namespace_annotations={"example.com/team": "db"},
        config={"env": [{"name": "MODE", "value": "fast"}]},
    )
    play = cluster.play(tmp_path, [task("olm_operator", **options)]).ok()

    assert "Subscription" in play.output.partition("changed: [localhost]")[0], "progress comes before the result"
    assert shop.get("operatorgroup", "group")["spec"]["targetNamespaces"] == [watched]
    assert shop.get("operatorgroup", "group")["metadata"]["annotations"]["example.com/note"] == "hello"
    assert cluster.get("namespace", shop.namespace)["metadata"]["labels"]["example.com/monitored"] == "true"
    assert cluster.get("csv", shop.csv("2.0.0"), watched)["status"]["phase"] == "Succeeded"
    assert shop.get("subscription", "mine")["spec"]["config"] == options["config"]
    with cluster.no_writes():
        assert not shop.operator(**options).ok().changed
        bare = cluster.run("olm_operator", name=shop.package).ok()
    assert (bare.changed, bare.channel, bare.namespace, bare.version) == (False, "fast", shop.namespace, "2.0.0")


@pytest.mark.by_image
def test_what_another_tool_installed_is_adopted(shop, cluster):
    shop.offer()
    cluster.namespace(shop.namespace)
    cluster.apply(
        operator_group("theirs", shop.namespace), subscription(shop.package, shop.namespace, shop.name, "other")
    )
    shop.await_plan("other")
    with cluster.no_writes():
        result = shop.operator(operator_group="ours").ok()
    assert (result.changed, result.subscription, result.csv) == (False, "other", shop.csv("1.0.0"))
    assert "theirs is used instead of ours" in result.warned

    cluster.apply(
        subscription(shop.package, shop.namespace, shop.name, "other", installPlanApproval="Automatic"),
        manager="argocd",
    )
    with cluster.no_writes():
        shop.operator(approval="Manual").failed_with("FieldConflict", "argocd", ".spec.installPlanApproval")
    assert shop.operator(approval="Manual", force_conflicts=True).ok().approval == "Manual"


def test_mistakes_fail_before_any_write_with_the_choices(shop, cluster):
    shop.offer("1.0.0", {"version": "2.0.0", "channels": ["fast"]}, install_modes=OWN)
    crowded = cluster.namespace(f"{shop.name}-two")
    cluster.apply(operator_group("one", crowded, [crowded]), operator_group("two", crowded, [crowded]))
    cases = [
        ({"name": shop.package + "x"}, "PackageNotFound", shop.package + "."),
        ({"name": shop.package + "x", "check": True}, "PackageNotFound", "nearest"),
        ({"channel": "stabel"}, "ChannelNotFound", "fast and stable (the default)"),
        ({"source": "nowhere"}, "CatalogNotFound", f"olm/{shop.name}"),
        ({"version": "2.0.0"}, "VersionNotFound", "It is in fast"),
        ({"version": "7.0.0"}, "VersionNotFound", "This one has 1.0.0. Correct `version`."),
        ({"version": 1.10}, "InvalidOptions", "quotes"),
        ({"version": "1.0.0", "state": "latest"}, "InvalidOptions", "pin"),
        ({"version": "1.0.0", "approval": "Automatic"}, "InvalidOptions", "pin"),
        ({"target_namespaces": []}, "UnsupportedInstallMode", "OwnNamespace and SingleNamespace"),
        ({"namespace": "operators"}, "UnsupportedInstallMode", "global-operators"),
        ({"namespace": crowded}, "TooManyOperatorGroups", "one and two"),
        ({"target_namespaces": [shop.namespace], "csv_namespace": "default"}, "CSVNamespaceExcluded", "default"),
        ({"resources": [{"example": "Gadget"}]}, "InvalidOptions", "It has Widget"),
        ({"config": {"envv": []}}, "Rejected", "envv"),
    ]
    with cluster.no_writes():
        for options, reason, words in cases:
            assert shop.operator(**options).failed_with(reason, words).changes == []


def test_a_package_in_several_catalogs_needs_a_source_unless_one_is_red_hats(shop, cluster):
    shop.offer()
    cluster.publish(f"{shop.name}-b", [shop.describe()], shop.folder)
    shop.operator().failed_with("AmbiguousPackage", f"olm/{shop.name} and olm/{shop.name}-b")
    cluster.publish("redhat-operators", [shop.describe()], shop.folder)
    try:
        assert shop.operator(check=True).ok().source == "redhat-operators"
    finally:
        cluster.delete("catalogsource", "redhat-operators", "olm")


def test_a_group_is_retargeted_only_while_nobody_else_uses_it(shop, cluster):
    other = f"{shop.name}-other"
    shop.offer(also=[shop.describe(package=other)])
    shop.operator().ok()
    assert ("updated", "OperatorGroup", shop.namespace) in shop.operator(target_namespaces=[]).ok().done
    assert "targetNamespaces" not in shop.get("operatorgroup", shop.namespace)["spec"]
    with cluster.no_writes():
        shop.operator(name=other, target_namespaces=[shop.namespace]).failed_with("OperatorGroupConflict", shop.package)


@pytest.mark.soak
@pytest.mark.by_image
def test_a_pin_that_lacks_the_install_mode_of_the_head_fails_with_advice_that_works(shop):
    shop.offer({"version": "1.0.0", "install_modes": ["AllNamespaces"]}, "1.1.0")
    shop.stall("UnsupportedInstallMode", "supports AllNamespaces", "`target_namespaces`", version="1.0.0")
    assert shop.operator(version="1.0.0", target_namespaces=[]).ok().version == "1.0.0"


def test_the_copy_of_a_global_install_is_not_taken_for_a_second_one(shop, cluster):
    shop.offer()
    cluster.namespace(shop.namespace)
    assert cluster.run("olm_operator", name=shop.package, csv_namespace=shop.namespace).ok().namespace == "operators"
    with cluster.no_writes():
        shop.operator().failed_with("AlreadyInstalled", "namespace: operators")

    cluster.apply(
        operator_group("g", shop.namespace, [shop.namespace]), subscription(shop.package, shop.namespace, shop.name)
    )
    shop.operator().failed_with("AlreadyInstalled", "operators")


def test_an_example_loses_the_fields_that_its_crd_lacks_but_a_patch_does_not(shop, cluster):
    parts = {"type": "array", "items": fields(size=NUMBER)}
    example = {"size": 1, "legacy": True, "parts": [{"size": 2, "old": 3}]}
    shop.offer(spec_schema=fields(size=NUMBER, parts=parts), example_spec=example)
    assert "spec.legacy and spec.parts[0].old" in shop.operator(resources=[{"example": "Widget"}]).ok().warned
    assert shop.get(f"widgets.{shop.package}.example.com", "example")["spec"] == {"size": 1, "parts": [{"size": 2}]}
    with cluster.no_writes():
        assert not shop.operator(resources=[{"example": "Widget"}]).ok().changed
        shop.operator(resources=[{"example": "Widget", "patch": {"spec": {"sise": 2}}}]).failed_with("Rejected", "sise")


@pytest.mark.by_image
def test_without_wait_a_pin_is_still_approved(shop):
    shop.offer("1.0.0", "1.1.0", pod_delay=600)
    assert shop.operator(version="1.0.0", wait=False).ok().approved == [shop.csv("1.0.0")]
    assert eventually(shop.running).keys() == {shop.csv("1.0.0")}


def test_a_timeout_says_what_it_was_waiting_for_and_the_wait_has_a_heartbeat(shop, monkeypatch):
    monkeypatch.setattr(progress, "HEARTBEAT_SECONDS", 2)
    shop.offer(pod_delay=600)
    shop.operator(wait=False).ok()
    eventually(lambda: shop.running() == {shop.csv("1.0.0"): "Installing"})
    result = shop.operator(wait_timeout=10).failed_with("Timeout", "10 s", shop.csv("1.0.0"), "Installing")
    assert "Still waiting" in result.said


@pytest.mark.parametrize("module", ["olm_operator", "olm_catalog"])
def test_a_cluster_without_olm_fails_but_only_warns_in_check_mode(empty_cluster, module):
    cluster = empty_cluster
    args = {"name": "x", "namespace": "new", **({"image": "example.com/index"} if module == "olm_catalog" else {})}
    with cluster.no_writes():
        cluster.run(module, **args).failed_with("OLMNotInstalled", "bringup.operators.olm")
        predicted = cluster.run(module, check=True, **args).ok()
        assert not cluster.run(module, state="absent", **args).ok().changed
    assert predicted.changed
    assert "OLM is not installed" in predicted.warned
    assert predicted.unverified
