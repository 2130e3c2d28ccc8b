"""`bringup_fail_on`: which rows of a status or a plan fail the run."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Any

from ...module_utils._base.errors import invalid
from ...module_utils._base.text import listing, nearest
from ...module_utils._core.tasks import UNMANAGED_UNKNOWN
from .run import Row, Run


def _has_failed(row: Row) -> bool:
    """What is not installed yet is not healthy either, but that is drift."""
    is_installed = row["status"] == "ok" or (row["status"] == "changed" and row["version"])
    return bool(row["status"] == "failed" or (is_installed and row["healthy"] is False))


def _has_drifted(row: Row) -> bool:
    action = (row.get("plan") or {}).get("action", "none")
    return bool(row["status"] == "changed" or row["drift"] or action != "none")


CONDITIONS: dict[str, Callable[[Row], bool]] = {
    "failed": _has_failed,
    "drift": _has_drifted,
    "pending_upgrade": lambda row: bool(row["pending_upgrade"]) and row["status"] != "unmanaged",
    "unmanaged": lambda row: bool(row["status"] == "unmanaged"),
    "blocked": lambda row: bool(row["status"] == "failed" or (row.get("plan") or {}).get("blockers")),
}


def conditions(given: Any) -> list[str]:
    """From a list, or from words with commas between them, as `-e` gives them."""
    if given is None:
        return []
    words = re.findall(r"[^\s,'\"\[\]]+", given) if isinstance(given, str) else given
    if not isinstance(words, list):
        raise invalid(f"`bringup_fail_on` must be a list of any of {listing(CONDITIONS)}, but is {given}.")
    for word in map(str, words):
        if word not in CONDITIONS:
            guess = "".join(f" Did you mean {name}?" for name in nearest(word, CONDITIONS)[:1])
            raise invalid(f'`bringup_fail_on` has "{word}", but takes only {listing(CONDITIONS)}.{guess}')
    return list(dict.fromkeys(words))


def complaint(run: Run, fail_on: Sequence[str]) -> str:
    """Empty if the run passes."""
    found = {name: [row["name"] for row in run.rows if CONDITIONS[name](row)] for name in fail_on}
    if any(text.startswith(UNMANAGED_UNKNOWN) for text in run.not_checked):
        for name in found.keys() & ({"unmanaged", "blocked"} if run.next_openshift else {"unmanaged"}):
            found[name].append("what could not be listed")
    met = [f"{name} ({listing(items, 6)})" for name, items in found.items() if items]
    return f"`bringup_fail_on` fails this run for {listing(met)}. The report above has the details." if met else ""
