"""From the options of operator_deploy and operator_deploy_info to their spec."""

from __future__ import annotations

from .._ansible.inputs import Inputs
from .._base.errors import invalid
from .._base.objects import Object
from .._core import option_values
from .._core.option_values import namespace_name, quoted
from .._core.options import DeploySpec, Ownership
from .._core.rules.criteria import Target
from .rules import inventory


def operator_deploy(params: Object, inputs: Inputs) -> DeploySpec:
    def targets(option: str) -> list[Target]:
        return [option_values.target(entry, option, among_manifests=True) for entry in params[option] or []]

    excluded = targets("exclude")
    prunes = params["prune"] and params["state"] == "present"
    manifests = inputs.manifests(params, names_suffice=params["state"] == "absent", refuse_empty_files=prunes)
    spec = DeploySpec(
        **option_values.common(params),
        **_version_check(params),
        name=option_values.name(params),
        namespace=namespace_name(params["namespace"], "namespace") or "default",
        manifests=[manifest for manifest in manifests if not any(target.picks(manifest.obj) for target in excluded)],
        exclude=excluded,
        create_only=targets("create_only"),
        owners=[
            Ownership(
                *(option_values.target(entry[role], "owners", among_manifests=True) for role in Ownership._fields)
            )
            for entry in params["owners"] or []
        ],
        prune=params["prune"],
        safety=option_values.crd_safety(params),
        readiness=option_values.readiness(params, params["failure_grace"]),
        afterwards=option_values.afterwards(params),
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
