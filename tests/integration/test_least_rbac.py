"""Each module works for a service account that has only its role from examples/rbac.yml."""

import pytest
import yaml

from sandbox import catalogs, samples
from tests.support import charts
from tests.support.cluster import eventually
from tests.support.neighbours import await_offers, versions_in
from tests.support.objects import config_map, crd, obj, version, workload
from tests.support.runner import ROOT

ROLES = {
    role["metadata"]["name"]: role["rules"] for role in yaml.safe_load_all((ROOT / "examples/rbac.yml").read_text())
}


@pytest.fixture
def limited(cluster, name):
    def run(module, extra=(), /, **args):
        rules = [*ROLES[f"bringup-{module.replace('_', '-')}"], *extra]
        return cluster.run(
            module, **cluster.account(f"{name}-{module.replace('_', '-')}", "default", [], rules), **args
        )

    return run


@pytest.mark.long
@pytest.mark.exclusive
def test_olm_modules(limited, shop, cluster, tmp_path):
    samples.generate([shop.describe("1.0.0", "1.1.0")], tmp_path / "bundles")
    limited(
        "olm_catalog", name=shop.name, address=catalogs.serve(cluster.home, shop.name, tmp_path / "bundles")[0]
    ).ok()
    own_objects = [{"apiGroups": [f"{shop.package}.example.com"], "resources": ["widgets"], "verbs": ["list"]}]
    for pin in ("1.0.0", "1.1.0"):
        assert limited("olm_operator", own_objects, **shop.options(version=pin)).ok().version == pin
    assert limited("olm_operator_info", name=shop.package).ok().operators[0]["healthy"]
    limited("olm_operator", **shop.options(state="absent")).failed_with("Forbidden", "whether it owns a Widget")
    removed = limited("olm_operator", own_objects, **shop.options(state="absent")).ok()
    assert len(removed.changes) == 3
    assert any(each.startswith("Whether what is deleted owns any") for each in removed.unverified)
    assert limited("olm_catalog", name=shop.name, state="absent").ok().changed


@pytest.mark.soak
@pytest.mark.by_image
def test_an_upgrade_beside_a_pending_one_checks_its_further_permissions_first(limited, shop, cluster):
    other = f"{shop.name}-other"
    shop.offer("1.0.0", "1.1.0", also=[shop.describe("1.0.0", "1.1.0", package=other)])
    shop.stack({"version": "1.0.0"}, {"name": other, "version": "1.0.0"}).ok()
    own_objects = [{"apiGroups": [f"{shop.package}.example.com"], "resources": ["widgets"], "verbs": ["list"]}]
    rules = [rule for rule in ROLES["bringup-olm-operator"] if "installplans/status" not in rule["resources"]]
    account = cluster.account(f"{shop.name}-less", "default", [], [*rules, *own_objects])
    refused = shop.operator(version="1.1.0", **account).failed_with("Forbidden", "installplans/status", "must stay")
    assert not refused.changes
    limited("olm_operator", own_objects, **shop.options(version="1.1.0")).ok()
    assert versions_in(shop) == {shop.package: "1.1.0", other: "1.0.0"}
    await_offers(shop, other)


@pytest.mark.exclusive
def test_olm_v1_and_the_other_modules_beside_it(limited, v1_shop, cluster, group):
    shop = v1_shop.offer("1.0.0", "1.1.0", apis=["v1"])
    shop.account([], [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}])
    user = cluster.account(f"{shop.name}-user", "default", [], ROLES["bringup-olm-operator-v1"])
    for pin in ("1.0.0", "1.1.0"):
        result = shop.on_v1(version=pin, service_account=shop.name, **{**user, "host": shop.proxy.url}).ok()
        assert (result.version, result.warned) == (pin, "")
    limited("crd_install", definition=crd(group)).ok()
    own_objects = [{"apiGroups": [group], "resources": ["widgets"], "verbs": ["list"]}]
    assert limited("crd_install", own_objects, definition=crd(group), state="absent").ok().changed


def test_crd_install(limited, group):
    own_objects = [{"apiGroups": [group], "resources": ["widgets"], "verbs": ["list", "patch"]}]
    assert limited("crd_install", definition=crd(group)).ok().changed
    second = crd(group, versions=[version("v2")])
    assert limited("crd_install", own_objects, definition=second, migrate_stored_versions=True).ok().migrated
    assert limited("crd_install", own_objects, definition=second, state="absent").ok().changed


def test_manifest_operator_modules(limited, name):
    where = {"name": name, "namespace": name}
    limited("operator_deploy", definition=workload("app", labels={"version": "1.0"}), **where).ok()
    assert limited("operator_deploy_info", version="1.0", **where).ok().version_matches
    condition = {"service_accounts": ["app"], "deployments": ["app"], "require_csv_owner": False, **where}
    assert limited("operator_condition_env", **condition).ok().changed
    assert limited("operator_condition_env", state="absent", **condition).ok().changed
    assert limited("operator_deploy", state="restarted", **where).ok().changed
    broken = {"definition": workload("app", "example.com/crash"), "failure_grace": 1, **where}
    limited("operator_deploy", ROLES["bringup-diagnosis"], **broken).failed_with("ContainerFailing", "simulated crash")
    assert limited("operator_deploy", state="absent", **where).ok().changed


@pytest.mark.parametrize("program", [charts.HELM_3, charts.HELM_4], ids=["helm3", "helm4"])
def test_helm_release_keeps_what_its_configuration_owns_unseen(program, cluster, name, tmp_path):
    release = charts.Releases(cluster, cluster.namespace(name), tmp_path, program)
    user = cluster.account(name, name, ROLES["bringup-helm-release"], ROLES["bringup-helm-release-cluster"])
    release.write({"templates/web.yaml": charts.DEPLOYMENT, "templates/old.yaml": yaml.safe_dump(config_map("old"))})
    release.run(**user).ok()
    cluster.apply(config_map("probe", name))
    for owner in ("old", "settings", "probe"):
        uid = release.get("configmap", owner)["metadata"]["uid"]
        owned = {"ownerReferences": [{"apiVersion": "v1", "kind": "ConfigMap", "name": owner, "uid": uid}]}
        cluster.apply(obj("operators.coreos.com/v2", "OperatorCondition", owner, name, owned, spec={}))
    # On a new sandbox, the garbage collector still has to learn of that kind.
    cluster.kubectl("delete", "configmap", "probe", "-n", name)
    eventually(lambda: "probe" not in cluster.names("operatorconditions", name))

    release.write({"templates/old.yaml": None})
    upgraded = release.run(**user).ok()
    assert ("deleted", "ConfigMap", "old") in upgraded.done
    assert f"ConfigMap {name}/old updated." not in [line["msg"] for line in upgraded["timeline"]]
    removed = release.run(state="absent", **user).ok()

    assert any(each.startswith(f"Anything owned by ConfigMap {name}/settings stays") for each in removed.unverified)
    assert [each["metadata"].get("ownerReferences") for each in cluster.all("operatorconditions", name)] == [None] * 2
    assert set(cluster.names("configmaps", name)) <= {"kube-root-ca.crt"}
    eventually(lambda: not cluster.names("replicasets", name))
