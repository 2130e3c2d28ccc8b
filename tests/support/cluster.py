"""A sandbox as tests see it. They look through kubectl, so that the code under test is not its own witness."""

import contextlib
import fcntl
import json
import subprocess
import time

import yaml

from sandbox import catalogs, samples
from sandbox import cluster as lifecycle
from sandbox.api import Api
from sandbox.audit import Audit, writes
from sandbox.home import Home

from . import runner
from .objects import obj


def eventually(look, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := look()):
        assert time.monotonic() < deadline, f"still not so after {seconds} s"
        time.sleep(0.2)
    return found


class Cluster:
    def __init__(self, folder):
        """A sandbox that runs already."""
        self.home = Home(folder)
        self.api = Api(self.home)
        self.server = self.home.settings["server"]
        self.ca = self.home.pki / "ca.crt"
        self.config = yaml.safe_load(self.home.kubeconfig.read_text())
        self.uid, self.token = self._claim_token()
        self.config["users"][0]["user"]["token"] = self.token
        self.kubeconfig = runner.write_yaml(self.home.path / f"kubeconfig-{self.uid}", self.config)
        self.env = {"KUBECONFIG": self.kubeconfig}

    def _claim_token(self):
        """One that no other process uses, so that the audit log tells our requests from theirs."""
        for uid, token in enumerate(self.home.settings["admin_tokens"]):
            self._claim = (self.home.path / f"token-{uid}.lock").open("w")
            with contextlib.suppress(BlockingIOError):
                fcntl.flock(self._claim, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return str(uid), token
        raise AssertionError("more test processes than the sandbox has tokens")

    @classmethod
    def up(cls, folder, **options):
        lifecycle.up(Home(folder), **options)
        return cls(folder)

    def down(self):
        lifecycle.down(self.home)

    def start(self, module, check=False, diff=False, env=None, **args):
        return runner.Process(module, args, runner.environment(**{**self.env, **(env or {})}), check, diff)

    def run(self, module, env=None, **args):
        return runner.run_module(module, env={**self.env, **(env or {})}, **args)

    def play(self, folder, tasks, *flags, env=None, **play):
        return self.playbook(runner.write_playbook(folder, tasks, **play), folder, *flags, env=env)

    def playbook(self, playbook, folder, *flags, env=None, **more):
        return runner.run_playbook(playbook, folder, *flags, env={**self.env, **(env or {})}, **more)

    def kubectl(self, *words, given=None, check=True):
        command = [self.home.path / "bin" / "kubectl", "--kubeconfig", self.home.system_kubeconfig]
        command += ["--cache-dir", self.home.path / "kubectl-cache", *map(str, words)]
        done = subprocess.run(command, input=given and json.dumps(given), capture_output=True, text=True, check=False)
        assert not (check and done.returncode), done.stderr
        return done.stdout

    def get(self, kind, name, namespace="default"):
        flags = ["--ignore-not-found", "--show-managed-fields", "-o", "json"]
        return json.loads(self.kubectl("get", kind, name, "-n", namespace, *flags) or "null")

    def all(self, kind, namespace=None, *flags):
        return json.loads(
            self.kubectl("get", kind, *(["-n", namespace] if namespace else ["-A"]), "-o", "json", *flags)
        )["items"]

    def names(self, kind, namespace=None, *flags):
        return sorted(found["metadata"]["name"] for found in self.all(kind, namespace, *flags))

    def apply(self, *objects, manager="kubectl", namespace=None):
        flags = [
            "--server-side",
            "--force-conflicts",
            "--field-manager",
            manager,
            *(["-n", namespace] if namespace else []),
        ]
        for each in objects:
            self.kubectl("apply", *flags, "-f", "-", given=each)
            if each["kind"] == "CustomResourceDefinition":
                self.await_served(each)

    def await_served(self, crd):
        spec = crd["spec"]
        for version in spec["versions"]:
            eventually(
                lambda v=version: (
                    f'"{spec["names"]["plural"]}"'
                    in self.kubectl("get", "--raw", f"/apis/{spec['group']}/{v['name']}", check=False)
                )
            )

    def patch(self, kind, name, patch, namespace="default", *flags):
        self.kubectl("patch", kind, name, "-n", namespace, "--type=merge", "-p", json.dumps(patch), *flags)

    def set_status(self, kind, name, status, namespace="default"):
        self.patch(kind, name, {"status": status}, namespace, "--subresource=status")

    def delete(self, kind, name, namespace="default"):
        self.kubectl("delete", kind, name, "-n", namespace)

    def namespace(self, name):
        self.apply(obj("v1", "Namespace", name))
        return name

    def csvs(self, namespace):
        """The phase of each CSV that is no copy."""
        found = self.all("csv", namespace, "-l", "!olm.copiedFrom")
        return {csv["metadata"]["name"]: csv.get("status", {}).get("phase") for csv in found}

    def publish(self, name, descriptions, folder):
        samples.generate(descriptions, folder / name)
        catalogs.publish(self.home, name, folder / name)

    def account(self, name, namespace, rules, cluster_rules=()):
        """The token of a service account with just these permissions."""
        subjects = [{"kind": "ServiceAccount", "name": name, "namespace": namespace}]
        self.apply(obj("v1", "ServiceAccount", name, namespace))
        for kind, where, granted in (("Role", namespace, rules), ("ClusterRole", None, cluster_rules)):
            role = {"apiGroup": "rbac.authorization.k8s.io", "kind": kind, "name": name}
            self.apply(
                obj("rbac.authorization.k8s.io/v1", kind, name, where, rules=list(granted)),
                obj("rbac.authorization.k8s.io/v1", f"{kind}Binding", name, where, roleRef=role, subjects=subjects),
            )
        return {
            "host": self.server,
            "ca_cert": self.ca,
            "api_key": self.kubectl("create", "token", name, "-n", namespace).strip(),
        }

    @contextlib.contextmanager
    def requests(self):
        """Afterwards, the list holds this process's requests, from the API server's audit log."""
        audit, seen = Audit(self.home), []
        yield seen
        time.sleep(0.1)
        seen += [request for request in audit.requests() if request["user"]["uid"] == self.uid]

    @contextlib.contextmanager
    def no_writes(self):
        with self.requests() as seen:
            yield
        assert seen, "the audit log shows no request at all"
        assert [f"{e['verb']} {e['requestURI']}" for e in writes(seen)] == []
