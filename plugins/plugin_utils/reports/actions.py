"""The private actions with which the playbooks and the role `stack` report. They run on the controller."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ansible.utils.display import Display

from ...module_utils._base.errors import BringupError, Problems, Reason
from ...module_utils._base.objects import Object
from ...module_utils._base.text import shortened
from .. import mistakes
from ..controller_action import ControllerAction
from ..files import plain_data
from ..fleet_settings import waves_of
from ..rollout import Rollout
from . import files, fleet, gate, terminal, waves, wording
from .collecting import Collector
from .run import NOT_RUN, Run, failure_of, message_of, run_of


class Report(ControllerAction):
    """Shows a host's run, writes its reports and publishes its artifacts.

    In the playbooks, it returns as `failure` what `Fail` is to fail the host with. In the role, the host has failed by
    then, and only a report that cannot be written is raised. An empty `result` stands for the variable `stack_result`.
    """

    def act(self, args: Object, task_vars: Mapping[str, Any]) -> Object:
        # As an option, the stack's result would be templated value by value, and sent back to the controller.
        result = args["result"] or plain_data(task_vars["stack_result"])
        host = str(task_vars["inventory_hostname"])
        if args.get("left_alone"):
            result = {"reason": NOT_RUN, "msg": args["left_alone"]}
        same_cluster = _same_cluster(self, result, task_vars) if "fail_on" in args else []
        in_waves = "fail_on" in args and args["state"] in ("present", "planned")
        run = run_of(result, host, args["state"], check_mode=bool(self._task.check_mode))
        run = replace(
            run,
            warnings=[*same_cluster, *args.get("warnings", []), *run.warnings],
            keeps_olm=run.state == "absent" and bool(args.get("declares_olm")),
            next_openshift=str(args.get("next_openshift") or "") if run.is_plan else "",
            wave=waves.entry_for(host, waves_of(self, task_vars)) if in_waves else None,
        )
        if "fail_on" in args and run.reason != NOT_RUN:
            must_soak = bool(result.get("changed") or result.get("must_soak"))
            Rollout(self.play_folder(), task_vars).end(has_failed=bool(run.reason), must_soak=must_soak)
        changes = wording.changes(result) if run.reason and result.get("changed") and not run.check_mode else []
        # Ansible itself prints the diff of a task that reports a change, which a plan and a status never do.
        is_mistake = "fail_on" in args and mistakes.has_mistakes(result)
        if not is_mistake:
            self._show(terminal.text(run, changes, with_diffs=run.is_read_only and bool(self._task.diff)))
        problems = Problems()
        with problems.catch():
            self._write_cluster(run, args["report_path"], task_vars)
        if "fleet_report_path" in args:
            with problems.catch():
                self._write_fleet(run, args["fleet_report_path"], task_vars)
        # Ansible's recap counts no change for a task that failed.
        returned: Object = {"changed": bool(result.get("failed") and result.get("changed"))}
        if "report" in result:
            data = {"bringup_report": {host: result["report"]}, "bringup_critical_path": {host: run.critical_path}}
            returned["ansible_stats"] = {"data": data, "per_host": False, "aggregate": True}
        if "fail_on" not in args:
            problems.raise_any()
            return returned
        if is_mistake:
            result = self._with_mistakes_shown(result, task_vars)
        warnings = [*same_cluster, *([] if run.reason else gate.warnings(run, gate.conditions(args["fail_on"])))]
        return {**returned, "warnings": warnings, "failure": _failure(run, result, args["fail_on"], problems)}

    def _with_mistakes_shown(self, result: Object, task_vars: Mapping[str, Any]) -> Object:
        """One host's are its failure's message, if they fit. Several hosts would repeat those that they share."""
        if len(task_vars["ansible_play_hosts_all"]) == 1 and shortened(result["msg"], "") == result["msg"]:
            return result
        for problem in result["problems"]:
            if mistakes.is_first_to_say(problem["msg"]):
                self._show(f"[{task_vars['inventory_hostname']}] {mistakes.as_lines(problem['msg'])}")
        return mistakes.listed_above(result)

    def _write_cluster(self, run: Run, given: Any, task_vars: Mapping[str, Any]) -> None:
        if path := files.checked_path(given, "bringup_report_path"):
            path = files.with_host(path, run.host) if is_shared(given, run.host, task_vars) else path
            files.write_cluster(path, run)
            self._show(f"The report is {path}.")

    def _write_fleet(self, run: Run, given: Any, task_vars: Mapping[str, Any]) -> None:
        hosts, batch = task_vars["ansible_play_hosts_all"], task_vars["ansible_play_batch"]
        collector = Collector(self.play_folder() / "runs", hosts, batch)
        collector.add(run, given)
        if task_vars["ansible_play_hosts"][-1] not in batch or not collector.ends_batch():
            return
        runs = collector.all_runs(run) if run.wave else []
        if runs:
            self._show(terminal.waves_text(runs))
        if path := files.checked_path(collector.report_path(), "bringup_fleet_report_path"):
            runs = runs or collector.all_runs(run)
            files.write_fleet(path, runs)
            self._show(f"{fleet.summary(fleet.matrix(runs))} The fleet report is {path}.")

    def _show(self, text: str) -> None:
        if not self._task.no_log:  # Display knows nothing of no_log.
            Display().display(text)


class ReportExport(ControllerAction):
    """As `Report`, for the playbook cluster_export."""

    def act(self, args: Object, task_vars: Mapping[str, Any]) -> Object:
        result = args["result"]
        if "path" not in result:
            return {"failure": failure_of(result)}
        if not self._task.no_log:
            Display().display(f"[{task_vars['inventory_hostname']}] {result['msg']}")
        return {"msg": result["msg"], "warnings": _same_cluster(self, args["cluster"], task_vars)}


class Fail(ControllerAction):
    """Fails a host with `Report`'s `failure`. Unlike `ansible.builtin.fail`, it can give a reason, or `unreachable`."""

    def act(self, args: Object, task_vars: Mapping[str, Any]) -> Object:
        failure = args["failure"]
        return self.fail_briefly(mistakes.listed_above(failure) if args.get("is_listed") else dict(failure))


