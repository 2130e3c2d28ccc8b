"""Which namespaces an operator watches, and so which OperatorGroup it gets."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from ...._base.errors import BringupError, Reason
from ...._base.objects import Object, Ref, dig, name_of
from ...._base.ownership import created_by_us
from ...._base.text import listing

SHARED_NAMESPACES = ("openshift-operators", "operators")
ALL: frozenset[str] = frozenset()

Targets = frozenset[str]  # Empty means all namespaces.


def targets_of(group: Object) -> Targets:
    listed = dig(group, "spec", "targetNamespaces")
    if not listed and any(dig(group, "spec", "selector", default={}).values()):
        listed = dig(group, "status", "namespaces") or ["(none that match its selector)"]
    return frozenset(listed or ()) - {""}


def describe(targets: Targets) -> str:
    return listing(sorted(targets)) if targets else "all namespaces"


def modes_needed(targets: Targets, namespace: str) -> set[str]:
    if not targets:
        return {"AllNamespaces"}
    own = {"OwnNamespace"} if namespace in targets else set()
    return {"MultiNamespace", *own} if len(targets) > 1 else own or {"SingleNamespace"}


def overlap(targets: Targets, namespace: str, other: Targets, other_namespace: str) -> bool:
    """Whether OLM would see two installs as providing their APIs to the same namespace."""
    return not targets or not other or bool({*targets, namespace} & {*other, other_namespace})


@dataclass(frozen=True)
class Wish:
    """What one operator asks of its namespace's OperatorGroup."""

    package: str
    namespace: str
    modes: frozenset[str]  # Empty if unknown.
    targets: Targets | None = None
    csv_namespace: str = ""
    prefers_all: bool = False

    def objection(self, targets: Targets) -> BringupError | None:
        if self.modes and not modes_needed(targets, self.namespace) <= self.modes:
            needed = listing(sorted(modes_needed(targets, self.namespace) - self.modes))
            return BringupError(
                Reason.UNSUPPORTED_INSTALL_MODE,
                f"{self.package} cannot watch {describe(targets)} from namespace {self.namespace}: that takes the "
                f"install mode {needed}, and it supports {listing(sorted(self.modes))}.",
            )
        if self.targets is not None and self.targets != targets:
            message = f"{self.package} is to watch {describe(self.targets)}, not {describe(targets)}."
            return BringupError(Reason.OPERATOR_GROUP_CONFLICT, message)
        if targets and self.csv_namespace not in ("", self.namespace, *targets):
            return BringupError(
                Reason.CSV_NAMESPACE_EXCLUDED,
                f"The CSV of {self.package} would never be copied to {self.csv_namespace} (`csv_namespace`), since "
                f"its OperatorGroup targets only {describe(targets)}.",
            )
        return None

    @property
    def candidates(self) -> list[Targets]:
        if self.targets is not None:
            return [self.targets]
        own = frozenset([self.namespace])
        elsewhere = [frozenset([self.csv_namespace])] if self.csv_namespace else []
        order = [ALL, own] if self.prefers_all else [own, ALL]
        fitting = [t for t in order + elsewhere if not self.modes or modes_needed(t, self.namespace) <= self.modes]
        return fitting or order


def choose_targets(wishes: Sequence[Wish], groups: Sequence[Object], users: Collection[str]) -> Targets:
    """The targets of the one group that these operators share. `users` are the other operators in the namespace."""
    namespace = wishes[0].namespace
    if len(groups) > 1:
        raise too_many_groups(namespace, groups)
    if groups:
        objection = _first_objection(wishes, targets_of(groups[0]))
        if objection is None:
            return targets_of(groups[0])
        _refuse_retargeting(groups[0], wishes, users, objection)
    candidates = [targets for wish in wishes for targets in wish.candidates]
    fitting = next((targets for targets in candidates if not _first_objection(wishes, targets)), None)
    if fitting is not None:
        return fitting
    for wish in wishes:
        objections = [wish.objection(targets) for targets in wish.candidates]
        if all(objections) and objections[0]:
            advice = "Set `target_namespaces` to fit ([] means all), or leave it out."
            raise BringupError(objections[0].reason, f"{objections[0].message} {advice}")
    raise BringupError(
        Reason.OPERATOR_GROUP_CONFLICT,
        f"Namespace {namespace} can have only one OperatorGroup, and none suits {listing(w.package for w in wishes)}: "
        f"{_first_objection(wishes, candidates[0])} Give them different namespaces.",
    )


def too_many_groups(namespace: str, groups: Sequence[Object]) -> BringupError:
    return BringupError(
        Reason.TOO_MANY_OPERATOR_GROUPS,
        f"Namespace {namespace} has the OperatorGroups {listing(map(name_of, groups))}, and OLM installs nothing "
        "unless there is exactly one. Delete all but one.",
    )


def _first_objection(wishes: Sequence[Wish], targets: Targets) -> BringupError | None:
    return next(filter(None, (wish.objection(targets) for wish in wishes)), None)


def _refuse_retargeting(group: Object, wishes: Sequence[Wish], users: Collection[str], objection: BringupError) -> None:
    ref = Ref.of(group)
    if users:
        cause, advice = f"it is used by {listing(sorted(users))}", "Choose another `namespace`."
    elif ref.namespace in SHARED_NAMESPACES and not created_by_us(group):
        cause, advice = "it is the cluster's global one", "Choose another `namespace`."
    elif not created_by_us(group) and all(wish.targets is None for wish in wishes):
        cause, advice = "someone else made it", "Set `target_namespaces` to change it, or choose another `namespace`."
    else:
        return
    message = (
        f"{objection.message} {ref} targets {describe(targets_of(group))} and stays as it is, since {cause}. {advice}"
    )
    raise BringupError(objection.reason, message)
