"""Argo CD's sync waves, which order the objects of one item."""

from __future__ import annotations

import re
from collections.abc import Sequence

from .._base.errors import BringupError, Reason
from .._base.gitops import sync_options
from .._base.kinds import CRD, NAMESPACE
from .._base.objects import Object, Ref, annotations_of, dig
from .deleting.protection import as_deleted
from .operators import is_needed_by, is_operator

WAVE = "argocd.argoproj.io/sync-wave"
HOOK = "argocd.argoproj.io/hook"
PHASES = {"PreSync": -1, "PostSync": 1}

Wave = tuple[int, int]  # The phase, and the wave within it.


def refuse_bad_waves(objects: Sequence[Object]) -> None:
    for obj in objects:
        if _number(obj) is None:
            message = f'{Ref.of(obj)} has "{annotations_of(obj)[WAVE]}" as its {WAVE}. Give it a whole number.'
            raise BringupError(Reason.INVALID_MANIFEST, message)


def in_waves(objects: Sequence[Object]) -> list[list[Object]]:
    """The first wave first. A namespace, a CRD, a catalog or an OperatorGroup is never later than what needs it."""
    if not any({WAVE, HOOK} & annotations_of(obj).keys() for obj in objects):
        return [list(objects)] if objects else []
    waves = {Ref.of(obj): _wave_of(obj) for obj in objects}
    for operator in (Ref.of(obj) for obj in objects if is_operator(obj)):
        waves.update({ref: min(wave, waves[operator]) for ref, wave in waves.items() if is_needed_by(operator, ref)})
    first_use: dict[object, Wave] = {}
    for ref, wave in waves.items():
        for used in (ref.namespace, ref.identity[:2]):
            first_use[used] = min(wave, first_use.get(used, wave))
    grouped: dict[Wave, list[Object]] = {}
    for obj in objects:
        wave = waves[Ref.of(obj)]
        grouped.setdefault(min(wave, first_use.get(_defined_by(obj), wave)), []).append(obj)
    return [grouped[wave] for wave in sorted(grouped)]


def may_lack_its_kind(obj: Object) -> bool:
    """Whether its author has told Argo CD that something earlier brings its CRD."""
    return "SkipDryRunOnMissingResource=true" in sync_options(obj)


def _wave_of(obj: Object) -> Wave:
    hooks = str(annotations_of(obj).get(HOOK, "")).split(",")
    return min(PHASES.get(hook.strip(), 0) for hook in hooks), _number(obj) or 0


def _number(obj: Object) -> int | None:
    text = str(annotations_of(obj).get(WAVE) or "0").strip()
    return int(text) if re.fullmatch(r"[-+]?[0-9]{1,18}", text) else None


def _defined_by(obj: Object) -> object:
    """A namespace's name, or a CRD's group and kind."""
    if CRD.matches(obj):
        return dig(obj, "spec", "group"), dig(obj, "spec", "names", "kind")
    ref = as_deleted(Ref.of(obj))
    return ref.name if ref.type == NAMESPACE else None
