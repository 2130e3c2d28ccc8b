"""Runs the integration tests that are marked `matrix` on the oldest and the newest versions that we support."""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from sandbox import cluster, tools
from sandbox.errors import SandboxError
from sandbox.home import REPOSITORY, Home


class Versions(NamedTuple):
    python: str
    packages: Sequence[str]
    kubernetes: str
    olm_v1: bool = False

    def install(self) -> Path:
        """The folder with this Python and its ansible-playbook."""
        return tools.pip_install(self.packages, str(tools.conda_install([f"python={self.python}"]) / "python3"))

    def __str__(self) -> str:
        packages = ", ".join(package.replace("==", " ") for package in self.packages)
        olm = "OLM v0 and v1" if self.olm_v1 else "OLM v0"
        return f"Kubernetes {self.kubernetes}, {olm}, Python {self.python} ({packages})"


# The tests of charts run with Helm 3 and with Helm 4 on each. Kubernetes 1.34.3 is the newest that conda-forge has.
MATRIX = {
    "oldest": Versions(
        "3.9", ("ansible-core==2.15.13", "kubernetes==29.0.0", "urllib3==1.26.20", "PyYAML==5.4.1"), "1.25.3"
    ),
    "newest": Versions("3.15", ("ansible-core==2.22.0", "kubernetes==37.0.3"), "1.34.3", olm_v1=True),
}


def passes(versions: Versions, pytest_flags: Sequence[str]) -> bool:
    programs = versions.install()
    with tempfile.TemporaryDirectory() as folder:
        home = Home(Path(folder))
        cluster.up(home, kubernetes=versions.kubernetes, olm_v1=versions.olm_v1)
        try:
            chosen = "matrix" if versions.olm_v1 else "matrix and not matrix(olm_v1=True)"
            command = [sys.executable, "-m", "pytest", "tests/integration", "-m", chosen, *pytest_flags]
            env = {**os.environ, "SANDBOX": folder, "TEST_ANSIBLE_BIN": str(programs)}
            # google-auth complains of Python 3.9, and the tests allow a module no output besides its result.
            env["PYTHONWARNINGS"] = "ignore:You are using a Python version:FutureWarning"
            return subprocess.run(command, cwd=REPOSITORY, env=env, check=False).returncode == 0
        finally:
            cluster.down(home)


def main() -> None:
    parser = argparse.ArgumentParser(prog="matrix", description=__doc__, epilog="Other options go to pytest.")
    parser.add_argument("--only", choices=MATRIX)
    args, pytest_flags = parser.parse_known_args()
    chosen = [MATRIX[args.only]] if args.only else MATRIX.values()
    results = {str(versions): passes(versions, pytest_flags) for versions in chosen}
    for title, has_passed in results.items():
        print(f"{'passed' if has_passed else 'FAILED'}: {title}")
    sys.exit(0 if all(results.values()) else 1)


if __name__ == "__main__":
    try:
        main()
    except SandboxError as error:
        sys.exit(str(error))
