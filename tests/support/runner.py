"""Runs the collection: through ansible-playbook as a user does, or one module in this process, which is quicker."""

import functools
import importlib
import json
import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import yaml

from plugins.module_utils._ansible.execute import execute

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(sys.executable).parent
# The Python and the Ansible that run the collection. `make matrix` names others than those that run the tests.
ANSIBLE_BIN = Path(os.environ.get("TEST_ANSIBLE_BIN") or BIN)
COLLECTIONS = ROOT / "playbooks" / "collections"
LONGEST = 420


@functools.cache
def _refusing_socket():
    """It holds a port and never listens."""
    held = socket.socket()
    held.bind(("127.0.0.1", 0))
    return held


@functools.cache
def _image_cache():
    """It starts empty, and goes when the process ends."""
    return tempfile.TemporaryDirectory(prefix="bringup-images-")


def environment(**more):
    """Catalogs name registries that a plan would connect to, so all but loopback goes to a proxy that refuses."""
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("K8S_AUTH_", "KUBE", "ANSIBLE_")) and not name.upper().endswith("_PROXY")
    }
    return {
        **inherited,
        **dict.fromkeys(("HTTPS_PROXY", "HTTP_PROXY"), "http://{}:{}".format(*_refusing_socket().getsockname())),
        "NO_PROXY": "127.0.0.1,localhost",
        "BRINGUP_IMAGE_CACHE": _image_cache().name,
        "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}",
        "ANSIBLE_COLLECTIONS_PATH": str(COLLECTIONS),
        "ANSIBLE_CONFIG": str(ROOT / "tests" / "support" / "ansible.cfg"),
        "PYTHONPATH": str(ROOT / "tests" / "support" / "site"),
        "TEST_BYTECODE_CACHE": str(ROOT / ".pytest_cache" / "bytecode"),
        **{key: str(value) for key, value in more.items()},
    }


def run(command, cwd, env, seconds=LONGEST):
    """The finished process, with all that it printed in `stdout`."""
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.run(list(map(str, command)), cwd=cwd, env=env, text=True, timeout=seconds, check=False, **streams)


def call(*command, cwd=ROOT, **env):
    """The output of a command that must succeed."""
    done = run(command, cwd, environment(**env), seconds=None)
    assert done.returncode == 0, done.stdout
    return done.stdout


class Result(dict):
    """A module's result, whose keys read as attributes."""

    __getattr__ = dict.__getitem__

    @property
    def warned(self):
        return "\n".join(w if isinstance(w, str) else w["event"]["msg"] for w in self.get("warnings", []))

    @property
    def said(self):
        return "\n".join(line["msg"] for line in self["timeline"])

    @property
    def done(self):
        return {(change["action"], change["kind"], change["name"]) for change in self["changes"]}

    @property
    def kept(self):
        """Why each leftover stays, by its name."""
        return {entry["name"]: entry["why"] for entry in self["leftovers"]}

    def item(self, name):
        return Result(self["item_results"][name])

    def row(self, name):
        return Result(next(row for row in self["report"] if row["name"] == name))

    def ok(self):
        assert not self.get("failed"), explain(self)
        return self

    def failed_with(self, reason, *words):
        assert (self.get("failed"), self.get("reason")) == (True, reason), explain(self)
        for word in words:
            assert word in self["msg"], explain(self)
        return self


def explain(result):
    lines = "".join(
        f"\n  {line['elapsed']:6} {line.get('item', '')} {line['msg']}" for line in result.get("timeline", [])
    )
    return f"{result.get('reason')}: {result.get('msg')}{lines}"


class Process:
    """A module that runs in a process of its own. `root` is the folder of the release that it comes from."""

    def __init__(self, module, args, env, check=False, diff=False, root=ROOT):
        wrapped = {"ANSIBLE_MODULE_ARGS": {**args, "_ansible_check_mode": check, "_ansible_diff": diff}}
        self._output = tempfile.TemporaryFile()  # noqa: SIM115
        with tempfile.TemporaryFile() as given:
            given.write(json.dumps(wrapped, default=str).encode())
            given.seek(0)
            command = [ANSIBLE_BIN / "python", "-m", f"plugins.modules.{module}"]
            streams = {"stdin": given, "stdout": self._output, "stderr": self._output}
            self.process = subprocess.Popen(command, cwd=root, env={**env, "PYTHONPATH": str(root)}, **streams)

    def result(self):
        try:
            self.process.wait(LONGEST)
        finally:
            self.process.kill()
        with self._output:
            self._output.seek(0)
            output = self._output.read().decode()
        assert output.lstrip().startswith("{"), output
        return Result(json.loads(output))


class Thread:
    """A module that runs in the background, in this process."""

    def __init__(self, module, env, args):
        self._lines, self._results = [], []

        def work():
            self._results.append(run_module(module, env=env, progress=self._lines.append, **args))

        self._thread = threading.Thread(target=work, daemon=True)
        self._thread.start()

    def await_progress(self, words):
        """Returns once the module has shown a line with these words."""
        deadline = time.monotonic() + LONGEST
        while True:
            is_running = self._thread.is_alive() and time.monotonic() < deadline
            if any(words in line for line in self._lines):
                return
            assert is_running, f"no line has {words!r}: {self._lines}"
            self._thread.join(0.1)

    def result(self):
        self._thread.join(LONGEST)
        assert self._results, f"no result after: {self._lines}"
        return self._results[0]


def run_module(module, check=False, diff=False, env=None, progress=None, **args):
    """In this process, as far as the module allows. An environment variable for OpenSSL needs a new one."""
    task = getattr(importlib.import_module(f"plugins.modules.{module}"), "TASK", None)
    variables = environment(**(env or {}))
    if task is None or (ANSIBLE_BIN != BIN and not progress) or "SSL_CERT_FILE" in (env or {}):
        return Process(module, args, variables, check, diff).result()
    params = json.loads(json.dumps(args, default=str))
    return Result(json.loads(json.dumps(execute(task, params, variables, progress, check_mode=check, diff=diff))))


class Play:
    """A finished ansible-playbook run."""

    def __init__(self, process, log):
        self.code, self.output = process.returncode, process.stdout
        self.tasks = [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []
        self.results = [Result(task["result"]) for task in self.tasks]

    def ok(self):
        assert self.code == 0, self.output
        return self

    @property
    def changed(self):
        return any(result.get("changed") for result in self.results)

    def stack(self, host="localhost"):
        """The playbooks fail a host in a later task than the stack's, so `reason` says whether the stack failed."""
        result = next(t["result"] for t in self.tasks if t["host"] == host and "report" in t["result"])
        return Result(result, failed=bool(result.get("reason")))

    def failure(self, host="localhost"):
        """The result with which the host failed in the end."""
        return [Result(t["result"]) for t in self.tasks if t["host"] == host and t["status"] == "failed"][-1]


def run_playbook(playbook, folder, *flags, env=None, programs=ANSIBLE_BIN):
    log = Path(folder) / "results.jsonl"
    log.unlink(missing_ok=True)
    command = [programs / "ansible-playbook", playbook, *flags]
    return Play(run(command, folder, environment(RESULTS_LOG=log, **(env or {}))), log)


def write_yaml(path, *documents):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(yaml.safe_dump_all(json.loads(json.dumps(documents, default=str)), sort_keys=False))
    return path


def write_playbook(folder, tasks, **play):
    return write_yaml(folder / "play.yml", [{"hosts": "localhost", "gather_facts": False, **play, "tasks": tasks}])


def task(module, **args):
    return {f"bringup.operators.{module}": args}
