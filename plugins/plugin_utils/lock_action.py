"""The action that ends cluster_lock: it makes one lock file of what all hosts have proposed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ansible import context
from ansible.utils.display import Display

from ..module_utils._base.errors import BringupError, Problems, Reason, invalid, located
from ..module_utils._base.lock import Lock, Proposal, agreed, held_back
from ..module_utils._base.objects import Object
from ..module_utils._base.text import counted, listing, nearest, printable
from ..module_utils._manifests import sources
from ..module_utils._stack.selection import matching, patterns
from . import lock_file
from .controller_action import ControllerAction
from .files import Files, plain_data
from .generated_file import replace_file
from .reports.run import failure_of
from .variables import host_variables, is_partial

PROPOSED = "__bringup_proposed"  # As cluster_lock.yml registers it.


class ProposeLock(ControllerAction):
    """Runs for each host, and so sees that host's variables."""

    def act(self, args: Object, task_vars: Mapping[str, Any]) -> Object:
        result = args["result"]
        if "lock_entries" not in result:
            return {"failure": failure_of(result)}
        variables = host_variables(self._templar, task_vars)
        return {
            "lock_path": str(lock_file.lock_path(variables.get("bringup_lock_path"), Files(self, task_vars))),
            "entries": result["lock_entries"],
            "not_checked": [each["msg"] for each in result["not_checked"]],
            "update": patterns(sources.listed(variables.get("bringup_update"))),
            "is_partial": is_partial(variables) or bool(variables.get("bringup_hosts")),
        }


class WriteLock(ControllerAction):
    def run(self, tmp: Any = None, task_vars: dict[str, Any] | None = None) -> Object:
        return self.fail_briefly(super().run(tmp, task_vars))

    def act(self, args: Object, task_vars: Mapping[str, Any]) -> Object:
        hostvars = task_vars["hostvars"]
        hosts = plain_data({host: hostvars[host].get(PROPOSED) or {} for host in task_vars["ansible_play_hosts_all"]})
        if failed := [host for host, found in hosts.items() if "entries" not in found]:
            self._show(f"The lock file stays as it is, since {listing(failed)} failed.")
            return {}
        by_path: dict[str, dict[str, Object]] = {}
        for host, found in hosts.items():
            by_path.setdefault(found["lock_path"], {})[host] = found
        _refuse_unknown_names(list(hosts.values()))
        is_limited = bool(context.CLIARGS.get("subset"))
        locks = {Path(path): _old_and_new(Path(path), found, is_limited=is_limited) for path, found in by_path.items()}
        diffs = [diff for path, (old, new, _notes) in locks.items() if (diff := self._write(path, old, new))]
        if notes := [note for _old, _new, of_file in locks.values() for note in of_file]:
            self._show(*notes)
        if unknown := dict.fromkeys(text for found in hosts.values() for text in found["not_checked"]):
            self._show("Not checked:", *(f"  - {text}" for text in unknown))
        return {"changed": bool(diffs), **({"diff": diffs} if self._task.diff else {})}

    def _write(self, path: Path, old: Lock, new: Lock) -> Object | None:
        """Returns the diff, if the file changes."""
        summary = f"{path} {'would lock' if self._task.check_mode else 'locks'} {counted(len(new.all), 'item')}"
        if old == new and path.exists() and path.stat().st_size:
            self._show(f"{summary}, as before.")
            return None
        text = lock_file.as_text(new)
        try:
            if not self._task.check_mode:
                path.parent.mkdir(parents=True, exist_ok=True)
                replace_file(path, text.encode())
        except OSError as error:
            raise BringupError(Reason.WRITE_FAILED, f"Cannot write {path}: {error.strerror}.") from None
        self._show(f"{summary}.", *(f"  - {line}" for line in lock_file.changes(old, new)))
        before = lock_file.as_text(old) if old.entries else ""
        return {"before_header": str(path), "after_header": str(path), "before": before, "after": text}

    def _show(self, *lines: str) -> None:
        if not self._task.no_log:  # Display knows nothing of no_log.
            Display().display("\n".join(map(printable, lines)))


def _old_and_new(path: Path, hosts: Mapping[str, Object], *, is_limited: bool) -> tuple[Lock, Lock, list[str]]:
    """Also why entries have not moved further."""
    old = lock_file.read_lock(path, must_exist=False)
    proposals = {host: _proposals(found) for host, found in hosts.items()}
    is_partial = is_limited or any(found["is_partial"] for found in hosts.values())
    new = agreed(old, proposals, is_whole_fleet=not is_partial)
    return old, new, list(held_back(new, proposals))


def _proposals(found: Object) -> list[Proposal]:
    return [Proposal.from_data(each) for listed in found["entries"].values() for each in listed]


def _refuse_unknown_names(hosts: Sequence[Object]) -> None:
    """An item may be on only some of the hosts."""
    names = {name for found in hosts for name in found["entries"]}
    names |= {each.request.name for found in hosts for own in _proposals(found) for each in own.entry.dependencies}
    problems = Problems()
    for pattern in dict.fromkeys(pattern for found in hosts for pattern in found["update"]):
        if not matching(pattern, sorted(names)):
            hint = "".join(f" Did you mean {name}?" for name in nearest(pattern, names)[:1])
            message = f'`bringup_update` has "{pattern}", which matches no item of this run.{hint}'
            problems.add(located(invalid(message), "bringup_update", pattern))
    problems.raise_any()
