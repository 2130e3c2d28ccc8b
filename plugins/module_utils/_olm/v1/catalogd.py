"""Reads a ClusterCatalog's content from catalogd, through the API server's service proxy."""

from __future__ import annotations

import json
import re
import threading
from collections import Counter
from collections.abc import Collection
from urllib.parse import quote

from ..._base.errors import BringupError, Reason
from ..._base.objects import Object, Ref, dig, name_of
from ..._core.context import Context
from ..._kube.responses import ApiError
from ..catalogs.file_catalog import FileCatalog
from ..options import OperatorOptions

SERVICE, DEFAULT_NAMESPACE = "https:catalogd-service:443", "olmv1-system"
SERVICE_HOST = re.compile(r"//catalogd-service\.([a-z0-9-]+)\.svc")
UNREADABLE = (Reason.FORBIDDEN, Reason.NOT_FOUND, Reason.SERVER_ERROR, Reason.REJECTED, Reason.CATALOG_UNAVAILABLE)
# Only catalogd's leader has the content. Its other pods answer 404, and the service proxy picks a pod at random.
ATTEMPTS_AFTER_404, ATTEMPTS_AFTER_FAULT, PAUSE_SECONDS = 30, 3, 0.2


class UnreadableCatalogError(BringupError):
    """The task can go on without the catalog, and says what it could not check."""


def read_catalog(ctx: Context, catalog: Object, packages: Collection[str]) -> FileCatalog:
    """These packages and those of the stack's other items. A task reads each catalog image once."""
    key = (read_catalog, name_of(catalog), dig(catalog, "status", "resolvedSource", "image", "ref"))
    with ctx.deadline.holding(ctx.cache.setdefault((*key, "lock"), threading.Lock()), str(Ref.of(catalog))):
        known = ctx.cache.get(key)
        if known is None or (isinstance(known, FileCatalog) and not set(packages) <= set(known.wanted or ())):
            wanted = {*packages, *(item.name for item in ctx.stack_items if isinstance(item, OperatorOptions))}
            known = ctx.cache[key] = _download(ctx, catalog, wanted)
    if isinstance(known, BringupError):
        raise known
    return known


def _download(ctx: Context, catalog: Object, wanted: Collection[str]) -> FileCatalog | UnreadableCatalogError:
    host = SERVICE_HOST.search(dig(catalog, "status", "urls", "base", default=""))
    namespace = host[1] if host else DEFAULT_NAMESPACE
    path = f"/api/v1/namespaces/{namespace}/services/{SERVICE}/proxy/catalogs/{quote(name_of(catalog))}/api/v1/all"
    ctx.progress.set_heartbeat(ctx.label, f"Reading the packages of {Ref.of(catalog)}.")
    attempts: Counter[Reason] = Counter()
    while True:
        try:
            return _download_once(ctx, path, Ref.of(catalog), wanted)
        except BringupError as error:
            if error.reason not in UNREADABLE:
                raise
            attempts[error.reason] += 1
            if attempts[error.reason] >= _most_attempts(error) or ctx.deadline.left <= PAUSE_SECONDS:
                return UnreadableCatalogError(error.reason, error.message)
        ctx.cluster.pause(PAUSE_SECONDS)


def _download_once(ctx: Context, path: str, catalog: Ref, wanted: Collection[str]) -> FileCatalog:
    content = FileCatalog(wanted)
    try:
        ctx.cluster.download(path, f"read {catalog} from catalogd", lambda line: content.add(json.loads(line)))
    except ValueError:
        message = f"catalogd's copy of {catalog} arrived damaged or cut off."
        raise BringupError(Reason.CATALOG_UNAVAILABLE, message) from None
    return content


def _most_attempts(error: BringupError) -> int:
    if isinstance(error, ApiError) and error.code == 404 and not error.is_absent:  # Or there is no such Service.
        return ATTEMPTS_AFTER_404
    return ATTEMPTS_AFTER_FAULT if error.reason in (Reason.SERVER_ERROR, Reason.CATALOG_UNAVAILABLE) else 1
