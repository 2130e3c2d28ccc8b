"""The roles and playbooks."""

import json
import os
import re
import shutil

import ansible_runner
import pytest
import yaml

from sandbox import catalogs, samples
from tests.support import runner
from tests.support.objects import config_map, crd, obj, workload
from tests.support.runner import ROOT, write_yaml

HOSTILE = "<script>alert(1)</script> {{ 7 * 191 }}"


@pytest.mark.long
@pytest.mark.matrix
@pytest.mark.exclusive
def test_up_status_and_down_from_one_variables_file(shop, cluster, name, group, tmp_path):
    samples.generate([shop.describe("1.0.0", "1.1.0")], tmp_path / "bundles")
    write_yaml(tmp_path / "crds" / "widget.yml", crd(group))
    app = {
        "name": "app",
        "namespace": f"{name}-app",
        "definition": [workload("app"), obj(f"{group}/v1", "Widget", "w")],
    }
    variables = {
        "bringup_catalogs": [{"name": name, "address": catalogs.serve(cluster.home, name, tmp_path / "bundles")[0]}],
        "bringup_crds": [{"src": "crds"}],
        "bringup_operators": [shop.options(version="1.0.0")],
        "bringup_items": [{"name": "app", "operator_deploy": app}],
        "bringup_report_path": "out/report.html",
    }
    write_yaml(tmp_path / "cluster.yml", variables)

    def run(playbook, *flags):
        relative = {"KUBECONFIG": os.path.relpath(cluster.kubeconfig, tmp_path)}
        return cluster.playbook(
            f"bringup.operators.{playbook}", tmp_path, "-e", "@cluster.yml", *flags, env=relative
        ).ok()

    with cluster.no_writes():
        assert run("cluster_up", "--check", "--diff").changed
    up = run("cluster_up")
    assert {row["name"]: row["needs"] for row in up.stack().report} == {
        name: [],
        "crds": [],
        shop.package: ["crds", name],
        "app": ["crds"],
    }
    assert "ITEM" in up.output
    assert shop.package in (tmp_path / "out" / "report.html").read_text()
    with cluster.no_writes():
        assert not run("cluster_up").changed

    cluster.kubectl("set", "image", "deployment/app", "app=example.com/drifted", "-n", f"{name}-app")
    with cluster.no_writes():
        status = run("cluster_status")
    assert not status.changed
    assert (status.stack().row("app").status, status.stack().row(shop.package).pending_upgrade["version"]) == (
        "changed",
        "1.1.0",
    )

    assert run("cluster_down").changed
    assert cluster.names("deployments", f"{name}-app") == []
    assert (shop.running(), cluster.get("crd", f"widgets.{group}"), cluster.get("catalogsource", name, "olm")) == (
        {},
        None,
        None,
    )
    with cluster.no_writes():
        assert not run("cluster_down").changed


@pytest.mark.matrix
def test_a_failure_is_reported_with_the_clusters_text_as_text(cluster, name, group, tmp_path):
    widget = obj(
        f"{group}/v1",
        "Widget",
        "w",
        name,
        status={"conditions": [{"type": "Broken", "status": "True", "message": HOSTILE}]},
    )
    cluster.namespace(name)
    cluster.apply(crd(group), widget)
    awaited = {"api_version": f"{group}/v1", "kind": "Widget", "name": "w", "failed_when": {"condition": "Broken"}}
    variables = {
        "bringup_items": [{"name": "<b>", "operator_deploy": {"name": name, "namespace": name, "wait_for": [awaited]}}],
        "bringup_report_path": "r.html",
    }
    play = cluster.playbook(
        "bringup.operators.cluster_up", tmp_path, "-e", json.dumps(variables), env={"ANSIBLE_SHOW_CUSTOM_STATS": 1}
    )
    page = (tmp_path / "r.html").read_text()
    assert play.code == 2
    assert "&lt;script&gt;" in page
    assert "<script" not in page
    assert "<b>" not in page
    assert HOSTILE in play.output.partition("CUSTOM STATS")[2]
    assert "1337" not in page
    assert "Pass a variables file" in cluster.playbook("bringup.operators.cluster_up", tmp_path).failure().msg


