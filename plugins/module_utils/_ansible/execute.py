"""Runs a flow as an Ansible task: options to a spec, a connection, the flow, and its outcome to a result."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, TypeVar

from .._base.changes import Outcome
from .._base.objects import Object
from .._base.redaction import Secrets
from .._core.applying.confirm import confirm
from .._core.context import Context
from .._core.options import Common
from .._core.progress import Progress
from .._kube.observed import ObservedCluster
from .._manifests import payload
from .._manifests.dumper import dump
from .connecting import connected, connection_from, require_cluster
from .inputs import Inputs
from .module import Module, finish
from .options import TASK, Options

S = TypeVar("S", bound=Common)

DOWNLOAD_SECONDS = 600
LEAST_DOWNLOAD_SECONDS = 5


def run_task(options: Options, to_spec: Callable[[Object, Inputs], S], flow: Callable[[S, Context], None]) -> None:
    module = Module({**TASK, **options})
    delivered = payload.Parcel.unpack(module.params[payload.OPTION])
    outcome, secrets = Outcome(), module.secrets
    progress = Progress(lambda line: _relay(delivered.progress_file, line), secrets)

    def work() -> None:
        deadline = progress.started + _download_seconds(module.params.get("wait_timeout"))
        spec = to_spec(module.params, Inputs(delivered, secrets, outcome, download_deadline=deadline))
        connection = connection_from(module.params, delivered.launch_folder)
        with connected(
            connection, progress, outcome, secrets, seconds=spec.wait_timeout, check_mode=module.check_mode
        ) as ctx:
            outcome.facts["server"] = ctx.cluster.transport.server
            if module.params["expect_cluster_uid"]:
                require_cluster(ctx.cluster, module.params["expect_cluster_uid"])
            flow(spec, replace(ctx, cluster=ObservedCluster.of(ctx.cluster, secrets)))

    def result() -> Object:
        for warning in outcome.warnings:
            module.warn(warning)
        return {
            "changed": bool(outcome.changes) and module.params.get("state") != "inspected",
            "changes": [change.as_result() for change in outcome.changes],
            "server": None,
            "elapsed": progress.elapsed,
            "timeline": list(progress.timeline),
            "unverified": outcome.unverified,
            **outcome.facts,
            **({"diff": list(_diffs(outcome, secrets))} if module._diff else {}),
        }

    finish(module, work, result)


def in_two_phases(
    check: Callable[[S, Context], Any], run: Callable[[Any, Context], None]
) -> Callable[[S, Context], None]:
    def flow(spec: S, ctx: Context) -> None:
        run(check(spec, ctx), ctx)
        confirm(ctx)

    return flow


def _download_seconds(wait_timeout: int | None) -> int:
    """A stack may have no `wait_timeout` of its own, and one of 0 means not to wait for the cluster."""
    return DOWNLOAD_SECONDS if wait_timeout is None else max(wait_timeout, LEAST_DOWNLOAD_SECONDS)


def _relay(path: str, line: str) -> None:
    """With `become` the file may be another user's. The line is in `timeline` in any case."""
    with contextlib.suppress(OSError):
        descriptor = os.open(path, os.O_WRONLY | os.O_APPEND)
        with open(descriptor, "w", encoding="utf-8", errors="replace") as file:
            file.write(f"{line}\n")


def _diffs(outcome: Outcome, secrets: Secrets) -> Iterator[Object]:
    for change in outcome.changes:
        before, after = (dump(obj) if obj else "" for obj in secrets.shown(change))
        if before != after:
            yield {"before_header": str(change.ref), "after_header": str(change.ref), "before": before, "after": after}
