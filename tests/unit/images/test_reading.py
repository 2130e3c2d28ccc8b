"""Reading images from a registry on loopback, which misbehaves where a test says so."""

import gzip
import json
import multiprocessing
import os
import re
import signal
import socket
import sys
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest

from plugins.module_utils._base.errors import BringupError, Reason
from plugins.module_utils._images import layers, logins
from plugins.module_utils._images import registry as registry_api
from plugins.module_utils._kube import web
from sandbox import pki
from tests.support.images import (
    LAYER,
    PASSWORD,
    TOKEN,
    USER,
    Link,
    auth,
    auth_file,
    files_of,
    layer,
    reader,
    registry,
)
from tests.support.servers import Handler, connect_proxy, serving

FILES = {"configs/a.json": b"a"}


@pytest.fixture(autouse=True)
def _no_pauses(monkeypatch):
    monkeypatch.setattr(registry_api, "RETRY_PAUSES", (0, 0, 0))


@pytest.fixture
def served():
    with registry() as running:
        yield running


@pytest.fixture
def refusing():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


def refusal(images, image, *words, reason=Reason.REGISTRY_UNREADABLE, **how):
    with pytest.raises(BringupError) as caught:
        files_of(images, image, **how)
    assert caught.value.reason is reason, caught.value.message
    for word in words:
        assert word in caught.value.message
    return caught.value.message


def answering(pattern, *answers):
    """Gives these answers, in turn, to the first requests that match. One that is a function gets the handler."""
    left = list(answers)

    def intercept(handler):
        if not (left and re.search(pattern, handler.path)):
            return False
        answer = left.pop(0)
        _ = answer(handler) if callable(answer) else handler.reply(*answer)
        return True

    return intercept


def test_an_index_gives_its_linux_image_and_its_own_digest(served, tmp_path):
    others = [served.image({"configs/x": b"x"}, platform=each) for each in ("unknown/unknown", "windows/amd64")]
    index = served.index(served.index(*others, served.image(FILES, platform="linux/arm64")))
    image, images = served.tag(index), reader(tmp_path)
    assert (files_of(images, image), images.digest(image)) == (FILES, index["digest"])
    refusal(images, served.tag(served.index(*others), "shop/index:v2"), "no image for Linux")
    served.tag(index, "shop/index:v3")
    assert images.tags(image) == ["v1", "v2", "v3"]


@pytest.mark.parametrize(
    ("upper", "left"),
    [
        ({"configs/.wh.a": b""}, {"d/b": b"b"}),
        ({"./configs/.wh.d": b"", "/configs/c": b"c"}, {"a": b"a", "c": b"c"}),
        ({"configs/d/n": b"n", "configs/.wh..wh..opq": b""}, {"d/n": b"n"}),
        ({"configs/a": b"2", "configs/.wh.a": b""}, {"a": b"2", "d/b": b"b"}),
        ({".wh.configs": b""}, {}),
        ({".wh..wh..opq": b""}, {}),
        ({"configs/d": b"file", "configs/a/x": b"x"}, {"d": b"file", "a/x": b"x"}),
        ({"configs": None, "configs/d": None, "configs2/x": b"x", "tmp/.wh..wh..opq": b""}, {"a": b"a", "d/b": b"b"}),
        ([("configs/a", b"2"), ("configs/a", b"3")], {"a": b"3", "d/b": b"b"}),
        ({"configs/d/b": Link("../a")}, {"a": b"a", "d/b": b"a"}),
        ({"configs/a": b"2", "configs/d": Link("configs/a", tarfile.LNKTYPE)}, {"a": b"2", "d": b"2"}),
    ],
)
def test_a_layer_changes_only_what_is_below_it(served, tmp_path, upper, left):
    image = served.push(layer({"configs/a": b"a", "configs/d/b": b"b"}, bytes), layer(upper), gzip.compress(b""))
    assert files_of(reader(tmp_path), image) == {f"configs/{path}": data for path, data in left.items()}


