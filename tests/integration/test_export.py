"""cluster_export, and cluster_up with what it wrote."""

import json
import re

import pytest
import yaml

from sandbox import catalogs, samples
from tests.support.catalog_proxy import CatalogProxy
from tests.support.charts import DEPLOYMENT, GENERATED_SECRET, HELM_3, HELM_4, Releases, crd
from tests.support.cluster import eventually
from tests.support.objects import catalog_source, obj, operator_group, subscription
from tests.support.runner import write_yaml

TEXT = "{{ 7 * 191 }} {% raw %}\n  two: lines\n"
PASSWORD = "never-in-an-export"


def export(cluster, folder, name, *flags, env=None):
    """The exported text, without what other tests have on the cluster."""
    with cluster.no_writes():
        path = "bringup_export_path=out/all.yml"
        play = cluster.playbook("bringup.operators.cluster_export", folder, "-e", path, *flags, env=env).ok()
    whole = (folder / "out" / "all.yml").read_text()
    assert PASSWORD not in whole + play.output
    parts = re.split(r"(?m)^(?=  - name:|\S)", whole)
    return "".join(part for part in parts if name in part or not part.startswith("  - "))


def up(cluster, folder, text, env=None, **variables):
    (folder / "own.yml").write_text(text)
    flags = ["-e", "@own.yml", "-e", json.dumps(variables)]
    return cluster.playbook("bringup.operators.cluster_up", folder, *flags, env=env)


@pytest.mark.long
@pytest.mark.exclusive
def test_what_kubectl_installed_is_left_as_it_is_and_can_be_installed_again(shop, cluster, name, tmp_path):
    pinned, following, needed = (f"{name}-{word}" for word in ("pinned", "following", "needed"))
    descriptions = [
        shop.describe("1.0.0", "1.1.0", package=pinned, channels=["stable", "4.10"]),
        shop.describe(package=following, requires={needed: ">=1.0.0"}),
        shop.describe(package=needed),
    ]
    samples.generate(descriptions, tmp_path / "bundles")
    address = catalogs.serve(cluster.home, name, tmp_path / "bundles")[0]
    first, second, watched = (cluster.namespace(f"{name}-old-{number}") for number in (1, 2, 3))
    config = {"env": [{"name": "BANNER", "value": TEXT}, {"name": "DB_PASSWORD", "value": PASSWORD}]}
    pin = {"channel": "4.10", "installPlanApproval": "Manual", "startingCSV": f"{pinned}.v1.0.0", "config": config}
    cluster.apply(
        *(catalog_source(name, address, namespace) for namespace in (first, second)),
        operator_group("theirs", first, [watched]),
        operator_group(second, second, [second]),
        subscription(pinned, first, name, "by-hand", sourceNamespace=first, **pin),
        subscription(following, second, name, sourceNamespace=second),
    )
    shop.namespace = first
    cluster.patch("installplan", shop.await_offer("1.0.0", pinned), {"spec": {"approved": True}}, first)
    shop.await_running("1.0.0", pinned)
    eventually(lambda: list(cluster.csvs(second).values()) == ["Succeeded"] * 2)

    def installed(*namespaces):
        specs = [each["spec"] for space in namespaces for each in cluster.all("subscriptions", space)]
        fields = {
            spec["name"]: (spec.get("installPlanApproval", "Automatic"), spec.get("config", {}).get("env"))
            for spec in specs
        }
        return fields, [cluster.csvs(space) for space in namespaces]

    text, before = export(cluster, tmp_path, name), installed(first, second)
    assert f"- name: {needed}" not in text
    assert re.search(f"# Left out, since OLM added it as a dependency: .*{needed}", text)
    (variable,) = re.findall(r"\{\{ (\w+_db_password) ", text)
    unset = up(cluster, tmp_path, text)
    assert (unset.code != 0, variable in unset.output) == (True, True)
    with cluster.no_writes():
        assert not up(cluster, tmp_path, text, **{variable: PASSWORD}).ok().changed

    # Namespaces that do not exist stand in for an empty cluster.
    for namespace in (first, second):
        cluster.kubectl("delete", "subscriptions,csv,catalogsources", "-l", "!olm.copiedFrom", "-n", namespace)
    up(cluster, tmp_path, text.replace("-old-", "-new-"), **{variable: PASSWORD}).ok()
    eventually(lambda: installed(f"{name}-new-1", f"{name}-new-2") == before)
    assert cluster.get("operatorgroup", "theirs", f"{name}-new-1")["spec"]["targetNamespaces"] == [f"{name}-new-3"]
    assert cluster.get("subscription", "by-hand", f"{name}-new-1")["spec"]["channel"] == "4.10"


