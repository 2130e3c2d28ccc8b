"""The simulated node: it reports on each pod what a kubelet would, and runs only those of `catalog_pods`.

Of the others, one whose image's name contains `missing` never pulls, and one with `crash` keeps crashing. The rest are
Ready (a Job's has Succeeded) after the sandbox's pod delay, or after the seconds in their DELAY annotation.
"""

from __future__ import annotations

import contextlib
import http.client
import http.server
import ssl
import sys
import threading
import time
from collections.abc import Mapping
from pathlib import Path

from . import pki
from .api import Api, Object
from .catalog_pods import CatalogPods, Run
from .home import Home

NAME = "sandbox"
DELAY = "sandbox.bringup.operators/delay"
CRASH_LOG = "starting\npanic: simulated crash\n"
PULL_RETRY_SECONDS = 2


class Node:
    def __init__(self, home: Home, delay: float) -> None:
        self._api, self._delay = Api(home), delay
        self._pods: dict[str, Object] = {}
        self._seen: set[str] = set()
        self._logs: dict[str, str] = {}
        self._catalog_pods = CatalogPods(home, lambda: list(self._pods.values()))
        self._register(_serve_logs(home, self._logs))

    def run(self) -> None:
        while True:
            with contextlib.suppress(OSError, http.client.HTTPException, ValueError):
                for event, obj in self._api.follow("/api/v1/pods"):
                    if event == "LISTED":
                        self._notice_all(obj["items"])
                    elif event == "DELETED":
                        self._forget(obj["metadata"]["uid"])
                    elif event in ("ADDED", "MODIFIED"):
                        self._notice(obj)
            time.sleep(0.2)

    def _register(self, log_port: int) -> None:
        labels = {"kubernetes.io/hostname": NAME, "kubernetes.io/os": "linux", "node-role.kubernetes.io/worker": ""}
        self._api.apply(
            "/api/v1/nodes", {"apiVersion": "v1", "kind": "Node", "metadata": {"name": NAME, "labels": labels}}
        )
        self._api.patch(f"/api/v1/nodes/{NAME}", {"spec": {"taints": None}})
        status = {
            "conditions": [{"type": "Ready", "status": "True", "reason": "KubeletReady"}],
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": log_port}},
        }
        self._api.patch(f"/api/v1/nodes/{NAME}/status", {"status": status})

    def _notice_all(self, pods: list[Object]) -> None:
        for uid in self._pods.keys() - {pod["metadata"]["uid"] for pod in pods}:
            self._forget(uid)
        for pod in pods:
            self._notice(pod)

    def _notice(self, pod: Object) -> None:
        meta = pod["metadata"]
        self._pods[meta["uid"]] = pod
        if meta.get("deletionGracePeriodSeconds"):
            self._api.send("DELETE", _path(pod), {"gracePeriodSeconds": 0, "preconditions": {"uid": meta["uid"]}})
        elif meta["uid"] not in self._seen and not pod["status"].get("containerStatuses"):
            self._seen.add(meta["uid"])
            delay = float(meta.get("annotations", {}).get(DELAY, self._delay))
            threading.Timer(delay if _is_pulled(_simulated(pod)) else 0, self._start, [pod]).start()

    def _forget(self, uid: str) -> None:
        self._pods.pop(uid, None)
        self._catalog_pods.stop(uid)

    def _start(self, pod: Object) -> None:
        uid = pod["metadata"]["uid"]
        try:
            runs = self._catalog_pods.run(pod)
            self._report(pod, runs or _simulated(pod))
            while not _is_pulled(runs) and uid in self._pods:
                time.sleep(PULL_RETRY_SECONDS)
                if _is_pulled(runs := self._catalog_pods.run(pod)):
                    self._report(pod, runs)
        except (OSError, http.client.HTTPException):
            self._seen.discard(uid)  # Tried again at the next listing, if it still exists.
        if uid not in self._pods:
            self._catalog_pods.stop(uid)

    def _report(self, pod: Object, runs: Mapping[str, Run]) -> None:
        meta = pod["metadata"]
        if crash_log := _crash_log(runs):
            self._logs[f"{meta['namespace']}/{meta['name']}"] = crash_log
        if crash_log and not pod["spec"].get("nodeName"):
            # Only a pod that is bound to a node has logs.
            binding = {"kind": "Binding", "metadata": {"name": meta["name"]}, "target": {"name": NAME}}
            self._api.send("POST", f"{_path(pod)}/binding", binding)
        self._api.patch(f"{_path(pod)}/status", {"status": pod_status(pod, runs)})
        if not _is_pulled(runs):
            self._warn(pod, "pulling image")
        elif crash_log:
            self._warn(pod, "restarting failed container")

    def _warn(self, pod: Object, failing: str) -> None:
        meta = pod["metadata"]
        event = {
            "metadata": {"generateName": f"{meta['name']}."},
            "involvedObject": {"apiVersion": "v1", "kind": "Pod", **{k: meta[k] for k in ("namespace", "name", "uid")}},
            "type": "Warning",
            "reason": "BackOff",
            "message": f"Back-off {failing}",
            "lastTimestamp": _now(),
        }
        self._api.send("POST", f"/api/v1/namespaces/{meta['namespace']}/events", event)


