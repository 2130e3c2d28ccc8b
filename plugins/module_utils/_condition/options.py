"""operator_condition_env's options and result."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from .._base.errors import invalid
from .._base.objects import Object
from .._base.options import entries, flag, text, texts
from .._core.option_values import check_keys, condition_status, namespace_name, not_empty
from .._core.options import GraceOptions, Inputs, ItemOptions, timeout_option
from .._core.results import ItemResult, returned, returned_list

OVERRIDE_DEFAULTS = {"type": "Upgradeable", "reason": "Overridden", "message": "Set by a cluster administrator."}


def _overrides(given: list[Any], option: str) -> list[Object]:
    overrides = []
    for entry in given:
        what = f"An entry of `{option}`"
        check_keys(entry, [*OVERRIDE_DEFAULTS, "status"], what)
        if entry.get("status") is None:
            raise invalid(f"{what} needs a `status`.")
        fields = {key: str(value) for key, value in entry.items() if value is not None}
        overrides.append({**OVERRIDE_DEFAULTS, **fields, "status": condition_status(entry["status"])})
    return overrides


@dataclass(frozen=True)
class ConditionOptions(GraceOptions, ItemOptions):
    name: str = text("The condition's name, which under OLM is the CSV's.", required=True, parse=not_empty)
    namespace: str = text("The operator's namespace.", required=True, parse=namespace_name)
    state: str = text(
        "V(absent) removes the variable, the Role, the RoleBinding and the condition, unless OLM manages them.",
        default="present",
        choices=["present", "absent"],
    )
    service_accounts: Sequence[str] | None = texts(
        "The service accounts that may update the condition. Left out, the present ones stay.", nullable=True
    )
    deployments: Sequence[str] | None = texts(
        "The Deployments that get the variable. Left out, the present ones stay.", nullable=True
    )
    overrides: Sequence[Object] | None = entries(
        "Conditions that outrank the operator's own, each with C(status) and optionally C(type) (Upgradeable), "
        "C(reason) and C(message). V([]) clears them, and left out they stay.",
        nullable=True,
        parse=_overrides,
    )
    require_csv_owner: bool = flag(
        "Touch only Deployments that are owned by the CSV of the condition's name. V(false) also takes those "
        "that no CSV owns.",
        default=True,
    )
    wait_timeout: float = timeout_option(600)

    def loaded(self, inputs: Inputs) -> ConditionOptions:
        return replace(self, namespace=self.namespace or "default")


class ConditionResult(ItemResult):
    namespace: str | None = returned("The namespace.", "str")
    deployments: list[str] = returned_list("The Deployments that have the variable.", "str")
    skipped: list[Object] = returned_list(
        [
            "The Deployments that were left alone, each with C(name) and C(cause). Each is also a warning.",
            "While this is not empty, Ansible shows the task as skipped and notifies no handler, even if C(changed)"
            " is true.",
        ],
        "dict",
    )
