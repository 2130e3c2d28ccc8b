"""operator_deploy, for any `state`."""

from __future__ import annotations

from .._core.context import Context
from .._core.options import DeploySpec
from . import absent, present, restart
from .absent import Removal
from .present import Rollout
from .restart import Restart


def check(spec: DeploySpec, ctx: Context) -> Rollout | Restart | Removal:
    if spec.state == "skipped":
        return Restart(spec, [])
    if spec.state == "absent":
        return absent.check(spec, ctx)
    return restart.check(spec, ctx) if spec.state == "restarted" else present.check(spec, ctx)


def run(job: Rollout | Restart | Removal, ctx: Context) -> None:
    if isinstance(job, Removal):
        absent.run(job, ctx)
    elif isinstance(job, Restart):
        restart.run(job, ctx)
    else:
        present.run(job, ctx)
