"""Loads the playbooks' variables as a stack's items and options, and finds the mistakes in them."""

from __future__ import annotations

import difflib
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from ansible.errors import AnsibleError, AnsibleFilterError, AnsibleUndefinedVariable
from ansible.module_utils.parsing.convert_bool import boolean

from ..module_utils._ansible.arguments import common_names
from ..module_utils._ansible.ending import as_result
from ..module_utils._base.errors import BringupError, Problems, at, invalid, located
from ..module_utils._base.objects import Object, without
from ..module_utils._base.options import options_of
from ..module_utils._base.text import listing
from ..module_utils._core.option_values import check_keys
from ..module_utils._stack.options import StackOptions
from ..module_utils._stack.selection import left_out, matching, patterns
from . import go_templates
from .controller_action import ControllerAction
from .files import Files, plain_data
from .fleet_settings import waves_of
from .lock_file import lock_option
from .mistakes import StackPaths, has_mistakes, with_lines_in_message, with_lines_in_rows, with_places
from .origins import Origins
from .overrides import PREFIX, Merged, Origin, VariableError, is_override, merge, merge_what_fits
from .reports import files, gate
from .reports.run import last_cause
from .rollout import Rollout
from .settings import Settings
from .stack_items import INPUTS, ITEM_LISTS, SettingError, stack_items
from .waves import soak_record, wave_with

STACK_OPTIONS = (
    "parallelism",
    "catalog_src",
    "next_openshift",
    "next_catalog_src",
    "registry",
    "purge",
    "only",
    "skip",
    "name",
    "record_namespace",
    "prune",
    "update",
)  # Each is the option of its name.
ALWAYS_READ = (
    "connection",
    "parallelism",
    "only",
    "skip",
    "name",
    "record_namespace",
    "prune",
    "report_path",
    "fleet_report_path",
)
READ_IN_STATE = {
    "present": ("catalog_src", "registry"),
    "inspected": ("catalog_src", "registry", "fail_on"),
    "planned": ("catalog_src", "registry", "fail_on", "next_openshift", "next_catalog_src"),
    "outdated": ("catalog_src", "registry", "fail_on"),
    "locked": ("catalog_src", "registry", "update"),
    "absent": ("purge",),
}
MIRROR_SETTINGS = ("mirror_path", "mirror_catalogs", "mirror_from", "mirror_upgrades")
SETTINGS = frozenset((*INPUTS, "overrides", "connection", *STACK_OPTIONS, *MIRROR_SETTINGS, *options_of(Settings)))
OF_A_RUN = ("connection", "report_path", "fleet_report_path")  # A check has no use for them, and may lack their values.
OWN_CHECK, ALL_CHECKS = "__bringup_own_check", "__bringup_all_checks"  # As tasks/check.yml registers them.
FAILED_TEMPLATE = "failed-template-00"
ARTIFACTS = ("report", "critical_path")  # An AWX workflow hands these to its next job as variables.
NEARLY_THE_SAME = 0.8
UNSET = r"'[\w.-]+' +(?:is undefined|not defined)|has no attribute '[\w.-]+'"
ANSIBLES_OWN = ("hostvars", "vars", "groups", "ansible_facts")
OMITTED = "__omit_place_holder__"  # How the value of `omit` begins before ansible-core 2.19.


class HostVariables(Mapping[str, Any]):
    """A host's variables, each of which is evaluated once, when it is first read."""

    def __init__(self, raw: Mapping[str, Any], evaluate: Callable[[str, Any], Any]) -> None:
        self._raw, self._evaluate = raw, evaluate
        self._values: Object = {}

    def __getitem__(self, name: str) -> Any:
        if name not in self._values:
            self._values[name] = self._evaluate(name, self._raw[name])
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._raw)

    def __len__(self) -> int:
        return len(self._raw)


