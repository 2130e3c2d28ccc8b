"""operator_stack's plan and status for operators on OLM v1, and for those that move there."""

import base64
import gzip
import json
import random

import pytest

from sandbox import catalogs, samples
from tests.support.generators import upgrade_graph
from tests.support.objects import NUMBER, TEXT, fields, obj
from tests.support.plans import RED_WIDGET, SECRETS, has, passed_over, planned
from tests.support.runner import task


@pytest.fixture
def shop(v1_shop):
    return v1_shop


def on_v1(shop, **options):
    return shop.item(olm_api="v1", source=shop.name, **options)


def test_a_plan_takes_its_graph_from_the_cluster(shop, cluster):
    shop.offer(
        {"version": "1.0.0", "spec_schema": fields(size=NUMBER, colour=TEXT), "more_kinds": ["Gadget"]},
        {"version": "1.1.0", "spec_schema": fields(size=NUMBER, colour=TEXT, shape=TEXT)},
        {"version": "2.0.0", "spec_schema": fields(size=NUMBER), "cluster_rules": SECRETS},
        apis=["v1"],
    )
    new = planned(shop, on_v1(shop, version="1.0.0")).row(shop.package)
    assert (new.version, new.wanted, new.plan["action"], new.plan["hops"]) == (None, "1.0.0", "install", ["1.0.0"])
    assert has(new.plan["crd_changes"], "1.0.0: CRD widgets", "is new")

    ran = shop.run("operator_stack", items=[on_v1(shop, version="1.0.0", resources=RED_WIDGET)]).ok().row(shop.package)
    assert (ran.version, ran.pending_upgrade["version"], ran.pending_upgrade["newest"]) == ("1.0.0", "1.1.0", "2.0.0")
    with cluster.no_writes():
        stack = task("operator_stack", items=[on_v1(shop, version="2.0.0")], state="planned")
        row = shop.play([stack]).ok().stack().row(shop.package)
    plan = row.plan
    assert (row.version, row.wanted, row.pending_upgrade["newest"]) == ("1.0.0", "2.0.0", "2.0.0")
    assert (plan["action"], plan["hops"], plan["hops_certain"]) == ("upgrade", ["1.1.0", "2.0.0"], True)
    assert has(plan["crd_changes"], "1.1.0: ", "gains spec.shape")
    assert has(plan["crd_changes"], "1.1.0: CRD gadgets", "is deleted, and has no objects")
    assert has(plan["crd_changes"], "2.0.0: ", f"{shop.namespace}/example", "would lose spec.colour")
    assert all(each.startswith(("1.1.0: ", "2.0.0: ")) for each in plan["crd_changes"])
    assert "2.0.0: get and list on secrets, in the whole cluster." in plan["new_permissions"]
    (blocker,) = plan["blockers"]
    assert has([blocker], "2.0.0", "spec.colour", "allow_data_loss")
    assert plan["not_checked"] == []
    assert [(each["kind"], each["field"]) for each in row.drift] == [
        ("ClusterExtension", "spec.source.catalog.version")
    ]

    blind = planned(shop, on_v1(shop, version="2.0.0"), direct=True).row(shop.package).plan
    assert (blind["action"], blind["hops"], blind["hops_certain"]) == ("upgrade", ["2.0.0"], False)
    assert blind["crd_changes"] == []
    assert has(blind["not_checked"], "CRDs of 2.0.0")

    unknown = planned(shop, on_v1(shop, state="latest"), direct=True).row(shop.package).plan
    assert (unknown["hops"], unknown["hops_certain"]) == ([], False)

    missing = planned(shop, on_v1(shop, version="3.0.0")).row(shop.package).plan
    assert (missing["action"], missing["hops"], len(missing["blockers"])) == ("upgrade", [], 1)
    same = planned(shop, shop.item(version="1.0.0")).row(shop.package)
    assert (same.status, same.drift, same.plan["action"], same.plan["not_checked"]) == ("ok", [], "none", [])
    gone = planned(shop, shop.item(state="absent")).row(shop.package)
    assert (gone.version, gone.plan["action"], gone.plan["crd_changes"]) == ("1.0.0", "remove", [])


