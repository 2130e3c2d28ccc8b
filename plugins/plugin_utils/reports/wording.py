"""What the reports say about a run and its rows, as plain text. Each form escapes it and lays it out."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ...module_utils._base.findings import Code
from ...module_utils._base.text import counted
from . import differences, newer
from .differences import object_name
from .run import Row, Run

TITLES = {
    "present": "Bring-up of",
    "absent": "Removal from",
    "inspected": "Status of",
    "planned": "Plan for",
    "outdated": "Newer versions for",
}
# Each word for a row, in the order of a summary, with its colour.
TONES = {
    "failed": "failed",
    "blocked": "failed",
    "unhealthy": "failed",
    "install": "changed",
    "upgrade": "changed",
    "downgrade": "changed",
    "change": "changed",
    "remove": "changed",
    "changed": "changed",
    "drifted": "changed",
    "pending": "changed",
    "dropped": "changed",
    "outdated": "changed",
    "deprecated": "changed",
    "not checked": "unknown",
    "skipped": "unknown",
    "no change": "ok",
    "ok": "ok",
    "up to date": "ok",
    "no source": "ok",
    "left out": "unknown",
    "unmanaged": "unmanaged",
}
PLAN_SECTIONS = {
    "blockers": ("Blockers", "blocker"),
    "crd_changes": ("CRD changes", "CRD change"),
    "new_permissions": ("New permissions", "new permission"),
    "notices": ("Notices", "notice"),
}
UNACCOUNTED = "Not part of any item, operator or release"
LONGEST_NOTE = 100


class Section(NamedTuple):
    title: str
    sentences: Sequence[str]
    is_diff: bool = False  # Then they are the lines of a unified diff.


def title(state: str, subject: str) -> str:
    return f"{TITLES[state]} {subject}"


def kind_of_run(run: Run) -> str:
    if run.next_openshift:
        return f"Read-only: nothing was changed. Checked for an upgrade to OpenShift {run.next_openshift}"
    if run.is_read_only:
        return "Read-only: nothing was changed"
    if run.check_mode is None:
        return ""
    return "Check run: nothing was changed" if run.check_mode else "Real run, not a check"


def verdict(row: Row, run: Run) -> str:
    """One of TONES. In a plan, "no change" is only for an item that was checked in full."""
    plan, status = row.get("plan"), str(row["status"])
    if row["left_out"] and status == "skipped":
        return "left out"
    if run.lists_versions and status in ("ok", "changed"):
        return newer.verdict(row)
    if plan and plan["blockers"]:
        return "blocked"
    if run.state == "inspected" and status == "changed":
        return "pending" if differences.is_only_declared_anew(row, run) else "drifted"
    if not plan or status in ("failed", "unmanaged"):
        return "unhealthy" if status == "ok" and row["healthy"] is False else status
    if plan["action"] != "none":
        return str(plan["action"])
    if status == "dropped":
        return status
    if status == "skipped" or plan.get("not_checked"):
        return "not checked"
    return "unhealthy" if row["healthy"] is False else "no change"


def tally(run: Run) -> str:
    counts = Counter(verdict(row, run) for row in run.rows)
    is_verb = ("install", "upgrade", "downgrade", "change", "remove")
    words = {**{word: f"to {word}" for word in is_verb}, "no change": "unchanged", "no source": "without a source"}
    counts_in_words = ", ".join(f"{counts[word]} {words.get(word, word)}" for word in TONES if counts[word])
    return f"Partial run: {counts_in_words}" if run.is_partial else counts_in_words or "No items"


def summary(run: Run) -> str:
    if run.has_no_answer:
        return f"{run.mark.capitalize()}: no item was {'checked' if run.is_read_only else 'started'}."
    if run.is_read_only:
        partly = sum(verdict(row, run) != "not checked" and bool(not_checked(row)) for row in run.rows)
        return f"{tally(run)}." + (f" {counted(partly, 'item')} could be checked only in part." if partly else "")
    path = f" Critical path: {' > '.join(run.critical_path)}." if run.critical_path else ""
    return f"{tally(run)} in {run.elapsed:.1f} s.{path}"


def versions(row: Row, run: Run) -> str:
    """From which version to which, such as "1.0.0 -> 1.1.0". In a plan, with each one on the way."""
    steps = [row["previous_version"], row["version"]]
    would_change = run.check_mode and row["status"] == "changed"
    if run.is_plan:
        hops = list(_plan(row, "hops"))
        if hops and not row["plan"]["hops_certain"]:
            return " -> ".join([row["version"] or "none", *hops]) + " (path not certain)"
        steps = [row["version"] or "none", *hops] if hops else [row["version"]]
    elif run.state == "absent" and row["status"] == "changed" and any(steps):
        steps = [row["previous_version"] or row["version"], "none"]
    elif run.state == "present" and would_change and row["wanted"] not in (None, row["version"]):
        steps = [row["version"] or "none", row["wanted"]]
    return " -> ".join(filter(None, steps)) or "-"


def table(run: Run) -> list[list[str]]:
    """A heading, and the cells of each row. The second column is the verdict, and the last one the note."""
    if run.is_plan:
        heading = ["Item", "Action", "Version", "Note"]
        cells = [[versions(row, run)] for row in run.rows]
    elif run.lists_versions:
        heading = ["Item", "Status", "Running", "Declared", "Reachable", "Newest", "Note"]
        cells = [[row["version"] or "-", row["wanted"] or "-", *newer.cells(row)] for row in run.rows]
    elif run.is_read_only:
        heading = ["Item", "Status", "Running", "Declared", "Note"]
        cells = [[row["version"] or "-", row["wanted"] or "-"] for row in run.rows]
    else:
        heading = ["Item", "Status", "Version", "Seconds", "Note"]
        cells = [[versions(row, run), f"{row['elapsed']:.1f}"] for row in run.rows]
    return [
        heading,
        *([row["name"], verdict(row, run), *middle, note(row, run)] for row, middle in zip(run.rows, cells)),
    ]


def note(row: Row, run: Run) -> str:
    """What fits into a table. `sections` has the rest."""
    if row["status"] == "failed" and "plan" not in row:
        return str(row["reason"])
    counts = [counted(len(_plan(row, key)), noun) for key, (_title, noun) in PLAN_SECTIONS.items() if _plan(row, key)]
    counts += newer.counts(row)
    if run.is_read_only and (drifted := differences.drifted_objects(row, run)):
        counts.insert(0, counted(drifted, "drifted object"))
    if not_checked(row):
        counts.append(f"{len(not_checked(row))} not checked")
    message = f"{row['reason']}:" if row["status"] == "failed" else _message(row)
    if not _fits(message):
        first = message.partition(". ")[0]
        message = f"{first}. More in the details." if _fits(first) else "See the details."
    return f"{message} {', '.join(counts)}{'.' if counts else ''}".strip()


def sections(row: Row, run: Run) -> list[Section]:
    """All that there is to say about a row beyond its line in the table, but for its leftovers."""
    found = []
    if row["status"] == "failed" and not _plan(row, "blockers"):
        found.append(Section(f"Failed ({row['reason']})", [row["msg"]]))
    elif row["status"] != "failed" and not _fits(_message(row)):
        found.append(Section("Note", [row["msg"]]))
    found += [Section(heading, _plan(row, key)) for key, (heading, _noun) in PLAN_SECTIONS.items()]
    found += [Section(*each) for each in newer.sections(row)]
    found.append(Section("Not checked", not_checked(row)))
    found += _difference_sections(row, run)
    said = {sentence for section in found for sentence in section.sentences}
    found.append(Section("Warnings", [warning for warning in row["warnings"] if warning not in said]))
    found += [Section(*each, is_diff=True) for each in differences.diffs(row)]
    return [section for section in found if section.sentences]


def cluster_sections(run: Run) -> list[Section]:
    """What concerns no single item."""
    problem = [run.cluster_problem] if run.cluster_problem else []
    found = [
        Section(run.mark.capitalize() + (f" ({run.reason})" if _has_own_code(run) else ""), problem),
        Section("Not checked", [each["msg"] for each in run.not_checked]),
        Section("Warnings", run.warnings),
        Section(UNACCOUNTED, list(map(object_name, run.unaccounted))),
    ]
    return [section for section in found if section.sentences]


def leftovers(run: Run) -> Section | None:
    """What a removal left. None if the run removed nothing, or did not get far enough to know."""
    sentences = list(_leftovers(run))
    if run.has_no_answer or not (sentences or run.state == "absent"):
        return None
    is_predicted = run.check_mode or run.is_read_only
    title = "Would be left on the cluster" if is_predicted else "Left on the cluster"
    return Section(title, sentences or ["Nothing that this run has found."])  # Earlier runs may have kept more.


def changes(result: Row) -> list[str]:
    return [f"{change['action']} {object_name(change)}" for change in result.get("changes") or []]


def _leftovers(run: Run) -> Iterator[str]:
    for row in run.rows:
        for entry in row["leftovers"]:
            yield f"{object_name(entry)} ({row['name']}): {entry['why'].rstrip('.')}."
        if run.state == "absent" and row["left_out"]:
            yield f"All of {row['name']}: it was left out."
        elif run.state == "absent" and row["status"] == "dropped":
            yield f"All of {row['name']}: it is no longer declared, and was not removed."
        elif run.state == "absent" and row["status"] in ("failed", "skipped"):
            how = "failed" if row["status"] == "failed" else "was skipped"
            yield f"Whatever remains of {row['name']}: its removal {how}."
    for entry in run.leftovers:
        if not (run.keeps_olm and entry["kind"] == "operator_deploy" and entry["name"] in ("olm", "olm-v1")):
            yield f"{object_name(entry)}: {entry['why'].rstrip('.')}."
    if run.state == "absent" and any(each["code"] == Code.UNMANAGED.value for each in run.not_checked):
        yield "Whatever no item declares: it could not all be listed."
    if run.keeps_olm:
        yield "OLM itself (bringup_olm): others may have come to rely on it, so it is never removed."


def not_checked(row: Row) -> Sequence[str]:
    return _plan(row, "not_checked") or [each["msg"] for each in row["not_checked"]]


def _has_own_code(run: Run) -> bool:
    return run.mark == "failed" and run.reason != "Failed"


def _plan(row: Row, key: str) -> Sequence[str]:
    return list((row.get("plan") or {}).get(key) or [])


def _fits(message: str) -> bool:
    return len(message) <= LONGEST_NOTE and "\n" not in message


def _message(row: Row) -> str:
    """Beside a plan's hops or the newer versions, the count of writes and the pending upgrade say nothing more."""
    if "available" in row and row["status"] in ("ok", "changed"):
        return ""
    is_unhealthy = row["version"] and row["healthy"] is False
    return "" if _plan(row, "hops") and not is_unhealthy else str(row["msg"])


def _difference_sections(row: Row, run: Run) -> list[Section]:
    drift = differences.drift(row, run)
    if not run.is_read_only and not run.check_mode:
        return [Section("Drift" if row["status"] == "failed" else "Corrected drift", drift)]
    return [Section("Drift", drift), *(Section(*each) for each in differences.changes(row, run))]
