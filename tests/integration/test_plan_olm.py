"""operator_stack's plan and status for operators on OLM v0."""

import random
import re
from collections import Counter

import pytest

from sandbox import catalogs, samples
from tests.support.generators import upgrade_graph
from tests.support.objects import NUMBER, TEXT, config_map, fields, subscription
from tests.support.plans import RED_WIDGET, SECRETS, has, passed_over, planned
from tests.support.runner import task


@pytest.mark.matrix
def test_a_plan_has_each_hop_with_its_crds_and_permissions(shop, cluster, tmp_path):
    shop.offer(
        {"version": "1.0.0", "spec_schema": fields(size=NUMBER, colour=TEXT)},
        {"version": "1.1.0", "spec_schema": fields(size=NUMBER, colour=TEXT, shape=TEXT), "more_kinds": ["Gadget"]},
        {"version": "1.2.0"},
        {
            "version": "2.0.0",
            "replaces": "1.1.0",
            "skips": ["1.2.0"],
            "spec_schema": fields(size=NUMBER),
            "cluster_rules": SECRETS,
        },
    )
    graph = {"catalog_src": shop.catalog_file}
    new = planned(shop, shop.item(version="1.0.0"), **graph).row(shop.package)
    assert (new.version, new.wanted, new.plan["action"], new.plan["hops"]) == (None, "1.0.0", "install", ["1.0.0"])
    assert new.plan["crd_changes"] == [f"1.0.0: CRD widgets.{shop.package}.example.com is new."]

    shop.operator(version="1.0.0", resources=RED_WIDGET).ok()
    shop.await_offer("1.1.0")
    with cluster.no_writes():
        stack = task("operator_stack", items=[shop.item(version="2.0.0")], state="planned", **graph)
        row = cluster.play(tmp_path, [stack]).ok().stack().row(shop.package)
    plan = row.plan
    assert (row.version, row.wanted, row.pending_upgrade["newest"]) == ("1.0.0", "2.0.0", "2.0.0")
    assert (plan["action"], plan["hops"], plan["hops_certain"]) == ("upgrade", ["1.1.0", "2.0.0"], True)
    assert has(plan["crd_changes"], "1.1.0: ", "gains spec.shape")
    assert has(plan["crd_changes"], "1.1.0: CRD gadgets", "is new")
    (image,) = [each for each in row.differences if each["kind"] == "Deployment"]
    assert (image["cause"], image["old"].rpartition(":")[2], image["new"].rpartition(":")[2]) == (
        "change",
        "1.0.0",
        "2.0.0",
    )
    assert has(plan["crd_changes"], "2.0.0: ", f"{shop.namespace}/example", "would lose spec.colour")
    assert "2.0.0: get and list on secrets, in the whole cluster." in plan["new_permissions"]
    assert has(plan["blockers"], "2.0.0: ", "spec.colour", "allow_data_loss")
    assert plan["not_checked"] == []

    allowed = planned(shop, shop.item(version="2.0.0", allow_data_loss=True), **graph).row(shop.package).plan
    assert (allowed["blockers"], allowed["crd_changes"]) == ([], plan["crd_changes"])

    blind = planned(shop, shop.item(version="2.0.0")).row(shop.package).plan
    assert (blind["hops"], blind["hops_certain"]) == (["1.1.0", "2.0.0"], False)
    assert has(blind["crd_changes"], "gains spec.shape")
    assert has(blind["not_checked"], "may also pass through 1.2.0")
    assert has(blind["not_checked"], "CRDs of 2.0.0")
    assert has(blind["not_checked"], "permissions of 2.0.0")

    skipped = [shop.item(version="1.2.0")]
    assert has(planned(shop, *skipped, **graph).row(shop.package).plan["blockers"], "cannot reach 1.2.0")
    with cluster.no_writes():
        shop.run("operator_stack", items=skipped, **graph).failed_with("VersionSkipped", "1.1.0 and 2.0.0")

    same = planned(shop, shop.item(version="1.0.0", resources=RED_WIDGET), **graph).row(shop.package)
    assert (same.status, same.plan["action"], same.plan["hops"], same.plan["blockers"]) == ("ok", "none", [], [])
    gone = planned(shop, shop.item(state="absent"), purge=True).row(shop.package)
    assert (gone.version, gone.plan["action"]) == ("1.0.0", "remove")
    assert has(gone.plan["crd_changes"], "is deleted", f"{shop.namespace}/example")


