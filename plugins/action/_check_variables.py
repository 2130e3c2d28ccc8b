"""Private to this collection's playbooks and roles."""

from __future__ import annotations

from ..plugin_utils.variables import CheckVariables


class ActionModule(CheckVariables):
    pass
