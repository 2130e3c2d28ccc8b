"""How a live object differs from its manifest, and who holds the fields that differ."""

from __future__ import annotations

import copy
from collections.abc import Iterator
from typing import Any

from ..._base.kinds import SECRET
from ..._base.managed_fields import Field, entries_of, fields_in, value_at
from ..._base.objects import Object, Ref, dig, same
from ..._base.ownership import AKS_ENFORCER, Conflict, may_be_overridden
from ..._core.rules.ordering import is_custom

HELM = "helm"  # Its field manager.
EMPTY: tuple[Any, ...] = ("", [], {})
# Charts ship these for their own controllers and hooks to replace.
FILLED_IN = ("f:caBundle", "f:failurePolicy", "f:imagePullSecrets")
# The lists of built-in kinds to which others may add, and what tells their items apart.
MERGE_KEYS = {
    **dict.fromkeys(("containers", "initContainers", "env", "volumes", "webhooks"), ("name",)),
    **dict.fromkeys(("imagePullSecrets", "secrets"), ("name",)),
    "volumeMounts": ("mountPath",),
    "ports": ("containerPort", "port"),
}


def without_nulls(value: Any) -> Any:
    """A template that has nothing to put under a key leaves a null, which the server drops."""
    if isinstance(value, dict):
        return {key: without_nulls(child) for key, child in value.items() if child is not None}
    return list(map(without_nulls, value)) if isinstance(value, list) else value


def is_part_of(wanted: Any, live: Any) -> bool:
    """True where the live object certainly has what the manifest says. The server drops empty values."""
    if live is None:
        return wanted in EMPTY
    if isinstance(wanted, dict) and isinstance(live, dict):
        return all(is_part_of(value, live.get(key)) for key, value in wanted.items())
    if isinstance(wanted, list) and isinstance(live, list):
        return len(wanted) == len(live) and all(map(is_part_of, wanted, live))
    return same(wanted, live)


def without_filled_in(wanted: Object, live: Object) -> Object:
    """`wanted` less the placeholders that someone has filled in since Helm wrote them."""
    result = copy.deepcopy(wanted)
    for entry in entries_of(live):
        manager = entry.get("manager", "")
        is_controller = not may_be_overridden(Conflict(manager, ""))
        for field in fields_in(entry) if manager != HELM else ():
            value = value_at(result, field)
            if value is None or not field[-1].startswith("f:") or is_part_of(value, value_at(live, field)):
                continue
            is_generated = field[-1] in FILLED_IN or (SECRET.matches(live) and field[0] == "f:data")
            if value in EMPTY or manager == AKS_ENFORCER or (is_controller and is_generated):
                del value_at(result, field[:-1])[field[-1][2:]]
    return result


def conflicts(live: Object, result: Object) -> Iterator[Conflict]:
    """The fields that a write with this result would change, with their managers."""
    for entry in entries_of(live):
        for field in fields_in(entry):
            before = value_at(live, field)
            if before not in EMPTY and field[-1] not in FILLED_IN and not same(before, value_at(result, field)):
                yield Conflict(entry.get("manager", "unknown"), _written(field))


def _written(field: Field) -> str:
    return "".join(f".{step[2:]}" if step.startswith("f:") else f"[{step[2:]}]" for step in field)


def three_way(live: Object, old: Object, new: Object) -> Object:
    """`live` after Helm's client-side update from the manifest `old` to `new`. What others have added stays."""
    return dict(_merged(live, old, new, "", {} if is_custom(Ref.of(live).type) else MERGE_KEYS))


def _merged(live: Any, old: Any, new: Any, name: str, keys: dict[str, tuple[str, ...]]) -> Any:
    if isinstance(live, dict) and isinstance(new, dict):
        dropped = set(old) - set(new) if isinstance(old, dict) else set()
        if name in ("strategy", "updateStrategy") and new.get("type") in ("Recreate", "OnDelete"):
            dropped.add("rollingUpdate")
        result = {key: value for key, value in live.items() if key not in dropped}
        result.update({key: _merged(live.get(key), dig(old, key), value, key, keys) for key, value in new.items()})
        return result
    if isinstance(live, list) and isinstance(new, list):
        for key in keys.get(name, ()):
            if _is_keyed(live, key) and _is_keyed(new, key):
                return _merged_list(live, old if isinstance(old, list) else [], new, key, keys)
    return live if same(old, new) and is_part_of(new, live) else new


def _is_keyed(items: list[Any], key: str) -> bool:
    identities = [dig(item, key) for item in items]
    return None not in identities and len(set(map(str, identities))) == len(items)


def _merged_list(live: list[Any], old: list[Any], new: list[Any], key: str, keys: dict[str, tuple[str, ...]]) -> Any:
    lives, olds, news = ({str(dig(item, key)): item for item in items} for items in (live, old, new))
    result = [_merged(lives.get(name), olds.get(name), item, "", keys) for name, item in news.items()]
    for position, (name, item) in enumerate(lives.items()):
        if name not in news and name not in olds:
            result.insert(position, item)
    return result
