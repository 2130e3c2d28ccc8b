"""operator_stack."""

import itertools
import signal
import subprocess

import psutil
import pytest

from sandbox import catalogs, samples
from tests.support import runner
from tests.support.cluster import eventually
from tests.support.neighbours import await_offers
from tests.support.objects import catalog_source, config_map, crd, obj, secret, workload
from tests.support.runner import task


def app(name, namespace, needs=(), image="example.com/app:1", delay=None, **options):
    return {
        "name": name,
        "needs": list(needs),
        "operator_deploy": {
            "name": name,
            "namespace": namespace,
            "definition": workload(name, image, delay=delay),
            **options,
        },
    }


def operator(shop, package, needs=(), **options):
    return {"name": package, "needs": list(needs), "olm_operator": shop.options(name=package, **options)}


def statuses(result):
    return {row["name"]: row["status"] for row in result.report}


def test_each_item_starts_when_its_own_needs_are_ready_with_its_own_deadline(cluster, name, tmp_path):
    items = [
        app("slow", name, delay=14),
        app("quick", name),
        app("next", name, ["quick"]),
        app("last", name, ["slow", "next"], wait_timeout=12),
    ]
    play = cluster.play(tmp_path, [task("operator_stack", items=items)]).ok()
    result = play.stack()
    slow, following, last = map(result.row, ("slow", "next", "last"))
    assert following.started + following.elapsed < slow.started + slow.elapsed <= last.started + 0.02
    assert result.critical_path == ["slow", "last"]
    assert all("item" in line for line in result.timeline)
    assert f"slow: Deployment {name}/slow has rolled out." in play.output
    with cluster.no_writes():
        assert set(statuses(cluster.run("operator_stack", items=items).ok()).values()) == {"ok"}

    removed = cluster.run("operator_stack", items=items, state="absent").ok()
    gone = [change["name"] for change in removed.changes if change["kind"] == "Deployment"]
    assert (gone[0], gone.index("next") < gone.index("quick"), len(gone)) == ("last", True, 4)


def test_parallelism_bounds_how_many_items_run(cluster, name):
    rows = (
        cluster.run("operator_stack", items=[app(f"a{n}", name, delay=1) for n in range(3)], parallelism=1).ok().report
    )
    assert all(
        before["started"] + before["elapsed"] <= after["started"] + 0.02 for before, after in itertools.pairwise(rows)
    )


def test_a_failed_item_stops_only_its_dependants(cluster, name):
    items = [
        app("bad", name, image="example.com/missing", failure_grace=1),
        app("child", name, ["bad"]),
        app("grandchild", name, ["child"]),
        app("other", name, delay=4),
    ]
    result = cluster.run("operator_stack", items=items).failed_with("ImagePullFailed", "bad: ")
    assert statuses(result) == {"bad": "failed", "child": "skipped", "grandchild": "skipped", "other": "changed"}
    assert (result.row("grandchild").reason, result.changed) == ("NeedFailed", True)

    with cluster.no_writes():
        seen = cluster.run("operator_stack", items=items, state="inspected").ok()
    assert (seen.changed, seen.row("child").status, seen.row("other").healthy, seen.row("bad").healthy) == (
        False,
        "changed",
        True,
        False,
    )


def test_one_preflight_reports_every_problem_before_any_write(shop, cluster, name, tmp_path):
    own, everywhere = f"{name}-own", f"{name}-all"
    shop.offer(
        also=[
            shop.describe(package=own, install_modes=["OwnNamespace"]),
            shop.describe(package=everywhere, install_modes=["AllNamespaces"]),
        ]
    )
    items = [
        app("fine", name),
        app("egg", name, ["hen"]),
        app("hen", name, ["egg"]),
        app("lost", name, ["fnie"]),
        app("hasty", name, wait=False),
        app("after", name, ["hasty"]),
        {"name": "typo", "olm_operator": {"name": "x", "chanel": "stable"}},
        {"name": "both", "crd_install": {}, "olm_catalog": {}},
        {"name": "file", "crd_install": {"src": "no/such/folder"}},
        operator(shop, f"{name}-opp"),
        {**operator(shop, shop.package, channel="beta"), "name": "channel"},
        {**operator(shop, shop.package, version="9.9.9"), "name": "version"},
        operator(shop, own, namespace=f"{name}-shared"),
        operator(shop, everywhere, namespace=f"{name}-shared"),
    ]
    with cluster.no_writes():
        result = cluster.play(tmp_path, [task("operator_stack", items=items)]).stack()
    assert sorted(problem["reason"] for problem in result.problems) == sorted(
        ["InvalidGraph"] * 3
        + ["InvalidOptions"] * 2
        + ["SourceUnreadable", "PackageNotFound", "ChannelNotFound", "VersionNotFound", "OperatorGroupConflict"]
    )
    for words in ("egg -> hen -> egg", "Did you mean fine?", "Did you mean `channel`?", "hasty has `wait: false`"):
        assert words in result.msg
    assert (result.row("fine").status, result.row("typo").status) == ("skipped", "failed")


def test_missing_permissions_are_part_of_the_preflight(cluster, name, group):
    reader = cluster.account(
        name,
        cluster.namespace(name),
        [{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["*"]}],
        [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]}],
    )
    allowed = {"name": "allowed", "operator_deploy": {"name": "c", "namespace": name, "definition": config_map("c")}}
    items = [allowed, app("a", name), {"name": "types", "crd_install": {"definition": crd(group)}}]
    result = cluster.run("operator_stack", items=items, **reader).failed_with(
        "Forbidden", '"deployments"', '"customresourcedefinitions"'
    )
    assert (result.changes, result.row("allowed").status) == ([], "skipped")
    assert cluster.run("operator_stack", items=[allowed], **reader).ok().changed