def test_many_clusters_are_many_hosts_and_a_broken_one_stops_no_other(cluster, new_cluster, group, tmp_path):
    broken = new_cluster(olm=False)
    uid = cluster.get("namespace", "kube-system")["metadata"]["uid"]
    connections = {
        "staging": {"context": "staging"},
        "production": {"context": "production", "expect_cluster_uid": uid},
        "mixed-up": {"context": "staging", "expect_cluster_uid": uid},
    }
    inventory = fleet(tmp_path, {host: {"bringup_connection": each} for host, each in connections.items()})
    kubeconfig = {key: [] for key in ("clusters", "users", "contexts")}
    for context, each in (("staging", broken), ("production", cluster)):
        kubeconfig["clusters"].append({**each.config["clusters"][0], "name": context})
        kubeconfig["users"].append({**each.config["users"][0], "name": context})
        kubeconfig["contexts"].append({"name": context, "context": {"cluster": context, "user": context}})
    variables = {
        "bringup_crds": [{"definition": crd(group)}],
        "bringup_report_path": "report.html",
    }
    flags = [*inventory, "-e", json.dumps(variables)]
    env = {"KUBECONFIG": write_yaml(tmp_path / "kubeconfig", kubeconfig)}

    with broken.no_writes():
        guarded = runner.run_playbook("bringup.operators.cluster_up", tmp_path, *flags, "--limit", "mixed-up", env=env)
    assert "WrongCluster" in guarded.output
    assert "WrongCluster" in (tmp_path / "report.html").read_text()
    (tmp_path / "report.html").unlink()
    broken.home.stop("kube-apiserver")
    play = runner.run_playbook(
        "bringup.operators.cluster_up", tmp_path, *flags, "--limit", "staging,production", env=env
    )
    play.stack("staging").failed_with("Unreachable", broken.server)
    assert play.stack("production").ok().changed
    assert sorted(page.name for page in tmp_path.glob("*.html")) == ["report-production.html", "report-staging.html"]


@pytest.mark.slow
def test_the_olm_role_installs_upgrades_and_leaves_openshift_alone(corpus, new_cluster, tmp_path):
    cluster = new_cluster(olm=False)
    release = corpus / "olm" / "quickstart-0.18.3"

    def install(*flags, **variables):
        role = {
            "include_role": {"name": "bringup.operators.olm"},
            "vars": {"olm_src": release, "olm_wait": False, **variables},
        }
        return cluster.play(tmp_path, [role], *flags).ok()

    with cluster.no_writes():
        assert install("--check").changed
        variables = {"bringup_olm": {"src": str(release)}, "bringup_operators": ["etcd"]}
        predicted = (
            cluster.playbook("bringup.operators.cluster_up", tmp_path, "--check", "-e", json.dumps(variables))
            .ok()
            .stack()
        )
    assert [(row["name"], row["needs"], row["status"]) for row in predicted.report] == [
        ("olm", [], "changed"),
        ("etcd", ["olm"], "changed"),
    ]
    install()
    assert cluster.names("deployments,catalogsources,csv", "olm") == [
        "catalog-operator",
        "olm-operator",
        "operatorhubio-catalog",
        "packageserver",
    ]
    with cluster.no_writes():
        assert not install().changed

    newer = shutil.copytree(release, tmp_path / "newer", copy_function=shutil.copyfile)
    (newer / "olm.yaml").write_text(
        (release / "olm.yaml").read_text().replace("operator-framework/olm@", "operator-framework/olm:newer@")
    )
    done = install(olm_src=newer, olm_catalog=False).results[-1].done
    assert done >= {("updated", "Deployment", "olm-operator"), ("deleted", "CatalogSource", "operatorhubio-catalog")}

    cluster.run("crd_install", src=corpus / "openshift").ok()
    with cluster.no_writes():
        assert not install().changed


def test_awx_runs_the_checkout_as_a_project_with_a_bearer_token_credential(shop, cluster, tmp_path):
    shop.offer()
    (template,) = yaml.safe_load((ROOT / "examples/awx/job_template.yml").read_text())["job_templates"]
    answers = {"package": shop.package, "package_namespace": shop.namespace}
    assert set(answers) < {question["variable"] for question in template["related"]["survey_spec"]["spec"]}
    credential = {
        "K8S_AUTH_HOST": cluster.server,
        "K8S_AUTH_API_KEY": cluster.token,
        "K8S_AUTH_VERIFY_SSL": "True",
        "K8S_AUTH_SSL_CA_CERT": str(cluster.ca),
    }
    running_when_told = []

    def on_event(event):
        if "Subscription" in event.get("stdout", "") and "created" in event["stdout"] and event["event"] == "verbose":
            running_when_told.append(shop.running())
        return True

    job = ansible_runner.run(
        private_data_dir=str(tmp_path),
        project_dir=str(ROOT),
        playbook=template["playbook"],
        extravars={**yaml.safe_load(template["extra_vars"]), **answers},
        # AWX sets the collections path itself, so the checkout must be found without its ansible.cfg.
        envvars={
            **credential,
            "PATH": runner.environment()["PATH"],
            "ANSIBLE_COLLECTIONS_PATH": str(tmp_path),
            "KUBECONFIG": "",
        },
        event_handler=on_event,
        quiet=True,
    )
    assert job.status == "successful", job.stdout.read()
    assert len(running_when_told) == 1
    assert "Succeeded" not in running_when_told[0].values(), "the event came while the task was running"
    (stats,) = (event for event in job.events if event["event"] == "playbook_on_stats")
    (row,) = stats["event_data"]["artifact_data"]["bringup_report"]["localhost"]
    assert (row["name"], row["status"], row["version"]) == (shop.package, "changed", "1.0.0")


