"""What operator_deploy and operator_deploy_info return."""

from __future__ import annotations

from .._base.objects import Object
from .._core.results import Result, returned, returned_list
from .._crd.results import CrdChangeResult


class DeployResult(CrdChangeResult):
    namespace: str | None = returned("The namespace of the inventory.", "str", when="unless restarted")
    version: str | None = returned(
        "The version that was verified; null without O(version).", "str", when="when the state is present"
    )


class DeployInfoResult(Result):
    installed: bool | None = returned("Whether any of the Deployments exists.", "bool")
    ready: bool | None = returned("Whether there are Deployments, and all have rolled out.", "bool")
    version_matches: bool | None = returned("Whether all of them run O(version); null without it.", "bool")
    deployments: list[Object] = returned_list(
        "Each with C(name), C(namespace), C(exists), C(ready), C(reason), C(msg), its C(version) label, its "
        "pods' C(images), and C(mismatches).",
        "dict",
    )
    kubernetes_version: str | None = returned("The API server's version, such as C(1.34.3).", "str")
    openshift: bool | None = returned("Whether the cluster is OpenShift.", "bool")
    openshift_version: str | None = returned(
        "The last version that OpenShift has fully rolled out; null elsewhere.", "str"
    )
    cluster_uid: str | None = returned("The value for O(expect_cluster_uid).", "str")
