"""Chooses between OLM v0 and OLM v1 for a task."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from .._base.errors import BringupError, Reason, ignoring, invalid
from .._base.findings import Code
from .._base.kinds import CATALOG, CLUSTER_CATALOG, CLUSTER_EXTENSION, CSV, SUBSCRIPTION
from .._base.objects import Object, Ref, is_deleting
from .._base.ownership import created_by_us
from .._core.check_mode import NotYetError
from .._core.context import Context
from .catalogs.csv import NOT_COPIED
from .catalogs.csv import package_of as package_of_csv
from .migration.record import MigrationRecord, find_record
from .options import V0, V1, CatalogOptions, OperatorInfoOptions, OperatorOptions
from .v0 import catalog as v0_catalog
from .v0.installing.lookup import find_subscription, look_up
from .v1 import catalog as v1_catalog
from .v1.extension import is_unfinished, namespace_in, package_of
from .v1.installing.lookup import UnknownOlmError, extensions, find_extension, refuse_if_on_v1
from .v1.remove import has_leftovers


class Choice(NamedTuple):
    api: str
    migrates_from: Object | None = None  # The Subscription that has to make way.
    record: MigrationRecord | None = None  # Of a migration that has not ended.


def operator_api(options: OperatorOptions, ctx: Context) -> Choice:
    extension = extension_of(options, ctx)
    if options.migrate or is_unfinished(extension):
        namespace = namespace_in(extension) if extension else options.namespace
        if record := find_record(options.name, namespace, ctx):
            return _during_migration(options, record)
    if options.olm_api == V1:
        return _asked_for_v1(options, extension, ctx)
    if extension and not _subscription(options, ctx):
        if options.olm_api == V0:
            raise BringupError(
                Reason.ALREADY_INSTALLED,
                f"{options.name} is managed by OLM v1, through {Ref.of(extension)}. Leave `olm_api` out. To go back "
                "to OLM v0, first remove it with `olm_api: v1` and `state: absent`, which keeps its data.",
            )
        return Choice(V1)
    api = options.olm_api or (V1 if _was_removed_from_v1(options, ctx) else default_api(ctx))
    if api == V0 and _extensions_if_allowed(ctx) is None:
        _rule_out_v1(options, ctx)
    if api == V0 and options.service_account and options.state != "absent":
        raise invalid(f"`service_account` is for OLM v1, and {options.name} would go to OLM v0. Set `olm_api: v1`.")
    return Choice(api)


def catalog_api(options: CatalogOptions, ctx: Context) -> str:
    if options.olm_api:
        return options.olm_api
    if options.namespace or any(getattr(options, option) for option in v1_catalog.V0_OPTIONS):
        return default_api(ctx)
    with ctx.snapshot() as snapshot:
        found = snapshot.find_if_allowed(CLUSTER_CATALOG, name=options.name) or []
        # A rerun of a task that removed a CatalogSource must not go on to someone else's ClusterCatalog.
        has_v1 = any(options.state != "absent" or created_by_us(each) for each in found)
        if has_v1 and not snapshot.find(CATALOG, v0_catalog.catalog_ref(options, ctx).namespace, name=options.name):
            return V1
    return default_api(ctx)


def operator_info_apis(options: OperatorInfoOptions, ctx: Context) -> tuple[list[str], str]:
    """The OLMs whose operators to report, and the one in whose catalogs to look for the package."""
    kinds = {V0: SUBSCRIPTION, V1: CLUSTER_EXTENSION}
    served = [api for api, kind in kinds.items() if options.olm_api in ("", api) and ctx.cluster.resource(kind)]
    if len(served) < len(kinds):
        return served, next(iter(served), V0)
    listed = _extensions_if_allowed(ctx)
    if listed is None:
        ctx.outcome.add_unverified(
            Code.OLM, "This user may not list ClusterExtensions, so operators on OLM v1 are left out."
        )
        return [V0], V0
    return served, V1 if options.name in map(package_of, listed) else V0


def default_api(ctx: Context) -> str:
    """With neither, it is v0 that says what is missing."""
    return V0 if ctx.cluster.resource(SUBSCRIPTION) or not ctx.cluster.resource(CLUSTER_EXTENSION) else V1


def _extensions_if_allowed(ctx: Context) -> list[Object] | None:
    """Until the task has changed something, all its items share one list."""
    with ctx.locks[CLUSTER_EXTENSION.kind]:
        if _extensions_if_allowed not in ctx.cache or ctx.outcome.task_changes:
            found = None
            with ignoring(Reason.FORBIDDEN):
                found = extensions(ctx)
            ctx.cache[_extensions_if_allowed] = found
        listed: list[Object] | None = ctx.cache[_extensions_if_allowed]
        return listed


def extension_of(options: OperatorOptions, ctx: Context) -> Object | None:
    extension = find_extension(options, _extensions_if_allowed(ctx) or [])
    if extension and options.state == "absent":
        return extension if options.namespace in ("", namespace_in(extension)) else None
    return None if extension and is_deleting(extension) and options.olm_api == V0 else extension


def _subscription(options: OperatorOptions, ctx: Context) -> Object | None:
    with ctx.snapshot() as snapshot:
        if snapshot.find_if_allowed(SUBSCRIPTION, options.namespace) is None:
            return None
        # Whether the name is free matters only to a new Subscription.
        return find_subscription(replace(options, state="absent"), snapshot)


def _during_migration(options: OperatorOptions, record: MigrationRecord) -> Choice:
    if options.olm_api == V0 and options.state != "absent":
        raise BringupError(
            Reason.ALREADY_INSTALLED,
            f"The migration of {options.name} to OLM v1 was interrupted, and the operator may be down. Finish it by "
            "running the task without `olm_api: v0`. To return to OLM v0, then remove it and install it again.",
        )
    return Choice(V1, record=record)


def _asked_for_v1(options: OperatorOptions, extension: Object | None, ctx: Context) -> Choice:
    if extension:
        return Choice(V1)
    subscription = _subscription(options, ctx)
    if subscription is None and options.state != "absent":  # A ClusterExtension would fight one in any namespace.
        subscription = _subscription(replace(options, namespace=""), ctx)
    if subscription is None:
        _check_all_subscriptions_were_seen(options, ctx)
        # An earlier removal may have found the operator still on OLM v0, and have left its CSV or its data.
        may_be_on_v0 = options.migrate and options.state == "absent" and ctx.cluster.resource(SUBSCRIPTION)
        return Choice(V0 if may_be_on_v0 and not _was_removed_from_v1(options, ctx) else V1)
    if not options.migrate:
        raise BringupError(
            Reason.ALREADY_INSTALLED,
            f"{options.name} is managed by OLM v0, through {Ref.of(subscription)}. Set `migrate: true` to move it to "
            "OLM v1 with its data, or leave `olm_api` out.",
        )
    return Choice(V0) if options.state == "absent" else Choice(V1, migrates_from=subscription)


def _rule_out_v1(options: OperatorOptions, ctx: Context) -> None:
    """For a user who may not list ClusterExtensions, before a task goes to OLM v0."""
    if _subscription(options, ctx) or _has_csv(options, ctx):
        return
    try:
        refuse_if_on_v1(options, ctx)
    except UnknownOlmError as error:
        if options.state != "absent":
            _rule_out_v1_once_offered(options, ctx)
        elif options.olm_api == V0:
            ctx.outcome.add_unverified(Code.OLM, error.message)
        else:
            raise UnknownOlmError(
                error.reason, f"{error.message} To remove it from OLM v0 alone, set `olm_api: v0`."
            ) from None


def _rule_out_v1_once_offered(options: OperatorOptions, ctx: Context) -> None:
    """A catalog that has just been added may not have told the operator's CRDs yet."""
    try:
        with ctx.snapshot() as snapshot:
            look_up(options, ctx, snapshot)
    except NotYetError:
        ctx.outcome.add_unverified(
            Code.OLM, f"This user may not list ClusterExtensions, so {options.name} could be on OLM v1."
        )
        return
    refuse_if_on_v1(options, ctx)


def _check_all_subscriptions_were_seen(options: OperatorOptions, ctx: Context) -> None:
    with ctx.snapshot() as snapshot:
        if snapshot.find_if_allowed(SUBSCRIPTION) is not None:
            return
    message = f"This user may not list Subscriptions in all namespaces, so {options.name} could be on OLM v0."
    if options.migrate:
        raise BringupError(Reason.FORBIDDEN, f"{message} A migration needs that right.")
    ctx.warn_unverified(Code.OLM, message)


def _has_csv(options: OperatorOptions, ctx: Context) -> bool:
    with ctx.snapshot() as snapshot:
        csvs = snapshot.find_if_allowed(CSV, options.namespace, NOT_COPIED) or []
    return options.name in map(package_of_csv, csvs)


def _was_removed_from_v1(options: OperatorOptions, ctx: Context) -> bool:
    """Whether a removal has only what an earlier one left on OLM v1 to deal with."""
    if options.state != "absent" or not ctx.cluster.resource(CLUSTER_EXTENSION):
        return False
    with ignoring(Reason.FORBIDDEN):
        return has_leftovers(options, ctx) and not (_subscription(options, ctx) or _has_csv(options, ctx))
    return False
