"""Removes the operators among an item's objects as olm_operator does. Their group and namespace are the item's."""

from __future__ import annotations

import hashlib
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from ..._base.errors import Reason, ignoring
from ..._base.kinds import CONFIG_MAP, CRD, CSV, OPERATOR_GROUP, SUBSCRIPTION
from ..._base.objects import Object, Ref, merged, name_of, namespace_of
from ..._base.snapshot import Query
from ..._core.context import Context
from ..._core.deleting.deletion import delete
from ..._core.deleting.flow import remove_installed
from ..._core.deleting.protection import Claim, Claims, DeletionRequest
from ..._core.edit import edit
from ..._core.operators import is_operator
from ..catalogs.csv import NOT_COPIED, package_of
from ..options import V1, OperatorOptions
from ..removal import OperatorRemoval
from ..v0 import remove as v0_remove
from ..v0.namespace_state import NamespaceState
from ..v1 import remove as v1_remove
from ..v1.installing.lookup import extensions, find_extension
from .options import options_from

# A label on a CSV whose Subscription is about to go. OLM would pass an annotation on, and so restart the operator.
REMOVED_WITH = "bringup.operators/removed-with"
KEPT_BY = "bringup.operators/kept-by"  # A label on a CRD that stays, by which a later `purge` of the item finds it.


def check(
    ctx: Context, operators: Sequence[Object], request: DeletionRequest, *, wait: bool = True
) -> list[OperatorRemoval]:
    leaving = [replace(options_from(obj), state="absent", purge=request.purge, wait=wait) for obj in operators]
    ctx = replace(ctx, stack_items=[*ctx.stack_items, *leaving], leaving=request.leaving)
    return ctx.each(
        lambda options: (v1_remove if options.olm_api == V1 else v0_remove).check(options, ctx),
        [options for options in leaving if options.name and _is_its_own(options, ctx)],
    )


def _is_its_own(options: OperatorOptions, ctx: Context) -> bool:
    """False if an object of another name has the package by now."""
    if not ctx.cluster.resource(Ref.of(options.manifest).type):
        return False
    if options.olm_api == V1:
        holders = list(filter(None, [find_extension(options, extensions(ctx))]))
    else:
        subscriptions = ctx.cluster.each(Query(SUBSCRIPTION, options.namespace))
        holders = [each for each in subscriptions if options_from(each).name == options.name]
    return all(name_of(each) == options.subscription_name for each in holders)


def remove(ctx: Context, operators: Sequence[Object], request: DeletionRequest, *, wait: bool) -> None:
    removals = check(ctx, operators, request, wait=wait)
    ctx = replace(ctx, leaving=request.leaving)
    # Each waits for those that require it, so all have to run at once.
    ctx.each(lambda removal: _remove(removal, ctx), [each for each in removals if each.namespace], len(removals))
    # One of two Subscriptions to a package goes alone, and leaves the operator to the other.
    removed = {Ref.of(each.options.manifest) for each in removals}
    spare = [Ref.of(obj) for obj in operators if SUBSCRIPTION.matches(obj) and Ref.of(obj) not in removed]
    delete(ctx, list(filter(None, map(ctx.cluster.get, spare))))


def _remove(removal: OperatorRemoval, ctx: Context) -> None:
    options = removal.options
    if options.olm_api != V1 and ctx.cluster.get(Ref.of(options.manifest), metadata_only=True):
        with ctx.snapshot() as snapshot:
            csvs = NamespaceState(snapshot, options.namespace).csvs_of(options.name)
        mark = {"metadata": {"labels": {REMOVED_WITH: _digest(options.subscription_name)}}}
        for ref in map(Ref.of, csvs):
            edit(ctx, ref, lambda live: merged(live, mark), quiet=True)
    removal.begin(ctx)
    if not options.purge:
        _mark_as_kept(removal, ctx)
    remove_installed(ctx, removal)
    removal.list_custom_resources(ctx)


def _mark_as_kept(removal: OperatorRemoval, ctx: Context) -> None:
    removal.crd_labels = {KEPT_BY: _item_digest(ctx.leaving)}
    for ref in map(Ref.of, removal.crds):
        with ignoring(Reason.FORBIDDEN):
            edit(ctx, ref, lambda live: merged(live, {"metadata": {"labels": removal.crd_labels}}), quiet=True)
        ctx.outcome.protected.add(ref)


def kept_crds(ctx: Context, request: DeletionRequest) -> list[Object]:
    with ctx.snapshot() as snapshot:
        return snapshot.find_if_allowed(CRD, selector=f"{KEPT_BY}={_item_digest(request.leaving)}") or []


def _item_digest(records: Collection[Ref]) -> str:
    return _digest(" ".join(sorted(f"{ref.namespace}/{ref.name}" for ref in records)))


def half_removed(ctx: Context, gone: Sequence[Ref]) -> list[Object]:
    """A ClusterExtension stays in sight until its removal has ended, but a Subscription has to go first."""
    return [
        ref.new(spec={"name": package_of(csv)})
        for ref in gone
        if ref.type == SUBSCRIPTION
        for csv in ctx.cluster.each(Query(CSV, ref.namespace, f"{NOT_COPIED},{REMOVED_WITH}={_digest(ref.name)}"))
    ]


def _digest(name: str) -> str:
    """A name can be too long for a label."""
    return hashlib.sha256(name.encode()).hexdigest()[:32]


def _is_by_item(leaving: Collection[Ref]) -> bool:
    """Whether a deployment or a release is deleting. A rollback and a migration replace OLM's objects on purpose."""
    return any(ref.type == CONFIG_MAP for ref in leaving)


def operator_claims(ctx: Context, objects: Sequence[Object], leaving: Collection[Ref]) -> Iterator[Claim]:
    """An olm_operator item takes over its package's Subscription or ClusterExtension, whatever its name."""
    declared = (*ctx.stack_items, *ctx.left_out_items)
    items = [each for each in declared if isinstance(each, OperatorOptions) and each.state != "absent"]
    for obj in filter(is_operator, objects) if _is_by_item(leaving) else ():
        own = options_from(obj)
        for item in items:
            is_same = item.name == own.name and item.namespace in ("", own.namespace)
            if is_same and item.olm_api in ("", own.olm_api) and not item.manifest:
                yield Claim(Ref.of(obj), f"the stack's operator {item.name} needs it")


def group_claims(ctx: Context, objects: Sequence[Object], leaving: Collection[Ref]) -> Iterator[Claim]:
    """OLM stops the operators of a namespace that loses its only OperatorGroup."""
    claims = Claims([*ctx.claims, *operator_claims(ctx, objects, leaving)])
    going = {ref for ref in map(Ref.of, objects) if not claims.in_any_group(ref)}
    for group in filter(OPERATOR_GROUP.matches, objects) if _is_by_item(leaving) else ():
        namespace = namespace_of(group)
        if all(Ref.of(each) in going for each in ctx.cluster.each(Query(OPERATOR_GROUP, namespace))):
            users = map(Ref.of, ctx.cluster.each(Query(SUBSCRIPTION, namespace), metadata_only=True))
            for user in (ref for ref in users if ref not in going):
                yield Claim(Ref.of(group), f"it is used by {user}", is_certain=False)
