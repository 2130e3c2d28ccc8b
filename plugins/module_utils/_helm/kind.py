"""helm_release, for either `state`."""

from __future__ import annotations

from typing import Union

from .._base.errors import BringupError, Reason
from .._base.kinds import NAMESPACE
from .._base.objects import Object
from .._core.context import Context
from .._core.tasks import Declared, Item, ItemKind, RowDetails
from . import absent, present
from .absent import Removal
from .options import HelmOptions
from .present import PlannedRelease
from .results import HelmResult

HelmPlan = Union[PlannedRelease, Removal]


class HelmRelease(ItemKind[HelmOptions, HelmPlan]):
    name = "helm_release"
    options_class = HelmOptions
    result_class = HelmResult

    def check_early(self, options: HelmOptions, ctx: Context) -> None:
        if options.state == "absent":
            absent.check_early(options, ctx)
        else:
            present.check_early(options, ctx)

    def check(self, options: HelmOptions, ctx: Context) -> HelmPlan:
        return absent.check(options, ctx) if options.state == "absent" else present.check(options, ctx)

    def run(self, plan: HelmPlan, ctx: Context) -> None:
        if isinstance(plan, Removal):
            absent.run(plan, ctx)
        else:
            present.run(plan, ctx)

    def declared(self, options: HelmOptions) -> list[Declared]:
        return [Declared(NAMESPACE.ref(options.namespace))]

    def params_for_removal(self, params: Object) -> Object | None:
        return super().params_for_removal({key: value for key, value in params.items() if key != "release_state"})

    def conflict(self, item: Item, other: Item, *, has_needs: bool) -> BringupError | None:
        first: HelmOptions = item.options
        if (first.name, first.namespace) != (other.options.name, other.options.namespace):
            return None
        return BringupError(
            Reason.CONFLICTING_ITEMS,
            f"The items {item.name} and {other.name} are both the release {first.name} in namespace "
            f"{first.namespace}, so each would undo the other. Give each its own `name`.",
        )

    def row_details(self, ctx: Context) -> RowDetails:
        return RowDetails(version=ctx.result(HelmResult).version)
