"""Private to this collection's playbooks and roles."""

from __future__ import annotations

from ..plugin_utils.reports.actions import Fail


class ActionModule(Fail):
    pass