@pytest.mark.slow
@pytest.mark.exclusive
def test_what_runs_on_olm_v1_is_left_as_it_is_and_can_be_installed_again(v1_shop, cluster, name, tmp_path):
    ours, theirs, env = v1_shop.package, f"{name}-theirs", v1_shop.proxy.env
    image = v1_shop.image("1.0.0", "1.1.0", also=[v1_shop.describe("2.0.0", "2.1.0", package=theirs)])
    namespace = cluster.namespace(f"{name}-by-hand")
    role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"}
    subjects = [{"kind": "ServiceAccount", "name": "admin", "namespace": namespace}]
    source = {"type": "Image", "image": {"ref": image, "pollIntervalMinutes": 90}}
    cluster.apply(
        obj("olm.operatorframework.io/v1", "ClusterCatalog", name, spec={"source": source, "priority": 5}),
        obj("v1", "ServiceAccount", "admin", namespace),
        obj("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", name, roleRef=role, subjects=subjects),
    )
    v1_shop.run("olm_operator", name=ours, olm_api="v1", source=name, version="1.0.0").ok()
    wanted = {"sourceType": "Catalog", "catalog": {"packageName": theirs, "version": "2.0.0"}}
    spec = {"namespace": namespace, "serviceAccount": {"name": "admin"}, "source": wanted}
    cluster.apply(obj("olm.operatorframework.io/v1", "ClusterExtension", namespace, spec=spec))
    v1_shop.await_installed("2.0.0", namespace)

    text, catalog = export(cluster, tmp_path, name), cluster.get("clustercatalog", name)["spec"]
    assert yaml.safe_load(text).get("bringup_charts") is None  # OLM v1 keeps Helm releases of its own.
    with cluster.no_writes():
        assert not up(cluster, tmp_path, text, env).ok().changed

    cluster.kubectl("delete", "clusterextensions", ours, namespace)
    cluster.kubectl("delete", "clustercatalog", name)
    up(cluster, tmp_path, text, env).ok()
    assert (v1_shop.installed(ours), v1_shop.installed(namespace)) == ("1.0.0", "2.0.0")
    assert cluster.get("clustercatalog", name)["spec"] == catalog


