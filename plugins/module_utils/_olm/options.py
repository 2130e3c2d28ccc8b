"""From the options of the modules for OLM to their specs."""

from __future__ import annotations

import re

from .._ansible import options
from .._ansible.inputs import Inputs
from .._base.errors import invalid
from .._base.objects import Object
from .._core import option_values
from .._core.option_values import namespace_name, quoted, strings
from .._core.options import CatalogSpec, ConditionSpec, CrdSafety, OperatorSpec, Resource

DURATION = re.compile(r"(\d+(\.\d+)?(ms|s|m|h))+")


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
        **option_values.common(params),
        name=option_values.name(params),
        namespace=namespace_name(params["namespace"], "namespace"),
        settings={key: value for key, value in settings.items() if value},
        failure_grace=params["failure_grace"],
    )


def olm_operator(params: Object, inputs: Inputs) -> OperatorSpec:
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
        **option_values.common(params),
        **alike,
        name=option_values.name(params),
        channel=quoted(params["channel"], "channel"),
        version=quoted(params["version"], "version"),
        config=params["config"],
        target_namespaces=_targets(params["target_namespaces"]),
        allow_upgrades=params["allow_upgrades"] or (),
        safety=CrdSafety(allow_data_loss=params["allow_data_loss"]),
        repair=params["repair"],
        resources=[
            _resource(entry, params, inputs) for entry in params["resources"] or [] if params["state"] != "absent"
        ],
        readiness=option_values.readiness(params, params["failure_grace"]),
        afterwards=option_values.afterwards(params),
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
    inputs.learn_patches(spec.afterwards.patches)
    return spec


def _targets(given: list[str] | None) -> frozenset[str] | None:
    return None if given is None else frozenset(namespace_name(name, "target_namespaces") for name in given) - {""}


def _resource(entry: Object, params: Object, inputs: Inputs) -> Resource:
    if bool(entry["example"]) == (entry["src"] is not None or entry["definition"] is not None):
        raise invalid("Each entry of `resources` needs either `example`, or `src` or `definition`.")
    rules = option_values.readiness(entry, params["failure_grace"])
    return Resource(inputs.manifests(entry), entry["example"] or "", entry["patch"] or {}, rules)


def olm_operator_info(params: Object, _inputs: Inputs) -> OperatorSpec:
    return OperatorSpec(name=params["name"] or "", namespace=namespace_name(params["namespace"], "namespace"))


def operator_condition_env(params: Object, _inputs: Inputs) -> ConditionSpec:
    return ConditionSpec(
        **option_values.common(params),
        **{name: params[name] for name in ("service_accounts", "deployments", "require_csv_owner", "failure_grace")},
        name=option_values.name(params),
        namespace=namespace_name(params["namespace"], "namespace") or "default",
        overrides=params["overrides"] and list(map(_override, params["overrides"])),
    )


def _override(given: object) -> Object:
    override = option_values.validated(given, options.OVERRIDE, "An entry of `overrides`")
    return {**override, "status": option_values.condition_status(override["status"])}
