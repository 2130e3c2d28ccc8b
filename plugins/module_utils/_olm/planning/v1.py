"""Plans for operators on OLM v1, and the rows of those that no item declares."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from ..._base.errors import BringupError, Reason, ignoring
from ..._base.findings import Code, Severity
from ..._base.kinds import CLUSTER_CATALOG, CLUSTER_EXTENSION, DEPLOYMENT
from ..._base.objects import Object, Ref, annotations_of, is_deleting, name_of
from ..._core.check_mode import NotYetError, unseen_changes
from ..._core.context import Context
from ..._core.preview import Preview
from ..._core.tasks import Unmanaged
from ..api import extension_of
from ..options import OperatorItem, OperatorOptions
from ..resolver.routes import Route, Wanted, meets_pin, refused_route
from ..v1 import extension as fields
from ..v1 import running
from ..v1.installing.install import ExtensionPlan
from ..v1.installing.lookup import ExtensionLookup, capabilities, extensions, look_up, namespace_for
from ..v1.installing.preflight import unsupported_bundles
from ..v1.objects.crds import live_crds
from ..v1.packages import named, offered_in, selected
from ..v1.upgrades import Offered, would_switch
from .contents import Contents, RouteContents
from .describe import add_operator, describe_compatibility, describe_item, is_accounted_for, note_on
from .inputs import PlanInputs
from .v1_route import contents_of, described, route_of

AWAITED_IN_VAIN = (Reason.CATALOG_UNAVAILABLE, Reason.TIMEOUT)  # A second lookup would wait for the catalog again.


class Offer(NamedTuple):
    """What a plan could find out about an operator's catalog."""

    offered: Offered | None = None
    is_coming: bool = False  # The stack has yet to add or change a catalog that it may come from.
    is_from_image: bool = False  # A run would ask catalogd, which this plan could not.
    unread: Sequence[str] = ()  # Why catalogs were not read. With `offered`, only those that may outrank its own.
    no_channel: BringupError | None = None


def preview_item(item: OperatorItem, inputs: PlanInputs, ctx: Context) -> None:
    options, existing, preview = item.options, extension_of(item.options, ctx), item.outcome.preview
    if existing and is_deleting(existing):
        existing = None
    offer = find_offer(options, existing, item, inputs, ctx)
    route = route_with(offer, options, existing, running_in(existing, offer.offered, ctx))
    if existing and route.hops and route.hops[-1].manifests:
        route = replace(route, live_crds=_live_crd_names(existing, preview, ctx))
    if offer.offered and (offer.is_coming or offer.is_from_image):
        _add_unchecked_by_run(item, route, offer.offered, existing, ctx)
    describe_item(item, with_catalog(route, options, existing, inputs, ctx), inputs, ctx, enforces_kube_version=False)
    if preview.action == "none" and would_switch(options, existing):
        preview.action = "change"
    _add_reported_deprecations(preview, route, existing)


def _add_unchecked_by_run(
    item: OperatorItem, route: RouteContents, offered: Offered, existing: Object | None, ctx: Context
) -> None:
    """For an operator whose dry run could not read its catalog."""
    options, preview = item.options, item.outcome.preview
    ref = Ref.of(existing) if existing else CLUSTER_EXTENSION.ref(fields.default_name(options.name))
    namespace = namespace_for(options, existing, offered)
    lookup = ExtensionLookup(
        options, ref, namespace, existing, capabilities(ctx), offered.package.catalog.name, offered
    )
    for problem in unsupported_bundles(lookup, route.route):
        preview.add(Severity.BLOCKER, Code.PACKAGE, problem.message)
    preview.answers.add((Code.PACKAGE, options.name))


