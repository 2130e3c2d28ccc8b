"""The playbook mirror_list, which needs no cluster."""

import yaml

from tests.support.charts import HELM_4, write_chart
from tests.support.file_catalogs import package, requires, write_catalog
from tests.support.objects import cluster_extension, obj, secret, subscription
from tests.support.runner import run_playbook, write_yaml


def mirror_list(folder, variables, *flags):
    write_yaml(folder / "cluster.yml", variables)
    return run_playbook("bringup.operators.mirror_list", folder, "-e", "@cluster.yml", *flags)


def test_each_host_gets_the_list_for_its_own_variables(tmp_path):
    write_catalog(
        tmp_path / "index.json",
        package("app", {"old": ["0.1.0"], "4.10": ["1.0.0", "1.1.0"]}, properties={"1.1.0": [requires("db", "2.x")]}),
        package("db", {"stable": ["2.0.0", "3.0.0"]}),
        package("web", {"stable": ["1.0.0"]}),
    )
    hosts = {"east": {"pin": "1.1.0"}, "west": {"pin": "1.0.0"}}
    write_yaml(tmp_path / "hosts.yml", {"clusters": {"hosts": hosts}})
    secret = {"env": [{"name": "TOKEN", "value": "{{ not_at_hand | mandatory }}"}]}
    variables = {
        "bringup_catalog_src": "index.json",
        "bringup_mirror_path": "out/set.yaml",
        "bringup_catalogs": [{"name": "main", "image": "registry.example.com/index:1"}],
        "bringup_operator_defaults": {"source": "main", "channel": "4.10"},
        "bringup_operators": [{"name": "app", "version": "{{ pin }}", "config": secret}],
        "bringup_items": [
            {"name": "front", "olm_operator": {"name": "web"}},
            {"name": "x", "crd_install": {"src": "x"}},
        ],
    }
    assert "lists 4 versions of 3 packages" in mirror_list(tmp_path, variables, "-i", "hosts.yml").ok().output

    def mirrored(name, channel, **bounds):
        return {"name": name, "defaultChannel": channel, "channels": [{"name": channel, **bounds}]}

    packages = [
        mirrored("app", "4.10", minVersion="1.0.0", maxVersion="1.1.0"),
        mirrored("db", "stable", minVersion="2.0.0", maxVersion="2.0.0"),
        mirrored("web", "stable"),
    ]
    assert yaml.safe_load((tmp_path / "out" / "set-east.yaml").read_text()) == {
        "kind": "ImageSetConfiguration",
        "apiVersion": "mirror.openshift.io/v2alpha1",
        "mirror": {"operators": [{"catalog": "registry.example.com/index:1", "packages": packages}]},
    }
    assert "db" not in str(yaml.safe_load((tmp_path / "out" / "set-west.yaml").read_text()))
    assert not mirror_list(tmp_path, variables, "-i", "hosts.yml").ok().changed


def test_the_list_has_the_locked_versions(tmp_path):
    versions = {"stable": ["1.0.0", "1.1.0", "2.0.0"]}
    app = package("app", versions, properties={"1.1.0": [requires("db", ">=1.0.0")]})
    write_catalog(tmp_path / "index.json", app, package("db", versions))
    entry = {"name": "app", "version": "1.1.0", "dependencies": [{"name": "db", "version": "1.0.0"}]}
    write_yaml(tmp_path / "lock.yml", {"format": 1, "operators": [entry]})
    variables = {"bringup_catalog_src": "index.json", "bringup_lock_path": "lock.yml", "bringup_operators": ["app"]}
    mirror_list(tmp_path, {**variables, "bringup_mirror_path": "set.yaml"}).ok()
    (catalog,) = yaml.safe_load((tmp_path / "set.yaml").read_text())["mirror"]["operators"]
    highest = {each["name"]: each["channels"][0]["maxVersion"] for each in catalog["packages"]}
    assert highest == {"app": "1.1.0", "db": "1.0.0"}


def test_mistakes_in_the_variables_are_named_and_nothing_is_written(tmp_path):
    write_catalog(tmp_path / "index.json", package("app", {"stable": ["1.0.0"]}))
    hosts = {
        "misspelt": {"bringup_operators": [{"name": "app", "verison": "1.0.0"}]},
        "number": {"bringup_operators": [{"name": "app", "version": 1.1}]},
        "unset": {"bringup_operators": [{"name": "app", "version": "{{ pin }}"}]},
        "shape": {"bringup_operators": {"name": "app"}},
        "partial": {"bringup_operators": ["app"], "bringup_mirror_from": {"app": "1.0"}},
        "empty": {},
        "setting": {"bringup_operators": ["app"], "bringup_mirror_form": {}},
    }
    write_yaml(tmp_path / "hosts.yml", {"clusters": {"hosts": hosts}})
    play = mirror_list(tmp_path, {"bringup_catalog_src": "index.json"}, "-i", "hosts.yml")
    messages = {task["host"]: task["result"]["msg"] for task in play.tasks}
    expected = (
        "verison",
        "Put it in quotes",
        "'pin' is undefined",
        "must be a list",
        "whole version",
        "no operator",
        "Did you mean `bringup_mirror_from`",
    )
    for host, words in zip(hosts, expected, strict=True):
        assert words in messages[host]
    assert not list(tmp_path.glob("imageset*"))


def test_operators_among_manifests_and_in_charts_are_listed(tmp_path):
    versions = {"stable": ["1.0.0", "1.1.0", "2.0.0"]}
    write_catalog(tmp_path / "index.json", *(package(name, versions) for name in ("app", "db", "web")))
    catalog = obj(
        "operators.coreos.com/v1alpha1", "CatalogSource", "main", "olm", spec={"image": "example.com/index:1"}
    )
    pinned = subscription("app", "apps", "main", installPlanApproval="Manual", startingCSV="app.v1.1.0")
    write_yaml(tmp_path / "app.yaml", catalog, pinned)
    template = yaml.safe_dump(subscription("PACKAGE", "apps", "main", "any")).replace(
        "PACKAGE", "{{ .Values.package }}"
    )
    write_chart(tmp_path / "chart", {"templates/subscription.yaml": template})
    ranged = [
        cluster_extension("db", "db", "main", "installer", version="1.x"),
        secret("login", key="{{ not_at_hand }}"),
    ]
    values = {"package": "web", "password": "{{ not_at_hand }}"}
    variables = {
        "bringup_catalog_src": "index.json",
        "bringup_charts": [{"name": "web", "chart": "./chart", "values": values, "binary_path": str(HELM_4)}],
        "bringup_items": [
            {"name": "app", "operator_deploy": {"name": "app", "src": "app.yaml"}},
            {"name": "db", "operator_deploy": {"name": "db", "definition": ranged}},
            {"name": "lost", "operator_deploy": {"name": "lost", "src": "nowhere.yaml"}},
        ],
    }
    output = mirror_list(tmp_path, variables).ok().output
    assert "lacks any operators of lost" in output
    for text in (output, (tmp_path / "imageset-config.yaml").read_text()):
        assert "incomplete: the files of lost" in text
    (mirrored,) = yaml.safe_load((tmp_path / "imageset-config.yaml").read_text())["mirror"]["operators"]
    assert mirrored["catalog"] == "example.com/index:1"
    newest = {each["name"]: each["channels"][0].get("maxVersion") for each in mirrored["packages"]}
    assert newest == {"app": "1.1.0", "db": "1.1.0", "web": None}
