"""The one guard that decides every deletion. What it cannot read, it keeps."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from ..._base.errors import BringupError, Reason
from ..._base.findings import Code
from ..._base.gitops import mark_against_deletion
from ..._base.kinds import CRD, DEPLOYMENT, NAMESPACE, OPERATOR_GROUP, SECRET, STATEFUL_SET, VOLUME_CLAIM
from ..._base.objects import Kind, Object, Ref, dig, is_deleting, labels_of, name_of, namespace_of
from ..._base.records import is_record
from ..._base.text import listing
from ..applying.crd_names import group_of
from ..applying.ordering import is_custom
from ..context import Context
from ..operators import is_needed_by, is_operator
from .data import is_issued_by_cluster
from .dependents import Dependent, custom_kinds, dependents_of
from .protection import DATA_KINDS, WITHOUT_PURGE, Claims, DeletionRequest, has_no_parts, holds_data


@dataclass(frozen=True)
class Kept:
    obj: Object
    why: str
    is_claimed: bool = False  # Someone else needs it, so it leaves our inventory.
    is_data: bool = False  # It stays because it holds or owns data.
    read_failure: Reason | None = None  # Set if it stays only because something could not be read.


@dataclass
class Review:
    allowed: list[Object] = field(default_factory=list)
    kept: list[Kept] = field(default_factory=list)
    to_release: list[Dependent] = field(default_factory=list)  # These must lose their owner before it goes.
    owned_data: list[Kept] = field(default_factory=list)  # Those of them that the task does not know otherwise.
    unread: set[str] = field(default_factory=set)  # With `reports_unread`: the kinds that could not be read.
    to_orphan: set[Ref] = field(default_factory=set)  # These go without their dependents, some of which we may not see.


def review(ctx: Context, objects: Sequence[Object], request: DeletionRequest, *, recreating: bool = False) -> Review:
    """Sort live objects into those that may go and those that stay. Writes nothing.

    An object that is `recreating` is back at once, so others' claims on it do not count.
    """
    result = Review()
    if not objects:
        return result
    claims, unreadable, leaving = list(ctx.claims), [], [*request.leaving, *ctx.leaving]
    is_bookkeeping = request.is_subject and all(map(is_record, objects))  # No other inventory lists a record of ours.
    sources = () if recreating or is_bookkeeping else ctx.hooks.load_all().claim_sources
    for source in sources:
        try:
            claims += source.read(ctx, objects, leaving) if any(map(source.covers, objects)) else ()
        except BringupError as error:
            if error.reason not in source.unreadable:
                raise
            if not request.is_subject:
                unreadable.append((source, error))
    index, doubts = (Claims(each for each in claims if each.is_certain == wanted) for wanted in (True, False))
    for obj in objects:
        claim = "" if recreating else _claim_on(ctx, obj, index)
        read_error = next((error for source, error in unreadable if source.covers(obj)), None)
        if claim:
            result.kept.append(Kept(obj, claim, is_claimed=True))
        elif objection := (replace(request, declared=None) if uninstalls(request, obj) else request).objection(obj):
            result.kept.append(Kept(obj, objection, is_data=holds_data(obj) and not request.purge))
        elif request.declared is not None and not request.purge and (mark := mark_against_deletion(obj)):
            result.kept.append(Kept(obj, f"it is marked `{mark}`, and {WITHOUT_PURGE}", is_data=True))
        elif doubt := _claim_on(ctx, obj, doubts):
            result.kept.append(Kept(obj, doubt))
        elif ctx.unknown_items and request.declared is not None and _is_data(ctx, obj):
            why = f"it may be moving to {listing(ctx.unknown_items)}, whose objects are not known yet. Run this again"
            result.kept.append(Kept(obj, why))
        elif read_error:
            why = f"whether anything else needs it is unknown. {read_error.message.rstrip('.')}"
            result.kept.append(Kept(obj, why, read_failure=read_error.reason))
        else:
            result.allowed.append(obj)
    while True:  # Each object that has to stay can be a reason for others to stay.
        count = len(result.kept)
        _keep_definitions_in_use(result)
        _keep_groups_in_use(result)
        _protect_dependents(ctx, result, request, index)
        if len(result.kept) == count:
            return result


def uninstalls(request: DeletionRequest, obj: Object) -> bool:
    """Whether it is an item's operator. That is not simply deleted, and its own removal keeps its data."""
    return request.declared is not None and is_operator(obj)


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
            _keep(result, Kept(crd, f"{Ref.of(inside.obj)} would go with it, and {inside.why}", is_data=inside.is_data))


def _keep_groups_in_use(result: Review) -> None:
    """OLM stops an operator that loses its OperatorGroup. One that another item claims is that item's concern."""
    operators = [Ref.of(each.obj) for each in result.kept if is_operator(each.obj) and not each.is_claimed]
    for group in list(filter(OPERATOR_GROUP.matches, result.allowed)):
        if user := next((ref for ref in operators if is_needed_by(ref, Ref.of(group))), None):
            _keep(result, Kept(group, f"it is used by {user}"))


