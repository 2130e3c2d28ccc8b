"""A generated schema merged into one that people have edited. docs/scaffolding.md gives the precedence."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from typing import Any

from ..crd.pruning import EMBEDDED, INT_OR_STRING, PRESERVE, defaulted, pruned_paths
from ..crd.v1beta1 import UNSUPPORTED
from ..crd.validation import violations
from ..objects import Object, dig

STRUCTURE = ("type", INT_OR_STRING, "properties", "items", "additionalProperties")
FORBIDDEN = (*UNSUPPORTED, "id", "$schema")
ONLY_FOR = {
    **dict.fromkeys(
        ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"), ("integer", "number", None)
    ),
    **dict.fromkeys(("pattern", "minLength", "maxLength"), ("string", None)),
    **dict.fromkeys(("minItems", "maxItems", "x-kubernetes-list-type", "x-kubernetes-list-map-keys"), ("array",)),
    **dict.fromkeys(("required", "minProperties", "maxProperties", "x-kubernetes-map-type", EMBEDDED), ("object",)),
}
COMBINATORS = ("allOf", "anyOf", "oneOf", "not")
RULES = "x-kubernetes-validations"


class Merger:
    def __init__(self) -> None:
        self.dropped: list[str] = []

    def merge(self, old: Object, source: Object, field: str = "") -> Object:
        if _is_open(source) and _kind(old) and source.get("type") in (None, old.get("type")):
            # The source says nothing about what is in here, so what the file says stands.
            return {**old, **{k: v for k, v in source.items() if k != PRESERVE or "properties" in old}}
        retyped = bool(_kind(old)) and _kind(old) != _kind(source)
        if retyped:
            self._drop(field, f"the type {_kind(old)}", f"the source has {_kind(source) or 'any type'}")
        merged = {**{key: value for key, value in old.items() if key not in STRUCTURE or key in source}, **source}
        merged.update(self._below(old, source, field, retyped=retyped))
        if PRESERVE not in source and (_is_open(old) or retyped):
            merged.pop(PRESERVE, None)  # It stood in for the fields that the source now gives.
        gone = self._gone(old, merged)
        for key in [key for key in merged if key not in STRUCTURE]:
            self._settle(key, old, source, merged, field, gone=gone, retyped=retyped)
        for key in ("default", "example"):
            if key in merged and not _fits(merged[key], merged):
                self._drop(field, f"{key}: {_shown(merged.pop(key))}", "it does not fit the field")
        return merged

    def _below(self, old: Object, source: Object, field: str, *, retyped: bool) -> Object:
        below: Object = {}
        before, after = old.get("properties") or {}, source.get("properties") or {}
        for name in (name for name in before if name not in after):
            self._drop(f"{field}.{name}", "the field", "the source does not have it")
        if after:
            order = [*(name for name in before if name in after), *(name for name in after if name not in before)]
            below["properties"] = {
                name: self.merge(before.get(name) or {}, after[name], f"{field}.{name}") for name in order
            }
        for key, step in (("items", "[*]"), ("additionalProperties", ".*")):
            if isinstance(source.get(key), dict):
                below[key] = self.merge(old[key] if isinstance(old.get(key), dict) else {}, source[key], field + step)
            elif key in old and not retyped:
                self._drop(field, key, "the source names the fields")
        return below

    def _gone(self, old: Object, merged: Object) -> set[str]:
        """The names of the fields, at any depth below, that were removed or retyped."""
        names: set[str] = set()
        for name, before in (old.get("properties") or {}).items():
            after = dig(merged, "properties", name)
            names |= {name} if after is None or _kind(after) != _kind(before or {}) else self._gone(before or {}, after)
        for key in ("items", "additionalProperties"):
            if isinstance(old.get(key), dict) and isinstance(merged.get(key), dict):
                names |= self._gone(old[key], merged[key])
        return names

    def _settle(
        self, key: str, old: Object, source: Object, merged: Object, field: str, *, gone: set[str], retyped: bool
    ) -> None:
        if key in source:
            if key in old and old[key] != source[key] and not (key == "required" and set(old[key]) <= set(source[key])):
                self._drop(field, f"{key}: {_shown(old[key])}", f"the source sets {_shown(source[key])}")
        elif key == "required" and "properties" in merged:
            self._keep_only(merged, key, field, lambda name: name in merged["properties"])
        elif key == RULES and not retyped:
            self._keep_only(merged, key, field, lambda rule: not _mentions(json.dumps(rule), gone, r"\."))
        elif why := _objection(key, merged, gone, retyped=retyped):
            self._drop(field, f"{key}: {_shown(merged.pop(key))}", why)

    def _keep_only(self, merged: Object, key: str, field: str, still_holds: Callable[[Any], bool]) -> None:
        for entry in (entry for entry in merged[key] if not still_holds(entry)):
            self._drop(field, f"{key}: {_shown(entry)}", "it is about a field that is gone or has another type")
        merged[key] = list(filter(still_holds, merged[key]))
        if not merged[key]:
            del merged[key]

    def _drop(self, field: str, what: str, why: str) -> None:
        self.dropped.append(f"{field.lstrip('.') or 'the root'}: dropped {what}, since {why}.")


def _objection(key: str, merged: Object, gone: set[str], *, retyped: bool) -> str:
    """Why a keyword that the source does not set cannot stay."""
    if key in FORBIDDEN:
        return "a v1 CRD does not allow it"
    if merged.get("type") not in ONLY_FOR.get(key, [merged.get("type")]) or (
        retyped and key in (*COMBINATORS, RULES, "format")
    ):
        return "it does not apply to the new type"
    if key == "enum" and not all(_fits(value, {**merged, "enum": None}) for value in merged[key]):
        return "its values do not fit the field"
    if key in COMBINATORS and _mentions(json.dumps(merged[key]), gone, '"'):
        return "it is about a field that is gone or has another type"
    if key.startswith("x-kubernetes-list-") and not _is_keyed_soundly(merged):
        return "the items no longer have those keys as required fields"
    return ""


def _is_keyed_soundly(schema: Object) -> bool:
    items, keys = schema.get("items") or {}, schema.get("x-kubernetes-list-map-keys")
    if schema.get("x-kubernetes-list-type") != "map":
        return not keys
    return bool(keys) and all(
        dig(items, "properties", key) and (key in items.get("required", []) or "default" in items["properties"][key])
        for key in keys or []
    )


def _mentions(text: str, names: set[str], lead: str) -> bool:
    return any(re.search(rf"{lead}{re.escape(name)}\b", text) for name in names)


def _fits(value: Any, schema: Object) -> bool:
    wrapper = {"properties": {"value": schema}}
    return not any(violations(defaulted(value, schema), schema)) and not any(pruned_paths({"value": value}, wrapper))


def _is_open(schema: Object) -> bool:
    return bool(schema.get(PRESERVE)) and not {"properties", "additionalProperties", "items"} & set(schema)


def _kind(schema: Object) -> str:
    return "int-or-string" if schema.get(INT_OR_STRING) else schema.get("type", "")


def _shown(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 120 else f"{text[:117]}..."