def test_no_name_in_a_layer_reaches_the_disk(served, tmp_path):
    (tmp_path / "private").write_text("private")
    names = ["../../../../../../escaped", f"configs/../../{tmp_path}/escaped", f"{tmp_path}/escaped"]
    images = reader(tmp_path / "home")
    assert files_of(images, served.push({**dict.fromkeys(names, b"x"), **FILES})) == FILES
    for tag, link in enumerate([Link(f"{tmp_path}/private"), Link("b"), Link(f"{tmp_path}/private", tarfile.LNKTYPE)]):
        refusal(images, served.push({"configs/b": link}, name=f"links:{tag}"), "/configs/b is a link")
    assert not list(tmp_path.rglob("escaped"))


@pytest.mark.parametrize("part", ["top", "manifest", "config", "layer"])
def test_a_part_that_differs_from_its_digest_is_refused_and_not_kept(served, tmp_path, part):
    manifest = served.image(FILES)
    index, content = served.index(manifest), json.loads(served.content[manifest["digest"]])
    parts = {"top": index, "manifest": manifest, "config": content["config"], "layer": content["layers"][0]}
    image, digest = served.tag(index), parts[part]["digest"]
    right = served.content[digest]
    served.content[digest] = right[:4] + b"1234" + right[8:] if part == "layer" else right + b" "
    for name in (image, f"{image}@{index['digest']}"):
        refusal(reader(tmp_path), name, digest, "does not have that digest")
    served.content[digest] = right
    assert files_of(reader(tmp_path), image) == FILES


def test_what_cannot_be_unpacked_is_named(served, tmp_path):
    whole = layer({"configs/a": b"a", "configs/b": b"b"}, bytes)
    broken = [b"text" * 200, gzip.compress(whole)[:30], whole[:1024] + b"x" * 512 + whole[1536:], whole[:1100]]
    for tag, data in enumerate([*broken, layers.ZSTD + bytes(20)]):
        part = served.put(data, LAYER)
        words = "zstd" if tag == len(broken) and sys.version_info < (3, 14) else "no whole tar archive"
        refusal(reader(tmp_path), served.push(part, name=f"shop:{tag}"), part["digest"], words)
    for content, words in [
        (b"<html>", "no JSON object"),
        ({"schemaVersion": 1, "fsLayers": []}, "schema 1"),
        ({"config": {"digest": "sha256:../../x", "size": 1}}, "valid digest"),
        ({"config": {}, "layers": "x"}, "layers must be a list"),
    ]:
        refusal(reader(tmp_path), served.tag(served.put(content, "")), words)
    refusal(reader(tmp_path), f"{served.host}/shop:none", "does not have it", "manifest unknown")


def test_what_is_too_large_is_refused_before_it_is_read(served, tmp_path):
    images, how = reader(tmp_path), {"reason": Reason.INPUT_TOO_LARGE}
    huge = {**served.put(b"never asked for", LAYER), "size": 5 * 2**30}
    refusal(images, served.push(huge, name="a:1"), "4 GiB", **how)
    assert not any(huge["digest"] in path for path in served.downloads())
    for tag, (name, words) in enumerate([("configs/a", "1 MiB"), ("usr/a", "16 GiB")]):
        header = tarfile.TarInfo(name)
        header.size = 2**40
        refusal(images, served.push(header.tobuf(), name=f"b:b{tag}"), words, **how)
    refusal(images, served.push({"x" * 2**21: b""}, name="c:3"), "header", **how)
    links = {f"configs/{number}": Link("a") for number in range(3)}
    refusal(images, served.push({"configs/a": bytes(2**19), **links}, name="d:4"), "1 MiB", **how)
    refusal(images, served.push({**served.put(layer(FILES), LAYER), "size": 5}, name="e:5"), "more than the 5 bytes")


