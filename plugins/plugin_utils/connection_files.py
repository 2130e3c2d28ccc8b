"""Finds and decrypts the files that a local task's connection and registry options name."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from ansible.errors import AnsibleError
from ansible.parsing.vault import is_encrypted_file

from ..module_utils._base.errors import BringupError, Reason
from ..module_utils._base.options import options_of
from ..module_utils._core.registry_options import REGISTRY_FILES
from ..module_utils._kube.connection import PEM_FILES, Connection, is_kubeconfig_text, split_paths
from ..module_utils._manifests.payload import Payload
from ..module_utils._manifests.sources import Source, listed
from .files import Files


class ConnectionFiles:
    def __init__(self, files: Files, payload: Payload, *, become: bool) -> None:
        self._files, self._payload, self._become = files, payload, become

    def options(self, args: Mapping[str, Any]) -> dict[str, Any]:
        """New values for the options in `args` that name files."""
        result: dict[str, Any] = {}
        for option in PEM_FILES:
            for name in (option, *options_of(Connection)[option].spec["aliases"]):
                if args.get(name):
                    result[name] = self._resolved(args[name], Reason.CERTIFICATE_ERROR)
        paths = args.get("kubeconfig")
        if isinstance(paths, str) and not is_kubeconfig_text(paths):
            paths = split_paths(paths.strip())
        if isinstance(paths, list):
            result["kubeconfig"] = [self._resolved(path, Reason.INVALID_KUBECONFIG) for path in paths]
        return {**result, **self.of_catalogs(args)}

    def of_catalogs(self, args: Mapping[str, Any]) -> dict[str, Any]:
        """The same for the options of operator_stack that say where catalogs are."""
        lists = [option for option in ("catalog_src", "next_catalog_src") if args.get(option)]
        result: dict[str, Any] = {option: list(map(self._files.locate, listed(args[option]))) for option in lists}
        if isinstance(registry := args.get("registry"), Mapping):
            named = [option for option in REGISTRY_FILES if registry.get(option)]
            found = {option: self._resolved(registry[option], Reason.INVALID_OPTIONS) for option in named}
            result["registry"] = {**registry, **found}
        return result

    def _resolved(self, given: Any, reason: Reason) -> Any:
        """A Vault file goes into the payload. The module reads any other, and says what is wrong with a bad path."""
        if not isinstance(given, str):
            return given
        # The module's home folder need not be ours, so we look there only for a Vault file, and never under `become`.
        in_home = given.startswith("~")
        path = None if in_home and self._become else self._files.find_file(os.path.expanduser(given))
        if not path:
            return given
        if not _is_vault_file(path):
            return given if in_home or os.path.isabs(given) else path
        try:
            return self._payload.put([Source(path, self._files.decrypt(path), encrypted=True)])
        except AnsibleError:
            return self._payload.put(BringupError(reason, f"Cannot decrypt {path}. Give Ansible its Vault password."))


def _is_vault_file(path: str) -> bool:
    try:
        with open(path, "rb") as file:
            return bool(is_encrypted_file(file))
    except OSError:
        return False  # With `become`, the module may be able to read it.
