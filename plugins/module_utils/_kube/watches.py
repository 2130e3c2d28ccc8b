"""Watches: a query's objects, kept current. Waits that ask the same query share one."""

from __future__ import annotations

import json
import math
import threading
import time
from collections.abc import Callable

from .._base.errors import BringupError, Reason
from .._base.objects import Kind, Object, dig, name_of, namespace_of
from .._base.snapshot import ClusterSnapshot, Query
from .cluster import Cluster
from .deadline import Deadline
from .http_connection import NoResponseError, Stream

# The server ends each watch after this long, so one that stays open and silent is known to be dead.
WATCH_SECONDS = 10
POLL_SECONDS = 1


class Watch:
    def __init__(self, query: Query) -> None:
        self.query = query
        self.listeners: set[threading.Event] = set()
        self.error: BringupError | None = None
        self.trouble = ""  # Why the objects may be out of date.
        self._lock = threading.Lock()
        self._objects: dict[tuple[str, str], Object] | None = None
        self._version = ""
        self._stopped = threading.Event()
        self._started = False
        self._stream: Stream | None = None

    def objects(self) -> list[Object] | None:
        with self._lock:
            return None if self._objects is None else [self._objects[key] for key in sorted(self._objects)]

    def refresh(self, cluster: Cluster, *, even_if_older: bool = False) -> None:
        """List now, so that the caller sees its own writes whatever the watch is doing."""
        pages = list(cluster.pages(self.query))
        version = dig(pages, 0, "metadata", "resourceVersion", default="")
        with self._lock:
            if even_if_older or not _is_older(version, self._version):
                objects = {_key(obj, self.query): obj for page in pages for obj in page["items"]}
                self._objects = objects if pages else None  # There is no page for a kind that is not served.
                self._version = version

    def start(self, cluster: Cluster) -> None:
        with self._lock:
            if not self._started:
                self._started = True
                deadline = Deadline(math.inf, time.monotonic(), self._stopped, self._set_trouble)
                threading.Thread(target=self._list_and_watch, args=[cluster.within(deadline)], daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()
        if self._stream:
            self._stream.interrupt()

    def _list_and_watch(self, cluster: Cluster) -> None:
        pause = 0.1
        while not self._stopped.is_set():
            try:
                began = time.monotonic()
                if self._watch(cluster) and time.monotonic() - began > POLL_SECONDS:
                    pause = 0.1
                    continue
                cluster.pause(pause)
                pause = min(pause * 2, POLL_SECONDS)
                self.refresh(cluster, even_if_older=bool(self.trouble))
                self.error, self.trouble = None, ""
            except BringupError as error:
                self.error = error
                self._stopped.wait(POLL_SECONDS)
            self._notify_listeners()

    def _watch(self, cluster: Cluster) -> bool:
        """Follow changes until the server ends the watch. False if we must list again, as for a kind with no watch."""
        resource = None if self._objects is None or self.error else cluster.resource(self.query.kind)
        if not resource or "watch" not in resource.verbs or not self._version:
            return False
        try:
            self._stream = stream = cluster.watch(self.query, self._version, WATCH_SECONDS)
            if stream is None or self._stopped.is_set():
                return False
            self.trouble = ""
            return all(self._apply_event(json.loads(line)) for line in stream.lines())
        except (NoResponseError, ValueError, BringupError):
            return False  # The listing that follows will raise the error if it is not temporary.
        finally:
            self._stream = None

    def _apply_event(self, event: Object) -> bool:
        if event.get("type") not in ("ADDED", "MODIFIED", "DELETED", "BOOKMARK"):
            return False
        obj = event["object"]
        version = obj["metadata"].get("resourceVersion", "")
        with self._lock:
            if self._objects is None or _is_older(version, self._version):
                return True
            self._version = version
            if event["type"] == "DELETED":
                self._objects.pop(_key(obj, self.query), None)
            elif event["type"] != "BOOKMARK":
                self._objects[_key(obj, self.query)] = obj
        self._notify_listeners()
        return True

    def _set_trouble(self, trouble: str) -> None:
        self.trouble = trouble

    def _notify_listeners(self) -> None:
        for listener in list(self.listeners):
            listener.set()


def _key(obj: Object, query: Query) -> tuple[str, str]:
    if query.kind.kind != "PackageManifest":
        return namespace_of(obj), name_of(obj)
    # Packages of several catalogs share a name.
    catalog_namespace = dig(obj, "status", "catalogSourceNamespace", default="")
    catalog = dig(obj, "status", "catalogSource", default="")
    return namespace_of(obj), f"{name_of(obj)}/{catalog_namespace}/{catalog}"


def _is_older(version: str, than: str) -> bool:
    return version.isdigit() and than.isdigit() and int(version) < int(than)


class Watches:
    """The watches of one task, each open for as long as a wait uses it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._watches: dict[Query, Watch] = {}

    def join(self, query: Query, listener: threading.Event) -> Watch:
        with self._lock:
            watch = self._watches.setdefault(query, Watch(query))
            watch.listeners.add(listener)
            return watch

    def leave(self, watch: Watch, listener: threading.Event) -> None:
        with self._lock:
            watch.listeners.discard(listener)
            if not watch.listeners and self._watches.get(watch.query) is watch:
                del self._watches[watch.query]
                watch.stop()

    def close(self) -> None:
        with self._lock:
            for watch in self._watches.values():
                watch.stop()


class LiveSnapshot(ClusterSnapshot):
    """Lists each query when a rule first asks it. Watches start at `pause`, so an unchanged run opens none."""

    def __init__(self, cluster: Cluster, watches: Watches) -> None:
        self._cluster, self._watches = cluster, watches
        self._changed = threading.Event()
        self._subscribed: dict[Query, Watch] = {}
        self._forbidden: dict[Query, BringupError] = {}
        self._asked: set[Query] = set()
        self._has_waited = False

    def read(self, query: Query) -> list[Object] | None:
        self._asked.add(query)
        if query in self._forbidden:
            raise self._forbidden[query]
        if query not in self._subscribed:
            self._subscribed[query] = watch = self._watches.join(query, self._changed)
            try:
                watch.refresh(self._cluster)
            except BringupError as error:
                self._watches.leave(self._subscribed.pop(query), self._changed)
                if error.reason is Reason.FORBIDDEN:
                    self._forbidden[query] = error
                raise
        elif error_now := self._subscribed[query].error:
            raise error_now
        return self._subscribed[query].objects()

    def served_as(self, kind: Kind) -> Kind | None:
        return self._cluster.served_as(kind)

    @property
    def trouble(self) -> str:
        return next((watch.trouble for watch in self._subscribed.values() if watch.trouble and not watch.error), "")

    def pause(self, seconds: float) -> None:
        """Return when something that the rule asked about has changed, or after `seconds`."""
        if self._asked:
            self._unsubscribe(lambda query: query not in self._asked)
        self._asked = set()
        for watch in self._subscribed.values():
            watch.start(self._cluster)
        self._changed.wait(seconds)
        self._changed.clear()
        self._has_waited = True
        self._cluster.forget()

    def close(self) -> None:
        """Drop all watches, so that the next read lists afresh."""
        self._unsubscribe(lambda query: True)
        if self._has_waited:  # The watches may have seen more than was read meanwhile.
            self._cluster.forget()

    def _unsubscribe(self, unwanted: Callable[[Query], bool]) -> None:
        for query in list(filter(unwanted, self._subscribed)):
            self._watches.leave(self._subscribed.pop(query), self._changed)
