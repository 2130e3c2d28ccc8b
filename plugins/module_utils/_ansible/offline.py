"""What the playbooks can find out about items without a cluster."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from .._base import kinds
from .._base.errors import BringupError, Lack, Problems, Reason, as_error, combined, located
from .._base.objects import Object
from .._base.options import argument_spec, from_params
from .._base.redaction import Secrets
from .._base.shared import Shared
from .._core.context import Context
from .._core.criteria import with_patches
from .._core.outcome import Outcome
from .._core.progress import Progress
from .._core.results import Result
from .._core.tasks import OfflineObjects
from .._deploy.options import DeployOptions
from .._helm.chart.fetching import is_local
from .._helm.chart.offline import render_offline
from .._helm.options import HelmOptions
from .._kube.connection import Connection
from .._manifests import sources
from .._manifests.payload import Payload
from .._manifests.sources import Source
from .._stack.options import StackEntry, StackOptions
from .._stack.stack import Stack
from .connecting import connected
from .ending import learn_params
from .inputs import TaskInputs
from .registry import ITEM_KINDS
from .validation import validated

OLM_KINDS = (kinds.CATALOG, kinds.CLUSTER_CATALOG, kinds.CLUSTER_EXTENSION, kinds.OPERATOR_GROUP, kinds.SUBSCRIPTION)
# Helm is always given a kubeconfig, so that it cannot fall back on the user's. Nothing connects to this one.
NO_CLUSTER = Connection(host="https://127.0.0.1:1", api_key="no-cluster-token")
DOWNLOAD_SECONDS = 600
# The options that a chart's error is most likely about. Any other error is about the chart's server, or about Helm.
CHART_MISTAKES = {
    Reason.CHART_NOT_FOUND: "chart",
    Reason.INVALID_CHART: "chart",
    Reason.INVALID_MANIFEST: "chart",
    Reason.INPUT_TOO_LARGE: "chart",
    Reason.INVALID_OPTIONS: "chart",
    Reason.VERSION_NOT_FOUND: "version",
    Reason.LOCK_MISMATCH: "chart",
    Reason.INVALID_VALUES: "values",
    Reason.TEMPLATE_ERROR: "values",
}


@dataclass(frozen=True)
class Occasion:
    """Why and where the check is made."""

    is_before_run: bool  # Then it must refuse only what the run itself would refuse.
    is_module_here: bool  # Otherwise another host has the module's own files, programs and network.
    shared: Shared
    show: Callable[[str], None]  # Gets each line of progress.


@dataclass
class Checked:
    problems: Problems = field(default_factory=Problems)
    objects: dict[str, list[Object]] = field(default_factory=dict)  # By item. Their secrets are not hidden yet.
    not_checked: list[tuple[str, str]] = field(default_factory=list)  # An item's name, and a sentence.
    warnings: list[str] = field(default_factory=list)


def check_stack(given: Object, packed: Payload, secrets: Secrets, occasion: Occasion) -> Checked:
    """`given` are operator_stack's own options, and `packed` has the files that they refer to."""
    stack, outcome, checked = Stack(ITEM_KINDS), Outcome(Result()), Checked()
    learn_params(secrets, given)
    deadline = time.monotonic() + DOWNLOAD_SECONDS
    inputs = _OfflineInputs(packed, secrets, outcome, download_deadline=deadline, occasion=occasion)
    options = stack.parse(validated(given, argument_spec(StackOptions), stack.name), inputs)
    options = replace(options, parsed=[_excused(entry, occasion, checked) for entry in options.parsed])
    with _without_cluster(outcome, secrets, options.timeout, occasion.show) as ctx:
        checked.problems = stack.check_offline(options, ctx)
        chosen = [entry for entry in options.parsed if not entry.is_left_out]
        results = ctx.each(lambda entry: _objects(entry, ctx, occasion), chosen, options.parallelism)
    for entry, result in zip(chosen, results):
        if isinstance(result, BringupError):
            checked.problems.add(result, item=entry.name)
        else:
            checked.objects[entry.name] = list(result.objects)
            checked.not_checked += [(entry.name, sentence) for sentence in result.not_checked]
    checked.warnings = outcome.warnings
    return checked


