"""The catalogs and bundle images that a stack's operators share. Each is read once, when it is first asked for."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Collection, Sequence

from ..._base.errors import BringupError, Problems, Reason, ignoring
from ..._base.findings import Code
from ..._base.kinds import CLUSTER_CATALOG, CLUSTER_EXTENSION, SUBSCRIPTION
from ..._core.context import Context
from ..._core.options import SourceOptions
from ..._core.tasks import PlanOptions
from ..._images.images import Images, images_for
from ..._images.references import SCHEME, is_image
from ..catalogs.bundle_images import BundleImage, read_bundle
from ..catalogs.catalog_files import read_catalogs
from ..catalogs.file_catalog import FileCatalog, PackageGraph
from ..options import OperatorItem
from ..v0.namespace_state import package_in
from ..v1.catalogd import UnreadableCatalogError, read_catalog
from ..v1.diagnosis.catalog_status import is_serving
from ..v1.extension import package_of
from .served import ServedCatalog, catalog_sources, cluster_catalogs, served_digest


class PlanInputs:
    """A source is an entry of `catalog_src`, or a served catalog's image in the same form."""

    def __init__(self, options: PlanOptions, packages: Collection[str] = ()) -> None:
        """Whenever a catalog is read for one package, these `packages` are kept too."""
        self.options, self._packages = options, set(packages)
        self._read: dict[tuple[str, bool], FileCatalog | BringupError] = {}

    def images(self, ctx: Context) -> Images:
        return images_for(self.options.registry, ctx)

    def expect(self, packages: Collection[str]) -> None:
        """Keep these packages too at the next reading, so that each does not take one of its own."""
        self._packages.update(packages)

    def is_status(self, ctx: Context) -> bool:
        """For an item's context. A status reads no image."""
        return ctx.refusals is not None and not self.options.is_planned

    def graphs(self, package: str, ctx: Context) -> dict[str, PackageGraph]:
        """The package in each catalog of `catalog_src` that has it and can be reached, by source."""
        graphs = {}
        for source in (each for each in self.options.catalog_src if not (is_image(each) and self.is_status(ctx))):
            with ignoring(Reason.REGISTRY_UNREADABLE):
                if graph := self.read(source, [package], ctx).package(package):
                    graphs[source] = graph
        return graphs

    @property
    def unread(self) -> list[str]:
        """Why `graphs` has passed over some of `catalog_src`."""
        found = (self._read.get((source, False)) for source in self.options.catalog_src)
        return [each.message for each in found if isinstance(each, BringupError)]

    def catalog_sources(self, ctx: Context, *namespaces: str) -> list[ServedCatalog]:
        """What OLM v0 offers in these namespaces. In a real run, earlier items may have changed that."""
        if not self.options.is_planned:
            return catalog_sources(ctx, *namespaces)
        key = (catalog_sources, frozenset(namespaces), len(ctx.outcome.task_changes))
        return ctx.cached(key, lambda: catalog_sources(ctx, *namespaces))

    def cluster_catalogs(self, ctx: Context) -> list[ServedCatalog]:
        """What OLM v1 offers. Only for previews, which come after all of a plan's changes."""
        return ctx.cached(cluster_catalogs, lambda: cluster_catalogs(ctx))

    def graph_in(self, catalog: ServedCatalog, package: str, ctx: Context) -> PackageGraph | None:
        """None if the catalog lacks the package. Raises if it cannot be read."""
        if CLUSTER_CATALOG.matches(catalog.obj) and is_serving(catalog.obj) and not catalog.is_coming:
            with contextlib.suppress(UnreadableCatalogError):
                return read_catalog(ctx, catalog.obj, [package]).package(package)
        return self.read(self.source_of(catalog, ctx), [package], ctx).package(package)

    def source_of(self, catalog: ServedCatalog, ctx: Context) -> str:
        """Its image at the digest that the cluster serves. Raises if it has none, or that cannot be read."""
        if not catalog.image:
            raise BringupError(
                Reason.CATALOG_UNAVAILABLE, f"{catalog.ref} has no image to read. Give its content in `catalog_src`."
            )
        digest = ctx.cached((served_digest, catalog.ref, catalog.image), lambda: served_digest(catalog, ctx))
        source = SCHEME + (catalog.at(digest) if digest else catalog.image)
        try:
            self.read(source, (), ctx)
        except BringupError as error:
            # An ImageTagMirrorSet leads to a mirror only by the tag.
            if error.reason is Reason.REGISTRY_UNREADABLE and digest and self._is_at(catalog.image, digest, ctx):
                return SCHEME + catalog.image
            raise BringupError(error.reason, f"The image of {catalog.ref} was not read. {error.message}") from None
        return source

    def _is_at(self, image: str, digest: str, ctx: Context) -> bool:
        with ignoring(Reason.REGISTRY_UNREADABLE):
            return self.images(ctx).digest(image) == digest
        return False

    def read(self, source: str, packages: Collection[str] | None, ctx: Context) -> FileCatalog:
        """With None, all packages, but without their manifests and CSV metadata."""
        key = (source, packages is None)
        with ctx.deadline.holding(ctx.cache.setdefault((PlanInputs, *key), threading.Lock()), source):
            known = self._read.get(key)
            if known is None or (isinstance(known, FileCatalog) and not set(packages or ()) <= set(known.wanted or ())):
                self._packages.update(packages or ())
                known = self._read[key] = self._load(source, None if packages is None else set(self._packages), ctx)
        if isinstance(known, BringupError):
            raise known
        return known

    def _load(self, source: str, wanted: Collection[str] | None, ctx: Context) -> FileCatalog | BringupError:
        if all(source != each for each, _is_whole in list(self._read)):
            ctx.say(f"Reading the catalog {source}.")
        try:
            images = self.images(ctx) if is_image(source) else None
            return read_catalogs([source], wanted, with_manifests=wanted is not None, images=images)[0][1]
        except BringupError as error:
            if ctx.deadline.left <= 0:  # Another item may have more time.
                raise
            return error

    def bundle(self, image: str, ctx: Context) -> BundleImage:
        """The digest and the manifests of a bundle's image. Raises if it cannot be read."""
        return ctx.cached((read_bundle, image), lambda: read_bundle(image, self.images(ctx)))


