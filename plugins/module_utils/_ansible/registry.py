"""The kinds of item that a stack can have. A new kind needs a line here."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from .._condition.kind import OperatorConditionEnv
from .._core.tasks import ItemKind
from .._crd.kind import CrdInstall
from .._deploy.kind import OperatorDeploy
from .._helm.kind import HelmRelease
from .._olm.kinds import OlmCatalog, OlmOperator

ITEM_KINDS: Sequence[ItemKind[Any, Any]] = (
    OlmCatalog(),
    CrdInstall(),
    OlmOperator(),
    OperatorDeploy(),
    OperatorConditionEnv(),
    HelmRelease(),
)
