"""How to reach the registries that hold catalog and bundle images."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from .._base.errors import invalid
from .._base.objects import Object
from .._base.options import flag, mapping, text
from .option_values import strings

REGISTRY_FILES = ("auth_file", "ca_cert")  # The options that name one.
PREFIX = re.compile(r"(\*\.)?[\w.:\[\]-]+(/[\w.:-]+)*(@sha\d+:\w+)?")


def _secret_name(given: str, option: str) -> str:
    parts = given.split("/")
    if given and (len(parts) != 2 or not all(parts)):
        raise invalid(f'`{option}` must be NAMESPACE/NAME, such as "openshift-config/pull-secret", and not "{given}".')
    return given


def _prefixes(given: Object, option: str) -> dict[str, str]:
    def bare(prefix: str) -> str:
        name = prefix.strip().removeprefix("docker://").rstrip("/")
        if not PREFIX.fullmatch(name):
            raise invalid(f"`{option}` must map HOST or HOST/PATH to the same, without https:// or a login.")
        return name

    return {bare(str(source)): bare(mirror) for source, mirror in strings(given, option).items()}


@dataclass(frozen=True)
class RegistryOptions:
    enabled: bool = flag("V(false) reads no image. What only an image shows is listed as not checked.", default=True)
    auth_file: str = text("A file of credentials, as C(podman login) writes it. It comes before the usual files.")
    pull_secret: str = text(
        "The C(namespace/name) of a Secret on the cluster with further credentials. No other Secret is read.",
        parse=_secret_name,
        no_log=False,
    )
    ca_cert: str = text("The file of a further authority that has signed a registry's certificate.")
    mirrors: Mapping[str, str] = mapping(
        "From the start of an image's name to what replaces it. These come before the cluster's own mirrors, and the "
        "registry that they replace is never contacted.",
        parse=_prefixes,
    )
    decrypted: Mapping[str, bytes] = field(default_factory=dict, repr=False)  # The contents of Vault files, by option.
    run_id: str = ""  # Tasks that have the same one tell each other of a registry that is down.

    def read(self, option: str, read_file: Callable[[str], bytes]) -> bytes:
        """The content of the file that an option names, if it names one."""
        path = getattr(self, option)
        try:
            return self.decrypted.get(option) or (read_file(path) if path else b"")
        except (OSError, ValueError) as error:
            shown = "the text given in place of a path" if re.search(r"[{\n\0]|-----", path) else path
            cause = getattr(error, "strerror", "it is no path")
            raise invalid(f"Cannot read the registry's `{option}` from {shown}: {cause}.") from None
