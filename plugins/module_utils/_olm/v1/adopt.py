"""Hands what an earlier install left, above all its CRDs, over to a ClusterExtension."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from ..._base.errors import BringupError, Problems, Reason
from ..._base.helm_metadata import belongs_to
from ..._base.kinds import CRD, CSV
from ..._base.objects import Object, Ref, is_deleting, labels_of, name_of, namespace_of, owners_of
from ..._base.snapshot import ClusterSnapshot
from ..._core.context import Context
from ..._core.edit import edit
from ..rules.csv import NOT_COPIED, crds_of
from .rules import adoption


def check_adoption(
    ctx: Context, refs: Iterable[Ref], extension: Ref, namespace: str, leaving: Collection[Ref] = ()
) -> None:
    """`leaving` are the CSVs and the ClusterExtension that go before the objects are handed over."""
    problems = Problems()
    with ctx.snapshot() as snapshot:
        for obj in _to_hand_over(ctx, refs, extension, namespace):
            if owner := _owner(snapshot, obj, leaving):
                message = f"{extension} needs {Ref.of(obj)}, which belongs to {owner}. Remove that first."
                problems.add(BringupError(Reason.ALREADY_INSTALLED, message))
    problems.raise_any()


def adopt(ctx: Context, refs: Iterable[Ref], extension: Ref, namespace: str) -> None:
    """What has another owner is left alone, and OLM then names it."""
    with ctx.snapshot() as snapshot:
        free = [obj for obj in _to_hand_over(ctx, refs, extension, namespace) if not _owner(snapshot, obj, ())]
    for obj in free:
        edit(ctx, Ref.of(obj), lambda live: adoption.handed_over(live, extension.name, namespace))


def _to_hand_over(ctx: Context, refs: Iterable[Ref], extension: Ref, namespace: str) -> list[Object]:
    found = filter(None, ctx.each(lambda ref: _get_if_allowed(ctx, ref), [ref for ref in refs if ref.name]))
    return [obj for obj in found if not is_deleting(obj) and not belongs_to(obj, extension.name, namespace)]


def _get_if_allowed(ctx: Context, ref: Ref) -> Object | None:
    try:
        return ctx.cluster.get(ref, metadata_only=True)
    except BringupError as error:
        if error.reason is not Reason.FORBIDDEN:
            raise
        return None  # A user who brings an account for the installer needs no rights on the bundle's objects.


def _is_deleted_csv(snapshot: ClusterSnapshot, owner: Object, obj: Object) -> bool:
    """The garbage collector has yet to take what it owned."""
    return owner["kind"] == CSV.kind and snapshot.find_if_allowed(CSV, namespace_of(obj), name=owner["name"]) == []


def _owner(snapshot: ClusterSnapshot, obj: Object, leaving: Collection[Ref]) -> str:
    gone = {(ref.kind, ref.name) for ref in leaving}
    if owners_of(obj) and all(
        (owner["kind"], owner["name"]) in gone or _is_deleted_csv(snapshot, owner, obj) for owner in owners_of(obj)
    ):
        return ""
    if CRD.matches(obj):  # OLM v0 sets no owner on a CRD.
        csvs = snapshot.find_if_allowed(CSV, selector=NOT_COPIED)
        if csvs is None and adoption.LEFT_BY_V0 in labels_of(obj):
            message = f"OLM v0 installed {Ref.of(obj)}, and one of its operators may still need it."
            raise BringupError(Reason.FORBIDDEN, f"{message} Let this user list CSVs in all namespaces.")
        for csv in csvs or []:
            if name_of(obj) in crds_of(csv, "owned") and Ref.of(csv) not in leaving:
                return str(Ref.of(csv))
    return adoption.other_owner(obj)
