"""Runs the benchmarks, and prints their tables as Markdown."""

from __future__ import annotations

import argparse
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

from . import crds, operators
from .rig import Rig, Target

SCENARIOS = {
    scenario.__name__: scenario
    for scenario in (
        crds.install,
        operators.one,
        operators.six,
        operators.twenty,
        operators.graph,
        crds.tenfold,
        crds.upgrade_check,
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks", description=__doc__)
    parser.add_argument("scenarios", nargs="*", help=f"any of {', '.join(SCENARIOS)}; all if left out")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    if unknown := set(args.scenarios) - set(SCENARIOS):
        parser.error(f"there is no scenario {unknown.pop()}")
    if not os.environ.get("CORPUS"):
        parser.error("set CORPUS to the folder of published CRDs (see docs/architecture.md)")
    with tempfile.TemporaryDirectory() as folder:
        rig = Rig(Path(folder), Path(os.environ["CORPUS"]).resolve(), args.rounds)
        targets: list[Target] = []
        try:
            for name in args.scenarios or SCENARIOS:
                targets += SCENARIOS[name](rig)
        finally:
            _print_tables(rig, targets)  # Half an hour's figures are worth having even if the last scenario fails.


def _print_tables(rig: Rig, targets: Sequence[Target]) -> None:
    print("| Work | Tool | Seconds | Requests | Writes | Peak MiB |\n|---|---|--:|--:|--:|--:|")
    for work, contender in sorted(rig.samples, key=lambda key: [work for work, _ in rig.samples].index(key[0])):
        seconds, requests, writes, memory = rig.median(work, contender)
        print(f"| {work} | {contender} | {seconds:.1f} | {requests:.0f} | {writes:.0f} | {memory:.0f} |")
    print("\n| Work | Target | Measured | Met |\n|---|---|--:|---|")
    for target in targets:
        print(f"| {target.work} | {target.goal} | {target.measured:.2f} | {'yes' if target.met else 'no'} |")


if __name__ == "__main__":
    main()
