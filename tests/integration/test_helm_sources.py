"""Where helm_release gets charts and values from."""

import pytest

from plugins.module_utils._core import progress
from tests.support import charts, runner
from tests.support.charts import HELM_3, HELM_4, PASSWORD, USERNAME, Releases
from tests.support.objects import obj


@pytest.fixture(params=[HELM_3, HELM_4], ids=["helm3", "helm4"])
def either(request, cluster, name, tmp_path):
    return Releases(cluster, name, tmp_path, request.param)


@pytest.fixture
def login(cluster):
    return {"repo_username": USERNAME, "repo_password": PASSWORD, "repo_ca_cert": cluster.ca}


def test_a_repository_an_archive_and_a_url(either, cluster, login, tmp_path):
    archives = either.package(tmp_path / "site", "1.0.0", "1.1.0")
    either.helm("repo", "index", tmp_path / "site")
    calls = either.spy()
    with charts.repository(tmp_path / "site", cluster.home.pki) as server:
        given = {"chart": "shop", "repo": server.url, "version": "1.0.0", **login}
        with cluster.no_writes():
            either.run(**{**given, "repo_ca_cert": None}).failed_with("CertificateError", "repo_ca_cert")
            either.run(**{**given, "repo_password": "wrong-one"}).failed_with("Unauthorized", "repo_password")
            either.run(**{**given, "chart": "shpo"}).failed_with("ChartNotFound", "shop")
            either.run(**{**given, "version": "1.0.5"}).failed_with("VersionNotFound", "1.0.0 and 1.1.0")
        assert either.run(**given).ok().version == "1.0.0"
        before = calls.read_text(), list(server.paths)
        assert not either.run(**given).ok().changed
        assert (calls.read_text(), server.paths) == before

        assert either.run(chart=archives[0]).ok().revision == 1
        url = server.url.replace("://", f"://{USERNAME}:{PASSWORD}@")
        either.run(chart=f"{url}/shpo-1.1.0.tgz", repo_ca_cert=cluster.ca).failed_with("ChartNotFound", "404")
        either.run(chart=f"{server.url}/shop-1.404.0.tgz", repo_ca_cert=cluster.ca).failed_with("Unauthorized")
        assert either.run(chart=f"{url}/shop-1.1.0.tgz", repo_ca_cert=cluster.ca).ok().version == "1.1.0"
    assert PASSWORD not in calls.read_text()


def test_a_chart_that_waits_for_its_turn_is_not_said_to_be_downloading(cluster, name, login, tmp_path, monkeypatch):
    monkeypatch.setattr(progress, "HEARTBEAT_SECONDS", 0)
    release = Releases(cluster, name, tmp_path)
    release.package(tmp_path / "site", "1.0.0")
    release.helm("repo", "index", tmp_path / "site")
    with charts.repository(tmp_path / "site", cluster.home.pki) as server:
        first = {"name": "first", "namespace": name, "wait_for": [{"kind": "ConfigMap", "name": "late"}]}
        items = [
            {"name": "first", "operator_deploy": first},
            {"name": "chart", "needs": ["first"], "helm_release": release.args(chart="shop", repo=server.url, **login)},
        ]
        cluster.namespace(name)
        stack = cluster.start("operator_stack", items=items)
        stack.await_progress("first: Still waiting")
        cluster.apply(obj("v1", "ConfigMap", "late", name))
        lines = [line["msg"] for line in stack.result().ok().timeline]
    waiting = next(position for position, line in enumerate(lines) if "ConfigMap late" in line)
    assert any("Downloading" in line for line in lines[:waiting])
    assert not any("Downloading" in line for line in lines[waiting:])


def test_an_oci_registry(either, cluster, login, tmp_path):
    with charts.registry(cluster.home.pki) as server:
        for archive in either.package(tmp_path / "site", "1.0.0", "1.1.0"):
            either.helm("push", archive, f"oci://{server.plain}/charts", "--plain-http")
        calls = either.spy()
        # Helm 3.14 uses no TLS for a host that it recognises as loopback, and it does not in this spelling.
        address = f"oci://Localhost:{server.server_port}/charts"
        given = {"chart": f"{address}/shop", "version": "1.0.0", **login}
        with cluster.no_writes():
            either.run(**{**given, "repo_password": "wrong-one"}).failed_with("Unauthorized")
            either.run(**{**given, "chart": f"{address}/shpo"}).failed_with("ChartNotFound")
            either.run(**{**given, "version": "1.0.5"}).failed_with("VersionNotFound", "1.0.0 and 1.1.0")
        assert either.run(**given).ok().version == "1.0.0"
        before = calls.read_text(), list(server.paths)
        assert not either.run(**given).ok().changed
        assert (calls.read_text(), server.paths) == before
        assert either.run(chart="shop", repo=f"oci://{server.plain}/charts").ok().version == "1.1.0"
    assert PASSWORD not in calls.read_text()


def test_the_playbooks_find_a_chart_and_its_values_on_the_controller(cluster, name, tmp_path):
    release = Releases(cluster, name, tmp_path)
    template = charts.SETTINGS + '  pin: {{ .Values.pin }}\n  raw: {{ .Files.Get ".hidden/a.j2" | quote }}\n'
    release.write({"templates/settings.yaml": template, ".hidden/a.j2": "{{ untouched }}"})
    (tmp_path / "plain.yml.j2").write_text("greeting: {{ word }}\n")
    (tmp_path / "vault.yml").write_text("pin: from-the-vault\n")
    (tmp_path / "key").write_text("key")
    runner.call("ansible-vault", "encrypt", "vault.yml", "--vault-password-file", "key", cwd=tmp_path)
    entry = {
        "release_name": name,
        "namespace": name,
        "chart_ref": "shop",
        "values_files": ["plain.yml.j2", "vault.yml"],
    }
    variables = runner.write_yaml(tmp_path / "cluster.yml", {"word": "ahoy", "bringup_charts": [entry]})
    flags = ["-e", f"@{variables}", "--vault-password-file", "key", "--diff", "-vvv"]

    play = cluster.playbook("bringup.operators.cluster_up", tmp_path, *flags).ok()
    assert play.stack().row(name).version == "1.0.0"
    assert "from-the-vault" not in play.output
    data = release.get("configmap", "settings")["data"]
    assert data == {"greeting": "ahoy", "pin": "from-the-vault", "raw": "{{ untouched }}"}

    (tmp_path / "vault.yml").write_text("pin: the-next-one\n")
    more = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: more\ndata:\n  word: in-a-template\n"
    release.write({"templates/more.yaml": more})
    for file in ("vault.yml", "shop/templates/more.yaml"):
        runner.call("ansible-vault", "encrypt", file, "--vault-password-file", "key", cwd=tmp_path)
    for playbook in ("cluster_up", "cluster_down"):
        output = cluster.playbook(f"bringup.operators.{playbook}", tmp_path, *flags).ok().output
        assert [text for text in ("from-the-vault", "the-next-one", "in-a-template") if text in output] == []
    assert release.statuses() == []
