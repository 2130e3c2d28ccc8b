"""Valid options that use as much of each module as they can, for the fuzz tests to spoil."""

from .objects import NUMBER, TEXT, config_map, crd, fields, job, obj, secret, version, webhooks, workload

RBAC = "rbac.authorization.k8s.io"
COLUMN = {"name": "Size", "type": "integer"}


def schema():
    spec = fields(
        size={**NUMBER, "minimum": 1, "maximum": 9, "multipleOf": 1, "default": 1},
        colour={**TEXT, "enum": ["red"], "pattern": "^r", "maxLength": 9, "nullable": True},
        tags={"type": "array", "items": TEXT, "minItems": 1, "x-kubernetes-list-type": "set"},
        more={
            "type": "object",
            "additionalProperties": TEXT,
            "anyOf": [{"minProperties": 1}],
            "not": {"required": ["z"]},
        },
    )
    return {**spec, "required": ["size"], "x-kubernetes-validations": [{"rule": "self.size > 0"}]}


def widget_crd(group):
    served = version(spec=schema(), subresources={"status": {}})
    served["additionalPrinterColumns"] = [{**COLUMN, "jsonPath": ".spec.size"}]
    return crd(group, versions=[served], names={"shortNames": ["wd"]}, conversion={"strategy": "None"})


def widget(group):
    return obj(f"{group}/v1", "Widget", "w", spec={"size": 2, "colour": "red", "tags": ["a"], "more": {"a": "b"}})


def old_crd(group):
    written = {**crd(group, "Gadget"), "apiVersion": "apiextensions.k8s.io/v1beta1"}
    written["spec"].update(
        versions=[{"name": "v1", "served": True, "storage": True}],
        validation={"openAPIV3Schema": fields(metadata=fields(name=TEXT), kind=TEXT, spec=schema())},
        subresources={"status": {}},
        additionalPrinterColumns=[{**COLUMN, "JSONPath": ".spec.size"}],
    )
    return written


def manifests(name, group):
    app = workload(
        "app",
        labels={"version": "1.0"},
        env=[{"name": "A", "value": "b"}, {"name": "B", "valueFrom": {"secretKeyRef": {"name": "s", "key": "a"}}}],
        envFrom=[{"configMapRef": {"name": "c"}}],
        ports=[{"name": "web", "containerPort": 80}],
        pod={
            "serviceAccountName": "app",
            "volumes": [
                {"name": "a", "secret": {"secretName": "s"}},
                {"name": "b", "projected": {"sources": [{"configMap": {"name": "c"}}]}},
            ],
        },
    )
    app["spec"].update(replicas=0, strategy={"type": "Recreate"})
    finished = job("job", "example.com/job:1")
    finished["spec"].update(suspend=True, ttlSecondsAfterFinished=0)
    metadata = {"labels": {"a": "b"}, "annotations": {"a": "b"}, "finalizers": []}
    role = {"apiGroup": RBAC, "kind": "Role", "name": "r"}
    service = {"service": {"name": "app", "namespace": name}, "caBundle": ""}
    return [
        {**config_map("c", a="b"), "metadata": {"name": "c", **metadata}},
        {**secret("s", a="b"), "type": "Opaque", "data": {"b": "Yg=="}},
        obj("v1", "ServiceAccount", "app", imagePullSecrets=[{"name": "s"}]),
        obj("v1", "Service", "app", spec={"selector": {"app": "app"}, "ports": [{"port": 80}]}),
        obj(f"{RBAC}/v1", "RoleBinding", "b", roleRef=role, subjects=[{"kind": "ServiceAccount", "name": "app"}]),
        webhooks(name, f"unused.{group}", service, failurePolicy="Fail", namespaceSelector={"matchLabels": {"a": "b"}}),
        app,
        finished,
    ]


def afterwards():
    target = {"api_version": "v1", "kind": "ConfigMap", "name": "c"}
    return {
        "patches": [
            {**target, "patch": {"metadata": {"labels": {"b": "c"}}}, "append": {"metadata.finalizers": ["a.io/b"]}},
            {"kind": "Secret", "name": "s", "patch": {"stringData": {"c": "d"}}},
        ],
        "wait_for": [{"kind": "ConfigMap", "selector": {"a": "b"}, "ready": [{"field": "data.a", "equals": "b"}]}],
    }


