"""What catalogs offer: packages, their channels and their versions."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..._base.errors import BringupError, Reason
from ..._base.kinds import CATALOG
from ..._base.objects import Object, Ref, dig, name_of
from ..._base.text import is_or_are, listing
from ..._base.versions import SEMVER, Identifiers, SortKey, release_key, without_v

PREFERRED_CATALOG = "redhat-operators"


class Bundle(NamedTuple):
    """One version of an operator."""

    csv: str
    version: str

    @property
    def release(self) -> str:
        """opm requires a bundle that has one to be named PACKAGE-vVERSION-RELEASE."""
        return self.csv.partition(f"-v{self.version}-")[2] if self.version else ""

    @property
    def order(self) -> tuple[SortKey, Identifiers]:
        return release_key(self.version, self.release)


@dataclass(frozen=True)
class Channel:
    name: str
    head: Bundle
    bundles: Sequence[Bundle]  # Oldest first, the head last. Empty on an OLM so old that it lists only the head.
    description: Object  # Of the head; the catalog describes no other bundle.
    deprecations: Mapping[str, str]  # By CSV name; "" is the channel itself.

    @classmethod
    def of(cls, channel: Object) -> Channel:
        head = Bundle(channel["currentCSV"], dig(channel, "currentCSVDesc", "version", default=""))
        entries = channel.get("entries") or []
        bundles = sorted(
            (Bundle(entry["name"], entry.get("version", "")) for entry in entries),
            key=lambda bundle: (bundle.csv == head.csv, bundle.order),
        )
        notices = {entry["name"]: dig(entry, "deprecation", "message") for entry in entries}
        notices[""] = dig(channel, "deprecation", "message")
        deprecations = {name: notice for name, notice in notices.items() if notice}
        return cls(channel["name"], head, bundles, channel.get("currentCSVDesc") or {}, deprecations)

    def find(self, version: str = "", csv: str = "") -> Bundle | None:
        """Of several releases of a version, the latest."""
        return next(
            (
                each
                for each in (self.head, *reversed(self.bundles))
                if each.csv == csv or (version and each.version == without_v(version))
            ),
            None,
        )

    def lacks(self, csv: str) -> bool:
        """Whether the channel is known not to have this CSV."""
        return bool(self.bundles) and not self.find(csv=csv)

    def precedes(self, first: Bundle, second: Bundle) -> bool:
        """Whether `first` comes before `second`. The API shows only the head, so versions order the others."""
        if first.csv == second.csv or first.csv == self.head.csv:
            return False
        if second.csv == self.head.csv and not self.lacks(first.csv):
            return True
        return first.order < second.order

    @property
    def suggested_namespace(self) -> str:
        name = dig(self.description, "annotations", "operatorframework.io/suggested-namespace", default="")
        return str(dig(self._namespace_template, "metadata", "name") or name)

    def namespace_metadata(self, namespace: str) -> dict[str, dict[str, str]]:
        """The labels and annotations that the bundle asks for on a new namespace, as OpenShift's console sets them."""
        metadata: dict[str, dict[str, str]] = {"labels": {}, "annotations": {}}
        if namespace != self.suggested_namespace:
            return metadata
        for field, values in metadata.items():
            given = dig(self._namespace_template, "metadata", field)
            if isinstance(given, dict):
                values.update({key: value for key, value in given.items() if isinstance(value, str)})
        wants_monitoring = dig(self.description, "annotations", "operatorframework.io/cluster-monitoring") == "true"
        # Elsewhere the label would take the namespace out of OpenShift's monitoring for user workloads.
        if wants_monitoring and namespace.startswith("openshift-"):
            metadata["labels"]["openshift.io/cluster-monitoring"] = "true"
        return metadata

    @property
    def _namespace_template(self) -> object:
        text = dig(self.description, "annotations", "operatorframework.io/suggested-namespace-template", default="")
        with contextlib.suppress(ValueError):
            return json.loads(text)
        return None


