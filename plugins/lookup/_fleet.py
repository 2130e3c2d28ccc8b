# Copyright (c) The bringup.operators contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Private to this collection's playbooks."""

from __future__ import annotations

DOCUMENTATION = """
name: _fleet
short_description: Private to this collection's playbooks
author: The bringup.operators contributors (!UNKNOWN)
description: Gives a play its C(hosts) and C(serial), which Ansible would not read from the variables of hosts.
options:
  _terms:
    description: V(bringup_hosts), V(bringup_serial), or V(candidates) for the hosts of the first play.
    required: true
  by_wave:
    description: Whether the hosts and their batches follow C(bringup_waves).
    type: bool
    default: false
"""

from ..plugin_utils.fleet_settings import FleetLookup  # noqa: E402


class LookupModule(FleetLookup):
    pass
