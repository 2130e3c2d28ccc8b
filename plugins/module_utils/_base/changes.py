"""A change to an object, and what counts as one."""

from __future__ import annotations

from dataclasses import dataclass

from .objects import Object, Ref, same, without
from .secret_fields import LAST_APPLIED

BOOKKEEPING = ("creationTimestamp", "generation", "managedFields", "resourceVersion", "selfLink", "uid")


def content(obj: Object) -> Object:
    """The object without its status and server-set metadata. Only a difference in this counts as a change."""
    metadata = {key: value for key, value in obj["metadata"].items() if key not in BOOKKEEPING}
    return {**{key: value for key, value in obj.items() if key != "status"}, "metadata": metadata}


def comparable(obj: Object) -> Object:
    """Its content as diffs and reports show it.

    kubectl's annotation holds a whole copy of the object, a Secret's values too. And a prediction can have empty labels
    or annotations, which the server would drop.
    """
    shown = without(content(obj), "metadata", "annotations", LAST_APPLIED)
    return {**shown, "metadata": {key: value for key, value in shown["metadata"].items() if value != {}}}


def has_same_content(first: Object, second: Object) -> bool:
    return same(content(first), content(second))


@dataclass(frozen=True)
class Change:
    ref: Ref
    before: Object | None
    after: Object | None

    @property
    def action(self) -> str:
        if self.after is None:
            return "deleted"
        return "created" if self.before is None else "updated"

    def as_result(self) -> Object:
        return {"action": self.action, **self.ref.as_result()}
