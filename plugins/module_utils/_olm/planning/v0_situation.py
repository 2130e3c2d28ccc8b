"""Reads what an operator's route on OLM v0 depends on. It does without the item's check, which may have failed."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from ..._base.errors import BringupError
from ..._base.kinds import CRD, CSV
from ..._base.objects import Object, dig
from ..._base.snapshot import ClusterSnapshot
from ..._core.context import Context
from ..catalogs.packages import Bundle, CatalogPackage, preferred_package
from ..options import OperatorOptions
from ..v0 import package_server, subscription_fields
from ..v0.approval import hold_steps
from ..v0.install_plans.contents import bundle_config_map, contents_of, steps_of
from ..v0.install_plans.manifests import InstallPlanManifests
from ..v0.installing.prediction import is_catalog_predicted
from ..v0.namespace_state import NamespaceState
from .contents import Contents
from .v0_route import Situation


def situation_of(
    options: OperatorOptions, existing: Object | None, observed: NamespaceState, ctx: Context
) -> Situation:
    """`existing` is the operator's Subscription."""
    fields = subscription_fields.read(existing)
    is_switching = subscription_fields.would_switch(options, existing)
    # Without a namespace, a query would be about all of them.
    packages = observed.other_operators(options.name) if observed.namespace else ()
    others = {package: csv for package in packages if (csv := observed.installed(package))}
    installed = observed.installed(options.name) if observed.namespace else None
    is_held = (
        not installed  # Unless none of its CRDs exists, and then there is nothing to refuse.
        or subscription_fields.is_held(existing)
        or is_catalog_predicted(fields["source"] or "", ctx)
        or hold_steps.starts_upgrade(options, existing, observed, is_behind=True)
    )
    return Situation(
        options,
        existing,
        running=Contents.of_csv(installed) if installed else None,
        pending=_pending(existing, observed, ctx) if existing and not is_switching else None,
        live=_live_package(options, existing, observed, ctx),
        has_manual_neighbour=bool(observed.namespace) and observed.has_manual_neighbour(options.name),
        is_held=is_held,
        neighbours={package: Contents.of_csv(csv) for package, csv in others.items()},
        served_apis=frozenset(api for csv in others.values() for api in owned_apis(csv["spec"])),
    )


def owned_apis(spec: Object | None) -> Iterator[tuple[str, str]]:
    for crd in dig(spec, "customresourcedefinitions", "owned", default=[]):
        yield crd["name"].partition(".")[2], crd.get("kind", "")
    for service in dig(spec, "apiservicedefinitions", "owned", default=[]):
        yield service.get("group", ""), service.get("kind", "")


def _live_package(
    options: OperatorOptions, existing: Object | None, observed: NamespaceState, ctx: Context
) -> CatalogPackage | None:
    (source, source_namespace), snapshot = source_of(options, existing), observed.snapshot
    namespace = observed.namespace or source_namespace or "default"
    if not can_look_up(snapshot, options.name, namespace) or is_catalog_predicted(source, ctx):
        return None
    found = package_server.find_package(snapshot, options.name, namespace, source, source_namespace)
    with contextlib.suppress(BringupError):  # The check reports a package that several catalogs offer.
        return preferred_package(found) if found else None
    return None


def source_of(options: OperatorOptions, existing: Object | None) -> tuple[str, str]:
    """The catalog's name and namespace. Each is empty if neither the task nor the Subscription gives it."""
    fields = subscription_fields.read(existing)
    source = options.source or fields["source"] or ""
    return source, options.source_namespace or (fields["source_namespace"] if source == fields["source"] else "") or ""


def can_look_up(snapshot: ClusterSnapshot, package: str, namespace: str) -> bool:
    return not package_server.package_server_down(snapshot, package_server.package_query(package, namespace))


def _pending(subscription: Object, observed: NamespaceState, ctx: Context) -> Contents | None:
    next_csv = observed.next_csv(subscription)
    for install_plan in (
        *observed.install_plans_for(next_csv, approved=False),
        *observed.install_plans_for(next_csv, approved=True),
    ):
        bundle = next(each.bundle for each in contents_of(install_plan, observed) if each.bundle.csv == next_csv)
        if bundle.version:
            return _InstallPlanContents(ctx, install_plan).of(bundle)
    return None


class _InstallPlanContents(InstallPlanManifests):
    def of(self, bundle: Bundle) -> Contents:
        """What an InstallPlan holds of one bundle. Only its name, if OLM has not unpacked it or we may not read it."""
        steps = [step for step in steps_of(self._install_plan, CSV.kind) if step["resource"]["name"] == bundle.csv]
        crds = [step for step in steps_of(self._install_plan, CRD.kind) if step.get("resolving") == bundle.csv]
        with contextlib.suppress(BringupError):
            for step in steps:
                csv, unpacked = self._manifest(step), bundle_config_map(step)
                return Contents.of_csv(csv, self._bundle(unpacked) if unpacked else [csv, *map(self._manifest, crds)])
        return Contents(bundle)
