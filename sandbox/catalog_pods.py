"""The two kinds of pod whose work the simulated node really does: a catalog's server, and the unpacking of a bundle.

Both run operator-registry's own code on an image of the sandbox's registry. OLM reaches a catalog's server through a
SOCKS5 proxy, which stands in for the cluster's DNS and Services.
"""

from __future__ import annotations

import contextlib
import os
import select
import shutil
import socket
import socketserver
import subprocess
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from . import registry
from .api import Object
from .errors import until
from .home import Home, free_ports, listening
from .tools import program

CATALOG_LABEL = "olm.catalogSource"  # Empty on a pod that polls for a newer image, until OLM promotes that pod.
UNPACK_LABEL = "operatorframework.io/bundle-unpack-ref"


@dataclass(frozen=True)
class Run:
    """What became of one container."""

    is_pulled: bool = True
    image_id: str = ""
    crash_log: str = ""


@dataclass(frozen=True)
class _Server:
    process: subprocess.Popen[bytes]
    port: int


class CatalogPods:
    """`pods` gives the pods that exist now."""

    def __init__(self, home: Home, pods: Callable[[], list[Object]]) -> None:
        self._home, self._pods = home, pods
        self._servers: dict[str, _Server] = {}
        proxy = _Proxy(self._port_of)
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        _proxy_file(home).write_text(f"socks5://127.0.0.1:{proxy.server_address[1]}")

    def run(self, pod: Object) -> dict[str, Run]:
        """Do the pod's work, and say what became of its containers. Empty for a pod that is only simulated."""
        labels, spec = pod["metadata"].get("labels", {}), pod["spec"]
        # Where there are init containers, the last has the catalog's or the bundle's image, and copies its files.
        main = spec["containers"][0]
        source = spec.get("initContainers", [main])[-1]
        if not labels.keys() & {CATALOG_LABEL, UNPACK_LABEL} or not registry.hosts(self._home, source["image"]):
            return {}
        try:
            image = registry.pull(self._home, source["image"])
        except FileNotFoundError:
            return {source["name"]: Run(is_pulled=False)}
        self.stop(pod["metadata"]["uid"])
        image.extract(self._folder(pod["metadata"]["uid"]) / "image")
        crash_log = self._serve(pod, image) if CATALOG_LABEL in labels else self._unpack(pod, source["image"])
        return {
            source["name"]: Run(image_id=image.by_digest),
            main["name"]: Run(image_id=image.by_digest if main is source else "", crash_log=crash_log),
        }

    def stop(self, uid: str) -> None:
        if server := self._servers.pop(uid, None):
            server.process.kill()
            server.process.wait()
        shutil.rmtree(self._folder(uid), ignore_errors=True)

    def _serve(self, pod: Object, image: registry.Image) -> str:
        uid = pod["metadata"]["uid"]
        folder, (port,) = self._folder(uid), free_ports(1)
        if registry.CONFIGS_LABEL not in image.labels:
            return "exec: opm: executable file not found, since this is no catalog's image"
        configs = folder / "image" / image.labels[registry.CONFIGS_LABEL].lstrip("/")
        (folder / "cache").mkdir()
        with (folder / "log").open("w+") as log:
            command = [str(word) for word in (program("olmkit"), "catalog", configs, folder / "cache", port)]
            process = subprocess.Popen(command, stdout=log, stderr=log)
            until(f"the catalog of pod {uid}", lambda: process.poll() is not None or listening(port))
            if process.returncode is not None:
                log.seek(0)
                return log.read()
        self._servers[uid] = _Server(process, port)
        return ""

    def _unpack(self, pod: Object, image: str) -> str:
        meta = pod["metadata"]
        bundle, config_map = self._folder(meta["uid"]) / "image", meta["labels"][UNPACK_LABEL]
        command = [str(word) for word in (program("olmkit"), "unpack", bundle, meta["namespace"], config_map)]
        environment = {**os.environ, "CONTAINER_IMAGE": image}
        done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
        self.stop(meta["uid"])
        return done.stderr if done.returncode else ""

    def _port_of(self, host: str) -> int | None:
        for meta in (pod["metadata"] for pod in self._pods()):
            service = meta.get("labels", {}).get(CATALOG_LABEL, "").replace(".", "-")
            if host == f"{service}.{meta['namespace']}.svc" and (server := self._servers.get(meta["uid"])):
                return server.port
        return None

    def _folder(self, uid: str) -> Path:
        return self._home.path / "pods" / uid


def proxy_url(home: Home) -> str:
    """The value of GRPC_PROXY for OLM, once the node has started."""
    home.await_ready("node", _proxy_file(home).read_text)
    return _proxy_file(home).read_text()


def _proxy_file(home: Home) -> Path:
    return home.path / "run" / "grpc-proxy"


class _Proxy(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, port_of: Callable[[str], int | None]) -> None:
        super().__init__(("127.0.0.1", 0), _Connection)
        self.port_of = port_of


class _Connection(socketserver.BaseRequestHandler):
    """SOCKS5 (RFC 1928) without a login. It leads to a catalog's Service by name, and nowhere else."""

    server: _Proxy
    DOMAIN_NAME = 3
    SUCCEEDED, REFUSED = 0, 5

    def handle(self) -> None:
        with contextlib.suppress(OSError, ValueError):
            _version, method_count = self._read(2)
            self._read(method_count)
            self.request.sendall(b"\x05\x00")
            _version, _command, _reserved, address_type, length = self._read(5)
            host = self._read(length + 2)[:-2].decode() if address_type == self.DOMAIN_NAME else ""
            port = self.server.port_of(host)
            self.request.sendall(bytes([5, self.SUCCEEDED if port else self.REFUSED, 0, 1, 0, 0, 0, 0, 0, 0]))
            if port:
                with socket.create_connection(("127.0.0.1", port)) as catalog:
                    _relay(self.request, catalog)

    def _read(self, count: int) -> bytes:
        return bytes(self.request.recv(count, socket.MSG_WAITALL))


def _relay(one: socket.socket, other: socket.socket) -> None:
    peers = {one: other, other: one}
    for each in peers:
        each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    while True:
        for readable in select.select(peers, [], [])[0]:
            if not (data := readable.recv(1 << 16)):
                return
            peers[readable].sendall(data)
