"""One cluster's report as an HTML page."""

from __future__ import annotations

from collections.abc import Iterator

from . import graph, wording
from .markup import document, sections, text
from .run import Run

STYLE = """
svg rect { fill: var(--tone) } svg text { fill: var(--back); font-size: 13px }
svg path { fill: none; stroke: #8888; stroke-width: 1.5 } svg path.critical { stroke: currentColor; stroke-width: 3 }
.bar { background: var(--tone); height: 1.1rem; min-width: 3px; border-radius: 3px }
section { border-left: 3px solid var(--tone); padding-left: .8rem } details { margin-top: 1.5rem }
"""


def page(run: Run) -> str:
    facts = {"Cluster": run.host, "Server": run.server, "Date": run.time, "Mode": wording.kind_of_run(run)}
    return document(wording.title(run.state, run.host), wording.summary(run), facts, "\n".join(_body(run)), STYLE)


def _body(run: Run) -> Iterator[str]:
    yield sections(wording.cluster_sections(run), "h2")
    if not run.has_no_answer:
        yield f'<h2>Items</h2><div class="scroll"><table>{"".join(_table(run))}</table></div>'
        yield from _details(run)
    if left := wording.leftovers(run):
        yield sections([left], "h2")
    if run.critical_path and not run.is_read_only:
        yield "<h2>Graph</h2><p>Each item needs those to its left. The thick line is the critical path.</p>"
        yield f'<div class="scroll">{graph.drawing(run)}</div>'
        yield f"<h2>Timeline</h2><table>{''.join(_bars(run))}</table>"
    if run.timeline:
        log = "\n".join(f"{line['elapsed']:7.1f}s  {line.get('item', '')}: {line['msg']}" for line in run.timeline)
        yield f"<details><summary>Progress log</summary><pre>{text(log)}</pre></details>"


def _table(run: Run) -> Iterator[str]:
    heading, *rows = wording.table(run)
    yield f"<tr>{''.join(f'<th>{name}</th>' for name in heading)}</tr>\n"
    for name, verdict, *others in rows:
        cells = "".join(f"<td>{text(cell)}</td>" for cell in others)
        yield (
            f'<tr class="{wording.TONES[verdict]}"><td class="name">{text(name)}</td>'
            f'<td class="name status">{verdict}</td>{cells}</tr>\n'
        )


def _details(run: Run) -> Iterator[str]:
    for row in run.rows:
        if found := wording.sections(row, run):
            tone = wording.TONES[wording.verdict(row, run)]
            yield f'<section class="{tone}"><h3>{text(row["name"])}</h3>{sections(found)}</section>'


def _bars(run: Run) -> Iterator[str]:
    ran = sorted((row for row in run.rows if row["started"] is not None), key=lambda row: row["started"])
    total = max((row["started"] + row["elapsed"] for row in ran), default=0) or 1
    for row in ran:
        place = f"margin-left:{row['started'] / total:.1%};width:{row['elapsed'] / total:.1%}"
        yield (
            f'<tr class="{wording.TONES[wording.verdict(row, run)]}"><td class="name">{text(row["name"])}</td>'
            f'<td><div class="bar" style="{place}"></div></td><td class="name">{row["elapsed"]:.1f} s</td></tr>\n'
        )
