"""The versions that a chart's repository or registry has."""

from __future__ import annotations

import json
import os
import threading
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from ..._base import versions
from ..._base.constraints import satisfies
from ..._base.errors import BringupError, Reason
from ..._base.findings import Code
from ..._base.objects import dig
from ..._base.text import listing, nearest
from ..._core.available import Available, NewerVersions, newer_than
from ..._core.context import Context
from ..._core.registry_options import RegistryOptions
from ..._images import references
from ..._images.images import Images, Session
from ..._images.logins import read_small
from ..._manifests.loader import load_documents
from ..options import HelmOptions
from ..running.program import helm_for
from .fetching import ADDED_REPOSITORY, credentials_for, index_of, is_local, shown_address

OCI = "oci://"
MAX_DESCRIBED = 10  # In a registry, each version costs two requests, and Docker Hub counts them.


class Published(NamedTuple):
    """One version of a chart."""

    version: str
    kubernetes: str | None = None  # Its `kubeVersion`. None if its Chart.yaml was not read.
    deprecated: bool = False

    @classmethod
    def of(cls, version: str, metadata: Any) -> Published:
        return cls(version, str(dig(metadata, "kubeVersion") or ""), dig(metadata, "deprecated") is True)


def newer_versions(ctx: Context, options: HelmOptions, registry: RegistryOptions, running: str) -> NewerVersions:
    """Newer than what runs, or else than what a run would install. A folder, an archive or its URL has none."""
    if (options.repo or options.chart).startswith(OCI):
        source = _Registry(ctx, options, registry)
        listed = source.versions()
        current = running or _to_install(listed, options.version or source.tag)
        return _newer(ctx, source.described(listed, current), current, *source.place)
    repository, name = _place(options)
    if not repository:
        return NewerVersions()
    listed = _in_index(ctx, options, repository, name)
    return _newer(ctx, listed, running or _to_install(listed, options.version), repository, name)


def _newer(ctx: Context, listed: Sequence[Published], current: str, source: str, name: str) -> NewerVersions:
    # Helm takes a chart as deprecated if its latest version is.
    is_given_up = max(listed, key=lambda each: versions.sort_key(each.version)).deprecated
    notices = [f"The chart {name} is deprecated."] if is_given_up else []
    if not is_given_up and any(each.deprecated and _is_same(each.version, current) for each in listed):
        notices.append(f"Version {current} of the chart {name} is deprecated.")
    cluster = ctx.kubernetes_version()
    offered = (
        Available(version, None, None if needs is None else satisfies(cluster, needs), deprecated or is_given_up)
        for version, needs, deprecated in listed
        if _is_candidate(version, current)
    )
    return NewerVersions(newer_than(current, dict.fromkeys(offered)), (), notices, source)


def _is_candidate(version: str, current: str) -> bool:
    return versions.sort_key(version).is_release or not versions.sort_key(current).is_release


def _to_install(listed: Sequence[Published], wanted: str) -> str:
    if versions.is_exact(wanted):
        return wanted
    allowed = [each.version for each in listed if satisfies(each.version, wanted or "*")]
    return max(allowed, key=versions.sort_key, default="")


def _is_same(first: str, second: str) -> bool:
    return versions.sort_key(first) == versions.sort_key(second)


def _place(options: HelmOptions) -> tuple[str, str]:
    """The repository without its credentials, and the chart's name there. Empty for a chart that is one file."""
    if options.repo:
        return shown_address(options.repo), options.chart
    if not options.local_chart or is_local(options):
        return "", ""
    if not ADDED_REPOSITORY.fullmatch(options.local_chart[0].name):
        raise BringupError(Reason.CHART_NOT_FOUND, options.local_chart[0].value)
    alias, _slash, name = options.local_chart[0].name.partition("/")
    return alias, name


def _in_index(ctx: Context, options: HelmOptions, repository: str, name: str) -> list[Published]:
    """Items that share a repository share one download, or its failure."""

    def read() -> dict[str, list[Published]] | BringupError:
        try:
            return _charts_in(index_of(ctx, options), repository)
        except BringupError as error:
            return error

    key = (index_of, options.repo or repository, options.repo_username, options.repo_password, options.repo_ca)
    with ctx.deadline.holding(ctx.cache.setdefault((threading.Lock, key), threading.Lock()), repository):
        charts = ctx.cached(key, read)
    if isinstance(charts, BringupError):
        raise charts
    if not charts.get(name):
        hint = f" The nearest names are {listing(near)}." if (near := nearest(name, charts)) else ""
        raise BringupError(Reason.CHART_NOT_FOUND, f'The repository {repository} has no chart "{name}".{hint}')
    return charts[name]


