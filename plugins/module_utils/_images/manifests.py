"""What an image's index, manifest and config say."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from .._base.objects import Object, dig
from .._base.shapes import shape_problem
from .references import DIGEST

ACCEPT = (
    "application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json, "
    "application/vnd.docker.distribution.manifest.list.v2+json, application/vnd.docker.distribution.manifest.v2+json"
)
DESCRIPTOR = {"digest": str, "size": int, "mediaType": str, "platform": {"os": str, "architecture": str}}
MANIFEST = {"manifests": [DESCRIPTOR], "config": DESCRIPTOR, "layers": [DESCRIPTOR]}
CONFIG = {"config": {"Labels": {"*": str}}}


class ManifestError(Exception):
    """The message is a sentence."""


class Blob(NamedTuple):
    digest: str
    size: int
    media_type: str


def parse_manifest(data: bytes) -> Object:
    manifest = _parsed(data, MANIFEST, "manifest")
    if manifest.get("schemaVersion") == 1:
        raise ManifestError("Its manifest has Docker's schema 1. Push it again with a current tool.")
    if manifest.get("manifests") is None and not manifest.get("config"):
        raise ManifestError("Its manifest is neither an image's nor an index.")
    return manifest


def linux_image_in(index: Object) -> Blob:
    """Catalogs and bundles are the same for each architecture, so every host takes the same one."""
    usable = [each for each in index["manifests"] if dig(each, "platform", "os", default="linux") == "linux"]
    if not usable:
        raise ManifestError("Its index has no image for Linux.")
    return blob(min(usable, key=lambda each: dig(each, "platform", "architecture") != "amd64"))


def blob(descriptor: Object) -> Blob:
    digest, size = descriptor.get("digest") or "", descriptor.get("size")
    if not DIGEST.fullmatch(digest) or size is None or size < 0:
        raise ManifestError("Its manifest lists a part without a valid digest and size.")
    return Blob(digest, int(size), descriptor.get("mediaType") or "")


def labels_in(config: bytes) -> Mapping[str, str]:
    return dict(dig(_parsed(config, CONFIG, "config"), "config", "Labels", default={}))


def tags_in(page: bytes) -> list[str]:
    return list(_parsed(page, {"tags": [str]}, "list of tags").get("tags") or [])


def _parsed(data: bytes, shape: Any, what: str) -> Object:
    try:
        value = json.loads(data)
    except (ValueError, RecursionError):
        value = None
    if not isinstance(value, dict):
        raise ManifestError(f"Its {what} is no JSON object. Check that the host is a registry.")
    if problem := shape_problem(value, shape):
        raise ManifestError(f"In its {what}, {problem}.")
    return value
