"""Puts an InstallPlan's CRDs through the upgrade check, before we let OLM write them."""

from __future__ import annotations

import contextlib
import re

from ..._base.errors import BringupError, Problems, Reason
from ..._base.kinds import CRD, CSV
from ..._base.objects import Object, Ref, dig, name_of
from ..._base.text import listing
from ..._core.context import Context
from ..._core.options import CrdSafety
from ..._core.rules.crds import storage_version
from ..._crd.rules import storage
from ..._crd.rules.shape import as_v1
from ..._crd.upgrade import check_upgrade
from ..._manifests.loader import load_documents
from .rules import plan_steps, plans
from .rules.desired import Goal
from .rules.namespace_state import Scene

# The upgrade check words its advice for crd_install. Sentences that name these options are replaced with ours.
ADVICE = re.compile(r"`(allow_data_loss|migrate_stored_versions|state)\b")
UNREADABLE = (Reason.FORBIDDEN, Reason.NOT_FOUND, Reason.INVALID_MANIFEST, Reason.NOT_CONVERTIBLE)


def check_plan_crds(ctx: Context, goal: Goal, plan: Object, scene: Scene) -> None:
    """Raise if a CRD of the plan would hurt live objects, or if that cannot be ruled out."""
    packages = {entry.release.csv: entry.package for entry in plans.entries_of(plan, scene)}
    manifests, problems = Manifests(ctx, plan), Problems()
    for step in plan_steps.steps_of(plan, CRD.kind):
        package = packages.get(step.get("resolving", "")) or goal.package
        stays = f", so {plans.where_left([package], scene)}" if scene.installed(package) else ""
        with problems.catch(f"{Ref.of(plan)} for {step.get('resolving')} was not allowed to run{stays}. "):
            _check_step(ctx, goal, package, step, manifests)
    problems.raise_any()


def _check_step(ctx: Context, goal: Goal, package: str, step: Object, manifests: Manifests) -> None:
    name, allowed = step["resource"]["name"], goal.allows_data_loss(package)
    override = "set `allow_data_loss: true`"
    if package != goal.package and package in goal.declared:
        override += f" on the item that installs {package}"
    try:
        live = _live_crd(ctx, name)
        if live is None:
            return
        desired = manifests.crd(step)
        _refuse_what_olm_cannot_write(live, desired)
        check_upgrade(ctx, live, desired, CrdSafety(allow_data_loss=allowed))
    except BringupError as error:
        if error.reason in UNREADABLE:
            message = f"The change to CRD {name} could not be checked against its objects. {error.message}"
            if not allowed:
                raise BringupError(error.reason, f"{message} To go ahead unchecked, {override}.") from None
            ctx.warn_unverified(message)
        elif error.reason is Reason.DATA_LOSS:
            raise BringupError(error.reason, f"{_cause(error)} Migrate those objects first, or {override}.") from None
        elif error.reason is Reason.WEBHOOK_UNREACHABLE:
            raise BringupError(error.reason, f"{_cause(error)} To go ahead unchecked, {override}.") from None
        else:
            raise


def _cause(error: BringupError) -> str:
    return " ".join(sentence for sentence in re.split(r"(?<=\.) ", error.message) if not ADVICE.search(sentence))


def _refuse_what_olm_cannot_write(live: Object, desired: Object) -> None:
    """The plan would fail halfway, whatever the task allows."""
    if dropped := storage.dropped_while_stored(live, desired):
        raise BringupError(
            Reason.STORED_VERSION_IN_USE,
            f"CRD {name_of(live)} drops version {listing(dropped)}, which is still in its status.storedVersions. "
            f"First rewrite its objects as {storage_version(desired)} and remove the old version from that list; the "
            "module crd_install can do both.",
        )
    if desired["spec"].get("scope") not in (None, live["spec"]["scope"]):
        raise BringupError(
            Reason.REJECTED,
            f"CRD {name_of(live)} changes its scope to {desired['spec']['scope']}, which takes deleting it with all "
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


class Manifests:
    """The manifests of one plan's steps. Each unpacked bundle is read once."""

    def __init__(self, ctx: Context, plan: Object) -> None:
        self._ctx, self._plan = ctx, plan
        self._bundles: dict[Ref, list[Object]] = {}

    def crd(self, step: Object) -> Object:
        crd = as_v1(self._manifest(step))
        for csv_step in plan_steps.steps_of(self._plan, CSV.kind):
            if csv_step.get("resolving") == step.get("resolving"):
                crd = plan_steps.with_conversion_webhook(crd, self._manifest(csv_step))
        return crd

    def _manifest(self, step: Object) -> Object:
        resource, ref = step["resource"], plan_steps.bundle_config_map(step)
        objects = self._bundle(ref) if ref else _objects_in(resource.get("manifest", "").encode())
        for obj in objects:
            if (obj.get("kind"), dig(obj, "metadata", "name")) == (resource["kind"], resource["name"]):
                return obj
        message = f"{ref or 'The plan'} holds no readable manifest of {resource['kind']} {resource['name']}."
        raise BringupError(Reason.INVALID_MANIFEST, message)

    def _bundle(self, ref: Ref) -> list[Object]:
        if ref not in self._bundles:
            config_map = self._ctx.cluster.get(ref)
            if config_map is None:
                message = f"{ref}, into which OLM unpacked the bundle, is gone. Delete the plan to get a new one."
                raise BringupError(Reason.NOT_FOUND, message)
            self._bundles[ref] = [obj for data in plan_steps.bundle_files(config_map) for obj in _objects_in(data)]
        return self._bundles[ref]


def _objects_in(data: bytes) -> list[Object]:
    """Empty for a file that is no manifest, which a bundle may have."""
    for name in ("manifest.json", "manifest.yaml") if data.lstrip().startswith(b"{") else ("manifest.yaml",):
        with contextlib.suppress(BringupError):
            return [document.value for document in load_documents(data, name) if isinstance(document.value, dict)]
    return []
