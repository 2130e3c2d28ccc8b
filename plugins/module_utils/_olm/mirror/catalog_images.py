"""Without `bringup_catalog_src`: reads the catalogs that the variables declare, and those that the cluster serves."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ..._base.errors import BringupError, Problems, Reason, ignoring
from ..._base.kinds import CLUSTER_CATALOG
from ..._core.context import Context
from ..._core.tasks import PlanOptions
from ..._images.images import Images
from ..._images.references import SCHEME
from ..catalogs.catalog_files import read_catalogs
from ..options import V1, OperatorOptions
from ..planning.inputs import PlanInputs
from ..planning.served import ServedCatalog, catalog_sources, cluster_catalogs
from .catalogs import MirroredCatalog


def served_catalogs(operators: Sequence[OperatorOptions], ctx: Context) -> dict[str, ServedCatalog]:
    """By name, those with an image that these operators can come from."""
    namespaces = {name for each in operators for name in (each.namespace, each.source_namespace) if name}
    found = [each for each in (*catalog_sources(ctx, *sorted(namespaces)), *cluster_catalogs(ctx)) if each.image]
    # A cluster with both OLMs has most catalogs twice, and an operator that names none would be in both.
    has_v0 = any(not CLUSTER_CATALOG.matches(each.obj) for each in found)
    uses_v1 = {each.olm_api == V1 or not has_v0 for each in operators}
    named = {each.source for each in operators}
    fitting = [each for each in found if CLUSTER_CATALOG.matches(each.obj) in uses_v1]
    return {each.ref.name: each for each in (*(each for each in found if each.ref.name in named), *fitting[::-1])}


class CatalogImages:
    def __init__(self, images: Images, ctx: Context | None, served: Mapping[str, ServedCatalog]) -> None:
        """`images` reads what oc-mirror will read, so it follows none of the cluster's mirror sets."""
        self.images, self._ctx, self._served = images, ctx, served
        self._inputs = PlanInputs(PlanOptions(registry=images.session.options))
        self.warnings: list[str] = []

    def read(
        self, operators: Sequence[OperatorOptions], declared: Mapping[str, str], upstream: Mapping[str, str]
    ) -> list[MirroredCatalog]:
        """`declared` has the image of each catalog in the variables, which is empty for one that they remove."""
        known = {**declared, **upstream}
        named = {operator.source for operator in operators}
        for name, catalog in self._served.items():
            if name not in known and (name in named or catalog.image not in known.values()):
                known[name] = catalog.image
        found, problems, unread = [], Problems(), Problems()
        for name, image in known.items():
            try:
                found += [self._catalog(name, image, is_upstream=name in upstream)] if image else []
            except BringupError as error:
                (problems if name in named else unread).add(error, f"The catalog {name} was not read. ")
        if any(all(operator.name not in each.content.names for each in found) for operator in operators):
            problems.add_all(unread.errors)
        problems.raise_any()
        self.warnings += [f"{error.message} The list lacks what would come from it." for error in unread.errors]
        return found

    def _catalog(self, name: str, image: str, *, is_upstream: bool) -> MirroredCatalog:
        served = self._served.get(name)
        if is_upstream or not (self._ctx and served and served.image == image):
            self.images.deadline.say(f"Reading the catalog {SCHEME}{image}.")
            content = read_catalogs([SCHEME + image], None, with_manifests=False, images=self.images)[0][1]
            return MirroredCatalog(name, image, content)
        source = self._inputs.source_of(served, self._ctx)
        with ignoring(Reason.REGISTRY_UNREADABLE):
            if self.images.digest(image) != self._inputs.images(self._ctx).digest(source):
                self.warnings.append(
                    f"The list follows the catalog {name} as the cluster serves it, but {image} has moved on. To "
                    f"follow what oc-mirror will copy, set `bringup_mirror_catalogs: {{{name}: {image}}}`."
                )
        return MirroredCatalog(name, image, self._inputs.read(source, None, self._ctx))