def molecule(scenario, folder, **env):
    variables = runner.environment(MOLECULE_EPHEMERAL_DIRECTORY=folder, ANSIBLE_HOME=folder / "home", **env)
    del variables["ANSIBLE_CONFIG"]
    return runner.run([runner.BIN / "molecule", "test", "--scenario-name", scenario], ROOT, variables, seconds=None)


@pytest.mark.long
@pytest.mark.slow
def test_molecule_default(tmp_path):
    done = molecule("default", tmp_path)
    assert done.returncode == 0, done.stdout
    assert "All assertions passed" in done.stdout


def test_molecule_kind_says_at_once_that_it_needs_a_container_engine(tmp_path):
    (tmp_path / "bin").mkdir()
    for engine in ("docker", "podman"):
        (tmp_path / "bin" / engine).symlink_to(shutil.which("false"))
    done = molecule("kind", tmp_path / "scratch", PATH=f"{tmp_path / 'bin'}{os.pathsep}{runner.environment()['PATH']}")
    assert done.returncode != 0
    assert "needs a running Docker or Podman" in done.stdout


def test_the_recap_counts_a_change_that_was_made_before_a_failure(cluster, name, tmp_path):
    bad = {"name": "bad", "namespace": name, "definition": workload("bad", "example.com/missing"), "failure_grace": 1}
    variables = json.dumps({"bringup_items": [{"name": "bad", "operator_deploy": bad}]})

    def recap():
        play = cluster.playbook("bringup.operators.cluster_up", tmp_path, "-e", variables)
        counts = dict(re.findall(r"(changed|failed|rescued)=(\d+)", play.output.partition("PLAY RECAP")[2]))
        return play, counts

    first, counts = recap()
    assert (first.code, counts) == (2, {"changed": "1", "failed": "1", "rescued": "0"})
    result = first.stack().failed_with("ImagePullFailed", "The run made 3 changes and did not undo any: 3 by bad.")
    assert "The run made" not in result.problems[0]["msg"]
    assert f"created Deployment {name}/bad" in first.output

    second, counts = recap()
    assert counts == {"changed": "0", "failed": "1", "rescued": "0"}
    assert "The run made" not in second.output


def test_an_item_may_need_olm_where_olm_is_left_out(cluster, name, tmp_path):
    item = {"name": "app", "needs": ["olm"], "operator_deploy": {"name": name, "namespace": name}}

    def down(**more):
        variables = json.dumps({"bringup_items": [item], **more})
        return cluster.playbook("bringup.operators.cluster_down", tmp_path, "-e", variables).stack()

    assert down(bringup_olm={"version": "0.46.0"}).ok().row("app").needs == []
    down().failed_with("InvalidGraph", '"olm", which is no item')


def fleet(folder, hosts, group="clusters", **group_vars):
    """Each host has a ConfigMap of its own name. Returns the flags for this inventory."""
    local = {"ansible_connection": "local", "ansible_python_interpreter": "{{ ansible_playbook_python }}"}
    write_yaml(folder / "group_vars" / "all.yml", {**local, **group_vars})
    return "-i", write_yaml(folder / "hosts.yml", {group: {"hosts": hosts}})


def own_config_map(namespace):
    options = {"name": "{{ inventory_hostname }}", "namespace": namespace, "definition": config_map("{{ own_name }}")}
    return {"bringup_items": [{"name": "app", "operator_deploy": options}], "own_name": "{{ inventory_hostname }}"}


