"""The reports as GitHub-flavoured Markdown, for a pull request: a summary first, and the details folded."""

from __future__ import annotations

import html
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from ...module_utils._base.text import clipped, counted, listing, printable
from . import differences, fleet, order_of_work, waves, wording
from .fleet import FleetFinding, Line, Matrix
from .run import Run
from .wording import Section

MAX_PAGE = 65_536  # What GitHub takes in a comment.
LIST_LIMITS = (100, 30, 10, 3, 1, 0)  # Tried in turn on a page that is longer.
DIFF_LINES_PER_ENTRY = 5  # A diff may be this much longer than a list.
MAX_OPEN_FINDINGS = 15
MAX_OPEN_LINES = 25
MAX_OPEN_SENTENCE = 400
MARKUP = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])")
STARTS_A_BLOCK = re.compile(r"^(\d*)([-+#=]|(?<=\d)[.)](?= |$))")
# GitHub makes links, mentions and emoji of these even if they are escaped, but not in code.
LINKED = re.compile(r"(?<![\w.+:-])([\w.+:-]*(?:@|://|www\.|#\d|:[a-z_+]+:(?![\w:])))([\w./:@#%?=+-]*)")
ENDS_NO_LINK = ".:@#%?+-"


def cluster_page(run: Run) -> str:
    return _fitted(partial(_cluster_page, run))


def fleet_page(runs: Sequence[Run]) -> str:
    grid = fleet.matrix(runs)
    return _fitted(partial(_fleet_page, runs, grid, fleet.findings(grid)))


def _fitted(render: Callable[[int | None], str]) -> str:
    """The whole page if it fits into a comment, and otherwise one with shorter lists."""
    for limit in (None, *LIST_LIMITS):
        page = render(limit)
        if len(page) <= MAX_PAGE:
            break
    return page


def _cluster_page(run: Run, limit: int | None) -> str:
    blocks = [f"## {text(wording.title(run.state, run.host))}", f"**{text(wording.summary(run))}**", _facts(run)]
    blocks += _sections(wording.cluster_sections(run), limit)
    if not run.has_no_answer:
        heading, *rows = wording.table(run)
        blocks.append(_table(heading, [[text(name), _verdict(word), *map(text, rest)] for name, word, *rest in rows]))
    if blockers := list(_blockers(run)):
        blocks += ["**Blockers**", _first(blockers)]
    if run.is_read_only and (drift := list(_drift(run))):
        blocks += ["**Drift**", _first(drift)]
    for row in run.rows:
        if sections := wording.sections(row, run):
            topics = ", ".join(f"{each.title} ({len(each.sentences)})" for each in sections if not each.is_diff)
            blocks.append(_folded(f"{_code(row['name'])}: {html.escape(topics)}", _sections(sections, limit)))
    if left := wording.leftovers(run):
        blocks += _sections([left], limit)
    if stages := [Section(*each) for each in order_of_work.stages(run)]:
        blocks += [f"### {text(order_of_work.title(run))}", *_sections(stages, limit)]
    return "\n\n".join(blocks) + "\n"


def _fleet_page(runs: Sequence[Run], grid: Matrix, findings: Sequence[FleetFinding], limit: int | None) -> str:
    first = runs[0]
    blocks = [
        f"## {wording.title(first.state, counted(len(runs), 'cluster'))}",
        f"**{fleet.summary(grid)}**",
        f"{runs[-1].time}. {wording.kind_of_run(first)}.",
    ]
    heading, *of_waves = waves.table(runs)
    if of_waves:
        blocks.append(_table(heading, [list(map(text, cells)) for cells in of_waves]))
    headlines = [f"- **{text(each.subject)}**: {text(f'{each.headline} {fleet.where(each)}')}" for each in findings]
    blocks.append(_first(headlines))
    marks = ["**Bold** differs from most clusters"] if fleet.odd_tones(grid) else []
    marks += [f"{sign} {meaning}" for _tone, sign, meaning in fleet.legend(first, grid)]
    shown = grid.lines[:limit]
    table = [_matrix(grid, shown), *([f"{'; '.join(marks)}."] if marks else [])]
    if others := grid.lines[len(shown) :]:
        names = [_host(line.run) for line in others]
        table.append(f"The HTML and JSON forms also have the rows of {', '.join(names)}.")
    is_large = grid.is_crowded or len(grid.lines) > MAX_OPEN_LINES
    blocks += [_folded("All clusters and items", table)] if is_large else table
    details = []
    for position, finding in enumerate(findings[:limit]):
        if position < MAX_OPEN_FINDINGS and not finding.sections and len(finding.hosts) <= fleet.MAX_NAMED_HOSTS:
            continue  # Its headline has said it all.
        details.append(f"#### {text(finding.subject)}: {text(finding.headline)}")
        hosts = listing(finding.hosts, limit or len(finding.hosts))
        details += [f"On {text(hosts)}.", *_sections(finding.sections, limit)]
    if hidden := len(findings) - len(findings[:limit]):
        details.append(f"The HTML and JSON forms have {counted(hidden, 'more finding')}.")
    if details:
        blocks.append(_folded("Details", details))
    return "\n\n".join(filter(None, blocks)) + "\n"


