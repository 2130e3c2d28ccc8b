"""The filters that format a stack's result."""

from __future__ import annotations

from . import cluster_page, terminal
from .run import Row, Run, run_of

STATES = {"plan": "planned", "available": "outdated"}  # By the key that only its rows have.


def table(result: Row) -> list[str]:
    return terminal.table(_run(result, "", None))


def page(result: Row, title: str = "", check_mode: bool | None = None) -> str:
    return cluster_page.page(_run(result, title, check_mode))


def _run(result: Row, host: str, check_mode: bool | None) -> Run:
    keys = {key for row in result.get("report") or [] for key in row}
    state = next((state for key, state in STATES.items() if key in keys), "present")
    return run_of({"report": [], **result}, host, state, check_mode=check_mode)
