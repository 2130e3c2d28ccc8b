"""The stack's scheduler, with the steps that call the cluster replaced."""

import math
import threading
import time
from types import SimpleNamespace

import pytest

from plugins.module_utils._base.errors import BringupError, Reason
from plugins.module_utils._base.redaction import Secrets
from plugins.module_utils._core.context import Context
from plugins.module_utils._core.hooks import FeatureHooks
from plugins.module_utils._core.outcome import Outcome
from plugins.module_utils._core.progress import Progress
from plugins.module_utils._core.tasks import Plan
from plugins.module_utils._kube.cluster import Cluster
from plugins.module_utils._kube.deadline import Deadline
from plugins.module_utils._olm import kinds
from plugins.module_utils._olm.api import Choice
from plugins.module_utils._olm.kinds import OlmOperator
from plugins.module_utils._olm.options import OperatorOptions
from plugins.module_utils._olm.results import OperatorResult
from plugins.module_utils._olm.v0.installing import install, shared_namespace
from plugins.module_utils._olm.v0.installing.checked import CheckedInstall
from plugins.module_utils._stack.item import StackItem, grouped
from plugins.module_utils._stack.options import StackEntry
from plugins.module_utils._stack.report import item_status
from plugins.module_utils._stack.scheduler import Scheduler
from plugins.module_utils._stack.triggers import Triggers


def plan_for(package, namespace, subscription):
    """With only what the scheduler reads."""
    desired = SimpleNamespace(
        namespace=namespace, package=package, takes_hold=False, rollback=None, is_automatic=False, pin=None
    )
    return CheckedInstall(None, desired, subscription, None, None, None)


@pytest.mark.parametrize("refused", [False, True])
def test_an_operator_is_not_subscribed_by_its_neighbour_while_its_joint_check_runs(monkeypatch, refused):
    """`late` is being checked when `early`, a pin in the same namespace, gets its turn."""
    checking, early_done, steps = threading.Event(), threading.Event(), []

    def check_alone(spec, _ctx, _snapshot):
        return plan_for(spec.name, "shared", {"spec": {"installPlanApproval": "Manual"}})

    def check_together(installs, _ctx, _snapshot):
        if installs[0].desired.package == "late":
            checking.set()
            assert early_done.wait(30)
            steps.append("checked late")
            if refused:
                raise BringupError(Reason.SHARED_PLAN, "Refused.")
        elif installs[0].desired.package == "early":
            assert checking.wait(30)
        return installs

    monkeypatch.setattr(kinds, "operator_api", lambda _options, _ctx: Choice("v0"))
    monkeypatch.setattr(shared_namespace, "check_alone", check_alone)
    monkeypatch.setattr(shared_namespace, "check_together", check_together)
    monkeypatch.setattr(
        install, "subscribe", lambda checked, _ctx: steps.append(f"subscribed {checked.desired.package}")
    )
    monkeypatch.setattr(
        install, "finish", lambda checked, _ctx: checked.desired.package == "early" and early_done.set()
    )

    cluster = Cluster(None, None, Deadline(math.inf, time.monotonic(), threading.Event(), print), Secrets())
    ctx = Context(cluster, Progress(print), Outcome(OperatorResult()), Secrets(), FeatureHooks())
    graph = {"first": [], "second": ["first"], "early": ["first"], "late": ["second"]}
    kind = OlmOperator()
    runs = {name: StackItem(StackEntry(name, [], (), kind, OperatorOptions(name=name)), ctx) for name in graph}
    grouped([kind], list(runs.values()))
    runs["second"].plan = Plan(lambda _ctx: steps.append("ran second"))
    Scheduler(runs, graph, 4, ctx, Triggers([], runs, ctx)).run()

    assert steps[2:] == ["subscribed early", "checked late", *([] if refused else ["subscribed late"])]
    assert item_status(runs["late"]) == ("failed" if refused else "ok")
