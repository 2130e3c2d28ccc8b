"""The options of olm_operator, olm_operator_info and olm_catalog."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from .._base.errors import Problems, at, invalid
from .._base.lock import Locked
from .._base.objects import Kind, Object
from .._base.options import entries, flag, mapping, number, raw, text, texts
from .._core.criteria import Readiness, Rule
from .._core.option_values import check_patch, namespace_name, not_empty, quoted, rules, strings
from .._core.options import (
    CrdSafety,
    GraceOptions,
    Inputs,
    ItemOptions,
    NamespaceMetadata,
    ReadinessOptions,
    SourceOptions,
    TaskOptions,
    timeout_option,
)
from .._core.tasks import Item

DURATION = re.compile(r"(\d+(\.\d+)?(ms|s|m|h))+")
V0, V1 = "v0", "v1"


@dataclass(frozen=True)
class ResourceOptions(SourceOptions):
    """One entry of olm_operator's `resources`."""

    example: str = text("A kind, to apply the first resource of that kind in the CSV's C(alm-examples).")
    patch: Object = mapping("A merge patch that is laid over the resource before it is applied.")
    ready: Sequence[Rule] = raw("A rule or a list of rules, as in O(ready).", (), parse=rules)
    failed_when: Sequence[Rule] = raw("A rule or a list of rules, as in O(failed_when).", (), parse=rules)

    @property
    def readiness(self) -> Readiness:
        return Readiness(self.ready, self.failed_when)

    def loaded(self, inputs: Inputs) -> ResourceOptions:
        if bool(self.example) == self.has_source:
            raise invalid("Each entry of `resources` needs either `example`, or `src` or `definition`.")
        check_patch(self.patch, Kind("", ""), "A `patch` in `resources`")
        return replace(self, manifests=inputs.manifests(self))


def _namespaces(given: list[str], option: str) -> frozenset[str]:
    return frozenset(namespace_name(name, option) for name in given) - {""}


