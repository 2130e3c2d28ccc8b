import random

import pytest
import yaml

from plugins.module_utils._base.errors import BringupError
from plugins.module_utils._olm.catalogs.catalog_files import read_catalogs
from plugins.module_utils._olm.mirror.mirror_list import mirror_list
from plugins.module_utils._olm.mirror.options import MirrorOptions
from plugins.module_utils._olm.mirror.version_filter import VersionRange, filtered
from plugins.module_utils._olm.options import CatalogOptions, OperatorOptions
from plugins.module_utils._olm.resolver.graphs import V0Graph
from tests.support.file_catalogs import package, requires, write_catalog

IMAGE = "registry.example.com/index:1"
CHAIN = ["1.0.0", "1.1.0", "1.2.0", "1.3.0"]
API = {"group": "example.com", "version": "v1", "kind": "Queue"}
APP = package("app", {"stable": CHAIN, "4.10": ["1.3.0", "2.0.0"]})


def listed(sources, operators, catalogs=({"name": "main", "image": IMAGE},), **settings):
    options = MirrorOptions(bringup_catalog_src=sources, **{f"bringup_mirror_{k}": v for k, v in settings.items()})
    return mirror_list(options, [OperatorOptions(**o) for o in operators], [CatalogOptions(**c) for c in catalogs])


def catalogs_in(result):
    return {each["catalog"]: each["packages"] for each in yaml.safe_load(result.text)["mirror"]["operators"]}


def ranges(result):
    return {
        f"{each['name']}/{channel['name']}": (channel.get("minVersion", ""), channel.get("maxVersion", ""))
        for packages in catalogs_in(result).values()
        for each in packages
        for channel in each["channels"]
    }


@pytest.fixture
def mirror(tmp_path):
    def run(packages, *operators, **settings):
        named = [{"name": "app", **each} for each in operators]
        return listed([write_catalog(tmp_path / "catalog.json", *packages)], named, **settings)

    return run


@pytest.mark.parametrize(
    ("operators", "settings", "expected"),
    [
        ([{"version": "1.2.0"}], {}, ("1.0.0", "1.2.0")),
        ([{"starting_csv": "app.v1.2.0"}], {}, ("1.0.0", "1.2.0")),
        ([{"version": "v1.2.0"}], {"upgrades": False}, ("1.2.0", "1.2.0")),
        ([{"version": "1.3.0"}], {"from": {"app": ["1.2.0", "1.1.0"]}}, ("1.1.0", "1.3.0")),
        ([{"version": "1.1.0"}], {"from": {"app": ["1.2.0"]}}, ("1.1.0", "1.2.0")),
        ([{"version": "1.1.0"}, {"version": "1.3.0"}], {"upgrades": False}, ("1.1.0", "1.3.0")),
        ([{}], {}, ("", "")),
        ([{}], {"from": {"app": ["1.1.0"]}}, ("1.1.0", "")),
        ([{"starting_csv": "app.v1.1.0", "approval": "Automatic"}], {}, ("1.1.0", "")),
        ([{}, {"version": "1.0.0", "state": "absent"}], {}, ("", "")),
    ],
)
def test_the_range_has_what_clusters_run_and_every_hop(mirror, operators, settings, expected):
    assert ranges(mirror([APP], *operators, **settings)) == {"app/stable": expected}


@pytest.mark.parametrize(
    ("versions", "pin", "installed", "expected"),
    [
        # In the whole catalog OLM would pass the pin by, but the mirror lacks the version that skips it.
        ([*CHAIN, {"version": "2.0.0", "skip_range": "<2.0.0"}], "1.2.0", "1.0.0", ("1.0.0", "1.2.0")),
        ([{"version": "1.1.0", "replaces": "1.0.0"}, "1.2.0"], "1.2.0", "1.0.0", ("1.1.0", "1.2.0")),
        (["1.1.0", {"version": "1.2.0", "skip_range": "<1.2.0"}], "1.2.0", "0.9.0", ("1.2.0", "1.2.0")),
        (["4.19.0", "4.20.0-2026"], "4.20.0-2026", "4.19.0", ("4.19.0-0", "4.20.0-2026")),
        (["1.0.0+1", "1.0.0+2"], "1.0.0+2", "1.0.0+2", ("1.0.0", "1.0.0+0")),
    ],
)
def test_unusual_edges_and_versions(mirror, versions, pin, installed, expected):
    result = mirror([package("app", {"stable": versions})], {"version": pin}, **{"from": {"app": [installed]}})
    assert ranges(result) == {"app/stable": expected}


