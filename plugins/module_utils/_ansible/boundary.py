"""The one place where a module ends, with a result or with a failure."""

from __future__ import annotations

import signal
from collections.abc import Callable
from typing import Any, NoReturn

from ansible.module_utils.basic import AnsibleModule

from .._rules.errors import BringupError, Reason, interrupted, unexpected
from .._rules.objects import Object
from .._rules.redaction import without_userinfo
from .options import Options


class Module(AnsibleModule):  # type: ignore[misc]  # Ansible ships no types.
    """Never repeats its arguments, in the system log or at -vvv: any of them may hold a secret."""

    def __init__(self, options: Options) -> None:
        super().__init__(argument_spec=options, supports_check_mode=True)

    def log(self, msg: str, log_args: Any = None) -> None:
        """Ansible's only use of the log is to write the arguments to it."""

    def exit_json(self, **result: Any) -> None:
        super().exit_json(**result, invocation={"module_args": {}})

    def fail_json(self, msg: str, **result: Any) -> None:
        # Ansible's own check of the arguments ends here too.
        result = {"reason": Reason.INVALID_OPTIONS.value, "changes": [], **result}
        super().fail_json(msg=without_userinfo(msg), **result, invocation={"module_args": {}})


def finish(module: Module, work: Callable[[], None], result: Callable[[], Object]) -> None:
    """Do the work, and end the module. `result` is asked in any case, so a failure still tells what was done."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, _interrupt)
    failure = None
    try:
        work()
    except BringupError as error:
        failure = error
    except KeyboardInterrupt:
        failure = interrupted()
    except Exception as error:
        failure = unexpected(error)
    # Outside the handlers, where Ansible finds no exception to attach a traceback for.
    if failure is None:
        module.exit_json(**result())
    else:
        problems = [
            {"reason": problem.reason.value, "msg": without_userinfo(problem.message)} for problem in failure.problems
        ]
        module.fail_json(failure.message, reason=failure.reason.value, problems=problems, **result())


def _interrupt(_number: int, _frame: object) -> NoReturn:
    raise KeyboardInterrupt
