"""Runs a module in Ansible's worker process, which saves packing it and starting another Python.

The worker goes on to the task's next loop item or retry, so all that a module changes in its process is put back.
"""

from __future__ import annotations

import contextlib
import gc
import importlib.util
import io
import json
import logging
import os
import signal
import sys
import tempfile
from collections.abc import Iterator, Mapping
from typing import Any

from ansible.module_utils.common import parameters
from ansible.module_utils.common.warnings import get_warning_messages

from ..module_utils._ansible.arguments import module_spec
from ..module_utils._ansible.main import execute_module
from ..module_utils._ansible.module import INTERRUPTS, Module
from ..module_utils._ansible.validation import ArgumentSpec
from ..module_utils._base.objects import Object
from ..module_utils._core.tasks import Task

# A newer ansible-core masks `no_log` values in all that it shows. An older one has each module remove them.
ANSIBLE_MASKS_SECRETS = importlib.util.find_spec("ansible.module_utils.secrets") is not None
OBJECTS_BETWEEN_COLLECTIONS = 20_000


def run_in_process(task: Task[Any], args: Object, environment: Mapping[str, str], folder: str) -> Object:
    """Returns what the packed module would print, if started in `folder` with the task's `environment`."""
    env = {**os.environ, **environment}
    module = None
    try:
        with _environment(env), _working_directory(folder), _no_output(), _handlers_restored(), _heap_frozen():
            module = _InProcessModule(module_spec(task, env), args)
            module.finish(lambda: execute_module(task, module, env))
    except _Ended as ended:
        return ended.result
    finally:
        if module and module.received_signal:  # The module has cleaned up. The signal was meant for the worker too.
            signal.raise_signal(module.received_signal)
    raise AssertionError("The module did not end.")


class _Ended(BaseException):
    """In place of SystemExit."""

    def __init__(self, result: Object) -> None:
        self.result = result


class _InProcessModule(Module):
    """Ansible checks its arguments as those of any module. Only the way in and the way out differ."""

    def __init__(self, spec: ArgumentSpec, args: Object) -> None:
        self._args = _through_json(args)
        self._invocation: Object = {}
        if args.get("_ansible_inject_invocation", True):  # A newer ansible-core leaves it out by default.
            self._invocation = {"invocation": {"module_args": {}}}
        self._warnings: list[str] = []
        self._earlier_warnings = len(get_warning_messages())
        super().__init__(spec)

    def _load_params(self) -> None:
        self.params = self._args

    def _check_locale(self) -> None:
        """The worker keeps its locale."""

    def warn(self, warning: str, **_details: Any) -> None:
        self._warnings.append(warning)

    def _end(self, result: Object) -> None:
        # Before 2.19, the check of arguments adds its warnings to a list of the whole process.
        warnings = [*get_warning_messages()[self._earlier_warnings :], *self._warnings, *result.pop("warnings", [])]
        result = {**result, **({"warnings": warnings} if warnings else {}), **self._invocation}
        if not ANSIBLE_MASKS_SECRETS:
            flags = {key: value for key, value in result.items() if value is None or isinstance(value, bool)}
            result = {**parameters.remove_values(result, self.no_log_values), **flags}
        raise _Ended(_with_shared_texts(_through_json(result)))


def _through_json(value: Object) -> Any:
    """A copy without Ansible's subclasses of str and int, and with tuples as lists."""
    return json.loads(json.dumps(value))


def _with_shared_texts(value: Any) -> Any:
    """Equal texts become one object, and stay so in the controller, which keeps the result of every host."""
    if isinstance(value, dict):
        return {key: _with_shared_texts(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_with_shared_texts, value))
    return sys.intern(value) if isinstance(value, str) else value


@contextlib.contextmanager
def _environment(env: Mapping[str, str]) -> Iterator[None]:
    """OpenSSL, urllib and `~` read the variables of the process."""
    before, temporary_folder = dict(os.environ), tempfile.tempdir
    try:
        os.environ.update(env)
        tempfile.tempdir = None  # So that TMPDIR is read again.
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)
        tempfile.tempdir = temporary_folder


@contextlib.contextmanager
def _working_directory(folder: str) -> Iterator[None]:
    before = os.getcwd()
    os.chdir(folder)
    try:
        yield
    finally:
        os.chdir(before)


@contextlib.contextmanager
def _no_output() -> Iterator[None]:
    """What libraries print or log has not been redacted. Ansible drops it from a packed module too."""
    level = logging.root.manager.disable
    logging.disable()
    try:
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(level)


@contextlib.contextmanager
def _handlers_restored() -> Iterator[None]:
    """The hook for threads' exceptions stays, since a thread that the module has abandoned may still die."""
    handlers = {number: signal.getsignal(number) for number in INTERRUPTS}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


@contextlib.contextmanager
def _heap_frozen() -> Iterator[None]:
    """Keep the garbage collector out of Ansible's objects. Visiting them would copy the memory that the fork shares.

    It also runs less often, since nearly all that a module makes is JSON, which has no cycles.
    """
    thresholds = gc.get_threshold()
    gc.freeze()
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
        gc.unfreeze()
