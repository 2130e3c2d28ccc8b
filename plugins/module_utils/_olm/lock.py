"""Pins an operator, and those that it depends on, to their entry in the lock file."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from .._base.errors import BringupError, Reason
from .._base.kinds import SUBSCRIPTION
from .._base.lock import OPERATORS, Lock, Locked, Request
from .._base.text import listing
from .._base.versions import sort_key
from .._core.options import ItemOptions, SourceOptions
from .options import V1, OperatorOptions
from .v0.desired import stack_operators_in
from .v0.namespace_state import package_in


def request_of(options: OperatorOptions) -> Request:
    return Request.of(
        OPERATORS,
        options.name,
        channel=options.channel,
        source=options.source,
        version=options.version,
        starting_csv=options.pinned_csv,
    )


def locked_operator(options: OperatorOptions, lock: Lock) -> OperatorOptions:
    return pinned_to(options, lock.require(request_of(options)))


def all_locked(operators: Sequence[OperatorOptions], lock: Lock) -> list[OperatorOptions]:
    """With their dependencies, for work outside a stack."""
    pinned = [each if each.state == "absent" else locked_operator(each, lock) for each in operators]
    for operator in list(pinned):
        pinned += locked_dependencies(operator, pinned).values()
    return pinned


def pinned_to(options: OperatorOptions, entry: Locked) -> OperatorOptions:
    """The lock also holds an operator that would follow its channel."""
    return replace(
        options,
        state="present",
        approval="",
        starting_csv=options.pinned_csv,
        version=entry.version,
        channel=options.channel or entry.channel,
        locked=entry,
    )


def locked_dependencies(options: OperatorOptions, declared: Sequence[ItemOptions]) -> dict[str, OperatorOptions]:
    """Only OLM v0 installs dependencies. It does so in the operator's own namespace."""
    if options.olm_api == V1 or not (options.locked and options.locked.dependencies):
        return {}
    has = set(stack_operators_in(options.namespace, declared))
    operators = [each for each in declared if isinstance(each, OperatorOptions)]
    if not options.namespace:  # It may turn out to be any.
        has |= {each.name for each in operators}
    missing = {each.request.name for each in options.locked.dependencies} - has
    # One of several operators that share a dependency may have needed a newer version than the others.
    beside = [each.locked for each in operators if each.locked and each.namespace == options.namespace]
    oldest_first = sorted((each for entry in beside for each in entry.dependencies), key=lambda e: sort_key(e.version))
    return {each.request.name: _dependency(each, options) for each in oldest_first if each.request.name in missing}


def refuse_unlocked(options: OperatorOptions, required: Sequence[str], items: Sequence[ItemOptions]) -> None:
    """OLM would choose the version of a `required` package that neither the lock file nor an item names."""
    named = {each.name for each in items if isinstance(each, OperatorOptions)}
    manifests = (each.obj for item in items if isinstance(item, SourceOptions) for each in item.manifests)
    named.update(package_in(obj) for obj in manifests if SUBSCRIPTION.matches(obj))
    if missing := sorted(set(required) - named):
        raise BringupError(
            Reason.LOCK_MISMATCH,
            f"The lock file has no entry for {listing(missing)}, which {options.name} {options.version} requires. "
            "Run cluster_lock. If that cannot tell the dependencies, add them to `bringup_operators` first.",
        )


def _dependency(entry: Locked, of: OperatorOptions) -> OperatorOptions:
    return OperatorOptions(
        name=entry.request.name,
        namespace=of.namespace,
        olm_api=of.olm_api,
        channel=entry.channel,
        version=entry.version,
        target_namespaces=of.target_namespaces,
        operator_group=of.operator_group,
        wait=of.wait,
        wait_timeout=of.wait_timeout,
        failure_grace=of.failure_grace,
        allow_data_loss=of.allow_data_loss,
        allow_downgrade=of.allow_downgrade,
        repair=of.repair,
        locked=entry,
        needed_by=of,
    )
