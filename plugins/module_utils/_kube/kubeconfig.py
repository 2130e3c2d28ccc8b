"""Hands our connection on to another program, as a kubeconfig that needs no other file."""

from __future__ import annotations

import base64
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import quote, urlsplit

from .._base.objects import Object
from .connection import Connection, Endpoint
from .credentials import Credential
from .tls import pem

NAME = "bringup"


class Exported(NamedTuple):
    kubeconfig: Object
    env: Mapping[str, str]  # The task's environment, less what would make the program connect in another way.


def exported(
    options: Connection, endpoint: Endpoint, server: str, proxy: str | None, credential: Credential
) -> Exported:
    cluster = {"server": server, **_trust(endpoint.cluster)}
    env = {name: value for name, value in options.env.items() if not name.startswith("KUBERNETES_")}
    if proxy:
        cluster["proxy-url"] = _proxy_url(proxy, options)
    else:
        listed = env.get("NO_PROXY") or env.get("no_proxy")
        env["NO_PROXY"] = ",".join(filter(None, (listed, urlsplit(server).netloc)))
    kubeconfig = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": NAME, "cluster": cluster}],
        "users": [{"name": NAME, "user": _user(endpoint.user, credential)}],
        "contexts": [{"name": NAME, "context": {"cluster": NAME, "user": NAME}}],
        "current-context": NAME,
    }
    return Exported(kubeconfig, env)


def _trust(cluster: Object) -> Object:
    kept = {key: cluster[key] for key in ("tls-server-name", "disable-compression", "extensions") if cluster.get(key)}
    if cluster.get("insecure-skip-tls-verify"):
        return {**kept, "insecure-skip-tls-verify": True}
    return {**kept, **_embedded(cluster, "certificate-authority")}


def _user(user: Object, credential: Credential) -> Object:
    """A credential plugin is passed on, since its token may expire while the program runs."""
    result = {key: user[key] for key in ("as", "as-uid", "as-groups", "as-user-extra") if user.get(key)}
    if certificate := _embedded(user, "client-certificate"):
        result.update({**certificate, **_embedded(user, "client-key")})
    scheme, _space, value = credential.header.partition(" ")
    if user.get("exec") and not (user.get("token") or user.get("tokenFile")):
        result["exec"] = {**user["exec"], "interactiveMode": "Never"}
    elif scheme == "Bearer":
        result["token"] = value
    elif scheme == "Basic":
        result.update(username=user["username"], password=user.get("password", ""))
    return result


def _embedded(entry: Object, name: str) -> Object:
    data = pem(entry, name)
    return {f"{name}-data": base64.b64encode(data).decode()} if data else {}


def _proxy_url(proxy: str, options: Connection) -> str:
    url = urlsplit(proxy if "://" in proxy else f"http://{proxy}")
    if pair := (options.proxy_headers or {}).get("proxy_basic_auth"):
        url = url._replace(netloc=f"{quote(pair, safe=':')}@{url.netloc.rpartition('@')[2]}")
    return url._replace(scheme=url.scheme.replace("socks5h", "socks5")).geturl()
