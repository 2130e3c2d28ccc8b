"""Installs and upgrades on real OLM v1."""

import pytest

from sandbox import registry
from tests.support.cluster import eventually, stays
from tests.support.objects import obj
from tests.support.runner import task
from tests.support.servers import error_page

pytestmark = pytest.mark.olm("v1")

BOTH_FORMS = pytest.mark.parametrize("metadata", ["olm.bundle.object", "olm.csv.metadata"])
EVERYTHING = [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}]
READ_NODES = {"apiGroups": [""], "resources": ["nodes"], "verbs": ["get"]}


def source_of(shop):
    return shop.extension()["spec"]["source"]["catalog"]


@pytest.mark.matrix(olm_v1=True)
def test_a_playbook_adds_a_catalog_and_installs_from_its_default_channel(v1_shop, cluster):
    shop = v1_shop
    image = shop.image("1.0.0", {"version": "2.0.0", "channels": ["fast"]})
    tasks = [
        task("olm_catalog", name=shop.name, image=image, olm_api="v1"),
        task("olm_operator", **shop.options(olm_api="v1", resources=[{"example": "Widget"}])),
        task("olm_operator_info", name=shop.package),
    ]
    with cluster.no_writes():
        assert "+kind: ClusterExtension" in shop.play(tasks, "--check", "--diff").ok().output

    catalog, operator, info = shop.play(tasks).ok().results

    assert (catalog.olm_api, catalog.packages) == ("v1", [shop.package])
    assert (operator.olm_api, operator.version, operator.csv) == ("v1", "1.0.0", shop.csv("1.0.0"))
    assert (operator.channel, operator.source, operator.approval) == ("stable", shop.name, "Automatic")
    assert [(row["olm_api"], row["version"], row["health"]) for row in info.operators] == [("v1", "1.0.0", "healthy")]
    assert [each["default_channel"] for each in info.packages] == ["stable"]
    assert shop.get("deployment")["status"]["availableReplicas"] == 1
    assert shop.widgets() == ["example"]
    with cluster.no_writes():
        assert not shop.run("olm_catalog", name=shop.name, image=image).ok().changed
        again = shop.operator(resources=[{"example": "Widget"}]).ok()
    assert (again.changed, again.olm_api, again.warned) == (False, "v1", "")


@BOTH_FORMS
def test_a_pin_holds_and_a_distant_one_is_reached_edge_by_edge(v1_shop, cluster, metadata):
    shop = v1_shop.offer(
        "1.0.0", "1.1.0", {"version": "1.2.0", "cluster_rules": [READ_NODES]}, "1.3.0", metadata=metadata
    )
    first = shop.on_v1(version="1.0.0").ok()
    assert (first.approval, first.pending_upgrade["version"], first.pending_upgrade["newest"]) == (
        "Manual",
        "1.1.0",
        "1.3.0",
    )
    with cluster.no_writes():
        assert shop.operator().ok().version == "1.0.0"
        predicted = shop.operator(version="1.2.0", check=True).ok()

    upgraded = shop.operator(version="1.2.0").ok()

    assert upgraded.approved == predicted.approved == [shop.csv("1.1.0"), shop.csv("1.2.0")]
    assert (upgraded.version, predicted.version, shop.installed()) == ("1.2.0", "1.2.0", "1.2.0")
    assert source_of(shop)["upgradeConstraintPolicy"] == "CatalogProvided"
    assert "install" not in shop.extension()["spec"]
    assert shop.can("get", "nodes")
    assert shop.operator(state="latest").ok().version == "1.3.0"
    assert not shop.can("get", "nodes"), "the rights follow the bundle"
    with cluster.no_writes():
        assert not shop.operator(version="1.3.0").ok().changed


def test_a_pin_is_reached_over_versions_that_change_no_object(v1_shop, cluster):
    """OLM records no release for them. With a long package name, the names of its roles have no version either."""
    v1_shop.package += "erator-with-a-long-name"
    shop = v1_shop.offer("1.0.0", "1.1.0", "1.2.0", {"version": "1.3.0", "image": ""}, image="example.com/same:1")
    shop.on_v1(version="1.0.0").ok()
    assert shop.operator(version="1.2.0").ok().approved == [shop.csv("1.1.0"), shop.csv("1.2.0")]
    with cluster.no_writes():
        assert shop.operator(version="1.2.0").ok().version == "1.2.0"
    assert shop.operator(version="1.3.0").ok().version == "1.3.0"
    assert source_of(shop)["upgradeConstraintPolicy"] == "CatalogProvided"


