"""`bringup_fail_on`: which rows of a status, a plan or a list of newer versions fail the run."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Any

from ...module_utils._base.errors import invalid
from ...module_utils._base.findings import Code
from ...module_utils._base.text import listing, nearest
from . import newer
from .run import Row, Run, is_unhealthy

UNDECLARED = ("unmanaged", "dropped")
# What a condition depends on. If one of these was not checked, the condition is met.
DEPENDS_ON: dict[str, set[Code]] = {
    "failed": {Code.ITEM, Code.OLM, Code.HEALTH},
    "drift": {Code.ITEM, Code.OLM, Code.DRIFT},
    "pending_upgrade": {Code.OLM, Code.DRIFT, Code.UPGRADES},
    "unmanaged": {Code.UNMANAGED},
    "blocked": {Code.ITEM, Code.OLM, Code.NEXT_OPENSHIFT},
    "outdated": newer.DEPENDS_ON,
}
# These can only keep a change from succeeding, and so count only for an item that would change.
A_CHANGE_DEPENDS_ON: dict[str, set[Code]] = {
    "failed": {Code.PREREQUISITE, Code.PACKAGE},
    "blocked": {Code.PREREQUISITE, Code.PACKAGE, Code.HOPS, Code.CRDS, Code.DEPENDENCIES},
}


def _has_failed(row: Row) -> bool:
    return bool(row["status"] == "failed" or (row["status"] not in UNDECLARED and is_unhealthy(row)))


def _has_drifted(row: Row) -> bool:
    action = (row.get("plan") or {}).get("action", "none")
    return bool(row["status"] in ("changed", "dropped") or row["drift"] or action != "none")


CONDITIONS: dict[str, Callable[[Row], bool]] = {
    "failed": _has_failed,
    "drift": _has_drifted,
    "pending_upgrade": lambda row: bool(row["pending_upgrade"]) and row["status"] not in UNDECLARED,
    "unmanaged": lambda row: bool(row["status"] == "unmanaged"),
    "blocked": lambda row: bool(row["status"] == "failed" or (row.get("plan") or {}).get("blockers")),
}
OF_NEWER_VERSIONS = {"outdated": newer.is_outdated}  # cluster_outdated checks these, and none of the others.
ALL = {**CONDITIONS, **OF_NEWER_VERSIONS}


def conditions(given: Any) -> list[str]:
    """From a list, or from words with commas between them, as `-e` gives them."""
    if given is None:
        return []
    words = re.findall(r"[^\s,'\"\[\]]+", given) if isinstance(given, str) else given
    if not isinstance(words, list):
        raise invalid(f"`bringup_fail_on` must be a list of any of {listing(ALL)}, but is {given}.")
    for word in map(str, words):
        if word not in ALL:
            guess = "".join(f" Did you mean {name}?" for name in nearest(word, ALL)[:1])
            raise invalid(f'`bringup_fail_on` has "{word}", but takes only {listing(ALL)}.{guess}')
    return list(dict.fromkeys(words))


def complaint(run: Run, fail_on: Sequence[str]) -> str:
    """Empty if the run passes. It cannot pass a gate of which it checks nothing."""
    if fail_on and (others := _of_other_playbooks(run, fail_on)) == list(fail_on):
        return f"{_unchecked(others)} Give it a condition that it checks, or none: `-e bringup_fail_on=`."
    found = {name: meeting(run, name) for name in fail_on if _checks(run, name)}
    met = [f"{name} ({listing(items, 6)})" for name, items in found.items() if items]
    return f"`bringup_fail_on` fails this run for {listing(met)}. The report above has the details." if met else ""


def warnings(run: Run, fail_on: Sequence[str]) -> list[str]:
    others = _of_other_playbooks(run, fail_on)
    return [_unchecked(others)] if 0 < len(others) < len(fail_on) else []


def _of_other_playbooks(run: Run, fail_on: Sequence[str]) -> list[str]:
    return [name for name in fail_on if not _checks(run, name)]


def _checks(run: Run, condition: str) -> bool:
    return condition in (OF_NEWER_VERSIONS if run.lists_versions else CONDITIONS)


def _unchecked(names: Sequence[str]) -> str:
    playbooks = "cluster_outdated does" if "outdated" in names else "cluster_status and cluster_plan do"
    return f"`bringup_fail_on` has {listing(names)}, which this playbook does not check. Only {playbooks}."


def meeting(run: Run, condition: str) -> list[str]:
    """The names of what meets the condition, or may do so for all that is known."""
    found, codes = [], DEPENDS_ON[condition]
    is_about_all_operators = condition == "blocked" and run.next_openshift
    for row in run.rows:
        of_change = A_CHANGE_DEPENDS_ON.get(condition, set()) if _has_drifted(row) else set()
        if row["left_out"] and row["status"] == "skipped" and not is_about_all_operators:
            continue
        if condition == "outdated" and row["status"] in UNDECLARED:
            continue
        if ALL[condition](row):
            found.append(row["name"])
        elif _is_unknown(row, condition) or _lacks(row["not_checked"], codes | of_change):
            found.append(f"{row['name']}, which could not be checked")
    if _lacks(run.not_checked, {Code.UNMANAGED} if is_about_all_operators else codes & {Code.UNMANAGED}):
        found.append("what could not be listed")
    if condition in ("drift", "blocked") and _lacks(run.not_checked, {Code.DRIFT}):
        found.append("the platform's record, which could not be read")
    return found


def _is_unknown(row: Row, condition: str) -> bool:
    """Nothing is known of an item that was skipped, and no newer version of one that has failed."""
    if condition == "outdated" and row["status"] == "failed":
        return True
    return bool(row["status"] == "skipped") and condition != "unmanaged"


def _lacks(not_checked: Sequence[Row], codes: set[Code]) -> bool:
    return any(Code(each["code"]) in codes for each in not_checked)
