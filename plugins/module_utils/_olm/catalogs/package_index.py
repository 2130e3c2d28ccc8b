"""A catalog in one file, from which a package is read without parsing the others.

Each blob is stored compressed, and a bundle's manifests follow it as `CatalogBundle` keeps them. The file ends in a
table of where each package's blobs are, and the position of that table.
"""

from __future__ import annotations

import contextlib
import json
import os
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import BinaryIO, NamedTuple

from ..._base.errors import BringupError, Reason
from ..._base.objects import Object
from .file_catalog import compressed_manifests, package_name, without_manifests

# Part of the cache's key. An index holds only blobs that have passed their checks, so raise it when those change too.
FORMAT = 1
POSITION_BYTES = 8


class FoundBlob(NamedTuple):
    blob: Object
    origin: str  # Its file and line.
    manifests: Sequence[bytes] = ()  # What `compressed_manifests` gave, if `blob` comes without them.


def write_index(blobs: Iterable[FoundBlob], into: BinaryIO) -> None:
    names, places = set(), defaultdict(list)
    for blob, origin, _none in blobs:
        if blob["schema"] == "olm.package":
            names.add(blob["name"])
        try:
            parts = _parts(blob, origin)
        except RecursionError:
            raise BringupError(Reason.INVALID_MANIFEST, f"{origin}: this is nested too deeply.") from None
        places[package_name(blob)].append([into.tell(), *map(len, parts)])
        into.writelines(parts)
    position = into.tell()
    into.write(json.dumps({"names": sorted(names), "places": places}).encode())
    into.write(position.to_bytes(POSITION_BYTES, "big"))


def _parts(blob: Object, origin: str) -> list[bytes]:
    manifests: list[bytes] = []
    # Damaged manifests stay in their bundle, so that they fail only those who ask for them.
    with contextlib.suppress(KeyError, ValueError):
        if blob["schema"] == "olm.bundle":
            manifests, blob = compressed_manifests(blob), without_manifests(blob)
    return [zlib.compress(json.dumps([blob, origin]).encode(), 1), *manifests]


class PackageIndex:
    def __init__(self, file: BinaryIO) -> None:
        end = file.seek(-POSITION_BYTES, os.SEEK_END)
        position = file.seek(int.from_bytes(file.read(), "big"))
        table = json.loads(file.read(end - position))
        self.names: list[str] = table["names"]  # Of the packages that have an `olm.package`.
        self._file, self._places = file, table["places"]

    def blobs(self, wanted: Collection[str] | None, *, with_manifests: bool) -> Iterator[FoundBlob]:
        """In the catalog's order. None is all packages."""
        packages = self._places if wanted is None else set(wanted)
        for position, size, *sizes in sorted(place for name in packages for place in self._places.get(name, ())):
            self._file.seek(position)
            blob, origin = json.loads(zlib.decompress(self._file.read(size)))
            yield FoundBlob(blob, origin, [self._file.read(each) for each in sizes] if with_manifests else ())
