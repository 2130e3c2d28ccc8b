"""One cluster's report as an HTML page."""

from __future__ import annotations

from . import graph, order_of_work, wording
from .markup import render
from .run import Run


def page(run: Run) -> str:
    ran = sorted((row for row in run.rows if row["started"] is not None), key=lambda row: row["started"])
    total = max((row["started"] + row["elapsed"] for row in ran), default=0) or 1
    return render(
        "cluster.html.j2",
        title=wording.title(run.state, run.host),
        summary=wording.summary(run),
        facts={"Cluster": run.host, "Server": run.server, "Date": run.time, "Mode": wording.kind_of_run(run)},
        run=run,
        wording=wording,
        tone=lambda row: wording.TONES[wording.verdict(row, run)],
        drawing=graph.drawing(run) if run.critical_path and not run.is_read_only else None,
        ran=ran,
        stages=[wording.Section(*each) for each in order_of_work.stages(run)],
        stages_title=order_of_work.title(run),
        share=lambda seconds: f"{seconds / total:.1%}",
        log="\n".join(f"{line['elapsed']:7.1f}s  {line.get('item', '')}: {line['msg']}" for line in run.timeline),
    )