def read_inputs(items: Sequence[OperatorItem], options: PlanOptions, ctx: Context) -> PlanInputs:
    """A mistake in `catalog_src` fails the task here. A run leaves images until an operator has to change."""
    wanted = {item.options.name for item in items if item.options.state != "absent"}
    if options.is_planned:
        declared = (each.obj for item in ctx.stack_items if isinstance(item, SourceOptions) for each in item.manifests)
        wanted.update(package_in(obj) for obj in declared if SUBSCRIPTION.matches(obj))
        with ctx.snapshot() as snapshot:
            wanted.update(map(package_in, snapshot.find_if_allowed(SUBSCRIPTION) or []))
            wanted.update(map(package_of, snapshot.find_if_allowed(CLUSTER_EXTENSION) or []))
    inputs, problems = PlanInputs(options, wanted), Problems()
    for source in options.catalog_src:
        if options.is_planned or (wanted and not is_image(source)):
            with problems.catch(), ignoring(Reason.REGISTRY_UNREADABLE):
                inputs.read(source, (), ctx)
    for source in options.next_catalog_src if options.is_planned and options.next_openshift else ():
        with problems.catch("In `next_catalog_src`: "), ignoring(Reason.REGISTRY_UNREADABLE):
            inputs.read(source, (), ctx)
    problems.raise_any()
    for cause in inputs.unread:
        ctx.warn_unverified(Code.DETAIL, f"A catalog in `catalog_src` was not read. {cause}")
    return inputs


def plan_inputs(ctx: Context) -> PlanInputs:
    """The stack's. A task outside a stack has no catalog to read."""
    return ctx.cached(PlanInputs, lambda: PlanInputs(PlanOptions()))