def _same_cluster(action: ControllerAction, result: Object, task_vars: Mapping[str, Any]) -> list[str]:
    if len(task_vars["ansible_play_hosts_all"]) == 1:
        return []
    return Rollout(action.play_folder(), task_vars).same_cluster(result.get("cluster_uid"), result.get("server"))


def is_shared(path: str, host: str, task_vars: Mapping[str, Any]) -> bool:
    """Whether other hosts would write to the same file. The host's name may be in the path by chance."""
    others = [name for name in task_vars["ansible_play_hosts_all"] if name != host]
    if host not in path:
        return bool(others)
    # To read each host's variables would be slow. One whose name is not in the path adds it, and so cannot collide.
    for other in (*others[:1], *(name for name in others if name in path)):
        theirs = task_vars["hostvars"][other]
        if path == theirs.get("stack_report_path", theirs.get("bringup_report_path")):
            return True
    return False


def _failure(run: Run, result: Object, fail_on: Any, problems: Problems) -> Object:
    """Empty if the host passes."""
    found = []
    if run.reason:
        message = message_of(result).replace("the return value `problems`", terminal.REST_IS_IN)
        found.append((run.reason, shortened(message, terminal.REST_IS_IN)))
    elif complaint := gate.complaint(run, gate.conditions(fail_on)):
        found.append((Reason.FAIL_ON.value, complaint))
    try:
        problems.raise_any()
    except BringupError as error:
        found += [
            (each.reason.value, each.message) for each in error.problems if each.message not in message_of(result)
        ]
    if not found:
        return {}
    return {**failure_of(result), "reason": found[0][0], "msg": "\n".join(message for _reason, message in found)}
