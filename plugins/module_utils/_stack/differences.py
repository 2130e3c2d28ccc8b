"""A row's `drift`, `differences` and `diffs`: what an item's changes put back, and what they change."""

from __future__ import annotations

import contextlib
import difflib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from .._base.changes import Change, comparable
from .._base.errors import BringupError
from .._base.kinds import CRD, JOB
from .._base.masking import HIDDEN, HIDDEN_CHANGED
from .._base.objects import Object, Path, Ref, dig, same
from .._base.ownership import MANAGER
from .._base.redaction import Secrets
from .._base.text import clipped
from .._core.predictions import is_check_mode, without_predictions
from .._manifests.dumper import dump_for_reading
from . import drift
from .drift import OUR_MANAGERS
from .item import StackItem

DRIFT, CHANGE = "drift", "change"
LONGEST_VALUE = 240
VERSIONS = ("spec", "versions")
MAX_SCHEMA_FIELDS = 10
MAX_DIFF_LINES = 500  # For one object. A row is also a job's artifact.


@dataclass(frozen=True)
class _States:
    """Each is None where the object does not exist."""

    ref: Ref
    live: Object | None
    applied: Object | None
    wanted: Object | None

    @property
    def change(self) -> Change:
        return Change(self.ref, self.applied, self.wanted)

    @property
    def drift(self) -> Change:
        """The way back, from what is live to what was applied."""
        return Change(self.ref, self.live, self.applied)


def read_what_it_had(item: StackItem) -> None:
    """To tell an object that someone has deleted from one that is new."""
    if is_check_mode(item.stack) and item.outcome.changes:
        with contextlib.suppress(BringupError):
            item.had = list(item.kind.has(item.options, without_predictions(item.context())))


def compared(item: StackItem) -> Object:
    """After a real run, only the drift that it has corrected is listed."""
    secrets, ours = item.stack.secrets, (*OUR_MANAGERS, *item.outcome.field_managers)
    objects = sorted(_all_states(item, ours), key=lambda each: (each.ref.kind, each.ref.namespace, each.ref.name))
    for each in objects:
        secrets.learn_replaced(each.live, each.wanted)
        secrets.learn_replaced(each.applied, each.wanted)
    drifts = [_Shown(each.drift, DRIFT, secrets) for each in objects if _differs(each.drift)]
    found = [entry for each in drifts for entry in each.entries(ours)]
    if not is_check_mode(item.stack):
        taken_back = [entry for entry in found if entry["manager"] not in (None, *OUR_MANAGERS)]
        return {"drift": list(map(_without_values, taken_back)), "differences": taken_back, "diffs": []}
    changes = [_Shown(each.change, CHANGE, secrets) for each in objects if _differs(each.change)]
    found += [entry for each in changes for entry in each.entries(ours)]
    by_controllers = [_Shown(each, CHANGE, secrets) for each in item.outcome.preview.by_controllers if _differs(each)]
    once = {(*map(entry.get, ("kind", "namespace", "name")), entry["field"]): entry for entry in reversed(found)}
    return {
        "drift": [_without_values(entry) for entry in reversed(once.values()) if not _is_in_new_object(entry)],
        "differences": [*found, *(entry for each in by_controllers for entry in each.entries(ours))],
        "diffs": [diff for each in (*drifts, *changes, *by_controllers) for diff in each.diff()],
    }


def _all_states(item: StackItem, ours: tuple[str, ...]) -> Iterator[_States]:
    outcome, had = item.outcome, {ref.identity for ref in item.had}
    declared = {(each.ref.kind, each.ref.name) for each in item.will_have}
    for whole in outcome.changes:
        change = item.plan.as_drift(whole) if item.plan else whole
        if change is None or (whole.after and whole.ref in outcome.protected):
            continue
        ref, live, wanted = change.ref, change.before, change.after
        if ref.identity in outcome.last_applied:
            applied = outcome.last_applied[ref.identity]
        elif live is None:  # A Job may have removed itself.
            applied = wanted if ref.identity in had and ref.type != JOB else None
        elif wanted is None:
            applied = live
        else:
            is_adopted = (
                (ref.kind, ref.name) in declared and ref.identity not in had and not drift.has_manager(live, ours)
            )
            applied = live if is_adopted else drift.without_drift(live, wanted, ours)
        yield _States(ref, live, applied, wanted)


