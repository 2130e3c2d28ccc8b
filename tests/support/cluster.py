"""A sandbox as tests see it. They look with a client of their own, so that the code under test is not its witness."""

import contextlib
import fcntl
import json
import secrets
import subprocess
import time
import urllib.error

import yaml

from sandbox import catalogs, samples
from sandbox import cluster as lifecycle
from sandbox.api import Api
from sandbox.audit import Audit, writes
from sandbox.home import Home

from . import runner
from .objects import obj
from .resources import Resources

CRD_FINALIZER = "customresourcecleanup.apiextensions.k8s.io"


def eventually(look, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := look()):
        assert time.monotonic() < deadline, f"still not so after {seconds} s"
        time.sleep(0.2)
    return found


def stays(look, seconds):
    """Whether it holds all that time. Only for what must not happen, where there is no state to wait for."""
    deadline = time.monotonic() + seconds
    while look():
        if time.monotonic() >= deadline:
            return True
        time.sleep(0.2)
    return False


class Cluster:
    def __init__(self, folder):
        """A sandbox that runs already."""
        self.home = Home(folder)
        self.api = Api(self.home)
        self._resources = Resources(self.api)
        self.server = self.home.settings["server"]
        self.ca = self.home.pki / "ca.crt"
        self.config = yaml.safe_load(self.home.kubeconfig.read_text())
        self.uid, self.token = self._claim_token()
        self._own_api = Api(self.home, self.token)
        self.config["users"][0]["user"]["token"] = self.token
        self.kubeconfig = runner.write_yaml(self.home.path / f"kubeconfig-{self.uid}", self.config)
        self.env = {"KUBECONFIG": self.kubeconfig}

    def _claim_token(self):
        """One that no other process uses, so that the audit log tells our requests from theirs.

        The first is in the sandbox's own kubeconfig, which anyone may use.
        """
        for uid, token in enumerate(self.home.settings["admin_tokens"][1:], start=1):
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

    def start(self, module, env=None, **args):
        """Runs the module in the background."""
        return runner.Thread(module, {**self.env, **(env or {})}, args)

    def spawn(self, module, check=False, diff=False, env=None, **args):
        """Runs the module in a process of its own, for a test that sends it a signal."""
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
        done = subprocess.run(
            command,
            input=given and json.dumps(given),
            capture_output=True,
            text=True,
            check=False,
            timeout=runner.LONGEST,
        )
        assert not (check and done.returncode), done.stderr
        return done.stdout

    def get(self, kind, name, namespace="default"):
        return self._resources.get(kind, name, namespace)

    def all(self, kind, namespace=None, *flags):
        return self._resources.list(kind, namespace, flags)

    def names(self, kind, namespace=None, *flags):
        return sorted(found["metadata"]["name"] for found in self.all(kind, namespace, *flags))

    def apply(self, *objects, manager="kubectl", namespace=None):
        for each in objects:
            self._resources.apply(each, manager, namespace)
            if each["kind"] == "CustomResourceDefinition":
                self.await_served(each)

    def await_served(self, crd):
        spec = crd["spec"]
        for version in spec["versions"]:
            served = (f"{spec['group']}/{version['name']}", spec["names"]["plural"])
            eventually(lambda served=served: self._resources.is_served(*served))

    def patch(self, kind, name, patch, namespace="default", *flags):
        self._resources.patch(kind, name, patch, namespace, flags)

    def set_status(self, kind, name, status, namespace="default"):
        self.patch(kind, name, {"status": status}, namespace, "--subresource=status")

    def delete(self, kind, name, namespace="default"):
        """Returns once that very object is gone. kubectl can wait for ever if another soon takes its name."""
        for each in kind.split(","):
            uid = self.get(each, name, namespace)["metadata"]["uid"]
            self.discard(each, name, namespace)
            eventually(lambda each=each, uid=uid: self._uid(each, name, namespace) != uid)

    def _uid(self, kind, name, namespace):
        found = self.get(kind, name, namespace)
        return found and found["metadata"]["uid"]

    def namespace(self, name):
        self.apply(obj("v1", "Namespace", name))
        return name

    def csvs(self, namespace):
        """The phase of each CSV that is no copy."""
        found = self.all("csv", namespace, "-l", "!olm.copiedFrom")
        return {csv["metadata"]["name"]: csv.get("status", {}).get("phase") for csv in found}

    def publish(self, name, descriptions, folder, apis=("v0",), metadata=None, by_image=False):
        samples.generate(descriptions, folder / name)
        catalogs.publish(self.home, name, folder / name, apis=apis, metadata=metadata, by_image=by_image)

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

    def clean_up(self, word, *, wait):
        """Deletes the webhooks, CRDs and inventories that `word` names, since each slows down the tests that follow.

        Namespaces stay: an idle one costs nothing, and deleting one takes hundreds of requests.
        """

        def named(kind):
            return [each["name"] for each in self._resources.metadata(kind) if word in each["name"]]

        for kind in ("validatingwebhookconfigurations", "mutatingwebhookconfigurations"):
            for name in named(kind):
                self.discard(kind, name)
        for each in self._resources.metadata("configmaps"):
            if each["name"].startswith("bringup-inventory-") and word in each["name"] + each["namespace"]:
                self.discard("configmaps", each["name"], each["namespace"])
        # By UID: a plan that OLM is still running can create a CRD of the same name again.
        crds = [each for each in self._resources.metadata("crds") if word in each["name"]]
        deleted = {each["uid"] for each in crds if self._delete_crd(each["name"])}
        if wait and deleted:
            eventually(lambda: deleted.isdisjoint(each["uid"] for each in self._resources.metadata("crds")))

    def discard(self, kind, name, namespace=None):
        """Deletes the object if it is there, and does not wait."""
        try:
            self.api.send("DELETE", self._resources.path(kind, name, namespace), {"propagationPolicy": "Background"})
        except urllib.error.HTTPError as error:
            if error.code != 404:
                raise

    def _delete_crd(self, name):
        """One that cannot be emptied stays, or its deletion would keep one of the server's few workers busy."""
        path = self._resources.path("crds", name)
        try:
            spec = self.api.patch(path, {"spec": {"conversion": {"strategy": "None", "webhook": None}}})["spec"]
            version = next(each["name"] for each in spec["versions"] if each["served"])
            objects = self.api.get(f"/apis/{spec['group']}/{version}/{spec['names']['plural']}")["items"]
            if any(each["metadata"].get("finalizers") for each in objects):
                return False
            return not set(self.api.send("DELETE", path)["metadata"].get("finalizers", [])) - {CRD_FINALIZER}
        except (urllib.error.HTTPError, StopIteration):
            return False

    @contextlib.contextmanager
    def requests(self):
        """Afterwards, the list holds this process's requests, from the API server's audit log."""
        audit, seen = Audit(self.home), []
        yield seen
        # The server logs a request a moment after its answer. Once this one is there, so are those before it.
        marker = f"/version?marker={secrets.token_hex(8)}"
        self._own_api.get(marker)
        eventually(lambda: any(request["requestURI"] == marker for request in audit.requests()))
        seen += [request for request in self.own(audit.requests()) if request["requestURI"] != marker]

    def own(self, requests):
        return [request for request in requests if request["user"]["uid"] == self.uid]

    @contextlib.contextmanager
    def no_writes(self):
        with self.requests() as seen:
            yield
        assert seen, "the audit log shows no request at all"
        assert [f"{e['verb']} {e['requestURI']}" for e in writes(seen)] == []
