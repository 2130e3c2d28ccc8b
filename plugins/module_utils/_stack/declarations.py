"""The view of a whole stack before its first write: what each item will have, and what it gives up."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import product

from .._base.errors import BringupError, Problems, Reason, located
from .._base.kinds import CLUSTER_ROLE, CLUSTER_ROLE_BINDING, CRD, NAMESPACE
from .._base.objects import Kind, Object, Ref, differences, differing_fields, dotted, same
from .._base.text import listing
from .._core.applying.crd_names import served_kinds
from .._core.check_mode import NotYetError
from .._core.context import Context
from .._core.deleting.protection import Claim, as_deleted
from .._core.operators import is_needed_by, is_operator
from .._core.options import ReadinessOptions
from .._core.tasks import Declared
from .item import StackItem

Declarations = Sequence[tuple[StackItem, Declared]]


def survey(
    items: Sequence[StackItem], of_others: Sequence[Claim], problems: Problems, ctx: Context, workers: int
) -> list[tuple[str, str]]:
    """Refuse items that contradict each other, and tell each item what it must not delete.

    `of_others` is what other platforms have, which no removal of an item takes.

    Returns pairs of items, of which the second has to run first: it gives up an object that the other takes, or has
    the catalog or the OperatorGroup for one of its operators.
    """
    given_up = dict(zip(items, ctx.each(_survey, items, workers)))
    declarations = _with_scopes(ctx, [(item, each) for item in items for each in item.will_have])
    for conflict in (*_conflicts(declarations), *_rival_releases(declarations)):
        problems.add(conflict)
    for item in (item for item in items if item.options.state != "absent"):
        for warning in _patch_warnings(item, declarations):
            ctx.outcome.warn(warning)
    # Any number of items can use a namespace. It changes hands only where another release's chart now has it.
    taken = {each.ref.identity for _item, each in declarations if each.is_exclusive}
    givers = {
        ref.identity: item
        for item, refs in given_up.items()
        for ref in refs
        if ref.type != NAMESPACE or ref.identity in taken
    }
    if givers:
        bundles = zip(items, ctx.each(_in_catalog, items, workers))
        declarations = [*declarations, *_with_scopes(ctx, [(item, each) for item, found in bundles for each in found])]
    claims = _claims(declarations)
    for item in items:
        unknown = [other.name for other in items if other.may_have_more and other is not item]
        kept = [*claims, *of_others] if item.options.state == "absent" else claims
        item.stack = replace(item.stack, claims=kept, given_up=givers.keys(), unknown_items=unknown)
    declarers = {each.ref.identity: item for item, each in declarations if each.obj}
    before = [
        (item, givers.get(each.ref.identity))
        for item, each in declarations
        if each.ref.type != NAMESPACE or each.is_exclusive
    ]
    before += [(item, declarers.get(each.ref.identity)) for item, each in declarations if each.is_bundled]
    operators = [
        (item, each.ref) for item, each in declarations if item.kind.can_have_operators and is_operator(each.ref.new())
    ]
    before += [(item, other) for item, ref in operators for other, each in declarations if is_needed_by(ref, each.ref)]
    return list(dict.fromkeys((item.name, other.name) for item, other in before if other and other is not item))


def survey_operators(items: Sequence[StackItem], ctx: Context, workers: int) -> None:
    """Only the items' Subscriptions and ClusterExtensions. No chart is rendered: a release counts with what it has."""

    def operators_of(item: StackItem) -> list[Declared]:
        declared = [] if item.options.state == "absent" else list(item.kind.declared(item.options))
        if declared and item.kind.hands_over and item.kind.can_have_operators:
            with item.catching_errors():
                declared += map(Declared, dict.fromkeys(item.kind.has(item.options, item.context())))
        return [each for each in declared if is_operator(each.ref.new())]

    for item, operators in zip(items, ctx.each(operators_of, items, workers)):
        item.will_have = operators
    claims = _claims(_with_scopes(ctx, [(item, each) for item in items for each in item.will_have]))
    for item in items:
        item.stack = replace(item.stack, claims=claims)


def _claims(declarations: Declarations) -> list[Claim]:
    return [
        Claim(as_deleted(each.ref), f"the item {item.name} declares it", item.name, each.is_bundled)
        for item, each in declarations
    ]


def conflicts_offline(items: Sequence[StackItem]) -> Iterator[BringupError]:
    """Without a cluster, the scope of most kinds is unknown. That can hide a conflict, but not make one up."""
    declared = [
        (item, each) for item in items if item.options.state != "absent" for each in item.kind.declared(item.options)
    ]
    return _conflicts(_scoped(declared, lambda kind: kind in (CRD, NAMESPACE, CLUSTER_ROLE, CLUSTER_ROLE_BINDING)))


