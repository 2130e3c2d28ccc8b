"""Plans that find the catalogs' images by themselves, and read the manifests from the bundles' images."""

import pytest

from plugins.plugin_utils.reports import gate
from plugins.plugin_utils.reports.run import run_of
from tests.support.objects import NUMBER, TEXT, fields, obj, subscription
from tests.support.plans import RED_WIDGET, SECRETS, has, planned
from tests.support.runner import run_playbook, write_yaml

pytestmark = pytest.mark.by_image

OFF = {"enabled": False}
VERSIONS = (
    {"version": "1.0.0", "spec_schema": fields(size=NUMBER, colour=TEXT), "more_kinds": ["Gadget"]},
    {"version": "1.1.0", "spec_schema": fields(size=NUMBER, colour=TEXT, shape=TEXT)},
    {"version": "2.0.0", "spec_schema": fields(size=NUMBER), "cluster_rules": SECRETS},
)


def plan_of(shop, *items, **options):
    return planned(shop, *items, **{"registry": shop.registry, **options}).row(items[-1]["name"]).plan


def gate_blocks(shop, *items, **options):
    return gate.meeting(run_of(planned(shop, *items, **options), "localhost", "planned"), "blocked")


def assert_shows_each_hop(plan, shop):
    assert (plan["action"], plan["hops"], plan["hops_certain"]) == ("upgrade", ["1.1.0", "2.0.0"], True), plan
    assert has(plan["crd_changes"], "1.1.0: ", "gains spec.shape")
    assert has(plan["crd_changes"], "1.1.0: CRD gadgets", "It stays")
    assert has(plan["crd_changes"], "2.0.0: ", f"{shop.namespace}/example", "would lose spec.colour")
    assert "2.0.0: get and list on secrets, in the whole cluster." in plan["new_permissions"]
    assert has(plan["blockers"], "2.0.0: ", "spec.colour", "allow_data_loss")
    assert plan["not_checked"] == []
    (operator,) = plan["operators"]
    assert (operator["package"], operator["version"]) == (shop.package, "2.0.0")
    assert [hop["csv"] for hop in operator["hops"]] == [shop.csv("1.1.0"), shop.csv("2.0.0")]
    assert f"/bundles/{shop.package}@sha256:" in operator["image"]


def test_on_v0_a_plan_needs_nothing_but_the_variables(shop, cluster, name, tmp_path):
    base, store = f"{name}-base", f"{name}-store"
    queue = {"name": f"queues.{store}.example.com", "kind": "Queue", "version": "v1"}
    shop.offer(
        *VERSIONS[:2],
        {**VERSIONS[2], "requires": {base: "<3.0.0"}},
        also=[
            shop.describe("1.0.0", "2.0.0", "3.0.0", package=base, cluster_rules=SECRETS, required_crds=[queue]),
            shop.describe("0.1.0", package=store, kind="Queue"),
        ],
    )
    assert gate_blocks(shop, shop.item(), registry=shop.registry) == []
    assert gate_blocks(shop, shop.item(), registry=OFF) == [f"{shop.package}, which could not be checked"]
    shop.operator(version="1.0.0", resources=RED_WIDGET).ok()
    # The cluster goes on serving what it has pulled.
    image = cluster.get("catalogsource", name, "olm")["spec"]["image"]
    assert shop.image("1.0.0", {"version": "2.0.0", "skip_range": "<2.0.0"}, tag=image.rpartition(":")[2]) == image

    variables = {"bringup_operators": [shop.options(version="2.0.0")], "bringup_registry": shop.registry}
    with cluster.no_writes():
        flags = ("-e", f"@{write_yaml(tmp_path / 'cluster.yml', variables)}")
        play = run_playbook("bringup.operators.cluster_plan", tmp_path, *flags, env=cluster.env).ok()
    plan = play.stack().row(shop.package).plan
    assert_shows_each_hop(plan, shop)
    assert f"2.0.0: Dependency {base} 2.0.0: get and list on secrets, in the whole cluster." in plan["new_permissions"]
    assert f"2.0.0: Dependency {store} 0.1.0: CRD {queue['name']} is new." in plan["crd_changes"]
    predicted = plan["operators"][0]["dependencies"]
    assert [(each["package"], each["version"]) for each in predicted] == [(base, "2.0.0"), (store, "0.1.0")]

    manifest = subscription(shop.package, shop.namespace, name)
    manifest["spec"].update(installPlanApproval="Manual", startingCSV=shop.csv("2.0.0"))
    deploy = {"name": name, "namespace": shop.namespace, "definition": [manifest], "force_conflicts": True}
    among_manifests = plan_of(shop, {"name": "raw", "operator_deploy": deploy})
    for key in ("hops", "crd_changes", "new_permissions", "operators"):
        assert among_manifests[key] == plan[key], key

    for unreadable in ({}, {**shop.registry, **OFF}):
        blind = plan_of(
            shop, shop.item(version="2.0.0"), registry=unreadable, env={"BRINGUP_IMAGE_CACHE": tmp_path / "no"}
        )
        assert not blind["hops_certain"]
        assert has(blind["not_checked"], f"The image of CatalogSource olm/{name} was not read")
        assert has(blind["not_checked"], "CRDs of", "2.0.0")


