"""Which of olm_operator's options goes into which field of a ClusterExtension, and what its status says."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Sequence

from ..._base.objects import Object, annotations_of, condition, dig, merge_patch, merged, nested, owners_of
from ..._base.records import annotated_record
from ..._base.versions import is_exact, without_v
from ..catalogs.packages import Bundle
from ..controllers import NUDGED

CATALOG_NAME = "olm.operatorframework.io/metadata.name"
OWNER_KIND, OWNER_NAME = "olm.operatorframework.io/owner-kind", "olm.operatorframework.io/owner-name"
LONGEST_NAME = 53  # It becomes the name of a Helm release.
# Set until an install or upgrade has ended. It holds the merge patch that takes back any temporary settings.
UNFINISHED = "bringup.operators/unfinished"
SKIP_CRD_CHECK = {"install": {"preflight": {"crdUpgradeSafety": {"enforcement": "None"}}}}
ENFORCE_CRD_CHECK = {"install": {"preflight": {"crdUpgradeSafety": {"enforcement": "Strict"}}}}
IGNORE_EDGES = {"source": {"catalog": {"upgradeConstraintPolicy": "SelfCertified"}}}
FOLLOW_EDGES = {"source": {"catalog": {"upgradeConstraintPolicy": "CatalogProvided"}}}
# Set while we have OLM ignore the edges, because it takes an older version to be the installed one.
SELF_CERTIFIED = "bringup.operators/self-certified"
REVISION_KINDS = ("ClusterObjectSet", "ClusterExtensionRevision")  # Of the Boxcutter runtime, before 1.9 the latter.
DEPRECATIONS = ("PackageDeprecated", "ChannelDeprecated", "BundleDeprecated")


def default_name(package: str) -> str:
    if len(package) <= LONGEST_NAME:
        return package
    digest = hashlib.sha256(package.encode()).hexdigest()[:8]
    return f"{package[: LONGEST_NAME - len(digest) - 1].rstrip('.-')}-{digest}"


def installer_name(extension: str) -> str:
    """Of the service account that is made for it."""
    return f"{extension}-installer"


def owned_by(name: str) -> str:
    """The label selector for what OLM has installed for this ClusterExtension."""
    return f"{OWNER_KIND}=ClusterExtension,{OWNER_NAME}={name}"


def is_owned_by(obj: Object, name: str) -> bool:
    """Whether the ClusterExtension of this name owns the object, itself or through one of its revisions."""
    return any(
        re.fullmatch(rf"{re.escape(name)}-\d+", owner["name"])
        if owner["kind"] in REVISION_KINDS
        else (owner["kind"], owner["name"]) == ("ClusterExtension", name)
        for owner in owners_of(obj)
    )


def package_of(extension: Object) -> str:
    return str(dig(extension, "spec", "source", "catalog", "packageName", default=""))


def namespace_in(extension: Object) -> str:
    return str(extension["spec"]["namespace"])


def account_of(extension: Object | None) -> str:
    return str(dig(extension, "spec", "serviceAccount", "name", default=""))


def channels_of(extension: Object | None) -> list[str]:
    """None at all means every channel."""
    return list(dig(extension, "spec", "source", "catalog", "channels", default=[]))


def selector_in(extension: Object | None) -> Object:
    return dict(dig(extension, "spec", "source", "catalog", "selector", default={}))


def catalog_of(extension: Object | None) -> str:
    """Empty unless its selector names one catalog."""
    return str(dig(selector_in(extension), "matchLabels", CATALOG_NAME, default=""))


def version_range(extension: Object | None) -> str:
    return str(dig(extension, "spec", "source", "catalog", "version", default=""))


def pin_of(extension: Object | None) -> str:
    """Empty if it names no version, or a range."""
    version = version_range(extension).removeprefix("=").strip()
    return without_v(version) if is_exact(version) else ""


def approval_of(extension: Object | None) -> str:
    """OLM v1 has no approvals. A pin holds an operator as Manual does, and without one OLM upgrades it."""
    return "Manual" if pin_of(extension) else "Automatic"


def watched_namespace(extension: Object | None) -> str:
    """Empty for all namespaces."""
    return str(dig(extension, "spec", "config", "inline", "watchNamespace", default=""))


def installed_bundle(extension: Object | None) -> Bundle | None:
    bundle = dig(extension, "status", "install", "bundle")
    return Bundle(bundle["name"], bundle["version"]) if bundle else None


def is_stalled(extension: Object) -> bool:
    """Whether OLM reports a problem. Under the Boxcutter runtime, a healthy rollout has the reason RollingOut."""
    return condition(extension, "Progressing").get("reason") not in (None, "Succeeded", "RollingOut")


def may_be_held_back(extension: Object) -> bool:
    """Whether an upgrade can be pending. Without a pin, OLM takes each one that it is able to."""
    return bool(pin_of(extension)) or is_stalled(extension)


def deprecations(extension: Object) -> list[str]:
    found = [condition(extension, kind) for kind in DEPRECATIONS]
    subjects = (f"Package {package_of(extension)}", f"The channel of {package_of(extension)}", "The installed version")
    return [
        f"{subject} is deprecated: {each.get('message', '').strip()}"
        for subject, each in zip(subjects, found)
        if each.get("status") == "True"
    ]


def new_spec(package: str, namespace: str, account: str) -> Object:
    spec: Object = {"namespace": namespace, "source": {"sourceType": "Catalog", "catalog": {"packageName": package}}}
    return {**spec, "serviceAccount": {"name": account}} if account else spec


def declared_spec(manifest: Object) -> Object:
    """With the one field that the server fills in."""
    return dict(merged(FOLLOW_EDGES, manifest["spec"]))


def with_version(spec: Object, version: str) -> Object:
    return dict(merged(spec, {"source": {"catalog": {"version": version or None}}}))


def with_channels(spec: Object, channels: Sequence[str]) -> Object:
    return dict(merged(spec, {"source": {"catalog": {"channels": list(channels) or None}}}))


def with_catalog(spec: Object, catalog: str) -> Object:
    without_selector = merged(spec, {"source": {"catalog": {"selector": None}}})
    return dict(
        merged(without_selector, {"source": {"catalog": {"selector": {"matchLabels": {CATALOG_NAME: catalog}}}}})
    )


def with_watched_namespace(spec: Object, namespace: str) -> Object:
    changed = merged(spec, {"config": {"configType": "Inline", "inline": {"watchNamespace": namespace or None}}})
    return dict(changed if changed["config"]["inline"] else merged(changed, {"config": None}))


def is_unfinished(extension: Object | None) -> bool:
    return extension is not None and UNFINISHED in annotations_of(extension)


def lasting_spec(extension: Object) -> Object:
    """Its spec without the temporary settings of an upgrade that has not ended."""
    spec = merged(extension["spec"], annotated_record(extension, UNFINISHED, dict) or {})
    return dict(merged(spec, FOLLOW_EDGES) if SELF_CERTIFIED in annotations_of(extension) else spec)


def with_spec(extension: Object, spec: Object) -> Object:
    return {**merged(extension, {"metadata": {"annotations": {SELF_CERTIFIED: None}}}), "spec": spec}


def self_certified(extension: Object) -> Object:
    return dict(merged(extension, {"metadata": {"annotations": {SELF_CERTIFIED: "true"}}, "spec": IGNORE_EDGES}))


def with_new_generation(extension: Object) -> Object:
    """With a temporary setting that has no effect: a term in its selector that every catalog meets.

    OLM also tries again after an annotation has changed, but only `observedGeneration` shows that it has.
    """
    lasting, path = lasting_spec(extension), ("source", "catalog", "selector", "matchExpressions")
    term = {"key": NUDGED, "operator": "NotIn", "values": [str(extension["metadata"]["generation"])]}
    spec = merged(extension["spec"], nested(path, [*dig(lasting, *path, default=[]), term]))
    metadata = {"annotations": {UNFINISHED: json.dumps(merge_patch(spec, lasting))}}
    return {**merged(extension, {"metadata": metadata}), "spec": spec}


def skips_crd_check(spec: Object) -> bool:
    return bool(merged(spec, SKIP_CRD_CHECK) == spec)
