"""What operator_deploy deletes: all of an operator with `state: absent`, or what it no longer lists with `prune`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from .._base.kinds import NAMESPACE
from .._base.objects import Object, Ref
from .._base.ownership import created_by_us, created_for
from .._core.applying.object_sets import with_namespaces
from .._core.context import Context
from .._core.deleting.appends import take_back_appends
from .._core.deleting.guard import Kept
from .._core.deleting.removal import check_removal, find_live, remove_namespaces, remove_set
from .._core.rules.protection import Claim, Request, as_deleted
from .inventory import Inventory
from .options import DeployOptions
from .results import DeployResult


@dataclass(frozen=True)
class Removal:
    options: DeployOptions
    inventory: Inventory
    present: Sequence[Object]
    request: Request


def check(options: DeployOptions, ctx: Context) -> Removal:
    result = ctx.result(DeployResult)
    result.namespace, result.leftovers = options.namespace, []
    named = [as_deleted(Ref.of(obj)) for obj in with_namespaces(ctx, options.manifests, options.namespace)]
    inventory = Inventory(ctx, options)
    request = replace(_request(options, inventory), named={ref.identity for ref in named}, exclude=options.exclude)
    plan = Removal(options, inventory, find_live(ctx, [*inventory.listed, *named]), request)
    check_removal(ctx, plan.present, request)
    return plan


def run(plan: Removal, ctx: Context) -> None:
    options, home = plan.options, NAMESPACE.ref(plan.options.namespace)
    plan.inventory.require_unchanged(ctx)
    take_back_appends(ctx, options, options.namespace)
    kept = remove_set(ctx, [obj for obj in plan.present if Ref.of(obj) != home], plan.request, wait=options.wait)
    # The inventory goes last but for its own namespace, so that a killed run can be finished.
    listed = _still_ours([each for each in kept if not (options.purge and NAMESPACE.matches(each.obj))])
    namespace = ctx.cluster.get(home)
    is_listed = home in map(Ref.of, plan.present)
    if is_listed and namespace and created_by_us(namespace) and (listed or not options.purge):
        listed.append(home)
    if not listed:
        plan.inventory.delete(ctx)
    elif plan.inventory.listed:
        plan.inventory.save(ctx, listed, {})
    if namespace and (is_listed or created_for(namespace) == options.name):
        remove_namespaces(ctx, [namespace], plan.request)


def prune(ctx: Context, options: DeployOptions, inventory: Inventory, current: Sequence[Ref]) -> list[Ref]:
    """Returns what stays in the inventory, besides `current`."""
    identities = {as_deleted(ref).identity for ref in current}
    dropped = find_live(ctx, [ref for ref in inventory.listed if as_deleted(ref).identity not in identities])
    if not dropped:
        return []
    inventory.require_unchanged(ctx)
    own = [Claim(as_deleted(ref), "the manifests have it") for ref in current]
    return _still_ours(
        remove_set(replace(ctx, claims=[*ctx.claims, *own]), dropped, _request(options, inventory), wait=options.wait)
    )


def _request(options: DeployOptions, inventory: Inventory) -> Request:
    return Request(options.purge, named=(), leaving=[inventory.ref])


def _still_ours(kept: Sequence[Kept]) -> list[Ref]:
    """What a later run, with `purge` or more permissions, must be able to find."""
    return [Ref.of(each.obj) for each in kept if created_by_us(each.obj) and not each.is_claimed]
