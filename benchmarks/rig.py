"""Runs a command against a sandbox, and measures it."""

from __future__ import annotations

import contextlib
import json
import math
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from sandbox import cluster, control_plane, tools
from sandbox.audit import Audit, Request, writes
from sandbox.home import REPOSITORY, Home
from tests.support.runner import environment

from .delay import LOOPBACK, delaying_proxy
from .figures import Figure, Target, at_most

PEER = ("ansible==12.3.0", "kubernetes==37.0.3")
OURS, PING = "ours", "one-ping playbook"
BIN = Path(sys.executable).parent
ROUND_TRIP = 0.08
FAR = f"at {ROUND_TRIP * 1000:.0f} ms"

Command = Sequence[object]


class Sample(NamedTuple):
    seconds: float
    processor_seconds: float
    requests: float
    writes: float
    mebibytes: float


class _FarHome(Home):
    @property
    def kubeconfig(self) -> Path:
        return self.path / "far.kubeconfig"


def new_name(start: str) -> str:
    """For a first install, in a sandbox that other rounds and runs use too."""
    return f"{start}-{secrets.token_hex(3)}"


@dataclass
class Rig:
    folder: Path
    corpus: Path
    scale: float = 1
    lent: Home | None = None  # A sandbox that runs already.
    shows_requests: bool = False
    rounds: int = 1
    samples: dict[tuple[str, str], list[Sample]] = field(default_factory=dict)
    _own: tuple[Home, bool, bool] | None = None  # With whether it has OLM v0, and v1.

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

    def shared(self, *, olm: bool = True, olm_v1: bool = False) -> Home:
        """The sandbox of the scenario before, if that has the same OLMs."""
        if self.lent:
            return self.lent
        return self._own[0] if self._own and self._own[1:] == (olm, olm_v1) else self.fresh(olm=olm, olm_v1=olm_v1)

    def fresh(self, *, olm: bool = True, olm_v1: bool = False) -> Home:
        if self.lent:
            raise RuntimeError("This scenario needs a new sandbox. Run it without SANDBOX and --sandbox.")
        self.close()
        home = Home(Path(tempfile.mkdtemp(dir=self.folder)))
        cluster.up(home, olm=olm, olm_v1=olm_v1)
        self._own = home, olm, olm_v1
        return home

    def close(self) -> None:
        """Stops the sandbox that it has started, so that the next scenario gets an empty one."""
        if self._own:
            cluster.down(self._own[0])
            shutil.rmtree(self._own[0].path)
            self._own = None

    @contextlib.contextmanager
    def far(self, home: Home) -> Iterator[Home]:
        """The same sandbox, with a kubeconfig that leads through the delaying proxy."""
        settings, far = home.settings, _FarHome(home.path)
        with delaying_proxy(urlsplit(settings["server"]).port, ROUND_TRIP) as port:
            server = f"https://{LOOPBACK}:{port}"
            control_plane.write_kubeconfig(home, far.kubeconfig, server, settings["admin_tokens"][0])
            yield far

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

    def with_variables(self, playbook: str, variables: object) -> Command:
        return [BIN / "ansible-playbook", f"bringup.operators.{playbook}", "-e", f"@{self.write(variables)}"]

    def ping(self, work: str, home: Home) -> None:
        self.measure(work, PING, home, self.playbook({"ansible.builtin.ping": {}}))

    def beside_ping(self, work: str, home: Home, *commands: Command) -> None:
        for _round in range(self.quick_rounds):
            self.measure(work, OURS, home, *commands)
            self.ping(work, home)

    def in_pings(self, work: str, limit: float) -> Target:
        return at_most(work, "ours / ping", self.figure(work) / self.figure(work, PING), limit)

    def growth(self, start_up: str, small: str, large: str) -> Figure:
        """The ratio of two works' processor times, each less that of the work `start_up`."""
        base, few, many = (self.figure(work, of="processor_seconds") for work in (start_up, small, large))
        return (many - base) / (few - base)

    def measure(self, work: str, contender: str, home: Home | None, *commands: Command) -> None:
        audit, started = home and Audit(home), time.monotonic()
        peaks, processor_seconds = zip(*[self.run(home, command) for command in commands], strict=True)
        seconds = time.monotonic() - started
        requests = []
        if audit and contender != PING:
            time.sleep(0.3)  # The audit log lags a little.
            requests = audit.requests()
        sample = Sample(seconds, sum(processor_seconds), len(requests), len(writes(requests)), max(peaks))
        self.samples.setdefault((work, contender), []).append(sample)
        print(f"{work}: {contender}: {seconds:.2f} s", file=sys.stderr, flush=True)
        if self.shows_requests:
            for what, count in Counter(map(_verb_and_resource, requests)).most_common():
                print(f"{count:8} {what}", file=sys.stderr)

    def run(self, home: Home | None, command: Command) -> tuple[float, float]:
        """Returns the peak memory of the command's largest process, in MiB, and the processor seconds of them all."""
        inherited = {name: value for name, value in os.environ.items() if not name.upper().endswith("_PROXY")}
        inherited.pop("PYTHONDONTWRITEBYTECODE", None)
        env = {
            **inherited,
            # As in the tests, nothing but loopback can be reached.
            **{name: value for name, value in environment().items() if name.endswith("_PROXY")},
            **{f"HELM_{part}_HOME": str(self.folder / part.lower()) for part in ("CACHE", "CONFIG", "DATA")},
            "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}",
            "BRINGUP_IMAGE_CACHE": str(self.folder / "images"),
            "KUBECONFIG": str(home.kubeconfig if home else os.devnull),
            "KUBECACHEDIR": str(self.folder / "kubectl-cache"),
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
        values = [getattr(sample, of) for sample in self.samples[work, contender]]
        return Figure.of(values, exact=of in ("requests", "writes"))


def _verb_and_resource(request: Request) -> str:
    resource = request.get("objectRef", {}).get("resource") or urlsplit(request["requestURI"]).path
    return f"{request['verb']} {resource}{' (dry run)' if 'dryRun=All' in request['requestURI'] else ''}"


USAGE_OF_CHILDREN = """
import os, sys
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print("", usage.ru_maxrss, usage.ru_utime + usage.ru_stime)
sys.exit(os.waitstatus_to_exitcode(status))
"""
