"""Small servers on loopback: proxies, webhooks, an identity provider and a file server."""

import base64
import contextlib
import functools
import gzip
import http.client
import http.server
import json
import os
import re
import select
import socket
import socketserver
import ssl
import threading
import time
from urllib.parse import parse_qs, urlsplit

from urllib3.util import wait_for_read

from sandbox import pki


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *args):
        pass

    def body(self):
        return self.rfile.read(int(self.headers.get("Content-Length", 0)))

    def reply(self, code, content, headers=()):
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(code)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(data), **dict(headers)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    def start_stream(self):
        self.send_response(200)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()

    def chunk(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def trickle(self, start, pause=1):
        """Send `start`, and then a byte at a time until the client hangs up."""
        self.close_connection = True
        self.wfile.write(start)
        for _ in range(600):
            time.sleep(pause)
            self.wfile.write(b"0")


class Server(http.server.ThreadingHTTPServer):
    request_queue_size = 128  # With the default of 5, a burst of connections is held up for a second or more.


@contextlib.contextmanager
def serving(handler, authority=None, port=0):
    """With `authority`, a sandbox's pki folder, the server speaks TLS."""
    server = Server(("127.0.0.1", port), handler)
    server.handle_error = lambda *args: None  # Clients hang up on purpose here.
    if authority:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*pki.issue(authority, f"test-server-{os.getpid()}"))
        server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
    server.url = f"{'https' if authority else 'http'}://127.0.0.1:{server.server_port}"
    threading.Thread(target=functools.partial(server.serve_forever, 0.05), daemon=True).start()
    try:
        yield server
    finally:
        server.shutdown()
        server.server_close()


class FaultProxy:
    """Passes requests on to an API server, but for those that a fault is planted for."""

    def __init__(self, cluster):
        self._cluster, self._faults, self._lock = cluster, [], threading.Lock()
        self.hits, self.seen, self.closed = 0, [], threading.Event()
        self.aggregates_discovery = True  # As a server does since Kubernetes 1.30.
        self._tls = ssl.create_default_context(cafile=cluster.ca)
        self._tls.verify_flags &= ~ssl.VERIFY_X509_STRICT

    def plant(self, pattern, fault, times=1, after=0):
        """`pattern` is matched against "METHOD path". `fault` gets the proxy and the request's handler."""
        self._faults.append({"pattern": pattern, "fault": fault, "times": times, "after": after})

    @contextlib.contextmanager
    def running(self):
        proxy = self

        class Proxy(Handler):
            disable_nagle_algorithm = True
            idle_upstream = None  # This client's last connection to the API server, if its reply was read to the end.

            def handle_any(self):
                self.data = self.body()
                (proxy._fault_for(self) or type(proxy).forward)(proxy, self)

            do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = handle_any

        with serving(Proxy, self._cluster.home.pki) as server:
            self.url = server.url
            try:
                yield self
            finally:
                self.closed.set()

    def _fault_for(self, request):
        with self._lock:
            self.seen.append((f"{request.command} {request.path}", request.headers.get("Authorization")))
            for planted in self._faults:
                if planted["times"] and re.search(planted["pattern"], f"{request.command} {request.path}"):
                    planted["after"] -= 1
                    if planted["after"] < 0:
                        planted["times"] -= 1
                        self.hits += 1
                        return planted["fault"]
        return None

    def upstream(self, request):
        connection, request.idle_upstream = request.idle_upstream, None
        if not (connection and connection.sock) or wait_for_read(connection.sock, 0):  # The server may have hung up.
            connection = http.client.HTTPSConnection(urlsplit(self._cluster.server).netloc, context=self._tls)
        if request.path == "/apis" and not self.aggregates_discovery:
            del request.headers["Accept"]
        connection.request(request.command, request.path, request.data, dict(request.headers))
        response = connection.getresponse()
        response.api_connection = connection
        return response

    def forward(self, request):
        with self.upstream(request) as response:
            if "watch=true" not in request.path or response.status != 200:
                request.reply(response.status, response.read())
                request.idle_upstream = response.api_connection
                return
            request.start_stream()
            for line in response:
                request.chunk(line)
            request.chunk(b"")


def status(code, headers=()):
    body = {"kind": "Status", "code": code, "message": f"planted {code}"}
    return lambda proxy, request: request.reply(code, body, headers)


def error_page(code):
    return lambda proxy, request: request.reply(code, b"<html>Sorry</html>", {"Content-Type": "text/html"})


def lose_reply(proxy, request):
    proxy.upstream(request).read()
    request.close_connection = True


