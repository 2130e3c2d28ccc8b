"""Lists every reason why an operator cannot move from OLM v0 to OLM v1. Writes nothing."""

from __future__ import annotations

from dataclasses import dataclass

from ..._base.errors import BringupError, Problems, Reason, SeveralErrors
from ..._base.findings import Code
from ..._base.kinds import CSV, OPERATOR_GROUP
from ..._base.objects import Object, name_of, namespace_of
from ..._core.check_mode import NotYetError
from ..._core.context import Context
from ..catalogs.csv import NOT_COPIED, bundle_of, package_of
from ..catalogs.packages import Bundle
from ..options import OperatorOptions
from ..reporting import UnverifiedInstall
from ..resources import check_afterwards
from ..v0 import subscription_fields, watched_namespaces
from ..v0.namespace_state import NamespaceState, package_in
from ..v0.owned_data import check_migration
from ..v0.package_server import subscribed_channel
from ..v1.catalogd import UnreadableCatalogError
from ..v1.installing.lookup import capabilities, look_up
from ..v1.installing.preflight import CheckedExtension, check_lookup
from ..v1.packages import list_catalogs, named
from ..v1.remove import check_rights_to_remove
from ..v1.upgrades import choose_route
from . import steps
from .obstacles import obstacles, obstacles_in_csv
from .record import MigrationRecord, check_record


@dataclass(frozen=True)
class CheckedMigration:
    options: OperatorOptions
    record: MigrationRecord
    is_resumed: bool = False


def check(options: OperatorOptions, subscription: Object, ctx: Context) -> CheckedMigration | UnverifiedInstall:
    namespace = namespace_of(subscription)
    with ctx.snapshot() as snapshot:
        observed = NamespaceState(snapshot, namespace)
        everywhere = snapshot.find_if_allowed(CSV, selector=NOT_COPIED) or []
        others = [csv for csv in everywhere if package_of(csv) == options.name and namespace_of(csv) != namespace]
        found, csv = list(obstacles(options, subscription, observed, others)), observed.installed(options.name)
        if csv is None:
            raise SeveralErrors(found) if len(found) > 1 else found[0]
        problems = Problems(found)
        record = MigrationRecord(steps.as_declared(subscription), bundle_of(csv))
        unverified = None
        with problems.catch():
            _check_way_back(record, observed, ctx)
        with problems.catch():
            check_migration(ctx, csv)
        for obj in (subscription, csv):
            with problems.catch():
                ctx.cluster.delete(obj, dry_run=True)
    with problems.catch():
        check_record(record, ctx)
    with problems.catch():
        try:
            _check_on_v1(options, record, csv, ctx)
        except NotYetError as error:
            unverified = UnverifiedInstall(options, str(error))
            check_route(options, record.bundle, None)
    problems.raise_any()
    return unverified or CheckedMigration(options, record)


def options_on_v1(options: OperatorOptions, record: MigrationRecord, ctx: Context) -> OperatorOptions:
    """Without `source`, a ClusterCatalog with the name of the Subscription's catalog comes first."""
    source = options.source
    if not source:
        try:
            found = named(list_catalogs(ctx), subscription_fields.read(record.subscription)["source"])
        except UnreadableCatalogError:
            found = []
        source = name_of(found[0]) if found else ""
    return steps.on_v1(options, record.subscription, source)


def check_pinned_install(options: OperatorOptions, record: MigrationRecord, ctx: Context) -> CheckedExtension:
    pinned = steps.at_running_version(options_on_v1(options, record, ctx), record.bundle)
    return check_lookup(look_up(pinned, ctx), ctx, leaving=[CSV.ref(record.bundle.csv, record.namespace)])


def _check_on_v1(options: OperatorOptions, record: MigrationRecord, csv: Object, ctx: Context) -> None:
    problems, final = Problems(), options_on_v1(options, record, ctx)
    can_do = capabilities(ctx)
    will_watch = min(options.target_namespaces or (), default="") if can_do.can_watch_one_namespace else ""
    checked = None
    with problems.catch():
        checked = check_pinned_install(options, record, ctx)
        will_watch = checked.watched
        check_rights_to_remove(checked.ref.name, record.namespace, ctx)  # The way back begins with that.
    with problems.catch():
        check_route(final, record.bundle, checked)
    problems.add_all(obstacles_in_csv(csv, will_watch, can_do))
    with problems.catch():
        check_afterwards(final, record.namespace, None, ctx)
    problems.raise_any()


def check_route(options: OperatorOptions, running: Bundle, checked: CheckedExtension | None) -> None:
    """For the way on from the version that moves. Without `checked`, only a pin can be judged."""
    if not (checked or options.is_pinned):
        return
    existing, offered = ({"spec": checked.spec}, checked.lookup.offered) if checked else (None, None)
    route = choose_route(options, existing, running, offered)
    if route.is_downgrade:
        message = f"{options.name} is at {running.version}, and a migration keeps that version."
        raise BringupError(Reason.DOWNGRADE_REFUSED, f"{message} Set `version` to it, and lower the pin afterwards.")
    route.raise_refusal()


def warn_of_wider_scope(checked: CheckedExtension, ctx: Context) -> None:
    with ctx.snapshot() as snapshot:
        groups = snapshot.find(OPERATOR_GROUP, checked.lookup.namespace)
    watched = frozenset(name for group in groups for name in watched_namespaces.targets_of(group))
    if watched and not checked.watched:
        ctx.outcome.warn(
            f"{checked.options.name} watches {watched_namespaces.describe(watched)} on OLM v0. On OLM v1 it watches "
            "all namespaces, and has its rights in all of them."
        )


def _check_way_back(record: MigrationRecord, observed: NamespaceState, ctx: Context) -> None:
    package = package_in(record.subscription)
    channel = subscribed_channel(record.subscription, observed.snapshot)
    if channel is None:
        ctx.warn_unverified(
            Code.DETAIL, f"Whether OLM v0 could install {record.bundle.csv} again, should OLM v1 fail, is unknown."
        )
    elif channel.lacks(record.bundle.csv):
        raise BringupError(
            Reason.VERSION_NOT_FOUND,
            f"OLM v0's catalog no longer has {record.bundle.csv}, so {package} could not go back if OLM v1 failed to "
            "install it. Upgrade it on OLM v0 first.",
        )
