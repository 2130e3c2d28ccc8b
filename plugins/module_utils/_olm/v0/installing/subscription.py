"""Turns the options and the lookup into the desired operator, its Subscription and its OperatorGroup's constraint."""

from __future__ import annotations

from dataclasses import replace

from ...._base.objects import Object, name_of
from ...._core.context import Context
from ...catalogs.csv import bundle_of
from ...catalogs.packages import install_modes
from ...resolver.routes import VersionPolicy, Wanted
from .. import subscription_fields
from ..approval.hold import needs_hold
from ..desired import DesiredOperator, stack_operators_in
from ..namespace_state import NamespaceState
from ..rollback.rollback_steps import rollback_for
from ..watched_namespaces import GroupConstraint
from .lookup import SubscriptionLookup


def desired_operator(
    lookup: SubscriptionLookup, wanted: Wanted, observed: NamespaceState, ctx: Context
) -> DesiredOperator:
    options, existing, channel = lookup.options, lookup.existing, lookup.channel
    approval = options.approval or subscription_fields.approval_of(existing)
    is_automatic = approval == "Automatic" and not options.is_pinned
    desired = DesiredOperator(
        package=options.name,
        namespace=lookup.namespace,
        subscription=name_of(existing) if existing else options.subscription_name or options.name,
        policy=wanted.policy,
        target=wanted.pin or (channel.head if channel else None),
        channel=channel,
        has_package_server=lookup.unlisted_catalog is None,
        channel_is_asked_for=bool(options.channel),
        is_automatic=is_automatic,
        takes_hold=is_automatic and needs_hold(lookup, observed, ctx),
        stack_operators=stack_operators_in(lookup.namespace, ctx.stack_items),
        left_out=stack_operators_in(lookup.namespace, ctx.left_out_items),
        allow_upgrades=options.allow_upgrades,
        allow_data_loss=options.safety.allow_data_loss,
        repair=options.repair,
        failure_grace=options.readiness.grace,
        csv_namespace=options.csv_namespace,
        config_is_asked_for=options.config is not None,
        old_config=subscription_fields.read(existing)["config"] or {},
        generations={name: sub["metadata"]["generation"] for name, sub in observed.subscriptions.items()},
        subscription_is_new=existing is None,
    )
    return replace(desired, rollback=rollback_for(desired, existing, observed, allowed=options.allow_downgrade))


def subscription_for(
    lookup: SubscriptionLookup, wanted: Wanted, desired: DesiredOperator, observed: NamespaceState
) -> Object:
    """The Subscription to apply. What the task leaves out stays as the existing one has it."""
    options, existing = lookup.options, lookup.existing
    values = subscription_fields.given_in(options)
    if catalog := lookup.catalog:
        values.update(source=catalog.name, source_namespace=catalog.namespace)
    if not existing or subscription_fields.is_held(existing):
        values.setdefault("approval", subscription_fields.DEFAULT_APPROVAL)
    if not existing and lookup.channel:
        values["channel"] = lookup.channel.name
    if observed.installed(options.name):
        values.pop("starting_csv", None)  # It matters only while nothing is installed.
    else:
        start = wanted.pin or wanted.start
        values["starting_csv"] = start.csv if start else None
    if options.config == {} and desired.old_config:
        values["config"] = None
    return options.manifest or desired.ref.new(
        spec=subscription_fields.write(existing["spec"] if existing else {}, values)
    )


def group_constraint(lookup: SubscriptionLookup, desired: DesiredOperator, observed: NamespaceState) -> GroupConstraint:
    options, channel, installed = lookup.options, lookup.channel, observed.installed(lookup.options.name)
    keeps_version = desired.policy is VersionPolicy.ANY or (installed and desired.target == bundle_of(installed))
    modes: frozenset[str] = frozenset()
    if installed and (keeps_version or not channel):
        modes = install_modes(installed["spec"])
    elif channel:
        of_pin = install_modes(lookup.pinned.description()) if lookup.pinned else None
        modes = of_pin or install_modes(channel.description)
    return GroupConstraint(
        package=options.name,
        namespace=lookup.namespace,
        modes=modes,
        targets=options.target_namespaces,
        csv_namespace=options.csv_namespace,
        prefers_all=not options.namespace,
    )
