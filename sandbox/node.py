"""The simulated node: it runs nothing, and reports on each pod what a kubelet would.

An image whose name contains `missing` never pulls, and one with `crash` keeps crashing. Every other pod is Ready
(a Job's has Succeeded) after the sandbox's pod delay, or after the seconds in its DELAY annotation.
"""

from __future__ import annotations

import contextlib
import http.client
import http.server
import ssl
import sys
import threading
import time
from pathlib import Path

from . import pki
from .api import Api, Object
from .home import Home

NAME = "sandbox"
DELAY = "sandbox.bringup.operators/delay"
CRASH_LOG = b"starting\npanic: simulated crash\n"


class Node:
    def __init__(self, home: Home, delay: float) -> None:
        self._api, self._delay = Api(home), delay
        self._seen: set[str] = set()
        self._register(_serve_logs(home))

    def run(self) -> None:
        while True:
            with contextlib.suppress(OSError, http.client.HTTPException, ValueError):
                for pod in self._api.follow("/api/v1/pods"):
                    self._notice(pod)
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

    def _notice(self, pod: Object) -> None:
        meta = pod["metadata"]
        if meta.get("deletionGracePeriodSeconds"):
            self._api.send("DELETE", _path(pod), {"gracePeriodSeconds": 0, "preconditions": {"uid": meta["uid"]}})
        elif meta["uid"] not in self._seen and not pod["status"].get("containerStatuses"):
            self._seen.add(meta["uid"])
            delay = float(meta.get("annotations", {}).get(DELAY, self._delay))
            threading.Timer(0 if _has_image(pod, "missing") else delay, self._start, [pod]).start()

    def _start(self, pod: Object) -> None:
        try:
            if _has_image(pod, "crash") and not pod["spec"].get("nodeName"):
                # Only a pod that is bound to a node has logs.
                binding = {"kind": "Binding", "metadata": {"name": pod["metadata"]["name"]}, "target": {"name": NAME}}
                self._api.send("POST", f"{_path(pod)}/binding", binding)
            self._api.patch(f"{_path(pod)}/status", {"status": pod_status(pod)})
            if _has_image(pod, "missing") or _has_image(pod, "crash"):
                self._warn(pod)
        except (OSError, http.client.HTTPException):
            self._seen.discard(pod["metadata"]["uid"])  # Tried again at the next listing, if it still exists.

    def _warn(self, pod: Object) -> None:
        meta = pod["metadata"]
        failing = "pulling image" if _has_image(pod, "missing") else "restarting failed container"
        event = {
            "metadata": {"generateName": f"{meta['name']}."},
            "involvedObject": {"apiVersion": "v1", "kind": "Pod", **{k: meta[k] for k in ("namespace", "name", "uid")}},
            "type": "Warning",
            "reason": "BackOff",
            "message": f"Back-off {failing}",
            "lastTimestamp": _now(),
        }
        self._api.send("POST", f"/api/v1/namespaces/{meta['namespace']}/events", event)


def pod_status(pod: Object) -> Object:
    spec = pod["spec"]
    once = spec.get("restartPolicy") in ("Never", "OnFailure")
    initial = [_container_status(container, spec, finishes=True) for container in spec.get("initContainers", [])]
    regular = [_container_status(container, spec, finishes=once) for container in spec["containers"]]
    if _has_image(pod, "missing"):
        phase = "Pending"
    elif _has_image(pod, "crash"):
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


def _container_status(container: Object, spec: Object, *, finishes: bool) -> Object:
    image = container["image"]
    status = {"name": container["name"], "image": image, "imageID": "", "ready": False, "restartCount": 0}
    crashed = {"terminated": {"exitCode": 1, "reason": "Error"}}
    if "missing" in image:
        waiting = {"reason": "ImagePullBackOff", "message": f'Back-off pulling image "{image}"'}
        return {**status, "state": {"waiting": waiting}}
    if "crash" in image and spec.get("restartPolicy") == "Never":
        return {**status, "state": crashed}
    if "crash" in image:
        waiting = {"reason": "CrashLoopBackOff", "message": "back-off 10s restarting failed container"}
        return {**status, "state": {"waiting": waiting}, "lastState": crashed, "restartCount": 3}
    if finishes:
        return {**status, "state": {"terminated": {"exitCode": 0, "reason": "Completed"}}}
    return {**status, "ready": True, "started": True, "state": {"running": {"startedAt": _now()}}}


def _has_image(pod: Object, word: str) -> bool:
    return any(
        word in container["image"] for container in pod["spec"]["containers"] + pod["spec"].get("initContainers", [])
    )


def _path(pod: Object) -> str:
    return f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods/{pod['metadata']['name']}"


def _now() -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())


class _Logs(http.server.BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.send_response(200)
        self.send_header("Content-Length", str(len(CRASH_LOG)))
        self.end_headers()
        self.wfile.write(CRASH_LOG)


def _serve_logs(home: Home) -> int:
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), _Logs)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*pki.issue(home.pki, "kubelet"))
    server.socket = context.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server.server_port


if __name__ == "__main__":
    Node(Home(Path(sys.argv[1])), float(sys.argv[2])).run()
