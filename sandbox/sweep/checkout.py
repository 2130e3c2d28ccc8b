"""The packages of a checkout with operators/<package>/<version>/, and the bundles that the sweep takes from each."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from plugins.module_utils._base.errors import BringupError
from plugins.module_utils._base.objects import dig
from plugins.module_utils._base.versions import sort_key
from plugins.module_utils._manifests.loader import load_documents
from plugins.module_utils._olm.catalogs.ranges import in_range

from .. import bundles
from ..api import Object
from ..bundles import Bundle
from ..errors import SandboxError

CHANNEL = "sweep"
CRD = "CustomResourceDefinition"
MONITORING_CRDS = ("servicemonitors.monitoring.coreos.com", "prometheusrules.monitoring.coreos.com")


class UnfitError(Exception):
    """The package cannot be tried on the sandbox. The text says why."""


@dataclass(frozen=True)
class Selection:
    """A package's two newest bundles, and a bundle of each package that they depend on."""

    old: Bundle
    new: Bundle
    dependencies: Sequence[Bundle]

    @property
    def bundles(self) -> list[Bundle]:
        return [self.old, self.new, *self.dependencies]

    @property
    def folder_name(self) -> str:
        return self.new.folder.parent.name

    @property
    def crds(self) -> set[str]:
        return {obj["metadata"]["name"] for each in self.bundles for obj in each.objects if obj.get("kind") == CRD}

    def write(self, root: Path) -> None:
        """Write the bundles as one channel. No container runs to serve a webhook, so none is needed."""
        for bundle in self.bundles:
            csv = json.loads(json.dumps(bundle.csv))
            csv["spec"]["replaces"] = self.old.name if bundle is self.new else ""
            csv["spec"]["webhookdefinitions"] = [
                {**webhook, "failurePolicy": "Ignore"}
                for webhook in csv["spec"].get("webhookdefinitions") or []
                if webhook["type"] != "ConversionWebhook"
            ]
            annotations = {f"{bundles.PREFIX}package.v1": bundle.package, f"{bundles.PREFIX}channels.v1": CHANNEL}
            metadata = {
                "annotations": annotations,
                "dependencies": bundle.dependencies,
                "properties": bundle.properties,
            }
            objects = [csv if obj is bundle.csv else _without_conversion(obj) for obj in bundle.objects]
            files = {f"manifests/{number:03}.json": obj for number, obj in enumerate(objects)}
            for name, content in {**files, "metadata/annotations.yaml": metadata}.items():
                path = root / bundle.package / bundle.folder.name / name
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(json.dumps(content))


class Checkout:
    def __init__(self, path: Path) -> None:
        self._root = path / "operators"
        self.packages = sorted({manifests.parents[1].name for manifests in self._root.glob("*/*/manifests")})
        if not self.packages:
            raise SandboxError(f"{path} holds no bundles in operators/<package>/<version>/manifests.")

    def select(self, package: str) -> Selection:
        folders = self._folders(package)
        if len(folders) < 2:
            raise UnfitError("It has only one version.")
        new, old = _read(folders[0]), _read(folders[1])
        if old.package != new.package or sort_key(version_of(old)) >= sort_key(version_of(new)):
            raise UnfitError("Its two newest folders hold no upgrade of one package.")
        chosen = [new, old]
        for bundle in chosen:  # It grows as dependencies are found.
            for folder in self._dependencies(bundle):
                if folder.parent not in (each.folder.parent for each in chosen):
                    chosen.append(_read(folder))
        for bundle in chosen:
            _refuse_unfit(bundle)
        if not examples_of(old):
            raise UnfitError(f"{old.name} has no example of a custom resource, or only incomplete ones.")
        return Selection(old, new, chosen[2:])

    def monitoring_crds(self) -> list[Object]:
        """OpenShift has these, and so many bundles hold such objects without asking for the API."""
        folders = self._folders("prometheus")
        if not folders:
            raise SandboxError(f"{self._root} lacks the package prometheus, whose CRDs the sweep installs first.")
        crds = [obj for obj in bundles.read(folders[0]).objects if obj["metadata"]["name"] in MONITORING_CRDS]
        return [{**crd, "metadata": {"name": crd["metadata"]["name"]}, "status": {}} for crd in crds]

    def _folders(self, package: str) -> list[Path]:
        """The newest first."""
        folders = [manifests.parent for manifests in (self._root / package).glob("*/manifests")]
        return sorted(folders, key=lambda folder: sort_key(folder.name.removeprefix("v")), reverse=True)

    def _dependencies(self, bundle: Bundle) -> Iterator[Path]:
        """Those that the checkout has. OLM reports the others."""
        own = _apis(bundle.csv, "owned")
        apis = _apis(bundle.csv, "required")
        for dependency in bundle.dependencies:
            value = dependency["value"]
            if dependency["type"] == "olm.package":
                folders = self._folders(value["packageName"])
                yield from [folder for folder in folders if in_range(folder.name, str(value["version"]))][:1]
            elif dependency["type"] == "olm.gvk":
                apis.add((value["group"], value["kind"]))
        yield from (self._providers[api] for api in sorted(apis - own) if api in self._providers)

    @cached_property
    def _providers(self) -> dict[tuple[str, str], Path]:
        providers: dict[tuple[str, str], Path] = {}
        for folder in (self._folders(package)[0] for package in self.packages):
            for path in folder.glob("manifests/*clusterserviceversion*"):
                for api in _apis(load_documents(path.read_bytes(), str(path))[0].value, "owned"):
                    providers.setdefault(api, folder)
        return providers


