"""Every module's argument spec. The action plugin walks these too, so this file imports no flow."""

from __future__ import annotations

import os
from typing import Any

from ansible.module_utils.errors import AnsibleFallbackNotFound

from .._manifests import payload

Options = dict[str, dict[str, Any]]


def text(**more: Any) -> dict[str, Any]:
    return {"type": "str", **more}


def flag(default: bool = False) -> dict[str, Any]:
    return {"type": "bool", "default": default}


def texts(**more: Any) -> dict[str, Any]:
    return {"type": "list", "elements": "str", **more}


def entries(options: Options | None = None, **more: Any) -> dict[str, Any]:
    return {"type": "list", "elements": "dict", **({"options": options} if options else {}), **more}


RAW, MAPPING = {"type": "raw"}, {"type": "dict"}


def _from_environment(*names: str) -> str:
    """An empty variable, as an AWX credential with a blank field sets it, counts as none."""
    for name in names:
        if value := os.environ.get(f"K8S_AUTH_{name.upper()}"):
            return value
    raise AnsibleFallbackNotFound


def _with_fallbacks(options: Options, prefix: str = "") -> Options:
    return {
        name: {**spec, "fallback": (_from_environment, [prefix + each for each in (name, *spec.get("aliases", ()))])}
        for name, spec in options.items()
    }


PROXY_HEADERS = {"proxy_basic_auth": text(no_log=True), "basic_auth": text(no_log=True), "user_agent": text()}
CONNECTION: Options = {
    **_with_fallbacks(
        {
            "kubeconfig": RAW,
            "context": text(),
            "host": text(),
            "api_key": text(no_log=True),
            "validate_certs": {
                "type": "bool",
                "aliases": ["verify_ssl"],
            },  # A default would mask the kubeconfig's word.
            "ca_cert": {"type": "path", "aliases": ["ssl_ca_cert"]},
            "client_cert": {"type": "path", "aliases": ["cert_file"]},
            "client_key": {"type": "path", "aliases": ["key_file"]},
            "proxy": text(),
            "no_proxy": text(),
            "username": text(),
            "password": text(no_log=True),
            "persist_config": {"type": "bool"},
            "impersonate_user": text(),
            "impersonate_groups": texts(),
            "connect_timeout": {"type": "int", "default": 3},
        }
    ),
    "proxy_headers": {
        "type": "dict",
        "apply_defaults": True,
        "options": _with_fallbacks(PROXY_HEADERS, "proxy_headers_"),
    },
}
PEM_FILES = ("ca_cert", "client_cert", "client_key")
TASK: Options = {**CONNECTION, "expect_cluster_uid": text(), payload.OPTION: text(no_log=True)}


def _common(timeout: int, *states: str) -> Options:
    return {
        "state": text(default="present", choices=["present", *states, "absent"]),
        "wait": flag(default=True),
        "wait_timeout": {"type": "int", "default": timeout},
        "force_conflicts": flag(),
    }


SOURCES: Options = {"src": RAW, "remote_src": flag(), "definition": RAW}
RULES: Options = {"ready": RAW, "failed_when": RAW}
RULE: Options = {
    "condition": text(),
    "status": RAW,
    "reason": text(),
    "field": text(),
    "equals": RAW,
    "kind": text(),
    "name": text(),
}
TARGET: Options = {
    "api_version": text(),
    "kind": text(required=True),
    "namespace": text(),
    "name": text(),
    "selector": RAW,
}
GRACE: Options = {"failure_grace": {"type": "int", "default": 120}}
PURGE: Options = {"purge": flag()}
CRD_SAFETY: Options = {"allow_data_loss": flag(), "migrate_stored_versions": flag()}
AFTERWARDS: Options = {
    "patches": entries({**TARGET, "patch": MAPPING, "append": MAPPING}),
    "wait_for": entries({**TARGET, **RULES}),
}

