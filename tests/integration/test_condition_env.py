"""operator_condition_env, with the CRD alone and beside a running OLM."""

import pytest

from tests.support.cluster import Cluster, eventually, stays
from tests.support.objects import obj, workload
from tests.support.runner import task

VARIABLE = "OPERATOR_CONDITION_NAME"


@pytest.fixture(scope="module")
def crd_alone(shared_cluster, tmp_path_factory):
    bare = Cluster.up(tmp_path_factory.mktemp("sandbox"), olm=False)
    try:
        bare.run("operator_condition_env", name="a", namespace="default").failed_with(
            "UnknownKind", "OperatorCondition"
        )
        # CSVs are there only so that Deployments can have one as their owner.
        crds = [
            shared_cluster.get("crd", f"{plural}.operators.coreos.com")
            for plural in ("operatorconditions", "clusterserviceversions")
        ]
        bare.run("crd_install", definition=crds).ok()
        yield bare
    finally:
        bare.down()


@pytest.fixture(
    params=["cluster", pytest.param("crd_alone", marks=pytest.mark.xdist_group("crd_alone"))],
    ids=["with OLM", "without OLM"],
)
def either(request, name):
    chosen = request.getfixturevalue(request.param)
    chosen.namespace(name)
    return chosen


def ensure(cluster, namespace, /, **args):
    return cluster.run("operator_condition_env", **{"name": "test", "namespace": namespace, **args})


def owned_deployment(cluster, namespace, **container):
    """Its owner is a copied CSV, for which OLM makes no condition of its own."""
    spec = {"displayName": "test", "install": {"strategy": "deployment"}}
    cluster.apply(
        obj(
            "operators.coreos.com/v1alpha1",
            "ClusterServiceVersion",
            "test",
            namespace,
            {"labels": {"olm.copiedFrom": ""}, "finalizers": ["example.com/outlive-olms-clean-up"]},
            spec=spec,
        )
    )
    csv = cluster.get("csv", "test", namespace)
    deployment = workload("app", namespace=namespace, **container)
    deployment["metadata"]["ownerReferences"] = [
        {"apiVersion": csv["apiVersion"], "kind": csv["kind"], "name": "test", "uid": csv["metadata"]["uid"]}
    ]
    cluster.apply(deployment)


def envs(cluster, namespace):
    return [
        c.get("env", []) for c in cluster.get("deployment", "app", namespace)["spec"]["template"]["spec"]["containers"]
    ]


def test_role_and_binding_are_created_and_restored(either, name, tmp_path):
    either.play(tmp_path, [task("operator_condition_env", name="test", namespace=name, service_accounts=["app"])]).ok()
    for _round in ("created", "restored"):
        uid = either.get("operatorconditions.v2.operators.coreos.com", "test", name)["metadata"]["uid"]
        owner = {"apiVersion": "operators.coreos.com/v2", "kind": "OperatorCondition", "name": "test", "uid": uid}
        role, binding = either.get("role", "test", name), either.get("rolebinding", "test", name)
        for each in (role, binding):
            assert each["metadata"]["ownerReferences"] == [{**owner, "controller": True, "blockOwnerDeletion": False}]
        rule = {"apiGroups": ["operators.coreos.com"], "resources": ["operatorconditions"], "resourceNames": ["test"]}
        assert role["rules"] == [{**rule, "verbs": ["get", "update", "patch"]}]
        assert binding["subjects"] == [{"kind": "ServiceAccount", "name": "app"}]
        assert binding["roleRef"] == {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "test"}
        with either.no_writes():
            assert not ensure(either, name, service_accounts=["app"]).ok().changed
        either.delete("role,rolebinding", "test", name)
        ensure(either, name, service_accounts=["app"]).ok()


