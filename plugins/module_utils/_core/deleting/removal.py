"""Removing a set of objects in the reverse of the order in which it was applied."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from ..._base.kinds import CRD, DEPLOYMENT, NAMESPACE, STATEFUL_SET
from ..._base.objects import Object, Ref
from ..._base.ownership import CREATED_BY_US
from ..applying.namespaces import purge_namespace
from ..applying.ordering import Stage, in_stages
from ..context import Context
from ..predictions import is_check_mode
from ..waves import in_waves
from .custom_resources import objects_exist, objects_of
from .deletion import delete_allowed
from .guard import Kept, Review, review, uninstalls
from .leftovers import read_failures, report_kept
from .protection import DeletionRequest, as_deleted


def find_live(ctx: Context, refs: Iterable[Ref], selector: str = CREATED_BY_US) -> list[Object]:
    """Those that exist, also where the version in which they were applied is no longer served.

    `selector` is likely to pick them.
    """
    distinct = {ref.identity: ref for ref in map(as_deleted, refs)}.values()
    kinds = list({ref.type for ref in distinct})
    served = dict(zip(kinds, ctx.each(ctx.cluster.served_as, kinds)))
    wanted = [kind.ref(ref.name, ref.namespace) for ref in distinct if (kind := served[ref.type])]
    return list(filter(None, ctx.read_all(wanted, selector)))


def check_removal(ctx: Context, objects: Sequence[Object], request: DeletionRequest) -> Review:
    """Fail now for a missing permission. To ask about one object of each kind and namespace is enough."""
    reviewed = review(ctx, objects, request)
    for error in read_failures(reviewed.kept):
        raise error
    samples = {(ref.type, ref.namespace): ref for ref in map(Ref.of, reviewed.allowed)}
    ctx.each(
        lambda ref: ctx.cluster.require_permission("delete", ref.type, ref.namespace, name=ref.name), samples.values()
    )
    if operators := [obj for obj in reviewed.allowed if uninstalls(request, obj)]:
        ctx.hooks.operators.check_removal(ctx, operators, request)
    return reviewed


def forget_checked(ctx: Context) -> None:
    """Have a removal read the cluster again. Objects and claims that have come since its check count too."""
    if not is_check_mode(ctx):
        ctx.cluster.forget()


def remove_set(ctx: Context, objects: Sequence[Object], request: DeletionRequest, *, wait: bool) -> list[Kept]:
    """Delete what the guard allows, and with a CRD its objects while their controller runs. Returns what stays."""
    if objects:
        forget_checked(ctx)
    reviewed = review(ctx, [obj for obj in objects if not NAMESPACE.matches(obj)], request)
    waves = _before_their_controller(in_waves(reviewed.allowed), request)
    batches = [(batch, wave is waves[0]) for wave in waves for batch in in_stages(wave, ctx.hooks.stage_of)]
    are_crds_empty = False
    while batches:
        batch, is_first_wave = batches.pop()
        is_custom_resources = ctx.hooks.stage_of(batch[0]) > Stage.OPERATORS
        if not (is_custom_resources or are_crds_empty):
            _empty_crds(ctx, reviewed, request)
            are_crds_empty = True
        is_awaited = bool(batches) and (is_custom_resources or not is_first_wave)
        _delete_batch(ctx, reviewed, batch, request, await_gone=wait or is_awaited)
    report_kept(ctx, reviewed.kept)
    return reviewed.kept + remove_namespaces(ctx, list(filter(NAMESPACE.matches, objects)), request)


def _before_their_controller(waves: list[list[Object]], request: DeletionRequest) -> list[list[Object]]:
    """A custom resource of an earlier wave than all workloads would go after the one that has to finalize it."""
    held: list[Object] = []
    for number, wave in enumerate(waves):
        if any(DEPLOYMENT.matches(obj) or STATEFUL_SET.matches(obj) for obj in wave):
            late = set(map(Ref.of, held))
            earlier = [[obj for obj in each if Ref.of(obj) not in late] for each in waves[:number]]
            return [*filter(None, earlier), [*wave, *held], *waves[number + 1 :]]
        held += [obj for obj in wave if Ref.of(obj).type in request.own_kinds and obj["metadata"].get("finalizers")]
    return waves


def _delete_batch(
    ctx: Context, reviewed: Review, batch: Sequence[Object], request: DeletionRequest, *, await_gone: bool
) -> None:
    if operators := [obj for obj in batch if uninstalls(request, obj)]:
        ctx.hooks.operators.remove(ctx, operators, request, wait=await_gone)
    refs = {Ref.of(obj) for obj in batch if not uninstalls(request, obj)}
    delete_allowed(ctx, reviewed, lambda obj: Ref.of(obj) in refs, await_gone=await_gone)


def _empty_crds(ctx: Context, reviewed: Review, request: DeletionRequest) -> None:
    for crd in filter(CRD.matches, list(reviewed.allowed)):
        if staying := _empty(ctx, crd, request):
            reviewed.allowed.remove(crd)
            reviewed.kept.append(Kept(crd, f"{Ref.of(staying[0].obj)} would go with it, and {staying[0].why}"))


def _empty(ctx: Context, crd: Object, request: DeletionRequest) -> list[Kept]:
    """Delete the CRD's objects. If one of them has to stay, all do, and it is returned."""
    remaining = list(objects_of(ctx, crd))
    if remaining and not request.purge:  # They were created after the check.
        raise objects_exist(crd, list(map(Ref.of, remaining)))
    reviewed = review(ctx, remaining, replace(request, named=None, declared=None))
    if not reviewed.kept:
        delete_allowed(ctx, reviewed)
    return reviewed.kept


def remove_namespaces(ctx: Context, namespaces: Sequence[Object], request: DeletionRequest) -> list[Kept]:
    """Returns those that stay."""
    reviewed = review(ctx, namespaces, request)
    for namespace in reviewed.allowed:
        if why := purge_namespace(ctx, reviewed, namespace):
            reviewed.kept.append(Kept(namespace, why))
    report_kept(ctx, reviewed.kept)
    return reviewed.kept