def route_with(
    offer: Offer, options: OperatorOptions, existing: Object | None, running: Contents | None
) -> RouteContents:
    if offer.no_channel:
        installed = running.bundle if running else None
        stays = installed and options.is_pinned and meets_pin(options, installed)
        refused = refused_route(options, installed, offer.no_channel)
        return described(replace(refused, action="change") if stays else refused, running, None)
    route = route_of(options, existing, running, offer.offered, is_catalog_due=offer.is_coming)
    doubts = [*route.doubts, *offer.unread] if route.doubts or offer.offered else []
    if offer.is_from_image and len(route.hops) > 1 and route.route.is_pinned:
        doubts.append("These hops are from the catalog's image. A run takes them only if it can read from catalogd.")
    return replace(route, doubts=doubts)


def preview_passed_over(item: OperatorItem, extension: Object, inputs: PlanInputs, ctx: Context) -> None:
    offered = running.offers_for([extension], ctx).get(name_of(extension))
    add_operator(item.outcome.preview, _describe_running(item.outcome.preview, extension, offered, inputs, ctx))


def find_offer(
    options: OperatorOptions, existing: Object | None, item: OperatorItem, inputs: PlanInputs, ctx: Context
) -> Offer:
    """What catalogd offers now. For a catalog that is yet to come, what `catalog_src` or its image has."""
    catalog = _coming_catalog(options, existing, ctx)
    try:
        if catalog and len(graphs := list(inputs.graphs(options.name, ctx).values())) == 1:
            return Offer(offered_in(graphs[0], catalog, options, existing), is_coming=True)
        if item.error and item.error.reason in AWAITED_IN_VAIN and not catalog:
            return _in_images(options, existing, inputs, ctx)
        if isinstance(item.plan, ExtensionPlan) and item.plan.checked:
            offered = item.plan.checked.lookup.offered
        else:
            offered = None if catalog else _looked_up(options, ctx)
        offer = Offer(offered) if offered else _in_images(options, existing, inputs, ctx)
        return offer._replace(is_coming=bool(catalog), is_from_image=offer.is_from_image and not catalog)
    except BringupError as error:
        if error.reason is Reason.CHANNEL_NOT_FOUND:
            return Offer(no_channel=error)
        if not (item.error and error.reason in (problem.reason for problem in item.error.problems)):
            item.outcome.preview.add(Severity.BLOCKER, Code.PACKAGE, error.message)
        return Offer(is_coming=bool(catalog))


def _looked_up(options: OperatorOptions, ctx: Context) -> Offered | None:
    with contextlib.suppress(NotYetError):
        return look_up(options, ctx).offered
    return None


def _in_images(options: OperatorOptions, existing: Object | None, inputs: PlanInputs, ctx: Context) -> Offer:
    """Among the catalogs that have the package, OLM takes the one of the highest priority."""
    catalogs = {each.ref.name: each for each in inputs.cluster_catalogs(ctx)}
    eligible = selected([each.obj for each in catalogs.values()], options, options.manifest or existing)
    found, unread = [], []
    for catalog in (catalogs[name_of(each)] for each in eligible):
        try:
            if graph := inputs.graph_in(catalog, options.name, ctx):
                found.append((catalog, graph))
        except BringupError as error:
            unread.append((catalog.priority, error.message))
    best = [each for each in found if each[0].priority == max(catalog.priority for catalog, _graph in found)]
    if len(best) != 1:
        return Offer(unread=[cause for _priority, cause in unread])
    catalog, graph = best[0]
    doubt = f"Another catalog than {catalog.ref.name} may have {options.name} too."
    rivals = [f"{doubt} {cause}" for priority, cause in unread if priority >= catalog.priority]
    offered = offered_in(graph, catalog.ref.name, options, options.manifest or existing)
    return Offer(offered, is_from_image=True, unread=rivals)


def _coming_catalog(options: OperatorOptions, existing: Object | None, ctx: Context) -> str:
    catalogs = [each.after for each in unseen_changes(ctx, CLUSTER_CATALOG) if each.after]
    source = options.source or fields.catalog_of(existing)
    return next(map(name_of, named(catalogs, source) if source else catalogs), "")


