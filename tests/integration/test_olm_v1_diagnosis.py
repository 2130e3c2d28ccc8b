"""Each way in which OLM v1 retries for ever ends the task with its cause. The time-out is far off in all."""

import pytest

from tests.support.clock import short_grace_period
from tests.support.objects import obj

pytestmark = pytest.mark.olm("v1")

SOON = 30


def ends_soon(result):
    return result["timeline"][-1]["elapsed"] < SOON if result["timeline"] else True


def test_what_the_catalog_shows_is_refused_before_any_write(v1_shop, cluster):
    name = v1_shop.name
    unfit = {
        "needy": ({"requires": {v1_shop.package: ">=1.0.0"}}, "UnsupportedOnV1", "dependencies"),
        "hooked": ({"webhook": True}, "UnsupportedOnV1", "webhooks"),
        "serving": ({"api_service": True}, "UnsupportedOnV1", "APIServices"),
        "local": ({"install_modes": ["OwnNamespace"]}, "UnsupportedInstallMode", "AllNamespaces"),
    }
    also = [v1_shop.describe(package=f"{name}-{key}", **sample) for key, (sample, *_) in unfit.items()]
    shop = v1_shop.offer("1.0.0", "1.1.0", also=also, apis=["v1"])
    with cluster.no_writes():
        for key, (_sample, reason, word) in unfit.items():
            shop.on_v1(name=f"{name}-{key}").failed_with(reason, word, "OLM v0 can")
        shop.on_v1(config={"env": [{"name": "A", "value": "b"}]}).failed_with("UnsupportedOnV1", "`config`", "v0 can")
        shop.on_v1(target_namespaces=["default"]).failed_with("UnsupportedInstallMode", "`target_namespaces`")
        shop.on_v1(name=f"{shop.package}p").failed_with("PackageNotFound", "nearest name", shop.package)
        shop.on_v1(channel="stabel").failed_with("ChannelNotFound", "stable")
        shop.on_v1(version="1.1.1").failed_with("VersionNotFound", "1.1.0")
        shop.on_v1(source="nowhere").failed_with("CatalogNotFound", name)
        shop.on_v1(subscription_name="x" * 54).failed_with("InvalidOptions", "53")
        shop.run("olm_catalog", name=name, address="localhost:1", olm_api="v1").failed_with(
            "UnsupportedOnV1", "address"
        )


@pytest.mark.parametrize(
    ("sample", "options", "reason", "word"),
    [
        ({}, {"version": "9.0.0"}, "VersionNotFound", "9.0.0"),
        ({}, {"channel": "beta"}, "ChannelNotFound", "beta"),
        ({"package": "another"}, {}, "ChannelNotFound", "`name`"),  # OLM words the two causes alike.
        ({"webhook": True}, {}, "UnsupportedOnV1", "OLM v0 can"),
        ({"install_modes": ["OwnNamespace"]}, {}, "UnsupportedInstallMode", "OLM v0 can"),
        ({"bundle_image": "none:1"}, {}, "BundleUnpackFailed", "/none"),
    ],
    ids=lambda value: value if isinstance(value, str) and value[0].isupper() else "",
)
def test_without_the_catalog_the_cause_comes_from_olm(v1_shop, sample, options, reason, word):
    shop = v1_shop.offer(apis=["v1"], **sample)
    options = {"olm_api": "v1", "direct": True, "source": shop.name, "channel": "stable", **options}
    assert ends_soon(shop.stall(reason, f"ClusterExtension {shop.package}", word, **options))
    shop.operator(state="absent").ok()
    assert shop.extension() is None


def test_a_corrected_task_goes_on_from_a_failed_one(v1_shop):
    shop = v1_shop.offer(apis=["v1"])
    shop.stall("VersionNotFound", olm_api="v1", direct=True, version="9.0.0")
    assert shop.on_v1(version="1.0.0").ok().version == "1.0.0"


def test_a_change_that_failed_fails_again(v1_shop):
    shop = v1_shop.offer(apis=["v1"])
    shop.on_v1().ok()
    for _ in range(2):
        shop.stall("NoUpgradePath", "stabel", direct=True, channel="stabel")


def test_installed_is_not_ready_while_the_pods_cannot_pull(v1_shop):
    shop = v1_shop.offer(image="example.com/missing", apis=["v1"])
    shop.on_v1(failure_grace=3).failed_with("ImagePullFailed", "example.com/missing")
    assert shop.installed() == "1.0.0"
    assert not shop.info()["healthy"]


