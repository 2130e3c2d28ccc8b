"""From a task's connection options to a connected Context."""

from __future__ import annotations

import functools
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from .._base.errors import BringupError, Reason, invalid
from .._base.objects import Object
from .._base.options import from_params
from .._base.redaction import Secrets
from .._core.context import Context
from .._core.outcome import Outcome
from .._core.progress import Progress
from .._kube.cluster import Cluster
from .._kube.connection import Connection, is_kubeconfig_text, resolve, split_paths
from .._kube.deadline import Deadline
from .._kube.discovery import Discovery
from .._kube.http_connection import HttpConnection
from .._kube.transport import Transport
from .._manifests.loader import load_documents, require_yaml
from .._manifests.payload import Payload
from .hooks import HOOKS


def connection_from(params: Object, env: Mapping[str, str], payload: Payload) -> Connection:
    given = from_params(Connection, params)
    if given.connect_timeout < 0:
        raise invalid("`connect_timeout` must not be negative.")
    decrypted: dict[str, bytes] = {}

    def path_of(value: str) -> str:
        """The action plugin passes a Vault file in the payload."""
        if not payload.contains(value):
            return value
        (source,) = payload.take(value)
        decrypted[source.name] = source.data
        return source.name

    kubeconfig = _kubeconfig(given.kubeconfig)
    return replace(
        given,
        kubeconfig=list(map(path_of, kubeconfig)) if isinstance(kubeconfig, list) else kubeconfig,
        ca_cert=path_of(given.ca_cert),
        client_cert=path_of(given.client_cert),
        client_key=path_of(given.client_key),
        env=env,
        decrypted=decrypted,
        launch_folder=payload.launch_folder,
    )


@contextmanager
def connected(
    options: Connection, progress: Progress, outcome: Outcome, secrets: Secrets, seconds: float
) -> Iterator[Context]:
    """The context of a whole task. Leaving it stops every thread and watch."""
    require_yaml()
    http_connection = HttpConnection(options, resolve(options, _first_document), secrets)
    transport = Transport(http_connection, secrets, outcome.warn, options.connect_timeout)
    deadline = Deadline(seconds, time.monotonic(), threading.Event(), functools.partial(progress.say, ""))
    cluster = Cluster(transport, Discovery(transport), deadline, secrets)
    ctx = Context(cluster, progress, outcome, secrets, HOOKS, options.env)
    threading.Thread(target=progress.beat_until, args=[deadline.cancel], daemon=True).start()
    try:
        yield ctx
    finally:
        deadline.cancel.set()
        ctx.watches.close()


def require_cluster(cluster: Cluster, expected_uid: str) -> None:
    if (actual := cluster.uid()) != expected_uid.strip().lower():
        raise BringupError(
            Reason.WRONG_CLUSTER,
            f"{cluster.transport.server} is the cluster {actual} (the UID of its namespace kube-system), but "
            f"`expect_cluster_uid` is {expected_uid}. Check the kubeconfig and the context.",
        )


def _kubeconfig(given: Any) -> list[str] | Object | None:
    if isinstance(given, str) and is_kubeconfig_text(given):
        given = _first_document(given.encode(), "the inline kubeconfig")
        if not isinstance(given, dict):
            raise invalid("`kubeconfig` holds several lines, but they are no kubeconfig.")
    if isinstance(given, str):
        return split_paths(given.strip())
    if isinstance(given, list) and all(isinstance(path, str) for path in given):
        return given
    if given is None or isinstance(given, dict):
        return given
    raise invalid("`kubeconfig` must be a path, a list of paths, or the kubeconfig itself.")


def _first_document(data: bytes, name: str) -> Any:
    return next((document.value for document in load_documents(data, name)), None)
