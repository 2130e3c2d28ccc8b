"""Runs a program under a deadline. This layer does not import Ansible, whose `run_command` has no deadline anyway."""

from __future__ import annotations

import atexit
import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from .deadline import Deadline, OutOfTimeError

MEMORY = "/dev/shm"


@dataclass(repr=False)
class Output:
    status: int | None = None  # None if the program was killed because the time was up.
    stdout: bytes = b""
    stderr: bytes = b""


@contextlib.contextmanager
def if_we_die(script: str, argument: str) -> Iterator[None]:
    """Have a shell run `script`, with `argument` as $0, if this process ends inside the block, even by SIGKILL."""
    command, nowhere = ["/bin/sh", "-c", f"read -r _ || {script}", argument], subprocess.DEVNULL
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=nowhere, stderr=nowhere, start_new_session=True) as sh:
        try:
            yield
        finally:
            sh.communicate(b"\n")


def run(command: Sequence[str], env: Mapping[str, str], deadline: Deadline, until: float, line: str = "") -> Output:
    """The program's only input is `line`. If it outlasts the time or us, it is killed with what it has started."""
    output, pipe = Output(), subprocess.PIPE
    with _holding(line) if line else contextlib.nullcontext(subprocess.DEVNULL) as stdin:
        process = subprocess.Popen(command, env=env, stdin=stdin, stdout=pipe, stderr=pipe, start_new_session=True)

    def has_ended(seconds: float) -> bool:
        status = process.poll()
        try:
            output.stdout, output.stderr = process.communicate(timeout=seconds)
            status = process.returncode
        except subprocess.TimeoutExpired as unfinished:
            # The pipes can outlive the program, in a browser or an agent that it has started.
            output.stdout, output.stderr = unfinished.stdout or b"", unfinished.stderr or b""
        output.status = status
        return status is not None

    def kill() -> None:
        if output.status is None:
            with contextlib.suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)

    atexit.register(kill)  # An interrupted module exits without waiting for this thread.
    with process, if_we_die('kill -s KILL -- "-$0"', str(process.pid)):
        try:
            with contextlib.suppress(OutOfTimeError):
                deadline.block(has_ended, until)
        finally:
            kill()
            atexit.unregister(kill)
    return output


def _holding(line: str) -> BinaryIO:
    """A pipe from which to read a line that is short enough for its buffer."""
    reading, writing = os.pipe()
    with open(writing, "w", encoding="utf-8") as pipe:
        pipe.write(line)
    return open(reading, "rb")


@contextlib.contextmanager
def private_folder(*, in_memory: bool = True) -> Iterator[Path]:
    """For what a program must read from files, and nobody else may. It is removed even if this process is killed."""
    folder = tempfile.mkdtemp(prefix="bringup-", dir=folder_in_memory() if in_memory else None)
    with if_we_die('command -p rm -rf -- "$0"', folder):
        try:
            yield Path(folder)
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def folder_in_memory() -> str | None:
    """None if the system has none."""
    return MEMORY if os.access(MEMORY, os.W_OK) else None
