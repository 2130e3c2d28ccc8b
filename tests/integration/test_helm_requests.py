"""What releases and removals ask of the API server, and that a shared reading decides no deletion."""

import pytest
import yaml

from tests.support import charts
from tests.support.objects import config_map, obj, secret


def chart_items(folder, namespaces, size=1, program=charts.HELM_4):
    """A release in each of `namespaces`, with `size` ConfigMaps and as many Secrets."""
    names = [f"{{{{ .Release.Name }}}}-{number}" for number in range(size)]
    objects = [make(each, key="value") for each in names for make in (config_map, secret)]
    chart = charts.write_chart(folder / "shop", {"templates/settings.yaml": yaml.safe_dump_all(objects)})
    releases = [{"name": f"r{number}", "namespace": each} for number, each in enumerate(namespaces)]
    return [
        {"name": each["name"], "helm_release": {**each, "chart": chart, "binary_path": program}} for each in releases
    ]


def requests_of(cluster, module, **args):
    with cluster.requests() as seen:
        cluster.run(module, **args).ok()
    return seen


def ours(requests):
    return [each for each in requests if not each["userAgent"].startswith("Helm")]


def single_gets(requests, prefix):
    names = (each.get("objectRef", {}).get("name", "") for each in ours(requests) if each["verb"] == "get")
    return [each for each in names if each.startswith(prefix)]


def test_a_stack_reads_the_objects_of_its_charts_by_list(cluster, name, tmp_path):
    helm = charts.Releases(cluster, name, tmp_path)
    calls = helm.spy()
    items = chart_items(tmp_path, [f"{name}-{each}" for each in "abc"], size=5, program=helm.program)

    first = requests_of(cluster, "operator_stack", items=items)
    commands = sorted(line.split()[0] for line in calls.read_text().splitlines())
    assert commands == ["install"] * 3 + ["template"] * 3 + ["version"]
    assert [each["requestURI"] for each in first if "/openapi/" in each["requestURI"]] == []
    again = requests_of(cluster, "operator_stack", items=items)
    removal = requests_of(cluster, "operator_stack", items=items, state="absent")

    # Four permissions, each for the first namespace and then for all.
    assert len([each for each in removal if "selfsubjectaccessreviews" in each["requestURI"]]) <= 2 * 4
    assert single_gets([*first, *again, *removal], ("r0-", "r1-", "r2-")) == []
    # For each: its inventory, its history, its revision, and a list of each kind.
    assert len([each for each in again if name in each["requestURI"]]) <= 3 * 5


def test_many_plain_objects_are_pruned_and_removed_with_one_request_each(cluster, name):
    objects = [make(f"many-{number}", key="value") for number in range(30) for make in (config_map, secret)]
    where = {"name": name, "namespace": name}
    cluster.run("operator_deploy", definition=objects, **where).ok()
    for args in ({"prune": True}, {"state": "absent"}):
        seen = requests_of(cluster, "operator_deploy", definition=objects[:30], **where, **args)
        verbs = [each["verb"] for each in seen if each["requestURI"].startswith(f"/api/v1/namespaces/{name}")]
        assert 30 <= verbs.count("delete") <= 31
        assert len(verbs) - verbs.count("delete") <= 20


def test_a_removal_sees_a_claim_that_was_made_after_the_first_checks(cluster, name, tmp_path):
    labels = {"labels": {"bringup.operators/inventory": "late"}}
    data = {"format": "1", "objects": f'["v1", "ConfigMap", "{name}", "r1-0"]\n'}
    inventory = tmp_path / "inventory.yaml"
    inventory.write_text(yaml.safe_dump(obj("v1", "ConfigMap", "bringup-inventory-late", name, labels, data=data)))
    kubectl = f"{cluster.home.path}/bin/kubectl --kubeconfig {cluster.home.system_kubeconfig}"
    helm = tmp_path / "helm"
    helm.write_text(
        f'#!/bin/sh\n[ "$2" = r0 -a "$1" = uninstall ] && {kubectl} apply -f {inventory}\nexec {charts.HELM_4} "$@"\n'
    )
    helm.chmod(0o755)
    items = chart_items(tmp_path, [name, name], program=helm)
    cluster.run("operator_stack", items=items).ok()

    removed = cluster.run("operator_stack", items=items, state="absent", parallelism=1).ok()

    assert removed.item("r1").kept["r1-0"] == "the deployment late has it too"
    assert cluster.get("configmap", "r1-0", name)
    assert cluster.names("secrets", name) == []


@pytest.mark.soak
@pytest.mark.exclusive
@pytest.mark.parametrize("together", [False, True], ids=["a namespace each", "one namespace"])
def test_removing_30_releases_takes_no_more_requests_for_each_than_3(together, cluster, name, tmp_path):
    def for_each(count):
        items = chart_items(tmp_path, [f"{name}-{count}-{0 if together else number}" for number in range(count)])
        cluster.run("operator_stack", items=items).ok()
        return len(requests_of(cluster, "operator_stack", items=items, state="absent")) / count

    few, many = for_each(3), for_each(30)
    assert many <= few