@pytest.mark.long
def test_several_pins_share_a_namespace_behind_a_catalog_of_the_stack(shop, cluster, name, tmp_path):
    packages = [f"{name}-{letter}" for letter in "abc"]
    descriptions = [shop.describe("1.0.0", "1.1.0", "1.2.0", package=package) for package in packages]
    descriptions[2]["install_modes"] = ["AllNamespaces"]
    samples.generate(descriptions, tmp_path / "bundles")
    address, _ = catalogs.serve(cluster.home, name, tmp_path / "bundles")
    cluster.apply(catalog_source(f"{name}-dead", "127.0.0.1:1"))

    def stack(*versions, **options):
        items = [
            {"name": "dead", "olm_catalog": {"name": f"{name}-dead", "state": "absent"}},
            {"name": "catalog", "olm_catalog": {"name": name, "address": address}},
            *(operator(shop, package, version=version) for package, version in zip(packages, versions, strict=True)),
        ]
        return cluster.run("operator_stack", items=items, parallelism=2, **options)

    with cluster.no_writes():
        predicted = stack("1.0.0", "1.1.0", "1.0.0", check=True, diff=True).ok()
    assert set(statuses(predicted).values()) == {"changed"}
    assert sum("kind: Subscription" in diff["after"] for diff in predicted["diff"]) == 3

    first = stack("1.0.0", "1.1.0", "1.0.0").ok()
    assert [row["version"] for row in first.report[2:]] == ["1.0.0", "1.1.0", "1.0.0"]
    assert first.row(packages[0]).needs == ["dead", "catalog"]
    await_offers(shop, *packages)
    with cluster.no_writes():
        assert not stack("1.0.0", "1.1.0", "1.0.0").ok().changed
        predicted = stack("1.1.0", "1.1.0", "1.0.0", check=True).ok()
    for result in (predicted, stack("1.1.0", "1.1.0", "1.0.0").ok()):
        assert [(result.row(each).status, result.item(each).version) for each in packages] == [
            ("changed", "1.1.0"),
            ("ok", "1.1.0"),
            ("ok", "1.0.0"),
        ]
    stack("1.1.0", "1.2.0", "1.1.0").ok()
    assert sorted(shop.running()) == [
        shop.csv(v, p) for v, p in zip(("1.1.0", "1.2.0", "1.1.0"), packages, strict=True)
    ]

    stack("1.1.0", "1.2.0", "1.1.0", state="absent").ok()
    assert not cluster.all("subscriptions,operatorgroups", shop.namespace)
    assert shop.running() == {}


def test_check_mode_foresees_what_earlier_items_supply(cluster, name, group):
    items = [
        {"name": "types", "crd_install": {"definition": [crd(group), obj("v1", "Namespace", name)]}},
        {
            "name": "use",
            "needs": ["types"],
            "operator_deploy": {
                "name": name,
                "namespace": name,
                "definition": [obj(f"{group}/v1", "Widget", "w"), config_map("c")],
            },
        },
    ]
    with cluster.no_writes():
        predicted = cluster.run("operator_stack", items=items, check=True).ok()
    assert predicted.warned == ""
    assert predicted.done == cluster.run("operator_stack", items=items).ok().done


def test_an_interrupt_ends_the_module_and_all_its_threads(cluster, name, tmp_path):
    items = [app(f"a{n}", name, delay=600) for n in range(3)]
    running = cluster.spawn("operator_stack", items=items)
    eventually(lambda: len(cluster.all("pods", name)) == 3)
    running.process.send_signal(signal.SIGTERM)
    assert len(running.result().failed_with("Interrupted").changes) == 7

    command = [runner.BIN / "ansible-playbook", runner.write_playbook(tmp_path, [task("operator_stack", items=items)])]
    env = runner.environment(**cluster.env, PYTHONUNBUFFERED=1)
    with psutil.Popen(
        command,
        env=env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    ) as playbook:
        assert any(b"pods ready" in line for line in playbook.stdout), "progress is live"
        family = playbook.children(recursive=True)
        playbook.send_signal(signal.SIGINT)
        try:
            playbook.wait(60)
        except psutil.TimeoutExpired:
            playbook.kill()  # Leaving the block would wait for it without end.
            raise
    eventually(lambda: not any(each.is_running() and each.status() != psutil.STATUS_ZOMBIE for each in family), 30)


@pytest.mark.long
def test_an_operator_is_removed_after_the_one_that_requires_it_at_any_parallelism(shop, cluster, name):
    library = f"{name}-lib"
    shop.offer(requires={library: ">=1.0.0"}, also=[shop.describe(package=library)])
    shop.operator().ok()
    both = [operator(shop, library, wait_timeout=30), operator(shop, shop.package, wait_timeout=30)]

    backwards = [{**both[0], "needs": [shop.package]}, both[1]]
    with cluster.no_writes():
        cluster.run("operator_stack", items=backwards, state="absent").failed_with("StillNeeded", library, "`needs`")

    removed = cluster.run("operator_stack", items=both, state="absent", parallelism=1).ok()
    assert removed.row(shop.package).started < removed.row(library).started
    assert shop.running() == {}


def test_objects_whose_namespace_is_still_unknown_do_not_conflict(cluster, name):
    items = [
        {"name": each, "olm_operator": {"name": name + each, "resources": [{"definition": secret("login", a=each)}]}}
        for each in "ab"
    ]

    result = cluster.run("operator_stack", items=items, check=True)

    assert result.get("reason") != "ConflictingItems"
    assert [row["name"] for row in result.report] == ["a", "b"]
