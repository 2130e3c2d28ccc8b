"""Collects the secret values in what a task reads, and hides them in everything that the task shows."""

from __future__ import annotations

import base64
import contextlib
import functools
import json
import re
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any
from urllib.parse import unquote

from .changes import Change, comparable, content
from .encodings import Span, spans_in_any_encoding
from .kinds import CONFIG_MAP, CRD, PACKAGE, SECRET
from .masking import HIDDEN, SECRET_DATA, SENSITIVE, is_sensitive, masked, with_hidden
from .objects import Object, Path, dig, merged
from .secret_fields import BOOLEAN_TEXTS, LAST_APPLIED, URL_USERINFO, ValueField, secret_spans

MIN_SECRET_LENGTH = 6  # Blanking shorter values out of a message would garble it and protect little.
NAME = re.compile(r"\w(?:[\w.-]*\w)?")
# Fields and options that identify something. What they hold is shown, even if a Secret holds the same text.
IDENTIFIERS = frozenset(("apiVersion", "kind", "name", "namespace", "secretName", "image", "version", "channel"))
# These hold the user's own data, in which a key such as `name` may stand for anything.
FREE_FORM = frozenset(
    (*SECRET_DATA, "annotations", "patch", "append", "equals", "definition", "values", "release_values")
)
COUNT = re.compile(r"-?\d{1,3}(\.\d)?")  # Hiding it would hide every equal number.
SHORT_WORD = re.compile(r"(?<![\w.-])\w{4,5}(?![\w-])")  # Such as a PIN.


def without_userinfo(text: str) -> str:
    return URL_USERINFO.sub(HIDDEN, text)


def secret_paths(value: Any, path: Path = ()) -> Iterator[Path]:
    """Of the values in an encrypted file that count as secrets."""
    if isinstance(value, (dict, list)):
        for key, child in value.items() if isinstance(value, dict) else enumerate(value):
            yield from secret_paths(child, (*path, key))
    elif value is not None and not isinstance(value, bool) and not COUNT.fullmatch(str(value)):
        yield path


def flagged_sensitive(obj: Object) -> Object:
    """Annotate an object from a Vault file, so that later tasks, which do not have the file, hide it too."""
    return obj if SECRET.matches(obj) else merged(obj, {"metadata": {"annotations": {SENSITIVE: "true"}}})


class _Texts:
    """A set of texts, to be found in another at a cost that does not grow with their number."""

    def __init__(self) -> None:
        self._values: set[str] = set()
        self._lengths: dict[str, set[int]] = {}  # By the first characters.

    def add(self, text: str) -> None:
        """Also what is left of it after indenting or folding, or where YAML takes its ends for syntax."""
        forms = {text, json.dumps(text)[1:-1], json.dumps(text, ensure_ascii=False)[1:-1], " ".join(text.split())}
        forms.update(line.strip() for line in text.splitlines())
        forms.add(base64.b64encode(text.encode(errors="replace")).decode())
        forms.add(text.strip("*&!|>%@`#{}[]'\" \n"))
        for form in forms:
            if len(form) >= MIN_SECRET_LENGTH:
                self._values.add(form)
                self._lengths.setdefault(form[:MIN_SECRET_LENGTH], set()).add(len(form))

    def spans(self, text: str) -> list[Span]:
        return [
            (start, start + length)
            for start in range(len(text) - MIN_SECRET_LENGTH + 1 if self._values else 0)
            for length in self._lengths.get(text[start : start + MIN_SECRET_LENGTH], ())
            if start + length <= len(text) and text[start : start + length] in self._values
            if not _is_part_of_a_word(text, start, start + length)
        ]


