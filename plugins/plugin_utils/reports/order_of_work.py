"""The end of a plan for the next OpenShift: which upgrades come before the cluster's, and which after."""

from __future__ import annotations

from collections.abc import Iterator

from ...module_utils._base.findings import Code
from ...module_utils._base.text import listing
from .differences import Listed
from .run import Row, Run

MAX_NAMED = 30


def title(run: Run) -> str:
    return f"Order of work for OpenShift {run.next_openshift}"


def stages(run: Run) -> list[Listed]:
    """Empty unless this is such a plan."""
    if not run.next_openshift or run.has_no_answer:
        return []
    operators = [(row, each) for row in run.rows for each in (row.get("plan") or {}).get("next_openshift") or []]
    unknown = list(_unknown(run))
    before = [sentence for row, each in operators for sentence in _before(_subject(row, each), each)]
    after = [_step(_subject(row, each), _start(each), each["after"]) for row, each in operators if each["after"]]
    return [
        ("Before the cluster's upgrade", [*before, *unknown] or ["Nothing."]),
        ("After the cluster's upgrade", after or ["Nothing that is known." if unknown else "Nothing."]),
    ]


def _before(subject: str, operator: Row) -> Iterator[str]:
    if operator["running"] not in (None, operator["version"]):
        yield f"{subject}: carry out this plan, from {operator['running']} to {operator['version']}."
    if operator["before"] and operator["running"] is None:
        channel = f" from channel {operator['before']['channel']}" if operator["before"]["channel"] else ""
        yield f"{subject}: install {operator['before']['version']}{channel}, and not as this plan would."
    elif operator["before"]:
        yield _step(subject, operator["version"], operator["before"])
    if operator["has_way"] is None:
        yield f"{subject}: {operator['version']} cannot cross. Make its present catalog readable to see what can."
    elif not operator["has_way"]:
        yield f"{subject}: no known version gets it across. Remove or replace it, or wait for a new release of it."
    if not operator["upgradeable"]:
        yield f"{subject}: resolve what makes it report Upgradeable: False."


def _step(subject: str, start: str, step: Row) -> str:
    switch = [f"switch to channel {step['channel']}"] if step["channel"] else []
    upgrade = [f"upgrade from {start} to {step['version']}"] if step["version"] != start else []
    return f"{subject}: {' and '.join([*switch, *upgrade])}."


def _start(operator: Row) -> str:
    """The version with which it crosses."""
    return str((operator["before"] or operator)["version"])


def _subject(row: Row, operator: Row) -> str:
    package = str(operator["package"])
    return str(row["name"]) if package in row["name"].split("/") else f"{package} ({row['name']})"


def _unknown(run: Run) -> Iterator[str]:
    codes = (Code.NEXT_OPENSHIFT.value, Code.ITEM.value, Code.OLM.value)
    names = [
        row["name"]
        for row in run.rows
        if row["status"] == "skipped" or any(each["code"] in codes for each in row["not_checked"])
    ]
    if any(each["code"] == Code.UNMANAGED.value for each in run.not_checked):
        names.append("the operators that could not be listed")
    if names:
        yield f"Find out what could not be checked of {listing(names, MAX_NAMED)}."
