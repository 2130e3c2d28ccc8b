"""The collection as users get it: built, installed elsewhere, and run on the oldest and the newest that we support."""

import copy
import getpass
import json
import os
import pwd
import shutil
import tarfile

import pytest
import yaml
from bindep.depends import Depends

from sandbox import tools
from sandbox.home import free_ports, listening
from scripts.matrix import MATRIX
from tests.support import charts, runner
from tests.support.charts import HELM_4, write_chart
from tests.support.objects import config_map, crd, secret, workload
from tests.support.runner import BIN, ROOT, call, task, write_yaml

pytestmark = pytest.mark.xdist_group("packaging")

MITOGEN = "mitogen==0.3.54"
LINTERS = ("galaxy-importer==0.4.44", "antsibull-docs==2.28.0")


def build(folder):
    call(BIN / "ansible-galaxy", "collection", "build", "--output-path", folder)
    return next(folder.glob("*.tar.gz"))


@pytest.fixture(scope="module")
def tarball(tmp_path_factory):
    return build(tmp_path_factory.mktemp("build"))


def install(source, folder):
    call(
        BIN / "ansible-galaxy",
        "collection",
        "install",
        source,
        "-p",
        folder,
        cwd=folder.parent,
        ANSIBLE_COLLECTIONS_PATH=folder,
    )
    return folder


@pytest.fixture(scope="module")
def installed(tarball):
    return install(tarball, tarball.parent / "collections")


def smoke(shop, collections, folder, programs=BIN, flags=(), **env):
    """cluster_up with a file, a template, a pin, a chart and a report; then once more, to no effect."""
    cluster, name = shop.cluster, shop.name
    shop.offer()
    write_yaml(folder / "crds" / "widget.yml", crd(f"{name}.example.com"))
    write_yaml(folder / "app.yml.j2", workload("app", "example.com/app:{{ tag }}"), secret("s", a="b"))
    write_chart(folder / "chart")
    variables = {
        "tag": "1.10",
        "bringup_crds": ["crds"],
        "bringup_operators": [shop.options(version="1.0.0")],
        "bringup_charts": [{"name": "chart", "namespace": f"{name}-chart", "chart": "chart", "binary_path": HELM_4}],
        "bringup_items": [
            {"name": "app", "operator_deploy": {"name": "app", "namespace": name + "-app", "src": "app.yml.j2"}}
        ],
        "bringup_report_path": "report.html",
    }
    words = ["bringup.operators.cluster_up", folder, "-e", json.dumps(variables), "--diff", *flags]
    first, second = (
        cluster.playbook(*words, env={"ANSIBLE_COLLECTIONS_PATH": collections, **env}, programs=programs).ok()
        for _ in range(2)
    )
    assert (first.changed, second.changed) == (True, False)
    assert "DEPRECATION" not in first.output
    assert shop.running() == {shop.csv("1.0.0"): "Succeeded"}
    assert "example.com/app:1.10" in str(cluster.get("deployment", "app", name + "-app"))
    assert cluster.names("secrets", f"{name}-chart", "-l", "owner=helm,status=deployed") != []
    assert shop.package in (folder / "report.html").read_text()
    return first


def test_the_tarball_holds_only_the_collection(tarball):
    with tarfile.open(tarball) as archive:
        names = archive.getnames()
    assert {name.split("/")[0] for name in names} == {
        *("COPYING", "FILES.json", "MANIFEST.json", "README.md"),
        *("bindep.txt", "requirements.txt", "execution-environment.yml"),
        *("changelogs", "docs", "examples", "meta", "playbooks", "plugins", "roles", "schemas"),
    }
    assert [name for name in names if "__pycache__" in name or "ansible_collections" in name] == []