@pytest.mark.parametrize("login", ["basic", "token"])
def test_logins_are_tried_in_turn_and_never_shown(served, tmp_path, login):
    image, served.login = served.push(FILES), login
    refusal(reader(tmp_path), image, "asks for a login", "auth_file")
    refusal(reader(tmp_path, auth_file=auth_file(tmp_path / "other.json", "example.com")), image, "has no login for")
    wrong = auth_file(tmp_path / "given.json", served.host, "an-expired-password")
    (tmp_path / ".dockercfg").write_text("{broken")
    message = refusal(reader(tmp_path, auth_file=wrong), image, f"refused the login from {wrong}", "it is not JSON")
    assert auth("an-expired-password") not in message
    auth_file(tmp_path / ".docker/config.json", f"https://{served.host}/v1/")
    images = reader(tmp_path, auth_file=wrong)
    assert files_of(images, image) == FILES
    served.token = "the-first-one-has-expired"
    assert images.tags(image) == ["v1"]
    for secret in (PASSWORD, auth(), *([TOKEN] if login == "token" else [])):
        assert secret not in images.session.secrets.scrub(f"It said {secret} to us.")
        assert not any(secret.encode() in file.read_bytes() for file in tmp_path.glob(".cache/*/*/*"))


def test_each_usual_file_and_a_helper_give_a_login(served, tmp_path):
    image, served.login = served.push(FILES), "token"
    for number, (variable, file) in enumerate(
        [
            ("", "run/containers/auth.json"),
            ("", ".config/containers/auth.json"),
            ("XDG_CONFIG_HOME", "other/containers/auth.json"),
            ("DOCKER_CONFIG", "other/config.json"),
            ("REGISTRY_AUTH_FILE", "other"),
        ]
    ):
        home = tmp_path / str(number)
        auth_file(home / file, served.host)
        assert reader(home, {variable: str(home / "other")}).digest(image)
    helper, given = tmp_path / "docker-credential-test", tmp_path / "given.json"
    answer = json.dumps({"Username": USER, "Secret": PASSWORD})
    helper.write_text(f"#!/bin/sh\nread -r host\n[ \"$1 $host\" = 'get {served.host}' ] && echo '{answer}'\n")
    helper.chmod(0o755)
    for content in ({"credsStore": "test"}, {"auths": {served.host: {"identitytoken": "refresh-me"}}}):
        given.write_text(json.dumps(content))
        assert reader(tmp_path, {"PATH": str(tmp_path)}, auth_file=str(given)).digest(image)
    given.write_text(json.dumps({"credHelpers": {served.host: "gone"}}))
    refusal(reader(tmp_path, {"PATH": str(tmp_path)}, auth_file=str(given)), image, "cannot run docker-credential-gone")
    served.is_public = True
    assert reader(tmp_path, auth_file=auth_file(given, served.host, "an-expired-password")).digest(image)


def test_mistakes_in_the_options_are_named(served, tmp_path):
    image, how = served.push(FILES), {"reason": Reason.INVALID_OPTIONS}
    (tmp_path / "text").write_text(PASSWORD)
    refusal(reader(tmp_path, auth_file=f"{tmp_path}/none"), image, "`auth_file`", "No such file", **how)
    for given in (f"{tmp_path}/text", json.dumps({"auths": {"x": {"password": PASSWORD}}})):
        assert PASSWORD not in refusal(reader(tmp_path, auth_file=given), image, "`auth_file`", **how)
    refusal(reader(tmp_path, ca_cert=f"{tmp_path}/text"), image, "registry's `ca_cert`", **how)
    refusal(reader(tmp_path, enabled=False), image, "`enabled: false`")
    assert not served.requests


def test_a_redirect_takes_no_login_along(served, tmp_path):
    image, served.login = served.push(FILES), "basic"
    given = auth_file(tmp_path / "auth.json", served.host)
    with registry() as storage:
        storage.content = served.content

        def redirect(handler):
            if "/blobs/" not in handler.path:
                return False
            target = f"{storage.url}{handler.path}&signature=signed" if "?" in handler.path else "?moved"
            assert handler.headers["Authorization"]
            handler.reply(307, b"", {"Location": target})
            return True

        served.intercept, storage.login = redirect, "token"
        assert "signed" not in refusal(reader(tmp_path, auth_file=given), image, storage.url, "401")
        storage.login = ""
        assert files_of(reader(tmp_path, auth_file=given), image) == FILES
        assert {login for _path, login in storage.requests} == {""}
    for location, words in [
        ("?again", "redirects more than"),
        (f"file://localhost{given}", "not HTTPS"),
        ("", "no URL"),
    ]:
        served.intercept = answering("", *[(302, b"", {"Location": location})] * 20)
        refusal(reader(tmp_path), image, words)


