"""Finds an operator's package in the catalogs of the next OpenShift."""

from __future__ import annotations

import re

from ..._base.errors import BringupError, Reason
from ..._base.findings import Code
from ..._base.text import listing
from ..._core.context import Context
from ..._core.preview import Preview
from ..._images.references import SCHEME, is_image
from .compatibility import add_openshift_notes
from .contents import RouteContents
from .inputs import PlanInputs
from .next_release import Crossing, NextCatalog, add_crossing, image_for


def describe_crossing(preview: Preview, route: RouteContents, inputs: PlanInputs, ctx: Context) -> None:
    openshift, kubernetes, catalog = inputs.options.next_openshift, ctx.kubernetes_version(), None
    add_openshift_notes(preview, route, openshift, kubernetes)
    if route.final is None:
        return
    try:
        catalog = _next_catalog(route, inputs, ctx) if route.has_subscription else None
    except BringupError as error:
        if error.reason is Reason.INTERRUPTED:
            raise
        text = f"What the catalog of OpenShift {openshift} has of {route.package} is unknown. {error.message}"
        # No upgrade of OpenShift changes a catalog that is served from an address.
        stays = route.catalog and not route.catalog.image and not inputs.options.next_catalog_src
        preview.not_checked(Code.DETAIL if stays else Code.NEXT_OPENSHIFT, text)
    add_crossing(preview, Crossing(route, route.final, openshift, catalog, kubernetes))


def _next_catalog(route: RouteContents, inputs: PlanInputs, ctx: Context) -> NextCatalog:
    if route.names_channel and not any(route.channels):
        raise BringupError(Reason.CATALOG_UNAVAILABLE, "The channel that it follows could not be found.")
    sources = _sources(route, inputs)
    graphs = {source: inputs.read(source, [route.package], ctx).package(route.package) for source in sources}
    having = {source: graph for source, graph in graphs.items() if graph}
    if not having:
        return NextCatalog(listing(sources), None)
    source, graph = next(iter(having.items()))
    if any(other.channels != graph.channels for other in having.values()):
        raise BringupError(Reason.AMBIGUOUS_PACKAGE, f"{listing(having)} each have a different one.")
    return NextCatalog(source, graph)


def _sources(route: RouteContents, inputs: PlanInputs) -> list[str]:
    """A Subscription keeps its catalog, so an image of the same name is the only one that counts."""
    image = route.catalog.image if route.catalog else ""
    image = image or (route.source.removeprefix(SCHEME) if is_image(route.source) else "")
    if given := list(inputs.options.next_catalog_src):
        return [each for each in given if image and is_image(each) and _name(each) == _name(image)] or given
    if following := image_for(image, inputs.options.next_openshift):
        return [SCHEME + following]
    problem = f"{route.catalog.ref} has no image." if route.catalog else "Its present catalog is unknown."
    problem = f"The tag of {image} names no release." if image else problem
    advice = "Give the next catalogs in `next_catalog_src`, with any that stays as it is."
    raise BringupError(Reason.CATALOG_UNAVAILABLE, f"{problem} {advice}")


def _name(image: str) -> str:
    return re.split("[:@]", image.rpartition("/")[2])[0]