def test_a_plan_goes_by_the_new_catalog_when_the_stack_replaces_it(shop, cluster, name, tmp_path):
    shop.offer("1.0.0", "1.1.0").operator(version="1.1.0").ok()
    samples.generate([shop.describe("1.0.0", "1.1.0", "1.2.0", "1.3.0")], tmp_path / "next")
    address, _offered = catalogs.serve(cluster.home, f"{name}-next", tmp_path / "next")
    catalog = {"name": "catalog", "olm_catalog": {"name": name, "address": address, "force_conflicts": True}}
    graph = cluster.home.path / "catalogs" / f"{name}-next" / "config"

    result = planned(shop, catalog, shop.item(version="1.3.0"), catalog_src=graph)
    plan = result.row(shop.package).plan
    assert result.row("catalog").plan["action"] == "change"
    assert (plan["hops"], plan["hops_certain"], plan["blockers"]) == (["1.2.0", "1.3.0"], True, [])
    assert has(plan["not_checked"], "goes by `catalog_src`")
    missing = planned(shop, catalog, shop.item(version="1.4.0"), catalog_src=graph).row(shop.package).plan
    assert has(missing["blockers"], "has no version 1.4.0")

    stale = planned(shop, shop.item(version="1.1.0"), catalog_src=graph).row(shop.package).plan
    assert (stale["action"], stale["blockers"]) == ("none", [])
    back = planned(shop, shop.item(version="1.0.0"), catalog_src=shop.catalog_file).row(shop.package).plan
    assert (back["action"], back["hops"], len(back["blockers"])) == ("downgrade", ["1.0.0"], 1)
    rollback = shop.item(version="1.0.0", allow_downgrade=True)
    row = planned(shop, rollback, catalog_src=shop.catalog_file).row(shop.package)
    assert (row.version, row.plan["action"], row.plan["hops"]) == ("1.1.0", "downgrade", ["1.0.0"])
    assert row.plan["blockers"] == []
    assert "metadata.annotations" not in [each["field"] for each in row.differences]


