"""A cluster that release 1.0.0 brought up goes on with this one."""

import pytest

from sandbox import catalogs, samples
from tests.support import runner
from tests.support.objects import config_map, crd, obj, secret, workload
from tests.support.runner import ROOT, call, write_yaml

RELEASE_1_0_0 = "4570059"


@pytest.fixture
def earlier(tmp_path):
    """A collections path with that release."""
    if runner.run(["git", "cat-file", "-e", RELEASE_1_0_0], ROOT, runner.environment()).returncode:
        pytest.skip(f"needs a git checkout whose history has the commit {RELEASE_1_0_0}")
    folder = tmp_path / "earlier" / "ansible_collections" / "bringup" / "operators"
    folder.mkdir(parents=True)
    shipped = ("galaxy.yml", "meta", "playbooks", "plugins", "roles", ":!playbooks/collections")
    call("git", "archive", "--output", tmp_path / "earlier.tar", RELEASE_1_0_0, *shipped)
    call("tar", "-xf", tmp_path / "earlier.tar", cwd=folder)
    return tmp_path / "earlier"


@pytest.mark.long
def test_the_first_run_changes_nothing_and_removal_still_works(earlier, shop, cluster, name, group, tmp_path):
    follower = f"{name}-follower"
    samples.generate([shop.describe("1.0.0", "1.1.0"), shop.describe(package=follower)], tmp_path / "bundles")
    write_yaml(tmp_path / "crds" / "widget.yml", crd(group))
    uses = [{"configMapRef": {"name": "settings"}}, {"secretRef": {"name": "login"}}]
    objects = [config_map("settings", a="b"), secret("login", password="planted-passw0rd")]
    objects += [workload("app", envFrom=uses), obj(f"{group}/v1", "Widget", "w")]
    variables = {
        "bringup_catalogs": [{"name": name, "address": catalogs.serve(cluster.home, name, tmp_path / "bundles")[0]}],
        "bringup_crds": [{"src": "crds"}],
        "bringup_operators": [
            shop.options(version="1.0.0"),
            shop.options(name=follower, namespace=follower, config={"env": [{"name": "TIER", "value": "prod"}]}),
        ],
        "bringup_items": [
            {"name": "app", "operator_deploy": {"name": "app", "namespace": f"{name}-app", "definition": objects}}
        ],
    }
    write_yaml(tmp_path / "cluster.yml", variables)

    def run(playbook, *flags, **env):
        return cluster.playbook(f"bringup.operators.{playbook}", tmp_path, "-e", "@cluster.yml", *flags, env=env).ok()

    first = run("cluster_up", "-vv", ANSIBLE_COLLECTIONS_PATH=earlier)
    assert first.changed
    assert f"task path: {earlier}" in first.output
    with cluster.no_writes():
        assert not run("cluster_up").changed
    assert shop.running() == {shop.csv("1.0.0"): "Succeeded"}

    assert run("cluster_down").changed
    assert (shop.running(), cluster.csvs(follower)) == ({}, {})
    for namespace in (name, follower):
        assert cluster.names("subscriptions", namespace) + cluster.names("operatorgroups", namespace) == []
    assert cluster.names("deployments", f"{name}-app") == []
    assert cluster.get("configmap", "settings", f"{name}-app") is None
    assert (cluster.get("crd", f"widgets.{group}"), cluster.get("catalogsource", name, "olm")) == (None, None)
