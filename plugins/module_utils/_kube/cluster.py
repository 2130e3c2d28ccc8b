"""The Kubernetes API, in terms of our own types."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from .._base.errors import BringupError, Reason, ignoring
from .._base.kinds import API_SERVICE, CRD, NAMESPACE, PACKAGE, POD
from .._base.objects import Kind, Object, Ref, dig
from .._base.ownership import EDITOR, MANAGER
from .._base.records import is_record
from .._base.redaction import Secrets
from .._base.snapshot import Query
from .batches import Batch, Listed, by_list
from .deadline import Deadline, OutOfTimeError
from .discovery import Discovery, Resource
from .http_connection import NoResponseError, Stream
from .recent import may_be_aggregated
from .responses import ApiError
from .transport import Request, Transport

PAGE_SIZE = 500
NEW_VERSION_SECONDS = 10
METADATA_ONLY = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"
METADATA_OF_ONE = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json"
TABLE = "application/json;as=Table;g=meta.k8s.io;v=v1"
SELF_REVIEWS = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
ACCESS_REVIEWS = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"


def unknown_kind(kind: Kind) -> BringupError:
    return BringupError(
        Reason.UNKNOWN_KIND,
        f"The cluster does not serve {kind.kind} in {kind.api_version}. Check the spelling, or install its CRD first.",
    )


@dataclass(frozen=True)
class Cluster:
    """A client for the API server. Clients share one connection, and each has its own deadline."""

    transport: Transport
    discovery: Discovery
    deadline: Deadline
    secrets: Secrets

    def within(self, deadline: Deadline) -> Cluster:
        return replace(self, deadline=deadline)

    def resource(self, kind: Kind) -> Resource | None:
        return self.discovery.find(kind, self.deadline)

    def served_as(self, kind: Kind) -> Kind | None:
        """`kind`, or the same kind in the version that the cluster serves instead."""
        if self.resource(kind):
            return kind
        others = (Kind(version, kind.kind) for version in self.discovery.versions(self.deadline))
        return next((other for other in others if other.group == kind.group and self.resource(other)), None)

    def namespaced_kinds(self) -> Iterator[Kind]:
        seen = set()
        for version in ("v1", *self.discovery.versions(self.deadline)):
            if version == PACKAGE.api_version:
                continue
            resources = self.discovery.resources(version, self.deadline, no_retry=True)
            for kind, plural, namespaced, verbs in resources.values():
                if namespaced and {"list", "delete"} <= verbs and (kind.group, plural) not in seen:
                    seen.add((kind.group, plural))
                    yield kind

    def version(self) -> str:
        self.resource(NAMESPACE)  # Discovery tells a server that is not Kubernetes from one that is.
        return str(self._json(Request("GET", "/version", "read the cluster's version"))["gitVersion"])

    def uid(self) -> str:
        """A cluster has no UID of its own. That of kube-system lasts as long as the cluster does."""
        return str(dig(self.get(NAMESPACE.ref("kube-system")), "metadata", "uid", default=""))

    def forget(self) -> None:
        """Have the next reads go to the server. Our own writes and `pause` see to this themselves."""
        self.transport.forget()

    def pause(self, seconds: float) -> None:
        """Give the cluster time to change."""
        self.deadline.pause(seconds)
        self.forget()

    def get(self, ref: Ref, *, metadata_only: bool = False, no_retry: bool = False) -> Object | None:
        resource, recent = self.resource(ref.type), self.transport.recent
        if not resource:
            return None
        ref = ref if resource.namespaced else ref._replace(namespace="")
        accept = METADATA_OF_ONE if metadata_only else "application/json"
        request = Request("GET", self._path(ref), f"read {ref}", accept=accept, no_retry=no_retry)
        if (known := recent.objects(ref, metadata_only=metadata_only)) is not None:
            return next(iter(known), None)

        def read() -> Object | None:
            try:
                return {**self._json_for(ref.type, request), "apiVersion": ref.api_version, "kind": ref.kind}
            except ApiError as error:
                if error.is_absent or self._is_no_longer_served(ref.type, error):
                    return None
                raise

        return recent.once((ref, metadata_only), read, self.deadline)

    def listed(self, batch: Batch, selector: str, *, metadata_only: bool = False) -> dict[Ref, Object | None]:
        """Those of the batch that are known already, or that short lists tell about. None if it does not exist."""
        resource, recent = self.resource(batch.query.kind), self.transport.recent
        if not resource:
            return dict.fromkeys(batch.refs)
        refs = [ref for ref in batch.refs if bool(ref.namespace) == resource.namespaced]
        lists = {ref: recent.objects(ref, metadata_only=metadata_only) for ref in refs}
        known = {ref: next(iter(objects), None) for ref, objects in lists.items() if objects is not None}
        rest = batch._replace(refs=[ref for ref in refs if ref not in known])
        found = by_list(rest, selector, metadata_only, self.short_list)
        if None in found.values() and not self._lists_every_object(batch.query.kind):
            found = {ref: obj for ref, obj in found.items() if obj}
        recent.note_objects(found, metadata_only=metadata_only)
        return {**known, **found}

    def _lists_every_object(self, kind: Kind) -> bool:
        """Whether it is certain that the API server serves the kind itself."""
        if not may_be_aggregated(kind):
            return True
        with ignoring(Reason.FORBIDDEN):
            api = self.get(API_SERVICE.ref(f"{kind.api_version.rpartition('/')[2]}.{kind.group}"))
            return api is not None and not dig(api, "spec", "service")
        return False

    def short_list(self, query: Query, most: int, metadata_only: bool = False) -> Listed:
        """As much of a list as the server gives at once and willingly, up to about `most` objects."""
        objects: dict[Ref, Object] = {}
        try:
            for page in self._pages(query._replace(no_retry=True), metadata_only, min(most, PAGE_SIZE)):
                objects.update((Ref.of(obj), obj) for obj in page["items"])
                remaining = dig(page, "metadata", "remainingItemCount", default=1)
                if dig(page, "metadata", "continue") and len(objects) + remaining > most:
                    return Listed(objects, is_whole=False)
        except ApiError:
            return Listed(objects, is_whole=False)
        return Listed(objects, is_whole=True)

    def list_early(self, query: Query, limit: int) -> bool:
        """Send a list once, without waiting for discovery, to the path that its kind is likely to have.

        Later reads find it. Returns whether asking again would be of no use.
        """
        recent, name = self.transport.recent, query.kind.kind
        plural = re.sub("(?<=s)s$", "es", re.sub("ys$", "ies", f"{name.lower()}s"))
        resource = Resource(query.kind, plural, namespaced=True, verbs=frozenset())
        request = _list_request(resource, query._replace(no_retry=True), {"limit": limit}, metadata_only=False)
        try:
            page = self.within(self.deadline.for_one_attempt())._json(request)
        except BringupError as error:
            return error.reason is Reason.FORBIDDEN
        if page.get("kind") != f"{name}List":
            return False
        if not dig(page, "metadata", "continue"):
            recent.note_list(query, _with_kinds(page, query.kind), metadata_only=False)
        return True

    def pages(self, query: Query, *, metadata_only: bool = False, limit: int = PAGE_SIZE) -> Iterator[Object]:
        """The server's list, page by page. There is no page at all for a kind that is not served."""
        return self._pages(query, metadata_only, limit)

    def _pages(self, query: Query, metadata_only: bool, limit: int) -> Iterator[Object]:
        resource, recent = self.resource(query.kind), self.transport.recent
        if not resource:
            return
        query = query if resource.namespaced else query._replace(namespace="")

        def first_page() -> Object | None:
            page = self._page(resource, query, metadata_only, {"limit": limit})
            if page and not dig(page, "metadata", "continue"):
                recent.note_list(query, page, metadata_only=metadata_only)
            return page

        key = query, metadata_only, limit
        page = recent.page(query, metadata_only=metadata_only) or recent.once(key, first_page, self.deadline)
        while page:
            yield page
            token = dig(page, "metadata", "continue")
            page = self._page(resource, query, metadata_only, {"limit": limit, "continue": token}) if token else None

    def _page(self, resource: Resource, query: Query, metadata_only: bool, paging: Object) -> Object | None:
        while True:
            request = _list_request(resource, query, paging, metadata_only=metadata_only)
            try:
                return _with_kinds(self._json_for(query.kind, request), query.kind)
            except ApiError as error:
                if self._is_no_longer_served(query.kind, error):
                    return None
                # When a continue token has expired, the 410 carries a new one for the rest of the list.
                paging = {**paging, "continue": dig(error.status, "metadata", "continue")}
                if error.code != 410 or not paging["continue"]:
                    raise

    def each(self, query: Query, *, metadata_only: bool = False) -> Iterator[Object]:
        for page in self.pages(query, metadata_only=metadata_only):
            yield from page["items"]

    def watch(self, query: Query, since: str, seconds: int) -> Stream | None:
        options = {**_selectors(query), "watch": "true", "resourceVersion": since, "timeoutSeconds": seconds}
        path = self._served(query.kind).path(query.namespace)
        options["allowWatchBookmarks"] = "true"
        request = Request("GET", path, f"watch {query.kind.kind}", options, stream_seconds=seconds + 3)
        return self.transport.send(request, self.deadline).stream

    def download(self, path: str, action: str, take_line: Callable[[bytes], None]) -> None:
        """Pass on a document of any size line by line, as it arrives."""
        cutoff = self.deadline.cutoff()
        seconds = cutoff - time.monotonic()
        request = Request("GET", path, action, accept="*/*", stream_seconds=seconds, is_download=True, no_retry=True)
        stream = self.transport.send(request, self.deadline).stream
        if stream is None:
            raise self.transport.not_kubernetes()

        def read() -> None:
            for line in stream.lines(promptly=False):
                take_line(line)

        try:
            self.deadline.call(read, cutoff)
        except NoResponseError as failure:
            raise BringupError(Reason.SERVER_ERROR, f"Cannot {action}: {failure}.") from None
        except OutOfTimeError:
            raise BringupError(Reason.TIMEOUT, f"{self.deadline.gave_up} That was too short to {action}.") from None
        finally:
            stream.interrupt()

    def apply(self, obj: Object, *, force: bool, dry_run: bool = False, manager: str = MANAGER) -> Object:
        ref = Ref.of(obj)
        options = {**_write_options(manager, dry_run), "force": "true" if force else None}
        request = Request("PATCH", self._path(ref), f"apply {ref}", options, obj, "application/apply-patch+yaml")
        applied = self._json_for(ref.type, request)
        versions = dig(obj, "spec", "versions")
        if CRD.matches(obj) and versions and versions == dig(applied, "spec", "versions"):
            applied["spec"]["versions"] = versions  # The schemas are most of a task's memory, so keep one copy.
        return applied

    def create(self, obj: Object, *, dry_run: bool = False, strict: bool = True, manager: str = MANAGER) -> Object:
        """POST an object of a kind that cannot be applied, such as ProjectRequest, or as another tool would."""
        ref = Ref.of(obj)
        path = self._served(ref.type).path(ref.namespace)
        options = _write_options(manager, dry_run, strict)
        return self._json_for(ref.type, Request("POST", path, f"create {ref}", options, obj))

    def patch(
        self,
        ref: Ref,
        patch: Object | list[Object],
        *,
        subresource: str = "",
        dry_run: bool = False,
        strict: bool = True,
        manager: str = EDITOR,
    ) -> Object:
        """A mapping is a merge patch, and a list a JSON patch."""
        kind = "application/merge-patch+json" if isinstance(patch, dict) else "application/json-patch+json"
        path = self._path(ref, subresource)
        options = _write_options(manager, dry_run, strict)
        return self._json_for(ref.type, Request("PATCH", path, f"patch {ref}", options, patch, kind))

    def delete(self, obj: Object, *, dry_run: bool = False, orphan: bool = False) -> None:
        """Delete the object with this UID, and never a later one of the same name.

        A record of ours must also be unchanged, or the call fails with a conflict: another run may have added to it.
        """
        ref, policy = Ref.of(obj), "Orphan" if orphan else "Background"
        options: Object = {"propagationPolicy": policy, "preconditions": {"uid": obj["metadata"]["uid"]}}
        if must_be_unchanged := is_record(obj) and not dry_run:
            options["preconditions"]["resourceVersion"] = obj["metadata"]["resourceVersion"]
        if not self.resource(ref.type):
            return
        try:
            # The server reads dryRun from the body, but its audit log shows only the query, so both have it.
            query = {"dryRun": "All" if dry_run else None}
            body = {**options, "dryRun": ["All"] if dry_run else []}
            self._json_for(ref.type, Request("DELETE", self._path(ref), f"delete {ref}", query, body))
        except ApiError as error:
            is_replaced = error.code == 409 and not must_be_unchanged
            if not (error.is_absent or is_replaced or self._is_no_longer_served(ref.type, error)):
                raise

    def require_permission(
        self, verb: str, kind: Kind, namespace: str, *, subresource: str = "", name: str = ""
    ) -> None:
        plural = self._served(kind).plural
        attributes = {
            "verb": verb,
            "group": kind.group,
            "resource": plural,
            "subresource": subresource,
            "namespace": namespace,
        }
        # An answer for the whole namespace serves for all of its objects. Few roles name single ones.
        may_all = self._may_anywhere(attributes) or self._may(attributes)
        if not (may_all or (name and self._may({**attributes, "name": name}))):
            resource = "/".join(filter(None, (plural, subresource)))
            where = f' in the namespace "{namespace}"' if namespace else ""
            raise BringupError(
                Reason.FORBIDDEN,
                f'This user cannot {verb} resource "{resource}" in API group "{kind.group}"{where}, which the task '
                "needs. Grant that permission, or connect as a user who has it.",
            )

    def _may_anywhere(self, attributes: Object) -> bool:
        """Asked once a second namespace needs the permission. After a refusal, each namespace is asked about alone."""
        anywhere, asked = {**attributes, "namespace": ""}, self.transport.first_asked
        key, namespace = tuple(anywhere.items()), attributes["namespace"]
        if not namespace or asked.setdefault(key, namespace) in (namespace, ""):
            return False
        if not (is_granted := self._may(anywhere)):
            asked[key] = ""
        return is_granted

    def _may(self, attributes: Object) -> bool:
        """A permission is remembered for the whole task. One that is lacking may be granted meanwhile."""
        key, granted = tuple(attributes.items()), self.transport.granted
        review = {
            "apiVersion": "authorization.k8s.io/v1",
            "kind": "SelfSubjectAccessReview",
            "spec": {"resourceAttributes": attributes},
        }
        request = Request("POST", ACCESS_REVIEWS, "review our permissions", body=review, is_review=True)
        if key not in granted:
            reply = self.transport.recent.once(key, lambda: self._json(request), self.deadline)
            if reply["status"].get("allowed"):
                granted.add(key)
        return key in granted

    def user_info(self) -> Object:
        """Who the server takes us for. Empty before Kubernetes 1.28, which cannot say."""
        review = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
        try:
            reply = self._json(Request("POST", SELF_REVIEWS, "ask who we are", body=review, is_review=True))
        except ApiError as error:
            if error.code not in (403, 404):
                raise
            return {}
        return dict(reply["status"]["userInfo"])

    def columns(self, kind: Kind) -> list[str]:
        """The names of the columns that `kubectl get` would print."""
        request = Request("GET", self._served(kind).path(), f"list {kind.kind}", {"limit": 1}, accept=TABLE)
        return [column["name"] for column in self._json_for(kind, request)["columnDefinitions"]]

    def log_tail(self, pod: Ref, container: str, *, previous: bool, lines: int) -> str:
        options: Object = {"container": container, "tailLines": lines, "limitBytes": 4096}
        if previous:
            options["previous"] = "true"
        path = self._served(POD).path(pod.namespace, pod.name, "log")
        request = Request("GET", path, f"read the log of {pod}", options, accept="*/*", no_retry=True)
        return self.transport.send(request, self.deadline).body.decode(errors="replace")

    def _served(self, kind: Kind) -> Resource:
        resource = self.resource(kind)
        if resource is None:
            raise unknown_kind(kind)
        return resource

    def _path(self, ref: Ref, subresource: str = "") -> str:
        return self._served(ref.type).path(ref.namespace, ref.name, subresource)

    def _is_no_longer_served(self, kind: Kind, error: ApiError) -> bool:
        return error.code == 404 and not self.discovery.find(kind, self.deadline, fresh=True)

    def _json_for(self, kind: Kind, request: Request) -> Object:
        """A request for objects of `kind`. Discovery may list a CRD's new version before the server answers for it."""
        give_up = time.monotonic() + min(NEW_VERSION_SECONDS, self.deadline.left)
        while True:
            try:
                return self._json(request)
            except ApiError as error:
                may_be_new = kind.group and error.code == 404 and not error.missing and not request.no_retry
                if not may_be_new or time.monotonic() >= give_up or self._is_no_longer_served(kind, error):
                    raise
            self.pause(0.2)

    def _json(self, request: Request) -> Object:
        reply = self.transport.json(request, self.deadline)
        # Events, logs and webhooks may quote any live object, so its secrets must be known before they are shown.
        # The items of a list do not repeat their kind.
        kind = {"apiVersion": str(reply.get("apiVersion")), "kind": str(reply.get("kind")).removesuffix("List")}
        is_list = dig(reply, "metadata", "name") is None
        for obj in dig(reply, "items", default=[]) if is_list else [reply]:
            self.secrets.learn({**kind, **obj})
        return reply


def _list_request(resource: Resource, query: Query, paging: Object, *, metadata_only: bool) -> Request:
    where = f" in namespace {query.namespace}" if query.namespace else ""
    return Request(
        "GET",
        resource.path(query.namespace),
        f"list {resource.plural}{where}",
        {**_selectors(query), **paging},
        accept=METADATA_ONLY if metadata_only else "application/json",
        no_retry=query.no_retry or query.kind == PACKAGE,
    )


def _with_kinds(page: Object, kind: Kind) -> Object:
    page["items"] = page.get("items") or []
    for item in page["items"]:
        item["apiVersion"], item["kind"] = kind
    return page


def _selectors(query: Query) -> dict[str, Any]:
    name = query.name.replace("\\", "\\\\").replace(",", "\\,").replace("=", "\\=")
    return {"labelSelector": query.selector, "fieldSelector": f"metadata.name={name}" if name else None}


def _write_options(manager: str, dry_run: bool, strict: bool = True) -> dict[str, Any]:
    validation = "Strict" if strict else "Ignore"
    return {"fieldManager": manager, "fieldValidation": validation, "dryRun": "All" if dry_run else None}
