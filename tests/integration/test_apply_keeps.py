"""What adopting or replacing an object must not lose."""

import base64

from tests.support.objects import config_map, job, obj, secret, with_spec

RBAC = "rbac.authorization.k8s.io"


def test_a_partial_manifest_removes_neither_secret_keys_nor_what_defines_the_object(deploy, cluster, name):
    rules = [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]
    ports = {"ports": [{"port": 80}]}
    cluster.kubectl("apply", "-f", "-", given=secret("s", cluster.namespace(name), password="generated", url="x"))
    role, service = (
        obj(f"{RBAC}/v1", "Role", "r", name, {"labels": {"a": "b"}}),
        obj("v1", "Service", "v", name, spec=ports),
    )
    for installed in ({**role, "rules": rules}, with_spec(service, selector={"a": "b"})):
        cluster.kubectl("create", "--field-manager=helm", "-f", "-", given=installed)

    deploy(secret("s", url="x"), role, service, wait=False).ok()

    assert set(cluster.get("secret", "s", name)["data"]) == {"password", "url"}
    assert cluster.get("role", "r", name)["rules"] == rules
    assert cluster.get("service", "v", name)["spec"]["selector"] == {"a": "b"}


def test_what_an_adoption_removes_is_named_in_check_mode_too(deploy, cluster, name):
    cluster.kubectl("apply", "-f", "-", given=config_map("c", cluster.namespace(name), kept="1", dropped="2"))

    for check in (True, False):
        assert "data.dropped" in deploy(config_map("c", kept="1"), check=check).ok().warned

    assert cluster.get("configmap", "c", name)["data"] == {"kept": "1"}


def test_an_empty_secret_key_that_a_person_filled_with_kubectl_apply_stays(deploy, cluster, name):
    deploy(secret("s", key="")).ok()
    cluster.kubectl("apply", "-f", "-", given=secret("s", name, key="real"))

    deploy(secret("s", key="")).ok()

    assert base64.b64decode(cluster.get("secret", "s", name)["data"]["key"]) == b"real"


def test_the_binding_that_gives_this_user_its_permissions_is_not_replaced(deploy, cluster, name):
    everything = [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}]
    user = cluster.account(name, cluster.namespace(name), everything)
    cluster.apply(obj(f"{RBAC}/v1", "Role", "next", name, rules=everything))
    role, account = {"apiGroup": RBAC, "kind": "Role", "name": "next"}, {"kind": "ServiceAccount", "name": name}

    result = deploy(obj(f"{RBAC}/v1", "RoleBinding", name, roleRef=role, subjects=[account]), **user)

    result.failed_with("Rejected", "roleRef", "own permissions")
    assert cluster.get("rolebinding", name, name)["roleRef"]["name"] == name


def test_a_replaced_object_keeps_others_annotations_and_stays_adopted(deploy, cluster, name):
    installed = obj("storage.k8s.io/v1", "StorageClass", name, provisioner="example.com/x", parameters={"a": "1"})
    cluster.apply(installed)
    cluster.kubectl("annotate", "storageclass", name, "example.com/is-default=true")
    changed = {**installed, "parameters": {"a": "2"}}

    deploy(changed, config_map("c")).ok()
    with cluster.no_writes():
        deploy(changed, config_map("c")).ok()
    deploy(config_map("c"), prune=True).ok()

    live = cluster.get("storageclass", name)
    assert (live["parameters"], live["metadata"]["annotations"]) == ({"a": "2"}, {"example.com/is-default": "true"})


def test_a_job_that_nobody_saw_finish_is_created_again(deploy, cluster, name):
    setup = with_spec(job("setup", "example.com/setup:1"), ttlSecondsAfterFinished=0, suspend=True)
    deploy(setup, wait=False).ok()
    cluster.delete("job", "setup", name)

    assert ("created", "Job", "setup") in deploy(setup).ok().done
