"""A gate of `bringup_fail_on` passes only on what was checked."""

import json

import pytest

from plugins.plugin_utils.reports import gate
from plugins.plugin_utils.reports.run import run_of
from tests.support.cluster import eventually
from tests.support.objects import secret, workload
from tests.support.plans import has
from tests.support.runner import write_yaml


def met(result, state="inspected"):
    run = run_of(result.ok(), "localhost", state)
    return [name for name in gate.CONDITIONS if name != "unmanaged" and gate.complaint(run, [name])]


def item(name, *objects, **options):
    return {"name": "app", "operator_deploy": {"name": name, "namespace": name, "definition": objects, **options}}


@pytest.mark.parametrize("wait", [True, False])
def test_a_workload_that_is_down_fails_the_gate_whatever_else_is_true_of_it(cluster, name, wait):
    def status(*more):
        return cluster.run("operator_stack", state="inspected", items=[item(name, workload("app"), *more, wait=wait)])

    assert met(status()) == ["drift"]
    cluster.run("operator_stack", items=[item(name, workload("app"))]).ok()
    assert met(status()) == []
    assert met(status(workload("new"))) == ["drift"]

    cluster.kubectl("set", "image", "deployment/app", "app=example.com/crash", "-n", name)
    eventually(lambda: cluster.get("deployment", "app", name)["status"].get("unavailableReplicas"))
    crashing = status()
    assert met(crashing) == ["failed", "drift"]
    assert (crashing.row("app").installed, crashing.row("app").healthy) == (True, False)

    renamed = cluster.run("operator_stack", state="inspected", items=[item(name, workload("other"), wait=wait)])
    assert met(renamed) == ["failed", "drift"]

    cluster.delete("deployment", "app", name)
    assert met(status()) == ["failed", "drift"]


def test_drift_that_may_not_be_checked_fails_the_gate_and_the_report_says_why(cluster, name, tmp_path):
    items = [item(name, secret("s", a="b"))]
    cluster.run("operator_stack", items=items).ok()
    readable = ["configmaps", "namespaces"]
    reader = cluster.account(name, name, [{"apiGroups": [""], "resources": readable, "verbs": ["get", "list"]}])
    variables = {"bringup_items": items, "bringup_connection": reader, "bringup_report_path": "status.json"}
    file = write_yaml(tmp_path / "vars.yml", {**variables, "bringup_fail_on": ["drift"]})

    play = cluster.playbook("bringup.operators.cluster_status", tmp_path, "-e", f"@{file}")

    play.failure().failed_with("FailOn", "drift (app, which could not be checked)")
    report = json.loads((tmp_path / "status.json").read_text())
    assert [each["code"] for each in report["clusters"]["localhost"][0]["not_checked"]] == ["Drift"]
    assert {each["code"] for each in report["not_checked"]["localhost"]} == {"Unmanaged", "Detail"}


def test_an_install_from_a_catalog_without_an_image_is_blocked_until_its_content_is_given(shop):
    shop.offer("1.0.0")
    blind = shop.run("operator_stack", state="planned", items=[shop.item()])
    assert met(blind, "planned") == ["drift", "blocked"]
    for words in ("The dependencies of 1.0.0 were not checked", "Give its content in `catalog_src`"):
        assert has(blind.row(shop.package).plan["not_checked"], words)
    given = shop.run("operator_stack", state="planned", items=[shop.item()], catalog_src=shop.catalog_file)
    assert met(given, "planned") == ["drift"]


def test_no_gate_passes_on_a_catalog_of_olm_v1_that_cannot_be_read(v1_shop):
    shop = v1_shop.offer("1.0.0", apis=["v1"])
    shop.on_v1(version="1.0.0").ok()

    def plan(version, **more):
        items = [shop.item(olm_api="v1", version=version)]
        return met(shop.run("operator_stack", state="planned", items=items, **more), "planned")

    assert plan("1.0.0") == []
    assert plan("1.0.0", direct=True) == ["pending_upgrade"]
    assert "blocked" in plan("9.9.9", direct=True)
