"""What is known of the bundles on a route. A catalog, a CSV and the package server each tell a different part."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ..._base.errors import BringupError
from ..._base.kinds import CRD, CSV
from ..._base.objects import Object, annotations_of, dig, name_of
from ..catalogs.csv import bundle_of, crds_in_spec
from ..catalogs.file_catalog import CatalogBundle, PackageGraph
from ..catalogs.packages import Bundle, CatalogPackage
from ..resolver.graphs import UpgradeGraph
from ..resolver.routes import Route
from .served import ServedCatalog

MAX_OPENSHIFT, REQUIRED_PACKAGE, REQUIRED_API = "olm.maxOpenShiftVersion", "olm.package.required", "olm.gvk.required"
CONSTRAINT = "olm.constraint"
FOR_DEPENDENCIES = ("olm.package", "olm.gvk", "olm.label", "olm.label.required")


@dataclass(frozen=True)
class Contents:
    """None stands for what is unknown."""

    bundle: Bundle
    description: Object | None = None  # The CSV's spec, or a part of it.
    listed_properties: Sequence[Object] | None = None
    manifests: Sequence[Object] | None = None
    image: str = ""  # The bundle's, as its catalog names it.
    is_from_image: bool = False  # The catalog does not have these manifests, so a run on OLM v1 goes without them.
    unread: str = ""  # Why the image could not be read.

    @classmethod
    def in_catalog(cls, entry: CatalogBundle) -> Contents:
        kinds = (MAX_OPENSHIFT, REQUIRED_PACKAGE, REQUIRED_API, CONSTRAINT, *FOR_DEPENDENCIES)
        description = entry.description()
        authors = cls.properties_in(description.get("annotations") or {})
        properties = [
            {"type": kind, "value": _as_written(value, authors)} for kind in kinds for value in entry.properties(kind)
        ]
        return cls(entry.bundle, description or None, properties, entry.manifests(), entry.image)

    @classmethod
    def of_csv(cls, csv: Object, manifests: Sequence[Object] | None = None) -> Contents:
        return cls(bundle_of(csv), csv["spec"], cls.properties_in(annotations_of(csv)), manifests)

    @staticmethod
    def properties_in(annotations: Object) -> list[Object]:
        """OLM puts all of a bundle's properties on its CSV. Before that, a CSV has only those of its author."""
        projected = dig(_parsed(annotations.get("operatorframework.io/properties")), "properties")
        listed = projected or _parsed(annotations.get("olm.properties"))
        return [each for each in listed if isinstance(each, dict)] if isinstance(listed, list) else []

    def with_image(self, manifests: Sequence[Object]) -> Contents:
        """With the manifests of its image, unless those are another bundle's, as after a tag has moved."""
        read = replace(self, manifests=manifests, is_from_image=True)
        csv = read.csv
        if csv is None or name_of(csv) != self.bundle.csv or not isinstance(csv.get("spec"), dict):
            return replace(self, unread=f"{self.image} does not hold the CSV {self.bundle.csv}.")
        return replace(read, description={**csv["spec"], "annotations": annotations_of(csv)})

    def properties(self, kind: str) -> list[Any]:
        return [each.get("value") for each in self.listed_properties or () if each.get("type") == kind]

    @property
    def version(self) -> str:
        return self.bundle.version or self.bundle.csv

    @property
    def required_packages(self) -> list[tuple[str, str]]:
        """Each with its range of versions."""
        needs = self.properties(REQUIRED_PACKAGE)
        return [(need.get("packageName", ""), need.get("versionRange", "")) for need in needs]

    @property
    def required_apis(self) -> list[tuple[str, str]]:
        """The group and name of each kind."""
        return [(need.get("group", ""), need.get("kind", "")) for need in self.properties(REQUIRED_API)]

    @property
    def crds(self) -> list[Object]:
        return [obj for obj in self.manifests or () if obj.get("kind") == CRD.kind]

    @property
    def crd_names(self) -> set[str]:
        return {*crds_in_spec(self.description, "owned"), *map(name_of, self.crds)}

    @property
    def csv(self) -> Object | None:
        return next((obj for obj in self.manifests or () if obj.get("kind") == CSV.kind), None)

    @property
    def deployments(self) -> dict[str, Object] | None:
        """The spec of each of the CSV's Deployments, by its name."""
        listed = dig(self.description, "install", "spec", "deployments")
        return {each["name"]: _without_empty(each.get("spec") or {}) for each in listed} if listed else None

    def rules(self, section: str) -> list[Object] | None:
        """The RBAC rules in the CSV's `permissions` or `clusterPermissions`."""
        install = dig(self.description, "install", "spec")
        if install is None:
            return None
        return [rule for account in install.get(section) or [] for rule in account.get("rules") or []]


@dataclass(frozen=True)
class RouteContents:
    """A route with what its bundles hold, and with what a plan judges them against."""

    route: Route
    olm: type[UpgradeGraph]
    running: Contents | None
    hops: Sequence[Contents] = ()
    doubts: Sequence[str] = ()  # Why OLM may take other hops.
    offered: CatalogPackage | None = None
    channels: Sequence[str] = ()  # Those that the operator follows.
    names_channel: bool = True  # If its Subscription or ClusterExtension does not, OLM takes upgrades from any.
    has_subscription: bool = True  # Or a ClusterExtension, now or after the run. A CSV alone is never upgraded.
    graph: PackageGraph | None = None
    source: str = ""  # On OLM v0, where the graph is from: an entry of `catalog_src`, or an image in that form.
    catalog: ServedCatalog | None = None  # The one that the operator comes from, wherever the graph is from.
    is_guarded: bool = True  # Whether each hop waits for us, so that we can refuse it.
    deletes_dropped_crds: bool = False
    neighbours: Collection[str] = ()  # The packages that are installed beside it.
    served_apis: Collection[tuple[str, str]] = ()  # The group and name of each kind that those own.
    live_crds: Collection[str] = ()  # The CRDs that it has on the cluster, where those decide what a run deletes.

    @property
    def package(self) -> str:
        return self.route.wanted.package

    @property
    def action(self) -> str:
        return self.route.action

    @property
    def refusal(self) -> BringupError | None:
        return self.route.refusal

    @property
    def final(self) -> Contents | None:
        return self.hops[-1] if self.hops else self.running


def _without_empty(value: Any) -> Any:
    """OLM stores a CSV with `resources: {}` and the like, which its bundle does not have."""
    if isinstance(value, list):
        return list(map(_without_empty, value))
    if not isinstance(value, dict):
        return value
    children = {key: _without_empty(child) for key, child in value.items()}
    return {key: child for key, child in children.items() if child not in (None, {})}


def _as_written(value: Any, authors: Sequence[Object]) -> Any:
    """A catalog's reader turns an unquoted 4.20 into 4.2. The CSV's annotation has it as its author wrote it."""
    if not isinstance(value, float):
        return value
    written = (str(each.get("value")) for each in authors if each.get("type") == MAX_OPENSHIFT)
    return next((text for text in written if text.rstrip("0") == str(value)), value)


def _parsed(text: str | None) -> Any:
    """A number stays text, since OpenShift 4.20 is not 4.2."""
    with contextlib.suppress(ValueError):
        return json.loads(text or "", parse_float=str)
    return None
