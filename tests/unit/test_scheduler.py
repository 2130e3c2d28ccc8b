"""The stack's scheduler, with the steps that call the cluster replaced."""

import math
import threading
import time
from types import SimpleNamespace

import pytest

from plugins.module_utils._base.changes import Outcome
from plugins.module_utils._base.errors import BringupError, Reason
from plugins.module_utils._base.redaction import Secrets
from plugins.module_utils._core.context import Context
from plugins.module_utils._core.options import OperatorSpec
from plugins.module_utils._core.progress import Progress
from plugins.module_utils._kube.cluster import Cluster
from plugins.module_utils._kube.deadline import Budget
from plugins.module_utils._olm.v0 import install, together
from plugins.module_utils._olm.v0.preflight import Install
from plugins.module_utils._stack.report import Run
from plugins.module_utils._stack.scheduler import Scheduler


def partial(cls, **fields):
    """An instance with only the fields that the scheduler reads."""
    made = object.__new__(cls)
    vars(made).update(fields)
    return made


@pytest.mark.parametrize("refused", [False, True])
def test_an_operator_is_not_subscribed_by_its_neighbour_while_its_joint_check_runs(monkeypatch, refused):
    """`late` is being checked when `early`, a pin in the same namespace, gets its turn."""
    checking, early_done, steps = threading.Event(), threading.Event(), []

    def check_alone(spec, _ctx, _view):
        goal = SimpleNamespace(namespace="shared", package=spec.name)
        return partial(Install, goal=goal, subscription={"spec": {"installPlanApproval": "Manual"}})

    def check_together(jobs, _ctx, _view):
        if jobs[0].goal.package == "late":
            checking.set()
            assert early_done.wait(30)
            steps.append("checked late")
            if refused:
                raise BringupError(Reason.SHARED_PLAN, "Refused.")
        elif jobs[0].goal.package == "early":
            assert checking.wait(30)
        return jobs

    monkeypatch.setattr(together, "check_alone", check_alone)
    monkeypatch.setattr(together, "check_together", check_together)
    monkeypatch.setattr(install, "subscribe", lambda job, _ctx: steps.append(f"subscribed {job.goal.package}"))
    monkeypatch.setattr(install, "finish", lambda job, _ctx: job.goal.package == "early" and early_done.set())

    cluster = Cluster(None, None, Budget(math.inf, time.monotonic(), threading.Event(), print))
    ctx = Context(cluster, Progress(print), Outcome(), Secrets(), check_mode=False)
    graph = {"first": [], "second": ["first"], "early": ["first"], "late": ["second"]}
    runs = {}
    for name in graph:
        spec = partial(OperatorSpec, name=name, state="present", wait_timeout=60)
        runs[name] = Run(SimpleNamespace(name=name), spec, ctx, Outcome(ctx.outcome, name))
    runs["second"].job = partial(Install, goal=SimpleNamespace(namespace="other", package="second"), subscription={})
    Scheduler(runs, graph, 4, ctx).run()

    assert steps[2:] == ["subscribed early", "checked late", *([] if refused else ["subscribed late"])]
    assert runs["late"].status == ("failed" if refused else "ok")