COMPACT_CRD: Options = {
    "group": text(required=True),
    "kind": text(required=True),
    "plural": text(),
    "versions": {"type": "list", "elements": "raw"},
    "scope": text(default="Namespaced", choices=["Namespaced", "Cluster"]),
    "short_names": texts(),
    "categories": texts(),
    "schema": MAPPING,
    "columns": entries(),
    "status": flag(default=True),
    "scale": RAW,
    "validating_webhooks": entries(),
}
CRD_INSTALL: Options = {
    **_common(300),
    **SOURCES,
    **CRD_SAFETY,
    **PURGE,
    "crds": entries(COMPACT_CRD),
    "namespace": text(default="default"),
}
OLM_CATALOG: Options = {
    **_common(600),
    **GRACE,
    "name": text(required=True),
    "namespace": text(),
    "image": text(),
    "address": text(),
    "display_name": text(),
    "publisher": text(),
    "priority": {"type": "int"},
    "poll_interval": text(),
    "secrets": texts(no_log=False),
    "pod_config": MAPPING,
}
OLM_OPERATOR: Options = {
    **_common(1200, "latest"),
    **RULES,
    **GRACE,
    **AFTERWARDS,
    **PURGE,
    "name": text(required=True),
    "namespace": text(),
    "channel": RAW,
    "source": text(),
    "source_namespace": text(),
    "subscription_name": text(),
    "version": RAW,
    "starting_csv": text(),
    "approval": text(choices=["Automatic", "Manual"]),
    "config": MAPPING,
    "operator_group": text(),
    "operator_group_annotations": MAPPING,
    "target_namespaces": texts(),
    "namespace_labels": MAPPING,
    "namespace_annotations": MAPPING,
    "csv_namespace": text(),
    "allow_upgrades": texts(),
    "allow_data_loss": flag(),
    "repair": flag(),
    "resources": entries({**SOURCES, **RULES, "example": text(), "patch": MAPPING}),
}
OLM_OPERATOR_INFO: Options = {"name": text(), "namespace": text()}
VERSION_CHECK: Options = {"version": RAW, "container": text(), "deployments": texts()}
OPERATOR_DEPLOY: Options = {
    **_common(600, "restarted"),
    **SOURCES,
    **RULES,
    **GRACE,
    **AFTERWARDS,
    **CRD_SAFETY,
    **PURGE,
    **VERSION_CHECK,
    "name": text(required=True),
    "namespace": text(default="default"),
    "exclude": entries(TARGET),
    "create_only": entries(TARGET),
    "owners": entries({role: {"type": "dict", "required": True, "options": TARGET} for role in ("owned", "owner")}),
    "prune": flag(),
}
OPERATOR_DEPLOY_INFO: Options = {"name": text(), "namespace": text(), **VERSION_CHECK}
OVERRIDE: Options = {
    "type": text(default="Upgradeable"),
    "status": {"type": "raw", "required": True},
    "reason": text(default="Overridden"),
    "message": text(default="Set by a cluster administrator."),
}
OPERATOR_CONDITION_ENV: Options = {
    **_common(600),
    **GRACE,
    "name": text(required=True),
    "namespace": text(required=True),
    "service_accounts": texts(),
    "deployments": texts(),
    "overrides": entries(),
    "require_csv_owner": flag(default=True),
}

STACKABLE: dict[str, Options] = {
    "olm_catalog": OLM_CATALOG,
    "crd_install": CRD_INSTALL,
    "olm_operator": OLM_OPERATOR,
    "operator_deploy": OPERATOR_DEPLOY,
    "operator_condition_env": OPERATOR_CONDITION_ENV,
}
# Ansible would stop at the first bad item, so the module validates each one by itself.
ITEM: Options = {"name": text(required=True), "needs": texts(default=[]), **dict.fromkeys(STACKABLE, MAPPING)}
OPERATOR_STACK: Options = {
    "items": entries(required=True),
    "state": text(default="present", choices=["present", "inspected", "absent"]),
    "parallelism": {"type": "int", "default": 10},
    "wait_timeout": {"type": "int"},
}

CRD_SCAFFOLD: Options = {
    "group": text(required=True),
    "kind": text(required=True),
    "version": text(default="v1alpha1"),
    "dest": {"type": "path", "required": True},
    "plural": text(),
    "scope": text(choices=["Namespaced", "Cluster"]),
    "schema_from": {"type": "path"},
}

# Where the action plugin looks for `src` and `definition`.
WITH_SOURCES: dict[str, Options] = {
    **STACKABLE,
    "operator_stack": {"items": entries({name: {"options": options} for name, options in STACKABLE.items()})},
}
