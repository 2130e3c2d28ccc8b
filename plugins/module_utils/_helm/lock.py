"""A chart's entry in the lock file. A local chart has none, since version control holds it."""

from __future__ import annotations

from dataclasses import replace

from .._base import versions
from .._base.errors import BringupError, Reason
from .._base.lock import CHARTS, Lock, Locked, Proposal, Relocking, Request, digest_of, public_address, query_checksum
from .._base.masking import HIDDEN
from .._core.context import Context
from .chart.fetching import chart_of, has_versions, is_local, shown_origin
from .chart.files import Chart
from .options import HelmOptions, Lookups
from .stored.release import Release


def _request(options: HelmOptions) -> Request:
    hidden = [each.rstrip("/") for each in options.vault_values_in_address]
    repo, name = (public_address(each, hidden) for each in shown_origin(options))
    release = options.name if HIDDEN in name else ""  # What is left of two charts' addresses may be the same.
    query = query_checksum(options.chart, hidden) + query_checksum(options.repo, hidden)
    return Request.of(CHARTS, name, repo=repo, version=options.version, release=release, query=query)


def locked_chart(options: HelmOptions, lock: Lock) -> HelmOptions:
    if is_local(options):
        return options
    entry = lock.require(_request(options))
    return replace(options, version=entry.version if has_versions(options) else options.version, locked=entry)


def propose_chart(options: HelmOptions, relocking: Relocking, ctx: Context) -> list[Proposal]:
    if is_local(options):
        return []
    request = _request(options)
    if not relocking.is_updated and (old := relocking.old.get(request)):
        return [Proposal(old)]
    running = None if relocking.is_updated else _running_chart(options, ctx)
    chart = running or chart_of(ctx, options)
    return [Proposal(Locked(request, chart.version, digest_of(chart.archive)), is_running=running is not None)]


def _running_chart(options: HelmOptions, ctx: Context) -> Chart | None:
    """The chart in the version that runs, if the repository has it and `version` allows it."""
    if versions.is_exact(options.version) or not has_versions(options):
        return None
    deployed = Release(ctx, options).history.deployed
    if deployed is None:
        return None
    ranges = (f"{each}, ={deployed.version}".lstrip(", ") for each in options.version.split("||"))
    try:
        return chart_of(ctx, replace(options, version=" || ".join(ranges), lookups=Lookups()))
    except BringupError as error:
        if error.reason not in (Reason.VERSION_NOT_FOUND, Reason.CHART_NOT_FOUND):
            raise
        return None
