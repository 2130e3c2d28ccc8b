"""OLM's part of an export."""

from __future__ import annotations

from collections.abc import Sequence

from .._core.context import Context
from .._core.rules.exported import Entry, Found
from .options import V0
from .v0.rules import export as v0
from .v1.rules import export as v1


def export_catalogs(ctx: Context) -> list[Found]:
    with ctx.snapshot() as snapshot:
        return _both(list(v0.catalogs(snapshot)), v1.catalogs(snapshot))


def export_operators(ctx: Context) -> list[Found]:
    with ctx.snapshot() as snapshot:
        return _both(list(v0.operators(snapshot)), v1.operators(snapshot))


def _both(on_v0: Sequence[Found], on_v1: Sequence[Found]) -> list[Found]:
    """OLM v0 is the default, except for a name that OLM v1 has already."""
    taken = {each.options["name"] for each in on_v1 if isinstance(each, Entry)}

    def named(found: Found) -> Found:
        if isinstance(found, Entry) and found.options["name"] in taken:
            return found._replace(options={"name": found.options["name"], "olm_api": V0, **found.options})
        return found

    return [*map(named, on_v0), *on_v1]
