"""OLM: its CRDs, its two operators and its package server, laid out as an upstream install is."""

from __future__ import annotations

import functools
import json
import subprocess
import sys

from . import catalog_pods
from .api import Api, Object
from .errors import until
from .home import Home, free_ports, listening
from .tools import program

CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
OLM_V1 = "/apis/operators.coreos.com/v1"


def start(home: Home) -> None:
    api = Api(home)
    _install_crds(api)
    for namespace in ("olm", "operators"):
        api.apply("/api/v1/namespaces", _object("v1", "Namespace", namespace))
    api.apply(f"{OLM_V1}/olmconfigs", _object("operators.coreos.com/v1", "OLMConfig", "cluster"))
    for namespace, name, spec in (
        ("olm", "olm-operators", {"targetNamespaces": ["olm"]}),
        ("operators", "global-operators", {}),
    ):
        group = _object("operators.coreos.com/v1", "OperatorGroup", name, spec=spec)
        api.apply(f"{OLM_V1}/namespaces/{namespace}/operatorgroups", group)

    keep = [sys.executable, "-m", "sandbox.keep"]
    proxied = ["env", f"GRPC_PROXY={catalog_pods.proxy_url(home)}"]
    flags = ["--namespace=olm", "--writeStatusName="]
    home.start("olm-operator", [*keep, program("olm"), *flags, "--writePackageServerStatusName="])
    home.start("catalog-operator", [*proxied, *keep, program("catalog"), *flags])
    _start_package_server(home, api, proxied)
    global_group = f"{OLM_V1}/namespaces/operators/operatorgroups/global-operators"
    home.await_ready("olm-operator", lambda: api.get(global_group).get("status"))


def _install_crds(api: Api) -> None:
    text = subprocess.run([program("olmkit"), "crds"], capture_output=True, check=True).stdout
    # An old API server overestimates the cost of a rule on a CSV's `release`, and refuses the CRD.
    is_old = int(api.get("/version")["minor"]) < 29
    crds = json.loads(text, object_hook=functools.partial(_slimmed, without_cel_rules=is_old))
    for crd in crds:
        api.apply(CRDS, _object(crd["apiVersion"], crd["kind"], crd["metadata"]["name"], spec=crd["spec"]))
    for crd in crds:
        spec = crd["spec"]
        collection = f"/apis/{spec['group']}/{spec['versions'][0]['name']}/{spec['names']['plural']}"
        until(crd["metadata"]["name"], functools.partial(api.ok, collection))


def _slimmed(schema: Object, *, without_cel_rules: bool) -> Object:
    """Descriptions are three quarters of these CRDs, and the server decodes them all for each list of CRDs."""
    if isinstance(schema.get("description"), str) and "jsonPath" not in schema:
        del schema["description"]
    if without_cel_rules:
        schema.pop("x-kubernetes-validations", None)
    return schema


def _start_package_server(home: Home, api: Api, prefix: list[str]) -> None:
    (port,) = free_ports(1)
    command = [program("olmkit"), "packages", home.system_kubeconfig, port, home.pki / "packages"]
    home.start("package-server", [*prefix, *command])
    service = _object("v1", "Service", "package-server", spec={"type": "ExternalName", "externalName": "localhost"})
    api.apply("/api/v1/namespaces/olm/services", service)
    spec = {
        "group": "packages.operators.coreos.com",
        "version": "v1",
        "groupPriorityMinimum": 2000,
        "versionPriority": 15,
        "insecureSkipTLSVerify": True,
        "service": {"namespace": "olm", "name": "package-server", "port": port},
    }
    registration = _object("apiregistration.k8s.io/v1", "APIService", "v1.packages.operators.coreos.com", spec=spec)
    home.await_ready("package-server", functools.partial(listening, port))
    api.apply("/apis/apiregistration.k8s.io/v1/apiservices", registration)
    home.await_ready("package-server", lambda: api.ok("/apis/packages.operators.coreos.com/v1/packagemanifests"))


def _object(api_version: str, kind: str, name: str, **fields: Object) -> Object:
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, **fields}
