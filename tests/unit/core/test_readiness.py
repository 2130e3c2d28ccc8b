import pytest

from plugins.module_utils._base.errors import BringupError, Reason
from plugins.module_utils._base.objects import Ref
from plugins.module_utils._base.selectors import selects
from plugins.module_utils._core.criteria import Readiness, Rule, field_path
from plugins.module_utils._core.readiness.objects import status_of
from plugins.module_utils._core.readiness.status import Action, State, StatusHistory, failed, ready, waiting
from tests.support.objects import crd, obj, workload
from tests.support.views import Snapshot

READY, PROGRESSING, FAILED = State.READY, State.PROGRESSING, State.FAILED
NAMES = {"kind": "Widget", "listKind": "WidgetList", "plural": "widgets", "singular": "widget"}


def at(generation, base, **status):
    return {**base, "metadata": {**base["metadata"], "generation": generation}, "status": status}


def conditions(**states):
    return [{"type": kind, "status": state} for kind, state in states.items()]


DEPLOYMENT, WIDGET = workload("a"), obj("example.com/v1", "Widget", "w")
ONE = {"observedGeneration": 2, "replicas": 1, "updatedReplicas": 1}
DAEMON_SET, ONE_NODE = workload("a", kind="DaemonSet"), {"observedGeneration": 1, "desiredNumberScheduled": 1}


@pytest.mark.parametrize(
    ("subject", "state"),
    [
        (at(2, DEPLOYMENT, **ONE, availableReplicas=1), READY),
        (at(3, DEPLOYMENT, **ONE, availableReplicas=1), PROGRESSING),
        (at(2, DEPLOYMENT, **{**ONE, "replicas": 2}, availableReplicas=1), PROGRESSING),
        (at(2, DEPLOYMENT, **ONE, conditions=[{"type": "Progressing", "reason": "ProgressDeadlineExceeded"}]), FAILED),
        (at(2, workload("a", kind="StatefulSet"), **ONE, readyReplicas=1), READY),
        (at(2, workload("a", kind="StatefulSet"), **{**ONE, "updatedReplicas": 0}, readyReplicas=1), PROGRESSING),
        (at(1, workload("a", kind="DaemonSet"), observedGeneration=1, desiredNumberScheduled=0), READY),
        (at(1, workload("a", kind="DaemonSet"), desiredNumberScheduled=0), PROGRESSING),
        (at(1, obj("batch/v1", "Job", "j"), conditions=conditions(Failed="True")), FAILED),
        (
            at(1, crd("a.b"), acceptedNames=NAMES, conditions=conditions(Established="True", NamesAccepted="True")),
            READY,
        ),
        (
            at(
                2,
                crd("a.b", names={"shortNames": ["w"]}),
                acceptedNames=NAMES,
                conditions=conditions(Established="True", NamesAccepted="True"),
            ),
            PROGRESSING,
        ),
        (
            at(2, crd("a.b"), acceptedNames=NAMES, conditions=conditions(Established="True", NamesAccepted="False")),
            FAILED,
        ),
        (at(1, crd("a.b"), conditions=None), PROGRESSING),
        (at(2, DEPLOYMENT, **ONE), PROGRESSING),
        (at(2, workload("a", kind="StatefulSet"), **ONE), PROGRESSING),
        (at(3, workload("a", kind="StatefulSet"), **ONE, readyReplicas=1), PROGRESSING),
        (at(1, DAEMON_SET, **ONE_NODE, updatedNumberScheduled=1, numberAvailable=1), READY),
        (at(1, DAEMON_SET, **ONE_NODE, updatedNumberScheduled=1), PROGRESSING),
        (at(1, DAEMON_SET, **ONE_NODE, numberAvailable=1), PROGRESSING),
        (at(1, obj("batch/v1", "Job", "j"), conditions=conditions(Complete="True")), READY),
        (at(1, obj("batch/v1", "Job", "j"), conditions=conditions(Suspended="True")), READY),
        (at(1, obj("batch/v1", "Job", "j"), active=1), PROGRESSING),
        (at(1, obj("v1", "Pod", "p"), phase="Succeeded"), READY),
        (at(1, obj("v1", "Pod", "p"), phase="Running", conditions=conditions(Ready="True")), READY),
        (at(1, obj("v1", "Pod", "p"), phase="Running", conditions=conditions(Ready="False")), PROGRESSING),
        (at(1, obj("v1", "Pod", "p"), phase="Failed"), FAILED),
        (WIDGET, READY),
        (obj("example.com/v1", "Widget", "w", metadata={"deletionTimestamp": "now"}), PROGRESSING),
        (at(1, WIDGET, conditions=conditions(Ready="True")), READY),
        (at(1, WIDGET, conditions=conditions(Ready="False")), PROGRESSING),
        (at(2, WIDGET, observedGeneration=1, conditions=conditions(Ready="True")), PROGRESSING),
        (at(1, WIDGET, conditions={"not": "a list"}), READY),
    ],
)
def test_built_in_rules(subject, state):
    assert status_of(subject, Snapshot(), Readiness()).state is state


