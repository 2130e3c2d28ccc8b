"""Field ownership, and the labels and annotations that say what we created. docs/cluster-state.md lists them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from .errors import BringupError, Reason
from .gitops import TOOL_BY_FIELD_MANAGER, gitops_owner
from .managed_fields import entries_of, holders_of
from .objects import Object, Path, Ref, annotations_of, dig, dotted, labels_of, merged, same
from .secret_fields import LAST_APPLIED
from .text import listing

MANAGER = "bringup.operators"
EDITOR = "bringup.operators/edit"
# No controller is behind these. A web console writes as "Mozilla", the first word of a browser's user agent.
BY_HAND = ("helm", "before-first-apply", "Mozilla")
AKS_ENFORCER = "admissionsenforcer"
CREATED = "bringup.operators/created"
CREATED_BY_US = f"{CREATED}=true"  # As a label selector.
CREATED_FOR = "bringup.operators/created-for"
KEPT_FOR_PACKAGE = "bringup.operators/package"  # On a CRD that the removal of an operator from OLM v1 has kept.


class Conflict(NamedTuple):
    manager: str
    field: str


def with_created_label(obj: Object) -> Object:
    return dict(merged(obj, {"metadata": {"labels": {CREATED: "true"}}}))


def created_by_us(obj: Object) -> bool:
    """Whether we created it, as opposed to having adopted it."""
    return labels_of(obj).get(CREATED) == "true"


def created_for(obj: Object) -> str:
    """The operator whose installation created this namespace or OperatorGroup implicitly."""
    return annotations_of(obj).get(CREATED_FOR, "") if created_by_us(obj) else ""


def fields_held(obj: Object) -> Object:
    """The fields of our last server-side apply."""
    entries = [e for e in entries_of(obj) if (e.get("manager"), e.get("operation")) == (MANAGER, "Apply")]
    return dict(dig(entries, 0, "fieldsV1", default={}))


def metadata_of_others(live: Object, sent: Object) -> Object:
    """The labels and annotations that others have added and `sent` does not set, as a merge patch."""
    patch: Object = {}
    for section in ("labels", "annotations"):
        for key, value in dig(live, "metadata", section, default={}).items():
            holders = holders_of(live, "f:metadata", f"f:{section}", f"f:{key}")
            is_theirs = any(entry.get("manager") != MANAGER for entry in holders)
            if is_theirs and key != LAST_APPLIED and dig(sent, "metadata", section, key) is None:
                patch.setdefault("metadata", {}).setdefault(section, {})[key] = value
    return patch


def is_applied_already(sent: Object, live: Object) -> bool:
    """Whether we own exactly the fields of `sent` and they have its values, so that no dry run is needed."""
    metadata = {key: value for key, value in sent["metadata"].items() if key not in ("name", "namespace")}
    fields = {key: value for key, value in sent.items() if key not in ("apiVersion", "kind", "metadata")}
    return _matches_owned_fields({**fields, **({"metadata": metadata} if metadata else {})}, live, fields_held(live))


def _matches_owned_fields(sent: Any, live: Any, held: Object) -> bool:
    below = {key.removeprefix("f:"): value for key, value in held.items() if key.startswith("f:")}
    if not below or not isinstance(sent, dict):
        return same(sent, live)
    return sent.keys() == below.keys() and all(
        _matches_owned_fields(value, dig(live, key), below[key]) for key, value in sent.items()
    )


def conflicts_at(live: Object, paths: Iterable[Path]) -> Iterator[Conflict]:
    for path in paths:
        for entry in dig(live, "metadata", "managedFields", default=[]):
            if dig(entry, "fieldsV1", *(f"f:{step}" for step in path)) is not None:
                yield Conflict(entry.get("manager", "unknown"), f".{dotted(path)}")


def refuse_foreign(live: Object, conflicts: Iterable[Conflict]) -> None:
    """Raise for conflicts with managers other than kubectl, Helm and us: a controller would undo our change."""
    foreign = sorted({conflict for conflict in conflicts if not may_be_overridden(conflict)})
    if not foreign:
        return
    held = listing(f'{field} (held by "{manager}")' for manager, field in foreign)
    advice = "Change them in that tool, or set `force_conflicts: true` to take them over."
    if any(manager in TOOL_BY_FIELD_MANAGER for manager, _field in foreign):
        advice = (
            f"{gitops_owner(live)} manages it, and its next sync would undo the change. Change it in the repository, "
            "or take it out of there without pruning it and set `force_conflicts: true`."
        )
    elif owner := gitops_owner(live):
        advice = f"{owner} manages the object. {advice}"
    message = f"{Ref.of(live)} has fields that another manager set to a different value: {held}. {advice}"
    raise BringupError(Reason.FIELD_CONFLICT, message)


def may_be_overridden(conflict: Conflict) -> bool:
    if conflict.manager in (MANAGER, EDITOR, *BY_HAND) or conflict.manager.startswith("kubectl"):
        return True
    # What we send for these keeps the injected entries (see injected.py), so taking them over loses nothing.
    return conflict.field == ".imagePullSecrets" or conflict.manager == AKS_ENFORCER
