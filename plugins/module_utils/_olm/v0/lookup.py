"""Reads the cluster to work out all that an olm_operator task leaves unsaid. Writes nothing."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ..._base.errors import BringupError, Reason
from ..._base.kinds import CATALOG, NAMESPACE, PACKAGE, SUBSCRIPTION
from ..._base.objects import Object, Ref, dig, name_of, namespace_of
from ..._base.snapshot import ClusterSnapshot
from ..._base.text import listing, nearest
from ..._core.clock import timestamp
from ..._core.context import Context
from ..._core.rules.status import Status, StatusHistory
from ..._core.waiting.wait import WithoutWaiting, wait
from ..options import OperatorOptions
from .rules import operator_groups, package_server
from .rules.csv import release_of
from .rules.namespace_state import Scene, package_in
from .rules.packages import Channel, Offer, install_modes, only_offer
from .rules.versions import plain


@dataclass(frozen=True)
class Survey:
    options: OperatorOptions
    namespace: str
    existing: Object | None
    offer: Offer | None  # None, like the channel, if an installed operator's catalog cannot be read.
    channel: Channel | None
    unlisted_catalog: Ref | None = None  # The catalog to subscribe to, on a cluster that has no package server.


def require_olm(ctx: Context) -> None:
    if not ctx.cluster.resource(SUBSCRIPTION):
        message = (
            f"OLM is not installed on {ctx.cluster.transport.server}: it does not serve {SUBSCRIPTION.api_version}. "
            "Install it with the role bringup.operators.olm, or use operator_deploy for an operator that "
            "ships as manifests."
        )
        ctx.mode.stop_predicting(message)
        raise BringupError(Reason.OLM_NOT_INSTALLED, message)


def survey(options: OperatorOptions, ctx: Context, snapshot: ClusterSnapshot) -> Survey:
    require_olm(ctx)
    existing = find_subscription(options, snapshot)
    namespace = namespace_of(existing) if existing else options.namespace
    installed = Scene(snapshot, namespace).installed(options.name) if existing else None
    kept = existing["spec"] if existing and options.source in ("", existing["spec"]["source"]) else {}
    source = options.source or kept.get("source", ""), options.source_namespace or kept.get("sourceNamespace", "")
    self_sufficient = existing is not None and installed is not None and _asks_nothing_new(options, existing, installed)
    seen_from = namespace or source[1] or "default"
    if package_server.lacks_package_server(snapshot, package_server.package_query(options.name, seen_from)):
        catalog = (
            CATALOG.ref(*source) if self_sufficient else _named_catalog(options.name, seen_from, source, ctx, snapshot)
        )
        found = Survey(options, namespace, existing, None, None, catalog)
    else:
        offer = _find_offer(options.name, seen_from, source, ctx, snapshot, optional=self_sufficient)
        channel = offer.channel(options.channel or dig(existing, "spec", "channel", default="")) if offer else None
        found = Survey(options, namespace, existing, offer, channel)
    if namespace:
        return found
    found = replace(found, namespace=_default_namespace(options, found.channel, snapshot))
    return replace(found, existing=find_subscription(replace(options, namespace=found.namespace), snapshot))


def find_subscription(options: OperatorOptions, snapshot: ClusterSnapshot) -> Object | None:
    """By package, whatever it is called and, unless the task names a namespace, wherever it is."""
    everywhere = (
        snapshot.find(SUBSCRIPTION, options.namespace)
        if options.namespace
        else snapshot.find_if_allowed(SUBSCRIPTION) or []
    )
    found = [subscription for subscription in everywhere if package_in(subscription) == options.name]
    if len(found) > 1:
        advice = "OLM resolves neither: delete all but one" if options.namespace else "Choose one with `namespace`"
        message = f"{options.name} has several Subscriptions: {listing(map(Ref.of, found))}. {advice}."
        raise BringupError(Reason.SUBSCRIPTION_CONFLICT, message)
    taken = next((s for s in everywhere if name_of(s) == (options.subscription_name or options.name)), None)
    if not found and taken and options.namespace and options.state != "absent":
        message = (
            f"{Ref.of(taken)} is for package {package_in(taken)}, not {options.name}. "
            "Choose another `subscription_name`."
        )
        raise BringupError(Reason.SUBSCRIPTION_CONFLICT, message)
    return found[0] if found else None


def _asks_nothing_new(options: OperatorOptions, existing: Object, installed: Object) -> bool:
    """Then a catalog that is down need not fail the run."""
    release = release_of(installed)
    asked = {"channel": options.channel, "source": options.source, "sourceNamespace": options.source_namespace}
    return (
        options.state == "present"
        and all(value in ("", existing["spec"].get(field)) for field, value in asked.items())
        and (not options.is_pinned or plain(options.version) == release.version or options.starting_csv == release.csv)
    )


def _find_offer(
    package: str, namespace: str, source: tuple[str, str], ctx: Context, seen: ClusterSnapshot, *, optional: bool
) -> Offer | None:
    offers: list[Offer] = []

    def evaluate(snapshot: ClusterSnapshot, _history: StatusHistory) -> list[Status]:
        if down := package_server.package_server_down(snapshot, package_server.package_query(package, namespace)):
            return [down]
        offers[:] = package_server.offers_of(snapshot, package, namespace, *source)
        return [] if offers else [package_server.why_no_offer(snapshot, package, namespace, *source, timestamp())]

    for lack in evaluate(seen, StatusHistory()):
        if optional:
            ctx.warn_unverified(f"Upgrades of {package} could not be checked. {lack.message}")
            return None
        if _could_be_supplied(lack, package, namespace, source[0], ctx, seen):
            ctx.mode.stop_predicting(lack.message)
        wait(ctx, evaluate, without_waiting=WithoutWaiting.WAIT)
    return only_offer(offers)


def _named_catalog(
    package: str, namespace: str, source: tuple[str, str], ctx: Context, snapshot: ClusterSnapshot
) -> Ref:
    try:
        catalog = package_server.named_catalog(snapshot, package, namespace, *source)
    except BringupError as error:
        if error.reason is Reason.CATALOG_NOT_FOUND:
            ctx.mode.stop_predicting(error.message)
        raise
    ctx.outcome.add_unverified(
        f"{package_server.NO_PACKAGE_SERVER}, so the channels, versions and install modes of {package} were not looked up."
    )
    return catalog


def _could_be_supplied(
    lack: Status, package: str, namespace: str, source: str, ctx: Context, snapshot: ClusterSnapshot
) -> bool:
    if ctx.after_changes or lack.reason is Reason.CATALOG_NOT_FOUND:
        return True
    if lack.reason is not Reason.PACKAGE_NOT_FOUND or source:
        return False
    # A name that is nearly one on offer is a typo. Any other may come with a catalog that an earlier task adds.
    return not nearest(package, map(name_of, snapshot.find(PACKAGE, namespace)))


def _default_namespace(options: OperatorOptions, channel: Channel | None, snapshot: ClusterSnapshot) -> str:
    if channel and channel.suggested_namespace:
        return channel.suggested_namespace
    can_watch_all = channel is None or "AllNamespaces" in install_modes(channel.description)
    if can_watch_all and not options.target_namespaces:
        for name in operator_groups.SHARED_NAMESPACES:
            if snapshot.get(NAMESPACE.ref(name)):
                return name
    return options.name.replace(".", "-")
