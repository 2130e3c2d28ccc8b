"""Builds images, and serves them from a registry on loopback that can be told to misbehave."""

import base64
import contextlib
import gzip
import hashlib
import io
import json
import re
import tarfile
import threading
import time
from typing import NamedTuple
from urllib.parse import parse_qs, urlsplit

from plugins.module_utils._base.redaction import Secrets
from plugins.module_utils._core.registry_options import RegistryOptions
from plugins.module_utils._images.images import Images, Session
from plugins.module_utils._kube.deadline import Deadline
from tests.support.servers import Handler, serving

MANIFEST, INDEX = "application/vnd.oci.image.manifest.v1+json", "application/vnd.oci.image.index.v1+json"
LAYER = "application/vnd.oci.image.layer.v1.tar+gzip"
CATALOG_LABELS = {"operators.operatorframework.io.index.configs.v1": "/configs"}
USER, PASSWORD, TOKEN = "reader", "pa55:word-of-the-reader", "t0ken-from-the-login-service"


class Link(NamedTuple):
    target: str
    type: bytes = tarfile.SYMTYPE


def layer(files, compress=gzip.compress):
    """From paths to bytes, a `Link`, or None for a folder. A list of pairs can have a path twice."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in files.items() if isinstance(files, dict) else files:
            entry = tarfile.TarInfo(name)
            if isinstance(content, Link):
                entry.linkname, entry.type = content
            elif content is None:
                entry.type, entry.mode = tarfile.DIRTYPE, 0o755
            else:
                entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content) if entry.isfile() else None)
    return compress(buffer.getvalue())


def digest_of(data):
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def auth(password=PASSWORD, user=USER):
    return base64.b64encode(f"{user}:{password}".encode()).decode()


def auth_file(path, host, password=PASSWORD):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"auths": {host: {"auth": auth(password)}}}))
    return str(path)


def reader(home, env=(), seconds=60, cluster=None, **options):
    """What one task has. Its cache and its auth files are in `home`."""
    env = {"HOME": str(home), "XDG_RUNTIME_DIR": str(home / "run"), **dict(env)}
    deadline = Deadline(seconds, time.monotonic(), threading.Event(), lambda line: None)
    return Images(Session(RegistryOptions(**options), env, Secrets(), lambda warning: None), deadline, cluster)


def files_of(images, image, folder="configs", limit=2**20):
    with images.files(images.image(image), [folder], limit) as files:
        return {path: opener().read() for path, opener in files.items()}


class Store:
    """Manifests and blobs. Every repository has all of them."""

    def __init__(self):
        self.content, self.tags = {}, {}

    def put(self, data, media_type):
        data = data if isinstance(data, bytes) else json.dumps(data).encode()
        self.content[digest_of(data)] = data
        return {"mediaType": media_type, "digest": digest_of(data), "size": len(data)}

    def image(self, *layers, labels=CATALOG_LABELS, platform="linux/amd64"):
        """Each layer is a descriptor, an archive, or what `layer` takes."""
        system = dict(zip(("os", "architecture"), platform.split("/"), strict=True))
        parts = [
            each if "digest" in list(each) else self.put(each if isinstance(each, bytes) else layer(each), LAYER)
            for each in layers
        ]
        config = self.put({**system, "config": {"Labels": labels}}, "application/vnd.oci.image.config.v1+json")
        manifest = {"schemaVersion": 2, "mediaType": MANIFEST, "config": config, "layers": parts}
        return {**self.put(manifest, MANIFEST), "platform": system}

    def index(self, *images):
        return self.put({"schemaVersion": 2, "mediaType": INDEX, "manifests": images}, INDEX)


class Registry(Store):
    def __init__(self):
        super().__init__()
        self.host = self.url = ""
        self.login = ""  # "basic" or "token"
        self.is_public = False  # Whether a token is given without a login.
        self.token = TOKEN
        self.requests = []  # The path and the Authorization of each.
        self.intercept = lambda handler: False  # Returns whether it has dealt with the request.

    def tag(self, descriptor, name="shop/index:v1"):
        self.tags[name.rpartition(":")[2]] = descriptor["digest"]
        return f"{self.host}/{name}"

    def push(self, *layers, name="shop/index:v1", **image):
        return self.tag(self.image(*layers, **image), name)

    def downloads(self):
        return [path for path, _login in self.requests if "/blobs/" in path]

    def answer(self, handler):
        url, given = urlsplit(handler.path), handler.headers.get("Authorization", "")
        if url.path == "/token":
            is_valid = given == f"Basic {auth()}" or parse_qs(handler.body()).get(b"refresh_token") == [b"refresh-me"]
            is_valid = is_valid or (self.is_public and not given)
            return (200, {"token": self.token}) if is_valid else (401, {})
        if self.login and given != (f"Basic {auth()}" if self.login == "basic" else f"Bearer {self.token}"):
            challenge = (
                f'Bearer realm="{self.url}/token",service="test"' if self.login == "token" else 'Basic realm="x"'
            )
            return 401, {"errors": [{"message": f"no entry for {given or 'you'}"}]}, {"WWW-Authenticate": challenge}
        if url.path.endswith("/tags/list"):
            tags = [tag for tag in sorted(self.tags) if tag > parse_qs(url.query).get("last", [""])[0]]
            more = {"Link": f'<{url.path}?last={tags[1]}>; rel="next"'} if tags[2:] else {}
            return 200, {"tags": tags[:2]}, more
        name = re.sub(".*/", "", url.path)
        digest = self.tags.get(name, name)
        if digest not in self.content:
            return (200, {}) if url.path == "/v2/" else (404, {"errors": [{"message": "manifest unknown"}]})
        media_type = re.search(rb'^{"schemaVersion": 2, "mediaType": "(.*?)"', self.content[digest])
        headers = {"Content-Type": media_type[1].decode()} if media_type else {}
        return 200, self.content[digest], {"Docker-Content-Digest": digest, **headers}


@contextlib.contextmanager
def registry(authority=None):
    state = Registry()

    class Serve(Handler):
        disable_nagle_algorithm = True

        def parse_request(self):
            """Answer TLS at once, as Go's servers do."""
            if self.raw_requestline.startswith(b"\x16"):
                self.wfile.write(b"HTTP/1.1 400 Bad Request\r\n\r\n")
                self.close_connection = True
                return False
            return super().parse_request()

        def do_GET(self):
            state.requests.append((self.path, self.headers.get("Authorization", "")))
            if not state.intercept(self):
                self.reply(*state.answer(self))

        do_POST = do_GET

    with serving(Serve, authority) as server:
        state.url, state.host = server.url, urlsplit(server.url).netloc
        yield state