class Secrets:
    """The values and objects that this task knows to be secret. All of its threads share one."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._known = _Texts()
        self._names: set[str] = {"hidden"}
        self._vault_objects: set[tuple[str, str]] = set()
        self._vault_texts = _Texts()
        self._vault_values: set[str] = set()  # The short ones too.
        self._unread: list[Object] = []  # Secrets and ConfigMaps. A task that shows no text never has to read them.
        self._secret_data: set[str] = set()

    def add(self, value: object) -> None:
        """Hide `value`, also where it is encoded or escaped."""
        text = "" if value is None else str(value)
        if len(text) >= MIN_SECRET_LENGTH:
            with self._lock:
                self._known.add(text)

    def add_from_vault(self, texts: Iterable[str]) -> None:
        """These are secret for certain. So a field that holds one is hidden even if it is short, or a name."""
        with self._lock:
            for text in texts:
                if text.strip().lower() not in BOOLEAN_TEXTS and not COUNT.fullmatch(text):
                    self.add(text)
                    self._learn_text(text)
                    self._vault_values.add(text.strip())
                    if len(text) >= MIN_SECRET_LENGTH:
                        self._vault_texts.add(text)

    def learn_replaced(self, old: Any, new: Any) -> None:
        """Note what `old` has where `new` has a value from Vault: that is the value from before a rotation."""
        if not self._vault_values or old == new:
            return
        if isinstance(old, dict) and isinstance(new, dict):
            for key in old.keys() & new.keys():
                self.learn_replaced(old[key], new[key])
        elif isinstance(old, list) and isinstance(new, list):
            # Items may have moved. One without a name may replace any that has gone.
            before, after = (
                {json.dumps(each, sort_keys=True, default=str): each for each in items} for items in (old, new)
            )
            gone: dict[str, list[Any]] = {}
            for each in (each for text, each in before.items() if text not in after):
                gone.setdefault(str(dig(each, "name")), []).append(each)
            for item in (item for text, item in after.items() if text not in before):
                if any(map(self.holds_vault_value, _strings(item))):
                    name = str(dig(item, "name"))
                    is_plain = not isinstance(item, (dict, list)) and str(item).strip() in self._vault_values
                    for each in gone.pop(name, []) if is_plain else gone.get(name, []):
                        self.learn_replaced(each, item)
        elif isinstance(old, (str, int, float)) and isinstance(new, (str, int, float)):
            self.add_from_vault(list(self._replaced_parts(str(old), str(new))))

    def learn(self, obj: Object, *, encrypted: bool = False) -> None:
        """Note the secrets in a manifest or a live object. In one from a Vault file, all but names is secret."""
        kind, name = obj["kind"], str(dig(obj, "metadata", "name"))
        self._add_names([obj["apiVersion"], kind, name, dig(obj, "metadata", "namespace")])
        with self._lock:
            if encrypted and not SECRET.matches(obj):
                self._vault_objects.add((kind, name))
        if not SECRET.matches(obj) and self._is_sensitive(obj):
            for value in _strings(content(obj)):
                self.add(value)
        elif SECRET.matches(obj) or CONFIG_MAP.matches(obj):
            with self._lock:
                self._unread.append(obj)
        elif not CRD.matches(obj) and not PACKAGE.matches(obj):  # Both are large, and only describe fields.
            self.learn_fields(obj)

    def learn_fields(self, value: Any, *, free_form: bool = False) -> None:
        """Note the values whose name or format marks them as secret, in an object or in a task's options."""
        self._learn_children(ValueField(value), free_form)

    def scrub(self, text: str) -> str:
        """A message, with known secrets and anything that looks like a secret hidden."""
        return with_hidden(text, [*spans_in_any_encoding(text, self._known_spans), *secret_spans(text)])

    def scrub_field(self, text: str) -> str:
        """The same for a field's value, which may be a whole configuration file."""
        spans = spans_in_any_encoding(text, lambda each: [*self._known_spans(each), *self._vault_spans(each)])
        return with_hidden(text, [*spans, *secret_spans(text, config_file=True)])

    def holds_vault_value(self, text: str) -> bool:
        return bool(self._vault_values) and any(spans_in_any_encoding(text, self._vault_spans))

    def vault_values_in(self, address: str) -> list[str]:
        """The parts of a URL that are from Vault, such as a token in its path. A plain word is there by chance."""
        with self._lock:
            parts = {address[start:end] for start, end in self._vault_texts.spans(address)}
        return sorted(part for part in parts if not _is_plain_word(part))

    def redacted(self, result: Object) -> Object:
        """A module's result with its secrets hidden. Its diffs are left alone: `shown` has hidden theirs.

        Sentences are scrubbed. A single word is a name, a version or a code, which playbooks rely on.
        """
        rest = {key: value for key, value in result.items() if key != "diff"}
        return {**result, **self._redacted(rest, "")}

    def shown(self, change: Change) -> tuple[Object | None, Object | None]:
        """A change's before and after, for a diff. A hidden value still shows whether it changed."""
        before, after = (obj and comparable(obj) for obj in (change.before, change.after))
        hide_all = any(self._is_sensitive(obj) for obj in (before, after) if obj)
        scrub = functools.cache(self.scrub_field)  # Most texts are in both, and a CRD repeats its own.
        return before and _masked(before, None, scrub, hide_all), after and _masked(after, before, scrub, hide_all)

    def hidden(self, obj: Object) -> Object:
        """A whole manifest, with its secrets hidden."""
        return _masked(obj, None, self.scrub_field, self._is_sensitive(obj))

    def _is_sensitive(self, obj: Object) -> bool:
        with self._lock:
            return is_sensitive(obj) or (obj["kind"], dig(obj, "metadata", "name")) in self._vault_objects

    def _add_names(self, names: Iterable[object]) -> None:
        with self._lock:
            for name in names:
                if isinstance(name, str):
                    self._names.update([name, *NAME.findall(name)])

    def _learn_children(self, parent: ValueField, free_form: bool) -> None:
        for field in parent.children():
            key, value = field.key, field.value
            if key in ("managedFields", LAST_APPLIED):
                continue
            if field.is_secret_data:
                self._learn_secret_data(value)
            elif isinstance(value, (dict, list)):
                self._learn_children(field, free_form or key in FREE_FORM)
            elif field.is_secret:
                self.add(value)
                self._learn_text(str(value))
            elif isinstance(value, str) and any(secret_spans(value, config_file=True)):
                self._learn_text(value)
            elif not free_form and (key in IDENTIFIERS or (key == "key" and parent.name.endswith("Ref"))):
                self._add_names([value])

    def _learn_secret_data(self, data: Any) -> None:
        for value in set(_strings(data)) - self._secret_data:
            self.add(value)
            with contextlib.suppress(ValueError):
                decoded = base64.b64decode(value).decode()
                self.add(decoded)
                self._learn_text(decoded)
            self._secret_data.add(value)

    def _read_unread(self) -> None:
        while self._unread:
            obj = self._unread.pop()
            if SECRET.matches(obj):
                self._learn_secret_data([obj.get(field) for field in SECRET_DATA])
            else:
                self.learn_fields(obj)

    def _learn_text(self, text: str) -> None:
        for start, end in secret_spans(text, config_file="\n" in text or text.startswith("{")):
            self.add(text[start:end])
            with contextlib.suppress(ValueError):  # Basic authentication, and a registry's `auth`.
                self.add(base64.b64decode(text[start:end], validate=True).decode().partition(":")[2])
        for userinfo in URL_USERINFO.findall(text):
            self.add(unquote(userinfo.partition(":")[2]))

    def _known_spans(self, text: str) -> list[Span]:
        """Where known secrets stand in `text`, other than as part of a name."""
        with self._lock:
            self._read_unread()
            spans = self._known.spans(text)
            if not spans:
                return []
            names = (match.span() for match in NAME.finditer(text) if match[0] in self._names)
            name_ends = {position: end for start, end in names for position in range(start, end)}
            return [
                (start, end)
                for start, end in spans
                if name_ends.get(start, 0) < end and not self._names.issuperset(text[start:end].split("/"))
            ]

    def _vault_spans(self, text: str) -> list[Span]:
        with self._lock:
            if not self._vault_values:
                return []
            if text.strip() in self._vault_values:
                return [(0, len(text))]
            words = [word.span() for word in SHORT_WORD.finditer(text) if word[0] in self._vault_values]
            return [*words, *self._vault_texts.spans(text)]

    def _replaced_parts(self, old: str, new: str) -> Iterator[str]:
        """Of each line that has gone, what stood in the secret's place, or all of it if that cannot be told."""
        old_lines, new_lines = set(old.splitlines()), set(new.splitlines())
        gone = old_lines - new_lines
        for line in new_lines - old_lines:
            if spans := list(spans_in_any_encoding(line, self._vault_spans)):
                head, tail = line[: min(spans)[0]], line[max(end for _start, end in spans) :]
                alike = [each for each in gone if each.startswith(head) and each.endswith(tail)]
                yield from [each.removeprefix(head).removesuffix(tail) for each in alike] or gone

    def _redacted(self, value: Any, key: str) -> Any:
        if isinstance(value, dict):
            return {name: self._redacted(item, name) for name, item in value.items()}
        if isinstance(value, (list, tuple)):
            return [self._redacted(item, key) for item in value]
        if not isinstance(value, str):
            return value
        return self.scrub(value) if key == "msg" or len(value.split()) > 1 else without_userinfo(value)


def _masked(obj: Object, old: Object | None, scrub: Callable[[str], str], hide_all: bool) -> Object:
    copy = masked(ValueField(obj, is_secret_data=hide_all), old, scrub)
    kept = ("apiVersion", "kind", "type") if SECRET.matches(obj) else ("apiVersion", "kind")
    copy.update({key: obj[key] for key in kept if key in obj})
    copy["metadata"].update({key: obj["metadata"][key] for key in ("name", "namespace") if key in obj["metadata"]})
    return dict(copy)


def _is_part_of_a_word(text: str, start: int, end: int) -> bool:
    """A Secret that holds "deploy" is not given away by the word "deployments"."""
    return _is_plain_word(text[start:end]) and (text[start - 1 : start].isalpha() or text[end : end + 1].isalpha())


def _is_plain_word(text: str) -> bool:
    return text.isalpha() and text.islower() and len(text) < 2 * MIN_SECRET_LENGTH


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, (dict, list)):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
    elif value is not None:
        yield str(value)
