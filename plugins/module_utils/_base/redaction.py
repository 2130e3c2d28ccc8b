"""Collects the secret values in what a task reads, and hides them in everything that the task shows."""

from __future__ import annotations

import base64
import contextlib
import json
import re
import threading
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import unquote

from .changes import Change, content
from .kinds import CRD, PACKAGE, SECRET
from .masking import (
    HIDDEN,
    LAST_APPLIED,
    SECRET_DATA,
    SENSITIVE,
    children,
    holds_secret_data,
    is_sensitive,
    masked,
    with_hidden,
)
from .objects import Object, dig, merged, without
from .secret_fields import URL_USERINFO, is_secret_value, secret_spans

MIN_SECRET_LENGTH = 6  # Blanking shorter values out of a message would garble it and protect little.
NAME = re.compile(r"\w(?:[\w.-]*\w)?")
# Fields and options that identify something. What they hold is shown, even if a Secret holds the same text.
IDENTIFIERS = frozenset(("apiVersion", "kind", "name", "namespace", "secretName", "image", "version", "channel"))
# These hold the user's own data, in which a key such as `name` may stand for anything.
FREE_FORM = frozenset((*SECRET_DATA, "annotations", "patch", "append", "equals", "definition"))


def without_userinfo(text: str) -> str:
    return URL_USERINFO.sub(HIDDEN, text)


def flagged_sensitive(obj: Object) -> Object:
    """Annotate an object from a Vault file, so that later tasks, which do not have the file, hide it too."""
    return obj if SECRET.matches(obj) else merged(obj, {"metadata": {"annotations": {SENSITIVE: "true"}}})


