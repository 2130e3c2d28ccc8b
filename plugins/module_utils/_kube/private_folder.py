"""A folder for what another program must read from files, and nobody else may."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .process import if_we_die

MEMORY = "/dev/shm"


@contextmanager
def private_folder(*, in_memory: bool = True) -> Iterator[Path]:
    """It is removed afterwards, even if this process is killed. It is in memory where the system has a place for it."""
    folder = tempfile.mkdtemp(prefix="bringup-", dir=MEMORY if in_memory and os.access(MEMORY, os.W_OK) else None)
    with if_we_die('command -p rm -rf -- "$0"', folder):
        try:
            yield Path(folder)
        finally:
            shutil.rmtree(folder, ignore_errors=True)
