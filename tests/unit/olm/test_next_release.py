"""What the next OpenShift's catalog has of an operator, and what has to happen before and after the upgrade."""

import random
from dataclasses import replace
from itertools import pairwise

import pytest

from plugins.module_utils._core.preview import Preview
from plugins.module_utils._olm.catalogs.file_catalog import FileCatalog
from plugins.module_utils._olm.catalogs.packages import Bundle
from plugins.module_utils._olm.planning.compatibility import add_openshift_notes
from plugins.module_utils._olm.planning.contents import Contents, RouteContents
from plugins.module_utils._olm.planning.next_release import Crossing, NextCatalog, add_crossing, image_for
from plugins.module_utils._olm.resolver.graphs import V0Graph, V1Graph
from plugins.module_utils._olm.resolver.routes import Route, Wanted
from plugins.plugin_utils.reports import cluster_page, fleet_page, markdown, order_of_work, terminal
from plugins.plugin_utils.reports.run import run_of
from tests.support.file_catalogs import csv_name, graph_of, package
from tests.support.generators import upgrade_graph

NOW = {"stable": ["1.0.0", "1.1.0", "1.2.0", "1.3.0"], "fast": ["1.1.0", "2.0.0", "2.1.0"]}


def graph(channels, limited=()):
    catalog, limit = FileCatalog(None), [{"type": "olm.maxOpenShiftVersion", "value": "4.20"}]
    for blob in package("shop", channels, properties=dict.fromkeys(limited, limit)) if channels else ():
        catalog.add(blob)
    return catalog.package("shop")


def crossing(version, following, now=NOW, olm=V0Graph, limited=(), **more):
    present = graph(now, limited)
    start = Contents.in_catalog(present.bundles[csv_name(version)])
    route = replace(RouteContents(Route(Wanted("shop")), olm, start, channels=["stable"], graph=present), **more)
    return Crossing(route, start, "4.22", None if following is None else NextCatalog("next", graph(following)))


def plan_of(found):
    preview = Preview()
    add_crossing(preview, found)
    return preview.as_result()


def after(version, replaces):
    return {"version": version, "replaces": replaces}


@pytest.mark.parametrize(
    ("running", "following", "has", "before", "later", "words"),
    [
        ("1.3.0", NOW, "package channel version", None, None, "as its newest version."),
        ("1.1.0", NOW, "package channel version edge", None, ("1.3.0", None), "and an upgrade leads on"),
        ("1.3.0", {"stable": [after("1.4.0", "1.3.0")]}, "package channel edge", None, ("1.4.0", None), "does not"),
    ],
)
@pytest.mark.parametrize("olm", [V0Graph, V1Graph])
def test_an_operator_that_can_go_on_gets_a_notice(olm, running, following, has, before, later, words):
    plan = plan_of(crossing(running, following, olm=olm))
    assert (plan["blockers"], summed_up(plan)) == ([], (has, before, later))
    assert words in plan["notices"][0]


@pytest.mark.parametrize(
    ("running", "following", "has", "before", "later", "words"),
    [
        (
            "1.0.0",
            {"stable": [after("1.3.0", "1.2.0"), "1.4.0"]},
            "package channel",
            ("1.2.0", None),
            ("1.4.0", None),
            "no upgrade leads on from it. It has 1.4.0 and 1.3.0. The lowest version to reach first is 1.2.0.",
        ),
        ("1.0.0", {"stable": ["1.3.0"]}, "package channel", ("1.3.0", None), None, "reach first is 1.3.0."),
        ("1.0.0", {"stable": ["3.0.0"]}, "package channel", None, None, "There is no version that it can reach"),
        ("1.3.0", {"stable": ["1.0.0", "1.1.0"]}, "package channel", None, None, "There is no version"),
        ("1.1.0", {"fast": ["2.1.0"]}, "package", ("2.1.0", "fast"), None, "first is 2.1.0, in channel fast."),
        ("1.1.0", {"fast": NOW["fast"]}, "package", ("1.1.0", "fast"), ("2.1.0", None), "Switch to channel fast first"),
        (
            "1.2.0",
            {"v3": [after("3.0.0", "1.3.0")]},
            "package",
            ("1.3.0", None),
            ("3.0.0", "v3"),
            "no channel stable. Its channel is v3. The lowest version to reach first is 1.3.0. Switch to channel v3 a",
        ),
        ("1.0.0", {}, "", None, None, "has no package shop"),
    ],
)
@pytest.mark.parametrize("olm", [V0Graph, V1Graph])
def test_an_operator_that_would_be_stranded_is_a_blocker(olm, running, following, has, before, later, words):
    plan = plan_of(crossing(running, following, olm=olm))
    assert summed_up(plan) == (has, before, later)
    assert words in plan["blockers"][0]
    assert plan["next_openshift"][0]["has_way"] == bool(before or later)


