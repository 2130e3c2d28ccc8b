"""What a feature contributes to an exported variables file."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple, Union

from .._base.objects import Object, Path


class Unknown(NamedTuple):
    """An option's value that the cluster does not record, and that the user has to supply."""

    what: str


class ExportEntry(NamedTuple):
    """One entry of a list such as `bringup_operators`."""

    options: Object  # In the order in which they are written.
    notes: Sequence[str] = ()
    objects: Sequence[Object] = ()  # What was made from the options. A secret in them may be in an option too.
    in_secrets: Mapping[Path, bool] = {}  # The values that end up in a Secret, each with whether that is certain.
    crds: Collection[str] = ()  # The names of the CRDs that come with it.


class LeftOut(NamedTuple):
    """Something that is installed, and has no entry."""

    what: str
    why: str
    is_missed: bool = False  # Nothing else would bring it to an empty cluster.


Found = Union[ExportEntry, LeftOut]


def without_empty(options: Object) -> Object:
    return {option: value for option, value in options.items() if value}