@dataclass(frozen=True)
class CatalogPackage:
    """One package in one catalog."""

    package: str
    catalog: Ref
    default_channel: str
    channels: Mapping[str, Channel]
    deprecation: str = ""

    @classmethod
    def of(cls, manifest: Object) -> CatalogPackage:
        status = manifest["status"]
        channels = {channel["name"]: Channel.of(channel) for channel in status.get("channels") or []}
        catalog = CATALOG.ref(status["catalogSource"], status["catalogSourceNamespace"])
        default = status.get("defaultChannel") or next(iter(channels), "")
        return cls(name_of(manifest), catalog, default, channels, dig(status, "deprecation", "message", default=""))

    def __str__(self) -> str:
        return f"{self.package} in catalog {catalog_name(self.catalog)}"

    def channel(self, name: str) -> Channel:
        if (name or self.default_channel) not in self.channels:
            choices = [
                f"{each} (the default)" if each == self.default_channel else each for each in sorted(self.channels)
            ]
            raise BringupError(
                Reason.CHANNEL_NOT_FOUND,
                f'Package {self} has no channel "{name}". Its {is_or_are("channel", choices, 40)}. '
                "Set `channel` to one of them or leave it out.",
            )
        return self.channels[name or self.default_channel]

    def channels_with(self, version: str, csv: str) -> list[str]:
        return [name for name, channel in sorted(self.channels.items()) if channel.find(version, csv)]

    def bundle(self, channel: Channel, version: str, csv: str) -> Bundle:
        if found := channel.find(version, csv):
            return found
        if not channel.bundles:
            # This OLM lists only the head, so go by how the head is named.
            return guess_bundle(channel.head, version, csv)
        if others := self.channels_with(version, csv):
            advice = f"It is in {listing(others)}: set `channel` to match."
        else:
            choices = listing((bundle.csv if csv else bundle.version for bundle in channel.bundles[::-1]), 20)
            option = "starting_csv" if csv else "version"
            advice = f"No other channel has it either. This one has {choices}. Correct `{option}`."
        wanted = f"CSV {csv}" if csv else f"version {without_v(version)}"
        raise BringupError(
            Reason.VERSION_NOT_FOUND, f"Channel {channel.name} of package {self} has no {wanted}. {advice}"
        )

    def deprecations(self, channel: Channel, csv: str) -> Iterator[str]:
        for subject, notice in (
            (f"Package {self.package}", self.deprecation),
            (f"Channel {channel.name} of {self.package}", channel.deprecations.get("")),
            (csv, csv and channel.deprecations.get(csv)),
        ):
            if notice:
                yield f"{subject} is deprecated: {notice.strip()}"

    def as_result(self) -> Object:
        channels = [
            {
                "name": channel.name,
                "head": channel.head.version,
                "csv": channel.head.csv,
                "versions": [bundle.version for bundle in channel.bundles or [channel.head]],
                "install_modes": sorted(install_modes(channel.description)),
            }
            for _name, channel in sorted(self.channels.items())
        ]
        source = {"source": self.catalog.name, "source_namespace": self.catalog.namespace or None}
        return {"name": self.package, **source, "default_channel": self.default_channel, "channels": channels}


def catalog_name(catalog: Ref) -> str:
    """With its namespace, which a ClusterCatalog does not have."""
    return f"{catalog.namespace}/{catalog.name}".lstrip("/")


def guess_bundle(known: Bundle, version: str, csv: str) -> Bundle:
    """Work out an unlisted bundle's CSV name from its version, or the reverse, by how a known one is named."""
    prefix = known.csv.removesuffix(known.version)
    if version:
        return Bundle(csv or prefix + without_v(version), without_v(version))
    in_name = SEMVER.search(csv)
    return Bundle(csv, without_v(in_name[0]) if in_name else csv.removeprefix(prefix))


def install_modes(csv_spec: Object) -> frozenset[str]:
    return frozenset(mode["type"] for mode in csv_spec.get("installModes") or [] if mode.get("supported"))


def preferred_package(catalog_packages: Sequence[CatalogPackage]) -> CatalogPackage:
    """Choose among the catalogs that have a package, or fail if the task has to."""
    preferred = [
        catalog_package for catalog_package in catalog_packages if catalog_package.catalog.name == PREFERRED_CATALOG
    ] or catalog_packages
    if len(preferred) > 1:
        catalogs = listing(
            sorted(
                f"{catalog_package.catalog.namespace}/{catalog_package.catalog.name}"
                for catalog_package in catalog_packages
            )
        )
        raise BringupError(
            Reason.AMBIGUOUS_PACKAGE,
            f"Package {catalog_packages[0].package} is offered by the catalogs {catalogs}. Choose one with `source` "
            "(and `source_namespace`).",
        )
    return preferred[0]