class CheckVariables(ControllerAction):
    """Needs no cluster."""

    def act(self, args: Object, task_vars: Mapping[str, Any]) -> Object:
        if args["state"] in ("present", "absent"):
            rollout = Rollout(self.play_folder(), task_vars)
            waves = waves_of(self, task_vars) if args["state"] == "present" else []
            if why := rollout.why_stopped(args["max_failures"], waves):
                return {"left_alone": why}
            if args["state"] == "present" and (why := task_vars.get(ALL_CHECKS, {}).get("left_alone")):
                return _stopped_by_checks(task_vars[OWN_CHECK]["failure"], why)
            rollout.start()
        problems, variables = Problems(), host_variables(self._templar, task_vars)
        merged, warnings = check_variables(variables, task_vars, args["state"], problems, self.origins(task_vars))
        if problems.errors:  # If this task failed, Ansible would print the message, and again at the playbook's end.
            return {"failure": self.failure(list(map(as_result, problems.errors)), task_vars)}
        declares_olm = bool(merged and merged.lists.get("olm"))
        # What Ansible registers of `warnings` differs between its releases, so the report reads `notes`.
        return {"warnings": warnings, "notes": list(warnings), "declares_olm": declares_olm}


class RunVariables(ControllerAction):
    """Goes before operator_stack's action as a base class, and runs it with the options that the variables give.

    They pass through no task's result, so Ansible neither prints them nor templates them a second time.
    """

    _requires_connection = True

    def act(self, args: Object, task_vars: Mapping[str, Any]) -> Object:
        variables = host_variables(self._templar, task_vars)
        merged = load_lists(variables)
        items = items_of(merged, skip_olm=boolean(args["skip_olm"]))
        options = {
            **(variables.get("bringup_connection") or {}),
            **stack_options(variables, args["state"]),
            **lock_option(variables, Files(self, task_vars), args["state"]),
            **args,
            "items": items,
            "identify_cluster": len(task_vars["ansible_play_hosts_all"]) > 1,
        }
        del options["skip_olm"]
        # `bringup_skip: olm` is no mistake on OpenShift, which has no such item.
        item_names = [item["name"] for item in options["items"]]
        options["skip"] = [each for each in _patterns(variables, "skip") if matching(each, item_names)]
        self._task.args = {**self._soak_option(variables, task_vars, args["state"]), **options}
        follow_for_vault(self._task, task_vars)
        result: Object = super(ControllerAction, self).run(task_vars=task_vars)
        paths = StackPaths(merged, items)
        problems = list(map(paths.of, result.get("problems") or ()))
        if not problems and any(row["reason"] for row in result.get("report") or ()):
            return with_lines_in_rows(result, paths, self.origins(task_vars))
        if has_mistakes({**result, "problems": problems}):
            return {**result, **with_places(problems, self.origins(task_vars))}
        return with_lines_in_message(result, problems, self.origins(task_vars)) if problems else result

    def _soak_option(self, variables: Mapping[str, Any], task_vars: Mapping[str, Any], state: str) -> Object:
        """A removal of all items deletes the record, whichever wave has left it."""
        if state == "present":
            wave = wave_with(task_vars["inventory_hostname"], waves_of(self, task_vars))
            has_record = bool(wave and wave.soak)
        else:
            has_record = state == "absent" and bool(variables.get("bringup_waves")) and not is_partial(variables)
        return {"soak_record": soak_record(variables, task_vars["inventory_hostname"])} if has_record else {}


def _stopped_by_checks(own_failure: Object, why: str) -> Object:
    if not own_failure:
        return {"left_alone": why}
    # No item has a row, so the reports have to show each problem as the cluster's.
    return {"failure": {**own_failure, "problems": [without(each, "item") for each in own_failure["problems"]]}}


def follow_for_vault(task: Any, task_vars: Mapping[str, Any]) -> None:
    """VaultValues looks in a task's source for templates that make something of a secret. Ours are in the variables."""
    used = [*(PREFIX + name for name in (*INPUTS, "connection", *STACK_OPTIONS)), *filter(is_override, task_vars)]
    task._ds["variables"] = [task_vars.get(name) for name in used]


