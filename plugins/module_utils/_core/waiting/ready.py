"""Waiting for the objects that we applied to be ready."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Sequence

from ..._base.errors import Reason
from ..._base.kinds import DAEMON_SET, DEPLOYMENT, JOB, POD, REPLICA_SET, STATEFUL_SET
from ..._base.objects import Kind, Object, Ref, labels_of, namespace_of
from ..._base.selectors import selects, terms
from ..._base.snapshot import ClusterSnapshot, Query
from ..context import Context
from ..criteria import Readiness
from ..predictions import is_predicted
from ..readiness.objects import is_leaving, status_of
from ..readiness.status import State, Status, StatusHistory, failed
from ..readiness.terminating import still_there
from .removed_jobs import RemovedJobs
from .wait import wait

MOST_WATCHED_BY_NAME = 8
MOST_NAMESPACES_WATCHED = 32
WORKLOADS = (DAEMON_SET, DEPLOYMENT, JOB, STATEFUL_SET)
RECREATE_SECONDS = 5  # For a tool that replaces an object by deleting and creating it.

ByLabel = dict[tuple[str, str], list[Object]]


def look_up(snapshot: ClusterSnapshot, refs: Sequence[Ref]) -> dict[Ref, Object | None]:
    found: dict[Ref, Object | None] = {}
    for kind in dict.fromkeys(ref.type for ref in refs):
        found.update(_look_up_kind(snapshot, kind, [ref for ref in refs if ref.type == kind]))
    return {ref: found[ref] for ref in refs}


def _look_up_kind(snapshot: ClusterSnapshot, kind: Kind, refs: Sequence[Ref]) -> dict[Ref, Object | None]:
    """A few objects get a watch each. Many share one for each namespace, or for the cluster, where the user may."""
    if len(refs) <= MOST_WATCHED_BY_NAME:
        return {ref: snapshot.get(ref) for ref in refs}
    counts = Counter(ref.namespace for ref in refs)
    listed = snapshot.find_if_allowed(kind) if len(counts) > MOST_NAMESPACES_WATCHED else None
    covered = set(counts)
    if listed is None:
        lists = {
            namespace: snapshot.find_if_allowed(kind, namespace) for namespace, count in counts.items() if count > 1
        }
        covered = {namespace for namespace, objects in lists.items() if objects is not None}
        listed = [obj for objects in lists.values() for obj in objects or []]
    by_ref = {Ref.of(obj): obj for obj in listed}
    return {ref: by_ref.get(ref) if ref.namespace in covered else snapshot.get(ref) for ref in refs}


def await_ready(
    ctx: Context,
    objects: Sequence[Object],
    rules: Readiness,
    *,
    also: Callable[[Object, ClusterSnapshot], Status | None] | None = None,
    wait_for_all: bool = False,
) -> None:
    """Wait for objects that were just read or written. `also` may find fault with one that is otherwise ready."""

    def status(obj: Object, snapshot: ClusterSnapshot) -> Status:
        found = status_of(obj, snapshot, rules, ctx.hooks.rules_for(obj).readiness)
        return (also and found.state is State.READY and also(obj, snapshot)) or found

    objects = [obj for obj in objects if not is_predicted(ctx, Ref.of(obj))]
    workloads = Counter(namespace_of(obj) for obj in objects if any(kind.matches(obj) for kind in WORKLOADS))
    crowded = {namespace for namespace, count in workloads.items() if count > MOST_WATCHED_BY_NAME}
    with ctx.snapshot() as snapshot:
        shared = SharedLists(snapshot, crowded)
        pending = [Ref.of(obj) for obj in objects if status(obj, shared).state is not State.READY]

    jobs = RemovedJobs(ctx)
    jobs.note(objects)

    def evaluate(snapshot: ClusterSnapshot, _history: StatusHistory) -> list[Status]:
        live = look_up(snapshot, pending)
        jobs.note(filter(None, live.values()))
        known = {ref: obj or jobs.final_state(ref, snapshot) for ref, obj in live.items()}
        shared = SharedLists(snapshot, crowded)
        return [
            status(obj, shared) if obj and not is_leaving(obj) else _deleted(ref, obj) for ref, obj in known.items()
        ]

    wait(ctx, evaluate, wait_for_all=wait_for_all)


def _deleted(ref: Ref, remains: Object | None) -> Status:
    """An object of ours is not created again in this run, so it cannot become ready."""
    held = f" {still_there(remains, None)}" if remains else ""
    message = f"{ref} was deleted while we waited for it. Find out what deleted it, and run the task again.{held}"
    return failed(ref, Reason.NOT_FOUND, message, RECREATE_SECONDS)


class SharedLists(ClusterSnapshot):
    """One list for the pods and ReplicaSets of all workloads in each of `namespaces`. Make one for each evaluation."""

    def __init__(self, snapshot: ClusterSnapshot, namespaces: Collection[str]) -> None:
        self._snapshot, self._namespaces = snapshot, namespaces
        self._lists: dict[tuple[Kind, str], tuple[list[Object], ByLabel]] = {}

    def read(self, query: Query) -> list[Object] | None:
        if query.kind not in (POD, REPLICA_SET) or query.namespace not in self._namespaces or query.name:
            return self._snapshot.read(query)
        everything, by_label = self._list(query.kind, query.namespace)
        with_required_label = [
            by_label.get((key, values[0]), [])
            for key, values, negated in terms(query.selector)
            if len(values) == 1 and not negated
        ]
        candidates = min(with_required_label, key=len, default=everything)
        return [obj for obj in candidates if selects(query.selector, labels_of(obj))]

    def _list(self, kind: Kind, namespace: str) -> tuple[list[Object], ByLabel]:
        if (kind, namespace) not in self._lists:
            everything = self._snapshot.find(kind, namespace)
            by_label: ByLabel = {}
            for obj in everything:
                for label in labels_of(obj).items():
                    by_label.setdefault(label, []).append(obj)
            self._lists[kind, namespace] = everything, by_label
        return self._lists[kind, namespace]