def test_temporary_failures_are_retried(served, tmp_path):
    def cut_off(handler):
        handler.close_connection = True
        handler.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 50\r\n\r\nhalf")

    image = served.push(FILES)
    served.intercept = answering("/blobs/", (429, {}, {"Retry-After": "0"}), cut_off, (502, b"<html>"))
    assert files_of(reader(tmp_path), image) == FILES
    served.intercept = answering("", *[(503, {})] * 100)
    served.requests.clear()
    images = reader(tmp_path)
    for tag in range(5):
        refusal(images, f"{served.host}/shop:{tag}", "HTTP 503")
    assert len(served.requests) == 4


def test_a_silent_registry_is_waited_for_once_in_a_run(tmp_path, monkeypatch):
    monkeypatch.setattr(web, "SILENT_SECONDS", 0.3)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        host = f"127.0.0.1:{silent.getsockname()[1]}"
        for run_id in ("first", "first", "second"):
            images = reader(tmp_path, run_id=run_id)
            for tag in range(3):
                refusal(images, f"{host}/shop:{tag}", f"Cannot reach https://{host}")
        silent.setblocking(False)
        for _run in range(2):
            silent.accept()[0].close()
        with pytest.raises(BlockingIOError):
            silent.accept()


def test_a_download_that_trickles_ends_at_the_deadline(served, tmp_path):
    served.intercept = answering(
        "/blobs/", lambda it: it.trickle(b"HTTP/1.1 200 OK\r\nContent-Length: 999\r\n\r\n", 0.2)
    )
    refusal(reader(tmp_path, seconds=0), served.push(FILES), "Gave up after 0 s")


def test_a_mirror_replaces_the_source(served, refusing, tmp_path):
    served.push(FILES)
    with registry() as source:
        image = source.push({"configs/a.json": b"of the source"})
        mirrors = {source.host: refusing, f"{source.host}/shop": f"{served.host}/copy"}
        assert files_of(reader(tmp_path, mirrors=mirrors), image) == FILES
        assert served.requests[0][0] == "/v2/copy/index/manifests/v1"
        refusal(reader(tmp_path, mirrors={source.host: refusing}), image, f"From the mirror {refusing}/shop/index")
        assert not source.requests


def test_a_private_authority_and_a_proxy(tmp_path):
    tunnels = []

    class Proxy(Handler):
        def do_CONNECT(self):
            tunnels.append((self.path, self.headers["Proxy-Authorization"]))
            self.reply(403, b"")

    pki.create_authority(tmp_path / "pki")
    with registry(tmp_path / "pki") as served, serving(Proxy) as proxy:
        image, env = served.push(FILES), {"HTTPS_PROXY": f"http://{USER}:proxy-password@{urlsplit(proxy.url).netloc}"}
        refusal(reader(tmp_path), image, "certificate is not trusted", "`ca_cert`")
        assert files_of(reader(tmp_path, env, ca_cert=f"{tmp_path}/pki/ca.crt"), image) == FILES
        message = refusal(reader(tmp_path, env), "registry.example.com/shop:1", "through the proxy", "403")
        with connect_proxy(SimpleNamespace(server=served.url)) as tunnelling:
            named = f"test-server-{os.getpid()}:443/shop:v1"  # Its certificate has this name too.
            through = reader(tmp_path / "new", {"https_proxy": tunnelling.url}, ca_cert=f"{tmp_path}/pki/ca.crt")
            assert (files_of(through, named), len(tunnelling.tunnels)) == (FILES, 1)
    assert "proxy-password" not in message
    assert tunnels == [("registry.example.com:443", f"Basic {auth('proxy-password')}")]


