"""Copies what is wanted of a layer into a ZIP archive, where files have numbers. No name in a layer becomes a path."""

from __future__ import annotations

import gzip
import importlib
import json
import shutil
import tarfile
import time
import zipfile
import zlib
from collections.abc import Sequence
from typing import IO, Any, BinaryIO

from .._base.errors import BringupError, Reason
from .._kube.deadline import Deadline, OutOfTimeError
from . import file_tree
from .file_tree import Entry

CHUNK = 2**20  # Also the most that a header may have.
MAX_UNPACKED_BYTES = 16 * 2**30
MAX_ENTRIES, MAX_KEPT_ENTRIES = 1_000_000, 50_000
MAX_PATH, MAX_DEPTH = 1024, 100
LISTING = "entries"
GZIP, ZSTD = b"\x1f\x8b", b"\x28\xb5\x2f\xfd"


class LayerError(Exception):
    """The message completes "The layer ..."."""


def too_large(what: str) -> BringupError:
    return BringupError(Reason.INPUT_TOO_LARGE, f"It is too large: {what}.")


def repack(layer: BinaryIO, folders: Sequence[str], limit: int, into: BinaryIO, deadline: Deadline) -> None:
    """`limit` is for the bytes of all files in these folders."""
    entries: list[Entry] = []
    size = 0
    try:
        with (
            zipfile.ZipFile(into, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as kept,
            tarfile.TarFile(fileobj=_Bounded(_decompressed(layer), deadline), tarinfo=_Header) as archive,  # type: ignore[arg-type]
        ):
            for count, member in enumerate(iter(archive.next, None)):
                archive.members.clear()  # type: ignore[attr-defined]  # It would remember them all.
                if count >= MAX_ENTRIES or len(entries) >= MAX_KEPT_ENTRIES:
                    raise too_large(f"a layer has over {MAX_ENTRIES} files, or over {MAX_KEPT_ENTRIES} to read")
                if not file_tree.bears_on(path := file_tree.normal(member.name), folders):
                    continue
                if max(len(path), len(member.linkname)) > MAX_PATH or path.count("/") > MAX_DEPTH:
                    raise too_large(f"a path has over {MAX_PATH} characters or {MAX_DEPTH} levels")
                entry = Entry(path, _type_of(member), member.linkname, max(member.size, 0))
                size += entry.size
                check_size(size, limit)
                if member.isfile() and (content := archive.extractfile(member)):
                    with kept.open(str(len(entries)), "w", force_zip64=True) as copy:
                        shutil.copyfileobj(content, copy, CHUNK)
                entries.append(entry)
            kept.writestr(LISTING, json.dumps(entries))
    except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError, ValueError, RecursionError):
        raise LayerError("is no whole tar archive, either plain or in gzip") from None


def check_size(size: int, limit: int) -> None:
    if size > limit:
        raise too_large(f"its files have over {limit >> 20} MiB")


def entries_in(kept: zipfile.ZipFile) -> list[Entry]:
    return [Entry(*each) for each in json.loads(kept.read(LISTING))]


def _decompressed(layer: BinaryIO) -> IO[bytes] | gzip.GzipFile:
    """By its first bytes, as container engines do: media types are often wrong."""
    start = layer.read(4)
    layer.seek(0)
    if start.startswith(GZIP):
        return gzip.GzipFile(fileobj=layer, mode="rb")
    if start != ZSTD:
        return layer
    try:
        unpacked: IO[bytes] = importlib.import_module("compression.zstd").ZstdFile(layer)
    except ImportError:
        raise LayerError("is compressed with zstd, which takes Python 3.14. Use that, or push it with gzip") from None
    return unpacked


def _type_of(member: tarfile.TarInfo) -> str:
    if member.isfile() or member.isdir():
        return file_tree.FILE if member.isfile() else file_tree.FOLDER
    return {tarfile.SYMTYPE: file_tree.SYMLINK, tarfile.LNKTYPE: file_tree.HARD_LINK}.get(member.type, file_tree.OTHER)


class _Header(tarfile.TarInfo):
    """`tarfile` takes a damaged header for the archive's end, and so would drop files in silence."""

    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> Any:  # pylint: disable=arguments-renamed
        try:
            return super().fromtarfile(archive)
        except tarfile.HeaderError as error:
            if type(error).__name__ in ("EOFHeaderError", "EmptyHeaderError"):
                raise tarfile.EOFHeaderError from None  # type: ignore[attr-defined]  # A layer may be empty.
            raise tarfile.ReadError from None


class _Bounded:
    """A layer as `tarfile` reads it: only forwards, within the limits, and until the deadline."""

    def __init__(self, file: IO[bytes] | gzip.GzipFile, deadline: Deadline) -> None:
        self._file, self._deadline, self._position = file, deadline, 0

    def tell(self) -> int:
        return self._position

    def seekable(self) -> bool:
        return True

    def read(self, size: int) -> bytes:
        self._deadline.check()
        if time.monotonic() > self._deadline.cutoff():
            raise OutOfTimeError
        if not 0 <= size <= CHUNK:
            raise too_large(f"a file's header has over {CHUNK >> 20} MiB")
        try:
            data = self._file.read(size)
        except Exception as error:
            if type(error).__name__ == "ZstdError":
                raise tarfile.ReadError from None
            raise
        self._position += len(data)
        self._check(self._position)
        return data

    def seek(self, position: int) -> None:
        self._check(position)
        if position < self._position:
            raise tarfile.ReadError
        while self._position < position and self.read(min(position - self._position, CHUNK)):
            pass

    @staticmethod
    def _check(position: int) -> None:
        if position > MAX_UNPACKED_BYTES:
            raise too_large(f"a layer unpacks to over {MAX_UNPACKED_BYTES >> 30} GiB")
