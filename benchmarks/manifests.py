"""operator_deploy beside kubectl, near and far, and how it grows with the number of its objects."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterator
from pathlib import Path

import yaml

from sandbox.api import Api, Object
from sandbox.home import Home
from sandbox.tools import program

from .figures import Target, at_least, at_most
from .rig import FAR, OURS, PING, Command, Rig, new_name

KUBECTL = "kubectl"
STAGES = ("first install", "unchanged")
EXISTING, NEW = "first install into a namespace that exists", "first install into a new namespace"


def _data(number: int) -> dict[str, str]:
    return {f"key-{key}": hashlib.sha256(f"{number}/{key}".encode()).hexdigest()[:32] for key in range(5)}


def secret(number: int) -> Object:
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": f"app-{number}"}, "stringData": _data(number)}


def config_map(number: int) -> Object:
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": f"app-{number}"}, "data": _data(-number - 1)}


def deployment(number: int) -> Object:
    name = f"app-{number}"
    container = {"name": "app", "image": "example.com/app:1.0", "envFrom": [{"secretRef": {"name": name}}]}
    template = {"metadata": {"labels": {"app": name}}, "spec": {"containers": [container]}}
    spec = {"selector": {"matchLabels": {"app": name}}, "template": template}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec}


def write_manifests(file: Path, objects: list[Object]) -> Path:
    file.write_text(yaml.dump_all(objects, Dumper=yaml.CSafeDumper))
    return file


def _secrets_and_config_maps(rig: Rig) -> tuple[str, list[Object]]:
    objects = [make(number) for number in range(rig.scaled(500)) for make in (secret, config_map)]
    return f"{len(objects):,} Secrets and ConfigMaps", objects


def _applying(rig: Rig, home: Home, tool: str, objects: list[Object], stage: str) -> Command:
    """The command for a namespace of its own. For both tools, a new namespace is the first object of the file."""
    name = new_name("plain")
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}
    if stage == EXISTING:
        Api(home).apply("/api/v1/namespaces", namespace)
    file = write_manifests(rig.folder / f"{name}.yaml", [namespace, *objects] if stage == NEW else objects)
    if tool == KUBECTL:
        return [program("kubectl"), "apply", "--server-side", "--namespace", name, "-f", file]
    return rig.ours("operator_deploy", name=name, namespace=name, src=file)


def plain(rig: Rig) -> Iterator[Target]:
    home, (what, objects) = rig.shared(olm=False), _secrets_and_config_maps(rig)
    again, commands = f"{what}, unchanged", {}
    for tool in (OURS, KUBECTL):  # Fills their caches.
        rig.run(home, _applying(rig, home, tool, objects[:2], EXISTING))
    for _round in range(rig.rounds):
        for stage in (NEW, EXISTING):
            for tool in (OURS, KUBECTL):
                commands[tool] = _applying(rig, home, tool, objects, stage)
                rig.measure(f"{what}, {stage}", tool, home, commands[tool])
        rig.measure(again, KUBECTL, home, commands[KUBECTL])
    rig.beside_ping(again, home, commands[OURS])
    for work in (f"{what}, {stage}" for stage in (EXISTING, NEW)):
        floor = rig.figure(work, KUBECTL) + rig.figure(again, PING)
        yield at_most(work, "ours / (kubectl + ping)", rig.figure(work) / floor, 1)
        yield at_most(work, "requests", rig.figure(work, of="requests"), 2200)
    yield rig.in_pings(again, 1.5)
    yield at_most(again, "requests", rig.figure(again, of="requests"), 40)
    yield at_most(again, "writes", rig.figure(again, of="writes"), 0)


def far(rig: Rig) -> Iterator[Target]:
    """kubectl sends one request after another, so it is slow but steady. It runs only with the namespace there."""
    what, objects = _secrets_and_config_maps(rig)
    existing, new, again = (f"{what}, {stage}, {FAR}" for stage in (EXISTING, NEW, "unchanged"))
    with rig.far(rig.shared(olm=False)) as home:
        for tool in (OURS, KUBECTL):  # Fills their caches.
            rig.run(home, _applying(rig, home, tool, objects[:2], EXISTING))
        for _round in range(rig.rounds):
            for work, stage in ((new, NEW), (existing, EXISTING)):
                command = _applying(rig, home, OURS, objects, stage)
                rig.measure(work, OURS, home, command)
            rig.measure(again, OURS, home, command)
        for _round in range(rig.slow_rounds):
            command = _applying(rig, home, KUBECTL, objects, EXISTING)
            for work in (existing, again):
                rig.measure(work, KUBECTL, home, command)
    for work in (existing, new):
        yield at_least(work, "kubectl / ours", rig.figure(existing, KUBECTL) / rig.figure(work), 3)
    yield at_least(again, "kubectl / ours", rig.figure(again, KUBECTL) / rig.figure(again), 20)


def secrets(rig: Rig) -> Iterator[Target]:
    """A run with one Secret shows what start-up costs."""
    small = max(2, rig.scaled(500))
    for one, few, many in _grow(rig, "Secrets", [secret], (1, small, 10 * small)):
        yield at_most(many, f"time / that of {small}", rig.figure(many) / rig.figure(few), 12)
        yield at_most(many, f"processor time / that of {small}, start-up aside", rig.growth(one, few, many), 11)


def pairs(rig: Rig) -> Iterator[Target]:
    small = rig.scaled(200)
    for few, many in _grow(rig, "pairs of Secret and Deployment", [secret, deployment], (small, 10 * small)):
        for of, name in (("seconds", "time"), ("processor_seconds", "processor time")):
            yield at_most(many, f"{name} / that of {small}", rig.figure(many, of=of) / rig.figure(few, of=of), 12)


def _grow(rig: Rig, what: str, makers: list[Callable[[int], Object]], counts: tuple[int, ...]) -> list[list[str]]:
    """Measures each count, and returns the names of the works for each stage. The largest is installed less often."""
    rig.close()
    home, commands = rig.shared(olm=False), {}
    first, again = ({count: f"{count:,} {what}, {stage}" for count in counts} for stage in STAGES)
    for number in range(rig.rounds):
        for count in counts if number < rig.slow_rounds else counts[:-1]:
            name, file = new_name("many"), rig.write([make(each) for each in range(count) for make in makers])
            commands[count] = rig.ours("operator_deploy", name=name, namespace=name, src=file, wait_timeout=900)
            rig.measure(first[count], OURS, home, commands[count])
    for _round in range(2 * rig.rounds - 1):
        for count in counts:
            rig.measure(again[count], OURS, home, commands[count])
    return [list(first.values()), list(again.values())]
