"""What a namespace holds without anyone having put it there."""

from __future__ import annotations

import re

from ..._base.objects import Object, Ref, annotations_of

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
