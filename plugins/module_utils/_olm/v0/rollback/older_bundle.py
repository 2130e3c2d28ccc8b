"""Gets the manifests of an older bundle, while the newer version still runs.

OLM shows a bundle only in an InstallPlan, and makes none for an older version of an installed operator. So we take the
InstallPlan that once installed it, or read the bundle from its catalog or its image. Failing both, we subscribe to it
in a temporary namespace, where the InstallPlan is never approved.
"""

from __future__ import annotations

import json
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from ...._base.errors import BringupError, Reason
from ...._base.kinds import CATALOG, CRD, CSV, NAMESPACE, OPERATOR_GROUP, SUBSCRIPTION
from ...._base.objects import Object, Ref, annotations_of, dig, name_of, with_annotation
from ...._base.ownership import with_created_label
from ...._base.snapshot import ClusterSnapshot, Query
from ...._core.context import Context
from ...._core.deleting.deletion import delete
from ...._core.edit import edit
from ...._core.readiness.status import Action, Status, StatusHistory, waiting
from ...._core.waiting.wait import wait
from ...catalogs.csv import PROPERTIES, properties
from ...catalogs.file_catalog import CatalogBundle
from .. import subscription_fields, verbs
from ..actions import perform
from ..approval.hold import CUT_SHORT
from ..approval.next_step import NO_PLAN_SECONDS
from ..desired import DesiredOperator
from ..diagnosis.catalog_status import GLOBAL_NAMESPACES
from ..diagnosis.install_status import subscription_deleted
from ..diagnosis.resolution import diagnose
from ..diagnosis.unpacking import failed_install_plan
from ..install_plans.contents import only_for, steps_of
from ..install_plans.manifests import InstallPlanManifests
from ..known_bundles import known_bundles
from ..namespace_state import NamespaceState, catalog_of, phase_of
from .record import TEMPORARY

TEMPORARY_FOR = "bringup.operators/preview-for"
CONDITIONS = ("olm.package.required", "olm.gvk.required", "olm.label.required", "olm.constraint", "olm.deprecated")


class UnseenBundleError(Exception):
    """The bundle cannot be seen while the newer version runs."""

    def __init__(self, cause: BringupError) -> None:
        super().__init__(cause.message)
        self.cause = cause


def known_install_plan(ctx: Context, desired: DesiredOperator, csv: str, observed: NamespaceState) -> Object | None:
    """An InstallPlan that shows the bundle, and takes no write to get."""
    if earlier := earlier_install_plan(ctx, csv, observed):
        return earlier
    options, subscription = (
        desired.stack_operators.get(desired.package),
        observed.subscriptions.get(desired.subscription),
    )
    found = known_bundles(ctx).with_manifests(csv, options, subscription, observed, ctx) if options else None
    running = observed.installed(desired.package) or {}
    return as_install_plan(*found) if found and not needs_resolving(found[0], running) else None


def needs_resolving(bundle: CatalogBundle, running: Object) -> bool:
    """Whether only OLM can tell that it would install the bundle, since it requires more than what runs."""
    met = annotations_of(running).get(PROPERTIES)
    return any(each not in properties(met, kind) for kind in CONDITIONS for each in bundle.properties(kind))


def as_install_plan(bundle: CatalogBundle, manifests: Sequence[Object]) -> Object:
    """The steps that OLM would make of the bundle, as far as our checks read them."""
    optional = {
        (each.get("kind"), each.get("name"))
        for value in bundle.properties("olm.manifests.optional")
        for each in dig(value, "manifests", default=[])
    }
    steps = []
    for obj in manifests:
        group, _slash, version = str(obj.get("apiVersion", "")).rpartition("/")
        kind, name = obj.get("kind", ""), dig(obj, "metadata", "name", default="")
        resource = {"group": group, "version": version, "kind": kind, "name": name, "manifest": json.dumps(obj)}
        steps.append({"resolving": bundle.name, "resource": resource, "optional": (kind, name) in optional})
    return {"spec": {"clusterServiceVersionNames": [bundle.name]}, "status": {"plan": steps}}


def earlier_install_plan(ctx: Context, csv: str, observed: NamespaceState) -> Object | None:
    """An InstallPlan of the namespace that still has the bundle's CRDs. OLM keeps only the last few. Writes nothing."""
    for install_plan in observed.install_plans:
        if _has_bundle(install_plan, csv):
            manifests = InstallPlanManifests(ctx, install_plan)
            try:
                manifests.csv(csv)
                for step in steps_of(only_for(install_plan, [csv]), CRD.kind):
                    manifests.crd(step)
            except BringupError as error:
                if error.reason in (Reason.NOT_FOUND, Reason.INVALID_MANIFEST):
                    continue
            return install_plan
    return None


def require_permissions(ctx: Context) -> None:
    with _as_unseen_bundle():
        for verb in ("create", "delete"):
            ctx.cluster.require_permission(verb, NAMESPACE, "")


