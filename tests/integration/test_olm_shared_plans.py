"""olm_operator: OLM makes one plan for a whole namespace."""

import random

import pytest

from tests.support.cluster import eventually
from tests.support.generators import upgrade_graph
from tests.support.killing import kill_after
from tests.support.neighbours import approve_by_hand, await_offers, versions_in
from tests.support.objects import config_map, operator_group, subscription
from tests.support.plans import has, planned

VERSIONS = ("1.0.0", "1.1.0", "1.2.0")


def subscribe_by_hand(shop, package, version, approval="Manual"):
    """An operator that is not ours. Its first plan is approved as a person would do it."""
    fields = {"startingCSV": shop.csv(version, package), "installPlanApproval": approval}
    shop.cluster.namespace(shop.namespace)
    shop.cluster.apply(
        operator_group(shop.name, shop.namespace), subscription(package, shop.namespace, shop.name, **fields)
    )
    shop.cluster.patch("installplan", shop.await_plan(package), {"spec": {"approved": True}}, shop.namespace)
    shop.await_running(version, package)


def test_an_operator_is_installed_and_upgraded_beside_one_whose_upgrade_is_pending(shop, cluster, tmp_path):
    other = f"{shop.name}-other"
    shop.offer(*VERSIONS, also=[shop.describe(*VERSIONS, package=other)])
    subscribe_by_hand(shop, other, "1.0.0")
    shop.await_offer("1.1.0", other)
    assert shop.operator(version="1.0.0").ok().approved == [shop.csv("1.0.0")]
    await_offers(shop, shop.package)
    with cluster.no_writes():
        predicted = shop.operator(version="1.2.0", check=True).ok()
        plan = planned(shop, shop.item(version="1.2.0"), catalog_src=shop.catalog_file).row(shop.package).plan
    assert (predicted.version, predicted.approved) == ("1.2.0", [shop.csv("1.1.0")])
    assert (plan["hops"], plan["blockers"]) == (["1.1.0", "1.2.0"], [])
    assert has(plan["notices"], f"{other} stays at 1.0.0")

    played = cluster.play(tmp_path, [{"bringup.operators.olm_operator": shop.options(version="1.2.0")}]).ok()
    assert f"for {shop.csv('1.2.0')}, without {shop.csv('1.1.0', other)}." in played.output
    assert versions_in(shop) == {shop.package: "1.2.0", other: "1.0.0"}
    with cluster.no_writes():
        assert not shop.operator(version="1.2.0").ok().changed
    assert approve_by_hand(shop, other) == {shop.package: "1.2.0", other: "1.1.0"}


def test_a_newcomer_upgrades_its_neighbour_if_that_is_allowed(shop, cluster):
    newcomer = f"{shop.name}-new"
    shop.offer(*VERSIONS, also=[shop.describe(package=newcomer)])
    shop.operator(version="1.0.0").ok()
    cluster.apply(subscription(newcomer, shop.namespace, shop.name))
    shop.await_plan(newcomer)
    with cluster.no_writes():
        assert shop.operator(name=newcomer, check=True).ok().approved == [shop.csv("1.0.0", newcomer)]
        predicted = shop.operator(name=newcomer, allow_upgrades=[f"{shop.name}-o*"], check=True).ok()
    assert set(predicted.approved) == {shop.csv("1.1.0"), shop.csv("1.0.0", newcomer)}

    shop.operator(name=newcomer, allow_upgrades=[f"{shop.name}-o*"]).ok()
    eventually(lambda: shop.running() == dict.fromkeys(predicted.approved, "Succeeded"))


