"""Removing a set of objects in the reverse of the order in which it was applied."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from .._rules.kinds import CRD, NAMESPACE, VOLUME, VOLUME_CLAIM
from .._rules.objects import Object, Ref
from .._rules.ordering import Stage, in_stages, stage_of
from .context import Context
from .custom_resources import objects_exist, objects_of
from .deletion import delete
from .leftovers import WITHOUT_PURGE, keep
from .namespaces import purge_namespace

HOLD_DATA = (CRD, NAMESPACE, VOLUME, VOLUME_CLAIM)


def holds_data(obj: Object) -> bool:
    return any(kind.matches(obj) for kind in HOLD_DATA)


def find_live(ctx: Context, refs: Iterable[Ref]) -> list[Object]:
    """Those that exist, also where the version in which they were applied is no longer served."""

    def find(ref: Ref) -> Object | None:
        kind = ctx.cluster.served_as(ref.type)
        return kind and ctx.cluster.get(kind.ref(ref.name, ref.namespace))

    return list(filter(None, ctx.each(find, {ref.identity: ref for ref in refs}.values())))


def rehearse_removal(ctx: Context, objects: Sequence[Object]) -> None:
    """Find out now about a missing permission. One object of each kind and namespace is enough."""
    samples = {(ref.type, ref.namespace): ref for ref in map(Ref.of, objects)}
    ctx.each(
        lambda ref: ctx.cluster.require_permission("delete", ref.type, ref.namespace, name=ref.name), samples.values()
    )


def remove_set(ctx: Context, objects: Sequence[Object], *, wait: bool, purge: bool) -> None:
    """Delete all of `objects` but the namespaces, and with a CRD its objects, while their controller still runs."""
    doomed = [obj for obj in objects if not NAMESPACE.matches(obj)]
    stages = in_stages(doomed, lambda obj: Ref.of(obj).type)[::-1]
    early = [stage for stage in stages if stage_of(Ref.of(stage[0]).type) > Stage.WORKLOADS]
    for stage in early:
        delete(ctx, stage, await_gone=wait or stage is not stages[-1])
    for crd in filter(CRD.matches, doomed):
        remaining = [obj for obj in objects_of(ctx, crd) if not ctx.outcome.latest(Ref.of(obj))]
        if remaining and not purge:  # They were created after the check.
            raise objects_exist(crd, list(map(Ref.of, remaining)))
        delete(ctx, remaining)
    for stage in stages[len(early) :]:
        delete(ctx, stage, await_gone=wait)


def remove_namespaces(ctx: Context, objects: Iterable[Object], *, purge: bool) -> list[Object]:
    """Returns the namespaces that stay."""
    staying = []
    for namespace in filter(NAMESPACE.matches, objects):
        if why := purge_namespace(ctx, namespace) if purge else WITHOUT_PURGE:
            keep(ctx, Ref.of(namespace), why)
            staying.append(namespace)
    return staying
