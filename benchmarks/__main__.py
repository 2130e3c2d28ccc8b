"""Runs the benchmarks, and prints their tables as Markdown."""

from __future__ import annotations

import argparse
import os
import sys
import tempfile
import time
import traceback
from collections.abc import Sequence
from pathlib import Path

from . import catalog, charts, crds, manifests, operators
from .figures import Target
from .rig import Rig, Sample

USUAL = (
    operators.one,
    operators.twenty,
    charts.charts,
    crds.install,
    operators.six,
    operators.hosts,
    manifests.secrets,
    manifests.pairs,
    crds.tenfold,
    catalog.catalog,
    catalog.image,
)
SCENARIOS = {scenario.__name__: scenario for scenario in (*USUAL, operators.graph, crds.upgrade_check)}


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks", description=__doc__)
    parser.add_argument(
        "scenarios",
        nargs="*",
        metavar="NAME[:ROUNDS]",
        help=f"any of {', '.join(SCENARIOS)}; all but the last two if left out",
    )
    parser.add_argument("--rounds", type=_positive, default=3, help="for a scenario that names none (3)")
    parser.add_argument("--scale", type=float, default=1, help="a share of the sizes, such as 0.1, to try a scenario")
    args = parser.parse_args()
    chosen = []
    for word in args.scenarios or [scenario.__name__ for scenario in USUAL]:
        name, _colon, rounds = word.partition(":")
        if name not in SCENARIOS:
            parser.error(f"there is no scenario {name}; there are {', '.join(SCENARIOS)}")
        try:
            chosen.append((name, _positive(rounds) if rounds else args.rounds))
        except argparse.ArgumentTypeError as error:
            parser.error(f"{word}: {error}")
    if not 0 < args.scale <= 1:
        parser.error("--scale must be above 0, and at most 1")
    if not os.environ.get("CORPUS"):
        parser.error("set CORPUS to the folder of published CRDs (see docs/architecture.md)")
    with tempfile.TemporaryDirectory() as folder:
        rig = Rig(Path(folder), Path(os.environ["CORPUS"]).resolve(), args.rounds, args.scale)
        targets: list[Target] = []
        failed = []
        try:
            for name, rig.rounds in chosen:
                started = time.monotonic()
                try:
                    targets += SCENARIOS[name](rig)
                except Exception:  # The other scenarios' figures are still worth having.
                    traceback.print_exc()
                    failed.append(name)
                print(f"The scenario {name} took {time.monotonic() - started:.0f} s.", file=sys.stderr, flush=True)
        finally:
            _print_tables(rig, targets)
    if failed:
        sys.exit(f"These scenarios failed: {', '.join(failed)}.")


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"the rounds must be a whole number from 1 up, and not {text}")
    return int(text)


def _print_tables(rig: Rig, targets: Sequence[Target]) -> None:
    print("| Work | Tool | Runs | Seconds | Processor seconds | Requests | Writes | Peak MiB |")
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    works = [work for work, _contender in rig.samples]
    for work, contender in sorted(rig.samples, key=lambda key: works.index(key[0])):
        seconds, processor, *counts = (rig.figure(work, contender, of) for of in Sample._fields)
        cells = [work, contender, len(rig.samples[work, contender]), f"{seconds:.2f}", f"{processor.median:.1f}"]
        cells += [f"{count.median:.0f}" for count in counts]
        print(f"| {' | '.join(map(str, cells))} |")
    print("\n| Work | Target | Measured | Met |\n|---|---|--:|---|")
    for target in targets:
        measured = format(target.measured, ".2f" if 0 < target.measured.median < 100 else ".0f")
        print(f"| {target.work} | {target.goal} | {measured} | {'yes' if target.met else 'no'} |")


if __name__ == "__main__":
    main()
