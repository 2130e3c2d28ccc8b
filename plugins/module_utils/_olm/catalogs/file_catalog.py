"""File-based catalogs, as `opm render` prints them and catalogd serves them. They have the upgrade edges."""

from __future__ import annotations

import base64
import json
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..._base.errors import BringupError, Reason
from ..._base.kinds import CRD, CSV
from ..._base.objects import Object, Ref, annotations_of, dig, name_of
from ..._base.shapes import shape_problem
from ..._base.versions import Identifiers, SortKey, release_key
from ..._manifests.loader import load_documents
from .csv import crds_in_spec, crds_of
from .packages import Bundle, CatalogPackage, Channel
from .ranges import in_range

OBJECT, CSV_METADATA = "olm.bundle.object", "olm.csv.metadata"
MANIFEST = {"apiVersion": str, "kind": str, "metadata": dict}


class ChannelEntry(NamedTuple):
    """A bundle in a channel, with the edges that lead to it."""

    name: str
    replaces: str = ""
    skips: Sequence[str] = ()
    skip_range: str = ""

    def follows(self, installed: Bundle) -> bool:
        if installed.csv == self.name:
            return False
        return installed.csv in (self.replaces, *self.skips) or in_range(installed.version, self.skip_range)


class CatalogBundle:
    """One `olm.bundle`. Its manifests are nearly all of a catalog's size, so they are kept compressed."""

    def __init__(self, blob: Object, manifests: Sequence[bytes] = ()) -> None:
        """`manifests` is what `compressed_manifests` gave, for a blob that comes without them."""
        self.name: str = blob["name"]
        self.image: str = blob.get("image") or ""
        listed = blob.get("properties") or []
        self._properties = [each for each in listed if each["type"] not in (OBJECT, CSV_METADATA)]
        self._metadata, *self._objects = manifests or compressed_manifests(blob)
        self.version = str(dig(self.properties("olm.package"), 0, "version", default=""))
        self.release = str(dig(self.properties("olm.package"), 0, "release", default=""))

    @property
    def bundle(self) -> Bundle:
        return Bundle(self.name, self.version)

    def properties(self, kind: str) -> list[Any]:
        return [each.get("value") for each in _of(self._properties, kind)]

    def manifests(self) -> list[Object] | None:
        """All of the bundle's manifests. None if the catalog leaves them to the bundle's image, as newer ones do."""
        objects = list(self._each_object())
        csvs = [obj for obj in objects if obj.get("kind") == CSV.kind]
        # `opm` has also written catalogs that hold only the CSV of a bundle.
        crds = {name_of(obj) for obj in objects if obj.get("kind") == CRD.kind}
        return objects if csvs and crds_of(csvs[0], "owned") <= crds else None

    def description(self) -> Object:
        """The CSV's spec as far as the catalog has it, with the CSV's `annotations`. Empty if it has nothing."""
        for obj in self._each_object():
            if obj.get("kind") == CSV.kind:
                return {**obj["spec"], "annotations": annotations_of(obj)}
        metadata = json.loads(zlib.decompress(self._metadata))
        if not metadata:
            return {}
        renamed = {
            "customresourcedefinitions": metadata.get("crdDescriptions"),
            "apiservicedefinitions": metadata.get("apiServiceDefinitions"),
        }
        return {**metadata, **renamed}

    def crd_names(self) -> set[str] | None:
        """The CRDs that the bundle brings. None if the catalog does not say."""
        if manifests := self.manifests():
            return {name_of(obj) for obj in manifests if obj.get("kind") == CRD.kind}
        description = self.description()
        return crds_in_spec(description, "owned") if description else None

    def _each_object(self) -> Iterator[Object]:
        for data in self._objects:
            yield from manifests_in(zlib.decompress(data), f"An {OBJECT} of {self.name}")


def manifests_in(data: bytes, name: str) -> list[Object]:
    """The objects in one of a bundle's files, in JSON or YAML. As for OLM, the last of a repeated key counts."""
    try:
        values = [json.loads(data)]
    except (ValueError, RecursionError):
        values = [document.value for document in load_documents(data, name, last_key_wins=True)]
    for value in values:
        if not isinstance(value, dict) or shape_problem(value, MANIFEST) or not value.get("kind"):
            raise BringupError(Reason.INVALID_MANIFEST, f"{name} holds something that is no Kubernetes object.")
    return values


def package_name(blob: Object) -> str:
    name: str = blob.get("name" if blob.get("schema") == "olm.package" else "package", "")
    return name


def compressed_manifests(bundle: Object) -> list[bytes]:
    """Its CSV metadata, and then each of its objects."""
    listed = bundle.get("properties") or []
    metadata = json.dumps(dig(_of(listed, CSV_METADATA), 0, "value")).encode()
    objects = (base64.b64decode(each["value"]["data"]) for each in _of(listed, OBJECT))
    return [zlib.compress(data, 1) for data in (metadata, *objects)]


