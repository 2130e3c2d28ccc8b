"""APIs that a bundle needs and the cluster lacks. OLM resolves such a bundle, and then cannot finish its install."""

from __future__ import annotations

from ...._base.kinds import CRD
from ...._base.objects import Kind, Object, dig, name_of
from ...._base.snapshot import ClusterSnapshot
from ...._base.text import listing
from ...catalogs.csv import crds_of
from ..install_plans.contents import kind_in, steps_of

# OLM creates these with its own clients, whichever API version their manifests name.
BUILT_IN = (
    "BundleSecret", "ClusterRole", "ClusterRoleBinding", "ClusterServiceVersion", "ConfigMap", "Role", "RoleBinding",
    "Secret", "Service", "ServiceAccount", "Subscription",
)  # fmt: skip
OTHER_VERSION = "Choose a version of the operator that is made for this cluster."


def for_install_plan(install_plan: Object, snapshot: ClusterSnapshot) -> str:
    """Sentences about the InstallPlan's objects whose kinds the cluster does not serve. Empty if there are none."""
    own_groups = {step["resource"]["name"].partition(".")[2] for step in steps_of(install_plan, CRD.kind)}
    steps = [step for step in dig(install_plan, "status", "plan", default=[]) if not step.get("optional")]
    first_steps = {kind_in(s["resource"]): s for s in reversed(steps) if s["resource"]["kind"] not in BUILT_IN}
    served = {kind: snapshot.served_as(kind) for kind in sorted(first_steps) if kind.group not in own_groups}
    for kind, instead in served.items():
        if instead != kind and (instead or "." not in kind.group):
            step = first_steps[kind]
            return (
                f"The bundle {step.get('resolving')} holds {kind.kind} {step['resource']['name']} in "
                f"{kind.api_version}, which this cluster does not serve. {OTHER_VERSION}"
            )
    missing = [kind for kind, instead in served.items() if instead is None]
    if not missing:
        return ""
    bundles = sorted({first_steps[kind].get("resolving", "") for kind in missing})
    objects = [f"{kind.kind} {first_steps[kind]['resource']['name']}" for kind in missing]
    # OLM accepts only a few kinds in a bundle, and the plural of each is regular.
    crds = [f"{kind.kind.lower()}s.{kind.group}" for kind in missing]
    return (
        f"The bundle {listing(bundles)} holds {listing(objects)}, but the cluster lacks the "
        f"{'CRD' if len(crds) == 1 else 'CRDs'} {listing(crds)}. {_advice(missing)}"
    )


def for_csv(csv: Object, snapshot: ClusterSnapshot) -> str:
    """Sentences about the CSV's `nativeAPIs` that the cluster does not serve. Empty if there are none."""
    own_groups = {name.partition(".")[2] for name in crds_of(csv, "owned")}
    needed = map(kind_in, dig(csv, "spec", "nativeAPIs", default=[]))
    missing = [kind for kind in needed if kind.group not in own_groups and snapshot.served_as(kind) != kind]
    if not missing:
        return ""
    apis = listing(f"{kind.kind} ({kind.api_version})" for kind in missing)
    return f"{name_of(csv)} requires {apis}, which this cluster does not serve. {_advice(missing)}"


def _advice(missing: list[Kind]) -> str:
    if any(kind.group.endswith(".openshift.io") for kind in missing):
        return "The bundle is made for OpenShift: on another cluster, use a catalog that is made for Kubernetes."
    if any("." not in kind.group for kind in missing):
        return OTHER_VERSION
    return "Install what is missing first, in an earlier task or with `needs`."
