"""Waiting for objects to be ready: those that we applied, and those that others create."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence

from ..._base.errors import Reason
from ..._base.objects import Kind, Object, Ref
from ..._base.snapshot import View
from ..._kube.cluster import unknown_kind
from ..context import Context
from ..rules.criteria import Awaited, Readiness, Target
from ..rules.readiness import is_leaving, verdict_on
from ..rules.status import History, State, Verdict, failed, waiting
from ..rules.terminating import still_there
from .removed_jobs import RemovedJobs
from .wait import WithoutWaiting, wait

MOST_WATCHED_BY_NAME = 8
MOST_NAMESPACES_WATCHED = 32
RECREATE_SECONDS = 5  # For a tool that replaces an object by deleting and creating it.
NEW_VERSION_SECONDS = 20  # For an operator that upgrades its own CRDs as it starts.


def look_up(view: View, refs: Sequence[Ref]) -> dict[Ref, Object | None]:
    found: dict[Ref, Object | None] = {}
    for kind in dict.fromkeys(ref.type for ref in refs):
        found.update(_look_up_kind(view, kind, [ref for ref in refs if ref.type == kind]))
    return {ref: found[ref] for ref in refs}


def _look_up_kind(view: View, kind: Kind, refs: Sequence[Ref]) -> dict[Ref, Object | None]:
    """A few objects get a watch each. Many share one for each namespace, or for the cluster, where the user may."""
    if len(refs) <= MOST_WATCHED_BY_NAME:
        return {ref: view.get(ref) for ref in refs}
    counts = Counter(ref.namespace for ref in refs)
    listed = view.peek(kind) if len(counts) > MOST_NAMESPACES_WATCHED else None
    covered = set(counts)
    if listed is None:
        lists = {namespace: view.peek(kind, namespace) for namespace, count in counts.items() if count > 1}
        covered = {namespace for namespace, objects in lists.items() if objects is not None}
        listed = [obj for objects in lists.values() for obj in objects or []]
    by_ref = {Ref.of(obj): obj for obj in listed}
    return {ref: by_ref.get(ref) if ref.namespace in covered else view.get(ref) for ref in refs}


def await_ready(
    ctx: Context,
    objects: Sequence[Object],
    rules: Readiness,
    *,
    also: Callable[[Object, View], Verdict | None] | None = None,
    see_all_out: bool = False,
) -> None:
    """Wait for objects that were just read or written. `also` may find fault with one that is otherwise ready."""

    def verdict(obj: Object, view: View) -> Verdict:
        found = verdict_on(obj, view, rules, ctx.hooks.rules_for(obj).readiness)
        return (also and found.state is State.READY and also(obj, view)) or found

    objects = [obj for obj in objects if not ctx.is_predicted(Ref.of(obj))]
    with ctx.view() as view:
        pending = [Ref.of(obj) for obj in objects if verdict(obj, view).state is not State.READY]

    jobs = RemovedJobs(ctx)
    jobs.note(objects)

    def judge(view: View, _history: History) -> list[Verdict]:
        live = look_up(view, pending)
        jobs.note(filter(None, live.values()))
        known = {ref: obj or jobs.final_state(ref, view) for ref, obj in live.items()}
        return [verdict(obj, view) if obj and not is_leaving(obj) else _deleted(ref, obj) for ref, obj in known.items()]

    wait(ctx, judge, see_all_out=see_all_out)


def _deleted(ref: Ref, remains: Object | None) -> Verdict:
    """An object of ours is not created again in this run, so it cannot become ready."""
    held = f" {still_there(remains, None)}" if remains else ""
    message = f"{ref} was deleted while we waited for it. Find out what deleted it, and run the task again.{held}"
    return failed(ref, Reason.NOT_FOUND, message, RECREATE_SECONDS)


def matches(view: View, target: Target, namespace: str) -> list[Object]:
    found = view.read(target.query(namespace))
    if found is None and not target.kind.group:
        raise unknown_kind(target.kind)
    return found or []


def _absence(ctx: Context, view: View, target: Target, namespace: str) -> Verdict:
    if view.read(target.query(namespace)) is not None:
        return waiting(target, f"{target} does not exist yet.")
    kind, served = target.kind, ctx.cluster.served_as(target.kind)
    can_be_added = "." in kind.group  # A CRD's group has a dot.
    if served and served != kind:
        message = (
            f"{target} is awaited in {kind.api_version}, but the cluster serves {kind.kind} in {served.api_version}. "
            "Correct `api_version`."
        )
        return failed(target, Reason.UNKNOWN_KIND, message, NEW_VERSION_SECONDS if can_be_added else 0)
    if not served and not can_be_added:
        return failed(target, Reason.UNKNOWN_KIND, unknown_kind(kind).message)
    return waiting(target, f"{target} does not exist yet, nor does its kind in {kind.api_version}.")


def await_matches(ctx: Context, target: Target, namespace: str) -> list[Object]:
    """The objects that `target` picks, once there are any. In check mode there may be none."""
    found: list[Object] = []

    def judge(view: View, _history: History) -> list[Verdict]:
        found[:] = matches(view, target, namespace)
        return [] if found else [_absence(ctx, view, target, namespace)]

    wait(ctx, judge, without_waiting=WithoutWaiting.IGNORE)
    return found


def await_others(ctx: Context, awaited: Sequence[Awaited], namespace: str) -> None:
    entries = [(entry, RemovedJobs(ctx)) for entry in awaited]

    def verdicts(entry: Awaited, jobs: RemovedJobs, view: View) -> list[Verdict]:
        live = matches(view, entry.target, namespace)
        jobs.note(live)
        removed = [jobs.final_state(ref, view) for ref in jobs.refs if ref not in map(Ref.of, live)]
        found = [
            verdict_on(obj, view, entry.readiness, ctx.hooks.rules_for(obj).readiness)
            for obj in (*live, *filter(None, removed))
        ]
        return found or [_absence(ctx, view, entry.target, namespace)]

    def judge(view: View, _history: History) -> list[Verdict]:
        return [verdict for entry, jobs in entries for verdict in verdicts(entry, jobs, view)]

    if ctx.follows_predictions:
        for entry in awaited:
            ctx.outcome.unchecked(f"Whether {entry.target} becomes ready depends on the changes.")
    else:
        wait(ctx, judge)
