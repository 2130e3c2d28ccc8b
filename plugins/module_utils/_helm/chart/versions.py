"""The versions that a chart's repository or registry has."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from ..._base import versions
from ..._base.constraints import satisfies
from ..._base.errors import BringupError, Reason
from ..._base.objects import dig
from ..._base.text import listing, nearest
from ..._core.available import Available, NewerVersions, newer_than
from ..._core.context import Context
from ..._core.registry_options import RegistryOptions
from ..._manifests.loader import load_documents
from ..options import HelmOptions
from .fetching import ADDED_REPOSITORY, _shown, index_of, is_local


class Published(NamedTuple):
    """One version of a chart."""

    version: str
    kubernetes: str = ""  # Its `kubeVersion`.
    deprecated: bool = False


def newer_versions(ctx: Context, options: HelmOptions, registry: RegistryOptions, running: str) -> NewerVersions:
    """Newer than what runs, or else than what a run would install. A folder, an archive or its URL has none."""
    source, name = _place(options)
    if not source:
        return NewerVersions()
    published = _in_index(ctx, options, source, name)
    current = running or _to_install(published, options.version)
    cluster = ctx.cached(newer_versions, ctx.cluster.version)
    is_deprecated = any(each.deprecated for each in published if _is_same(each.version, current))
    notices = [f"Version {current} of the chart {name} is deprecated."] if is_deprecated else []
    latest = max(published, key=lambda each: versions.sort_key(each.version))
    if latest.deprecated:  # That is how Helm marks a whole chart.
        notices = [f"The chart {name} is deprecated."]
    offered = (
        Available(each.version, None, satisfies(cluster, each.kubernetes), each.deprecated or latest.deprecated)
        for each in published
        if versions.sort_key(each.version).is_release or "-" in versions.without_build(current)
    )
    return NewerVersions(newer_than(current, dict.fromkeys(offered)), (), notices, source)


def _place(options: HelmOptions) -> tuple[str, str]:
    """The repository without its credentials, and the chart's name there. Empty for a chart that is one file."""
    if options.repo:
        return _shown(options.repo), options.chart
    if options.local_chart and not is_local(options):
        if not ADDED_REPOSITORY.fullmatch(options.local_chart[0].name):
            raise BringupError(Reason.CHART_NOT_FOUND, options.local_chart[0].value)
        alias, _slash, name = options.local_chart[0].name.partition("/")
        return alias, name
    return "", ""


def _to_install(published: Sequence[Published], wanted: str) -> str:
    if versions.is_exact(wanted):
        return wanted
    allowed = [each.version for each in published if satisfies(each.version, wanted or "*")]
    return max(allowed, key=versions.sort_key, default="")


def _is_same(first: str, second: str) -> bool:
    return versions.sort_key(first) == versions.sort_key(second)


def _in_index(ctx: Context, options: HelmOptions, source: str, name: str) -> list[Published]:
    """Items that share a repository share one download."""
    key = (index_of, options.repo or source, options.repo_username, options.repo_password, options.repo_ca)
    with ctx.deadline.holding(ctx.cache.setdefault((threading.Lock, key), threading.Lock()), source):
        charts = ctx.cached(key, lambda: _charts_in(index_of(ctx, options), source))
    if not charts.get(name):
        near = "".join(f" The nearest names are {listing(names)}." for names in [nearest(name, charts)] if names)
        raise BringupError(Reason.CHART_NOT_FOUND, f'The repository {source} has no chart "{name}".{near}')
    return charts[name]


def _charts_in(index: bytes, source: str) -> dict[str, list[Published]]:
    documents = load_documents(index, f"The index of {source}", last_key_wins=True)
    entries = dig(documents[0].value, "entries") if documents else None
    charts = entries.items() if isinstance(entries, dict) else ()
    return {str(name): _published(listed) for name, listed in charts if isinstance(listed, list)}


def _published(entries: Iterable[Any]) -> list[Published]:
    """Like Helm, it passes over an entry whose version is none."""
    return [
        Published(each["version"], str(each.get("kubeVersion") or ""), each.get("deprecated") is True)
        for each in entries
        if isinstance(dig(each, "version"), str) and versions.sort_key(each["version"]).numbers
    ]