def version_of(bundle: Bundle) -> str:
    return str(bundle.csv["spec"]["version"])


def examples_of(bundle: Bundle) -> list[tuple[Object, Object]]:
    """Each of the CSV's complete examples whose CRD the bundle holds, with that CRD's spec."""
    try:
        examples = json.loads(dig(bundle.csv, "metadata", "annotations", "alm-examples") or "[]")
    except ValueError:
        return []
    crds = [obj["spec"] for obj in bundle.objects if obj.get("kind") == CRD]
    return [
        (example, crd)
        for example in (examples if isinstance(examples, list) else [])
        for crd in crds
        if dig(example, "apiVersion", default="").startswith(f"{crd['group']}/")
        and example.get("kind") == crd["names"]["kind"]
        and not _is_placeholder(example, crd)
    ]


def _is_placeholder(example: Object, crd: Object) -> bool:
    """Whether its spec lacks required fields. The API server would say so too, but only after a whole install."""
    versions = [each for each in crd.get("versions") or [] if example["apiVersion"].endswith(f"/{each['name']}")]
    spec = dig(versions, 0, "schema", "openAPIV3Schema", "properties", "spec", default={})
    required = [name for name in spec.get("required") or [] if dig(spec, "properties", name, "default") is None]
    return example.get("spec") is not None and any(dig(example, "spec", name) is None for name in required)


def _without_conversion(obj: Object) -> Object:
    if obj.get("kind") != CRD:
        return obj
    return {**obj, "spec": {key: value for key, value in obj["spec"].items() if key != "conversion"}}


def _read(folder: Path) -> Bundle:
    try:
        return bundles.read(folder)
    except (SandboxError, BringupError) as error:
        raise UnfitError(f"The sandbox cannot read it. {error}") from None


def _apis(csv: Object, role: str) -> set[tuple[str, str]]:
    crds = dig(csv, "spec", "customresourcedefinitions", role, default=[])
    return {(crd["name"].partition(".")[2], crd["kind"]) for crd in crds}


def _refuse_unfit(bundle: Bundle) -> None:
    if dig(bundle.csv, "spec", "apiservicedefinitions", "owned"):
        raise UnfitError(f"{bundle.name} has an APIService. Nothing would serve it, which breaks discovery for all.")
    for obj in bundle.objects:
        conversion = dig(obj, "spec", "conversion", default={})
        has_url = dig(conversion, "webhook", "clientConfig", "url") or dig(conversion, "webhookClientConfig", "url")
        if has_url or (obj.get("kind") == "Service" and dig(obj, "spec", "type") == "ExternalName"):
            raise UnfitError(f"{bundle.name} names an address that the API server might dial.")
        if obj.get("kind") == CRD and dig(obj, "spec", "group") in ("operators.coreos.com", "olm.operatorframework.io"):
            raise UnfitError(f"{bundle.name} would replace a CRD of OLM itself.")
