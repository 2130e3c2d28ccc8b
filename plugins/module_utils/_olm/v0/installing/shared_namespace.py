"""A stack's operators that go into one namespace at one time. OLM gives them one OperatorGroup and one InstallPlan."""

from __future__ import annotations

import contextlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from ...._base.errors import BringupError, Reason
from ...._base.snapshot import ClusterSnapshot
from ...._core.context import Context
from ...options import OperatorItem
from ..namespace_state import is_manual
from . import install
from .checked import CheckedInstall
from .operator_group import create_suggested_namespace
from .preflight import check_alone, check_together


def check_all(items: Sequence[OperatorItem], operators: Sequence[OperatorItem], ctx: Context, workers: int) -> None:
    """Check each of `items` alone, and then those of each namespace together. `operators` are all of the stack's."""
    with contextlib.ExitStack() as stack:
        snapshots = {item: stack.enter_context(item.context().snapshot()) for item in items}
        ctx.each(lambda item: _check_one(item, snapshots[item]), items, workers)
        by_namespace: defaultdict[str, dict[OperatorItem, CheckedInstall]] = defaultdict(dict)
        for item, checked in _installs(items).items():
            by_namespace[checked.desired.namespace][item] = checked
        ctx.each(lambda group: _check_namespace(group, operators, snapshots), by_namespace.values(), workers)


def _installs(items: Iterable[OperatorItem]) -> dict[OperatorItem, CheckedInstall]:
    return {item: checked for item in items if not item.is_stopped and (checked := install.checked_in(item.plan))}


def _check_one(item: OperatorItem, snapshot: ClusterSnapshot) -> None:
    with item.catching_errors():
        item.plan = install.as_plan(check_alone(item.options, item.context(), snapshot))


def _check_namespace(
    installs: Mapping[OperatorItem, CheckedInstall],
    operators: Sequence[OperatorItem],
    snapshots: Mapping[OperatorItem, ClusterSnapshot],
) -> None:
    """What is wrong with the namespace fails all of its items."""
    first = min(installs, key=lambda item: item.error is not None)
    with first.catching_errors():
        packages = [each.desired.package for each in installs.values()]
        if twice := next((package for package in packages if packages.count(package) > 1), None):
            raise BringupError(
                Reason.SUBSCRIPTION_CONFLICT,
                f"Two items install {twice} in namespace {installs[first].desired.namespace}. Keep one.",
            )
        for item, checked in zip(installs, check_together(list(installs.values()), first.context(), snapshots[first])):
            run = partial(_run, item, checked, operators)
            item.plan = replace(install.as_plan(checked), run=run, can_go_stale=False)
    for item in installs:
        item.error, item.is_stopped = item.error or first.error, first.is_stopped


def _run(item: OperatorItem, own: CheckedInstall, operators: Sequence[OperatorItem], ctx: Context) -> None:
    """Subscribe this item's operator and, if any is Manual, the other due operators of its namespace too.

    They then share one InstallPlan, which is quicker than one for each.
    """
    namespace = own.desired.namespace
    with ctx.locks[namespace]:
        subscribed: set[OperatorItem] = ctx.cache.setdefault(_run, set())
        due = {
            each: checked
            for each, checked in _installs(each for each in operators if each.is_due).items()
            if checked.desired.namespace == namespace and each not in subscribed
        }
        goes_together = any(is_manual(checked.subscription) or checked.holds for checked in due.values())
        for each, checked in due.items():
            if any(other.options.needed_by is each.options for other in due):  # That one subscribes first.
                with each.catching_errors():
                    its_own = ctx if each is item else each.context()
                    create_suggested_namespace(each.options, namespace, checked.suggested_metadata, its_own)
        for each, checked in due.items():
            if goes_together or each is item:
                subscribed.add(each)
                with each.catching_errors():
                    install.subscribe(checked, ctx if each is item else each.context())
    if not item.is_stopped:
        install.finish(own, ctx)
