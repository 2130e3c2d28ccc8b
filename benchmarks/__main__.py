"""Runs the benchmarks, and prints each one's tables as Markdown when it ends."""

from __future__ import annotations

import argparse
import contextlib
import os
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from sandbox.home import Home

from . import catalog, charts, crds, manifests, offline, operators, platforms
from .figures import Target
from .rig import Rig, Sample

Scenario = Callable[[Rig], Iterator[Target]]

# Each scenario with its rounds. Neighbours share a sandbox where they can.
GROUPS: dict[str, dict[Scenario, int]] = {
    # Their targets are in seconds, so they need a quiet machine.
    "timed": {
        charts.charts: 3,
        manifests.plain: 3,
        manifests.far: 3,
        catalog.plan: 2,
        operators.one: 5,
        operators.rerun: 3,
        platforms.platform: 2,
        operators.twenty: 3,
        crds.install: 3,
        operators.six: 1,
    },
    # Their targets are requests, memory, or how the cost grows.
    "sized": {
        offline.mirror: 3,
        offline.markdown: 3,
        charts.removal: 1,
        manifests.secrets: 3,
        platforms.hosts: 1,
        catalog.image: 1,
        catalog.catalog: 1,
        manifests.pairs: 1,
        crds.tenfold: 1,
    },
    "extra": {operators.graph: 1, crds.upgrade_check: 3},
}
USUAL = ("timed", "sized")
ROUNDS = {scenario: rounds for group in GROUPS.values() for scenario, rounds in group.items()}
NAMES = {**{name: list(group) for name, group in GROUPS.items()}, **{each.__name__: [each] for each in ROUNDS}}


def main() -> None:
    parser = argparse.ArgumentParser(prog="benchmarks", description=__doc__)
    parser.add_argument(
        "scenarios",
        nargs="*",
        type=_chosen,
        metavar="NAME[:ROUNDS]",
        help=f"any of {', '.join(NAMES)}; {' and '.join(USUAL)} if left out",
    )
    parser.add_argument("--scale", type=float, default=1, help="a share of the sizes, such as 0.1, to try a scenario")
    parser.add_argument(
        "--sandbox",
        type=Path,
        default=os.environ.get("SANDBOX") or None,
        help="the folder of a running sandbox (SANDBOX), to try a scenario; what is installed stays there",
    )
    parser.add_argument("--requests", action="store_true", help="print each run's requests by verb and resource")
    args = parser.parse_args()
    if not 0 < args.scale <= 1:
        parser.error("--scale must be above 0, and at most 1")
    if not os.environ.get("CORPUS"):
        parser.error("set CORPUS to the folder of published CRDs (see docs/architecture.md)")
    lent = Home(args.sandbox.resolve()) if args.sandbox else None
    if lent and not lent.running():
        parser.error(f"no sandbox runs in {lent.path}")
    failed = []
    with tempfile.TemporaryDirectory() as folder:
        rig = Rig(Path(folder), Path(os.environ["CORPUS"]).resolve(), args.scale, lent, args.requests)
        with contextlib.closing(rig):
            for chosen in args.scenarios or map(_chosen, USUAL):
                failed += [scenario.__name__ for scenario, rounds in chosen if not _run(rig, scenario, rounds)]
    if failed:
        sys.exit(f"These scenarios failed: {', '.join(failed)}.")


def _chosen(word: str) -> list[tuple[Scenario, int]]:
    name, colon, rounds = word.partition(":")
    if name not in NAMES:
        raise argparse.ArgumentTypeError(f"there is no scenario {name}; there are {', '.join(NAMES)}")
    if colon and not (rounds.isdecimal() and int(rounds)):
        raise argparse.ArgumentTypeError(f"{word}: the rounds must be a whole number from 1 up")
    return [(scenario, int(rounds or ROUNDS[scenario])) for scenario in NAMES[name]]


def _run(rig: Rig, scenario: Scenario, rounds: int) -> bool:
    """Returns whether it ran to its end."""
    rig.rounds, rig.samples = rounds, {}
    targets: list[Target] = []
    started = time.monotonic()
    try:
        targets.extend(scenario(rig))
    except Exception:  # The other scenarios' figures are still worth having.
        traceback.print_exc()
        return False
    finally:
        print(f"\n### {scenario.__name__}:{rounds}, which took {time.monotonic() - started:.0f} s\n")
        _print_tables(rig, targets)
    return True


def _print_tables(rig: Rig, targets: Sequence[Target]) -> None:
    print("| Work | Target | Measured | Met |\n|---|---|--:|---|")
    for target in targets:
        measured = format(target.measured, ".2f" if 0 < target.measured.median < 100 else ".0f")
        print(f"| {target.work} | {target.goal} | {measured} | {target.verdict} |")
    print("\n| Work | Tool | Runs | Seconds | Processor seconds | Requests | Writes | Peak MiB |")
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    works = [work for work, _contender in rig.samples]
    for work, contender in sorted(rig.samples, key=lambda key: works.index(key[0])):
        seconds, processor, *counts = (rig.figure(work, contender, of) for of in Sample._fields)
        cells = [work, contender, len(rig.samples[work, contender]), f"{seconds:.2f}", f"{processor.median:.1f}"]
        cells += [f"{count.median:.0f}" for count in counts]
        print(f"| {' | '.join(map(str, cells))} |")
    sys.stdout.flush()


if __name__ == "__main__":
    main()
