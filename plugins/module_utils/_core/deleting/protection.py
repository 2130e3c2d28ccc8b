"""Which objects a removal must keep, and why. docs/removal.md states the same rules for users."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..._base.kinds import CONFIG_MAP, CRD, NAMESPACE, PROJECT, ROLE, SECRET, VALIDATING_WEBHOOKS, VOLUME, VOLUME_CLAIM
from ..._base.objects import Kind, Object, Ref, annotations_of, dig
from ..._base.ownership import created_by_us
from ..._base.text import listing
from ..applying.ordering import is_custom
from ..criteria import Target
from .data import filled_in_keys

WITHOUT_PURGE = "only `purge: true` deletes it"
NOT_OURS = "it existed before"
EXCLUDED = "`exclude` picks it"
DATA_KINDS = (CRD, NAMESPACE, VOLUME, VOLUME_CLAIM)


def holds_data(obj: Object) -> bool:
    return any(kind.matches(obj) for kind in DATA_KINDS)


def has_no_parts(obj: Object) -> bool:
    """Whether it is only configuration. Other kinds own what runs or serves for them, such as pods and endpoints."""
    group = Ref.of(obj).type.group
    return CONFIG_MAP.matches(obj) or SECRET.matches(obj) or group in (ROLE.group, VALIDATING_WEBHOOKS.group)


def as_deleted(ref: Ref) -> Ref:
    """Deleting an OpenShift Project deletes its namespace, so the rules for namespaces must apply."""
    return NAMESPACE.ref(ref.name) if ref.type.group == PROJECT.group else ref


@dataclass(frozen=True)
class DeletionRequest:
    """What a task may delete, by its own options."""

    purge: bool = False
    named: Collection[tuple[str, ...]] | None = None  # May be deleted even if we did not create them. None: all may.
    exclude: Sequence[Target] = ()
    empty_crds: bool = False  # A CRD that has no objects may be deleted without `purge`.
    leaving: Collection[Ref] = ()  # Inventories and the like whose own claims are ignored.
    # The objects are the task's own records, such as its inventory, or the one object that it names.
    # They are deleted even if this user cannot find out who else needs them.
    is_subject: bool = False
    # What the item's manifests or chart have. It has dropped all else. None if the task names each object itself.
    declared: Collection[tuple[str, ...]] | None = None
    allow_data_loss: bool = False
    own_kinds: Collection[Kind] = ()  # The item's custom resources, which its workloads may own.
    reports_unread: bool = False  # What may own a kind that cannot be read goes all the same: see `Review.unread`.

    def has_dropped(self, obj: Object) -> bool:
        """Whether it is a custom resource that the item no longer names, and that `purge` does not cover."""
        ref = Ref.of(obj)
        return (
            self.declared is not None and ref.identity not in self.declared and is_custom(ref.type) and not self.purge
        )

    def objection(self, obj: Object) -> str:
        """Why the task's options do not allow deleting the object. Empty if they do."""
        if any(target.matches(obj) for target in self.exclude):
            return EXCLUDED
        is_named = self.named is None or Ref.of(obj).identity in self.named
        if not created_by_us(obj) and not is_named:
            return NOT_OURS
        if holds_data(obj) and not self.purge and not (self.empty_crds and CRD.matches(obj)):
            return WITHOUT_PURGE
        if self.has_dropped(obj) and dig(obj, "metadata", "finalizers"):
            return f"it has a finalizer, so deleting it may delete data, and {WITHOUT_PURGE}"
        if self.declared is not None and not (self.purge or self.allow_data_loss) and (keys := filled_in_keys(obj)):
            return f"its value of {listing(keys)} exists only on the cluster, and {WITHOUT_PURGE}"
        return NOT_OURS if NAMESPACE.matches(obj) and not created_by_us(obj) else ""


class Claim(NamedTuple):
    """Says that another item, deployment or operator needs an object. It has nothing to do with volume claims."""

    ref: Ref  # Without a namespace, it stands for that name in any.
    why: str
    item: str = ""  # The stack's item that has it, if one does.
    is_bundled: bool = False  # It only comes along, as the `crds/` of a chart do, and yields to a declaration.
    is_certain: bool = True  # If not, the object stays ours, for a later run to decide.


class Claims:
    def __init__(self, claims: Iterable[Claim]) -> None:
        self._by_name: defaultdict[tuple[str, str], list[Claim]] = defaultdict(list)
        for claim in claims:
            self._by_name[claim.ref.kind, claim.ref.name].append(claim)

    def __iter__(self) -> Iterator[Claim]:
        return (claim for claims in self._by_name.values() for claim in claims)

    def in_any_group(self, ref: Ref) -> list[Claim]:
        claims = self._by_name.get((ref.kind, ref.name), [])
        return [claim for claim in claims if not ref.namespace or claim.ref.namespace in ("", ref.namespace)]


DEFAULT_OBJECTS = {
    "ConfigMap": r"kube-root-ca\.crt|openshift-service-ca\.crt|istio-ca-root-cert",
    "ServiceAccount": r"default|builder|deployer",
    "RoleBinding": r"system:(image-pullers|image-builders|deployers)",
    "Secret": r"(default|builder|deployer)-(token|dockercfg)-\w+",
    # Records that controllers keep about other objects.
    **dict.fromkeys(("Event", "Lease", "Endpoints", "EndpointSlice"), r".*"),
}


def is_default_object(obj: Object) -> bool:
    ref = Ref.of(obj)
    leader_lock = "control-plane.alpha.kubernetes.io/leader" in annotations_of(obj)
    return leader_lock or bool(ref.kind in DEFAULT_OBJECTS and re.fullmatch(DEFAULT_OBJECTS[ref.kind], ref.name))
