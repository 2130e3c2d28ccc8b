"""The sandbox's image registry: a folder in the layout of the registry API, served over TLS."""

from __future__ import annotations

import functools
import gzip
import hashlib
import http.server
import io
import json
import re
import ssl
import sys
import tarfile
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from . import pki
from .api import Object
from .errors import SandboxError
from .home import Home, free_ports, listening

MANIFEST = "application/vnd.oci.image.manifest.v1+json"
CONFIGS_LABEL = "operators.operatorframework.io.index.configs.v1"
REPOSITORY = r"[a-z0-9]+(?:(?:[._/]|__|-+)[a-z0-9]+)*"
TAG = r"[A-Za-z0-9_][-.A-Za-z0-9_]{0,127}"
DIGEST = r"sha256:[0-9a-f]{64}"


@dataclass(frozen=True)
class Image:
    repository: str  # With the registry's address.
    digest: str
    labels: Mapping[str, str]
    layers: list[Path]

    @property
    def by_digest(self) -> str:
        return f"{self.repository}@{self.digest}"

    def extract(self, folder: Path) -> None:
        for layer in self.layers:
            with tarfile.open(layer) as archive:
                archive.extractall(folder, filter="data")


def start(home: Home) -> None:
    (port,) = free_ports(1)
    (_folder(home) / "v2").mkdir(parents=True)
    (_folder(home) / "address").write_text(f"127.0.0.1:{port}")
    home.start("registry", [sys.executable, "-m", "sandbox.registry", home.path, port])
    home.await_ready("registry", functools.partial(listening, port))


def address(home: Home) -> str:
    try:
        return (_folder(home) / "address").read_text()
    except FileNotFoundError:
        raise SandboxError(f"{home.path} holds no sandbox. Start one with `sandbox up --dir {home.path}`.") from None


def push(home: Home, repository: str, files: Mapping[str, bytes], labels: Mapping[str, str], tag: str = "") -> str:
    """Store an image of one layer, and return its reference. Unless it is given, the tag follows from the content."""
    if not re.fullmatch(REPOSITORY, repository):
        raise SandboxError(f"{repository!r} cannot name an image: use lower-case letters, digits and hyphens.")
    if tag and not re.fullmatch(TAG, tag):
        raise SandboxError(f"{tag!r} cannot be a tag: use up to 128 letters, digits, dots, hyphens and underscores.")
    name, folder = f"{address(home)}/{repository}", _folder(home) / "v2" / repository
    archive = _archive(files)
    layer = _store(folder / "blobs", gzip.compress(archive, 1, mtime=0), "application/vnd.oci.image.layer.v1.tar+gzip")
    config = {
        "architecture": "amd64",
        "os": "linux",
        "config": {"Labels": dict(labels)},
        "rootfs": {"type": "layers", "diff_ids": [_digest(archive)]},
    }
    manifest = {
        "schemaVersion": 2,
        "mediaType": MANIFEST,
        "config": _store(folder / "blobs", json.dumps(config).encode(), "application/vnd.oci.image.config.v1+json"),
        "layers": [layer],
    }
    content = json.dumps(manifest).encode()
    digest = _store(folder / "manifests", content, MANIFEST)["digest"]
    tag = tag or digest.removeprefix("sha256:")[:12]
    _write(folder / "manifests" / tag, content)
    return f"{name}:{tag}"


def hosts(home: Home, reference: str) -> bool:
    """Whether the reference names this registry, which may still lack the image."""
    return reference.startswith(f"{address(home)}/")


def pull(home: Home, reference: str) -> Image:
    """Raises FileNotFoundError if this registry has no such image."""
    parts = re.fullmatch(rf"{re.escape(address(home))}/({REPOSITORY})(?::({TAG}))?(?:@({DIGEST}))?", reference)
    if not parts:
        raise FileNotFoundError(reference)
    repository, tag, digest = parts.groups()
    folder = _folder(home) / "v2" / repository
    content = (folder / "manifests" / (digest or tag or "latest")).read_bytes()
    manifest = json.loads(content)
    config = json.loads((folder / "blobs" / manifest["config"]["digest"]).read_bytes())
    layers = [folder / "blobs" / layer["digest"] for layer in manifest["layers"]]
    return Image(f"{address(home)}/{repository}", _digest(content), config["config"]["Labels"], layers)


def _archive(files: Mapping[str, bytes]) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name in sorted({str(folder) for file in files for folder in Path(file).parents[:-1]}):
            entry = tarfile.TarInfo(name)
            entry.type, entry.mode = tarfile.DIRTYPE, 0o755
            archive.addfile(entry)
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()


def _digest(content: bytes) -> str:
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


def _store(folder: Path, content: bytes, media_type: str) -> Object:
    digest = _digest(content)
    _write(folder / digest, content)
    return {"mediaType": media_type, "digest": digest, "size": len(content)}


def _write(path: Path, content: bytes) -> None:
    """Replace the file in one step, since OLM may be pulling it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=path.parent, prefix=".", delete=False) as file:
        file.write(content)
    Path(file.name).replace(path)


def _folder(home: Home) -> Path:
    return home.path / "registry"


class _Files(http.server.SimpleHTTPRequestHandler):
    disable_nagle_algorithm = True

    def send_head(self) -> io.BytesIO | BinaryIO | None:
        path = Path(self.translate_path(self.path))
        if path.parent.name == "manifests" and path.is_file():
            content = path.read_bytes()
            return self._answer(content, {"Content-Type": MANIFEST, "Docker-Content-Digest": _digest(content)})
        if path.parts[-2:] == ("tags", "list") and (manifests := path.parents[1] / "manifests").is_dir():
            tags = sorted(each.name for each in manifests.iterdir() if re.fullmatch(TAG, each.name))
            listing = {"name": str(manifests.parent.relative_to(Path(self.directory) / "v2")), "tags": tags}
            return self._answer(json.dumps(listing).encode(), {"Content-Type": "application/json"})
        return super().send_head()

    def _answer(self, content: bytes, headers: Mapping[str, str]) -> io.BytesIO:
        self.send_response(200)
        for name, value in {**headers, "Content-Length": str(len(content))}.items():
            self.send_header(name, value)
        self.end_headers()
        return io.BytesIO(content)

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