class Secrets:
    """The values and objects that this task knows to be secret. All of its threads share one."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._values: set[str] = set()
        # The lengths of the values by their first characters, so that a search does not have to try each value.
        self._lengths: dict[str, set[int]] = {}
        self._names: set[str] = {"hidden"}
        self._from_vault: set[tuple[str, str]] = set()

    def add(self, value: object) -> None:
        """Hide `value` in the forms in which a server may quote it."""
        text = "" if value is None else str(value)
        if len(text) < MIN_SECRET_LENGTH:
            return
        forms = {text, json.dumps(text)[1:-1], json.dumps(text, ensure_ascii=False)[1:-1]}
        forms.update(line.strip() for line in text.splitlines())
        forms.add(base64.b64encode(text.encode(errors="replace")).decode())
        with self._lock:
            for form in forms:
                if len(form) >= MIN_SECRET_LENGTH:
                    self._values.add(form)
                    self._lengths.setdefault(form[:MIN_SECRET_LENGTH], set()).add(len(form))

    def learn(self, obj: Object, *, encrypted: bool = False) -> None:
        """Note the secrets in a manifest or a live object. In one from a Vault file, all but names is secret."""
        kind, name = obj["kind"], str(dig(obj, "metadata", "name"))
        self._add_names([obj["apiVersion"], kind, name, dig(obj, "metadata", "namespace")])
        with self._lock:
            if encrypted and not SECRET.matches(obj):
                self._from_vault.add((kind, name))
        if SECRET.matches(obj):
            self._learn_secret_data([obj.get(field) for field in SECRET_DATA])
        elif self._is_sensitive(obj):
            for value in _strings(content(obj)):
                self.add(value)
        elif not CRD.matches(obj) and not PACKAGE.matches(obj):  # Both are large, and only describe fields.
            self.learn_fields(obj)

    def learn_fields(self, value: Any, name: str = "", *, free_form: bool = False) -> None:
        """Note the values whose name or format marks them as secret, in an object or in a task's options."""
        for key, label, child in children(value, name):
            if key in ("managedFields", LAST_APPLIED):
                continue
            if holds_secret_data(value, key):
                self._learn_secret_data(child)
            elif isinstance(child, (dict, list)):
                self.learn_fields(child, label, free_form=free_form or key in FREE_FORM)
            elif is_secret_value(label, child):
                self.add(child)
            elif isinstance(child, str) and any(secret_spans(child, config_file=True)):
                self._learn_text(child)
            elif not free_form and (key in IDENTIFIERS or (key == "key" and name.endswith("Ref"))):
                self._add_names([child])

    def scrub(self, text: str) -> str:
        """A message, with known secrets and anything that looks like a secret hidden."""
        return with_hidden(text, [*self._known_spans(text), *secret_spans(text)])

    def redacted(self, result: Object) -> Object:
        """A module's result with its secrets hidden. Its diffs are left alone: `shown` has hidden theirs.

        Sentences are scrubbed. A single word is a name, a version or a code, which playbooks rely on.
        """
        rest = {key: value for key, value in result.items() if key != "diff"}
        return {**result, **self._redacted(rest, "")}

    def shown(self, change: Change) -> tuple[Object | None, Object | None]:
        """A change's before and after, for a diff. A hidden value still shows whether it changed."""
        before, after = (obj and _for_diff(obj) for obj in (change.before, change.after))
        hide_all = any(self._is_sensitive(obj) for obj in (before, after) if obj)
        return before and self._masked(before, None, hide_all), after and self._masked(after, before, hide_all)

    def _is_sensitive(self, obj: Object) -> bool:
        with self._lock:
            return is_sensitive(obj) or (obj["kind"], dig(obj, "metadata", "name")) in self._from_vault

    def _add_names(self, names: Iterable[object]) -> None:
        with self._lock:
            for name in names:
                if isinstance(name, str):
                    self._names.update([name, *NAME.findall(name)])

    def _learn_secret_data(self, data: Any) -> None:
        for value in _strings(data):
            self.add(value)
            with contextlib.suppress(ValueError):
                decoded = base64.b64decode(value).decode()
                self.add(decoded)
                self._learn_text(decoded)

    def _learn_text(self, text: str) -> None:
        for start, end in secret_spans(text, config_file="\n" in text or text.startswith("{")):
            self.add(text[start:end])
        for userinfo in URL_USERINFO.findall(text):
            self.add(unquote(userinfo.partition(":")[2]))

    def _known_spans(self, text: str) -> list[tuple[int, int]]:
        """Where known secrets stand in `text`, other than as part of a name."""
        with self._lock:
            spans = [
                (start, start + length)
                for start in range(len(text) - MIN_SECRET_LENGTH + 1)
                for length in self._lengths.get(text[start : start + MIN_SECRET_LENGTH], ())
                if start + length <= len(text) and text[start : start + length] in self._values
            ]
            if not spans:
                return []
            names = (match.span() for match in NAME.finditer(text) if match[0] in self._names)
            name_ends = {position: end for start, end in names for position in range(start, end)}
            return [
                (start, end)
                for start, end in spans
                if name_ends.get(start, 0) < end
                and not self._names.issuperset(text[start:end].split("/"))
                and not _is_part_of_a_word(text, start, end)
            ]

    def _redacted(self, value: Any, key: str) -> Any:
        if isinstance(value, dict):
            return {name: self._redacted(item, name) for name, item in value.items()}
        if isinstance(value, (list, tuple)):
            return [self._redacted(item, key) for item in value]
        if not isinstance(value, str):
            return value
        return self.scrub(value) if key == "msg" or len(value.split()) > 1 else without_userinfo(value)

    def _scrub_field(self, text: str) -> str:
        return with_hidden(text, [*self._known_spans(text), *secret_spans(text, config_file=True)])

    def _masked(self, obj: Object, old: Object | None, hide_all: bool) -> Object:
        copy = masked(obj, old, self._scrub_field, hide_all=hide_all)
        kept = ("apiVersion", "kind", "type") if SECRET.matches(obj) else ("apiVersion", "kind")
        copy.update({key: obj[key] for key in kept if key in obj})
        copy["metadata"].update({key: obj["metadata"][key] for key in ("name", "namespace") if key in obj["metadata"]})
        return dict(copy)


def _is_part_of_a_word(text: str, start: int, end: int) -> bool:
    """A Secret that holds "deploy" is not given away by the word "deployments"."""
    is_word = text[start:end].isalpha() and text[start:end].islower() and end - start < 2 * MIN_SECRET_LENGTH
    return is_word and (text[start - 1 : start].isalpha() or text[end : end + 1].isalpha())


def _for_diff(obj: Object) -> Object:
    # kubectl's annotation holds a whole copy of the object, a Secret's values too.
    return without(content(obj), "metadata", "annotations", LAST_APPLIED)


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, (dict, list)):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
    elif value is not None:
        yield str(value)
