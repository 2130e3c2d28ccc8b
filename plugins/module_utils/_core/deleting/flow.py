"""`state: absent` for all that installs workloads. A feature only says what it has, and how it is uninstalled."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from ..._base.errors import Reason, ignoring
from ..._base.kinds import CRD, NAMESPACE
from ..._base.objects import Object, Ref
from ..._base.ownership import created_by_us, created_for
from ..._base.text import listing
from ..context import Context
from ..options import ReadinessOptions
from ..patching.take_back import take_back_appends
from .custom_resources import objects_of
from .deletion import delete_allowed
from .guard import Kept, Review, review
from .leftovers import keep, report_kept
from .protection import DeletionRequest
from .removal import forget_checked, remove_namespaces, remove_set

OptionsT = TypeVar("OptionsT", bound=ReadinessOptions)


@dataclass
class Removal(ABC, Generic[OptionsT]):
    """What a check has found."""

    options: OptionsT
    namespace: str  # Empty if there is no trace of the item.
    request: DeletionRequest

    # Whether Helm or OLM deletes the item's workloads. Otherwise they are among what `find` returns.
    has_installer = True
    # Whether its namespace is considered even if it was made for another item, as operators share one.
    shares_namespace = False

    def begin(self, ctx: Context) -> None:
        """Before the first deletion: wait for work that is under way, and note what the next run would need."""

    @abstractmethod
    def find(self, ctx: Context) -> Review:
        """The item's live objects: as `allowed` those to ask the guard about, and as `kept` those that stay anyway."""

    def uninstall(self, ctx: Context) -> None:
        """Have Helm or OLM delete what it installed, other than data."""

    def hand_over(self, ctx: Context, kept: Sequence[Kept]) -> None:
        """Give up what stays because someone else needs it."""

    def finish(self, ctx: Context, kept: Sequence[Ref]) -> None:
        """Delete the item's own records, or leave in them what a later `purge` must be able to find."""

    def namespace_users(self, ctx: Context) -> Sequence[str]:
        return ()


def remove(ctx: Context, removal: Removal[Any]) -> None:
    take_back_appends(ctx, removal.options, removal.namespace or removal.options.namespace)
    if not removal.namespace:
        return
    forget_checked(ctx)
    removal.begin(ctx)
    request, home = removal.request, NAMESPACE.ref(removal.namespace)
    kept, listed = remove_installed(ctx, removal)
    if request.purge and request.declared is not None:
        crds = ctx.hooks.operators.kept_crds(ctx, request)
        remove_set(ctx, crds, DeletionRequest(purge=True, leaving=request.leaving), wait=removal.options.wait)
    refs = still_ours([each for each in kept if not (request.purge and NAMESPACE.matches(each.obj))], request)
    if listed and created_by_us(listed) and (refs or not request.purge):
        refs.append(home)
    # The record goes last but for its own namespace, so that a killed run can be finished.
    with ctx.locks[removal.namespace]:
        removal.finish(ctx, refs)
        _remove_namespace(ctx, removal, listed)


def remove_installed(ctx: Context, removal: Removal[Any]) -> tuple[list[Kept], Object | None]:
    """All but the item's records and its own namespace. Returns what stays, and that namespace if the item lists it."""
    request, home = removal.request, NAMESPACE.ref(removal.namespace)
    if removal.has_installer:
        if request.purge:
            _purge_custom_resources(ctx, removal.find(ctx).allowed, request)
        removal.uninstall(ctx)
    found = removal.find(ctx)
    report_kept(ctx, found.kept)
    listed = next((obj for obj in found.allowed if Ref.of(obj) == home), None)
    others = [obj for obj in found.allowed if obj is not listed]
    kept = [*found.kept, *remove_set(ctx, others, request, wait=removal.options.wait)]
    removal.hand_over(ctx, kept)
    return kept, listed


def still_ours(kept: Sequence[Kept], request: DeletionRequest) -> list[Ref]:
    """What a later run, with `purge` or more permissions, could delete."""
    return [
        Ref.of(each.obj) for each in kept if not each.is_claimed and (request.named is None or created_by_us(each.obj))
    ]


def _purge_custom_resources(ctx: Context, objects: Sequence[Object], request: DeletionRequest) -> None:
    """While their controller still runs, or nothing would ever remove their finalizers. The item's own go later."""
    own = {Ref.of(obj).identity for obj in objects}
    crds = review(ctx, list(filter(CRD.matches, objects)), request).allowed
    resources = [obj for crd in crds for obj in objects_of(ctx, crd) if Ref.of(obj).identity not in own]
    reviewed = review(ctx, resources, request)
    report_kept(ctx, reviewed.kept)
    delete_allowed(ctx, reviewed)


def _remove_namespace(ctx: Context, removal: Removal[Any], listed: Object | None) -> None:
    namespace = None
    with ignoring(Reason.FORBIDDEN):  # A user who is confined to it could not delete it either.
        namespace = listed or ctx.cluster.get(NAMESPACE.ref(removal.namespace))
    # Of several items in one namespace, only the last to end finds it empty.
    purged = [each for each in ctx.stack_items if isinstance(each, ReadinessOptions) and each.purge]
    names = {removal.options.name, *(each.name for each in purged if each.state == "absent" and removal.request.purge)}
    if not namespace or not (listed or removal.shares_namespace or created_for(namespace) in names):
        return
    if users := removal.namespace_users(ctx):
        keep(ctx, Ref.of(namespace), f"it is used by {listing(users)}")
    elif not removal.request.purge:  # It stays whoever else needs it, so the guard need not read their claims.
        keep(ctx, Ref.of(namespace), removal.request.objection(namespace))
    else:
        remove_namespaces(ctx, [namespace], removal.request)