def settings_in(variables: Mapping[str, Any], state: str, problems: Problems | None = None) -> Object:
    """Those that are set, by their names without the prefix. The state `checked` is that of cluster_check."""
    if state == "checked":
        every = dict.fromkeys(name for names in (ALWAYS_READ, *READ_IN_STATE.values()) for name in names)
        names = [name for name in every if name not in OF_A_RUN]
    else:
        names = [*ALWAYS_READ, *READ_IN_STATE[state]]
    values = _values(variables, names, problems or Problems())
    return {name: value for name, value in values.items() if value not in (None, "")}


def stack_options(variables: Mapping[str, Any], state: str) -> Object:
    return {name: value for name, value in settings_in(variables, state).items() if name in STACK_OPTIONS}


def check_variables(
    variables: Mapping[str, Any], task_vars: Mapping[str, Any], state: str, problems: Problems, origins: Origins
) -> tuple[Merged | None, list[str]]:
    """All that shows without reading a file. Returns the lists, unless they give no items, and warnings."""
    warnings, merged = check_names(task_vars, problems, origins), None
    with problems.catch():
        lists = load_what_fits(variables, INPUTS, problems)
        warnings += lists.warnings
        left_out_of(lists, variables)
        merged = lists
    values = settings_in(variables, state, problems)
    names = [PREFIX + name for name in ITEM_LISTS]
    if not any(name in names or is_override(name) for name in task_vars):
        problems.add(invalid(f"None of {listing(names)} is set. Pass a variables file with `-e @FILE`."))
    connection = task_vars.get("bringup_connection")
    if state == "checked" and isinstance(connection, dict):  # Its values may need credentials, but its keys do not.
        values["connection"] = connection
    check_values(values, problems)
    return merged, warnings


def is_partial(variables: Mapping[str, Any]) -> bool:
    return bool(_patterns(variables, "only") or _patterns(variables, "skip"))


def left_out_of(merged: Merged, variables: Mapping[str, Any]) -> set[str]:
    """The items that `bringup_only` and `bringup_skip` leave out."""
    names = [item["name"] for item in items_of(merged)]
    return left_out(names, _patterns(variables, "only"), _patterns(variables, "skip"), PREFIX)


def load_lists(variables: Mapping[str, Any], inputs: Iterable[str] = INPUTS) -> Merged:
    """A host's lists with its overrides merged in. `variables` are a `HostVariables`, or plain values."""
    problems = Problems()
    with problems.catch():
        merged = load_what_fits(variables, inputs, problems)
    problems.raise_any()
    return merged


def load_what_fits(variables: Mapping[str, Any], inputs: Iterable[str], problems: Problems) -> Merged:
    """So that the other entries can still be checked. An option whose template has failed is `FAILED_TEMPLATE`."""
    unreadable = Problems()
    lists = _values(variables, inputs, unreadable)
    overrides = _values(variables, [name.removeprefix(PREFIX) for name in variables if is_override(name)], unreadable)
    unreadable.raise_any()
    merged = merge_what_fits(lists, {PREFIX + name: value for name, value in overrides.items()}, problems)
    merged.lists = _without_errors(merged.lists, problems)
    return merged


def load_items(variables: Mapping[str, Any], inputs: Iterable[str] = INPUTS, *, skip_olm: bool = False) -> list[Object]:
    """The one way from a host's variables to its items, for every playbook."""
    return items_of(load_lists(variables, inputs), skip_olm=skip_olm)


def items_of(merged: Merged, *, skip_olm: bool = False) -> list[Object]:
    """In the order of `ITEM_LISTS`, and of each list's entries."""
    try:
        return stack_items({name: value for name, value in merged.lists.items() if value}, skip_olm)
    except SettingError as error:
        raise VariableError(merged.origin(*error.path), error.message) from None