def test_pins_that_are_unequal_numbers_of_hops_away_are_both_reached(shop, cluster):
    other = f"{shop.name}-other"
    shop.offer(*VERSIONS, also=[shop.describe(*VERSIONS, package=other)])
    shop.stack({"version": "1.0.0"}, {"name": other, "version": "1.0.0"}).ok()
    await_offers(shop, shop.package, other)
    pins = {"version": "1.2.0"}, {"name": other, "version": "1.1.0"}
    with cluster.no_writes():
        predicted = shop.stack(*pins, check=True).ok()
    assert [predicted.item(each).version for each in (shop.package, other)] == ["1.2.0", "1.1.0"]
    result = shop.stack(*pins).ok()
    assert versions_in(shop) == {shop.package: "1.2.0", other: "1.1.0"}
    side_by_side = {shop.csv("1.1.0"), shop.csv("1.1.0", other)}
    plans = [each["spec"] for each in cluster.all("installplans", shop.namespace)]
    assert side_by_side in [set(each["clusterServiceVersionNames"]) for each in plans if each["approved"]]
    assert [row["status"] for row in result.report] == ["changed", "changed"]
    await_offers(shop, other)


@pytest.mark.by_image
def test_an_upgrade_that_a_dependency_ties_to_a_neighbour_is_refused_unless_allowed(shop, cluster):
    needed, other = f"{shop.name}-lib", f"{shop.name}-other"
    versions = [{"version": each, "requires": {needed: f">={each}"}} for each in VERSIONS]
    shop.offer(*versions, also=[shop.describe(*VERSIONS, package=each) for each in (needed, other)])
    shop.stack(*({"name": each, "version": "1.0.0"} for each in (shop.package, needed, other))).ok()
    await_offers(shop, shop.package)
    cause = f"{shop.package} 1.1.0 requires the package {needed} >=1.1.0"
    with cluster.no_writes():
        for check in (True, False):
            refused = shop.operator(version="1.1.0", check=check).failed_with("SharedPlan", cause, "allow_upgrades")
        shop.stack({"version": "1.1.0"}, {"name": needed, "version": "1.0.0"}).failed_with("SharedPlan", "Raise the")
    assert other not in refused.msg

    # Only the catalog shows that the second hop takes more than the neighbour's pin.
    pins = {"version": "1.2.0"}, {"name": needed, "version": "1.1.0"}
    remedy = f"Raise the `version` of {needed} to 1.2.0."
    rows = planned(shop, *(shop.item(**each) for each in pins), registry=shop.registry)
    assert has(rows.row(shop.package).plan["blockers"], f"To install {shop.csv('1.2.0')}", remedy)
    allowed = planned(shop, shop.item(version="1.2.0", allow_upgrades=[needed]), registry=shop.registry)
    assert allowed.row(shop.package).plan["blockers"] == []
    image = f"docker://{cluster.get('catalogsource', shop.name, 'olm')['spec']['image']}"
    with cluster.no_writes():
        shop.stack(*pins, catalog_src=image, registry=shop.registry).failed_with("SharedPlan", remedy)

    shop.operator(version="1.1.0", allow_upgrades=[needed]).ok()
    assert versions_in(shop) == {shop.package: "1.1.0", needed: "1.1.0", other: "1.0.0"}


@pytest.mark.soak
def test_an_allowed_dependency_goes_ahead_by_as_many_hops_as_the_next_version_needs(shop):
    needed = f"{shop.name}-lib"
    shop.offer(
        "1.0.0", {"version": "1.1.0", "requires": {needed: ">=1.2.0"}}, also=[shop.describe(*VERSIONS, package=needed)]
    )
    shop.stack({"version": "1.0.0"}, {"name": needed, "version": "1.0.0"}).ok()
    shop.stall("NoUpgradePath", f"a later version of {needed}", version="1.1.0")
    shop.operator(version="1.1.0", allow_upgrades=[needed]).ok()
    assert versions_in(shop) == {shop.package: "1.1.0", needed: "1.2.0"}


@pytest.mark.soak
def test_an_item_does_not_upgrade_the_operator_of_a_later_one(shop, cluster):
    other = f"{shop.name}-other"
    shop.offer(*VERSIONS, also=[shop.describe(*VERSIONS, package=other)])
    shop.stack({"version": "1.0.0"}, {"name": other, "version": "1.0.0"}, ordered=True).ok()
    await_offers(shop, shop.package, other)
    pins = {"version": "1.1.0"}, {"name": other, "version": "1.1.0"}
    with cluster.no_writes():
        predicted = shop.stack(*pins, ordered=True, check=True).ok()
    for result in (predicted, shop.stack(*pins, ordered=True).ok()):
        assert result.item(shop.package)["approved"] == [shop.csv("1.1.0")]
        assert [result.item(each).version for each in (shop.package, other)] == ["1.1.0", "1.1.0"]
    assert versions_in(shop) == {shop.package: "1.1.0", other: "1.1.0"}