PHASE = field_path("status.phase")


@pytest.mark.parametrize(
    ("rules", "status", "state"),
    [
        (Readiness([Rule(field=PHASE, equals="3")]), {"phase": 3}, READY),
        (Readiness([Rule(field=PHASE, equals="Up")]), {"phase": "Up", "observedGeneration": 1}, PROGRESSING),
        (Readiness([Rule(condition="A"), Rule(condition="B")]), {"conditions": conditions(A="True")}, PROGRESSING),
        (Readiness([Rule(condition="A", reason="Done")]), {"conditions": conditions(A="True")}, PROGRESSING),
        (Readiness([Rule(condition="A"), Rule(condition="B")]), {"conditions": conditions(A="True", B="True")}, READY),
        (
            Readiness([Rule(condition="A", reason="Done")]),
            {"conditions": [{"type": "A", "status": "True", "reason": "Done"}]},
            READY,
        ),
        (Readiness([Rule(condition="A", kind="Gadget")]), {}, READY),
        (Readiness(failed_when=[Rule(field=PHASE, equals="Down")]), {"phase": "Down"}, FAILED),
        (Readiness(failed_when=[Rule(field=PHASE, equals="Down")]), {"phase": "Down", "observedGeneration": 1}, READY),
        (Readiness(failed_when=[Rule(field=PHASE, equals="Down"), Rule(condition="A")]), {"phase": "Down"}, READY),
    ],
)
def test_the_tasks_rules(rules, status, state):
    assert status_of(at(2, WIDGET, **status), Snapshot(), rules).state is state


@pytest.mark.parametrize(
    ("text", "path"),
    [
        (".a.b", ("a", "b")),
        ("a[0].b", ("a", 0, "b")),
        ('labels["a.b/c"]', ("labels", "a.b/c")),
        ("labels.a\\.b", ("labels", "a.b")),
    ],
)
def test_field_paths(text, path):
    assert field_path(text) == path


@pytest.mark.parametrize("text", ["", "a..b", "a[", "a[x]"])
def test_bad_field_paths(text):
    with pytest.raises(BringupError, match="no field path"):
        field_path(text)


@pytest.mark.parametrize(
    ("selector", "picked"),
    [
        ("", True),
        ("a=1", True),
        ("a==2", False),
        ("a!=1", False),
        ("z!=1", True),
        ("e=", True),
        ("z=", False),
        ("a,!z", True),
        ("a in (2, 1)", True),
        ("a notin (1),e", False),
    ],
)
def test_selectors(selector, picked):
    assert selects(selector, {"a": "1", "e": ""}) is picked


def test_a_finding_counts_only_once_it_has_held_without_a_break():
    history, failure = StatusHistory(), failed("x", Reason.CSV_FAILED, "Failed.", grace_period=10)
    timeline = [(0, failure), (9, failure), (9.5, ready("x", "Fine.")), (10, failure), (19, failure), (20, failure)]
    states = [history.with_grace_periods([status], now)[0].state for now, status in timeline]
    assert states == [PROGRESSING, PROGRESSING, READY, PROGRESSING, PROGRESSING, FAILED]


def test_an_action_that_does_not_help_is_repeated_ever_more_rarely():
    history, action, times = StatusHistory(), Action("nudge", Ref.of(WIDGET)), []
    for now in range(200):
        (status,) = history.with_grace_periods([waiting("x", "Quiet.", action, 3)], now)
        if status.action:
            history.took(status, action)
            times.append(now)
    assert times == [3, 10, 23, 48, 97, 158]


@pytest.mark.parametrize(
    ("updated", "total", "available", "words"),
    [
        (1, 1, 0, "has 0 of 1 pods ready."),
        (0, 1, 1, "has replaced 0 of 1 pods."),
        (1, 2, 1, "has 1 old pod left, to be stopped once the new ones are ready."),
        (3, 3, 3, "has 2 pods left to stop."),
    ],
)
def test_a_rollout_says_what_it_still_lacks(updated, total, available, words):
    counts = {"updatedReplicas": updated, "replicas": total, "availableReplicas": available}
    assert status_of(at(2, DEPLOYMENT, observedGeneration=2, **counts), Snapshot(), Readiness()).message.endswith(words)
