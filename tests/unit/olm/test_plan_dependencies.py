"""Which dependencies a plan expects OLM v0 to use, install or upgrade, and which image it reads a catalog from."""

import pytest

from plugins.module_utils._base.kinds import CATALOG
from plugins.module_utils._olm.catalogs.file_catalog import FileCatalog
from plugins.module_utils._olm.options import OperatorOptions
from plugins.module_utils._olm.planning.contents import Contents
from plugins.module_utils._olm.planning.dependencies import Namespace, resolve_dependencies
from plugins.module_utils._olm.planning.served import ServedCatalog, image_id
from plugins.module_utils._olm.planning.v0_route import Situation, route_of, staying
from tests.support.file_catalogs import package, requires

QUEUE = {"group": "example.com", "version": "v1", "kind": "Queue"}
HAS_QUEUE, NEEDS_QUEUE = {"type": "olm.gvk", "value": QUEUE}, {"type": "olm.gvk.required", "value": QUEUE}
DIGEST = "sha256:" + "1" * 64
CEL = {"type": "olm.constraint", "value": {"cel": {"rule": "true"}}}
BASE = package(
    "base",
    {"stable": ["1.0.0", "1.1.0", "2.0.0"], "beta": ["3.0.0"], "alpha": ["2.5.0"]},
    properties={"1.0.0": [HAS_QUEUE], "2.0.0": [requires("store", ">=1.0.0")]},
)
STORE = package("store", {"stable": ["1.0.0"]}, properties={"1.0.0": [HAS_QUEUE, requires("base", ">=1.0.0")]})


def resolved(needs, installed=None, declared=None, running="1.0.0"):
    """For shop on its way to 3.0.0. `needs` has each version's properties, and `declared` each item's pin."""
    catalog, installed, declared = FileCatalog(None), installed or {}, declared or {}
    for blob in (*package("shop", {"stable": ["1.0.0", "2.0.0", "3.0.0"]}, properties=needs), *BASE, *STORE):
        catalog.add(blob)

    def contents(name, version):
        return Contents.in_catalog(catalog.package(name).bundles[f"{name}.v{version}"]) if version else None

    def route(name, start, pin):
        situation = Situation(OperatorOptions(name=name, version=pin), running=contents(name, start))
        return (route_of if pin else staying)(situation, {"catalog": catalog.package(name)})

    namespace = Namespace(
        {name: contents(name, version) for name, version in installed.items()},
        declared,
        lambda name: route(name, installed.get(name), declared.get(name, "")),
        lambda _source: [("catalog", catalog)],
    )
    return resolve_dependencies(route("shop", running, "3.0.0"), namespace)


@pytest.mark.parametrize(
    ("needs", "installed", "brought", "final"),
    [
        ({}, {}, {}, {}),
        ({"3.0.0": [requires("base", "<2.0.0")]}, {}, {"base": {"1.1.0": "3.0.0"}}, {"base": "1.1.0"}),
        ({"3.0.0": [requires("base", ">2.0.0")]}, {}, {"base": {"2.5.0": "3.0.0"}}, {"base": "2.5.0"}),
        ({"2.0.0": [requires("base", "<2.0.0")]}, {}, {"base": {"1.1.0": "2.0.0"}}, {}),
        ({"3.0.0": [requires("base", "<2.0.0"), NEEDS_QUEUE]}, {}, {"base": {"1.0.0": "3.0.0"}}, {"base": "1.0.0"}),
        ({"3.0.0": [NEEDS_QUEUE, HAS_QUEUE]}, {}, {}, {}),
        ({"3.0.0": [NEEDS_QUEUE]}, {"base": "1.0.0"}, {"base": {}}, {"base": "1.0.0"}),
        (
            {"3.0.0": [requires("base", ">=2.0.0")]},
            {"base": "1.0.0"},
            {"base": {"1.1.0": "3.0.0", "2.0.0": "3.0.0"}, "store": {"1.0.0": "3.0.0"}},
            {"base": "2.0.0", "store": "1.0.0"},
        ),
        (
            {"2.0.0": [requires("base", "1.0.0")], "3.0.0": [requires("base", "1.1.0")]},
            {},
            {"base": {"1.0.0": "2.0.0", "1.1.0": "3.0.0"}},
            {"base": "1.1.0"},
        ),
    ],
)
def test_each_dependency_comes_with_the_first_hop_that_requires_it(needs, installed, brought, final):
    found = resolved(needs, installed)
    assert {name: each.brought_by for name, each in found.by_package.items()} == brought
    assert {name: found.by_package[name].route.final.version for name in found.final} == final
    assert not found.unmet


