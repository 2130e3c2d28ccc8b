"""When a running plan counts as carried out, and what is said about one that cannot be."""

import pytest

from plugins.module_utils._base.errors import Reason
from plugins.module_utils._base.objects import merged
from plugins.module_utils._core.readiness.status import State, StatusHistory, worst
from plugins.module_utils._olm.catalogs.packages import Bundle, Channel
from plugins.module_utils._olm.v0.approval.next_step import no_upgrade_path_message
from plugins.module_utils._olm.v0.desired import DesiredOperator
from plugins.module_utils._olm.v0.diagnosis import install_status, missing_apis
from plugins.module_utils._olm.v0.namespace_state import NamespaceState
from tests.support.objects import obj, operator_group
from tests.support.views import Lacking, Snapshot
from tests.unit.olm.test_stalls import CATALOG, RUNNING, csv, ending, lacking, plan, subscribed

RBAC = "rbac.authorization.k8s.io/v1"
NOON, EARLIER = "2026-01-01T12:00:00Z", "2026-01-01T11:59:59Z"
CSV = csv(metadata={"uid": "now", "creationTimestamp": NOON})
OWNER_LABELS = {"olm.owner": "us.v1", "olm.owner.namespace": "ns"}


def step(api_version, kind, name, **more):
    group, _, version = api_version.rpartition("/")
    return {"resolving": "us.v1", "resource": {"group": group, "version": version, "kind": kind, "name": name}, **more}


def crd_step(name):
    return step("apiextensions.k8s.io/v1", "CustomResourceDefinition", name)


def binding(uid="now"):
    return obj(RBAC, "RoleBinding", "last", "ns", {"ownerReferences": [{"uid": uid}]})


def cluster_binding(created=NOON, **labels):
    metadata = {"labels": {**OWNER_LABELS, **labels}, "creationTimestamp": created}
    return obj(RBAC, "ClusterRoleBinding", "last", None, metadata)


def gadgets(established):
    status = {"conditions": [{"type": "Established", "status": established}]}
    return obj("apiextensions.k8s.io/v1", "CustomResourceDefinition", "gadgets.example.com", status=status)


LAST, CLUSTER_LAST = step(RBAC, "RoleBinding", "last"), step(RBAC, "ClusterRoleBinding", "last")
CONVERTING = merged(CSV, {"spec": {"webhookdefinitions": [{"type": "ConversionWebhook"}]}})
RUNNING_PLANS = {
    "the last object exists": ([crd_step("widgets.example.com"), LAST], [binding()], True),
    "it does not": ([LAST], [], False),
    "only an earlier one does": ([LAST, CLUSTER_LAST], [binding()], False),
    "it is an earlier install's": ([LAST], [binding("before")], False),
    "it is cluster-scoped": ([CLUSTER_LAST], [cluster_binding()], True),
    "it is cluster-scoped, and older than the CSV": ([CLUSTER_LAST], [cluster_binding(EARLIER)], False),
    "it is another namespace's": ([CLUSTER_LAST], [cluster_binding(**{"olm.owner.namespace": "far"})], False),
    "it is of a kind that others may create": ([step("v1", "Service", "s")], [obj("v1", "Service", "s", "ns")], False),
    "a further CRD is established": ([crd_step("gadgets.example.com"), LAST], [binding(), gadgets("True")], True),
    "a further CRD is not": ([crd_step("gadgets.example.com"), LAST], [binding(), gadgets("False")], False),
    "the CSV has a conversion webhook": ([LAST], [binding(), CONVERTING], False),
}


@pytest.mark.parametrize(("steps", "objects", "is_ready"), RUNNING_PLANS.values(), ids=RUNNING_PLANS)
def test_a_running_plan_is_done_only_if_its_objects_prove_it(steps, objects, is_ready):
    assert (ending(RUNNING, CSV, plan("Installing", plan=steps), *objects).state is State.READY) == is_ready


@pytest.mark.parametrize(("phase", "state"), [("Installing", State.PROGRESSING), ("Failed", State.FAILED)])
def test_an_error_of_the_plan_counts_whatever_exists(phase, state):
    assert ending(RUNNING, CSV, binding(), plan(phase, plan=[LAST], message="no such luck")).state is state


def status_of(*objects):
    observed = NamespaceState(Lacking(operator_group("g", "ns"), CATALOG, *objects), "ns")
    return worst(install_status.evaluate(DesiredOperator("us", "ns", "us"), observed, StatusHistory()))


RULE = step("monitoring.coreos.com/v1", "PrometheusRule", "alerts")
REMOVED = "api-server resource not found installing X. This API may have been deprecated and removed"


@pytest.mark.parametrize(
    ("steps", "words"),
    [
        ([RULE], "PrometheusRule alerts, but the cluster lacks the CRD prometheusrules.monitoring.coreos.com"),
        ([RULE, step("monitoring.coreos.com/v1", "ServiceMonitor", "m")], "and servicemonitors.monitoring.coreos.com"),
        ([step("console.openshift.io/v1", "ConsoleLink", "l")], "made for OpenShift"),
        ([step("policy/v1beta1", "PodDisruptionBudget", "b")], "in policy/v1beta1, which this cluster does not serve"),
        ([step("apps/v1", "Deployment", "d", status="UnsupportedResource")], "OLM installs no Deployment"),
    ],
)
@pytest.mark.parametrize("phase", ["Installing", "Failed"])
def test_a_plan_names_the_api_that_it_lacks_within_seconds(steps, words, phase):
    status = status_of(subscribed(currentCSV="us.v1"), plan(phase, plan=steps, message=REMOVED))
    assert (status.reason, status.grace_period <= 2) == (Reason.INSTALL_PLAN_FAILED, True)
    assert words in status.message
    assert "deprecated" not in status.message


