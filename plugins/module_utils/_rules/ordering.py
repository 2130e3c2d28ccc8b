"""The order in which a set of objects is applied. Removal goes the other way."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from enum import IntEnum
from typing import TypeVar

from . import kinds
from .objects import Kind

T = TypeVar("T")


class Stage(IntEnum):
    DEFINITIONS = 0
    CONFIG = 1
    BINDINGS = 2  # Only an administrator may bind a role that does not exist yet.
    WORKLOADS = 3
    RESOURCES = 4
    SUBSCRIBERS = 5  # OLM's objects that need their OperatorGroup and catalog.
    WEBHOOKS = 6


BY_KIND = {
    (kind.group, kind.kind): stage
    for stage, members in {
        Stage.DEFINITIONS: (kinds.NAMESPACE, kinds.CRD),
        Stage.BINDINGS: (kinds.ROLE_BINDING, kinds.CLUSTER_ROLE_BINDING),
        Stage.WORKLOADS: (kinds.POD, kinds.API_SERVICE),
        Stage.SUBSCRIBERS: (kinds.CSV, kinds.SUBSCRIPTION),
    }.items()
    for kind in members
}
BY_GROUP = {
    **dict.fromkeys(("", "policy", "rbac.authorization.k8s.io", "security.openshift.io"), Stage.CONFIG),
    **dict.fromkeys((f"{name}.k8s.io" for name in ("networking", "node", "scheduling", "storage")), Stage.CONFIG),
    **dict.fromkeys(("apps", "autoscaling", "batch"), Stage.WORKLOADS),
    "admissionregistration.k8s.io": Stage.WEBHOOKS,
}


def stage_of(kind: Kind) -> Stage:
    return BY_KIND.get((kind.group, kind.kind), BY_GROUP.get(kind.group, Stage.RESOURCES))


def in_stages(items: Iterable[T], kind: Callable[[T], Kind]) -> list[list[T]]:
    stages: dict[Stage, list[T]] = {}
    for item in items:
        stages.setdefault(stage_of(kind(item)), []).append(item)
    return [stages[stage] for stage in sorted(stages)]
