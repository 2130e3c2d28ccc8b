"""Gives mirror_list its way to the registries, and to the host's cluster if there is one."""

from __future__ import annotations

import functools
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager

from ..module_utils._ansible.arguments import common_names, common_spec
from ..module_utils._ansible.connecting import connected, connection_from, require_cluster
from ..module_utils._ansible.inputs import TaskInputs
from ..module_utils._ansible.validation import validated
from ..module_utils._base.errors import BringupError, Reason
from ..module_utils._base.objects import Object
from ..module_utils._base.redaction import Secrets
from ..module_utils._core.outcome import Outcome
from ..module_utils._core.progress import Progress
from ..module_utils._core.registry_options import RegistryOptions
from ..module_utils._core.results import Result
from ..module_utils._images.images import Images, Session
from ..module_utils._kube.deadline import Deadline
from ..module_utils._manifests.payload import Payload
from ..module_utils._olm.mirror.catalog_images import CatalogImages, served_catalogs
from ..module_utils._olm.options import OperatorOptions

SECONDS = 1800  # mirror_list has no `wait_timeout`, and may download several catalogs.


@contextmanager
def catalog_images(
    registry: RegistryOptions,
    connection: Callable[[], Object] | None,
    operators: Sequence[OperatorOptions],
    packed: Payload,
    env: Mapping[str, str],
    progress: Progress,
    secrets: Secrets,
) -> Iterator[CatalogImages]:
    """`connection` gives the connection options. Without it, or if it leads to no cluster, none is used."""
    outcome, ctx, served = Outcome(Result()), None, {}
    with ExitStack() as stack:
        given: Object | None = None
        try:
            if connection:
                given = connection()
                own = {key: given[key] for key in given.keys() & common_names()}  # The others are the stack's.
                params = validated(own, common_spec(env), "bringup_connection")
                options = connection_from(params, env, packed)
                ctx = stack.enter_context(connected(options, progress, outcome, secrets, SECONDS))
                if params["expect_cluster_uid"]:
                    require_cluster(ctx.cluster, params["expect_cluster_uid"])
                served = served_catalogs(operators, ctx)
        except BringupError as error:
            if error.reason in (Reason.WRONG_CLUSTER, Reason.INTERRUPTED):
                raise
            ctx = None
            if given != {} or error.reason is not Reason.INVALID_KUBECONFIG:
                outcome.warn(f"The cluster's catalogs and pull secret were not read. {error.message}")
        registry = TaskInputs(packed, secrets, outcome).registry(registry)
        session = Session(registry, env, secrets, outcome.warn, follows_mirror_sets=False)
        deadline = Deadline(SECONDS, time.monotonic(), threading.Event(), functools.partial(progress.say, ""))
        found = CatalogImages(Images(session, deadline, ctx.cluster if ctx else None), ctx, served)
        yield found
        found.warnings += outcome.warnings
