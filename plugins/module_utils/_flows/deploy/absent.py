"""What operator_deploy deletes: all of an operator with `state: absent`, or what it no longer lists with `prune`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ..._rules.deploy import inventory
from ..._rules.kinds import CONFIG_MAP, NAMESPACE
from ..._rules.objects import Object, Ref, labels_of, name_of
from ..._rules.ownership import is_ours, made_for
from ..apply import apply
from ..context import Context
from ..deletion import delete
from ..leftovers import WITHOUT_PURGE, keep
from ..object_sets import place_all
from ..removal import find_live, holds_data, rehearse_removal, remove_namespaces, remove_set
from ..specs import DeploySpec


@dataclass(frozen=True)
class Removal:
    spec: DeploySpec
    doomed: Sequence[Object]
    kept: Sequence[Ref]  # Ours, and for a later purge to find.


def check(spec: DeploySpec, ctx: Context) -> Removal:
    ctx.outcome.facts.update(namespace=spec.namespace, leftovers=[])
    named = list(map(Ref.of, place_all(ctx, spec.manifests, spec.namespace)))
    listed = inventory.listed_in(ctx.cluster.get(inventory.ref_for(spec.name, spec.namespace)))
    job = _select(ctx, spec, [*listed, *named], named)
    rehearse_removal(ctx, [obj for obj in job.doomed if spec.purge or not NAMESPACE.matches(obj)])
    return job


def run(job: Removal, ctx: Context) -> None:
    spec = job.spec
    # The inventory goes last but for its own namespace, so that a killed run can be finished.
    home = NAMESPACE.ref(spec.namespace)
    kept = _remove(ctx, job, [obj for obj in job.doomed if Ref.of(obj) != home])
    namespace = ctx.cluster.get(home)
    is_listed = home in map(Ref.of, job.doomed)
    if stored := ctx.cluster.get(inventory.ref_for(spec.name, spec.namespace)):
        if not spec.purge and (kept or (is_listed and namespace and is_ours(namespace))):
            apply(
                ctx, inventory.stored_as(spec.name, spec.namespace, [*kept, *[home] * is_listed]), force_conflicts=True
            )
        else:
            delete(ctx, [stored])
    if namespace and (is_listed or made_for(namespace) == spec.name):
        remove_namespaces(ctx, [namespace], purge=spec.purge)


def prune(ctx: Context, spec: DeploySpec, earlier: Sequence[Ref], objects: Sequence[Object]) -> list[Ref]:
    """Returns what stays in the inventory, besides `objects`."""
    current = {Ref.of(obj).identity for obj in objects}
    job = _select(ctx, spec, [ref for ref in earlier if ref.identity not in current], ())
    return _remove(ctx, job, job.doomed)


def _select(ctx: Context, spec: DeploySpec, refs: Sequence[Ref], named: Sequence[Ref]) -> Removal:
    doomed, kept = [], []
    present = find_live(ctx, refs)
    elsewhere = _listed_elsewhere(ctx, spec) if present else {}
    identities = {ref.identity for ref in named}
    for obj in present:
        ref = Ref.of(obj)
        if ref.identity in elsewhere:
            keep(ctx, ref, f"the deployment {elsewhere[ref.identity]} has it too")
        elif not is_ours(obj) and ref.identity not in identities:
            keep(ctx, ref, "it existed before")
        elif holds_data(obj) and not spec.purge and not NAMESPACE.matches(obj):
            keep(ctx, ref, WITHOUT_PURGE)
            kept.append(ref)
        else:
            doomed.append(obj)
    return Removal(spec, doomed, kept)


def _remove(ctx: Context, job: Removal, doomed: Sequence[Object]) -> list[Ref]:
    remove_set(ctx, doomed, wait=job.spec.wait, purge=job.spec.purge)
    staying = remove_namespaces(ctx, doomed, purge=job.spec.purge)
    return [*job.kept, *map(Ref.of, filter(is_ours, staying))]


def _listed_elsewhere(ctx: Context, spec: DeploySpec) -> dict[tuple[str, ...], str]:
    own = inventory.ref_for(spec.name, spec.namespace)
    with ctx.view() as view:
        stored = (
            view.peek(CONFIG_MAP, selector=inventory.LABEL)
            or view.peek(CONFIG_MAP, spec.namespace, inventory.LABEL)
            or []
        )
    return {
        ref.identity: labels_of(other).get(inventory.LABEL, name_of(other))
        for other in stored
        if Ref.of(other) != own and Ref.of(other) not in ctx.leaving
        for ref in inventory.listed_in(other)
    }
