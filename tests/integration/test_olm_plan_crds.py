"""olm_operator: an InstallPlan's CRDs pass the upgrade check before the plan is approved."""

import pytest
import yaml

from tests.support.objects import NUMBER, TEXT, crd, fields, version
from tests.support.runner import ROOT

WITH_COLOUR = {"spec_schema": fields(size=NUMBER, colour=TEXT)}
WITHOUT_COLOUR = {"spec_schema": fields(size=NUMBER)}
RED_WIDGET = [{"example": "Widget", "patch": {"spec": {"colour": "red"}}}]


def widget_spec(shop, package=None):
    return shop.get(f"widgets.{package or shop.package}.example.com", "example")["spec"]


def least_rules():
    roles = yaml.safe_load_all((ROOT / "examples/rbac.yml").read_text())
    return next(role["rules"] for role in roles if role["metadata"]["name"] == "bringup-olm-operator")


@pytest.mark.parametrize("form", ["inline", pytest.param("unpacked", marks=pytest.mark.by_image)])
def test_a_plan_that_drops_a_field_in_use_needs_allow_data_loss(shop, cluster, form):
    shop.offer({"version": "1.0.0", **WITH_COLOUR}, {"version": "1.1.0", **WITHOUT_COLOUR})
    shop.operator(version="1.0.0", resources=RED_WIDGET).ok()
    plan = shop.await_offer("1.1.0")
    assert ("catalogSourceName" in str(shop.get("installplan", plan)["status"]["plan"])) == (form == "unpacked")

    with cluster.no_writes():
        for check in (True, False):
            refused = shop.operator(version="1.1.0", check=check, namespace_labels={"a": "b"})
            refused.failed_with("DataLoss", plan, "spec.colour", f"{shop.namespace}/example", "`allow_data_loss: true`")
    assert widget_spec(shop)["colour"] == "red"

    widgets = {"apiGroups": [f"{shop.package}.example.com"], "resources": ["widgets"], "verbs": ["list"]}
    user = cluster.account(shop.name, "default", [], [*least_rules(), widgets])
    allowed = shop.operator(version="1.1.0", allow_data_loss=True, **user).ok()
    assert "would lose spec.colour" in allowed.warned
    assert [finding["field"] for finding in allowed.findings] == ["spec.colour"]
    assert (allowed.version, widget_spec(shop)) == ("1.1.0", {"size": 1})


@pytest.mark.by_image
def test_a_later_hop_is_checked_when_its_plan_appears(shop):
    shop.offer("1.0.0", "1.1.0", {"version": "1.2.0", **WITHOUT_COLOUR}, **WITH_COLOUR)
    shop.operator(version="1.0.0", resources=RED_WIDGET).ok()
    refused = shop.operator(version="1.2.0").failed_with("DataLoss", "spec.colour", "stays at 1.1.0")
    assert (refused.approved, widget_spec(shop)["colour"]) == ([shop.csv("1.1.0")], "red")


def test_a_plan_that_drops_a_stored_version_is_refused_whatever_the_task_allows(shop, group):
    shop.offer(
        {"version": "1.0.0", "objects": [crd(group)]},
        {"version": "1.1.0", "objects": [crd(group, versions=[version("v2")])]},
    )
    shop.operator(version="1.0.0").ok()
    refused = shop.operator(version="1.1.0", allow_data_loss=True).failed_with("StoredVersionInUse", "crd_install")
    assert "migrate_stored_versions" not in refused.msg
    assert shop.running() == {shop.csv("1.0.0"): "Succeeded"}


def test_allow_data_loss_does_not_cover_another_items_operator(shop, cluster):
    other = f"{shop.name}-other"
    lossy = shop.describe("1.0.0", {"version": "1.1.0", **WITHOUT_COLOUR}, package=other, **WITH_COLOUR)
    shop.offer("1.0.0", "1.1.0", also=[lossy])
    shop.stack({"version": "1.0.0"}, {"name": other, "version": "1.0.0", "resources": RED_WIDGET}).ok()

    raised = {"name": other, "version": "1.1.0"}
    refused = shop.stack({"version": "1.1.0", "allow_data_loss": True, "allow_upgrades": [other]}, raised, ordered=True)
    refused.failed_with("DataLoss", "spec.colour", f"on the item that installs {other}")
    assert widget_spec(shop, other)["colour"] == "red"
    shop.stack({"version": "1.1.0"}, {**raised, "allow_data_loss": True}).ok()
    assert widget_spec(shop, other) == {"size": 1}


@pytest.mark.by_image
def test_a_user_who_may_not_read_crds_can_install_and_is_told_what_an_upgrade_needs(shop, cluster):
    rules = [rule for rule in least_rules() if not {"customresourcedefinitions", "configmaps"} & set(rule["resources"])]
    user = cluster.account(shop.name, "default", [], rules)
    shop.offer("1.0.0", "1.1.0")
    shop.operator(version="1.0.0", **user).ok()
    shop.await_offer("1.1.0")

    refused = shop.operator(version="1.1.0", **user)
    assert refused.failed_with("Forbidden", "customresourcedefinitions", "`allow_data_loss: true`").changes == []
    unchecked = shop.operator(version="1.1.0", allow_data_loss=True, **user).ok()
    assert unchecked.version == "1.1.0"
    assert "could not be checked" in unchecked.unverified[0]