@pytest.mark.parametrize(
    ("need", "installed", "declared", "is_offered"),
    [
        (requires("other", ">=1.0.0"), {}, {}, False),
        (requires("base", ">=4.0.0"), {}, {}, False),
        (requires("base", "<1.1.0"), {"base": "1.1.0"}, {}, True),
        (requires("base", ">=2.0.0"), {}, {"base": "1.0.0"}, True),
        (CEL, {}, {}, True),
    ],
)
def test_a_requirement_that_is_not_met_leaves_the_dependencies_unknown(need, installed, declared, is_offered):
    found = resolved({"3.0.0": [need]}, installed, declared)
    assert (found.final, [(each.hop, each.is_offered) for each in found.unmet]) == (None, [("3.0.0", is_offered)])


def test_a_dependency_that_has_an_item_ends_at_that_items_pin():
    base = resolved({"3.0.0": [requires("base", ">=1.0.0")]}, declared={"base": "1.1.0"}).by_package["base"]
    assert (base.has_own_item, base.route.final.version) == (True, "1.1.0")


@pytest.mark.parametrize("installed", [{}, {"base": "1.0.0"}])
def test_the_last_version_has_to_fit_the_pin_of_a_dependency(installed):
    below = [requires("base", "<2.0.0")]
    found = resolved({"3.0.0": below}, installed, {"base": "2.0.0"})
    assert [(each.hop, each.pinned) for each in found.unmet] == [("3.0.0", "base at 2.0.0")]


def test_an_earlier_hop_may_require_a_version_that_the_dependency_leaves():
    needs = {"2.0.0": [requires("base", "<2.0.0")], "3.0.0": [NEEDS_QUEUE]}
    found = resolved(needs, {"base": "1.0.0"}, {"base": "2.0.0"})
    assert (found.unmet, found.final) == ([], ["base", "store"])


def test_an_operator_that_stays_gains_no_dependency():
    needs = {"3.0.0": [requires("base", ">=1.0.0")]}
    assert resolved(needs, {"base": "1.0.0"}, running="3.0.0").final == ["base"]
    assert resolved(needs, running="3.0.0") == ({}, None, ())


@pytest.mark.parametrize(
    "image",
    ["host:5000/a/index", "host:5000/a/index:v4.20", f"host:5000/a/index@{DIGEST}", f"host:5000/a/index:1@{DIGEST}"],
)
def test_the_served_digest_takes_the_place_of_the_tag(image):
    catalog = ServedCatalog(CATALOG.ref("main", "olm").new(spec={"image": image}))
    assert catalog.at("sha256:2") == "host:5000/a/index@sha256:2"


def test_with_extract_content_the_digest_is_that_of_the_init_container():
    pod = {
        "spec": {
            "containers": [{"name": "server", "image": "opm"}],
            "initContainers": [{"name": "copy", "image": "index"}],
        },
        "status": {
            "containerStatuses": [{"name": "server", "imageID": "opm@sha256:1"}],
            "initContainerStatuses": [{"name": "copy", "imageID": "index@sha256:2"}],
        },
    }
    assert [image_id(pod, image) for image in ("index", "opm", "other")] == ["index@sha256:2", "opm@sha256:1", ""]


@pytest.mark.parametrize(("name", "is_read"), [("base.v1.0.0", True), ("base.v2.0.0", False)])
def test_an_image_that_holds_another_bundle_is_not_used(name, is_read):
    csv = {"kind": "ClusterServiceVersion", "metadata": {"name": name}, "spec": {}}
    read = resolved({"3.0.0": [NEEDS_QUEUE]}).by_package["base"].route.final.with_image([csv])
    assert (read.csv == csv, "does not hold the CSV base.v1.0.0" in read.unread) == (is_read, not is_read)
