"""Helpers that name, read, compare and patch Kubernetes objects, which are plain dicts."""

# pylint: disable=unidiomatic-typecheck  # The exact type is meant.
from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple, Union

Object = dict[str, Any]
Path = tuple[Union[str, int], ...]


class Kind(NamedTuple):
    api_version: str
    kind: str

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    def ref(self, name: str, namespace: str = "") -> Ref:
        return Ref(self.api_version, self.kind, namespace, name)

    def matches(self, obj: Object) -> bool:
        """Whether `obj` is of this kind, in any version."""
        return bool(obj["kind"] == self.kind and obj["apiVersion"].rpartition("/")[0] == self.group)


class Ref(NamedTuple):
    api_version: str
    kind: str
    namespace: str
    name: str

    @classmethod
    def of(cls, obj: Object) -> Ref:
        metadata = obj["metadata"]
        return cls(obj["apiVersion"], obj["kind"], str(metadata.get("namespace") or ""), str(metadata["name"]))

    @property
    def type(self) -> Kind:
        return Kind(self.api_version, self.kind)

    @property
    def identity(self) -> tuple[str, str, str, str]:
        """Group, kind, namespace and name, which identify the object in any API version."""
        return self.type.group, self.kind, self.namespace, self.name

    def new(self, **fields: Any) -> Object:
        """An object of this name, with the given top-level fields."""
        metadata = {"name": self.name, **({"namespace": self.namespace} if self.namespace else {})}
        metadata.update(fields.pop("metadata", {}))
        return {"apiVersion": self.api_version, "kind": self.kind, "metadata": metadata, **fields}

    def as_result(self) -> Object:
        return {
            "api_version": self.api_version,
            "kind": self.kind,
            "namespace": self.namespace or None,
            "name": self.name,
        }

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}" if self.namespace else f"{self.kind} {self.name}"


def dig(value: Any, *path: str | int, default: Any = None) -> Any:
    """The value at `path`, or `default` if it is missing or null."""
    for step in path:
        if isinstance(value, dict):
            value = value.get(step)
        elif isinstance(value, list) and isinstance(step, int) and step < len(value):
            value = value[step]
        else:
            return default
    return default if value is None else value


def name_of(obj: Object) -> str:
    return str(obj["metadata"]["name"])


def namespace_of(obj: Object) -> str:
    return str(obj["metadata"].get("namespace") or "")


def labels_of(obj: Object) -> dict[str, str]:
    return dict(dig(obj, "metadata", "labels", default={}))


def annotations_of(obj: Object) -> dict[str, str]:
    return dict(dig(obj, "metadata", "annotations", default={}))


def with_annotation(obj: Object, key: str, value: str | None) -> Object:
    """None removes it."""
    if annotations_of(obj).get(key) == value:
        return obj
    return dict(merged(obj, {"metadata": {"annotations": {key: value}}}))


def without_owner(obj: Object, uid: str) -> Object:
    others = [owner for owner in owners_of(obj) if owner["uid"] != uid]
    return dict(merged(obj, {"metadata": {"ownerReferences": others or None}}))


def owners_of(obj: Object) -> list[Object]:
    return list(dig(obj, "metadata", "ownerReferences", default=[]))


def is_deleting(obj: Object) -> bool:
    return "deletionTimestamp" in obj["metadata"]


def condition(obj: Object, kind: str) -> Object:
    """The status condition of that type; empty if there is none."""
    conditions = dig(obj, "status", "conditions")
    found = [c for c in conditions if dig(c, "type") == kind] if isinstance(conditions, list) else []
    return dict(found[0]) if found else {}


def has_condition(obj: Object, kind: str) -> bool:
    return condition(obj, kind).get("status") == "True"


def same(first: Any, second: Any) -> bool:
    """Equal as JSON values are. To Python's `==`, 0 is False and 1 is True."""
    return bool(first == second) and _has_same_booleans([first], [second])


def _has_same_booleans(first: Any, second: Any) -> bool:
    """For two mappings or lists that are equal."""
    for key, value in first.items() if isinstance(first, dict) else enumerate(first):
        if type(value) is str:
            continue
        if isinstance(value, (dict, list)):
            if value is not second[key] and not _has_same_booleans(value, second[key]):
                return False
        elif isinstance(value, bool) != isinstance(second[key], bool):
            return False
    return True


def merged(target: Any, patch: Any) -> Any:
    """`target` after a JSON merge patch. Neither is changed; untouched parts are shared."""
    if not isinstance(patch, dict):
        return patch
    result = dict(target) if isinstance(target, dict) else {}
    for key, value in patch.items():
        if value is None:
            result.pop(key, None)
        else:
            result[key] = merged(result.get(key), value)
    return result


def merge_patch(before: Object, after: Object) -> Object:
    """The JSON merge patch that turns `before` into `after`."""
    patch: Object = {key: None for key in before if key not in after}
    for key, value in after.items():
        old = before.get(key)
        if not same(old, value):
            patch[key] = merge_patch(old, value) if isinstance(old, dict) and isinstance(value, dict) else value
    return patch


def nested(path: Path, value: Any) -> Any:
    """`value` inside one mapping for each step of `path`."""
    return {path[0]: nested(path[1:], value)} if path else value


def without(obj: Object, *path: str) -> Object:
    """`obj` without the field at `path`."""
    parent = dig(obj, *path[:-1])
    return dict(merged(obj, nested(path, None))) if isinstance(parent, dict) and path[-1] in parent else obj


def differences(before: Any, after: Any, path: Path = ()) -> Iterator[Path]:
    """The paths at which `before` has a value that is missing or different in `after`. A list is one value."""
    if isinstance(before, dict) and isinstance(after, dict):
        for key, value in before.items():
            yield from differences(value, after.get(key), (*path, key))
    elif not same(before, after):
        yield path


def dotted(path: Path) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).lstrip(".")


def differing_fields(first: Object, second: Object) -> list[str]:
    return sorted({dotted(path) for path in (*differences(first, second), *differences(second, first))})
