"""Renders a `src` that is a kustomization: on the controller, or with `remote_src` where the module runs."""

from __future__ import annotations

import os
import re
import shutil
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from .._base.errors import BringupError, Reason
from .._base.text import sentence
from .._kube import process
from .._kube.deadline import Deadline
from .._kube.private_folder import private_folder
from .._manifests.kustomize import kustomization_at, kustomizations_in
from .._manifests.kustomize_inputs import (
    OBJECT_LISTS,
    InputFile,
    ReadFile,
    input_files,
    raise_for_invalid_yaml,
    without_content,
)
from .._manifests.sources import Source, is_blank, is_kustomization

MAX_RENDER_SECONDS = 300
MAX_ERROR_LENGTH = 1500
PROGRAMS = {"kustomize": "build", "kubectl": "kustomize"}  # In order of preference, each with its subcommand.
LITERALS = re.compile(r"literal sources \[.*", re.DOTALL)


@dataclass(frozen=True)
class SrcReader:
    read_manifest: Callable[[str], Source]  # Also renders a template.
    read_file: ReadFile
    deadline: float  # On the monotonic clock.
    host: str  # Completes "Install kustomize ...".

    def sources(self, path: str, files: Sequence[str]) -> list[Source]:
        """Read one entry of `src`: its plain files, kustomize's output, or both for `choose_sources` to pick from."""
        root = kustomization_at(path)
        if not root:
            return list(map(self.read_manifest, files))
        kustomizations = kustomizations_in([self.read_file(file) for file in files if is_kustomization(file)])
        for each in kustomizations:
            if why := each.instructions():
                return self._render(root, f"{each.path} needs kustomize, since {why}")
        own_files = list(map(self.read_manifest, files))
        for each in kustomizations:
            if why := each.why_rendered(own_files):
                try:
                    return own_files + self._render(root, f"{each.path} needs kustomize, since {why}")
                except BringupError as error:
                    failure = {"reason": error.reason.value, "message": error.message}
                    return [*own_files, Source(root, rendered=True, error=failure)]
        return own_files

    def _render(self, kustomization: str, why: str) -> list[Source]:
        """kustomize's output, and the resource files that are empty, for the reader to warn about or refuse."""
        command = self._command(why)
        folder = os.path.realpath(os.path.dirname(kustomization))
        files = list(input_files(os.path.join(folder, os.path.basename(kustomization)), self.read_file))
        try:
            if any(file.source.encrypted for file in files):
                output = self._run_on_decrypted_copy(command, folder, files)
            else:
                output = self._run([*command, folder])
        except OSError as error:
            message = f"Cannot run {command[0]} on {kustomization}: {error.strerror}."
            raise BringupError(Reason.SOURCE_UNREADABLE, message) from None
        if output.status != 0:
            raise _failure(kustomization, output, files)
        encrypted = any(file.is_secret_beyond_secrets for file in files)
        empty = {os.path.normpath(f.source.name) for f in files if f.field in OBJECT_LISTS and is_blank(f.source.data)}
        return [
            Source(f"{kustomization} as rendered", output.stdout, encrypted=encrypted, rendered=True),
            *(Source(name, rendered=True) for name in sorted(empty)),
        ]

    def _command(self, why: str) -> list[str]:
        for name, subcommand in PROGRAMS.items():
            if program := shutil.which(name):
                return [program, subcommand]
        raise BringupError(
            Reason.MISSING_PROGRAM, f"{why}. Install `kustomize` or `kubectl` {self.host}, in a folder on PATH."
        )

    def _run_on_decrypted_copy(self, command: Sequence[str], folder: str, files: Sequence[InputFile]) -> process.Output:
        with private_folder() as private:
            copy_root = os.path.realpath(private)  # As kustomize will name it in its errors.
            for file in files:
                copy = Path(copy_root + os.path.abspath(file.source.name))
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.write_bytes(file.source.data)
            output = self._run([*command, copy_root + folder])
        output.stderr = output.stderr.replace(os.fsencode(copy_root), b"")
        return output

    def _run(self, command: Sequence[str]) -> process.Output:
        now = time.monotonic()
        seconds = min(self.deadline - now, MAX_RENDER_SECONDS)
        deadline = Deadline(seconds, now, threading.Event(), say=lambda _line: None)
        return process.run(command, os.environ, deadline, now + seconds)


def _failure(kustomization: str, output: process.Output, files: Sequence[InputFile]) -> BringupError:
    if output.status is None:
        return BringupError(
            Reason.SOURCE_UNREADABLE,
            f"kustomize did not render {kustomization} within `wait_timeout` (at most {MAX_RENDER_SECONDS} s). "
            "Check that its remote bases can be reached.",
        )
    raise_for_invalid_yaml(files)
    stderr = output.stderr.decode(errors="replace").partition("\ngoroutine ")[0]  # Without a panic's stack trace.
    lines = [line for line in stderr.splitlines() if not line.startswith("# Warning")]
    cause = LITERALS.sub("each of a generator's `literals` must be KEY=VALUE", "\n".join(lines))
    cause = " ".join(without_content(cause, files).split()).removeprefix("Error: ").removeprefix("error: ")
    if len(cause) > MAX_ERROR_LENGTH:
        cause = f"...{cause[-MAX_ERROR_LENGTH:]}"  # The cause comes last.
    return BringupError(
        Reason.INVALID_MANIFEST,
        f"kustomize cannot render {kustomization}: {sentence(cause or f'it exited with status {output.status}')} "
        f"To try a fix, run `kubectl kustomize {os.path.dirname(kustomization) or '.'}`.",
    )
