"""What a chart renders to where there is no cluster to ask."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from ..._base.errors import Reason, at
from ..._base.objects import Kind
from ..._base.shared import Shared
from ..._core.context import Context
from ..._core.tasks import OfflineObjects
from ..._manifests.charts import CHART_FILE
from ..options import HelmOptions
from ..running import messages
from ..running.program import helm_for
from ..secrets.secret_values import learn_secret_values
from . import capabilities
from .fetching import chart_of, is_local
from .files import Chart
from .manifests import Rendered
from .patching import patched
from .rendering import parsed
from .size import refuse_too_large
from .values import as_values_file

KUBERNETES_VERSION = re.compile(r"1\.(\d+)(\.\d+)?")
ASKS_THE_CLUSTER = "What the chart makes of the cluster's version, APIs and objects. It was rendered without them."


def render_offline(ctx: Context, options: HelmOptions, shared: Shared, served: Sequence[Kind] = ()) -> OfflineObjects:
    """As for an install. The chart is told of Kubernetes' own APIs and of `served`, and its `lookup` finds nothing."""
    learn_secret_values(ctx, options, ())
    with at("chart"):
        chart = _chart(ctx, options, shared)
    values = as_values_file({"values": options.values, "by_helm": options.values_by_helm})
    inputs = ("render", chart.digest, values, options.name, options.namespace, options.binary_path, served)
    rendered, not_checked = shared.once(inputs, lambda: _render(ctx, options, chart, served))
    with at("patches"):
        objects = [patched(options, obj) for obj in rendered.objects]
    return OfflineObjects([*(() if options.skip_crds else rendered.crds), *objects, *rendered.hooks], not_checked)


def _chart(ctx: Context, options: HelmOptions, shared: Shared) -> Chart:
    if is_local(options):
        return chart_of(ctx, options)
    name = options.local_chart[0].name if options.local_chart else options.chart
    place = (options.repo, name, options.version, options.locked, options.plain_http, options.repo_ca)
    account = (options.repo_username, options.repo_password, options.pass_credentials)
    return shared.once(("chart", place, account, options.binary_path), lambda: chart_of(ctx, options))


def _render(ctx: Context, options: HelmOptions, chart: Chart, served: Sequence[Kind]) -> tuple[Rendered, list[str]]:
    """Also returns what was not checked. A failure that the cluster's answers might have prevented is among that."""
    apis = [f"--api-versions={kind.api_version},{kind.api_version}/{kind.kind}" for kind in served]
    supported = str(chart.yaml(CHART_FILE).get("kubeVersion") or "")
    with helm_for(ctx, options) as helm:
        chosen = replace(helm, options=options.for_helm(helm.major)) if options.values_by_helm else helm
        command = ["template", *chosen.release_arguments(chart), "--include-crds", "--skip-tests", *apis]
        reply = helm.run(*command)
        for version in _versions_near(supported):
            if messages.OTHER_KUBERNETES in reply.stderr:
                reply = helm.run(*command, f"--kube-version={version}")
    templates = capabilities.templates_of(chart.unpacked)
    own_values = as_values_file(options.values).decode(errors="replace")
    if reply.is_ok:
        rendered = parsed(reply.stdout, chart)
        refuse_too_large(ctx, options, chart, rendered)
        asks = bool(supported) or capabilities.reads_cluster([own_values, *templates.values()])
        return rendered, [ASKS_THE_CLUSTER] if asks else []
    said = messages.cause(reply.stderr)
    error = messages.failure(f"render the chart {chart.name} {chart.version}", said, messages.OF_RENDERING)
    is_in_a_template = error.reason is Reason.TEMPLATE_ERROR and not messages.NOT_A_TEMPLATE.search(said)
    involved = [own_values, *capabilities.behind_failure(templates, said)]
    if messages.OTHER_KUBERNETES in said or (is_in_a_template and capabilities.reads_cluster(involved)):
        note = f"The chart {chart.name} {chart.version}, which asks the cluster and does not render without it: {said}"
        return Rendered((), (), ()), [note]
    raise error


def _versions_near(constraint: str) -> list[str]:
    """Where Helm's own default does not fit a chart's `kubeVersion`, one of these usually does."""
    bounds = KUBERNETES_VERSION.findall(constraint)
    return [f"1.{int(minor) + step}{patch or '.0'}" for step in (0, 1, -1) for minor, patch in bounds]
