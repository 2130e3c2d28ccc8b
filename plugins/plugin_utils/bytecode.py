"""Caches the bytecode of this collection's own code, which Ansible's loader would compile anew in every run.

The cache is in Ansible's home and not in `__pycache__`: a collection may be read-only, and `ansible-galaxy collection
verify` reports a folder that has been added to it.
"""

from __future__ import annotations

import contextlib
import hashlib
import marshal
import os
import sys
import tempfile
from collections.abc import Sequence
from importlib.machinery import FileFinder, ModuleSpec, SourceFileLoader
from importlib.util import MAGIC_NUMBER
from types import CodeType

from ansible import constants

PACKAGES = tuple(f"ansible_collections.bringup.operators.plugins.{name}." for name in ("module_utils", "plugin_utils"))
FOLDER = os.path.join(constants.ANSIBLE_HOME, "cache", "bringup.operators", sys.implementation.cache_tag)


def install() -> None:
    sys.meta_path.insert(0, _Finder())


class _Finder:
    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if not path or not name.startswith(PACKAGES):
            return None
        return FileFinder(path[0], (CachingLoader, [".py"])).find_spec(name)


class CachingLoader(SourceFileLoader):
    """A module has one entry, so the cache does not grow: a checksum of its path, source and code, then the code."""

    def get_code(self, fullname: str) -> CodeType:
        source = self.get_data(self.path)
        entry = os.path.join(FOLDER, fullname)
        with contextlib.suppress(OSError):
            checksum, _newline, stored = self.get_data(entry).partition(b"\n")
            if checksum == self._checksum(source, stored):
                cached: CodeType = marshal.loads(stored)
                return cached
        code = compile(source, self.path, "exec", dont_inherit=True)
        stored = marshal.dumps(code)
        with contextlib.suppress(OSError):  # A home that cannot be written only costs time.
            _replace(entry, self._checksum(source, stored) + b"\n" + stored)
        return code

    def _checksum(self, source: bytes, stored: bytes) -> bytes:
        parts = (MAGIC_NUMBER, bytes([sys.flags.optimize]), os.fsencode(self.path), source, stored)
        return hashlib.sha256(b"".join(parts)).hexdigest().encode()


def _replace(path: str, content: bytes) -> None:
    os.makedirs(FOLDER, mode=0o700, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=FOLDER, delete=False) as draft:
        draft.write(content)
    os.replace(draft.name, path)