def test_another_operator_of_the_plan_gets_time_to_bring_the_api():
    shared = plan("Installing", plan=[RULE, {**RULE, "resolving": "b.v1"}], message=REMOVED)
    shared["spec"]["clusterServiceVersionNames"].append("b.v1")
    status = status_of(subscribed(currentCSV="us.v1"), shared)
    assert (status.grace_period, status.lacks_api) == (10, True)


def connected(moment, state="READY"):
    connection = {"lastObservedState": state, "lastConnect": f"2026-01-01T00:00:{moment}Z"}
    return merged(CATALOG, {"metadata": {"name": "other"}, "status": {"connectionState": connection}})


@pytest.mark.parametrize(
    ("is_new", "others", "seconds"),
    [
        (True, [connected(29)], 2),
        (False, [connected(29)], 20),
        (True, [connected(30)], 20),
        (True, [connected(29, "CONNECTING")], 20),
        (True, [connected(29), subscribed("neighbour")], 20),
    ],
)
def test_a_missing_dependency_is_certain_once_olm_has_seen_every_catalog(is_new, others, seconds):
    text = "bundle us.v1 requires an operator providing an API with group: example.com, version: v1, kind: Queue"
    own = subscribed("us", "ns", {"type": "ResolutionFailed", "status": "True", "message": text})
    own["metadata"]["creationTimestamp"] = "2026-01-01T00:00:30Z"
    catalog = {**CATALOG, "status": connected(10)["status"]}
    observed = NamespaceState(Snapshot(operator_group("g", "ns"), catalog, own, *others), "ns")
    desired = DesiredOperator("us", "ns", "us", subscription_is_new=is_new, subscription_changed=is_new)
    status = worst(install_status.evaluate(desired, observed, StatusHistory()))
    assert (status.reason, status.grace_period) == (Reason.MISSING_DEPENDENCY, seconds)


def test_a_plan_that_failed_on_a_slow_server_asks_only_for_a_retry():
    cause = 'error updating CRD "a.b": Timeout: request did not complete within requested timeout'
    message = status_of(subscribed(currentCSV="us.v1"), plan("Failed", plan=[crd_step("a.b")], message=cause)).message
    assert ("`repair: true`" in message, "Fix that cause" in message) == (True, False)


def test_an_upgrade_that_olm_passes_over_names_both_possible_causes():
    head = Bundle("us.v2", "2.0.0")
    channel = Channel("stable", head, [Bundle("us.v1", "1.0.0"), head], {}, {})
    message = no_upgrade_path_message(DesiredOperator("us", "ns", "us", channel=channel), CSV)
    assert "that no catalog offers, or another operator in the namespace requires" in message


@pytest.mark.parametrize("steps", [[{**RULE, "optional": True}], [crd_step("rules.monitoring.coreos.com"), RULE]])
def test_a_kind_that_is_optional_or_comes_with_the_plan_is_not_missing(steps):
    assert not missing_apis.for_install_plan(plan("Installing", plan=steps), Lacking())


def test_a_csv_names_the_native_api_that_it_lacks_and_nothing_else():
    route = {"group": "route.openshift.io", "version": "v1", "kind": "Route"}
    pod = {"group": "", "version": "v1", "kind": "Pod"}
    pending = merged(lacking("ServiceAccount", "us", "PresentNotSatisfied"), {"spec": {"nativeAPIs": [pod, route]}})
    status = status_of(RUNNING, pending, obj("v1", "ServiceAccount", "us", "ns"))
    assert (status.reason, status.grace_period) == (Reason.MISSING_DEPENDENCY, 2)
    assert status.lacks_api
    assert "requires Route (route.openshift.io/v1), which" in status.message
    assert "ServiceAccount" not in status.message


@pytest.mark.parametrize(
    ("cause", "advice"),
    [
        ("etcdserver: request is too large", "too large for the cluster to store"),
        ("Back-off pulling image", "pull secret"),
        ("DeadlineExceeded: Job was active longer than specified deadline", "pull secret"),
        ("bundle contents missing CSV", "Check the log"),
    ],
)
def test_the_advice_for_a_failed_unpack_fits_its_cause(cause, advice):
    message = ending(subscribed(currentCSV="us.v1"), plan("Failed", message=cause)).message
    assert advice in message
    assert ("pull secret" in message) == (advice == "pull secret")


@pytest.mark.parametrize("phase", ["", "Pending", "InstallReady", "Installing", "Replacing", "Deleting"])
def test_progress_says_what_is_awaited_and_not_the_phase(phase):
    message = ending(RUNNING, csv(phase, reason="AllRequirementsMet", message="all requirements found")).message
    assert message.startswith("Waiting for ")
    assert not {phase, "AllRequirementsMet"} & set(message.replace("(", " ").replace(")", " ").split())