@pytest.mark.olm("v1")
def test_a_bundle_image_that_cannot_be_read_leaves_crds_and_permissions_unchecked(shop):
    shop.offer("1.0.0", {"version": "1.1.0", "cluster_rules": SECRETS}, apis=["v1"], metadata="olm.csv.metadata")
    shop.operator(olm_api="v1", source=shop.name, version="1.0.0").ok()
    plan = planned(shop, on_v1(shop, version="1.1.0")).row(shop.package).plan
    assert (plan["hops"], plan["hops_certain"], plan["crd_changes"]) == (["1.1.0"], True, [])
    assert has(plan["not_checked"], "The bundle image of", "was not read", "Set `ca_cert`")
    assert has(plan["not_checked"], "CRDs of 1.1.0")
    assert has(plan["not_checked"], "permissions")


def test_catalog_src_stands_in_for_a_catalog_that_the_stack_adds(shop, cluster, tmp_path):
    catalog = {"name": "catalog", "olm_catalog": {"name": shop.name, "olm_api": "v1", "image": "example.com/new:1"}}
    samples.generate([shop.describe("1.0.0", "1.1.0")], tmp_path / "bundles")
    catalogs.serve(cluster.home, shop.name, tmp_path / "bundles")

    plan = planned(shop, catalog, on_v1(shop), catalog_src=shop.catalog_file).row(shop.package).plan
    assert (plan["action"], plan["hops"], plan["hops_certain"]) == ("install", ["1.1.0"], True)
    blind = planned(shop, catalog, on_v1(shop)).row(shop.package).plan
    assert (blind["action"], blind["hops"], blind["hops_certain"]) == ("install", [], False)


@pytest.mark.olm("v1")
def test_a_dropped_crd_is_named_even_if_the_next_catalog_lacks_the_version_that_runs(shop, cluster, name, tmp_path):
    shop.offer({"version": "1.0.0", "more_kinds": ["Gadget", "ClusterGadget"]}, apis=["v1"])
    shop.operator(olm_api="v1", source=shop.name, version="1.0.0").ok()
    for kind in ("Gadget", "ClusterGadget"):  # The name of the one CRD is part of the other's.
        cluster.apply(obj(f"{shop.package}.example.com/v1", kind, "mine", shop.namespace, spec={}))
    samples.generate([shop.describe({"version": "2.0.0", "skip_range": "<2.0.0"})], tmp_path / "next")
    catalogs.serve(cluster.home, f"{name}-next", tmp_path / "next")
    graph = cluster.home.path / "catalogs" / f"{name}-next" / "config"
    changed = {"name": name, "olm_api": "v1", "image": "example.com/new:1", "force_conflicts": True}

    def plan(**options):
        items = {"name": "catalog", "olm_catalog": changed}, on_v1(shop, version="2.0.0", **options)
        return planned(shop, *items, catalog_src=graph).row(shop.package).plan

    refused, allowed = plan(), plan(allow_data_loss=True)
    assert has(plan(purge=True)["crd_changes"], "2.0.0: CRD gadgets", "is deleted", f"{shop.namespace}/mine")
    assert has(refused["crd_changes"], "2.0.0: CRD gadgets", "It stays", f"{shop.namespace}/mine")
    assert has(refused["blockers"], "2.0.0: CRD gadgets", "allow_data_loss")
    assert has(refused["blockers"], "2.0.0: CRD clustergadgets", "allow_data_loss")
    assert (allowed["crd_changes"], allowed["blockers"]) == (refused["crd_changes"], [])


