"""Finds an operator's package in the ClusterCatalogs."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence

from ..._base.errors import BringupError, Reason
from ..._base.findings import Code
from ..._base.kinds import CLUSTER_CATALOG
from ..._base.objects import Object, Ref, dig, labels_of, name_of
from ..._base.ownership import created_by_us
from ..._base.selectors import selects
from ..._base.snapshot import ClusterSnapshot, Query, selector_of
from ..._base.text import is_or_are, listing, nearest
from ..._core.check_mode import NotYetError, may_come_later, unseen_changes
from ..._core.context import Context
from ..._core.readiness.status import Status, StatusHistory
from ..._core.waiting.wait import WithoutWaiting, wait
from ..catalogs.file_catalog import PackageGraph
from ..options import OperatorOptions
from ..resolver.routes import meets_pin
from . import extension as fields
from .catalogd import UnreadableCatalogError, read_catalog
from .diagnosis.catalog_status import catalog_status, is_serving, is_switched_off
from .upgrades import OPENSHIFT_PREFIX, Offered, would_switch


def look_in_catalogs(
    options: OperatorOptions, existing: Object | None, ctx: Context
) -> tuple[str, Offered | None, BringupError | NotYetError | None]:
    """The catalog's name, and either what it offers or why that is unknown."""
    catalog = options.source or fields.catalog_of(existing)
    try:
        catalogs = _candidates(options, existing, ctx)
        catalog = name_of(catalogs[0]) if catalog else ""
        catalog, graph = _find_package(options, catalogs, ctx, waits=not _asks_nothing_new(options, existing))
    except (UnreadableCatalogError, NotYetError) as error:
        text = f"The package, channel, versions, install modes and CRDs of {options.name} were not checked. {error}"
        ctx.outcome.add_unverified(Code.PACKAGE, text, package=options.name)
        if ctx.refusals is None or not isinstance(error, NotYetError):  # A plan may yet read the catalog's image.
            ctx.outcome.warn(text)
        _note_unknown_upgrades(options, existing, ctx)
        return catalog, None, error
    except BringupError as error:
        # A catalog that is down or has dropped the package need not fail a task that asks for nothing new.
        is_about_catalog = error.reason in (
            Reason.CATALOG_NOT_FOUND,
            Reason.CATALOG_UNAVAILABLE,
            Reason.PACKAGE_NOT_FOUND,
            Reason.AMBIGUOUS_PACKAGE,
        )
        if not (is_about_catalog and _asks_nothing_new(options, existing)):
            raise
        ctx.warn_unverified(Code.UPGRADES, f"Upgrades of {options.name} could not be checked. {error.message}")
        return fields.catalog_of(existing), None, error
    return catalog, offered_in(graph, catalog, options, existing), None


def _note_unknown_upgrades(options: OperatorOptions, existing: Object | None, ctx: Context) -> None:
    if existing:
        code = Code.DRIFT if options.state == "latest" else Code.UPGRADES
        ctx.outcome.add_unverified(code, f"Whether {options.name} has a newer version is unknown.")


def offered_in(graph: PackageGraph, catalog: str, options: OperatorOptions, existing: Object | None) -> Offered:
    package = graph.as_catalog_package(CLUSTER_CATALOG.ref(catalog))
    if not (options.channel or needs_default_channel(options, existing)):
        followed = [name for name in fields.channels_of(existing) or package.channels if name in package.channels]
        channels = followed or [package.channel(fields.channels_of(existing)[0]).name]
    else:
        channels = [package.channel(options.channel).name]
    return Offered(graph, package, channels)


def needs_default_channel(options: OperatorOptions, existing: Object | None) -> bool:
    """A pinned install without the catalog names no channel. It gets one before it follows any."""
    if options.channel or existing is None:
        return not options.channel
    leaves_pin = not options.is_pinned and (options.approval == "Automatic" or options.state == "latest")
    return leaves_pin and bool(fields.pin_of(existing)) and created_by_us(existing) and not fields.channels_of(existing)


def _asks_nothing_new(options: OperatorOptions, existing: Object | None) -> bool:
    installed = fields.installed_bundle(existing)
    if installed is None or options.state != "present" or options.approval not in ("", fields.approval_of(existing)):
        return False
    return not would_switch(options, existing) and meets_pin(options, installed)


def named(catalogs: Sequence[Object], source: str) -> list[Object]:
    by_name = {name_of(catalog): catalog for catalog in catalogs}
    return [by_name[name] for name in (source, OPENSHIFT_PREFIX + source) if name in by_name][:1]


def list_catalogs(ctx: Context) -> list[Object]:
    try:
        return list(ctx.cluster.each(Query(CLUSTER_CATALOG)))
    except BringupError as error:
        raise (
            UnreadableCatalogError(error.reason, error.message) if error.reason is Reason.FORBIDDEN else error
        ) from None


