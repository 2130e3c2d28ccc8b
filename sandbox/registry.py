"""The image registry that OLM v1 pulls from: a folder in the layout of the registry API, served over TLS."""

from __future__ import annotations

import functools
import hashlib
import http.server
import io
import json
import ssl
import sys
import tarfile
import tempfile
from collections.abc import Mapping
from pathlib import Path

from . import pki
from .api import Object
from .home import Home, free_ports, listening

MANIFEST = "application/vnd.oci.image.manifest.v1+json"


def start(home: Home) -> None:
    (port,) = free_ports(1)
    (_folder(home) / "v2").mkdir(parents=True)
    (_folder(home) / "address").write_text(f"127.0.0.1:{port}")
    home.start("registry", [sys.executable, "-m", "sandbox.registry", home.path, port])
    home.await_ready("registry", functools.partial(listening, port))


def address(home: Home) -> str:
    return (_folder(home) / "address").read_text()


def push(home: Home, repository: str, files: Mapping[str, bytes], labels: Mapping[str, str]) -> str:
    """Store an image of one layer, and return its reference. The tag follows from the content."""
    folder = _folder(home) / "v2" / repository
    layer = _store(folder / "blobs", _archive(files), "application/vnd.oci.image.layer.v1.tar")
    config = {
        "architecture": "amd64",
        "os": "linux",
        "config": {"Labels": dict(labels)},
        "rootfs": {"type": "layers", "diff_ids": [layer["digest"]]},
    }
    manifest = {
        "schemaVersion": 2,
        "mediaType": MANIFEST,
        "config": _store(folder / "blobs", json.dumps(config).encode(), "application/vnd.oci.image.config.v1+json"),
        "layers": [layer],
    }
    content = json.dumps(manifest).encode()
    tag = _store(folder / "manifests", content, MANIFEST)["digest"].removeprefix("sha256:")[:12]
    _write(folder / "manifests" / tag, content)
    return f"{address(home)}/{repository}:{tag}"


def _archive(files: Mapping[str, bytes]) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name in sorted({str(Path(name).parent) for name in files}):
            entry = tarfile.TarInfo(name)
            entry.type, entry.mode = tarfile.DIRTYPE, 0o755
            archive.addfile(entry)
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()


def _store(folder: Path, content: bytes, media_type: str) -> Object:
    digest = f"sha256:{hashlib.sha256(content).hexdigest()}"
    _write(folder / digest, content)
    return {"mediaType": media_type, "digest": digest, "size": len(content)}


def _write(path: Path, content: bytes) -> None:
    """Replace the file in one step, since OLM may be pulling it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
        file.write(content)
    Path(file.name).replace(path)


def _folder(home: Home) -> Path:
    return home.path / "registry"


class _Files(http.server.SimpleHTTPRequestHandler):
    disable_nagle_algorithm = True

    def guess_type(self, path: object) -> str:
        return MANIFEST if Path(str(path)).parent.name == "manifests" else "application/octet-stream"

    def send_error(self, code: int, message: str | None = None, explain: str | None = None) -> None:
        """Answer as a registry does, since OLM quotes the answer in its conditions."""
        body = json.dumps({"errors": [{"code": "MANIFEST_UNKNOWN", "message": "manifest unknown"}]}).encode()
        self.send_response(code, message)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_CONNECT(self) -> None:
        """OLM v1 has this server as its proxy, so that an image with an outside address fails here."""
        self.send_error(403, "The sandbox reaches no outside registry")


def _serve(home: Home, port: int) -> None:
    server = http.server.ThreadingHTTPServer(("127.0.0.1", port), functools.partial(_Files, directory=_folder(home)))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*pki.issue(home.pki, "registry"))
    server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
    server.socket.listen(128)
    server.serve_forever()


if __name__ == "__main__":
    _serve(Home(Path(sys.argv[1])), int(sys.argv[2]))
