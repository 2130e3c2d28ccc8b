"""What was read from registries, on disk. Of all the processes that need an entry, one makes it and the others wait."""

from __future__ import annotations

import contextlib
import fcntl
import hashlib
import os
import re
import stat
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import BinaryIO

from .._kube.deadline import Deadline
from .logins import home_of

KEPT_SECONDS = 30 * 24 * 3600
CHECKSUM_BYTES = 32  # An entry starts with the SHA-256 of the rest, so one that is damaged is made again.
CHUNK = 2**18
POLL_SECONDS = 0.05
OUR_FILE = re.compile(r"[0-9a-f]{64}(\.lock|\.partial)?")  # The user may have chosen a folder that has others.


class Cache:
    def __init__(self, env: Mapping[str, str]) -> None:
        usual = f"{env.get('XDG_CACHE_HOME') or f'{home_of(env)}/.cache'}/bringup-operators/images"
        self.folder = Path(env.get("BRINGUP_IMAGE_CACHE") or usual)
        with contextlib.suppress(OSError):
            self.folder.mkdir(0o700, parents=True, exist_ok=True)
        if not os.access(self.folder, os.W_OK):  # As in a pod that runs as an arbitrary user.
            self.folder = _in_temporary_folder()
        self._is_pruned = False

    def open(self, key: str, make: Callable[[BinaryIO], None], deadline: Deadline) -> BinaryIO:
        """The entry, at the start of its content. `make` writes that, unless it is there or another process does."""
        path = self._path(key)
        if entry := _intact(path):
            return entry
        with _locked(path.with_suffix(".lock"), deadline):
            if entry := _intact(path):
                return entry
            self._prune()
            partial = path.with_suffix(".partial")
            try:
                with open(partial, "w+b") as file:
                    file.write(bytes(CHECKSUM_BYTES))
                    make(file)
                    checksum = _checksum(file)
                    file.seek(0)
                    file.write(checksum)
                partial.replace(path)
            finally:
                partial.unlink(missing_ok=True)
            entry = path.open("rb")
        entry.seek(CHECKSUM_BYTES)
        return entry

    def read(self, key: str, make: Callable[[], bytes], deadline: Deadline) -> bytes:
        with self.open(key, lambda file: file.writelines([make()]), deadline) as entry:
            return entry.read()

    def note(self, key: str, text: str, seconds: float) -> None:
        """Leave a text for other processes. Its file's time is when it expires."""
        with contextlib.suppress(OSError):
            with tempfile.NamedTemporaryFile(dir=self.folder, delete=False) as file:
                file.write(text.encode(errors="replace"))
            os.utime(file.name, (time.time(), time.time() + seconds))
            os.replace(file.name, self._path(key))

    def noted(self, key: str) -> str:
        with contextlib.suppress(OSError):
            if self._path(key).stat().st_mtime > time.time():
                return self._path(key).read_text("utf-8", "replace")
        return ""

    def scratch(self) -> BinaryIO:
        """A file without a name. The system's temporary folder may be in memory, which a layer must not fill."""
        return tempfile.TemporaryFile(dir=self.folder)

    def _path(self, key: str) -> Path:
        return self.folder / hashlib.sha256(key.encode(errors="replace")).hexdigest()

    def _prune(self) -> None:
        if not self._is_pruned:
            self._is_pruned = True
            for path in (each for each in self.folder.iterdir() if OUR_FILE.fullmatch(each.name)):
                with contextlib.suppress(OSError):
                    if path.lstat().st_mtime < time.time() - KEPT_SECONDS:
                        path.unlink()


def hashed(file: BinaryIO, algorithm: str) -> str:
    """Of the rest of the file."""
    state = hashlib.new(algorithm)
    while chunk := file.read(CHUNK):
        state.update(chunk)
    return state.hexdigest()


def _checksum(file: BinaryIO) -> bytes:
    file.seek(CHECKSUM_BYTES)
    return bytes.fromhex(hashed(file, "sha256"))


def _intact(path: Path) -> BinaryIO | None:
    try:
        file = path.open("rb")
    except FileNotFoundError:
        return None
    if file.read(CHECKSUM_BYTES) != _checksum(file):
        file.close()
        return None
    os.utime(file.fileno())
    file.seek(CHECKSUM_BYTES)
    return file


@contextlib.contextmanager
def _locked(path: Path, deadline: Deadline) -> Iterator[None]:
    """The system releases the lock of a process that is killed."""

    def attempt(_seconds: float) -> bool:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            time.sleep(POLL_SECONDS)
            return False
        return True

    with open(path, "wb") as file:
        os.utime(file.fileno())
        deadline.block(attempt, deadline.cutoff())
        yield


def _in_temporary_folder() -> Path:
    folder = Path(tempfile.gettempdir(), f"bringup-images-{os.getuid()}")
    folder.mkdir(0o700, exist_ok=True)
    found = folder.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.getuid() or found.st_mode & 0o077:
        raise OSError(0, f"{folder} is not a folder that only this user can use")
    return folder
