"""Every way to connect, and what each wrong one says."""

import base64
import copy
import json
import shutil
import sys

import pytest
import yaml

from sandbox import pki
from sandbox.home import free_ports
from tests.support.objects import config_map, workload
from tests.support.runner import BIN, call, run_module, task, write_yaml
from tests.support.servers import Handler, ca_bundle, connect_proxy, identity_provider, serving, socks_proxy

PLUGIN = """
import datetime, json, os, pathlib, sys
calls = pathlib.Path(os.environ["CALLS"])
calls.write_text(calls.read_text() + "x" if calls.exists() else "x")
if len(calls.read_text()) > int(os.environ["GOOD_CALLS"]):
    sys.exit("the login has lapsed")
expiry = datetime.datetime.now(datetime.timezone.utc) + datetime.timedelta(seconds=int(os.environ["LIFE"]))
status = {**json.loads(os.environ["STATUS"]), "expirationTimestamp": expiry.strftime("%Y-%m-%dT%H:%M:%SZ")}
print(json.dumps({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": status}))
"""
REMOTE_CONNECTION = """
from ansible.plugins.connection import local
DOCUMENTATION = local.DOCUMENTATION
class Connection(local.Connection):
    transport = "bastion"
"""


def look(env=None, **connection):
    return run_module(
        "operator_deploy_info", namespace="kube-public", env={"HOME": "/nonexistent", **(env or {})}, **connection
    )


def config(cluster, user=None, **server):
    edited = copy.deepcopy(cluster.config)
    edited["clusters"][0]["cluster"].update({key.replace("_", "-"): value for key, value in server.items()})
    edited["users"][0]["user"] = edited["users"][0]["user"] if user is None else user
    return edited


def plugin(folder, status, good_calls=99, life=3600):
    variables = {"CALLS": folder / "calls", "GOOD_CALLS": good_calls, "LIFE": life, "STATUS": json.dumps(status)}
    env = [{"name": key, "value": str(value)} for key, value in variables.items()]
    return {
        "exec": {
            "apiVersion": "client.authentication.k8s.io/v1",
            "command": sys.executable,
            "args": ["-c", PLUGIN],
            "env": env,
        }
    }


@pytest.mark.matrix
def test_every_kind_of_credential_connects(cluster, tmp_path):
    certificate, key = pki.issue(cluster.home.pki, "someone", "system:masters")
    inline = {
        f"client-{n}-data": base64.b64encode(p.read_bytes()).decode()
        for n, p in (("certificate", certificate), ("key", key))
    }
    (tmp_path / "token").write_text(cluster.token + "\n")
    relative = write_yaml(tmp_path / "relative", config(cluster, {"tokenFile": "token"}))
    halves = [
        write_yaml(tmp_path / k, {k: cluster.config[k] for k in keys})
        for k, keys in (("a", ["users"]), ("b", ["clusters", "contexts"]))
    ]
    direct = {"host": cluster.server, "ca_cert": cluster.ca}
    awx = {
        "K8S_AUTH_HOST": cluster.server,
        "K8S_AUTH_API_KEY": cluster.token,
        "K8S_AUTH_VERIFY_SSL": "False",
        "K8S_AUTH_SSL_CA_CERT": "",
    }
    for connection in (
        {"kubeconfig": cluster.config},
        {"kubeconfig": cluster.kubeconfig.read_text()},
        {"kubeconfig": relative},
        {"kubeconfig": config(cluster, {"token": "stale", "tokenFile": str(tmp_path / "token")})},
        {"kubeconfig": config(cluster, {"token": cluster.token, "tokenFile": str(tmp_path / "none")})},
        {"kubeconfig": halves, "context": "sandbox"},
        {"kubeconfig": config(cluster, inline)},
        {"kubeconfig": config(cluster, plugin(tmp_path, {"token": cluster.token}))},
        {
            "kubeconfig": config(
                cluster,
                plugin(tmp_path, {"clientCertificateData": certificate.read_text(), "clientKeyData": key.read_text()}),
            )
        },
        {"kubeconfig": config(cluster, {"auth-provider": {"name": "gcp", "config": {"access-token": cluster.token}}})},
        {"kubeconfig": config(cluster, {"token": "wrong"}), "api_key": cluster.token},
        {**direct, "api_key": cluster.token},
        {"host": cluster.server, "ssl_ca_cert": cluster.ca, "cert_file": certificate, "key_file": key},
        {"env": awx},
        {"env": {"KUBECONFIG": f"/no/such/file:{cluster.kubeconfig}", "KUBERNETES_SERVICE_HOST": "127.0.0.1"}},
    ):
        result = look(**connection).ok()
        assert (result.server, len(result.cluster_uid)) == (cluster.server, 36), connection
    assert (tmp_path / "calls").read_text() == "xx", "a plugin runs once for each task"


