"""Runs a command against a sandbox, and measures it."""

from __future__ import annotations

import contextlib
import json
import math
import os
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

from .figures import Figure

PEER = ("ansible==12.3.0", "kubernetes==37.0.3")
OURS, PING = "ours", "one-ping playbook"
BIN = Path(sys.executable).parent

Command = Sequence[object]


class Sample(NamedTuple):
    seconds: float
    processor_seconds: float
    requests: float
    writes: float
    mebibytes: float


@dataclass
class Rig:
    folder: Path
    corpus: Path
    rounds: int
    scale: float = 1
    samples: dict[tuple[str, str], list[Sample]] = field(default_factory=dict)

    @property
    def quick_rounds(self) -> int:
        """For runs of a second or two, which vary the most."""
        return 3 * self.rounds

    @property
    def slow_rounds(self) -> int:
        """For long runs, and for those that no target depends on."""
        return math.ceil(self.rounds / 3)

    def scaled(self, count: int) -> int:
        return math.ceil(count * self.scale)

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
        programs = tools.pip_install(PEER) if peer else BIN
        return [
            programs / "ansible-playbook",
            self.write([{"hosts": "localhost", "gather_facts": False, "tasks": tasks}]),
        ]

    def ours(self, module: str, **args: object) -> Command:
        return self.playbook({f"bringup.operators.{module}": args})

    def ping(self, work: str, home: Home) -> None:
        self.measure(work, PING, home, self.playbook({"ansible.builtin.ping": {}}))

    def measure(self, work: str, contender: str, home: Home, *commands: Command) -> None:
        audit, started = Audit(home), time.monotonic()
        peaks, processor_seconds = zip(*[self.run(home, command) for command in commands], strict=True)
        seconds = time.monotonic() - started
        time.sleep(0.3)  # The audit log lags a little.
        requests = audit.requests()
        sample = Sample(seconds, sum(processor_seconds), len(requests), len(writes(requests)), max(peaks))
        self.samples.setdefault((work, contender), []).append(sample)
        print(f"{work}: {contender}: {seconds:.2f} s", file=sys.stderr, flush=True)

    def run(self, home: Home, command: Command) -> tuple[float, float]:
        """Returns the peak memory of the command's largest process, in MiB, and the processor seconds of them all."""
        env = {
            **{name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"},
            **{f"HELM_{part}_HOME": str(self.folder / part.lower()) for part in ("CACHE", "CONFIG", "DATA")},
            "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}",
            "BRINGUP_IMAGE_CACHE": str(self.folder / "images"),
            "KUBECONFIG": str(home.kubeconfig),
            "KUBECACHEDIR": str(home.path / "kubectl-cache"),
            "ANSIBLE_HOME": str(self.folder / "ansible"),
            "ANSIBLE_COLLECTIONS_PATH": str(REPOSITORY / "playbooks" / "collections"),
            "HELMFILE_UPGRADE_NOTICE_DISABLED": "true",
        }
        # Through a small parent: a child starts out with the peak of the process that forked it.
        words = [sys.executable, "-S", "-c", USAGE_OF_CHILDREN, *map(str, command)]
        done = subprocess.run(
            words, env=env, cwd=self.folder, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False
        )
        if done.returncode:
            raise RuntimeError(f"{command} failed:\n{done.stdout[-3000:]}{done.stderr[-3000:]}")
        peak, processor_seconds = map(float, done.stdout.split()[-2:])
        return peak / (2**20 if sys.platform == "darwin" else 2**10), processor_seconds

    def figure(self, work: str, contender: str = OURS, of: str = "seconds") -> Figure:
        """`of` is a field of Sample."""
        return Figure.of([getattr(sample, of) for sample in self.samples[work, contender]])


USAGE_OF_CHILDREN = """
import os, sys
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print("", usage.ru_maxrss, usage.ru_utime + usage.ru_stime)
sys.exit(os.waitstatus_to_exitcode(status))
"""