def _excused(entry: StackEntry, occasion: Occasion, checked: Checked) -> StackEntry:
    """Without the errors that say only what this check lacks. A run needs the keys, but a pull request has none."""
    excuses = (Lack.HOST,) if occasion.is_before_run else (Lack.HOST, Lack.KEY)
    problems = entry.error.problems if entry.error else ()
    checked.not_checked += [(entry.name, problem.message) for problem in problems if problem.lack in excuses]
    return entry._replace(error=combined([problem for problem in problems if problem.lack not in excuses]))


def _objects(entry: StackEntry, ctx: Context, occasion: Occasion) -> OfflineObjects | BringupError:
    if not entry.kind or not entry.options or entry.options.state == "absent":
        return OfflineObjects()
    options = entry.options
    is_downloaded = isinstance(options, HelmOptions) and not is_local(options)
    if is_downloaded and occasion.is_before_run and not occasion.is_module_here:
        return OfflineObjects(not_checked=["The chart, which another host downloads."])
    try:
        return entry.kind.offline_objects(options, ctx.child(entry.name, options.timeout, ctx.outcome), occasion.shared)
    except Exception as caught:
        error = as_error(caught)
    option = CHART_MISTAKES.get(error.reason)
    if occasion.is_before_run and not option:  # A release that stays as it is needs neither.
        return OfflineObjects(not_checked=[error.message])
    for problem in error.problems:
        if isinstance(options, HelmOptions) and option and problem.path != ("patches",):
            problem.path = (option,)
    return located(error, "items", entry.name, entry.kind.name)


@dataclass(frozen=True)
class _OfflineInputs(TaskInputs):
    occasion: Occasion = Occasion(False, True, Shared(), print)

    def chart(self, entry: str) -> list[Source]:
        self._require_here(entry)
        return super().chart(entry)

    def _from_src(self, entry: Any) -> list[Source]:
        if isinstance(entry, str) and entry.strip() and (self.occasion.is_before_run or not sources.URL.match(entry)):
            self._require_here(entry)
        return super()._from_src(entry)

    def _download(self, url: str) -> Source:
        download = super()._download
        return self.occasion.shared.once(("download", url), lambda: download(url))

    def _require_here(self, entry: str) -> None:
        if not self.occasion.is_module_here and not self.payload.contains(entry):
            message = "Its files, which are read on the host where the module runs."
            raise BringupError(Reason.SOURCE_UNREADABLE, message, lack=Lack.HOST)


@contextmanager
def _without_cluster(
    outcome: Outcome, secrets: Secrets, seconds: float, show: Callable[[str], None] = lambda _line: None
) -> Iterator[Context]:
    with connected(replace(NO_CLUSTER, env=os.environ), Progress(show, secrets), outcome, secrets, seconds) as ctx:
        yield ctx


def objects_of(
    options_class: type[DeployOptions | HelmOptions], given: Object, packed: Payload, secrets: Secrets
) -> list[Object]:
    """With the item's own `patches`. `packed` has the files that `given` refers to."""
    outcome = Outcome(Result())
    params = validated(given, argument_spec(options_class), "the item")
    options = from_params(options_class, params)
    if options.state != "present":
        return []
    options = options.loaded(TaskInputs(Payload.unpack(packed.pack()), secrets, outcome))
    if isinstance(options, DeployOptions):
        return [with_patches(manifest.obj, options.patches, options.namespace) for manifest in options.manifests]
    with _without_cluster(outcome, secrets, options.timeout) as ctx:
        rendered = render_offline(ctx, options, Shared(), OLM_KINDS)
    if rendered.not_checked and not rendered.objects:
        raise BringupError(Reason.TEMPLATE_ERROR, f"Not checked: {rendered.not_checked[0]}")
    return list(rendered.objects)
