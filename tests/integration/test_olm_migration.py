"""`migrate: true`, from real OLM v0 to real OLM v1."""

import pytest

from tests.support.killing import kill_after
from tests.support.objects import reader_role
from tests.support.runner import task

EXAMPLE = [{"example": "Widget"}]
MIGRATE = {"olm_api": "v1", "migrate": True}


def left_of_v0(shop):
    records = shop.cluster.names("configmaps", shop.namespace, "-l", "bringup.operators/migration-of")
    return [*shop.cluster.names("subscriptions,operatorgroups", shop.namespace), *shop.running(), *records]


@pytest.mark.parametrize(
    "metadata",
    [
        pytest.param("olm.bundle.object", marks=pytest.mark.slow),
        pytest.param("olm.csv.metadata", marks=pytest.mark.matrix(olm_v1=True)),
    ],
)
def test_an_operator_moves_at_its_version_with_its_data(v1_shop, cluster, metadata):
    shop = v1_shop.offer("1.0.0", "1.1.0", objects=[reader_role(v1_shop.name)], metadata=metadata)
    shop.operator(version="1.0.0", resources=EXAMPLE).ok()
    assert_kept = shop.plant_owned_data("1.0.0")
    before = shop.data()
    with cluster.no_writes():
        shop.on_v1().failed_with("AlreadyInstalled", "migrate: true")
        predicted = shop.operator(check=True, **MIGRATE).ok()
    assert (predicted.changed, predicted.olm_api, predicted.version) == (True, "v1", "1.0.0")

    (moved,) = shop.play([task("olm_operator", **shop.options(**MIGRATE))]).ok().results

    assert (moved.olm_api, moved.version, moved.approval, shop.installed()) == ("v1", "1.0.0", "Manual", "1.0.0")
    assert (shop.data(), left_of_v0(shop)) == (before, [])
    assert shop.get("deployment")["status"]["availableReplicas"] == 1
    assert_kept()
    assert ("updated", "Secret", "of-deployment") in predicted.done & moved.done
    assert not shop.can("delete", f"customresourcedefinitions/{shop.crd}")
    with cluster.no_writes():
        assert not shop.operator(**MIGRATE).ok().changed
        assert shop.operator().ok().olm_api == "v1"
        shop.operator(olm_api="v0").failed_with("AlreadyInstalled", "managed by OLM v1")
    assert shop.operator(version="1.1.0").ok().version == "1.1.0"
    assert shop.data() == before


@pytest.mark.slow
def test_an_automatic_operator_stays_automatic_and_its_neighbour_stays_on_v0(v1_shop):
    other = f"{v1_shop.name}-other"
    shop = v1_shop.offer(also=[v1_shop.describe(package=other)])
    shop.stack({}, {"name": other}).ok()
    result = shop.stack(MIGRATE, {"name": other}).ok()
    assert (result.item(shop.package).approval, result.row(other).status) == ("Automatic", "ok")
    assert "version" not in shop.extension()["spec"]["source"]["catalog"]
    assert left_of_v0(shop) == [shop.namespace, other, shop.csv("1.0.0", other)]
    assert shop.running() == {shop.csv("1.0.0", other): "Succeeded"}


def test_a_later_purge_finds_what_was_removed_before_it_had_moved(v1_shop, cluster):
    shop = v1_shop.offer()
    shop.operator(resources=EXAMPLE).ok()
    assert shop.crd in shop.operator(state="absent", **MIGRATE).ok().kept
    shop.operator(state="absent", purge=True, **MIGRATE).ok()
    assert (cluster.get("crd", shop.crd), left_of_v0(shop)) == (None, [])


def test_every_obstacle_is_listed_at_once(v1_shop, cluster):
    library = f"{v1_shop.name}-lib"
    shop = v1_shop.offer(
        requires={library: ">=1.0.0"},
        webhook=True,
        install_modes=["OwnNamespace"],
        also=[v1_shop.describe(package=library)],
    )
    shop.operator(config={"env": [{"name": "A", "value": "b"}]}).ok()
    with cluster.no_writes():
        for check in (True, False):
            result = shop.operator(check=check, **MIGRATE)
            result.failed_with("UnsupportedOnV1", "`config`", "dependencies", "webhooks", "AllNamespaces")
            assert result.msg.count("webhooks") == 1
        shop.operator(name=library, **MIGRATE).failed_with("StillNeeded", shop.csv("1.0.0"))


