"""Reads the manifests behind an InstallPlan's steps, and puts its CRDs through the upgrade check."""

from __future__ import annotations

import contextlib

from ...._base.errors import BringupError, Problems, Reason, about
from ...._base.kinds import CRD, CSV
from ...._base.objects import Object, Ref, dig
from ...._core.context import Context
from ...._crd.schema.shape import as_v1
from ...._manifests.loader import load_documents
from ...bundle_crds import OVERRIDE, check_bundle_crd
from ..approval.shared_plans import describe_installed
from ..desired import DesiredOperator
from ..namespace_state import NamespaceState
from .contents import bundle_config_map, bundle_files, contents_of, steps_of, with_conversion_webhook


class InstallPlanManifests:
    """The manifests of one InstallPlan's steps. Each unpacked bundle is read once."""

    def __init__(self, ctx: Context, install_plan: Object) -> None:
        self._ctx, self._install_plan = ctx, install_plan
        self._bundles: dict[Ref, list[Object]] = {}

    def crd(self, step: Object) -> Object:
        crd = as_v1(self._manifest(step))
        for csv_step in steps_of(self._install_plan, CSV.kind):
            if csv_step.get("resolving") == step.get("resolving"):
                crd = with_conversion_webhook(crd, self._manifest(csv_step))
        return crd

    def csv(self, name: str) -> Object:
        steps = steps_of(self._install_plan, CSV.kind)
        return self._manifest(next(step for step in steps if step["resource"]["name"] == name))

    def _manifest(self, step: Object) -> Object:
        resource, ref = step["resource"], bundle_config_map(step)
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
            self._bundles[ref] = [obj for data in bundle_files(config_map) for obj in _objects_in(data)]
        return self._bundles[ref]


def _objects_in(data: bytes) -> list[Object]:
    """Parse one file of a bundle. Empty if it is no manifest, which a bundle may have."""
    for name in ("manifest.json", "manifest.yaml") if data.lstrip().startswith(b"{") else ("manifest.yaml",):
        with contextlib.suppress(BringupError):
            return [document.value for document in load_documents(data, name) if isinstance(document.value, dict)]
    return []


def has_lost_bundle(ctx: Context, install_plan: Object) -> bool:
    """Whether a ConfigMap that its steps point to is gone. Those go with their catalog, and OLM does not notice."""
    steps = steps_of(install_plan, CSV.kind)
    try:
        return any(ctx.cluster.get(ref) is None for ref in filter(None, map(bundle_config_map, steps)))
    except BringupError as error:
        if error.reason is not Reason.FORBIDDEN:
            raise
        return False  # The check of its CRDs says so, if it needs them.


def check_install_plan_crds(
    ctx: Context, desired: DesiredOperator, install_plan: Object, observed: NamespaceState
) -> None:
    """Raise if a CRD of the InstallPlan would hurt live objects, or if that cannot be ruled out."""
    packages = {planned.bundle.csv: planned.package for planned in contents_of(install_plan, observed)}
    manifests, problems = InstallPlanManifests(ctx, install_plan), Problems()
    for step in steps_of(install_plan, CRD.kind):
        package = packages.get(step.get("resolving", "")) or desired.package
        stays = f", so {describe_installed([package], observed)}" if observed.installed(package) else ""
        with problems.catch(f"{Ref.of(install_plan)} for {step.get('resolving')} was not allowed to run{stays}. "):
            _check_step(ctx, desired, package, step, manifests)
    problems.raise_any()


def check_bundle_crds(ctx: Context, desired: DesiredOperator, install_plan: Object, refusal: str) -> None:
    """The same check for an InstallPlan that holds only the operator's own bundle. `refusal` begins each message."""
    manifests, problems = InstallPlanManifests(ctx, install_plan), Problems()
    for step in steps_of(install_plan, CRD.kind):
        with problems.catch(refusal):
            _check_step(ctx, desired, desired.package, step, manifests)
    problems.raise_any()


def _check_step(
    ctx: Context, desired: DesiredOperator, package: str, step: Object, manifests: InstallPlanManifests
) -> None:
    name, allowed = step["resource"]["name"], desired.allows_data_loss(package)
    override = OVERRIDE
    if package != desired.package and package in desired.stack_operators:
        override += f" on the item that installs {package}"
    with about(CRD.ref(name)):
        check_bundle_crd(ctx, name, lambda: manifests.crd(step), allowed=allowed, override=override)