def cut_reply(how):
    """Send the first half of the server's reply, and close the connection."""

    def fault(proxy, request):
        with proxy.upstream(request) as response:
            whole = response.read()
        headers = {"Content-Encoding": "gzip"} if how == "gzip" else {}
        whole = gzip.compress(whole) if how == "gzip" else whole
        half = whole[: len(whole) // 2]
        request.close_connection = True
        if how == "chunked":
            request.start_stream()
            request.chunk(half)
        else:
            request.reply(response.status, half, {"Content-Length": len(whole)} if how == "length" else headers)

    return fault


def slow_reply(proxy, request):
    request.trickle(b"HTTP/1.1 200 OK\r\nContent-Length: 1000\r\n\r\n")


def slow_watch(proxy, request):
    request.start_stream()
    request.trickle(b"1000\r\n")


def cut_watch(proxy, request):
    request.start_stream()
    request.chunk(b'{"type": "MODIF')
    request.close_connection = True


def expire_watch(proxy, request):
    request.start_stream()
    request.chunk(b'{"type": "ERROR", "object": {"kind": "Status", "code": 410, "reason": "Expired"}}\n')
    request.chunk(b"")


def silent_watch(proxy, request):
    request.start_stream()
    proxy.closed.wait(120)


def tunnel(client, cluster):
    with socket.create_connection(("127.0.0.1", urlsplit(cluster.server).port)) as upstream:
        peers = {client: upstream, upstream: client}
        while (readable := select.select(list(peers), [], [], 30)[0]) and (data := readable[0].recv(65536)):
            peers[readable[0]].sendall(data)


@contextlib.contextmanager
def connect_proxy(cluster):
    """Tunnels to the cluster's API server, whatever name is asked for. `tunnels` lists each request's credentials."""

    class Tunnel(Handler):
        def do_CONNECT(self):
            self.server.tunnels.append(self.headers.get("Proxy-Authorization"))
            self.send_response(200)
            self.end_headers()
            tunnel(self.connection, cluster)
            self.close_connection = True

    with serving(Tunnel) as server:
        server.tunnels = []
        yield server


@contextlib.contextmanager
def socks_proxy(cluster):
    """The same over SOCKS5, for a client that logs in and leaves the name to the proxy (RFC 1928 and 1929)."""

    class Tunnel(socketserver.StreamRequestHandler):
        def handle(self):
            self.field(after=1)
            self.wfile.write(b"\x05\x02")
            user, password = self.field(after=1), self.field()
            self.wfile.write(b"\x01\x00")
            self.server.tunnels.append((user, password, self.field(after=4)))
            self.rfile.read(2)
            self.wfile.write(b"\x05\x00\x00\x01" + bytes(6))
            tunnel(self.connection, cluster)

        def field(self, after=0):
            return self.rfile.read(self.rfile.read(after + 1)[-1]).decode()

    with serving(Tunnel) as server:
        server.tunnels = []
        yield server


@contextlib.contextmanager
def identity_provider(cluster, id_token):
    """Trades a refresh token for `id_token`, and only once, as Dex does. `spent` lists those that it has taken."""

    class Provider(Handler):
        def do_GET(self):
            self.reply(200, {"token_endpoint": f"{self.server.url}/token"})

        def do_POST(self):
            (given,) = parse_qs(self.body().decode())["refresh_token"]
            if given in self.server.spent:
                self.reply(400, {"error": "invalid_grant", "error_description": f"{given} has been used"})
            else:
                self.server.spent.append(given)
                self.reply(200, {"access_token": "unused", "id_token": id_token, "refresh_token": f"{given}-next"})

    with serving(Provider, cluster.home.pki) as server:
        server.spent = []
        yield server


def conversion_webhook(cluster, convert, port=0):
    class Webhook(Handler):
        def do_POST(self):
            review = json.loads(self.body())
            request = review.pop("request")
            wanted = request["desiredAPIVersion"]
            objects = [{**convert(each, wanted), "apiVersion": wanted} for each in request["objects"]]
            response = {"uid": request["uid"], "result": {"status": "Success"}, "convertedObjects": objects}
            self.reply(200, {**review, "response": response})

    return serving(Webhook, cluster.home.pki, port)


@contextlib.contextmanager
def admission_webhook(cluster, allow, port=0):
    class Webhook(Handler):
        def do_POST(self):
            review = json.loads(self.body())
            self.server.calls += 1
            status = {
                "allowed": allow(review["request"]["object"]),
                "status": {"message": "the size is not to my taste"},
            }
            self.reply(200, {**review, "request": None, "response": {"uid": review["request"]["uid"], **status}})

    with serving(Webhook, cluster.home.pki, port) as server:
        server.calls = 0
        yield server


def ca_bundle(cluster):
    return base64.b64encode(cluster.ca.read_bytes()).decode()


def file_server(cluster, files):
    class Files(Handler):
        def do_GET(self):
            self.server.credentials = self.headers.get("Authorization")
            path = urlsplit(self.path).path
            self.reply(*((200, files[path]) if path in files else (404, b"")))

    return serving(Files, cluster.home.pki)
