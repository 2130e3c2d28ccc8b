"""The action behind every cluster module. It packs the task's files, starts the module and relays its progress."""

from __future__ import annotations

import contextlib
import gc
import importlib
import json
import os
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from ansible import constants
from ansible.errors import AnsibleError
from ansible.module_utils.parsing.convert_bool import boolean
from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from ..module_utils._base.errors import BringupError, Reason
from ..module_utils._base.text import printable
from ..module_utils._core.tasks import Task
from ..module_utils._manifests import payload, sources
from ..module_utils._manifests.payload import Payload
from . import go_templates, placement
from .charts import with_chart_files
from .connection_files import ConnectionFiles
from .files import Files, plain_data, task_environment
from .in_process import run_in_process
from .relay import relayed

NOT_TEMPLATED = "_bringup_not_templated"
NO_ASYNC = (
    "`async` would hang under Mitogen, which disconnects before the module has imported the collection's code. "
    "Remove `async`, or give this play `strategy: linear`."
)


def task_of(module: str) -> Task[Any]:
    """Imports the module. Ansible loads an action before it forks, so all hosts and later tasks share the import."""
    task: Task[Any] = importlib.import_module(f"..modules.{module}", __package__).TASK
    return task


class ClusterAction(ActionBase):  # type: ignore[misc]  # Ansible ships no types.
    task: Task[Any]
    sources: Sequence[str] = ()  # The options `src`, `definition` and `chart`, as paths such as resources.src.

    @classmethod
    def finalize_task_arg(cls, name: str, value: Any, templar: Any, context: Any) -> Any:
        """Ansible calls this to template an option, since ansible-core 2.19."""
        try:
            return super().finalize_task_arg(name, value, templar, context)
        except AnsibleError:
            if explained := go_templates.explanation(templar, name, value):
                return {NOT_TEMPLATED: explained}  # Only `run` knows the item's name, and can give a `reason`.
            raise

    def run(self, tmp: Any = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        task_vars = task_vars or {}
        self._supports_async = True  # Not a class attribute, which ansible-core 2.15 overwrites in __init__.
        result: dict[str, Any] = super().run(tmp, task_vars)
        if refusal := _untemplated(self._task.args):
            return {**result, "failed": True, "reason": Reason.INVALID_OPTIONS.value, "msg": refusal, "changes": []}
        is_local = placement.is_local(self._connection)
        is_async = bool(self._task.async_val) and not self._connection.has_native_async
        if is_async and placement.is_mitogen(self._connection):
            return {**result, "failed": True, "reason": Reason.INVALID_OPTIONS.value, "msg": NO_ASYNC, "changes": []}
        packed = Payload(launch_folder=os.getcwd() if is_local else "", run_id=run_id())
        files = Files(self, task_vars)
        args = with_references(plain_data(self._task.args), [path.split(".") for path in self.sources], files, packed)
        if is_local:  # On any other connection, these paths are the remote host's.
            args.update(ConnectionFiles(files, packed, become=bool(self._connection.become)).options(args))
        packed.vault_values = sorted(files.vault.texts)
        if not is_local or self._connection.become:  # Another host or user gets no secret that the task does not use.
            packed.vault_values = _used_in(args, packed)
        with contextlib.ExitStack() as stack:
            # Display knows nothing of no_log.
            if is_local and not is_async and not self._task.no_log:
                host = task_vars.get("inventory_hostname", "")
                packed.progress_file = stack.enter_context(relayed(partial(_show, host), constants.DEFAULT_LOCAL_TMP))
            args[payload.OPTION] = packed.pack()
            result.update(self._run_module(args, task_vars, is_async=is_async))
        if not is_async:
            self._remove_tmp_path(self._connection._shell.tmpdir)
        return result

    def _run_module(self, args: dict[str, Any], task_vars: dict[str, Any], *, is_async: bool) -> Any:
        name = f"bringup.operators.{self.task.name}"
        environment = task_environment(self)
        if placement.fits_in_process(self, task_vars, environment):
            Display().vvv(f"Running {name} in process", host=task_vars.get("inventory_hostname"))
            self._update_module_args(name, args, task_vars)
            return run_in_process(self.task, plain_data(args), environment, self._loader.get_basedir())
        return self._execute_module(module_name=name, module_args=args, task_vars=task_vars, wrap_async=is_async)

    def _configure_module(self, *args: Any, **kwargs: Any) -> Any:
        """Ansible parses every file that the module imports. Collecting garbage meanwhile only slows that down."""
        gc.disable()
        try:
            return super()._configure_module(*args, **kwargs)
        finally:
            gc.enable()


def _show(host: str, lines: Sequence[str]) -> None:
    Display().display("\n".join(f"[{host}] {printable(line)}" for line in lines))


def run_id() -> str:
    """Ansible makes this folder when it starts, with a name of its own."""
    return os.path.basename(str(constants.DEFAULT_LOCAL_TMP))


def _untemplated(args: Mapping[str, Any]) -> str:
    """The message for the options that `finalize_task_arg` could not template."""
    found = [value[NOT_TEMPLATED] for value in args.values() if isinstance(value, Mapping) and NOT_TEMPLATED in value]
    name = args.get("name") or args.get("release_name")
    return " ".join([f"{name}:", *found] if found and isinstance(name, str) else found)


def _used_in(args: Mapping[str, Any], packed: Payload) -> list[str]:
    given = json.dumps([args, packed.entries]) + "".join(data.decode(errors="replace") for data in packed.contents())
    return [text for text in packed.vault_values if text in given or json.dumps(text)[1:-1] in given]


def with_references(
    args: Mapping[str, Any], paths: Sequence[list[str]], files: Files, packed: Payload
) -> dict[str, Any]:
    """`args` with each `src`, `definition` and `chart` that `paths` lead to moved into the payload."""
    if ["chart"] in paths:
        return with_chart_files(args, files, packed)
    result = dict(args)
    for name, value in args.items():
        inner = [path[1:] for path in paths if path[0] == name]
        if value is None or not inner:
            continue
        if name == "definition":
            result[name] = _reference_to_definition(value, files, packed)
        elif name == "src" and not boolean(args.get("remote_src") or False, strict=False):
            result[name] = [_reference_to(entry, files, packed) for entry in sources.listed(value)]
        elif name != "src":
            entries = [
                with_references(e, inner, files, packed) if isinstance(e, Mapping) else e for e in sources.listed(value)
            ]
            result[name] = entries if isinstance(value, list) else entries[0]
    return result


def _reference_to_definition(definition: Any, files: Files, packed: Payload) -> str:
    try:
        return packed.put(files.read_definition(definition))
    except BringupError as error:
        return packed.put(error)


def _reference_to(entry: Any, files: Files, packed: Payload) -> Any:
    """Move a `src` entry's files into the payload. A URL or an invalid entry is left for the module to handle."""
    if not isinstance(entry, str) or not entry.strip() or sources.URL.match(entry):
        return entry
    try:
        return packed.put(files.read(entry))
    except BringupError as error:
        return packed.put(error)
