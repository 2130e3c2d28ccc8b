"""Runs Helm as our own identity. Whatever may be secret reaches it in a private folder, and never as an argument."""

from __future__ import annotations

import json
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ..._base.errors import BringupError, Reason
from ..._base.redaction import Secrets
from ..._core.context import Context
from ..._kube.deadline import Deadline
from ..._kube.process import private_folder
from ..chart.files import Chart
from ..chart.values import as_values_file, texts_in
from ..options import HelmOptions
from . import executable

LEAST_SECONDS = 60  # With a `wait_timeout` of 0 or 1, which means "do not wait", Helm must still do its work.
# These would make Helm act as someone else or somewhere else, or print the values.
IGNORED_VARIABLES = ("HELM_KUBE", "HELM_DRIVER", "HELM_NAMESPACE", "HELM_DEBUG")
# Helm would download and parse the cluster's OpenAPI documents, which is most of its processor time. All that it learns
# from them is that the server validates fields itself, as every supported Kubernetes does.
NO_OPENAPI = "--disable-openapi-validation"


class Reply(NamedTuple):
    is_ok: bool
    stdout: str
    stderr: str  # Without secrets.


@dataclass(frozen=True)
class Helm:
    ctx: Context
    options: HelmOptions
    folder: Path
    env: Mapping[str, str]

    def write(self, name: str, data: bytes) -> str:
        path = self.folder / name
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
        except OSError as error:
            message = f"Cannot write {path} for Helm: {error.strerror}. Make room there, and run the task again."
            raise BringupError(Reason.WRITE_FAILED, message) from None
        return str(path)

    def write_chart(self, chart: Chart) -> str:
        if chart.archive:
            return self.write("chart.tgz", chart.archive)
        for name, data in chart.files.items():
            self.write(f"chart/{name}", data)
        return str(self.folder / "chart")

    def release_arguments(self, chart: Chart) -> list[str]:
        """The release's name, its chart and its values."""
        values = self.write("values.json", as_values_file(self.options.values))
        return [self.options.name, self.write_chart(chart), "--values", values]

    def run(self, *arguments: str, env: Mapping[str, str] | None = None, deadline: Deadline | None = None) -> Reply:
        deadline = deadline or self.ctx.deadline
        until = deadline.cutoff() if deadline.seconds > 1 else time.monotonic() + LEAST_SECONDS
        output = executable.run(self.options.binary_path, arguments, {**self.env, **(env or {})}, deadline, until)
        if output.status is None:
            message = (
                f"{deadline.gave_up} `helm {arguments[0]}` had not ended for release {self.options.name}. "
                "Check the server that it talks to, or raise `wait_timeout`."
            )
            raise BringupError(Reason.TIMEOUT, message)
        stderr = self._scrubbed(output.stderr.decode(errors="replace")) if output.status else ""
        return Reply(output.status == 0, output.stdout.decode(errors="replace"), stderr)

    @property
    def major(self) -> int:
        self.require()
        return self.options.lookups.helm_major

    def require(self) -> None:
        """Raises unless this is a Helm that we can drive."""
        ctx, lookups, key = self.ctx, self.options.lookups, (Helm, self.options.binary_path)

        def ask() -> int:
            reply = self.run("version", "--short")
            return executable.major_in(reply.stdout, reply.stderr)

        if not lookups.helm_major:
            with ctx.cache.setdefault((key, "lock"), threading.Lock()):  # A stack's items ask at the same time.
                lookups.helm_major = ctx.cached(key, ask)

    def _scrubbed(self, text: str) -> str:
        """Helm's errors may quote any value, and we cannot tell which of them are secret."""
        values = Secrets()
        values.learn_fields({"name": self.options.name, "namespace": self.options.namespace})
        for value in texts_in(self.options.values):
            values.add(value)
        return values.scrub(self.ctx.secrets.scrub(text.replace(f"{self.folder}/", "")))


@contextmanager
def helm_for(ctx: Context, options: HelmOptions) -> Iterator[Helm]:
    kubeconfig, inherited = ctx.cluster.transport.export(ctx.deadline)
    with private_folder() as folder:
        env = {name: value for name, value in inherited.items() if not name.startswith(IGNORED_VARIABLES)}
        env.update(
            KUBECONFIG=str(folder / "kubeconfig"),
            KUBECACHEDIR=str(folder / "discovery"),
            HELM_DRIVER="secret",
            HELM_NAMESPACE=options.namespace,
        )
        helm = Helm(ctx, options, folder, env)
        Path(helm.write("kubeconfig", json.dumps(kubeconfig).encode())).chmod(0o600)
        yield helm
