"""Rewrites a CRD's objects in its new storage version. Each step can be repeated after a kill."""

from __future__ import annotations

from .._base.errors import BringupError, Reason
from .._base.objects import Kind, Object, Ref, merged, name_of
from .._base.snapshot import ClusterSnapshot, Query
from .._base.text import counted
from .._core.applying.crd_names import kind_at, storage_version
from .._core.context import Context
from .._core.edit import edit
from .._core.readiness.status import Status, StatusHistory, ready, waiting
from .._core.waiting.wait import wait
from .._core.webhooks import retry_while_webhook_down
from .._kube.responses import ApiError
from . import storage

# Other API servers of the cluster learn of the change a little later than the one that answers us.
STEADY_SECONDS = 2


def migrate(ctx: Context, desired: Object) -> int:
    """Rewrite the objects and return their number. The CRD from `storage.during_migration` must have been applied."""
    version = storage_version(desired)
    kind = kind_at(desired, version)
    _await_new_storage(ctx, kind, storage.marker_column(desired))
    written = _rewrite(ctx, kind, {})
    # A write that began before the switch may have landed, in the old version, after we passed its object.
    ctx.cluster.forget()  # A first pass that found no object has written nothing.
    written = _rewrite(ctx, kind, written)

    def with_one_stored_version(live: Object) -> Object:
        if storage_version(live) != version:
            message = (
                f"Someone changed the storage version of CRD {name_of(live)} during the migration. Run the task again."
            )
            raise BringupError(Reason.STORED_VERSION_IN_USE, message)
        return dict(merged(live, {"status": {"storedVersions": [version]}}))

    edit(ctx, Ref.of(desired), with_one_stored_version, status=True)
    ctx.say(f"{counted(len(written), 'object')} of {name_of(desired)} are stored as {version}.")
    return len(written)


def _await_new_storage(ctx: Context, kind: Kind, marker: str) -> None:
    def evaluate(_snapshot: ClusterSnapshot, _history: StatusHistory) -> list[Status]:
        if ctx.cluster.resource(kind) and marker in retry_while_webhook_down(ctx, lambda: ctx.cluster.columns(kind)):
            return [ready(kind, f"The server stores {kind.kind} as {kind.api_version}.", STEADY_SECONDS)]
        return [waiting(kind, f"The server does not store {kind.kind} as {kind.api_version} yet.")]

    wait(ctx, evaluate)


def _rewrite(ctx: Context, kind: Kind, done: dict[str, str]) -> dict[str, str]:
    """An empty patch changes nothing that a concurrent writer could lose. Returns each object's version, by UID."""
    written: dict[str, str] = {}

    def rewrite(obj: Object) -> None:
        try:
            if done.get(obj["metadata"]["uid"]) != obj["metadata"]["resourceVersion"]:
                obj = retry_while_webhook_down(ctx, lambda: ctx.cluster.patch(Ref.of(obj), {}, strict=False))
        except ApiError as error:
            if not error.is_absent:
                raise
        else:
            written[obj["metadata"]["uid"]] = obj["metadata"]["resourceVersion"]

    for page in ctx.cluster.pages(Query(kind), metadata_only=True):
        ctx.each(rewrite, page["items"])
        if not done:
            ctx.say(f"Rewrote {counted(len(written), kind.kind + ' object')} so far.")
    return written
