"""Reads side by side what the checks and waits of installed operators would ask for in turn.

This only saves time. Whatever is forbidden, too long or left out here is read by the code that needs it.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence

from .._base.errors import CUT_OFF, BringupError
from .._base.kinds import (
    CATALOG,
    CLUSTER_CATALOG,
    CLUSTER_EXTENSION,
    CRD,
    CSV,
    DEPLOYMENT,
    INSTALL_PLAN,
    OPERATOR_GROUP,
    SUBSCRIPTION,
)
from .._base.objects import Object, Ref, name_of, namespace_of
from .._base.ownership import created_by_us
from .._base.snapshot import Query
from .._core.context import Context
from .api import extension_of
from .catalogs.csv import NOT_COPIED, OF_A_CSV
from .options import V1, OperatorOptions
from .v0.installing.lookup import find_subscription
from .v0.package_server import package_query
from .v1 import extension as fields
from .v1.installer.account import InstallerAccount
from .v1.installing.capabilities import EXTENSION_CRD

FEWEST_LISTED_TOGETHER = 3  # From this many namespaces on, one list of all namespaces takes the place of one for each.
ON_V1 = (Query(CLUSTER_CATALOG), Query(CRD, name=EXTENSION_CRD))


def first_queries(operators: Sequence[OperatorOptions], *, is_report: bool) -> list[Query]:
    """Those that follow from the options alone."""
    present = [each for each in operators if each.state != "absent"]
    on_v0 = [each for each in present if each.olm_api != V1]
    queries = [Query(CLUSTER_EXTENSION)] if present else []
    on_v1 = [each for each in present if each.olm_api == V1]
    if on_v1:
        queries += ON_V1
    if len(on_v1) < FEWEST_LISTED_TOGETHER:
        queries += [query for each in on_v1 if each.namespace for query in _likely_on_v1(each)]
    if not all(each.namespace for each in on_v0):
        queries.append(Query(SUBSCRIPTION))
    if len({each.namespace or each.name for each in on_v0}) >= FEWEST_LISTED_TOGETHER:
        queries += _on_v0("")
        if is_report:  # It looks for what no item declares, and so lists all CSVs anyway.
            queries += [Query(CSV, "", NOT_COPIED), Query(CATALOG)]
    else:
        queries += [query for each in on_v0 if each.namespace for query in _on_v0(each.namespace)]
    for each in (each for each in on_v0 if each.namespace):
        queries.append(package_query(each.name, each.namespace))
        # To list the CSVs of all namespaces, the server has to go through the copies too, which can be thousands.
        if Query(CSV, "", NOT_COPIED) not in queries:
            queries.append(Query(CSV, each.namespace, NOT_COPIED))
    return queries


def read_ahead(operators: Sequence[OperatorOptions], ctx: Context) -> None:
    """The rest, once `first_queries` have shown the OLM and the namespace of each operator."""
    queries: list[Query] = []
    installers: list[Ref] = []
    for options in (each for each in operators if each.state != "absent"):
        try:
            if extension := extension_of(options, ctx):
                is_automatic = created_by_us(extension) and not fields.pin_of(extension)
                queries += _on_v1(name_of(extension), fields.namespace_in(extension), is_automatic=is_automatic)
                installers += _installer_of(extension, options)
            elif options.olm_api != V1 and (namespace := options.namespace or _found_in(options, ctx)):
                own = [Query(CSV, namespace, NOT_COPIED), package_query(options.name, namespace)]
                queries += [*_on_v0(namespace), *own]
        except BringupError as error:
            if error.reason in CUT_OFF:
                raise
            break  # Its check will say what is wrong.
    asked = set(first_queries(operators, is_report=False))
    reads: Sequence[Callable[[], object]] = (
        lambda: ctx.list_ahead(query for query in queries if query not in asked),
        lambda: ctx.read_ahead(installers, metadata_only=True),
    )
    ctx.each(lambda read: read(), reads)


def _found_in(options: OperatorOptions, ctx: Context) -> str:
    with ctx.snapshot() as snapshot:
        subscription = find_subscription(options, snapshot)
    return namespace_of(subscription) if subscription else ""


def _on_v0(namespace: str) -> list[Query]:
    plain = (Query(kind, namespace) for kind in (SUBSCRIPTION, INSTALL_PLAN, OPERATOR_GROUP))
    return [*plain, Query(DEPLOYMENT, namespace, OF_A_CSV)]


def _on_v1(extension: str, namespace: str, *, is_automatic: bool) -> Iterator[Query]:
    yield from ON_V1
    yield Query(DEPLOYMENT, namespace, fields.owned_by(extension))
    if is_automatic:  # Its CRDs have to be protected from OLM's next upgrade.
        yield Query(CRD, selector=fields.owned_by(extension))


def _likely_on_v1(options: OperatorOptions) -> Iterator[Query]:
    """If an earlier run with these options has installed it."""
    name = options.subscription_name or fields.default_name(options.name)
    yield from _on_v1(name, options.namespace, is_automatic=not options.is_pinned and options.approval != "Manual")
    for ref in () if options.service_account else InstallerAccount(name, options.namespace).refs:
        yield Query(ref.type, ref.namespace, name=ref.name)


def _installer_of(extension: Object, options: OperatorOptions) -> Collection[Ref]:
    installer = InstallerAccount(name_of(extension), fields.namespace_in(extension))
    return (
        installer.refs if fields.account_of(extension) == installer.account.name and not options.service_account else ()
    )
