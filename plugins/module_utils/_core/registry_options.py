"""How to reach the registries that hold catalog and bundle images."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from .._base.errors import invalid
from .._base.options import flag, mapping, text
from .option_values import strings


def _secret_name(given: str, option: str) -> str:
    parts = given.split("/")
    if given and (len(parts) != 2 or not all(parts)):
        raise invalid(f'`{option}` must be NAMESPACE/NAME, such as "openshift-config/pull-secret", and not "{given}".')
    return given


@dataclass(frozen=True)
class RegistryOptions:
    enabled: bool = flag("V(false) reads no image. What only an image shows is listed as not checked.", default=True)
    auth_file: str = text("A file of credentials, as C(podman login) writes it. It comes before the usual files.")
    pull_secret: str = text(
        "The C(namespace/name) of a Secret on the cluster with further credentials. No other Secret is read.",
        parse=_secret_name,
    )
    ca_cert: str = text("The file of a further authority that has signed a registry's certificate.")
    mirrors: Mapping[str, str] = mapping(
        "From the start of an image's name to what replaces it. These come before the cluster's own mirrors.",
        parse=strings,
    )