def _charts_in(index: bytes, repository: str) -> dict[str, list[Published]]:
    documents = load_documents(index, f"The index of {repository}", last_key_wins=True)
    entries = dig(documents[0].value, "entries") if documents else None
    charts = entries.items() if isinstance(entries, dict) else ()
    return {str(name): _published(listed) for name, listed in charts if isinstance(listed, list)}


def _published(entries: Iterable[Any]) -> list[Published]:
    """Like Helm, it passes over an entry whose version is none."""
    return [
        Published.of(each["version"], each)
        for each in entries
        if isinstance(dig(each, "version"), str) and versions.sort_key(each["version"]).numbers
    ]


class _Registry:
    """Reads it with the item's login, or else Helm's own. The cluster's mirrors are not for charts."""

    def __init__(self, ctx: Context, options: HelmOptions, registry: RegistryOptions) -> None:
        address = f"{options.repo.rstrip('/')}/{options.chart}" if options.repo else options.chart
        credentials = credentials_for(ctx, options, address)
        image = references.parse(shown_address(address).removeprefix(OCI), Reason.CHART_NOT_FOUND)
        self._ctx, self._repository, self.tag = ctx, image.repository, image.tag.replace("_", "+")
        if credentials:
            logins = {"auths": {image.host: dict(zip(("username", "password"), credentials))}}
            registry = _with_file(registry, "auth_file", "`repo_username`", json.dumps(logins).encode())
        elif os.path.isfile(path := _helms_logins(ctx, options)):
            registry = _with_file(registry, "auth_file", path, read_small(path))
        if options.repo_ca:
            registry = _with_file(registry, "ca_cert", "`repo_ca_cert`", options.repo_ca)
        session = Session(registry, ctx.env, ctx.secrets, ctx.outcome.warn, [image.host] if options.plain_http else [])
        key = (Session, image.host, credentials, options.repo_ca, options.plain_http)
        self._images = Images(ctx.cache.setdefault(key, session), ctx.deadline)

    @property
    def place(self) -> tuple[str, str]:
        folder, _slash, name = self._repository.rpartition("/")
        return OCI + folder, name

    def versions(self) -> list[Published]:
        """A tag cannot have the + of a version, so Helm writes _ for it."""
        tags = (tag.replace("_", "+") for tag in self._images.tags(self._repository))
        if listed := [Published(tag) for tag in tags if versions.is_exact(tag)]:
            return listed
        raise BringupError(Reason.CHART_NOT_FOUND, f"No tag of {OCI}{self._repository} is a version.")

    def described(self, listed: Sequence[Published], current: str) -> list[Published]:
        """With what the Chart.yaml of the current version says, and those of the newest ones."""
        offered = (Available(each.version) for each in listed if _is_candidate(each.version, current))
        newer = [each.version for each in newer_than(current, offered)]
        if len(newer) > MAX_DESCRIBED:
            text = f"`kubeVersion` and `deprecated` were read only of the newest {MAX_DESCRIBED} versions."
            self._ctx.outcome.add_unverified(Code.DETAIL, text)
        chosen = [*newer[:MAX_DESCRIBED], *(each.version for each in listed if _is_same(each.version, current))]
        read = dict(zip(chosen, self._ctx.each(self._describe, chosen)))
        return [read.get(each.version, each) for each in listed]

    def _describe(self, version: str) -> Published:
        try:
            image = self._images.image(f"{self._repository}:{version.replace('+', '_')}")
        except BringupError as error:
            self._ctx.outcome.add_unverified(Code.DETAIL, error.message)
            return Published(version)
        return Published.of(version, json.loads(image.config))


def _with_file(registry: RegistryOptions, option: str, name: str, content: bytes) -> RegistryOptions:
    changes: dict[str, Any] = {option: name, "decrypted": {**registry.decrypted, option: content}}
    return replace(registry, **changes)


def _helms_logins(ctx: Context, options: HelmOptions) -> str:
    """The file that `helm registry login` writes."""
    with helm_for(ctx, options) as helm:
        return helm.run("env", "HELM_REGISTRY_CONFIG").stdout.strip()
