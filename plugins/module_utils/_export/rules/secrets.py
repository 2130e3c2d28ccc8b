"""Finds the values in an entry's options that must not be written to a file."""

from __future__ import annotations

import base64
import contextlib
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from ..._base.kinds import SECRET
from ..._base.masking import children, holds_secret_data
from ..._base.objects import Object, Path, dig
from ..._base.redaction import MIN_SECRET_LENGTH
from ..._base.secret_fields import BOOLEAN_TEXTS, REFERENCE_ENDING, WORD, is_secret_name, is_secret_value, secret_spans

# Charts give the name of a Secret under these.
NAMES_A_SECRET = re.compile(r"(existing\w*|pull_?)secrets?$", re.IGNORECASE)
# Listed under a secret's name, these hold the secret itself: a webhook's URL, or a file's content.
HOLDS_CONTENT = re.compile(r"url|uri|endpoint|files?")
# An Authorization header, and `user:password@host` without a scheme.
CREDENTIALS = re.compile(r"\b(?:Bearer|Basic) [\w.~+/-]{8,}|(?<!\S)[\w.%-]+:[^\s@/]+@(?!sha\d+:)[\w.-]+")
BLOCK_SCALAR = re.compile(r"(?<![\w.-])([\w.-]+)[\"']?:[ \t]+[|>]")


def secret_paths(options: Object, objects: Sequence[Object]) -> list[tuple[Path, Path]]:
    """Where each secret is: by keys and indexes, and by the names that a person would use.

    A value is secret by its name, by its format, by what it is listed under, since it ends up in a Secret, or since
    it holds a value that is named as a secret.
    """
    named = [str(dig(options, *path)) for path, _names in _search(options, (), ())]
    return list(_search(options, objects, [text for text in named if len(text) >= MIN_SECRET_LENGTH]))


def _search(options: Object, objects: Sequence[Object], known: Sequence[str]) -> Iterator[tuple[Path, Path]]:
    in_secrets = {text for obj in objects if SECRET.matches(obj) for text in _data_of(obj)}
    in_the_open = json.dumps([obj["metadata"] if SECRET.matches(obj) else obj for obj in objects], ensure_ascii=False)

    def ends_up_in_secret(text: str) -> bool:
        is_telling = len(text) >= MIN_SECRET_LENGTH and text not in in_the_open
        return text in in_secrets or (is_telling and any(_holds(data, text) for data in in_secrets))

    def search(value: Any, name: str, path: Path, names: Path, is_under_secret: bool) -> Iterator[tuple[Path, Path]]:
        for key, label, child in children(value, name):
            here = (*path, key), (*names, _name_in(key, child))
            is_secret = is_under_secret and not _is_reference(label, value)
            if isinstance(child, (dict, list)):
                is_secret = is_secret or holds_secret_data(value, key) or _holds_secrets(label)
                yield from search(child, label, *here, is_secret)
            elif child is not None and str(child).lower() not in BOOLEAN_TEXTS:
                holds_known = any(secret in str(child) for secret in known)
                if is_secret or holds_known or _looks_secret(label, child) or ends_up_in_secret(str(child)):
                    yield here

    for option, value in options.items():
        if isinstance(value, dict):
            yield from search(value, option, (option,), (option,), False)
        elif isinstance(value, str) and any(secret_spans(value)):
            yield (option,), (option,)


def _holds(data: str, text: str) -> bool:
    """A template may have indented, quoted or encoded the text, which leaves its words as they are."""
    words = re.findall(r"[A-Za-z0-9]+", text) or [text]
    return all(word in data for word in words) or base64.b64encode(text.encode()).decode() in data


def _name_in(key: str | int, child: Any) -> str | int:
    """An entry of a list such as `env` goes by its name, which outlasts a change of order."""
    name = dig(child, "name")
    return name if isinstance(key, int) and isinstance(name, str) and not any(secret_spans(name)) else key


def _looks_secret(name: str, value: Any) -> bool:
    by_name = is_secret_value(name, value) and not NAMES_A_SECRET.search(name)
    return by_name or (isinstance(value, str) and _has_secret_format(value))


def _has_secret_format(text: str) -> bool:
    in_block = any(map(is_secret_name, BLOCK_SCALAR.findall(text)))
    return in_block or bool(CREDENTIALS.search(text)) or any(secret_spans(text, config_file=True))


def _holds_secrets(name: str) -> bool:
    return (is_secret_name(name) or is_secret_name(name.removesuffix("s"))) and not NAMES_A_SECRET.search(name)


def _is_reference(name: str, parent: Any) -> bool:
    if name == "key" and isinstance(parent, dict) and parent.keys() & {"name", "secretName", "path"}:
        return True  # It says which key of a Secret.
    ending = "".join(WORD.findall(name)[-1:]).lower()
    return bool(REFERENCE_ENDING.fullmatch(ending) and not HOLDS_CONTENT.fullmatch(ending))


def _data_of(secret: Object) -> Iterator[str]:
    yield from map(str, dig(secret, "stringData", default={}).values())
    for encoded in map(str, dig(secret, "data", default={}).values()):
        yield encoded
        with contextlib.suppress(ValueError):
            yield base64.b64decode(encoded).decode(errors="replace")
