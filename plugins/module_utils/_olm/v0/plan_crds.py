"""Puts an InstallPlan's CRDs through the upgrade check, before we let OLM write them."""

from __future__ import annotations

from ..._base.errors import BringupError, Problems, Reason
from ..._base.kinds import CRD
from ..._base.objects import Object, Ref, name_of
from ..._base.text import listing
from ..._core.context import Context
from ..._core.options import CrdSafety
from ..._core.rules.crds import storage_version
from ..._crd.rules import storage
from ..._crd.upgrade import UnsafeUpgradeError, check_upgrade
from .plan_manifests import PlanManifests
from .rules import plan_steps, plans
from .rules.desired import DesiredOperator
from .rules.namespace_state import NamespaceState
from .rules.refusals import describe_installed

UNREADABLE = (Reason.FORBIDDEN, Reason.NOT_FOUND, Reason.INVALID_MANIFEST, Reason.NOT_CONVERTIBLE)


def check_plan_crds(ctx: Context, desired: DesiredOperator, plan: Object, observed: NamespaceState) -> None:
    """Raise if a CRD of the plan would hurt live objects, or if that cannot be ruled out."""
    packages = {planned.bundle.csv: planned.package for planned in plans.contents_of(plan, observed)}
    manifests, problems = PlanManifests(ctx, plan), Problems()
    for step in plan_steps.steps_of(plan, CRD.kind):
        package = packages.get(step.get("resolving", "")) or desired.package
        stays = f", so {describe_installed([package], observed)}" if observed.installed(package) else ""
        with problems.catch(f"{Ref.of(plan)} for {step.get('resolving')} was not allowed to run{stays}. "):
            _check_step(ctx, desired, package, step, manifests)
    problems.raise_any()


def _check_step(ctx: Context, desired: DesiredOperator, package: str, step: Object, manifests: PlanManifests) -> None:
    name, allowed = step["resource"]["name"], desired.allows_data_loss(package)
    override = "set `allow_data_loss: true`"
    if package != desired.package and package in desired.stack_operators:
        override += f" on the item that installs {package}"
    try:
        live = _live_crd(ctx, name)
        if live is None:
            return
        new_crd = manifests.crd(step)
        _refuse_what_olm_cannot_write(live, new_crd)
        check_upgrade(ctx, live, new_crd, CrdSafety(allow_data_loss=allowed))
    except UnsafeUpgradeError as error:
        advice = "Migrate those objects first, or" if error.reason is Reason.DATA_LOSS else "To go ahead unchecked,"
        raise BringupError(error.reason, f"{error.cause} {advice} {override}.") from None
    except BringupError as error:
        if error.reason not in UNREADABLE:
            raise
        message = f"The change to CRD {name} could not be checked against its objects. {error.message}"
        if not allowed:
            raise BringupError(error.reason, f"{message} To go ahead unchecked, {override}.") from None
        ctx.warn_unverified(message)


def _refuse_what_olm_cannot_write(live: Object, new_crd: Object) -> None:
    """Refuse a change on which the plan would fail halfway, whatever the task allows."""
    if dropped := storage.dropped_while_stored(live, new_crd):
        raise BringupError(
            Reason.STORED_VERSION_IN_USE,
            f"CRD {name_of(live)} drops version {listing(dropped)}, which is still in its status.storedVersions. "
            f"First rewrite its objects as {storage_version(new_crd)} and remove the old version from that list; the "
            "module crd_install can do both.",
        )
    if new_crd["spec"].get("scope") not in (None, live["spec"]["scope"]):
        raise BringupError(
            Reason.REJECTED,
            f"CRD {name_of(live)} changes its scope to {new_crd['spec']['scope']}, which takes deleting it with all "
            "its objects. Save them, remove the operator with `state: absent` and `purge: true`, and install it again.",
        )


def _live_crd(ctx: Context, name: str) -> Object | None:
    try:
        return ctx.cluster.get(CRD.ref(name))
    except BringupError as error:
        # Discovery is open to every user, so a first install needs no permission on CRDs.
        if error.reason is Reason.FORBIDDEN and not _is_served(ctx, name):
            return None
        raise


def _is_served(ctx: Context, crd_name: str) -> bool:
    plural, _dot, group = crd_name.partition(".")
    discovery = ctx.cluster.discovery
    return any(
        resource.plural == plural
        for version in discovery.versions(ctx.deadline)
        if version.startswith(f"{group}/")
        for resource in discovery.resources(version, ctx.deadline).values()
    )
