"""olm_operator with `allow_downgrade`."""

import contextlib
from unittest.mock import Mock

import pytest

from plugins.module_utils._kube.transport import Transport
from sandbox import catalogs, samples
from tests.integration.test_olm_plan_crds import RED_WIDGET, WITH_COLOUR, WITHOUT_COLOUR, least_rules
from tests.support.objects import crd, obj, version
from tests.support.runner import task

COLOUR_IS_NEW = [{"version": "1.0.0", **WITHOUT_COLOUR}, {"version": "1.1.0", **WITH_COLOUR}]


def back_to(release, **more):
    return {"version": release, "allow_downgrade": True, **more}


def uid(found):
    return found["metadata"]["uid"]


def widget(shop):
    return shop.get(f"widgets.{shop.package}.example.com", "example")


def assert_runs(shop, release, others=None):
    """The operator runs, and no rollback has left anything behind."""
    assert shop.running() == {shop.csv(release): "Succeeded", **(others or {})}
    notes = shop.get("subscription")["metadata"].get("annotations", {})
    assert not [key for key in notes if "rollback" in key or "preview" in key]
    previews = shop.cluster.all("namespaces", None, "-l", "bringup.operators/preview")
    assert not [n for n in previews if shop.name in str(n["metadata"]) and n["status"]["phase"] == "Active"]


@pytest.mark.long
def test_an_upgrade_is_rolled_back_once_its_data_allows_it_and_can_be_made_again(shop, cluster, tmp_path):
    shop.offer(*COLOUR_IS_NEW)
    shop.operator(version="1.0.0").ok()
    shop.operator(version="1.1.0", resources=RED_WIDGET).ok()
    owner = {"apiVersion": "operators.coreos.com/v1alpha1", "kind": "ClusterServiceVersion", "name": shop.csv("1.1.0")}
    owners = [{**owner, "uid": uid(shop.get("csv", shop.csv("1.1.0")))}]
    widgets, before = f"widgets.{shop.package}.example.com", uid(widget(shop))

    with cluster.no_writes():
        shop.operator(version="1.0.0").failed_with("DowngradeRefused", "`allow_downgrade: true`")
        for check in (True, False):
            shop.operator(**back_to("1.0.0"), check=check).failed_with("DataLoss", "spec.colour", "stays at 1.1.0")
    patch = {"metadata": {"ownerReferences": owners}, "spec": {"colour": None}}
    cluster.patch(widgets, "example", patch, shop.namespace)
    with cluster.no_writes():
        predicted = shop.operator(**back_to("1.0.0"), check=True).ok()
    assert (predicted.changed, predicted.version, predicted.unverified) == (True, "1.0.0", [])
    assert "would be rolled back from 1.1.0 to 1.0.0" in predicted.said

    done = cluster.play(tmp_path, [task("olm_operator", **shop.options(**back_to("1.0.0")))]).ok().results[0]
    assert (done.version, done.pending_upgrade["version"], uid(widget(shop))) == ("1.0.0", "1.1.0", before)
    assert predicted.done <= done.done
    assert "colour" not in str(cluster.get("crd", widgets)["spec"])
    assert_runs(shop, "1.0.0")
    with cluster.no_writes():
        assert not shop.operator(**back_to("1.0.0")).ok().changed
    assert shop.operator(version="1.1.0", wait=False).ok().approved == [shop.csv("1.1.0")]


@pytest.mark.long
def test_a_version_that_never_ran_here_is_checked_while_the_newer_one_keeps_running(shop, cluster, group):
    shop.offer(
        {"version": "1.0.0", "objects": [crd(group)]},
        {"version": "1.1.0", "objects": [crd(group, versions=[version("v2")])]},
        {"version": "2.0.0", "objects": [crd(group, versions=[version("v2")])], "channels": ["fast"]},
    )
    shop.operator(channel="fast").ok()
    running, subscription = uid(shop.get("csv", shop.csv("2.0.0"))), shop.get("subscription")["spec"]
    with cluster.no_writes():
        assert "were not checked" in shop.operator(**back_to("1.0.0", channel="stable"), check=True).ok().unverified[0]

    refused = shop.operator(**back_to("1.0.0", channel="stable", allow_data_loss=True))
    refused.failed_with("StoredVersionInUse", "stays at 2.0.0")
    assert (refused.changes, refused.version, shop.get("subscription")["spec"]) == ([], "2.0.0", subscription)
    assert uid(shop.get("csv", shop.csv("2.0.0"))) == running
    assert_runs(shop, "2.0.0")

    assert shop.operator(**back_to("1.1.0", channel="stable")).ok().version == "1.1.0"
    assert_runs(shop, "1.1.0")


