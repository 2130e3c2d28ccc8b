"""Gathers the runs of a play's hosts, each of which Ansible handles in a process of its own.

Each host leaves its run in a folder, and the last one to finish reads them all.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from .files import write
from .run import Run, not_run


class Collector:
    def __init__(self, folder: Path, hosts: Sequence[str], batch: Sequence[str]) -> None:
        """`hosts` are all those of the play, and `batch` is those that run now."""
        self._folder, self._hosts, self._batch = folder, hosts, batch
        self._values: dict[str, Any] = {}

    def add(self, run: Run, report_path: Any) -> None:
        """`report_path` is the host's own `bringup_fleet_report_path`, which may be empty."""
        if report_path:
            write(self._file(run.host).with_suffix(".path"), json.dumps(report_path))
        self._write(run)

    def fail(self, host: str, reason: str, problem: str) -> None:
        """For a cluster that fails after its run."""
        self._write(replace(self._read(host), reason=reason, cluster_problem=problem))

    def report_path(self) -> Any:
        """That of the first host that has one. A path with the time in it, for one, differs from host to host."""
        given = (self._file(host).with_suffix(".path") for host in self._hosts)
        return next((json.loads(file.read_text()) for file in given if file.exists()), None)

    def ends_batch(self) -> bool:
        """True for exactly one of the batch's hosts, once all have added their runs."""
        if not all(self._file(host).exists() for host in reversed(self._batch)):
            return False
        try:
            self._file(self._batch[0]).with_suffix(".finished").touch(exist_ok=False)
        except FileExistsError:
            return False
        return True

    def all_runs(self, own: Run) -> list[Run]:
        """`own` is the run of the host that asks."""
        why = "The playbook did not get to this cluster, because of an earlier failure."
        return [self._read(host) if self._file(host).exists() else not_run(host, own, why) for host in self._hosts]

    def _write(self, run: Run) -> None:
        write(self._file(run.host), json.dumps(vars(replace(run, timeline=()))))  # No fleet report has the timeline.

    def _read(self, host: str) -> Run:
        """Most clusters of a fleet say the same of an item, so their rows share what is equal."""
        run = Run(**json.loads(self._file(host).read_text()))
        rows = [{key: self._values.setdefault(repr(value), value) for key, value in row.items()} for row in run.rows]
        return replace(run, rows=rows)

    def _file(self, host: str) -> Path:
        return self._folder / f"{hashlib.sha256(host.encode()).hexdigest()}.json"
