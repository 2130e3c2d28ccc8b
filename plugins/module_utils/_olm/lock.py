"""Pins an operator, and those that it depends on, to their entry in the lock file."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from .._base.lock import OPERATORS, Lock, Locked, Request
from .._base.versions import sort_key
from .._core.options import ItemOptions
from .options import V1, OperatorOptions
from .v0.desired import stack_operators_in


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
