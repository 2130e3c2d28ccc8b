"""The settings of a whole run: which hosts it is for, in what batches, and how many of them may fail.

Ansible evaluates a play's `hosts` and `serial` without the variables of any host, and offers `hostvars` there only
once a play has started. So each playbook begins with a play that has no tasks.
"""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from ansible import constants
from ansible.errors import AnsibleError, AnsibleLookupError
from ansible.inventory.manager import InventoryManager
from ansible.plugins.lookup import LookupBase

from ..module_utils._ansible.ending import as_result
from ..module_utils._base.errors import BringupError, at, invalid, located
from ..module_utils._base.text import listing
from .files import plain_data
from .mistakes import with_places
from .origins import Origins
from .shared_work import SharedOnDisk
from .waves import DeclaredWave, Wave, batch_sizes, divided, failure_limit, host_pattern, wave_settings

GROUP = "clusters"
EVERY_HOST = "all,localhost"
CONNECTION = "bringup_connection"
WAVES = "bringup_waves"


def waves_of(action: Any, task_vars: Mapping[str, Any]) -> list[Wave]:
    """For an action of cluster_up or cluster_plan. The lookup has seen to it that all hosts have these settings."""

    def setting(name: str) -> Any:
        return plain_data(action._templar.template(task_vars.get(name)))

    settings = wave_settings(setting(WAVES))
    if not settings:
        return []

    def divide() -> str:
        hosts, serial = plain_data(task_vars["ansible_play_hosts_all"]), setting("bringup_serial")
        matching = partial(_matching, _inventory(task_vars["groups"], action._loader))
        sizes = None if serial is None else batch_sizes(serial)
        return json.dumps(divided(hosts, settings, matching, sizes, setting("bringup_max_failures")))

    # It goes through the whole inventory, so only the play's first host does it.
    return [Wave(*wave) for wave in json.loads(SharedOnDisk().once([WAVES, str(action.play_folder())], divide))]


def _inventory(groups: Mapping[str, Sequence[str]], loader: Any) -> Any:
    inventory = InventoryManager(loader, parse=False)
    for group, hosts in plain_data(groups).items():
        inventory.add_group(group)
        for host in hosts:
            inventory.add_host(host, group=group)
    return inventory


def _matching(inventory: Any, pattern: str, *, ignore_limits: bool = False) -> list[str]:
    return [str(host.name) for host in inventory.get_hosts(pattern, ignore_limits=ignore_limits)]


class FleetLookup(LookupBase):  # type: ignore[misc]  # Ansible ships no types.
    def run(
        self, terms: Sequence[str], variables: Mapping[str, Any], by_wave: bool = False, **_options: Any
    ) -> list[Any]:
        try:
            fleet = _Fleet(variables, self._templar, self._loader)
            if terms[0] == "candidates":
                return [fleet.candidates()]
            return [(fleet.by_wave() if by_wave else fleet.settings())[terms[0]]]
        except BringupError as error:
            message = error.message
        raise AnsibleLookupError(message)  # Out here, or Ansible would show the message twice.