def test_a_walk_stops_at_a_version_that_does_not_run(v1_shop):
    shop = v1_shop.offer("1.0.0", {"version": "1.1.0", "image": "example.com/crash"}, "1.2.0")
    shop.on_v1(version="1.0.0").ok()
    shop.operator(version="1.2.0", failure_grace=3).failed_with("ContainerFailing", "CrashLoopBackOff")
    assert (shop.installed(), source_of(shop)["version"]) == ("1.1.0", "1.1.0")
    assert not shop.can_touch_cluster_admin()


def test_an_automatic_operator_upgrades_by_itself_and_manual_holds_it(v1_shop):
    shop = v1_shop.offer("1.0.0")
    shop.on_v1().ok()
    assert not shop.can_touch_cluster_admin()
    shop.offer("1.0.0", "1.0.1", "1.0.2", "1.1.0")
    shop.await_installed("1.1.0")
    assert shop.operator(approval="Manual").ok().version == "1.1.0"
    owned = ("-l", f"olm.operatorframework.io/owner-name={shop.package}")
    assert len(shop.cluster.all("clusterroles,clusterrolebindings", None, *owned)) == 2, "earlier versions' are gone"
    shop.offer("1.0.0", "1.1.0", "1.2.0")
    assert stays(lambda: shop.installed() == "1.1.0", 3)
    assert shop.info()["pending_upgrade"]["version"] == "1.2.0"
    assert shop.operator(approval="Automatic").ok().version == "1.2.0"


def test_an_automatic_upgrade_that_needs_more_rights_is_pending_until_the_next_run(v1_shop, cluster):
    shop = v1_shop.offer("1.0.0", apis=["v1"])
    shop.on_v1().ok()
    shop.offer("1.0.0", {"version": "1.1.0", "cluster_rules": [READ_NODES]}, apis=["v1"])
    assert eventually(lambda: shop.info()["pending_upgrade"])["version"] == "1.1.0"
    row = shop.run("operator_stack", items=[shop.item()], state="inspected").ok().row(shop.package)
    assert (row.version, row.pending_upgrade["version"]) == ("1.0.0", "1.1.0")

    upgraded = shop.operator().ok()

    assert (upgraded.version, upgraded.pending_upgrade) == ("1.1.0", None)
    assert not shop.can_touch_cluster_admin()
    as_released = {"apiGroups": ["rbac.authorization.k8s.io"], "resources": ["clusterroles"], "verbs": ["update"]}
    cut_to = {"bringup.operators/rights-for": f"{shop.csv('1.1.0')} (Automatic)"}
    role = cluster.get("clusterrole", f"bringup:{shop.package}-installer")
    cluster.patch(
        "clusterrole",
        role["metadata"]["name"],
        {"rules": [*role["rules"], as_released], "metadata": {"annotations": cut_to}},
    )
    assert shop.can_touch_cluster_admin()
    assert shop.operator().ok().changed
    assert not shop.can_touch_cluster_admin()
    with cluster.no_writes():
        assert not shop.operator().ok().changed


@pytest.mark.matrix(olm_v1=True)
def test_a_lower_pin_needs_allow_downgrade_and_keeps_the_data(v1_shop, cluster):
    shop = v1_shop.offer("1.0.0", "1.1.0")
    shop.on_v1(version="1.1.0", resources=[{"example": "Widget"}]).ok()
    before = shop.data()
    with cluster.no_writes():
        shop.operator(version="1.0.0").failed_with("DowngradeRefused", "allow_downgrade")
    assert shop.operator(version="1.0.0", allow_downgrade=True).ok().version == "1.0.0"
    assert source_of(shop)["upgradeConstraintPolicy"] == "CatalogProvided"
    assert shop.data() == before


