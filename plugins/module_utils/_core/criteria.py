"""What users write to pick objects, to say when they are ready, and to patch them."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from .._base.errors import BringupError, Reason, invalid
from .._base.kinds import SECRET
from .._base.masking import HIDDEN, masked_field
from .._base.objects import Kind, Object, Path, Ref, condition, dig, dotted, labels_of, merged, nested
from .._base.selectors import selects
from .._base.snapshot import Query
from .._manifests.cleanup import with_data_only
from .applying.ordering import is_custom
from .patching.strategic import strategically_merged

STEP = re.compile(r"""\.?(?:\[(\d+)\]|\[["'](.+?)["']\]|((?:\\.|[^.\[\]\\])+))""")


def field_path(text: str) -> Path:
    """Parse `status.items[0].name`. A key with dots is written `labels["a.b/c"]` or `labels.a\\.b/c`."""
    steps: list[str | int] = []
    position = 0
    while position < len(text) or not steps:
        match = STEP.match(text, position)
        if not match:
            raise invalid(f'"{text}" is no field path. Write it like status.phase, spec.items[0] or labels["a.b/c"].')
        index, quoted, plain = match.groups()
        steps.append(int(index) if index else quoted or plain.replace("\\.", "."))
        position = match.end()
    return tuple(steps)


@dataclass(frozen=True)
class Rule:
    """Either a condition's status, or a field's value. `kind` and `name` pick the objects that it is about."""

    condition: str = ""
    status: str = "True"
    reason: str = ""
    field: Path = ()
    equals: Any = None
    kind: str = ""
    name: str = ""

    def is_about(self, ref: Ref) -> bool:
        return self.kind in ("", ref.kind) and self.name in ("", ref.name)

    def is_met(self, obj: Object) -> bool:
        if self.field:
            if self.field[0] == "status" and is_stale(obj, obj.get("status")):
                return False
            return _text(dig(obj, *self.field)) == _text(self.equals)
        found = condition(obj, self.condition)
        current = not is_stale(obj, found) and not is_stale(obj, obj.get("status"))
        return current and _text(found.get("status")) == _text(self.status) and self.reason in ("", found.get("reason"))

    def describe(self, obj: Object) -> str:
        """What the object says now."""
        if self.field:
            now = f"{dotted(self.field)} is {self._shown(obj, dig(obj, *self.field))}"
            if self._can_show_value or self.is_met(obj):
                return now
            return f"{now}, and should be {self._shown(obj, self.equals)}"
        found = condition(obj, self.condition)
        detail = ": ".join(str(found[key]) for key in ("reason", "message") if found.get(key))
        return f"condition {self.condition} is {found.get('status', 'not set')}" + (f" ({detail})" if detail else "")

    def __str__(self) -> str:
        if self._can_show_value:
            return f"{dotted(self.field)} = {json.dumps(self.equals, ensure_ascii=False)}"
        if self.field:
            return f"a certain value in {dotted(self.field)}"
        return f"{self.condition}={self.status}" + (f" with reason {self.reason}" if self.reason else "")

    @property
    def _can_show_value(self) -> bool:
        """Whether `equals` is safe to print without the object at hand. If not, `describe` prints it, masked."""
        if self.field[:1] != ("status",):
            return False
        any_object = Kind("", self.kind).ref(self.name).new()
        return bool(masked_field(any_object, self.field, self.equals) == self.equals)

    def _shown(self, obj: Object, value: Any) -> str:
        shown = masked_field(obj, self.field, value)
        return HIDDEN if shown == HIDDEN else json.dumps(shown, ensure_ascii=False)


def is_stale(obj: Object, status: Any) -> bool:
    """Whether a status or a condition is about an older generation of the object."""
    observed = dig(status, "observedGeneration")
    return isinstance(observed, int) and observed < dig(obj, "metadata", "generation", default=0)


def _text(value: Any) -> str:
    """Templates turn 3 into "3" and true into "True", and neither should matter."""
    text = value if isinstance(value, str) else json.dumps(value, sort_keys=True)
    return text.lower() if text in ("True", "False") else text


@dataclass(frozen=True)
class Readiness:
    """A task's `ready`, `failed_when` and `failure_grace`."""

    ready: Sequence[Rule] = ()
    failed_when: Sequence[Rule] = ()
    grace: float = 120

    def extended(self, other: Readiness) -> Readiness:
        return Readiness((*self.ready, *other.ready), (*self.failed_when, *other.failed_when), self.grace)

    def refuse_idle_rules(self, refs: Sequence[Ref]) -> None:
        """Raise for a rule that matches none of `refs`. With a misspelt kind or name, it would check nothing."""
        for rule in (*self.ready, *self.failed_when):
            if not any(rule.is_about(ref) for ref in refs):
                picked = " ".join(filter(None, (rule.kind, rule.name))) or "object"
                raise invalid(
                    f"The rule `{rule}` is about no object, since this task applies no {picked}. "
                    "Correct its `kind` and `name`, or use `wait_for` for an object that others create."
                )


@dataclass(frozen=True)
class Target:
    """One object by name, or several by label selector."""

    kind: Kind
    namespace: str = ""
    name: str = ""
    selector: str = ""

    def query(self, default_namespace: str) -> Query:
        return Query(self.kind, self.namespace or default_namespace, self.selector, self.name)

    def matches(self, obj: Object) -> bool:
        """Match an object without asking the server. What the target leaves out matches anything."""
        ref = Ref.of(obj)
        return (
            self.kind.kind == ref.kind
            and (not self.kind.api_version or self.kind.group == ref.type.group)
            and (not ref.namespace or self.namespace in ("", ref.namespace))
            and self.name in ("", ref.name)
            and selects(self.selector, labels_of(obj))
        )

    def __str__(self) -> str:
        if self.selector:
            return f"{self.kind.kind} with labels {self.selector}"
        return str(self.kind.ref(self.name, self.namespace)).strip()


@dataclass(frozen=True)
class Awaited:
    target: Target
    readiness: Readiness
    min_count: int | None = None  # Without it, all matches must be ready, and there must be one.


@dataclass(frozen=True)
class Patch:
    target: Target
    merge: Object = field(default_factory=dict)
    append: Mapping[Path, Sequence[Any]] = field(default_factory=dict)
    if_exists: bool = False
    is_strategic: bool = False  # Else `merge` is a JSON merge patch.

    def is_for(self, obj: Object, namespace: str) -> bool:
        """`namespace` is the task's."""
        return self.target.matches(obj) and Ref.of(obj).namespace in ("", self.target.namespace or namespace)

    def apply_to(self, obj: Object) -> Object:
        if self.is_strategic:
            result = strategically_merged(obj, self.merge, is_custom=is_custom(Ref.of(obj).type))
        else:
            result = merged(obj, self.merge)
        if SECRET.matches(obj):
            result = with_data_only(result)  # Or a patch to `stringData` would never look applied.
        for path, values in self.append.items():
            present = dig(result, *path, default=[])
            if not isinstance(present, list):
                raise BringupError(Reason.REJECTED, f"Cannot append to {dotted(path)} of {Ref.of(obj)}: it is no list.")
            missing = [v for index, v in enumerate(values) if v not in present and v not in values[:index]]
            if missing:
                result = merged(result, nested(path, present + missing))
        return result


def with_patches(obj: Object, patches: Sequence[Patch], namespace: str) -> Object:
    """A patch to one of a task's own objects is applied with it, or the two would undo each other on every run."""
    for patch in patches:
        if patch.is_for(obj, namespace):
            obj = patch.apply_to(obj)
    return obj