@pytest.mark.soak
def test_subscriptions_among_manifests_are_upgraded_one_at_a_time(shop, cluster):
    other = f"{shop.name}-other"
    shop.offer(*VERSIONS, also=[shop.describe(*VERSIONS, package=other)])
    for pins in (("1.0.0", "1.0.0"), ("1.2.0", "1.0.0"), ("1.2.0", "1.1.0")):
        wanted = dict(zip((shop.package, other), pins, strict=True))
        objects = [
            subscription(each, shop.namespace, shop.name, installPlanApproval="Manual", startingCSV=shop.csv(pin, each))
            for each, pin in wanted.items()
        ]
        task = {
            "name": "both",
            "namespace": shop.namespace,
            "definition": [operator_group("g", shop.namespace), *objects],
        }
        with cluster.no_writes():
            assert shop.run("operator_deploy", check=True, **task).ok().changed
        shop.run("operator_deploy", **task).ok()
        assert versions_in(shop) == wanted
    with cluster.no_writes():
        assert not shop.run("operator_deploy", **task).ok().changed


@pytest.mark.soak
def test_an_automatic_neighbour_waits_beside_a_pin_and_goes_on_without_it(shop, cluster):
    other = f"{shop.name}-other"
    shop.offer(*VERSIONS, also=[shop.describe(*VERSIONS, package=other)])
    shop.operator(version="1.0.0").ok()
    fields = {"startingCSV": shop.csv("1.0.0", other), "installPlanApproval": "Automatic"}
    cluster.apply(subscription(other, shop.namespace, shop.name, **fields))
    shop.await_plan(other)
    shop.operator(name=other).ok()
    shop.operator(version="1.2.0").ok()
    assert versions_in(shop) == {shop.package: "1.2.0", other: "1.0.0"}
    assert shop.get("subscription", other)["spec"]["installPlanApproval"] == "Automatic"
    shop.operator(approval="Automatic").ok()
    assert versions_in(shop) == {shop.package: "1.2.0", other: "1.2.0"}


@pytest.mark.soak
@pytest.mark.parametrize("ending", ["crash", "no wait"])
def test_a_task_that_ends_early_still_has_the_neighbours_upgrade_offered_again(shop, ending):
    other = f"{shop.name}-other"
    last = {"version": "1.1.0", "image": "example.com/crash:1" if ending == "crash" else ""}
    shop.offer("1.0.0", last, also=[shop.describe(*VERSIONS, package=other)])
    shop.stack({"version": "1.0.0"}, {"name": other, "version": "1.0.0"}).ok()
    if ending == "crash":
        shop.operator(version="1.1.0", failure_grace=1).failed_with("ContainerFailing")
        shop.operator(name=other, version="1.1.0", failure_grace=1).failed_with("BlockedByNeighbour", shop.csv("1.1.0"))
        shop.operator(version="1.0.0", allow_downgrade=True).ok()
    else:
        assert shop.operator(version="1.1.0", wait=False).ok().approved == [shop.csv("1.1.0")]
    await_offers(shop, other)


@pytest.mark.soak
def test_a_pinned_operator_gets_its_children_without_being_upgraded(shop, cluster):
    child = f"{shop.name}-child"
    shop.offer(*VERSIONS, also=[shop.describe(package=child)])
    running = shop.start(version="1.0.0", allow_upgrades=[child], wait_for=[{"kind": "ConfigMap", "name": "done"}])
    shop.await_offer("1.1.0")
    cluster.apply(subscription(child, shop.namespace, shop.name))
    shop.await_running("1.0.0", child)
    cluster.apply(config_map("done", shop.namespace))
    running.result().ok()
    assert versions_in(shop) == {shop.package: "1.0.0", child: "1.0.0"}
    await_offers(shop, shop.package)