def test_a_user_who_cannot_see_v0_takes_nothing_from_it(v1_shop, cluster):
    shop = v1_shop.offer()
    shop.operator().ok()
    groups = ["", "apps", "rbac.authorization.k8s.io", "apiextensions.k8s.io", "olm.operatorframework.io"]
    user = shop.account([], [{"apiGroups": groups, "resources": ["*"], "verbs": ["*"]}])
    shop.operator(**MIGRATE, **user).failed_with("Forbidden", "Subscriptions")
    shop.on_v1(namespace=f"{shop.name}-2", **user).failed_with("Forbidden", shop.crd, "list CSVs")
    assert shop.extension() is None


def test_a_bundle_that_v1_cannot_pull_never_stops_the_operator(v1_shop):
    shop = v1_shop.offer(apis=["v0"])
    shop.operator().ok()
    image = shop.image(bundle_image="none:1")
    shop.run("olm_catalog", name=shop.name, image=image, olm_api="v1").ok()
    uid = shop.get("deployment")["metadata"]["uid"]
    assert "runs on OLM v0 as before" in shop.stall("BundleUnpackFailed", **MIGRATE).msg
    assert (shop.extension(), shop.get("deployment")["metadata"]["uid"]) == (None, uid)


@pytest.fixture
def crashes_on_v1(v1_shop):
    """An operator on v0 whose migration fails. Returns a check that it is back there, whole."""
    shop = v1_shop.offer("1.0.0", "1.1.0", objects=[reader_role(v1_shop.name)], apis=["v0"])
    shop.operator(version="1.0.0", subscription_name="mine", resources=EXAMPLE).ok()
    image = shop.image("1.0.0", "1.1.0", objects=[reader_role(shop.name)], image="example.com/crash")
    shop.run("olm_catalog", name=shop.name, image=image, olm_api="v1").ok()
    data, spec = shop.data(), shop.get("subscription", "mine")["spec"]

    def check_back_on_v0():
        assert (shop.extension(), shop.running()) == (None, {shop.csv("1.0.0"): "Succeeded"})
        assert (shop.data(), shop.get("subscription", "mine")["spec"]) == (data, spec)
        assert not shop.cluster.get("crd", shop.crd)["metadata"].get("ownerReferences")
        assert shop.cluster.get("clusterrole", f"{shop.name}-reader")
        assert shop.get("serviceaccount", f"{shop.package}-installer") is None
        with shop.cluster.no_writes():
            assert not shop.operator(version="1.0.0").ok().changed

    return check_back_on_v0


def test_it_goes_back_to_v0_if_v1_fails(v1_shop, crashes_on_v1):
    result = v1_shop.operator(failure_grace=3, **MIGRATE)
    result.failed_with("ContainerFailing", "runs on OLM v0 as before", "CrashLoopBackOff")
    assert result.olm_api == "v0"
    crashes_on_v1()


@pytest.mark.parametrize("write", [n if n == 10 else pytest.param(n, marks=pytest.mark.soak) for n in range(1, 19)])
def test_a_migration_that_is_killed_after_any_write_is_finished_by_the_next_run(v1_shop, cluster, write):
    shop = v1_shop.offer("1.0.0", "1.1.0", objects=[reader_role(v1_shop.name)])
    shop.operator(version="1.0.0", resources=EXAMPLE).ok()
    before = shop.data()
    kill_after(cluster, "olm_operator", shop.options(env=shop.proxy.env, **MIGRATE), write)
    if write == 10:  # By then the Subscription is gone, and v1 has yet to take over.
        assert "was interrupted" in shop.operator(check=True).ok().warned
    assert shop.operator(**MIGRATE).ok().version == "1.0.0"
    assert (shop.installed(), shop.data(), left_of_v0(shop)) == ("1.0.0", before, [])
    with cluster.no_writes():
        assert not shop.operator().ok().changed


@pytest.mark.soak
@pytest.mark.parametrize("write", range(14, 36, 2))
def test_a_killed_way_back_is_finished_by_the_next_run(v1_shop, cluster, crashes_on_v1, write):
    options = v1_shop.options(failure_grace=3, **MIGRATE)
    kill_after(cluster, "olm_operator", {**options, "env": v1_shop.proxy.env}, write)
    v1_shop.operator(**options).failed_with("ContainerFailing", "runs on OLM v0 as before")
    crashes_on_v1()