@dataclass(frozen=True)
class OperatorOptions(NamespaceMetadata, ReadinessOptions):
    name: str = text("The package.", required=True, parse=not_empty)
    namespace: str = text(
        "Where the operator runs; created if missing. Left out, it is where the package is subscribed already, "
        "else the bundle's suggested namespace, else C(openshift-operators) or C(operators) if the operator "
        "supports AllNamespaces, else the package's name. A suggested namespace is created with the labels and "
        "annotations that the bundle asks for.",
        parse=namespace_name,
    )
    state: str = text(
        "V(latest) upgrades to the channel's head. V(absent) removes the Subscription, the CSV, and the "
        "OperatorGroup if this collection made it and nothing else uses it. On OLM v1 it removes the "
        "ClusterExtension and all that it installed, except CRDs.",
        default="present",
        choices=["present", "latest", "absent"],
    )
    olm_api: str = text(
        [
            "V(v0) installs with a Subscription, and V(v1) with a ClusterExtension. Left out, it is the one that "
            "manages the operator already, else V(v0) if the cluster has it, else V(v1).",
            "V(v1) has no O(config), O(operator_group), O(operator_group_annotations) or O(csv_namespace).",
        ],
        choices=[V0, V1],
    )
    migrate: bool = flag(
        "With O(olm_api=v1), move an operator that a Subscription manages to a ClusterExtension, at the version that "
        "runs. Its CRDs and custom resources stay. If OLM v1 fails to install it, it goes back to OLM v0."
    )
    service_account: str = text(
        "An existing account in O(namespace) with which OLM v1 installs the operator. Left out, one is made with the "
        "rights that the bundle needs, and removed with the operator."
    )
    channel: str = raw(
        "The channel; the package's default if left out. Quote one that looks like a number.", "", parse=quoted
    )
    source: str = text(
        "The catalog. Left out, it is the one that offers the package, or C(redhat-operators) if that is among several."
    )
    source_namespace: str = text("The catalog's namespace.", parse=namespace_name)
    subscription_name: str = text(
        "The name for a new Subscription or ClusterExtension; the package's if left out. An existing one keeps "
        "its name."
    )
    version: str = raw(
        "Install exactly this version, or upgrade to it one InstallPlan at a time, and stay there. Implies Manual "
        "approval. Put it in quotes.",
        "",
        parse=quoted,
    )
    starting_csv: str = text(
        "The same pin as O(version), by CSV name. With O(approval=Automatic) it is only the starting point."
    )
    approval: str = text(
        "The Subscription's approval; V(Automatic) for a new one. With V(Manual) and no pin, only the first "
        "install is approved.",
        choices=["Automatic", "Manual"],
    )
    config: Object | None = mapping(
        "The Subscription's C(config). The task waits until the Deployment has rolled out with it. V({}) removes it. "
        "C(envFrom) is refused on OpenShift 4.15 and older, whose OLM ignores it.",
        nullable=True,
    )
    operator_group: str = text("The name for a new OperatorGroup; the namespace's if left out.")
    operator_group_annotations: Mapping[str, str] = mapping("Annotations to add to the OperatorGroup.", parse=strings)
    target_namespaces: frozenset[str] | None = texts(
        [
            "The namespaces that the operator watches; V([]) means all. Left out, an existing OperatorGroup that "
            "fits is used.",
            "A new group targets O(namespace) alone if the task names one, and all namespaces if it does not, as "
            "far as the install modes allow.",
        ],
        nullable=True,
        parse=_namespaces,
    )
    csv_namespace: str = text("Also wait for the CSV's copy in this namespace.", parse=namespace_name)
    allow_upgrades: Sequence[str] = texts(
        "Packages, or globs, that may be installed or upgraded along with this one. The other operators of its "
        "namespace stay as they are. Also covers the operators for which this one creates Subscriptions of its own."
    )
    allow_data_loss: bool = flag(
        [
            "Change a CRD even though live objects would lose a field or become invalid, or cannot be read for the "
            "check.",
            "It covers the CRDs in the InstallPlans that the task approves, in O(resources) and in O(patches). In a"
            " stack it does not cover the CRDs of another item's operator, even where the two share an InstallPlan.",
            "An upgrade that OLM starts by itself under Automatic approval is not checked.",
            "It also lets an upgrade or a rollback go ahead although what the operator owns cannot be listed.",
        ]
    )
    allow_downgrade: bool = flag(
        [
            "If a newer version than the pin is installed, replace it with the pinned one. CRDs and custom resources "
            "stay. Without this option, a lower pin is refused.",
            "The older version's CRDs first pass the same check as in an upgrade. If they do not, the newer version "
            "keeps running. Whether the older operator understands what the newer one wrote cannot be checked.",
        ]
    )
    repair: bool = flag("Adopt an orphaned CSV, restore a deleted one, and retry a failed plan or bundle unpack.")
    resources: Sequence[ResourceOptions] = entries(
        "The operator's own resources, applied in order once it runs, each ready before the next. A kind that "
        "is not served yet is awaited. A change to a CRD is first checked against its live objects.",
        suboptions=ResourceOptions,
    )
    purge: bool = flag(
        "With O(state=absent), first delete the operator's custom resources while it still runs, and afterwards"
        " its CRDs and a namespace that this collection created and that holds nothing else. What another "
        "operator needs stays. It also lets O(delete) remove CRDs, volumes and claims, and an upgrade on OLM v1 "
        "delete a CRD that the new version drops, with its objects."
    )
    wait_timeout: float = timeout_option(1200)
    # The Subscription or ClusterExtension that another module was given. It is then written exactly as it is.
    manifest: Object = field(default_factory=dict)
    locked: Locked | None = None  # Its entry in the lock file.
    needed_by: OperatorOptions | None = None  # For a dependency that only the lock file names.

    def loaded(self, inputs: Inputs) -> OperatorOptions:
        problems, resources = Problems(), []
        for index, resource in enumerate(() if self.state == "absent" else self.resources):
            with problems.catch(), at("resources", index):
                resources.append(resource.loaded(inputs))
        problems.raise_any()
        if self.version and self.approval == "Automatic":
            raise invalid(
                "`version` is a pin, and OLM would move past it with `approval: Automatic`. Remove one of the two."
            )
        if self.is_pinned and self.state == "latest":
            pin = "version" if self.version else "starting_csv"
            raise invalid(f"`{pin}` is a pin, and `state: latest` would move past it. Remove one of the two.")
        if self.migrate and self.olm_api != V1:
            raise invalid("`migrate` moves an operator from OLM v0 to v1, and so needs `olm_api: v1`.")
        inputs.learn_patches(self.patches)
        return replace(self, resources=resources)

    @property
    def safety(self) -> CrdSafety:
        return CrdSafety(allow_data_loss=self.allow_data_loss, purge=self.purge)

    @property
    def is_pinned(self) -> bool:
        return bool(self.version or (self.starting_csv and self.approval != "Automatic"))

    @property
    def pinned_csv(self) -> str:
        return self.starting_csv if self.is_pinned else ""

    @property
    def follows_head(self) -> bool:
        return self.state == "latest" or self.approval == "Automatic"


