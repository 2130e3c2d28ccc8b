"""Which proxy, if any, to use for the API server."""

from __future__ import annotations

import contextlib
import ipaddress
from urllib.parse import urlsplit

from .connection import Connection


def proxy_for(server: str, options: Connection, from_kubeconfig: str | None) -> str | None:
    """As in kubectl, NO_PROXY does not switch a kubeconfig's `proxy-url` off, and loopback ignores HTTPS_PROXY."""
    url = urlsplit(server)
    host, port = url.hostname or "", url.port or (443 if url.scheme == "https" else 80)
    if _is_listed(host, port, options.no_proxy or ""):
        return None
    if from_kubeconfig and not options.proxy:
        return from_kubeconfig
    if options.no_proxy is None and _is_listed(host, port, _variable(options, "NO_PROXY")):
        return None
    if options.proxy:
        return options.proxy
    if is_loopback(host):
        return None
    return _variable(options, f"{url.scheme.upper()}_PROXY") or None


def is_loopback(host: str) -> bool:
    return _is_listed(host, 0, "localhost,127.0.0.0/8,::1")


def _variable(options: Connection, name: str) -> str:
    return options.env.get(name) or options.env.get(name.lower(), "")


def _is_listed(host: str, port: int, entries: str) -> bool:
    """The standard library's check knows no CIDR ranges, which are how clusters are usually listed."""
    for entry in filter(None, (entry.strip().lower() for entry in entries.split(","))):
        with contextlib.suppress(ValueError):
            if ipaddress.ip_address(host) in ipaddress.ip_network(entry, strict=False):
                return True
        name = entry.removesuffix(f":{port}").lstrip("*.").strip("[]")
        if entry == "*" or host == name or host.endswith(f".{name}"):
            return True
    return False