def offered_packages(ctx: Context, packages: Sequence[str], sources: Collection[str] = ("",)) -> Iterator[Offered]:
    """These packages in each catalog that has them, with all of their channels. "" in `sources` is any catalog."""
    serving = filter(is_serving, list_catalogs(ctx) if packages else [])
    for catalog in (each for each in serving if "" in sources or name_of(each) in sources):
        for graph in filter(None, map(read_catalog(ctx, catalog, packages).package, packages)):
            package = graph.as_catalog_package(Ref.of(catalog))
            yield Offered(graph, package, list(package.channels))


def followed_by(extension: Object, offers: Sequence[Offered]) -> Offered | None:
    """The offer that the ClusterExtension takes its versions from, with the channels that it follows."""
    for each in offers:
        if each.graph.name == fields.package_of(extension) and fields.catalog_of(extension) in (
            "",
            each.package.catalog.name,
        ):
            channels = [name for name in each.channels if name in (fields.channels_of(extension) or each.channels)]
            return Offered(each.graph, each.package, channels)
    return None


def selected(catalogs: Sequence[Object], options: OperatorOptions, existing: Object | None) -> list[Object]:
    """Those that `source` or the ClusterExtension's selector allows."""
    if source := options.source or fields.catalog_of(existing):
        return named(catalogs, source)
    selector = selector_of({"spec": {"selector": fields.selector_in(existing)}})
    return [each for each in catalogs if selects(selector, labels_of(each)) and not is_switched_off(each)]


def _candidates(options: OperatorOptions, existing: Object | None, ctx: Context) -> list[Object]:
    """The catalogs that the package may come from."""
    catalogs, source = list_catalogs(ctx), options.source or fields.catalog_of(existing)
    if chosen := selected(catalogs, options, existing):
        return chosen
    problem = f"The cluster has no ClusterCatalog to get {options.name} from."
    if catalogs and source:
        known = is_or_are("catalog", map(name_of, catalogs))
        problem = f'There is no ClusterCatalog "{source}" to get {options.name} from. The {known}.'
    message = f"{problem} Correct `source`, or add the catalog with olm_catalog and `olm_api: v1`."
    if not existing:
        may_come_later(ctx, message)
    raise BringupError(Reason.CATALOG_NOT_FOUND, message)


def _find_package(
    options: OperatorOptions, catalogs: Sequence[Object], ctx: Context, *, waits: bool
) -> tuple[str, PackageGraph]:
    """Among the catalogs that have it, OLM takes the one of the highest priority."""
    for change in unseen_changes(ctx, CLUSTER_CATALOG):
        if change.ref.name in map(name_of, catalogs):
            raise NotYetError(f"What {change.ref} will offer is not known yet.")
    contents = {name_of(each): read_catalog(ctx, each, [options.name]) for each in catalogs if is_serving(each)}
    graphs = {name: graph for name, content in contents.items() if (graph := content.package(options.name))}
    priorities = {
        name_of(each): dig(each, "spec", "priority", default=0) for each in catalogs if name_of(each) in graphs
    }
    best = sorted(name for name, priority in priorities.items() if priority == max(priorities.values()))
    if len(best) > 1:
        message = f"Package {options.name} is offered by the catalogs {listing(best)}. Choose one with `source`."
        raise BringupError(Reason.AMBIGUOUS_PACKAGE, message)
    if best:
        return best[0], graphs[best[0]]
    similar = nearest(options.name, {name for content in contents.values() for name in content.names})
    hint = f" The {is_or_are('nearest name', similar)}." if similar else ""
    if silent := [Ref.of(each) for each in catalogs if name_of(each) not in contents]:
        problem = f'Package "{options.name}" is in no catalog that serves now.{hint}'
        if not waits:
            raise BringupError(Reason.CATALOG_UNAVAILABLE, f"{problem} Check {listing(silent)}.")
        _await_catalogs(silent, problem, options, ctx)
        names = set(map(name_of, catalogs))
        return _find_package(options, [each for each in list_catalogs(ctx) if name_of(each) in names], ctx, waits=False)
    problem = f'There is no package "{options.name}" in {listing(contents)}.{hint}'
    message = f"{problem} Correct `name`, or add the catalog that has it."
    if ctx.after_changes or not (similar or options.source):  # It may be in a catalog that an earlier task adds.
        may_come_later(ctx, message)
    raise BringupError(Reason.PACKAGE_NOT_FOUND, message)


def _await_catalogs(refs: Sequence[Ref], problem: str, options: OperatorOptions, ctx: Context) -> None:
    def evaluate(snapshot: ClusterSnapshot, _history: StatusHistory) -> list[Status]:
        return [catalog_status(each, snapshot, options.failure_grace) for each in filter(None, map(snapshot.get, refs))]

    try:
        wait(ctx, evaluate, without_waiting=WithoutWaiting.WAIT)
    except BringupError as error:
        raise BringupError(error.reason, f"{problem} {error.message}") from None