@pytest.mark.exclusive
def test_what_blocks_the_next_openshift_is_listed_whether_declared_or_not(shop):
    shop.offer(
        {"version": "1.0.0", "max_openshift_version": "4.19", "deprecated": "Leaks memory."},
        {"version": "1.1.0", "max_openshift_version": "4.19"},
        {"version": "1.2.0", "min_kube_version": "9.0.0"},
    )
    shop.operator(olm_api="v1", source=shop.name, version="1.0.0").ok()
    for items in ([], [shop.item(version="1.0.0")]):
        row = planned(shop, *items, next_openshift="4.20").row(shop.package)
        assert (row.status, row.version, row.healthy) == ("ok" if items else "unmanaged", "1.0.0", True)
        assert row.pending_upgrade["newest"] == "1.2.0"
        assert has(row.plan["blockers"], "OpenShift 4.20", "is 4.19", "lowest version that does not is 1.2.0")
        assert has(row.plan["notices"], "deprecated", "Leaks memory.")
        blind = planned(shop, *items, next_openshift="4.20", direct=True, catalog_src=shop.catalog_file)
        assert has(blind.row(shop.package).plan["blockers"], "is 4.19", "lowest version that does not is 1.2.0")
        assert has(blind.row(shop.package).plan["notices"], "deprecated", "Leaks memory.")

    idle = planned(shop, *passed_over(shop.item(version="1.2.0")), next_openshift="4.20").row(shop.package)
    assert (idle.version, idle.plan["action"]) == ("1.0.0", "none")
    assert has(idle.plan["blockers"], "OpenShift 4.20", "is 4.19", "lowest version that does not is 1.2.0")
    assert has(idle.plan["notices"], "deprecated", "Leaks memory.")

    cured = planned(shop, shop.item(version="1.2.0"), next_openshift="4.20").row(shop.package).plan
    assert cured["blockers"] == []
    assert has(cured["notices"], "Kubernetes 9.0.0")


def test_a_migration_is_a_change_and_then_an_upgrade(shop):
    shop.offer("1.0.0", "1.1.0", {"version": "1.2.0", "cluster_rules": SECRETS})
    shop.operator(version="1.0.0", target_namespaces=[shop.namespace]).ok()

    row = planned(shop, on_v1(shop, version="1.0.0", migrate=True)).row(shop.package)
    assert (row.version, row.plan["action"], row.plan["hops"], row.plan["blockers"]) == ("1.0.0", "change", [], [])
    assert has(row.plan["notices"], "from OLM v0 to OLM v1 at 1.0.0")
    assert has(row.plan["new_permissions"], "1.0.0: ", "in the whole cluster")
    assert row.plan["crd_changes"] == []
    assert not {"ConfigMap", "CustomResourceDefinition"} & {each["kind"] for each in row.drift}

    further = planned(shop, on_v1(shop, version="1.2.0", migrate=True)).row(shop.package).plan
    assert (further["action"], further["hops"], further["hops_certain"]) == ("upgrade", ["1.1.0", "1.2.0"], True)
    assert "1.2.0: get and list on secrets, in the whole cluster." in further["new_permissions"]
    assert has(planned(shop, on_v1(shop)).row(shop.package).plan["blockers"], "migrate: true")


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.soak) for seed in range(1, 9))])
@pytest.mark.olm("v1")
def test_olm_takes_the_hops_that_the_plan_predicts(shop, cluster, name, seed):
    """With a pin, OLM has to accept each hop. Without one it chooses them, and its Helm releases record which."""
    rng = random.Random(seed)
    graphs = {f"{name}-{letter}": upgrade_graph(rng, 7) for letter in ("abcd" if seed else "ab")}
    shop.offer(also=[shop.describe(*versions, package=package) for package, versions in graphs.items()], apis=["v1"])
    starts = {package: {"version": rng.choice(versions[:2])["version"]} for package, versions in graphs.items()}
    ends = {
        package: {"approval": "Automatic"} if index % 2 else {"version": rng.choice(versions[4:])["version"]}
        for index, (package, versions) in enumerate(graphs.items())
    }

    def items(options):
        return [on_v1(shop, name=package, namespace=package, **options[package]) for package in graphs]

    shop.run("operator_stack", items=items(starts)).ok()
    predicted = planned(shop, *items(ends))
    real = shop.run("operator_stack", items=items(ends))
    for package, versions in graphs.items():
        plan, row = predicted.row(package).plan, real.row(package)
        assert plan["hops_certain"], plan
        assert bool(plan["blockers"]) == (row.status == "failed"), (versions, plan, row.msg)
        assert released_versions(cluster, package) == [starts[package]["version"], *plan["hops"]], versions


def released_versions(cluster, extension):
    secrets = cluster.all("secrets", "olmv1-system", "-l", f"owner=operator-controller,name={extension}")
    releases = [json.loads(gzip.decompress(base64.b64decode(each["data"]["chunk"]))) for each in secrets]
    releases.sort(key=lambda release: release["version"])
    return list(dict.fromkeys(each["labels"]["olm.operatorframework.io/bundle-version"] for each in releases))
