"""What an InstallPlan would install, and whether we may approve it. OLM makes one plan for a whole namespace."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ...._base.errors import BringupError, Reason
from ...._base.objects import Object, dig, name_of
from ...._base.text import listing
from .csv import PROPERTIES, parsed, properties, release_of
from .desired import Aim, Goal
from .namespace_state import Scene, csvs_in, current_csv, is_generated
from .packages import Release


class Entry(NamedTuple):
    """One CSV of a plan."""

    release: Release
    package: str
    subscribes: bool  # The plan creates its Subscription too, which OLM does only for a new dependency.
    requires: frozenset[str]
    skips: frozenset[str]


def entries_of(plan: Object, scene: Scene) -> list[Entry]:
    steps = [step for step in dig(plan, "status", "plan", default=[]) if "resource" in step]
    lookups = {lookup.get("identifier"): lookup for lookup in dig(plan, "status", "bundleLookups", default=[])}
    manifests = {
        s["resource"]["name"]: s["resource"].get("manifest")
        for s in steps
        if s["resource"]["kind"] == "ClusterServiceVersion"
    }
    subscribed = {step.get("resolving") for step in steps if step["resource"]["kind"] == "Subscription"}
    entries = []
    for name in csvs_in(plan):
        # A step holds either the CSV, or a pointer to the bundle that was unpacked.
        manifest = parsed(manifests.get(name))
        notes = (
            dig(manifest, "metadata", "annotations", PROPERTIES)
            or dig(manifest, "properties")
            or dig(lookups, name, "properties")
        )
        package = dig(properties(notes, "olm.package"), 0, default={})
        version = package.get("version") or dig(manifest, "spec", "version", default="")
        requires = frozenset(need.get("packageName", "") for need in properties(notes, "olm.package.required"))
        skips = frozenset(dig(manifest, "spec", "skips", default=[]))
        owner = package.get("packageName") or scene.package_of(name)
        entries.append(Entry(Release(name, version), owner, name in subscribed, requires, skips))
    return entries


def to_install(plan: Object, scene: Scene) -> list[Entry]:
    return [entry for entry in entries_of(plan, scene) if entry.release.csv not in scene.csvs]


def is_outdated(entries: Sequence[Entry], scene: Scene) -> bool:
    """Whether the plan holds a CSV that no Subscription asks for any more."""
    wanted = {current_csv(subscription) for subscription in scene.subscriptions.values()}
    return any(entry.release.csv not in wanted and not entry.subscribes for entry in entries)


def unrequested(entries: Sequence[Entry], goal: Goal, scene: Scene) -> Iterator[str]:
    """What these entries would do to other operators without the task's say."""
    required = {package for entry in entries if entry.package == goal.package for package in entry.requires}
    for entry in (entry for entry in entries if entry.package != goal.package):
        installed, subscription = scene.installed(entry.package), scene.subscription_to(entry.package)
        if entry.package in goal.declared:
            if goal.declared[entry.package].permits(
                entry.release, otherwise=not installed or goal.allows(entry.package)
            ):
                continue
        elif goal.allows(entry.package) or (
            not installed
            and (entry.subscribes or entry.package in required or (subscription and is_generated(subscription)))
        ):
            continue
        if installed:
            yield f"upgrade {entry.package} from {name_of(installed)} to {entry.release.csv}"
        else:
            yield f"install {entry.package} ({entry.release.csv})"


def where_left(packages: Sequence[str], scene: Scene) -> str:
    """For a refusal: the version that each of these operators is left at."""
    states = []
    for package in packages:
        installed = scene.installed(package)
        states.append(
            f"{package} stays at {release_of(installed).version}" if installed else f"{package} is not installed"
        )
    return listing(states)


def shared_plan(plan: str, effects: Sequence[str], goal: Goal, scene: Scene) -> BringupError:
    return BringupError(
        Reason.SHARED_PLAN,
        f"{plan} for {goal.package} in namespace {goal.namespace} would also {listing(effects)}, since OLM makes one "
        f"plan for a whole namespace. That plan was not approved, so {where_left([goal.package], scene)}. List those "
        "packages in `allow_upgrades` (in a stack, raise their versions too), or give "
        f"{goal.package} a namespace of its own.",
    )


def overshoot(entry: Entry, goal: Goal, installed: Object | None) -> BringupError | None:
    """Whether this hop of the task's own operator would pass its pin."""
    pin, channel, hop = goal.target, goal.channel, entry.release
    if goal.aim is not Aim.PIN or pin is None or hop.csv == pin.csv:
        return None
    if installed and pin.csv not in entry.skips and goal.precedes(hop, pin):
        return None
    later = [r.version for r in channel.releases if channel.precedes(hop, r)] if channel else []
    start = f"from {release_of(installed).version}" if installed else "first"
    return BringupError(
        Reason.VERSION_SKIPPED,
        f"{goal.package} cannot reach {pin.version}: OLM goes {start} straight to {hop.version or hop.csv}, because "
        "the channel skips the versions between. Nothing was approved. Set `version` to one that can be reached: "
        f"{listing([hop.version or hop.csv, *later])}.",
    )


def pending_upgrade(scene: Scene, subscription: Object) -> Object | None:
    offered = scene.offered(subscription)
    plans = scene.plans_for(offered, approved=False)
    if not plans or not scene.installed(subscription["spec"]["name"]):
        return None
    version = next(entry.release.version for entry in entries_of(plans[0], scene) if entry.release.csv == offered)
    return {"csv": offered, "version": version or None, "install_plan": name_of(plans[0])}
