"""The service account with which OLM v1 installs an operator, where the task names none."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from ..._base.kinds import CLUSTER_ROLE, CLUSTER_ROLE_BINDING, ROLE, ROLE_BINDING, SERVICE_ACCOUNT
from ..._base.objects import Kind, Object, Ref, annotations_of, dig
from ..._core.applying.apply import apply, plan
from ..._core.context import Context
from .rules.bundle_objects import ANY_NAME
from .rules.extension import installer_name
from .rules.rights import Right, amounts_to_cluster_admin, as_rules, creatable_kinds, rights_for, rights_in

RIGHTS_FOR = "bringup.operators/rights-for"  # On the ClusterRole: the installed bundle that its rules were cut to.


def is_installer_role(ref: Ref) -> bool:
    return ref.type in (ROLE, CLUSTER_ROLE) and ref.name.startswith("bringup:") and ref.name.endswith("-installer")


@dataclass(frozen=True)
class Installer:
    extension: str
    namespace: str

    @property
    def account(self) -> Ref:
        return SERVICE_ACCOUNT.ref(installer_name(self.extension), self.namespace)

    @property
    def cluster_role(self) -> Ref:
        return self._ref(CLUSTER_ROLE)

    @property
    def refs(self) -> list[Ref]:
        kinds = (CLUSTER_ROLE, ROLE, CLUSTER_ROLE_BINDING, ROLE_BINDING)
        return [self.account, *map(self._ref, kinds)]

    def check(self, rights: Collection[Right], ctx: Context) -> None:
        """Dry-run `widen`. Kubernetes lets a user grant only the rights that they have."""
        ctx.each(lambda obj: plan(ctx, obj), self._objects({*self._rights(ctx), *rights}, ""))

    def widen(self, rights: Collection[Right], ctx: Context) -> None:
        """Add to its rights. An upgrade needs those for the old objects too."""
        self._write({*self._rights(ctx), *rights}, "", ctx)

    def kinds(self, ctx: Context) -> list[Kind]:
        """Those that it can have made objects of."""
        return creatable_kinds(self._rights(ctx))

    def is_whole(self, ctx: Context) -> bool:
        return all(ctx.cluster.get(ref, metadata_only=True) for ref in self.refs)

    def is_cut_to(self, purpose: str, ctx: Context) -> bool:
        role = ctx.cluster.get(self.cluster_role, metadata_only=True)
        return role is not None and annotations_of(role).get(RIGHTS_FOR) == purpose

    def cut_to(self, objects: Sequence[Object], purpose: str, ctx: Context, *, is_automatic: bool) -> None:
        """Leave it the rights for these installed objects, and no others."""
        rights = rights_for(objects, self.extension, self.namespace)
        if is_automatic:  # OLM names an operator's roles after the version, and has to make the next ones by itself.
            roles = [obj for obj in objects if "rules" in obj or "roleRef" in obj]
            unnamed = [Ref.of(obj)._replace(name=ANY_NAME).new() for obj in roles]
            rights |= rights_for(unnamed, self.extension, self.namespace)
        self._write(rights, purpose, ctx)

    def _ref(self, kind: Kind) -> Ref:
        return kind.ref(f"bringup:{self.extension}-installer", self.namespace if kind in (ROLE, ROLE_BINDING) else "")

    def _rights(self, ctx: Context) -> set[Right]:
        local, cluster_wide = (
            dig(ctx.cluster.get(self._ref(kind)), "rules", default=[]) for kind in (ROLE, CLUSTER_ROLE)
        )
        return rights_in(local, is_local=True) | rights_in(cluster_wide, is_local=False)

    def _objects(self, rights: Collection[Right], purpose: str) -> list[Object]:
        """In the order of writing. The ClusterRole's annotation says that the Role before it is right too."""
        subjects = [{"kind": SERVICE_ACCOUNT.kind, "name": self.account.name, "namespace": self.namespace}]
        bindings = [
            self._ref(binding).new(
                subjects=subjects, roleRef={"apiGroup": role.group, "kind": role.kind, "name": self._ref(role).name}
            )
            for binding, role in ((ROLE_BINDING, ROLE), (CLUSTER_ROLE_BINDING, CLUSTER_ROLE))
        ]
        metadata = {"annotations": {RIGHTS_FOR: purpose}} if purpose else {}
        return [
            self.account.new(automountServiceAccountToken=False),
            self._ref(ROLE).new(rules=as_rules(rights, is_local=True)),
            self._ref(CLUSTER_ROLE).new(metadata=metadata, rules=as_rules(rights, is_local=False)),
            *bindings,
        ]

    def _write(self, rights: Collection[Right], purpose: str, ctx: Context) -> None:
        if amounts_to_cluster_admin(rights):
            ctx.outcome.warn(
                f"The bundle of {self.extension} gives its operator every right on the cluster, so {self.account}, "
                "which installs it, can do the same."
            )
        for obj in self._objects(rights, purpose):
            apply(ctx, obj, force_conflicts=True)
