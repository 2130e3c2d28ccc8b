"""The shapes of Kubernetes' own kinds, as far as we read them. The server checks all the rest."""

from __future__ import annotations

from typing import Any

from . import kinds
from .objects import Kind, Object
from .shapes import shape_problem

STRING_MAP = {"*": str}
METADATA = {"name": str, "namespace": str, "labels": STRING_MAP, "annotations": STRING_MAP, "ownerReferences": [{}]}

NAMED = {"name": str}
CONFIG_REFERENCES = {
    **dict.fromkeys(("configMap", "configMapRef", "configMapKeyRef", "secretRef", "secretKeyRef"), NAMED),
    "secret": {**NAMED, "secretName": str},
}
CONTAINER = {**NAMED, "env": [{**NAMED, "valueFrom": CONFIG_REFERENCES}], "envFrom": [CONFIG_REFERENCES]}
POD_SPEC = {
    "containers": [CONTAINER],
    "initContainers": [CONTAINER],
    "volumes": [{**CONFIG_REFERENCES, "projected": {"sources": [CONFIG_REFERENCES]}}],
}
WORKLOAD = {"spec": {"selector": {}, "template": {"metadata": METADATA, "spec": POD_SPEC}}}
WEBHOOKS = {"webhooks": [{"clientConfig": {"service": {**NAMED, "namespace": str}}}]}

SCHEMA: dict[str, Any] = {
    **dict.fromkeys(("type", "pattern", "format", "x-kubernetes-list-type"), str),
    **dict.fromkeys(("minimum", "maximum", "multipleOf"), float),
    **dict.fromkeys(("minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"), int),
    "enum": list,
    "required": [str],
    "x-kubernetes-list-map-keys": [str],
    "x-kubernetes-validations": [{"rule": str}],
}
SCHEMA.update(
    {keyword: [SCHEMA] for keyword in ("allOf", "anyOf", "oneOf")},
    properties={"*": SCHEMA},
    additionalProperties=(SCHEMA, bool),
    items=(SCHEMA, [SCHEMA]),
)
SCHEMA["not"] = SCHEMA
# v1beta1 also has these beside `versions`, for all of them at once.
VERSION_SETTINGS: Object = {"subresources": {}, "additionalPrinterColumns": [{}]}
CRD_SPEC = {
    **VERSION_SETTINGS,
    "group": str,
    "names": {"kind": str, "plural": str, "singular": str, "listKind": str, "shortNames": [str]},
    "version": str,
    "versions": [{**VERSION_SETTINGS, **NAMED, "schema": {"openAPIV3Schema": SCHEMA}}],
    "validation": {"openAPIV3Schema": SCHEMA},
    "conversion": {"webhook": {"clientConfig": {}}},
}

SHAPES: dict[Kind, Object] = {
    **dict.fromkeys((kinds.DAEMON_SET, kinds.DEPLOYMENT, kinds.JOB, kinds.REPLICA_SET, kinds.STATEFUL_SET), WORKLOAD),
    **dict.fromkeys((kinds.MUTATING_WEBHOOKS, kinds.VALIDATING_WEBHOOKS), WEBHOOKS),
    kinds.CONFIG_MAP: {"data": {}, "binaryData": {}},
    kinds.CRD: {"spec": CRD_SPEC},
    kinds.POD: {"spec": POD_SPEC},
    kinds.SECRET: {"data": {}, "stringData": {}},
    kinds.SERVICE_ACCOUNT: {"imagePullSecrets": [NAMED]},
}


def object_problem(obj: Object, kind: Kind) -> str | None:
    """What has the wrong type in an object of `kind`, or in a merge patch for one."""
    own = next((shape for known, shape in SHAPES.items() if (known.group, known.kind) == (kind.group, kind.kind)), {})
    return shape_problem(obj, {"apiVersion": str, "kind": str, "metadata": METADATA, **own})
