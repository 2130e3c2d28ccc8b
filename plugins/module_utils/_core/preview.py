"""What a stack with `state: planned` says about one item, beyond the changes of its dry run."""

from __future__ import annotations

from dataclasses import dataclass, field

from .._base.objects import Object


@dataclass
class Preview:
    """A row's `plan`. All its lists but `hops` hold sentences."""

    action: str = ""  # Unless the item's kind sets it, the stack works out this and the hops.
    hops: list[str] = field(default_factory=list)
    hops_certain: bool = True
    crd_changes: list[str] = field(default_factory=list)
    new_permissions: list[str] = field(default_factory=list)
    blockers: list[str] = field(default_factory=list)  # What would make the item fail.
    # The row has these two among its `blockers`, but they fail no item.
    automatic_upgrade_blockers: list[str] = field(default_factory=list)
    cluster_upgrade_blockers: list[str] = field(default_factory=list)
    not_checked: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)

    def as_result(self) -> Object:
        """Without repeats, since an item may be checked more than once."""
        plan = {**vars(self), "action": self.action or "none"}
        plan["blockers"] = [
            *self.blockers,
            *plan.pop("automatic_upgrade_blockers"),
            *plan.pop("cluster_upgrade_blockers"),
        ]
        unique = {key: list(dict.fromkeys(value)) for key, value in plan.items() if isinstance(value, list)}
        return {**plan, **unique}
