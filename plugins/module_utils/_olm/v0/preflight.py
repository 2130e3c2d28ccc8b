"""olm_operator's checks: everything that can be known before the first write."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from ..._base.errors import BringupError, Problems, Reason, invalid
from ..._base.kinds import CLUSTER_VERSION, INSTALL_PLAN, SUBSCRIPTION
from ..._base.objects import Object, dig, name_of
from ..._base.snapshot import ClusterSnapshot
from ..._base.text import listing
from ..._core.applying.apply import plan
from ..._core.context import Context
from ..._core.follow_ups import check_follow_ups
from ..._core.mode import NotYetError
from ..._core.rules.status import State, StatusHistory
from ..._core.waiting.wait import wait
from ..options import OperatorOptions
from ..results import OperatorResult
from . import operator_group
from .lookup import Survey, survey
from .plan_crds import check_plan_crds
from .resources import check_resource_crds, check_resources
from .rules import diagnosis, install_status, operator_groups, pins, plans
from .rules.approval import advance, needs_new_plan, no_path
from .rules.config import ENV_FROM_IGNORED, ignores_env_from
from .rules.csv import release_of
from .rules.desired import Aim, Goal
from .rules.namespace_state import Scene, catalog_of, is_generated, is_manual, package_in
from .rules.operator_groups import Targets, Wish
from .subscription import goal_for, subscription_for, wish_for


@dataclass(frozen=True)
class Install:
    """What `run` is to do."""

    options: OperatorOptions
    goal: Goal
    subscription: Object
    existing: Object | None
    wish: Wish
    targets: Targets = operator_groups.ALL
    fellows: Sequence[str] = ()
    is_subscribed: bool = False  # In a stack, a neighbour may have done that for it.

    @property
    def suggested_metadata(self) -> Mapping[str, Mapping[str, str]]:
        """What the bundle asks for on its namespace."""
        return self.goal.channel.namespace_metadata(self.goal.namespace) if self.goal.channel else {}

    @property
    def rewrites(self) -> bool:
        return self.existing is None or self.existing["spec"] != self.subscription["spec"]

    @property
    def moves(self) -> bool:
        """Whether an existing Subscription gets another channel or catalog."""
        fields = ("channel", "source", "sourceNamespace")
        return self.existing is not None and any(
            self.existing["spec"].get(f) != self.subscription["spec"].get(f) for f in fields
        )


@dataclass(frozen=True)
class Guess:
    """Check mode's stand-in for an install whose OLM or catalog is not there yet."""

    options: OperatorOptions
    cause: str


def check_alone(options: OperatorOptions, ctx: Context, snapshot: ClusterSnapshot) -> Install | Guess:
    try:
        found = survey(options, ctx, snapshot)
    except NotYetError as error:
        return Guess(options, str(error))
    scene = Scene(snapshot, found.namespace)
    goal = goal_for(found, scene, ctx)
    job = Install(options, goal, subscription_for(found, goal, scene), found.existing, wish_for(found, goal, scene))
    _report(job, ctx.result(OperatorResult))
    for warning in _warnings(found, job, scene):
        ctx.outcome.warn(warning)
    problems = Problems()
    for check in (_check_versions, _check_config, _check_writes, _check_catalogs):
        with problems.catch():
            check(job, scene, ctx)
    with problems.catch():
        check_resources(options, goal, scene)
    with problems.catch():
        check_resource_crds(ctx, options)
    with problems.catch():
        check_follow_ups(ctx, options, found.namespace)
    problems.raise_any()
    return job


def check_together(jobs: Sequence[Install], ctx: Context, snapshot: ClusterSnapshot) -> list[Install]:
    """For operators that go into one namespace at one time, and so share an OperatorGroup and a plan."""
    namespace = jobs[0].goal.namespace
    targets = operator_group.choose_targets([job.wish for job in jobs], snapshot)
    problems = Problems()
    for job in jobs:
        with problems.catch():
            operator_group.check_placement(job.options, namespace, targets, ctx, snapshot)
            if job.existing is None:
                operator_group.refuse_second_install(job.goal.package, namespace, targets, snapshot)
    problems.raise_any()
    return [replace(job, targets=targets, fellows=[job.goal.package for job in jobs]) for job in jobs]


def _report(job: Install, result: OperatorResult) -> None:
    settings, channel = job.subscription["spec"], job.goal.channel
    result.namespace = job.goal.namespace
    result.subscription = job.goal.subscription
    result.channel = settings.get("channel") or (channel.name if channel else None)
    result.source = settings["source"]
    result.source_namespace = settings["sourceNamespace"]
    result.approval = settings.get("installPlanApproval", "Automatic")