def test_each_wrong_connection_says_which_part_is_wrong(cluster, tmp_path):
    pki.create_authority(tmp_path / "other")
    right = {"host": cluster.server, "ca_cert": cluster.ca, "api_key": cluster.token}

    class Website(Handler):
        def do_GET(self):
            self.reply(404, b"<html>Not here</html>")

    with serving(Website) as website:
        for connection, reason, words in (
            ({**right, "host": f"https://127.0.0.1:{free_ports(1)[0]}"}, "Unreachable", "refused"),
            ({**right, "host": website.url}, "Unreachable", "not as a Kubernetes API server"),
            ({**right, "host": "https://"}, "Unreachable", "no URL"),
            ({**right, "ca_cert": tmp_path / "other" / "ca.crt"}, "CertificateError", "not trusted"),
            (
                {"kubeconfig": config(cluster, insecure_skip_tls_verify=True), "ca_cert": tmp_path / "other/ca.crt"},
                "CertificateError",
                "not trusted",
            ),
            ({**right, "connect_timeout": -1}, "InvalidOptions", "connect_timeout"),
            ({**right, "ca_cert": tmp_path / "none"}, "CertificateError", "No such file"),
            ({**right, "api_key": "wrong-token"}, "Unauthorized", "the token"),
            ({**right, "impersonate_user": "nobody", "impersonate_groups": ["a", "b"]}, "Forbidden", 'User "nobody"'),
            ({**right, "expect_cluster_uid": "1234"}, "WrongCluster", "1234"),
            (
                {"kubeconfig": config(cluster, tls_server_name="other.example.com")},
                "CertificateError",
                "other.example.com",
            ),
            ({"kubeconfig": cluster.config, "context": "prod"}, "InvalidKubeconfig", "Its context is sandbox."),
            ({}, "InvalidKubeconfig", "no kubeconfig"),
        ):
            look(**connection).failed_with(reason, words)


@pytest.mark.matrix
def test_proxies_and_tls_server_name(cluster):
    # Only the proxy knows the way to this name, and it leads to the sandbox.
    hidden = {"server": "https://api.invalid:6443", "tls_server_name": "kubernetes"}
    with connect_proxy(cluster) as proxy:
        with_password = proxy.url.replace("//", "//me:p%40ss@")
        for connection, credentials in (
            ({"kubeconfig": config(cluster, proxy_url=with_password, **hidden)}, "Basic bWU6cEBzcw=="),
            ({"kubeconfig": config(cluster, **hidden), "env": {"HTTPS_PROXY": proxy.url, "NO_PROXY": "other"}}, None),
            (
                {
                    "kubeconfig": cluster.config,
                    "proxy": proxy.url,
                    "no_proxy": "",
                    "proxy_headers": {"proxy_basic_auth": "me:p@ss"},
                },
                "Basic bWU6cEBzcw==",
            ),
        ):
            proxy.tunnels.clear()
            look(**connection).ok()
            assert set(proxy.tunnels) == {credentials}
        proxy.tunnels.clear()
        look(kubeconfig=cluster.config, proxy=proxy.url, no_proxy="127.0.0.0/8").ok()
        look(kubeconfig=cluster.config, proxy=proxy.url, env={"NO_PROXY": "a.example.com,127.0.0.1"}).ok()
        assert proxy.tunnels == []


def test_a_socks_proxy_gets_the_login_and_resolves_the_name(cluster):
    with socks_proxy(cluster) as proxy:
        url = f"socks5://me:p%40ss@127.0.0.1:{proxy.server_port}"
        look(kubeconfig=config(cluster, proxy_url=url, server="https://api.invalid", tls_server_name="kubernetes")).ok()
    assert set(proxy.tunnels) == {("me", "p@ss", "api.invalid")}


def test_on_a_remote_connection_the_kubeconfigs_path_is_the_remote_hosts(cluster, tmp_path):
    """The connection runs on this machine, but does not say so."""
    (tmp_path / "connection_plugins").mkdir()
    (tmp_path / "connection_plugins" / "bastion.py").write_text(REMOTE_CONNECTION)
    write_yaml(tmp_path / "files" / "prod", cluster.config)
    given = (str(cluster.kubeconfig), "{{ lookup('file', 'prod') }}", "prod")
    tasks = [task("operator_deploy_info", namespace="kube-public", kubeconfig=each) for each in given]
    play = cluster.play(tmp_path, tasks, vars={"ansible_connection": "bastion"}, env={"KUBECONFIG": "/nonexistent"})
    remote_path, text, controllers_path = play.results
    assert remote_path.ok().server == text.ok().server == cluster.server
    controllers_path.failed_with("InvalidKubeconfig", "no kubeconfig")


