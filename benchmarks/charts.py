"""A stack of unchanged charts beside a kubernetes.core.helm loop, helmfile and a playbook that does nothing."""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path

import yaml

from sandbox import tools

from .figures import Target, at_least, at_most
from .manifests import deployment, secret
from .rig import BIN, OURS, PING, Rig

HELMFILE = ("helmfile=1.5.2",)


def _write_chart(folder: Path, number: int) -> Path:
    name = f"app-{number}"
    service = {"selector": {"app": name}, "ports": [{"port": 80}]}
    objects = [
        secret(number),
        deployment(number),
        {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name}},
        {"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": service},
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"tier": "{{ .Values.tier }}"}},
    ]
    (folder / name / "templates").mkdir(parents=True)
    (folder / name / "Chart.yaml").write_text(f"apiVersion: v2\nname: {name}\nversion: 1.0.0\n")
    (folder / name / "values.yaml").write_text("tier: test\n")
    for obj in objects:
        (folder / name / "templates" / f"{obj['kind']}.yaml").write_text(json.dumps(obj))
    return folder / name


def charts(rig: Rig) -> Iterator[Target]:
    """The two peers share their releases, and ours has its own."""
    folders = [_write_chart(rig.folder / "charts", number) for number in range(rig.scaled(20))]
    work = f"{len(folders)} charts, unchanged"
    own = [{"name": f.name, "namespace": f"ours-{f.name}", "chart": f, "values": {"tier": "prod"}} for f in folders]
    theirs = [{**release, "namespace": f"peers-{release['name']}"} for release in own]
    ours = rig.ours("operator_stack", items=[{"name": release["name"], "helm_release": release} for release in own])
    releases = rig.folder / "helmfile.yaml"
    listed = [{**each, "chart": str(each["chart"]), "values": [each["values"]]} for each in theirs]
    releases.write_text(yaml.safe_dump({"releases": listed}))
    helmfile = [tools.conda_install(HELMFILE) / "helmfile", "--helm-binary", BIN / "helm", "-f", releases, "sync"]
    options = {
        "name": "{{ item.name }}",
        "namespace": "{{ item.namespace }}",
        "chart_ref": "{{ item.chart }}",
        "values": {"tier": "prod"},
        "binary_path": BIN / "helm3",  # It does not take Helm 4.
    }
    loop = rig.playbook({"kubernetes.core.helm": options, "loop": theirs}, peer=True)
    with rig.sandbox(olm=False) as home:
        rig.run(home, ours)
        rig.run(home, helmfile)
        for _round in range(rig.quick_rounds):
            rig.measure(work, OURS, home, ours)
            rig.ping(work, home)
        for _round in range(rig.rounds):
            rig.measure(work, "helmfile", home, helmfile)
        for _round in range(rig.slow_rounds):
            rig.measure(work, "kubernetes.core", home, loop)
    yield at_most(work, "ours / ping", rig.figure(work) / rig.figure(work, PING), 1.6)
    yield at_least(work, "kubernetes.core / ours", rig.figure(work, "kubernetes.core") / rig.figure(work), 15)
    yield at_least(work, "helmfile / ours", rig.figure(work, "helmfile") / rig.figure(work), 1.5)
    yield at_most(work, "writes", rig.figure(work, of="writes"), 0)