BY_IMAGE, SOAK = pytest.mark.by_image, pytest.mark.soak
SEEDS = [
    pytest.param(0, marks=BY_IMAGE),
    *(pytest.param(seed, marks=[SOAK, BY_IMAGE] if seed % 2 else [SOAK]) for seed in range(1, 9)),
]


@pytest.mark.long
@pytest.mark.parametrize("seed", SEEDS)
def test_a_killed_upgrade_reaches_its_pin_and_the_neighbours_can_still_be_upgraded(shop, cluster, seed):
    rng = random.Random(seed)
    second, third = f"{shop.name}-second", f"{shop.name}-third"
    graphs = {package: upgrade_graph(rng, 5 if seed else 3) for package in (shop.package, second, third)}
    shop.offer(*graphs[shop.package], also=[shop.describe(*graphs[each], package=each) for each in (second, third)])
    expected = dict.fromkeys(graphs, "1.0.0")
    shop.stack(*({"name": package, "version": version} for package, version in expected.items())).ok()
    catalog = {"registry": shop.registry} if shop.by_image else {"catalog_src": shop.catalog_file}
    to_heads = planned(shop, *(shop.item(name=each, state="latest") for each in graphs), **catalog)
    routes = {package: ["1.0.0", *to_heads.row(package).plan["hops"]] for package in graphs}

    pin = expected[shop.package] = rng.choice(routes[shop.package][1:])
    # Each hop takes two writes, and at least one more follows the last.
    write = rng.randint(1, 2 * routes[shop.package].index(pin) + 1)
    kill_after(cluster, "olm_operator", shop.options(version=pin), write)
    if rng.random() < 0.5:
        shop.operator(version=pin).ok()
    expected[second] = rng.choice(routes[second][1:])
    shop.operator(name=second, version=expected[second]).ok()
    shop.operator(version=pin).ok()
    assert versions_in(shop) == expected
    with cluster.no_writes():
        assert not shop.stack(*({"name": package, "version": each} for package, each in expected.items())).ok().changed

    # A person approves the whole of a plan, so the others may go on too, but none goes back.
    for package, version in approve_by_hand(shop, third).items():
        hops = routes[package].index(version) - routes[package].index(expected[package])
        assert hops in ((1,) if package == third else (0, 1)), (package, version)


def test_a_new_dependency_comes_along_and_is_awaited(shop):
    needed = f"{shop.name}-lib"
    shop.offer(requires={needed: ">=1.0.0"}, also=[shop.describe(package=needed, pod_delay=15)])
    result = shop.operator(version="1.0.0").ok()
    assert shop.running() == dict.fromkeys(result.approved, "Succeeded")
    assert len(result.approved) == 2
    shop.operator(name=needed, state="absent").failed_with("StillNeeded", shop.csv("1.0.0"))


def test_a_pin_warns_that_it_makes_a_shared_namespace_manual(shop):
    other = f"{shop.name}-other"
    shop.offer(also=[shop.describe(package=other)])
    assert "Manual" not in shop.operator(name=other).ok().warned
    assert f"{other} will no longer upgrade automatically" in shop.operator(version="1.0.0").ok().warned


def test_plans_of_child_operators_are_approved_also_when_the_operator_is_quicker(shop, cluster):
    first, second = f"{shop.name}-child1", f"{shop.name}-child2"
    shop.offer(also=[shop.describe(package=first), shop.describe(package=second)])
    running = shop.start(
        version="1.0.0", allow_upgrades=[f"{shop.name}-child*"], wait_for=[{"kind": "ConfigMap", "name": "done"}]
    )

    # What the operator would do: subscribe two children, and approve the second one's plan itself.
    shop.await_running("1.0.0")
    cluster.apply(subscription(first, shop.namespace, shop.name))
    shop.await_running("1.0.0", first)
    cluster.apply(subscription(second, shop.namespace, shop.name))
    cluster.patch("installplan", shop.await_plan(second), {"spec": {"approved": True}}, shop.namespace)
    cluster.apply(config_map("done", shop.namespace))

    assert shop.csv("1.0.0", first) in running.result().ok().approved
    assert list(shop.running().values()) == ["Succeeded"] * 3