def _survey(item: StackItem) -> list[Ref]:
    """Returns what Helm or OLM holds for the item, and it will not keep."""
    item.will_have = [] if item.options.state == "absent" else list(item.kind.declared(item.options))
    if item.is_left_out:
        _survey_left_out(item)
        return []
    given_up = []
    with item.catching_errors():
        ctx = item.context()
        try:
            item.will_have = list(item.kind.will_have(item.options, ctx))
        except NotYetError:
            item.will_have = [*item.will_have, *map(Declared, item.kind.has(item.options, ctx))]
            item.may_have_more = True
        staying = {each.ref.identity for each in item.will_have if not each.is_home}
        held = item.kind.has(item.options, ctx) if item.kind.hands_over else ()
        given_up = [ref for ref in held if ref.identity not in staying]
    item.stack.progress.finish_item(item.name)  # Or the heartbeat would repeat its last line until its turn comes.
    return given_up


def _survey_left_out(item: StackItem) -> None:
    """It gives up nothing. A chart that cannot be fetched may be just why it is left out, and so fails nothing."""
    ctx, has = item.context(), []
    try:
        has = list(item.kind.has(item.options, ctx))
        item.will_have = list(item.kind.will_have(item.options, ctx))
    except (BringupError, NotYetError):
        item.may_have_more = True
    declared = {each.ref.identity for each in item.will_have}
    item.will_have = [*item.will_have, *(Declared(ref) for ref in has if ref.identity not in declared)]
    item.stack.progress.finish_item(item.name)


def _in_catalog(item: StackItem) -> list[Declared]:
    """What is wrong with a catalog is for the item's check to say. The guard reads it again before a deletion."""
    with contextlib.suppress(BringupError):
        return [Declared(ref) for ref in item.group.in_catalog(item, item.context())]
    return []


def _with_scopes(ctx: Context, declarations: Declarations) -> Declarations:
    def is_cluster_scoped(kind: Kind) -> bool:
        resource = ctx.cluster.resource(kind)
        return resource is not None and not resource.namespaced

    return _scoped(declarations, is_cluster_scoped)


def _scoped(declarations: Declarations, is_cluster_scoped: Callable[[Kind], bool]) -> Declarations:
    """Without the namespace, for the kinds that have none."""
    crds = [each.obj for _item, each in declarations if each.obj and CRD.matches(each.obj)]
    cluster_scoped = {kind for crd in crds for kind in served_kinds(crd) if crd["spec"].get("scope") == "Cluster"}
    cluster_scoped.update(filter(is_cluster_scoped, {each.ref.type for _item, each in declarations}))

    def scoped(declared: Declared) -> Declared:
        if declared.ref.type in cluster_scoped:
            return declared._replace(ref=declared.ref._replace(namespace=""))
        # While its namespace is still unknown, it cannot be compared with another item's object.
        return declared if declared.ref.namespace else declared._replace(obj=None)

    return [(item, scoped(each)) for item, each in declarations]


def _conflicts(declarations: Declarations) -> Iterator[BringupError]:
    first: dict[tuple[str, ...], tuple[StackItem, Object]] = {}
    for item, (ref, obj, *_rest) in declarations:
        if obj is None:
            continue
        other, theirs = first.setdefault(ref.identity, (item, obj))
        if other is not item and not same(theirs, obj):
            message = (
                f"The items {other.name} and {item.name} declare {ref} differently, at "
                f"{listing(differing_fields(theirs, obj), 3)}, so each run would change it back and forth. "
                "Keep it in one item, or make the two the same."
            )
            yield located(BringupError(Reason.CONFLICTING_ITEMS, message), "items", item.name)


def _rival_releases(declarations: Declarations) -> Iterator[BringupError]:
    first: dict[tuple[str, ...], StackItem] = {}
    for item, declared in ((item, each) for item, each in declarations if each.is_exclusive):
        if (other := first.setdefault(declared.ref.identity, item)) is not item:
            yield BringupError(
                Reason.OWNED_BY_OTHER_RELEASE,
                f"The charts of {other.name} and {item.name} both have {declared.ref}, which can belong to only one "
                "release. Give it another name or turn it off in the values of one.",
            )


def _patch_warnings(item: StackItem, declarations: Declarations) -> Iterator[str]:
    """About the item's patches that change what another item declares."""
    patches = item.options.patches if isinstance(item.options, ReadinessOptions) else ()
    for patch, (owner, (ref, obj, *_rest)) in product(patches, declarations):
        namespace = patch.target.namespace or item.options.namespace
        if owner is item or not (obj and patch.target.matches(obj) and ref.namespace in ("", namespace)):
            continue
        if changed := list(map(dotted, differences(obj, patch.apply_to(obj)))):
            yield (
                f"A patch of {item.name} changes {listing(changed, 3)} of {ref}, which the item {owner.name} declares, "
                f"so the two undo each other on every run. Move the patch to {owner.name}."
            )
