"""Which exported charts have to wait for another entry on an empty cluster, since it brings their CRDs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from .._base.objects import Ref
from .entries import ExportEntry, Found


def with_needs(found: Mapping[str, Sequence[Found]]) -> dict[str, Sequence[Found]]:
    """Where charts use each other's CRDs, the `needs` that would close the circle is a note."""
    providers: dict[str, list[str]] = {}
    for section, results in found.items():
        for entry in results:
            if isinstance(entry, ExportEntry):
                for group in {crd.partition(".")[2] for crd in entry.crds}:
                    providers.setdefault(group, []).append(_item_name(section, entry))
    needs: dict[str, list[str]] = {}

    def ordered(entry: ExportEntry) -> ExportEntry:
        name, groups = _item_name("charts", entry), {Ref.of(obj).type.group for obj in entry.objects}
        wanted = sorted({provider for group in groups for provider in providers.get(group, ())} - {name})
        circular = [other for other in wanted if _leads_to(other, name, needs)]
        needs[name] = [other for other in wanted if other not in circular]
        notes = [
            f"It uses CRDs of {other}, which needs it. On an empty cluster, install those first." for other in circular
        ]
        options = {**entry.options, "needs": needs[name]} if needs[name] else entry.options
        return entry._replace(options=options, notes=[*entry.notes, *notes])

    return {**found, "charts": [ordered(each) if isinstance(each, ExportEntry) else each for each in found["charts"]]}


def _item_name(section: str, entry: ExportEntry) -> str:
    """The longest of the playbooks' names for it, since another entry may have the same `name`."""
    return f"{'chart-' if section == 'charts' else ''}{entry.options['name']}-{entry.options['namespace']}"


def _leads_to(start: str, goal: str, needs: Mapping[str, Sequence[str]]) -> bool:
    seen, todo = {start}, [start]
    while todo:
        new = set(needs.get(todo.pop(), ())) - seen
        seen |= new
        todo += new
    return goal in seen