@pytest.mark.soak
def test_an_export_brings_up_an_empty_cluster_whose_export_is_the_same(new_cluster, name, tmp_path):
    pinned, following, needed, on_v1 = (f"{name}-{word}" for word in ("pinned", "following", "needed", "extension"))
    releases = [{"version": "1.0.0"}, {"version": "1.1.0"}]
    descriptions = [{"package": each, "versions": releases} for each in (pinned, needed, on_v1)]
    descriptions.append({"package": following, "versions": releases, "requires": {needed: ">=1.0.0"}})
    samples.generate(descriptions, tmp_path / "bundles")

    source = new_cluster(olm_v1=True)
    image, _ = catalogs.push(source.home, name, tmp_path / "bundles")
    config = {"env": [{"name": "BANNER", "value": TEXT}, {"name": "DB_PASSWORD", "value": PASSWORD}]}
    operators = [
        {"name": pinned, "olm_api": "v0", "version": "1.0.0", "config": config},
        {"name": following, "olm_api": "v0"},
        {"name": on_v1, "olm_api": "v1", "version": "1.0.0"},
    ]
    items = [{"name": api, "olm_catalog": {"name": name, "image": image, "olm_api": api}} for api in ("v0", "v1")]
    for each in operators:
        items.append({"name": each["name"], "needs": ["v0", "v1"], "olm_operator": {**each, "namespace": each["name"]}})
    with CatalogProxy(source, tmp_path / "source.kubeconfig").running() as proxy:
        source.run("operator_stack", items=items, env=proxy.env).ok()
    release = Releases(source, name, tmp_path)
    used = (on_v1, pinned)
    widget = yaml.safe_dump_all(obj(f"{each}.example.com/v1", "Widget", "w", spec={"size": 1}) for each in used)
    release.write(
        {"templates/web.yaml": DEPLOYMENT, "templates/login.yaml": GENERATED_SECRET, "templates/w.yaml": widget}
    )
    values = write_yaml(tmp_path / "values.yml", {"greeting": TEXT, "password": PASSWORD})
    release.helm("install", name, release.chart, "--create-namespace", "-f", values)

    def state(cluster):
        workloads = [each for each in cluster.all("deployments") if name in each["metadata"]["namespace"]]
        return {
            "versions": [cluster.csvs(pinned), cluster.csvs(following)],
            "containers": [each["spec"]["template"]["spec"]["containers"] for each in workloads],
            "extension": cluster.get("clusterextension", on_v1)["status"]["install"],
            "chart": [cluster.get(*each, name)["data"] for each in (("configmap", "settings"), ("secret", "login"))],
            "widgets": [cluster.names(f"widgets.{each}.example.com") for each in used],
        }

    def exported(cluster):
        export(cluster, tmp_path, name)
        return (tmp_path / "out" / "all.yml").read_text()

    text, before = exported(source), state(source)
    assert yaml.load(text, yaml.BaseLoader)["bringup_charts"][0]["needs"] == [f"{each}-{each}" for each in used]
    source.down()

    # Each sandbox pulls only from its own registry.
    target = new_cluster(olm_v1=True)
    text = text.replace(image, catalogs.push(target.home, name, tmp_path / "bundles")[0])
    filled_in = {each: "" if each.endswith("_repo") else PASSWORD for each in re.findall(r"(\w+) \| mandatory", text)}
    with CatalogProxy(target, tmp_path / "target.kubeconfig").running() as proxy:
        env = {**release.env, **proxy.env}
        assert up(target, tmp_path, text, env, **filled_in).ok().changed
        assert state(target) == before
        with target.no_writes():
            assert not up(target, tmp_path, text, env, **filled_in).ok().changed
    assert exported(target).splitlines()[2:] == text.splitlines()[2:]  # The second line has a checksum.


@pytest.mark.parametrize("program", [HELM_3, HELM_4], ids=["helm3", "helm4"])
@pytest.mark.exclusive
def test_what_helm_installed_is_left_as_it_is_and_can_be_installed_again(cluster, name, group, tmp_path, program):
    release = Releases(cluster, name, tmp_path, program)
    files = {"templates/web.yaml": DEPLOYMENT, "templates/login.yaml": GENERATED_SECRET}
    release.write({**files, "crds/cart.yaml": crd(group, "Cart", "item")})
    values = {"greeting": TEXT, "password": PASSWORD, "hookImage": None, "more": {"tag": "1.10", "json": '{"a": 1}'}}
    release.helm("install", name, release.chart, "--create-namespace", "-f", write_yaml(tmp_path / "v.yml", values))

    text = export(cluster, tmp_path, name, "-vvv", "-e", '{"bringup_export_skip": [operators, catalogs]}')
    repo, password = re.findall(r"\{\{ (\w+) \| mandatory", text)
    filled_in = {repo: "", password: PASSWORD}  # Without a repository, the chart is the folder of its name.
    with cluster.no_writes():
        assert not up(cluster, tmp_path, text, release.env, **filled_in).ok().changed

    release.helm("uninstall", name)
    up(cluster, tmp_path, text, release.env, **filled_in).ok()
    assert yaml.safe_load(release.helm("get", "values", name, "-o", "yaml")) == values
    assert release.get("configmap", "settings")["data"] == {"greeting": TEXT}


@pytest.mark.exclusive
def test_the_patches_of_a_release_have_to_be_filled_in(cluster, name, tmp_path):
    release = Releases(cluster, name, tmp_path)
    patches = [{"kind": "ConfigMap", "name": "settings", "patch": {"data": {"mode": "patched"}}}]
    release.write({})
    release.run(patches=patches).ok()

    text = export(cluster, tmp_path, name, "-e", '{"bringup_export_skip": [operators, catalogs, items]}')
    repo, variable = re.findall(r"\{\{ (\w+) \| mandatory", text)
    with cluster.no_writes():
        assert variable in up(cluster, tmp_path, text, release.env, **{repo: ""}).failure("localhost").msg
        assert not up(cluster, tmp_path, text, release.env, **{repo: "", variable: patches}).ok().changed