@pytest.mark.soak
def test_a_catalog_of_the_namespace_shows_the_older_version_too(shop, cluster, tmp_path):
    samples.generate([shop.describe(*COLOUR_IS_NEW)], tmp_path / "local")
    address, _ = catalogs.serve(cluster.home, shop.name, tmp_path / "local")
    cluster.apply(obj("v1", "Namespace", shop.namespace))
    shop.run("olm_catalog", name=shop.name, namespace=shop.namespace, address=address).ok()
    shop.operator(resources=RED_WIDGET).ok()
    shop.operator(**back_to("1.0.0")).failed_with("DataLoss", "spec.colour", "stays at 1.1.0")
    assert shop.operator(**back_to("1.0.0", allow_data_loss=True)).ok().version == "1.0.0"
    assert_runs(shop, "1.0.0")


def test_a_user_who_cannot_see_the_older_crds_is_refused_before_any_write(shop, cluster):
    shop.offer(*COLOUR_IS_NEW)
    shop.operator().ok()
    user = cluster.account(shop.name, "default", [], least_rules())
    for check in (True, False):
        refused = shop.operator(**back_to("1.0.0"), **user, check=check)
        assert not refused.failed_with("Forbidden", "stays at 1.1.0", "namespaces").changes
    assert_runs(shop, "1.1.0")


def test_what_the_csv_or_its_deployment_owns_outlives_an_upgrade_and_a_rollback(shop, cluster):
    shop.offer("1.0.0", "1.1.0")
    shop.operator(version="1.0.0").ok()
    assert_kept = shop.plant_owned_data("1.0.0")
    user = cluster.account(shop.name, "default", [], least_rules())
    assert not shop.operator(version="1.1.0", **user).failed_with("Forbidden", "Widget", "could not be read").changes
    with cluster.no_writes():
        predicted = shop.operator(version="1.1.0", check=True).ok()
    upgraded = shop.operator(version="1.1.0").ok()
    assert_kept()
    for result in (predicted, upgraded):
        released = {(kind, name) for _action, kind, name in result.done if name.startswith("of-")}
        assert released == {(kind, "of-csv") for kind in ("Widget", "Secret", "PersistentVolumeClaim")}

    assert_kept = shop.plant_owned_data("1.1.0")
    refused = shop.operator(**back_to("1.0.0"), **user)
    assert not refused.failed_with("DataLoss", "stays at 1.1.0", "Widget", "could not be read").changes
    refused = shop.operator(**back_to("1.0.0", allow_data_loss=True), **user)
    assert not refused.failed_with("Forbidden", "Cannot patch Secret").changes
    data = {"apiGroups": [""], "resources": ["secrets", "persistentvolumeclaims"], "verbs": ["*"]}
    user = cluster.account(f"{shop.name}-data", "default", [], [*least_rules(), data])
    with cluster.no_writes():
        unchecked = shop.operator(**back_to("1.0.0", allow_data_loss=True), **user, check=True).ok()
        predicted = shop.operator(**back_to("1.0.0"), check=True).ok()
    assert "could not be read" in unchecked.warned
    assert ("updated", "Secret", "of-deployment") in predicted.done
    assert predicted.done <= shop.operator(**back_to("1.0.0")).ok().done
    assert_kept()
    assert_runs(shop, "1.0.0")


@pytest.mark.soak
def test_the_running_version_is_put_back_if_the_older_one_cannot_be_installed(shop, cluster):
    service = obj("v1", "Service", "metrics", spec={"ports": [{"port": 80}]})
    shop.offer({"version": "1.0.0", "objects": [service]}, "1.1.0")
    shop.operator(resources=[{"example": "Widget"}]).ok()
    before = uid(widget(shop))
    cluster.apply(obj("v1", "ResourceQuota", "none", shop.namespace, spec={"hard": {"services": "0"}}))
    refused = shop.operator(**back_to("1.0.0")).failed_with("Forbidden", "quota", "1.1.0 was put back")
    assert (refused.version, uid(widget(shop))) == ("1.1.0", before)
    assert shop.get("subscription")["spec"]["installPlanApproval"] == "Automatic"
    assert_runs(shop, "1.1.0")


@pytest.mark.soak
def test_an_upgrade_that_crashes_is_rolled_back_beside_a_neighbour_that_keeps_its_pin(shop):
    other = f"{shop.name}-other"
    crashing = {"version": "1.1.0", "image": "example.com/crash:1"}
    shop.offer("1.0.0", crashing, also=[shop.describe("1.0.0", "1.1.0", "1.2.0", package=other)])
    shop.stack({"version": "1.0.0"}, {"name": other, "version": "1.0.0"}).ok()
    neighbour = {"name": other, "version": "1.1.0"}
    shop.stack({"version": "1.1.0", "failure_grace": 1}, neighbour).failed_with("ContainerFailing")

    shop.stack(back_to("1.0.0"), neighbour).ok()
    assert_runs(shop, "1.0.0", {shop.csv("1.1.0", other): "Succeeded"})


