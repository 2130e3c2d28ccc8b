"""The namespace in which one scenario runs: what the scenario can do there, and what has happened so far."""

from __future__ import annotations

import contextlib
import json
import threading
import time
import urllib.error
from collections.abc import Callable, Sequence

from plugins.module_utils._base.objects import dig, has_condition

from ..api import Api, Object
from ..catalogs import CATALOGS
from ..errors import until
from ..lifecycle_manager import CRDS

CATALOG = "recordings"
API_VERSIONS = {
    "OperatorGroup": "operators.coreos.com/v1",
    "OperatorCondition": "operators.coreos.com/v2",
    "Subscription": "operators.coreos.com/v1alpha1",
    "InstallPlan": "operators.coreos.com/v1alpha1",
    "ClusterServiceVersion": "operators.coreos.com/v1alpha1",
}


class Namespace:
    def __init__(self, api: Api, scenario: str) -> None:
        self.api, self.name = api, f"rec-{scenario}"
        self.events: list[Object] = []
        self._objects: dict[tuple[str, str], Object] = {}
        self._lock = threading.Lock()
        self._start = time.monotonic()

    def create(self) -> None:
        until(f"an earlier namespace {self.name} to go", lambda: not self._exists())
        self.api.send("POST", "/api/v1/namespaces", {"metadata": {"name": self.name}})
        self.events, self._start = [], time.monotonic()
        self.observe("ADDED", self.api.get(f"{CATALOGS}/{CATALOG}"))

    def remove(self, packages: Sequence[str]) -> None:
        self.api.send("DELETE", f"/api/v1/namespaces/{self.name}")
        for package in packages:
            with contextlib.suppress(urllib.error.HTTPError):  # It was never installed.
                self.api.send("DELETE", f"{CRDS}/widgets.{package}.example.com")

    def is_concerned_with(self, obj: Object) -> bool:
        """Whether it is an object of this namespace, or the Job that unpacks a bundle image named after it."""
        if obj["kind"] == "Job":
            return f"/{self.name}/" in json.dumps(obj["spec"])
        is_copy = "olm.copiedFrom" in obj["metadata"].get("labels", {})
        return obj["metadata"]["namespace"] == self.name and not is_copy

    def observe(self, event_type: str, obj: Object) -> None:
        key = obj["kind"], obj["metadata"]["name"]
        with self._lock:
            self._objects[key] = obj
            if event_type == "DELETED":
                del self._objects[key]
        self._append({"type": event_type, "object": obj})

    def note(self, text: str) -> None:
        self._append({"note": text})

    def add(self, kind: str, name: str, spec: Object, annotations: Object | None = None) -> None:
        self.note(f"create {kind} {name}")
        metadata = {"name": name, "annotations": annotations}
        obj = {"apiVersion": API_VERSIONS[kind], "kind": kind, "metadata": metadata, "spec": spec}
        self.api.send("POST", self._collection(kind), obj)

    def patch(self, kind: str, name: str, **patch: Object) -> None:
        self.note(f"patch {kind} {name} with {json.dumps(patch)}")
        self.api.patch(f"{self._collection(kind)}/{name}", patch)

    def delete(self, kind: str, name: str) -> None:
        self.note(f"delete {kind} {name}")
        self.api.send("DELETE", f"{self._collection(kind)}/{name}")

    def add_group(self, name: str = "group", annotations: Object | None = None) -> None:
        self.add("OperatorGroup", name, {"targetNamespaces": [self.name]}, annotations)

    def subscribe(self, package: str, **spec: str) -> None:
        defaults = {"name": package, "channel": "stable", "source": CATALOG, "sourceNamespace": "olm"}
        self.add("Subscription", package, {**defaults, **spec})

    def trigger_resolution(self, subscription: str) -> None:
        """Make OLM resolve the namespace again, as any change to a Subscription does."""
        self.patch("Subscription", subscription, metadata={"annotations": {"changed": str(len(self.events))}})

    def approve(self, csv: str) -> None:
        plan = self.await_plan(csv, "RequiresApproval")
        self.patch("InstallPlan", plan["metadata"]["name"], spec={"approved": True})

    def leave_alone(self, seconds: float) -> None:
        """Let time pass, so that the recording shows that a state lasts."""
        self.note(f"do nothing for {seconds} s")
        time.sleep(seconds)

    def find(self, kind: str, matches: Callable[[Object], object]) -> list[Object]:
        with self._lock:
            return [obj for obj in self._objects.values() if obj["kind"] == kind and matches(obj)]

    def await_object(self, kind: str, what: str, matches: Callable[[Object], object]) -> Object:
        found: list[Object] = []

        def look() -> bool:
            found.extend(self.find(kind, matches))
            return bool(found)

        until(f"{kind} {what} in namespace {self.name}", look)
        return found[0]

    def await_plan(self, csv: str, phase: str) -> Object:
        def matches(plan: Object) -> bool:
            return csv in plan["spec"]["clusterServiceVersionNames"] and dig(plan, "status", "phase") == phase

        return self.await_object("InstallPlan", f"for {csv} to be {phase}", matches)

    def await_csv(self, name: str, reason: str = "InstallSucceeded") -> None:
        def matches(csv: Object) -> bool:
            return (csv["metadata"]["name"], dig(csv, "status", "reason")) == (name, reason)

        self.await_object("ClusterServiceVersion", f"{name} to report {reason}", matches)

    def await_condition(self, condition: str) -> None:
        self.await_object("Subscription", f"with {condition}", lambda each: has_condition(each, condition))

    def await_installed(self, name: str) -> None:
        """Wait until the CSV has Succeeded, a Subscription names it, its plans are Complete and the old CSV gone."""

        def is_unfinished(plan: Object) -> bool:
            is_ours = plan["spec"]["approved"] and name in plan["spec"]["clusterServiceVersionNames"]
            return bool(is_ours and dig(plan, "status", "phase") != "Complete")

        def is_replaced(csv: Object) -> bool:
            return dig(csv, "status", "phase") in ("Replacing", "Deleting")

        self.await_csv(name)
        self.await_object("Subscription", f"to name {name}", lambda each: dig(each, "status", "installedCSV") == name)
        until(f"the plans for {name} to complete", lambda: not self.find("InstallPlan", is_unfinished))
        until(f"the CSV before {name} to go", lambda: not self.find("ClusterServiceVersion", is_replaced))
        self.await_csv(name)

    def _append(self, event: Object) -> None:
        with self._lock:
            self.events.append({"t": round(time.monotonic() - self._start, 2), **event})

    def _collection(self, kind: str) -> str:
        return f"/apis/{API_VERSIONS[kind]}/namespaces/{self.name}/{kind.lower()}s"

    def _exists(self) -> bool:
        return bool(self.api.get(f"/api/v1/namespaces?fieldSelector=metadata.name%3D{self.name}")["items"])