def deploy_options(name):
    picked = {"kind": "ConfigMap", "name": "c"}
    return {
        "name": "options",
        "namespace": name,
        "state": "present",
        "src": ["more.yml"],
        "definition": [config_map("c", a="b"), secret("s", a="b"), config_map("left-out")],
        "exclude": [{"kind": "ConfigMap", "name": "left-out"}],
        "create_only": [{"kind": "Secret", "selector": "!a"}],
        "owners": [{"owned": {"kind": "Secret"}, "owner": picked}],
        "failed_when": {**picked, "condition": "Failed", "status": True, "reason": "Why"},
        "failure_grace": 1,
        "prune": True,
        **afterwards(),
    }


def compact_crd(group):
    return {
        "group": group,
        "kind": "Gizmo",
        "plural": "gizmos",
        "short_names": ["gz"],
        "versions": ["v1", {"name": "v2", "storage": True, "schema": fields(spec=TEXT), "columns": []}],
        "schema": {"openAPIV3Schema": fields(spec=fields(replicas=NUMBER))},
        "columns": [{**COLUMN, "json_path": ".spec.size"}],
        "scale": {"spec_replicas_path": ".spec.replicas"},
        "validating_webhooks": [
            {"name": "a", "service": {"name": "s", "namespace": "n"}, "ca_bundle": "", "operations": ["CREATE"]},
            {"client_config": {"service": {"name": "s", "namespace": "n"}}},
        ],
    }


def operator_options(name, package):
    return {
        "name": package,
        "namespace": name,
        "source": name,
        "channel": "stable",
        "version": "1.0.0",
        "approval": "Manual",
        "subscription_name": "sub",
        "operator_group": "group",
        "operator_group_annotations": {"a": "b"},
        "target_namespaces": [name],
        "namespace_labels": {"a": "b"},
        "allow_upgrades": ["other"],
        "config": {
            "env": [{"name": "A", "value": "b"}],
            "envFrom": [{"secretRef": {"name": "s"}}],
            "nodeSelector": {"a": "b"},
            "tolerations": [{"key": "a"}],
            "resources": {"limits": {"cpu": "1"}},
        },
        "resources": [{"example": "Widget", "patch": {"metadata": {"name": "w"}}}, {"definition": config_map("c")}],
        **afterwards(),
    }


def cases(name, group, package):
    """A module and its options, by a name for the test. The namespace `name` holds `manifests` and a widget."""
    where = {"name": name, "namespace": name}
    objects = manifests(name, group)
    changed = [{**each, "metadata": {**each["metadata"], "labels": {"new": "label"}}} for each in objects]
    changed_crd = widget_crd(group)
    changed_crd["spec"]["names"]["categories"] = ["all"]
    catalog = {"name": f"{name}-new", "image": "example.com/catalog:1", "poll_interval": "1h", "priority": 1}
    override = {"type": "Upgradeable", "status": True, "reason": "Why", "message": "Because."}
    items = [
        {"name": "a", "needs": ["b"], "operator_deploy": {**where, "definition": config_map("c", a="b")}},
        {"name": "b", "crd_install": {"crds": [{"group": group, "kind": "Gizmo"}]}},
    ]
    return {
        "new manifests": ("operator_deploy", {"name": name, "namespace": f"{name}-new", "definition": objects}),
        "changed manifests": ("operator_deploy", {**where, "definition": changed}),
        "removed manifests": ("operator_deploy", {**where, "state": "absent", "definition": [*objects, changed_crd]}),
        "deploy options": ("operator_deploy", deploy_options(name)),
        "changed CRD": ("crd_install", {"namespace": name, "definition": [changed_crd, widget(group)]}),
        "removed CRD": ("crd_install", {"state": "absent", "purge": True, "definition": changed_crd}),
        "v1beta1 CRD": ("crd_install", {"definition": old_crd(group)}),
        "compact CRD": ("crd_install", {"crds": [compact_crd(group)]}),
        "catalog": ("olm_catalog", {**catalog, "secrets": ["s"], "pod_config": {"nodeSelector": {"a": "b"}}}),
        "operator": ("olm_operator", operator_options(name, package)),
        "operator info": ("olm_operator_info", {"name": package, "namespace": name}),
        "deploy info": (
            "operator_deploy_info",
            {**where, "version": "1.0", "container": "app", "deployments": ["app"]},
        ),
        "condition": (
            "operator_condition_env",
            {**where, "deployments": ["app"], "service_accounts": ["app"], "overrides": [override]},
        ),
        "stack": ("operator_stack", {"items": items, "parallelism": 2, "state": "present"}),
        "scaffold": (
            "crd_scaffold",
            {"group": group, "kind": "Widget", "version": "v2", "plural": "widgets", "dest": "a.yml"},
        ),
    }