def read_in_process(home, image):
    assert files_of(reader(home), image) == FILES


def test_many_processes_download_once_even_if_the_first_is_killed(served, tmp_path):
    base = served.put(layer({"bin/opm": b"opm"}), LAYER)
    image, started = served.push(base, FILES), threading.Event()

    def hang(handler):
        started.set()
        handler.trickle(b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n", 0.1)

    served.intercept = answering(base["digest"], hang)
    context = multiprocessing.get_context("spawn")
    first, *others = (context.Process(target=read_in_process, args=(tmp_path, image)) for _ in range(4))
    first.start()
    assert started.wait(60)
    for process in others:
        process.start()
    os.kill(first.pid, signal.SIGKILL)
    for process in (first, *others):
        process.join(60)
    assert [process.exitcode for process in others] == [0, 0, 0]
    assert len(served.downloads()) == 4  # The config, the layer that was cut off, and both layers.

    served.requests.clear()
    assert files_of(reader(tmp_path), served.push(base, {"configs/b": b"b"})) == {"configs/b": b"b"}
    assert len(served.downloads()) == 1


def test_the_cache_heals_and_forgets(served, tmp_path):
    manifest = served.image(FILES)
    image, cache = f"{served.host}/shop@{manifest['digest']}", tmp_path / "cache"
    env = {"BRINGUP_IMAGE_CACHE": str(cache)}
    for requests in (3, 3):
        assert (files_of(reader(tmp_path, env), image), len(served.requests)) == (FILES, requests)
    assert cache.stat().st_mode & 0o777 == 0o700
    for file in cache.iterdir():
        file.write_bytes(file.read_bytes()[:-1])
    unused, foreign = cache / ("0" * 64), cache / "notes.txt"
    for file in (unused, foreign):
        file.touch()
        os.utime(file, (0, 0))
    assert (files_of(reader(tmp_path, env), image), len(served.requests)) == (FILES, 6)
    assert (unused.exists(), foreign.exists()) == (False, True)


def test_items_that_find_a_plain_registry_at_the_same_time_all_read_it(served, tmp_path, monkeypatch):
    names = [served.push(FILES, name=f"shop/index:{tag}") for tag in "ab"]
    images, together, send = reader(tmp_path), threading.Barrier(2, timeout=20), web.Web.send

    def in_step(self, url, *more):
        if url.startswith("https:"):
            together.wait()
        return send(self, url, *more)

    monkeypatch.setattr(web.Web, "send", in_step)
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(images.digest, names)) == [served.tags["a"], served.tags["b"]]


def test_a_helper_that_is_gone_or_hangs_does_not_hide_its_files_own_login(served, tmp_path, monkeypatch):
    monkeypatch.setattr(logins, "HELPER_SECONDS", 1)
    names, served.login = [served.push(FILES, name=f"{name}:v1") for name in "ab"], "basic"
    helper, given = tmp_path / "docker-credential-hangs", tmp_path / "given.json"
    helper.write_text(f"#!/bin/sh\necho asked >> {tmp_path}/calls\nexec /bin/sleep 60\n")
    helper.chmod(0o755)
    for name in ("gone", "hangs"):
        given.write_text(json.dumps({"credsStore": name, "auths": {served.host: {"auth": auth()}}}))
        images = reader(tmp_path, {"PATH": str(tmp_path)}, auth_file=str(given))
        assert all(map(images.digest, names))
    assert (tmp_path / "calls").read_text() == "asked\n"


def test_a_negative_size_makes_no_room_below_the_limit(served, tmp_path):
    link = tarfile.TarInfo("configs/link")
    link.type, link.linkname, link.size = tarfile.SYMTYPE, "none", -(2**30)
    large = [{f"configs/{name}": bytes(2**20)} for name in "ab"]
    image = served.push(link.tobuf(tarfile.GNU_FORMAT) + bytes(1024), *large)
    refusal(reader(tmp_path), image, "over 1 MiB", reason=Reason.INPUT_TOO_LARGE)
