"""Compares the runs of many clusters: the matrix of clusters by items, and what stands out in it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ...module_utils._base.text import counted, listing
from . import newer, order_of_work, wording
from .run import Row, Run
from .wording import Section

# Shown beside a colour, for those who cannot see it.
SIGNS = {
    "failed": "\N{MULTIPLICATION X}",
    "changed": "\N{GREEK CAPITAL LETTER DELTA}",
    "unknown": "?",
    "unmanaged": "+",
}
PENDING = "\N{UPWARDS ARROW}"
ABSENT = "\N{EN DASH}"
AS_USUAL = "\N{MIDDLE DOT}"
MAX_ROOMY_COLUMNS = 12
MAX_NAMED_HOSTS = 4
# Each cluster may have undeclared items of its own. With a column for each, the matrix would grow with the square.
MAX_UNDECLARED_COLUMNS = 5
UNDECLARED = "(not declared)"


class Cell(NamedTuple):
    version: str  # What runs; ABSENT if the cluster has no such item.
    verdict: str = ""
    has_pending_upgrade: bool = False
    description: str = ""
    target: str = ""  # In a plan, the version that it would arrive at. Or the newest that it can reach.
    is_odd: bool = False

    @property
    def tone(self) -> str:
        return wording.TONES.get(self.verdict, "ok")

    @property
    def signs(self) -> str:
        return SIGNS.get(self.tone, "") + (PENDING if self.has_pending_upgrade else "")

    @property
    def stands_out(self) -> bool:
        return self.is_odd or (self.tone not in ("ok", "unmanaged") and self.verdict != "left out")


class Column(NamedTuple):
    item: str
    usual: str | None  # The version that more clusters run than any other. None in a tie.


class Line(NamedTuple):
    run: Run
    cells: Sequence[Cell]  # Empty for a cluster that gave no answer.

    @property
    def stands_out(self) -> bool:
        is_partial = self.run.not_checked or any(row["not_checked"] for row in self.run.rows if "plan" not in row)
        return bool(self.run.reason or is_partial) or any(cell.stands_out for cell in self.cells)


class FleetFinding(NamedTuple):
    """What is the same on several clusters is said once."""

    subject: str
    headline: str
    tone: str
    sections: Sequence[Section]
    hosts: Sequence[str]


class Matrix(NamedTuple):
    columns: Sequence[Column]
    lines: Sequence[Line]  # Those that failed come first, then those that stand out.

    @property
    def is_crowded(self) -> bool:
        """Whether a column's usual version is left to its heading."""
        return len(self.columns) > MAX_ROOMY_COLUMNS

    def label(self, cell: Cell) -> str:
        if self.is_crowded and not cell.is_odd and cell.version != ABSENT:
            return cell.signs or AS_USUAL
        versions = cell.version or cell.verdict
        if cell.target and not self.is_crowded:
            versions = f"{cell.version or 'none'} -> {cell.target}"
        return " ".join(filter(None, [versions, cell.signs]))


def matrix(runs: Sequence[Run]) -> Matrix:
    cells = {run.host: {row["name"]: _cell(row, run) for row in run.rows} for run in runs if not run.has_no_answer}
    rows = [row for run in runs if not run.has_no_answer for row in run.rows]
    declared = dict.fromkeys(row["name"] for row in rows if row["status"] != "unmanaged")
    undeclared = {row["name"] for row in rows} - set(declared)
    items = [*declared, *sorted(undeclared)]
    if len(undeclared) > MAX_UNDECLARED_COLUMNS:
        items = [*declared, UNDECLARED]
        for of_host in cells.values():
            if together := {name: cell for name, cell in of_host.items() if name in undeclared}:
                of_host[UNDECLARED] = _one_cell_for(together)
    absent = Cell(ABSENT, description="not on this cluster")
    columns = [Column(item, _usual([each.get(item, absent) for each in cells.values()])) for item in items]
    lines = []
    for run in runs:
        own = [] if run.has_no_answer else [_compared(cells[run.host].get(c.item, absent), c) for c in columns]
        lines.append(Line(run, own))
    return Matrix(columns, sorted(lines, key=_urgency))


def summary(grid: Matrix) -> str:
    counts = Counter(line.run.mark or ("to look at" if line.stands_out else "in line") for line in grid.lines)
    words = ("unreachable", "failed", "not run", "to look at", "in line")
    tally = ", ".join(f"{counts[word]} {word}" for word in words if counts[word])
    partial = "Partial run on " if any(line.run.is_partial for line in grid.lines) else ""
    return f"{partial}{counted(len(grid.lines), 'cluster')} and {counted(len(grid.columns), 'item')}: {tally}."


def legend(run: Run, grid: Matrix) -> list[tuple[str, str, str]]:
    """The tone, sign and meaning of each mark that some cell has."""
    changed = "would change" if run.is_read_only or run.check_mode else "changed"
    marks = [
        ("failed", SIGNS["failed"], "failed, blocked or unhealthy"),
        ("changed", SIGNS["changed"], "outdated or deprecated" if run.lists_versions else changed),
        ("unknown", SIGNS["unknown"], "skipped, left out or not checked"),
        ("unmanaged", SIGNS["unmanaged"], "not declared"),
        ("ok", PENDING, "upgrade pending"),
        ("ok", ABSENT, "not there"),
    ]
    cells = [cell for line in grid.lines for cell in line.cells]
    used = {sign for cell in cells for sign in (*cell.signs, cell.version, grid.label(cell))}
    return [mark for mark in (*marks, ("ok", AS_USUAL, "ok, at the usual version")) if mark[1] in used]