@pytest.mark.soak
def test_olm_installs_and_upgrades_the_dependencies_that_the_plan_names(shop, cluster, name):
    base = f"{name}-base"
    shop.offer(
        {"version": "1.0.0", "requires": {base: "<2.0.0"}},
        {"version": "2.0.0", "requires": {base: ">=2.0.0"}},
        {"version": "3.0.0", "requires": {f"{name}-missing": ">=1.0.0"}},
        also=[shop.describe(*VERSIONS, package=base)],
    )

    def dependencies(version, **options):
        (operator,) = plan_of(shop, shop.item(version=version, **options))["operators"]
        return [(each["csv"], each["image"]) for each in operator["dependencies"]]

    first = dependencies("1.0.0")
    shop.operator(version="1.0.0").ok()
    assert set(shop.running()) == {shop.csv("1.0.0"), first[0][0]} == {shop.csv("1.0.0"), shop.csv("1.1.0", base)}
    assert dependencies("1.0.0") == first

    cluster.apply(obj(f"{base}.example.com/v1", "Widget", "mine", shop.namespace, spec={"colour": "red"}))
    plan = plan_of(shop, shop.item(version="2.0.0"))
    assert has(plan["blockers"], f"2.0.0: Dependency {base} 2.0.0: ", "spec.colour"), plan
    assert has(plan_of(shop, shop.item(version="3.0.0"))["blockers"], f"3.0.0: It requires the package {name}-missing")
    second = dependencies("2.0.0")
    shop.operator(version="2.0.0", allow_data_loss=True, allow_upgrades=[base]).ok()
    shop.await_running("2.0.0", base)
    assert dependencies("2.0.0") == second


@pytest.mark.olm("v1")
def test_on_v1_a_plan_needs_nothing_but_the_variables(v1_shop):
    shop = v1_shop.offer(*VERSIONS, apis=["v1"])
    on_v1 = {"olm_api": "v1", "source": shop.name}
    shop.operator(version="1.0.0", resources=RED_WIDGET, **on_v1).ok()
    plan = plan_of(shop, shop.item(version="2.0.0", **on_v1))
    assert_shows_each_hop(plan, shop)

    without_catalogd = plan_of(shop, shop.item(version="2.0.0", **on_v1), direct=True)
    assert (without_catalogd["hops"], without_catalogd["crd_changes"]) == (plan["hops"], plan["crd_changes"])
    assert has(without_catalogd["not_checked"], "only if it can read from catalogd")

    for options, action in (({}, "upgrade"), ({"version": "2.0.0"}, "upgrade"), ({"version": "1.0.0"}, "change")):
        misspelt = plan_of(shop, shop.item(channel="stabel", **on_v1, **options))
        assert (misspelt["action"], misspelt["hops"]) == (action, [])
        (blocker,) = misspelt["blockers"]
        assert 'no channel "stabel"' in blocker

    # A run reads no bundle, and so leaves the CRDs to OLM's check.
    shop.cluster.discard(shop.crd, "example", shop.namespace)
    (blocker,) = plan_of(shop, shop.item(version="2.0.0", **on_v1))["blockers"]
    assert has([blocker], "2.0.0: OLM's own check refuses", "spec.colour is removed", "spec.shape is removed")
    assert plan_of(shop, shop.item(version="2.0.0", allow_data_loss=True, **on_v1))["blockers"] == []
    shop.operator(version="2.0.0", **on_v1).failed_with("DataLoss", "spec.shape")


@pytest.mark.parametrize("api", ["v0", "v1"])
def test_a_catalog_that_is_yet_to_come_is_read_from_its_image(v1_shop, api):
    shop = v1_shop
    image = shop.image(
        {"version": "0.9.0", "install_modes": ["OwnNamespace"]},
        {"version": "1.0.0", "install_modes": ["AllNamespaces"], "cluster_rules": SECRETS},
        "1.1.0",
    )
    catalog = {"name": "catalog", "olm_catalog": {"name": shop.name, "olm_api": api, "image": image}}
    plan = plan_of(shop, catalog, shop.item(olm_api=api, version="1.0.0"))
    assert (plan["action"], plan["hops"], plan["hops_certain"], plan["blockers"]) == ("install", ["1.0.0"], True, [])
    assert plan["crd_changes"] == [f"1.0.0: CRD {shop.crd} is new."]
    items = (catalog, shop.item(olm_api=api, version="1.0.0"))
    assert gate_blocks(shop, *items, registry=shop.registry) == []
    assert gate_blocks(shop, *items, registry=OFF) == [f"{shop.package}, which could not be checked"]
    assert "1.0.0: get and list on secrets, in the whole cluster." in plan["new_permissions"]
    assert has(plan_of(shop, catalog, shop.item(olm_api=api, version="3.0.0"))["blockers"], "has no version 3.0.0")
    unconfined = shop.item(olm_api=api, version="0.9.0", target_namespaces=[])
    assert has(plan_of(shop, catalog, unconfined)["blockers"], "it supports OwnNamespace")


