"""olm_operator: a named cause for every stall, and what `repair` does about it."""

import contextlib

import pytest

from sandbox import catalogs, samples
from sandbox.home import free_ports
from tests.support.clock import short_grace_period
from tests.support.cluster import eventually, stays
from tests.support.objects import (
    NUMBER,
    catalog_source,
    crd,
    fields,
    obj,
    operator_group,
    subscription,
    webhooks,
    with_spec,
)
from tests.support.runner import task
from tests.support.servers import admission_webhook, ca_bundle


def dead_address():
    return f"127.0.0.1:{free_ports(1)[0]}"


def test_own_catalog_down_or_missing(shop, cluster):
    shop.offer("1.0.0", "1.1.0")
    shop.operator(version="1.0.0").ok()
    cluster.home.stop(f"catalog-server-{shop.name}")
    cluster.apply(catalog_source(shop.name, dead_address()))
    eventually(lambda: not cluster.run("olm_operator_info", name=shop.package).packages)
    shop.stall("CatalogUnavailable", f"olm/{shop.name}", version="1.1.0")
    assert "could not be checked" in shop.operator(version="1.0.0").ok().warned
    assert (shop.info()["health"], shop.info()["reason"]) == ("blocked", "CatalogUnavailable")

    cluster.delete("catalogsource", shop.name, "olm")
    shop.stall("CatalogNotFound", shop.name, version="1.1.0")
    assert shop.info()["reason"] == "CatalogNotFound"


def test_an_unrelated_catalog_blocks_and_its_removal_is_noticed(shop, cluster):
    shop.offer()
    cluster.apply(catalog_source(f"{shop.name}-dead", dead_address()))
    cluster.namespace(shop.namespace)
    cluster.apply(operator_group("g", shop.namespace), subscription(shop.package, shop.namespace, shop.name))
    with cluster.no_writes():
        shop.stall("BlockedByCatalog", f"olm/{shop.name}-dead")
    assert shop.info()["reason"] == "BlockedByCatalog"
    cluster.delete("catalogsource", f"{shop.name}-dead", "olm")
    assert shop.operator().ok().version == "1.0.0"


def test_a_catalog_that_is_still_starting_fails_nothing(shop, cluster):
    cluster.apply(catalog_source(shop.name, dead_address()))
    running = shop.start()
    running.await_progress("TRANSIENT_FAILURE")
    shop.offer()
    result = running.result().ok()
    assert "TRANSIENT_FAILURE" in result.said


def test_a_broken_neighbour_is_named_and_its_removal_is_noticed(shop, cluster):
    shop.offer()
    cluster.namespace(shop.namespace)
    cluster.apply(
        operator_group("g", shop.namespace), subscription("no-such-package", shop.namespace, shop.name, "broken")
    )
    shop.stall("BlockedByNeighbour", "Subscription broken", "no-such-package")
    cluster.delete("subscription", "broken", shop.namespace)
    assert shop.operator().ok().version == "1.0.0"


def test_a_missing_dependency_is_named(shop, cluster, tmp_path):
    """The grace period runs in full, as it does for a user."""
    shop.offer(requires={"nowhere": ">=2.0.0"})
    play = cluster.play(tmp_path, [task("olm_operator", **shop.options())])
    failure = play.results[0].failed_with("MissingDependency", "nowhere", ">=2.0.0")
    assert ("created", "Subscription", shop.package) in failure.done
    assert "Traceback" not in play.output
    assert shop.info()["reason"] == "MissingDependency"


def test_an_orphaned_csv_is_adopted_without_reinstalling(shop, cluster, tmp_path):
    shop.offer("1.0.0", "1.1.0")
    shop.operator(version="1.0.0").ok()
    uid = shop.get("csv", shop.csv("1.0.0"))["metadata"]["uid"]
    cluster.delete("subscription", shop.package, shop.namespace)
    with cluster.no_writes():
        shop.stall("OrphanedCSV", shop.csv("1.0.0"), "`repair: true`", version="1.0.0")
        assert shop.info()["reason"] == "OrphanedCSV"
        assert shop.operator(version="1.0.0", repair=True, check=True).ok().changed
    repaired = (
        cluster.play(tmp_path, [task("olm_operator", **shop.options(version="1.0.0", repair=True))]).ok().results[0]
    )
    assert shop.get("csv", shop.csv("1.0.0"))["metadata"]["uid"] == uid
    assert repaired.pending_upgrade["version"] == "1.1.0"