def _protect_dependents(ctx: Context, result: Review, request: DeletionRequest, claims: Claims) -> None:
    """The garbage collector must not take what we would not delete ourselves."""
    result.to_release, result.owned_data, result.to_orphan = [], [], set()
    owners = [obj for obj in result.allowed if not uninstalls(request, obj)]
    if not owners:
        return
    kept = {each.obj["metadata"]["uid"]: each for each in result.kept}
    going = {obj["metadata"]["uid"] for obj in result.allowed}
    kinds = _kinds_to_protect(ctx, owners, request, claims)
    dependents, unreadable = dependents_of(ctx, owners, kinds, [each.obj for each in result.kept])
    reasons = {uid: each.why for uid, each in kept.items()}
    reviewed = {*kept, *going}
    for obj in (each.obj for each in dependents if each.obj["metadata"]["uid"] not in reviewed):
        reasons[obj["metadata"]["uid"]] = _why_needed(ctx, obj, request, claims)
    for dependent in dependents:
        obj, uid = dependent.obj, dependent.obj["metadata"]["uid"]
        if any(map(reasons.get, dependent.through)):
            continue  # It stays with an owner that stays.
        why, is_owned_data = reasons.get(uid), uid not in kept and _is_data(ctx, obj)
        is_only_data = kept[uid].is_data if uid in kept else not claims.in_any_group(Ref.of(obj))
        # Whether a namespace or a CRD goes also depends on what is in it, which is found out later.
        has_contents = NAMESPACE.matches(obj) or CRD.matches(obj)
        is_releasable = dependent.can_be_released or (is_owned_data and (request.is_subject or not holds_data(obj)))
        if why and (not is_releasable or (is_owned_data and request.has_dropped(dependent.owner))):
            taken = f"the garbage collector would take {Ref.of(obj)} with it, and {why}"
            _keep(result, Kept(dependent.owner, taken, is_data=is_only_data))
        elif is_releasable and (why or has_contents):
            result.to_release.append(dependent)
            if why and is_owned_data and is_only_data:
                orphaned = f"it may hold data, and its owner {Ref.of(dependent.owner)} is deleted"
                result.owned_data.append(Kept(obj, orphaned))
    if unreadable and not request.purge:
        _keep_possible_owners(ctx, result, request, unreadable)


def _kinds_to_protect(ctx: Context, owners: Sequence[Object], request: DeletionRequest, claims: Claims) -> set[Kind]:
    kinds: set[Kind] = set()
    if not request.is_subject:
        # A namespaced object can own only what is in its own namespace.
        namespaces = set(map(namespace_of, owners))
        within_reach = [claim for claim in claims if "" in namespaces or claim.ref.namespace in ("", *namespaces)]
        kinds |= {NAMESPACE, CRD, *(claim.ref.type for claim in within_reach)}
    if not request.purge:
        kinds |= set(DATA_KINDS)
        kinds |= set() if request.is_subject and all(map(_is_record, owners)) else {SECRET, *custom_kinds(ctx)}
    return kinds


def _is_record(obj: Object) -> bool:
    """A record of ours or a revision of Helm's. Nothing makes such a record the owner of data."""
    return is_record(obj) or (SECRET.matches(obj) and labels_of(obj).get("owner") == "helm")


def _why_needed(ctx: Context, obj: Object, request: DeletionRequest, claims: Claims) -> str:
    for claim in claims.in_any_group(Ref.of(obj)):
        return claim.why
    return WITHOUT_PURGE if _is_data(ctx, obj) and not request.purge else ""


def _is_data(ctx: Context, obj: Object) -> bool:
    """Whether it would be a loss, if no manifest brought it back."""
    if not (SECRET.matches(obj) or is_custom(Ref.of(obj).type)):
        return holds_data(obj)
    replaceable = (is_issued_by_cluster, *ctx.hooks.load_all().replaceable)
    return not (is_deleting(obj) or any(check(obj) for check in replaceable))


def _keep_possible_owners(
    ctx: Context, result: Review, request: DeletionRequest, unreadable: Mapping[Kind, Reason]
) -> None:
    """Anything can own anything. What is known to own data stays, and configuration goes without its dependents.

    The garbage collector takes all of an owner's dependents or none, and a workload must not leave its pods running.
    So for the rest the gap is reported.
    """
    for obj in [obj for obj in result.allowed if not uninstalls(request, obj)]:
        likely = {(kind.group, kind.kind) for kind in _likely_owned(ctx, obj, request)}
        if names := sorted({kind.kind for kind in unreadable if (kind.group, kind.kind) in likely}):
            if request.reports_unread:
                result.unread.update(names)
                continue
            why = (
                f"whether it owns a {' or '.join(names)} is unknown. Grant `list` on those and `get` on their owners, "
                "check that any conversion webhook answers, or set `purge`"
            )
            _keep(result, Kept(obj, why, read_failure=Reason.FORBIDDEN))
    # The garbage collector cannot read a broken kind either, and may hold up an orphaning deletion until it can.
    if Reason.FORBIDDEN in unreadable.values():
        result.to_orphan = {Ref.of(obj) for obj in result.allowed if has_no_parts(obj) and not _is_record(obj)}
    if not all(map(_is_record, result.allowed)):
        kinds = listing(sorted({kind.kind for kind in unreadable}), 5)
        ctx.outcome.add_unverified(Code.LEFTOVERS, f"Whether what is deleted owns any {kinds} could not be read.")


def _likely_owned(ctx: Context, obj: Object, request: DeletionRequest) -> set[Kind]:
    if owned_kinds := ctx.hooks.rules_for(obj).owned_kinds:
        return {VOLUME_CLAIM, SECRET, *owned_kinds(obj)}
    if request.is_subject and not request.own_kinds:
        return set()
    if is_custom(Ref.of(obj).type):
        return {VOLUME_CLAIM, SECRET, *request.own_kinds}
    if (
        STATEFUL_SET.matches(obj)
        and dig(obj, "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted") == "Delete"
    ):
        return {VOLUME_CLAIM, *request.own_kinds}
    return set(request.own_kinds) if DEPLOYMENT.matches(obj) or STATEFUL_SET.matches(obj) else set()


def _keep(result: Review, kept: Kept) -> None:
    if kept.obj in result.allowed:
        result.allowed.remove(kept.obj)
        result.kept.append(kept)
