"""What the garbage collector would delete along with an object."""

from __future__ import annotations

import functools
import threading
import time
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import NamedTuple, TypeVar

from ..._base.errors import BringupError, Reason, ignoring
from ..._base.kinds import CRD, PACKAGE, POD, PROJECT
from ..._base.managed_fields import holders_of
from ..._base.objects import Kind, Object, Ref, name_of, namespace_of, owners_of
from ..._base.ownership import EDITOR, MANAGER
from ..._base.snapshot import Query
from ..._kube.cluster import PAGE_SIZE
from ..._kube.responses import ApiError
from ..applying.adoption import APPLIERS, CREATORS
from ..applying.ordering import is_custom
from ..context import Context

DEEPEST = 8
RECENT_SECONDS = 5  # One removal asks several times in a row, and each time takes a list of every custom kind.
T = TypeVar("T")


class Dependent(NamedTuple):
    obj: Object
    owner: Object  # The object to be deleted, which may own it through others.
    reference: Object  # Its own owner reference that leads there.
    through: tuple[str, ...] = ()  # The UIDs of the objects in between.

    @property
    def can_be_released(self) -> bool:
        """A controller would put its reference back, and the garbage collector could still take the object."""
        field = ("f:metadata", "f:ownerReferences", f'k:{{"uid":"{self.reference["uid"]}"}}')
        managers = [entry["manager"] for entry in holders_of(self.obj, *field)]
        return all(name in (MANAGER, EDITOR, *APPLIERS, *CREATORS) or name.startswith("kubectl") for name in managers)


def dependents_of(
    ctx: Context, owners: Sequence[Object], kinds: Collection[Kind], staying: Sequence[Object]
) -> tuple[list[Dependent], dict[Kind, Reason]]:
    """What depends on `owners`, among `staying` and all objects of `kinds`. For some kinds, why that is unknown."""
    roots: dict[str, Object | None] = {obj["metadata"]["uid"]: None for obj in staying}
    roots.update((owner["metadata"]["uid"], owner) for owner in owners)
    namespaces = set(map(namespace_of, owners))
    unreadable: dict[Kind, Reason] = {}

    @contextmanager
    def reading(kind: Kind) -> Iterator[None]:
        try:
            yield
        except BringupError as error:
            is_broken = is_custom(kind) and error.reason in (Reason.SERVER_ERROR, Reason.REJECTED, Reason.NOT_FOUND)
            if not is_broken and error.reason not in (Reason.FORBIDDEN, Reason.WEBHOOK_UNREACHABLE):
                raise
            unreadable[kind] = error.reason

    @functools.cache
    def owners_above(ref: Ref) -> list[Object]:
        return owners_of(known.get(ref) or ctx.cluster.get(ref, metadata_only=True) or {})

    def listed(kind: Kind) -> list[Object]:
        with reading(kind):
            return list(_candidates(ctx, kind, namespaces))
        return []

    def links(obj: Object) -> list[Dependent]:
        found = []
        for reference in owners_of(obj):
            with reading(Ref.of(obj).type):
                if root := _root(reference, namespace_of(obj), roots, owners_above):
                    found.append(Dependent(obj, root[0], reference, root[1]))
        return found

    candidates = {obj["metadata"]["uid"]: obj for obj in chain(*ctx.each(listed, kinds), staying)}
    known = {Ref.of(obj): obj for obj in candidates.values()}
    return list(chain(*ctx.each(links, filter(owners_of, candidates.values())))), unreadable


def custom_kinds(ctx: Context) -> list[Kind]:
    """Every kind that a CRD serves, in one version. For a user who may not list CRDs, every one that looks like it."""

    def read() -> list[Kind]:
        names = None
        with ignoring(Reason.FORBIDDEN):
            names = {name_of(crd) for crd in ctx.cluster.each(Query(CRD), metadata_only=True)}
        groups = {name.partition(".")[2] for name in names or ()}
        apis = [Kind(version, "") for version in ctx.cluster.discovery.versions(ctx.deadline)]
        wanted = [api for api in apis if (api.group in groups if names is not None else _may_be_from_crd(api))]
        found = ctx.each(lambda api: _resources(ctx, api.api_version, may_be_aggregated=names is None), wanted)
        return list({(kind.group, kind.kind): kind for kinds in reversed(found) for kind in kinds}.values())

    return _recent(ctx, custom_kinds, read)


