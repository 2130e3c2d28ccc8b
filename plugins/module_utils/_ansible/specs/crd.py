"""From crd_install's options to its spec."""

from __future__ import annotations

from ..._flows.specs import CrdSpec
from ..._manifests.reader import Manifest
from ..._rules.crd.compact import expand
from ..._rules.errors import invalid
from ..._rules.injected import cleaned
from ..._rules.objects import Object
from .. import values
from ..inputs import Inputs
from ..values import namespace_name


def crd_install(params: Object, inputs: Inputs) -> CrdSpec:
    if all(params[source] is None for source in ("src", "definition")) and not params["crds"]:
        raise invalid("Give the CRDs as `src`, `definition` or `crds`.")
    compact = [
        Manifest(cleaned(obj), f"`crds` entry {n}")
        for n, entry in enumerate(params["crds"] or [], 1)
        for obj in expand(entry)
    ]
    return CrdSpec(
        **values.common(params),
        manifests=[*inputs.manifests(params, names_suffice=params["state"] == "absent"), *compact],
        namespace=namespace_name(params["namespace"], "namespace"),
        safety=values.crd_safety(params),
    )
