"""operator_stack's options and result."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from .._base.errors import BringupError, invalid, unexpected
from .._base.objects import Object
from .._base.options import argument_spec, entries, number, text
from .._base.text import listing
from .._core.option_values import at_least_one
from .._core.options import DEFAULT_TIMEOUT, Inputs, ItemOptions, TaskOptions
from .._core.results import Result, returned, returned_list
from .._core.tasks import ItemKind


class StackEntry(NamedTuple):
    """One entry of `items`."""

    name: str
    needs: Sequence[str]
    when_changed: Sequence[str] = ()  # Among its needs. It runs only if one of these changed something.
    kind: ItemKind[Any, Any] | None = None
    options: ItemOptions | None = None  # None if it has nothing to do, or if there is an error.
    error: BringupError | None = None  # Bad options are reported along with all other problems.


@dataclass(frozen=True)
class StackOptions(TaskOptions):
    # Ansible would stop at the first bad item, so `parse_entry` validates each one by itself.
    items: Sequence[Object] = entries(
        [
            "Each item has a C(name), optionally C(needs) (names of items), and the name of exactly one module as a "
            "key, with that module's options. Connection options belong to the task.",
            "An item with C(when_changed) (names of items) needs those, and runs only if one of them changed "
            "something. Otherwise it is ok.",
        ],
        required=True,
    )
    state: str = text(
        [
            "V(absent) removes all items in reverse order. Each item's own C(purge) decides about its data.",
            "V(inspected) changes nothing and fails for no item. It reports each item's drift, health and pending "
            "upgrade.",
        ],
        default="present",
        choices=["present", "inspected", "absent"],
    )
    parallelism: int = number("How many items run at once.", default=10, parse=at_least_one)
    wait_timeout: int | None = number(
        "The deadline, in seconds from its own start, for each item that has no C(wait_timeout)."
    )
    parsed: Sequence[StackEntry] = ()

    @property
    def timeout(self) -> float:
        """For the stack's own first requests. Each item has a deadline of its own."""
        return DEFAULT_TIMEOUT if self.wait_timeout is None else self.wait_timeout

    @property
    def is_read_only(self) -> bool:
        return self.state == "inspected"


class StackResult(Result):
    report: list[Object] = returned_list(
        "A row for each item, with C(name), C(status) (ok, changed, failed or skipped), C(version), C(elapsed),"
        " C(reason), C(msg), C(module), C(needs), C(started), C(healthy) and C(pending_upgrade).",
        "dict",
        when="always",
    )
    critical_path: list[str] = returned_list(
        "The chain of items that decided how long the run took.", "str", when="always"
    )
    item_results: Object | None = returned(
        "By item name, the values that the item's module returns of its own, and its C(changes).", "dict", when="always"
    )


def parse_entry(
    given: Object, position: int, stack: StackOptions, kinds: Sequence[ItemKind[Any, Any]], inputs: Inputs
) -> StackEntry:
    entry = StackEntry(str(given.get("name") or f"item {position}"), needs=[])
    spec: dict[str, Object] = {kind.name: {"type": "dict"} for kind in kinds}
    names = {"type": "list", "elements": "str"}
    spec.update(name={"type": "str", "required": True}, needs=names, when_changed=names)
    try:
        item = inputs.validated(given, spec, "An item")
        when_changed = item["when_changed"] or []
        entry = entry._replace(needs=list(dict.fromkeys([*(item["needs"] or []), *when_changed])))
        if stack.state != "absent":  # A removal does not depend on what else it has changed.
            entry = entry._replace(when_changed=when_changed)
        chosen = [kind for kind in kinds if item[kind.name] is not None]
        if len(chosen) != 1:
            raise invalid(f"An item needs exactly one of {listing(kind.name for kind in kinds)}.")
        entry = entry._replace(kind=chosen[0])
        return entry._replace(options=_item_options(chosen[0], item[chosen[0].name], stack, inputs))
    except Exception as error:
        return entry._replace(error=error if isinstance(error, BringupError) else unexpected(error))


def _item_options(kind: ItemKind[Any, Any], given: Object, stack: StackOptions, inputs: Inputs) -> ItemOptions | None:
    params = kind.params_for_removal(given) if stack.state == "absent" else given
    if params is None:
        return None
    if stack.wait_timeout is not None:
        params = {"wait_timeout": stack.wait_timeout, **params}
    options: ItemOptions = kind.parse(inputs.validated(params, argument_spec(kind.options_class), kind.name), inputs)
    return options