@pytest.mark.parametrize(
    ("options", "version"), [({"version": "1.0.0"}, "1.0.0"), ({}, "1.1.0")], ids=["pinned", "automatic"]
)
def test_a_deleted_csv_is_restored(shop, cluster, options, version):
    shop.offer("1.0.0", "1.1.0")
    shop.operator(**options).ok()
    shop.await_plans()

    def stays_deleted():
        """Just after an install, OLM may run the plan's steps once more."""
        cluster.kubectl("delete", "csv", shop.csv(version), "-n", shop.namespace, "--ignore-not-found")
        return stays(lambda: not shop.running(), 5)

    eventually(stays_deleted)
    with cluster.no_writes():
        shop.stall("CSVDeleted", shop.csv(version), "`repair: true`", **options)
    shop.operator(repair=True, **options).ok()
    assert shop.running() == {shop.csv(version): "Succeeded"}


@pytest.mark.long  # OLM retries the plan for a minute.
def test_a_failed_plan_is_named_and_retried(shop, cluster):
    strict = {"version": "1.1.0", "spec_schema": fields(size={**NUMBER, "minimum": 5})}
    shop.offer("1.0.0", strict)
    shop.operator(version="1.0.0", resources=[{"example": "Widget"}]).ok()
    shop.stall("InstallPlanFailed", "too restrictive", "`repair: true`", version="1.1.0", allow_data_loss=True)
    with cluster.no_writes():
        shop.operator(version="1.1.0", repair=True).failed_with("DataLoss", "spec.size")
    cluster.patch(f"widgets.{shop.package}.example.com", "example", {"spec": {"size": 9}}, shop.namespace)
    assert shop.operator(version="1.1.0", repair=True).ok().version == "1.1.0"


def test_a_plan_that_waits_for_a_kind_heals_when_another_item_brings_it(shop, cluster, name):
    monitors = crd("monitoring.coreos.com", "ServiceMonitor")
    cluster.kubectl("delete", "crd", monitors["metadata"]["name"], "--ignore-not-found")
    shop.offer(objects=[obj("monitoring.coreos.com/v1", "ServiceMonitor", "metrics", spec={})])
    gate = {"name": "gate", "namespace": cluster.namespace(name), "wait_for": [{"kind": "ConfigMap", "name": "open"}]}
    crds = {"name": "crds", "needs": ["gate"], "crd_install": {"definition": [monitors]}}
    running = cluster.start("operator_stack", items=[shop.item(), {"name": "gate", "operator_deploy": gate}, crds])
    running.await_progress("Waiting in case another item brings")
    cluster.apply(obj("v1", "ConfigMap", "open", name))
    running.result().ok()


@pytest.mark.parametrize("pin", [{}, pytest.param({"version": "1.0.0"}, marks=pytest.mark.soak)])
def test_a_bundle_object_whose_crd_is_missing_fails_the_task_before_olm_gives_up(shop, cluster, group, pin):
    shop.offer(objects=[obj(f"alerts.{group}/v1", "PrometheusRule", "alerts", spec={})])
    shop.stall("InstallPlanFailed", f"lacks the CRD prometheusrules.alerts.{group}", **pin)
    phases = {plan["status"]["phase"] for plan in cluster.all("installplans", shop.namespace)}
    assert phases == {"RequiresApproval" if pin else "Installing"}


def test_a_plan_whose_last_step_fails_fails_the_task_although_the_operator_runs(shop, cluster):
    shop.offer(cluster_rules=[{"apiGroups": [""], "resources": ["nodes"], "verbs": ["get"]}])
    account = {"kind": "ServiceAccount", "name": shop.package, "namespace": shop.namespace}
    role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"}
    rbac = "rbac.authorization.k8s.io/v1"
    cluster.apply(obj(rbac, "ClusterRoleBinding", shop.name, roleRef=role, subjects=[account]))
    cluster.namespace(shop.namespace)
    cluster.apply(obj("v1", "ServiceAccount", "installer", shop.namespace))
    # It may do all but create the ClusterRoleBinding, which is the plan's last step.
    groups = ["", "apps", "operators.coreos.com", f"{shop.package}.example.com"]
    roles = {"apiGroups": [rbac.partition("/")[0]], "resources": ["roles", "rolebindings", "clusterroles"]}
    rules = [{"apiGroups": groups, "resources": ["*"], "verbs": ["*"]}, {**roles, "verbs": ["*"]}]
    name = f"{shop.name}-installer"
    binding = {"roleRef": {**role, "name": name}, "subjects": [{**account, "name": "installer"}]}
    cluster.apply(obj(rbac, "ClusterRole", name, rules=rules), obj(rbac, "ClusterRoleBinding", name, **binding))
    cluster.apply(with_spec(operator_group("g", shop.namespace, [shop.namespace]), serviceAccountName="installer"))
    shop.stall("Forbidden", "clusterrolebindings")
    assert shop.running() == {shop.csv("1.0.0"): "Succeeded"}


