"""Reads the files in which podman and Docker keep logins, which a pull secret has too. No message quotes one."""

from __future__ import annotations

import base64
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from .._base.shapes import shape_problem
from .references import canonical_host, prefix_length

ENTRY = {"auth": str, "username": str, "password": str, "identitytoken": str}
SHAPE = {"auths": {"*": ENTRY}, "credHelpers": {"*": str}, "credsStore": str}
HELPER = re.compile(r"[\w.-]+")


class AuthFileError(Exception):
    """The message says what is wrong with the file."""


@dataclass(frozen=True, repr=False)
class Login:
    username: str = ""
    password: str = ""
    identity_token: str = ""

    @property
    def basic(self) -> str:
        return base64.b64encode(f"{self.username}:{self.password}".encode(errors="surrogateescape")).decode()


class AuthFile(NamedTuple):
    name: str
    entries: Mapping[str, Mapping[str, str]]  # By registry, or by the start of a repository's name.
    helpers: Mapping[str, str]  # By registry. "" stands for any.

    def login_for(self, repository: str) -> Login | None:
        """That of the longest prefix. Only this entry has to be right."""
        matching = [key for key in self.entries if prefix_length(key, repository)]
        for key in sorted(matching, key=lambda each: (each[0] != "*", len(each)), reverse=True):
            entry = self.entries[key]
            username, password = entry.get("username") or "", entry.get("password") or ""
            if entry.get("auth"):
                username, password = _decoded(entry["auth"], key)
            if username or password or entry.get("identitytoken"):
                return Login(username, password, entry.get("identitytoken") or "")
        return None

    def helper_for(self, host: str) -> str:
        helper = self.helpers.get(host) or self.helpers.get("") or ""
        if helper and not HELPER.fullmatch(helper):
            raise AuthFileError("its credential helper must be a name, such as pass")
        return helper


def parse_auth_file(data: bytes, name: str) -> AuthFile:
    try:
        content: Any = json.loads(data) if data.strip() else {}
    except (ValueError, RecursionError) as error:
        raise AuthFileError(f"it is not JSON in line {getattr(error, 'lineno', 1)}") from None
    if not isinstance(content, dict):
        raise AuthFileError("it is no JSON object")
    if not content.keys() & SHAPE.keys():  # The older .dockercfg has the entries at the top.
        content = {"auths": {key: entry for key, entry in content.items() if isinstance(entry, dict)}}
    if shape_problem(content, SHAPE):
        raise AuthFileError('it is not of the form {"auths": {"HOST": {"auth": "BASE64"}}}')
    # A key that is a URL gives way to a plain one for the same registry.
    entries = sorted((content.get("auths") or {}).items(), key=lambda item: "://" not in item[0])
    helpers = {**(content.get("credHelpers") or {}), "": content.get("credsStore")}
    return AuthFile(
        name,
        {_prefix(key): entry for key, entry in entries if entry},
        {_prefix(key): helper for key, helper in helpers.items() if helper},
    )


def _prefix(key: str) -> str:
    """Older programs wrote a URL, in which the path is that of the API."""
    _scheme, is_url, rest = key.strip().rpartition("://")
    host, _slash, path = rest.rstrip("/").partition("/")
    return canonical_host(host) + (f"/{path}" if path and not (is_url and path in ("v1", "v2")) else "")


def _decoded(auth: str, key: str) -> tuple[str, str]:
    try:
        text = base64.b64decode(auth + "==", altchars=b"-_").decode(errors="surrogateescape")
    except ValueError:
        text = ""
    username, colon, password = text.partition(":")
    if not colon:
        raise AuthFileError(f"the `auth` of {key} is not USER:PASSWORD in base64")
    return username, password.rstrip("\0\n")
