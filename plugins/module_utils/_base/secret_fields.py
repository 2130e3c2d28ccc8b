"""Recognises a secret by its name or format: a field's name, a command-line flag, a URL, a PEM block."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator

WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
SECRET_WORDS = frozenset(("pass", "pw", "pwd", "psk", "creds", "dsn"))
# These count at the end of a longer word too, as in PGPASSWORD.
SECRET_ENDING = re.compile(
    r"(passwords?|passwd|passphrase|tokens?|secret|credentials?|(api|access|private|secret|master|license)keys?)$"
)
# A name that ends in one of these says where a secret is or how it is handled, as secretName and tokenTTL do.
REFERENCE_ENDING = re.compile(
    r"(file)?names?|namespaces?|refs?|selector|files?|path|dir|url|uri|endpoint|type|kind|mode|policy|provider|"
    r"algorithm|encoding|format|size|length|ttl|seconds|timeout|expiry|expiration|enabled|required|usages?"
)
# Before "key", these make it the key of a map, or one that is meant to be shown.
PLAIN_KEY = re.compile(
    r"topology|label|annotation|taint|toleration|selector|map|cache|sort|partition|routing|primary|foreign|public|pub"
)
BOOLEAN_TEXTS = frozenset(("", "true", "false"))

URL_USERINFO = re.compile(r"(?<=://)[^/\s]+(?=@)")
PEM_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----.*?(?:-----END [A-Z ]*-----|\Z)", re.DOTALL)
# Each of these finds a name and what follows it, up to where its value starts.
ASSIGNMENT = re.compile(r"(?<![\w.-])(?:([\w.-]+)=|(--[\w.-]+) (?!-))")
SETTING = re.compile(r"""(?<![\w.-])([\w.-]+)(?:["']?:[ \t]+|":|[ \t]+=[ \t]*)""")
ASSIGNED_VALUE = re.compile(r""""((?:[^"\\\n]|\\.)*)"|'([^'\n]*)'|([^\s"']+)""")
SETTING_VALUE = re.compile(r""""((?:[^"\\\n]|\\.)*)"|'([^'\n]*)'|([^\s{\[|>][^\n]*)""")
MAY_HOLD_A_SECRET = re.compile(r"@|pass|pw|psk|cred|dsn|token|secret|key")


@functools.lru_cache(maxsize=4096)
def is_secret_name(name: str) -> bool:
    """Whether a field, variable or flag of this name holds a secret."""
    words = [word.lower() for word in WORD.findall(name)]
    if not words or REFERENCE_ENDING.fullmatch(words[-1]):
        return False
    if any(word in SECRET_WORDS or SECRET_ENDING.search(word) for word in words):
        return True
    # A `key` by itself belongs to a toleration, a selector or a reference.
    return any(word == "key" and not PLAIN_KEY.fullmatch(before) for before, word in zip(words, words[1:]))


def is_secret_value(name: str, value: object) -> bool:
    """Whether `value` is a secret because of its name. A switch such as USE_TOKEN=true is none."""
    return isinstance(value, (str, int, float)) and str(value).lower() not in BOOLEAN_TEXTS and is_secret_name(name)


def secret_spans(text: str, *, config_file: bool = False) -> Iterator[tuple[int, int]]:
    """Where `text` holds a URL's password, a private key or `password=...`.

    In a `config_file`, `password: ...` counts too. In a sentence, a colon is only punctuation.
    """
    if not MAY_HOLD_A_SECRET.search(text.lower()):
        return
    for pattern in (URL_USERINFO, PEM_PRIVATE_KEY):
        yield from (match.span() for match in pattern.finditer(text))
    yield from _named_values(text, ASSIGNMENT, ASSIGNED_VALUE)
    if config_file:
        yield from _named_values(text, SETTING, SETTING_VALUE)


def _named_values(text: str, names: re.Pattern[str], values: re.Pattern[str]) -> Iterator[tuple[int, int]]:
    position = 0
    while name := names.search(text, position):
        position = name.end()
        value = values.match(text, position) if is_secret_name(name[name.lastindex or 0]) else None
        if value and value[value.lastindex or 0].lower() not in BOOLEAN_TEXTS:
            yield value.span(value.lastindex or 0)
            position = value.end()