@pytest.mark.soak
def test_two_operators_of_one_namespace_are_rolled_back_in_one_stack(shop):
    other, releases = f"{shop.name}-other", ("1.0.0", "1.1.0", "1.2.0")
    shop.offer(*releases, also=[shop.describe(*releases, package=other)])
    shop.stack({"version": "1.1.0"}, {"name": other, "version": "1.1.0"}).ok()
    shop.stack(back_to("1.0.0"), back_to("1.0.0", name=other)).ok()
    assert_runs(shop, "1.0.0", {shop.csv("1.0.0", other): "Succeeded"})


class KilledError(BaseException):
    """No handler of ours catches it, and after it the task's requests go nowhere."""


def kill_after_write(monkeypatch, shop, number, options):
    """Whether the task got as far as that write."""
    send, writes = Transport.json, []

    def json(transport, request, deadline):
        if len(writes) >= number:
            raise KilledError
        reply = send(transport, request, deadline)
        if request.method != "GET" and "accessreviews" not in request.path and not (request.query or {}).get("dryRun"):
            writes.append(request)
        return reply

    with monkeypatch.context() as patched, contextlib.suppress(KilledError):
        patched.setattr(Transport, "json", json)
        shop.operator(**options)
    return len(writes) >= number


# The first seven writes check the older version in a temporary namespace. The ninth removes the running one.
@pytest.mark.long
@pytest.mark.parametrize(
    ("write", "pin"),
    [
        (9, "1.0.0"),
        *(pytest.param(write, "1.0.0", marks=pytest.mark.soak) for write in range(1, 13) if write != 9),
        *(pytest.param(write, "1.1.0", marks=pytest.mark.soak) for write in (4, 8, 9, 10, 11)),
    ],
)
def test_a_rollback_killed_after_any_write_converges_on_the_next_run_s_pin(shop, monkeypatch, write, pin):
    shop.offer("1.0.0", "1.1.0")
    shop.operator(version="1.1.0", resources=[{"example": "Widget"}]).ok()
    before = uid(widget(shop))
    assert kill_after_write(monkeypatch, shop, write, back_to("1.0.0"))
    assert shop.operator(**back_to(pin)).ok().version == pin
    assert_runs(shop, pin)
    assert uid(widget(shop)) == before
    assert not shop.operator(**back_to(pin)).ok().changed


def test_the_original_task_restores_the_subscription_after_a_rollback_that_was_killed_early(shop, cluster, monkeypatch):
    shop.offer("1.0.0", {"version": "2.0.0", "channels": ["fast"]})
    shop.operator(channel="fast").ok()
    before = shop.get("subscription")["spec"]
    with monkeypatch.context() as patched, contextlib.suppress(KilledError):
        patched.setattr("plugins.module_utils._olm.v0.rollback.replace._reinstall", Mock(side_effect=KilledError))
        shop.operator(**back_to("1.0.0", channel="stable"))
    begun = {"channel": "stable", "installPlanApproval": "Manual", "startingCSV": shop.csv("1.0.0")}
    assert shop.get("subscription")["spec"] == {**before, **begun}

    with cluster.no_writes():
        predicted = shop.operator(check=True).ok()
    for result in (predicted, shop.operator().ok()):
        assert (result.changed, result.channel, result.approval) == (True, "fast", "Automatic")
    assert shop.get("subscription")["spec"] == before
    assert_runs(shop, "2.0.0")
    assert not shop.operator().ok().changed


@pytest.mark.parametrize("wanted", [{"state": "latest"}, pytest.param({"version": "2.0.0"}, marks=pytest.mark.soak)])
def test_a_rollback_to_another_channel_that_was_killed_while_nothing_ran_can_be_given_up(shop, monkeypatch, wanted):
    shop.offer("1.0.0", {"version": "2.0.0", "channels": ["fast"]})
    shop.operator(channel="fast").ok()
    with monkeypatch.context() as patched, contextlib.suppress(KilledError):
        patched.setattr("plugins.module_utils._olm.v0.actions.wait_until_gone", Mock(side_effect=KilledError))
        shop.operator(**back_to("1.0.0", channel="stable"))
    assert (shop.running(), shop.get("subscription")["spec"]["channel"]) == ({}, "stable")

    result = shop.operator(**wanted).ok()
    assert (result.version, result.channel) == ("2.0.0", "fast")
    assert_runs(shop, "2.0.0")
    assert not shop.operator(**wanted).ok().changed
