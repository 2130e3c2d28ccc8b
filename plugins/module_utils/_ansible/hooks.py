"""The hooks of all features."""

from __future__ import annotations

from .._core.hooks import Hooks
from .._crd.hooks import CRD_HOOKS
from .._deploy.hooks import DEPLOY_HOOKS
from .._helm.hooks import HELM_HOOKS
from .._olm.hooks import OLM_HOOKS

HOOKS = Hooks.combined(CRD_HOOKS, DEPLOY_HOOKS, HELM_HOOKS, OLM_HOOKS)
