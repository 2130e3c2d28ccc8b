"""What the garbage collector would delete along with an object."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import NamedTuple

from ..._base.errors import BringupError, Reason
from ..._base.kinds import POD
from ..._base.managed_fields import holders_of
from ..._base.objects import Kind, Object, Ref, namespace_of, owners_of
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
    ctx: Context, owners: Sequence[Object], kinds: Collection[Kind], staying: Sequence[Object]
) -> tuple[list[Dependent], set[Kind]]:
    """What depends on `owners`, among `staying` and all objects of `kinds`, and the kinds for which that is unknown."""
    roots: dict[str, Object | None] = {obj["metadata"]["uid"]: None for obj in staying}
    roots.update((owner["metadata"]["uid"], owner) for owner in owners)
    namespaces = set(map(namespace_of, owners))
    unreadable: set[Kind] = set()

    @contextmanager
    def reading(kind: Kind) -> Iterator[None]:
        try:
            yield
        except BringupError as error:
            if error.reason not in (Reason.FORBIDDEN, Reason.WEBHOOK_UNREACHABLE):
                raise
            unreadable.add(kind)

    @functools.cache
    def owners_above(ref: Ref) -> list[Object]:
        return owners_of(ctx.cluster.get(ref, metadata_only=True) or {})

    def listed(kind: Kind) -> list[Object]:
        with reading(kind):
            return list(_candidates(ctx, kind, namespaces))
        return []

    def links(obj: Object) -> list[Dependent]:
        found = []
        for reference in owners_of(obj):
            with reading(Ref.of(obj).type):
                if owner := _root(reference, namespace_of(obj), roots, owners_above):
                    found.append(Dependent(obj, owner, reference))
        return found

    candidates = {obj["metadata"]["uid"]: obj for obj in chain(*ctx.each(listed, kinds), staying)}
    return list(chain(*ctx.each(links, candidates.values()))), unreadable


def _candidates(ctx: Context, kind: Kind, namespaces: set[str]) -> Iterator[Object]:
    """An object can be owned from its own namespace, or by a cluster-scoped object."""
    resource = ctx.cluster.resource(kind)
    if resource is None or not (resource.namespaced or "" in namespaces):
        return
    for namespace in [""] if "" in namespaces else sorted(namespaces):
        yield from filter(owners_of, ctx.cluster.each(Query(kind, namespace), metadata_only=True))


def _root(
    reference: Object,
    namespace: str,
    roots: Mapping[str, Object | None],
    owners_above: Callable[[Ref], list[Object]],
    depth: int = DEEPEST,
) -> Object | None:
    """The object to be deleted that the reference leads to. In `roots`, None stands for an object that stays."""
    if reference["uid"] in roots:
        return roots[reference["uid"]]
    kind = Kind(reference["apiVersion"], reference["kind"])
    if kind == POD or not depth:  # A pod's own claim is an ephemeral volume, which is meant to go with it.
        return None
    above = owners_above(kind.ref(reference["name"], namespace))
    return next(filter(None, (_root(each, namespace, roots, owners_above, depth - 1) for each in above)), None)
