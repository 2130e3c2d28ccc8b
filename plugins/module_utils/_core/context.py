"""Everything that a module or a stack item works with, besides its options."""

from __future__ import annotations

import functools
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Optional, TypeVar

from .._base.changes import Change
from .._base.errors import CUT_OFF, BringupError, Problems, Reason
from .._base.findings import Code
from .._base.kinds import NAMESPACE
from .._base.objects import Object, Ref
from .._base.ownership import CREATED_BY_US
from .._base.redaction import Secrets
from .._base.snapshot import ClusterSnapshot, Query
from .._kube.batches import Batch, in_batches
from .._kube.cluster import Cluster
from .._kube.deadline import Deadline
from .._kube.watches import LiveSnapshot, Watches
from .criteria import Patch
from .deleting.protection import Claim
from .dry_run_cluster import DryRunCluster
from .hooks import FeatureHooks
from .options import ItemOptions
from .outcome import Outcome
from .progress import Progress
from .readiness.status import Action, Status
from .results import Result

T = TypeVar("T")
R = TypeVar("R")
ResultT = TypeVar("ResultT", bound=Result)
Lives = Mapping[Ref, Optional[Object]]  # Objects as they were read. None stands for one that does not exist.

CONCURRENCY = 8
READERS = 16
FIRST_READERS = 64
SHORT_LIST = 200  # The most objects in a list that is sent only because it is likely to be needed.
WAKE_SECONDS = 0.5  # The main thread must wake to handle a signal that another thread received.


class BackgroundCheck(NamedTuple):
    """A rule that joins every wait, for something that must go on while an item is busy with its later steps."""

    evaluate: Callable[[ClusterSnapshot], Sequence[Status]]
    act: Callable[[Action], None]


@contextmanager
def _unless_refused() -> Iterator[None]:
    """Leave an error to the code that needs the object, unless the whole cluster is out of reach."""
    try:
        yield
    except BringupError as error:
        if error.reason in CUT_OFF:
            raise


