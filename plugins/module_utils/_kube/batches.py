"""Which lists to send in place of a request for each object. What they leave unanswered is read one by one."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from .._base.kinds import CONFIG_MAP, CRD, CSV, SECRET
from .._base.objects import Kind, Object, Ref
from .._base.snapshot import Query
from .recent import is_listed_as_stored

FEWEST_LISTED = 3
FEWEST_LISTED_ACROSS_NAMESPACES = 16
# A list may bring this many objects for each that is wanted, and a few more.
PER_WANTED, SPARE = 4, 20
METADATA_FACTOR = 5
# One of these may have a megabyte, and a Secret of someone else's is best left unread.
LARGE = (SECRET.kind, CONFIG_MAP.kind, CRD.kind, CSV.kind)


class Batch(NamedTuple):
    query: Query
    refs: Sequence[Ref]


class Listed(NamedTuple):
    objects: dict[Ref, Object]
    is_whole: bool


# Takes a query, the most objects that are worth reading, and whether their metadata is enough.
Lister = Callable[[Query, int, bool], Listed]


def in_batches(refs: Iterable[Ref]) -> list[Batch]:
    """One for each kind and namespace. Objects that are scattered over many namespaces share one."""
    groups: dict[Kind, dict[str, list[Ref]]] = {}
    for ref in dict.fromkeys(refs):
        groups.setdefault(ref.type, {}).setdefault(ref.namespace, []).append(ref)
    batches = []
    for kind, by_namespace in groups.items():
        scattered = [ref for group in by_namespace.values() if len(group) < FEWEST_LISTED for ref in group]
        if is_pooled := len(scattered) >= FEWEST_LISTED_ACROSS_NAMESPACES:
            batches.append(Batch(Query(kind), scattered))
        batches += [
            Batch(Query(kind, namespace), group)
            for namespace, group in by_namespace.items()
            if len(group) >= FEWEST_LISTED or not is_pooled
        ]
    return batches


def by_list(batch: Batch, selector: str, metadata_only: bool, listed: Lister) -> dict[Ref, Object | None]:
    """None stands for an object that does not exist. `selector` is likely to pick the wanted objects."""
    query, found = batch.query, dict[Ref, "Object | None"]()

    def unanswered() -> list[Ref]:
        return [ref for ref in batch.refs if ref not in found]

    def take(result: Listed, *, is_of_all: bool) -> None:
        found.update({ref: result.objects.get(ref) for ref in unanswered() if is_of_all or ref in result.objects})

    if len(batch.refs) < FEWEST_LISTED or not is_listed_as_stored(query.kind):
        return found
    most = PER_WANTED * len(batch.refs) + SPARE
    if query.kind.kind in LARGE and not metadata_only:
        take(listed(query._replace(selector=selector), most, False), is_of_all=False)
        if len(unanswered()) < FEWEST_LISTED:
            return found
        names = listed(query, METADATA_FACTOR * most, True)
        if not names.is_whole:
            return found
        found.update({ref: None for ref in unanswered() if ref not in names.objects})
        if len(unanswered()) < max(FEWEST_LISTED, len(names.objects) / 2):
            return found
    result = listed(query, METADATA_FACTOR * most if metadata_only else most, metadata_only)
    take(result, is_of_all=result.is_whole)
    return found
