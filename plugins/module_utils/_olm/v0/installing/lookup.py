"""Reads the cluster to work out all that an olm_operator task leaves unsaid. Writes nothing."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ...._base.errors import BringupError, Reason
from ...._base.findings import Code
from ...._base.kinds import CATALOG, NAMESPACE, PACKAGE, SUBSCRIPTION
from ...._base.objects import Object, Ref, name_of, namespace_of
from ...._base.snapshot import ClusterSnapshot
from ...._base.text import listing, nearest
from ...._core.check_mode import may_come_later, unseen_changes
from ...._core.clock import timestamp
from ...._core.context import Context
from ...._core.readiness.status import Status, StatusHistory
from ...._core.waiting.wait import WithoutWaiting, wait
from ...catalogs.csv import bundle_of
from ...catalogs.file_catalog import CatalogBundle
from ...catalogs.packages import CatalogPackage, Channel, install_modes, preferred_package
from ...options import OperatorOptions
from ...resolver.routes import meets_pin
from .. import package_server, subscription_fields, watched_namespaces
from ..diagnosis.catalog_status import GLOBAL_NAMESPACES
from ..known_bundles import known_bundles
from ..namespace_state import NamespaceState, catalog_of, package_in
from ..rollback.record import before_rollback, is_temporary, recorded


@dataclass(frozen=True)
class SubscriptionLookup:
    """What the cluster says about a task's operator."""

    options: OperatorOptions
    namespace: str
    existing: Object | None  # The Subscription that the package has already, less a killed rollback's changes.
    catalog_package: CatalogPackage | None  # None, like the channel, if an installed operator's catalog cannot be read.
    channel: Channel | None
    unlisted_catalog: Ref | None = None  # The catalog to subscribe to, on a cluster that has no package server.
    pinned: CatalogBundle | None = None  # A pin that is neither installed nor the head, if its catalog is known.

    @property
    def catalog(self) -> Ref | None:
        return self.catalog_package.catalog if self.catalog_package else self.unlisted_catalog


def require_olm(ctx: Context) -> None:
    if not ctx.cluster.resource(SUBSCRIPTION):
        message = (
            f"OLM is not installed on {ctx.cluster.transport.server}: it does not serve {SUBSCRIPTION.api_version}. "
            "Install it with the role bringup.operators.olm, or use operator_deploy for an operator that "
            "ships as manifests."
        )
        may_come_later(ctx, message)
        raise BringupError(Reason.OLM_NOT_INSTALLED, message)


def look_up(options: OperatorOptions, ctx: Context, snapshot: ClusterSnapshot) -> SubscriptionLookup:
    """Find the operator's Subscription, catalog, channel and namespace."""
    require_olm(ctx)
    if options.needed_by:
        return _look_up_dependency(options, look_up(options.needed_by, ctx, snapshot), ctx, snapshot)
    existing = _existing(options, snapshot)
    lookup = _look_in_catalogs(options, existing, ctx, snapshot)
    lookup = replace(lookup, pinned=_pinned(lookup, ctx, snapshot))
    if lookup.namespace:
        return lookup
    namespace = _default_namespace(lookup, snapshot)
    existing = _existing(replace(options, namespace=namespace), snapshot)
    return replace(lookup, namespace=namespace, existing=existing)


def _pinned(lookup: SubscriptionLookup, ctx: Context, snapshot: ClusterSnapshot) -> CatalogBundle | None:
    options, channel, observed = lookup.options, lookup.channel, NamespaceState(snapshot, lookup.namespace)
    pin = channel.find(options.version, options.pinned_csv) if channel and options.is_pinned else None
    if pin is None or (channel and pin == channel.head):
        return None
    installed = observed.installed(options.name) if lookup.namespace else None
    if installed and name_of(installed) == pin.csv:
        return None
    return known_bundles(ctx).entry(pin.csv, options, lookup.existing, observed, ctx)


