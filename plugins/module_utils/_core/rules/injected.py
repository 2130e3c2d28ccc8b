"""From an object as written to the object that we apply, leaving alone what servers and controllers fill in."""

from __future__ import annotations

import base64
import json
import re

from ..._base import kinds
from ..._base.changes import BOOKKEEPING
from ..._base.managed_fields import entries_of, holders_of
from ..._base.masking import LAST_APPLIED
from ..._base.objects import Object, annotations_of, dig, labels_of, merged, nested, without
from ..._base.ownership import AKS_ENFORCER, CREATED, MANAGER, fields_held, is_ours, marked
from .adoption import is_installer

PULL_SECRETS = "bringup.operators/pull-secrets"
CA_PLACEHOLDERS = (None, "", "Cg==", "\n")
CONVERSION_CA = ("spec", "conversion", "webhook", "clientConfig", "caBundle")
AKS_LABELS = re.compile(r"control-plane|kubernetes\.azure\.com/.+")
OPENSHIFT_CA_KEYS = {
    "config.openshift.io/inject-trusted-cabundle": "ca-bundle.crt",
    "service.beta.openshift.io/inject-cabundle": "service-ca.crt",
}


def cleaned(written: Object) -> Object:
    """An object less what a server set on it, and less placeholders for what a controller will inject."""
    server_set = (*BOOKKEEPING, "deletionTimestamp", "deletionGracePeriodSeconds")
    metadata = {key: value for key, value in written["metadata"].items() if key not in server_set}
    obj: Object = {**{key: value for key, value in written.items() if key != "status"}, "metadata": metadata}
    for annotation in (LAST_APPLIED, "deployment.kubernetes.io/revision"):
        obj = without(obj, "metadata", "annotations", annotation)
    obj = without(obj, "metadata", "labels", CREATED)
    obj["metadata"] = {key: value for key, value in obj["metadata"].items() if value not in (None, "", {}, [])}
    if kinds.SECRET.matches(obj):
        return with_data_only(obj)
    if kinds.CLUSTER_ROLE.matches(obj) and obj.get("aggregationRule"):
        return without(obj, "rules")
    if kinds.CSV.matches(obj) and isinstance(dig(obj, "spec", "version"), str):
        # OLM writes the version back without its v, and so comes to hold the field.
        return dict(merged(obj, {"spec": {"version": obj["spec"]["version"].removeprefix("v")}}))
    return _without_ca_placeholders(obj)


def beside(desired: Object, live: Object | None) -> Object:
    """`desired`, with our mark and with whatever of `live` applying it must not undo."""
    if live is None or is_ours(live):
        desired = marked(desired)
    if kinds.SERVICE_ACCOUNT.matches(desired):
        return _with_pull_secrets(desired, live)
    if live is None:
        return desired
    if kinds.SECRET.matches(desired) or kinds.CONFIG_MAP.matches(desired):
        return _without_filled_keys(desired, live)
    if _has_webhooks(desired):
        return {**desired, "webhooks": [_with_aks_expressions(hook, live) for hook in desired["webhooks"]]}
    scales = kinds.DEPLOYMENT.matches(desired) or kinds.STATEFUL_SET.matches(desired)
    # Giving up a count that only we hold would reset it to one.
    if scales and dig(desired, "spec", "replicas") is None and "f:replicas" in fields_held(live).get("f:spec", {}):
        return dict(merged(desired, {"spec": {"replicas": live["spec"]["replicas"]}}))
    return desired


def with_data_only(secret: Object) -> Object:
    """The server does not track who set `stringData`, so a key dropped from it would stay for ever."""
    texts = secret.get("stringData") or {}
    encoded = {
        key: base64.b64encode(("" if text is None else str(text)).encode()).decode() for key, text in texts.items()
    }
    return dict(merged(secret, {"stringData": None, "data": encoded})) if encoded else without(secret, "stringData")


def _without_ca_placeholders(obj: Object) -> Object:
    if kinds.CRD.matches(obj):
        return _without_placeholder(obj, *CONVERSION_CA)
    if kinds.API_SERVICE.matches(obj):
        return _without_placeholder(obj, "spec", "caBundle")
    if _has_webhooks(obj):
        return {**obj, "webhooks": [_without_placeholder(h, "clientConfig", "caBundle") for h in obj["webhooks"]]}
    if kinds.CONFIG_MAP.matches(obj):
        for mark, key in OPENSHIFT_CA_KEYS.items():
            if mark in labels_of(obj) or mark in annotations_of(obj):
                obj = _without_placeholder(obj, "data", key)
    return obj


def _has_webhooks(obj: Object) -> bool:
    admits = kinds.VALIDATING_WEBHOOKS.matches(obj) or kinds.MUTATING_WEBHOOKS.matches(obj)
    return admits and isinstance(obj.get("webhooks"), list)


def _without_filled_keys(desired: Object, live: Object) -> Object:
    """A key that is declared empty is a place for the application, or for a person, to put a value."""
    given = desired.get("data")
    for key, value in given.items() if isinstance(given, dict) else ():
        if value == "" and dig(live, "data", key):
            holders = holders_of(live, "f:data", f"f:{key}")
            if any(entry.get("manager") != MANAGER and not is_installer(entry) for entry in holders):
                desired = without(desired, "data", key)
    return desired


def _with_aks_expressions(hook: Object, live: Object) -> Object:
    """AKS keeps every webhook away from its own namespaces, by adding to the webhook's namespaceSelector."""
    if not any(entry.get("manager") == AKS_ENFORCER for entry in entries_of(live)):
        return hook
    path = ("namespaceSelector", "matchExpressions")
    live_hook = next((each for each in live.get("webhooks") or [] if each["name"] == dig(hook, "name")), None)
    present, declared = dig(live_hook, *path, default=[]), dig(hook, *path, default=[])
    added = [e for e in present if e not in declared and AKS_LABELS.fullmatch(e["key"])]
    if not added or not isinstance(declared, list):
        return hook
    is_unchanged = [each for each in present if each not in added] == declared
    return dict(merged(hook, nested(path, present if is_unchanged else declared + added)))


def _without_placeholder(obj: Object, *path: str) -> Object:
    return without(obj, *path) if dig(obj, *path) in CA_PLACEHOLDERS else obj


def _with_pull_secrets(account: Object, live: Object | None) -> Object:
    """The list is atomic, so the server cannot tell our entries from injected ones. An annotation does."""
    declared = [dig(entry, "name") for entry in account.get("imagePullSecrets") or []]
    noted = annotations_of(live).get(PULL_SECRETS) if live else None
    if not declared and noted is None:
        return without(account, "imagePullSecrets")
    present = [entry.get("name") for entry in dig(live, "imagePullSecrets", default=[])]
    dropped = set(json.loads(noted or "[]")) - set(declared)
    names = [name for name in present if name not in dropped] + [name for name in declared if name not in present]
    patch = {
        "metadata": {"annotations": {PULL_SECRETS: json.dumps(declared)}},
        "imagePullSecrets": [{"name": name} for name in names],
    }
    return dict(merged(account, patch))