@dataclass(frozen=True)
class Context:
    cluster: Cluster
    progress: Progress
    outcome: Outcome
    secrets: Secrets
    hooks: FeatureHooks[Context]
    env: Mapping[str, str] = field(default_factory=dict, repr=False)  # The task's environment variables.
    label: str = ""
    after_changes: bool = False  # An item that this one needs has changed something.
    watches: Watches = field(default_factory=Watches)
    locks: defaultdict[str, threading.RLock] = field(default_factory=lambda: defaultdict(threading.RLock))
    stack_items: Sequence[ItemOptions] = ()  # The options of all items, in a stack.
    left_out_items: Sequence[ItemOptions] = ()  # Those that a partial run leaves out, and `stack_items` lacks.
    claims: Sequence[Claim] = ()  # What the stack's items will have.
    given_up: Collection[tuple[str, ...]] = ()  # By identity, what its charts and operators have and will not keep.
    unknown_items: Sequence[str] = ()  # Those of its other items that cannot tell yet what they will have.
    leaving: Collection[Ref] = ()  # The records of the item whose operators are being removed. They claim nothing.
    optional_items: Sequence[ItemOptions] = ()  # Those of `stack_items` that `when_changed` may pass over.
    patched: dict[tuple[str, ...], list[tuple[str, Patch]]] = field(default_factory=dict)  # By object, in this task.
    cache: dict[Hashable, Any] = field(default_factory=dict)  # What a feature reads once for all of the task's items.
    background_check: BackgroundCheck | None = None
    refusals: list[BringupError] | None = None  # In a plan or a status: those that the item has gone on past.

    @property
    def deadline(self) -> Deadline:
        return self.cluster.deadline

    @property
    def claims_of_others(self) -> list[Claim]:
        return [claim for claim in self.claims if claim.item != self.label]

    def result(self, expected: type[ResultT]) -> ResultT:
        """The module's result, to fill in."""
        result = self.outcome.result
        if not isinstance(result, expected):
            raise TypeError(f"{type(result).__name__} is no {expected.__name__}")
        return result

    def cached(self, key: Hashable, read: Callable[[], T]) -> T:
        """What `read` returned when any of the task's items first asked for it."""
        if key not in self.cache:
            self.cache[key] = read()
        found: T = self.cache[key]
        return found

    def kubernetes_version(self) -> str:
        """Read once for all of the task's items."""
        return self.cached(Context.kubernetes_version, self.cluster.version)

    def say(self, message: str) -> None:
        self.progress.say(self.label, message)

    def record(self, change: Change, *, quiet: bool = False) -> None:
        self.outcome.record(change)
        if quiet:
            return
        done = f"would be {change.action}" if isinstance(self.cluster, DryRunCluster) else change.action
        self.say(f"{change.ref} {done}.")

    def warn_unverified(self, code: Code, text: str) -> None:
        """List something as not checked, and warn of it too."""
        self.outcome.add_unverified(code, text)
        self.outcome.warn(text)

    def child(self, label: str, seconds: float, outcome: Outcome, *, after_changes: bool = False) -> Context:
        """A stack item's context, with a deadline that starts now."""
        deadline = Deadline(
            seconds, time.monotonic(), self.deadline.cancel, functools.partial(self.progress.say, label)
        )
        return replace(
            self, cluster=self.cluster.within(deadline), outcome=outcome, label=label, after_changes=after_changes
        )

    def silent(self) -> Context:
        """One that shows no progress."""
        return replace(self, progress=Progress(lambda _line: None, self.secrets))

    def unreported(self) -> Context:
        """For writes that are undone before the task ends, and so are no changes."""
        return replace(self.silent(), outcome=Outcome(type(self.outcome.result)()), claims=())

    @contextmanager
    def snapshot(self) -> Iterator[LiveSnapshot]:
        snapshot = LiveSnapshot(self.cluster, self.watches)
        try:
            yield snapshot
        finally:
            snapshot.close()

    def read_ahead(
        self, refs: Iterable[Ref], *, selector: str = CREATED_BY_US, metadata_only: bool = False
    ) -> dict[Ref, Object | None]:
        """Read many objects side by side, by list where that pays. `selector` is likely to pick them.

        None stands for one that does not exist. One that could not be read is left out, and `cluster.get` says why.
        """
        found: dict[Ref, Object | None] = {}

        def get(ref: Ref) -> None:
            with _unless_refused():
                found[ref] = self.cluster.get(ref, metadata_only=metadata_only, no_retry=True)

        def read(batch: Batch) -> None:
            with _unless_refused():
                found.update(self.cluster.listed(batch, selector, metadata_only=metadata_only))
                self.each(get, [ref for ref in batch.refs if ref not in found])

        self.each(read, in_batches(refs), READERS)
        return found

    def read_all(self, refs: Sequence[Ref], selector: str = CREATED_BY_US) -> list[Object | None]:
        """What `cluster.get` gives for each, or its errors, with the requests of `read_ahead`."""
        found = self.read_ahead(refs, selector=selector)
        unread = [ref for ref in refs if ref not in found]
        found.update(zip(unread, self.each(self.cluster.get, unread)))
        return [found[ref] for ref in refs]

    def list_ahead(self, queries: Iterable[Query]) -> None:
        """Send lists side by side, so that later reads find them. One that fails or is long is lost."""

        def read(query: Query) -> None:
            with _unless_refused():
                self.cluster.short_list(query, SHORT_LIST)

        self.each(read, dict.fromkeys(queries), READERS)

    def list_first(self, queries: Iterable[Query]) -> None:
        """`list_ahead` as a task's first requests, which do not wait for discovery.

        A request on a new connection takes three round trips, so they all start together. Only the core group's
        discovery is retried and raises, so a cluster that is not there gives one error.
        """
        queries, settled = list(dict.fromkeys(queries)), set()

        def send(query: Query) -> None:
            if self.cluster.list_early(query, SHORT_LIST):
                settled.add(query)

        def discover_groups() -> None:
            with suppress(BringupError):
                self.cluster.discovery.versions(self.deadline.for_one_attempt())

        requests: list[Callable[[], object]] = [functools.partial(self.cluster.resource, NAMESPACE)]
        if queries:
            requests += [discover_groups, *(functools.partial(send, query) for query in queries)]
        self.cluster.transport.log_in(self.deadline)
        self.each(lambda request: request(), requests, FIRST_READERS)
        with _unless_refused():
            self.each(self.cluster.resource, {query.kind for query in queries}, READERS)
        self.list_ahead(query for query in queries if query not in settled)

    def each(self, work: Callable[[T], R], items: Iterable[T], workers: int = CONCURRENCY) -> list[R]:
        """`work` on every item, concurrently. All items get their turn, and all their errors are raised together."""
        todo = list(enumerate(items))[::-1]
        results: dict[int, R] = {}
        errors: dict[int, Exception] = {}

        def worker() -> None:
            while not self.deadline.cancel.is_set():
                try:
                    index, item = todo.pop()
                except IndexError:
                    return
                try:
                    results[index] = work(item)
                except Exception as error:
                    errors[index] = error
                    if getattr(error, "reason", None) in (None, Reason.UNREACHABLE, Reason.UNAUTHORIZED):
                        todo.clear()  # The rest would only fail the same way, slowly.

        # Daemon threads, which an executor's are not: an interrupted task must not wait for requests in flight.
        helpers = [threading.Thread(target=worker, daemon=True) for _n in range(min(workers, len(todo)) - 1)]
        for helper in helpers:
            helper.start()
        worker()
        for helper in helpers:
            while helper.is_alive():
                helper.join(WAKE_SECONDS)
        self.deadline.check()
        problems = Problems()
        for _index, error in sorted(errors.items()):
            if not isinstance(error, BringupError):
                raise error
            problems.add(error)
        problems.raise_any()
        return [results[index] for index in sorted(results)]
