"""olm_operator, for any `state`."""

from __future__ import annotations

from .._core.context import Context
from .._core.options import OperatorSpec
from .v0 import install, remove
from .v0.preflight import Guess, Install
from .v0.remove import Removal


def check(spec: OperatorSpec, ctx: Context) -> Install | Guess | Removal:
    return remove.check(spec, ctx) if spec.state == "absent" else install.check(spec, ctx)


def run(job: Install | Guess | Removal, ctx: Context) -> None:
    if isinstance(job, Removal):
        remove.run(job, ctx)
    else:
        install.run(job, ctx)
