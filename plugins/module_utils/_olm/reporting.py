"""What a task says and returns about an operator in the same way on both OLMs."""

from __future__ import annotations

from typing import NamedTuple

from .._base.findings import Code
from .._base.objects import Object
from .._base.versions import without_v
from .._core.context import Context
from .._core.readiness.status import Status
from .catalogs.packages import Bundle
from .options import OperatorOptions
from .results import OperatorResult


class UnverifiedInstall(NamedTuple):
    """An install that check mode cannot check, since OLM or the catalog is not there yet."""

    options: OperatorOptions
    cause: str


def predicted_move(package: str, installed: Bundle | None, target: Bundle, *, is_rollback: bool = False) -> str:
    if installed is None:
        return f"{package} {target.version} would be installed."
    verb = "rolled back" if is_rollback else "upgraded"
    return f"{package} would be {verb} from {installed.version} to {target.version}."


def pending_message(upgrade: Object) -> str:
    """For the return value `pending_upgrade`."""
    summary = f"An upgrade to {upgrade['version'] or upgrade['csv']} is pending, and is not approved."
    if upgrade["newest"] in (None, upgrade["version"]):
        return summary
    return f"{summary} The channel's newest version is {upgrade['newest']}."


def report_from_options(options: OperatorOptions, cause: str, ctx: Context) -> None:
    """For check mode, where OLM or the catalog is not there yet."""
    text = f"The package, channel and install modes of {options.name} could not be checked. {cause}"
    ctx.outcome.add_unverified(Code.PACKAGE, text, package=options.name)
    if ctx.refusals is None:  # A plan may yet read the catalog's image, and lists what it does not know.
        ctx.outcome.warn(text)
    result = ctx.result(OperatorResult)
    result.csv, result.pending_upgrade, result.approved = None, None, []
    result.version = without_v(options.version) or None
    result.namespace = options.namespace or None
    result.channel = options.channel or None
    result.source = options.source or None


def health_fields(health: str, status: Status) -> Object:
    """For a row of olm_operator_info."""
    return {
        "health": health,
        "healthy": health in ("healthy", "blocked"),
        "reason": status.reason and status.reason.value,
        "msg": status.message,
    }