@pytest.mark.exclusive
def test_a_value_that_a_chart_or_its_subchart_transforms_for_a_secret_is_not_exported(cluster, name, tmp_path):
    release = Releases(cluster, name, tmp_path)
    secret = "apiVersion: v1\nkind: Secret\nmetadata:\n  name: {}\ndata:\n  a: {{{{ {} | b64enc }}}}\n".format
    login = (
        '{{ define "login" }}{{ with .Values.registry }}{{ printf "%s:%s" .user .phrase | b64enc }}{{ end }}{{ end }}'
    )
    release.write(
        {
            "templates/_helpers.tpl": login,
            "templates/hash.yaml": secret("hash", 'htpasswd "admin" .Values.door'),
            "templates/pull.yaml": secret("pull", 'dict "auth" (include "login" .) | toJson'),
            "charts/db/Chart.yaml": "{apiVersion: v2, name: db, version: 1.0.0}",
            "charts/db/templates/login.yaml": secret("db", ".Values.seed | sha256sum"),
        }
    )
    values = {
        "door": f"{PASSWORD}-1",
        "registry": {"user": "robot", "phrase": f"{PASSWORD}-2"},
        "db": {"seed": f"{PASSWORD}-3"},
        "greeting": "welcome",
        "replicas": 2,
    }
    release.helm("install", name, release.chart, "--create-namespace", "-f", write_yaml(tmp_path / "v.yml", values))

    text = export(cluster, tmp_path, name, "--diff", "-e", '{"bringup_export_skip": [operators, catalogs, items]}')
    (entry,) = yaml.safe_load(text)["bringup_charts"]
    assert {key for key, value in entry["values"].items() if value == values[key]} == {"greeting", "replicas"}
    assert f"values.db.seed of {name}/{name}, which may be a secret" in text


@pytest.mark.slow
def test_each_host_has_its_file_and_an_edited_one_stays(cluster, tmp_path):
    local = {"ansible_connection": "local", "ansible_python_interpreter": "{{ ansible_playbook_python }}"}
    write_yaml(tmp_path / "hosts.yml", {"clusters": {"hosts": {"east": None, "west": None}, "vars": local}})

    def run():
        return cluster.playbook("bringup.operators.cluster_export", tmp_path, "-i", "hosts.yml")

    run().ok()
    east, west = (tmp_path / f"cluster-export-{host}.yml" for host in ("east", "west"))
    east.write_text(edited := east.read_text() + "mine: 1\n")
    west.unlink()
    play = run()
    assert (play.code != 0, "has been edited" in play.output) == (True, True)
    assert (east.read_text(), west.exists()) == (edited, True)


def test_what_may_not_be_read_is_not_taken_as_absent(cluster, name, tmp_path):
    rules = [{"apiGroups": ["operators.coreos.com", "olm.operatorframework.io"], "resources": ["*"], "verbs": ["list"]}]
    account = cluster.account(name, cluster.namespace(name), [], rules)

    def run(**variables):
        variables = json.dumps({"bringup_connection": account, **variables}, default=str)
        return cluster.playbook("bringup.operators.cluster_export", tmp_path, "-e", variables)

    run().results[0].failed_with("Forbidden", "bringup_export_skip")
    assert not (tmp_path / "cluster-export.yml").exists()
    run(bringup_export_skip=["charts", "items"]).ok()
    assert "told to skip them: any charts" in (tmp_path / "cluster-export.yml").read_text()


def test_a_purge_keeps_the_crds_of_a_release_that_only_helm_has_changed(cluster, name, group, tmp_path):
    ours, theirs = (Releases(cluster, f"{name}-{word}", tmp_path) for word in ("ours", "theirs"))
    ours.write({"crds/cart.yaml": crd(group, "Cart", "item")})
    ours.run().ok()
    theirs.helm("install", theirs.name, theirs.chart, "--create-namespace")
    assert not theirs.run().ok().changed
    assert theirs.name in ours.run(state="absent", purge=True).ok().kept[f"carts.{group}"]
    theirs.run(state="absent", purge=True).ok()
    assert cluster.get("crd", f"carts.{group}") is None