def _warnings(found: Survey, job: Install, scene: Scene) -> list[str]:
    options, goal, installed = job.options, job.goal, scene.installed(job.options.name)
    warnings: list[str] = []
    if found.offer and found.channel:
        final = release_of(installed) if installed and goal.aim is Aim.INSTALLED else goal.target
        warnings += found.offer.deprecations(found.channel, final.csv if final else "")
    if options.subscription_name not in ("", goal.subscription):
        warnings.append(
            f"{goal.ref} already subscribes to {options.name}, and is used instead of {options.subscription_name}."
        )
    if is_manual(job.subscription) and not (job.existing and is_manual(job.existing)):
        others = [package_in(s) for s in scene.subscriptions.values() if not is_manual(s) and not is_generated(s)]
        others = [package for package in others if package != options.name]
        if others or goal.namespace in operator_groups.SHARED_NAMESPACES:
            warnings.append(
                f"Manual approval for {options.name} makes every plan in the shared namespace {goal.namespace} "
                "Manual, so "
                f"{listing(others) if others else 'other operators there'} will no longer upgrade automatically. "
                "A namespace of its own avoids that."
            )
    return warnings


def _needs_plan(job: Install, scene: Scene) -> bool:
    installed = scene.installed(job.goal.package)
    return (
        not installed
        or job.moves
        or install_status.wants_more(job.goal, job.existing or job.subscription, installed, scene)
    )


def _check_versions(job: Install, scene: Scene, ctx: Context) -> None:
    goal, installed, channel = job.goal, scene.installed(job.goal.package), job.goal.channel
    if installed and not goal.repair and scene.is_orphan(name_of(installed)):
        raise diagnosis.orphaned(goal, name_of(installed), scene, StatusHistory()).error
    if error := install_status.downgrade(goal, job.existing, scene):
        raise error
    if not _needs_plan(job, scene):
        return
    if (
        installed
        and channel
        and channel.lacks(name_of(installed))
        and not channel.precedes(release_of(installed), channel.head)
    ):
        raise BringupError(Reason.NO_UPGRADE_PATH, no_path(goal, installed))
    if job.existing and scene.offered(job.existing) and not job.moves:
        for status in advance(goal, job.existing, scene, StatusHistory()):
            if status.state is State.FAILED and not status.grace_period:
                raise status.error
        _check_pending_plan(goal, job.existing, scene, ctx)
    elif not installed:
        # Whatever waits for approval here will be in our plan too. Subscribing first would leave that plan behind.
        waiting = [
            p for s in scene.subscriptions.values() for p in scene.plans_for(scene.offered(s), approved=False)[:1]
        ]
        entries = {entry.release: entry for pending in waiting for entry in plans.to_install(pending, scene)}
        if effects := list(plans.unrequested(list(entries.values()), goal, scene)):
            raise plans.shared_plan("The plan", effects, goal, scene)
        for pending in {name_of(pending): pending for pending in waiting}.values():
            check_plan_crds(ctx, goal, pending, scene)


def _check_pending_plan(goal: Goal, subscription: Object, scene: Scene, ctx: Context) -> None:
    """The plan that the run would approve first, even if it has to wait for a neighbour before it does."""
    if needs_new_plan(goal, scene.offered(subscription), scene.installed(goal.package)):
        return
    for pending in scene.plans_for(scene.offered(subscription), approved=False)[:1]:
        entries = plans.to_install(pending, scene)
        if not plans.is_outdated(entries, scene):
            check_plan_crds(ctx, goal, pending, scene)
            for warning in pins.unequal_hops_warnings(goal, entries, scene):
                ctx.outcome.warn(warning)


def _check_config(job: Install, scene: Scene, _ctx: Context) -> None:
    if dig(job.options.config, "envFrom") and ignores_env_from(dig(scene.snapshot.find_if_allowed(CLUSTER_VERSION), 0)):
        raise invalid(f"{job.goal.package} would not get its `config.envFrom` on this cluster. {ENV_FROM_IGNORED}")


def _check_writes(job: Install, scene: Scene, ctx: Context) -> None:
    if job.rewrites:
        plan(ctx, job.subscription, force_conflicts=job.options.force_conflicts)
    if _needs_plan(job, scene):
        if is_manual(job.subscription) or scene.is_manual:
            ctx.cluster.require_permission("patch", INSTALL_PLAN, scene.namespace)
        if job.goal.created and scene.installed(job.goal.package):
            ctx.cluster.require_permission("patch", SUBSCRIPTION, scene.namespace, subresource="status")
        scene.snapshot.find(INSTALL_PLAN, scene.namespace)


def _check_catalogs(job: Install, scene: Scene, ctx: Context) -> None:
    own = catalog_of(job.subscription)
    if not _needs_plan(job, scene) or (job.existing and scene.offered(job.existing) and not job.moves):
        return
    blocked = diagnosis.blocking_catalog(scene, own)
    if not blocked:
        return
    try:
        ctx.mode.stop_predicting(blocked.message)
    except NotYetError as error:
        ctx.warn_unverified(str(error))
    else:
        wait(
            ctx,
            lambda snapshot, _: list(filter(None, [diagnosis.blocking_catalog(Scene(snapshot, scene.namespace), own)])),
        )
