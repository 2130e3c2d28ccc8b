"""One package's way through install, rerun, upgrade and removal, with a namespace and a catalog of its own."""

from __future__ import annotations

import contextlib
import hashlib
import os
import shutil
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from plugins.module_utils._ansible.execute import execute
from plugins.modules import olm_catalog, olm_operator

from .. import catalogs
from ..api import Api, Object
from ..bundles import Bundle
from ..errors import SandboxError, until
from ..home import Home
from ..lifecycle_manager import CRDS
from .checkout import Selection, UnfitError, version_of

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
                address, _offered = catalogs.serve(self._home, self._name, Path(folder))
            except SandboxError as error:
                raise UnfitError(f"The catalog server refuses it: {str(error).splitlines()[-1]}") from None
        self._api.apply(
            "/api/v1/namespaces", {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self._name}}
        )
        result = self._execute(olm_catalog.TASK, name=self._name, address=address)
        if result.get("failed"):
            raise UnfitError(f"Its catalog did not come up. {result['msg']}")

    def _install_and_upgrade(self) -> None:
        old, new = self._selection.old, self._selection.new
        self._step("install", version=version_of(old))
        self._expect_running("install", old)
        if self._step("rerun", version=version_of(old))["changed"]:
            raise self._stop("rerun", "fault", "", "The second run changed something.")
        self._step("upgrade", version=version_of(new))
        self._expect_running("upgrade", new)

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
        self._home.stop(f"catalog-server-{self._name}")
        shutil.rmtree(self._home.path / "catalogs" / self._name, ignore_errors=True)
        with contextlib.suppress(SandboxError):
            until("the package's CRDs to go", lambda: not self._live_crds())
