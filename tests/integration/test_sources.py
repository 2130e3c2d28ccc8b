"""`src` and `definition`, through the action plugin."""

import json
import threading

import pytest
import yaml

from tests.support.objects import TEXT, config_map, crd, fields, obj, version
from tests.support.runner import task, write_yaml
from tests.support.servers import Handler, file_server, serving


def deploying(name, **args):
    return {**task("operator_deploy", name=name, namespace=name, **args), "ignore_errors": True}


@pytest.mark.matrix
def test_every_form_of_input_arrives(cluster, name, tmp_path):
    def text(label):
        return yaml.safe_dump(config_map(label, word="größe"), allow_unicode=True)

    folder = tmp_path / "files" / "set [1]"
    (folder / "nested").mkdir(parents=True)
    (folder / "bom.YAML").write_text(
        "# only a comment\r\n---\r\n" + text("bom").replace("\n", "\r\n") + "---\r\n", "utf-8-sig"
    )
    (folder / "nested" / "wide.yml").write_text(text("wide"), "utf-16")
    (folder / "list.json").write_text(
        json.dumps({"apiVersion": "v1", "kind": "List", "items": [config_map("json", word="größe")]})
    )
    (folder / "README.md").write_text("# Not: a: manifest")
    write_yaml(folder / "kustomization.yaml", {"resources": ["bom.YAML", "nested", "list.json"]})
    (tmp_path / "glob-1.yml").write_text(text("glob"))
    (tmp_path / "remote.yml").write_text(text("remote"))
    write_yaml(tmp_path / "roles" / "own" / "tasks" / "main.yml", [deploying(name, src="in-role.yml")])
    write_yaml(tmp_path / "roles" / "own" / "files" / "in-role.yml", config_map("role", word="größe"))

    with file_server(cluster, {"/release.yaml": text("url").encode()}) as server:
        tasks = [
            deploying(
                name,
                src=["set [1]", "glob-*.yml", f"{server.url}/release.yaml"],
                definition=[text("text"), config_map("mapping", word="größe")],
            ),
            {**deploying(name, src=tmp_path / "remote.yml", remote_src=True), "async": 60, "poll": 1},
            {"import_role": {"name": "own"}},
        ]
        play = cluster.play(tmp_path, tasks, env={"SSL_CERT_FILE": cluster.ca}).ok()
    for result in play.results:
        result.ok()
    found = {each["metadata"]["name"] for each in cluster.all("configmaps", name) if each["data"] == {"word": "größe"}}
    assert found == {"bom", "wide", "json", "glob", "url", "text", "mapping", "remote", "role"}
    assert "WARNING" not in play.output


def test_bad_input_is_named_with_its_file_and_line(cluster, name, tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "broken.yml").write_text("apiVersion: v1\nkind: ConfigMap\nmetadata:\n\tname: tab\n")
    (tmp_path / "undefined.yml.j2").write_text("name: {{ not_defined }}")
    write_yaml(tmp_path / "overlay" / "kustomization.yaml", {"resources": ["../base"], "namePrefix": "x-"})
    write_yaml(tmp_path / "twice.yml", config_map("c", a="1"), config_map("c", name, a="2"))
    with file_server(cluster, {}) as server:
        cases = [
            ("nowhere", "SourceUnreadable", "files/nowhere"),
            ("empty", "SourceUnreadable", "holds no"),
            ("broken.yml", "InvalidManifest", "broken.yml, line 4"),
            ("undefined.yml.j2", "SourceUnreadable", "not_defined"),
            ("overlay", "InvalidManifest", "../base"),
            ("twice.yml", "InvalidManifest", "twice.yml, line 8"),
            (f"{server.url}/gone.yaml", "SourceUnreadable", "HTTP 404"),
            ("http://127.0.0.1:1/plain.yaml", "InvalidOptions", "not https"),
        ]
        play = cluster.play(
            tmp_path, [deploying(name, src=src) for src, _, _ in cases], env={"SSL_CERT_FILE": cluster.ca}
        )
    for result, (_, reason, words) in zip(play.results, cases, strict=True):
        result.failed_with(reason, words)
    assert cluster.get("namespace", name) is None


def test_no_log_silences_progress_and_names_cannot_escape_a_path_or_selector(cluster, deploy, name, tmp_path):
    assert (
        "created"
        not in cluster.play(tmp_path, [{**deploying(name, definition=config_map("c")), "no_log": True}]).ok().output
    )
    with cluster.no_writes():
        deploy(config_map("../secrets/x")).failed_with("InvalidOptions", "cannot be a name")
        deploy(config_map("c?dryRun=None&force=true")).failed_with("Rejected", "c?dryRun=None&force=true")
        deploy(wait_for=[{"kind": "ConfigMap", "name": f"c,metadata.namespace={name}"}], wait_timeout=1).failed_with(
            "Timeout"
        )
        deploy(wait_for=[{"kind": "ConfigMap", "selector": {"a": "b,c"}}]).failed_with("InvalidOptions", "no label")


