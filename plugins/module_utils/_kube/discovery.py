"""Which kinds a cluster serves. An API that is down affects no other."""

from __future__ import annotations

import threading
from collections import defaultdict
from typing import NamedTuple
from urllib.parse import quote

from .._base.errors import BringupError, Reason, invalid
from .._base.kinds import PACKAGE
from .._base.objects import Kind, Object, dig, name_of
from .deadline import Deadline
from .responses import ApiError
from .transport import Request, Transport

# Since Kubernetes 1.30, the list of groups can bring their resources along. An older server sends the plain list.
WITH_RESOURCES = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json"
ATTEMPTS = 5
ATTEMPTS_FOR_NEW_API = 150  # A busy server lists a CRD's API many seconds before it answers for it.


class Resource(NamedTuple):
    kind: Kind
    plural: str
    namespaced: bool
    verbs: frozenset[str]

    def path(self, namespace: str = "", name: str = "", subresource: str = "") -> str:
        scope = ["namespaces", namespace] if self.namespaced and namespace else []
        steps = filter(None, [*scope, self.plural, name, subresource])
        return "/".join([_root(self.kind.api_version), *map(_segment, steps)])


def _verbs(entry: Object) -> frozenset[str]:
    return frozenset(entry.get("verbs") or ())


def _root(api_version: str) -> str:
    group, _slash, version = api_version.rpartition("/")
    return f"/apis/{_segment(group)}/{_segment(version)}" if group else f"/api/{_segment(version)}"


def _segment(text: str) -> str:
    # The server decodes a path before it splits it, so escaping would not keep these from addressing something else.
    if text in (".", "..") or "/" in text or "%" in text:
        raise invalid(f'"{text}" cannot be a name in Kubernetes: a name is not "." or "..", and has no "/" or "%".')
    return quote(text, safe="")


class Discovery:
    """Remembers what is served. What is not served is asked about again, since a CRD may arrive at any time."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._known: dict[str, dict[str, Resource]] = {}
        self._locks: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)

    def find(self, kind: Kind, deadline: Deadline, *, fresh: bool = False) -> Resource | None:
        if not fresh and (known := self._known.get(kind.api_version, {}).get(kind.kind)):
            return known
        with deadline.holding(self._locks[kind.api_version], f"{self._transport.server} about {kind.api_version}"):
            if not fresh and kind.api_version not in self._known:
                self._known[kind.api_version] = self.resources(kind.api_version, deadline)
            if fresh:
                self._known[kind.api_version] = self._ask_group(kind.api_version, deadline, no_retry=False)
            elif kind.kind not in self._known[kind.api_version]:  # Only the group itself can tell what it lacks.
                self._known[kind.api_version] = self._of_group(kind.api_version, deadline, no_retry=False)
            return self._known[kind.api_version].get(kind.kind)

    def resources(self, api_version: str, deadline: Deadline, *, no_retry: bool = False) -> dict[str, Resource]:
        entries = None if api_version == "v1" else self._groups(deadline).get(api_version)
        if not entries:
            return self._of_group(api_version, deadline, no_retry=no_retry)
        return {
            kind: Resource(Kind(api_version, kind), entry["resource"], entry["scope"] == "Namespaced", _verbs(entry))
            for entry in entries
            if (kind := dig(entry, "responseKind", "kind"))
        }

    def _of_group(self, api_version: str, deadline: Deadline, *, no_retry: bool) -> dict[str, Resource]:
        def ask() -> dict[str, Resource]:
            return self._ask_group(api_version, deadline, no_retry=no_retry)

        return self._transport.recent.once((Discovery, api_version, no_retry), ask, deadline)

    def _ask_group(self, api_version: str, deadline: Deadline, *, no_retry: bool) -> dict[str, Resource]:
        no_retry = no_retry or api_version == PACKAGE.api_version
        request = Request("GET", _root(api_version), f"look up the API {api_version}", no_retry=no_retry)
        may_be_new = api_version != "v1" and not no_retry
        for attempt in range(ATTEMPTS_FOR_NEW_API if may_be_new else ATTEMPTS):
            if attempt >= ATTEMPTS and deadline.left <= 0:
                break
            try:
                listed = self._transport.json(request, deadline)
            except ApiError as error:
                if error.code != 404:
                    raise
                # A proxy can answer 404 too, so an API is absent only if /apis does not list it either.
                if api_version != "v1" and api_version not in self.versions(deadline):
                    return {}
                deadline.pause(0.2)
                self._transport.forget()
            else:
                return {
                    entry["kind"]: Resource(
                        Kind(api_version, entry["kind"]),
                        entry["name"],
                        entry["namespaced"],
                        _verbs(entry),
                    )
                    for entry in listed.get("resources") or []
                    if "/" not in entry["name"]
                }
        if api_version == "v1":
            raise self._transport.not_kubernetes()
        raise BringupError(Reason.SERVER_ERROR, f"The cluster lists the API {api_version}, but answers 404 for it.")

    def versions(self, deadline: Deadline) -> list[str]:
        """Every group version outside the core group. Within a group, the preferred one is first."""
        return list(self._groups(deadline))

    def _groups(self, deadline: Deadline) -> dict[str, list[Object] | None]:
        """By group version, its resources. None if the list does not have them, or says that they are out of date."""
        return self._transport.recent.once(Discovery, lambda: self._list_groups(deadline), deadline)

    def _list_groups(self, deadline: Deadline) -> dict[str, list[Object] | None]:
        try:
            reply = self._transport.json(
                Request("GET", "/apis", "list the API groups", accept=WITH_RESOURCES), deadline
            )
            if reply.get("kind") != "APIGroupDiscoveryList":
                return {version["groupVersion"]: None for group in reply["groups"] for version in group["versions"]}
            return {
                f"{name_of(group)}/{each['version']}": None
                if each.get("freshness") == "Stale"
                else each.get("resources")
                for group in reply["items"]
                for each in group.get("versions") or []
            }
        except (ApiError, KeyError) as error:
            if isinstance(error, ApiError) and error.status:
                raise
            raise self._transport.not_kubernetes() from None