def _look_up_dependency(
    options: OperatorOptions, needed_by: SubscriptionLookup, ctx: Context, snapshot: ClusterSnapshot
) -> SubscriptionLookup:
    """It goes where OLM would put it, and OLM prefers the catalog of the operator that needs it."""
    placed, catalog = replace(options, namespace=needed_by.namespace), needed_by.catalog
    existing = _existing(placed, snapshot)
    if catalog and not existing:
        source = (catalog.name, catalog.namespace)
        if not needed_by.channel or package_server.find_package(snapshot, options.name, placed.namespace, *source):
            placed = replace(placed, source=catalog.name, source_namespace=catalog.namespace)
    return replace(_look_in_catalogs(placed, existing, ctx, snapshot), options=options)


def _existing(options: OperatorOptions, snapshot: ClusterSnapshot) -> Object | None:
    found = find_subscription(options, snapshot)
    if not (found and recorded(found)):
        return found
    return before_rollback(found, NamespaceState(snapshot, namespace_of(found)).installed(options.name))


def _look_in_catalogs(
    options: OperatorOptions, existing: Object | None, ctx: Context, snapshot: ClusterSnapshot
) -> SubscriptionLookup:
    package = options.name
    namespace = namespace_of(existing) if existing else options.namespace
    source = _source(options, existing)
    # A catalog that is down need not fail a task that asks for nothing new.
    is_optional = existing is not None and _asks_nothing_new(options, existing, snapshot)
    visible_from = namespace or source[1] or "default"
    if package_server.lacks_package_server(snapshot, package_server.package_query(package, visible_from)):
        catalog = CATALOG.ref(*source) if is_optional else _named_catalog(package, visible_from, source, ctx, snapshot)
        return SubscriptionLookup(options, namespace, existing, None, None, catalog)
    catalog_package = _await_package(package, visible_from, source, ctx, snapshot, optional=is_optional)
    if catalog_package is None:
        return SubscriptionLookup(options, namespace, existing, None, None)
    subscribed = subscription_fields.read(options.manifest or existing)["channel"]
    channel = catalog_package.channel(options.channel or subscribed or "")
    return SubscriptionLookup(options, namespace, existing, catalog_package, channel)


def _source(options: OperatorOptions, existing: Object | None) -> tuple[str, str]:
    """The catalog's name and namespace, as far as the task or the existing Subscription gives them."""
    if existing is None or subscription_fields.would_change(options, existing, ["source"]):
        return options.source, options.source_namespace
    current = catalog_of(existing)
    return current.name, options.source_namespace or current.namespace


def find_subscription(options: OperatorOptions, snapshot: ClusterSnapshot) -> Object | None:
    """Find the package's Subscription, whatever its name. Looks in all namespaces unless the task names one."""
    if options.namespace:
        subscriptions = snapshot.find(SUBSCRIPTION, options.namespace)
    else:
        subscriptions = snapshot.find_if_allowed(SUBSCRIPTION) or []
    found = [subscription for subscription in subscriptions if package_in(subscription) == options.name]
    found = [subscription for subscription in found if not is_temporary(subscription)]
    if len(found) > 1:
        advice = "OLM resolves neither: delete all but one" if options.namespace else "Choose one with `namespace`"
        message = f"{options.name} has several Subscriptions: {listing(map(Ref.of, found))}. {advice}."
        raise BringupError(Reason.SUBSCRIPTION_CONFLICT, message)
    taken = next((s for s in subscriptions if name_of(s) == (options.subscription_name or options.name)), None)
    if not found and taken and options.namespace and options.state != "absent":
        message = (
            f"{Ref.of(taken)} is for package {package_in(taken)}, not {options.name}. "
            "Choose another `subscription_name`."
        )
        raise BringupError(Reason.SUBSCRIPTION_CONFLICT, message)
    return found[0] if found else None


def _asks_nothing_new(options: OperatorOptions, existing: Object, snapshot: ClusterSnapshot) -> bool:
    """Whether the operator is installed in the version, and from the channel and catalog, that the task asks for."""
    installed = NamespaceState(snapshot, namespace_of(existing)).installed(options.name)
    if installed is None or options.state != "present":
        return False
    if subscription_fields.would_change(options, existing, subscription_fields.CHANNEL_OPTIONS):
        return False
    return meets_pin(options, bundle_of(installed))


