"""From OLM v0's objects back to the options that would make them."""

from __future__ import annotations

from collections.abc import Iterator

from ..._base.kinds import CATALOG, CSV, OPERATOR_GROUP, SUBSCRIPTION
from ..._base.masking import is_sensitive
from ..._base.objects import Object, dig, is_deleting, name_of, namespace_of
from ..._base.redaction import secret_paths
from ..._base.snapshot import ClusterSnapshot
from ..._base.text import listing
from ..._export.entries import ExportEntry, Found, LeftOut, without_empty
from ..catalogs.csv import NOT_COPIED, bundle_of, crds_of
from ..provenance import catalog_origin, operator_origin
from . import subscription_fields
from .diagnosis.catalog_status import GLOBAL_NAMESPACES
from .namespace_state import NamespaceState, is_manual, package_in, phase_of
from .watched_namespaces import SHARED_NAMESPACES, targets_of

CATALOG_FIELDS = {
    "image": ("image",),
    "address": ("address",),
    "display_name": ("displayName",),
    "publisher": ("publisher",),
    "priority": ("priority",),
    "poll_interval": ("updateStrategy", "registryPoll", "interval"),
    "secrets": ("secrets",),
    "pod_config": ("grpcPodConfig",),
}


def catalogs(snapshot: ClusterSnapshot) -> Iterator[Found]:
    for catalog in snapshot.find(CATALOG):
        if not is_deleting(catalog):
            yield _catalog(catalog)


def _catalog(catalog: Object) -> Found:
    name, namespace = name_of(catalog), namespace_of(catalog)
    what = f"Catalog {namespace}/{name}"
    if origin := catalog_origin(catalog):
        return LeftOut(what, origin)
    options = without_empty({option: dig(catalog, "spec", *path) for option, path in CATALOG_FIELDS.items()})
    if ("image" in options) == ("address" in options):
        return LeftOut(what, "olm_catalog takes a catalog with either an image or an address", is_missed=True)
    place = without_empty({"namespace": namespace, "create_namespace": namespace not in GLOBAL_NAMESPACES})
    notes = ["On another cluster, create its pull secrets first."] if "secrets" in options else []
    return ExportEntry({"name": name, **place, **options}, notes)


def operators(snapshot: ClusterSnapshot) -> Iterator[Found]:
    namespaces = {namespace_of(obj) for obj in (*snapshot.find(SUBSCRIPTION), *snapshot.find(CSV, "", NOT_COPIED))}
    for namespace in sorted(namespaces):
        observed = NamespaceState(snapshot, namespace)
        for subscription in observed.subscriptions.values():
            if not is_deleting(subscription):
                yield _operator(subscription, observed)
        for name, csv in observed.csvs.items():
            if not observed.subscription_to(observed.package_of(name)) and not is_deleting(csv):
                origin = operator_origin(csv)
                yield LeftOut(f"CSV {namespace}/{name}", origin or "it has no Subscription", is_missed=not origin)


def _operator(subscription: Object, observed: NamespaceState) -> Found:
    package, namespace = package_in(subscription), observed.namespace
    csv = observed.installed(package)
    version = bundle_of(csv).version if csv else ""
    what = " ".join(filter(None, ["Operator", package, version, "in", namespace]))
    if origin := operator_origin(subscription):
        return LeftOut(what, origin)
    if csv is None:
        return LeftOut(what, "it is subscribed, but no version is installed", is_missed=True)
    if observed.subscription_to(package) is not subscription:
        return LeftOut(f"Subscription {namespace}/{name_of(subscription)}", f"it is a second one for {package}")
    fields = subscription_fields.read(subscription)
    options = {"name": package, "namespace": namespace}
    options.update((option, fields[option]) for option in subscription_fields.CHANNEL_OPTIONS)
    notes = []
    if is_manual(subscription):
        options["version" if version else "starting_csv"] = version or name_of(csv)
    elif any(map(is_manual, observed.subscriptions.values())):
        notes.append(f'Only a Manual neighbour holds it. For the same version elsewhere, add version: "{version}".')
    else:
        notes.append(f'Upgrades automatically. To hold it where it is, add version: "{version}".')
    if phase_of(csv) != "Succeeded":
        notes.append(f"Its CSV was in the phase {phase_of(csv) or 'Pending'}.")
    if name_of(subscription) != package:
        options["subscription_name"] = name_of(subscription)
    group_options, group_notes = _group(observed)
    config = {"config": fields["config"]} if any((fields["config"] or {}).values()) else {}
    encrypted = {path: False for path in secret_paths(config) if is_sensitive(subscription) and path[-1] != "name"}
    crds = crds_of(csv, "owned") | crds_of(csv, "required")  # A dependency has no entry of its own.
    return ExportEntry(
        {**without_empty(options), **group_options, **config}, [*notes, *group_notes], in_secrets=encrypted, crds=crds
    )


def _group(observed: NamespaceState) -> tuple[Object, list[str]]:
    """The options and notes for the namespace's OperatorGroup."""
    namespace = observed.namespace
    groups = observed.snapshot.find(OPERATOR_GROUP, namespace)
    if len(groups) != 1:
        return {}, [f"Its namespace has {len(groups)} OperatorGroups, and OLM needs exactly one."]
    group, notes = groups[0], []
    options: Object = {}
    if name_of(group) != namespace and namespace not in SHARED_NAMESPACES:
        options["operator_group"] = name_of(group)
    if any(dig(group, "spec", "selector", default={}).values()) and not dig(group, "spec", "targetNamespaces"):
        # A list would replace the selector as soon as another namespace matches it.
        notes.append("Its OperatorGroup selects namespaces by label. On another cluster, create that group first.")
    else:
        options["target_namespaces"] = sorted(targets_of(group))
        if others := sorted(targets_of(group) - {namespace}):
            notes.append(f"On another cluster, first create the namespaces that it watches: {listing(others)}.")
    if account := dig(group, "spec", "serviceAccountName"):
        notes.append(f"Its OperatorGroup installs as {account}. On another cluster, create that group first.")
    return options, notes
