"""The one place where a module ends, with a result or with a failure. All that it says is redacted here."""

from __future__ import annotations

import signal
import threading
from collections.abc import Callable
from typing import Any, NoReturn

from ansible.module_utils.basic import AnsibleModule

from .._base.errors import BringupError, Reason, interrupted, unexpected
from .._base.objects import Object
from .._base.redaction import Secrets
from .._core.option_values import misplaced_value
from .options import TASK, Options


class Module(AnsibleModule):  # type: ignore[misc]  # Ansible ships no types.
    """Never repeats its arguments, in the system log or at -vvv: any of them may hold a secret."""

    def __init__(self, options: Options) -> None:
        self.secrets = Secrets()
        self._traceback = ""
        try:
            super().__init__(argument_spec=options, supports_check_mode=True)
        except TypeError:
            self.fail_json(misplaced_value(self.params, options))

    def learn_options(self) -> None:
        """The connection's secrets are learnt when it is made. Here, `client_key` would be taken for one."""
        connection = {name for option, spec in TASK.items() for name in (option, *spec.get("aliases", ()))}
        self.secrets.learn_fields({key: value for key, value in self.params.items() if key not in connection})

    def log(self, msg: str, log_args: Any = None) -> None:
        """Ansible's only use of the log is to write the arguments to it."""

    def warn(self, warning: str, **details: Any) -> None:
        super().warn(self.secrets.scrub(warning), **details)

    def exit_json(self, **result: Any) -> None:
        super().exit_json(**self.secrets.redacted(result), invocation={"module_args": {}})

    def fail_json(self, msg: str, **result: Any) -> None:
        if "reason" not in result:  # Ansible's own check of the arguments ends here too, before we have seen them.
            self.learn_options()
        self._traceback = result.pop("traceback", "")
        result = {"msg": msg, "reason": Reason.INVALID_OPTIONS.value, "changes": [], **result}
        super().fail_json(**self.secrets.redacted(result), invocation={"module_args": {}})

    def _return_formatted(self, result: Object) -> None:
        """From 2.19 on, `fail_json` drops a traceback that was not asked for. A bug may not show a second time."""
        super()._return_formatted({**result, "exception": self._traceback} if self._traceback else result)


def finish(module: Module, work: Callable[[], None], result: Callable[[], Object]) -> None:
    """Do the work, and end the module. `result` is asked in any case, so a failure still tells what was done."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, _interrupt)
    # Python would print a dying thread's exception with its text, which could quote a secret.
    thread_errors: list[BringupError] = []
    threading.excepthook = lambda died: thread_errors.append(unexpected(died.exc_value or died.exc_type()))

    returned: Object = {}
    failure = _failure_of(module.learn_options) or _failure_of(work)
    failure = _failure_of(lambda: returned.update(result())) or failure
    for error in thread_errors:
        module.warn(error.message)
    # Outside the handlers, where Ansible finds no exception to attach a traceback for.
    if failure is None:
        module.exit_json(**returned)
    else:
        problems = [{"reason": problem.reason.value, "msg": problem.message} for problem in failure.problems]
        tracebacks = dict.fromkeys(error.traceback for error in (*failure.problems, *thread_errors) if error.traceback)
        module.fail_json(
            failure.message, reason=failure.reason.value, problems=problems, traceback="\n".join(tracebacks), **returned
        )


def _failure_of(work: Callable[[], None]) -> BringupError | None:
    try:
        work()
    except BringupError as error:
        return error
    except KeyboardInterrupt:
        return interrupted()
    except Exception as error:
        return unexpected(error)
    return None


def _interrupt(_number: int, _frame: object) -> NoReturn:
    raise KeyboardInterrupt
