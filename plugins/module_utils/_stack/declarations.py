"""What the items of a stack declare: no other item may delete it, or declare it differently."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import combinations, product
from typing import NamedTuple

from .._base.errors import BringupError, Reason
from .._base.kinds import CATALOG, CRD, NAMESPACE, OPERATOR_CONDITION, SUBSCRIPTION
from .._base.objects import Object, Ref, differences, dotted, merged, same, without
from .._base.text import listing
from .._core.context import Context
from .._core.options import CatalogSpec, ConditionSpec, CrdSpec, DeploySpec, OperatorSpec, Spec
from .._core.rules.crds import served_kinds
from .._core.rules.protection import Claim, as_deleted
from .._deploy.present import patched

PRESENT = ("present", "latest")


class Declared(NamedTuple):
    ref: Ref  # In the item's namespace unless it names one, even if its kind turns out to be cluster-scoped.
    obj: Object | None = None  # None where the item needs the object, but does not say what is in it.


def declared_by(spec: Spec) -> Iterator[Declared]:
    if spec.state not in PRESENT:
        return
    if isinstance(spec, CrdSpec):
        yield from (_in(spec.namespace, manifest.obj) for manifest in spec.manifests)
    elif isinstance(spec, DeploySpec):
        for manifest in spec.manifests:
            declared = _in(spec.namespace, patched(manifest.obj, spec))
            is_create_only = any(target.picks(manifest.obj) for target in spec.create_only)
            yield Declared(declared.ref) if is_create_only else declared
        if spec.manifests:
            yield Declared(NAMESPACE.ref(spec.namespace))
    elif isinstance(spec, OperatorSpec):
        for resource in spec.resources:
            yield from (_in(spec.namespace, merged(each.obj, resource.patch)) for each in resource.manifests)
        if spec.namespace:
            yield Declared(SUBSCRIPTION.ref(spec.subscription_name or spec.name, spec.namespace))
    elif isinstance(spec, CatalogSpec):
        yield _in(spec.namespace, CATALOG.ref(spec.name).new(spec=spec.settings))
    elif isinstance(spec, ConditionSpec):
        yield Declared(OPERATOR_CONDITION.ref(spec.name, spec.namespace))


def _in(namespace: str, obj: Object) -> Declared:
    ref = Ref.of(obj)
    return Declared(ref._replace(namespace=ref.namespace or namespace), without(obj, "metadata", "namespace"))


def declarations(ctx: Context, specs: Mapping[str, Spec]) -> dict[str, list[Declared]]:
    """By item, and without a namespace where the kind has none."""
    scopes: dict[object, bool] = {}

    def settled(each: Declared) -> Declared:
        if each.ref.type not in scopes:
            resource = ctx.cluster.resource(each.ref.type)
            scopes[each.ref.type] = resource.namespaced if resource else each.ref.type not in cluster_scoped
        return each if scopes[each.ref.type] else each._replace(ref=each.ref._replace(namespace=""))

    declared = {name: list(declared_by(spec)) for name, spec in specs.items()}
    crds = [each.obj for some in declared.values() for each in some if each.obj and CRD.matches(each.obj)]
    cluster_scoped = {kind for crd in crds if crd["spec"].get("scope") == "Cluster" for kind in served_kinds(crd)}
    return {name: list(map(settled, some)) for name, some in declared.items()}


def claims_in(declared: Mapping[str, list[Declared]]) -> list[Claim]:
    return [
        Claim(as_deleted(each.ref), f"the item {name} declares it") for name, some in declared.items() for each in some
    ]


def conflicts(specs: Mapping[str, Spec], declared: Mapping[str, list[Declared]]) -> Iterator[BringupError]:
    deploys = {n: s for n, s in specs.items() if isinstance(s, DeploySpec) and s.state in ("present", "absent")}
    for (first, one), (second, other) in combinations(deploys.items(), 2):
        uses_inventory = [bool(spec.manifests) or spec.state == "absent" for spec in (one, other)]
        both_go = one.state == other.state == "absent" and not (one.manifests and other.manifests)
        if (one.name, one.namespace) == (other.name, other.namespace) and all(uses_inventory) and not both_go:
            yield BringupError(
                Reason.CONFLICTING_ITEMS,
                f"The items {first} and {second} are both the deployment {one.name} in namespace {one.namespace}, "
                "so each would take the other's objects for its own. Give each its own `name`.",
            )
    versions: defaultdict[tuple[str, ...], list[tuple[str, Declared]]] = defaultdict(list)
    for name, some in declared.items():
        for each in some:
            if each.obj:
                versions[each.ref.identity].append((name, each))
    for (first, one_version), *others in versions.values():
        for second, version in others:
            if first != second and not same(one_version.obj, version.obj):
                yield BringupError(
                    Reason.CONFLICTING_ITEMS,
                    f"The items {first} and {second} declare {version.ref} differently, at "
                    f"{listing(_differing(one_version.obj, version.obj), 3)}, so each run would change it back and "
                    "forth. Keep it in one item, or make the two the same.",
                )


def patch_warnings(specs: Mapping[str, Spec], declared: Mapping[str, list[Declared]]) -> Iterator[str]:
    """Patches that change what another item declares."""
    for name, spec in specs.items():
        if not isinstance(spec, (DeploySpec, OperatorSpec)) or spec.state not in PRESENT:
            continue
        others = [(owner, each) for owner, some in declared.items() for each in some if owner != name]
        for patch, (owner, (ref, obj)) in product(spec.afterwards.patches, others):
            namespace = patch.target.namespace or spec.namespace
            if not (obj and patch.target.picks(obj) and ref.namespace in ("", namespace)):
                continue
            if fields := list(map(dotted, differences(obj, patch.apply_to(obj)))):
                yield (
                    f"A patch of {name} changes {listing(fields, 3)} of {ref}, which the item {owner} declares, "
                    f"so the two undo each other on every run. Move the patch to {owner}."
                )


def _differing(first: Object | None, second: Object | None) -> list[str]:
    return sorted({dotted(path) for pair in ((first, second), (second, first)) for path in differences(*pair)})
