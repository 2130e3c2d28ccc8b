import json

import pytest

from plugins.module_utils._kube import connection
from plugins.module_utils._kube.connection import Connection, resolve
from plugins.module_utils._kube.proxies import proxy_for


def kubeconfig(name):
    return {
        "current-context": "c",
        "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
        "clusters": [{"name": "c", "cluster": {"server": name}}],
        "users": [{"name": "u", "user": {"client-certificate": "relative.crt"}}],
    }


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """A pod that also has a default kubeconfig."""
    for name in ("explicit", "variable", "default"):
        (tmp_path / name).write_text(json.dumps(kubeconfig(name)))
    (tmp_path / "token").touch()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(connection, "SERVICE_ACCOUNT_DIR", str(tmp_path))
    monkeypatch.setattr(connection, "DEFAULT_KUBECONFIG", "default")
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "fd00::1")
    monkeypatch.delenv("KUBERNETES_SERVICE_PORT", raising=False)
    return lambda variable="", **options: (
        monkeypatch.setenv("KUBECONFIG", variable) or resolve(Connection(**options), lambda data, _: json.loads(data))
    )


@pytest.mark.parametrize(
    ("options", "server"),
    [
        ({"host": "host", "api_key": "k", "kubeconfig": ["not-even-read"]}, "host"),
        ({"kubeconfig": ["explicit", "default"], "variable": "variable"}, "explicit"),
        ({"variable": "variable"}, "variable"),
        ({"context": "c"}, "default"),
        ({}, "https://[fd00::1]:443"),
        ({"kubeconfig": ["explicit"], "host": "override"}, "override"),
    ],
)
def test_which_cluster_wins(machine, options, server):
    assert machine(**options).cluster["server"] == server


def test_paths_are_relative_to_the_kubeconfig_and_a_given_token_displaces_its_certificate(machine, tmp_path):
    assert machine(kubeconfig=["explicit"]).user == {"client-certificate": str(tmp_path / "relative.crt")}
    assert machine(kubeconfig=["explicit"], api_key="Bearer k\n").user == {"token": "k"}


@pytest.mark.parametrize(
    ("server", "no_proxy", "proxied"),
    [
        ("https://api.example.com:6443", "", True),
        ("https://api.example.com:6443", "other, .example.com", False),
        ("https://api.example.com:6443", "ample.com,api.example.com:443", True),
        ("https://api.example.com:6443", "API.example.com:6443", False),
        ("https://192.0.2.7", "192.0.2.0/24", False),
        ("https://192.0.2.7", "*", False),
        ("https://localhost", "", False),
    ],
)
def test_no_proxy(monkeypatch, server, no_proxy, proxied):
    for name, value in {"HTTPS_PROXY": "http://proxy", "NO_PROXY": no_proxy, "no_proxy": ""}.items():
        monkeypatch.setenv(name, value)
    assert bool(proxy_for(server, Connection(), None)) is proxied
    assert proxy_for(server, Connection(), "http://named") == "http://named"


@pytest.mark.parametrize(
    ("options", "verified"),
    [({}, False), ({"ca_cert": "ca"}, True), ({"ca_cert": "ca", "validate_certs": False}, False)],
)
def test_ca_cert_turns_verification_on_unless_the_task_turns_it_off(machine, options, verified):
    config = kubeconfig("server")
    config["clusters"][0]["cluster"]["insecure-skip-tls-verify"] = True
    assert (not machine(kubeconfig=config, **options).cluster.get("insecure-skip-tls-verify")) is verified