@pytest.mark.exclusive
def test_what_blocks_the_next_openshift_is_listed_whether_declared_or_not(shop, cluster, name):
    needed = f"{name}-needed"
    shop.offer(
        {"version": "1.0.0", "max_openshift_version": "4.19", "deprecated": "Leaks memory."},
        {"version": "1.1.0", "max_openshift_version": "4.19"},
        {"version": "1.2.0", "max_openshift_version": "4.20", "min_kube_version": "1.30.0"},
        {"version": "1.3.0", "min_kube_version": "9.0.0"},
        requires={needed: ">=1.0.0"},
        also=[shop.describe(package=needed)],
    )
    new = planned(shop, shop.item(version="1.0.0"), catalog_src=shop.catalog_file).row(shop.package).plan
    assert f"1.0.0: OLM installs the dependency {needed} at 1.0.0." in new["notices"]
    assert f"1.0.0: Dependency {needed} 1.0.0: CRD widgets.{needed}.example.com is new." in new["crd_changes"]
    options = {"catalog_src": shop.catalog_file, "next_openshift": "4.20"}
    platform = {"name": name, "record_namespace": shop.namespace}
    shop.stack({"version": "1.0.0"}, **platform).ok()
    idle, _item = passed_over({})
    for more, status, blocks in (
        ({}, "dropped", True),
        ({"prune": True}, "dropped", False),
        ({"name": f"{name}-other"}, "unmanaged", True),
    ):
        row = planned(shop, idle, **options, **{**platform, **more}).row(shop.package)
        assert (row.status, has(row.plan["blockers"], "OpenShift 4.20")) == (status, blocks), row

    for items in ([], [shop.item(version="1.0.0")], passed_over(shop.item(version="1.2.0"))):
        result = planned(shop, *items, **options)
        row = result.row(shop.package)
        assert (row.status, row.version) == ("ok" if items else "unmanaged", "1.0.0")
        assert has(row.plan["blockers"], "OpenShift 4.20", "is 4.19", "lowest version that does not is 1.2.0")
        assert has(row.plan["notices"], "deprecated", "Leaks memory.")
        assert not {needed, "packageserver"} & {each["name"] for each in result.report}

    cured = planned(shop, shop.item(version="1.2.0"), **options).row(shop.package).plan
    assert cured["blockers"] == []
    assert has(cured["notices"], "carry out this plan first")
    assert has(cured["notices"], "Kubernetes 1.30.0")
    settings = {"name": name, "namespace": name, "definition": [config_map("settings")]}
    dependant = {"name": "app", "needs": [shop.package], "operator_deploy": settings}
    too_new = planned(shop, shop.item(version="1.3.0"), dependant, **options)
    assert has(too_new.row(shop.package).plan["blockers"], "Kubernetes 9.0.0")
    assert too_new.row("app").plan["blockers"] == [f"It needs {shop.package}, whose plan is blocked."]

    condition = {"type": "Upgradeable", "status": "False", "reason": "Busy", "message": "A backup is running"}
    condition["lastTransitionTime"] = "2026-01-01T00:00:00Z"
    cluster.patch("operatorcondition", shop.csv("1.0.0", needed), {"spec": {"conditions": [condition]}}, shop.namespace)
    held = planned(shop, shop.item(version="1.0.0"), dependant, **options)
    assert has(held.row(needed).plan["blockers"], "Upgradeable: False", "A backup is running")
    # What blocks only the cluster's upgrade fails no item.
    assert has(held.row(shop.package).plan["blockers"], "OpenShift 4.20")
    assert (held.row("app").plan["action"], held.row("app").plan["blockers"]) == ("install", [])

    anywhere = passed_over({"name": shop.package, "olm_operator": {"name": shop.package}})
    read = {"apiGroups": ["*"], "verbs": ["get", "list"]}
    everywhere = {**read, "resources": ["namespaces", "subscriptions", "catalogsources", "packagemanifests"]}
    tenant = cluster.account(name, shop.namespace, [{**read, "resources": ["*"]}], [everywhere])
    limited = shop.run("operator_stack", items=anywhere, state="planned", **options, **tenant).ok()
    assert has(limited.row(shop.package).plan["blockers"], "OpenShift 4.20"), limited.row(shop.package).plan

    cluster.delete("subscription", shop.package, shop.namespace)
    orphan = planned(shop, *passed_over(shop.item()), **options).row(shop.package)
    assert has(orphan.plan["blockers"], "OpenShift 4.20")
    # Without a Subscription or a namespace to find it by, it counts as not installed, and so is not passed over.
    assert planned(shop, *anywhere, **options).row(shop.package).plan["action"] != "none"


def test_an_upgrade_that_olm_cannot_make_blocks_a_dependant_only_if_the_item_asks_for_it(shop, cluster, name):
    shop.offer("1.0.0", {"version": "3.0.0", "channels": ["island"], "replaces": ""}).operator().ok()
    cluster.patch("subscription", shop.package, {"spec": {"channel": "island"}}, shop.namespace)
    graph = {"catalog_src": shop.catalog_file}
    settings = {"name": name, "namespace": name, "definition": [config_map("settings")]}
    dependant = {"name": "app", "needs": [shop.package], "operator_deploy": settings}

    for asking in (shop.item(state="latest"), shop.item(channel="island")):
        blocked = planned(shop, asking, dependant, **graph)
        assert blocked.row(shop.package).plan["action"] == "upgrade"
        assert has(blocked.row("app").plan["blockers"], f"It needs {shop.package}")

    items = [shop.item(config={"nodeSelector": {"zone": "a"}}), dependant]
    edited = planned(shop, *items, **graph)
    assert has(edited.row(shop.package).plan["blockers"], "cannot reach 3.0.0 from 1.0.0")
    assert (edited.row(shop.package).plan["action"], edited.row("app").plan["blockers"]) == ("change", [])
    assert shop.run("operator_stack", items=items, **graph).ok().row("app").status == "changed"


