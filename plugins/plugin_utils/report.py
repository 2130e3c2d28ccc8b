"""A stack's report for people: a text table, and a page with the graph and a timeline."""

from __future__ import annotations

import textwrap
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from html import escape
from typing import Any

from ..module_utils._stack.rules.graph import depths

Row = Mapping[str, Any]

BOX_WIDTH, BOX_HEIGHT, COLUMN, LINE, LONGEST_LABEL = 200, 30, 260, 42, 26
STYLE = """
:root { color-scheme: light dark; --ok: #2e7d32; --changed: #b26a00; --failed: #c62828; --skipped: #757575 }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 72rem; margin: 2rem auto; padding: 0 1rem }
h1 { font-size: 1.5rem; margin-bottom: 0 } h2 { font-size: 1.1rem; margin-top: 2rem }
table { border-collapse: collapse; width: 100% }
th, td { text-align: left; vertical-align: top; padding: .35rem .6rem; border-bottom: 1px solid #8884 }
td.text, pre { white-space: pre-wrap; overflow-wrap: anywhere } td.name { white-space: nowrap; width: 1% }
.ok { --tone: var(--ok) } .changed { --tone: var(--changed) } .failed { --tone: var(--failed) }
.skipped { --tone: var(--skipped) } .status { color: var(--tone); font-weight: 600 }
.scroll { overflow-x: auto } svg rect { fill: var(--tone) } svg text { fill: #fff; font-size: 13px }
svg path { fill: none; stroke: #8888; stroke-width: 1.5 } svg path.critical { stroke: currentColor; stroke-width: 3 }
.bar { background: var(--tone); height: 1.1rem; min-width: 3px; border-radius: 3px }
"""


def table(result: Row) -> list[str]:
    rows = result.get("report") or []
    cells = [["ITEM", "STATUS", "VERSION", "SECONDS", "NOTE"]]
    for row in rows:
        note = f"{row['reason']}: {row['msg']}" if row["status"] == "failed" else row["msg"] or ""
        cells.append(
            [row["name"], row["status"], row["version"] or "-", f"{row['elapsed']:.1f}", textwrap.shorten(note, 160)]
        )
    widths = [max(map(len, column)) for column in zip(*cells)]
    lines = ["  ".join(cell.ljust(width) for cell, width in zip(line, widths)).rstrip() for line in cells]
    return [*lines, _summary(result)]


def changes(result: Row) -> list[str]:
    lines = []
    for change in result.get("changes") or []:
        name = f"{change['namespace']}/{change['name']}" if change["namespace"] else change["name"]
        lines.append(f"{change['action']} {change['kind']} {name}")
    return lines


def page(result: Row, title: str = "") -> str:
    """The HTML report. `_text` escapes every value, since names and messages come from users and clusters."""
    rows = result.get("report") or []
    log = "\n".join(
        f"{line['elapsed']:7.1f}s  {line.get('item', '')}: {line['msg']}" for line in result.get("timeline") or []
    )
    failed_before_any_item = result.get("failed") and not result.get("critical_path")
    failure = f"<pre>{_text(result.get('msg'))}</pre>" if failed_before_any_item else ""
    return f"""<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Bring-up of {_text(title)}</title><style>{STYLE}</style></head><body>
<h1>Bring-up of {_text(title)}</h1>
<p>{_text(result.get("server"))}<br>{_text(_summary(result))}</p>{failure}
<h2>Items</h2>
<table><tr><th>Item</th><th>Status</th><th>Version</th><th>Reason</th><th>Note</th></tr>
{"".join(map(_item, rows))}</table>
<h2>Graph</h2><p>Each item needs those to its left. The thick line is the critical path.</p>
<div class="scroll">{_graph(rows, result.get("critical_path") or [])}</div>
<h2>Timeline</h2><table>{"".join(_bars(rows))}</table>
<details><summary>Progress log</summary><pre>{_text(log)}</pre></details>
</body></html>
"""


def _text(value: object) -> str:
    # Braces too, since Ansible may look at the page once more for templates.
    return escape("" if value is None else str(value)).replace("{", "&#123;")


def _summary(result: Row) -> str:
    counts = Counter(row["status"] for row in result.get("report") or [])
    tally = ", ".join(
        f"{counts[status]} {status}" for status in ("ok", "changed", "failed", "skipped") if counts[status]
    )
    path = " > ".join(result.get("critical_path") or [])
    return f"{tally or 'No items'} in {result.get('elapsed', 0):.1f} s." + (f" Critical path: {path}." if path else "")


def _item(row: Row) -> str:
    return (
        f'<tr class="{_text(row["status"])}"><td class="name">{_text(row["name"])}</td>'
        f'<td class="status">{_text(row["status"])}</td><td>{_text(row["version"])}</td>'
        f'<td>{_text(row["reason"])}</td><td class="text">{_text(row["msg"])}</td></tr>\n'
    )


def _bars(rows: Sequence[Row]) -> Iterator[str]:
    ran = sorted((row for row in rows if row["started"] is not None), key=lambda row: row["started"])
    total = max((row["started"] + row["elapsed"] for row in ran), default=0) or 1
    for row in ran:
        place = f"margin-left:{row['started'] / total:.1%};width:{row['elapsed'] / total:.1%}"
        yield (
            f'<tr class="{_text(row["status"])}"><td class="name">{_text(row["name"])}</td>'
            f'<td><div class="bar" style="{place}"></div></td><td class="name">{row["elapsed"]:.1f} s</td></tr>\n'
        )


def _graph(rows: Sequence[Row], critical: Sequence[str]) -> str:
    graph = {row["name"]: row["needs"] for row in rows}
    filled: Counter[int] = Counter()
    corners = {}
    for name, depth in depths(graph).items():
        corners[name] = depth * COLUMN, filled[depth] * LINE
        filled[depth] += 1
    steps = [set(pair) for pair in zip(critical, critical[1:])]
    shapes = []
    for name, needs in graph.items():
        for need in needs:
            if need in corners:
                shapes.append(_edge(corners[need], corners[name], is_critical={name, need} in steps))
    for row in rows:
        (x, y), name = corners[row["name"]], row["name"]
        label = name if len(name) <= LONGEST_LABEL else f"{name[: LONGEST_LABEL - 3]}..."
        shapes.append(
            f'<g class="{_text(row["status"])}"><title>{_text(name)}: {_text(row["status"])}</title>'
            f'<rect x="{x}" y="{y}" width="{BOX_WIDTH}" height="{BOX_HEIGHT}" rx="5"/>'
            f'<text x="{x + 10}" y="{y + 20}">{_text(label)}</text></g>'
        )
    width, height = max(filled, default=0) * COLUMN + BOX_WIDTH, max(filled.values(), default=0) * LINE
    return (
        f'<svg role="img" aria-label="The dependency graph" width="{width}" height="{height}">{"".join(shapes)}</svg>'
    )


def _edge(start: tuple[int, int], end: tuple[int, int], *, is_critical: bool) -> str:
    """A curve from the right side of one box to the left side of another, given their top left corners."""
    x1, y1 = start[0] + BOX_WIDTH, start[1] + BOX_HEIGHT // 2
    x2, y2 = end[0], end[1] + BOX_HEIGHT // 2
    style = ' class="critical"' if is_critical else ""
    return f'<path{style} d="M{x1} {y1} C{x1 + 40} {y1} {x2 - 40} {y2} {x2} {y2}"/>'
