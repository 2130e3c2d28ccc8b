"""olm_operator, for any `state`."""

from __future__ import annotations

from ..context import Context
from ..specs import OperatorSpec
from . import install, remove
from .preflight import Guess, Install
from .remove import Removal


def check(spec: OperatorSpec, ctx: Context) -> Install | Guess | Removal:
    return remove.check(spec, ctx) if spec.state == "absent" else install.check(spec, ctx)


def run(job: Install | Guess | Removal, ctx: Context) -> None:
    if isinstance(job, Removal):
        remove.run(job, ctx)
    else:
        install.run(job, ctx)
