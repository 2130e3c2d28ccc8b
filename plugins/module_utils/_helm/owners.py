"""Which release a live object belongs to. Helm's annotations alone do not tell, since they outlast the release."""

from __future__ import annotations

from dataclasses import replace

from .._base.errors import BringupError, Reason
from .._base.objects import Object, Ref
from .._core.context import Context
from .release import Release
from .rendering import settled
from .rules import manifests


def stored_objects(ctx: Context, release: Release) -> list[Object]:
    return settled(ctx, release.options, [obj for revision in release.history.revisions for obj in revision.objects])


def is_in_manifest(ctx: Context, release: Release, live: Object) -> bool:
    """`helm uninstall --keep-history` leaves a manifest, which no longer counts."""
    latest = release.history.latest
    if latest is None or latest.status == "uninstalled":
        return False
    ref = Ref.of(live)
    stored = [obj for revision in release.history.revisions for obj in revision.objects if Ref.of(obj).name == ref.name]
    return ref.identity in manifests.by_identity(settled(ctx, release.options, stored))


def other_owner(ctx: Context, release: Release, live: Object) -> str:
    """The other release that has the object, as namespace/name. Empty if none does.

    One that has dropped the object no longer has it. That takes its inventory as proof, since a release whose
    Secrets we do not find may be stored elsewhere.
    """
    owner = manifests.release_of(live)
    if owner in ("", release.key):
        return ""
    namespace, _slash, name = owner.partition("/")
    if not namespace:
        return owner
    try:
        other = Release(ctx, replace(release.options, name=name, namespace=namespace))
        was_kept = Ref.of(live).identity in {ref.identity for ref in other.inventory.refs}
        return "" if was_kept and not is_in_manifest(ctx, other, live) else owner
    except BringupError as error:
        if error.reason not in (Reason.FORBIDDEN, Reason.INVALID_INVENTORY, Reason.RELEASE_FAILED):
            raise
        return owner