def items_of_lists(lists: Mapping[str, Any], skip_olm: bool = False) -> list[Object]:
    """The filter `stack_items`, by which the roles load their lists."""
    try:
        return items_of(merge(lists, {}), skip_olm=skip_olm)
    except BringupError as error:
        raise AnsibleFilterError(error.message) from None


def host_variables(templar: Any, task_vars: Mapping[str, Any]) -> HostVariables:
    def evaluate(name: str, value: Any) -> Any:
        if is_override(name) or name.removeprefix(PREFIX) in ITEM_LISTS:
            return _evaluated_in_parts(templar, Origin(name), value, value)
        with at(name):
            return evaluated(templar, name, value)

    return HostVariables(task_vars, evaluate)


def _evaluated_in_parts(templar: Any, origin: Origin, value: Any, whole: Any) -> Any:
    """An option whose template fails becomes that error, which counts only if it is still there after the merge.

    So an entry that a host leaves out may use a variable that only other hosts have.
    """
    try:
        return evaluated(templar, origin.variable, value)
    except BringupError as error:
        if isinstance(value, list):
            return [_evaluated_in_parts(templar, origin.below(place), each, whole) for place, each in enumerate(value)]
        if isinstance(value, dict):
            return {
                str(key): _evaluated_in_parts(templar, origin.below(key), each, whole) for key, each in value.items()
            }
        explained = go_templates.explanation(templar, origin.variable, _only_at(whole, origin.keys))
        failure = VariableError(origin, explained or error.message)
        to_option = (origin.variable != "bringup_olm" and origin.keys[:1] != ("olm",)) + is_override(origin.variable)
        if len(origin.keys) <= to_option or origin.keys[to_option] in ("name", "release_name"):
            raise failure from None  # Without it, the entries cannot be matched.
        return failure


def _only_at(value: Any, keys: Sequence[Any]) -> Any:
    """Only what is at `keys`, in its place, and the names of the entries around it."""
    if not keys:
        return value
    inner = _only_at(value[keys[0]], keys[1:])
    if isinstance(value, list):
        return [*[None] * keys[0], inner]
    return {**{key: value[key] for key in ("name", "release_name") if key in value}, keys[0]: inner}


def _patterns(variables: Mapping[str, Any], name: str) -> list[str]:
    given = variables.get(PREFIX + name) or []
    return patterns(given if isinstance(given, list) else [given])


def _without_errors(value: Any, problems: Problems) -> Any:
    if isinstance(value, BringupError):
        problems.add(value)
        return FAILED_TEMPLATE
    if isinstance(value, dict):
        return {key: _without_errors(inner, problems) for key, inner in value.items()}
    return [_without_errors(inner, problems) for inner in value] if isinstance(value, list) else value


def _values(variables: Mapping[str, Any], names: Iterable[str], problems: Problems) -> Object:
    values = {}
    for name in names:
        with problems.catch():
            values[name] = variables.get(PREFIX + name)
    return values


def evaluated(templar: Any, name: str, value: Any) -> Any:
    """If it uses an undefined variable, `default` would take it as unset, and the run would go on without it."""
    try:
        # In a mapping, since Ansible refuses a bare `omit`.
        return _without_omitted(plain_data(templar.template({name: value}))).get(name)
    except AnsibleError as error:
        if explained := go_templates.explanation(templar, name, value):
            raise invalid(explained) from None
        # Before its last cause, Ansible's message may quote the whole value, secrets included.
        cause = last_cause(str(error))
        if unset := re.findall(UNSET, cause):
            message = f"`{name}` uses a variable that is not set ({unset[-1]}). Set it, or correct its name."
            raise invalid(message) from None
        if isinstance(error, AnsibleUndefinedVariable):
            cause = "It uses something that is not defined."
        raise invalid(f"A template in `{name}` failed. {cause}") from None