def oidc_kubeconfig(cluster, folder, provider, changes=()):
    expired = base64.urlsafe_b64encode(b'{"exp": 100}').decode()
    settings = {
        "client-id": "kubernetes",
        "client-secret": "the-clients-secret",
        "id-token": f"e30.{expired}.unsigned",
        "refresh-token": "the-refresh-token",
        "idp-issuer-url": provider.url,
        "idp-certificate-authority-data": ca_bundle(cluster),
        **dict(changes),
    }
    settings = {key: value for key, value in settings.items() if value}
    return write_yaml(folder / "oidc", config(cluster, {"auth-provider": {"name": "oidc", "config": settings}}))


def test_an_expired_oidc_token_is_refreshed_and_written_back_only_on_request(cluster, name, tmp_path):
    everything = [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]}]
    token = cluster.account(name, "default", [], everything)["api_key"]
    with identity_provider(cluster, token) as provider:
        kubeconfig = oidc_kubeconfig(cluster, tmp_path, provider)
        before = kubeconfig.read_bytes()
        look(kubeconfig=kubeconfig).ok()
        assert kubeconfig.read_bytes() == before

        refused = look(kubeconfig=kubeconfig)
        refused.failed_with("CredentialPluginFailed", "has been used", "persist_config")
        assert "the-refresh-token" not in json.dumps(refused)

        provider.spent.clear()
        for _ in range(2):
            look(kubeconfig=kubeconfig, persist_config=True).ok()
        assert provider.spent == ["the-refresh-token"]
    saved = yaml.safe_load(kubeconfig.read_text())["users"][0]["user"]["auth-provider"]["config"]
    assert (saved["id-token"], saved["refresh-token"]) == (token, "the-refresh-token-next")


def test_an_oidc_issuer_is_believed_only_with_a_trusted_certificate(cluster, tmp_path):
    with identity_provider(cluster, cluster.token) as provider:

        def look_with(changes, env=None):
            changes = {"idp-certificate-authority-data": None, **changes}
            return look(env, kubeconfig=oidc_kubeconfig(cluster, tmp_path, provider, changes))

        look_with({}).failed_with("CertificateError", "OIDC issuer", "idp-certificate-authority")
        look_with({"idp-issuer-url": provider.url.replace("https", "http")}).failed_with("InvalidKubeconfig", "https")
        assert not provider.spent
        look_with({}, {"SSL_CERT_FILE": cluster.ca}).ok()
        provider.spent.clear()
        look_with({"idp-certificate-authority": str(cluster.ca), "client-secret": None}).ok()


@pytest.mark.long
def test_a_long_wait_spends_an_oidc_refresh_token_once(deploy, cluster, tmp_path):
    with identity_provider(cluster, cluster.token) as provider:
        deploy(
            workload("app", delay=65), kubeconfig=oidc_kubeconfig(cluster, tmp_path, provider), wait_timeout=180
        ).ok()
    assert provider.spent == ["the-refresh-token"]


@pytest.mark.parametrize("good_calls", [99, 1, 0], ids=["renewed", "fails mid-wait", "fails at once"])
def test_a_plugins_token_that_expires_mid_wait_is_renewed_and_never_left_out(
    deploy, cluster, proxy, tmp_path, good_calls
):
    user = plugin(tmp_path, {"token": cluster.token}, good_calls, life=6)
    result = deploy(workload("app", delay=13), kubeconfig=config(cluster, user, server=proxy.url))
    if good_calls == 99:
        assert result.ok().changed
        assert len((tmp_path / "calls").read_text()) > 1
    else:
        result.failed_with("CredentialPluginFailed", "the login has lapsed")
    assert {header for _, header in proxy.seen} == ({f"Bearer {cluster.token}"} if good_calls else set())


def test_a_certificate_that_a_plugin_renews_replaces_the_one_on_open_connections(cluster, name, tmp_path):
    """The API server checks the certificate on each request, and answers 401 to one of another authority."""
    pki.create_authority(tmp_path / "other")
    # A client sends its certificate whoever signed it.
    pairs = [pki.issue(folder, name, "system:masters") for folder in (tmp_path / "other", cluster.home.pki)]
    for number, (certificate, key) in enumerate(pairs):
        status = {"clientCertificateData": certificate.read_text(), "clientKeyData": key.read_text()}
        answer = {"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": status}
        (tmp_path / f"answer-{number}").write_text(json.dumps(answer))
    script = f"cd {tmp_path}; cat answer-0; cp answer-1 answer-0"
    user = {"exec": {"apiVersion": answer["apiVersion"], "command": "sh", "args": ["-c", script]}}
    assert len(look(kubeconfig=config(cluster, user)).ok().cluster_uid) == 36