def pod_status(pod: Object, runs: Mapping[str, Run] | None = None) -> Object:
    """`runs` says, by name, what became of the containers. Those that it lacks are fine."""
    spec, runs = pod["spec"], runs or _simulated(pod)
    once = spec.get("restartPolicy") in ("Never", "OnFailure")
    initial = [_container_status(each, spec, runs, finishes=True) for each in spec.get("initContainers", [])]
    regular = [_container_status(each, spec, runs, finishes=once) for each in spec["containers"]]
    if any("waiting" in status["state"] for status in initial):
        initializing = {"ready": False, "started": False, "state": {"waiting": {"reason": "PodInitializing"}}}
        regular = [{**status, **initializing} for status in regular]
    if not _is_pulled(runs):
        phase = "Pending"
    elif _crash_log(runs):
        phase = "Failed" if spec.get("restartPolicy") == "Never" else "Running"
    else:
        phase = "Succeeded" if once else "Running"
    ready = str(phase == "Running" and all(status["ready"] for status in regular))
    return {
        "phase": phase,
        "startTime": _now(),
        "conditions": [
            {"type": kind, "status": ready, "lastTransitionTime": _now()} for kind in ("ContainersReady", "Ready")
        ],
        "initContainerStatuses": initial,
        "containerStatuses": regular,
    }


def _container_status(container: Object, spec: Object, runs: Mapping[str, Run], *, finishes: bool) -> Object:
    image, run = container["image"], runs.get(container["name"], Run())
    status = {"name": container["name"], "image": image, "imageID": run.image_id, "ready": False, "restartCount": 0}
    has_message = container.get("terminationMessagePolicy") == "FallbackToLogsOnError"
    message = {"message": run.crash_log[-2048:]} if has_message else {}
    crashed = {"terminated": {"exitCode": 1, "reason": "Error", **message}}
    if not run.is_pulled:
        waiting = {"reason": "ImagePullBackOff", "message": f'Back-off pulling image "{image}"'}
        return {**status, "state": {"waiting": waiting}}
    if run.crash_log and spec.get("restartPolicy") == "Never":
        return {**status, "state": crashed}
    if run.crash_log:
        waiting = {"reason": "CrashLoopBackOff", "message": "back-off 10s restarting failed container"}
        return {**status, "state": {"waiting": waiting}, "lastState": crashed, "restartCount": 3}
    if finishes:
        return {**status, "state": {"terminated": {"exitCode": 0, "reason": "Completed"}}}
    return {**status, "ready": True, "started": True, "state": {"running": {"startedAt": _now()}}}


def _simulated(pod: Object) -> dict[str, Run]:
    return {
        each["name"]: Run("missing" not in each["image"], crash_log=CRASH_LOG if "crash" in each["image"] else "")
        for each in pod["spec"]["containers"] + pod["spec"].get("initContainers", [])
    }


def _is_pulled(runs: Mapping[str, Run]) -> bool:
    return all(run.is_pulled for run in runs.values())


def _crash_log(runs: Mapping[str, Run]) -> str:
    return next((run.crash_log for run in runs.values() if run.crash_log), "")


def _path(pod: Object) -> str:
    return f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods/{pod['metadata']['name']}"


def _now() -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())


def _serve_logs(home: Home, logs: Mapping[str, str]) -> int:
    class Logs(http.server.BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            """The path is /containerLogs/NAMESPACE/POD/CONTAINER."""
            log = logs.get("/".join(self.path.split("/")[2:4]), CRASH_LOG).encode()
            self.send_response(200)
            self.send_header("Content-Length", str(len(log)))
            self.end_headers()
            self.wfile.write(log)

    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Logs)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*pki.issue(home.pki, "kubelet"))
    server.socket = context.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server.server_port


if __name__ == "__main__":
    Node(Home(Path(sys.argv[1])), float(sys.argv[2])).run()
