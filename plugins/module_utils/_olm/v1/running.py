"""What runs of an operator on OLM v1 now, for a stack's report."""

from __future__ import annotations

from ..._base.objects import Object
from ..._core.context import Context
from ..._core.rules.status import all_ready
from ..._core.tasks import Installed
from .rules import extension as fields
from .rules.install_status import deployment_statuses


def observe(extension: Object | None, failure_grace: float, ctx: Context) -> Installed:
    installed = fields.installed_bundle(extension)
    if extension is None or installed is None:
        return Installed(exists=False)
    with ctx.snapshot() as snapshot:
        is_healthy = all_ready(deployment_statuses(extension, snapshot, failure_grace))
    return Installed(installed.version, True, is_healthy)