@pytest.mark.parametrize(("channels", "default"), [(["4.10"], "4.10"), (["4.10", "stable"], "stable")])
def test_the_default_channel_is_one_that_is_mirrored(mirror, channels, default):
    (entry,) = catalogs_in(mirror([APP], *({"channel": channel} for channel in channels)))[IMAGE]
    assert entry == {"name": "app", "defaultChannel": default, "channels": [{"name": name} for name in channels]}


def test_each_hop_gets_its_dependencies_and_they_get_theirs(mirror):
    needs = {"1.0.0": [requires("db", "<1.1.0")], "1.1.0": [requires("db", ">=1.1.0 <1.3.0")]}
    packages = [
        package("app", {"stable": CHAIN}, properties={**needs, "1.2.0": [requires("unused", ">0.0.0")]}),
        package(
            "db", {"alpha": CHAIN, "stable": CHAIN}, "stable", {"1.2.0": [{"type": "olm.gvk.required", "value": API}]}
        ),
        package("queue", {"stable": CHAIN}, properties={"1.1.0": [{"type": "olm.gvk", "value": API}]}),
        package("unused", {"stable": CHAIN}),
    ]
    assert ranges(mirror(packages, {"version": "1.1.0"})) == {
        "app/stable": ("1.0.0", "1.1.0"),
        "db/stable": ("1.0.0", "1.2.0"),
        "queue/stable": ("1.1.0", "1.1.0"),
    }


def test_a_declared_operator_meets_a_dependency_with_its_own_pin(mirror):
    packages = [
        package("app", {"stable": ["1.0.0"]}, properties={"1.0.0": [requires("db", ">=1.0.0")]}),
        package("db", {"stable": CHAIN}, properties={"1.1.0": [requires("app", ">=1.0.0")]}),
    ]
    assert ranges(mirror(packages, {}, {"name": "db", "version": "1.1.0"}))["db/stable"] == ("1.0.0", "1.1.0")


def test_constraints_are_followed_and_a_cel_rule_is_named(mirror):
    def db(versions):
        return {"package": {"packageName": "db", "versionRange": versions}}

    compound = {"all": {"constraints": [db(">=1.0.0"), {"not": {"constraints": [db(">=1.2.0")]}}]}}
    constraints = [{"type": "olm.constraint", "value": value} for value in (compound, {"cel": {"rule": "true"}})]
    app = package("app", {"stable": ["1.0.0"]}, properties={"1.0.0": constraints})
    result = mirror([app, package("db", {"stable": CHAIN})], {})
    assert ranges(result)["db/stable"] == ("1.1.0", "1.1.0")
    assert "app.v1.0.0 needs what a CEL rule" in result.warnings[0]


@pytest.mark.parametrize(
    ("needed", "provider"),
    [
        ({"type": "olm.label.required", "value": {"label": "fast"}}, "cache"),
        ({"any": {"constraints": [{"package": requires("gone", "1.0.0")["value"]}, {"gvk": API}]}}, "queue"),
        ({"all": {"constraints": [{"not": {"constraints": [{"gvk": {"kind": "Other"}}]}}, {"gvk": API}]}}, "queue"),
        ({"not": {"constraints": [{"package": requires("app", "1.0.0")["value"]}]}}, "cache"),
    ],
)
def test_a_provider_is_found_for_each_form_of_requirement(mirror, needed, provider):
    own = {
        "app": needed if "type" in needed else {"type": "olm.constraint", "value": needed},
        "cache": {"type": "olm.label", "value": {"label": "fast"}},
        "queue": {"type": "olm.gvk", "value": API},
    }
    packages = [package(name, {"stable": ["1.0.0"]}, properties={"1.0.0": [each]}) for name, each in own.items()]
    assert set(ranges(mirror(packages, {}))) == {"app/stable", f"{provider}/stable"}


