"""Sends a plan, and the search for operators that no item declares, to the OLM that manages each."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..._base.errors import BringupError
from ..._base.findings import Code
from ..._base.kinds import SUBSCRIPTION
from ..._core.context import Context
from ..._core.tasks import Unmanaged
from ..api import extension_of, operator_api
from ..options import V0, V1, OperatorItem
from ..results import OperatorResult
from . import migration, v0, v1
from .inputs import PlanInputs
from .outdated import with_newer_versions


def preview(item: OperatorItem, inputs: PlanInputs, ctx: Context) -> None:
    if item.options.state == "absent":
        return
    if ctx.result(OperatorResult).olm_api is None:  # The item is blocked, since it names the wrong OLM.
        item.outcome.preview.hops_certain = False
        return
    choice = operator_api(item.options, ctx)
    if choice.record or choice.migrates_from:
        migration.preview_item(item, choice, inputs, ctx)
    elif ctx.result(OperatorResult).olm_api == V1:
        v1.preview_item(item, inputs, ctx)
    else:
        v0.preview_item(item, inputs, ctx)


def preview_passed_over(item: OperatorItem, inputs: PlanInputs, ctx: Context) -> None:
    """The version that runs stays, and may be deprecated or block the next OpenShift."""
    if extension := extension_of(item.options, ctx):
        v1.preview_passed_over(item, extension, inputs, ctx)
    elif ctx.cluster.resource(SUBSCRIPTION):
        v0.preview_passed_over(item, inputs, ctx)


def unmanaged(items: Sequence[OperatorItem], inputs: PlanInputs, ctx: Context) -> Iterator[Unmanaged]:
    """A user may have the right to list the operators of only one OLM."""
    for api, find in ((V0, v0.unmanaged), (V1, v1.unmanaged)):
        try:
            for operator in find(items, inputs, ctx):
                yield with_newer_versions(operator, api, ctx) if inputs.options.lists_versions else operator
        except BringupError as error:
            ctx.warn_unverified(
                Code.UNMANAGED, f"The list of what no item declares lacks the operators on OLM {api}. {error.message}"
            )