@dataclass(frozen=True)
class OperatorInfoOptions(TaskOptions):
    name: str = text("A package. Left out, all operators are reported, and RV(packages) is empty.")
    namespace: str = text("Look only in this namespace.", parse=namespace_name)
    olm_api: str = text(
        "Look only at this OLM. Left out, RV(operators) covers both, and RV(packages) comes from the one that "
        "M(bringup.operators.olm_operator) would use.",
        choices=[V0, V1],
    )


@dataclass(frozen=True)
class CatalogOptions(GraceOptions, ItemOptions):
    name: str = text("The name of the CatalogSource or ClusterCatalog.", required=True, parse=not_empty)
    olm_api: str = text(
        [
            "V(v0) makes a CatalogSource, and V(v1) a ClusterCatalog. Left out, it is the one that exists already, "
            "else V(v0) if the cluster has it, else V(v1).",
            "A ClusterCatalog has no O(address), O(secrets) or O(pod_config), and takes no notice of O(namespace), "
            "O(display_name) and O(publisher).",
        ],
        choices=[V0, V1],
    )
    namespace: str = text(
        "Its namespace. Left out, it is the global one, C(openshift-marketplace) or else C(olm).", parse=namespace_name
    )
    create_namespace: bool = flag("Create O(namespace) for a CatalogSource, if it is missing.")
    state: str = text(
        "V(absent) deletes the catalog. Operators that came from it keep running.",
        default="present",
        choices=["present", "absent"],
    )
    image: str = text("The catalog's index image.")
    address: str = text("The C(host:port) of a catalog server that runs already, instead of O(image).")
    display_name: str = text("The name that consoles show.")
    publisher: str = text("The publisher that consoles show.")
    priority: int | None = number("Among catalogs that offer a dependency, OLM prefers the highest.")
    poll_interval: str = text("How often OLM looks for a newer image, such as V(30m).")
    secrets: Sequence[str] = texts("Pull secrets in the catalog's namespace.", no_log=False)
    pod_config: Object = mapping("The CatalogSource's C(grpcPodConfig).")
    allow_data_loss: bool = flag(
        [
            "On OLM v0, let the upgrades that a new O(image) or O(address) starts change a CRD even though live "
            "objects would lose a field or become invalid, or cannot be read for the check.",
            "In a stack it does not cover an operator that has an item of its own.",
            "On OLM v1 with the Boxcutter runtime, change the catalog although operators without a pin use it.",
        ]
    )
    wait_timeout: float = timeout_option(600)

    def loaded(self, inputs: Inputs) -> CatalogOptions:
        if self.state != "absent" and bool(self.image) == bool(self.address):
            raise invalid("A catalog needs exactly one of `image` and `address`.")
        if self.poll_interval and not (self.image and DURATION.fullmatch(self.poll_interval)):
            raise invalid("`poll_interval` goes with `image`, and is a duration with a unit, such as 30m or 1h.")
        return self


OperatorItem = Item[OperatorOptions]