def summed_up(plan):
    (entry,) = plan["next_openshift"]
    has = " ".join(name for name in ("package", "channel", "version", "edge") if entry[f"has_{name}"])
    return has, *(entry[key] and tuple(entry[key].values()) for key in ("before", "after"))


@pytest.mark.parametrize(("olm", "lowest"), [(V0Graph, "1.2.0"), (V1Graph, "1.1.0")])
def test_the_version_to_reach_first_is_one_that_this_olm_stops_at(olm, lowest):
    now = {"stable": ["1.0.0", "1.1.0", {"version": "1.2.0", "skip_range": "<1.2.0"}]}
    found = crossing("1.0.0", {"stable": [after("1.1.0", ""), "1.2.0"]}, now, olm)
    assert found.way.first.bundle.version == lowest


@pytest.mark.parametrize("following", [None, NOW])
def test_the_version_to_reach_first_allows_the_next_openshift(following):
    (entry,) = plan_of(crossing("1.0.0", following, limited=["1.0.0", "1.1.0"]))["next_openshift"]
    assert entry["before"] == {"version": "1.2.0", "channel": None}
    assert entry["has_package"] is (None if following is None else True)


def test_an_operator_that_is_yet_to_be_installed_needs_no_edge_to_its_first_version():
    now, following = {"stable": ["1.0.0", after("2.0.0", "")]}, {"stable": ["2.0.0"]}
    assert crossing("1.0.0", following, now).way is None
    assert crossing("1.0.0", following, now, running=None).way.first.bundle.version == "2.0.0"


@pytest.mark.parametrize(("olm", "lowest"), [(V0Graph, None), (V1Graph, "1.2.0")])
def test_no_version_is_named_that_the_clusters_kubernetes_rules_out(olm, lowest):
    limited = {"properties": {"olm.maxOpenShiftVersion": "4.20"}}
    too_new = {"version": "1.1.0", "spec": {"minKubeVersion": "1.35.0"}, **limited}
    present, preview = graph_of({"version": "1.0.0", **limited}, too_new, "1.2.0"), Preview()
    start = Contents.in_catalog(present.bundles[csv_name("1.0.0")])
    route = RouteContents(Route(Wanted("shop")), olm, start, channels=["stable"], graph=present)
    way = Crossing(route, start, "4.22", None, "v1.33.2").way
    add_openshift_notes(preview, route, "4.22", "v1.33.2")
    assert (way and way.first.bundle.version) == lowest
    assert ("does not is 1.2.0" in preview.as_result()["blockers"][0]) == bool(lowest)


def test_an_operator_that_names_no_channel_goes_on_in_any():
    assert not crossing("1.3.0", {"v3": [after("3.0.0", "1.3.0")]}, names_channel=False).is_stranded


def test_without_the_present_graph_no_version_is_ruled_out():
    (blocker,) = plan_of(crossing("1.0.0", {"stable": ["1.3.0"]}, graph=None))["blockers"]
    assert blocker.endswith("Give its present catalog in `catalog_src` to see which version to reach first.")


