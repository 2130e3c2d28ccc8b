"""OLM v1 deletes CRDs with their objects on removal and on upgrades. We keep it from that."""

import pytest
import yaml

from tests.support import charts, objects
from tests.support.killing import SEEDS, kill_midway
from tests.support.objects import obj

pytestmark = pytest.mark.olm("v1")

EXAMPLE = [{"example": "Widget"}]


def schema(*fields):
    return {"type": "object", "properties": {field: {"type": "integer"} for field in fields}}


@pytest.mark.olm("v0", "v1")
@pytest.mark.matrix(olm_v1=True)
def test_removal_keeps_the_data_a_later_install_adopts_it_and_purge_deletes_it(v1_shop, cluster):
    shop = v1_shop.offer("1.0.0", "1.1.0")
    shop.on_v1(version="1.1.0", resources=EXAMPLE).ok()
    before = shop.data()
    with cluster.no_writes():
        predicted = shop.operator(state="absent", check=True).ok()

    removed = shop.operator(state="absent").ok()

    assert predicted.done == removed.done
    assert (shop.extension(), shop.remains(), removed.warned) == (None, [], "")
    assert shop.crd in removed.kept
    assert shop.data() == before
    with cluster.no_writes():
        assert not shop.operator(state="absent").ok().changed

    assert shop.on_v1(version="1.0.0").ok().version == "1.0.0"
    assert shop.data() == before
    shop.operator(state="absent").ok()
    assert shop.operator(version="1.0.0").ok().olm_api == "v0"
    assert shop.data() == before
    shop.operator(state="absent").ok()

    shop.on_v1().ok()
    shop.operator(state="absent", purge=True).ok()
    assert (cluster.get("crd", shop.crd), cluster.get("namespace", shop.namespace)) == (None, None)


def test_a_purge_after_a_removal_finds_what_was_kept(v1_shop, cluster):
    shop = v1_shop.offer(apis=["v1"])
    shop.on_v1(resources=EXAMPLE).ok()
    shop.operator(state="absent").ok()
    shop.run("olm_operator", name=shop.package, state="absent", purge=True).ok()
    assert (cluster.get("crd", shop.crd), cluster.get("namespace", shop.namespace)) == (None, None)


def test_a_purge_spares_the_data_of_another_package_that_had_the_extensions_name(v1_shop):
    other = {"name": f"{v1_shop.name}-other", "subscription_name": v1_shop.package}
    shop = v1_shop.offer(also=[v1_shop.describe(package=other["name"])], apis=["v1"])
    shop.on_v1(resources=EXAMPLE).ok()
    before = shop.data()
    shop.operator(state="absent").ok()
    shop.on_v1(allow_data_loss=True, **other).ok()
    shop.operator(state="absent", purge=True, **other).ok()
    assert shop.data() == before


@pytest.mark.parametrize("seed", SEEDS)
def test_a_killed_removal_is_finished_by_the_next(v1_shop, cluster, seed):
    shop = v1_shop.offer(apis=["v1"])
    shop.on_v1(resources=EXAMPLE).ok()
    before = shop.data()
    kill_midway(cluster, "olm_operator", shop.options(state="absent"), seed, 8, linger=False)
    shop.operator(state="absent").ok()
    assert (shop.extension(), shop.remains(), shop.data()) == (None, [], before)


def test_no_other_module_deletes_the_crd_of_an_extension(v1_shop, cluster, deploy):
    shop = v1_shop.offer(apis=["v1"])
    shop.on_v1(resources=EXAMPLE).ok()
    before = shop.data()
    crd = {**cluster.get("crd", shop.crd), "metadata": {"name": shop.crd}, "status": {}}
    kept = cluster.run("crd_install", definition=crd, state="absent", purge=True).ok().kept
    assert f"needed by ClusterExtension {shop.package}" in kept[shop.crd]
    assert (shop.installed(), shop.data()) == ("1.0.0", before)
    deploy(obj("olm.operatorframework.io/v1", "ClusterExtension", shop.package), state="absent").ok()
    assert (cluster.get("clusterextension", shop.package), shop.data()) == (None, before)


