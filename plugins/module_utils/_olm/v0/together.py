"""Operators that go into one namespace together. OLM gives them one OperatorGroup and one plan."""

from __future__ import annotations

import contextlib
from collections import defaultdict
from collections.abc import Iterable, Sequence

from ..._base.errors import BringupError, Reason
from ..._core.context import Context
from ..._core.options import OperatorSpec
from ..._kube.watches import LiveView
from ..._stack.report import Run
from . import install
from .preflight import Install, check_alone, check_together
from .remove import Removal
from .rules.csv import package_of
from .rules.dependencies import dependants
from .rules.namespace_state import Scene, is_manual


def installs(run: Run) -> bool:
    return isinstance(run.spec, OperatorSpec) and run.spec.state != "absent"


def removes(run: Run) -> bool:
    return isinstance(run.spec, OperatorSpec) and run.spec.state == "absent"


def check_all(runs: Sequence[Run], ctx: Context, workers: int) -> None:
    """Check items that are due together. Each one's problems end up in its own `error`."""
    with contextlib.ExitStack() as stack:
        views = {run.name: stack.enter_context(run.context().view()) for run in runs if installs(run)}
        ctx.each(lambda run: _check(run, views.get(run.name)), runs, workers)
        cohorts: defaultdict[str, list[Run]] = defaultdict(list)
        for run in runs:
            if isinstance(run.job, Install) and not run.error:
                cohorts[run.job.goal.namespace].append(run)
        ctx.each(lambda cohort: _check_cohort(cohort, views[cohort[0].name]), cohorts.values(), workers)


def _check(run: Run, view: LiveView | None) -> None:
    with run.guarded():
        if view and isinstance(run.spec, OperatorSpec):
            run.job = check_alone(run.spec, run.context(), view)
        else:
            run.check(run.context())
        if isinstance(run.job, Removal) and run.job.namespace:
            run.required_by = _packages_requiring(run.job, run.context())
    run.stack.progress.retire(run.name)


def _packages_requiring(job: Removal, ctx: Context) -> list[str]:
    with ctx.view() as view:
        scene = Scene(view, job.namespace)
        return [package_of(csv) for csv in dependants(scene.csvs_of(job.spec.name), scene.csvs.values())]


def removed_first(run: Run, others: Iterable[Run]) -> list[Run]:
    """The items that remove an operator which, by its CSV, requires the one that `run` removes."""
    return [
        other
        for other in others
        if isinstance(other.spec, OperatorSpec)
        and other.spec.state == "absent"
        and other.spec.name in run.required_by
        and other.spec.namespace in ("", run.job.namespace)
    ]


def _check_cohort(cohort: list[Run], view: LiveView) -> None:
    first = cohort[0]
    with first.guarded():
        packages = [run.job.goal.package for run in cohort]
        if twice := next((package for package in packages if packages.count(package) > 1), None):
            raise BringupError(
                Reason.SUBSCRIPTION_CONFLICT,
                f"Two items install {twice} in namespace {first.job.goal.namespace}. Keep one.",
            )
        for run, job in zip(cohort, check_together([run.job for run in cohort], first.context(), view)):
            run.job = job
    for run in cohort:
        run.error = first.error


def subscribe_together(run: Run, others: Iterable[Run], ctx: Context) -> None:
    """If a pin came first, its next upgrade would be in every later plan. So its due neighbours subscribe with it.

    `others` must hold only items whose checks have ended.
    """
    namespace = run.job.goal.namespace
    with ctx.locks[namespace]:
        due = [other for other in others if isinstance(other.job, Install) and other.job.goal.namespace == namespace]
        due = [other for other in due if not other.subscribed and not other.error]
        for member in due if any(is_manual(other.job.subscription) for other in due) else [run]:
            if not member.subscribed:
                member.subscribed = True
                with member.guarded():
                    install.subscribe(member.job, ctx if member is run else member.context())
    if run.error:
        raise run.error
