"""crd_install: installing, adopting and removing."""

import pytest

from tests.support.objects import NUMBER, TEXT, config_map, crd, fields, obj, version, webhooks
from tests.support.runner import task, write_yaml
from tests.support.servers import admission_webhook, ca_bundle

NEWEST = [
    "cert-manager/v1.21.1",
    "cloudnative-pg",
    "gateway-api-standard/v1.6.1",
    "istio",
    "keda",
    "prometheus-operator/v0.93.0",
]


def established(cluster):
    return {
        each["metadata"]["name"]
        for each in cluster.all("crds")
        if {c["type"] for c in each["status"]["conditions"] or [] if c["status"] == "True"}
        >= {"Established", "NamesAccepted"}
    }


@pytest.mark.slow
def test_published_crds_install_unedited_in_one_task(corpus, new_cluster, tmp_path):
    cluster = new_cluster(olm=False)
    folders = [corpus / "crds" / project for project in NEWEST]
    tasks = [task("crd_install", src=folders)]
    with cluster.no_writes():
        predicted = cluster.play(tmp_path, tasks, "--check", "--diff").ok()
    (first,) = cluster.play(tmp_path, tasks).ok().results

    assert "+  name: certificates.cert-manager.io" in predicted.output
    assert predicted.results[0].done == first.done
    assert established(cluster) == set(first.crds)
    assert len(first.crds) == 58
    assert [change["kind"] for change in first.changes[58:]] != []
    with cluster.no_writes():
        assert not cluster.run("crd_install", src=folders).ok().changed


def test_published_v1beta1_crds_are_converted_and_keep_unknown_fields(corpus, new_cluster):
    cluster = new_cluster(olm=False)
    result = cluster.run("crd_install", src=corpus / "crds-v1beta1").ok()
    assert established(cluster) == set(result.crds)
    assert len(result.crds) == 14
    spec = {"secretName": "s", "unheardOf": {"a": 1}, "issuerRef": {"name": "i", "alsoNew": True}}
    cluster.apply(obj("certmanager.k8s.io/v1alpha1", "Certificate", "c", spec=spec))
    assert cluster.get("certificate", "c")["spec"] == spec
    # Prometheus's CRDs have `preserveUnknownFields: false`, and go on pruning.
    path = "/apis/monitoring.coreos.com/v1/namespaces/default/prometheuses"
    pruned = cluster.api.send(
        "POST", path, obj("monitoring.coreos.com/v1", "Prometheus", "p", spec={"replicas": 1, "unheardOf": 1})
    )
    assert pruned["spec"] == {"replicas": 1}
    with cluster.no_writes():
        assert not cluster.run("crd_install", src=corpus / "crds-v1beta1").ok().changed


def test_other_objects_follow_the_crds_and_webhooks_come_last(cluster, name, group, tmp_path):
    hooks = webhooks(name, group, {"url": "https://127.0.0.1:1/"})
    write_yaml(tmp_path / "crds" / "all.yaml", hooks, obj(f"{group}/v1", "Widget", "w"), config_map(name), crd(group))
    (result,) = cluster.play(tmp_path, [task("crd_install", src="crds/")]).ok().results
    assert [c["kind"] for c in result.changes] == [
        "CustomResourceDefinition",
        "ConfigMap",
        "Widget",
        "ValidatingWebhookConfiguration",
    ]
    assert result.changes[1] == {
        "action": "created",
        "api_version": "v1",
        "kind": "ConfigMap",
        "namespace": "default",
        "name": name,
    }

    cleaned = cluster.run("crd_install", definition=result.changes, state="absent").ok()
    assert [c["kind"] for c in cleaned.changes] == [
        "ValidatingWebhookConfiguration",
        "Widget",
        "ConfigMap",
        "CustomResourceDefinition",
    ]
    assert not cluster.run("crd_install", definition=result.changes, state="absent").ok().changed


