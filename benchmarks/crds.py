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
COPIES = 10
SETTLE_SECONDS = 3  # The API server goes on to build the OpenAPI documents of new CRDs.


def _folders(rig: Rig) -> list[Path]:
    return [rig.corpus / "crds" / release for release in RELEASES[: rig.scaled(len(RELEASES))]]


def _text(rig: Rig) -> tuple[str, int]:
    """All in one, and the number of CRDs."""
    text = "\n---\n".join(Path(file).read_text() for folder in _folders(rig) for file in files_at(str(folder)))
    return text, len(re.findall(r"(?m)^kind: CustomResourceDefinition", text))


def install(rig: Rig) -> Iterator[Target]:
    text, count = _text(rig)
    first, again = f"{count} CRDs, first install", f"{count} CRDs, unchanged"
    # kubernetes.core gets one file, so that one task does it all. It cannot read a bare `=`.
    joined = rig.folder / "crds.yaml"
    joined.write_text(re.sub(r"(?m)^(\s*- )=$", r'\1"="', text))
    applying = {"src": joined, "apply": True, "server_side_apply": {"field_manager": "bench"}}
    waiting = {"wait": True, "wait_sleep": 1, "wait_condition": {"type": "Established"}}
    kubectl = program("kubectl")
    contenders: dict[str, list[Command]] = {
        OURS: [rig.ours("crd_install", src=_folders(rig))],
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
                rig.measure(first, name, home, *commands)
                if number < rig.slow_rounds:
                    time.sleep(SETTLE_SECONDS)
                    if name == OURS:
                        rig.beside_ping(again, home, *commands)
                    else:
                        rig.measure(again, name, home, *commands)
    yield at_least(first, "kubernetes.core / ours", rig.figure(first, "kubernetes.core") / rig.figure(first), 3)
    yield at_least(first, "kubectl / ours", rig.figure(first, "kubectl") / rig.figure(first), 1.3)
    yield at_least(again, "kubernetes.core / ours", rig.figure(again, "kubernetes.core") / rig.figure(again), 8)
    yield rig.in_pings(again, 1.4)
    yield at_most(again, "writes", rig.figure(again, of="writes"), 0)


def tenfold(rig: Rig) -> Iterator[Target]:
    """Ten copies of the set, each in API groups of its own."""
    text, count = _text(rig)
    files = [rig.folder / f"copy-{number}.yaml" for number in range(rig.scaled(COPIES))]
    for number, file in enumerate(files):
        file.write_text(re.sub(r"(?m)^(  group: |  name: [a-z0-9]+\.)", rf"\1c{number}.", text))
    work = f"{count * len(files)} CRDs, first install"
    for _round in range(rig.rounds):
        home = rig.fresh(olm=False)
        rig.measure(work, OURS, home, rig.ours("crd_install", src=files, wait_timeout=1800))
    yield at_most(work, "MiB", rig.figure(work, of="mebibytes"), 400)


def upgrade_check(rig: Rig) -> Iterator[Target]:
    works = {count: f"upgrade check, {count:,} objects" for count in (rig.scaled(2000), 10 * rig.scaled(2000))}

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

    for count, work in works.items():
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(create, range(created, count)))
        created = count
        for _round in range(rig.rounds):
            rig.measure(work, OURS, home, [*rig.ours("crd_install", crds=widgets("text")), "--check"])
    small, large = works.values()
    yield at_most(large, f"time / that of {min(works):,}", rig.figure(large) / rig.figure(small), 10)
    yield at_most(large, "MiB", rig.figure(large, of="mebibytes"), 200)