def test_impersonation_reaches_the_server_whole(cluster):
    extra = {"example.com/scopes": ["read", "write"]}
    user = {"token": cluster.token, "as": "zoë", "as-groups": ["system:masters", "b"], "as-user-extra": extra}
    with cluster.requests() as seen:
        look(kubeconfig=config(cluster, user)).ok()
    assert seen
    for request in seen:
        acting_as = request["impersonatedUser"]
        assert (acting_as["username"], acting_as.get("extra")) == ("zoë", extra)
        assert {"system:masters", "b"} <= set(acting_as["groups"])


def test_the_servers_warnings_are_the_tasks(deploy, cluster, name):
    cluster.namespace(name)
    cluster.patch("namespace", name, {"metadata": {"labels": {"pod-security.kubernetes.io/warn": "restricted"}}})
    warned = deploy(workload("app"), config_map("c"), wait=False).ok().warned
    assert warned.count("would violate PodSecurity") == 1
    assert f"Deployment {name}/app" in warned


@pytest.mark.matrix
def test_connection_files_may_be_in_files_and_in_vault(cluster, name, tmp_path, tmp_path_factory):
    project = tmp_path / "project"
    scratch = tmp_path_factory.mktemp("scratch")  # ansible-core 2.22 does not start with a long TMPDIR.
    files = project / "files"
    relative = config(cluster, certificate_authority="ca.crt", certificate_authority_data=None)
    provider = config(cluster, {"auth-provider": {"name": "gcp", "config": {"access-token": cluster.token}}})
    for file, content in (("plain", relative), ("vault", relative), ("provider", provider), ("shadowed", {})):
        write_yaml(files / file, content)
    write_yaml(project / "shadowed", cluster.config)
    (files / "broken").write_text(f"token: *{cluster.token}")
    certificate, key = pki.issue(cluster.home.pki, name, "system:masters")
    copies = {"ca.crt": cluster.ca, "vault-ca.crt": cluster.ca, "me.crt": certificate, "me.key": key}
    for file, original in copies.items():
        shutil.copy(original, files / file)
    (tmp_path / "password").write_text("password")
    password = f"--vault-password-file={tmp_path / 'password'}"
    encrypted = ("vault", "provider", "broken", "vault-ca.crt", "me.key")
    call(BIN / "ansible-vault", "encrypt", password, *(files / file for file in encrypted))

    good = [
        {"kubeconfig": "plain"},
        {"kubeconfig": "shadowed"},
        {"kubeconfig": "missing:vault"},
        {"kubeconfig": [str(files / "provider")]},
        {"host": cluster.server, "ssl_ca_cert": "vault-ca.crt", "client_cert": "me.crt", "client_key": "me.key"},
    ]
    tasks = [task("operator_deploy_info", namespace="kube-public", **c) for c in (*good, {"kubeconfig": "broken"})]
    env = {
        "KUBECONFIG": "/nonexistent",
        "TMPDIR": scratch,
        "ANSIBLE_LOCAL_TEMP": scratch,
        "ANSIBLE_REMOTE_TMP": scratch,
    }
    play = cluster.play(project, tasks, "-vvv", password, env=env)
    assert [result.ok().server for result in play.results[:-1]] == [cluster.server] * len(good)
    play.results[-1].failed_with("InvalidKubeconfig", "files/broken", "not valid YAML")
    left = "".join(path.read_text(errors="replace") for path in scratch.rglob("*") if path.is_file())
    for secret in (cluster.token, key.read_text().splitlines()[1]):
        assert secret not in play.output + left

    cluster.play(project, tasks[2:3]).results[0].failed_with("InvalidKubeconfig", "files/vault", "Vault password")
    look(kubeconfig=files / "vault").failed_with("InvalidKubeconfig", "is a Vault file", "`file` lookup")


def test_module_defaults_and_the_plays_environment_reach_the_module(cluster, tmp_path):
    nowhere = {"KUBECONFIG": "/nonexistent"}
    defaults = {"group/bringup.operators.all": {"kubeconfig": str(cluster.kubeconfig)}}
    for play in ({"module_defaults": defaults}, {"environment": {"K8S_AUTH_KUBECONFIG": str(cluster.kubeconfig)}}):
        assert (
            cluster.play(tmp_path, [task("olm_operator_info")], env=nowhere, **play).ok().results[0].server
            == cluster.server
        )
