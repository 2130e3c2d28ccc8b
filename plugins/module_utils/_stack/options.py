"""From operator_stack's options to its spec, which holds a spec for each item."""

from __future__ import annotations

from collections.abc import Callable

from .._ansible import options
from .._ansible.inputs import Inputs
from .._base.errors import BringupError, invalid, unexpected
from .._base.objects import Object
from .._base.text import listing
from .._core import option_values
from .._core.options import DeploySpec, Item, Spec, StackSpec
from .._crd.options import crd_install
from .._deploy.options import operator_deploy
from .._olm.options import olm_catalog, olm_operator, operator_condition_env

BUILDERS: dict[str, Callable[[Object, Inputs], Spec]] = {
    builder.__name__: builder
    for builder in (olm_catalog, crd_install, olm_operator, operator_deploy, operator_condition_env)
}


def operator_stack(params: Object, inputs: Inputs) -> StackSpec:
    if params["parallelism"] < 1:
        raise invalid("`parallelism` must be at least 1.")
    items = [_item(given, number, params, inputs) for number, given in enumerate(params["items"], 1)]
    return StackSpec(state=params["state"], items=items, parallelism=params["parallelism"])


def _item(given: Object, number: int, stack: Object, inputs: Inputs) -> Item:
    name, module = str(given.get("name") or f"item {number}"), ""
    needs: list[str] = []
    try:
        item = option_values.validated(given, options.ITEM, "An item")
        needs, modules = item["needs"] or [], [module for module in BUILDERS if item[module] is not None]
        if len(modules) != 1:
            raise invalid(f"An item needs exactly one of {listing(BUILDERS)}.")
        module = modules[0]
        defaults = {} if stack["wait_timeout"] is None else {"wait_timeout": stack["wait_timeout"]}
        forced = {"state": "absent"} if stack["state"] == "absent" else {}
        if forced and item[module].get("state") == "restarted":
            # It declares nothing, so there is nothing to remove; least of all the deployment that it restarts.
            return Item(name, needs, module, DeploySpec(state="skipped"))
        params = option_values.validated({**defaults, **item[module], **forced}, options.STACKABLE[module], module)
        return Item(name, needs, module, BUILDERS[module](params, inputs))
    except Exception as error:
        return Item(name, needs, module, error if isinstance(error, BringupError) else unexpected(error))