@BOTH_FORMS
def test_the_installer_gets_only_what_the_bundle_needs(v1_shop, cluster, metadata):
    shop = v1_shop.offer(objects=[obj("v1", "ConfigMap", "settings")], metadata=metadata)
    shop.on_v1(version="1.0.0").ok()
    crd = f"customresourcedefinitions/widgets.{shop.package}.example.com"
    needed = [("update", crd), ("update", "configmaps/settings"), ("update", f"deployments/{shop.package}")]
    assert [each for each in needed if not shop.can(*each)] == []
    too_much = [
        ("delete", crd),
        ("update", "customresourcedefinitions/other"),
        ("update", "configmaps/other"),
        ("get", "secrets"),
        ("escalate", "clusterroles"),
        ("bind", "clusterroles"),
    ]
    assert [each for each in too_much if shop.can(*each)] == []

    cluster.delete("clusterrole", f"bringup:{shop.package}-installer")
    assert shop.operator(version="1.0.0").ok().changed
    assert [each for each in needed if not shop.can(*each)] == []


def test_a_given_account_is_used_and_outlives_the_operator(v1_shop, cluster):
    shop = v1_shop.offer()
    with cluster.no_writes():
        shop.on_v1(service_account=shop.name).failed_with("NotFound", f"{shop.name} does not exist")
    shop.account([], EVERYTHING)
    shop.on_v1(service_account=shop.name).ok()
    assert shop.extension()["spec"]["serviceAccount"] == {"name": shop.name}
    assert shop.get("serviceaccount", f"{shop.package}-installer") is None
    with cluster.no_writes():
        assert not shop.operator().ok().changed
        shop.operator(service_account="other").failed_with("Rejected", "does not let that change")
    shop.operator(state="absent").ok()
    assert shop.get("serviceaccount", shop.name)


def test_without_the_catalog_it_installs_and_says_what_was_not_checked(v1_shop, cluster):
    shop = v1_shop.offer("1.0.0", "1.1.0")
    groups = ["apps", "rbac.authorization.k8s.io", "apiextensions.k8s.io", "olm.operatorframework.io"]
    all_but_the_proxy = [
        {
            "apiGroups": [*groups, "networking.k8s.io", "policy", "scheduling.k8s.io"],
            "resources": ["*"],
            "verbs": ["*"],
        },
        {"apiGroups": ["admissionregistration.k8s.io", "operators.coreos.com"], "resources": ["*"], "verbs": ["list"]},
        {
            "apiGroups": [""],
            "resources": ["namespaces", "serviceaccounts", "services", "configmaps", "secrets", "pods"],
            "verbs": ["*"],
        },
    ]
    user = shop.account([], all_but_the_proxy)

    shop.on_v1(**user).failed_with("Forbidden", "default channel", "set `channel`", "services/proxy")
    assert shop.extension() is None

    result = shop.on_v1(version="1.0.0", **user).ok()

    assert (result.version, shop.proxy.reads) == ("1.0.0", [])
    assert "were not checked" in result.warned
    assert "services/proxy" in result.warned
    assert "Set `channel`" in result.warned
    # Without the catalog, the upgrade may drop the Deployment for all that we know.
    shop.on_v1(version="1.1.0", **user).failed_with("Forbidden", "PersistentVolumeClaim or Widget", "Grant `list`")
    owned = {"apiGroups": ["", f"{shop.package}.example.com"], "resources": ["persistentvolumeclaims", "widgets"]}
    user = shop.account([{**owned, "verbs": ["list"]}], all_but_the_proxy)
    assert shop.on_v1(version="1.1.0", **user).ok().version == "1.1.0"
    assert not shop.on_v1(version="1.1.0", **user).ok().changed
    shop.on_v1(approval="Automatic").ok()
    assert source_of(shop)["channels"] == ["stable"]


def test_a_404_from_catalogd_is_retried_and_a_lasting_one_installs_nothing(v1_shop, cluster):
    shop = v1_shop.offer("1.0.0", {"version": "2.0.0", "channels": ["fast"]}, apis=["v1"])
    shop.proxy.plant("/proxy/catalogs/", error_page(404), times=33)
    with cluster.no_writes():
        shop.on_v1(source=shop.name).failed_with("CatalogUnavailable", "default channel", "404")
    assert shop.on_v1(source=shop.name).ok().version == "1.0.0"
    assert shop.proxy.hits == 33


