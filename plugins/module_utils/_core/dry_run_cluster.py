"""A cluster that changes nothing. It records each write, and answers later reads as if the write had happened."""

from __future__ import annotations

import uuid
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from functools import partial

from .._base.changes import BOOKKEEPING
from .._base.errors import BringupError, Reason
from .._base.objects import Kind, Object, Ref, dig, labels_of, merged, namespace_of, owners_of, without
from .._base.ownership import EDITOR, MANAGER
from .._base.selectors import selects
from .._base.snapshot import Query
from .._kube.batches import Batch
from .._kube.cluster import PAGE_SIZE, Cluster
from .stored_form import as_stored

LONGEST_OWNER_CHAIN = 8  # Owner references can form a cycle.


@dataclass(frozen=True)
class DryRunCluster(Cluster):
    written: dict[tuple[str, ...], Object | None] = field(default_factory=dict)  # By identity. None if deleted.
    orphaning: set[tuple[str, ...]] = field(default_factory=set)  # Those deleted without their dependents.
    # In a plan or a status, the permissions that one item's writes have lacked. Those are then predicted locally.
    denials: list[BringupError] | None = None

    def goes_on_without(self, error: BringupError) -> bool:
        """Whether the error is only the lack of a permission that a report can do without. It is then noted."""
        if self.denials is None or error.reason is not Reason.FORBIDDEN:
            return False
        self.denials.append(error)
        return True

    @contextmanager
    def _unless_denied(self) -> Iterator[None]:
        try:
            yield
        except BringupError as error:
            if not self.goes_on_without(error):
                raise

    def store(self, obj: Object, before: Object | None) -> Object:
        """Record a write whose result is known already. The object gets what the server would add to it."""
        bookkeeping = {"uid": str(uuid.uuid4()), "resourceVersion": "", "generation": 1}
        bookkeeping.update(
            {key: value for key, value in dig(before, "metadata", default={}).items() if key in BOOKKEEPING}
        )
        stored = {**obj, "metadata": {**bookkeeping, **obj["metadata"]}}
        if before and "status" in before:
            stored.setdefault("status", before["status"])
        self.written[Ref.of(obj).identity] = stored
        return stored

    def get(self, ref: Ref, *, metadata_only: bool = False, no_retry: bool = False) -> Object | None:
        if ref.identity in self.written:
            return self.written[ref.identity]
        found = self._live(ref, metadata_only=metadata_only, no_retry=no_retry)
        return None if found is None or self._would_be_collected(found) else found

    def listed(self, batch: Batch, selector: str, *, metadata_only: bool = False) -> dict[Ref, Object | None]:
        found = super().listed(batch, selector, metadata_only=metadata_only)
        kept = {ref: None if obj is None or self._would_be_collected(obj) else obj for ref, obj in found.items()}
        return {ref: self.written.get(ref.identity, obj) for ref, obj in kept.items()}

    def _live(self, ref: Ref, *, metadata_only: bool = False, no_retry: bool = False) -> Object | None:
        """A role can grant `list` on all kinds. It cannot do that for `get`, which would open a shell in any pod."""
        try:
            return super().get(ref, metadata_only=metadata_only, no_retry=no_retry)
        except BringupError as error:
            if error.reason is Reason.FORBIDDEN:
                with suppress(BringupError):
                    pages = super().pages(Query(ref.type, ref.namespace, name=ref.name), metadata_only=metadata_only)
                    return next((obj for page in pages for obj in page["items"]), None)
            raise

    def pages(self, query: Query, *, metadata_only: bool = False, limit: int = PAGE_SIZE) -> Iterator[Object]:
        written = dict(self.written)
        added = [obj for obj in written.values() if obj and _is_match(query, obj)]
        for page in super().pages(query, metadata_only=metadata_only, limit=limit):
            untouched = [obj for obj in page["items"] if Ref.of(obj).identity not in written]
            yield {**page, "items": [*added, *(obj for obj in untouched if not self._would_be_collected(obj))]}
            added = []
        if added:  # Their CRD is a prediction too.
            yield {"items": added}

    def apply(self, obj: Object, *, force: bool, dry_run: bool = False, manager: str = MANAGER) -> Object:
        identity = Ref.of(obj).identity
        if identity in self.written and self.written[identity] is None:
            result = obj  # The server still has the old object, and would take this for a change to it.
        else:
            result = super().apply(obj, force=force, dry_run=True, manager=manager)
        return result if dry_run else self.store(result, None)

    def create(self, obj: Object, *, dry_run: bool = False, strict: bool = True, manager: str = MANAGER) -> Object:
        return super().create(obj, dry_run=True, strict=strict, manager=manager) if dry_run else self.store(obj, None)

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
        earlier = self.written.get(ref.identity)
        send = partial(super().patch, ref, subresource=subresource, dry_run=True, strict=strict, manager=manager)
        if earlier and isinstance(patch, dict):
            # The server can check the patch only if it has the object, and its result would lack our earlier writes.
            if dig(self._live(ref, metadata_only=True), "metadata", "uid") == earlier["metadata"]["uid"]:
                unguarded = without(patch, "metadata", "resourceVersion")
                with self._unless_denied():
                    send(unguarded)
            result: Object = merged(earlier, patch)
        else:
            try:
                result = send(patch)
            except BringupError as error:
                if not isinstance(patch, dict) or not self.goes_on_without(error) or not (live := self._live(ref)):
                    raise
                result = as_stored(merged(live, patch), live)
        return result if dry_run else self.store(result, earlier)

    def delete(self, obj: Object, *, dry_run: bool = False, orphan: bool = False) -> None:
        with self._unless_denied():
            super().delete(obj, dry_run=True, orphan=orphan)
        if not dry_run:
            self.written[Ref.of(obj).identity] = None
            if orphan:
                self.orphaning.add(Ref.of(obj).identity)

    def require_permission(
        self, verb: str, kind: Kind, namespace: str, *, subresource: str = "", name: str = ""
    ) -> None:
        if self.resource(kind):  # Else its CRD is only a prediction, and the server cannot be asked.
            with nullcontext() if verb in ("get", "list", "watch") else self._unless_denied():
                super().require_permission(verb, kind, namespace, subresource=subresource, name=name)

    def _would_be_collected(self, obj: Object, depth: int = LONGEST_OWNER_CHAIN) -> bool:
        """Whether the garbage collector would take it, since all its owners were deleted."""
        owners = owners_of(obj)
        if not owners or not depth or None not in list(self.written.values()):
            return False
        return all(self._is_gone(owner, namespace_of(obj), depth) for owner in owners)

    def _is_gone(self, owner: Object, namespace: str, depth: int) -> bool:
        kind = Kind(owner["apiVersion"], owner["kind"])
        resource = self.resource(kind)
        if resource is None:
            return False
        ref = kind.ref(owner["name"], namespace if resource.namespaced else "")
        if ref.identity in self.written:
            return self.written[ref.identity] is None and ref.identity not in self.orphaning
        try:
            live = self._live(ref, metadata_only=True)
        except BringupError as error:
            if error.reason is not Reason.FORBIDDEN:
                raise
            return False
        return live is None or self._would_be_collected(live, depth - 1)


def _is_match(query: Query, obj: Object) -> bool:
    ref = Ref.of(obj)
    is_in_namespace = not ref.namespace or query.namespace in ("", ref.namespace)
    is_picked = query.name in ("", ref.name) and selects(query.selector, labels_of(obj))
    return query.kind.matches(obj) and is_in_namespace and is_picked