def test_name_conflicts_name_both_crds_before_any_write(cluster, group):
    holder, plain = crd(group, "Widget", names={"shortNames": ["wd"]}), crd(group, "Gadget")
    cluster.run("crd_install", definition=[holder, plain]).ok()
    with cluster.no_writes():
        for rival in (
            crd(group, "Doodad", names={"shortNames": ["wd"]}),
            crd(group, "Gadget", names={"shortNames": ["wd"]}),
        ):
            for definition in ([rival], [rival, holder]):
                cluster.run("crd_install", definition=definition).failed_with(
                    "NameConflict", f"widgets.{group}", rival["metadata"]["name"], '"wd"'
                )
    cluster.run(
        "crd_install", definition=[crd(group, "Gadget", names={"shortNames": ["wd"]}), crd(group, "Widget")]
    ).ok()
    assert cluster.get("crd", f"gadgets.{group}")["status"]["acceptedNames"]["shortNames"] == ["wd"]


@pytest.mark.matrix
def test_one_bad_crd_keeps_the_whole_set_from_being_written(cluster, group):
    unknown, untyped = (
        crd(group, "Gadget", colour="red"),
        crd(group, "Doodad", versions=[version(spec={"properties": {"a": TEXT}})]),
    )
    with cluster.no_writes():
        result = cluster.run("crd_install", definition=[crd(group), unknown, untyped]).failed_with(
            "Rejected", "colour", "doodads"
        )
    assert len(result.problems) == 2


@pytest.mark.parametrize("manager", ["kubectl-client-side-apply", "helm"])
def test_the_spec_ends_up_as_given_over_kubectl_and_helm(cluster, group, manager):
    conversion = {
        "strategy": "Webhook",
        "webhook": {"clientConfig": {"url": "https://127.0.0.1:1/"}, "conversionReviewVersions": ["v1"]},
    }
    old = crd(
        group,
        versions=[version(spec=fields(a=TEXT))],
        names={"shortNames": ["wd"], "categories": ["all"]},
        conversion=conversion,
    )
    old["metadata"]["annotations"] = {"meta.helm.sh/release-name": "theirs"}
    cluster.kubectl("create", "--field-manager", manager, "-f", "-", given=old)
    cluster.await_served(old)
    with cluster.no_writes():
        assert not cluster.run("crd_install", definition=cluster.get("crd", f"widgets.{group}")).ok().changed

    new = crd(group, versions=[version(spec=fields(a=TEXT, b=NUMBER))])
    diff = cluster.run("crd_install", definition=new, diff=True).ok()["diff"][0]
    live = cluster.get("crd", f"widgets.{group}")
    names = {**new["spec"]["names"], "singular": "widget", "listKind": "WidgetList"}
    assert live["spec"] == {**new["spec"], "names": names, "conversion": {"strategy": "None"}}
    assert live["metadata"]["annotations"] == old["metadata"]["annotations"]
    assert ("shortNames" in diff["before"], "shortNames" in diff["after"]) == (True, False)
    with cluster.no_writes():
        assert not cluster.run("crd_install", definition=new).ok().changed


@pytest.mark.parametrize(
    ("change", "field"),
    [({"versions": [version(spec=fields(b=TEXT))]}, ".spec.versions"), ({}, ".spec.names.shortNames")],
)
def test_a_controllers_field_needs_force_conflicts(cluster, group, change, field):
    cluster.apply(crd(group, names={"shortNames": ["wd"]}), manager="argocd-controller")
    ours = crd(group, names={"shortNames": ["wd"]} if change else None, **change)
    with cluster.no_writes():
        cluster.run("crd_install", definition=ours).failed_with("FieldConflict", "argocd-controller", field)
    assert cluster.run("crd_install", definition=ours, force_conflicts=True).ok().changed
    assert not cluster.run("crd_install", definition=ours).ok().changed