def _await_package(
    package: str, namespace: str, source: tuple[str, str], ctx: Context, seen: ClusterSnapshot, *, optional: bool
) -> CatalogPackage | None:
    """Wait until a catalog lists the package. If it is `optional`, warn and return None instead of waiting."""
    catalog_packages: list[CatalogPackage] = []

    def evaluate(snapshot: ClusterSnapshot, _history: StatusHistory) -> list[Status]:
        nonlocal catalog_packages
        if down := package_server.package_server_down(snapshot, package_server.package_query(package, namespace)):
            return [down]
        catalog_packages = package_server.find_package(snapshot, package, namespace, *source)
        if catalog_packages:
            return []
        return [package_server.why_not_found(snapshot, package, namespace, *source, timestamp())]

    if not optional and not package_server.package_server_down(seen, package_server.package_query(package, namespace)):
        _end_if_catalog_is_to_come(package, namespace, source, ctx, seen)
    for problem in evaluate(seen, StatusHistory()):
        if optional:
            ctx.warn_unverified(Code.UPGRADES, f"Upgrades of {package} could not be checked. {problem.message}")
            return None
        if _may_come_from_earlier_task(problem, package, namespace, source[0], ctx, seen):
            may_come_later(ctx, problem.message)
        wait(ctx, evaluate, without_waiting=WithoutWaiting.WAIT)
    return preferred_package(catalog_packages)


def _end_if_catalog_is_to_come(
    package: str, namespace: str, source: tuple[str, str], ctx: Context, snapshot: ClusterSnapshot
) -> None:
    """To look for any other cause, each operator would list all packages of all catalogs."""
    for catalog in (each.ref for each in unseen_changes(ctx, CATALOG) if each.before is None and each.after):
        is_meant = source[0] in ("", catalog.name) and source[1] in ("", catalog.namespace)
        is_visible = catalog.namespace in (namespace, *GLOBAL_NAMESPACES)
        if is_meant and is_visible and not package_server.find_package(snapshot, package, namespace, *source):
            may_come_later(ctx, f'Package "{package}" is in no catalog that serves now. {catalog} is yet to be added.')


def _named_catalog(
    package: str, namespace: str, source: tuple[str, str], ctx: Context, snapshot: ClusterSnapshot
) -> Ref:
    try:
        catalog = package_server.named_catalog(snapshot, package, namespace, *source)
    except BringupError as error:
        if error.reason is Reason.CATALOG_NOT_FOUND:
            may_come_later(ctx, error.message)
        raise
    ctx.outcome.add_unverified(
        Code.PACKAGE,
        f"{package_server.NO_PACKAGE_SERVER}, so the channels, versions and install modes of {package} were not "
        "looked up.",
    )
    return catalog


def _may_come_from_earlier_task(
    problem: Status, package: str, namespace: str, source: str, ctx: Context, snapshot: ClusterSnapshot
) -> bool:
    """Whether check mode may lack the package only because an earlier task's catalog was not really added."""
    if ctx.after_changes or problem.reason is Reason.CATALOG_NOT_FOUND:
        return True
    if problem.reason is not Reason.PACKAGE_NOT_FOUND or source:
        return False
    # A name that is close to a listed one is a typo. Any other may be in a catalog that an earlier task adds.
    return not nearest(package, map(name_of, snapshot.find(PACKAGE, namespace)))


def _default_namespace(lookup: SubscriptionLookup, snapshot: ClusterSnapshot) -> str:
    options, channel = lookup.options, lookup.channel
    if channel and channel.suggested_namespace:
        return channel.suggested_namespace
    of_pin = install_modes(lookup.pinned.description()) if lookup.pinned else None
    can_watch_all = channel is None or "AllNamespaces" in (of_pin or install_modes(channel.description))
    if can_watch_all and not options.target_namespaces:
        for name in watched_namespaces.SHARED_NAMESPACES:
            if snapshot.get(NAMESPACE.ref(name)):
                return name
    return options.name.replace(".", "-")
