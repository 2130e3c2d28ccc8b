"""What modules return about the CRDs that they change."""

from __future__ import annotations

from .._base.objects import Object
from .._core.results import ItemResult, returned_list


class CrdCheckResult(ItemResult):
    findings: list[Object] = returned_list(
        "Risky changes to existing CRDs, as M(bringup.operators.crd_install) returns them.",
        "dict",
        when="when an InstallPlan, a resource or a patch changes a CRD",
    )


class CrdChangeResult(CrdCheckResult):
    findings: list[Object] = returned_list(
        "Risky changes to existing CRDs, each with C(crd), C(type), C(version), C(field), C(msg) and the number"
        " of C(objects) that it touches.",
        "dict",
        when="when the state is present",
    )
    migrated: list[Object] = returned_list(
        "The CRDs whose objects were rewritten, each with C(crd), C(version) and the number of C(objects).",
        "dict",
        when="when the state is present",
    )


class CrdInstallResult(CrdChangeResult):
    crds: list[str] = returned_list("The names of the CRDs in the input.", "str")