def test_the_variable_is_injected_into_a_deployment_of_the_csv_and_restored(either, name):
    owned_deployment(either, name, env=[{"name": "FIRST", "value": "1"}], delay=2)
    for before in ([{"name": "FIRST", "value": "1"}], []):
        assert ensure(either, name, deployments=["app"]).ok().deployments == ["app"]
        assert envs(either, name) == [[*before, {"name": VARIABLE, "value": "test"}]]
        either.kubectl(
            "patch",
            "deployment",
            "app",
            "-n",
            name,
            "--type=json",
            "-p",
            '[{"op": "remove", "path": "/spec/template/spec/containers/0/env"}]',
        )


def test_a_deployment_of_another_csv_is_skipped(either, name):
    owned_deployment(either, name)
    for options in ({}, {"require_csv_owner": False}):
        result = ensure(either, name, name="different", deployments=["app", "gone"], **options).ok()
        assert [(entry["name"], entry["cause"]) for entry in result.skipped] == [
            ("app", "it is owned by the CSV test, not different"),
            ("gone", "it does not exist"),
        ]
    assert stays(lambda: envs(either, name) == [[]], 1)


def test_an_operator_outside_olm_needs_the_option_and_can_be_undone(either, name):
    app = workload(
        "app",
        namespace=name,
        env=[{"name": "A", "value": "1"}, {"name": VARIABLE, "value": "wrong"}, {"name": "Z", "value": "2"}],
    )
    app["spec"]["template"]["spec"]["containers"].append({"name": "sidecar", "image": "example.com/sidecar"})
    either.apply(app)
    with either.no_writes():
        assert len(ensure(either, name, deployments=["app"], require_csv_owner=False, check=True).ok().changes) == 4
    assert "require_csv_owner" in ensure(either, name, deployments=["app"]).ok().skipped[0]["cause"]

    ensure(either, name, deployments=["app"], require_csv_owner=False).ok()
    right = {"name": VARIABLE, "value": "test"}
    assert envs(either, name) == [[{"name": "A", "value": "1"}, right, {"name": "Z", "value": "2"}], [right]]
    status = either.get("deployment", "app", name)["status"]
    assert (status["observedGeneration"], status["updatedReplicas"], status["replicas"]) == (2, 1, 1)
    with either.no_writes():
        assert not ensure(either, name, deployments=["app"], require_csv_owner=False).ok().changed

    ensure(either, name, state="absent").ok()
    assert envs(either, name) == [[{"name": "A", "value": "1"}, {"name": "Z", "value": "2"}], []]
    eventually(
        lambda: not either.all("operatorconditions,roles,rolebindings", name, "--field-selector", "metadata.name=test")
    )
    assert not ensure(either, name, state="absent").ok().changed


def test_olm_still_mirrors_the_status_of_an_operator_outside_it(cluster, name):
    cluster.apply(workload("app", namespace=cluster.namespace(name)))
    ensure(cluster, name, deployments=["app"], require_csv_owner=False, overrides=[{"status": "True"}]).ok()
    reported = {
        "type": "Upgradeable",
        "status": "False",
        "reason": "Busy",
        "message": "m",
        "lastTransitionTime": "2026-01-01T00:00:00Z",
    }
    cluster.patch("operatorcondition", "test", {"spec": {"conditions": [reported]}}, name)
    assert (
        eventually(lambda: cluster.get("operatorcondition", "test", name).get("status"))["conditions"][0]["reason"]
        == "Busy"
    )
    with cluster.no_writes():
        assert not ensure(cluster, name, overrides=[{"status": True}]).ok().changed
    assert ensure(cluster, name, overrides=[]).ok().changed
    assert "overrides" not in cluster.get("operatorcondition", "test", name)["spec"]


def test_an_operator_that_olm_manages_is_no_change(shop, cluster):
    shop.offer().operator().ok()
    with cluster.no_writes():
        for options in (
            {},
            {"service_accounts": [shop.package], "deployments": [shop.package]},
            {"service_accounts": ["other"]},
            {"state": "absent"},
        ):
            assert not ensure(cluster, shop.namespace, name=shop.csv("1.0.0"), **options).ok().changed
