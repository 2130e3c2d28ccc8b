"""The one place where a run ends, with a result or with a failure. All that it says is redacted here."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from .._base.errors import BringupError, interrupted, unexpected
from .._base.objects import Object
from .._base.redaction import Secrets
from .arguments import common_names


def learn_params(secrets: Secrets, params: Mapping[str, Any]) -> None:
    """The connection's secrets are learnt when it is made. Here, the path in `client_key` would be taken for one."""
    common = common_names()
    secrets.learn_fields({name: value for name, value in params.items() if name not in common})


def result_of(work: Callable[[], None], result: Callable[[], Object], secrets: Secrets) -> Object:
    """Do the work. `result` is asked in any case, so that a failure still tells what was done."""
    returned: Object = {}
    failure = _failure_of(work)
    failure = _failure_of(lambda: returned.update(result())) or failure
    warnings = [secrets.scrub(warning) for warning in returned.pop("warnings", [])]
    if failure:
        problems = [{"reason": problem.reason.value, "msg": problem.message} for problem in failure.problems]
        returned = {"changes": [], **returned, "failed": True, "msg": failure.message, "problems": problems}
        returned["reason"] = failure.reason.value
    returned = {**secrets.redacted(returned), "warnings": warnings}
    if failure and (tracebacks := dict.fromkeys(each.traceback for each in failure.problems if each.traceback)):
        returned["exception"] = "\n".join(tracebacks)
    return returned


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
