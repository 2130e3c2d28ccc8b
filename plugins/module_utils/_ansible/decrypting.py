"""Has `sops` decrypt a source. The plain text comes through a pipe, and is written nowhere."""

from __future__ import annotations

import re

from .._base.errors import BringupError, Lack, Reason
from .._base.masking import HIDDEN
from .._base.text import clipped, sentence
from .._kube import process
from .._kube.process import private_folder
from .._manifests import sops
from .._manifests.sources import Source
from .programs import TIME_LIMIT, Programs

# Exit statuses of sops.
NO_KEY = 128
FILE_CHANGED = (24, 25, 51, 52)
MAX_ERROR_LENGTH = 700
AGE_KEY = re.compile(r"AGE-(?:SECRET-KEY|PLUGIN)-\S+", re.IGNORECASE)
BOILERPLATE = re.compile(r"Failed to get the data key.*|Recovery failed because(?s:.*)|(?m:^[ \t]*(- )?\|)")


class Sops:
    def __init__(self, programs: Programs) -> None:
        self._programs = programs
        self._decrypted: dict[sops.Part, bytes] = {}  # Each run may be a request to a key service.

    def decrypted(self, source: Source) -> Source:
        """`source` itself, unless SOPS has encrypted it."""
        parts = sops.parts_of(source)
        if not parts:
            return source
        for part in parts:
            if part not in self._decrypted:
                self._decrypted[part] = self._run(part, source.name) if part.format else part.text.encode()
        return source._replace(data=sops.joined([self._decrypted[part] for part in parts]), value=None, encrypted=True)

    def _run(self, part: sops.Part, name: str) -> bytes:
        program = self._programs.require(["sops"], f"{name} is encrypted with SOPS")
        try:
            with private_folder() as folder:
                file = folder / "encrypted"
                file.write_bytes(part.text.encode(errors="replace"))
                formats = ["--input-type", part.format, "--output-type", part.format]
                output = self._programs.run([program, "--decrypt", *formats, str(file)])
        except OSError as error:
            raise BringupError(Reason.SOURCE_UNREADABLE, f"Cannot run {program} on {name}: {error.strerror}.") from None
        if output.status != 0:
            message = f"sops cannot decrypt {name}: {self._cause(output)}"
            raise BringupError(Reason.SOURCE_UNREADABLE, message, lack=Lack.KEY if output.status == NO_KEY else None)
        return output.stdout

    def _cause(self, output: process.Output) -> str:
        if output.status is None:
            return f"it did not end {TIME_LIMIT}. Check that its key service can be reached, and needs no passphrase."
        if output.status in FILE_CHANGED:  # Its own message has a hash of the plain values.
            return (
                "the file was changed after it was encrypted, so its checksum no longer fits. Restore it, and make "
                "the change with `sops edit`."
            )
        said = AGE_KEY.sub(HIDDEN, output.stderr.decode(errors="replace"))  # It quotes a key given in place of a path.
        said = clipped(" ".join(BOILERPLATE.sub("", said).split()), MAX_ERROR_LENGTH)
        if output.status == NO_KEY:
            return (
                f"it has none of the file's keys {self._programs.host}. Give it one, such as with SOPS_AGE_KEY_FILE "
                f"in the task's `environment`. It said: {sentence(said)}"
            )
        return sentence(said or f"it exited with status {output.status}")
