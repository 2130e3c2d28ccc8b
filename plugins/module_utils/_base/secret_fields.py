"""Recognises a secret by its name, its place or its format. Output and export both decide by these rules."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from .kinds import SECRET
from .objects import dig

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"

WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
SECRET_WORDS = frozenset(("pass", "pw", "pwd", "psk", "creds", "dsn"))
# These count at the end of a longer word too, as in PGPASSWORD.
SECRET_ENDING = re.compile(
    r"(passwords?|passwd|passphrase|tokens?|secret|credentials?|(api|access|private|secret|master|license)keys?)$"
)
# A name that ends in one of these says where a secret is or how it is handled, as secretName and tokenTTL do.
REFERENCE_ENDING = re.compile(
    r"(file)?names?|namespaces?|refs?|selector|files?|path|dir|url|uri|endpoint|type|kind|mode|policy|provider|"
    r"algorithm|encoding|format|size|length|ttl|seconds|timeout|expiry|expiration|enabled|required|usages?|audience"
)
# Listed under a secret's name, these hold the secret itself: a webhook's URL, or a file's content.
CONTENT_ENDING = re.compile(r"url|uri|endpoint|files?")
# Before "key", these make it the key of a map, or one that is meant to be shown.
PLAIN_KEY = re.compile(
    r"topology|label|annotation|taint|toleration|selector|map|cache|sort|partition|routing|primary|foreign|public|pub"
)
# Charts give the name of a Secret under these.
NAMES_A_SECRET = re.compile(r"(existing\w{0,253}|pull_?)secrets?$", re.IGNORECASE)
OBJECT_NAME = re.compile(r"[a-z0-9][a-z0-9.-]{0,252}")
DRAWN = re.compile(r"(?=[a-z]{0,11}\d)[a-z0-9]{12}")  # Such as a key in hex, which would be a valid name too.
# A chart or subchart may have "secrets" in its name. These settings of it are none.
WORKLOAD_SETTINGS = frozenset(
    ("image", "version", "resources", "nodeSelector", "tolerations", "affinity", "replicaCount")
)
# The keys in these are named after fields or objects, and say nothing about what is listed under them.
DESCRIPTIONS = frozenset(("openAPIV3Schema", "labels", "matchLabels"))
BOOLEAN_TEXTS = frozenset(("", "true", "false"))

URL_USERINFO = re.compile(r"(?<=://)[^/\s]+(?=@)")
PEM_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----.*?(?:-----END [A-Z ]*-----|\Z)", re.DOTALL)
# user:password@host, which an image with a digest and a user's name with a prefix resemble.
LOGIN = r"(?!mailto:|oidc:|system:)[\w.%-]+:([^\s@/]{1,256})@(?!sha\d+:)[\w(\[]"
NO_WORD = r"(?![A-Za-z][a-z-]*\.?(?![\w.~+/=-]))([\w.~+/=-]{8,})"  # A token, unlike in "Basic authentication".
# Each with a text that it needs, in lower case, which is quicker to look for. The secret is the group, if it has one.
FORMATS = (
    ("@", URL_USERINFO),
    ("private key", PEM_PRIVATE_KEY),
    ("@", re.compile(rf"(?<![^\s=]){LOGIN}")),
    ("authorization", re.compile(r"(?i:authorization[\"']?[:=] ?[\"']?(?:bearer|basic|token)) ([\w.~+/=-]+)")),
    ("bearer ", re.compile(rf"\bBearer {NO_WORD}")),
    ("basic ", re.compile(rf"\bBasic {NO_WORD}")),
    ('"auth"', re.compile(r'"auth": ?"([\w+/]{8,}=*)"')),  # In a .dockerconfigjson.
    ("$", re.compile(r"\$(?:2[abxy]?|apr1|[156])\$[\w./$=]{20,}")),  # A password's hash, as htpasswd writes it.
    # Go's YAML parser quotes the part of a value that it takes for syntax, or the first characters of one.
    ("anchor", re.compile(r"unknown anchor '([^'\n]+)'")),
    ("!!", re.compile(r"cannot (?:unmarshal|decode) !!\w+ `([^`\n]+)`")),
    ("map key", re.compile(r"(?:invalid map key:|unsupported map key of type:) ([^\n]+)")),
)
QUOTED_LOGIN = "@", re.compile(rf"(?<=[\"']){LOGIN}")  # In a sentence, that is how the server quotes a user's name.
# Each of these finds a name and what follows it, up to where its value starts.
ASSIGNMENT = re.compile(r"(?<![\w.-])(?:([\w.-]+)=|(--[\w.-]+) (?!-))")
SETTING = re.compile(r"""(?<![\w.-])([\w.-]+)(?:["']?:[ \t]+|":|[ \t]+=[ \t]*)""")
ASSIGNED_VALUE = re.compile(r""""((?:[^"\\\n]|\\.)*)"|'([^'\n]*)'|((?:(?:Bearer|Basic) )?[^\s"']+)""")
SETTING_VALUE = re.compile(
    r""""((?:[^"\\\n]|\\.)*)"|'([^'\n]*)'|([^\s{\[|>][^\n]*)"""
    r"|[|>][-+0-9]*\s*\n([ \t]+)(\S[^\n]*(?:\n+\4[^\n]*)*)"  # YAML's block scalar.
)
MAY_HOLD_A_SECRET = re.compile(r"@|\$|pass|pw|psk|cred|dsn|token|secret|key|auth|bearer|basic|anchor|!!")