def text(value: str) -> str:
    """Markdown that shows `value` as it is, on one line of the source."""
    lines = ("".join(_parts(printable(line).strip())) for line in value.splitlines())
    return "<br>".join(STARTS_A_BLOCK.sub(r"\1\\\2", line) for line in lines)


def _parts(line: str) -> Iterator[str]:
    """What GitHub would link as code, without the punctuation after it, and the rest escaped."""
    position = 0
    for found in LINKED.finditer(line):
        code = found[1] + found[2].rstrip(ENDS_NO_LINK)
        yield f"{_escaped(line[position : found.start()])}`{code}`"
        position = found.start() + len(code)
    yield _escaped(line[position:])


def _blockers(run: Run) -> Iterator[str]:
    """A reviewer must see these without unfolding anything."""
    for row in run.rows:
        for blocker in (row.get("plan") or {}).get("blockers") or []:
            yield f"- **{text(row['name'])}**: {text(clipped(blocker, MAX_OPEN_SENTENCE))}"


def _drift(run: Run) -> Iterator[str]:
    for row in run.rows:
        for sentence in differences.drift(row, run):
            yield f"- **{text(row['name'])}**: {text(clipped(sentence, MAX_OPEN_SENTENCE))}"


def _first(bullets: Sequence[str]) -> str:
    hidden = len(bullets) - MAX_OPEN_FINDINGS
    more = [f"- and {hidden} more, in the details below"] if hidden > 0 else []
    return "\n".join([*bullets[:MAX_OPEN_FINDINGS], *more])


def _escaped(part: str) -> str:
    marked = MARKUP.sub(r"\\\g<0>", html.escape(part, quote=False))
    return marked.replace(" -&gt; ", " \N{RIGHTWARDS ARROW} ")


def _code(value: str) -> str:
    """For a <summary>, in which HTML is read and Markdown is not."""
    return f"<code>{html.escape(printable(value))}</code>"


def _facts(run: Run) -> str:
    wave = text(f"In {waves.place_of(run)}.") if run.wave else ""
    return " ".join(filter(None, [f"{run.time}.", f"{wording.kind_of_run(run)}.", wave, text(run.server)]))


def _verdict(word: str) -> str:
    return word if wording.TONES[word] == "ok" else f"**{word}**"


def _matrix(grid: Matrix, shown: Sequence[Line]) -> str:
    usual = ["*usual version*", *("*differs*" if c.usual is None else text(c.usual) for c in grid.columns)]
    lines = [_line(line, grid) for line in shown]
    return _table(["Cluster", *(column.item for column in grid.columns)], [usual, *lines] if grid.is_crowded else lines)


def _host(run: Run) -> str:
    return text(run.host) + (f" **({run.mark})**" if run.mark else "")


def _line(line: Line, grid: Matrix) -> list[str]:
    host = _host(line.run)
    if not line.cells:
        return [host, *("?" for _column in grid.columns)]
    labels = [text(grid.label(cell)) for cell in line.cells]
    return [host, *(f"**{label}**" if cell.is_odd else label for label, cell in zip(labels, line.cells))]


def _table(heading: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [[text(cell) for cell in heading], ["---" for _cell in heading], *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _sections(sections: Sequence[Section], limit: int | None) -> Iterator[str]:
    for section in sections:
        if section.is_diff:
            yield _folded(html.escape(section.title), _diff(section.sentences, limit))
            continue
        bullets = [f"- {text(sentence)}" for sentence in section.sentences[:limit]]
        if hidden := len(section.sentences) - len(bullets):
            bullets.append(f"- and {hidden} more, in the HTML and JSON forms")
        yield f"**{text(section.title)}**"
        yield "\n".join(bullets)


def _diff(lines: Sequence[str], limit: int | None) -> Iterator[str]:
    shown = list(map(printable, lines[: limit and limit * DIFF_LINES_PER_ENTRY]))
    fence = "`" * max([3, *(len(run) + 1 for line in shown for run in re.findall("`+", line))])
    if shown:
        yield "\n".join([f"{fence}diff", *shown, fence])
    if hidden := len(lines) - len(shown):
        yield f"The HTML and JSON forms have {counted(hidden, 'more line')}."


def _folded(summary: str, blocks: Iterator[str] | Sequence[str]) -> str:
    return "\n\n".join([f"<details><summary>{summary}</summary>", *blocks, "</details>"])
