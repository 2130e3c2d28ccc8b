"""A missing API fails a task within seconds, unless the task itself may still bring it."""

import pytest

from plugins.module_utils._base.changes import Change
from plugins.module_utils._base.errors import Reason
from plugins.module_utils._base.kinds import CATALOG, DEPLOYMENT, SUBSCRIPTION
from plugins.module_utils._core.readiness.status import failed, missing_api, waiting
from plugins.module_utils._core.waiting.running_items import RunningItems

LACK = missing_api("plan", Reason.INSTALL_PLAN_FAILED, "A CRD is missing.")
WORKING = waiting("pod", "It is starting.")


def created(*kinds):
    return [Change(kind.ref(f"n{index}"), None, {}) for index, kind in enumerate(kinds)]


def grace_period(items, own=(SUBSCRIPTION,), timeout=1200, now=100):
    other = failed("csv", Reason.CSV_FAILED, "It has failed.", 1)
    patient, untouched = items.with_patience("us", [LACK, other], created(*own), timeout, now)
    assert untouched == other
    return patient.grace_period


@pytest.mark.parametrize(
    ("said_by_other", "timeout", "seconds"),
    [([], 1200, 120), ([WORKING], 1200, 120), ([WORKING], 60, 30), ([LACK], 1200, 2), ([LACK, WORKING], 1200, 120)],
)
def test_an_item_that_runs_is_waited_for_unless_it_lacks_an_api_too(said_by_other, timeout, seconds):
    items = RunningItems({"us", "other"})
    for status in said_by_other:
        items.with_patience("other", [status], [], timeout, 0)
    assert grace_period(items, timeout=timeout) == seconds


@pytest.mark.parametrize(
    ("kinds", "ended", "seconds"), [([], 99, 2), ([CATALOG], 99, 2), ([DEPLOYMENT], 91, 120), ([DEPLOYMENT], 90, 2)]
)
def test_a_controller_that_has_just_started_gets_time_to_create_its_crds(kinds, ended, seconds):
    items = RunningItems({"us", "other"})
    items.end("other", created(*kinds), ended)
    assert grace_period(items) == seconds


def test_the_moment_before_the_next_item_starts_is_waited_out():
    items = RunningItems({"us", "catalog"})
    items.end("catalog", created(CATALOG), 100)
    assert grace_period(items, now=100.01) == 120


@pytest.mark.parametrize(("own", "seconds"), [([], 2), ([SUBSCRIPTION], 2), ([SUBSCRIPTION, SUBSCRIPTION], 10)])
def test_a_task_by_itself_waits_only_for_its_other_operators(own, seconds):
    assert grace_period(RunningItems(), own) == seconds
