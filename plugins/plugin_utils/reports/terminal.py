"""A run as lines for a terminal, or for a job's output in AWX."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ...module_utils._base.text import printable, shortened
from . import order_of_work, waves, wording
from .run import Run
from .wording import Section

MAX_SENTENCES = 20
REST_IS_IN = "the report that `bringup_report_path` asks for"


def table(run: Run, *, with_diffs: bool = False) -> list[str]:
    """The table, the details of its rows, and a summary."""
    lines = [] if run.has_no_answer else _aligned(wording.table(run))
    details = []
    for row in run.rows:
        # Ansible has just shown the warnings.
        sections = [section for section in wording.sections(row, run) if section.title != "Warnings"]
        if shown := [section for section in sections if with_diffs or not section.is_diff]:
            details += ["", row["name"], *_sections(shown, "  ")]
    if shown := [section for section in wording.cluster_sections(run) if section.title != "Warnings"]:
        details += ["", *_sections(shown, "")]
    return [*map(printable, [*lines, *details, *([""] if details else []), wording.summary(run)])]


def text(run: Run, changes: Sequence[str], *, with_diffs: bool = False) -> str:
    """What the playbooks and the role show. `changes` are those of a run that failed halfway."""
    place = f" at {run.server}" if run.server else ""
    check = " (check run)" if run.check_mode and not run.is_read_only else ""
    wave = f", {waves.place_of(run)}" if run.wave else ""
    lines = [f"{wording.title(run.state, run.host)}{place}{wave}{check}", *table(run, with_diffs=with_diffs)]
    if changes:
        lines += ["", *_sections([Section("Changed before the failure", changes)], "")]
    if left := wording.leftovers(run):
        lines += ["", *_sections([left], "", limit=len(left.sentences))]
    if stages := [Section(*each) for each in order_of_work.stages(run)]:
        longest = max(len(stage.sentences) for stage in stages)
        lines += ["", order_of_work.title(run), *_sections(stages, "  ", limit=longest)]
    return "\n".join(map(printable, lines))


def waves_text(runs: Sequence[Run]) -> str:
    return "\n".join(map(printable, ["", *_aligned(waves.table(runs))]))


def _aligned(cells: Sequence[Sequence[str]]) -> list[str]:
    heading, *rows = cells
    widths = [max(map(len, column)) for column in zip(*cells)]
    lines = [[cell.upper() for cell in heading], *rows]
    return ["  ".join(cell.ljust(width) for cell, width in zip(line, widths)).rstrip() for line in lines]


def _sections(sections: Sequence[Section], indent: str, limit: int = MAX_SENTENCES) -> Iterator[str]:
    for section in sections:
        yield f"{indent}{section.title}:"
        if section.is_diff:
            yield from (f"{indent}  {line}" for line in section.sentences)
            continue
        for sentence in section.sentences[:limit]:
            first, *others = shortened(sentence, REST_IS_IN).splitlines() or [""]
            yield f"{indent}  - {first}"
            yield from (f"{indent}    {line}" for line in others)
        if len(section.sentences) > limit:
            yield f"{indent}  ... and {len(section.sentences) - limit} more, in {REST_IS_IN}."
