"""What olm_operator, olm_operator_info and olm_catalog return."""

from __future__ import annotations

from .._base.objects import Object
from .._core.results import ItemResult, Result, returned, returned_list
from .._crd.results import CrdCheckResult


class OperatorResult(CrdCheckResult):
    csv: str | None = returned(
        "The installed CSV. In check mode, the one that would be; null if there is none yet.", "str"
    )
    version: str | None = returned("That CSV's version.", "str")
    namespace: str | None = returned("The operator's namespace.", "str")
    olm_api: str | None = returned("The OLM that manages it, V(v0) or V(v1).", "str")
    subscription: str | None = returned(
        "The name of the Subscription or ClusterExtension.", "str", when="unless the state is absent"
    )
    channel: str | None = returned("The channel.", "str", when="unless the state is absent")
    source: str | None = returned("The catalog.", "str", when="unless the state is absent")
    source_namespace: str | None = returned("The catalog's namespace.", "str", when="unless the state is absent")
    approval: str | None = returned(
        "The Subscription's approval. On OLM v1, V(Manual) if the version is pinned.",
        "str",
        when="unless the state is absent",
    )
    approved: list[str] = returned_list(
        "The CSVs in the plans that the task approved. In check mode, those of the pending plan that it would approve.",
        "str",
        when="unless the state is absent",
    )
    pending_upgrade: Object | None = returned(
        "The upgrade that waits for approval, with C(csv), C(version), C(install_plan), and the channel's C(newest) "
        "version (null without a package server); null if there is none.",
        "dict",
    )


class OperatorInfoResult(Result):
    olm_installed: bool | None = returned("Whether the cluster has OLM.", "bool")
    operators: list[Object] = returned_list(
        "Each with C(name), C(olm_api), C(namespace), C(subscription), C(channel), C(source), C(source_namespace), "
        "C(approval), C(csv), C(version), C(phase), C(pending_upgrade), C(healthy), C(health), C(reason) and "
        "C(msg). C(health) is healthy, blocked (it runs, but OLM could not upgrade it), progressing or failed, "
        "as of this moment.",
        "dict",
    )
    packages: list[Object] = returned_list(
        "An entry for each catalog that offers O(name), with C(olm_api), C(source), C(source_namespace), "
        "C(default_channel) and C(channels). A channel has C(name), C(head), C(csv), C(install_modes) and "
        "C(versions), the oldest first.",
        "dict",
    )


class CatalogResult(ItemResult):
    olm_api: str | None = returned("The OLM that it is for, V(v0) or V(v1).", "str")
    namespace: str | None = returned("The catalog's namespace; null on OLM v1.", "str")
    packages: list[str] = returned_list(
        "The packages that it offers; empty without waiting, and on a cluster with no package server.", "str"
    )
