"""What one cluster proposes for an operator's entry in the lock file."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import replace

from ..._base.errors import BringupError, Reason
from ..._base.findings import Code
from ..._base.lock import OPERATORS, Locked, Proposal, Relocking, Request
from ..._base.versions import is_exact, sort_key
from ..._core.available import Available
from ..._core.check_mode import NotYetError
from ..._core.context import Context
from ..catalogs.packages import Bundle
from ..lock import pinned_to, request_of
from ..options import OperatorItem
from ..resolver.routes import FollowedChannels, no_path_error
from .available import available_versions
from .contents import RouteContents
from .find_route import Found, find_route
from .inputs import PlanInputs
from .lock_choice import best_first, choose_dependencies
from .lock_digests import digest_of_image


class OperatorEntry:
    def __init__(self, item: OperatorItem, relocking: Relocking, inputs: PlanInputs, ctx: Context) -> None:
        self._item, self._relocking, self._inputs, self._ctx = item, relocking, inputs, ctx
        self._options, self._request = item.options, request_of(item.options)
        self._old = relocking.old.get(self._request)
        self._kubernetes = ctx.kubernetes_version()

    def propose(self, check: Callable[[], object]) -> Proposal:
        """`check` is the item's own. It knows best why no catalog offers the operator, unless one is yet to come."""
        old = self._old
        if old and not self._relocking.is_updated:
            try:
                # Another item with this entry may be named in `bringup_update`, and must not move it out of reach.
                found = self._find(old)
                accepts = self._accepts(found.route, found.pending)
                return self._completed(Proposal(old, accepts and [old.version, *accepts]), found)
            except BringupError as error:  # It stays as it is, whatever has become of its catalog.
                if error.reason in (Reason.UNREACHABLE, Reason.INTERRUPTED):
                    raise
                self._not_checked(f"Its entry was not compared with the catalog. {error.message}")
                return Proposal(old, [old.version])
        options = replace(self._options, channel=self._options.channel or (old.channel if old else ""))
        found = find_route(options, self._item, self._inputs, self._ctx)
        if found.route.offered is None and found.route.running is None and not self._ctx.outcome.task_changes:
            with contextlib.suppress(NotYetError):
                check()
        proposal = self._chosen(found)
        return self._completed(proposal, self._find(proposal.entry))

    def _find(self, entry: Locked) -> Found:
        return find_route(pinned_to(self._options, entry), self._item, self._inputs, self._ctx)

    def _chosen(self, found: Found) -> Proposal:
        """The version and the channel."""
        route, old, is_pinned = found.route, self._old, self._options.is_pinned
        if is_pinned or (route.refusal and route.refusal.reason is Reason.CHANNEL_NOT_FOUND):
            route.route.raise_refusal()
        offered = available_versions(route, found.pending, self._kubernetes)
        followed = [each for each in offered if each.channel in route.channels]
        running = route.running.version if route.running else ""
        is_in_other_channel = running in {each.version for each in offered} - {each.version for each in followed}
        if is_pinned:
            version = route.route.target.version if route.route.target else ""
        elif self._relocking.is_updated or is_in_other_channel:
            stays = old.version if old else "" if is_in_other_channel else running
            version = next((each.version for each in best_first(followed, old.version if old else "")), stays)
            self._note_unknown(followed, version, found)
        else:
            version = running or (route.final.version if route.final else "")
        if not is_exact(version):
            raise _no_version(found)
        entry = Locked(self._request, version, channel=_channel_of(version, followed, route))
        return Proposal(entry, None if is_pinned else self._accepts(route, found.pending), version == running)

    def _accepts(self, route: RouteContents, pending: Bundle | None = None) -> list[str] | None:
        """The versions that this cluster has or can reach. None if it has none, and its catalog is unknown."""
        offered = available_versions(route, pending, self._kubernetes)
        reachable = [each.version for each in offered if each.reachable and each.channel in route.channels]
        return [route.running.version, *reachable] if route.running else reachable or None

    def _note_unknown(self, followed: Sequence[Available], version: str, found: Found) -> None:
        unknown = [each.version for each in followed if each.reachable is None]
        newest = max([version, *unknown], key=sort_key)
        if not followed:
            self._not_checked(f"Its newer versions are unknown, since its catalog was not read. {found.unread}")
        elif newest != version:
            self._not_checked(f"It stops at {version}, since the way to {newest} is unknown. {_why_no_graph(found)}")

    def _completed(self, proposal: Proposal, found: Found) -> Proposal:
        """With its digest and its dependencies. `found` is the way to its version."""
        entry = proposal.entry
        old = self._old if self._old and self._old.version == entry.version else None
        digest = self._digest(found.route, entry.version, old, found, is_updated=self._relocking.is_updated)
        needs = tuple(self._dependencies(found, is_unmoved=old is not None))
        dependencies = [self._of_dependency(each, found) for each in needs]
        return proposal._replace(entry=entry._replace(digest=digest, dependencies=needs), dependencies=dependencies)

    def _of_dependency(self, entry: Locked, found: Found) -> Proposal:
        namespace, name = found.dependencies.namespace if found.dependencies else None, entry.request.name
        if not (namespace and name in namespace.installed):
            return Proposal(entry)
        accepts = [entry.version, *(self._accepts(namespace.route_of(name)) or ())]
        return Proposal(entry, accepts, entry.version == namespace.installed[name].version)

    def _dependencies(self, found: Found, *, is_unmoved: bool) -> list[Locked]:
        closest = self._relocking.old.closest(self._request)  # A new `version` does not set its dependencies free.
        old = {each.request.name: each for each in (closest.dependencies if closest else ())}
        if found.dependencies is None:
            return list(old.values()) if is_unmoved else []
        if self._old is None:  # That entry may be of other hosts, which are further behind.
            running = {name: sort_key(each.version) for name, each in found.dependencies.namespace.installed.items()}
            old = {name: each for name, each in old.items() if running.get(name, ()) <= sort_key(each.version)}
        versions, may_move = {name: each.version for name, each in old.items()}, self._relocking.names
        routes = choose_dependencies(found.route, found.dependencies.namespace, versions, may_move, self._kubernetes)
        if routes is None:
            why = found.dependencies.unread or ("" if found.route.graph else _why_no_graph(found))
            self._not_checked(f"Its dependencies are unknown, so OLM chooses any that the file lacks. {why}")
            return list(old.values())
        entries = []
        for name, route in routes.items():
            before, version = old.get(name), route.final.version if route.final else ""
            if before and is_unmoved and not may_move(name):
                version = before.version
            same = before if before and before.version == version else None
            digest = self._digest(route, version, same, found, is_updated=may_move(name))
            channel = same.channel if same else next(iter(route.channels), "")
            entries.append(Locked(Request(OPERATORS, name), version, digest, channel))
        return entries

    def _digest(self, route: RouteContents, version: str, old: Locked | None, found: Found, *, is_updated: bool) -> str:
        """`old` is the entry that the file has for this version."""
        what, kept = f"{route.package} {version}", old.digest if old else ""
        csv = self._options.pinned_csv if route.package == self._options.name else ""
        bundle = route.graph.pinned(version, route.channels, csv) if route.graph else None
        image = bundle.image if bundle else ""
        why = "Its catalog names no image for it." if route.graph else _why_no_graph(found)
        try:
            if image:
                digest = digest_of_image(image, self._inputs, self._ctx)
                if is_updated or kept in ("", digest):
                    return digest
                name = self._item.name if route.package == self._options.name else route.package
                self._ctx.outcome.warn(
                    f"{what} no longer has its locked digest. To accept that, name {name} in `bringup_update`."
                )
                return kept
        except BringupError as error:
            if error.reason is not Reason.REGISTRY_UNREADABLE:
                raise
            why = error.message
        self._not_checked(f"The digest of {what} was not compared. {why}" if kept else f"{what} has no digest. {why}")
        return kept

    def _not_checked(self, text: str) -> None:
        self._ctx.outcome.add_unverified(Code.DETAIL, text.strip())


def _channel_of(version: str, followed: Sequence[Available], route: RouteContents) -> str:
    """On OLM v1 an operator can follow several."""
    having = [each.channel or "" for each in followed if each.version == version and each.reachable]
    default = route.offered.default_channel if route.offered else ""
    return default if default in having else next(iter(having or route.channels), "")


def _why_no_graph(found: Found) -> str:
    return found.unread or "Its catalog has no image to read. Give its content in `bringup_catalog_src`."


def _no_version(found: Found) -> BringupError:
    route = found.route
    if route.running and route.offered:
        channels = FollowedChannels(*map(route.offered.channels.get, route.channels))
        return no_path_error(route.package, route.running.bundle, channels)
    return route.refusal or BringupError(
        Reason.CATALOG_UNAVAILABLE if found.unread else Reason.PACKAGE_NOT_FOUND,
        f"No catalog that could be read has {route.package}, so it has no version to lock. {found.unread}".strip(),
    )
