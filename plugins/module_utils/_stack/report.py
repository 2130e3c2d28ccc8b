"""The rows of a stack's report."""

from __future__ import annotations

from collections.abc import Sequence

from .._base.errors import Reason
from .._base.findings import Code, Severity, worded
from .._base.objects import Object
from .._base.text import counted, listing
from .._core.context import Context
from .._core.operators import RunningOperator
from .._core.predictions import is_check_mode
from .._core.tasks import Installed, Unmanaged
from .differences import compared
from .installed import is_installed
from .item import StackItem
from .options import StackEntry, StackResult
from .previews import not_checked_by_run


def item_status(item: StackItem) -> str:
    if item.options.is_dropped and (item.is_in_report or not (item.error or item.ended is not None)):
        return "dropped"
    if item.error:
        return "skipped" if item.error.reason is Reason.NEED_FAILED else "failed"
    if item.ended is None or item.is_left_out:
        return "skipped"
    return "changed" if item.outcome.changes else "ok"


def item_summary(item: StackItem) -> str:
    if item.options.is_dropped and (item.is_in_report or not item.error):
        return f"No longer declared. {_fate(item)}".strip()
    if item.error:
        return item.error.message
    if item.is_left_out:
        return "Left out of this run, and healthy." if _health(item) else "Left out of this run."
    if item.ended is None:
        return "Not started."
    if item.is_passed_over:
        return " ".join([f"Not run, since nothing changed in {listing(item.when_changed)}.", *item.outcome.unhealthy])
    ctx, sentences = item.context(), []
    if item.outcome.changes:
        changes = counted(len(item.outcome.changes), "change")
        sentences.append(f"{changes} due." if is_check_mode(ctx) else f"{changes}.")
    if item.options.state != "absent":
        sentences.append(_upgrade_note(item.after or item.before))
    return " ".join(filter(None, [*sentences, *item.outcome.unhealthy]))


def _fate(item: StackItem) -> str:
    """Of a dropped item."""
    if item.error or item.why_not_pruned:
        return item.why_not_pruned
    if item.ended is None:
        return "Pruning removes it."
    changes = counted(len(item.outcome.changes), "change")
    done = f"Its removal makes {changes}." if is_check_mode(item.stack) else f"Removed, with {changes}."
    if item.outcome.result.as_dict().get("leftovers") and not getattr(item.options, "purge", False):
        return f"{done} To delete the data that stays, declare it for one run with `state: absent` and `purge: true`."
    return done


def keep_item(ctx: Context, module: str, name: str, namespace: str, why: str) -> None:
    """List a whole item among the stack's leftovers."""
    entry = {"api_version": None, "kind": module, "namespace": namespace or None, "name": name, "why": why}
    ctx.result(StackResult).leftovers.append(entry)


def report_row(entry: StackEntry, needs: Sequence[str], item: StackItem, *, is_planned: bool) -> Object:
    now = item.after or item.before
    has_run = item.started is not None and item.ended is not None
    row = {
        "name": entry.name,
        "id": entry.id or entry.name,
        "module": entry.kind.name if entry.kind else "",
        "needs": needs,
        "status": item_status(item),
        "left_out": item.is_left_out,
        "version": now.version,
        "wanted": item.wanted,
        "previous_version": item.before.version if item.before.version != now.version else None,
        "pending_upgrade": now.pending_upgrade,
        "operators": list(map(_operator_entry, now.operators)),
        "installed": is_installed(item),
        "healthy": _health(item),
        **compared(item),
        "warnings": list(item.outcome.warnings),
        "leftovers": item.outcome.result.as_dict().get("leftovers", []),
        "started": item.started,
        "elapsed": round((item.ended or 0) - (item.started or 0), 2) if has_run else 0,
        "reason": item.error.reason.value if item.error else None,
        "msg": item_summary(item),
        "not_checked": worded(
            item.outcome.preview.having(Severity.NOT_CHECKED) if is_planned else not_checked_by_run(item)
        ),
    }
    return {**row, "plan": item.outcome.preview.as_result()} if is_planned else row


def unmanaged_row(name: str, module: str, found: Unmanaged, *, is_planned: bool) -> Object:
    row: Object = {
        "name": name,
        "id": None,
        "namespace": found.namespace,
        "module": module,
        "needs": [],
        "status": "unmanaged",
        "left_out": False,
        "version": found.installed.version,
        "wanted": None,
        "previous_version": None,
        "pending_upgrade": found.installed.pending_upgrade,
        "operators": [],
        "installed": found.installed.exists,
        "healthy": found.installed.healthy,
        "drift": [],
        "differences": [],
        "diffs": [],
        "warnings": [],
        "leftovers": [],
        "started": None,
        "elapsed": 0,
        "reason": None,
        "msg": f"{found.note} {_upgrade_note(found.installed)}".strip(),
        "not_checked": worded(found.preview.having(Severity.NOT_CHECKED)),
        **(found.newer.as_result() if found.newer else {}),
    }
    return {**row, "plan": found.preview.as_result()} if is_planned else row


def _operator_entry(operator: RunningOperator) -> Object:
    return {
        "name": operator.package,
        "namespace": operator.namespace,
        "version": operator.version,
        "healthy": operator.healthy,
        "pending_upgrade": operator.pending_upgrade,
    }


def _upgrade_note(installed: Installed) -> str:
    """It also says what runs of the item's operators, where the row's version does not."""
    operators = installed.operators
    if not operators or [each.version for each in operators] == [installed.version]:
        return _pending(installed.pending_upgrade)
    return " ".join(f"{_state_of(each)} {_pending(each.pending_upgrade)}".strip() for each in operators)


def _state_of(operator: RunningOperator) -> str:
    if operator.version is None:
        return f"{operator.package} is not installed."
    return f"{operator.package} is at {operator.version}{'' if operator.healthy else ', and not healthy'}."


def _pending(upgrade: Object | None) -> str:
    if not upgrade:
        return ""
    version, newest = upgrade["version"] or upgrade["csv"], upgrade.get("newest")
    further = f" The channel's newest version is {newest}." if newest not in (None, version) else ""
    return f"An upgrade to {version} is pending.{further}"


def _health(item: StackItem) -> bool | None:
    if item_status(item) == "dropped":
        return item.before.healthy
    if item.is_left_out and item_status(item) == "skipped":
        return True if item.is_installed else None
    if item_status(item) not in ("ok", "changed") or item.outcome.unhealthy:
        return False
    if any(each.code is Code.HEALTH for each in item.outcome.not_checked):
        return None
    if item.is_installed is not None:
        return item.is_installed and item.before.healthy is not False
    return True if item.options.wait else None
