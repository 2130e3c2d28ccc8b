"""With Automatic approval, an upgrade that a write of ours starts passes the CRD check too."""

import pytest

from sandbox import catalogs, samples
from tests.integration.test_olm_plan_crds import RED_WIDGET, WITH_COLOUR, WITHOUT_COLOUR, widget_spec
from tests.integration.test_olm_rollback import kill_after_write
from tests.support.cluster import eventually
from tests.support.plans import has, planned
from tests.support.runner import task

BOTH = {"version": "1.0.0", "channels": ["stable", "fast"]}
LOSSY = {"version": "1.1.0", **WITHOUT_COLOUR}


def fast(release, **more):
    return {"version": release, "channels": ["fast"], **more}


def approval(shop, package=None):
    """The Subscription's approval, and whether it is only held there."""
    found = shop.get("subscription", package)
    is_held = "bringup.operators/approval-held" in found["metadata"].get("annotations", {})
    return found["spec"]["installPlanApproval"], is_held


def next_catalog(shop, *packages, name="next"):
    """olm_catalog's options for other content in the shop's catalog."""
    samples.generate(packages, shop.folder / name)
    address, _offered = catalogs.serve(shop.cluster.home, f"{shop.name}-{name}", shop.folder / name)
    return {"name": shop.name, "address": address, "force_conflicts": True}


def test_each_hop_of_a_new_channel_is_checked(shop, cluster, tmp_path):
    shop.offer(BOTH, fast("2.0.0"), fast("2.1.0", **WITHOUT_COLOUR), **WITH_COLOUR)
    assert shop.operator(channel="stable", resources=RED_WIDGET).ok().approved == [], "no CRD, so no hold"
    with cluster.no_writes():
        plan = planned(shop, shop.item(channel="fast"), catalog_src=shop.catalog_file).row(shop.package).plan
        predicted = shop.operator(channel="fast", check=True).ok()
    assert has(plan["blockers"], "2.1.0: ", "spec.colour", "allow_data_loss")
    assert (predicted.version, predicted.approval, len(predicted.unverified)) == ("2.1.0", "Automatic", 1)

    refused = shop.operator(channel="fast", wait=False).failed_with("DataLoss", "spec.colour", "stays at 2.0.0")
    assert "keeps Manual approval" in refused.warned
    assert (approval(shop), widget_spec(shop)["colour"]) == (("Manual", True), "red")
    with cluster.no_writes():
        for check in (True, False):
            shop.operator(check=check).failed_with("DataLoss", "spec.colour")

    allowed = task("olm_operator", **shop.options(channel="fast", allow_data_loss=True))
    (done,) = cluster.play(tmp_path, [allowed]).ok().results
    assert (done.version, done.approval, approval(shop)) == ("2.1.0", "Automatic", ("Automatic", False))
    with cluster.no_writes():
        assert not shop.operator(channel="fast").ok().changed


def test_a_refused_switch_ends_with_the_old_channel_or_a_pin(shop):
    shop.offer(BOTH, fast("2.0.0", **WITHOUT_COLOUR), **WITH_COLOUR)
    shop.operator(channel="stable", resources=RED_WIDGET).ok()
    shop.operator(channel="fast").failed_with("DataLoss")
    assert (shop.operator(channel="stable").ok().version, approval(shop)) == ("1.0.0", ("Automatic", False))

    shop.operator(channel="fast").failed_with("DataLoss")
    assert (shop.operator(version="1.0.0").ok().approval, approval(shop)) == ("Manual", ("Manual", False))
    shop.operator(approval="Automatic").failed_with("DataLoss")
    assert widget_spec(shop)["colour"] == "red"


@pytest.mark.parametrize("kept_by", ["itself", "a dependency"])
def test_an_install_over_kept_crds_is_checked(shop, kept_by):
    needing = shop.describe(package=f"{shop.name}-app", requires={shop.package: ">=1.0.0"})
    shop.offer("1.0.0", LOSSY, also=[needing], **WITH_COLOUR)
    shop.operator(version="1.0.0", resources=RED_WIDGET).ok()
    shop.operator(state="absent").ok()
    package = shop.package if kept_by == "itself" else needing["package"]
    # Without OLM's marks, it is as if another tool had installed it.
    shop.cluster.patch(
        "crd", f"widgets.{shop.package}.example.com", {"metadata": {"labels": None, "annotations": None}}
    )

    with shop.cluster.no_writes():
        predicted = shop.operator(name=package, check=True).ok()
    assert (predicted.approval, "changes to CRDs" in predicted.unverified[0]) == ("Automatic", True)
    shop.operator(name=package).failed_with("DataLoss", "spec.colour")
    assert (shop.running(), widget_spec(shop)["colour"]) == ({}, "red")
    shop.operator(name=package, allow_data_loss=True).ok()
    assert (shop.running()[shop.csv("1.1.0")], approval(shop, package)) == ("Succeeded", ("Automatic", False))


