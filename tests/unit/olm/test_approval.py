import json
import random

import pytest

from plugins.module_utils._base.errors import Reason
from plugins.module_utils._base.objects import Ref
from plugins.module_utils._core.rules.status import StatusHistory, worst
from plugins.module_utils._olm.v0.rules import install_status, pins, plans
from plugins.module_utils._olm.v0.rules.desired import Aim, Goal, Intent
from plugins.module_utils._olm.v0.rules.namespace_state import Scene
from plugins.module_utils._olm.v0.rules.packages import Channel, Release
from tests.support.objects import obj, operator_group, subscription
from tests.support.views import Snapshot

API = "operators.coreos.com/v1alpha1"
VERSIONS = [f"1.{minor}.0" for minor in range(6)]
CHANNEL = Channel.of(
    {
        "name": "s",
        "currentCSV": "us.v1.5.0",
        "currentCSVDesc": {"version": "1.5.0"},
        "entries": [{"name": f"us.v{v}", "version": v} for v in VERSIONS],
    }
)


def namespace(*operators):
    """Each operator is (package, installed version, offered version, subscribed). One plan holds all offers."""
    objects, steps = (
        [
            operator_group("g", "ns"),
            obj(API, "CatalogSource", "c", "olm", spec={}, status={"connectionState": {"lastObservedState": "READY"}}),
        ],
        [],
    )
    for package, installed, offered, subscribed in operators:
        if installed:
            objects.append(
                obj(
                    API,
                    "ClusterServiceVersion",
                    f"{package}.v{installed}",
                    "ns",
                    spec={"version": installed},
                    status={"phase": "Succeeded"},
                )
            )
        if subscribed:
            status = {
                "currentCSV": (offered or installed) and f"{package}.v{offered or installed}",
                "installedCSV": installed and f"{package}.v{installed}",
            }
            objects.append({**subscription(package, "ns", "c", installPlanApproval="Manual"), "status": status})
        if offered:
            # As for a bundle that was unpacked from an image, which is how real catalogs deliver them.
            notes = json.dumps(
                {"properties": [{"type": "olm.package", "value": {"packageName": package, "version": offered}}]}
            )
            for kind in ["ClusterServiceVersion"] + ["Subscription"] * (not subscribed):
                steps.append(
                    {
                        "resolving": f"{package}.v{offered}",
                        "resource": {
                            "kind": kind,
                            "name": f"{package}.v{offered}",
                            "manifest": json.dumps({"properties": notes}),
                        },
                    }
                )
    names = list(dict.fromkeys(step["resolving"] for step in steps))
    plan = obj(
        API,
        "InstallPlan",
        "p",
        "ns",
        spec={"clusterServiceVersionNames": names},
        status={"phase": "RequiresApproval", "plan": steps},
    )
    return Scene(Snapshot(*objects, plan), "ns")


def decision(scene, pin="1.3.0", **goal):
    status = worst(
        install_status.evaluate(
            Goal("us", "ns", "us", Aim.PIN, Release(f"us.v{pin}", pin), CHANNEL, **goal), scene, StatusHistory()
        )
    )
    return status.reason or (status.action.verb if status.action else status.state.value)


US = ("us", "1.1.0", "1.2.0", True)
UPGRADE = ("them", "1.0.0", "1.1.0", True)