def test_an_upgrade_that_drops_a_field_in_use_needs_allow_data_loss(v1_shop, cluster):
    fields = {"1.0.0": ["size", "unused"], "1.1.0": ["size"], "1.2.0": ["other"]}
    shop = v1_shop.offer(*({"version": v, "spec_schema": schema(*f)} for v, f in fields.items()), apis=["v1"])
    shop.on_v1(version="1.0.0", resources=EXAMPLE).ok()
    with cluster.no_writes():
        shop.operator(version="1.2.0").failed_with("DataLoss", "spec.size", "example", "allow_data_loss")
    assert shop.operator(version="1.1.0").ok().version == "1.1.0"
    assert shop.operator(version="1.2.0", allow_data_loss=True).ok().version == "1.2.0"
    assert "install" not in shop.extension()["spec"], "OLM's own check is on again"


def test_a_change_of_channel_within_a_range_passes_the_crd_check(v1_shop, cluster):
    versions = [
        {"version": "1.0.0", "spec_schema": schema("size"), "channels": ["stable", "fast"]},
        {"version": "1.1.0", "spec_schema": schema("other"), "channels": ["fast"]},
        {"version": "2.0.0", "spec_schema": schema("other"), "channels": ["fast"]},
    ]
    shop = v1_shop.offer(*versions, apis=["v1"])
    shop.on_v1(resources=EXAMPLE).ok()
    cluster.patch("clusterextension", shop.package, {"spec": {"source": {"catalog": {"version": "^1.0"}}}})
    with cluster.no_writes():
        shop.operator(channel="fast").failed_with("DataLoss", shop.csv("1.1.0"), "spec.size")
    assert shop.operator(channel="fast", allow_data_loss=True).ok().version == "1.1.0"


@pytest.mark.parametrize("state", ["absent", "present"], ids=["removed", "upgraded"])
def test_a_crd_that_a_chart_left_is_checked_and_adopted(v1_shop, cluster, tmp_path, state):
    shop = v1_shop.offer({"version": "1.0.0", "spec_schema": schema("other")}, "1.1.0", apis=["v1"])
    release, group = charts.Releases(cluster, shop.name, tmp_path), f"{shop.package}.example.com"
    release.write({"templates/crd.yaml": yaml.safe_dump(objects.crd(group))})
    release.run().ok()
    cluster.apply(obj(f"{group}/v1", "Widget", "mine", shop.namespace, spec={"size": 1}))
    before = shop.data()
    shop.on_v1().failed_with("AlreadyInstalled", f"Helm release {shop.name}/{shop.name}")
    release.write({"templates/crd.yaml": None}, version="2.0.0")
    release.run(state=state).ok()
    with cluster.no_writes():
        shop.on_v1(version="1.0.0").failed_with("DataLoss", "spec.size")
    assert shop.on_v1().ok().version == "1.1.0"
    assert shop.data() == before


def test_a_crd_moves_from_a_chart_to_an_operator_in_one_run(v1_shop, cluster, tmp_path):
    shop = v1_shop.offer(apis=["v1"])
    release, group = charts.Releases(cluster, shop.name, tmp_path), f"{shop.package}.example.com"
    release.write({"templates/crd.yaml": yaml.safe_dump(objects.crd(group))})
    release.run().ok()
    cluster.apply(obj(f"{group}/v1", "Widget", "mine", shop.namespace, spec={"size": 1}))
    before = shop.data()
    release.write({"templates/crd.yaml": None}, version="2.0.0")
    items = [shop.item(olm_api="v1", source=shop.name), {"name": "chart", "helm_release": release.args()}]
    with cluster.no_writes():
        shop.run("operator_stack", env=release.env, items=items, check=True).ok()
    shop.run("operator_stack", env=release.env, items=items).ok()
    assert (shop.installed(), shop.data()) == ("1.0.0", before)


def test_under_boxcutter_what_could_delete_a_crd_is_refused(v1_shop, cluster):
    versions = [{"version": each, "more_kinds": ["Gadget"]} for each in ("1.0.0", "1.1.0")]
    shop = v1_shop.offer(*versions, "1.2.0", apis=["v1"], metadata="olm.csv.metadata")
    shop.on_v1(version="1.0.0").ok()
    shop.proxy.pretend_boxcutter()
    with cluster.no_writes():
        assert shop.operator(version="1.1.0", check=True).ok().version == "1.1.0"
        shop.operator(version="1.2.0").failed_with("UnsupportedOnV1", "Boxcutter", "gadgets", "allow_data_loss")
        shop.operator(state="absent").failed_with("UnsupportedOnV1", "Boxcutter", "kubectl")
        shop.operator(approval="Automatic").failed_with("UnsupportedOnV1", "upgrade automatically", "Manual")
        assert not shop.operator().ok().changed


