"""One package's way through install, rerun, upgrade and removal, with a namespace and a catalog of its own."""

from __future__ import annotations

import contextlib
import hashlib
import os
import tempfile
import urllib.error
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from plugins.module_utils._ansible.execute import execute
from plugins.module_utils._base.objects import dig
from plugins.modules import olm_catalog, olm_operator

from .. import catalogs
from ..api import Api, Object
from ..bundles import Bundle
from ..errors import SandboxError, until
from ..home import Home
from ..lifecycle_manager import CRDS
from .checkout import Selection, UnfitError, examples_of, version_of

TIMEOUT = 400
NO_REFUSALS = ("Timeout", "InternalError")


@dataclass
class Record:
    package: str
    outcome: str = "passed"  # Or: refused (for a person to judge the message), fault, unfit.
    step: str = ""
    reason: str = ""
    message: str = ""
    versions: list[str] = field(default_factory=list)
    resource: str = ""  # The kind of the live custom resource.
    steps: dict[str, Object] = field(default_factory=dict)


class StopError(Exception):
    """The trial goes on to the removal."""


class Trial:
    def __init__(self, home: Home, selection: Selection) -> None:
        self._home, self._api, self._selection = home, Api(home), selection
        self._package = selection.new.package
        self._name = f"sweep-{hashlib.sha256(self._package.encode()).hexdigest()[:8]}"
        self._olm = f"/apis/operators.coreos.com/v1alpha1/namespaces/{self._name}"
        self._record = Record(selection.folder_name, versions=list(map(version_of, selection.bundles[:2])))

    def run(self) -> Record:
        if taken := self._live_crds():
            raise UnfitError(f"The cluster has its CRD {min(taken)} already.")
        try:
            self._offer()
            with contextlib.suppress(StopError):
                self._install_and_upgrade()
            with contextlib.suppress(StopError):
                self._remove()
        finally:
            self._clean_up()
        return self._record

    def _offer(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            self._selection.write(Path(folder))
            try:
                image, _packages = catalogs.push(self._home, self._name, Path(folder))
            except SandboxError as error:
                raise UnfitError(f"It cannot be published. {error}") from None
        self._api.apply(
            "/api/v1/namespaces", {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self._name}}
        )
        result = self._execute(olm_catalog.TASK, name=self._name, image=image)
        if result.get("failed"):
            raise UnfitError(f"Its catalog did not come up. {result['msg']}")

    def _install_and_upgrade(self) -> None:
        old, new = self._selection.old, self._selection.new
        self._step("install", version=version_of(old))
        self._expect_running("install", old)
        crd_name, resource = self._create_resource()
        if self._step("rerun", version=version_of(old))["changed"]:
            raise self._stop("rerun", "fault", "", "The second run changed something.")
        try:
            self._step("upgrade", version=version_of(new))
            self._expect_running("upgrade", new)
        finally:
            self._expect_kept(crd_name, resource)

    def _create_resource(self) -> tuple[str, Object]:
        """The first of the installed version's examples that the API server takes, and the name of its CRD."""
        rejections = []
        for example, crd in examples_of(self._selection.old):
            scope = f"/namespaces/{self._name}" if crd["scope"] == "Namespaced" else ""
            collection = f"/apis/{example['apiVersion']}{scope}/{crd['names']['plural']}"
            metadata = {"name": dig(example, "metadata", "name") or "example"}
            try:
                resource = self._api.send("POST", collection, {**example, "metadata": metadata})
            except urllib.error.HTTPError as error:
                rejections.append(error.read().decode()[:500])
            else:
                self._record.resource = example["kind"]
                return f"{crd['names']['plural']}.{crd['group']}", resource
        raise UnfitError(f"The API server takes none of its examples: {rejections[0]}")

    def _expect_kept(self, crd_name: str, resource: Object) -> None:
        """Whether the upgrade was refused or not. It is read in its own API version, while that is served."""
        group, own = resource["apiVersion"].split("/")
        try:
            crd = self._api.get(f"{CRDS}/{crd_name}")["spec"]
            served = [version["name"] for version in crd["versions"] if version["served"]]
            live = self._api.get(f"/apis/{group}/{own if own in served else served[0]}/{crd['names']['plural']}")
        except urllib.error.HTTPError as error:
            raise self._stop("upgrade", "fault", "", f"The custom resource cannot be read: {error}") from None
        wanted = {"metadata": {"uid": resource["metadata"]["uid"]}, "spec": resource.get("spec")}
        if not any(_holds(each, wanted) for each in live["items"]):
            raise self._stop("upgrade", "fault", "", f"The custom resource was {wanted}, and is {live['items']}.")

    def _remove(self) -> None:
        self._step("removal", state="absent", purge=True)
        left = {self._selection.old.name, self._selection.new.name} & set(self._phases())
        if self._record.outcome == "passed" and not self._selection.dependencies:
            owned = self._selection.new.csv["spec"].get("customresourcedefinitions", {}).get("owned") or []
            left |= self._live_crds() & {crd["name"] for crd in owned}
        if left:
            raise self._stop("removal", "fault", "", f"It left {', '.join(sorted(left))}.")

    def _step(self, step: str, **options: object) -> Object:
        result = self._execute(olm_operator.TASK, name=self._package, source=self._name, **options)
        self._record.steps[step] = {key: result.get(key) for key in ("elapsed", "timeline", "warnings")}
        if result.get("failed"):
            is_refusal = step in ("install", "upgrade") and result["reason"] not in NO_REFUSALS
            raise self._stop(step, "refused" if is_refusal else "fault", result["reason"], result["msg"])
        return result

    def _execute(self, task: Any, **options: object) -> Object:
        params = {"namespace": self._name, "kubeconfig": str(self._home.kubeconfig), "wait_timeout": TIMEOUT, **options}
        return execute(task, params, {"PATH": os.environ["PATH"]}, lambda _line: None)

    def _expect_running(self, step: str, bundle: Bundle) -> None:
        """Ask the cluster, and do not take the module's word for it."""

        def is_done() -> bool:
            plans = self._api.get(f"{self._olm}/installplans")["items"]
            phases = {plan["status"]["phase"] for plan in plans if plan["spec"]["approved"]}
            return phases == {"Complete"} and self._phases().get(bundle.name) == "Succeeded"

        try:
            until(f"{bundle.name} to run, and its plans to be Complete", is_done)
        except SandboxError as error:
            raise self._stop(step, "fault", "", f"The task succeeded, but: {error}") from None

    def _stop(self, step: str, outcome: str, reason: str, message: str) -> StopError:
        record = self._record
        record.outcome, record.step, record.reason, record.message = outcome, step, reason, message
        return StopError()

    def _phases(self) -> dict[str, str]:
        csvs = self._api.get(f"{self._olm}/clusterserviceversions?labelSelector=!olm.copiedFrom")["items"]
        return {csv["metadata"]["name"]: csv.get("status", {}).get("phase", "") for csv in csvs}

    def _live_crds(self) -> set[str]:
        accept = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
        live = self._api.send("GET", CRDS, accept=accept)["items"]
        return {crd["metadata"]["name"] for crd in live} & self._selection.crds

    def _clean_up(self) -> None:
        """Dependencies, and what a failed step has left, must not meet the next package."""
        paths = [f"{self._olm}/{plural}" for plural in ("subscriptions", "clusterserviceversions", "catalogsources")]
        paths += [f"/api/v1/namespaces/{self._name}", *(f"{CRDS}/{name}" for name in self._live_crds())]
        for path in paths:
            with contextlib.suppress(OSError):
                self._api.send("DELETE", path)
        with contextlib.suppress(SandboxError):
            until("the package's CRDs to go", lambda: not self._live_crds())


def _holds(live: object, wanted: object) -> bool:
    """Whether all that is wanted is there. A new schema may add defaults."""
    if isinstance(live, dict) and isinstance(wanted, dict):
        return all(_holds(live.get(key), value) for key, value in wanted.items())
    if isinstance(live, list) and isinstance(wanted, list):
        return len(live) == len(wanted) and all(map(_holds, live, wanted))
    return wanted is None or live == wanted