def test_check_mode_goes_on_where_the_same_run_changes_the_catalog(v1_shop, cluster):
    shop = v1_shop.offer(apis=["v1"])
    shop.on_v1(version="1.0.0").ok()
    image = f"{registry.address(cluster.home)}/missing:1"
    catalog = {"name": shop.name, "olm_api": "v1", "image": image, "force_conflicts": True}
    items = [{"name": "catalog", "olm_catalog": catalog}, shop.item(state="latest")]
    with cluster.no_writes():
        predicted = shop.run("operator_stack", items=items, check=True).ok()
        plan = shop.run("operator_stack", items=items, state="planned").ok().row(shop.package).plan
    assert "will offer is not known yet" in predicted.warned
    assert (plan["blockers"], plan["hops_certain"]) == ([], False)


@pytest.mark.olm("v0", "v1")
def test_a_user_who_may_not_list_extensions_neither_installs_twice_nor_removes_nothing(v1_shop, cluster):
    other = f"{v1_shop.name}-other"
    shop = v1_shop.offer(also=[v1_shop.describe(package=other)])
    shop.on_v1(subscription_name=shop.name).ok()
    groups = ["", "apps", "operators.coreos.com", "packages.operators.coreos.com"]
    v0_only = [{"apiGroups": groups, "resources": ["*"], "verbs": ["*"]}]
    get_crds = {"apiGroups": ["apiextensions.k8s.io"], "resources": ["*"], "verbs": ["get"]}
    user = shop.account([], v0_only)
    for state in ("present", "absent"):
        shop.operator(state=state, **user).failed_with("Forbidden", "could be installed on OLM v1", shop.crd)
    assert shop.operator(name=other, check=True, **user).ok().olm_api == "v0", "the cluster has none of its CRDs"
    user = shop.account([], [*v0_only, get_crds])
    shop.operator(state="absent", olm_api="v0", **user).failed_with("Forbidden", f"ClusterExtension {shop.name}")
    assert (cluster.names("subscriptions", shop.namespace), shop.installed(shop.name)) == ([], "1.0.0")


def test_a_stack_reads_the_catalog_once(v1_shop):
    others = [f"{v1_shop.name}-{letter}" for letter in "ab"]
    shop = v1_shop.offer(also=[v1_shop.describe(package=each) for each in others])
    result = shop.stack(*({"name": each, "olm_api": "v1"} for each in (shop.package, *others)), ordered=True).ok()
    assert [(row["version"], row["status"]) for row in result.report] == [("1.0.0", "changed")] * 3
    assert [path for path in shop.proxy.reads if shop.name in path] == [f"/catalogs/{shop.name}/api/v1/all"]


def test_an_extension_that_another_tool_made_is_taken_as_it_is(v1_shop, cluster):
    shop = v1_shop.offer("1.0.0", "1.1.0", "2.0.0")
    shop.account([], EVERYTHING)
    source = {"sourceType": "Catalog", "catalog": {"packageName": shop.package, "version": "<2.0.0"}}
    spec = {"namespace": shop.namespace, "serviceAccount": {"name": shop.name}, "source": source}
    cluster.apply(obj("olm.operatorframework.io/v1", "ClusterExtension", shop.name, spec=spec), manager="gitops")
    shop.await_installed("1.1.0", shop.name)
    with cluster.no_writes():
        result = shop.run("olm_operator", name=shop.package).ok()
        shop.operator(version="2.0.0").failed_with("FieldConflict", "gitops")
    assert (result.subscription, result.namespace, result.version) == (shop.name, shop.namespace, "1.1.0")
    assert shop.operator(version="2.0.0", force_conflicts=True).ok().version == "2.0.0"


@pytest.mark.olm("v0", "v1")
def test_a_task_without_olm_api_goes_to_v0_where_there_are_both(v1_shop):
    result = v1_shop.offer().operator().ok()
    assert (result.olm_api, v1_shop.extension()) == ("v0", None)
    assert v1_shop.proxy.reads == []


def test_deprecations_are_warnings(v1_shop):
    shop = v1_shop.offer({"version": "1.0.0", "deprecated": "Too old."}, deprecated_package="Use another.")
    warned = shop.on_v1().ok().warned
    assert "Too old." in warned
    assert "Use another." in warned
    eventually(lambda: "Too old." in shop.operator(direct=True).ok().warned, 20)
