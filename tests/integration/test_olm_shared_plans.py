"""olm_operator: OLM makes one plan for a whole namespace."""

from tests.support.cluster import eventually
from tests.support.objects import config_map, subscription


def test_a_newcomer_does_not_upgrade_its_pinned_neighbour_unless_allowed(shop, cluster):
    newcomer = f"{shop.name}-new"
    shop.offer("1.0.0", "1.1.0", "1.2.0", also=[shop.describe(package=newcomer)])
    shop.operator(version="1.0.0").ok()
    upgrade = f"upgrade {shop.package} from {shop.csv('1.0.0')} to {shop.csv('1.1.0')}"
    with cluster.no_writes():
        shop.operator(name=newcomer).failed_with("SharedPlan", upgrade, "allow_upgrades")

    cluster.apply(subscription(newcomer, shop.namespace, shop.name))
    plan = shop.await_plan(newcomer)
    shop.operator(name=newcomer).failed_with("SharedPlan", plan, upgrade)
    with cluster.no_writes():
        shop.operator(version="1.1.0", allow_upgrades=[newcomer], check=True).ok()
        predicted = shop.operator(name=newcomer, allow_upgrades=[f"{shop.name}-o*"], check=True).ok()
    assert set(predicted.approved) == {shop.csv("1.1.0"), shop.csv("1.0.0", newcomer)}

    shop.operator(name=newcomer, allow_upgrades=[f"{shop.name}-o*"]).ok()
    eventually(lambda: shop.running() == dict.fromkeys(predicted.approved, "Succeeded"))


def test_pins_that_are_unequal_numbers_of_hops_away_are_refused_before_the_first_hop(shop, cluster):
    other, versions = f"{shop.name}-other", ("1.0.0", "1.1.0", "1.2.0")
    shop.offer(*versions, also=[shop.describe(*versions, package=other)])
    shop.stack({"version": "1.0.0"}, {"name": other, "version": "1.0.0"}).ok()
    shop.await_offer("1.1.0", other)
    with cluster.no_writes():
        refused = shop.stack({"version": "1.2.0"}, {"name": other, "version": "1.1.0"})
    refused.failed_with("SharedPlan", f"{shop.package} stays at 1.0.0", f"{other} stays at 1.0.0", "past its pin 1.1.0")


def test_pins_that_are_unequal_numbers_of_hops_away_arrive_if_the_nearer_one_is_the_head(shop):
    other = f"{shop.name}-other"
    shop.offer("1.0.0", "1.1.0", "1.2.0", also=[shop.describe("1.0.0", "1.1.0", package=other)])
    shop.stack({"version": "1.0.0"}, {"name": other, "version": "1.0.0"}).ok()
    shop.stack({"version": "1.2.0"}, {"name": other, "version": "1.1.0"}).ok()
    assert shop.running() == {shop.csv("1.2.0"): "Succeeded", shop.csv("1.1.0", other): "Succeeded"}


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
