"""operator_deploy, for any `state`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Union

from .._base.errors import BringupError, Reason
from .._base.kinds import NAMESPACE
from .._base.objects import Object
from .._core.context import Context
from .._core.tasks import Declared, Item, ItemKind, RowDetails
from . import absent, present, restart
from .absent import Removal
from .options import DeployOptions
from .present import Rollout
from .restart import Restart
from .results import DeployResult

DeployPlan = Union[Rollout, Restart, Removal]


class OperatorDeploy(ItemKind[DeployOptions, DeployPlan]):
    name = "operator_deploy"
    options_class = DeployOptions
    result_class = DeployResult

    def check(self, options: DeployOptions, ctx: Context) -> DeployPlan:
        if options.state == "absent":
            return absent.check(options, ctx)
        if options.state == "restarted":
            return restart.check(options, ctx)
        return present.check(options, ctx)

    def run(self, plan: DeployPlan, ctx: Context) -> None:
        if isinstance(plan, Removal):
            absent.run(plan, ctx)
        elif isinstance(plan, Restart):
            restart.run(plan, ctx)
        else:
            present.run(plan, ctx)

    def declared(self, options: DeployOptions) -> Iterator[Declared]:
        if options.state == "restarted" or not options.manifests:
            return
        yield Declared(NAMESPACE.ref(options.namespace))
        for manifest in options.manifests:
            declared = Declared.of(present.patched(manifest.obj, options), options.namespace)
            is_create_only = any(target.matches(manifest.obj) for target in options.create_only)
            yield Declared(declared.ref) if is_create_only else declared

    def params_for_removal(self, params: Object) -> Object | None:
        """A restart declares nothing, so it must not remove the deployment that it restarts."""
        return None if params.get("state") == "restarted" else super().params_for_removal(params)

    def conflict(self, item: Item, other: Item, *, has_needs: bool) -> BringupError | None:
        first: DeployOptions = item.options
        second: DeployOptions = other.options
        if (first.name, first.namespace) != (second.name, second.namespace):
            return None
        if not (_uses_inventory(first) and _uses_inventory(second)):
            return None
        if first.state == second.state == "absent" and not (first.manifests and second.manifests):
            return None  # One of them only patches or waits while the stack is present.
        return BringupError(
            Reason.CONFLICTING_ITEMS,
            f"The items {item.name} and {other.name} are both the deployment {first.name} in namespace "
            f"{first.namespace}, so each would take the other's objects for its own. Give each its own `name`.",
        )

    def row_details(self, ctx: Context) -> RowDetails:
        return RowDetails(version=ctx.result(DeployResult).version)


def _uses_inventory(options: DeployOptions) -> bool:
    return options.state == "absent" or (options.state == "present" and bool(options.manifests))
