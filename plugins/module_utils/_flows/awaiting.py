"""Waiting for objects to be ready: those that we applied, and those that others create."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence

from .._kube.cluster import unknown_kind
from .._rules.criteria import Awaited, Readiness, Target
from .._rules.objects import Object, Ref
from .._rules.readiness import verdict_on
from .._rules.verdict import History, State, Verdict, waiting
from .._rules.view import View
from .context import Context
from .wait import wait

MOST_WATCHED_BY_NAME = 8


def look_up(view: View, refs: Sequence[Ref]) -> dict[Ref, Object | None]:
    """A few objects of a kind get a watch each. For many, one watch on the whole kind is cheaper."""
    counts = Counter(ref.type for ref in refs)
    found: dict[Ref, Object] = {}
    for kind in (kind for kind, count in counts.items() if count > MOST_WATCHED_BY_NAME):
        namespaces = {ref.namespace for ref in refs if ref.type == kind}
        for namespace in namespaces if len(namespaces) <= MOST_WATCHED_BY_NAME else [""]:
            found.update((Ref.of(obj), obj) for obj in view.find(kind, namespace))
    return {ref: found.get(ref) if counts[ref.type] > MOST_WATCHED_BY_NAME else view.get(ref) for ref in refs}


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
        found = verdict_on(obj, view, rules)
        return (also and found.state is State.READY and also(obj, view)) or found

    if ctx.check_mode:
        objects = [obj for obj in objects if not ctx.outcome.latest(Ref.of(obj))]
    with ctx.view() as view:
        pending = [Ref.of(obj) for obj in objects if verdict(obj, view).state is not State.READY]

    def judge(view: View, _history: History) -> list[Verdict]:
        return [
            verdict(obj, view) if obj else waiting(ref, f"{ref} was deleted while we waited for it.")
            for ref, obj in look_up(view, pending).items()
        ]

    wait(ctx, judge, see_all_out=see_all_out)


def matches(view: View, target: Target, namespace: str) -> list[Object]:
    found = view.read(target.query(namespace))
    if found is None and not target.kind.group:
        raise unknown_kind(target.kind)
    return found or []


def absence(view: View, target: Target, namespace: str) -> Verdict:
    if view.read(target.query(namespace)) is None:
        return waiting(target, f"{target} does not exist yet, nor does its kind in {target.kind.api_version}.")
    return waiting(target, f"{target} does not exist yet.")


def await_matches(ctx: Context, target: Target, namespace: str) -> list[Object]:
    """The objects that `target` picks, once there are any. In check mode there may be none."""
    found: list[Object] = []

    def judge(view: View, _history: History) -> list[Verdict]:
        found[:] = matches(view, target, namespace)
        return [] if found or ctx.check_mode else [absence(view, target, namespace)]

    wait(ctx, judge)
    return found


def await_others(ctx: Context, awaited: Sequence[Awaited], namespace: str) -> None:
    def judge(view: View, _history: History) -> list[Verdict]:
        return [
            verdict
            for entry in awaited
            for verdict in [verdict_on(obj, view, entry.readiness) for obj in matches(view, entry.target, namespace)]
            or [absence(view, entry.target, namespace)]
        ]

    if ctx.check_mode and (ctx.outcome.changes or ctx.after_changes):
        for entry in awaited:
            ctx.outcome.unchecked(f"Whether {entry.target} becomes ready depends on the changes.")
    else:
        wait(ctx, judge)