def _may_be_from_crd(api: Kind) -> bool:
    return is_custom(api) and api.group not in (PACKAGE.group, PROJECT.group)


def _resources(ctx: Context, api_version: str, *, may_be_aggregated: bool) -> list[Kind]:
    with ignoring(Reason.SERVER_ERROR):
        served = ctx.cluster.discovery.resources(api_version, ctx.deadline, no_retry=may_be_aggregated).values()
        return [each.kind for each in served if {"list", "watch", "delete"} <= each.verbs]
    return []  # An aggregated API that is down, or a CRD that has just gone.


def _recent(ctx: Context, key: Hashable, read: Callable[[], T]) -> T:
    """The items of a stack ask at the same time, and share one read. Its age counts from when it ended."""
    with ctx.deadline.holding(ctx.cache.setdefault((key, "lock"), threading.Lock()), "the cluster's custom resources"):
        found: tuple[T, float] | None = ctx.cache.get(key)
        if found is None or time.monotonic() - found[1] > RECENT_SECONDS:
            found = ctx.cache[key] = read(), time.monotonic()
        return found[0]


def _candidates(ctx: Context, kind: Kind, namespaces: set[str]) -> Iterator[Object]:
    """An object can be owned from its own namespace, or by a cluster-scoped object."""
    resource = ctx.cluster.resource(kind)
    if resource is None or not (resource.namespaced or "" in namespaces):
        return
    for namespace in [""] if "" in namespaces else sorted(namespaces):
        yield from _listed(ctx, Query(kind, namespace))


def _listed(ctx: Context, query: Query) -> list[Object]:
    def read() -> list[Object]:
        try:
            # Somebody else's broken CRD must not hold up every removal. Any other trouble is waited out.
            return list(ctx.cluster.each(query._replace(no_retry=is_custom(query.kind)), metadata_only=True))
        except ApiError as error:
            is_own_answer = error.status and error.code != 404 and error.code <= 500
            if is_own_answer or not is_custom(query.kind):
                raise
        return list(ctx.cluster.each(query, metadata_only=True))

    is_written = any(change.ref.type.group == query.kind.group for change in ctx.outcome.task_changes)
    if is_written or not is_custom(query.kind):
        return read()
    shared = _in_all_namespaces(ctx, query.kind) if query.namespace else None
    return _recent(ctx, (_listed, query), read) if shared is None else shared.get(query.namespace, [])


def _in_all_namespaces(ctx: Context, kind: Kind) -> Mapping[str, list[Object]] | None:
    """One list for a stack that removes items from several namespaces. None if it is refused, or too long to pay."""
    key = (_in_all_namespaces, kind)

    def read() -> dict[str, list[Object]] | None:
        listed = ctx.cluster.short_list(Query(kind), PAGE_SIZE, metadata_only=True)
        if not listed.is_whole:
            ctx.cache[key, "is useless"] = True
            return None
        by_namespace: dict[str, list[Object]] = {}
        for ref, obj in listed.objects.items():
            by_namespace.setdefault(ref.namespace, []).append(obj)
        return by_namespace

    emptied = {item.namespace for item in ctx.stack_items if item.state == "absent"}
    return _recent(ctx, key, read) if len(emptied) > 1 and (key, "is useless") not in ctx.cache else None


def _root(
    reference: Object,
    namespace: str,
    roots: Mapping[str, Object | None],
    owners_above: Callable[[Ref], list[Object]],
    depth: int = DEEPEST,
) -> tuple[Object, tuple[str, ...]] | None:
    """The object to be deleted that the reference leads to, and the UIDs on the way. A root that stays is None."""
    uid, kind = reference["uid"], Kind(reference["apiVersion"], reference["kind"])
    if uid in roots:
        root = roots[uid]
        return (root, ()) if root else None
    if kind == POD or not depth:  # A pod's own claim is an ephemeral volume, which is meant to go with it.
        return None
    for above in owners_above(kind.ref(reference["name"], namespace)):
        if found := _root(above, namespace, roots, owners_above, depth - 1):
            return found[0], (uid, *found[1])
    return None
