"""A kubeconfig's `exec` credential plugin, run by the protocol of client.authentication.k8s.io."""

from __future__ import annotations

import base64
import datetime
import json
import math
import re
from collections.abc import Mapping
from typing import Any

from .._base.errors import BringupError, Reason
from .._base.objects import Object, dig
from .._base.redaction import Secrets
from .._base.text import sentence
from . import process, tls
from .deadline import Deadline

GROUP = "client.authentication.k8s.io"
# kubectl has dropped v1alpha1, but its output is the same, and old plugins still speak it.
API_VERSIONS = (f"{GROUP}/v1", f"{GROUP}/v1beta1", f"{GROUP}/v1alpha1")
CLUSTER_FIELDS = ("server", "tls-server-name", "insecure-skip-tls-verify", "proxy-url", "disable-compression")
STATUS_FIELDS = ("token", "clientCertificateData", "clientKeyData", "expirationTimestamp")
MAX_STDERR_LENGTH = 2000
DEFAULT_ADVICE = "Run it yourself to see why, and log in again if it asks."


class ExecPlugin:
    def __init__(self, config: Object, cluster: Object, env: Mapping[str, str], secrets: Secrets) -> None:
        self._env = env
        self._config, self._cluster, self._secrets = config, cluster, secrets

    def run(self, deadline: Deadline, until: float) -> dict[str, str]:
        """The `status` of the plugin's ExecCredential, with every field present."""
        self._check_config()
        command = [str(word) for word in (self._config["command"], *(self._config.get("args") or []))]
        try:
            output = process.run(command, self._environment(), deadline, until)
        except FileNotFoundError:
            hint = self._config.get("installHint") or "Install it where this module runs, or add its folder to PATH."
            raise self._failure("it was not found", str(hint).strip()) from None
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", None) or error
            raise self._failure(f"it cannot be started ({cause})", "Check the kubeconfig's `exec`.") from None
        if output.status != 0:
            cause = "it did not answer in time" if output.status is None else f"it exited with status {output.status}"
            said = self._secrets.scrub(output.stderr.decode(errors="replace")).strip()[-MAX_STDERR_LENGTH:]
            raise self._failure(f"{cause}, and said: {said}" if said else cause)
        return self._status(output.stdout)

    def expiry(self, status: dict[str, str]) -> float:
        """As a Unix time."""
        if not status["expirationTimestamp"]:
            return math.inf
        # Python 3.9 reads neither "Z" nor nanoseconds.
        text = re.sub(r"\.\d+", "", status["expirationTimestamp"]).upper().replace("Z", "+00:00")
        try:
            return datetime.datetime.fromisoformat(text).timestamp()
        except ValueError:
            raise self._failure("its expirationTimestamp is no RFC 3339 time") from None

    def _check_config(self) -> None:
        if not self._config.get("command"):
            raise BringupError(Reason.INVALID_KUBECONFIG, "The kubeconfig's `exec` has no `command`. Add it.")
        if self._config.get("apiVersion") not in API_VERSIONS:
            cause = f'the apiVersion "{self._config.get("apiVersion") or ""}" is not one that plugins speak'
            raise self._failure(cause, f"Set it to {API_VERSIONS[0]} in the kubeconfig.")
        if self._config.get("interactiveMode") == "Always":
            advice = "Log in beforehand and set it to IfAvailable, or use another credential."
            raise self._failure("`interactiveMode: Always` needs a terminal, and a module has none", advice)

    def _environment(self) -> dict[str, str]:
        spec: Object = {"interactive": False}
        if self._config.get("provideClusterInfo"):
            spec["cluster"] = self._cluster_info()
        request = {"apiVersion": self._config["apiVersion"], "kind": "ExecCredential", "spec": spec}
        given = {str(dig(v, "name")): str(dig(v, "value", default="")) for v in self._config.get("env") or []}
        return {**self._env, **given, "KUBERNETES_EXEC_INFO": json.dumps(request)}

    def _cluster_info(self) -> Object:
        info = {key: self._cluster[key] for key in CLUSTER_FIELDS if self._cluster.get(key)}
        if not info.get("insecure-skip-tls-verify") and (authority := tls.pem(self._cluster, "certificate-authority")):
            info["certificate-authority-data"] = base64.b64encode(authority).decode()
        for extension in self._cluster.get("extensions") or []:
            if dig(extension, "name") == f"{GROUP}/exec":
                info["config"] = extension.get("extension")
        return info

    def _status(self, stdout: bytes) -> dict[str, str]:
        """No message quotes the output, which may hold the credential."""
        try:
            answer: Any = json.loads(stdout)
        except ValueError:
            raise self._failure("its output is not JSON") from None
        if dig(answer, "kind") != "ExecCredential":
            raise self._failure("its output is no ExecCredential")
        if answer.get("apiVersion") != self._config["apiVersion"]:
            cause = f"it answered in {answer.get('apiVersion')}, and the kubeconfig says {self._config['apiVersion']}"
            raise self._failure(cause, "Update the plugin, or the kubeconfig's apiVersion.")
        status = {key: str(dig(answer, "status", key, default="")) for key in STATUS_FIELDS}
        if bool(status["clientCertificateData"]) != bool(status["clientKeyData"]):
            raise self._failure("it returned a certificate or a key, but not both")
        if not (status["token"] or status["clientCertificateData"]):
            raise self._failure("it returned neither a token nor a certificate")
        return status

    def _failure(self, cause: str, advice: str = DEFAULT_ADVICE) -> BringupError:
        message = f"The credential plugin `{self._config['command']}` failed: {sentence(cause)} {advice}"
        return BringupError(Reason.CREDENTIAL_PLUGIN_FAILED, message)
