"""One run of Helm that writes. Meanwhile we watch its hooks, so that one that cannot succeed is named early."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Future

from ..._base.errors import BringupError, Reason
from ..._base.kinds import JOB, POD
from ..._base.objects import Object, Ref, dig, labels_of
from ..._base.snapshot import ClusterSnapshot
from ..._core.applying.ordering import Stage
from ..._core.applying.steps import Step
from ..._core.context import Context
from ..._core.criteria import Readiness
from ..._core.deleting.deletion import delete
from ..._core.readiness import pods, workloads
from ..._core.readiness.objects import status_of
from ..._core.readiness.status import State, Status, StatusHistory, failed, waiting
from ..._core.waiting.explain import explained
from ..._core.waiting.wait import wait
from ..._kube.deadline import WAKE_SECONDS, Deadline
from ..chart import manifests
from ..stored.release import HEARTBEAT_SECONDS, Release
from ..stored.releases import UNFINISHED
from . import messages
from .outages import OutageError, OutageWatch, despite_outages
from .program import LEAST_SECONDS, Helm, Reply

HELM_REPORTS_SECONDS = 5  # Helm sees a failed hook too, and gets this long to clean up as the chart asks.


def operate(
    helm: Helm,
    release: Release,
    number: int,
    arguments: Sequence[str],
    hooks: Sequence[Object],
    awaited: Sequence[Step] = (),
) -> None:
    """`number` is the revision that Helm works on. However this ends, Helm has ended and leaves nothing pending.

    `awaited` are the objects that Helm waits for, if it does. We watch them as we do its hooks.
    After an outage, an uninstall is repeated here. The other operations need a new revision, and so a new plan.
    """
    ctx = helm.ctx

    def uninstall_again() -> None:
        if release.read_history(ctx).latest:
            clear_stale_hooks(ctx, hooks)
            release.resume_uninstall(ctx, number)
            _operate(helm, release, number, arguments, hooks)

    if arguments[0] == "uninstall":
        despite_outages(ctx, lambda: _operate(helm, release, number, arguments, hooks), uninstall_again)
    else:
        _operate(helm, release, number, arguments, hooks, awaited)


def _operate(
    helm: Helm,
    release: Release,
    number: int,
    arguments: Sequence[str],
    hooks: Sequence[Object],
    awaited: Sequence[Step] = (),
) -> None:
    ctx, doing = helm.ctx, f"{arguments[0]} {release}"
    watch, outages = _HookWatch(ctx, release, hooks, awaited), OutageWatch(ctx)
    deadline = Deadline(ctx.deadline.seconds, ctx.deadline.started, threading.Event(), ctx.deadline.say)
    timeout = f"--timeout={max(ctx.deadline.left, 0) + LEAST_SECONDS:.0f}s"  # Ours ends first.
    outcome: Future[Reply] = Future()

    def work() -> None:
        try:
            outcome.set_result(helm.run(*arguments, timeout, deadline=deadline))
        except Exception as error:
            outcome.set_exception(error)
        deadline.cancel.set()

    def beat() -> None:
        while not deadline.cancel.wait(HEARTBEAT_SECONDS):
            release.beat(outages.ctx)

    threads = [threading.Thread(target=target, daemon=True) for target in (work, beat)]
    for thread in threads:
        thread.start()
    try:
        try:
            watch.follow(outcome)
            while not deadline.cancel.wait(WAKE_SECONDS):
                ctx.deadline.check()
        finally:
            deadline.cancel.set()
            threads[0].join()
            ctx.cluster.forget()
        reply = outcome.result()
        if not reply.is_ok:
            said = messages.cause(reply.stderr)
            outages.raise_if_outage(doing, said)
            raise watch.failure(said) or messages.failure(doing, said, messages.OF_WRITING)
        # Helm only logs that it could not store the revision's final status.
        if labels_of(ctx.cluster.get(release.secret_ref(number), metadata_only=True) or {}).get("status") in UNFINISHED:
            raise OutageError(doing, f"it left revision {number} unfinished")
    except BringupError as error:
        if error.reason is not Reason.CONCURRENT_RUN:
            with contextlib.suppress(BringupError):
                release.mark_failed(ctx, number, f"Stopped: {error.reason.value}")
        raise


def clear_stale_hooks(ctx: Context, hooks: Sequence[Object]) -> None:
    """After an operation that did not end, Helm would fail on a hook that it does not replace by itself."""
    refs = [Ref.of(hook) for hook in hooks if "before-hook-creation" not in manifests.delete_policies(hook)]
    delete(ctx, [live for live in ctx.each(ctx.cluster.get, refs) if live and manifests.events_of(live)])


class _HookWatch:
    def __init__(self, ctx: Context, release: Release, hooks: Sequence[Object], awaited: Sequence[Step]) -> None:
        self._ctx, self._release = ctx, release
        self._awaited = [step for step in awaited if ctx.hooks.stage_of(step.desired) is Stage.WORKLOADS]
        self._refs = [Ref.of(hook) for hook in hooks if JOB.matches(hook) or POD.matches(hook)]
        self._old = {dig(live, "metadata", "uid") for live in ctx.each(ctx.cluster.get, self._refs)}
        # Read as soon as a pod fails, since Helm or Kubernetes may delete it.
        self._failures: dict[Ref, BringupError] = {}
        self._explained: set[str] = set()

    def follow(self, outcome: Future[Reply]) -> None:
        """Until Helm has ended."""

        def evaluate(snapshot: ClusterSnapshot, _history: StatusHistory) -> list[Status]:
            statuses = [*self._statuses(snapshot), *self._of_awaited(snapshot)]
            if outcome.done():
                return []
            return statuses or [waiting(self._release, f"Helm is working on {self._release}.")]

        if (self._refs or self._awaited) and self._ctx.deadline.seconds > 1:
            wait(self._ctx, evaluate)

    def failure(self, said: str) -> BringupError | None:
        with self._ctx.snapshot() as snapshot, contextlib.suppress(BringupError):
            self._statuses(snapshot)
        return next((error for ref, error in reversed(self._failures.items()) if ref.name in said), None)

    def _statuses(self, snapshot: ClusterSnapshot) -> list[Status]:
        live = [obj for ref in self._refs if (obj := snapshot.get(ref)) and obj["metadata"]["uid"] not in self._old]
        statuses = [self._status(hook, snapshot) for hook in live]
        return [status for status in statuses if status.state is not State.READY]

    def _of_awaited(self, snapshot: ClusterSnapshot) -> Iterator[Status]:
        """An object that Helm has yet to change does not count: the change may be what mends it."""
        for step in self._awaited:
            live = snapshot.get(step.ref)
            is_behind = step.changes and dig(live, "metadata", "generation") == dig(step.live, "metadata", "generation")
            if live and not is_behind:
                status = status_of(live, snapshot, self._release.options.readiness)
                yield from [status] if status.state is not State.READY else []

    def _status(self, hook: Object, snapshot: ClusterSnapshot) -> Status:
        ref = Ref.of(hook)
        named = f"The {' and '.join(manifests.events_of(hook))} hook {ref} of {self._release}"
        message = f"{named} failed. Fix the cause, and run the task again."
        for pod in [hook] if POD.matches(hook) else workloads.owned(snapshot, POD, hook):
            if (
                any(map(pods.is_crashing, pods.container_statuses(pod)))
                and pod["metadata"]["uid"] not in self._explained
            ):
                self._explained.add(pod["metadata"]["uid"])
                status = failed(ref, Reason.HOOK_FAILED, message, evidence=[Ref.of(pod)])
                self._failures[ref] = explained(self._ctx, status)
        status = status_of(hook, snapshot, Readiness(grace=self._release.options.failure_grace))
        if status.reason is Reason.RESOURCE_FAILED:
            return failed(ref, Reason.HOOK_FAILED, message, HELM_REPORTS_SECONDS, status.evidence)
        if status.state is State.READY and POD.matches(hook) and dig(hook, "status", "phase") != "Succeeded":
            status = waiting(ref, f"Waiting for {ref} to complete.")
        if status.reason:
            return failed(
                ref, status.reason, f"{named} cannot run. {status.message}", status.grace_period, status.evidence
            )
        return waiting(ref, f"{named} has not ended. {status.message}") if status.state is not State.READY else status
