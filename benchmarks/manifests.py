"""How operator_deploy grows with the number of its objects."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterator

from sandbox.api import Object

from .figures import Target, at_most
from .rig import OURS, Rig

SMALL = 200
STAGES = ("first install", "unchanged")


def secret(number: int) -> Object:
    data = {f"key-{key}": hashlib.sha256(f"{number}/{key}".encode()).hexdigest()[:32] for key in range(5)}
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": f"app-{number}"}, "stringData": data}


def deployment(number: int) -> Object:
    name = f"app-{number}"
    container = {"name": "app", "image": "example.com/app:1.0", "envFrom": [{"secretRef": {"name": name}}]}
    template = {"metadata": {"labels": {"app": name}}, "spec": {"containers": [container]}}
    spec = {"selector": {"matchLabels": {"app": name}}, "template": template}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec}


def secrets(rig: Rig) -> Iterator[Target]:
    yield from _growth(rig, "Secrets", [secret])


def pairs(rig: Rig) -> Iterator[Target]:
    yield from _growth(rig, "pairs of Secret and Deployment", [secret, deployment])


def _growth(rig: Rig, what: str, makers: list[Callable[[int], Object]]) -> Iterator[Target]:
    small, large = rig.scaled(SMALL), 10 * rig.scaled(SMALL)
    for _round in range(rig.slow_rounds):
        with rig.sandbox(olm=False) as home:
            for count in (small, large):
                file = rig.write([make(number) for number in range(count) for make in makers])
                command = rig.ours(
                    "operator_deploy", name="many", namespace=f"many-{count}", src=file, wait_timeout=900
                )
                for stage in STAGES:
                    rig.measure(f"{count:,} {what}, {stage}", OURS, home, command)
    for stage in STAGES:
        few, many = (f"{count:,} {what}, {stage}" for count in (small, large))
        for of, name in (("seconds", "time"), ("processor_seconds", "processor time")):
            yield at_most(many, f"{name} / that of {small}", rig.figure(many, of=of) / rig.figure(few, of=of), 12)