class ValueField(NamedTuple):
    """A value in an object or in options, with what its place says about it."""

    value: Any
    name: str = ""  # What it holds: its key, or the name of its environment variable or flag.
    key: Any = None  # Its key or index.
    is_secret_data: bool = False  # It is, or is part of, a Secret's data.
    is_under_secret: bool = False  # It is listed under a name such as `credentials`.
    is_description: bool = False

    @property
    def is_secret(self) -> bool:
        """For a single value. A switch such as USE_TOKEN=true is no secret."""
        if self.is_secret_data:
            return True
        if not (self.is_under_secret or is_secret_name(self.name)):
            return False
        if not isinstance(self.value, (str, int, float)) or str(self.value).lower() in BOOLEAN_TEXTS:
            return False
        if self.name == "pull_secret" and all(map(OBJECT_NAME.fullmatch, str(self.value).split("/", 1))):
            return False  # It names a Secret, with its namespace.
        is_listed_secret = isinstance(self.key, int) and self.name == "secrets" and not DRAWN.search(str(self.value))
        return not ((is_listed_secret or NAMES_A_SECRET.search(self.name)) and OBJECT_NAME.fullmatch(str(self.value)))

    def children(self) -> Iterator[ValueField]:
        keys = range(len(self.value)) if isinstance(self.value, list) else self.value
        return map(self.child, keys if isinstance(self.value, (dict, list)) else ())

    def child(self, key: Any) -> ValueField:
        """The field at this key or index. Its value is None if there is none."""
        parent, name = self.value, self._name_of(key)
        is_data = key in (LAST_APPLIED, "stringData") or (key == "data" and dig(parent, "kind") == SECRET.kind)
        is_description = self.is_description or key in DESCRIPTIONS
        is_under_secret = (
            not is_description and (self.is_under_secret or _lists_secrets(self.name)) and not self._is_reference(name)
        )
        return ValueField(dig(parent, key), name, key, self.is_secret_data or is_data, is_under_secret, is_description)

    def _name_of(self, key: Any) -> str:
        if isinstance(self.value, dict):
            # An environment variable is {name: DB_PASSWORD, value: ...}.
            return str(self.value.get("name", self.name) if key == "value" else key)
        if isinstance(key, str):
            return key
        # In a command line, the word after --password is named by that flag.
        before: Any = dig(self.value, key - 1) if key else ""
        return before if _is_flag(before) and "=" not in before and not _is_flag(dig(self.value, key)) else self.name

    def _is_reference(self, name: str) -> bool:
        if name in WORKLOAD_SETTINGS:
            return True
        if name == "key" and isinstance(self.value, dict) and self.value.keys() & {"name", "secretName", "path"}:
            return True  # It says which key of a Secret.
        ending = "".join(WORD.findall(name)[-1:]).lower()
        return bool(REFERENCE_ENDING.fullmatch(ending) and not CONTENT_ENDING.fullmatch(ending))


@functools.lru_cache(maxsize=4096)
def is_secret_name(name: str) -> bool:
    """Whether a field, variable or flag of this name holds a secret."""
    words = [word.lower() for word in WORD.findall(name)]
    if not words or REFERENCE_ENDING.fullmatch(words[-1]):
        return False
    if words[-1] == "authorization" or any(word in SECRET_WORDS or SECRET_ENDING.search(word) for word in words):
        return True
    # A `key` by itself belongs to a toleration, a selector or a reference.
    return any(word == "key" and not PLAIN_KEY.fullmatch(before) for before, word in zip(words, words[1:]))


def secret_spans(text: str, *, config_file: bool = False) -> Iterator[tuple[int, int]]:
    """Where `text` holds something in a secret's format, such as a private key, or `password=...`.

    In a `config_file`, `password: ...` counts too. In a sentence, a colon is only punctuation.
    """
    lower = text.lower()
    if not MAY_HOLD_A_SECRET.search(lower):
        return
    for needed, pattern in (*FORMATS, QUOTED_LOGIN) if config_file else FORMATS:
        if needed in lower:
            yield from (match.span(match.lastindex or 0) for match in pattern.finditer(text))
    if "=" in text or "--" in text:
        yield from _named_values(text, ASSIGNMENT, ASSIGNED_VALUE)
    if config_file:
        yield from _named_values(text, SETTING, SETTING_VALUE)


@functools.lru_cache(maxsize=4096)
def _lists_secrets(name: str) -> bool:
    return (is_secret_name(name) or is_secret_name(name.removesuffix("s"))) and not NAMES_A_SECRET.search(name)


def _is_flag(word: Any) -> bool:
    return isinstance(word, str) and word.startswith("--")


def _named_values(text: str, names: re.Pattern[str], values: re.Pattern[str]) -> Iterator[tuple[int, int]]:
    position = 0
    while name := names.search(text, position):
        position = name.end()
        value = values.match(text, position) if is_secret_name(name[name.lastindex or 0]) else None
        if value and value[value.lastindex or 0].lower() not in BOOLEAN_TEXTS:
            yield value.span(value.lastindex or 0)
            position = value.end()
