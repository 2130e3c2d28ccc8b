"""Several pins in one namespace. They share each plan, so they can only move in step."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ...._base.errors import BringupError, Reason
from ...._base.objects import dig
from ...._base.text import counted
from . import package_server
from .desired import Goal
from .namespace_state import Scene
from .packages import Channel, Release
from .plans import Entry, where_left


class Route(NamedTuple):
    """How far an operator still has to go once a plan has run."""

    entry: Entry
    target: Release
    hops: int  # At most: a channel may skip versions, and the API does not show where.
    stops_below_head: bool


def blocked_next_plan(goal: Goal, entries: Sequence[Entry], scene: Scene) -> BringupError | None:
    """If this plan takes one operator to its pin and another only part of the way, no later plan can be approved."""
    for near, far in _unequal_routes(goal, entries, scene):
        if near.hops == 0:
            first, second = near.entry.package, far.entry.package
            return BringupError(
                Reason.SHARED_PLAN,
                f"{second} cannot reach {far.target.version} in namespace {goal.namespace}: OLM makes one plan for a "
                f"whole namespace, so each plan after {far.entry.release.version} would also take {first} past its pin "
                f"{near.target.version}. The pending plan was not approved, so {where_left([second, first], scene)}. "
                f"Set the `version` of {second} to {far.entry.release.version}, raise that of {first}, or give each a "
                "namespace of its own.",
            )
    return None


def unequal_hops_warnings(goal: Goal, entries: Sequence[Entry], scene: Scene) -> Iterator[str]:
    """Further than one plan ahead, only the channels' lists of versions can be compared."""
    for near, far in _unequal_routes(goal, entries, scene):
        if near.entry.package == goal.package:
            yield (
                f"{goal.package} is {counted(near.hops + 1, 'version')} from its pin and {far.entry.package} "
                f"{far.hops + 1}, and they share each plan in namespace {goal.namespace}. Unless OLM skips versions of "
                f"{far.entry.package}, the run will stop before either arrives."
            )


def _unequal_routes(goal: Goal, entries: Sequence[Entry], scene: Scene) -> Iterator[tuple[Route, Route]]:
    declared = [entry for entry in entries if entry.package in goal.declared]
    if len(declared) < 2 or not any(scene.installed(entry.package) for entry in declared):
        return
    routes = [route for entry in declared if (route := _route(goal, entry, scene))]
    required = {package for entry in entries for package in entry.requires}
    for near in routes:
        # A dependency's version range can hold it back, and then later plans leave it out.
        if near.stops_below_head and near.entry.package not in required:
            yield from ((near, far) for far in routes if far.hops > near.hops)


def _route(goal: Goal, entry: Entry, scene: Scene) -> Route | None:
    intent, channel = goal.declared[entry.package], _channel(goal, entry.package, scene)
    if channel is None:
        return None
    target = channel.head if intent.follows_head else channel.find(intent.version, intent.csv)
    if target is None or channel.precedes(target, entry.release):
        return None
    ahead = [r for r in channel.releases if channel.precedes(entry.release, r) and not channel.precedes(target, r)]
    return Route(entry, target, len(ahead), target != channel.head)


def _channel(goal: Goal, package: str, scene: Scene) -> Channel | None:
    """None if it is unknown, or if the task is about to switch it."""
    settings = dig(scene.subscription_to(package), "spec")
    if not settings or package_server.package_server_down(
        scene.snapshot, package_server.package_query(package, scene.namespace)
    ):
        return None
    source = settings["source"], settings["sourceNamespace"]
    for offer in package_server.offers_of(scene.snapshot, package, scene.namespace, *source):
        name, intent = settings.get("channel") or offer.default_channel, goal.declared[package]
        if intent.channel in ("", name) and intent.source in ("", settings["source"]):
            return offer.channels.get(name)
    return None
