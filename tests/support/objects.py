"""Small objects for tests to start from."""

ANYTHING = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
TEXT, NUMBER = {"type": "string"}, {"type": "integer"}


def obj(api_version, kind, name, namespace=None, metadata=None, **fields):
    names = {"name": name, **({"namespace": namespace} if namespace else {}), **(metadata or {})}
    return {"apiVersion": api_version, "kind": kind, "metadata": names, **fields}


def fields(**properties):
    return {"type": "object", "properties": properties}


def version(name="v1", spec=ANYTHING, storage=True, status=ANYTHING, **more):
    schema = {"openAPIV3Schema": fields(spec=spec, status=status)}
    return {"name": name, "served": True, "storage": storage, "schema": schema, **more}


def crd(group, kind="Widget", versions=None, names=None, **spec):
    names = {"kind": kind, "plural": f"{kind.lower()}s", **(names or {})}
    spec = {"group": group, "scope": "Namespaced", "names": names, "versions": versions or [version()], **spec}
    return obj("apiextensions.k8s.io/v1", "CustomResourceDefinition", f"{names['plural']}.{group}", spec=spec)


def config_map(name, namespace=None, **data):
    return obj("v1", "ConfigMap", name, namespace, data=data)


def secret(name, namespace=None, **data):
    return obj("v1", "Secret", name, namespace, stringData=data)


def workload(
    name, image="example.com/app:1.0", kind="Deployment", namespace=None, labels=None, delay=None, pod=None, **container
):
    annotations = {"annotations": {"sandbox.bringup.operators/delay": str(delay)}} if delay else {}
    template = {
        "metadata": {"labels": {"app": name}, **annotations},
        "spec": {"containers": [{"name": "app", "image": image, **container}], **(pod or {})},
    }
    spec = {"selector": {"matchLabels": {"app": name}}, "template": template}
    return obj("apps/v1", kind, name, namespace, {"labels": labels} if labels else None, spec=spec)


def job(name, image):
    pod = {"restartPolicy": "Never", "containers": [{"name": "run", "image": image}]}
    return obj("batch/v1", "Job", name, spec={"backoffLimit": 0, "template": {"spec": pod}})


def webhooks(name, group, client, **more):
    rule = {"apiGroups": [group], "apiVersions": ["*"], "resources": ["*"], "operations": ["CREATE", "UPDATE"]}
    hook = {"name": f"check.{group}", "clientConfig": client, "rules": [rule], "sideEffects": "None"}
    hook.update(admissionReviewVersions=["v1"], **more)
    return obj("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", name, webhooks=[hook])


def subscription(package, namespace, source, name=None, **spec):
    spec = {"name": package, "source": source, "sourceNamespace": "olm", **spec}
    return obj("operators.coreos.com/v1alpha1", "Subscription", name or package, namespace, spec=spec)


def cluster_extension(package, namespace, source, account, **catalog):
    selector = {"matchLabels": {"olm.operatorframework.io/metadata.name": source}}
    origin = {"sourceType": "Catalog", "catalog": {"packageName": package, "selector": selector, **catalog}}
    spec = {"namespace": namespace, "serviceAccount": {"name": account}, "source": origin}
    return obj("olm.operatorframework.io/v1", "ClusterExtension", package, spec=spec)


def administrator(name, namespace):
    """A service account that may do anything."""
    account = {"kind": "ServiceAccount", "name": name, "namespace": namespace}
    role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"}
    binding = obj("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", namespace, subjects=[account], roleRef=role)
    return [obj("v1", "ServiceAccount", name, namespace), binding]


def operator_group(name, namespace, targets=None, **more):
    spec = {"targetNamespaces": targets} if targets else {}
    return obj("operators.coreos.com/v1", "OperatorGroup", name, namespace, spec=spec, **more)


def catalog_source(name, address, namespace="olm"):
    spec = {"sourceType": "grpc", "address": address}
    return obj("operators.coreos.com/v1alpha1", "CatalogSource", name, namespace, spec=spec)


def claim(name="data", namespace=None, **metadata):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    return obj("v1", "PersistentVolumeClaim", name, namespace, metadata, spec=spec)


def with_spec(given, **spec):
    return {**given, "spec": {**given["spec"], **spec}}


def reader_role(name):
    """A ClusterRole in a bundle outlives the CSV, and is in OLM v1's way."""
    rules = [{"nonResourceURLs": ["/metrics"], "verbs": ["get"]}]
    return obj("rbac.authorization.k8s.io/v1", "ClusterRole", f"{name}-reader", rules=rules)
