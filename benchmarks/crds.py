"""crd_install beside kubernetes.core and kubectl, and how it grows with its input."""

from __future__ import annotations

import re
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from plugins.module_utils._manifests.sources import files_at
from sandbox.api import Api, Object
from sandbox.tools import program

from .figures import Target, at_least, at_most
from .rig import OURS, Command, Rig

RELEASES = (
    "cert-manager/v1.21.1",
    "cloudnative-pg",
    "gateway-api-standard/v1.2.1",
    "istio",
    "keda",
    "prometheus-operator/v0.93.0",
)
FIRST, AGAIN = "53 CRDs, first install", "53 CRDs, unchanged"
COPIES = 10
CHECKS = {2_000: "upgrade check, 2,000 objects", 20_000: "upgrade check, 20,000 objects"}
SETTLE_SECONDS = 3  # The API server goes on to build the OpenAPI documents of new CRDs.


def _text(rig: Rig) -> str:
    return "\n---\n".join(
        Path(file).read_text() for release in RELEASES for file in files_at(str(rig.corpus / "crds" / release))
    )


def install(rig: Rig) -> Iterator[Target]:
    folders = [rig.corpus / "crds" / release for release in RELEASES]
    # kubernetes.core gets one file, so that one task does it all. It cannot read a bare `=`.
    joined = rig.folder / "crds.yaml"
    joined.write_text(re.sub(r"(?m)^(\s*- )=$", r'\1"="', _text(rig)))
    applying = {"src": joined, "apply": True, "server_side_apply": {"field_manager": "bench"}}
    waiting = {"wait": True, "wait_sleep": 1, "wait_condition": {"type": "Established"}}
    kubectl = program("kubectl")
    contenders: dict[str, list[Command]] = {
        OURS: [rig.ours("crd_install", src=folders)],
        "kubernetes.core": [rig.playbook({"kubernetes.core.k8s": {**applying, **waiting}, "no_log": True}, peer=True)],
        "kubectl": [
            [kubectl, "apply", "--server-side", "-f", joined],
            [kubectl, "wait", "--for=condition=Established", "crds", "--all"],
        ],
    }
    for number in range(rig.rounds):
        for name, commands in contenders.items():
            if name != "kubernetes.core" or number < rig.slow_rounds:
                home = rig.fresh(olm=False)
                rig.measure(FIRST, name, home, *commands)
                if number < rig.slow_rounds:
                    time.sleep(SETTLE_SECONDS)
                    if name == OURS:
                        rig.beside_ping(AGAIN, home, *commands)
                    else:
                        rig.measure(AGAIN, name, home, *commands)
    yield at_least(FIRST, "kubernetes.core / ours", rig.figure(FIRST, "kubernetes.core") / rig.figure(FIRST), 3)
    yield at_least(FIRST, "kubectl / ours", rig.figure(FIRST, "kubectl") / rig.figure(FIRST), 1.3)
    yield at_least(AGAIN, "kubernetes.core / ours", rig.figure(AGAIN, "kubernetes.core") / rig.figure(AGAIN), 8)
    yield rig.in_pings(AGAIN, 1.4)
    yield at_most(AGAIN, "writes", rig.figure(AGAIN, of="writes"), 0)


def tenfold(rig: Rig) -> Iterator[Target]:
    """One copy of the set and ten take turns. Each copy is in API groups of its own."""
    text = _text(rig)
    files = [rig.folder / f"copy-{number}.yaml" for number in range(rig.scaled(COPIES))]
    for number, file in enumerate(files):
        file.write_text(re.sub(r"(?m)^(  group: |  name: [a-z0-9]+\.)", rf"\1c{number}.", text))
    work = f"{53 * len(files)} CRDs, first install"
    for _round in range(rig.rounds):
        home = rig.fresh(olm=False)
        rig.measure(work, OURS, home, rig.ours("crd_install", src=files, wait_timeout=1800))
    yield at_most(work, "MiB", rig.figure(work, of="mebibytes"), 400)


def upgrade_check(rig: Rig) -> Iterator[Target]:
    def widgets(*names: str) -> list[Object]:
        spec = {"type": "object", "properties": {name: {"type": "string"} for name in names}}
        return [
            {
                "group": "bench.example.com",
                "kind": "Widget",
                "versions": ["v1"],
                "schema": {"properties": {"spec": spec}},
            }
        ]

    home = rig.fresh(olm=False)
    rig.run(home, rig.ours("crd_install", crds=widgets("text", "unused")))
    api, created = Api(home), 0

    def create(number: int) -> None:
        widget = {"apiVersion": "bench.example.com/v1", "kind": "Widget", "metadata": {"name": f"w{number}"}}
        api.send(
            "POST",
            "/apis/bench.example.com/v1/namespaces/default/widgets",
            {**widget, "spec": {"text": "x" * 2000}},
        )

    for count, work in CHECKS.items():
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(create, range(created, count)))
        created = count
        for _round in range(rig.rounds):
            rig.measure(work, OURS, home, [*rig.ours("crd_install", crds=widgets("text")), "--check"])
    small, large = CHECKS.values()
    yield at_most(large, "time / that of 2,000", rig.figure(large) / rig.figure(small), 10)
    yield at_most(large, "MiB", rig.figure(large, of="mebibytes"), 200)