@pytest.mark.parametrize("stack", MATRIX)
def test_the_tarball_runs_on_the_supported_versions(installed, shop, tmp_path, stack):
    programs = MATRIX[stack].install()
    credential = {
        "apiVersion": "client.authentication.k8s.io/v1",
        "kind": "ExecCredential",
        "status": {"token": shop.cluster.token},
    }
    user = {
        "exec": {
            "apiVersion": credential["apiVersion"],
            "command": "echo",
            "args": [json.dumps(credential)],
            "provideClusterInfo": True,
        }
    }
    kubeconfig = write_yaml(
        tmp_path / "kubeconfig", {**shop.cluster.config, "users": [{"name": "sandbox", "user": user}]}
    )
    assert (
        "Subscription"
        in smoke(shop, installed, tmp_path, programs, KUBECONFIG=kubeconfig).output.partition("changed: [")[0]
    )

    misnamed = copy.deepcopy(shop.cluster.config)
    misnamed["clusters"][0]["cluster"]["tls-server-name"] = "other.example.com"
    (tmp_path / "models.py").write_text("import dataclasses\n@dataclasses.dataclass\nclass Spec:\n    size: int\n")
    scaffolds = [
        task("crd_scaffold", group="a.example.com", kind="App", dest="out", **more)
        for more in ({}, {"schema_from": "models.py:Spec"})
    ]
    # An auth provider is what the `kubernetes` package is needed for.
    provider = {"auth-provider": {"name": "gcp", "config": {"access-token": shop.cluster.token}}}
    with_provider = {**shop.cluster.config, "users": [{"name": "sandbox", "user": provider}]}
    looks = [task("olm_operator_info", name="none", kubeconfig=each) for each in (with_provider, misnamed)]
    playbook = runner.write_playbook(tmp_path, [*scaffolds, *looks])
    play = runner.run_playbook(playbook, tmp_path, env={"ANSIBLE_COLLECTIONS_PATH": installed}, programs=programs)
    assert play.results[2].ok().server == shop.cluster.server
    play.results[3].failed_with("CertificateError", "other.example.com")
    assert "size:" in (tmp_path / "out" / "a_v1alpha1_app_crd.yaml").read_text()


def deploy_with_files(cluster, name, folder):
    """A task whose `src` and Vault kubeconfig only the action plugin can read, and the flag for the password."""
    write_yaml(folder / "files" / "app.yml", config_map("c"))
    (folder / "password").write_text("password")
    flag = f"--vault-password-file={folder / 'password'}"
    call(BIN / "ansible-vault", "encrypt", flag, write_yaml(folder / "files" / "kubeconfig", cluster.config))
    return task("operator_deploy", name=name, namespace=name, src="app.yml", kubeconfig="kubeconfig"), flag


@pytest.mark.parametrize("stack", MATRIX)
@pytest.mark.slow
def test_async_works_on_the_supported_versions(cluster, name, tmp_path, stack):
    programs = MATRIX[stack].install()
    deploy, flag = deploy_with_files(cluster, name, tmp_path)
    playbook = runner.write_playbook(tmp_path, [{**deploy, "async": 300, "poll": 1}])
    env = {"ANSIBLE_ASYNC_DIR": tmp_path / "jobs"}
    result = runner.run_playbook(playbook, tmp_path, flag, env=env, programs=programs).ok().results[-1]
    assert result.ansible_job_id
    assert ("created", "ConfigMap", "c") in result.done


def under_mitogen(tasks, folder, *flags):
    (strategies,) = tools.pip_install([MITOGEN]).parent.glob("lib/*/site-packages/ansible_mitogen/plugins/strategy")
    env = {"ANSIBLE_STRATEGY_PLUGINS": strategies, "ANSIBLE_STRATEGY": "mitogen_linear"}
    return runner.run_playbook(runner.write_playbook(folder, tasks), folder, *flags, env=env)


def test_it_runs_under_mitogen(cluster, name, tmp_path):
    deploy, flag = deploy_with_files(cluster, name, tmp_path)
    play = under_mitogen([deploy, deploy], tmp_path, flag, "-vvv").ok()
    assert [result.changed for result in play.results] == [True, False]
    assert f"ConfigMap {name}/c created." in play.output.partition("changed: [")[0], "progress was not shown live"
    assert cluster.token not in play.output
    assert "ESTABLISH LOCAL CONNECTION" not in play.output, "Ansible's own connection ran the tasks"


