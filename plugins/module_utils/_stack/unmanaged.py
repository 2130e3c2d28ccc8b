"""The rows for what runs on the cluster although no item declares it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from .._base.errors import as_error
from .._base.findings import Code
from .._base.objects import Object
from .._core.context import Context
from .._core.options import ItemOptions
from .._core.outcome import Outcome
from .._core.results import Result
from .._core.tasks import ItemGroup, Unmanaged
from .item import StackItem
from .platform import Platform
from .report import keep_item, unmanaged_row


def unmanaged_rows(
    groups: Sequence[ItemGroup[ItemOptions]],
    items: Sequence[StackItem],
    platform: Platform,
    ctx: Context,
    *,
    is_planned: bool,
) -> list[Object]:
    """A row's name is unique: where the plain one is taken, it has the namespace too, and then the module."""
    found = _undeclared(groups, platform, ctx)
    uses = Counter([*(item.name for item in items), *(each.name for _module, each in found)])
    uses.update(f"{each.namespace}/{each.name}" for _module, each in found)
    rows = []
    for module, each in found:
        names = (each.name, f"{each.namespace}/{each.name}")
        name = next((name for name in names if uses[name] == 1), f"{names[1]} ({module})")
        rows.append(unmanaged_row(name, module, each, is_planned=is_planned))
    return sorted(rows, key=lambda row: row["name"])


def list_as_leftovers(groups: Sequence[ItemGroup[ItemOptions]], platform: Platform, ctx: Context) -> None:
    """After a removal without a record. Any of these may be an item that has left the file."""
    aside = replace(ctx.silent(), outcome=Outcome(Result()))
    for module, each in _undeclared(groups, platform, aside):
        keep_item(ctx, module, each.name, each.namespace, "no item declares it")
    ctx.outcome.not_checked.update(aside.outcome.not_checked)


def with_claims(ctx: Context, items: Sequence[StackItem], platform: Platform) -> Context:
    """Each item knows what all of them declare, which may be a Subscription among manifests."""
    return replace(ctx, claims=[*(items[0].stack.claims if items else ()), *platform.claims])


def _undeclared(
    groups: Sequence[ItemGroup[ItemOptions]], platform: Platform, ctx: Context
) -> list[tuple[str, Unmanaged]]:
    found = [(group.kind.name, each) for group in groups for each in _find(group, ctx)]
    return [(module, each) for module, each in found if _needs_row(module, each, platform)]


def _needs_row(module: str, found: Unmanaged, platform: Platform) -> bool:
    """What another platform has can still block the next OpenShift."""
    if not platform.has(module, found.name, found.namespace):
        return True
    params = {"name": found.name, "namespace": found.namespace}
    return found.preview.bears_on_next_openshift and bool(platform.other_platform_with(module, params))


def _find(group: ItemGroup[ItemOptions], ctx: Context) -> list[Unmanaged]:
    try:
        return list(group.unmanaged(ctx.child("", ctx.deadline.seconds, ctx.outcome)))
    except Exception as error:  # Somebody else's object must not cost the declared items their rows.
        cause = as_error(error)
        ctx.warn_unverified(
            Code.UNMANAGED, f"The list of what no item declares lacks those of {group.kind.name}. {cause.message}"
        )
        return []
