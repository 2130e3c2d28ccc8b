"""Lets the hosts of a run, each in a process of its own, share downloads and rendered charts."""

from __future__ import annotations

import base64
import fcntl
import hmac
import os
import pickle
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar, cast

from ansible import constants

from ..module_utils._base.errors import BringupError, Reason, combined
from ..module_utils._base.shared import Shared

T = TypeVar("T")

# Ansible loads an action before it forks, so all hosts have this key. It is never written anywhere.
KEY = base64.urlsafe_b64encode(os.urandom(32))


def digest(value: object) -> str:
    """The same for all hosts of a run, and of no use for guessing a secret in `value`."""
    return hmac.new(KEY, ascii(value).encode(), "sha256").hexdigest()


class SharedOnDisk(Shared):
    """Results may hold secrets. So they are encrypted, and what a killed run leaves behind cannot be read."""

    def __init__(self, folder: Path | None = None) -> None:
        self._folder = folder or Path(constants.DEFAULT_LOCAL_TMP, "bringup-shared")

    def once(self, inputs: Sequence[object], work: Callable[[], T]) -> T:
        """The first to ask does the work, and the others wait for it. They share a failure too."""
        from cryptography.fernet import Fernet, InvalidToken  # ansible-core needs it, but a plugin must load without.

        self._folder.mkdir(mode=0o700, exist_ok=True)
        path = self._folder / digest(inputs)
        with open(os.open(path, os.O_RDWR | os.O_CREAT, 0o600), "r+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            try:
                result, errors = pickle.loads(Fernet(KEY).decrypt(file.read()))  # Only this run can have written it.
            except InvalidToken:  # It is new, or its writer was killed.
                result, errors = _outcome(work)
                file.seek(0)
                file.truncate()
                file.write(Fernet(KEY).encrypt(pickle.dumps((result, errors))))
        if error := combined([BringupError(reason, message) for reason, message in errors]):
            raise error
        return cast(T, result)


def _outcome(work: Callable[[], Any]) -> tuple[Any, list[tuple[Reason, str]]]:
    try:
        return work(), []
    except BringupError as error:
        return None, [(problem.reason, problem.message) for problem in error.problems]
