"""Compares the bundle that a catalog offers in the locked version with the digest in the lock file."""

from __future__ import annotations

from itertools import groupby

from ..._base.errors import BringupError, Reason
from ..._base.findings import Code
from ..._base.kinds import CATALOG, CLUSTER_CATALOG
from ..._base.lock import Locked
from ..._base.objects import namespace_of
from ..._core.check_mode import refuse
from ..._core.context import Context
from ..._core.tasks import ItemKind
from ..api import extension_of, operator_api
from ..catalogs.file_catalog import CatalogBundle, PackageGraph
from ..catalogs.packages import PREFERRED_CATALOG
from ..lock import refuse_unlocked
from ..options import V1, CatalogOptions, OperatorItem, OperatorOptions
from ..v0.installing.lookup import find_subscription
from ..v0.namespace_state import NamespaceState
from ..v1.extension import catalog_of
from ..v1.packages import selected
from .contents import Contents
from .inputs import PlanInputs
from .served import ServedCatalog, cluster_catalogs
from .v0_graphs import catalogs_for
from .v0_situation import situation_of, source_of


def digest_of_image(image: str, inputs: PlanInputs, ctx: Context) -> str:
    """An image that is named by its digest needs no registry."""
    return image.partition("@")[2] or inputs.images(ctx).digest(image)


class BundleCheck:
    """A plan compares every bundle. A run compares those that it would install, and a status none."""

    def __init__(self, inputs: PlanInputs) -> None:
        self._inputs, self._open = inputs, set[OperatorItem]()

    def before_any_write(self, kind: ItemKind[OperatorOptions], item: OperatorItem) -> None:
        locked, ctx, plan = item.options.locked, item.context(), self._inputs.options
        if not (locked and locked.digest) or item.error or plan.lists_versions or self._inputs.is_status(ctx):
            return
        if any(item.options is each for each in ctx.left_out_items):
            return
        with item.catching_errors():
            is_due = plan.is_planned or kind.observe(item.options, ctx).version != locked.version
            is_due = is_due or (item.options.migrate and operator_api(item.options, ctx).migrates_from is not None)
            if is_due and not _verify(item.options, locked, self._inputs, ctx, is_due=False):
                self._open.add(item)

    def once_due(self, item: OperatorItem) -> None:
        """For a bundle whose catalog came from an earlier item's manifests."""
        if item in self._open and item.options.locked and not item.error:
            self._open.remove(item)
            with item.catching_errors():
                _verify(item.options, item.options.locked, self._inputs, item.context(), is_due=True)


def _verify(options: OperatorOptions, locked: Locked, inputs: PlanInputs, ctx: Context, *, is_due: bool) -> bool:
    """False if no catalog has the bundle so far. Unless the item `is_due`, one that it needs may still add that."""
    what, unread = f"The bundle of {options.name} {locked.version}", list[BringupError]()
    digests, bundles = {}, _bundles(options, locked.version, inputs, ctx, unread)
    for image in (each.image for each in bundles):
        try:
            digests[digest_of_image(image, inputs, ctx)] = image
        except BringupError as error:
            unread.append(error)
    try:
        for digest, image in digests.items():
            locked.refuse_other_digest(f"{what}, {image.partition('@')[0]},", digest)
        if operator_api(options, ctx).api != V1:
            required = [package for each in bundles for package, _range in Contents.in_catalog(each).required_packages]
            refuse_unlocked(options, required, [*ctx.stack_items, *ctx.left_out_items])
    except BringupError as error:
        refuse(ctx, error)
    if digests:
        return True
    unreachable = [each for each in unread if each.reason is Reason.REGISTRY_UNREADABLE]
    problem = f"{what} could not be compared with its locked digest."
    if unreachable and inputs.options.registry.enabled and not inputs.options.is_planned:
        way_out = "To install it unchecked, set `enabled: false` in `bringup_registry`."
        raise BringupError(Reason.REGISTRY_UNREADABLE, f"{problem} {unreachable[0].message} {way_out}")
    if is_due:
        ctx.warn_unverified(Code.PACKAGE, f"{problem} {unread[0].message if unread else 'No catalog names its image.'}")
    return False


def _bundles(
    options: OperatorOptions, version: str, inputs: PlanInputs, ctx: Context, unread: list[BringupError]
) -> list[CatalogBundle]:
    """From the first of the catalogs that has the package. `catalog_src` counts only if those cannot be read."""
    graphs: list[PackageGraph] = []
    for equals in _catalogs(options, inputs, ctx):
        for catalog in equals:
            try:
                graphs += filter(None, [inputs.graph_in(catalog, options.name, ctx)])
            except BringupError as error:
                unread.append(error)
        if graphs or unread:
            break
    found = graphs or inputs.graphs(options.name, ctx).values()
    bundles = (graph.pinned(version, [options.channel], options.pinned_csv) for graph in found)
    return [each for each in bundles if each and each.image]


def _catalogs(options: OperatorOptions, inputs: PlanInputs, ctx: Context) -> list[list[ServedCatalog]]:
    """Those that the operator may come from, as this run will leave them. They are grouped by rank, the first first."""
    api = operator_api(options, ctx).api
    is_on_v1 = api == V1
    if is_on_v1:
        catalogs, extension = cluster_catalogs(ctx), extension_of(options, ctx)
        eligible = selected([each.obj for each in catalogs], options, extension)
        served, source = [each for each in catalogs if each.obj in eligible], options.source or catalog_of(extension)
    else:
        with ctx.snapshot() as snapshot:
            existing = find_subscription(options, snapshot)
            observed = NamespaceState(snapshot, namespace_of(existing) if existing else options.namespace)
            served = catalogs_for(situation_of(options, existing, observed, ctx), observed, inputs, ctx)
        source, _namespace = source_of(options, existing)
    declared = {
        each.name: each
        for each in ctx.stack_items
        if isinstance(each, CatalogOptions) and each.image and each.state != "absent"
        if source in ("", each.name) and each.olm_api in ("", api)
    }
    found = [each for each in served if declared.get(each.ref.name, each).image == each.image]
    for name in sorted(declared.keys() - {each.ref.name for each in found}):
        coming = (CLUSTER_CATALOG if is_on_v1 else CATALOG).ref(name).new(spec={"image": declared[name].image})
        found.append(ServedCatalog(coming, is_coming=True))
    priorities = {each.ref.name: each.priority for each in served}
    priorities.update({name: each.priority for name, each in declared.items() if each.priority is not None})

    def rank(catalog: ServedCatalog) -> tuple[int, ...]:
        name = catalog.ref.name
        if is_on_v1:
            return (-priorities.get(name, 0),)
        return name != (options.needed_by.source if options.needed_by else ""), name != PREFERRED_CATALOG

    return [list(equals) for _rank, equals in groupby(sorted(found, key=rank), rank)]
