"""The one guard that decides every deletion. What it cannot read, it keeps."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from ..._base.errors import BringupError, Reason
from ..._base.kinds import CRD, NAMESPACE, STATEFUL_SET, VOLUME_CLAIM
from ..._base.objects import Kind, Object, Ref, dig, name_of, namespace_of
from ..context import Context
from ..rules.crds import group_of
from ..rules.ordering import is_custom
from ..rules.protection import DATA_KINDS, WITHOUT_PURGE, Claims, Request, holds_data
from .dependents import Dependent, dependents_of


@dataclass(frozen=True)
class Kept:
    obj: Object
    why: str
    is_claimed: bool = False  # Someone else needs it, so it leaves our inventory.
    read_failure: Reason | None = None  # Set if it stays only because something could not be read.


@dataclass
class Review:
    allowed: list[Object] = field(default_factory=list)
    kept: list[Kept] = field(default_factory=list)
    to_release: list[Dependent] = field(default_factory=list)  # These must lose their owner before it goes.


def review(ctx: Context, objects: Sequence[Object], request: Request, *, recreating: bool = False) -> Review:
    """Sort live objects into those that may go and those that stay. Writes nothing.

    An object that is `recreating` is back at once, so others' claims on it do not count.
    """
    result = Review()
    if not objects:
        return result
    claims, unreadable = list(ctx.claims), []
    for source in () if recreating else ctx.hooks.claim_sources:
        try:
            claims += source.read(ctx, request.leaving) if any(map(source.covers, objects)) else ()
        except BringupError as error:
            if error.reason not in source.unreadable:
                raise
            if not request.is_subject:
                unreadable.append((source, error))
    index = Claims(claims)
    for obj in objects:
        claim = "" if recreating else _claim_on(ctx, obj, index)
        read_error = next((error for source, error in unreadable if source.covers(obj)), None)
        if claim:
            result.kept.append(Kept(obj, claim, is_claimed=True))
        elif objection := request.objection(obj):
            result.kept.append(Kept(obj, objection))
        elif read_error:
            why = f"whether anything else needs it is unknown. {read_error.message.rstrip('.')}"
            result.kept.append(Kept(obj, why, read_failure=read_error.reason))
        else:
            result.allowed.append(obj)
    while True:  # Each object that has to stay can be a reason for others to stay.
        count = len(result.kept)
        _keep_definitions_in_use(result)
        _protect_dependents(ctx, result, request, index)
        if len(result.kept) == count:
            return result


def _claim_on(ctx: Context, obj: Object, claims: Claims) -> str:
    ref = Ref.of(obj)
    for claim in claims.in_any_group(ref):
        if claim.ref.type.group == ref.type.group:
            return claim.why
        # One object can be served by two API groups, as Ingresses and Events have been.
        other = ctx.cluster.get(claim.ref._replace(namespace=ref.namespace), metadata_only=True)
        if other and other["metadata"]["uid"] == obj["metadata"]["uid"]:
            return claim.why
    if CRD.matches(obj):
        defined = group_of(obj), obj["spec"]["names"]["kind"]
        inside = next((claim for claim in claims if claim.ref.identity[:2] == defined), None)
    elif NAMESPACE.matches(obj):
        inside = next((claim for claim in claims if claim.ref.namespace == name_of(obj)), None)
    else:
        return ""
    return f"{inside.ref} would go with it, and {inside.why}" if inside else ""


def _keep_definitions_in_use(result: Review) -> None:
    """A CRD takes its objects with it, the kept ones too."""
    kept = {Ref.of(each.obj).identity[:2]: each for each in result.kept}
    for crd in list(filter(CRD.matches, result.allowed)):
        if inside := kept.get((group_of(crd), crd["spec"]["names"]["kind"])):
            _keep(result, Kept(crd, f"{Ref.of(inside.obj)} would go with it, and {inside.why}"))


def _protect_dependents(ctx: Context, result: Review, request: Request, claims: Claims) -> None:
    """The garbage collector must not take what we would not delete ourselves."""
    result.to_release = []
    if not result.allowed:
        return
    kept = {each.obj["metadata"]["uid"]: each for each in result.kept}
    going = {obj["metadata"]["uid"] for obj in result.allowed}
    kinds = _kinds_to_protect(result.allowed, request, claims)
    dependents, unreadable = dependents_of(ctx, result.allowed, kinds, [each.obj for each in result.kept])
    for dependent in dependents:
        obj, uid = dependent.obj, dependent.obj["metadata"]["uid"]
        why = kept[uid].why if uid in kept else ""
        if not why and uid not in going:
            why = _why_needed(obj, request, claims)
        # Whether a namespace or a CRD goes also depends on what is in it, which is found out later.
        has_contents = NAMESPACE.matches(obj) or CRD.matches(obj)
        if dependent.can_be_released and (why or has_contents):
            result.to_release.append(dependent)
        elif why:
            _keep(result, Kept(dependent.owner, f"the garbage collector would take {Ref.of(obj)} with it, and {why}"))
    if VOLUME_CLAIM in unreadable and not request.purge and not request.is_subject:
        why = (
            "whether it owns a volume claim is unknown. Grant `list` on persistentvolumeclaims and `get` on their "
            "owners, or set `purge`"
        )
        for obj in list(filter(_may_own_claims, result.allowed)):
            _keep(result, Kept(obj, why, read_failure=Reason.FORBIDDEN))


def _kinds_to_protect(owners: Sequence[Object], request: Request, claims: Claims) -> set[Kind]:
    kinds: set[Kind] = set()
    if not request.is_subject:
        # A namespaced object can own only what is in its own namespace.
        namespaces = set(map(namespace_of, owners))
        within_reach = [claim for claim in claims if "" in namespaces or claim.ref.namespace in ("", *namespaces)]
        kinds |= {NAMESPACE, CRD, *(claim.ref.type for claim in within_reach)}
    if not request.purge:
        kinds |= set(DATA_KINDS)
    return kinds


def _why_needed(obj: Object, request: Request, claims: Claims) -> str:
    for claim in claims.in_any_group(Ref.of(obj)):
        return claim.why
    return WITHOUT_PURGE if holds_data(obj) and not request.purge else ""


def _may_own_claims(obj: Object) -> bool:
    if STATEFUL_SET.matches(obj):
        return bool(dig(obj, "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted") == "Delete")
    return is_custom(Ref.of(obj).type)


def _keep(result: Review, kept: Kept) -> None:
    if kept.obj in result.allowed:
        result.allowed.remove(kept.obj)
        result.kept.append(kept)
