"""Which kinds a cluster serves. Asks only for the group in question, so an API that is down affects no other."""

from __future__ import annotations

import threading
from collections import defaultdict
from typing import NamedTuple
from urllib.parse import quote

from .._base.errors import BringupError, Reason, invalid
from .._base.kinds import PACKAGE
from .._base.objects import Kind, Object
from .deadline import Deadline
from .responses import ApiError
from .transport import Request, Transport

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
            if fresh or kind.kind not in self._known.get(kind.api_version, {}):
                self._known[kind.api_version] = self.resources(kind.api_version, deadline)
            return self._known[kind.api_version].get(kind.kind)

    def resources(self, api_version: str, deadline: Deadline, *, no_retry: bool = False) -> dict[str, Resource]:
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
            else:
                return {
                    entry["kind"]: Resource(
                        Kind(api_version, entry["kind"]),
                        entry["name"],
                        entry["namespaced"],
                        frozenset(entry.get("verbs") or ()),
                    )
                    for entry in listed.get("resources") or []
                    if "/" not in entry["name"]
                }
        if api_version == "v1":
            raise self._transport.not_kubernetes()
        raise BringupError(Reason.SERVER_ERROR, f"The cluster lists the API {api_version}, but answers 404 for it.")

    def versions(self, deadline: Deadline) -> list[str]:
        """Every group version outside the core group. Within a group, the preferred one is first."""
        try:
            reply = self._transport.json(Request("GET", "/apis", "list the API groups"), deadline)
            groups: list[Object] = reply["groups"]
        except (ApiError, KeyError) as error:
            if isinstance(error, ApiError) and error.status:
                raise
            raise self._transport.not_kubernetes() from None
        return [version["groupVersion"] for group in groups for version in group["versions"]]
