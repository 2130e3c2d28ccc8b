"""The modules for OLM. They ask `api` which OLM a task is for, and call down into the package for that one."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from .._base.errors import BringupError, Reason
from .._base.kinds import CATALOG, CLUSTER_EXTENSION, SUBSCRIPTION
from .._base.lock import Lock, Proposal, Relocking
from .._base.objects import Ref, merged
from .._base.shared import Shared
from .._base.snapshot import Query
from .._core.available import NewerVersions
from .._core.context import Context
from .._core.deleting.leftovers import report_kept
from .._core.options import ItemOptions
from .._core.tasks import Declared, Installed, ItemGroup, ItemKind, OfflineObjects, Plan, PlanOptions, Task, Unmanaged
from .api import Choice, catalog_api, extension_of, operator_api, operator_info_apis
from .catalogs.packages import Bundle, guess_bundle
from .first_reads import first_queries, read_ahead
from .lock import locked_dependencies, locked_operator
from .migration import migrate
from .migration import preflight as migration_preflight
from .migration.preflight import CheckedMigration
from .options import V0, V1, CatalogOptions, OperatorInfoOptions, OperatorItem, OperatorOptions
from .planning import operators as planning
from .planning.drift import as_drift
from .planning.inputs import PlanInputs, plan_inputs, read_inputs
from .planning.lock_digests import BundleCheck
from .planning.lock_entry import OperatorEntry
from .planning.outdated import newer_versions
from .planning.v0 import refuse_unreachable_pin
from .planning.v0_graphs import BundlesInCatalogs
from .recording import CatalogRecording, OperatorRecording, taken_over
from .results import CatalogResult, OperatorInfoResult, OperatorResult
from .stack_crds import crds_given_up, crds_in_catalog
from .v0 import catalog, info, remove, running
from .v0.diagnosis.catalog_status import GLOBAL_NAMESPACES
from .v0.installing import install, shared_namespace
from .v0.known_bundles import KnownBundles
from .v0.watched_namespaces import describe
from .v1 import catalog as v1_catalog
from .v1 import info as v1_info
from .v1 import remove as v1_remove
from .v1 import running as v1_running
from .v1.extension import default_name
from .v1.installing import install as v1_install
from .v1.installing import preflight as v1_preflight


class OlmOperator(ItemKind[OperatorOptions]):
    name = "olm_operator"
    options_class = OperatorOptions
    result_class = OperatorResult
    hands_over = True
    recording = OperatorRecording()

    def check(self, options: OperatorOptions, ctx: Context) -> Plan:
        return replace(_check(options, ctx), as_drift=as_drift)

    def execute(self, options: OperatorOptions, ctx: Context) -> None:
        ctx.list_first(first_queries([options], is_report=False))
        read_ahead([options], ctx)
        super().execute(options, ctx)

    def first_queries(self, items: Sequence[OperatorOptions], *, is_report: bool) -> list[Query]:
        return first_queries(items, is_report=is_report)

    def declared(self, options: OperatorOptions) -> Iterator[Declared]:
        for resource in options.resources:
            for manifest in resource.manifests:
                yield Declared.of(merged(manifest.obj, resource.patch), options.namespace)
        if options.olm_api == V1:
            yield Declared(CLUSTER_EXTENSION.ref(options.subscription_name or default_name(options.name)))
        elif options.namespace:
            yield Declared(SUBSCRIPTION.ref(options.subscription_name or options.name, options.namespace))

    def offline_objects(self, options: OperatorOptions, ctx: Context, shared: Shared) -> OfflineObjects:
        """Its Subscription or ClusterExtension depends on the catalog, and on which OLM the cluster has."""
        objects = [merged(each.obj, resource.patch) for resource in options.resources for each in resource.manifests]
        not_checked = "Whether a catalog offers the package in this channel and version, and what OLM installs for it."
        return OfflineObjects(objects, [not_checked])

    def has(self, options: OperatorOptions, ctx: Context) -> list[Ref]:
        return crds_given_up(options, ctx)

    def observe(self, options: OperatorOptions, ctx: Context) -> Installed:
        on_v1 = v1_running.observe(extension_of(options, ctx), options, ctx)
        return on_v1 if on_v1.exists else running.observe(options, ctx)

    def declared_version(self, options: OperatorOptions) -> str | None:
        if not options.is_pinned:
            return None
        return guess_bundle(Bundle(f"{options.name}.v", ""), options.version, options.starting_csv).version

    def locked(self, options: OperatorOptions, lock: Lock) -> OperatorOptions:
        return locked_operator(options, lock)

    def locked_dependencies(
        self, options: OperatorOptions, declared: Sequence[ItemOptions]
    ) -> Mapping[str, OperatorOptions]:
        return locked_dependencies(options, declared)

    def group(self, items: Sequence[OperatorItem]) -> OperatorItems:
        return OperatorItems(self, items)


class OperatorItems(ItemGroup[OperatorOptions]):
    checks_together = True
    has_catalogs = True
    inputs = PlanInputs(PlanOptions())
    bundles: BundleCheck | None = None

    def needs(self, item: OperatorItem, other: ItemOptions) -> bool:
        """An operator needs each catalog that it could come from, and each that is to be removed."""
        if not isinstance(other, CatalogOptions):
            return False
        options = item.options
        is_visible = other.namespace in ("", options.namespace, options.source_namespace, *GLOBAL_NAMESPACES)
        # A locked dependency may come from any, and must be subscribed to no later than the operator.
        source = "" if options.locked and options.locked.dependencies else options.source
        return is_visible and (other.state == "absent" or source in ("", other.name))

    def conflict(self, item: OperatorItem, other: OperatorItem, *, has_needs: bool) -> BringupError | None:
        """On OLM v0, `check` compares `target_namespaces` too, but only of the items that it sees together."""
        first, second = item.options, other.options
        if "absent" in (first.state, second.state):
            return None
        if V1 in (first.olm_api, second.olm_api):
            message = f"{item.name} and {other.name} both install {first.name}, and OLM v1 can have it only once."
            return BringupError(Reason.SUBSCRIPTION_CONFLICT, message) if first.name == second.name else None
        if not has_needs:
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

    def in_catalog(self, item: OperatorItem, ctx: Context) -> list[Ref]:
        return crds_in_catalog(item.options, ctx)

    def prepare(self, options: PlanOptions, ctx: Context) -> None:
        read_ahead([each for each in ctx.stack_items if isinstance(each, OperatorOptions)], ctx)
        self.inputs = ctx.cache[PlanInputs] = read_inputs(self.items, options, ctx)
        ctx.cache[KnownBundles] = BundlesInCatalogs(self.inputs)
        self.bundles = BundleCheck(self.inputs)
        ctx.each(partial(self.bundles.before_any_write, self.kind), self.items)

    def check(self, items: Sequence[OperatorItem], ctx: Context, workers: int) -> None:
        together = [item for item, is_v0 in zip(items, ctx.each(_is_install_on_v0, items, workers)) if is_v0]
        super().check([item for item in items if item not in together and not item.error], ctx, workers)
        shared_namespace.check_all(together, self.items, ctx, workers)
        for item in together:
            item.plan = item.plan and replace(item.plan, as_drift=as_drift)
        ctx.each(lambda item: refuse_unreachable_pin(item, self.inputs), together, workers)
        if self.bundles:
            ctx.each(self.bundles.once_due, items, workers)

    def preview(self, item: OperatorItem, ctx: Context) -> None:
        (planning.preview_passed_over if item.is_passed_over else planning.preview)(item, plan_inputs(ctx), ctx)

    def newer_versions(self, item: OperatorItem, ctx: Context) -> NewerVersions:
        return newer_versions(item.options, ctx)

    def propose_lock(self, item: OperatorItem, relocking: Relocking, ctx: Context) -> list[Proposal]:
        entry = OperatorEntry(item, relocking, self.inputs, ctx)
        return [entry.propose(check=lambda: self.kind.check(item.options, item.context()))]

    def unmanaged(self, ctx: Context) -> Iterator[Unmanaged]:
        return planning.unmanaged(self.items, self.inputs, ctx)


def _check(options: OperatorOptions, ctx: Context) -> Plan:
    if options.is_dropped and (kept := taken_over(options, ctx)):
        return Plan(lambda ctx: report_kept(ctx, kept))
    choice = _choose(options, ctx)
    if choice.record:
        return Plan(partial(migrate.run, CheckedMigration(options, choice.record, is_resumed=True)))
    if choice.migrates_from:
        checked = migration_preflight.check(options, choice.migrates_from, ctx)
        return (
            Plan(partial(migrate.run, checked))
            if isinstance(checked, CheckedMigration)
            else v1_install.as_plan(checked)
        )
    if options.state == "absent":
        removal = v1_remove.check(options, ctx) if choice.api == V1 else remove.check(options, ctx)
        return Plan(removal.run, must_follow=removal.must_follow)
    if choice.api == V1:
        return v1_install.as_plan(v1_preflight.check(options, ctx))
    return install.as_plan(install.check(options, ctx))


def _choose(options: OperatorOptions, ctx: Context) -> Choice:
    choice = operator_api(options, ctx)
    ctx.result(OperatorResult).olm_api = choice.api
    return choice


def _is_install_on_v0(item: OperatorItem) -> bool:
    with item.catching_errors():
        return item.options.state != "absent" and _choose(item.options, item.context()).api == V0
    return False


class OlmOperatorInfo(Task[OperatorInfoOptions]):
    name = "olm_operator_info"
    options_class = OperatorInfoOptions
    result_class = OperatorInfoResult

    def execute(self, options: OperatorInfoOptions, ctx: Context) -> None:
        served, for_packages = operator_info_apis(options, ctx)
        result = ctx.result(OperatorInfoResult)
        result.olm_installed, result.operators, result.packages = bool(served), [], []
        if V0 in served:
            info.run(options, ctx, lists_packages=for_packages == V0)
        if V1 in served:
            v1_info.run(options, ctx, lists_packages=for_packages == V1)


class OlmCatalog(ItemKind[CatalogOptions]):
    name = "olm_catalog"
    options_class = CatalogOptions
    result_class = CatalogResult
    recording = CatalogRecording()

    def check(self, options: CatalogOptions, ctx: Context) -> Plan:
        if options.is_dropped and (kept := taken_over(options, ctx)):
            return Plan(lambda ctx: report_kept(ctx, kept))
        api = ctx.result(CatalogResult).olm_api = catalog_api(options, ctx)
        if api == V1:
            return Plan(partial(v1_catalog.run, v1_catalog.check(options, ctx)))
        return Plan(partial(catalog.run, catalog.check(options, ctx)))

    def offline_objects(self, options: CatalogOptions, ctx: Context, shared: Shared) -> OfflineObjects:
        if options.olm_api == V1:
            obj = v1_catalog.cluster_catalog(options)
        else:
            obj = CATALOG.ref(options.name, options.namespace).new(spec=catalog.catalog_spec(options))
        return OfflineObjects([obj], ["Whether the cluster can read the catalog."])

    def declared(self, options: CatalogOptions) -> list[Declared]:
        if options.olm_api == V1:
            return [Declared.of(v1_catalog.cluster_catalog(options), "")]
        return [Declared.of(CATALOG.ref(options.name).new(spec=catalog.catalog_spec(options)), options.namespace)]
