"""Private to the playbook cluster_lock."""

from __future__ import annotations

from ..plugin_utils.lock_action import WriteLock


class ActionModule(WriteLock):
    pass
