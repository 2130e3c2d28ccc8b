"""From crd_install's options to its spec."""

from __future__ import annotations

from .._ansible.inputs import Inputs
from .._base.errors import invalid
from .._base.objects import Object
from .._core import option_values
from .._core.option_values import namespace_name
from .._core.options import CrdSpec
from .._core.rules.injected import cleaned
from .._manifests.reader import Manifest
from .rules.compact import expand


def crd_install(params: Object, inputs: Inputs) -> CrdSpec:
    if all(params[source] is None for source in ("src", "definition")) and not params["crds"]:
        raise invalid("Give the CRDs as `src`, `definition` or `crds`.")
    compact = [
        Manifest(cleaned(obj), f"`crds` entry {n}")
        for n, entry in enumerate(params["crds"] or [], 1)
        for obj in expand(entry)
    ]
    return CrdSpec(
        **option_values.common(params),
        manifests=[*inputs.manifests(params, names_suffice=params["state"] == "absent"), *compact],
        namespace=namespace_name(params["namespace"], "namespace"),
        safety=option_values.crd_safety(params),
    )