def test_async_under_mitogen_is_refused_and_does_not_hang(tmp_path):
    play = under_mitogen([{**task("olm_operator_info", kubeconfig="none"), "async": 20, "poll": 1}], tmp_path)
    play.results[0].failed_with("InvalidOptions", "Mitogen", "strategy: linear")


@pytest.mark.slow
def test_it_installs_from_a_git_url(shop, tmp_path):
    repository = tmp_path / "repository"
    for name in call("git", "ls-files", "--cached", "--others", "--exclude-standard").splitlines():
        if os.path.lexists(ROOT / name):
            (repository / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(ROOT / name, repository / name, follow_symlinks=False)
    for words in (
        ["init"],
        ["add", "."],
        ["-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "-m", "Test"],
    ):
        call("git", *words, cwd=repository)
    assert smoke(shop, install(f"git+file://{repository}", tmp_path / "collections"), tmp_path).changed


@pytest.fixture
def bastion(cluster, tmp_path):
    """An inventory with a host that is reached over SSH, and a PATH that has ssh."""
    if os.geteuid() == 0 and not ("sshd" in {user.pw_name for user in pwd.getpwall()} and os.path.isdir("/var/empty")):
        pytest.skip("as root, sshd needs the user sshd and the folder /var/empty; .ci/run makes them")
    openssh, (port,), home = tools.conda_install(["openssh=10.5p1"]), free_ports(1), cluster.home
    for key in ("host", "user"):
        call(openssh / "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / key)
    remote = {key: value for key, value in runner.environment().items() if key.endswith(("_PROXY", "_IMAGE_CACHE"))}
    remote.update({f"HELM_{part}_HOME": tmp_path / "remote" / part for part in ("CACHE", "CONFIG", "DATA")})
    settings = {
        "ListenAddress": f"127.0.0.1:{port}",
        "HostKey": tmp_path / "host",
        "AuthorizedKeysFile": tmp_path / "user.pub",
        "StrictModes": "no",
        "PidFile": "none",
        "PasswordAuthentication": "no",
        "Subsystem": "sftp internal-sftp",
        "SetEnv": " ".join(f"{key}={value}" for key, value in remote.items()),
    }
    (tmp_path / "sshd_config").write_text("".join(f"{key} {value}\n" for key, value in settings.items()))
    (tmp_path / "known_hosts").write_text(f"[127.0.0.1]:{port} {(tmp_path / 'host.pub').read_text()}")
    host = {
        "ansible_host": "127.0.0.1",
        "ansible_port": port,
        "ansible_user": getpass.getuser(),
        "ansible_ssh_private_key_file": tmp_path / "user",
        "ansible_ssh_args": f"-F /dev/null -o UserKnownHostsFile={tmp_path / 'known_hosts'}",
        "ansible_python_interpreter": BIN / "python",
        "ansible_remote_tmp": tmp_path / "remote",
        "bringup_connection": {"kubeconfig": cluster.kubeconfig},
    }
    inventory = write_yaml(tmp_path / "inventory.yml", {"clusters": {"hosts": {"bastion": host}}})
    home.start("sshd", [openssh / "sshd", "-D", "-e", "-f", tmp_path / "sshd_config"])
    try:
        home.await_ready("sshd", lambda: listening(port))
        yield inventory, f"{openssh}{os.pathsep}{runner.environment()['PATH']}"
    finally:
        home.stop("sshd")


def test_it_runs_over_ssh_with_src_on_the_controller(installed, shop, bastion, tmp_path):
    inventory, path = bastion
    assert "is running" in smoke(shop, installed, tmp_path, flags=["-i", inventory], PATH=path).stack("bastion").said
    assert "Accepted publickey" in (shop.cluster.home.path / "logs" / "sshd.log").read_text()


@pytest.mark.soak
def test_charts_kustomizations_a_catalog_image_and_a_lock_file_work_over_ssh(installed, shop, bastion, group, tmp_path):
    (inventory, path), cluster, name = bastion, shop.cluster, shop.name
    folder, calls, helm = tmp_path / "controller", tmp_path / "calls.log", tmp_path / "helm"
    helm.write_text(f'#!/bin/sh\necho "${{SSH_CONNECTION:+remote}} $*" >>{calls}\nexec {HELM_4} "$@"\n')
    helm.chmod(0o755)
    files = {"templates/login.yaml": charts.GENERATED_SECRET, "crds/cart.yaml": charts.crd(group, "Cart", "item")}
    write_chart(folder / "chart", files)
    write_yaml(folder / "values.yml.j2", {"greeting": "from {{ inventory_hostname }}"})
    (folder / "password").write_text("password")
    vault = f"--vault-password-file={folder / 'password'}"
    call(BIN / "ansible-vault", "encrypt", vault, write_yaml(folder / "login.yml", {"password": "planted-passw0rd"}))
    for root in (folder, tmp_path / "there"):
        write_yaml(root / "base" / "app.yml", workload("app", envFrom=[{"configMapRef": {"name": "made"}}]))
        write_yaml(root / "base" / "kustomization.yaml", {"resources": ["app.yml"]})
        made = {"name": "made", "literals": [f"built={root.name}"]}
        overlay = {"resources": ["../base"], "namePrefix": f"{root.name}-", "configMapGenerator": [made]}
        write_yaml(root / "overlay" / "kustomization.yaml", overlay)
    publisher, published = charts.Releases(cluster, name, tmp_path), tmp_path / "published"
    publisher.package(published, "1.0.0")
    publisher.helm("repo", "index", published)

    def run(playbook, *flags):
        words = [f"bringup.operators.{playbook}", folder, "-i", inventory, "-e", "@cluster.yml", vault, *flags]
        play = cluster.playbook(*words, env={"ANSIBLE_COLLECTIONS_PATH": installed, "PATH": path}).ok()
        assert [each for each in ("planted-passw0rd", charts.PASSWORD) if each in play.output] == []
        return play

    with charts.repository(published, cluster.home.pki) as server:
        login = {"repo_username": charts.USERNAME, "repo_password": charts.PASSWORD, "repo_ca_cert": cluster.ca}
        releases = {
            "sent": {"chart": "chart", "values_files": ["values.yml.j2", "login.yml"]},
            "fetched": {"chart": "shop", "repo": server.url, "version": "^1", **login},
        }
        variables = {
            "bringup_lock_path": "platform.lock.yml",
            "bringup_registry": shop.registry,
            "bringup_catalogs": [{"name": name, "image": shop.image()}],
            "bringup_operators": [shop.options()],
            "bringup_charts": [
                {"name": key, "namespace": f"{name}-{key}", "binary_path": helm, **more}
                for key, more in releases.items()
            ],
            "bringup_items": [
                {"name": "app", "operator_deploy": {"name": "app", "namespace": f"{name}-app", "src": "overlay"}}
            ],
        }
        write_yaml(folder / "cluster.yml", variables)
        run("cluster_lock")
        locked = yaml.safe_load((folder / "platform.lock.yml").read_text())
        assert [entry["digest"][:7] for entry in locked["operators"] + locked["charts"]] == ["sha256:"] * 2
        publisher.package(published, "1.1.0")
        publisher.helm("repo", "index", published)

        assert run("cluster_up", "--diff", "-vvv").changed
        with cluster.no_writes():
            assert not run("cluster_up").changed
        assert shop.running() == {shop.csv("1.0.0"): "Succeeded"}
        assert "shop-1.0.0" in publisher.helm("list", "--namespace", f"{name}-fetched")
        assert cluster.get("configmap", "settings", f"{name}-sent")["data"] == {"greeting": "from bastion"}
        assert cluster.get("secret", "login", f"{name}-sent")["data"] == {"password": "cGxhbnRlZC1wYXNzdzByZA=="}
        assert cluster.names("deployments", f"{name}-app") == ["controller-app"]
        # The two hosts share their disk, so Helm must be shown not to have read the controller's files.
        lines = calls.read_text().splitlines()
        assert lines == [line for line in lines if line.startswith("remote ") and str(folder) not in line] != []

        there = task(
            "operator_deploy",
            name="there",
            namespace=f"{name}-there",
            src=tmp_path / "there" / "overlay",
            remote_src=True,
            kubeconfig=cluster.kubeconfig,
        )
        tasks = [
            {**there, "environment": {"PATH": tmp_path}, "ignore_errors": True},
            {**there, "environment": {"PATH": path}},
        ]
        env = {"ANSIBLE_COLLECTIONS_PATH": installed, "PATH": path}
        without, with_program = cluster.play(folder, tasks, "-i", inventory, env=env, hosts="bastion").results
        without.failed_with("MissingProgram", "kustomize")
        assert ("created", "Deployment", "there-app") in with_program.ok().done

        run("cluster_down")
    assert (shop.running(), cluster.names("deployments", f"{name}-app")) == ({}, [])
    assert cluster.names("secrets", f"{name}-sent", "-l", "owner=helm") == []


@pytest.mark.slow
def test_galaxy_importer_and_antsibull_docs_accept_it(tarball, installed, tmp_path):
    programs = tools.pip_install(LINTERS)
    env = {"PATH": f"{programs}{os.pathsep}{os.environ['PATH']}", "ANSIBLE_COLLECTIONS_PATH": installed}
    call(
        programs / "antsibull-docs",
        "lint-collection-docs",
        "--plugin-docs",
        installed / "ansible_collections/bringup/operators",
        cwd=tmp_path,
        **env,
    )
    (tmp_path / "importer.cfg").write_text("[galaxy-importer]\nOFFLINE_ANSIBLE_LINT = True\n")
    output = call(
        programs / "python",
        "-m",
        "galaxy_importer.main",
        tarball,
        cwd=tmp_path,
        GALAXY_IMPORTER_CONFIG=tmp_path / "importer.cfg",
        **env,
    )
    assert "Importer processing completed successfully" in output
    assert [line for line in output.splitlines() if line.startswith(("ERROR", "WARNING"))] == []


def test_ansible_builder_accepts_the_execution_environment(tarball, tmp_path):
    shutil.copytree(tarball.parent, tmp_path / "dist", ignore=shutil.ignore_patterns("collections"))
    for file in ("execution-environment.yml", "bindep.txt"):
        shutil.copy(ROOT / file, tmp_path)
    call(BIN / "ansible-builder", "create", cwd=tmp_path)
    assert (tmp_path / "context" / "_build" / "collection" / tarball.name).exists()
    assert (tmp_path / "context" / "_build" / "bindep.txt").read_text() == (ROOT / "bindep.txt").read_text()


def test_an_image_gets_the_programs_that_its_distribution_has_and_ours_gets_all(installed):
    found = call(BIN / "ansible-builder", "introspect", installed)
    declared = Depends("".join(f"{line}\n" for line in yaml.safe_load(found[found.index("---") :])["system"]))

    def packages(*profiles):
        return {rule[0] for rule in declared.active_rules(profiles)}

    fedora = ("default", "platform:rpm", "platform:fedora")
    assert packages("default", "platform:rpm", "platform:rhel") == {"git-core"}, "it would break builds on UBI"
    assert packages(*fedora) == {"helm", "kustomize", "git-core"}
    assert packages("upstream", "platform:dpkg") == {"helm", "kustomize", "git", "sops"}
    definition = yaml.safe_load((ROOT / "execution-environment.yml").read_text())
    assert definition["images"]["base_image"]["name"].startswith("fedora:")
    for program in packages(*fedora, "upstream") - packages(*fedora):
        assert f"/{program}-" in str(definition["additional_build_steps"])


def test_the_workflow_passes_actionlint():
    assert (
        call(tools.conda_install(["actionlint=1.7.12"]) / "actionlint", *(ROOT / ".github" / "workflows").glob("*.yml"))
        == ""
    )
