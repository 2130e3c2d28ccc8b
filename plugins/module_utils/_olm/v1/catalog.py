"""olm_catalog on OLM v1: applies or removes a ClusterCatalog, and waits until it serves."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass

from ..._base.errors import BringupError, Problems, Reason
from ..._base.findings import Code
from ..._base.kinds import CLUSTER_CATALOG, CLUSTER_EXTENSION
from ..._base.objects import Object, Ref, name_of
from ..._base.snapshot import ClusterSnapshot, Query
from ..._base.text import listing
from ..._core.applying.apply import commit, prepare
from ..._core.applying.steps import Step
from ..._core.check_mode import NotYetError, act_or_skip
from ..._core.context import Context
from ..._core.deleting.deletion import delete
from ..._core.readiness.status import Status, StatusHistory, failed
from ..._core.waiting.wait import wait
from ..options import CatalogOptions
from ..results import CatalogResult
from .catalogd import UnreadableCatalogError, read_catalog
from .diagnosis.catalog_status import catalog_status, is_serving
from .extension import catalog_of, package_of, pin_of
from .installing.capabilities import unsupported
from .installing.lookup import extensions, require_v1
from .objects.boxcutter import refuse_on_boxcutter, uses_boxcutter

V0_OPTIONS = ("address", "secrets", "pod_config")
MINUTES = {"ms": 1 / 60000, "s": 1 / 60, "m": 1, "h": 60}


@dataclass(frozen=True)
class CheckedClusterCatalog:
    options: CatalogOptions
    step: Step | None = None


def cluster_catalog(options: CatalogOptions) -> Object:
    image: Object = {"ref": options.image}
    if options.poll_interval:
        parts = re.findall(r"(?<![\d.])([\d.]+)(ms|s|m|h)", options.poll_interval)
        image["pollIntervalMinutes"] = max(1, math.ceil(sum(float(amount) * MINUTES[unit] for amount, unit in parts)))
    spec: Object = {"source": {"type": "Image", "image": image}}
    if options.priority is not None:
        spec["priority"] = options.priority
    return CLUSTER_CATALOG.ref(options.name).new(spec=spec)


def check(options: CatalogOptions, ctx: Context) -> CheckedClusterCatalog:
    if options.state == "absent":
        return CheckedClusterCatalog(options)
    problems = Problems()
    for option in (option for option in V0_OPTIONS if getattr(options, option)):
        problems.add(unsupported(f"Catalog {options.name} has the option `{option}`, which OLM v1 cannot apply."))
    problems.raise_any()
    try:
        require_v1(ctx)
    except NotYetError as error:
        ctx.warn_unverified(Code.PREREQUISITE, str(error))
    step = prepare(ctx, cluster_catalog(options), force_conflicts=options.force_conflicts)
    if step.changes and not options.allow_data_loss and ctx.cluster.resource(CLUSTER_EXTENSION) and uses_boxcutter(ctx):
        users = (each for each in ctx.cluster.each(Query(CLUSTER_EXTENSION)) if catalog_of(each) in ("", options.name))
        if unpinned := [name_of(each) for each in users if not pin_of(each)]:
            advice = "Pin them first, or set `allow_data_loss: true`."
            refuse_on_boxcutter(ctx, f"change catalog {options.name}, which may upgrade {listing(unpinned)}", advice)
    return CheckedClusterCatalog(options, step)


def run(checked: CheckedClusterCatalog, ctx: Context) -> None:
    options, ref, result = checked.options, CLUSTER_CATALOG.ref(checked.options.name), ctx.result(CatalogResult)
    result.namespace, result.packages = None, []
    if checked.step is None:
        _remove(options, ref, ctx)
        return
    commit(ctx, checked.step)
    if options.wait:
        written = checked.step.outcome
        act_or_skip(ctx, lambda: _await_packages(options, written, ctx), after=ref)


def _await_packages(options: CatalogOptions, written: Object, ctx: Context) -> None:
    ref, result = Ref.of(written), ctx.result(CatalogResult)

    def evaluate(snapshot: ClusterSnapshot, _history: StatusHistory) -> list[Status]:
        catalog = snapshot.get(ref)
        if catalog is None:
            return [failed(ref, Reason.NOT_FOUND, f"{ref} was deleted while we waited for it. Run the task again.", 3)]
        return [catalog_status(catalog, snapshot, options.failure_grace)]

    wait(ctx, evaluate)
    try:
        result.packages = sorted(read_catalog(ctx, ctx.cluster.get(ref) or written, []).names)
    except UnreadableCatalogError as error:
        ctx.outcome.add_unverified(Code.PACKAGE, f"The packages of {ref} could not be listed. {error.message}")
        return
    if not result.packages:
        raise BringupError(
            Reason.CATALOG_UNAVAILABLE, f"{ref} serves, but lists no package. Check that its image is not empty."
        )


def _remove(options: CatalogOptions, ref: Ref, ctx: Context) -> None:
    live = ctx.cluster.get(ref)
    if live is None:
        return
    if options.is_dropped and (needing := _extensions_served_by(live, ctx)):
        raise BringupError(Reason.STILL_NEEDED, f"{ref} is a source of {listing(needing, 3)}.")
    if users := [Ref.of(each) for each in extensions(ctx) if catalog_of(each) == ref.name]:
        ctx.outcome.warn(
            f"Without {ref}, OLM can neither upgrade nor repair {listing(users)}. The operators keep running."
        )
    delete(ctx, [live], await_gone=options.wait)


def _extensions_served_by(catalog: Object, ctx: Context) -> list[Ref]:
    """One that names no catalog may take its package from any that has it."""
    found = [each for each in extensions(ctx) if catalog_of(each) in ("", name_of(catalog))]
    offered = read_catalog(ctx, catalog, []).names if is_serving(catalog) and not all(map(catalog_of, found)) else ()
    return [Ref.of(each) for each in found if catalog_of(each) or package_of(each) in offered]