@pytest.mark.matrix
def test_entries_reach_the_stack_as_written_and_under_each_of_their_names(cluster, name, group, tmp_path):
    definition = config_map("c", text="UNSAFE", omitted="{{ omit }}", templated="{{ 6 * 7 }} items")
    options = {"name": name, "namespace": name, "definition": definition, "wait_timeout": "{{ unset | default(omit) }}"}
    variables = {
        "bringup_crds": [{"definition": crd(group)}, {"definition": crd(f"second.{group}"), "needs": ["crds-1"]}],
        "bringup_items": [{"name": "app", "when_changed": ["crds", "crds-2"], "operator_deploy": options}],
    }
    file = write_yaml(tmp_path / "platform.yml", variables)
    file.write_text(file.read_text().replace("UNSAFE", "!unsafe '{{ $labels.job }}'"))

    stack = cluster.playbook("bringup.operators.cluster_up", tmp_path, "-e", f"@{file}").ok().stack()

    assert {row["name"]: row["needs"] for row in stack.report} == {
        "crds": [],
        "crds-2": ["crds"],
        "app": ["crds", "crds-2"],
    }
    assert cluster.get("configmap", "c", name)["data"] == {"text": "{{ $labels.job }}", "templated": "42 items"}


@pytest.mark.matrix
def test_a_rollout_follows_group_vars_and_stops_after_a_batch_with_a_failure(cluster, name, tmp_path):
    by_name = {"bringup_connection": {"host": cluster.server.replace("127.0.0.1", "localhost")}}
    hosts = {"one": None, "broken": {"own_name": "NO NAME"}, "two": by_name, "spare": None}
    settings = {"bringup_hosts": "fleet:!spare", "bringup_serial": [2, 1], "bringup_fleet_report_path": "fleet.json"}
    flags = fleet(tmp_path, hosts, "fleet", **settings, **own_config_map(name))
    cluster.kubectl("create", "namespace", name)  # The hosts are one cluster, and would race to create it.

    def statuses():
        report = json.loads((tmp_path / "fleet.json").read_text())
        return {host: rows[0]["status"] for host, rows in report["clusters"].items()}

    stopped = cluster.playbook("bringup.operators.cluster_up", tmp_path, *flags)
    assert (stopped.code, statuses()) == (2, {"one": "changed", "broken": "failed", "two": "skipped"}), stopped.output
    stopped.failure("two").failed_with("NotRun", "since broken failed")
    assert cluster.get("configmap", "two", name) is None

    # Ansible itself would stop after a batch in which every host has failed.
    more = {"bringup_serial": 1, "bringup_max_failures": "34%"}
    site = write_yaml(tmp_path / "site.yml", [{"import_playbook": "bringup.operators.cluster_up", "vars": more}])
    allowed = cluster.playbook(site, tmp_path, *flags)
    assert (allowed.code, statuses()) == (2, {"one": "ok", "broken": "failed", "two": "changed"}), allowed.output
    assert "one and two are one cluster" in " ".join(allowed.output.split())


@pytest.mark.matrix
@pytest.mark.parametrize(
    ("playbook", "group", "flags", "words"),
    [
        ("cluster_up", "fleet", [], "outside the group `clusters`"),
        ("cluster_down", "fleet", ["-l", "one"], "outside the group `clusters`"),
        ("cluster_status", "clusters", ["-l", "one", "-e", "bringup_hosts=two"], "none within `--limit one`"),
        ("cluster_plan", "clusters", [], "is 1 for one; 2 for two"),
        ("cluster_export", "fleet", [], "outside the group `clusters`"),
    ],
)
def test_a_run_for_the_wrong_hosts_starts_no_task(cluster, name, tmp_path, playbook, group, flags, words):
    own = {"bringup_connection": {"host": cluster.server}}
    hosts = {"one": {**own, "bringup_serial": 1}, "two": {**own, "bringup_serial": 2}}
    inventory = fleet(tmp_path, hosts, group, **own_config_map(name))

    play = cluster.playbook(f"bringup.operators.{playbook}", tmp_path, *inventory, *flags)

    assert (play.code != 0, play.tasks) == (True, [])
    assert words in " ".join(play.output.split())


def test_cluster_lock_fails_with_the_cause_when_a_host_does(tmp_path):
    write_yaml(tmp_path / "cluster.yml", {"bringup_lock_path": "a.lock.yml", "bringup_operator": ["greeter"]})
    play = runner.run_playbook("bringup.operators.cluster_lock", tmp_path, "-e", "@cluster.yml")
    assert play.code == 2
    play.failure().failed_with("InvalidOptions", "bringup_operators")
    assert not (tmp_path / "a.lock.yml").exists()