@pytest.mark.parametrize(
    ("others", "goal", "expected"),
    [
        ([], {}, "approve"),
        ([("lib", None, "1.0.0", False)], {}, "approve"),
        ([("them", "1.0.0", None, True)], {}, "approve"),
        ([UPGRADE], {}, Reason.SHARED_PLAN),
        ([("them", None, "1.0.0", True)], {}, Reason.SHARED_PLAN),
        ([UPGRADE], {"allow_upgrades": ["th*"]}, "approve"),
        ([UPGRADE], {"allow_upgrades": ["the"]}, Reason.SHARED_PLAN),
        ([UPGRADE], {"declared": {"them": Intent("them", version="v1.2.0")}}, "approve"),
        ([UPGRADE], {"declared": {"them": Intent("them", follows_head=True)}}, "approve"),
        (
            [UPGRADE],
            {"declared": {"them": Intent("them", version="1.0.0")}, "allow_upgrades": ["*"]},
            Reason.SHARED_PLAN,
        ),
        ([UPGRADE], {"declared": {"them": Intent("them")}}, Reason.SHARED_PLAN),
        ([UPGRADE], {"declared": {"them": Intent("them")}, "allow_upgrades": ["*"]}, "approve"),
        ([("them", None, None, True)], {"declared": {"them": Intent("them", version="1.0.0")}}, "progressing"),
    ],
)
def test_a_plan_is_approved_only_if_all_of_it_was_asked_for(others, goal, expected):
    assert decision(namespace(US, *others), **goal) == expected


@pytest.mark.parametrize("seed", range(5))
def test_no_approval_ever_passes_a_pin(seed):
    rng = random.Random(seed)
    for _ in range(50):
        (installed, offered), pin = sorted(rng.sample(VERSIONS, 2)), rng.choice(VERSIONS)
        expected = (
            "ready"
            if pin == installed
            else Reason.DOWNGRADE_REFUSED
            if pin < installed
            else "approve"
            if offered <= pin
            else Reason.VERSION_SKIPPED
        )
        assert decision(namespace(("us", installed, offered, True)), pin) == expected


@pytest.mark.parametrize(("offered", "expected"), [("1.1.0", "approve"), ("1.2.0", Reason.CSV_DELETED)])
def test_a_deleted_csvs_own_plan_is_approved_even_if_olm_has_put_the_old_status_back(offered, expected):
    scene = namespace(("us", None, offered, True))
    scene.subscriptions["us"]["status"]["installedCSV"] = "us.v1.1.0"
    assert decision(scene, "1.1.0") == expected


def with_packages(scene):
    for package in ("us", "them"):
        entries = [{"name": f"{package}.v{v}", "version": v} for v in VERSIONS]
        channel = {"name": "s", "currentCSV": f"{package}.v1.5.0", "currentCSVDesc": {"version": "1.5.0"}}
        status = {"catalogSource": "c", "catalogSourceNamespace": "olm", "channels": [{**channel, "entries": entries}]}
        manifest = obj("packages.operators.coreos.com/v1", "PackageManifest", package, status=status)
        scene.snapshot.objects[Ref.of(manifest).identity] = manifest
    return scene


@pytest.mark.parametrize(
    ("our_pin", "them", "their_pin", "expected", "warns"),
    [
        ("1.2.0", UPGRADE, "1.1.0", "approve", False),
        ("1.3.0", UPGRADE, "1.2.0", "approve", False),
        ("1.3.0", UPGRADE, "1.1.0", Reason.SHARED_PLAN, False),
        ("1.2.0", UPGRADE, "1.2.0", Reason.SHARED_PLAN, True),
        ("1.3.0", UPGRADE, "1.3.0", "approve", True),
        ("1.4.0", ("them", "1.4.0", "1.5.0", True), "1.5.0", "approve", False),
    ],
    ids=["one hop each", "two each", "they arrive first", "we arrive first", "a skip may help", "they reach the head"],
)
def test_a_plan_after_which_two_pins_could_not_both_be_reached_is_refused(our_pin, them, their_pin, expected, warns):
    scene = with_packages(namespace(US, them))
    declared = {"us": Intent("us", version=our_pin), "them": Intent("them", version=their_pin)}
    assert decision(scene, our_pin, declared=declared) == expected
    entries = plans.to_install(scene.plans[0], scene)
    assert bool(list(pins.unequal_hops_warnings(Goal("us", "ns", "us", declared=declared), entries, scene))) is warns