@pytest.mark.parametrize("placeholder", ["", "Cg=="])
def test_an_injected_ca_survives_a_placeholder(cluster, name, group, placeholder):
    client = {"service": {"namespace": "default", "name": "hooks"}, "caBundle": placeholder}
    conversion = {"strategy": "Webhook", "webhook": {"clientConfig": client, "conversionReviewVersions": ["v1"]}}
    given = [crd(group, names={"shortNames": ["wd"]}, conversion=conversion), webhooks(name, group, client)]
    cluster.run("crd_install", definition=given).ok()
    injected = {"clientConfig": {"caBundle": ca_bundle(cluster)}}
    cluster.patch(
        "crd",
        f"widgets.{group}",
        {"spec": {"conversion": {"webhook": injected}}},
        "default",
        "--field-manager=injector",
    )
    patch = f'[{{"op": "add", "path": "/webhooks/0/clientConfig/caBundle", "value": "{ca_bundle(cluster)}"}}]'
    cluster.kubectl(
        "patch", "validatingwebhookconfiguration", name, "--type=json", "-p", patch, "--field-manager=injector"
    )
    with cluster.no_writes():
        assert not cluster.run("crd_install", definition=given).ok().changed

    changed = [crd(group, conversion=conversion), webhooks(name, group, client, timeoutSeconds=3)]
    assert len(cluster.run("crd_install", definition=changed, force_conflicts=True).ok().changes) == 2
    assert ca_bundle(cluster) in str(cluster.get("crd", f"widgets.{group}")["spec"])
    assert ca_bundle(cluster) in str(cluster.get("validatingwebhookconfiguration", name)["webhooks"])


@pytest.mark.matrix
def test_compact_definitions_and_their_webhooks(cluster, group, tmp_path):
    with admission_webhook(cluster, lambda policy: policy["spec"]["replicas"] < 5) as webhook:
        entry = {
            "group": group,
            "kind": "Policy",
            "versions": ["v1", {"name": "v1beta1", "deprecated": True}],
            "short_names": ["pl"],
            "categories": ["rules"],
            "schema": fields(spec=fields(replicas=NUMBER)),
            "columns": [{"name": "Replicas", "type": "integer", "json_path": ".spec.replicas"}],
            "scale": True,
            "validating_webhooks": [{"url": webhook.url, "ca_bundle": cluster.ca.read_text()}],
        }
        tasks = [task("crd_install", crds=[entry, {"group": group, "kind": "Box"}])]
        assert cluster.play(tmp_path, tasks).ok().results[0].crds == [f"policies.{group}", f"boxes.{group}"]
        assert not cluster.play(tmp_path, tasks).ok().changed
        cluster.run("crd_install", definition=obj(f"{group}/v1", "Policy", "big", spec={"replicas": 9})).failed_with(
            "Rejected", "taste"
        )
        cluster.apply(obj(f"{group}/v1", "Policy", "small", spec={"replicas": 1}))
        cluster.kubectl("scale", f"policies.{group}/small", "--replicas=2")
    assert "REPLICAS" in cluster.kubectl("get", f"policies.{group}")

    with cluster.no_writes():
        cluster.run("crd_install", crds=[entry], state="absent").failed_with(
            "ObjectsExist", "1 object (default/small)", "purge"
        )
    purged = cluster.run("crd_install", crds=[entry], state="absent", purge=True).ok()
    assert [c["kind"] for c in purged.changes] == [
        "ValidatingWebhookConfiguration",
        "Policy",
        "CustomResourceDefinition",
    ]
    assert cluster.get("crd", f"policies.{group}") is None


@pytest.mark.parametrize(
    "left_out", [{"names": None}, {"group": None}, {"versions": None}, {"versions": [{"served": True}]}]
)
def test_an_incomplete_crd_can_be_removed_but_no_patch_may_make_one(cluster, deploy, group, left_out):
    whole = crd(group)
    patch = {"api_version": whole["apiVersion"], "kind": whole["kind"], "name": f"widgets.{group}"}
    with cluster.no_writes():
        patched = deploy(whole, patches=[{**patch, "patch": {"spec": left_out}}])
    patched.failed_with("InvalidManifest", f"CRD widgets.{group}", f"spec.{next(iter(left_out))}")

    cluster.apply(whole)
    cluster.run("crd_install", state="absent", definition={**whole, "spec": {**whole["spec"], **left_out}}).ok()
    assert cluster.get("crd", f"widgets.{group}") is None