def test_status_shows_what_runs_and_who_changed_it_and_costs_a_plain_run_nothing(shop, cluster):
    wanted = {"version": "1.0.0", "config": {"nodeSelector": {"zone": "a"}}}
    installed = shop.offer("1.0.0", "1.1.0", "1.2.0").stack(wanted).ok().row(shop.package)
    assert (installed.version, installed.previous_version) == ("1.0.0", None)
    shop.await_offer("1.1.0")

    def reads(run):
        with cluster.requests() as seen:
            assert not run().ok().changed
        return Counter(each["objectRef"]["resource"] for each in seen if "objectRef" in each)

    assert reads(lambda: shop.stack(wanted)) - reads(lambda: shop.operator(**wanted)) == {}

    cluster.patch("subscription", shop.package, {"spec": {"config": {"nodeSelector": {"zone": "b"}}}}, shop.namespace)
    with cluster.no_writes():
        items = [shop.item(**{**wanted, "version": "1.2.0"})]
        row = shop.run("operator_stack", items=items, state="inspected").ok().row(shop.package)
    assert (row.version, row.wanted, "plan" in row) == ("1.0.0", "1.2.0", False)
    assert (row.pending_upgrade["version"], row.pending_upgrade["newest"]) == ("1.1.0", "1.2.0")
    assert ("Subscription", "spec.config.nodeSelector.zone", "kubectl-patch") in [
        (each["kind"], each["field"], each["manager"]) for each in row.drift
    ]
    assert [(each["old"], each["new"]) for each in row.differences if each["cause"] == "drift"] == [("a", "b")]


def test_a_plan_shows_a_wider_scope_and_outlives_a_damaged_bundle(shop, tmp_path):
    shop.offer("1.0.0", "1.1.0").operator(version="1.0.0", target_namespaces=[shop.namespace]).ok()
    wider = planned(shop, shop.item(version="1.0.0", target_namespaces=[])).row(shop.package).plan
    assert wider["action"] == "change"
    assert has(wider["new_permissions"], "1.0.0: ", "in the whole cluster")

    damaged = tmp_path / "damaged.json"
    damaged.write_text(re.sub(r'"data": *"[^"]*"', '"data": "e30K/w=="', shop.catalog_file.read_text()))
    plan = planned(shop, shop.item(state="latest"), catalog_src=damaged).row(shop.package).plan
    assert has(plan["not_checked"], "The plan is incomplete")
    assert not plan["hops_certain"]


def test_neither_a_subscription_among_manifests_nor_that_of_a_rollback_is_unmanaged(shop, cluster, name):
    def unmanaged(*items):
        report = shop.run("operator_stack", items=items, state="inspected").ok().report
        return [row["name"] for row in report if row["status"] == "unmanaged" and row["namespace"] == name]

    manifest = subscription(shop.package, name, name)
    cluster.namespace(name)
    cluster.apply(manifest)
    assert unmanaged() == [shop.package]
    assert (
        unmanaged({"name": "raw", "operator_deploy": {"name": name, "namespace": name, "definition": [manifest]}}) == []
    )
    cluster.kubectl("label", "subscription", shop.package, "-n", name, "bringup.operators/preview=true")
    assert unmanaged() == []


@pytest.mark.long
@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.soak) for seed in range(1, 9))])
def test_olm_takes_the_hops_that_the_plan_predicts(shop, name, seed):
    rng = random.Random(seed)
    graphs = {f"{name}-{letter}": upgrade_graph(rng, 7 if seed else 5) for letter in ("abcde" if seed else "abc")}
    shop.offer(also=[shop.describe(*versions, package=package) for package, versions in graphs.items()])

    def items(options):
        return [shop.item(name=package, namespace=package, **options(package)) for package in graphs]

    starts = {package: rng.choice(versions[:2])["version"] for package, versions in graphs.items()}
    shop.run("operator_stack", items=items(lambda package: {"version": starts[package]})).ok()
    to_the_head = items(lambda _package: {"state": "latest", "wait_timeout": 400})
    predicted = planned(shop, *to_the_head, catalog_src=shop.catalog_file)
    real = shop.run("operator_stack", items=to_the_head)
    for package, versions in graphs.items():
        plan, row = predicted.row(package).plan, real.row(package)
        assert plan["hops_certain"], plan
        assert bool(plan["blockers"]) == (row.status == "failed"), (versions, plan, row.msg)
        assert [shop.csv(hop, package) for hop in plan["hops"]] == real.item(package).get("approved", []), versions
