"""The `main` of every module that talks to a cluster."""

from __future__ import annotations

import os
from typing import Any

from .._core.tasks import Task
from .arguments import module_spec
from .execute import execute
from .module import Module


def run_module(task: Task[Any]) -> None:
    module = Module(module_spec(task, os.environ))
    # Ansible has copied each alias to its option, and would warn about having both.
    params = {name: module.params[name] for name in module.argument_spec}
    module.finish(lambda: execute(task, params, os.environ, check_mode=module.check_mode, diff=module._diff))
