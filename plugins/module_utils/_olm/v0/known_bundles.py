"""The package server describes only the head of a channel. A stack may be able to read the catalog itself."""

from __future__ import annotations

from ..._base.objects import Object
from ..._core.context import Context
from ..catalogs.file_catalog import CatalogBundle
from ..options import OperatorOptions
from .namespace_state import NamespaceState


class KnownBundles:
    """What a task outside a stack knows, which is nothing. A stack puts a subclass into the context's cache."""

    def entry(
        self, csv: str, options: OperatorOptions, existing: Object | None, observed: NamespaceState, ctx: Context
    ) -> CatalogBundle | None:
        """A bundle in the catalog that the operator is to come from. `existing` is its Subscription."""
        return None

    def with_manifests(
        self, csv: str, options: OperatorOptions, existing: Object | None, observed: NamespaceState, ctx: Context
    ) -> tuple[CatalogBundle, list[Object]] | None:
        """The same with all of its manifests, from the catalog or the bundle's image."""
        return None


def known_bundles(ctx: Context) -> KnownBundles:
    return ctx.cached(KnownBundles, KnownBundles)
