"""From the options of operator_deploy and operator_deploy_info to their spec."""

from __future__ import annotations

from ..._flows.specs import DeploySpec, Ownership
from ..._rules.criteria import Target
from ..._rules.deploy import inventory
from ..._rules.errors import invalid
from ..._rules.objects import Object
from .. import values
from ..inputs import Inputs
from ..values import namespace_name, quoted


def operator_deploy(params: Object, inputs: Inputs) -> DeploySpec:
    def targets(option: str) -> list[Target]:
        return [values.target(entry, option, among_manifests=True) for entry in params[option] or []]

    excluded = targets("exclude")
    prunes = params["prune"] and params["state"] == "present"
    manifests = inputs.manifests(params, names_suffice=params["state"] == "absent", refuse_empty_files=prunes)
    spec = DeploySpec(
        **values.common(params),
        **_version_check(params),
        name=values.name(params),
        namespace=namespace_name(params["namespace"], "namespace") or "default",
        manifests=[manifest for manifest in manifests if not any(target.picks(manifest.obj) for target in excluded)],
        exclude=excluded,
        create_only=targets("create_only"),
        owners=[
            Ownership(*(values.target(entry[role], "owners", among_manifests=True) for role in Ownership._fields))
            for entry in params["owners"] or []
        ],
        prune=params["prune"],
        safety=values.crd_safety(params),
        readiness=values.readiness(params, params["failure_grace"]),
        afterwards=values.afterwards(params),
    )
    inventory.ref_for(spec.name, spec.namespace)
    if spec.state == "present" and not (
        spec.manifests or spec.owners or spec.afterwards.patches or spec.afterwards.wait_for
    ):
        raise invalid("There is nothing to do: give `src`, `definition`, `patches` or `wait_for`.")
    if spec.state == "present" and spec.prune and not spec.manifests:
        raise invalid("`prune` without manifests would delete everything. If that is the aim, use `state: absent`.")
    inputs.learn_patches(spec.afterwards.patches)
    return spec


def operator_deploy_info(params: Object, _inputs: Inputs) -> DeploySpec:
    namespace = namespace_name(params["namespace"], "namespace") or (
        "default" if params["name"] or params["deployments"] else ""
    )
    return DeploySpec(name=params["name"] or "", namespace=namespace, **_version_check(params))


def _version_check(params: Object) -> Object:
    return {
        "version": quoted(params["version"], "version"),
        "container": params["container"] or "",
        "deployments": params["deployments"] or (),
    }
