"""Charts beside helmfile, a kubernetes.core.helm loop and a playbook that does nothing, and their removal."""

from __future__ import annotations

import json
import time
from collections.abc import Iterator
from pathlib import Path

import yaml

from sandbox import tools
from sandbox.api import Object

from .figures import Target, at_least, at_most
from .manifests import config_map, deployment, secret
from .rig import BIN, OURS, Command, Rig, new_name

HELMFILE = ("helmfile=1.5.2",)
SETTLE_SECONDS = 2  # helmfile does not wait for the pods, whose start would slow the next run.


def write_chart(folder: Path, number: int, size: int = 5) -> Path:
    """A small application of five objects, and further ConfigMaps and Secrets up to `size`."""
    name = f"app-{number}"
    service = {"selector": {"app": name}, "ports": [{"port": 80}]}
    objects = [
        secret(number),
        deployment(number),
        {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name}},
        {"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": service},
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"tier": "{{ .Values.tier }}"}},
    ]
    objects += [(config_map, secret)[more % 2](1000 + more) for more in range(size - len(objects))]
    (folder / name / "templates").mkdir(parents=True, exist_ok=True)
    (folder / name / "Chart.yaml").write_text(f"apiVersion: v2\nname: {name}\nversion: 1.0.0\n")
    (folder / name / "values.yaml").write_text("tier: test\n")
    for position, obj in enumerate(objects):
        (folder / name / "templates" / f"{position}.yaml").write_text(json.dumps(obj))
    return folder / name


def _releases(rig: Rig, count: int, namespace: str = "") -> list[Object]:
    """Without `namespace`, each is in a new one of its own."""
    folders = [write_chart(rig.folder / "charts", number) for number in range(count)]
    return [
        {"name": f.name, "namespace": namespace or new_name(f.name), "chart": str(f), "values": {"tier": "prod"}}
        for f in folders
    ]


def _helmfile(rig: Rig, releases: list[Object]) -> Command:
    file = rig.folder / "helmfile.yaml"
    file.write_text(yaml.safe_dump({"releases": [{**each, "values": [each["values"]]} for each in releases]}))
    return [tools.conda_install(HELMFILE) / "helmfile", "--helm-binary", BIN / "helm", "-f", file, "sync"]


def _kubernetes_core(rig: Rig, releases: list[Object]) -> Command:
    options = {
        "name": "{{ item.name }}",
        "namespace": "{{ item.namespace }}",
        "chart_ref": "{{ item.chart }}",
        "values": {"tier": "prod"},
        "binary_path": BIN / "helm3",  # It does not take Helm 4.
    }
    return rig.playbook({"kubernetes.core.helm": options, "loop": releases}, peer=True)


def _ours(rig: Rig, releases: list[Object]) -> Command:
    return rig.ours("operator_stack", items=[{"name": each["name"], "helm_release": each} for each in releases])


def charts(rig: Rig) -> Iterator[Target]:
    """The two peers share their releases, and ours has its own."""
    home, count = rig.shared(olm=False), rig.scaled(20)
    first, again = f"{count} charts, first install", f"{count} charts, unchanged"
    for make in (_ours, _helmfile):  # Fills their caches.
        rig.run(home, make(rig, _releases(rig, 1)))
    for _round in range(rig.rounds):
        ours, theirs = _ours(rig, _releases(rig, count)), _releases(rig, count)
        rig.measure(first, OURS, home, ours)
        rig.measure(first, "helmfile", home, _helmfile(rig, theirs))
        time.sleep(SETTLE_SECONDS)
    yield at_least(first, "helmfile / ours", rig.figure(first, "helmfile") / rig.figure(first), 1.2)
    rig.beside_ping(again, home, ours)
    for _round in range(rig.slow_rounds):
        rig.measure(again, "helmfile", home, _helmfile(rig, theirs))
        rig.measure(again, "kubernetes.core", home, _kubernetes_core(rig, theirs))
    yield rig.in_pings(again, 1.6)
    yield at_least(again, "kubernetes.core / ours", rig.figure(again, "kubernetes.core") / rig.figure(again), 15)
    yield at_least(again, "helmfile / ours", rig.figure(again, "helmfile") / rig.figure(again), 1.5)
    yield at_most(again, "writes", rig.figure(again, of="writes"), 0)


def removal(rig: Rig) -> Iterator[Target]:
    """On a sandbox with no other releases, which both sizes would have to read alike."""
    rig.close()
    home, counts = rig.shared(olm=False), (rig.scaled(3), 10 * rig.scaled(3))
    for where, together in (("a namespace each", False), ("one namespace", True)):
        works = {count: f"cluster_down of {count} releases in {where}" for count in counts}
        for _round in range(rig.rounds):
            for count, work in works.items():
                variables = {"bringup_charts": _releases(rig, count, new_name("all") if together else "")}
                rig.run(home, rig.with_variables("cluster_up", variables))
                rig.measure(work, OURS, home, rig.with_variables("cluster_down", variables))
        few, many = (rig.figure(work, of="requests") / count for count, work in works.items())
        yield at_most(works[counts[1]], f"requests for each / those with {counts[0]}", many / few, 1)
