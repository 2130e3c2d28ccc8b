"""Private to the playbook mirror_list."""

from __future__ import annotations

from ..plugin_utils.mirror_action import MirrorAction


class ActionModule(MirrorAction):
    pass
