"""What a task has just read, so that its items, checks and waits do not each ask again.

All of it is forgotten when the task writes or waits, since the cluster is then expected to change.
"""

from __future__ import annotations

import functools
import math
import threading
import time
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any, TypeVar

from .._base.kinds import CLUSTER_EXTENSION, PACKAGE, PROJECT, SUBSCRIPTION
from .._base.objects import Kind, Object, Ref, dig, labels_of, name_of, namespace_of
from .._base.selectors import selects
from .._base.snapshot import Query
from .deadline import Deadline

T = TypeVar("T")

KEEP_SECONDS = 10


def is_listed_as_stored(kind: Kind) -> bool:
    """The lists of these two depend on who asks, and on the namespace that is asked about."""
    return kind not in (PACKAGE, PROJECT)


def may_be_aggregated(kind: Kind) -> bool:
    """An aggregated API may leave objects out of a list, as Calico's does with the policies of other tiers."""
    is_built_in = "." not in kind.group or kind.group.endswith(".k8s.io")
    return not is_built_in and kind.group not in (SUBSCRIPTION.group, CLUSTER_EXTENSION.group)


class _Answer:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.value: Any = None
        self.expires = -math.inf

    def set(self, value: object) -> None:
        self.value, self.expires = value, time.monotonic() + KEEP_SECONDS


class _WholeList:
    def __init__(self, page: Object) -> None:
        self.page = page

    @functools.cached_property
    def _by_name(self) -> dict[str, list[Object]]:
        return self._grouped(name_of)

    @functools.cached_property
    def _by_namespace(self) -> dict[str, list[Object]]:
        return self._grouped(namespace_of)

    def _grouped(self, key: Callable[[Object], str]) -> dict[str, list[Object]]:
        groups: dict[str, list[Object]] = {}
        for obj in self.page["items"]:
            groups.setdefault(key(obj), []).append(obj)
        return groups

    def narrowed(self, query: Query) -> Object:
        items = self.page["items"]
        if query.name or query.namespace:
            items = self._by_name.get(query.name, []) if query.name else self._by_namespace.get(query.namespace, [])
        in_namespace = (obj for obj in items if query.namespace in ("", namespace_of(obj)))
        return {**self.page, "items": [obj for obj in in_namespace if selects(query.selector, labels_of(obj))]}


class RecentReads:
    """Callers share the objects, and must not change them.

    To forget, the transport replaces this with a new one. So take it before a request, and note the answer in that
    same one: an answer that was on its way during a write is then forgotten too.
    """

    def __init__(self) -> None:
        self._answers: dict[Hashable, _Answer] = {}

    def once(self, key: Hashable, read: Callable[[], T], deadline: Deadline) -> T:
        """Threads that ask at the same time wait for one request. An error is not remembered."""
        answer = self._answers.setdefault(key, _Answer())
        with deadline.holding(answer.lock, "the API server"):
            if answer.expires < time.monotonic():
                answer.set(read())
            value: T = answer.value
            return value

    def note_objects(self, objects: Mapping[Ref, Object | None], *, metadata_only: bool) -> None:
        for ref, obj in objects.items():
            self._answers.setdefault((ref, metadata_only and obj is not None), _Answer()).set(obj)

    def note_list(self, query: Query, page: Object, *, metadata_only: bool) -> None:
        """`page` has all that the query selects."""
        key = query._replace(no_retry=False), metadata_only
        self._answers.setdefault(key, _Answer()).set(_WholeList(page))

    def objects(self, ref: Ref, *, metadata_only: bool) -> list[Object] | None:
        """A list of the object alone, an empty one if it does not exist, or None if that is not known."""
        query = Query(ref.type, ref.namespace, name=ref.name)
        known = self._newest([ref, *_answering(query)], metadata_only)
        if known is None:
            return None
        if not isinstance(known.value, _WholeList):
            return [known.value] if known.value else []
        items: list[Object] = known.value.narrowed(query)["items"]
        return items if items or not may_be_aggregated(ref.type) else None

    def page(self, query: Query, *, metadata_only: bool) -> Object | None:
        """The whole list for the query, if that is known."""
        is_for_one = query.name and not query.selector and is_listed_as_stored(query.kind)
        alone = [query.kind.ref(query.name, query.namespace)] if is_for_one else []
        known = self._newest([*alone, *_answering(query)], metadata_only)
        if known is None or known.value is None:  # A watch needs a version to start from, and an absence has none.
            return None
        if not isinstance(known.value, _WholeList):
            version = dig(known.value, "metadata", "resourceVersion")
            return {"metadata": {"resourceVersion": version}, "items": [known.value]}
        return known.value.narrowed(query) if is_listed_as_stored(query.kind) else known.value.page

    def _newest(self, keys: Iterable[Hashable], metadata_only: bool) -> _Answer | None:
        """So that a caller does not see the cluster go back in time. A whole object has its metadata too."""
        forms = (False, True) if metadata_only else (False,)
        answers = filter(None, (self._answers.get((key, form)) for key in keys for form in forms))
        newest = max(answers, key=lambda answer: answer.expires, default=None)
        return newest if newest and newest.expires >= time.monotonic() else None


def _answering(query: Query) -> list[Query]:
    """The lists that have all that the query selects."""
    if not is_listed_as_stored(query.kind):
        return [query._replace(no_retry=False)]
    return [
        Query(query.kind, namespace, selector, name)
        for name in dict.fromkeys((query.name, ""))
        for namespace in dict.fromkeys((query.namespace, ""))
        for selector in dict.fromkeys((query.selector, ""))
    ]
