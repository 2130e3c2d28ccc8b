"""Protects what a release has from every other removal."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence

from .._base.errors import BringupError, Reason
from .._base.helm_metadata import release_of
from .._base.kinds import CONFIG_MAP, CRD, NAMESPACE
from .._base.objects import Object, Ref, labels_of, name_of, namespace_of, owners_of
from .._base.ownership import created_by_us
from .._base.snapshot import Query
from .._core.applying.apply import with_namespace
from .._core.context import Context
from .._core.deleting.protection import Claim
from .._core.hooks import ClaimSource, Hooks
from .stored.inventory import ReleaseInventory
from .stored.owners import given_up_by
from .stored.provenance import RELEASE_SECRETS, running_revisions
from .stored.releases import Revision, secrets_of


def release_claims(ctx: Context, objects: Sequence[Object], leaving: Collection[Ref]) -> Iterator[Claim]:
    """By our inventories, and by Helm's own records: a release that only Helm has changed has no current inventory."""
    stored = ctx.cluster.each(Query(CONFIG_MAP, selector=ReleaseInventory.kind.label))
    inventories = {f"{namespace_of(each)}/{labels_of(each)[ReleaseInventory.kind.label]}": each for each in stored}
    running = _running(ctx)
    is_at_stake = _at_stake(objects)
    for release, each in inventories.items():
        # An inventory outlasts a removal that keeps something.
        if Ref.of(each) in leaving or (running is not None and release not in running):
            continue
        try:
            refs = ReleaseInventory.of(each).refs
        except BringupError:
            if running is None and not _may_run(ctx, release):
                continue
            raise
        # To ask about one release takes a request, so one that has none of the objects is taken to be there.
        if running is not None or not any(map(is_at_stake, refs)) or _may_run(ctx, release):
            given_up = given_up_by(ctx, release)
            yield from (_claim(ref, release) for ref in refs if ref.identity not in given_up)
    if running is None:  # A removal does not take the right to read every Secret, so go by Helm's annotations.
        for obj in (obj for obj in objects if release_of(obj) and not created_by_us(obj) and not owners_of(obj)):
            if _inventory_of(release_of(obj)) not in leaving and _may_run(ctx, release_of(obj)):
                yield _claim(Ref.of(obj), release_of(obj))
        return
    # To read every release would be slow. Only a CRD is often shared across namespaces, and inventories list those.
    named, namespaces = set(map(release_of, objects)), set(map(namespace_of, objects))
    has_crds = any(map(CRD.matches, objects))
    near = [
        secret
        for release, secret in running.items()
        if release in named or namespace_of(secret) in namespaces or (has_crds and release not in inventories)
        if _inventory_of(release) not in leaving
    ]
    for claims in ctx.each(lambda secret: _claims_in(ctx, secret), near):
        yield from claims
    for release in named - {"", *running}:
        if _is_in_config_maps(ctx, release):
            yield from (_claim(Ref.of(obj), release) for obj in objects if release_of(obj) == release)


def _at_stake(objects: Sequence[Object]) -> Callable[[Ref], bool]:
    """Tells whether a reference may be to one of the objects, or to something in one. Without objects, any may."""
    if not objects or any(map(CRD.matches, objects)):
        return lambda ref: True
    names = {(ref.kind, ref.name, namespace) for ref in map(Ref.of, objects) for namespace in (ref.namespace, "")}
    namespaces = {name_of(obj) for obj in objects if NAMESPACE.matches(obj)}
    return lambda ref: (ref.kind, ref.name, ref.namespace) in names or ref.namespace in namespaces


def _is_in_its_release(ctx: Context, obj: Object) -> bool:
    """Helm's annotations outlast both the release and the revision that had the object."""
    namespace, _slash, name = release_of(obj).partition("/")
    for secret in running_revisions(ctx.cluster.each(secrets_of(name, namespace), metadata_only=True)):
        return any(claim.ref.identity == Ref.of(obj).identity for claim in _claims_in(ctx, secret))
    return _is_in_config_maps(ctx, release_of(obj))


def _is_in_config_maps(ctx: Context, release: str) -> bool:
    """We do not read such a release, so it has all that its annotations name."""
    namespace, _slash, name = release.partition("/")
    query = secrets_of(name, namespace)._replace(kind=CONFIG_MAP)
    return bool(running_revisions(ctx.cluster.each(query, metadata_only=True)))


def _running(ctx: Context) -> dict[str, Object] | None:
    """The metadata of each release's Secret, by namespace/name. None if this user may not list them."""
    try:
        return {_key(each): each for each in running_revisions(ctx.cluster.each(RELEASE_SECRETS, metadata_only=True))}
    except BringupError as error:
        if error.reason is not Reason.FORBIDDEN:
            raise
        return None


def _may_run(ctx: Context, release: str) -> bool:
    """A user who may not look takes the release to be there."""
    namespace, _slash, name = release.partition("/")
    try:
        return any(ctx.cluster.each(secrets_of(name, namespace), metadata_only=True))
    except BringupError as error:
        if error.reason is not Reason.FORBIDDEN:
            raise
        return True


def _key(secret: Object) -> str:
    return f"{namespace_of(secret)}/{labels_of(secret)['name']}"


def _inventory_of(release: str) -> Ref:
    namespace, _slash, name = release.partition("/")
    return ReleaseInventory.ref_for(name, namespace)


def _claim(ref: Ref, release: str) -> Claim:
    return Claim(ref, f"the Helm release {release} has it too")


def _claims_in(ctx: Context, metadata: Object) -> list[Claim]:
    """Less what the release gives up in this task."""
    key = (_claims_in, metadata["metadata"]["uid"], metadata["metadata"]["resourceVersion"])
    if key not in ctx.cache:
        secret = ctx.cluster.get(Ref.of(metadata))
        revision = Revision(secret) if secret else None
        try:
            objects = [*revision.objects, *revision.crds] if revision else []
        except BringupError:
            objects = []  # Helm cannot read that release either.
        ctx.cache[key] = [Ref.of(with_namespace(ctx, obj, namespace_of(metadata))) for obj in objects]
    given_up = given_up_by(ctx, _key(metadata))
    return [_claim(ref, _key(metadata)) for ref in ctx.cache[key] if ref.identity not in given_up]


HELM_HOOKS = Hooks(
    claim_sources=[ClaimSource(release_claims, unreadable=(Reason.FORBIDDEN, Reason.INVALID_INVENTORY))],
    release_objects=[_is_in_its_release],
)