NEEDY = package("app", {"stable": CHAIN}, properties={"1.0.0": [requires("db", ">1.0.0")]})
TWO_HEADS = package("app", {"stable": ["1.0.0", {"version": "1.1.0", "replaces": None}]})


@pytest.mark.parametrize(
    ("blobs", "operator", "settings", "reason", "words"),
    [
        (APP, {"name": "ap"}, {}, "PackageNotFound", "Similar names: app"),
        (APP, {"channel": "fast"}, {}, "ChannelNotFound", "stable (the default)"),
        (APP, {"version": "2.0.0"}, {}, "VersionNotFound", "It is in 4.10"),
        (APP, {"version": "1.2.0"}, {"from": {"app": ["0.5.0"]}}, "NoUpgradePath", "from 0.5.0 to 1.2.0"),
        (APP, {"state": "absent"}, {}, "InvalidOptions", "no operator"),
        (NEEDY, {"version": "1.0.0"}, {}, "MissingDependency", "needs the package db >1.0.0"),
        (TWO_HEADS, {}, {}, "InvalidManifest", "no single head"),
    ],
)
def test_what_cannot_be_mirrored_is_refused(mirror, blobs, operator, settings, reason, words):
    with pytest.raises(BringupError) as caught:
        mirror([blobs], operator, **settings)
    assert (caught.value.reason.value, words in caught.value.message) == (reason, True), caught.value.message


def test_a_dependency_that_only_an_old_hop_lacks_is_a_warning(mirror):
    assert "app.v1.0.0 needs the package db" in mirror([NEEDY], {"version": "1.1.0"}).warnings[0]


def test_a_misspelt_package_in_the_settings_is_named(mirror):
    assert "`bringup_mirror_from` names ap," in mirror([APP], {}, **{"from": {"ap": ["1.0.0"]}}).warnings[0]


def test_each_file_stands_for_the_catalog_of_its_name(tmp_path):
    app = package("app", {"stable": ["1.0.0"]}, properties={"1.0.0": [requires("db", ">1.0.0")]})
    files = [
        write_catalog(tmp_path / "main.json", APP, package("db", {"stable": CHAIN})),
        write_catalog(tmp_path / "vendor.json", app),
    ]
    result = listed(files, [{"name": "app", "source": "vendor"}])
    names = {image: [each["name"] for each in packages] for image, packages in catalogs_in(result).items()}
    assert names == {"FILL-IN/vendor": ["app"], IMAGE: ["db"]}
    assert "bringup_mirror_catalogs: {vendor: IMAGE}" in result.warnings[0]
    with pytest.raises(BringupError, match="Choose one with `source`"):
        listed(files, [{"name": "app"}])


def test_two_catalogs_with_one_image_are_one_entry(tmp_path):
    operators = [{"name": "app", "source": "main"}, {"name": "app", "source": "other", "channel": "4.10"}]
    options = MirrorOptions(
        bringup_catalog_src=[write_catalog(tmp_path / "index.json", APP)],
        bringup_mirror_catalogs={"main": IMAGE, "other": IMAGE},
    )
    catalogs = [CatalogOptions(name="main", image="mirror.example.com/index:1")]
    result = mirror_list(options, [OperatorOptions(**each) for each in operators], catalogs)
    assert result.text.count("catalog:") == 1
    assert (list(catalogs_in(result)), list(ranges(result))) == ([IMAGE], ["app/stable", "app/4.10"])


SKIPPING = ["1.0.0", "1.1.0", {"version": "1.2.0", "replaces": "1.0.0", "skips": ["1.1.0"]}, "1.3.0-rc", "1.3.0"]


