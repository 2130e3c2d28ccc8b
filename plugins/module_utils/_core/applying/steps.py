"""What applying one object would do, and how it has to be written."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto

from ..._base.errors import BringupError
from ..._base.objects import Object, Ref
from ..options import CrdSafety


class Method(Enum):
    APPLY = auto()
    PATCH_THEN_APPLY = auto()  # Server-side apply alone would leave old fields behind.
    RECREATE = auto()  # An immutable field changes.
    REQUEST_PROJECT = auto()


@dataclass(frozen=True)
class ApplyOptions:
    force_conflicts: bool = False
    safety: CrdSafety = CrdSafety()
    create_only: bool = False
    final_crd: Object | None = None  # During a storage migration, the CRD that the upgrade check is about.


@dataclass(frozen=True)
class Step:
    """The plan for applying one object."""

    desired: Object
    live: Object | None
    result: Object | None  # The object afterwards; None if nothing would change.
    options: ApplyOptions
    sent: Object  # `desired`, with our label and without what others are meant to change.
    force: bool = False
    method: Method = Method.APPLY
    patch: Object | list[Object] | None = None
    obstacle: BringupError | None = None  # Why the server could not be asked yet. `result` is then unchecked.

    @property
    def ref(self) -> Ref:
        return Ref.of(self.desired)

    @property
    def changes(self) -> bool:
        return self.result is not None

    @property
    def outcome(self) -> Object:
        return self.result or self.live or self.desired
