"""Validated input: one frozen spec for each module. A stack runs the same specs through the same flows."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Union

from .._base.errors import BringupError
from .._base.objects import Object
from .._manifests.reader import Manifest
from .._olm.v0.rules.desired import Intent
from .rules.criteria import Awaited, Patch, Readiness, Target


@dataclass(frozen=True)
class Common:
    state: str = "present"
    wait: bool = True
    wait_timeout: float = 300
    force_conflicts: bool = False
    purge: bool = False


@dataclass(frozen=True)
class Afterwards:
    """What follows a module's own objects."""

    patches: Sequence[Patch] = ()
    wait_for: Sequence[Awaited] = ()


@dataclass(frozen=True)
class CrdSafety:
    allow_data_loss: bool = False
    migrate_stored_versions: bool = False


@dataclass(frozen=True)
class CrdSpec(Common):
    manifests: Sequence[Manifest] = ()
    namespace: str = "default"
    safety: CrdSafety = field(default_factory=CrdSafety)


@dataclass(frozen=True)
class CatalogSpec(Common):
    name: str = ""
    namespace: str = ""
    settings: Object = field(default_factory=dict)  # The CatalogSource's spec.
    failure_grace: float = 120


@dataclass(frozen=True)
class Resource:
    """One entry of olm_operator's `resources`."""

    manifests: Sequence[Manifest] = ()
    example: str = ""
    patch: Object = field(default_factory=dict)
    readiness: Readiness = field(default_factory=Readiness)


@dataclass(frozen=True)
class OperatorSpec(Common):
    name: str = ""
    namespace: str = ""
    channel: str = ""
    source: str = ""
    source_namespace: str = ""
    subscription_name: str = ""
    version: str = ""
    starting_csv: str = ""
    approval: str = ""
    config: Object | None = None
    operator_group: str = ""
    operator_group_annotations: Mapping[str, str] = field(default_factory=dict)
    target_namespaces: frozenset[str] | None = None
    namespace_labels: Mapping[str, str] = field(default_factory=dict)
    namespace_annotations: Mapping[str, str] = field(default_factory=dict)
    csv_namespace: str = ""
    allow_upgrades: Sequence[str] = ()
    safety: CrdSafety = field(default_factory=CrdSafety)
    repair: bool = False
    resources: Sequence[Resource] = ()
    readiness: Readiness = field(default_factory=Readiness)
    afterwards: Afterwards = field(default_factory=Afterwards)

    @property
    def is_pinned(self) -> bool:
        return bool(self.version or (self.starting_csv and self.approval != "Automatic"))

    @property
    def intent(self) -> Intent:
        follows_head = self.state == "latest" or self.approval == "Automatic"
        csv = self.starting_csv if self.is_pinned else ""
        return Intent(
            self.name,
            self.namespace,
            self.version,
            csv,
            follows_head,
            absent=self.state == "absent",
            channel=self.channel,
            source=self.source,
            allow_data_loss=self.safety.allow_data_loss,
        )


class Ownership(NamedTuple):
    owned: Target
    owner: Target


@dataclass(frozen=True)
class DeploySpec(Common):
    name: str = ""
    namespace: str = "default"
    manifests: Sequence[Manifest] = ()
    version: str = ""
    container: str = ""
    deployments: Sequence[str] = ()
    exclude: Sequence[Target] = ()
    create_only: Sequence[Target] = ()
    owners: Sequence[Ownership] = ()
    prune: bool = False
    safety: CrdSafety = field(default_factory=CrdSafety)
    readiness: Readiness = field(default_factory=Readiness)
    afterwards: Afterwards = field(default_factory=Afterwards)


@dataclass(frozen=True)
class ConditionSpec(Common):
    name: str = ""
    namespace: str = ""
    service_accounts: Sequence[str] | None = None
    deployments: Sequence[str] | None = None
    overrides: Sequence[Object] | None = None
    require_csv_owner: bool = True
    failure_grace: float = 120


Spec = Union[CatalogSpec, ConditionSpec, CrdSpec, DeploySpec, OperatorSpec]


@dataclass(frozen=True)
class Item:
    name: str
    needs: Sequence[str]
    module: str
    spec: Spec | BringupError  # Bad options are reported along with all other problems.


@dataclass(frozen=True)
class StackSpec(Common):
    items: Sequence[Item] = ()
    parallelism: int = 10
