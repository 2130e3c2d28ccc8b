"""The actions that check the hosts' variables and files without a cluster, for cluster_check and cluster_up."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from ansible import context
from ansible.module_utils.parsing.convert_bool import boolean
from ansible.utils.display import Display

from ..module_utils._ansible.ending import as_result
from ..module_utils._ansible.offline import Checked, Occasion, check_stack
from ..module_utils._base.errors import BringupError, Problems, Reason, as_error, at
from ..module_utils._base.objects import Object
from ..module_utils._base.redaction import Secrets
from ..module_utils._base.text import counted, listing, printable
from ..module_utils._manifests.payload import Payload
from . import mistakes, placement, rendered
from .action import with_references
from .controller_action import ControllerAction
from .files import Files
from .lock_file import lock_option
from .overrides import PREFIX, Merged
from .shared_work import SharedOnDisk, digest
from .variables import (
    FAILED_TEMPLATE,
    OWN_CHECK,
    HostVariables,
    check_variables,
    follow_for_vault,
    host_variables,
    items_of,
    left_out_of,
    settings_in,
    stack_options,
)
from .vault import STAND_IN, with_stand_ins

ON_ANY_CLUSTER = (
    "Whether each cluster can be reached, serves the objects' kinds and accepts them, and whether the account may "
    "write them."
)
OLM_RELEASE = "The files of OLM's release, which a run downloads unless the cluster is OpenShift."
VAULT_VALUES = "The values from Ansible Vault, since no password was given."
BROKEN_OFF: Object = {
    "failure": {"problems": [{"msg": "The check broke off with the error above."}]},
    "not_checked": [],
    "notes": [],
}


class CheckHost(ControllerAction):
    """It never fails. Its result has `failure` instead, so that all hosts' problems can be shown together."""

    sources: Sequence[str] = ()  # As for operator_stack.

    def act(self, args: Object, task_vars: Mapping[str, Any]) -> Object:
        is_before_run = bool(args.get("before_run"))
        as_written = task_vars
        if not is_before_run and not self._loader._vault.secrets:
            task_vars = self._templar.available_variables = with_stand_ins(task_vars)
        follow_for_vault(self._task, task_vars)
        variables, problems = host_variables(self._templar, task_vars), Problems()
        files, secrets = Files(self, task_vars, SharedOnDisk()), Secrets()
        state = "present" if is_before_run else "checked"
        merged, warnings = check_variables(variables, task_vars, state, problems, self.origins(as_written))
        refused = {error.path[0] for error in problems.errors if error.path}
        checked, is_changed = Checked(), False
        of_stack: list[Object] = []
        with problems.catch():
            if merged:
                checked, of_stack = self._check_items(variables, merged, state, refused, files, secrets, task_vars)
        found = [*map(as_result, problems.errors), *of_stack]
        with problems.catch(), at("bringup_render_path"):
            if render_path := not is_before_run and variables.get("bringup_render_path"):
                # What is secret in the variables is not fully known until every item has been read.
                texts = self._texts(variables, merged, checked, secrets, as_written) if merged and not found else {}
                host = str(task_vars["inventory_hostname"])
                is_changed = rendered.write_folder(render_path, host, texts, check_mode=self._task.check_mode)
        found = [*map(as_result, problems.errors), *of_stack]
        secrets.add_from_vault(files.vault.texts)
        return {
            "changed": is_changed,
            "failure": self.failure(found, as_written, secrets) if found else {},
            "not_checked": [[item, secrets.scrub(text)] for item, text in checked.not_checked],
            "pruning": _pruning(variables, merged, task_vars) if is_before_run and merged and not found else {},
            "notes": [secrets.scrub(text) for text in (*warnings, *checked.warnings)],
        }

    def _check_items(
        self,
        variables: HostVariables,
        merged: Merged,
        state: str,
        refused: Collection[Any],
        files: Files,
        secrets: Secrets,
        task_vars: Mapping[str, Any],
    ) -> tuple[Checked, list[Object]]:
        """Also returns its problems, with the variables that they are about."""
        is_before_run, olm = state == "present", merged.lists.get("olm") or {}
        items = items_of(merged, skip_olm=is_before_run)  # Whether `bringup_olm` counts depends on the cluster.
        if olm and not olm.get("src"):
            items = items_of(merged, skip_olm=True)
        # A setting that has been refused already must neither be refused again, nor keep the items from being checked.
        options = {
            name: value for name, value in stack_options(variables, state).items() if PREFIX + name not in refused
        }
        names, others = {item["name"] for item in items}, left_out_of(merged, variables)
        if others and names <= others:
            return Checked(), []
        options.update(lock_option(variables, files, state), only=[], skip=sorted(names & others))
        packed, paths = Payload(), [path.split(".") for path in self.sources]
        given = _as_json(with_references({**options, "items": items}, paths, files, packed))
        secrets.add_from_vault(files.vault.texts)
        occasion = Occasion(is_before_run, is_local_host(task_vars), SharedOnDisk(), self._show)
        checked = Checked()
        try:
            checked = check_stack(given, Payload.unpack(packed.pack()), secrets, occasion)
        except Exception as error:
            checked.problems.add(as_error(error))
        checked.not_checked += [("olm", OLM_RELEASE)] if olm and not olm.get("src") else []
        encrypted = [item["name"] for item in items if STAND_IN in json.dumps(item)]
        checked.not_checked += [(name, VAULT_VALUES) for name in encrypted]
        unfinished = [item["name"] for item in items if FAILED_TEMPLATE in json.dumps(item)]
        found = []
        for problem in checked.problems.errors:
            if problem.item in encrypted and _may_be_the_stand_in(problem):
                checked.not_checked.append((problem.item, problem.message.removeprefix(f"{problem.item}: ")))
            elif problem.item not in unfinished:
                found.append(as_result(problem))
        return checked, list(map(mistakes.StackPaths(merged, items).of, found))

    def _texts(
        self, variables: HostVariables, merged: Merged, checked: Checked, secrets: Secrets, task_vars: Mapping[str, Any]
    ) -> dict[str, str]:
        secrets.add_from_vault([STAND_IN])
        manifests = rendered.manifest_files(checked.objects, checked.not_checked, secrets)
        rendered.learn_unrendered_values(items_of(merged), checked.objects, secrets)
        values = {**settings_in(variables, "checked"), **{name: each for name, each in merged.lists.items() if each}}
        text = rendered.variables_file(_as_json(values), merged, self.origins(task_vars), secrets)
        return {"variables.yml": text, **manifests}

    def _show(self, line: str) -> None:
        if not self._task.no_log:
            Display().display(printable(line))