def odd_tones(grid: Matrix) -> list[str]:
    """The colours of the cells that differ from most clusters. One that is otherwise ok has a colour of its own."""
    tones = (cell.tone for line in grid.lines for cell in line.cells if cell.is_odd)
    return list(dict.fromkeys("odd" if tone == "ok" else tone for tone in tones))


def findings(grid: Matrix) -> list[FleetFinding]:
    """The worst first."""
    merged: dict[str, tuple[FleetFinding, list[str]]] = {}
    for line in grid.lines:
        for finding in _findings(line, grid.columns):
            merged.setdefault(_identity(finding), (finding, []))[1].append(line.run.host)
    order = ["failed", "unknown", "odd", "changed", "unmanaged", "ok"]
    found = [finding._replace(hosts=hosts) for finding, hosts in merged.values()]
    return sorted(found, key=lambda finding: order.index(finding.tone))


def where(finding: FleetFinding) -> str:
    return f"on {listing(finding.hosts, MAX_NAMED_HOSTS)}"


def _identity(finding: FleetFinding) -> str:
    """Objects are checked concurrently, so the order of the sentences differs from cluster to cluster."""
    sections = [section._replace(sentences=sorted(section.sentences)) for section in finding.sections]
    return repr(finding._replace(sections=sections))


def _findings(line: Line, columns: Sequence[Column]) -> Iterator[FleetFinding]:
    run = line.run
    if sections := wording.cluster_sections(run):
        tone = "failed" if run.mark in ("failed", "unreachable") else "unknown"
        title = sections[0].title
        tone = "unmanaged" if title == wording.UNACCOUNTED else tone
        yield FleetFinding("Cluster", title[0].lower() + title[1:], tone, sections, ())
    rows = {row["name"]: row for row in run.rows}
    cells = {column.item: cell for column, cell in zip(columns, line.cells)}
    if cells.pop(UNDECLARED, None):
        cells.update({name: _cell(row, run) for name, row in rows.items() if name not in cells})
    for item, cell in cells.items():
        sections = wording.sections(rows[item], run) if item in rows else []
        if cell.stands_out or cell.signs or sections:
            is_only_odd = cell.is_odd and cell.tone == "ok"
            yield FleetFinding(item, cell.description, "odd" if is_only_odd else cell.tone, sections, ())
    if left := wording.leftovers(run):
        yield FleetFinding("Cluster", left.title.lower(), "ok", [left], ())
    if stages := [Section(*each) for each in order_of_work.stages(run)]:
        yield FleetFinding("Cluster", "order of work", "ok", stages, ())


def _cell(row: Row, run: Run) -> Cell:
    verdict, versions = wording.verdict(row, run), wording.versions(row, run)
    parts = [f"{verdict} ({row['reason']})" if row["status"] == "failed" else verdict]
    if versions != "-":
        parts.append(versions)
    if run.state == "inspected" and row["wanted"] not in (None, row["version"]):
        parts.append(f"declared {row['wanted']}")
    if run.lists_versions:
        target = newer.newest_reachable(row)
        parts += [f"can reach {target}"] if target else []
        return Cell(row["version"] or "", verdict, description=", ".join(parts), target=target)
    hops = row["plan"]["hops"] if "plan" in row else []
    upgrade = None if hops else row["pending_upgrade"]
    if upgrade:
        parts.append(f"{upgrade.get('version') or 'an upgrade'} pending")
    return Cell(row["version"] or "", verdict, bool(upgrade), ", ".join(parts), hops[-1] if hops else "")


def _one_cell_for(undeclared: Mapping[str, Cell]) -> Cell:
    is_blocked = any(cell.verdict == "blocked" for cell in undeclared.values())
    description = listing(undeclared, MAX_UNDECLARED_COLUMNS)
    return Cell(counted(len(undeclared), "item"), "blocked" if is_blocked else "unmanaged", description=description)


def _usual(cells: Sequence[Cell]) -> str | None:
    counts = Counter(cell.version for cell in cells if _is_known(cell)).most_common(2)
    if not counts:
        return ""
    is_tie = len(counts) == 2 and counts[0][1] == counts[1][1]
    return None if is_tie else counts[0][0]


def _is_known(cell: Cell) -> bool:
    """An item that failed or was skipped may have no version only because none was read."""
    return bool(cell.version) or cell.tone not in ("failed", "unknown")


def _compared(cell: Cell, column: Column) -> Cell:
    if cell.version == column.usual or not _is_known(cell):
        return cell
    if column.usual is None:
        others = "the clusters differ"
    elif column.usual == ABSENT:
        others = "most do not have it"
    else:
        others = f"most run {column.usual}" if column.usual else "most have no version"
    return cell._replace(is_odd=True, description=f"{cell.description} ({others})")


def _urgency(line: Line) -> tuple[bool, ...]:
    has_failed_item = any(cell.tone == "failed" for cell in line.cells)
    is_odd = any(cell.is_odd for cell in line.cells)
    return line.run.mark == "not run", not line.run.mark, not has_failed_item, not is_odd, not line.stands_out
