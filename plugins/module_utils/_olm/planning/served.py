"""The catalogs that a cluster has, or gets from earlier items of a plan, and the image that each serves."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple

from ..._base.kinds import CATALOG, CLUSTER_CATALOG
from ..._base.objects import Kind, Object, Ref, dig, has_condition
from ..._core.check_mode import unseen_changes
from ..._core.context import Context
from ..._images import references
from ..v0.diagnosis.catalog_status import GLOBAL_NAMESPACES, serving_pods, visible_catalogs

# An `imageID` without a repository is the digest of the image's config, which no registry finds an image by.
DIGEST = re.compile(r"@(sha256:[0-9a-f]{64})$")


class ServedCatalog(NamedTuple):
    obj: Object  # The CatalogSource or ClusterCatalog.
    is_coming: bool = False  # The plan adds it or gives it another image, so the cluster does not serve that yet.

    @property
    def ref(self) -> Ref:
        return Ref.of(self.obj)

    @property
    def image(self) -> str:
        """As the catalog names it, with its tag. Empty for a CatalogSource that has none."""
        return _image_of(self.obj)

    @property
    def priority(self) -> int:
        return int(dig(self.obj, "spec", "priority", default=0))

    def at(self, digest: str) -> str:
        return f"{references.parse(self.image).repository}@{digest}"


def _image_of(catalog: Object | None) -> str:
    return str(dig(catalog, "spec", "image") or dig(catalog, "spec", "source", "image", "ref", default=""))


def catalog_sources(ctx: Context, *namespaces: str) -> list[ServedCatalog]:
    """Those of these namespaces and the global ones, as far as this user may list them."""
    with ctx.snapshot() as snapshot:
        live = visible_catalogs(snapshot, *namespaces) or []
    visible = (*namespaces, *GLOBAL_NAMESPACES)
    return [each for each in _with_changes(live, CATALOG, ctx) if each.ref.namespace in visible]


def cluster_catalogs(ctx: Context) -> list[ServedCatalog]:
    with ctx.snapshot() as snapshot:
        return _with_changes(snapshot.find_if_allowed(CLUSTER_CATALOG) or [], CLUSTER_CATALOG, ctx)


def _with_changes(live: Iterable[Object], kind: Kind, ctx: Context) -> list[ServedCatalog]:
    catalogs = {Ref.of(obj): ServedCatalog(obj) for obj in live}
    for change in unseen_changes(ctx, kind):
        catalogs.pop(change.ref, None)
        if change.after:
            catalogs[change.ref] = ServedCatalog(change.after, _image_of(change.before) != _image_of(change.after))
    return list(catalogs.values())


def served_digest(catalog: ServedCatalog, ctx: Context) -> str:
    """The tag may have moved since the cluster pulled it. Empty if the cluster does not show the digest."""
    if catalog.is_coming:
        return ""
    if CLUSTER_CATALOG.matches(catalog.obj):
        pulled = [dig(catalog.obj, "status", "resolvedSource", "image", "ref", default="")]
    else:
        with ctx.snapshot() as snapshot:
            pods = serving_pods(catalog.obj, snapshot) or []
        pulled = [image_id(pod, catalog.image) for pod in pods if has_condition(pod, "Ready")]
    return next((found[1] for found in map(DIGEST.search, pulled) if found), "")


def image_id(pod: Object, image: str) -> str:
    """With `extractContent`, the catalog's image is that of an init container."""
    for containers, statuses in (("containers", "containerStatuses"), ("initContainers", "initContainerStatuses")):
        names = {each["name"] for each in pod["spec"].get(containers, []) if each["image"] == image}
        for status in dig(pod, "status", statuses, default=[]):
            if status["name"] in names:
                return str(status.get("imageID", ""))
    return ""