def running_in(extension: Object | None, offered: Offered | None, ctx: Context) -> Contents | None:
    """Where the catalog lacks the bundle, its properties are on the pods: OLM copies the CSV's annotations there."""
    installed = fields.installed_bundle(extension)
    if extension is None or installed is None:
        return None
    contents = contents_of(installed, offered)
    if contents.listed_properties is not None:
        return contents
    with ctx.snapshot() as snapshot:
        found = snapshot.find_if_allowed(
            DEPLOYMENT, fields.namespace_in(extension), fields.owned_by(name_of(extension))
        )
    if not found:
        return contents
    return replace(contents, listed_properties=Contents.properties_in(annotations_of(found[0]["spec"]["template"])))


def _live_crd_names(extension: Object, preview: Preview, ctx: Context) -> list[str]:
    """A run deletes those that the last hop lacks, also if the catalog no longer has the version that brought them."""
    try:
        return [name_of(crd) for crd in live_crds(ctx, Ref.of(extension))]
    except BringupError as error:
        preview.not_checked(Code.CRDS, error.message)
        return []


def with_catalog(
    route: RouteContents, options: OperatorOptions, extension: Object | None, inputs: PlanInputs, ctx: Context
) -> RouteContents:
    """`catalog_src` can still name a version for the next OpenShift. The hops stay, since a run ignores it."""
    declared = options.manifest or extension
    channels = [options.channel] if options.channel else fields.channels_of(declared)
    served = {each.ref.name: each for each in inputs.cluster_catalogs(ctx)}
    source = route.offered.catalog.name if route.offered else options.source or fields.catalog_of(declared)
    route = replace(
        route,
        channels=route.channels or channels,
        names_channel=bool(channels) or declared is None,
        catalog=next((served[name_of(obj)] for obj in named([each.obj for each in served.values()], source)), None),
    )
    if route.offered:
        return route
    graphs = list(inputs.graphs(route.package, ctx).values())
    return replace(route, graph=graphs[0]) if len(graphs) == 1 else route


def _add_reported_deprecations(preview: Preview, route: RouteContents, extension: Object | None) -> None:
    if extension and route.offered is None:
        for notice in fields.deprecations(extension):
            preview.add(Severity.NOTICE, Code.COMPATIBILITY, notice)


def unmanaged(items: Sequence[OperatorItem], inputs: PlanInputs, ctx: Context) -> Iterator[Unmanaged]:
    """One that came with something else is listed only if it blocks the next OpenShift."""
    declared = {item.options.name for item in items}
    found = [
        extension
        for extension in (extensions(ctx) if ctx.cluster.resource(CLUSTER_EXTENSION) else [])
        if fields.package_of(extension) not in declared
        and (inputs.options.next_openshift or not is_accounted_for(extension, ctx.claims))
    ]
    # A status needs the catalog only for a pending upgrade.
    offers = running.offers_for(
        [each for each in found if inputs.options.is_planned or fields.may_be_held_back(each)], ctx
    )
    for extension in found:
        package, preview = fields.package_of(extension), Preview()
        offered = offers.get(name_of(extension))
        if inputs.options.is_planned and not inputs.options.lists_versions:
            _describe_running(preview, extension, offered, inputs, ctx)
        if preview.bears_on_next_openshift or not is_accounted_for(extension, ctx.claims):
            note = note_on(extension, ctx.claims)
            installed = running.installed_by(extension, offered, OperatorOptions(name=package).failure_grace, ctx)
            yield Unmanaged(package, fields.namespace_in(extension), installed, note, preview)


def _describe_running(
    preview: Preview, extension: Object, offered: Offered | None, inputs: PlanInputs, ctx: Context
) -> RouteContents:
    options = OperatorOptions(name=fields.package_of(extension))
    with ignoring(Reason.CHANNEL_NOT_FOUND):
        offered = offered or _in_images(options, extension, inputs, ctx).offered
    route = described(Route(Wanted(options.name)), running_in(extension, offered, ctx), offered)
    route = with_catalog(route, options, extension, inputs, ctx)
    describe_compatibility(preview, route, inputs, ctx, enforces_kube_version=False)
    _add_reported_deprecations(preview, route, extension)
    return route