@pytest.mark.parametrize(("following", "has_way"), [({"stable": ["1.3.0"]}, None), (None, None), ({}, False)])
def test_an_unread_catalog_is_no_reason_to_remove_an_operator(following, has_way):
    plan = plan_of(crossing("1.0.0", following, limited=["1.0.0"], graph=None))
    run = run_of({"report": [{"name": "shop", "status": "ok", "plan": plan}]}, "a", "planned")
    (_title, (step,)), _after = order_of_work.stages(replace(run, next_openshift="4.22"))
    assert plan["next_openshift"][0]["has_way"] is has_way
    assert ("Remove" in step, "Make its present catalog readable" in step) == (has_way is False, has_way is None)


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.parametrize("olm", [V0Graph, V1Graph])
def test_the_order_of_work_leads_to_the_next_catalogs_head_and_asks_for_no_more_than_that_takes(olm, seed):
    rng = random.Random(seed)
    versions = upgrade_graph(rng, 9)
    edges = [{"replaces": before["version"], **each} for before, each in pairwise(versions)]
    now, following = [versions[0], *edges[: rng.randrange(3, 7)]], edges[rng.randrange(1, 7) :]
    found = crossing(rng.choice(now)["version"], {"stable": following}, {"stable": now}, olm)
    present, later = olm(found.route.graph, ["stable"]), olm(found.catalog.graph, ["stable"])
    head = later.package.head("stable")
    fit = [
        b for b in (found.start.bundle, *present.reachable(found.start.bundle)) if later.path_to(b, head) is not None
    ]
    if not fit:
        assert found.way is None
        return
    lowest = fit[0] if fit[0] == found.start.bundle else min(fit, key=lambda each: each.version)
    assert found.way.first.bundle == lowest
    assert (found.afterwards or found.way.first).bundle == head


@pytest.mark.parametrize(
    ("image", "openshift", "expected"),
    [
        ("example.com/index:v4.20", "4.22", "example.com/index:v4.22"),
        ("example.com:5000/4.20/index:4.9-arm64", "4.10.3", "example.com:5000/4.20/index:4.10-arm64"),
        ("example.com/index:v4.22@sha256:abc", "5.0", "example.com/index:v5.0"),
        ("example.com/index:latest", "4.22", ""),
        ("example.com/index:v1.2", "4.22", ""),
        ("example.com/index:v4.20.1", "4.22", ""),
        ("example.com/index:v4.19-v4.21", "4.22", ""),
        ("example.com:4.20/index", "4.22", ""),
        ("example.com/index@sha256:4", "4.22", ""),
    ],
)
def test_only_a_release_in_the_tag_is_swapped(image, openshift, expected):
    assert image_for(image, openshift) == expected


def test_every_form_of_a_plan_ends_with_the_order_of_work():
    planned = crossing("1.2.0", NOW, running=Contents(Bundle(csv_name("1.0.0"), "1.0.0")))
    plans = {
        "shop": plan_of(crossing("1.0.0", {"v3": [after("3.0.0", "1.3.0")]})),
        "<b>": plan_of(planned),
        "gone": plan_of(crossing("1.0.0", {})),
    }
    rows = [{"name": name, "status": "ok", "plan": plan} for name, plan in plans.items()]
    unknown = {"code": "NextOpenShift", "msg": "It is unknown."}
    rows.append({"name": "blind", "status": "ok", "not_checked": [unknown], "plan": Preview().as_result()})
    run = replace(run_of({"report": rows}, "a", "planned"), next_openshift="4.22")
    assert terminal.text(run, []).endswith(
        """
Order of work for OpenShift 4.22
  Before the cluster's upgrade:
    - shop: upgrade from 1.0.0 to 1.3.0.
    - shop (<b>): carry out this plan, from 1.0.0 to 1.2.0.
    - shop (gone): no known version gets it across. Remove or replace it, or wait for a new release of it.
    - Find out what could not be checked of blind.
  After the cluster's upgrade:
    - shop: switch to channel v3 and upgrade from 1.3.0 to 3.0.0.
    - shop (<b>): upgrade from 1.2.0 to 1.3.0."""
    )
    for page in (
        markdown.cluster_page(run),
        cluster_page.page(run),
        markdown.fleet_page([run]),
        fleet_page.page([run]),
    ):
        assert "shop (&lt;b&gt;): upgrade from 1.2.0 to 1.3.0." in page.partition("After the cluster")[2]
    assert order_of_work.stages(replace(run, next_openshift="")) == []
