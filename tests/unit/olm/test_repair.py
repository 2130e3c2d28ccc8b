"""A resolution that is under way writes a Subscription's status whole, and so undoes a repair that came meanwhile."""

import pytest

from plugins.module_utils._base.errors import Reason
from plugins.module_utils._core.rules.status import State, StatusHistory, worst
from plugins.module_utils._olm.v0.rules import install_status, repairs
from plugins.module_utils._olm.v0.rules.desired import Goal
from plugins.module_utils._olm.v0.rules.namespace_state import Scene
from tests.support.objects import obj, operator_group, subscription
from tests.support.views import Snapshot

CSV = obj(
    "operators.coreos.com/v1alpha1",
    "ClusterServiceVersion",
    "us.v1.0.0",
    "ns",
    metadata={"labels": {"operators.coreos.com/us.ns": ""}},
    spec={"version": "1.0.0"},
    status={"phase": "Succeeded"},
)
NAMED = {"currentCSV": "us.v1.0.0", "installedCSV": "us.v1.0.0"}


def outcome(status, *objects, touched=False):
    """The actions of a wait on a cluster that never changes, and its last verdict."""
    snapshot = Snapshot(operator_group("g", "ns"), {**subscription("us", "ns", "c"), "status": status}, *objects)
    goal, history, verbs = Goal("us", "ns", "us", repair=True, touched=touched), StatusHistory(), []
    for second in range(120):
        found = worst(history.with_grace_periods(install_status.evaluate(goal, Scene(snapshot, "ns"), history), second))
        if found.state is not State.PROGRESSING:
            break
        if found.action:
            history.took(found, found.action)
            verbs.append(found.action.verb)
    return verbs, found


@pytest.mark.parametrize(
    ("status", "objects", "verb", "reason"),
    [({}, [CSV], repairs.POINT_AT, Reason.ORPHANED_CSV), (NAMED, [], repairs.REINSTALL, Reason.CSV_DELETED)],
)
def test_a_repair_that_olm_undoes_is_repeated_but_not_for_ever(status, objects, verb, reason):
    verbs, found = outcome(status, *objects)
    assert (verbs, found.state, found.reason) == ([verb] * 4, State.FAILED, reason)
    assert "has not helped" in found.message


@pytest.mark.parametrize(
    ("state", "touched", "expected"),
    [({}, True, State.PROGRESSING), ({"state": "AtLatestKnown"}, True, State.READY), ({}, False, State.READY)],
)
def test_an_adoption_is_watched_until_olm_has_seen_it(state, touched, expected):
    verbs, found = outcome({**NAMED, **state}, CSV, touched=touched)
    assert found.state is expected
    assert set(verbs) == (set() if expected is State.READY else {repairs.NUDGE})
