"""From a survey to what the task is after: a goal, a Subscription, and a wish for the OperatorGroup."""

from __future__ import annotations

from dataclasses import replace

from ..._base.errors import BringupError, Reason
from ..._base.objects import Object, dig, name_of
from ..._core.context import Context
from .lookup import Survey
from .rules.csv import release_of
from .rules.desired import Aim, Goal, intents_in
from .rules.namespace_state import Scene
from .rules.operator_groups import Wish
from .rules.packages import Release, install_modes, named_like


def goal_for(found: Survey, scene: Scene, ctx: Context) -> Goal:
    options, existing, channel = found.options, found.existing, found.channel
    approval = options.approval or dig(existing, "spec", "installPlanApproval", default="Automatic")
    installed = scene.installed(options.name)
    aim, target = Aim.INSTALLED, channel.head if channel else None
    if options.is_pinned:
        aim, target = Aim.PIN, _pin(found, installed)
    elif options.state == "latest" or (
        approval == "Automatic" and (options.starting_csv or _is_redirected(found, installed))
    ):
        aim = Aim.HEAD
    return Goal(
        package=options.name,
        namespace=found.namespace,
        subscription=name_of(existing) if existing else options.subscription_name or options.name,
        aim=aim,
        target=target,
        channel=channel,
        has_package_server=found.unlisted_catalog is None,
        channel_is_asked_for=bool(options.channel),
        declared=intents_in(found.namespace, ctx.stack_items),
        allow_upgrades=options.allow_upgrades,
        allow_data_loss=options.safety.allow_data_loss,
        repair=options.repair,
        grace=options.readiness.grace,
        csv_namespace=options.csv_namespace,
        config_is_asked_for=options.config is not None,
        old_config=dig(existing, "spec", "config", default={}),
        generations={name: sub["metadata"]["generation"] for name, sub in scene.subscriptions.items()},
        created=existing is None,
    )


def _is_redirected(found: Survey, installed: Object | None) -> bool:
    """Whether this task sets an installed Automatic operator going again."""
    options = found.options
    asked = {"channel": options.channel, "source": options.source, "installPlanApproval": options.approval}
    return installed is not None and any(
        value not in ("", dig(found.existing, "spec", field)) for field, value in asked.items()
    )


def _pin(found: Survey, installed: Object | None) -> Release | None:
    options, running = found.options, installed and release_of(installed)
    asked = running and (running.csv == options.starting_csv or running.version == options.version.removeprefix("v"))
    if found.unlisted_catalog and not asked:
        return named_like(running or Release(f"{options.name}.v", ""), options.version, options.starting_csv)
    if not (found.offer and found.channel):
        return running or None
    # A catalog may have dropped the version that is running, and the pin must hold all the same.
    if (
        running
        and asked
        and (found.channel.find(csv=running.csv) or not found.offer.holders(running.version, running.csv))
    ):
        return running
    release = found.offer.release(found.channel, options.version, "" if options.version else options.starting_csv)
    if options.starting_csv not in ("", release.csv):
        message = (
            f"`version` {options.version} is the CSV {release.csv}, but `starting_csv` is {options.starting_csv}. "
            "Give only one of them."
        )
        raise BringupError(Reason.INVALID_OPTIONS, message)
    return release


def subscription_for(found: Survey, goal: Goal, scene: Scene) -> Object:
    options, offer = found.options, found.offer
    settings: Object = dict(found.existing["spec"]) if found.existing else {"installPlanApproval": "Automatic"}
    settings["name"] = options.name
    if offer and found.channel:
        settings.update(source=offer.catalog.name, sourceNamespace=offer.catalog.namespace)
        if options.channel or not found.existing:
            settings["channel"] = found.channel.name
    if catalog := found.unlisted_catalog:
        settings.update(source=catalog.name, sourceNamespace=catalog.namespace)
        if options.channel:
            settings["channel"] = options.channel
    if options.is_pinned or options.approval:
        settings["installPlanApproval"] = options.approval or "Manual"
    # It matters only while nothing is installed, so an upgrade need not rewrite it.
    if not scene.installed(options.name) and offer and found.channel:
        if options.is_pinned and goal.target:
            settings["startingCSV"] = goal.target.csv
        elif options.starting_csv:
            settings["startingCSV"] = offer.release(found.channel, "", options.starting_csv).csv
        elif found.channel.lacks(settings.get("startingCSV", found.channel.head.csv)):
            del settings["startingCSV"]
    elif not scene.installed(options.name) and (goal.target or options.starting_csv):
        settings["startingCSV"] = goal.target.csv if goal.target else options.starting_csv
    if options.config:
        settings["config"] = options.config
    elif options.config is not None and settings.get("config"):
        del settings["config"]
    return goal.ref.new(spec=settings)


def wish_for(found: Survey, goal: Goal, scene: Scene) -> Wish:
    options, channel, installed = found.options, found.channel, scene.installed(found.options.name)
    wish = Wish(
        options.name,
        found.namespace,
        frozenset(),
        options.target_namespaces,
        options.csv_namespace,
        not options.namespace,
    )
    stays = goal.aim is Aim.INSTALLED or (installed and goal.target == release_of(installed))
    if installed and (stays or not channel):
        return replace(wish, modes=install_modes(installed["spec"]))
    return replace(wish, modes=install_modes(channel.description)) if channel else wish
