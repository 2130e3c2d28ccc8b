"""Runs a command against a sandbox, and measures it."""

from __future__ import annotations

import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from sandbox import cluster, tools
from sandbox.audit import Audit, writes
from sandbox.home import REPOSITORY, Home

PEER = ("ansible==12.3.0", "kubernetes==37.0.3")

Command = Sequence[object]


class Sample(NamedTuple):
    seconds: float
    requests: float
    writes: float
    mebibytes: float


@dataclass
class Rig:
    folder: Path
    corpus: Path
    rounds: int
    samples: dict[tuple[str, str], list[Sample]] = field(default_factory=dict)

    @contextlib.contextmanager
    def sandbox(self, **options: Any) -> Iterator[Home]:
        with tempfile.TemporaryDirectory(dir=self.folder) as folder:
            home = Home(Path(folder))
            cluster.up(home, **options)
            try:
                yield home
            finally:
                cluster.down(home)

    def write(self, content: object) -> Path:
        with tempfile.NamedTemporaryFile("w", dir=self.folder, suffix=".json", delete=False) as file:
            json.dump(content, file, default=str)
        return Path(file.name)

    def playbook(self, *tasks: object, peer: bool = False) -> Command:
        programs = tools.pip_install(PEER) if peer else Path(sys.executable).parent
        return [
            programs / "ansible-playbook",
            self.write([{"hosts": "localhost", "gather_facts": False, "tasks": tasks}]),
        ]

    def ours(self, module: str, **args: object) -> Command:
        return self.playbook({f"bringup.operators.{module}": args})

    def measure(self, work: str, contender: str, home: Home, *commands: Command) -> None:
        audit, started = Audit(home), time.monotonic()
        peak = max([self.run(home, command) for command in commands])
        seconds = time.monotonic() - started
        time.sleep(0.5)  # The audit log lags a little.
        requests = audit.requests()
        sample = Sample(seconds, len(requests), len(writes(requests)), peak)
        self.samples.setdefault((work, contender), []).append(sample)
        print(f"{work}: {contender}: {seconds:.2f} s", file=sys.stderr, flush=True)

    def run(self, home: Home, command: Command) -> float:
        """Returns the peak memory of the command's largest process, in MiB."""
        env = {
            **os.environ,
            "KUBECONFIG": str(home.kubeconfig),
            "KUBECACHEDIR": str(home.path / "kubectl-cache"),
            "ANSIBLE_COLLECTIONS_PATH": str(REPOSITORY / "playbooks" / "collections"),
        }
        # Through a small parent: a child starts out with the peak of the process that forked it.
        words = [sys.executable, "-S", "-c", PEAK_OF_CHILDREN, *map(str, command)]
        done = subprocess.run(
            words, env=env, cwd=self.folder, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False
        )
        if done.returncode:
            raise SystemExit(f"{command} failed:\n{done.stdout[-3000:]}{done.stderr[-3000:]}")
        return int(done.stdout.split()[-1]) / (2**20 if sys.platform == "darwin" else 2**10)

    def median(self, work: str, contender: str) -> Sample:
        return Sample(*map(statistics.median, zip(*self.samples[work, contender], strict=True)))

    def seconds(self, work: str, contender: str = "ours") -> float:
        return self.median(work, contender).seconds


PEAK_OF_CHILDREN = """
import os, sys
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print("", usage.ru_maxrss)
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Target(NamedTuple):
    work: str
    goal: str
    measured: float
    met: bool


def at_least(work: str, goal: str, measured: float, limit: float) -> Target:
    return Target(work, f"{goal}: at least {limit:g}", measured, measured >= limit)


def at_most(work: str, goal: str, measured: float, limit: float) -> Target:
    return Target(work, f"{goal}: at most {limit:g}", measured, measured <= limit)
