"""One cluster's run: all that the reports are made from."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timezone
from typing import Any

from ...module_utils._base.errors import Reason
from ...module_utils._base.objects import Object
from ...module_utils._core.available import NewerVersions

Row = Mapping[str, Any]

CLUSTER_ROW = "(cluster)"
NOT_RUN = "NotRun"
# What a row of an earlier release may lack, and what the row for a whole cluster leaves empty.
EMPTY_ROW: Row = {
    **dict.fromkeys(("id", "version", "wanted", "previous_version", "pending_upgrade", "started", "reason")),
    **dict.fromkeys(("needs", "drift", "differences", "diffs", "warnings", "leftovers", "not_checked"), ()),
    "module": "",
    "left_out": False,
    "msg": "",
    "healthy": None,
    "installed": None,
    "elapsed": 0,
}
PLAN_LISTS = ("hops", "crd_changes", "new_permissions", "blockers", "not_checked", "notices")


@dataclass(frozen=True)
class Run:
    """It holds only what JSON can."""

    host: str
    state: str  # operator_stack's `state`.
    check_mode: bool | None = False  # None if it is not known.
    time: str = ""
    server: str = ""
    elapsed: float = 0
    rows: Sequence[Row] = ()
    critical_path: Sequence[str] = ()
    timeline: Sequence[Row] = ()
    warnings: Sequence[str] = ()  # These two leave out what a row has.
    not_checked: Sequence[Row] = ()
    leftovers: Sequence[Row] = ()  # Those of no row.
    unaccounted: Sequence[Row] = ()
    reason: str = ""  # Empty unless it failed.
    cluster_problem: str = ""  # What went wrong that no item is to blame for.
    keeps_olm: bool = False  # Whether it is a removal whose variables declare OLM itself.
    next_openshift: str = ""
    wave: Row | None = (
        None  # Its `name`, `batches`, `max_failures` and `soak`, and the `batch` that this cluster is in.
    )

    @property
    def is_plan(self) -> bool:
        return self.state == "planned"

    @property
    def lists_versions(self) -> bool:
        return self.state == "outdated"

    @property
    def is_read_only(self) -> bool:
        return self.state in ("planned", "inspected", "outdated")

    @property
    def is_partial(self) -> bool:
        return any(row["left_out"] for row in self.rows)

    @property
    def has_no_answer(self) -> bool:
        """Whether it ended before anything was known about any item."""
        return bool(self.reason) and all(row["status"] in ("skipped", "dropped") for row in self.rows)

    @property
    def mark(self) -> str:
        """The word for a cluster that failed as a whole."""
        if self.reason == NOT_RUN:
            return "not run"
        if self.reason == Reason.UNREACHABLE.value:
            return "unreachable"
        return "failed" if self.cluster_problem else ""


def run_of(result: Row, host: str, state: str, *, check_mode: bool | None = False) -> Run:
    """`result` is operator_stack's, or that of whatever failed in its place."""
    rows = [{**EMPTY_ROW, **row} for row in result.get("report") or []]
    reason = reason_of(result)
    of_rows = {f"{row['name']}: {text}" for row in rows for text in row["warnings"]}
    said = {*of_rows, *(result.get("unverified") or [])}
    warnings = [str(text) for text in result.get("warnings") or [] if text not in said]
    return Run(
        host=host,
        state=state,
        check_mode=check_mode,
        time=now(),
        server=result.get("server") or "",
        elapsed=result.get("elapsed") or 0,
        rows=rows,
        critical_path=result.get("critical_path") or [],
        timeline=result.get("timeline") or [],
        warnings=warnings,
        not_checked=result.get("not_checked") or [],
        leftovers=result.get("leftovers") or [],
        unaccounted=result.get("unaccounted") or [],
        reason=reason,
        cluster_problem=_cluster_problem(result) if reason else "",
    )


def is_unhealthy(row: Row) -> bool:
    """Whether it is installed and not healthy. What is not installed yet is not healthy either, but that is drift."""
    return row["healthy"] is False and bool(row["installed"] or row["status"] == "ok")


def not_run(host: str, like: Run, why: str) -> Run:
    """`like` is another host's run of the same play."""
    return Run(
        host,
        like.state,
        like.check_mode,
        now(),
        reason=NOT_RUN,
        cluster_problem=why,
        next_openshift=like.next_openshift,
    )


def reason_of(result: Row) -> str:
    """Empty for a success. The playbooks keep the task from failing, so `failed` alone does not tell."""
    if result.get("unreachable"):
        return Reason.UNREACHABLE.value
    if result.get("reason"):
        return str(result["reason"])
    return "Failed" if result.get("failed") or "report" not in result else ""


def message_of(result: Row) -> str:
    """A failure's message. Of a module that could not start, Ansible has the cause only in its output."""
    output = result.get("module_stderr") or result.get("module_stdout") or ""
    return "\n".join(filter(None, [last_cause(str(result.get("msg") or "")), output.strip()])) or "The task failed."


def failure_of(result: Row) -> Object:
    """What the playbooks' last task fails the host with."""
    how = "unreachable" if result.get("unreachable") else "failed"
    return {how: True, "reason": reason_of(result), "msg": message_of(result)}


def last_cause(message: str) -> str:
    """Up to 2.18, Ansible wraps a template's error once for each variable on the way, and quotes each one's value."""
    is_wrapped = "An unhandled exception occurred while templating" in message
    return (message.rpartition("original message: ")[2] if is_wrapped else message).strip()


def json_rows(run: Run) -> list[Row]:
    """The stack's rows, after one for the cluster if that failed as a whole."""
    if not run.cluster_problem:
        return list(run.rows)
    status = "skipped" if run.reason == NOT_RUN else "failed"
    row: Object = {"name": CLUSTER_ROW, "status": status, **EMPTY_ROW}
    row.update(reason=run.reason, msg=run.cluster_problem, healthy=False)
    if run.is_plan:
        row["plan"] = {"action": "none", "hops_certain": False, **dict.fromkeys(PLAN_LISTS, ())}
        row["plan"].update(blockers=[run.cluster_problem], not_checked=["No item was checked."])
    if run.lists_versions:
        row.update(NewerVersions().as_result())
    return [row] if run.has_no_answer else [row, *run.rows]


def now() -> str:
    return datetime.now(timezone.utc).strftime("%Y-%m-%d %H:%M UTC")


def _cluster_problem(result: Row) -> str:
    if not result.get("problems"):
        return message_of(result)
    return "\n".join(problem["msg"] for problem in result["problems"] if "item" not in problem)
