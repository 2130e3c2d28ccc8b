"""Owner references."""

from __future__ import annotations

from ..._base.errors import BringupError, Reason
from ..._base.objects import Kind, Object, Ref, annotations_of, merged, owners_of

# On an owner: the kinds of the objects that `owners` tied to it and that we did not create.
ADOPTED_KINDS = "bringup.operators/adopted-kinds"


def adopted_kinds(owner: Object) -> set[Kind]:
    entries = (entry.rpartition("/") for entry in annotations_of(owner).get(ADOPTED_KINDS, "").split(","))
    return {Kind(api_version, kind) for api_version, _slash, kind in entries if api_version}


def with_adopted_kind(owner: Object, kind: Kind) -> Object:
    """Record `kind` on the owner, so that a later removal can keep adopted objects from the garbage collector."""
    entries = sorted(f"{each.api_version}/{each.kind}" for each in {*adopted_kinds(owner), kind})
    return dict(merged(owner, {"metadata": {"annotations": {ADOPTED_KINDS: ",".join(entries)}}}))


def reference_to(owner: Object, *, block_deletion: bool) -> Object:
    ref = Ref.of(owner)
    identity = {
        "apiVersion": ref.api_version,
        "kind": ref.kind,
        "name": ref.name,
        "uid": owner["metadata"].get("uid", ""),
    }
    return {**identity, "controller": True, "blockOwnerDeletion": block_deletion}


def refuse_impossible(owned: Ref, owner: Ref) -> None:
    if owner.namespace not in ("", owned.namespace):
        raise BringupError(
            Reason.OWNER_CONFLICT,
            f"{owner} cannot own {owned}: the garbage collector would not find an owner in another namespace, "
            "and would delete the object. Choose a cluster-scoped owner, or one in the same namespace.",
        )


def controlled_by(owned: Object, owner: Object) -> Object:
    refuse_impossible(Ref.of(owned), Ref.of(owner))
    wanted = reference_to(owner, block_deletion=True)
    references = owners_of(owned)
    if any(reference["uid"] == wanted["uid"] and reference.get("controller") for reference in references):
        return owned
    others = [r for r in references if (r["kind"], r["name"]) != (wanted["kind"], wanted["name"])]
    if rival := next((reference for reference in others if reference.get("controller")), None):
        message = (
            f"{Ref.of(owned)} is already controlled by {rival['kind']} {rival['name']}, and can have one controller "
            "only. Remove that reference first."
        )
        raise BringupError(Reason.OWNER_CONFLICT, message)
    return dict(merged(owned, {"metadata": {"ownerReferences": [*others, wanted]}}))
