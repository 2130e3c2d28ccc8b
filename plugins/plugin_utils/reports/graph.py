"""Draws a stack's dependency graph as SVG."""

from __future__ import annotations

from collections import Counter

from ...module_utils._stack.rules.graph import depths
from .markup import text
from .run import Run
from .wording import TONES, verdict

BOX_WIDTH, BOX_HEIGHT, COLUMN, LINE, LONGEST_LABEL = 200, 30, 260, 42, 26


def drawing(run: Run) -> str:
    rows, critical = run.rows, run.critical_path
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
            f'<g class="{TONES[verdict(row, run)]}"><title>{text(name)}: {text(row["status"])}</title>'
            f'<rect x="{x}" y="{y}" width="{BOX_WIDTH}" height="{BOX_HEIGHT}" rx="5"/>'
            f'<text x="{x + 10}" y="{y + 20}">{text(label)}</text></g>'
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
