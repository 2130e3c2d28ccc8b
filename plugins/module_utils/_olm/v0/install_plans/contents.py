"""What an InstallPlan would install, and its steps. A step holds its manifest, or points to an unpacked bundle."""

from __future__ import annotations

import base64
import zlib
from collections.abc import Collection, Sequence
from typing import NamedTuple

from ...._base.kinds import CONFIG_MAP
from ...._base.objects import Kind, Object, Ref, annotations_of, dig, merged, name_of
from ...catalogs.csv import PROPERTIES, parse_json, properties
from ...catalogs.packages import Bundle, Channel
from ..namespace_state import NamespaceState, csvs_in, csvs_listed, current_csv, package_in

DEFERRED = "bringup.operators/deferred"  # The CSVs that we have taken out of an InstallPlan, separated by spaces.


class PlannedCsv(NamedTuple):
    """One CSV of an InstallPlan."""

    bundle: Bundle
    package: str
    property_list: str  # As JSON.
    is_new_dependency: bool = False  # The InstallPlan creates its Subscription too, as OLM does for a new dependency.
    skips: frozenset[str] = frozenset()

    @property
    def version(self) -> str:
        return self.bundle.version

    def properties(self, kind: str) -> list[Object]:
        if kind == "olm.package":
            return [{"packageName": self.package, "version": self.version}]
        return properties(self.property_list, kind)


def contents_of(install_plan: Object, observed: NamespaceState) -> list[PlannedCsv]:
    steps = [step for step in dig(install_plan, "status", "plan", default=[]) if "resource" in step]
    lookups = {lookup.get("identifier"): lookup for lookup in dig(install_plan, "status", "bundleLookups", default=[])}
    manifests = {
        s["resource"]["name"]: s["resource"].get("manifest")
        for s in steps
        if s["resource"]["kind"] == "ClusterServiceVersion"
    }
    subscribed = {step.get("resolving") for step in steps if step["resource"]["kind"] == "Subscription"}
    contents = []
    for name in csvs_in(install_plan):
        # A step holds either the CSV, or a pointer to the bundle that was unpacked.
        manifest = parse_json(manifests.get(name))
        bundle_properties = (
            dig(manifest, "metadata", "annotations", PROPERTIES)
            or dig(manifest, "properties")
            or dig(lookups, name, "properties")
        )
        package = dig(properties(bundle_properties, "olm.package"), 0, default={})
        version = package.get("version") or dig(manifest, "spec", "version", default="")
        skips = frozenset(dig(manifest, "spec", "skips", default=[]))
        owner = package.get("packageName") or observed.package_of(name)
        contents.append(PlannedCsv(Bundle(name, version), owner, bundle_properties or "", name in subscribed, skips))
    return contents


def to_install(install_plan: Object, observed: NamespaceState) -> list[PlannedCsv]:
    """The InstallPlan's CSVs that do not exist yet."""
    return [planned for planned in contents_of(install_plan, observed) if planned.bundle.csv not in observed.csvs]


def is_outdated(contents: Sequence[PlannedCsv], observed: NamespaceState) -> bool:
    """Whether the InstallPlan holds a CSV that no Subscription asks for any more, or a dependency that has one now."""
    wanted = {current_csv(subscription) for subscription in observed.subscriptions.values()}
    return any(
        observed.subscription_to(planned.package) if planned.is_new_dependency else planned.bundle.csv not in wanted
        for planned in contents
    )


def pending_install_plans(observed: NamespaceState) -> list[Object]:
    """The InstallPlans that a Subscription of the namespace needs approved."""
    wanted = filter(None, map(observed.next_csv, observed.subscriptions.values()))
    return [
        install_plan
        for csv in wanted
        if not observed.install_plans_for(csv, approved=True)
        for install_plan in observed.install_plans_for(csv, approved=False)
    ]


