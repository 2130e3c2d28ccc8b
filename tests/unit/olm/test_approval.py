import itertools
import json
import random

import pytest

from plugins.module_utils._base.errors import Reason
from plugins.module_utils._core.readiness.status import StatusHistory, worst
from plugins.module_utils._olm.catalogs.packages import Bundle, Channel
from plugins.module_utils._olm.options import OperatorOptions
from plugins.module_utils._olm.resolver.routes import VersionPolicy
from plugins.module_utils._olm.v0.approval.shared_plans import refusal_ahead
from plugins.module_utils._olm.v0.desired import DesiredOperator
from plugins.module_utils._olm.v0.diagnosis import install_status
from plugins.module_utils._olm.v0.install_plans.contents import PlannedCsv
from plugins.module_utils._olm.v0.namespace_state import NamespaceState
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


def namespace(*operators, properties=None):
    """Each operator is (package, installed version, next version, subscribed). One plan holds all next versions.

    `properties` has those of each CSV, by its name.
    """

    def properties_of(package, version):
        own = {"type": "olm.package", "value": {"packageName": package, "version": version}}
        return json.dumps({"properties": [own, *(properties or {}).get(f"{package}.v{version}", [])]})

    objects, steps = (
        [
            operator_group("g", "ns"),
            obj(API, "CatalogSource", "c", "olm", spec={}, status={"connectionState": {"lastObservedState": "READY"}}),
        ],
        [],
    )
    for package, installed, next_version, subscribed in operators:
        if installed:
            objects.append(
                obj(
                    API,
                    "ClusterServiceVersion",
                    f"{package}.v{installed}",
                    "ns",
                    {"annotations": {"operatorframework.io/properties": properties_of(package, installed)}},
                    spec={"version": installed},
                    status={"phase": "Succeeded"},
                )
            )
        if subscribed:
            status = {
                "currentCSV": (next_version or installed) and f"{package}.v{next_version or installed}",
                "installedCSV": installed and f"{package}.v{installed}",
            }
            objects.append({**subscription(package, "ns", "c", installPlanApproval="Manual"), "status": status})
        if next_version:
            # As for a bundle that was unpacked from an image, which is how real catalogs deliver them.
            bundle_properties = properties_of(package, next_version)
            kinds = ["ClusterServiceVersion"] if subscribed else ["ClusterServiceVersion", "Subscription"]
            for kind in kinds:
                steps.append(
                    {
                        "resolving": f"{package}.v{next_version}",
                        "resource": {
                            "kind": kind,
                            "name": f"{package}.v{next_version}",
                            "manifest": json.dumps({"properties": bundle_properties}),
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
    return NamespaceState(Snapshot(*objects, plan), "ns")


def status_of(observed, pin="1.3.0", **desired):
    return worst(
        install_status.evaluate(
            DesiredOperator("us", "ns", "us", VersionPolicy.PINNED, Bundle(f"us.v{pin}", pin), CHANNEL, **desired),
            observed,
            StatusHistory(),
        )
    )


def decision(observed, pin):
    status = status_of(observed, pin)
    return status.reason or (status.action.verb if status.action else status.state.value)


US = ("us", "1.1.0", "1.2.0", True)
UPGRADE = ("them", "1.0.0", "1.1.0", True)
LIB = ("lib", None, "1.0.0", False)


def approval(observed, **desired):
    """The packages whose CSVs the task approves, or else its refusal."""
    status = status_of(observed, **desired)
    if status.reason:
        return f"{status.reason.value}: {status.message}"
    assert status.action.verb == "approve"
    return " ".join(csv.partition(".v")[0] for csv in status.action.detail.split())


def item(started=True, **options):
    return {"stack_operators": {"them": OperatorOptions(name="them", **options)}, "started": ["them"] * started}


@pytest.mark.parametrize(
    ("others", "desired", "expected"),
    [
        ([], {}, "us"),
        ([LIB], {}, "us lib"),
        ([("them", "1.0.0", None, True)], {}, "us"),
        ([UPGRADE], {}, "us"),
        ([("them", None, "1.0.0", True)], {}, "us"),
        ([UPGRADE], {"allow_upgrades": ["th*"]}, "us them"),
        ([UPGRADE], {"allow_upgrades": ["the"]}, "us"),
        ([UPGRADE], item(version="v1.2.0"), "us them"),
        ([UPGRADE], item(version="v1.2.0", started=False), "us"),
        ([UPGRADE], item(state="latest"), "us them"),
        ([UPGRADE], {**item(version="1.0.0"), "allow_upgrades": ["*"]}, "us"),
        ([UPGRADE], {**item(state="absent"), "allow_upgrades": ["*"]}, "us"),
        ([UPGRADE], {"left_out": item(version="1.1.0")["stack_operators"], "allow_upgrades": ["*"]}, "us"),
        ([("them", "1.0.0", "1.0.0-patch1", True)], item(version="1.0.0"), "us"),
        ([UPGRADE], item(starting_csv="them.v1.2.0"), "us them"),
        ([UPGRADE], item(), "us"),
        ([UPGRADE], {**item(), "allow_upgrades": ["*"]}, "us them"),
        ([("them", None, None, True)], item(version="1.0.0"), "us"),
    ],
)
def test_only_the_part_of_a_plan_that_was_asked_for_is_approved(others, desired, expected):
    assert approval(namespace(US, *others), **desired) == expected


def needs(package, versions):
    return {"type": "olm.package.required", "value": {"packageName": package, "versionRange": versions}}


API_A = {"group": "example.com", "version": "v1", "kind": "A"}
HAS_A, NEEDS_A = {"type": "olm.gvk", "value": API_A}, {"type": "olm.gvk.required", "value": API_A}
CEL = {"type": "olm.constraint", "value": {"cel": {"rule": "true"}}}
OTHER_CEL = {"type": "olm.constraint", "value": {"cel": {"rule": "1 == 1"}}}
REWORDED_CEL = {**CEL, "value": {**CEL["value"], "failureMessage": "It is missing."}}
WE_NEED_THEM = {"us.v1.2.0": [needs("them", ">=1.1.0")]}


@pytest.mark.parametrize(
    ("properties", "cause"),
    [
        (WE_NEED_THEM, "us 1.2.0 requires the package them >=1.1.0"),
        ({"them.v1.0.0": [needs("us", "<1.2.0")]}, "them 1.0.0 requires the package us <1.2.0"),
        ({"us.v1.2.0": [NEEDS_A], "them.v1.1.0": [HAS_A]}, "us 1.2.0 requires the API A of example.com/v1"),
        ({"us.v1.1.0": [HAS_A], "them.v1.0.0": [NEEDS_A]}, "them 1.0.0 requires the API A of example.com/v1"),
        ({"us.v1.2.0": [HAS_A], "them.v1.0.0": [HAS_A]}, "us 1.2.0 takes over the API A from them"),
        ({"us.v1.2.0": [CEL]}, "us 1.2.0 requires what a CEL rule"),
        ({"us.v1.1.0": [CEL], "us.v1.2.0": [OTHER_CEL]}, "us 1.2.0 requires what a CEL rule"),
        ({"them.v1.0.0": [CEL], "them.v1.1.0": [OTHER_CEL]}, "them 1.0.0 requires what a CEL rule"),
    ],
)
def test_a_neighbour_that_a_dependency_ties_to_the_upgrade_has_to_be_allowed(properties, cause):
    observed = namespace(US, UPGRADE, ("third", "1.0.0", None, True), properties=properties)
    refusal = approval(observed)
    assert refusal.startswith("SharedPlan: ")
    assert f"upgrade them from them.v1.0.0 to them.v1.1.0, since {cause}" in refusal
    assert approval(observed, allow_upgrades=["them"]) == "us them"


@pytest.mark.parametrize(
    ("others", "properties", "desired", "expected"),
    [
        ([], {"us.v1.2.0": [needs("them", ">=1.0.0")]}, {}, "us"),
        ([], {"them.v1.1.0": [needs("us", ">=1.2.0")]}, {}, "us"),
        ([], {"us.v1.1.0": [CEL], "us.v1.2.0": [REWORDED_CEL]}, {}, "us"),
        ([LIB], {"them.v1.1.0": [needs("lib", ">=1.0.0")]}, {}, "us"),
        ([LIB], {"us.v1.2.0": [needs("lib", ">=1.0.0")]}, {}, "us lib"),
        ([LIB], {"us.v1.2.0": [needs("lib", ">=1.0.0")], "lib.v1.0.0": [needs("them", ">=1.1.0")]}, {}, "list them"),
        ([], WE_NEED_THEM, item(version="1.1.0", started=False), "us them"),
        ([], WE_NEED_THEM, item(version="1.0.0"), "Raise the `version` of them to 1.1.0."),
        ([], WE_NEED_THEM, item(state="absent"), "The stack removes them"),
        ([], WE_NEED_THEM, {"left_out": item()["stack_operators"]}, "This run leaves out them"),
    ],
)
def test_dependencies_decide_what_comes_along(others, properties, desired, expected):
    found = approval(namespace(US, UPGRADE, *others, properties=properties), **desired)
    assert found == expected if expected.startswith("us") else expected in found


@pytest.mark.parametrize(
    ("properties", "desired", "expected"),
    [
        ({}, {}, None),
        ({"us.v1.3.0": [needs("them", ">=1.1.0")]}, {}, "us.v1.3.0 in namespace ns, OLM must also upgrade them"),
        ({"us.v1.3.0": [needs("them", ">=1.2.0")]}, {"allow_upgrades": ["them"]}, None),
        ({"us.v1.3.0": [needs("them", ">=1.2.0")]}, item(version="1.2.0"), None),
        ({"us.v1.3.0": [needs("them", ">=1.2.0")]}, item(version="1.1.0"), "Raise the `version` of them to 1.2.0."),
        ({"them.v1.0.0": [needs("us", "<1.3.0")]}, {}, "them 1.0.0 requires the package us <1.3.0"),
        ({"them.v1.0.0": [needs("us", "<1.3.0")]}, item(version="1.1.0"), None),
        ({"them.v1.1.0": [needs("us", "<1.3.0")]}, {}, None),
        (
            {"us.v1.3.0": [needs("them", ">=1.1.0")], "them.v1.1.0": [needs("other", ">=1.1.0")]},
            {"allow_upgrades": ["them"]},
            "list other in",
        ),
    ],
)
def test_a_catalog_shows_the_tie_of_a_later_hop(properties, desired, expected):
    def bundles(package, *versions):
        listed = {each: json.dumps({"properties": properties.get(f"{package}.v{each}", [])}) for each in versions}
        return [PlannedCsv(Bundle(f"{package}.v{each}", each), package, listed[each]) for each in versions]

    refusal = refusal_ahead(
        [{"us": each} for each in bundles("us", "1.2.0", "1.3.0")],
        lambda package: bundles(package, "1.1.0", "1.2.0", "1.3.0"),
        DesiredOperator("us", "ns", "us", **desired),
        namespace(US, UPGRADE, ("other", "1.0.0", "1.1.0", True), properties=properties),
    )
    assert expected in refusal.message if expected else refusal is None


@pytest.mark.parametrize("seed", range(5))
def test_the_approved_part_breaks_no_dependency_and_is_refused_only_if_every_part_would(seed):
    rng, names = random.Random(seed), ["us", "a", "b", "c", "d"]
    old, new, outcomes = "1.1.0", "1.2.0", set()
    for _ in range(60):
        # What runs fits together, and so does the whole plan, as OLM makes sure.
        required = {
            (name, version): {
                other: rng.choice([version, ""]) for other in names if other != name and rng.random() < 0.2
            }
            for name in names
            for version in (old, new)
        }
        properties = {
            f"{name}.v{version}": [needs(other, exact or ">=1.0.0") for other, exact in wanted.items()]
            for (name, version), wanted in required.items()
        }
        allowed = rng.sample(names[1:], rng.randrange(4))

        def fits(moved, required=required):
            versions = {name: new if name in moved else old for name in names}
            return all(
                exact in ("", versions[other]) for each in versions.items() for other, exact in required[each].items()
            )

        parts = [{"us", *part} for size in range(len(allowed) + 1) for part in itertools.combinations(allowed, size)]
        observed = namespace(*((name, old, new, True) for name in names), properties=properties)
        found, possible = approval(observed, allow_upgrades=allowed), list(filter(fits, parts))
        assert set(found.split()) == max(possible, key=len) if possible else found.startswith("SharedPlan")
        outcomes.add(bool(possible))
    assert outcomes == {True, False}


@pytest.mark.parametrize("seed", range(5))
def test_no_approval_ever_passes_a_pin(seed):
    rng = random.Random(seed)
    for _ in range(50):
        (installed, next_version), pin = sorted(rng.sample(VERSIONS, 2)), rng.choice(VERSIONS)
        if pin == installed:
            expected = "ready"
        elif pin < installed:
            expected = Reason.DOWNGRADE_REFUSED
        else:
            expected = "approve" if next_version <= pin else Reason.VERSION_SKIPPED
        assert decision(namespace(("us", installed, next_version, True)), pin) == expected


@pytest.mark.parametrize(("next_version", "expected"), [("1.1.0", "approve"), ("1.2.0", Reason.CSV_DELETED)])
def test_a_deleted_csvs_own_plan_is_approved_even_if_olm_has_put_the_old_status_back(next_version, expected):
    observed = namespace(("us", None, next_version, True))
    observed.subscriptions["us"]["status"]["installedCSV"] = "us.v1.1.0"
    assert decision(observed, "1.1.0") == expected