def test_the_upgrade_that_follows_an_adoption_is_checked(shop, cluster):
    shop.offer("1.0.0", LOSSY, **WITH_COLOUR)
    shop.operator(version="1.0.0", resources=RED_WIDGET).ok()
    cluster.delete("subscription", shop.package, shop.namespace)
    shop.operator(repair=True).failed_with("DataLoss", "spec.colour", "stays at 1.0.0")
    assert (approval(shop), widget_spec(shop)["colour"]) == (("Manual", True), "red")


def test_an_operator_that_crashes_still_gets_the_upgrade_in_its_new_channel(shop):
    shop.offer({**BOTH, "image": "example.com/crash:1"}, fast("2.0.0"))
    shop.operator(channel="stable", failure_grace=1).failed_with("ContainerFailing")
    # OLM replaces a CSV that never ran only after its own timeout of five minutes.
    switched = shop.operator(channel="fast", wait=False).ok()
    assert (switched.approved, approval(shop)) == ([shop.csv("2.0.0")], ("Automatic", False))


def test_the_upgrades_that_a_new_catalog_starts_are_checked(shop, cluster):
    other = f"{shop.name}-other"
    shop.offer("1.0.0", also=[shop.describe(package=other)], **WITH_COLOUR)
    shop.stack({"resources": RED_WIDGET}, {"name": other}).ok()
    neighbour = shop.describe("1.0.0", "1.1.0", "1.2.0", package=other)
    catalog = next_catalog(shop, shop.describe("1.0.0", LOSSY, **WITH_COLOUR), neighbour)

    with cluster.no_writes():
        predicted = shop.run("olm_catalog", check=True, **catalog).ok()
    assert ("updated", "Subscription", shop.package) in predicted.done
    assert predicted.unverified
    catalog_item = {"name": "catalog", "olm_catalog": catalog}
    for operators, code in (
        ([], "Hops"),
        ([shop.item()], "Hops"),
        ([shop.item(), shop.item(name=other)], "AfterChanges"),
    ):
        plan = planned(shop, catalog_item, *operators)
        assert {each["code"] for each in plan.row("catalog").not_checked if "Which upgrades" in each["msg"]} == {code}
        assert has(plan.unverified, "catalog: ", "Which upgrades")
    for _again in range(2):
        shop.run("olm_catalog", **catalog).failed_with("DataLoss", shop.package, "spec.colour")
    assert widget_spec(shop)["colour"] == "red"

    items = [catalog_item, shop.item(allow_data_loss=True)]
    assert shop.run("operator_stack", items=items).ok().row(shop.package).version == "1.1.0"
    assert shop.running() == {shop.csv("1.1.0"): "Succeeded", shop.csv("1.2.0", other): "Succeeded"}
    assert (approval(shop), approval(shop, other)) == (("Automatic", False), ("Automatic", False))
    with cluster.no_writes():
        assert not shop.run("operator_stack", items=items).ok().changed


def test_a_stack_checks_its_operator_against_its_new_catalog(shop, cluster):
    shop.offer("1.0.0", **WITH_COLOUR).operator(resources=RED_WIDGET).ok()
    catalog = next_catalog(shop, shop.describe("1.0.0", LOSSY, **WITH_COLOUR))
    items = [{"name": "catalog", "olm_catalog": catalog}, shop.item()]
    graph = cluster.home.path / "catalogs" / f"{shop.name}-next" / "config"
    assert has(planned(shop, *items, catalog_src=graph).row(shop.package).plan["blockers"], "1.1.0: ", "spec.colour")
    shop.run("operator_stack", items=items).failed_with("DataLoss", "spec.colour")
    assert widget_spec(shop)["colour"] == "red"

    mended = shop.describe("1.0.0", LOSSY, {"version": "1.1.1", "replaces": "1.0.0", "skips": ["1.1.0"]}, **WITH_COLOUR)
    shop.run("olm_catalog", **next_catalog(shop, mended, name="mended")).ok()
    assert (shop.running(), approval(shop)) == ({shop.csv("1.1.1"): "Succeeded"}, ("Automatic", False))
    assert widget_spec(shop)["colour"] == "red"


# The first write is the hold, and the third the new channel.
@pytest.mark.parametrize("write", [3, *(pytest.param(write, marks=pytest.mark.soak) for write in (1, 2, 4))])
def test_a_switch_that_was_killed_is_finished_by_the_next_run(shop, monkeypatch, write):
    shop.offer(BOTH, fast("2.0.0"))
    shop.operator(channel="stable").ok()
    # Until then the task needs one write less, since OLM resolves nothing.
    eventually(lambda: shop.get("subscription").get("status", {}).get("state") == "AtLatestKnown")
    assert kill_after_write(monkeypatch, shop, write, {"channel": "fast"})
    assert approval(shop) == ("Manual", True)
    assert (shop.operator(channel="fast").ok().version, approval(shop)) == ("2.0.0", ("Automatic", False))
