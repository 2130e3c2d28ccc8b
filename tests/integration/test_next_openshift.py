"""A plan for the next OpenShift reads that release's catalogs, and ends with the order of work."""

import json

import pytest

from tests.support.plans import has, planned
from tests.support.runner import write_yaml
from tests.support.shop import Shop


def images(shop):
    """The next catalog leads on only from 1.1.0."""
    now = shop.image("1.0.0", "1.1.0", "1.2.0", tag="v4.20")
    later = Shop(shop.cluster, shop.name, shop.folder / "next")
    return now, later.image({"version": "1.2.0", "replaces": "1.1.0"}, "1.3.0", tag="v4.22")


def test_the_order_of_work_gets_an_operator_on_v0_across(shop, name, tmp_path):
    cross(shop, "v0", name, tmp_path)


@pytest.mark.soak
@pytest.mark.olm("v1")
def test_the_order_of_work_gets_an_operator_on_v1_across(v1_shop, name, tmp_path):
    cross(v1_shop, "v1", name, tmp_path)


def cross(shop, api, name, tmp_path):
    now, following = images(shop)
    catalog = {"name": name, "olm_api": api, "image": now}
    operator = shop.options(olm_api=api, source=name, version="1.0.0")

    def stack(image=now, **more):
        return [{"name": "catalog", "olm_catalog": {**catalog, "image": image}}, shop.item(**{**operator, **more})]

    shop.run("operator_stack", items=stack()).ok()
    variables = {"bringup_catalogs": [catalog], "bringup_operators": [operator], "bringup_registry": shop.registry}
    variables.update(bringup_next_openshift="4.22", bringup_report_path="plan.json", bringup_fail_on=["blocked"])
    file = write_yaml(tmp_path / "cluster.yml", variables)

    with shop.cluster.no_writes():
        play = shop.cluster.playbook("bringup.operators.cluster_plan", tmp_path, "-e", f"@{file}")

    play.failure().failed_with("FailOn", shop.package)
    before, _heading, after = play.output.partition("Order of work for OpenShift 4.22")[2].partition("After the")
    assert f"{shop.package}: upgrade from 1.0.0 to 1.1.0." in before
    assert f"{shop.package}: upgrade from 1.1.0 to 1.3.0." in after
    rows = json.loads((tmp_path / "plan.json").read_text())["clusters"]["localhost"]
    plan = next(row["plan"] for row in rows if row["name"] == shop.package)
    assert has(plan["blockers"], following, "no upgrade leads on", "lowest version to reach first is 1.1.0")

    def plan_with(*items, **options):
        options = {"next_openshift": "4.22", "registry": shop.registry, **options}
        return planned(shop, *items, **options).row(shop.package)

    assert plan_with().plan["blockers"] == plan["blockers"]
    assert plan_with(*stack(version="1.1.0")).plan["blockers"] == []
    unpublished = plan_with(*stack(), next_openshift="4.21")
    assert has([each["msg"] for each in unpublished.not_checked if each["code"] == "NextOpenShift"], ":v4.21")
    given = plan_with(*stack(), next_openshift="4.21", next_catalog_src=[f"docker://{following}"])
    assert given.plan["next_openshift"] == plan["next_openshift"]
    missing = {"next_openshift": "4.22", "next_catalog_src": [tmp_path / "missing.json"]}
    shop.run("operator_stack", state="planned", items=stack(), **missing).failed_with(
        "SourceUnreadable", "next_catalog"
    )

    # OLM does as the plan has said.
    shop.run("operator_stack", items=stack(version="1.1.0")).ok()
    crossed = shop.run("operator_stack", items=stack(following, version="1.3.0")).ok()
    assert crossed.row(shop.package).version == "1.3.0"