def _without_omitted(value: Any) -> Any:
    """Before 2.19, Ansible takes `omit` out of a task's own options only."""

    def is_omitted(inner: Any) -> bool:
        return isinstance(inner, str) and inner.startswith(OMITTED)

    if isinstance(value, dict):
        return {key: _without_omitted(inner) for key, inner in value.items() if not is_omitted(inner)}
    if isinstance(value, list):
        return [_without_omitted(inner) for inner in value if not is_omitted(inner)]
    return value


def check_names(task_vars: Mapping[str, Any], problems: Problems, origins: Origins) -> list[str]:
    """A misspelt list or mapping is a problem. Returns warnings about the other ones that nothing reads."""
    warnings = []
    for name in unread(task_vars):
        meant = meant_by(name)
        guess = f" Did you mean `{meant}`?" if meant else ""
        # Any other may well be the user's own, for a template file.
        if meant and meant not in task_vars and isinstance(task_vars[name], (list, dict)):
            message = f"No playbook reads `{name}`.{guess} If the variable is your own, rename it."
            problems.add(located(invalid(message), name))
        else:
            message = f"No playbook reads `{name}`, so it has no effect.{guess}"
            warnings.append(": ".join(filter(None, [origins.place([name]), message])))
    return warnings


def check_values(values: Object, problems: Problems) -> None:
    paths = []
    for name in ("report_path", "fleet_report_path"):
        with problems.catch(), at(PREFIX + name):
            paths.append(files.checked_path(values.get(name), PREFIX + name))
    if any(paths) and len(set(paths)) < len(paths):
        message = "`bringup_report_path` and `bringup_fleet_report_path` name one file. Change one."
        problems.add(VariableError(Origin("bringup_fleet_report_path"), message))
    with problems.catch(), at("bringup_fail_on"):
        gate.conditions(values.get("fail_on"))
    with problems.catch(), at("bringup_connection"):
        if not isinstance(values.get("connection") or {}, dict):
            raise invalid("`bringup_connection` must be a mapping of connection options, such as `context`.")
        check_keys(values.get("connection") or {}, [*common_names(), *options_of(StackOptions)], "`bringup_connection`")
    if isinstance(values.get("next_openshift"), float):
        message = '`bringup_next_openshift` is a number, and 4.20 would be read as 4.2. Put it in quotes: "4.20".'
        problems.add(VariableError(Origin("bringup_next_openshift"), message))
    try:
        boolean(values.get("purge") or False)
    except TypeError:
        message = f'`bringup_purge` must be true or false, but is "{values["purge"]}".'
        problems.add(VariableError(Origin("bringup_purge"), message))


def unread(variables: Mapping[str, Any]) -> list[str]:
    """The names with our prefix that neither a playbook nor another variable's template reads."""
    ours = {PREFIX + name for name in (*SETTINGS, *ARTIFACTS)}
    unknown = {name for name in variables if str(name).lower().startswith(PREFIX) and not is_override(name)} - ours
    if not unknown:
        return []
    templates = _templates([variables[name] for name in variables if name not in ANSIBLES_OWN])
    return sorted(unknown - {word for template in templates for word in re.findall(r"\w+", template)})


def meant_by(name: str) -> str | None:
    word, _underscore, suffix = name.lower().removeprefix(PREFIX).partition("_")
    if suffix and difflib.get_close_matches(word, ["overrides"], cutoff=NEARLY_THE_SAME):
        return f"{PREFIX}overrides_{suffix}"
    close = difflib.get_close_matches(name.lower().removeprefix(PREFIX), SETTINGS, n=1, cutoff=NEARLY_THE_SAME)
    return PREFIX + close[0] if close else None


def _templates(value: Any) -> Iterator[str]:
    if isinstance(value, str) and ("{{" in value or "{%" in value):
        yield value
    elif isinstance(value, (dict, list)):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _templates(inner)