class _Fleet:
    def __init__(self, variables: Mapping[str, Any], templar: Any, loader: Any) -> None:
        """`variables` are those of the play: from `-e`, and from the `vars` of `import_playbook`."""
        self._variables, self._templar, self._loader = variables, templar, loader
        self._groups: dict[str, list[str]] = plain_data(variables["groups"])
        self._hostvars = variables.get("hostvars")  # Missing with --list-hosts and --syntax-check.
        self._limit = variables.get("ansible_limit")
        self._inventory = _inventory(self._groups, loader)
        self._inventory.subset(self._limit)

    def candidates(self) -> str:
        """A pattern that matches some host within the limit, or Ansible would not start the first play."""
        if GROUP in self._groups and self._matching(GROUP):
            return GROUP
        if not self._matching(EVERY_HOST):
            raise invalid(f"`--limit {self._limit}` matches no host. Correct it, or pass the inventory with `-i`.")
        return EVERY_HOST

    def settings(self) -> dict[str, Any]:
        members = self._matching(GROUP) if GROUP in self._groups else []
        others = {} if "bringup_hosts" in self._variables else self._outside_the_group()
        deciding = [*members, *(host for host, own in others.items() if "bringup_hosts" in own)]
        pattern = self._shared("bringup_hosts", deciding, host_pattern) or self._default_pattern(others)
        hosts = self._matching(pattern)
        if not hosts and self._hostvars is not None:
            within = f" within `--limit {self._limit}`" if self._limit else ""
            raise invalid(
                f"The playbook is for the hosts `{pattern}`, and there is none{within}. Put each cluster into the "
                f"group `{GROUP}`, or correct `bringup_hosts`{' or the limit' if self._limit else ''}."
            )
        self._shared("bringup_max_failures", hosts, failure_limit)
        return {"bringup_hosts": pattern, "bringup_serial": self._shared("bringup_serial", hosts, batch_sizes)}

    def by_wave(self) -> dict[str, Any]:
        """The hosts in the order of their waves, and batches of which none spans two waves."""
        settings = self.settings()
        pattern, serial = settings["bringup_hosts"], settings["bringup_serial"]
        hosts = self._matching(pattern)
        given = self._shared(WAVES, hosts, wave_settings)
        if not given or not hosts:
            return settings
        owner = None if WAVES in self._variables else hosts[0]
        batches = self._parsed(WAVES, given, partial(self._batches, hosts, serial), owner)
        # With a comma after each, Ansible does not split a host's name at a colon.
        in_order = "".join(f"{host}," for batch in batches for host in batch)
        return {"bringup_hosts": in_order, "bringup_serial": [str(len(batch)) for batch in batches]}

    def _batches(
        self, hosts: Sequence[str], serial: Sequence[str] | None, waves: Sequence[DeclaredWave]
    ) -> list[Sequence[str]]:
        for index, wave in enumerate(waves):
            if wave.pattern not in self._groups and not _matching(self._inventory, wave.pattern, ignore_limits=True):
                message = f"The wave {wave.name} is for the hosts `{wave.pattern}`, and there is none. Correct it."
                raise located(invalid(message), index, "hosts")
        return [batch for wave in divided(hosts, waves, self._matching, serial, None) for batch in wave.batches]

    def _default_pattern(self, others: Mapping[str, Mapping[str, Any]]) -> str:
        if stray := [host for host in others if self._has_own_connection(host, others)]:
            instead = "leave it out" if GROUP in self._groups else "run on localhost, against another cluster"
            raise invalid(
                f"`{CONNECTION}` is set for {listing(stray)} outside the group `{GROUP}`, so the playbook would "
                f"{instead}. Put each cluster into that group, or choose the hosts with `bringup_hosts`."
            )
        if GROUP in self._groups:
            return GROUP
        for source in self._variables.get("ansible_inventory_sources") or ():
            # Ansible only warns of it, and goes on with localhost.
            if "," not in source and source not in constants.DEFAULT_HOST_LIST and not os.path.exists(source):
                raise invalid(f"The inventory {source} does not exist. Correct `-i`.")
        return "localhost"

    def _outside_the_group(self) -> dict[str, Mapping[str, Any]]:
        """The variables of each host, not yet templated."""
        members, found = set(self._groups.get(GROUP, ())), {}
        for host in self._matching(EVERY_HOST) if self._hostvars is not None else ():
            try:
                if host not in members:
                    found[host] = self._raw(host)
            except AnsibleError:
                if not members:  # Otherwise it may be another team's host, whose Vault password we lack.
                    raise
        return found

    def _has_own_connection(self, host: str, others: Mapping[str, Mapping[str, Any]]) -> bool:
        """Whether it has another one than localhost, which gets that of the group `all`."""
        if host == "localhost" or others[host].get(CONNECTION) is None:
            return False
        if others[host][CONNECTION] != self._raw("localhost").get(CONNECTION):
            return True
        return GROUP not in self._groups and self._value(host, CONNECTION) != self._value("localhost", CONNECTION)

    def _shared(self, name: str, hosts: Iterable[str], parse: Callable[[Any], Any]) -> Any:
        """The one value that all of `hosts` have. None if it is not set."""
        if name in self._variables:
            given = plain_data(self._templar.template(self._variables[name]))
            return self._parsed(name, given, parse, None)
        value = None
        hosts_by_value: dict[Any, list[str]] = {}
        for host in hosts if self._hostvars is not None else ():
            given = self._value(host, name)
            value = self._parsed(name, given, parse, host)
            shown = ", ".join(map(str, value)) if isinstance(value, list) else value
            hosts_by_value.setdefault(shown, []).append(host)
        if len(hosts_by_value) > 1:
            values = (f"{shown or 'not set'} for {listing(of, 3)}" for shown, of in hosts_by_value.items())
            raise invalid(
                f"`{name}` is one setting for the whole run, but it is {'; '.join(values)}. "
                f"Set it once, in group_vars/{GROUP} or with `-e`."
            )
        return value

    def _parsed(self, name: str, given: Any, parse: Callable[[Any], Any], host: str | None) -> Any:
        """A mistake gets its file and line. `host` is None for a variable of the play."""
        try:
            with at(name):
                return None if given is None else parse(given)
        except BringupError as error:
            origins = Origins(self._raw(host) if host else self._variables, self._loader._FILE_CACHE)
            raise invalid(with_places(list(map(as_result, error.problems)), origins)["msg"]) from None

    def _matching(self, pattern: str) -> list[str]:
        return _matching(self._inventory, pattern)

    def _raw(self, host: str) -> Mapping[str, Any]:
        return dict(self._variables["hostvars"].raw_get(host))

    def _value(self, host: str, name: str) -> Any:
        own = self._variables["hostvars"][host]
        return plain_data(own[name]) if name in own else None
