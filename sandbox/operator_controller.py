"""OLM v1: the objects of its release manifest, with operator-controller and catalogd as processes in place of pods."""

from __future__ import annotations

import base64
import functools
import shutil
from pathlib import Path

from plugins.module_utils._manifests.loader import load_documents

from . import control_plane, pki, registry, tools
from .api import Api, Object
from .errors import until
from .home import Home, free_ports, listening

NAMESPACE = "olmv1-system"
API = "/apis/olm.operatorframework.io/v1"
# The kinds to apply as they are. The others need pods or cert-manager.
KINDS = (
    "Namespace",
    "CustomResourceDefinition",
    "ServiceAccount",
    "Role",
    "ClusterRole",
    "RoleBinding",
    "ClusterRoleBinding",
    "Service",
)
TOKEN_SECONDS = 365 * 24 * 3600


def start(home: Home) -> None:
    api = Api(home)
    manifest = tools.olm_v1() / "standard.yaml"
    objects = [document.value for document in load_documents(manifest.read_bytes(), str(manifest))]
    for obj in objects:
        if obj["kind"] in KINDS:
            api.apply(_collection(obj), obj)
    for plural in ("clustercatalogs", "clusterextensions"):
        until(plural, functools.partial(api.ok, f"{API}/{plural}"))

    _authorities(home).mkdir(parents=True)
    shutil.copy(home.pki / "ca.crt", _authorities(home))
    catalogs_port, webhook_port, health_port = free_ports(3)
    _folder(home, "catalogd-address").write_text(f"127.0.0.1:{catalogs_port}")
    certificate, key = pki.issue(home.pki, "catalogd")
    _start(
        home,
        "catalogd",
        catalogs_server_addr=catalogd_address(home),
        external_address=catalogd_address(home),
        webhook_server_port=webhook_port,
        tls_cert=certificate,
        tls_key=key,
        cache_dir=_folder(home, "catalogd") / "cache",
        metrics_bind_address=0,
        health_probe_bind_address=0,
    )
    _start(
        home,
        "operator-controller",
        catalogd_cas_dir=_authorities(home),
        cache_path=_folder(home, "operator-controller") / "cache",
        health_probe_bind_address=f"127.0.0.1:{health_port}",
    )
    home.await_ready("catalogd", lambda: listening(catalogs_port) and listening(webhook_port))
    (webhooks,) = (obj for obj in objects if obj["kind"] == "MutatingWebhookConfiguration")
    _register_webhooks(home, webhooks, webhook_port)
    home.await_ready("operator-controller", functools.partial(listening, health_port))


def catalogd_address(home: Home) -> str:
    return _folder(home, "catalogd-address").read_text()


def _start(home: Home, name: str, **flags: object) -> None:
    """Start the program as its own ServiceAccount, with all its files in a folder of its own."""
    folder = _folder(home, name)
    folder.mkdir()
    account = f"/api/v1/namespaces/{NAMESPACE}/serviceaccounts/{name}-controller-manager"
    issued = Api(home).send("POST", f"{account}/token", {"spec": {"expirationSeconds": TOKEN_SECONDS}})
    (folder / "token").write_text(issued["status"]["token"])
    control_plane.write_kubeconfig(home, folder / "kubeconfig", home.settings["server"], issued["status"]["token"])
    proxy = f"https://{registry.address(home)}"
    environment = {
        "KUBECONFIG": folder / "kubeconfig",
        "TOKEN_FILE": folder / "token",
        "HOME": folder,
        "TMPDIR": folder,
        "_CONTAINERS_ROOTLESS_UID": 1,  # Or root would write a cache for the whole system.
        # Go sends every request that is not for loopback to the proxy, which refuses it.
        "HTTPS_PROXY": proxy,
        "HTTP_PROXY": proxy,
    }
    flags = {"system_namespace": NAMESPACE, "pull_cas_dir": _authorities(home), **flags}
    command = ["env", "-i", *(f"{variable}={value}" for variable, value in environment.items())]
    command += [str(tools.olm_v1() / "bin" / name), *control_plane.as_flags(flags)]
    home.start(name, command)


def _register_webhooks(home: Home, configuration: Object, port: int) -> None:
    """Point catalogd's webhook at loopback, and return once the API server calls it."""
    api = Api(home)
    authority = base64.b64encode((home.pki / "ca.crt").read_bytes()).decode()
    for webhook in configuration["webhooks"]:
        path = webhook["clientConfig"]["service"]["path"]
        webhook["clientConfig"] = {"url": f"https://127.0.0.1:{port}{path}", "caBundle": authority}
    api.apply(_collection(configuration), configuration)
    probe = {
        "apiVersion": "olm.operatorframework.io/v1",
        "kind": "ClusterCatalog",
        "metadata": {"name": "probe"},
        "spec": {"source": {"type": "Image", "image": {"ref": f"{registry.address(home)}/probe:1"}}},
    }
    home.await_ready(
        "catalogd", lambda: "labels" in api.send("POST", f"{API}/clustercatalogs?dryRun=All", probe)["metadata"]
    )


def _collection(obj: Object) -> str:
    root = "/api/v1" if obj["apiVersion"] == "v1" else f"/apis/{obj['apiVersion']}"
    scope = f"/namespaces/{NAMESPACE}" if "namespace" in obj["metadata"] else ""
    return f"{root}{scope}/{obj['kind'].lower()}s"


def _folder(home: Home, name: str) -> Path:
    return home.path / "olm-v1" / name


def _authorities(home: Home) -> Path:
    return _folder(home, "authorities")
