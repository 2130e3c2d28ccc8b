"""Which bundles the sweep takes from a checkout, and which it keeps away from the sandbox."""

import pytest

from sandbox import bundles, samples
from sandbox.sweep.checkout import Checkout, UnfitError
from tests.support.objects import crd, obj, with_spec

CONVERSION = {"strategy": "Webhook", "webhook": {"clientConfig": {"url": "https://convert.example.com"}}}


def package(name, *versions, **shared):
    return {"package": name, "versions": [{"version": each} for each in versions], **shared}


def checkout(folder, *packages):
    samples.generate(packages, folder / "operators")
    return Checkout(folder)


def test_the_two_newest_versions_are_served_with_a_dependency_that_is_in_range(tmp_path):
    app = package("app", "1.2.0", "1.9.0", "1.10.0", requires={"base": "<2.0.0"})
    selection = checkout(tmp_path, app, package("base", "1.0.0", "1.5.0", "2.0.0")).select("app")
    selection.write(tmp_path / "served")
    channels = [entry for entry in bundles.render(tmp_path / "served") if entry["schema"] == "olm.channel"]
    assert {channel["package"]: channel["entries"] for channel in channels} == {
        "app": [{"name": "app.v1.9.0"}, {"name": "app.v1.10.0", "replaces": "app.v1.9.0"}],
        "base": [{"name": "base.v1.5.0"}],
    }


@pytest.mark.parametrize("examples", ["[]", "no JSON", '[{"apiVersion": "other.example.com/v1", "kind": "Widget"}, 1]'])
def test_a_package_without_an_example_of_its_own_kinds_is_passed_over(tmp_path, examples):
    found = checkout(tmp_path, package("app", "1.0.0", "1.1.0", annotations={"alm-examples": examples}))
    with pytest.raises(UnfitError, match="no example"):
        found.select("app")


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"api_service": True}, "APIService"),
        ({"objects": [with_spec(crd("example.com"), conversion=CONVERSION)]}, "might dial"),
        ({"objects": [obj("v1", "Service", "far", spec={"type": "ExternalName"})]}, "might dial"),
        ({"objects": [crd("operators.coreos.com")]}, "OLM itself"),
    ],
)
def test_a_bundle_that_would_break_the_sandbox_or_leave_loopback_is_passed_over(tmp_path, fields, words):
    app = package("app", "1.0.0", "1.1.0", requires={"base": ">=1.0.0"})
    found = checkout(tmp_path, app, package("base", "1.0.0", "1.1.0", **fields))
    for name in ("base", "app"):
        with pytest.raises(UnfitError, match=words):
            found.select(name)