def new_install_plan(ctx: Context, desired: DesiredOperator, subscription: Object, csv: str) -> Object:
    """Have OLM make an InstallPlan for `csv` in a temporary namespace. The caller must `clean_up` afterwards."""
    namespace = f"bringup-preview-{secrets.token_hex(4)}"
    ctx.say(f"Asking OLM for the manifests of {csv}, in the temporary namespace {namespace}.")
    with _as_unseen_bundle():
        if not edit(ctx.unreported(), desired.ref, lambda live: with_annotation(live, TEMPORARY, namespace)):
            raise BringupError(Reason.NOT_FOUND, f"{desired.ref} does not exist. Adopt the running version first.")
        is_global = desired.namespace in GLOBAL_NAMESPACES
        catalogs = [] if is_global else list(ctx.cluster.each(Query(CATALOG, desired.namespace)))
        for obj in _objects(namespace, desired, subscription, csv, catalogs):
            ctx.cluster.create(with_created_label(obj))
        try:
            return _await_install_plan(ctx, replace(desired, namespace=namespace, repair=False), csv)
        except BringupError as error:
            raise with_pull_secret_cause(error, catalog_of(subscription), catalogs) from None


def with_pull_secret_cause(error: BringupError, catalog: Ref, copied: Sequence[Object]) -> BringupError:
    """OLM unpacks a bundle in its catalog's namespace, which for a copy is the temporary one."""
    if error.reason is not Reason.BUNDLE_UNPACK_FAILED or catalog not in map(Ref.of, copied):
        return error
    return BringupError(
        error.reason,
        f"{error.message} The temporary namespace has a copy of {catalog} without its pull secrets, so a private "
        "bundle image cannot be pulled there. If that is the cause, use a catalog in OLM's global catalog namespace.",
    )


@contextmanager
def _as_unseen_bundle() -> Iterator[None]:
    try:
        yield
    except BringupError as error:
        if error.reason in CUT_SHORT:
            raise
        raise UnseenBundleError(error) from None


def clean_up(ctx: Context, ref: Ref) -> None:
    """Delete the temporary namespace that this Subscription names, if any."""
    name = annotations_of(ctx.cluster.get(ref) or {}).get(TEMPORARY)
    if not name:
        return
    ctx, namespace = ctx.unreported(), ctx.cluster.get(NAMESPACE.ref(name))
    # Whoever may edit the Subscription could have named any namespace.
    if namespace and annotations_of(namespace).get(TEMPORARY_FOR) == f"{ref.namespace}/{ref.name}":
        # A namespace takes a while to go, and until then its Subscription would look like a second install.
        delete(ctx, list(filter(None, [ctx.cluster.get(SUBSCRIPTION.ref(ref.name, name))])), purge=True)
        delete(ctx, [namespace], await_gone=False, purge=True)
    edit(ctx, ref, lambda live: with_annotation(live, TEMPORARY, None))


def _objects(
    namespace: str, desired: DesiredOperator, subscription: Object, csv: str, catalogs: Sequence[Object]
) -> list[Object]:
    """`catalogs` are those of the operator's namespace, which OLM offers to no other."""
    metadata = {
        "labels": {TEMPORARY: "true"},
        "annotations": {TEMPORARY_FOR: f"{desired.namespace}/{desired.subscription}"},
    }
    spec = subscription_fields.write(subscription["spec"], {"approval": "Manual", "starting_csv": csv, "config": None})
    if catalog_of(subscription) in map(Ref.of, catalogs):
        spec = subscription_fields.write(spec, {"source_namespace": namespace})
    addresses = {name_of(catalog): dig(catalog, "status", "connectionState", "address") for catalog in catalogs}
    copies = [
        CATALOG.ref(name, namespace).new(metadata=metadata, spec={"sourceType": "grpc", "address": address})
        for name, address in addresses.items()
        if address
    ]
    # OLM would run the InstallPlan as this account, which may do nothing. So approving it would be harmless.
    group = {"targetNamespaces": [namespace], "serviceAccountName": "default"}
    return [
        NAMESPACE.ref(namespace).new(metadata=metadata),
        *copies,
        OPERATOR_GROUP.ref("preview", namespace).new(metadata=metadata, spec=group),
        SUBSCRIPTION.ref(desired.subscription, namespace).new(metadata=metadata, spec=spec),
    ]


def _await_install_plan(ctx: Context, desired: DesiredOperator, csv: str) -> Object:
    found: list[Object] = []

    def evaluate(snapshot: ClusterSnapshot, history: StatusHistory) -> Sequence[Status]:
        nonlocal found
        observed = NamespaceState(snapshot, desired.namespace)
        found = [install_plan for install_plan in observed.install_plans if _has_bundle(install_plan, csv)]
        if found:
            return []
        subscription = observed.subscriptions.get(desired.subscription)
        if subscription is None:
            return [subscription_deleted(desired)]
        if broken := [install_plan for install_plan in observed.install_plans if phase_of(install_plan) == "Failed"]:
            return [failed_install_plan(desired, subscription, broken[0], observed, history)]
        message = f"OLM has not made the plan that shows the manifests of {csv} yet."
        resolve_again = Action(verbs.REQUEST_RESOLUTION, desired.ref)
        blocker = diagnose(desired, subscription, observed, history)
        return [blocker or waiting(desired.ref, message, resolve_again, NO_PLAN_SECONDS)]

    wait(ctx, evaluate, lambda action: perform(ctx.unreported(), desired, action))
    return found[0]


def _has_bundle(install_plan: Object, csv: str) -> bool:
    return any(step["resource"]["name"] == csv for step in steps_of(install_plan, CSV.kind))
