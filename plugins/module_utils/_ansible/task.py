"""Runs a flow as an Ansible task: options to a spec, a connection, the flow, and its outcome to a result."""

from __future__ import annotations

import contextlib
import dataclasses
import os
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from .._flows.context import Context, connected, require_cluster
from .._flows.progress import Progress
from .._flows.specs import Common
from .._kube.connection import Connection
from .._manifests import parcel
from .._manifests.dumper import dump
from .._manifests.loader import load_documents
from .._rules.changes import Outcome
from .._rules.errors import invalid
from .._rules.objects import Object
from .._rules.redaction import Secrets, without_userinfo
from .boundary import Module, finish
from .inputs import Inputs
from .options import CONNECTION, TASK, Options

S = TypeVar("S", bound=Common)


def run_task(options: Options, to_spec: Callable[[Object, Inputs], S], flow: Callable[[S, Context], None]) -> None:
    module = Module({**TASK, **options})
    delivered = parcel.Parcel.unpack(module.params[parcel.OPTION])
    outcome, secrets = Outcome(), Secrets()
    progress = Progress(lambda line: _relay(delivered.progress_file, line))

    def work() -> None:
        spec = to_spec(module.params, Inputs(delivered, secrets, outcome))
        connection = _connection(module.params, delivered.launch_folder)
        with connected(
            connection, progress, outcome, secrets, seconds=spec.wait_timeout, check_mode=module.check_mode
        ) as ctx:
            outcome.facts["server"] = ctx.cluster.transport.server
            if module.params["expect_cluster_uid"]:
                require_cluster(ctx, module.params["expect_cluster_uid"])
            flow(spec, ctx)

    def result() -> Object:
        for warning in outcome.warnings:
            module.warn(without_userinfo(warning))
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
    return lambda spec, ctx: run(check(spec, ctx), ctx)


def _connection(params: Object, launch_folder: str) -> Connection:
    connection = Connection(**{name: params[name] for name in CONNECTION}, launch_folder=launch_folder)
    return dataclasses.replace(connection, kubeconfig=_kubeconfig(params["kubeconfig"]))


def _kubeconfig(given: Any) -> list[str] | Object | None:
    if isinstance(given, str) and ("\n" in given.strip() or given.lstrip().startswith("{")):
        given = next((document.value for document in load_documents(given.encode(), "the inline kubeconfig")), None)
        if not isinstance(given, dict):
            raise invalid("`kubeconfig` holds several lines, but they are no kubeconfig.")
    if isinstance(given, str):
        return [path for path in given.strip().split(os.pathsep) if path]
    if (
        given is None
        or isinstance(given, dict)
        or (isinstance(given, list) and all(isinstance(path, str) for path in given))
    ):
        return given
    raise invalid("`kubeconfig` must be a path, a list of paths, or the kubeconfig itself.")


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
