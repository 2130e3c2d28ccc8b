"""The modules for OLM. They decide nothing themselves, and call down into the package for OLM's API version."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Union

from .._base.changes import Change
from .._base.errors import BringupError, Reason
from .._base.kinds import CATALOG, INSTALL_PLAN, SUBSCRIPTION
from .._base.objects import merged
from .._core.context import Context
from .._core.options import ItemOptions
from .._core.tasks import Declared, Installed, Item, ItemKind, Task
from .options import CatalogOptions, OperatorInfoOptions, OperatorOptions
from .results import CatalogResult, OperatorInfoResult, OperatorResult
from .rules.packages import Bundle, guess_bundle
from .v0 import catalog, info, install, remove, running, shared_namespace
from .v0.checked import CheckedInstall, UnverifiedInstall
from .v0.remove import CheckedRemoval
from .v0.rules.catalog_status import GLOBAL_NAMESPACES
from .v0.rules.operator_groups import describe

CheckedOperator = Union[CheckedInstall, UnverifiedInstall, CheckedRemoval]


class OlmOperator(ItemKind[OperatorOptions, CheckedOperator]):
    name = "olm_operator"
    options_class = OperatorOptions
    result_class = OperatorResult
    checks_together = True

    def check(self, options: OperatorOptions, ctx: Context) -> CheckedOperator:
        return remove.check(options, ctx) if options.state == "absent" else install.check(options, ctx)

    def run(self, checked: CheckedOperator, ctx: Context) -> None:
        if isinstance(checked, CheckedRemoval):
            remove.run(checked, ctx)
        else:
            install.run(checked, ctx)

    def declared(self, options: OperatorOptions) -> Iterator[Declared]:
        for resource in options.resources:
            for manifest in resource.manifests:
                yield Declared.of(merged(manifest.obj, resource.patch), options.namespace)
        if options.namespace:
            yield Declared(SUBSCRIPTION.ref(options.subscription_name or options.name, options.namespace))

    def needs(self, options: OperatorOptions, other: ItemOptions) -> bool:
        """An operator needs each catalog that it could come from, and each that is to be removed."""
        if not isinstance(other, CatalogOptions):
            return False
        is_visible = other.namespace in ("", options.namespace, options.source_namespace, *GLOBAL_NAMESPACES)
        return is_visible and (other.state == "absent" or options.source in ("", other.name))

    def conflict(self, item: Item, other: Item, *, has_needs: bool) -> BringupError | None:
        """Refuse two items of one namespace whose `target_namespaces` differ, where `check_all` cannot see both."""
        first: OperatorOptions = item.options
        second: OperatorOptions = other.options
        if not has_needs or "absent" in (first.state, second.state):
            return None
        if not first.namespace or first.namespace != second.namespace:
            return None
        if first.target_namespaces is None or second.target_namespaces in (None, first.target_namespaces):
            return None
        return BringupError(
            Reason.OPERATOR_GROUP_CONFLICT,
            f"{item.name} is to watch {describe(first.target_namespaces)} and {other.name} "
            f"{describe(second.target_namespaces or frozenset())}, but namespace {first.namespace} can have only one "
            "OperatorGroup. Give them different namespaces.",
        )

    def check_all(self, items: Sequence[Item], ctx: Context, workers: int) -> None:
        super().check_all([item for item in items if item.options.state == "absent"], ctx, workers)
        shared_namespace.check_all([item for item in items if item.options.state != "absent"], ctx, workers)

    def must_follow(self, item: Item, other: Item) -> bool:
        """An operator is removed after those that require it."""
        checked, options = item.plan, other.options
        if not isinstance(checked, CheckedRemoval):
            return False
        if not isinstance(options, OperatorOptions) or options.state != "absent":
            return False
        return options.name in checked.required_by and options.namespace in ("", checked.namespace)

    def run_item(self, item: Item, checked: Sequence[Item], ctx: Context) -> None:
        if isinstance(item.plan, CheckedInstall):
            shared_namespace.subscribe_together(item, checked, ctx)
            install.finish(item.plan, ctx)
        else:
            super().run_item(item, checked, ctx)

    def observe(self, options: OperatorOptions, ctx: Context) -> Installed:
        return running.observe(options, ctx)

    def wanted(self, item: Item) -> str | None:
        options: OperatorOptions = item.options
        if isinstance(item.plan, CheckedInstall) and item.plan.desired.pin:
            return item.plan.desired.pin.version
        if not options.is_pinned:
            return None
        return guess_bundle(Bundle(f"{options.name}.v", ""), options.version, options.starting_csv).version

    def is_drift(self, options: OperatorOptions, change: Change) -> bool:
        return change.ref.type != INSTALL_PLAN


class OlmOperatorInfo(Task[OperatorInfoOptions]):
    name = "olm_operator_info"
    options_class = OperatorInfoOptions
    result_class = OperatorInfoResult

    def execute(self, options: OperatorInfoOptions, ctx: Context) -> None:
        info.run(options, ctx)


class OlmCatalog(ItemKind[CatalogOptions, catalog.CheckedCatalog]):
    name = "olm_catalog"
    options_class = CatalogOptions
    result_class = CatalogResult

    def check(self, options: CatalogOptions, ctx: Context) -> catalog.CheckedCatalog:
        return catalog.check(options, ctx)

    def run(self, checked: catalog.CheckedCatalog, ctx: Context) -> None:
        catalog.run(checked, ctx)

    def declared(self, options: CatalogOptions) -> list[Declared]:
        return [Declared.of(CATALOG.ref(options.name).new(spec=catalog.catalog_spec(options)), options.namespace)]
