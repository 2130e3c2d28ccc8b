"""What the garbage collector would delete along with an object."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from ..._base.errors import BringupError, Reason
from ..._base.kinds import POD
from ..._base.managed_fields import holders_of
from ..._base.objects import Kind, Object, namespace_of, owners_of
from ..._base.ownership import EDITOR, MANAGER
from ..._base.snapshot import Query
from ..context import Context
from ..rules.adoption import APPLIERS, CREATORS

DEEPEST = 4


class Dependent(NamedTuple):
    obj: Object
    owner: Object  # The object to be deleted, which may own it through others.
    reference: Object  # Its own owner reference that leads there.

    @property
    def can_be_released(self) -> bool:
        """A controller would put its reference back, and the garbage collector could still take the object."""
        field = ("f:metadata", "f:ownerReferences", f'k:{{"uid":"{self.reference["uid"]}"}}')
        managers = [entry["manager"] for entry in holders_of(self.obj, *field)]
        return all(name in (MANAGER, EDITOR, *APPLIERS, *CREATORS) or name.startswith("kubectl") for name in managers)


def dependents_of(
    ctx: Context, owners: Sequence[Object], kinds: Collection[Kind]
) -> tuple[list[Dependent], list[Kind]]:
    """The objects of these kinds that depend on `owners`, and the kinds that this user may not list."""
    by_uid = {owner["metadata"]["uid"]: owner for owner in owners}
    namespaces = set(map(namespace_of, owners))
    unreadable = []

    def search(kind: Kind) -> list[Dependent]:
        try:
            candidates = list(_candidates(ctx, kind, namespaces))
        except BringupError as error:
            if error.reason is not Reason.FORBIDDEN:
                raise
            unreadable.append(kind)
            return []
        return [
            Dependent(obj, owner, reference)
            for obj in candidates
            for reference in owners_of(obj)
            if (owner := _root(ctx, reference, namespace_of(obj), by_uid, DEEPEST))
        ]

    return [each for found in ctx.each(search, kinds) for each in found], unreadable


def _candidates(ctx: Context, kind: Kind, namespaces: set[str]) -> Iterator[Object]:
    """An object can be owned from its own namespace, or by a cluster-scoped object."""
    resource = ctx.cluster.resource(kind)
    if resource is None or not (resource.namespaced or "" in namespaces):
        return
    for namespace in [""] if "" in namespaces else sorted(namespaces):
        yield from filter(owners_of, ctx.cluster.each(Query(kind, namespace), metadata_only=True))


def _root(ctx: Context, reference: Object, namespace: str, by_uid: dict[str, Object], depth: int) -> Object | None:
    if reference["uid"] in by_uid:
        return by_uid[reference["uid"]]
    kind = Kind(reference["apiVersion"], reference["kind"])
    if kind == POD or not depth:  # A pod's own claim is an ephemeral volume, which is meant to go with it.
        return None
    owner = ctx.cluster.get(kind.ref(reference["name"], namespace), metadata_only=True)
    roots = (_root(ctx, above, namespace, by_uid, depth - 1) for above in owners_of(owner or {}))
    return next(filter(None, roots), None)
