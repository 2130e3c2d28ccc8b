"""All of a task's files as one opaque module argument. The options hold references to them instead.

`no_log` on the texts themselves would blank every equal word out of the result.
"""

from __future__ import annotations

import base64
import json
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from .._base.errors import BringupError, Lack, Reason
from .._base.objects import Object
from .sources import Source

OPTION = "_payload"
REFERENCE_PREFIX = "payload:"


def is_reference(value: object) -> bool:
    return isinstance(value, str) and value.startswith(REFERENCE_PREFIX)


@dataclass
class Payload:
    progress_file: str = ""  # The controller shows each line that is appended to it.
    launch_folder: str = ""
    run_id: str = ""  # The same for all hosts and tasks of one ansible-playbook.
    vault_values: list[str] = field(default_factory=list)  # For the module to hide.
    entries: list[Object] = field(default_factory=list)
    body: bytearray = field(default_factory=bytearray)  # Each file stays compressed until it is taken.

    @classmethod
    def unpack(cls, packed: str | None) -> Payload:
        if not packed:
            return cls()
        stream = zlib.decompressobj()
        header = stream.decompress(base64.b64decode(packed))
        return cls(**json.loads(header), body=bytearray(stream.unused_data))

    def pack(self) -> str:
        header = json.dumps({key: value for key, value in vars(self).items() if key != "body"})
        return base64.b64encode(zlib.compress(header.encode(), 1) + self.body).decode()

    def put(self, contents: Sequence[Source] | BringupError) -> str:
        """Store files, or the error from reading them for the module to report, and return a reference."""
        if isinstance(contents, BringupError):
            self.entries.append(
                {"error": [contents.reason.value, contents.message, contents.lack and contents.lack.value]}
            )
        else:
            self.entries.append({"sources": [self._append(source) for source in contents]})
        return f"{REFERENCE_PREFIX}{len(self.entries) - 1}"

    def contains(self, value: object) -> bool:
        return is_reference(value) and bool(self.entries)

    def take(self, reference: str) -> list[Source]:
        entry = self.entries[int(reference.removeprefix(REFERENCE_PREFIX))]
        if "error" in entry:
            reason, message, lack = entry["error"]
            raise BringupError(Reason(reason), message, lack=lack and Lack(lack))
        return [
            Source(**{**source, "data": zlib.decompress(self.body[slice(*source["data"])])})
            for source in entry["sources"]
        ]

    def contents(self) -> Iterator[bytes]:
        for entry in self.entries:
            yield from (zlib.decompress(self.body[slice(*source["data"])]) for source in entry.get("sources", ()))

    def _append(self, source: Source) -> Object:
        start = len(self.body)
        self.body += zlib.compress(source.data, 1)
        return {**source._asdict(), "data": [start, len(self.body)]}
