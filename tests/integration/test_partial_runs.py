"""`only` and `skip`."""

from tests.support.objects import config_map, workload


def item(namespace, label, *objects, needs=(), **options):
    deploy = {"name": label, "namespace": namespace, "definition": list(objects), **options}
    return {"name": label, "needs": list(needs), "operator_deploy": deploy}


def test_what_a_chosen_item_needs_must_be_healthy_and_is_not_changed(cluster, name):
    def run(value, image="fine", **options):
        items = [
            item(name, "db", workload("db", image=image), config_map("db", v=value), wait_timeout=20, failure_grace=1),
            item(name, "app", config_map("app", v=value), needs=["db"]),
            {**item(name, "job", config_map("job", v=value)), "when_changed": ["app"]},
        ]
        return cluster.run("operator_stack", items=items, **options)

    def changed(result):
        return [row["name"] for row in result.ok().report if row["status"] == "changed"]

    with cluster.no_writes():
        run("1", only=["ap"]).failed_with("InvalidOptions", "Did you mean app")
        run("1", only=["app"]).failed_with("NotFound", "db: ", "is needed by app")
        assert "It needs db" in run("1", only=["app"], state="planned").ok().row("app").plan["blockers"][0]
    run("1").ok()
    assert changed(run("2", only=["a*"], check=True)) == changed(partial := run("2", only=["a*"])) == ["app"]
    assert [(row["left_out"], row["healthy"]) for row in partial.report] == [(True, True), (False, True), (True, None)]
    assert changed(run("2", skip=["db"])) == ["job"]  # It has stayed due.

    run("2", image="crash", only=["db"]).failed_with("ContainerFailing")
    with cluster.no_writes():
        run("3", only=["app"]).failed_with("ContainerFailing", "db: ")
        run("3", only=["app"], check=True).failed_with("NotReady", "db: ")
        run("3", only=["db"], state="absent").failed_with("StillNeeded", "Choose app too")
    assert changed(run("3", skip=["db"], state="absent")) == ["app", "job"]


def test_a_chosen_item_deletes_nothing_that_one_left_out_declares(cluster, name):
    def run(first, second, **options):
        items = [item(name, "a", *map(config_map, first), prune=True), item(name, "b", *map(config_map, second))]
        cluster.run("operator_stack", items=items, **options).ok()
        return {"one", "two", "moved", "dropped"}.intersection(cluster.names("configmaps", name))

    run(["one", "moved", "dropped"], ["two"])
    assert run(["one"], ["two", "moved"], only=["a"]) == {"one", "two", "moved"}
    assert run(["one"], ["two", "moved", "one"], only=["a"], state="absent") == {"one", "two", "moved"}


def test_an_operator_that_is_left_out_is_not_upgraded_by_a_shared_install_plan(shop):
    other = f"{shop.name}-other"
    shop.offer("1.0.0", "1.1.0", also=[shop.describe("1.0.0", "1.1.0", package=other)])
    shop.stack({"version": "1.0.0"}, {"name": other, "version": "1.0.0"}).ok()
    shop.await_offer("1.1.0", other)
    upgrades = {"version": "1.1.0", "allow_upgrades": ["*"]}, {"name": other, "version": "1.1.0"}
    shop.stack(*upgrades, skip=[other]).ok()
    assert set(shop.running()) == {shop.csv("1.1.0"), shop.csv("1.0.0", other)}
