"""What the items of a stack declare: no other item may delete it, or declare it differently."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

from .._base.errors import BringupError, Problems, Reason
from .._base.kinds import CRD
from .._base.objects import Object, differences, differing_fields, dotted, same
from .._base.text import listing
from .._core.context import Context
from .._core.options import ReadinessOptions
from .._core.rules.crds import served_kinds
from .._core.rules.protection import Claim, as_deleted
from .._core.tasks import Declared, Item

Declarations = Sequence[tuple[Item, Declared]]


def compare_items(items: Sequence[Item], problems: Problems, ctx: Context) -> None:
    """Refuse items that contradict each other, and tell each item what it must not delete."""
    present = [item for item in items if item.options.state != "absent"]
    declarations = _with_scopes(ctx, [(item, each) for item in present for each in item.kind.declared(item.options)])
    for conflict in _conflicts(declarations):
        problems.add(conflict)
    for item in present:
        for warning in _patch_warnings(item, declarations):
            ctx.outcome.warn(warning)
    claims = [Claim(as_deleted(each.ref), f"the item {item.name} declares it") for item, each in declarations]
    for item in items:
        item.stack = replace(item.stack, claims=claims)


def _with_scopes(ctx: Context, declarations: Declarations) -> Declarations:
    """Without the namespace, for the kinds that have none."""
    crds = [each.obj for _item, each in declarations if each.obj and CRD.matches(each.obj)]
    cluster_scoped = {kind for crd in crds for kind in served_kinds(crd) if crd["spec"].get("scope") == "Cluster"}
    for kind in {each.ref.type for _item, each in declarations}:
        resource = ctx.cluster.resource(kind)
        if resource and not resource.namespaced:
            cluster_scoped.add(kind)

    def scoped(declared: Declared) -> Declared:
        if declared.ref.type in cluster_scoped:
            return declared._replace(ref=declared.ref._replace(namespace=""))
        # While its namespace is still unknown, it cannot be compared with another item's object.
        return declared if declared.ref.namespace else Declared(declared.ref)

    return [(item, scoped(each)) for item, each in declarations]


def _conflicts(declarations: Declarations) -> Iterator[BringupError]:
    first: dict[tuple[str, ...], tuple[Item, Object]] = {}
    for item, (ref, obj) in declarations:
        if obj is None:
            continue
        other, theirs = first.setdefault(ref.identity, (item, obj))
        if other is not item and not same(theirs, obj):
            yield BringupError(
                Reason.CONFLICTING_ITEMS,
                f"The items {other.name} and {item.name} declare {ref} differently, at "
                f"{listing(differing_fields(theirs, obj), 3)}, so each run would change it back and forth. "
                "Keep it in one item, or make the two the same.",
            )


def _patch_warnings(item: Item, declarations: Declarations) -> Iterator[str]:
    """About the item's patches that change what another item declares."""
    patches = item.options.patches if isinstance(item.options, ReadinessOptions) else ()
    for patch, (owner, (ref, obj)) in product(patches, declarations):
        namespace = patch.target.namespace or item.options.namespace
        if owner is item or not (obj and patch.target.matches(obj) and ref.namespace in ("", namespace)):
            continue
        if changed := list(map(dotted, differences(obj, patch.apply_to(obj)))):
            yield (
                f"A patch of {item.name} changes {listing(changed, 3)} of {ref}, which the item {owner.name} declares, "
                f"so the two undo each other on every run. Move the patch to {owner.name}."
            )