@contextlib.contextmanager
def refusing_plan_status(shop, allow):
    """An admission webhook that judges each write to the status of the shop's InstallPlans."""
    cluster = shop.cluster
    with admission_webhook(cluster, allow) as server:
        configuration = webhooks(shop.name, "operators.coreos.com", {"url": server.url, "caBundle": ca_bundle(cluster)})
        (hook,) = configuration["webhooks"]
        hook["rules"][0]["resources"] = ["installplans/status"]
        hook["namespaceSelector"] = {"matchLabels": {"kubernetes.io/metadata.name": shop.namespace}}
        cluster.apply(configuration)
        yield
        cluster.delete("validatingwebhookconfiguration", shop.name)


@pytest.mark.soak
def test_a_plan_that_the_server_refuses_is_named_and_the_next_run_gets_a_new_one(shop):
    shop.offer()
    with refusing_plan_status(shop, lambda _plan: False):
        shop.stall("InstallPlanFailed", "could not write the InstallPlan", "not to my taste")
    assert shop.operator().ok().version == "1.0.0"


@pytest.mark.parametrize("olm_is_quicker", [True, pytest.param(False, marks=pytest.mark.soak)])
def test_a_plan_that_was_left_without_steps_is_replaced(shop, cluster, proxy, olm_is_quicker):
    shop.offer()
    cluster.namespace(shop.namespace)
    manual = subscription(shop.package, shop.namespace, shop.name, installPlanApproval="Manual")
    cluster.apply(operator_group("g", shop.namespace), manual)
    empty = shop.await_plan()
    cluster.set_status("installplan", empty, None, shop.namespace)
    cluster.patch("installplan", empty, {"spec": {"approved": True}}, shop.namespace)

    def answer_once_olm_has_a_new_plan(_proxy, request):
        with proxy.upstream(request) as response:
            body = response.read()
        eventually(lambda: shop.get("subscription")["status"].get("installPlanRef", {}).get("name", empty) != empty)
        request.reply(response.status, body)

    proxy.plant(f"DELETE .*/installplans/{empty}$", answer_once_olm_has_a_new_plan, times=int(olm_is_quicker))
    result = shop.operator(approval="Automatic", host=proxy.url).ok()
    assert (result.version, proxy.hits) == ("1.0.0", int(olm_is_quicker))
    assert ("deleted", "InstallPlan", empty) in result.done


def test_a_plan_that_olm_dropped_from_its_queue_is_started(shop, cluster):
    shop.offer()
    role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"}
    account = {"kind": "ServiceAccount", "name": "installer", "namespace": cluster.namespace(shop.namespace)}
    cluster.apply(
        obj("v1", "ServiceAccount", "installer", shop.namespace),
        obj("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", shop.name, roleRef=role, subjects=[account]),
        with_spec(operator_group("g", shop.namespace, [shop.namespace]), serviceAccountName="installer"),
    )

    def allow(plan):
        """OLM's first write to a plan here names the account, and it gives that up after a few tries."""
        is_requeued = "bringup.operators/nudged" in plan["metadata"].get("annotations", {})
        return is_requeued or "attenuatedServiceAccountRef" not in plan["status"]

    with refusing_plan_status(shop, allow):
        assert shop.operator().ok().version == "1.0.0"


@pytest.mark.soak
def test_an_upgrade_that_olm_retries_for_ever_fails_with_advice_that_works(shop, cluster):
    shop.offer("1.0.0", {"version": "1.1.0", "selector": {"tier": "control"}})
    shop.operator(version="1.0.0").ok()
    shop.stall("CSVFailed", "field is immutable", "Delete that object", version="1.1.0")
    cluster.delete("deployment", shop.package, shop.namespace)
    assert shop.operator(version="1.1.0").ok().version == "1.1.0"


