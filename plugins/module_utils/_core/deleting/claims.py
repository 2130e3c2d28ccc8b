"""Who else needs an object: the task's other items, the inventories on the cluster, and installed operators."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from ..._base.kinds import CONFIG_MAP, CRD, CSV, PACKAGE
from ..._base.objects import Ref, dig, is_deleting, labels_of, name_of, namespace_of
from ..._base.snapshot import Query
from ..._deploy.rules import inventory
from ..._olm.v0.rules.csv import ORIGINALS, crds_of
from ..context import Context
from ..rules.protection import Claim


def inventory_claims(ctx: Context, leaving: Collection[Ref]) -> Iterator[Claim]:
    for stored in ctx.cluster.each(Query(CONFIG_MAP, selector=inventory.LABEL)):
        if Ref.of(stored) not in leaving and Ref.of(stored) not in ctx.leaving:
            why = f"the deployment {labels_of(stored)[inventory.LABEL]} has it too"
            yield from (Claim(ref, why) for ref in inventory.listed_in(stored))


def operator_claims(ctx: Context, leaving: Collection[Ref]) -> Iterator[Claim]:
    for csv in ctx.cluster.each(Query(CSV, selector=ORIGINALS)):
        if Ref.of(csv) in leaving or is_deleting(csv) or ctx.outcome.is_deleted(Ref.of(csv)):
            continue
        for name in crds_of(csv, "owned") | crds_of(csv, "required"):
            yield Claim(CRD.ref(name), f"it is needed by {namespace_of(csv)}/{name_of(csv)}")
    # An operator that moves from manifests to OLM needs its CRDs before its CSV exists.
    for operator in (operator for operator in ctx.declared if not operator.absent):
        for package in ctx.cluster.each(Query(PACKAGE, operator.namespace, name=operator.package)):
            for channel in dig(package, "status", "channels", default=[]):
                for name in crds_of({"spec": channel.get("currentCSVDesc")}, "owned"):
                    yield Claim(CRD.ref(name), f"it is needed by the stack's operator {operator.package}")
