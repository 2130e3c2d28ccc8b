"""What applying one object would do, and how it has to be written."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Protocol

from ..._base.errors import BringupError
from ..._base.objects import Object, Ref
from ..._base.ownership import MANAGER, Conflict
from ..options import CrdSafety


class Method(Enum):
    APPLY = auto()
    PATCH_THEN_APPLY = auto()  # Server-side apply alone would leave old fields behind.
    RECREATE = auto()  # An immutable field changes.
    CREATE_UNCHECKED = auto()  # An apply that stands in for its own dry run, and so does not wait for a webhook.
    REQUEST_PROJECT = auto()
    CLIENT_SIDE = auto()  # A create or a merge patch, for an installer that does not use server-side apply.


class Installer(Protocol):
    """Another tool, such as Helm, that goes on managing an object.

    We write the object as that tool does and under its field manager, so that its next write meets no conflict.
    """

    @property
    def manager(self) -> str: ...

    @property
    def is_server_side(self) -> bool: ...

    def compare(self, desired: Object, live: Object) -> tuple[Object, Object]:
        """What to send, and the object afterwards as far as that can be told without the server."""

    def conflicts(self, live: Object, result: Object) -> Iterable[Conflict]:
        """The fields that a write with this result would take from others, and that the tool must leave to them."""


@dataclass(frozen=True)
class ApplyOptions:
    force_conflicts: bool = False
    safety: CrdSafety = CrdSafety()
    create_only: bool = False
    final_crd: Object | None = None  # During a storage migration, the CRD that the upgrade check is about.
    installer: Installer | None = None

    @property
    def manager(self) -> str:
        return self.installer.manager if self.installer else MANAGER


@dataclass(frozen=True)
class Step:
    """How one object is to be applied."""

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
