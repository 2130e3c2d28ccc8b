"""cluster_outdated: the newer versions of operators on both OLMs, and of charts in repositories and registries."""

import json

import pytest
import yaml

from plugins.plugin_utils.reports import gate
from plugins.plugin_utils.reports.run import run_of
from tests.support import charts
from tests.support.charts import PASSWORD, USERNAME, Releases
from tests.support.objects import cluster_extension, subscription
from tests.support.plans import has
from tests.support.runner import write_yaml
from tests.support.shop import Shop

VERSIONS = (
    {"version": "1.0.0", "deprecated": "Leaks memory."},
    {"version": "1.1.0", "deprecated": "Loses data."},
    {"version": "1.2.0", "replaces": "1.0.0", "skips": ["1.1.0"]},
    {"version": "2.0.0", "channels": ["fast"], "skip_range": ">=1.2.0 <2.0.0"},
)


def outdated(runs_it, *items, **options):
    with getattr(runs_it, "cluster", runs_it).no_writes():
        result = runs_it.run("operator_stack", items=items, state="outdated", **options).ok()
    assert not result.changed
    return result


def listed(row):
    return [tuple(each.values()) for each in row["available"]]


def complaint(result):
    return gate.complaint(run_of(result, "localhost", "outdated"), ["outdated"])


def newer_than_first(*, reaches_skipped):
    return [
        ("2.0.0", "fast", False, False),
        ("1.2.0", "stable", True, False),
        ("1.1.0", "stable", reaches_skipped, True),
    ]


@pytest.mark.by_image
def test_on_v0_the_playbook_lists_what_can_be_reached_and_the_gate_fails_on_it(shop, cluster, name, tmp_path):
    shop.offer(*VERSIONS).operator(version="1.0.0").ok()
    variables = {"bringup_operators": [shop.options(version="1.0.0")], "bringup_registry": shop.registry}
    variables.update(bringup_report_path="outdated.json", bringup_fleet_report_path="fleet.md")
    flags = ("-e", f"@{write_yaml(tmp_path / 'cluster.yml', variables)}", "-e", "bringup_fail_on=outdated")

    with cluster.no_writes():
        play = cluster.playbook("bringup.operators.cluster_outdated", tmp_path, *flags)

    play.failure().failed_with("FailOn", f"outdated ({shop.package})")
    row, *_others = json.loads((tmp_path / "outdated.json").read_text())["clusters"]["localhost"]
    assert listed(row) == newer_than_first(reaches_skipped=False)
    assert (row["version"], row["channels"], row["source"], row["not_checked"]) == (
        "1.0.0",
        ["stable"],
        f"olm/{name}",
        [],
    )
    assert has(row["deprecations"], "Leaks memory.")
    assert f"{shop.package} outdated 1.0.0 1.0.0 1.2.0 2.0.0 (fast)" in " ".join(play.output.split())
    assert "1.0.0 \N{RIGHTWARDS ARROW} 1.2.0" in (tmp_path / "fleet.md").read_text()

    undeclared = outdated(shop, registry=shop.registry)
    assert (undeclared.row(shop.package).status, complaint(undeclared)) == ("unmanaged", "")
    assert listed(undeclared.row(shop.package)) == listed(row)

    manifest = subscription(shop.package, shop.namespace, name, channel="stable")
    among = {"name": "app", "operator_deploy": {"name": name, "namespace": shop.namespace, "definition": [manifest]}}
    result = outdated(shop, among, registry=shop.registry)
    assert listed(result.row("app")) == listed(result.row("app").operators[0]) == listed(row)
    assert shop.package not in [each["name"] for each in result.report]

    blind = outdated(shop, shop.item(), registry={"enabled": False}).row(shop.package)
    assert [each["version"] for each in blind.available] == ["2.0.0", "1.2.0", "1.1.0"]
    assert has([each["msg"] for each in blind.not_checked], "can reach is unknown", "enabled: false")

    misspelt = outdated(shop, shop.item(name=f"{shop.package}x"), registry=shop.registry)
    assert "could not be checked" in complaint(misspelt)

    # The variables give the catalog another image, in which the operator is the newest.
    image = Shop(cluster, name, tmp_path / "other").image("1.0.0", tag="other")
    catalog = {"name": "catalog", "olm_catalog": {"name": name, "image": image, "force_conflicts": True}}
    moved = outdated(shop, catalog, shop.item(version="1.0.0"), registry=shop.registry)
    assert (moved.row(shop.package).available, complaint(moved)) == ([], "")
    assert "would be" not in moved.said