def test_an_account_that_lacks_a_right_is_named_and_a_fix_is_noticed(v1_shop):
    shop = v1_shop.offer(apis=["v1"])
    shop.account([])
    assert ends_soon(shop.stall("Forbidden", shop.name, "Grant that", olm_api="v1", service_account=shop.name))
    shop.account([], [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}])
    assert shop.on_v1(service_account=shop.name).ok().version == "1.0.0"


@pytest.mark.soak
def test_a_grant_that_does_not_help_is_named_and_leaves_no_setting(v1_shop, cluster, name):
    shop = v1_shop.offer(objects=[obj("v1", "ConfigMap", name)], apis=["v1"])
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["configmaps"]}
    denial = 'User "installer" cannot create resource "configmaps" in API group ""'
    check = {"expression": f"object.metadata.name != '{name}'", "reason": "Forbidden", "message": denial}
    api, kind = "admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy"
    cluster.apply(
        obj(api, kind, name, spec={"matchConstraints": {"resourceRules": [rule]}, "validations": [check]}),
        obj(api, f"{kind}Binding", name, spec={"policyName": name, "validationActions": ["Deny"]}),
    )
    try:
        shop.on_v1().failed_with("Forbidden", "configmaps", "was given that right")
    finally:
        cluster.delete(f"{kind}Binding", name)
        cluster.delete(kind, name)
    assert "nudged" not in str(shop.extension()["spec"])
    assert shop.on_v1().ok().version == "1.0.0"


def test_a_pin_that_no_edge_leads_to(v1_shop, cluster):
    versions = ["1.0.0", "1.1.0", {"version": "1.2.0", "replaces": "1.0.0", "skips": ["1.1.0"]}]
    shop = v1_shop.offer(*versions, {"version": "1.4.0", "replaces": "1.2.0", "skips": ["1.3.0"]}, apis=["v1"])
    shop.on_v1(version="1.0.0").ok()
    result = shop.stall("NoUpgradePath", "one version at a time", direct=True, version="1.4.0")
    assert ends_soon(result)
    assert shop.operator(version="1.4.0").ok().approved == [shop.csv("1.2.0"), shop.csv("1.4.0")]


def test_a_package_in_two_catalogs_needs_a_source(v1_shop, cluster):
    shop = v1_shop.offer(apis=["v1"])
    shop.run("olm_catalog", name=f"{shop.name}-2", image=shop.image(), olm_api="v1").ok()
    with cluster.no_writes():
        shop.on_v1().failed_with("AmbiguousPackage", f"{shop.name}-2", "`source`")
    assert ends_soon(shop.stall("AmbiguousPackage", "`source`", olm_api="v1", direct=True, channel="stable"))
    assert shop.on_v1(source=shop.name).ok().source == shop.name


def test_a_catalog_that_cannot_be_pulled_fails_and_stalls_no_operator_of_another(v1_shop, cluster):
    shop = v1_shop.offer(apis=["v1"])
    broken = {"name": f"{shop.name}-dead", "image": "127.0.0.1:1/none:1", "olm_api": "v1"}
    with short_grace_period("CatalogUnavailable", "127.0.0.1:1/none"):
        assert ends_soon(shop.run("olm_catalog", **broken).failed_with("CatalogUnavailable", "127.0.0.1:1/none"))
    assert shop.on_v1().ok().version == "1.0.0"
    with short_grace_period("CatalogUnavailable", "127.0.0.1:1/none"):
        repointed = shop.run("olm_catalog", **{**broken, "name": shop.name, "force_conflicts": True})
    repointed.failed_with("CatalogUnavailable", "127.0.0.1:1/none")
    assert shop.run("olm_catalog", name=broken["name"], state="absent").ok().changed
    assert cluster.get("clustercatalog", broken["name"]) is None


def test_an_object_of_someone_else_is_not_taken_over(v1_shop, cluster):
    shop = v1_shop.offer(objects=[obj("v1", "ConfigMap", "settings")], apis=["v1"])
    cluster.apply(obj("v1", "ConfigMap", "settings", cluster.namespace(shop.namespace), data={"mine": "yes"}))
    with cluster.no_writes():
        shop.on_v1().failed_with("AlreadyInstalled", "ConfigMap", "settings")
    assert ends_soon(
        shop.stall("AlreadyInstalled", "ConfigMap", "settings", olm_api="v1", direct=True, channel="stable")
    )
    assert shop.get("configmap", "settings")["data"] == {"mine": "yes"}