def test_an_emoji_arrives_however_it_is_written(cluster, name, tmp_path):
    def holding(label):
        return config_map(label, mood="🙂")

    (tmp_path / "plain.yml").write_text(yaml.safe_dump(holding("plain"), allow_unicode=True))
    (tmp_path / "escaped.yml").write_text(yaml.safe_dump(holding("escaped")))
    (tmp_path / "pair.json").write_text(json.dumps(holding("pair")))
    (tmp_path / "rendered.json.j2").write_text(json.dumps(holding("{{ 'rendered' }}")))
    role = obj("rbac.authorization.k8s.io/v1", "Role", "named-🙂", metadata={"annotations": {"mood": "🙂"}})
    deploy = deploying(
        name,
        src=["plain.yml", "escaped.yml", "pair.json", "rendered.json.j2"],
        definition=[holding("mapping"), json.dumps(holding("text")), role],
        patches=[{"kind": "ConfigMap", "name": "plain", "patch": {"metadata": {"annotations": {"mood": "🎉"}}}}],
        wait_for=[{"kind": "ConfigMap", "name": "pair", "ready": {"field": "data.mood", "equals": "🙂"}}],
        prune=True,
    )
    play = cluster.play(tmp_path, [deploy, deploy], "--diff")
    assert [result.ok().changed for result in play.results] == [True, False]
    found = {each["metadata"]["name"] for each in cluster.all("configmaps", name) if each["data"] == {"mood": "🙂"}}
    assert found == {"plain", "escaped", "pair", "rendered", "mapping", "text"}
    assert f"Role {name}/named-🙂 created" in play.output
    assert yaml.safe_load(next(d["after"] for d in play.results[0].diff if "/text" in d["after_header"]))["data"] == {
        "mood": "🙂"
    }


def test_an_object_that_is_too_large_is_refused_before_any_write(cluster, deploy, name):
    large = config_map("large", a="x" * 20_000_000)
    deploy(config_map("small"), large).failed_with("InputTooLarge", "ConfigMap large is too large")
    assert cluster.get("namespace", name) is None
    deploy(config_map("full", a="x" * 2**20), large, exclude=[{"kind": "ConfigMap", "name": "large"}]).ok()


def test_a_download_that_breaks_off_or_never_ends_is_refused(cluster, deploy, name):
    whole = yaml.safe_dump_all([config_map("first"), config_map("second")]).encode()
    ended = threading.Event()

    class Faulty(Handler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Length", str(10**6))
            self.end_headers()
            self.wfile.write(whole.partition(b"---")[0])
            while self.path == "/slow.yaml" and not ended.wait(0.5):
                self.wfile.write(b"\n")
            self.close_connection = True

    with serving(Faulty, cluster.home.pki) as server:
        try:
            cut, slow = (
                deploy(src=f"{server.url}/{file}.yaml", wait_timeout=seconds, env={"SSL_CERT_FILE": cluster.ca})
                for file, seconds in (("cut", 60), ("slow", 1))
            )
        finally:
            ended.set()
    cut.failed_with("SourceUnreadable", "broke off")
    slow.failed_with("SourceUnreadable", "did not end within `wait_timeout`")


def test_a_pattern_that_would_backtrack_for_ever_is_evaluated(cluster, name, group):
    def with_host(schema):
        return crd(group, versions=[version(spec=fields(host=schema))])

    cluster.namespace(name)
    cluster.apply(with_host(TEXT), obj(f"{group}/v1", "Widget", "w", name, spec={"host": "a" * 60 + "_"}))
    stricter = with_host({**TEXT, "pattern": "^([a-z0-9]+[.-]?)+$"})
    cluster.run("crd_install", definition=stricter).failed_with("DataLoss", "spec.host must match")


def test_an_empty_file_is_refused_with_prune(cluster, name, tmp_path):
    write_yaml(tmp_path / "kept.yml", config_map("kept"))
    (tmp_path / "failed.yml").touch()
    (tmp_path / "optional.yml.j2").write_text("{% if false %}kind: ConfigMap{% endif %}\n")
    tasks = [
        deploying(name, src=["kept.yml", "failed.yml"], prune=True),
        deploying(name, src=["kept.yml", "failed.yml"]),
        deploying(name, src=["kept.yml", "optional.yml.j2"], prune=True),
    ]
    play = cluster.play(tmp_path, tasks)
    play.results[0].failed_with("InvalidManifest", "failed.yml is empty")
    play.results[1].ok()
    play.results[2].ok()
    assert "failed.yml is empty. Check the download" in " ".join(play.output.split())
