import pytest
from ansible.errors import AnsibleFilterError

from plugins.plugin_utils.stack_items import olm_release, stack_items


def test_v1_has_its_own_release_and_inventory():
    options = olm_release({"api": "v1", "version": "v1.5.1", "catalog": False})
    release = "https://github.com/operator-framework/operator-controller/releases/download/v1.5.1"
    assert options["src"] == [f"{release}/operator-controller.yaml", f"{release}/default-catalogs.yaml"]
    assert options["exclude"] == [{"kind": "ClusterCatalog"}]
    assert (options["name"], options["namespace"]) == ("olm-v1", "olmv1-system")


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"version": "1.5.1"}, "no release of OLM v0"),
        ({"api": "v1", "version": "0.46.0"}, "no release of OLM v1"),
        ({"api": 1, "version": "1.5.1"}, "Give v0 or v1"),
        ({"api": ["v1"], "version": "1.5.1"}, "Give v0 or v1"),
    ],
)
def test_a_version_must_fit_the_api(settings, words):
    with pytest.raises(AnsibleFilterError, match=words):
        olm_release(settings)


def test_olm_can_wait_for_cert_manager():
    olm = {"api": "v1", "version": "1.5.1", "needs": "cert-manager"}
    items = stack_items({"olm": olm, "charts": ["cert-manager"], "operators": ["a"]})
    assert {item["name"]: item["needs"] for item in items} == {
        "olm": ["cert-manager"],
        "cert-manager": [],
        "a": ["olm"],
    }
