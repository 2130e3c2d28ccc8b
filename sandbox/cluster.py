"""Start and stop a whole sandbox."""

from __future__ import annotations

import shutil
import sys

from . import control_plane, lifecycle_manager, node, operator_controller, registry, tools
from .api import Api
from .errors import SandboxError
from .home import Home

# What `up` writes, and so all that it may clear away from an earlier sandbox.
FOLDERS = ("bin", "catalogs", "etcd", "logs", "olm-v1", "pki", "pods", "registry", "run")
FILES = ("audit.log",)


def up(
    home: Home,
    *,
    olm: bool = True,
    olm_v1: bool = False,
    pod_delay: float = 0,
    kubernetes: str = tools.KUBERNETES_VERSION,
) -> None:
    if home.running():
        raise SandboxError(f"A sandbox already runs in {home.path}. Stop it with `sandbox down --dir {home.path}`.")
    _clear(home)
    if olm_v1:
        tools.olm_v1()
    try:
        control_plane.start(home, kubernetes)
        registry.start(home)
        home.start("node", [sys.executable, "-m", "sandbox.node", home.path, pod_delay])
        if olm:
            lifecycle_manager.start(home)
        if olm_v1:
            operator_controller.start(home)
        control_plane.await_controllers(home)
        api = Api(home)
        home.await_ready("node", lambda: api.get(f"/api/v1/nodes/{node.NAME}")["status"].get("addresses"))
    except BaseException:
        down(home)
        raise


def down(home: Home) -> None:
    for name in home.running():
        home.stop(name)


def _clear(home: Home) -> None:
    if (home.path / "sandbox.json").exists():
        for name in FOLDERS:
            shutil.rmtree(home.path / name, ignore_errors=True)
        for name in FILES:
            (home.path / name).unlink(missing_ok=True)
    elif taken := [name for name in (*FOLDERS, *FILES, "kubeconfig") if (home.path / name).exists()]:
        raise SandboxError(f"{home.path} is no sandbox, and its {taken[0]} would be overwritten. Choose another --dir.")
    home.path.mkdir(parents=True, exist_ok=True, mode=0o700)
