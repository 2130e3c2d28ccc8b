"""The rules against recordings of real OLM, for timings that a test cannot wait for or cannot cause."""

import pytest

from plugins.module_utils._base.errors import Reason
from plugins.module_utils._base.kinds import SUBSCRIPTION
from plugins.module_utils._core.rules.status import State, StatusHistory, worst
from plugins.module_utils._olm.v0.rules import install_status
from plugins.module_utils._olm.v0.rules.desired import DesiredOperator
from plugins.module_utils._olm.v0.rules.namespace_state import NamespaceState
from tests.support.objects import catalog_source
from tests.support.views import replay

UNFINISHED = {"authorino-operator-stable-community-olm"}  # Its recording ends before its webhook is ready.


def play(corpus, trace):
    """The reasons that would end a wait on any Subscription of the trace, and the states that each went through."""
    path = corpus.parent / "olm-traces" / f"{trace}.jsonl"
    if not path.exists():
        pytest.skip("needs recordings of OLM in the folder olm-traces beside CORPUS")
    histories, held, found, states = {}, {}, set(), {}
    for now, snapshot in replay(path):
        for uid, statuses in held.items():  # What was so until this event.
            found |= {
                status.reason
                for status in histories[uid].with_grace_periods(statuses, now)
                if status.state is State.FAILED
            }
        held = {}
        for each in snapshot.find(SUBSCRIPTION):
            names, source = each["metadata"], each["spec"]["source"]
            # A recording holds only the objects that changed during it.
            ready = {
                **catalog_source(source, None, each["spec"]["sourceNamespace"]),
                "status": {"connectionState": {"lastObservedState": "READY"}},
            }
            snapshot.objects.setdefault(
                ("operators.coreos.com", "CatalogSource", each["spec"]["sourceNamespace"], source), ready
            )
            uid = names["namespace"], names["name"]
            desired, history = DesiredOperator(each["spec"]["name"], *uid), histories.setdefault(uid, StatusHistory())
            held[uid] = install_status.evaluate(desired, NamespaceState(snapshot, desired.namespace), history)
            history.with_grace_periods(held[uid], now)
            states.setdefault(uid, []).append(worst(held[uid]).state)
    assert states
    return found, states


@pytest.mark.parametrize(
    "trace",
    [
        "01-own-namespace", "02-automatic-from-old", "02-manual-hop-by-hop", "02-slow-rollout-stalls-next-hop",
        "04-dependency-automatic", "04-package-dependencies-manual", "11-cause-fixed-in-retry-window", "12-config-env",
        "17-deprecated", "18-stale-after-edit", "18-ten-in-one-namespace",
    ],
)  # fmt: skip
def test_states_that_heal_fail_no_run(corpus, trace):
    reasons, states = play(corpus, trace)
    assert reasons == set()
    for (_namespace, name), seen in states.items():
        assert seen[0] is State.PROGRESSING, name
        assert (seen[-1] is State.READY) == (name not in UNFINISHED), name


@pytest.mark.parametrize("trace", ["02-manual-hop-by-hop", "02-slow-rollout-stalls-next-hop", "18-stale-after-edit"])
def test_a_failure_that_passes_is_seen_and_waited_out(corpus, trace):
    reasons, states = play(corpus, trace)
    (seen,) = states.values()
    assert (State.FAILED in seen, seen[-1], reasons) == (True, State.READY, set())


@pytest.mark.parametrize(
    ("trace", "reason"),
    [
        ("07-two-operatorgroups", Reason.TOO_MANY_OPERATOR_GROUPS),
        ("05-unknown-package", Reason.PACKAGE_NOT_FOUND),
        ("07-no-operatorgroup", Reason.OPERATOR_GROUP_CONFLICT),
        ("07-unsupported-install-mode", Reason.UNSUPPORTED_INSTALL_MODE),
        ("15-upgradeable-false", Reason.NOT_UPGRADEABLE),
        ("08-csv-deleted-subscription-kept", Reason.CSV_DELETED),
        ("11-unknown-kind", Reason.INSTALL_PLAN_FAILED),
        ("16-bundle-unpack-timeout", Reason.BUNDLE_UNPACK_FAILED),
    ],
)
def test_states_that_do_not_heal_are_named(corpus, trace, reason):
    reasons, _states = play(corpus, trace)
    assert reason in reasons
