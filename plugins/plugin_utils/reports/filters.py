"""The filters that format a stack's result."""

from __future__ import annotations

from . import cluster_page, terminal
from .run import Row, Run, run_of


def table(result: Row) -> list[str]:
    return terminal.table(_run(result, "", None))


def page(result: Row, title: str = "", check_mode: bool | None = None) -> str:
    return cluster_page.page(_run(result, title, check_mode))


def _run(result: Row, host: str, check_mode: bool | None) -> Run:
    is_plan = any("plan" in row for row in result.get("report") or [])
    return run_of({"report": [], **result}, host, "planned" if is_plan else "present", check_mode=check_mode)
