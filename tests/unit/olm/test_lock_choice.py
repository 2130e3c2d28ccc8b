"""Which versions of an operator's dependencies go into the lock file."""

import pytest

from plugins.module_utils._core.available import Available
from plugins.module_utils._olm.catalogs.file_catalog import FileCatalog
from plugins.module_utils._olm.options import OperatorOptions
from plugins.module_utils._olm.planning.contents import Contents
from plugins.module_utils._olm.planning.dependencies import Namespace
from plugins.module_utils._olm.planning.lock_choice import best_first, choose_dependencies
from plugins.module_utils._olm.planning.v0_route import Situation, route_of, staying
from tests.support.file_catalogs import package, requires

BASE = package(
    "base", {"stable": ["1.0.0", "1.1.0", "2.0.0", "2.1.0"]}, properties={"1.1.0": [requires("store", "<2.0.0")]}
)
STORE = package("store", {"stable": ["1.0.0", "1.5.0", "2.0.0"]})


def chosen(needs, installed, locked, moving):
    catalog = FileCatalog(None)
    for blob in (
        *package("shop", {"stable": ["1.0.0"]}, properties={"1.0.0": [requires("base", needs)]}),
        *BASE,
        *STORE,
    ):
        catalog.add(blob)
    running = {
        name: Contents.in_catalog(catalog.package(name).bundles[f"{name}.v{v}"]) for name, v in installed.items()
    }

    def situation(name):
        return Situation(OperatorOptions(name=name), running=running.get(name)), {"catalog": catalog.package(name)}

    namespace = Namespace(running, (), lambda name: staying(*situation(name)), lambda _source: [("catalog", catalog)])
    routes = choose_dependencies(route_of(*situation("shop")), namespace, locked, moving.__contains__, "1.34.0")
    return routes and {name: route.final.version for name, route in routes.items()}


@pytest.mark.parametrize(
    ("needs", "installed", "locked", "moving", "expected"),
    [
        (">=1.0.0", {}, {}, [], {"base": "2.1.0"}),
        (">=1.0.0", {"base": "1.0.0"}, {}, [], {"base": "1.0.0"}),
        (">=1.0.0", {}, {"base": "1.0.0"}, [], {"base": "1.0.0"}),
        # The locked version has a dependency that the newest has not.
        (">=1.0.0", {}, {"base": "1.1.0", "store": "1.0.0"}, [], {"base": "1.1.0", "store": "1.0.0"}),
        (">=1.0.0", {}, {"base": "1.1.0", "store": "1.0.0"}, ["store"], {"base": "1.1.0", "store": "1.5.0"}),
        (">=1.0.0", {}, {"base": "1.1.0", "store": "1.0.0"}, ["base"], {"base": "2.1.0"}),
        ("<2.0.0", {"base": "1.0.0"}, {"base": "1.0.0"}, ["base"], {"base": "1.1.0", "store": "1.5.0"}),
        (">=2.0.0", {"base": "1.0.0"}, {"base": "1.0.0"}, [], {"base": "2.0.0"}),
        (">=3.0.0", {}, {"base": "1.0.0"}, [], None),
    ],
)
def test_a_dependency_moves_only_if_it_is_named_or_has_to(needs, installed, locked, moving, expected):
    assert chosen(needs, installed, locked, moving) == expected


def test_an_update_goes_forward_to_what_is_known_to_be_reachable_and_rather_not_deprecated():
    available = [
        Available("1.0.0"),
        Available("1.9.0"),
        Available("1.10.0"),
        Available("2.0.0", deprecated=True),
        Available("3.0.0", reachable=None),
        Available("4.0.0", reachable=False),
    ]
    assert [each.version for each in best_first(available, "1.9.0")] == ["1.10.0", "1.9.0", "2.0.0"]


BUILDS = {  # The version, release and channel of each bundle.
    "first": ("1.0.0", "", "stable"),
    "tenth": ("1.0.0", "10", "stable"),
    "second": ("1.0.0", "2", "stable"),
    "preview": ("1.0.0", "11", "fast"),
    "next": ("2.0.0", "", "fast"),
}


@pytest.mark.parametrize(
    ("version", "channels", "csv", "expected"),
    [
        ("1.0.0", ["stable"], "", "tenth"),
        ("1.0.0", ["stable", "fast"], "", "preview"),
        ("1.0.0", ["gone"], "", "preview"),
        ("1.0.0", ["stable"], "second", "second"),
        ("2.0.0", ["stable"], "", "next"),
        ("2.0.0", ["fast"], "second", None),
        ("3.0.0", ["stable"], "", None),
    ],
)
def test_a_pin_gets_the_latest_release_of_its_version_and_rather_one_in_its_channel(version, channels, csv, expected):
    catalog = FileCatalog(None)
    catalog.add({"schema": "olm.package", "name": "shop", "defaultChannel": "stable"})
    for name, (own, release, _channel) in BUILDS.items():
        properties = [{"type": "olm.package", "value": {"packageName": "shop", "version": own, "release": release}}]
        catalog.add({"schema": "olm.bundle", "package": "shop", "name": name, "properties": properties})
    for channel in ("stable", "fast"):
        entries = [{"name": name} for name, build in BUILDS.items() if build[2] == channel]
        catalog.add({"schema": "olm.channel", "package": "shop", "name": channel, "entries": entries})
    found = catalog.package("shop").pinned(version, channels, csv)
    assert (found and found.name) == expected
