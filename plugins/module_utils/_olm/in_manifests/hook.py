"""What other features call for the Subscriptions and ClusterExtensions among their objects."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from ..._base.objects import Object, Ref
from ..._core.available import NewerOfOperator
from ..._core.context import Context
from ..._core.deleting.protection import DeletionRequest
from ..._core.operators import CheckedOperators, Operators, RunningOperator
from ..._core.options import ReadinessOptions
from . import install, remove, report
from .options import as_manifest, may_start_upgrade


class _Checked(CheckedOperators[Context]):
    def __init__(self, checked: install.CheckedSet) -> None:
        self._checked, operators = checked, checked.operators
        self.refs = {*(each.step.ref for each in operators), *(each.ref for each in checked.catalogs)}
        self.owned_kinds = {kind for each in operators for kind in each.kinds}
        self.is_changing = any(each.is_changing for each in operators)
        plan = operators[0].plan if len(operators) == 1 else None
        self.pin = plan.wanted if plan else None

    def install(self, ctx: Context, refs: Collection[Ref], *, wait: bool) -> list[Object]:
        return install.install(self._checked, refs, ctx, wait=wait)

    def preview(self, ctx: Context) -> None:
        report.preview_checked(ctx, self._checked.operators)


class OperatorsInManifests(Operators[Context]):
    def check(self, ctx: Context, objects: Sequence[Object], options: ReadinessOptions) -> CheckedOperators[Context]:
        return _Checked(install.check(ctx, objects, options))

    def observe(self, ctx: Context, refs: Sequence[Ref]) -> list[RunningOperator]:
        return report.observe(ctx, refs)

    def preview_running(self, ctx: Context, refs: Sequence[Ref]) -> None:
        report.preview_running(ctx, refs)

    def newer_versions(self, ctx: Context, ref: Ref, declared: Object | None) -> list[NewerOfOperator]:
        return report.newer_versions(ctx, ref, declared)

    def as_manifest(self, live: Object) -> Object:
        return as_manifest(live)

    def before_patch(
        self, ctx: Context, live: Object, patch: Callable[[Object], Object], options: ReadinessOptions
    ) -> None:
        manifest = as_manifest(live)
        manifest["spec"] = patch(manifest).get("spec")
        if may_start_upgrade(live, manifest):
            forcing = replace(options, force_conflicts=True)  # As any patch does.
            self.check(ctx, [manifest], forcing).install(ctx, [Ref.of(live)], wait=options.wait)

    def check_removal(self, ctx: Context, operators: Sequence[Object], request: DeletionRequest) -> None:
        remove.check(ctx, operators, request)

    def remove(self, ctx: Context, operators: Sequence[Object], request: DeletionRequest, *, wait: bool) -> None:
        remove.remove(ctx, operators, request, wait=wait)

    def half_removed(self, ctx: Context, gone: Sequence[Ref]) -> list[Object]:
        return remove.half_removed(ctx, gone)

    def kept_crds(self, ctx: Context, request: DeletionRequest) -> list[Object]:
        return remove.kept_crds(ctx, request)
