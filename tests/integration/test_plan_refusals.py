"""A plan and a status go on past a refusal that an option overrides, within their one dry run."""

import json

import pytest

from tests.support.charts import Releases
from tests.support.objects import config_map, crd, obj, secret, subscription, version
from tests.support.plans import has, planned


def look_and_run(cluster, items, **more):
    """The plan, once it is seen to name the same cause as the run, which writes nothing either."""
    with cluster.no_writes():
        planned = cluster.run("operator_stack", items=items, state="planned", **more).ok()
        real = cluster.run("operator_stack", items=items, **more)
    row, refused = planned.row(items[0]["name"]), real.row(items[0]["name"])
    assert (row.status, row.reason, row.msg) == ("failed", refused.reason, refused.msg)
    assert row.plan["blockers"] == [refused.msg]
    assert "Drift" not in [each["code"] for each in row.not_checked]
    assert planned.changes == []
    return planned


def test_a_field_conflict_hides_no_other_change_and_makes_no_item_due(cluster, name):
    def items(*maps):
        web = {"name": name, "namespace": name, "definition": list(maps)}
        after = {"name": "after", "namespace": name, "definition": [config_map("after")]}
        return [
            {"name": "web", "operator_deploy": web},
            {"name": "after", "when_changed": ["web"], "operator_deploy": after},
        ]

    cluster.run("operator_stack", items=items(config_map("settings"), config_map("other", level="info"))).ok()
    cluster.apply(config_map("settings", name, level="debug"), manager="tuner")
    planned = look_and_run(cluster, items(config_map("settings", level="warn"), config_map("other", level="warn")))
    assert (planned.row("web").reason, planned.row("web").plan["action"]) == ("FieldConflict", "change")
    assert ("settings", "tuner") in [(each["name"], each["manager"]) for each in planned.row("web").drift]
    assert planned.row("after").msg.startswith("Not run")


@pytest.mark.parametrize("module", ["crd_install", "helm_release"])
def test_a_stored_version_that_is_dropped_is_planned_as_a_migration(cluster, name, group, tmp_path, module):
    release = Releases(cluster, name, tmp_path)

    def items(served):
        definition = crd(group, versions=[version(served)])
        release.write({"templates/widgets.yaml": json.dumps(definition)})
        return [{"name": "types", module: release.args() if module == "helm_release" else {"definition": [definition]}}]

    cluster.run("operator_stack", items=items("v1"), env=release.env).ok()
    row = look_and_run(cluster, items("v2"), env=release.env).row("types")
    assert (row.reason, row.plan["action"]) == ("StoredVersionInUse", "change")


def test_a_secret_that_a_chart_would_overwrite_is_one_blocker(cluster, name, tmp_path):
    release = Releases(cluster, name, tmp_path)
    template = "apiVersion: v1\nkind: Secret\nmetadata: {name: login}\nstringData: {password: from-the-chart}\n"
    release.write({"templates/login.yaml": template})
    cluster.namespace(name)
    cluster.apply(secret("login", name, password="only-here"), manager="application")
    row = look_and_run(cluster, [{"name": name, "helm_release": release.args()}], env=release.env).row(name)
    assert (row.reason, row.plan["action"]) == ("DataLoss", "install")


@pytest.mark.parametrize("api", ["v0", "v1"])
def test_a_plan_that_reads_a_new_catalog_does_not_warn_that_it_could_not(v1_shop, api):
    shop, catalog = v1_shop, {"name": v1_shop.name, "olm_api": api, "image": v1_shop.image()}
    items = [{"name": "catalog", "olm_catalog": catalog}, shop.item(olm_api=api)]
    plan = planned(shop, *items, registry=shop.registry)
    assert plan.row(shop.package).plan["hops"] == ["1.0.0"]
    assert "The package," not in plan.warned
    assert has(planned(shop, *items, registry={"enabled": False}).row(shop.package).plan["not_checked"], "The package,")
    assert "The package," in shop.run("operator_stack", items=items, check=True).ok().warned


def test_a_plan_that_reads_a_new_catalog_finds_the_subscription_without_a_namespace(shop):
    library = f"{shop.name}-lib"
    first, second = ({"version": each, "requires": {library: f">={each}"}} for each in ("1.0.0", "1.1.0"))
    shop.offer(first, also=[shop.describe(package=library)]).operator(version="1.0.0").ok()
    image = shop.image(first, second, also=[shop.describe("1.0.0", "1.1.0", package=library)])
    catalog = {"name": "catalog", "olm_catalog": {"name": shop.name, "image": image}}
    upgrades = [{"name": each, "olm_operator": {"name": each, "version": "1.1.0"}} for each in (shop.package, library)]
    row = planned(shop, catalog, *upgrades, registry=shop.registry).row(shop.package)
    assert (row.plan["action"], row.plan["hops"], row.plan["hops_certain"]) == ("upgrade", ["1.1.0"], True), row.plan
    assert [each for each in row.differences if each["kind"] == "Subscription" and not each["namespace"]] == []

    # The lock file's dependency is the one beside the operator, though another namespace has it too.
    shop.cluster.apply(obj("v1", "Namespace", f"{shop.name}-2"))
    shop.cluster.apply(subscription(library, f"{shop.name}-2", shop.name))
    locked = {"channel": "stable", "version": "1.1.0"}
    entry = {"name": shop.package, **locked, "dependencies": [{"name": library, **locked}]}
    unpinned = {"name": shop.package, "olm_operator": {"name": shop.package}}
    plan = planned(shop, catalog, unpinned, registry=shop.registry, lock={"format": 1, "operators": [entry]})
    assert [each for each in plan.row(library).differences if each["action"] == "created"] == []
    assert plan.row(library).plan["blockers"] == []