def test_newer_versions_are_from_a_catalog_that_is_yet_to_come_among_manifests(shop, name):
    spec = {"sourceType": "grpc", "image": shop.image("1.0.0", "1.1.0")}
    catalog = obj("operators.coreos.com/v1alpha1", "CatalogSource", name, shop.namespace, spec=spec)
    raw = {"name": "raw", "operator_deploy": {"name": name, "namespace": shop.namespace, "definition": [catalog]}}
    with shop.cluster.no_writes():
        items = [raw, shop.item(version="1.0.0")]
        listed = shop.run("operator_stack", items=items, state="outdated", registry=shop.registry).ok()
    assert [each["version"] for each in listed.row(shop.package).available] == ["1.1.0"]
    assert gate.meeting(run_of(listed, "localhost", "outdated"), "outdated") == [shop.package]


def test_on_v1_an_unread_catalog_that_may_outrank_the_others_is_not_checked(v1_shop):
    shop = v1_shop
    image = shop.image("1.0.0")

    def items(priority):
        read = {"name": shop.name, "olm_api": "v1", "image": image, "priority": 1000}
        unread = {**read, "name": f"{shop.name}-other", "image": f"{image}-missing", "priority": priority}
        catalogs = [{"name": f"catalog {each['name']}", "olm_catalog": each} for each in (read, unread)]
        return [*catalogs, shop.item(olm_api="v1")]

    unknown = [f"{shop.package}, which could not be checked"]
    assert gate_blocks(shop, *items(999), registry=shop.registry) == []
    assert gate_blocks(shop, *items(1001), registry=shop.registry) == unknown
    listed = shop.run("operator_stack", items=items(1001), state="outdated", registry=shop.registry).ok()
    assert gate.meeting(run_of(listed, "localhost", "outdated"), "outdated") == unknown


def test_a_run_reads_only_the_image_that_it_is_given_and_only_to_change_something(shop, cluster, name):
    shop.offer({"version": "1.0.0", "install_modes": ["AllNamespaces"]}, *VERSIONS[1:])
    image = cluster.get("catalogsource", name, "olm")["spec"]["image"]
    given = {"catalog_src": [f"docker://{image}"], "registry": shop.registry}

    confined = {"version": "1.0.0", "target_namespaces": [shop.namespace]}
    assert has(plan_of(shop, shop.item(**confined))["blockers"], "it supports AllNamespaces")
    with cluster.no_writes():
        shop.stack(confined, **given).failed_with("UnsupportedInstallMode", "it supports AllNamespaces")

    installed = shop.stack({"version": "1.1.0", "resources": RED_WIDGET}, registry=shop.registry).ok()
    unchanged = shop.stack({"version": "1.1.0"}, **given).ok()
    upgrade = {"version": "2.0.0", "allow_data_loss": True}
    status = shop.stack(upgrade, state="inspected", **given).ok()
    assert not unchanged.changed
    assert not [each for each in (installed, unchanged, status) if "Reading the catalog" in each.said]
    assert "Reading the catalog" in shop.stack(upgrade, check=True, **given).ok().said


def test_a_rollback_checks_the_older_bundle_in_its_image(shop, cluster, name):
    shop.offer({"version": "0.9.0", "spec_schema": fields(size=NUMBER)}, *VERSIONS[:2])
    shop.operator(version="1.1.0", resources=RED_WIDGET).ok()
    image = cluster.get("catalogsource", name, "olm")["spec"]["image"]
    catalog = {"name": "catalog", "olm_catalog": {"name": name, "image": image}}

    def roll_back(version, *others, **options):
        items = [*others, shop.item(version=version, allow_downgrade=True)]
        return shop.run("operator_stack", items=items, registry=shop.registry, **options)

    with cluster.no_writes():
        roll_back("0.9.0", catalog_src=[f"docker://{image}"]).failed_with("DataLoss", "stays at 1.1.0", "spec.colour")
    plan = plan_of(shop, shop.item(version="0.9.0", allow_downgrade=True))
    assert (plan["action"], len(plan["blockers"])) == ("downgrade", 1), plan
    with cluster.requests() as seen:
        assert roll_back("1.0.0", catalog).ok().row(shop.package).version == "1.0.0"
    assert not [each for each in seen if "bringup-preview" in each["requestURI"]]
