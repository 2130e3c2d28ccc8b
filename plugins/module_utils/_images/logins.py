"""Finds the logins for a repository: in `auth_file`, the pull secret, the usual files and their helpers."""

from __future__ import annotations

import base64
import json
import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from .._base.errors import BringupError, Reason, invalid
from .._base.kinds import SECRET
from .._base.objects import dig
from .._base.redaction import Secrets
from .._core.registry_options import RegistryOptions
from .._kube import process
from .._kube.cluster import Cluster
from .._kube.deadline import Deadline
from .auth_files import AuthFile, AuthFileError, Login, parse_auth_file
from .references import DOCKER_HUB, Reference

MAX_FILE_BYTES = 2**22
HELPER_SECONDS = 20
DOCKER_HUB_KEY = "https://index.docker.io/v1/"


class Found(NamedTuple):
    logins: dict[Login, str]  # Each with where it is from, in the order in which to try them.
    problems: list[str]  # Why there may be one too few.


class Logins:
    def __init__(
        self, options: RegistryOptions, env: Mapping[str, str], secrets: Secrets, warn: Callable[[str], None]
    ) -> None:
        self._pull_secret, self._env, self._secrets, self._warn = options.pull_secret, env, secrets, warn
        self._given: list[AuthFile] = []
        self._silent_helpers: set[str] = set()
        self._from_cluster: list[AuthFile] = []
        if options.auth_file:
            data = options.read("auth_file", read_small)
            try:
                self._given = [parse_auth_file(data, options.auth_file)]
            except AuthFileError as error:
                raise invalid(f"Cannot use {options.auth_file} as the registry's `auth_file`: {error}.") from None

    def find(self, image: Reference, cluster: Cluster | None, deadline: Deadline) -> Found:
        found = Found({}, [])
        for file in (*self._given, *self._in_pull_secret(cluster, found), *self._usual(found)):
            with _noting_problems(file, found):
                if helper := file.helper_for(image.host):
                    self._add(self._from_helper(helper, image.host, deadline), f"docker-credential-{helper}", found)
            with _noting_problems(file, found):
                self._add(file.login_for(image.repository), file.name, found)
        if self._given and not found.logins:
            found.problems.append(f"{self._given[0].name} has no login for {image.repository}.")
        return found

    def _add(self, login: Login | None, origin: str, found: Found) -> None:
        if login:
            for secret in (login.password, login.basic, login.identity_token):
                self._secrets.add(secret)
            found.logins.setdefault(login, origin)

    def _in_pull_secret(self, cluster: Cluster | None, found: Found) -> list[AuthFile]:
        if self._pull_secret and cluster and not self._from_cluster:
            namespace, name = self._pull_secret.split("/")
            try:
                self._from_cluster = [_read_pull_secret(namespace, name, cluster)]
            except AuthFileError as error:
                found.problems.append(f"Cannot use the `pull_secret` {self._pull_secret}: {error}.")
                self._warn(found.problems[-1])
        return self._from_cluster

    def _usual(self, found: Found) -> Iterator[AuthFile]:
        for path in filter(os.path.exists, usual_paths(self._env)):
            try:
                yield parse_auth_file(read_small(path), path)
            except (AuthFileError, OSError) as error:
                found.problems.append(f"Cannot use {path}: {getattr(error, 'strerror', error)}.")

    def _from_helper(self, helper: str, host: str, deadline: Deadline) -> Login | None:
        program, until = f"docker-credential-{helper}", min(deadline.cutoff(), time.monotonic() + HELPER_SECONDS)
        server = DOCKER_HUB_KEY if host == DOCKER_HUB else host
        silent = AuthFileError(f"{program} did not answer in time")
        if helper in self._silent_helpers:  # It would cost as much again for each repository.
            raise silent
        try:
            output = process.run([program, "get"], self._env, deadline, until, line=server)
        except OSError as error:
            raise AuthFileError(f"cannot run {program}: {error.strerror}") from None
        if output.status is None:
            self._silent_helpers.add(helper)
            raise silent
        if output.status and b"credentials not found" in output.stdout:
            return None
        try:
            answer = json.loads(output.stdout)
            username, secret = str(answer["Username"]), str(answer["Secret"])
        except (ValueError, LookupError, TypeError):
            raise AuthFileError(f"{program} gave no login for {host}") from None
        return (Login(identity_token=secret) if username == "<token>" else Login(username, secret)) if secret else None


@contextmanager
def _noting_problems(file: AuthFile, found: Found) -> Iterator[None]:
    try:
        yield
    except AuthFileError as error:
        found.problems.append(f"Cannot use {file.name}: {error}.")


def usual_paths(env: Mapping[str, str]) -> list[str]:
    """In podman's order."""
    home = home_of(env)
    runtime = env.get("XDG_RUNTIME_DIR")
    own = f"{runtime}/containers/auth.json" if runtime else f"/run/containers/{os.getuid()}/auth.json"
    return [
        env.get("REGISTRY_AUTH_FILE") or own,
        f"{env.get('XDG_CONFIG_HOME') or f'{home}/.config'}/containers/auth.json",
        f"{env.get('DOCKER_CONFIG') or f'{home}/.docker'}/config.json",
        f"{home}/.dockercfg",
    ]


def home_of(env: Mapping[str, str]) -> str:
    return env.get("HOME") or os.path.expanduser("~")


def read_small(path: str) -> bytes:
    with open(os.path.expanduser(path), "rb") as file:
        data = file.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise OSError(0, f"it is over {MAX_FILE_BYTES >> 20} MiB")
    return data


def _read_pull_secret(namespace: str, name: str, cluster: Cluster) -> AuthFile:
    try:
        secret = cluster.get(SECRET.ref(name, namespace))
    except BringupError as error:
        if error.reason is not Reason.FORBIDDEN:
            raise
        raise AuthFileError("this user may not read it") from None
    data = dig(secret, "data", ".dockerconfigjson") or dig(secret, "data", ".dockercfg")
    if not data:
        raise AuthFileError("it has no key .dockerconfigjson" if secret else "there is no such Secret")
    # Text from a cluster never chooses a program to run.
    return parse_auth_file(base64.b64decode(data), f"the Secret {namespace}/{name}")._replace(helpers={})
