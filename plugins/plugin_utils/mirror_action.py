"""The action behind the playbook mirror_list: it reads the variables, and writes the file."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from ansible.utils.display import Display

from ..module_utils._ansible.ending import as_result
from ..module_utils._ansible.offline import objects_of
from ..module_utils._ansible.validation import validated
from ..module_utils._base.errors import BringupError, Problems, at, invalid
from ..module_utils._base.objects import Object, without
from ..module_utils._base.options import argument_spec, from_params, options_of
from ..module_utils._base.redaction import Secrets
from ..module_utils._base.text import listing, printable
from ..module_utils._core.progress import Progress
from ..module_utils._core.registry_options import RegistryOptions
from ..module_utils._deploy.options import DeployOptions
from ..module_utils._helm.options import HelmOptions
from ..module_utils._images.references import is_image
from ..module_utils._manifests.payload import Payload
from ..module_utils._manifests.variables import comment
from ..module_utils._olm.lock import all_locked
from ..module_utils._olm.mirror.manifests import catalogs_among, operators_among
from ..module_utils._olm.mirror.mirror_list import MirrorList, mirror_list
from ..module_utils._olm.mirror.options import MirrorOptions
from ..module_utils._olm.options import CatalogOptions, OperatorOptions
from .action import run_id, with_references
from .check import is_local_host
from .connection_files import ConnectionFiles
from .controller_action import ControllerAction
from .files import Files, task_environment
from .fleet_settings import CONNECTION
from .generated_file import path_for_host, write_generated
from .lock_file import lock_at
from .mirror_images import catalog_images
from .mistakes import StackPaths
from .overrides import is_override
from .variables import HostVariables, check_names, evaluated, items_of, load_lists

T = TypeVar("T")

REGISTRY = "bringup_registry"
INPUTS_READ = ("catalogs", "operators", "operator_defaults", "charts", "items")
MODULES = ("olm_catalog", "olm_operator")
# Only these options are evaluated. The others may refer to secrets, which whoever fills a mirror need not have.
OPTIONS_READ = (
    "name",
    "state",
    "image",
    "source",
    "source_namespace",
    "channel",
    "version",
    "starting_csv",
    "approval",
    "olm_api",
)
# The modules whose objects can include operators, each with its options that name files.
WITH_OBJECTS: dict[str, tuple[type[DeployOptions | HelmOptions], Sequence[str]]] = {
    "operator_deploy": (DeployOptions, ("src", "definition")),
    "helm_release": (HelmOptions, ("chart",)),
}
AT_HAND = (*WITH_OBJECTS, "namespace", "enabled")
NOT_AT_HAND = "not-at-hand"  # Stands in for a value that refers to such a secret.


class MirrorAction(ControllerAction):
    def run(self, tmp: Any = None, task_vars: dict[str, Any] | None = None) -> Object:
        return self.fail_briefly(without(super().run(tmp, task_vars), "problems"))

    def act(self, args: Object, task_vars: Mapping[str, Any]) -> Object:
        settings = {name: evaluated(self._templar, name, task_vars.get(name)) for name in options_of(MirrorOptions)}
        options = _parsed(MirrorOptions, settings, "mirror_list")
        files = Files(self, task_vars)
        options = replace(options, bringup_catalog_src=list(map(files.locate, options.bringup_catalog_src)))
        merged = load_lists(HostVariables(task_vars, self._variable), INPUTS_READ)
        items, problems, of_items = items_of(merged), Problems(), Problems()
        warnings = [*check_names(task_vars, problems, self.origins(task_vars)), *merged.warnings]
        operators = _of_module(items, "olm_operator", OperatorOptions, of_items)
        with problems.catch():
            path = evaluated(self._templar, "bringup_lock_path", task_vars.get("bringup_lock_path"))
            operators = all_locked(operators, lock) if (lock := lock_at(path, files)) else operators
        catalogs = _of_module(items, "olm_catalog", CatalogOptions, of_items)
        unread: dict[str, str] = {}
        for item in items:
            objects = _objects_of(item, files, unread)
            with of_items.catch(f"{item['name']}: "), at("items", item["name"]):
                operators += operators_among(objects)
                catalogs += catalogs_among(objects)
        if unread and not operators:
            problems.add(invalid(" ".join(unread.values())))
        found = [*map(as_result, problems.errors), *map(StackPaths(merged, items).of, map(as_result, of_items.errors))]
        if found:
            return self.failure(found, task_vars)
        listed = self._listed(options, operators, catalogs, files, task_vars)
        host = task_vars["inventory_hostname"]
        dest = path_for_host(options.bringup_mirror_path, host, task_vars.get("ansible_play_hosts_all", ()))
        gap = f" It is incomplete: the files of {listing(unread, len(unread))} could not be read." if unread else ""
        written = write_generated(
            dest,
            (comment(gap.strip()) if gap else "") + listed.text,
            f"mirror_list for {host}",
            check_mode=self._task.check_mode,
            diff=self._task.diff,
        )
        verb = "would list" if self._task.check_mode else "lists"
        return {
            **written,
            "msg": f"{written['path']} {verb} {listed.summary}.{gap}",
            "warnings": [*warnings, *unread.values(), *listed.warnings],
        }

    def _listed(
        self,
        options: MirrorOptions,
        operators: Sequence[OperatorOptions],
        catalogs: Sequence[CatalogOptions],
        files: Files,
        task_vars: Mapping[str, Any],
    ) -> MirrorList:
        """With catalogs in files alone, it connects to nothing."""
        is_given = any(options.bringup_catalog_src)
        if is_given and not any(map(is_image, options.bringup_catalog_src)):
            return mirror_list(options, operators, catalogs)
        packed, secrets = Payload(launch_folder=os.getcwd(), run_id=run_id()), Secrets()
        local_files, host = ConnectionFiles(files, packed, become=False), task_vars["inventory_hostname"]
        given = evaluated(self._templar, REGISTRY, task_vars.get(REGISTRY)) or {}
        if not isinstance(given, Mapping):
            raise invalid(f"`{REGISTRY}` must be a mapping, with keys such as `auth_file`.")
        registry = _parsed(RegistryOptions, local_files.of_catalogs({"registry": given})["registry"], REGISTRY)

        def connection() -> Object:
            if not is_local_host(task_vars):
                raise invalid("mirror_list runs on the controller, and this host's connection is not local.")
            written = evaluated(self._templar, CONNECTION, task_vars.get(CONNECTION)) or {}
            if not isinstance(written, Mapping):
                raise invalid(f"`{CONNECTION}` must be a mapping of connection options, such as `context`.")
            return {**written, **local_files.options(written)}

        progress = Progress(lambda line: Display().display(f"[{host}] {printable(line)}"), secrets)
        env = {**os.environ, **task_environment(self)}
        if_needed = connection if registry.pull_secret or not is_given else None
        try:
            with catalog_images(registry, if_needed, operators, packed, env, progress, secrets) as registries:
                listed = mirror_list(options, operators, catalogs, registries)
        except BringupError as error:
            for problem in error.problems:
                problem.message = secrets.scrub(problem.message)
            raise
        return listed._replace(warnings=list(map(secrets.scrub, (*registries.warnings, *listed.warnings))))

    def _variable(self, variable: str, value: Any) -> Any:
        if not is_override(variable):
            return self._list(variable.removeprefix("bringup_"), value, variable)
        if not isinstance(value, Mapping):
            return evaluated(self._templar, variable, value)
        return {name: self._list(name, each, variable) if name in INPUTS_READ else {} for name, each in value.items()}

    def _list(self, name: str, value: Any, variable: str) -> Any:
        is_charts = name == "charts" and isinstance(value, list)
        return self._at_hand(value, variable) if is_charts else self._entries(value, variable)

    def _at_hand(self, value: Any, variable: str) -> Any:
        """Evaluated as far as its variables are set."""
        if isinstance(value, list):
            return [self._at_hand(each, variable) for each in value]
        try:
            return evaluated(self._templar, variable, value)
        except BringupError:
            if not isinstance(value, Mapping):
                return NOT_AT_HAND
            return {key: self._at_hand(each, variable) for key, each in value.items()}

    def _entries(self, value: Any, variable: str) -> Any:
        """A list of entries, or one entry. An option that is not read keeps its name, so that a misspelling shows."""
        if isinstance(value, list):
            return [self._entries(entry, variable) for entry in value]
        if not isinstance(value, Mapping):
            return evaluated(self._templar, variable, value)
        entry = dict.fromkeys(map(str, value))
        entry.update((key, evaluated(self._templar, variable, value[key])) for key in OPTIONS_READ if key in value)
        entry.update((key, self._entries(value[key], variable)) for key in MODULES if key in value)
        entry.update((key, self._at_hand(value[key], variable)) for key in AT_HAND if key in value)
        return entry


def _objects_of(item: Object, files: Files, unread: dict[str, str]) -> list[Object]:
    """Whoever fills a mirror need not have every file, or the keys to it."""
    for module, (options_class, sources) in WITH_OBJECTS.items():
        if isinstance(item.get(module), Mapping):
            packed, secrets = Payload(), Secrets()
            try:
                given = with_references(item[module], [[option] for option in sources], files, packed)
                secrets.add_from_vault(files.vault.texts)
                return objects_of(options_class, given, packed, secrets)
            except BringupError as error:
                unread[item["name"]] = f"The list lacks any operators of {item['name']}. {secrets.scrub(error.message)}"
    return []


def _of_module(items: Sequence[Object], module: str, options_class: type[T], problems: Problems) -> list[T]:
    found = []
    for item in items:
        if item.get(module) is not None:
            with problems.catch(f"{item['name']}: "), at("items", item["name"], module):
                found.append(_parsed(options_class, item[module], module))
    return found


def _parsed(options_class: type[T], given: Any, what: str) -> T:
    return from_params(options_class, validated(given, argument_spec(options_class), what))