def test_under_boxcutter_an_operator_that_upgrades_automatically_has_to_be_pinned(v1_shop, cluster):
    shop = v1_shop.offer("1.0.0", apis=["v1"])
    shop.on_v1().ok()
    shop.proxy.pretend_boxcutter()
    with cluster.no_writes():
        shop.operator().failed_with("UnsupportedOnV1", "upgrade automatically", "Manual")
        assert not shop.operator(allow_data_loss=True).ok().changed
    assert shop.operator(approval="Manual").ok().changed
    assert not shop.operator().ok().changed


def test_without_manifests_in_the_catalog_olms_own_check_decides(v1_shop):
    versions = [{"version": "1.0.0", "spec_schema": schema("size")}, {"version": "1.1.0", "spec_schema": schema("a")}]
    shop = v1_shop.offer(*versions, apis=["v1"], metadata="olm.csv.metadata")
    shop.on_v1(version="1.0.0", resources=EXAMPLE).ok()
    before = shop.data()
    shop.operator(version="1.1.0").failed_with("DataLoss", "spec.size", "allow_data_loss")
    assert (shop.installed(), shop.data()) == ("1.0.0", before)
    assert shop.operator(version="1.1.0", allow_data_loss=True).ok().version == "1.1.0"


@pytest.fixture
def drops_gadgets(v1_shop, cluster):
    """Installs a version with a Gadget in use, and returns a function that offers one without that CRD."""

    def install(metadata="olm.bundle.object", **options):
        first = {"version": "1.0.0", "more_kinds": ["Gadget"]}
        v1_shop.offer(first, apis=["v1"], metadata=metadata)
        gadget = obj(f"{v1_shop.package}.example.com/v1", "Gadget", "g")
        v1_shop.on_v1(resources=[{"definition": gadget}], **options).ok()
        v1_shop.offer(first, "1.1.0", apis=["v1"], metadata=metadata)
        return f"gadgets.{v1_shop.package}.example.com"

    return install


@pytest.mark.parametrize("option", ["allow_data_loss", "purge"])
def test_an_upgrade_that_drops_a_crd_in_use_needs_an_option_and_only_purge_deletes_it(
    v1_shop, cluster, drops_gadgets, option
):
    crd = drops_gadgets(version="1.0.0")
    with cluster.no_writes():
        v1_shop.operator(version="1.1.0").failed_with("DataLoss", crd, option)
    assert crd in v1_shop.operator(version="1.1.0", **{option: True}).ok().warned
    assert (cluster.get("crd", crd) is None) == (option == "purge")


def test_an_automatic_upgrade_leaves_a_crd_that_an_earlier_one_brought(v1_shop, cluster):
    versions = ["1.0.0", {"version": "1.1.0", "more_kinds": ["Gadget"]}, "1.2.0"]
    shop = v1_shop.offer(versions[0], apis=["v1"])
    shop.account([], [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}])
    shop.on_v1(service_account=shop.name).ok()
    shop.offer(*versions[:2], apis=["v1"]).await_installed("1.1.0")
    shop.operator(resources=[{"definition": obj(f"{shop.package}.example.com/v1", "Gadget", "g")}]).ok()
    shop.offer(*versions, apis=["v1"]).await_installed("1.2.0")
    shop.operator().ok()
    shop.operator(state="absent").ok()
    assert cluster.names(f"gadgets.{shop.package}.example.com", shop.namespace) == ["g"]


def test_a_crd_that_the_catalog_only_leaves_unlisted_stays(v1_shop, cluster, drops_gadgets):
    crd = drops_gadgets("olm.csv.metadata", version="1.0.0")
    assert crd in v1_shop.operator(version="1.1.0").ok().warned
    assert cluster.names(crd, v1_shop.namespace) == ["g"]