def pending_upgrade(observed: NamespaceState, subscription: Object, channel: Channel | None = None) -> Object | None:
    """The upgrade that waits for approval, as the modules return it."""
    next_csv = observed.next_csv(subscription)
    install_plans = observed.install_plans_for(next_csv, approved=False)
    if not install_plans or not observed.installed(package_in(subscription)):
        return None
    versions = {planned.bundle.csv: planned.bundle.version for planned in contents_of(install_plans[0], observed)}
    return {
        "csv": next_csv,
        "version": versions[next_csv] or None,
        "install_plan": name_of(install_plans[0]),
        "newest": channel.head.version if channel else None,
    }


ENCODING = "olm.contentEncoding"
GZIP_FORMAT = 16 + zlib.MAX_WBITS
LARGEST_FILE = 64 * 2**20


def steps_of(install_plan: Object, kind: str) -> list[Object]:
    return [step for step in dig(install_plan, "status", "plan", default=[]) if dig(step, "resource", "kind") == kind]


def kind_in(fields: Object) -> Kind:
    """The kind that OLM writes as `group`, `version` and `kind`, as in a step's `resource`."""
    return Kind(f"{fields.get('group', '')}/{fields.get('version', '')}".lstrip("/"), fields["kind"])


def only_for(install_plan: Object, csvs: Collection[str]) -> Object:
    """The InstallPlan without the other CSVs and their steps."""
    names = [name for name in csvs_listed(install_plan) if name in csvs]
    steps = [step for step in dig(install_plan, "status", "plan", default=[]) if step.get("resolving") in csvs]
    lookups = [
        each for each in dig(install_plan, "status", "bundleLookups", default=[]) if each.get("identifier") in csvs
    ]
    status = {"plan": steps, "bundleLookups": lookups or None}
    return dict(merged(install_plan, {"spec": {"clusterServiceVersionNames": names}, "status": status}))


def deferred_in(install_plan: Object) -> list[str]:
    """The CSVs that we have taken out of the InstallPlan."""
    kept = csvs_in(install_plan)
    without_steps = [name for name in csvs_listed(install_plan) if name not in kept]
    return [*annotations_of(install_plan).get(DEFERRED, "").split(), *without_steps]


def is_unpacking(install_plan: Object) -> bool:
    """An older OLM makes the InstallPlan first, and adds each bundle's steps once it has unpacked the image."""
    unpacked = {step["resource"]["name"] for step in steps_of(install_plan, "ClusterServiceVersion")}
    return any(
        lookup.get("identifier") not in unpacked for lookup in dig(install_plan, "status", "bundleLookups", default=[])
    )


def bundle_config_map(step: Object) -> Ref | None:
    """The ConfigMap that holds the step's manifest; None if the step holds it itself."""
    pointer = parse_json(dig(step, "resource", "manifest"))
    if dig(pointer, "kind") != "ConfigMap" or not dig(pointer, "catalogSourceName"):
        return None
    return CONFIG_MAP.ref(pointer.get("name", ""), pointer.get("namespace", ""))


def bundle_files(config_map: Object) -> list[bytes]:
    """The bundle's manifest files. Like OLM, this passes over any that cannot be decoded."""
    if annotations_of(config_map).get(ENCODING) != "gzip+base64":
        return [text.encode() for _key, text in sorted((config_map.get("data") or {}).items())]
    files = [_decompressed(data) for _key, data in sorted((config_map.get("binaryData") or {}).items())]
    return [content for content in files if content]


def _decompressed(data: str) -> bytes:
    try:
        # One layer of base64 is the API's, for binaryData, and the other is OLM's.
        return zlib.decompressobj(GZIP_FORMAT).decompress(base64.b64decode(base64.b64decode(data)), LARGEST_FILE)
    except (ValueError, zlib.error):
        return b""


def with_conversion_webhook(crd: Object, csv: Object) -> Object:
    """The CRD as it will be once the CSV runs: OLM adds the conversion webhook that the CSV declares for it."""
    for webhook in dig(csv, "spec", "webhookdefinitions", default=[]):
        if webhook.get("type") == "ConversionWebhook" and name_of(crd) in (webhook.get("conversionCRDs") or []):
            return dict(merged(crd, {"spec": {"conversion": {"strategy": "Webhook"}}}))
    return crd
