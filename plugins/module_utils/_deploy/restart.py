"""operator_deploy with `state: restarted`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from .._base.errors import BringupError, Problems, Reason
from .._base.kinds import DEPLOYMENT
from .._base.objects import Object, Ref, dig, merged, name_of, nested
from .._base.text import which_are
from .._core.applying.object_sets import place_all
from .._core.clock import timestamp
from .._core.context import Context
from .._core.edit import edit
from .._core.rules.workloads import how_to_resume
from .._core.waiting.ready import await_ready
from .options import DeployOptions
from .rules.deployments import deployments_of

RESTARTED_AT = ("spec", "template", "metadata", "annotations", "kubectl.kubernetes.io/restartedAt")


@dataclass(frozen=True)
class Restart:
    spec: DeployOptions
    refs: Sequence[Ref]


def check(spec: DeployOptions, ctx: Context) -> Restart:
    with ctx.view() as view:
        refs = deployments_of(spec, view)
    refs = refs or [Ref.of(obj) for obj in place_all(ctx, spec.manifests, spec.namespace) if DEPLOYMENT.matches(obj)]
    if not refs:
        message = (
            f"No Deployment of {spec.name} is on record in namespace {spec.namespace}. "
            "Deploy it first, or name them in `deployments`."
        )
        ctx.mode.missing(ctx, BringupError(Reason.NOT_FOUND, message))
    return Restart(spec, refs)


def run(job: Restart, ctx: Context) -> None:
    """One Deployment's trouble keeps no other from being restarted."""
    now = timestamp("milliseconds")
    restarted: list[Object] = []

    def stamped(live: Object) -> Object:
        ref = Ref.of(live)
        if dig(live, "spec", "paused") and dig(live, "spec", "replicas"):
            raise BringupError(Reason.ROLLOUT_FAILED, f"{ref} is paused, so it would not restart. {how_to_resume(ref)}")
        return dict(merged(live, nested(RESTARTED_AT, now)))

    def restart(ref: Ref) -> None:
        live = edit(ctx, ref, stamped)
        if live:
            restarted.append(live)
            return
        with ctx.view() as view:
            others = which_are("Deployment", map(name_of, view.find(DEPLOYMENT, ref.namespace)))
        message = f"{ref} does not exist, so it cannot be restarted. That namespace's {others}."
        ctx.mode.missing(ctx, BringupError(Reason.NOT_FOUND, message))

    problems = Problems()
    with problems.catch():
        ctx.each(restart, job.refs)
    if job.spec.wait:
        with problems.catch():
            await_ready(ctx, restarted, job.spec.readiness, see_all_out=True)
    problems.raise_any()
