"""Puts an operator's state into the module's result."""

from __future__ import annotations

from ..results import OperatorResult
from .rules.csv import release_of
from .rules.desired import Goal
from .rules.namespace_state import Scene
from .rules.plans import pending_upgrade


def report_installed(result: OperatorResult, scene: Scene, goal: Goal) -> None:
    installed, subscription = scene.installed(goal.package), scene.subscriptions.get(goal.subscription)
    if installed and subscription:
        result.csv, result.version = release_of(installed)
        result.pending_upgrade = pending_upgrade(scene, subscription)
