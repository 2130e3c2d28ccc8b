"""An operator's newer versions, whether an item declares it, a manifest does, or nothing."""

from __future__ import annotations

from dataclasses import replace

from ..._base.errors import BringupError, Reason
from ..._base.findings import Code, Severity
from ..._core.available import NewerVersions
from ..._core.context import Context
from ..._core.outcome import Outcome
from ..._core.tasks import Item, Unmanaged
from ..options import OperatorOptions
from ..results import OperatorResult
from . import available
from .find_route import find_route
from .inputs import plan_inputs


def newer_versions(options: OperatorOptions, ctx: Context) -> NewerVersions:
    """What is unknown goes into the context's outcome."""
    aside = Item(ctx.label, options, ctx, _aside(ctx))
    found = find_route(options, aside, plan_inputs(ctx), replace(ctx, outcome=aside.outcome))
    route, kubernetes = found.route, ctx.kubernetes_version()
    pin = route.route.wanted.pin.version if route.route.wanted.pin else options.version
    newer = available.newer_versions(route, pin, found.pending, kubernetes)
    for finding in aside.outcome.not_checked:
        if finding.code is Code.OLM:
            ctx.outcome.add_unverified(finding.code, finding.text)
    if route.offered is None:
        blockers = [each.text for each in aside.outcome.preview.having(Severity.BLOCKER)]
        causes = blockers or [*aside.outcome.warnings, found.unread]
        cause = " ".join(filter(None, causes)) or "No catalog that could be read has the package."
        ctx.outcome.add_unverified(Code.UPGRADES, f"The newer versions of {options.name} are unknown. {cause}")
    elif route.refusal and route.refusal.reason is Reason.CHANNEL_NOT_FOUND:
        ctx.outcome.add_unverified(Code.UPGRADES, route.refusal.message)
    elif route.graph and found.unread:
        ctx.outcome.add_unverified(Code.UPGRADES, found.unread)
    elif route.graph is None and not all(each.bundles for each in route.offered.channels.values()):
        text = f"This OLM lists only the head of each channel of {options.name}. {found.unread}"
        ctx.outcome.add_unverified(Code.HOPS, text.strip())
    elif any(each.reachable is None for each in newer.available):
        text = f"Which versions {options.name} can reach is unknown without its upgrade graph. {found.unread}"
        ctx.outcome.add_unverified(Code.HOPS, text.strip())
    return newer


def with_newer_versions(operator: Unmanaged, api: str, ctx: Context) -> Unmanaged:
    outcome, newer = _aside(ctx), NewerVersions()
    options = OperatorOptions(name=operator.name, namespace=operator.namespace, olm_api=api)
    try:
        newer = newer_versions(options, replace(ctx, outcome=outcome))
    except BringupError as error:
        outcome.add_unverified(Code.UPGRADES, f"The newer versions are unknown. {error.message}")
    operator.preview.findings += outcome.not_checked
    return operator._replace(newer=newer)


def _aside(ctx: Context) -> Outcome:
    """For a lookup's own findings, which are about a run. It knows of the catalogs that the stack adds or changes."""
    outcome = Outcome(OperatorResult())
    for change in ctx.outcome.task_changes:
        outcome.record(change)
    return outcome
