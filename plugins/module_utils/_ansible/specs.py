"""From each module's options to its spec. Nothing here needs a cluster."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

from .._flows.specs import (
    CatalogSpec,
    ConditionSpec,
    CrdSpec,
    DeploySpec,
    Item,
    OperatorSpec,
    Ownership,
    Resource,
    Spec,
    StackSpec,
)
from .._manifests.reader import Manifest
from .._rules.crd.compact import expand
from .._rules.criteria import Patch, Target
from .._rules.deploy import inventory
from .._rules.errors import BringupError, invalid, unexpected
from .._rules.injected import cleaned
from .._rules.kinds import SECRET
from .._rules.objects import Object
from .._rules.prose import listing
from . import options, values
from .inputs import Inputs
from .values import namespace_name, quoted, strings

DURATION = re.compile(r"(\d+(\.\d+)?(ms|s|m|h))+")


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


def olm_catalog(params: Object, _inputs: Inputs) -> CatalogSpec:
    if params["state"] != "absent" and bool(params["image"]) == bool(params["address"]):
        raise invalid("A catalog needs exactly one of `image` and `address`.")
    if params["poll_interval"] and not (params["image"] and DURATION.fullmatch(params["poll_interval"])):
        raise invalid("`poll_interval` goes with `image`, and is a duration with a unit, such as 30m or 1h.")
    settings = {
        "sourceType": "grpc",
        "image": params["image"],
        "address": params["address"],
        "displayName": params["display_name"],
        "publisher": params["publisher"],
        "priority": params["priority"],
        "secrets": params["secrets"],
        "grpcPodConfig": params["pod_config"],
        "updateStrategy": params["poll_interval"] and {"registryPoll": {"interval": params["poll_interval"]}},
    }
    return CatalogSpec(
        **values.common(params),
        name=_name(params),
        namespace=namespace_name(params["namespace"], "namespace"),
        settings={key: value for key, value in settings.items() if value},
        failure_grace=params["failure_grace"],
    )


def olm_operator(params: Object, inputs: Inputs) -> OperatorSpec:
    targets = params["target_namespaces"]
    alike: Object = {
        **{
            name: params[name] or ""
            for name in ("source", "subscription_name", "starting_csv", "approval", "operator_group")
        },
        **{name: namespace_name(params[name], name) for name in ("namespace", "source_namespace", "csv_namespace")},
        **{
            name: strings(params[name], name)
            for name in ("operator_group_annotations", "namespace_labels", "namespace_annotations")
        },
    }
    spec = OperatorSpec(
        **values.common(params),
        **alike,
        name=_name(params),
        channel=quoted(params["channel"], "channel"),
        version=quoted(params["version"], "version"),
        config=params["config"],
        target_namespaces=None
        if targets is None
        else frozenset(namespace_name(t, "target_namespaces") for t in targets) - {""},
        allow_upgrades=params["allow_upgrades"] or (),
        repair=params["repair"],
        resources=[
            _resource(entry, params, inputs) for entry in params["resources"] or [] if params["state"] != "absent"
        ],
        readiness=values.readiness(params, params["failure_grace"]),
        afterwards=values.afterwards(params),
    )
    if spec.version and spec.approval == "Automatic":
        raise invalid(
            "`version` is a pin, and OLM would move past it with `approval: Automatic`. Remove one of the two."
        )
    if spec.is_pinned and spec.state == "latest":
        raise invalid(
            f"`{'version' if spec.version else 'starting_csv'}` is a pin, and `state: latest` would move past it. "
            "Remove one of the two."
        )
    _learn_patches(spec.afterwards.patches, inputs)
    return spec


def _resource(entry: Object, params: Object, inputs: Inputs) -> Resource:
    if bool(entry["example"]) == (entry["src"] is not None or entry["definition"] is not None):
        raise invalid("Each entry of `resources` needs either `example`, or `src` or `definition`.")
    rules = values.readiness(entry, params["failure_grace"])
    return Resource(inputs.manifests(entry), entry["example"] or "", entry["patch"] or {}, rules)


def operator_deploy(params: Object, inputs: Inputs) -> DeploySpec:
    def targets(option: str) -> list[Target]:
        return [values.target(entry, option, among_manifests=True) for entry in params[option] or []]

    excluded = targets("exclude")
    manifests = inputs.manifests(params, names_suffice=params["state"] == "absent")
    spec = DeploySpec(
        **values.common(params),
        **_version_check(params),
        name=_name(params),
        namespace=namespace_name(params["namespace"], "namespace") or "default",
        manifests=[manifest for manifest in manifests if not any(target.picks(manifest.obj) for target in excluded)],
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
    _learn_patches(spec.afterwards.patches, inputs)
    return spec


def operator_deploy_info(params: Object, _inputs: Inputs) -> DeploySpec:
    namespace = namespace_name(params["namespace"], "namespace") or (
        "default" if params["name"] or params["deployments"] else ""
    )
    return DeploySpec(name=params["name"] or "", namespace=namespace, **_version_check(params))


def olm_operator_info(params: Object, _inputs: Inputs) -> OperatorSpec:
    return OperatorSpec(name=params["name"] or "", namespace=namespace_name(params["namespace"], "namespace"))


def operator_condition_env(params: Object, _inputs: Inputs) -> ConditionSpec:
    overrides = [
        values.validated(entry, options.OVERRIDE, "An entry of `overrides`") for entry in params["overrides"] or []
    ]
    return ConditionSpec(
        **values.common(params),
        **{name: params[name] for name in ("service_accounts", "deployments", "require_csv_owner", "failure_grace")},
        name=_name(params),
        namespace=namespace_name(params["namespace"], "namespace") or "default",
        overrides=None
        if params["overrides"] is None
        else [{**o, "status": values.condition_status(o["status"])} for o in overrides],
    )


BUILDERS: dict[str, Callable[[Object, Inputs], Spec]] = {
    builder.__name__: builder
    for builder in (olm_catalog, crd_install, olm_operator, operator_deploy, operator_condition_env)
}


def operator_stack(params: Object, inputs: Inputs) -> StackSpec:
    if params["parallelism"] < 1:
        raise invalid("`parallelism` must be at least 1.")
    items = [_item(given, number, params, inputs) for number, given in enumerate(params["items"], 1)]
    return StackSpec(state=params["state"], items=items, parallelism=params["parallelism"])


def _item(given: Object, number: int, stack: Object, inputs: Inputs) -> Item:
    name, module = str(given.get("name") or f"item {number}"), ""
    needs: list[str] = []
    try:
        item = values.validated(given, options.ITEM, "An item")
        needs, modules = item["needs"] or [], [module for module in BUILDERS if item[module] is not None]
        if len(modules) != 1:
            raise invalid(f"An item needs exactly one of {listing(BUILDERS)}.")
        module = modules[0]
        defaults = {} if stack["wait_timeout"] is None else {"wait_timeout": stack["wait_timeout"]}
        forced = {"state": "absent"} if stack["state"] == "absent" else {}
        params = values.validated({**defaults, **item[module], **forced}, options.STACKABLE[module], module)
        return Item(name, needs, module, BUILDERS[module](params, inputs))
    except Exception as error:
        return Item(name, needs, module, error if isinstance(error, BringupError) else unexpected(error))


def _name(params: Object) -> str:
    if not params["name"].strip():
        raise invalid("`name` is empty.")
    return str(params["name"].strip())


def _version_check(params: Object) -> Object:
    return {
        "version": quoted(params["version"], "version"),
        "container": params["container"] or "",
        "deployments": params["deployments"] or (),
    }


def _learn_patches(patches: Sequence[Patch], inputs: Inputs) -> None:
    for patch in patches:
        if patch.target.kind == SECRET:
            inputs.secrets.learn(SECRET.ref(patch.target.name).new(**patch.merge))
