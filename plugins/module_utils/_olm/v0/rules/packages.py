"""What catalogs offer: packages, their channels and their versions."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ...._base.errors import BringupError, Reason
from ...._base.kinds import CATALOG
from ...._base.objects import Object, Ref, dig, name_of
from ...._base.text import is_or_are, listing
from .versions import SEMVER, plain, sort_key

PREFERRED_CATALOG = "redhat-operators"


class Release(NamedTuple):
    csv: str
    version: str


@dataclass(frozen=True)
class Channel:
    name: str
    head: Release
    releases: Sequence[Release]  # Oldest first, the head last. Empty on an OLM so old that it lists only the head.
    description: Object  # Of the head; the catalog describes no other release.
    deprecations: Mapping[str, str]  # By CSV name; "" is the channel itself.

    @classmethod
    def of(cls, channel: Object) -> Channel:
        head = Release(channel["currentCSV"], dig(channel, "currentCSVDesc", "version", default=""))
        entries = channel.get("entries") or []
        releases = sorted(
            (Release(entry["name"], entry.get("version", "")) for entry in entries),
            key=lambda release: (release.csv == head.csv, sort_key(release.version)),
        )
        notices = {entry["name"]: dig(entry, "deprecation", "message") for entry in entries}
        notices[""] = dig(channel, "deprecation", "message")
        deprecations = {name: notice for name, notice in notices.items() if notice}
        return cls(channel["name"], head, releases, channel.get("currentCSVDesc") or {}, deprecations)

    def find(self, version: str = "", csv: str = "") -> Release | None:
        return next(
            (r for r in (*self.releases, self.head) if r.csv == csv or (version and r.version == plain(version))), None
        )

    def lacks(self, csv: str) -> bool:
        return bool(self.releases) and not self.find(csv=csv)

    def precedes(self, first: Release, second: Release) -> bool:
        """The API does not show the upgrade graph, only its head. Below the head, versions give the order."""
        if first.csv == second.csv or first.csv == self.head.csv:
            return False
        if second.csv == self.head.csv and not self.lacks(first.csv):
            return True
        return sort_key(first.version) < sort_key(second.version)

    @property
    def suggested_namespace(self) -> str:
        plain_name = dig(self.description, "annotations", "operatorframework.io/suggested-namespace", default="")
        return str(dig(self._namespace_template, "metadata", "name") or plain_name)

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
class Offer:
    """One package in one catalog."""

    package: str
    catalog: Ref
    default_channel: str
    channels: Mapping[str, Channel]
    deprecation: str = ""

    @classmethod
    def of(cls, manifest: Object) -> Offer:
        status = manifest["status"]
        channels = {channel["name"]: Channel.of(channel) for channel in status.get("channels") or []}
        catalog = CATALOG.ref(status["catalogSource"], status["catalogSourceNamespace"])
        default = status.get("defaultChannel") or next(iter(channels), "")
        return cls(name_of(manifest), catalog, default, channels, dig(status, "deprecation", "message", default=""))

    def __str__(self) -> str:
        return f"{self.package} in catalog {self.catalog.namespace}/{self.catalog.name}"

    def channel(self, name: str) -> Channel:
        if (name or self.default_channel) not in self.channels:
            choices = [n + " (the default)" * (n == self.default_channel) for n in sorted(self.channels)]
            raise BringupError(
                Reason.CHANNEL_NOT_FOUND,
                f'Package {self} has no channel "{name}". Its {is_or_are("channel", choices, 40)}. '
                "Set `channel` to one of them or leave it out.",
            )
        return self.channels[name or self.default_channel]

    def holders(self, version: str, csv: str) -> list[str]:
        return [name for name, channel in sorted(self.channels.items()) if channel.find(version, csv)]

    def release(self, channel: Channel, version: str, csv: str) -> Release:
        if found := channel.find(version, csv):
            return found
        if not channel.releases:
            # This OLM lists only the head, so go by how the head is named.
            return named_like(channel.head, version, csv)
        if holders := self.holders(version, csv):
            advice = f"It is in {listing(holders)}: set `channel` to match."
        else:
            choices = listing((release.csv if csv else release.version for release in channel.releases[::-1]), 20)
            option = "starting_csv" if csv else "version"
            advice = f"No other channel has it either. This one has {choices}. Correct `{option}`."
        wanted = f"CSV {csv}" if csv else f"version {plain(version)}"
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
                "versions": [release.version for release in channel.releases or [channel.head]],
                "install_modes": sorted(install_modes(channel.description)),
            }
            for _name, channel in sorted(self.channels.items())
        ]
        source = {"source": self.catalog.name, "source_namespace": self.catalog.namespace}
        return {"name": self.package, **source, "default_channel": self.default_channel, "channels": channels}


def named_like(known: Release, version: str, csv: str) -> Release:
    """The release with this version or CSV name, where no catalog lists it and another's name must show the pattern."""
    prefix = known.csv.removesuffix(known.version)
    if version:
        return Release(csv or prefix + plain(version), plain(version))
    in_name = SEMVER.search(csv)
    return Release(csv, plain(in_name[0]) if in_name else csv.removeprefix(prefix))


def install_modes(csv_spec: Object) -> frozenset[str]:
    return frozenset(mode["type"] for mode in csv_spec.get("installModes") or [] if mode.get("supported"))


def only_offer(offers: Sequence[Offer]) -> Offer:
    preferred = [offer for offer in offers if offer.catalog.name == PREFERRED_CATALOG] or offers
    if len(preferred) > 1:
        catalogs = listing(sorted(f"{offer.catalog.namespace}/{offer.catalog.name}" for offer in offers))
        raise BringupError(
            Reason.AMBIGUOUS_PACKAGE,
            f"Package {offers[0].package} is offered by the catalogs {catalogs}. Choose one with `source` "
            "(and `source_namespace`).",
        )
    return preferred[0]