@pytest.mark.olm("v1")
def test_on_v1_any_edge_counts_and_the_image_stands_in_for_catalogd(v1_shop, name):
    shop = v1_shop.offer(*VERSIONS, apis=["v1"])
    item = shop.item(olm_api="v1", source=name, version="1.0.0")
    new = outdated(shop, item).row(shop.package)
    assert (new.installed, [each["reachable"] for each in new.available]) == (False, [True] * 3)
    shop.run("operator_stack", items=[item]).ok()

    expected = newer_than_first(reaches_skipped=True)
    assert listed(outdated(shop, item).row(shop.package)) == expected
    assert listed(outdated(shop).row(shop.package)) == expected
    assert listed(outdated(shop, item, direct=True, registry=shop.registry).row(shop.package)) == expected
    manifest = cluster_extension(shop.package, shop.namespace, name, "installer", channels=["stable"], version="1.0.0")
    among = {"name": "app", "operator_deploy": {"name": name, "namespace": shop.namespace, "definition": [manifest]}}
    assert listed(outdated(shop, among).row("app")) == expected

    gone = outdated(shop, shop.item(olm_api="v1", channel="gone")).row(shop.package)
    assert listed(gone) == expected
    assert has([each["msg"] for each in gone.not_checked], 'no channel "gone"')
    assert "could not be checked" in complaint(outdated(shop, item, direct=True, registry={"enabled": False}))


CHARTS = {
    "1.0.0": {"deprecated": True},
    "1.1.0+build.1": {"kubeVersion": ">=1.20.0-0"},
    "1.10.0": {"kubeVersion": ">=9.0.0-0"},
    "2.0.0-rc.1": {},
}


def test_a_charts_versions_come_from_its_repository_or_registry(cluster, name, tmp_path):
    release, site = Releases(cluster, name, tmp_path), tmp_path / "site"
    for version, more in CHARTS.items():
        metadata = yaml.safe_dump({"apiVersion": "v2", "name": "shop", "version": version, **more})
        release.helm("package", release.write({"Chart.yaml": metadata}), "--destination", site)
    release.helm("repo", "index", site)
    release.run(chart=site / "shop-1.0.0.tgz").ok()
    login = {"repo_username": USERNAME, "repo_password": PASSWORD, "repo_ca_cert": cluster.ca}

    with charts.repository(site, cluster.home.pki) as index, charts.registry(cluster.home.pki) as registry:
        for archive in site.glob("*.tgz"):
            release.helm("push", archive, f"oci://{registry.plain}/charts", "--plain-http")
        account = ("--username", USERNAME, "--password", PASSWORD, "--ca-file", cluster.ca)
        release.helm("repo", "add", "site", index.url, *account)
        index.paths.clear()
        oci = f"oci://127.0.0.1:{registry.server_port}/charts"
        given = {
            "running": {"chart": "shop", "repo": index.url, "name": name, **login},
            "range": {"chart": "shop", "repo": index.url, "version": "~1.0", **login},
            "latest": {"chart": "shop", "repo": index.url, **login},
            "candidate": {"chart": "shop", "repo": index.url, "version": "2.0.0-alpha", **login},
            "oci": {"chart": "shop", "repo": oci, "version": "1.0.0", **login},
            "tagged": {"chart": f"oci://{registry.plain}/charts/shop:1.0.0"},
            "added": {"chart": "site/shop", "version": "1.0.0"},
            "folder": {},
            "misspelt": {"chart": "shpo", "repo": index.url, **login},
            "refused": {"chart": f"{oci}/shop", **login, "repo_password": "wrong-one"},
        }
        items = [{"name": key, "helm_release": release.args(**{"name": key, **args})} for key, args in given.items()]
        result = outdated(cluster, *items, env=release.env)
        registry.paths.clear()
        disabled = outdated(cluster, items[list(given).index("oci")], env=release.env, registry={"enabled": False})
        assert ("could not be checked" in complaint(disabled), registry.paths) == (True, [])

    for key in ("running", "range", "oci", "tagged", "added"):
        assert listed(result.row(key)) == [("1.10.0", None, False, False), ("1.1.0+build.1", None, True, False)], key
        assert result.row(key).deprecations == ["Version 1.0.0 of the chart shop is deprecated."]
    assert [result.row(key).source for key in ("latest", "oci", "folder")] == [index.url, oci, None]
    assert [listed(result.row(key)) for key in ("latest", "candidate")] == [[], [("2.0.0-rc.1", None, True, False)]]
    assert "nearest names are shop" in result.row("misspelt").not_checked[0]["msg"]
    assert "misspelt, which could not be checked" in gate.meeting(run_of(result, "localhost", "outdated"), "outdated")
    assert "401" in result.row("refused").not_checked[0]["msg"]
    assert index.paths.count("/index.yaml") == 2  # For `repo`, and for the alias.
    assert PASSWORD not in json.dumps(result)
