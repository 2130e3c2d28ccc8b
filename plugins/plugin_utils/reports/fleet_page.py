"""The report on many clusters as an HTML page: a matrix of clusters by items, and its findings."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ...module_utils._base.shortening import clipped
from ...module_utils._base.text import counted
from . import fleet, wording
from .fleet import Cell, Column, Finding, Line, Matrix
from .markup import document, sections, text
from .run import Run

MAX_PROBLEM = 160  # In the matrix. The findings have all of it.
STYLE = """
body { max-width: none; margin: 1.2rem 1.5rem; padding: 0 } .legend { font-size: 13px; margin: .7rem 0 }
.legend > span { margin-right: 1rem; white-space: nowrap } .legend em { font-style: normal; padding: 1px 6px }
.frame { overflow: auto; max-height: 78vh; width: fit-content; max-width: 100%; border: 1px solid var(--rule) }
.matrix { border-collapse: separate; border-spacing: 0; width: auto; font-size: 13px; white-space: nowrap }
.matrix td, .matrix th { padding: 3px 12px; vertical-align: middle; text-align: center }
.matrix th { position: sticky; background: var(--back); font-weight: 600 }
.matrix thead th { top: 0; z-index: 2; vertical-align: bottom } .matrix thead th:first-child { left: 0; z-index: 3 }
.matrix tbody th { left: 0; z-index: 1; border-right: 1px solid var(--rule) }
.matrix th:first-child { text-align: left }
.matrix small { display: block; font-size: 12px; font-weight: 400; color: var(--faint) }
.matrix td { color: var(--faint) } .matrix tbody tr:hover > * { box-shadow: inset 0 -1px var(--text) }
.crowded td, .crowded thead th:not(:first-child) { padding: 2px 4px; min-width: 18px }
.crowded thead div { writing-mode: vertical-rl; transform: rotate(180deg); margin: 4px auto; text-align: left }
.crowded small { display: inline; margin-top: 6px } .crowded td:nth-child(5n+1) { border-right: 1px solid var(--rule) }
.matrix .mark, .legend .mark { color: var(--tone); font-weight: 600;
  background: color-mix(in srgb, var(--tone) 16%, var(--back)) }
.matrix .differs, .legend .differs { color: var(--back); background: var(--tone); font-weight: 700 }
.matrix td[colspan] { text-align: left; max-width: 0; overflow: hidden; text-overflow: ellipsis; padding-left: 8px }
details { border-left: 3px solid var(--tone); padding: .15rem .8rem; margin: .3rem 0; max-width: 70rem }
details p { margin: .3rem 0 } @media print { .frame { max-height: none } }
"""


def page(runs: Sequence[Run]) -> str:
    grid, first = fleet.matrix(runs), runs[0]
    findings = "".join(map(_finding, fleet.findings(grid))) or "<p>None.</p>"
    body = f'<p class="legend">{" ".join(_legend(first, grid))}</p>\n{_matrix(grid)}\n<h2>Findings</h2>\n{findings}'
    facts = {"Date": runs[-1].time, "Mode": wording.kind_of_run(first)}
    return document(wording.title(first.state, counted(len(runs), "cluster")), fleet.summary(grid), facts, body, STYLE)


def _legend(run: Run, grid: Matrix) -> Iterator[str]:
    yield '<span><em class="odd differs">filled</em> differs from most clusters</span>'
    for tone, sign, meaning in fleet.legend(run, grid):
        yield f'<span><em class="{"faint" if tone == "ok" else f"{tone} mark"}">{sign}</em> {meaning}</span>'


def _matrix(grid: Matrix) -> str:
    heading = "".join(map(_heading, grid.columns))
    lines = "".join(_line(line, grid) for line in grid.lines)
    return (
        f'<div class="frame" tabindex="0"><table class="matrix{" crowded" if grid.is_crowded else ""}">'
        f"<thead><tr><th>Cluster</th>{heading or '<th></th>'}</tr></thead>\n<tbody>{lines}</tbody></table></div>"
    )


def _heading(column: Column) -> str:
    usual = "differs" if column.usual is None else column.usual
    return f'<th scope="col"><div>{text(column.item)}<small>{text(usual) or "&nbsp;"}</small></div></th>'


def _line(line: Line, grid: Matrix) -> str:
    run = line.run
    tone = "unknown" if run.mark == "not run" else "failed"
    if run.has_no_answer:
        problem = text(clipped(run.cluster_problem, MAX_PROBLEM))
        cells = f'<td colspan="{len(grid.columns) or 1}" class="{tone} mark" title="{problem}">{problem}</td>'
    else:
        cells = "".join(_cell(cell, column, grid) for cell, column in zip(line.cells, grid.columns))
    mark = f' <span class="{tone} status">{run.mark}</span>' if run.mark else ""
    # In a wide matrix, the cells that stand out may be out of sight.
    if grid.is_crowded and (count := sum(cell.stands_out for cell in line.cells)):
        mark += f" <small>{count} to look at</small>"
    return f'<tr><th scope="row" title="{text(run.server)}">{text(run.host)}{mark}</th>{cells}</tr>\n'


def _cell(cell: Cell, column: Column, grid: Matrix) -> str:
    if cell.is_odd:
        style = f' class="{"odd" if cell.tone == "ok" else cell.tone} differs"'
    else:
        style = "" if cell.tone == "ok" else f' class="{cell.tone} mark"'
    return f'<td{style} title="{text(column.item)}: {text(cell.description)}">{text(grid.label(cell))}</td>'


def _finding(finding: Finding) -> str:
    return (
        f'<details class="{finding.tone}"><summary><strong>{text(finding.subject)}</strong>: '
        f'<span class="status">{text(finding.headline)}</span> {text(fleet.where(finding))}</summary>'
        f"<p>On {text(', '.join(finding.hosts))}.</p>{sections(finding.sections)}</details>\n"
    )
