"""Runs a task as an Ansible module, in a process of its own."""

from __future__ import annotations

import signal
import threading
from collections.abc import Callable
from typing import Any, NoReturn

from ansible.module_utils.basic import AnsibleModule

from .._base.errors import BringupError, Reason, unexpected
from .._base.objects import Object
from .._base.redaction import Secrets
from .._manifests import payload
from .ending import learn_params
from .validation import ArgumentSpec, misplaced_value

INTERRUPTS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Module(AnsibleModule):  # type: ignore[misc]  # Ansible ships no types.
    """Never repeats its arguments, in the system log or at -vvv: any of them may hold a secret."""

    def __init__(self, spec: ArgumentSpec) -> None:
        self._traceback = ""
        self.received_signal: int | None = None
        try:
            super().__init__(argument_spec=spec, supports_check_mode=True)
        except TypeError:
            self.fail_json(misplaced_value(self.params, spec))

    def log(self, msg: str, log_args: Any = None) -> None:
        """Log nothing. Ansible would write the module's arguments to the system log."""

    def fail_json(self, msg: str, **result: Any) -> None:
        """For Ansible's own failures, such as its check of the arguments."""
        secrets, params = Secrets(), getattr(self, "params", {})
        learn_params(secrets, params)
        secrets.add_from_vault(payload.Payload.unpack(params.get(payload.OPTION)).vault_values)
        self._end(
            {**secrets.redacted({"msg": msg}), "failed": True, "reason": Reason.INVALID_OPTIONS.value, "changes": []}
        )

    def finish(self, run: Callable[[], Object]) -> None:
        """End the process with the result of `run`, which a signal interrupts."""
        for number in INTERRUPTS:
            signal.signal(number, self._interrupt)
        # Python would print a dying thread's exception with its text, which could quote a secret.
        thread_errors: list[BringupError] = []
        threading.excepthook = lambda died: thread_errors.append(unexpected(died.exc_value or died.exc_type()))
        result = run()
        for error in thread_errors:
            self.warn(error.message)
            if result.get("failed"):
                result["exception"] = "\n".join(filter(None, [result.get("exception"), error.traceback]))
        self._end(result)

    def _interrupt(self, number: int, _frame: object) -> NoReturn:
        self.received_signal = number
        raise KeyboardInterrupt

    def _end(self, result: Object) -> None:
        self._traceback = result.pop("exception", "")
        for warning in result.pop("warnings", []):
            self.warn(warning)
        if result.pop("failed", False):
            super().fail_json(**result, invocation={"module_args": {}})
        self.exit_json(**result, invocation={"module_args": {}})

    def _return_formatted(self, kwargs: Object) -> None:
        """Always return the traceback, since a bug may not recur. From 2.19 on, `fail_json` drops it by default."""
        super()._return_formatted({**kwargs, "exception": self._traceback} if self._traceback else kwargs)
