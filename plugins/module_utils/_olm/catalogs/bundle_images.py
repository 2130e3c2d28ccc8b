"""Reads a bundle's manifests from its image."""

from __future__ import annotations

import posixpath
from typing import NamedTuple

from ..._base.errors import BringupError, Reason
from ..._base.kinds import CSV
from ..._base.objects import Object
from ..._images.file_tree import normal
from ..._images.images import Images
from .file_catalog import manifests_in

MANIFESTS_LABEL = "operators.operatorframework.io.bundle.manifests.v1"
MAX_BYTES = 64 * 2**20


class BundleImage(NamedTuple):
    digest: str
    manifests: list[Object]


def read_bundle(image: str, images: Images) -> BundleImage:
    found = images.image(image)
    folders = {"manifests", normal(found.labels.get(MANIFESTS_LABEL) or "manifests")}
    manifests = []
    with images.files(found, list(folders), MAX_BYTES) as files:
        for path, opener in files.items():
            # As for OLM, folders and hidden files do not count.
            if posixpath.dirname(path) in folders and not posixpath.basename(path).startswith("."):
                with opener() as file:
                    try:
                        manifests += manifests_in(file.read(), f"/{path}")
                    except BringupError as error:
                        raise _unreadable(image, error.message) from None
    if sum(obj["kind"] == CSV.kind for obj in manifests) != 1:
        raise _unreadable(image, f"It is no bundle, which has one {CSV.kind} in /manifests.")
    return BundleImage(found.digest, manifests)


def _unreadable(image: str, cause: str) -> BringupError:
    return BringupError(Reason.REGISTRY_UNREADABLE, f"Cannot read the image {image}. {cause}")
