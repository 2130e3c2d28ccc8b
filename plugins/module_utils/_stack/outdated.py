"""A stack with `state: outdated`: the newer versions of each item, and the rows that list them."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from .._base.errors import Reason, as_error
from .._base.findings import Code, Finding
from .._base.objects import Object
from .._core.available import NewerVersions
from .._core.context import Context
from .._core.predictions import without_predictions
from .item import StackItem


def list_versions(items: Sequence[StackItem], ctx: Context, workers: int) -> None:
    ctx.each(_list, [item for item in items if not item.is_left_out], workers)


def _list(item: StackItem) -> None:
    item.started, start = item.stack.progress.elapsed, time.monotonic()
    item.observe_once()
    if not item.why_unobserved:  # A pending upgrade may be unknown, and the newer versions known all the same.
        item.outcome.not_checked = {_as_detail(each): None for each in item.outcome.not_checked}
    if item.options.state != "absent" and not item.error:
        ctx = without_predictions(item.context())
        with _or_not_checked(item):
            item.newer = item.group.newer_versions(item, ctx)
        for declared in item.will_have if item.kind.can_have_operators else ():
            with _or_not_checked(item):
                item.newer_of_operators += ctx.hooks.operators.newer_versions(ctx, declared.ref, declared.obj)
    item.ended = item.started + time.monotonic() - start
    item.stack.progress.finish_item(item.name)


def _as_detail(finding: Finding) -> Finding:
    return finding._replace(code=Code.DETAIL) if finding.code is Code.UPGRADES else finding


@contextmanager
def _or_not_checked(item: StackItem) -> Iterator[None]:
    """One repository that is down must not cost the other items their rows."""
    try:
        yield
    except Exception as error:
        cause = as_error(error)
        if cause.reason is Reason.INTERRUPTED:
            raise
        item.outcome.add_unverified(Code.UPGRADES, f"The newer versions are unknown. {cause.message}")


def outdated_row(row: Object, item: StackItem) -> Object:
    """`row` is the item's row in any other report. An item without versions has those of its one operator."""
    operators = {
        (each["name"], each["namespace"]): {**each, **NewerVersions().as_result()} for each in row["operators"]
    }
    for package, namespace, newer in item.newer_of_operators:
        absent = {"name": package, "namespace": namespace, "version": None, "healthy": False, "pending_upgrade": None}
        operators[package, namespace] = {**operators.get((package, namespace), absent), **newer.as_result()}
    newer = item.newer
    if len(operators) == len(item.newer_of_operators) == 1 and not (item.wanted or item.before.exists is not None):
        newer = item.newer_of_operators[0].newer
    listed = {**row, **newer.as_result(), "operators": list(operators.values())}
    listed.update(drift=[], differences=[], diffs=[])  # Those of a catalog's dry run.
    if row["status"] not in ("ok", "changed"):
        return listed
    return {**listed, "status": "ok", "msg": "", "installed": item.before.exists, "healthy": item.before.healthy}
