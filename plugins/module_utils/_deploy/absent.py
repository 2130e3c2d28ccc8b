"""What operator_deploy deletes: all of an operator with `state: absent`, or what it no longer lists with `prune`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from .._base.kinds import NAMESPACE
from .._base.objects import Object, Ref
from .._base.ownership import is_ours, made_for
from .._core.applying.object_sets import place_all
from .._core.context import Context
from .._core.deleting.guard import Kept
from .._core.deleting.removal import check_removal, find_live, remove_namespaces, remove_set
from .._core.rules.protection import Claim, Request, as_deleted
from .inventory import Inventory
from .options import DeployOptions
from .results import DeployResult


@dataclass(frozen=True)
class Removal:
    spec: DeployOptions
    inventory: Inventory
    present: Sequence[Object]
    request: Request


def check(spec: DeployOptions, ctx: Context) -> Removal:
    result = ctx.result(DeployResult)
    result.namespace, result.leftovers = spec.namespace, []
    named = [as_deleted(Ref.of(obj)) for obj in place_all(ctx, spec.manifests, spec.namespace)]
    inventory = Inventory(ctx, spec)
    request = replace(_request(spec, inventory), named={ref.identity for ref in named}, exclude=spec.exclude)
    job = Removal(spec, inventory, find_live(ctx, [*inventory.listed, *named]), request)
    check_removal(ctx, job.present, request)
    return job


def run(job: Removal, ctx: Context) -> None:
    spec, home = job.spec, NAMESPACE.ref(job.spec.namespace)
    job.inventory.require_unchanged(ctx)
    kept = remove_set(ctx, [obj for obj in job.present if Ref.of(obj) != home], job.request, wait=spec.wait)
    # The inventory goes last but for its own namespace, so that a killed run can be finished.
    listed = _still_ours([each for each in kept if not (spec.purge and NAMESPACE.matches(each.obj))])
    namespace = ctx.cluster.get(home)
    is_listed = home in map(Ref.of, job.present)
    if is_listed and namespace and is_ours(namespace) and (listed or not spec.purge):
        listed.append(home)
    if not listed:
        job.inventory.delete(ctx)
    elif job.inventory.listed:
        job.inventory.save(ctx, listed, {})
    if namespace and (is_listed or made_for(namespace) == spec.name):
        remove_namespaces(ctx, [namespace], job.request)


def prune(ctx: Context, spec: DeployOptions, inventory: Inventory, current: Sequence[Ref]) -> list[Ref]:
    """Returns what stays in the inventory, besides `current`."""
    identities = {as_deleted(ref).identity for ref in current}
    dropped = find_live(ctx, [ref for ref in inventory.listed if as_deleted(ref).identity not in identities])
    if not dropped:
        return []
    inventory.require_unchanged(ctx)
    own = [Claim(as_deleted(ref), "the manifests have it") for ref in current]
    return _still_ours(
        remove_set(replace(ctx, claims=[*ctx.claims, *own]), dropped, _request(spec, inventory), wait=spec.wait)
    )


def _request(spec: DeployOptions, inventory: Inventory) -> Request:
    return Request(spec.purge, named=(), leaving=[inventory.ref], owned_targets=[entry.owned for entry in spec.owners])


def _still_ours(kept: Sequence[Kept]) -> list[Ref]:
    """What a later run, with `purge` or more permissions, must be able to find."""
    return [Ref.of(each.obj) for each in kept if is_ours(each.obj) and not each.is_claimed]