class ReportChecks(ControllerAction):
    """Runs once, and says what the checks of all hosts have found. What several hosts have in common is said once."""

    def act(self, args: Object, task_vars: Mapping[str, Any]) -> Object:
        results = {
            host: task_vars["hostvars"].raw_get(host).get(OWN_CHECK) for host in task_vars["ansible_play_hosts_all"]
        }
        checks = {host: each if "failure" in each else BROKEN_OFF for host, each in results.items() if each}
        hosts = list(checks)
        broken = [host for host, check in checks.items() if check["failure"]]
        lines = [] if args.get("before_run") else [*_not_checked(checks), ""]
        problems = _problems(checks)
        for message, of_hosts in problems.items():
            mistakes.is_first_to_say(message)
            lines.append(mistakes.as_lines(message))
            if len(of_hosts) < len(hosts):
                lines.append(printable(f"    Only for {listing(of_hosts, 6)}."))
        found = f"{counted(len(problems), 'problem')} on {len(broken)} of them" if broken else "no problem"
        lines.append(f"Checked {counted(len(hosts), 'host')} without a cluster, and found {found}.")
        if not self._task.no_log:
            Display().display("\n".join(lines))
        if not args.get("before_run"):
            return {"warnings": list(dict.fromkeys(str(note) for check in checks.values() for note in check["notes"]))}
        if not broken and (rivals := _rivals(checks)):
            return {
                "left_alone": f"This cluster was left alone, since {listing(rivals, 6)} have the same "
                "`bringup_connection` and `bringup_name`, so `bringup_prune` would remove each one's items for the "
                "other. Give each its own connection, or its own name."
            }
        why = f"This cluster was left alone, since the variables or files of {listing(broken, 6)} have mistakes."
        return {"left_alone": f"{why} Correct them, or leave those hosts out with `--limit`." if broken else ""}


def _pruning(variables: HostVariables, merged: Merged, task_vars: Mapping[str, Any]) -> Object:
    """Digests of the record that the host prunes by, and of its items. Elsewhere, a connection may mean anything."""
    settings = settings_in(variables, "present")
    if not (boolean(settings.get("prune"), strict=False) and is_local_host(task_vars)):
        return {}
    record = [settings.get("connection") or {}, settings.get("name"), settings.get("record_namespace")]
    digested = {"record": record, "items": merged.lists}
    return {key: digest(json.dumps(value, default=str)) for key, value in digested.items()}


def _rivals(checks: Mapping[str, Object]) -> list[str]:
    """Hosts that would prune one record by different items."""
    by_record: dict[str, dict[str, str]] = defaultdict(dict)
    for host, pruning in ((host, check["pruning"]) for host, check in checks.items() if check.get("pruning")):
        by_record[pruning["record"]][host] = pruning["items"]
    return next((list(hosts) for hosts in by_record.values() if len(set(hosts.values())) > 1), [])


def _problems(checks: Mapping[str, Object]) -> dict[str, list[str]]:
    hosts_by_message = defaultdict(list)
    for host, check in checks.items():
        for problem in check["failure"].get("problems", ()):
            hosts_by_message[problem["msg"]].append(host)
    return hosts_by_message


def _not_checked(checks: Mapping[str, Object]) -> Iterator[str]:
    items_by_text: dict[str, dict[str, None]] = defaultdict(dict)
    for item, text in (entry for check in checks.values() for entry in check["not_checked"]):
        items_by_text[text][item] = None
    yield "Not checked:"
    yield f"  - {ON_ANY_CLUSTER}"
    yield from (printable(f"  - {listing(items)}: {text}") for text, items in items_by_text.items())


def _may_be_the_stand_in(problem: BringupError) -> bool:
    """Whether the real value might not have the problem: a password for a chart's server, or a value with a format."""
    return (
        problem.reason in (Reason.UNAUTHORIZED, Reason.INVALID_VALUES, Reason.TEMPLATE_ERROR)
        or STAND_IN in problem.message
    )


def is_local_host(task_vars: Mapping[str, Any]) -> bool:
    """Whether the host's modules run on the controller. This task is delegated, so its own connection does not tell."""
    own = task_vars["hostvars"].raw_get(task_vars["inventory_hostname"])
    return placement.is_local_transport(str(own.get("ansible_connection") or context.CLIARGS.get("connection")))


def _as_json(value: Object) -> Any:
    """Without Ansible's subclasses of str and int."""
    return json.loads(json.dumps(value))
