"""Which newer versions an operator has, and which of them it can reach."""

import random

import pytest

from plugins.module_utils._base.kinds import CATALOG
from plugins.module_utils._olm.catalogs.packages import Bundle
from plugins.module_utils._olm.planning.available import available_versions, newer_versions
from plugins.module_utils._olm.planning.contents import Contents, RouteContents
from plugins.module_utils._olm.resolver.graphs import V0Graph, V1Graph
from plugins.module_utils._olm.resolver.routes import Current, FollowedChannels, Route, VersionPolicy, Wanted, resolve
from tests.support.file_catalogs import csv_name, graph_of

SKIPPING = (
    "1.0.0",
    "1.1.0",
    {"version": "1.2.0", "replaces": "1.0.0", "skips": ["1.1.0"]},
    {"version": "2.0.0", "channel": "fast", "replaces": "1.2.0"},
    {"version": "3.0.0", "channel": "next", "replaces": "", "skip_range": ">=1.0.0 <3.0.0"},
)


def bundle(version):
    return Bundle(csv_name(version), version)


def standing(graph, running, olm=V0Graph, has_graph=True):
    return RouteContents(
        Route(Wanted("shop")),
        olm,
        Contents(bundle(running)) if running else None,
        offered=graph.as_catalog_package(CATALOG.ref("catalog")),
        channels=["stable"],
        graph=graph if has_graph else None,
    )


def listed(newer):
    return [(each.version, each.channel, each.reachable) for each in newer.available]


@pytest.mark.parametrize(("olm", "reaches_skipped"), [(V0Graph, False), (V1Graph, True)])
def test_newer_versions_of_all_channels_come_newest_first(olm, reaches_skipped):
    assert listed(newer_versions(standing(graph_of(*SKIPPING), "1.0.0", olm))) == [
        ("3.0.0", "next", True),
        ("2.0.0", "fast", False),
        ("1.2.0", "stable", True),
        ("1.1.0", "stable", reaches_skipped),
    ]


def test_without_the_graph_only_a_pending_hop_tells_what_can_be_reached():
    graph = graph_of("1.0.0", "1.1.0", "1.2.0", "1.3.0")
    route = standing(graph, "1.0.0", has_graph=False)
    assert [each.reachable for each in newer_versions(route).available] == [None, None, None]
    assert [each.reachable for each in newer_versions(route, pending=bundle("1.2.0")).available] == [None, True, False]


@pytest.mark.parametrize(("pin", "expected"), [("", ["3.0.0", "2.0.0"]), ("1.1.0", ["3.0.0", "2.0.0", "1.2.0"])])
def test_a_first_install_can_start_at_any_version_beyond_its_pin_or_head(pin, expected):
    newer = newer_versions(standing(graph_of(*SKIPPING), None), pin)
    assert [(each.version, each.reachable) for each in newer.available] == [(each, True) for each in expected]


@pytest.mark.parametrize(("olm", "expected"), [(V0Graph, [False, False, True]), (V1Graph, [True, True, True])])
def test_on_olm_v0_the_way_ends_before_a_hop_that_needs_a_newer_kubernetes(olm, expected):
    graph = graph_of("1.0.0", "1.1.0", {"version": "1.2.0", "spec": {"minKubeVersion": "1.31.0"}}, "1.3.0")
    newer = newer_versions(standing(graph, "1.0.0", olm), kubernetes="v1.30.4-gke.1")
    assert [each.reachable for each in newer.available] == expected


def test_a_version_is_deprecated_by_itself_or_with_its_channel_or_package():
    graph = graph_of(*SKIPPING)
    graph.deprecations.update({("olm.bundle", csv_name(each)): "Leaks." for each in ("1.0.0", "1.1.0")})
    graph.deprecations["olm.channel", "fast"] = "Use next."
    newer = newer_versions(standing(graph, "1.0.0"))
    assert [each.version for each in newer.available if each.deprecated] == ["2.0.0", "1.1.0"]
    assert newer.deprecations == ["shop.v1.0.0 is deprecated: Leaks."]
    graph.deprecations["olm.package", ""] = "Gone."
    assert all(each.deprecated for each in newer_versions(standing(graph, "1.0.0")).available)


@pytest.mark.parametrize("olm", [V0Graph, V1Graph])
@pytest.mark.parametrize("seed", range(40))
def test_a_version_is_reachable_exactly_if_the_resolver_accepts_it_as_a_pin(olm, seed):
    rng, versions, entries = random.Random(seed), [f"1.{minor}.0" for minor in range(8)], []
    for index, version in enumerate(versions):
        older = versions[:index]
        entry = {"version": version, "channel": rng.choice(["stable", "stable", "fast"]) if index else "stable"}
        entry["skips"] = rng.sample(older, min(index, rng.choice([0, 0, 1])))
        entry["skip_range"] = f">={rng.choice(older)} <{version}" if older and rng.random() < 0.3 else None
        same_channel = [each["version"] for each in entries if each["channel"] == entry["channel"]]
        entries.append({**entry, "replaces": (same_channel or older or [""])[-1]})
    graph = graph_of(*entries)
    for running in versions:
        route = standing(graph, running, olm)
        for each in available_versions(route):
            wanted = Wanted("shop", VersionPolicy.PINNED, bundle(each.version))
            channels = FollowedChannels(route.offered.channels[each.channel])
            resolved = resolve(wanted, Current(bundle(running)), channels, olm(graph, [each.channel]))
            assert each.reachable == (resolved.refusal is None), (running, each)
