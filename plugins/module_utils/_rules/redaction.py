"""Keeps secrets out of everything that we show."""

from __future__ import annotations

import base64
import binascii
import contextlib
import json
import re
from collections.abc import Iterator
from typing import Any

from .changes import Change, content
from .kinds import SECRET
from .objects import Object, Ref, annotations_of, dig, merged, without

HIDDEN = "(hidden)"
HIDDEN_CHANGED = "(hidden, changed)"
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
SENSITIVE = "bringup.operators/sensitive"
SHORTEST = 6  # Blanking shorter values out of a message would garble it and protect little.
URL_PASSWORD = re.compile(r"(?<=://)[^/\s]+(?=@)")
SECRET_NAME = re.compile(
    r"passw|passphrase|token$|secret$|credentials?$|(api|access|private|secret)_?key", re.IGNORECASE
)


def without_userinfo(text: str) -> str:
    return URL_PASSWORD.sub(HIDDEN, text)


def flagged_sensitive(obj: Object) -> Object:
    """For an object from a Vault file, so that a later task, which has no such file, hides it too."""
    return obj if SECRET.matches(obj) else merged(obj, {"metadata": {"annotations": {SENSITIVE: "true"}}})


class Secrets:
    """The values and objects that this task knows to be secret."""

    def __init__(self) -> None:
        self._values: set[str] = set()
        self._objects: set[tuple[str, str]] = set()

    def add(self, value: object) -> None:
        """Hide `value` in the forms in which a server may quote it."""
        text = "" if value is None else str(value)
        forms = {text, json.dumps(text)[1:-1], *(line.strip() for line in text.splitlines())}
        if len(text) >= SHORTEST:
            forms.add(base64.b64encode(text.encode(errors="replace")).decode())
        # A new set each time, since other threads may be reading the old one.
        self._values = self._values | {form for form in forms if len(form) >= SHORTEST}

    def learn(self, obj: Object, *, encrypted: bool = False) -> None:
        """Note a Secret's values. All of an object that came from a Vault file is secret, bar its names."""
        if SECRET.matches(obj):
            for value in _strings([obj.get("data"), obj.get("stringData")]):
                self.add(value)
                with contextlib.suppress(binascii.Error, ValueError):
                    self.add(base64.b64decode(value).decode())
        elif encrypted:
            ref = Ref.of(obj)
            self._objects.add((ref.kind, ref.name))
            for value in set(_strings(obj)) - set(ref):
                self.add(value)

    def scrub(self, text: str) -> str:
        """For text that others wrote: server errors, events, logs."""
        for value in sorted((value for value in self._values if value in text), key=len, reverse=True):
            text = text.replace(value, HIDDEN)
        return without_userinfo(text)

    def shown(self, change: Change) -> tuple[Object | None, Object | None]:
        """A change's before and after, fit for a diff. A hidden value still shows whether it changed."""
        before, after = (obj and _tidy(obj) for obj in (change.before, change.after))
        ref = change.ref
        flagged = any(SENSITIVE in annotations_of(obj) for obj in (before, after) if obj)
        closed = flagged or ref.type == SECRET or (ref.kind, ref.name) in self._objects
        return before and _mask_object(before, None, closed), after and _mask_object(after, before, closed)


def _tidy(obj: Object) -> Object:
    # kubectl's annotation holds a whole copy of the object, a Secret's values too.
    return without(content(obj), "metadata", "annotations", LAST_APPLIED)


def _mask_object(obj: Object, old: Object | None, closed: bool) -> Object:
    masked = {key: _mask(value, dig(old, key), closed and key != "type") for key, value in obj.items()}
    names = {key: obj["metadata"][key] for key in ("name", "namespace") if key in obj["metadata"]}
    return {**masked, "apiVersion": obj["apiVersion"], "kind": obj["kind"], "metadata": {**masked["metadata"], **names}}


def _mask(value: Any, old: Any, closed: bool) -> Any:
    if isinstance(value, dict):
        variable = str(value.get("name", ""))
        return {
            key: _mask(item, dig(old, key), closed or _is_secret_field(variable if key == "value" else key, item))
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [_mask(item, dig(old, index), closed) for index, item in enumerate(value)]
    if closed:
        return HIDDEN if old is None or old == value else HIDDEN_CHANGED
    return without_userinfo(value) if isinstance(value, str) else value


def _is_secret_field(name: str, value: Any) -> bool:
    return isinstance(value, str) and bool(SECRET_NAME.search(name))


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, (dict, list)):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
    elif value is not None:
        yield str(value)