def _differs(change: Change) -> bool:
    return not same(*(obj and comparable(obj) for obj in (change.before, change.after)))


def _without_values(entry: Object) -> Object:
    return {key: entry[key] for key in ("kind", "namespace", "name", "action", "field", "manager")}


def _is_in_new_object(entry: Object) -> bool:
    return bool(entry["field"]) and entry["action"] != "updated"


class _Shown:
    """One object's drift or change. Every value comes from copies whose secrets are hidden."""

    def __init__(self, change: Change, cause: str, secrets: Secrets) -> None:
        self._change, self._cause, ref = change, cause, change.ref
        self._about = {"kind": ref.kind, "namespace": ref.namespace or None, "name": ref.name, "cause": cause}
        self._before: Object | None = None
        self._after: Object | None = None
        if ref.type == CRD and not (change.before and change.after):
            return  # Its whole schema would bury the rest.
        if cause == DRIFT:  # The later state is the one that says "changed" of a hidden value.
            self._after, self._before = secrets.shown(Change(ref, change.after, change.before))
        else:
            self._before, self._after = secrets.shown(change)

    def entries(self, ours: tuple[str, ...]) -> Iterator[Object]:
        """Of drift, `old` is what was applied and `new` what is live."""
        change, is_drift = self._change, self._cause == DRIFT
        whole = {**self._about, "action": change.action, "field": None, "manager": None, "old": None, "new": None}
        if change.before is None or change.after is None:
            yield whole
            for path in () if is_drift else _image_paths(self._after, ()):
                yield {**whole, "field": _field(self._after, path), "new": dig(self._after, *path)}
            return
        found = drift.differences(change.before, change.after, ours)
        in_schemas = [each for each in found if change.ref.type == CRD and each.path[:2] == VERSIONS]
        if len(in_schemas) > MAX_SCHEMA_FIELDS:  # A plan's `crd_changes` has those that matter, and the diff the rest.
            found = [each for each in found if each.path[:2] != VERSIONS]
            yield {**whole, "field": ".".join(VERSIONS), "manager": in_schemas[0].manager if is_drift else MANAGER}
        for at, other_at, manager in found:
            before, after = (
                None if path is None else dig(obj, *path) for obj, path in ((self._before, at), (self._after, other_at))
            )
            old, new = _brief(after, before) if is_drift else _brief(before, after)
            field = _field(self._after, other_at or ()) if at is None else _field(self._before, at)
            who = manager if is_drift or at is None else MANAGER
            yield {**whole, "field": field, "manager": who, "old": old, "new": new}

    def diff(self) -> Iterator[Object]:
        old, new = (dump_for_reading(obj).splitlines() if obj else [] for obj in (self._before, self._after))
        lines = list(difflib.unified_diff(*((new, old) if self._cause == DRIFT else (old, new)), lineterm=""))[2:]
        if lines:
            yield {**self._about, "lines": lines[:MAX_DIFF_LINES], "more": max(len(lines) - MAX_DIFF_LINES, 0)}


def _field(obj: Object | None, path: Path) -> str:
    """A list's item goes by its name, unless that is hidden."""
    written = ""
    for length, step in enumerate(path, 1):
        name = dig(obj, *path[:length], "name", default=step)
        is_hidden = HIDDEN in str(name) or HIDDEN_CHANGED in str(name)
        written += f"[{step if is_hidden else name}]" if isinstance(step, int) else f".{step}"
    return written.lstrip(".")


def _image_paths(value: Any, path: Path) -> Iterator[Path]:
    if isinstance(value, (dict, list)):
        for key, child in value.items() if isinstance(value, dict) else enumerate(value):
            if key == "image" and isinstance(child, str):
                yield (*path, key)
            yield from _image_paths(child, (*path, key))


def _brief(old: Any, new: Any) -> tuple[Any, Any]:
    """Of two texts with several lines, only the lines that differ. A mapping or a list becomes JSON."""
    if isinstance(old, str) and isinstance(new, str) and "\n" in old + new:
        old_lines, new_lines = old.splitlines(), new.splitlines()
        common = set(old_lines) & set(new_lines)
        old, new = ("\n".join(line for line in lines if line not in common) for lines in (old_lines, new_lines))

    def short(value: Any) -> Any:
        value = json.dumps(value, ensure_ascii=False) if isinstance(value, (dict, list)) else value
        return clipped(value, LONGEST_VALUE) if isinstance(value, str) else value

    return short(old), short(new)
