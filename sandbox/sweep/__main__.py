"""Tries a seeded sample of a checkout's packages, and prints each that did not pass."""

from __future__ import annotations

import argparse
import json
import math
import random
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

from .. import cluster
from ..api import Api
from ..errors import SandboxError
from ..home import Home
from ..lifecycle_manager import CRDS
from .checkout import Checkout, Selection, UnfitError
from .trial import Record, Trial


class Sweep:
    """Tries packages in the seed's order until `count` have been tried. Those that `results` has are not repeated."""

    def __init__(self, home: Home, checkout: Checkout, seed: int, count: int, results: Path) -> None:
        self._home, self._checkout, self._results = home, checkout, results
        lines = results.read_text().splitlines() if results.exists() else []
        self.records = [Record(**json.loads(line)) for line in lines]
        done = {record.package for record in self.records}
        order = random.Random(seed).sample(checkout.packages, len(checkout.packages))
        self._queue = [package for package in order if package not in done]
        self._wanted = count - sum(record.outcome != "unfit" for record in self.records)
        self._deadline = math.inf
        self._changed = threading.Condition()
        self._selected: list[Selection] = []
        self._crds_in_use: set[str] = set()

    def run(self, workers: int, minutes: float) -> None:
        self._deadline = time.monotonic() + minutes * 60
        with ThreadPoolExecutor(workers) as pool:
            try:
                for worker in as_completed([pool.submit(self._work) for _ in range(workers)]):
                    worker.result()
            finally:
                self._deadline = 0  # After Ctrl-C or an error, only the packages that have begun are finished.

    def _work(self) -> None:
        while time.monotonic() < self._deadline and (selection := self._next()):
            try:
                self._note(Trial(self._home, selection).run())
            except UnfitError as error:
                self._note(Record(selection.folder_name, "unfit", message=str(error)))
                with self._changed:
                    self._wanted += 1
            finally:
                with self._changed:
                    self._crds_in_use -= selection.crds
                    self._changed.notify_all()

    def _next(self) -> Selection | None:
        """Packages that share a CRD take turns."""
        with self._changed:
            while True:
                if free := next((each for each in self._selected if not each.crds & self._crds_in_use), None):
                    self._selected.remove(free)
                    self._crds_in_use |= free.crds
                    return free
                if self._wanted > 0 and self._queue:
                    self._select(self._queue.pop(0))
                elif self._selected:
                    self._changed.wait()
                else:
                    return None

    def _select(self, package: str) -> None:
        try:
            self._selected.append(self._checkout.select(package))
            self._wanted -= 1
        except UnfitError as error:
            self._note(Record(package, "unfit", message=str(error)))

    def _note(self, record: Record) -> None:
        with self._changed, self._results.open("a") as file:
            self.records.append(record)
            file.write(f"{json.dumps(asdict(record))}\n")
            print(_line(record), flush=True)


def _line(record: Record) -> str:
    seconds = record.steps.get(record.step, {}).get("elapsed")
    where = f" in the {record.step}, after {seconds:.0f} s" if seconds else ""
    return f"{record.package}: {record.outcome}{where}. {record.reason} {record.message}".rstrip()


@contextmanager
def _sandbox(given: Path | None) -> Iterator[Home]:
    if given:
        yield Home(given.resolve())
        return
    with tempfile.TemporaryDirectory() as folder:
        home = Home(Path(folder))
        cluster.up(home)
        try:
            yield home
        finally:
            cluster.down(home)


def main() -> int:
    parser = argparse.ArgumentParser(prog="sandbox.sweep", description=__doc__)
    parser.add_argument("checkout", type=Path, help="a folder with operators/<package>/<version>/")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=int, default=100, help="how many packages to try")
    parser.add_argument("--workers", type=int, default=4, help="how many to try at a time")
    parser.add_argument("--minutes", type=float, default=math.inf, help="begin no package after this time")
    parser.add_argument("--results", type=Path, required=True, help="a JSON line for each package; a rerun adds to it")
    parser.add_argument("--dir", type=Path, help="a sandbox that runs already; left out, the sweep starts its own")
    args = parser.parse_args()
    checkout = Checkout(args.checkout)
    args.results.parent.mkdir(parents=True, exist_ok=True)
    with _sandbox(args.dir) as home:
        for crd in checkout.monitoring_crds():
            Api(home).apply(CRDS, crd)
        sweep = Sweep(home, checkout, args.seed, args.count, args.results)
        sweep.run(args.workers, args.minutes)
    outcomes = Counter(record.outcome for record in sweep.records)
    print(", ".join(f"{count} {outcome}" for outcome, count in outcomes.most_common()), f"(see {args.results})")
    return 1 if outcomes["fault"] else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except SandboxError as error:
        sys.exit(str(error))
