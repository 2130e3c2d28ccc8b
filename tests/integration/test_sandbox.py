"""The sandbox's own commands."""

import subprocess
import sys

import psutil
import yaml

from sandbox import samples
from sandbox.home import Home
from tests.support.runner import ROOT, run_playbook


def sandbox(*words):
    return subprocess.run(
        [sys.executable, "-m", "sandbox", *map(str, words)], cwd=ROOT, capture_output=True, text=True, check=False
    )


def processes_of(folder):
    return [
        each
        for each in psutil.process_iter(["cwd", "status"])
        if each.info["cwd"] == str(folder) and each.info["status"] != "zombie"
    ]


def test_the_demo_runs_on_a_sandbox_that_stays_on_loopback_and_stops_whole(tmp_path):
    folder = tmp_path / "cluster"
    samples.generate(yaml.safe_load(samples.DESCRIPTIONS.read_text()), tmp_path / "bundles")
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    try:
        assert sandbox("up", "--dir", folder, "--pod-delay", 1).returncode == 0
        assert "already runs" in sandbox("up", "--dir", folder).stderr
        assert "holds no bundles" in sandbox("catalog", "samples", tmp_path / "none", "--dir", folder).stderr
        assert (
            "greeter, ledger, storefront" in sandbox("catalog", "samples", tmp_path / "bundles", "--dir", folder).stdout
        )
        addresses = {
            c.laddr.ip for each in processes_of(folder) for c in each.net_connections() if c.status == "LISTEN"
        }
        assert addresses == {"127.0.0.1"}

        def demo():
            return run_playbook(
                "bringup.operators.cluster_up",
                tmp_path,
                "-e",
                "@examples/demo/cluster.yml",
                env={"KUBECONFIG": Home(folder).kubeconfig},
            ).ok()

        assert {row["status"] for row in demo().stack().report} == {"changed"}
        assert sandbox("restart-api", "--dir", folder).returncode == 0
        assert not demo().changed
    finally:
        sandbox("down", "--dir", folder)
    assert processes_of(folder) == []


def test_a_folder_with_other_files_is_not_overwritten(tmp_path):
    (tmp_path / "kubeconfig").write_text("mine")
    assert "is no sandbox" in sandbox("up", "--dir", tmp_path).stderr
    assert (tmp_path / "kubeconfig").read_text() == "mine"