@pytest.mark.parametrize(
    ("minimum", "maximum", "kept"),
    [
        ("", "", ["1.3.0"]),
        ("1.1.0", "1.1.0", ["1.1.0"]),
        ("1.0.0", "1.1.0", ["1.0.0", "1.1.0", "1.2.0"]),
        ("1.2.0", "", ["1.2.0", "1.3.0-rc", "1.3.0"]),
        ("1.2.1", "", ["1.3.0"]),
        ("1.2.1-0", "", ["1.3.0-rc", "1.3.0"]),
    ],
)
def test_the_filter_keeps_what_oc_mirror_keeps(tmp_path, minimum, maximum, kept):
    ((_path, catalog),) = read_catalogs(write_catalog(tmp_path / "c.json", package("app", {"stable": SKIPPING})), None)
    mirrored = filtered(catalog.package("app"), "stable", VersionRange(minimum, maximum))
    assert [bundle.version for bundle in mirrored.bundles_in("stable")] == kept


def random_channel(rng):
    versions = [f"1.{minor}.0{rng.choice(['', '', '', '-rc'])}" for minor in range(rng.randint(2, 8))]
    entries = [{"version": version} for version in versions]
    for index, entry in enumerate(entries[2:], 2):
        if rng.random() < 0.25:
            entry.update(replaces=versions[index - 2], skips=[versions[index - 1]])
        if rng.random() < 0.25:
            entry["skip_range"] = f">={rng.choice(versions[:index])} <{entry['version']}"
    return entries


@pytest.mark.parametrize("seed", range(60))
def test_an_upgrade_that_the_catalog_allows_is_possible_in_the_mirror(tmp_path, seed):
    rng = random.Random(seed)
    file = write_catalog(tmp_path / "c.json", package("app", {"stable": random_channel(rng)}))
    graph = read_catalogs(file, None)[0][1].package("app")
    bundles = graph.bundles_in("stable")
    pin = rng.choice(bundles[1:])
    starts = [bundle for bundle in bundles if V0Graph(graph, ["stable"]).path_to(bundle, pin)]
    for known in ([], *([start] for start in starts)):
        installed = {"app": [start.version for start in known]} if known else {}
        result = listed([file], [{"name": "app", "version": pin.version}], **{"from": installed})
        mirrored = filtered(graph, "stable", VersionRange(*ranges(result)["app/stable"]))
        assert pin in mirrored.bundles_in("stable")
        assert all(V0Graph(mirrored, ["stable"]).path_to(start, pin) for start in known or starts)


def test_each_version_of_a_real_package_comes_with_its_hops_and_its_dependency(corpus):
    folder = corpus / "catalogs" / "community-v4.19"
    names = ("rabbitmq-cluster-operator", "rabbitmq-messaging-topology-operator")
    files = [str(folder / "rabbitmq-*" / "catalog.yaml")]
    graph = read_catalogs(files, names)[0][1].package(names[1])
    independent = ("1.12.1", "1.12.2", "1.13.0", "1.14.1", "1.14.2")
    for bundle in graph.bundles_in("stable"):
        found = ranges(listed(files, [{"name": names[1], "version": bundle.version}]))
        assert found[f"{names[1]}/stable"] == (graph.bundles_in("stable")[0].version, bundle.version)
        assert found.get(f"{names[0]}/stable") == (None if bundle.version in independent else ("2.22.3", "2.22.3"))


def test_a_package_is_not_listed_under_a_catalog_that_lacks_it(tmp_path):
    files = [
        write_catalog(tmp_path / "main.json", package("db", {"stable": CHAIN})),
        write_catalog(tmp_path / "vendor.json", APP),
    ]
    with pytest.raises(BringupError, match=r"the catalog main has no package app\. It is in vendor"):
        listed(files, [{"name": "app", "source": "main"}])


@pytest.mark.parametrize(("installed", "is_named"), [("v1.3.0", False), ("1.2.0", True), ("9.0.0", True)])
def test_a_running_version_that_is_not_mirrored_is_named(mirror, installed, is_named):
    app = package("app", {"old": CHAIN, "new": ["1.3.0", {"version": "2.0.0", "skip_range": "<2.0.0"}]})
    result = mirror([app], {"channel": "new", "version": "2.0.0"}, **{"from": {"app": [installed]}})
    assert [f"names {installed} of app" in warning for warning in result.warnings] == ([True] if is_named else [])
