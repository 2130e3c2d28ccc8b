"""A module's whole argument spec: its own options, and those that every module with a cluster takes."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ansible.module_utils.errors import AnsibleFallbackNotFound

from .._base.options import argument_spec, text
from .._core.tasks import Task
from .._kube.connection import Connection
from .validation import ArgumentSpec


@dataclass(frozen=True)
class CommonOptions:
    expect_cluster_uid: str = text(
        "Fail before anything else unless this is the UID of the cluster's namespace C(kube-system)."
    )
    _payload: str = text("Internal. The action plugin passes the task's files in it.", no_log=True)


def common_spec(env: Mapping[str, str]) -> ArgumentSpec:
    return {**_with_fallbacks(argument_spec(Connection), env, "K8S_AUTH_"), **argument_spec(CommonOptions)}


def module_spec(task: Task[Any], env: Mapping[str, str]) -> ArgumentSpec:
    return {**common_spec(env), **argument_spec(task.options_class)}


def common_names() -> set[str]:
    return {name for option, spec in common_spec({}).items() for name in (option, *spec.get("aliases", ()))}


def _with_fallbacks(specs: ArgumentSpec, env: Mapping[str, str], prefix: str) -> ArgumentSpec:
    def from_environment(*variables: str) -> str:
        """An empty variable, as an AWX credential with a blank field sets it, counts as none."""
        for variable in variables:
            if env.get(variable):
                return env[variable]
        raise AnsibleFallbackNotFound

    for name, spec in specs.items():
        if "options" in spec:
            _with_fallbacks(spec["options"], env, f"{prefix}{name.upper()}_")
        else:
            spec["fallback"] = from_environment, [prefix + each.upper() for each in (name, *spec.get("aliases", ()))]
    return specs
