"""The names of images, and where mirrors put them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple
from urllib.parse import urlsplit

from .._base.errors import BringupError, Reason
from .._base.objects import Kind, Object, dig, name_of
from .._base.text import clipped

SCHEME = "docker://"
DOCKER_HUB = "docker.io"
DIGEST = re.compile(r"sha256:[0-9a-f]{64}|sha512:[0-9a-f]{128}")
HOST = r"(?:[A-Za-z0-9][A-Za-z0-9-]*(?:\.[A-Za-z0-9][A-Za-z0-9-]*)*|\[[0-9A-Fa-f:]+\])(?::[0-9]{1,5})?"
PATH = r"[a-z0-9]+(?:(?:[._/]|__|-+)[a-z0-9]+)*"
REFERENCE = re.compile(
    rf"(?P<host>{HOST})/(?P<path>{PATH})(?::(?P<tag>\w[\w.-]{{0,127}}))?(?:@(?P<digest>{DIGEST.pattern}))?", re.ASCII
)
MAX_LENGTH = 600

# Each kind of mirror set, with its list's field. The first apply to an image with a digest, the others to one without.
BY_DIGEST = {
    Kind("config.openshift.io/v1", "ImageDigestMirrorSet"): "imageDigestMirrors",
    Kind("operator.openshift.io/v1alpha1", "ImageContentSourcePolicy"): "repositoryDigestMirrors",
}
BY_TAG = {Kind("config.openshift.io/v1", "ImageTagMirrorSet"): "imageTagMirrors"}


class Reference(NamedTuple):
    host: str
    path: str
    tag: str = ""
    digest: str = ""

    @property
    def repository(self) -> str:
        return f"{self.host}/{self.path}"

    def __str__(self) -> str:
        return self.repository + (f":{self.tag}" if self.tag else "") + (f"@{self.digest}" if self.digest else "")


class MirrorRule(NamedTuple):
    source: str
    mirrors: Sequence[str]
    allows_source: bool


def is_image(source: object) -> bool:
    return isinstance(source, str) and source.startswith(SCHEME)


def parse(image: str, reason: Reason = Reason.REGISTRY_UNREADABLE) -> Reference:
    """The registry must be named. Which one a short name means is a setting of each node."""
    name = image.strip().removeprefix(SCHEME)
    found = REFERENCE.fullmatch(name) if len(name) <= MAX_LENGTH else None
    is_host = found and (found["host"] == "localhost" or re.search("[.:]", found["host"]))
    if not found or not is_host or not _is_address(found["host"]):
        shown = clipped(name if re.fullmatch(r"[^@]*(@sha\d+:\w*)?", name) else name.rpartition("@")[2], 200)
        raise BringupError(
            reason,
            f'"{shown}" is not the full name of an image. Write HOST/PATH:TAG or HOST/PATH@sha256:DIGEST, with the '
            "path in lower case and without a login.",
        )
    host = canonical_host(found["host"])
    path = f"library/{found['path']}" if host == DOCKER_HUB and "/" not in found["path"] else found["path"]
    return Reference(host, path, found["tag"] or "", found["digest"] or "")


def _is_address(host: str) -> bool:
    try:
        return urlsplit(f"//{host}").port != 0
    except ValueError:
        return False


def canonical_host(host: str) -> str:
    return DOCKER_HUB if host.lower() in ("index.docker.io", "registry-1.docker.io") else host.lower()


def prefix_length(prefix: str, name: str) -> int:
    """How much of an image's name `prefix` covers, in whole parts. 0 if it does not match."""
    if prefix.startswith("*."):
        host = re.split("[:/]", name, maxsplit=1)[0]
        return len(host) if host.endswith(prefix[1:]) else 0
    following = name[len(prefix) : len(prefix) + 1]
    is_whole = following in (("", "/", ":", "@") if "/" in prefix else ("", "/"))
    return len(prefix) if name.startswith(prefix) and is_whole else 0


def rules_in(mirror_sets: Iterable[Object], field: str) -> list[MirrorRule]:
    return [
        MirrorRule(each["source"], each.get("mirrors") or (), each.get("mirrorSourcePolicy") != "NeverContactSource")
        for mirror_set in sorted(mirror_sets, key=name_of)
        for each in dig(mirror_set, "spec", field, default=[])
    ]


def places_of(image: Reference, own: Mapping[str, str], rules: Sequence[MirrorRule]) -> list[Reference]:
    """Where to look for an image, in order. One of the user's `own` mirrors replaces the source."""
    name = str(image)
    replacing = _closest([MirrorRule(source, [mirror], False) for source, mirror in own.items()], name)
    matching = [*replacing, *_closest(rules, name)]
    places = [parse(mirror + name[prefix_length(rule.source, name) :]) for rule in matching for mirror in rule.mirrors]
    return list(dict.fromkeys([*places, image] if all(rule.allows_source for rule in matching) else places))


def _closest(rules: Sequence[MirrorRule], name: str) -> list[MirrorRule]:
    matching = [rule for rule in rules if rule.mirrors and prefix_length(rule.source, name)]
    best = max((rule.source for rule in matching), key=lambda each: (each[0] != "*", len(each)), default="")
    return [rule for rule in matching if rule.source == best]