def without_manifests(blob: Object) -> Object:
    if blob["schema"] != "olm.bundle":
        return blob
    return {**blob, "properties": [each for each in blob["properties"] if each["type"] not in (OBJECT, CSV_METADATA)]}


def _of(properties: Iterable[Object], kind: str) -> list[Object]:
    return [each for each in properties if each["type"] == kind]


@dataclass
class PackageGraph:
    """One package of one catalog."""

    name: str = ""
    default_channel: str = ""
    channels: dict[str, list[ChannelEntry]] = field(default_factory=dict)
    bundles: dict[str, CatalogBundle] = field(default_factory=dict)  # By CSV name.
    deprecations: dict[tuple[str, str], str] = field(default_factory=dict)  # By schema and name; a package has none.

    def bundles_in(self, channel: str) -> list[Bundle]:
        """The oldest first."""
        found = [self.bundles[entry.name].bundle for entry in self.channels[channel] if entry.name in self.bundles]
        return sorted(found, key=self.order)

    def order(self, bundle: Bundle) -> tuple[SortKey, Identifiers]:
        """By version, and then by release."""
        listed = self.bundles.get(bundle.csv)
        return release_key(bundle.version, listed.release if listed else bundle.release)

    def pinned(self, version: str, channels: Iterable[str], csv: str = "") -> CatalogBundle | None:
        """The bundle that a new install of this version gets: its latest release, and rather one in these channels."""
        followed = {entry.name for name in channels for entry in self.channels.get(name, ())}
        builds = [each for each in self.bundles.values() if each.version == version and csv in ("", each.name)]
        return max(builds, key=lambda each: (each.name in followed, self.order(each.bundle)), default=None)

    def head(self, channel: str) -> Bundle:
        """The bundle that no other one replaces or skips."""
        superseded = {name for entry in self.channels[channel] for name in (entry.replaces, *entry.skips)}
        bundles = self.bundles_in(channel)
        return ([bundle for bundle in bundles if bundle.csv not in superseded] or bundles)[-1]

    def successors(self, installed: Bundle, channels: Iterable[str]) -> list[Bundle]:
        """The bundles that have an edge from this one, the oldest first."""
        names = {entry.name for channel in channels for entry in self.channels[channel] if entry.follows(installed)}
        found = [self.bundles[name].bundle for name in sorted(names) if name in self.bundles]
        return sorted(found, key=self.order)

    def as_catalog_package(self, catalog: Ref) -> CatalogPackage:
        """The package as a package server would show it."""
        channels = {name: self._channel(name) for name in self.channels if self.bundles_in(name)}
        notice = self.deprecations.get(("olm.package", ""), "")
        return CatalogPackage(self.name, catalog, self.default_channel, channels, notice)

    def _channel(self, name: str) -> Channel:
        head = self.head(name)
        bundles = sorted(self.bundles_in(name), key=lambda bundle: bundle == head)
        notices = {csv: notice for (schema, csv), notice in self.deprecations.items() if schema == "olm.bundle"}
        if notice := self.deprecations.get(("olm.channel", name)):
            notices[""] = notice
        return Channel(name, head, bundles, self.bundles[head.csv].description(), notices)


class FileCatalog:
    """Takes a catalog blob by blob. It keeps the names of all packages, and the rest only of those that are wanted."""

    def __init__(self, wanted: Collection[str] | None) -> None:
        self.wanted = wanted  # None means all.
        self.names: set[str] = set()
        self._packages: defaultdict[str, PackageGraph] = defaultdict(PackageGraph)

    def package(self, name: str) -> PackageGraph | None:
        return self._packages.get(name) if name in self.names else None

    def add(self, blob: Object, manifests: Sequence[bytes] = ()) -> None:
        schema, name = blob.get("schema"), package_name(blob)
        if schema == "olm.package":
            self.names.add(name)
        if self.wanted is not None and name not in self.wanted:
            return
        package = self._packages[name]
        if schema == "olm.package":
            package.name, package.default_channel = name, blob.get("defaultChannel") or ""
        elif schema == "olm.channel":
            package.channels[blob["name"]] = [
                ChannelEntry(
                    each["name"], each.get("replaces") or "", each.get("skips") or (), each.get("skipRange") or ""
                )
                for each in blob.get("entries") or []
            ]
        elif schema == "olm.bundle":
            package.bundles[blob["name"]] = CatalogBundle(blob, manifests)
        elif schema == "olm.deprecations":
            for each in blob.get("entries") or []:
                package.deprecations[each["reference"]["schema"], each["reference"].get("name") or ""] = each["message"]
