"""Compares an object in three states: as it is, as it was last applied, and as it is wanted.

Drift is the first against the second, and a change is the second against the third.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

from .._base.changes import comparable
from .._base.managed_fields import entries_of, is_item
from .._base.objects import Object, Path, dig, same
from .._base.ownership import EDITOR, MANAGER

OUR_MANAGERS = (MANAGER, EDITOR)


class Difference(NamedTuple):
    """One field. A list's item may have another index on each side."""

    live_path: Path | None  # None where that side lacks the field.
    other_path: Path | None
    manager: str | None  # Who set the live value.

    @property
    def path(self) -> Path:
        return self.live_path or self.other_path or ()


class _FieldOwner(NamedTuple):
    """A field manager, with what it owns below the field at hand. That is empty if it owns the field as a whole."""

    manager: str
    fields: Object


class _Pair(NamedTuple):
    step: str  # As managedFields names it.
    live_key: Any  # The key or index, or None.
    other_key: Any


def differences(live: Object, other: Object, ours: Collection[str] = OUR_MANAGERS) -> list[Difference]:
    return list(_differences(comparable(live), comparable(other), (), (), _holders_of(live), ours))


def has_manager(live: Object, managers: Collection[str]) -> bool:
    return any(holder.manager in managers for holder in _holders_of(live))


def without_drift(live: Object, wanted: Object, ours: Collection[str]) -> Object:
    """What was last applied, for an object of which no copy is stored.

    A field that only `ours` hold still has the applied value. One that another manager has set gets the wanted value.
    """
    return dict(_without_drift(comparable(live), comparable(wanted), _holders_of(live), ours))


def _holders_of(live: Object) -> list[_FieldOwner]:
    newest_first = sorted(entries_of(live), key=lambda each: each.get("time", ""), reverse=True)
    return [_FieldOwner(each.get("manager", ""), each["fieldsV1"]) for each in newest_first if each.get("fieldsV1")]


def _differences(
    live: Any, other: Any, at: Path, other_at: Path, holders: Sequence[_FieldOwner], ours: Collection[str]
) -> Iterator[Difference]:
    if same(live, other):
        return
    found = []
    for step, live_key, other_key in _pairs(live, other, holders):
        below = _below(holders, step)
        if live_key is None:
            found.append(Difference(None, (*other_at, other_key), None))
        elif other_key is None:
            found.append(Difference((*at, live_key), None, _last_manager(below, ours)))
        else:
            found += _differences(
                live[live_key], other[other_key], (*at, live_key), (*other_at, other_key), below, ours
            )
    yield from found or [Difference(at, other_at, _last_manager(holders, ours))]


def _without_drift(live: Any, wanted: Any, holders: Sequence[_FieldOwner], ours: Collection[str]) -> Any:
    if same(live, wanted):
        return live
    pairs = _pairs(live, wanted, holders)
    is_atomic = all(not holder.fields for holder in holders)
    if not pairs or is_atomic:
        return live if _last_manager(holders, ours) in (None, *ours) else wanted
    kept = {}
    for step, live_key, wanted_key in (pair for pair in pairs if pair.live_key is not None):
        below = _below(holders, step)
        if wanted_key is not None:
            kept[live_key] = _without_drift(live[live_key], wanted[wanted_key], below, ours)
        elif _last_manager(below, ours) in (None, *ours):
            kept[live_key] = live[live_key]
    return kept if isinstance(live, dict) else list(kept.values())


def _below(holders: Sequence[_FieldOwner], step: str) -> list[_FieldOwner]:
    return [
        _FieldOwner(each.manager, each.fields.get(step, {}))
        for each in holders
        if step in each.fields or not each.fields
    ]


def _pairs(live: Any, other: Any, holders: Sequence[_FieldOwner]) -> list[_Pair]:
    """The children of two values, side by side. Empty if the two have to be compared as a whole."""
    if isinstance(live, dict) and isinstance(other, dict):
        return [
            _Pair(f"f:{key}", None if live.get(key) is None else key, None if other.get(key) is None else key)
            for key in sorted({*live, *other})
            if live.get(key) is not None or other.get(key) is not None
        ]
    if not (isinstance(live, list) and isinstance(other, list)):
        return []
    steps = sorted({step for holder in holders for step in holder.fields if step.startswith("k:")})

    def identity(item: Any) -> str:
        name = dig(item, "name")
        return next((step for step in steps if is_item(step, item)), "" if name is None else f"name:{name}")

    lives, others = ({identity(item): index for index, item in enumerate(items)} for items in (live, other))
    if "" in {*lives, *others} or (len(lives), len(others)) != (len(live), len(other)):
        return []
    return [_Pair(step, lives.get(step), others.get(step)) for step in {**lives, **others}]


def _last_manager(holders: Sequence[_FieldOwner], ours: Collection[str]) -> str | None:
    """It is one of ours only if nobody else holds the field, which means that the declaration has changed."""
    managers = sorted((holder.manager for holder in holders), key=lambda manager: manager in ours)
    return managers[0] if managers else None