def test_a_failed_unpack_names_the_image_and_is_retried(shop, cluster):
    image = f"example.com/{shop.package}-missing-bundle:1"
    shop.offer(bundle_image=image)
    timeout = {"operatorframework.io/bundle-unpack-timeout": "12s"}
    shop.operator(operator_group_annotations=timeout, failure_grace=2).failed_with(
        "BundleUnpackFailed", image, "cannot pull"
    )
    eventually(lambda: "BundleUnpackFailed" in str(shop.get("subscription")["status"]["conditions"]))
    shop.stall("BundleUnpackFailed", image, "DeadlineExceeded", "`repair: true`")

    def jobs():
        return {job["metadata"]["uid"] for job in cluster.all("jobs", "olm") if image in str(job)}

    failed = jobs()
    # The image is still missing, so the second Job fails as well.
    retried = shop.operator(repair=True, failure_grace=2).failed_with("BundleUnpackFailed", image)
    assert ("deleted", "Job") in {change[:2] for change in retried.done}
    assert jobs()
    assert not jobs() & failed


def test_an_upgrade_held_by_upgradeable_false_is_released_by_overrides(shop, cluster, tmp_path):
    shop.offer("1.0.0", "1.1.0")
    shop.operator(version="1.0.0").ok()
    held = {
        "type": "Upgradeable",
        "status": "False",
        "reason": "Busy",
        "message": "a backup runs",
        "lastTransitionTime": "2026-01-01T00:00:00Z",
    }
    cluster.patch("operatorcondition", shop.csv("1.0.0"), {"spec": {"conditions": [held]}}, shop.namespace)
    eventually(lambda: shop.get("operatorcondition", shop.csv("1.0.0")).get("status"))
    shop.stall("NotUpgradeable", "a backup runs", "overrides", version="1.1.0")

    release = task(
        "operator_condition_env", name=shop.csv("1.0.0"), namespace=shop.namespace, overrides=[{"status": True}]
    )
    cluster.play(tmp_path, [release, task("olm_operator", **shop.options(version="1.1.0"))]).ok()
    assert shop.running() == {shop.csv("1.1.0"): "Succeeded"}


def test_missing_permissions_name_verb_and_resource(shop, cluster):
    shop.offer()
    cluster.namespace(shop.namespace)
    cluster.apply(operator_group("g", shop.namespace))
    reader = {"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch"]}
    subscriber = {"apiGroups": ["operators.coreos.com"], "resources": ["subscriptions"], "verbs": ["create", "patch"]}
    shop.operator(**cluster.account(f"{shop.name}-a", shop.namespace, [reader])).failed_with(
        "Forbidden", 'patch resource "subscriptions"'
    )
    pinner = cluster.account(f"{shop.name}-b", shop.namespace, [reader, subscriber])
    assert (
        shop.operator(version="1.0.0", **pinner).failed_with("Forbidden", 'patch resource "installplans"').changes == []
    )


@pytest.mark.parametrize(
    ("image", "reason"), [("example.com/missing:1", "ImagePullFailed"), ("example.com/crash:1", "ContainerFailing")]
)
def test_a_failing_pod_shows_at_once_and_fails_after_the_grace(shop, image, reason):
    shop.offer(image=image)
    result = shop.operator(failure_grace=3).failed_with(reason, image, f"pod {shop.namespace}/{shop.package}-")
    shown = next(line["elapsed"] for line in result.timeline if image in line["msg"])
    assert result.elapsed - shown >= 2.9
    assert (shop.info()["health"], shop.info()["reason"]) == ("failed", reason)


def test_a_dead_package_server_is_not_a_missing_package(new_cluster, tmp_path):
    cluster = new_cluster()
    samples.generate([{"package": "sample", "versions": [{"version": "1.0.0"}]}], tmp_path)
    catalogs.publish(cluster.home, "own", tmp_path)
    cluster.home.stop("package-server")
    with cluster.no_writes(), short_grace_period("PackageServerUnavailable"):
        cluster.run("olm_operator", name="sample").failed_with("PackageServerUnavailable")
    assert cluster.run("crd_install", definition=crd("unaffected.example.com")).ok().changed
