"""olm_operator and operator_stack beside kubernetes.core, kubectl and a playbook that does nothing."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterator, Sequence

from sandbox import catalogs, node, samples
from sandbox.api import Object
from sandbox.home import Home
from sandbox.tools import program

from .rig import Command, Rig, Target, at_least, at_most

ONE, ONE_AGAIN = "one operator, first install", "one operator, unchanged"
SIX, TWENTY, GRAPH = "six operators, first install", "twenty operators, unchanged", "a graph with 20 s pod starts"
PING = "one-ping playbook"
CSV = {"api_version": "operators.coreos.com/v1alpha1", "kind": "ClusterServiceVersion"}
QUIET_SECONDS = 6  # OLM's rate limiter refills, and its work for the previous step ends.
POD_SECONDS = 20


@contextlib.contextmanager
def _offering(rig: Rig, count: int) -> Iterator[tuple[Home, list[str]]]:
    packages = [f"op{number}" for number in range(count)]
    with rig.sandbox() as home:
        samples.generate(
            [{"package": name, "versions": [{"version": "1.0.0"}]} for name in packages], home.path / "bundles"
        )
        catalogs.publish(home, "bench", home.path / "bundles")
        time.sleep(QUIET_SECONDS)
        yield home, packages


def _manifests(package: str) -> list[Object]:
    metadata = {"name": package, "namespace": package}
    subscription = {"name": package, "channel": "stable", "source": "bench", "sourceNamespace": "olm"}
    return [
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": package}},
        {
            "apiVersion": "operators.coreos.com/v1",
            "kind": "OperatorGroup",
            "metadata": metadata,
            "spec": {"targetNamespaces": [package]},
        },
        {"apiVersion": CSV["api_version"], "kind": "Subscription", "metadata": metadata, "spec": subscription},
    ]


def _ours(rig: Rig, packages: Sequence[str]) -> list[Command]:
    if len(packages) == 1:
        return [rig.ours("olm_operator", name=packages[0], namespace=packages[0])]
    return [
        rig.ours("operator_stack", items=[{"name": p, "olm_operator": {"name": p, "namespace": p}} for p in packages])
    ]


def _kubernetes_core(rig: Rig, packages: Sequence[str]) -> list[Command]:
    """Two tasks, and told the CSV's name, which ours has to find out."""
    (package,) = packages
    poll = {
        "kubernetes.core.k8s_info": {**CSV, "namespace": package, "name": f"{package}.v1.0.0"},
        "register": "csv",
        "until": "csv.resources[0].status.phase | default('') == 'Succeeded'",
        "retries": 100,
        "delay": 1,
    }
    return [rig.playbook({"kubernetes.core.k8s": {"definition": _manifests(package)}}, poll, peer=True)]


def _kubectl(rig: Rig, packages: Sequence[str]) -> list[Command]:
    kubectl = program("kubectl")
    manifests = rig.write(
        {"apiVersion": "v1", "kind": "List", "items": [obj for p in packages for obj in _manifests(p)]}
    )
    conditions = ["--for=create", "--for=jsonpath={.status.phase}=Succeeded", "--timeout=300s"]
    waits: list[Command] = [
        [kubectl, "wait", "-n", p, f"csv/{p}.v1.0.0", c, conditions[2]] for p in packages for c in conditions[:2]
    ]
    return [[kubectl, "apply", "-f", manifests], *waits]


def _ping(rig: Rig, work: str, home: Home) -> None:
    rig.measure(work, PING, home, rig.playbook({"ansible.builtin.ping": {}}))


def one(rig: Rig) -> Iterator[Target]:
    contenders = {"ours": _ours, "kubernetes.core": _kubernetes_core, "kubectl": _kubectl}
    with _offering(rig, rig.rounds * len(contenders)) as (home, packages):
        for _round in range(rig.rounds):
            for name, make in contenders.items():
                commands = make(rig, [packages.pop()])
                rig.measure(ONE, name, home, *commands)
                time.sleep(QUIET_SECONDS)
                rig.measure(ONE_AGAIN, name, home, *commands)
            _ping(rig, ONE_AGAIN, home)
    yield at_least(ONE, "kubernetes.core / ours", rig.seconds(ONE, "kubernetes.core") / rig.seconds(ONE), 2)
    yield at_most(ONE_AGAIN, "ours / ping", rig.seconds(ONE_AGAIN) / rig.seconds(ONE_AGAIN, PING), 1.5)


def six(rig: Rig) -> Iterator[Target]:
    for _round in range(rig.rounds):
        for name, make in (("ours", _ours), ("kubectl", _kubectl)):
            with _offering(rig, 6) as (home, packages):
                if name == "ours":
                    _ping(rig, SIX, home)
                rig.measure(SIX, name, home, *make(rig, packages))
    yield at_most(
        SIX, "ours / (kubectl + ping)", rig.seconds(SIX) / (rig.seconds(SIX, "kubectl") + rig.seconds(SIX, PING)), 1.15
    )


def twenty(rig: Rig) -> Iterator[Target]:
    with _offering(rig, 20) as (home, packages):
        (command,) = _ours(rig, packages)
        rig.run(home, command)
        time.sleep(QUIET_SECONDS)
        for _round in range(rig.rounds):
            rig.measure(TWENTY, "ours", home, command)
            _ping(rig, TWENTY, home)
    yield at_most(TWENTY, "ours / ping", rig.seconds(TWENTY) / rig.seconds(TWENTY, PING), 2)
    yield at_most(TWENTY, "writes", rig.median(TWENTY, "ours").writes, 0)


def graph(rig: Rig) -> Iterator[Target]:
    """Two chains of two slow starts, one behind a quick item. In waves it would take three starts."""
    needs = {"a": [], "b": ["a"], "quick": [], "c": ["quick"], "d": ["c"]}

    def item(name: str, namespace: str) -> Object:
        pod = {"labels": {"app": name}, "annotations": {node.DELAY: str(0 if name == "quick" else POD_SECONDS)}}
        template = {"metadata": pod, "spec": {"containers": [{"name": "app", "image": "example.com/app"}]}}
        spec = {"selector": {"matchLabels": {"app": name}}, "template": template}
        deployment = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec}
        return {
            "name": name,
            "needs": needs[name],
            "operator_deploy": {"name": name, "namespace": namespace, "definition": deployment},
        }

    with rig.sandbox(olm=False) as home:
        for number in range(rig.rounds):
            rig.measure(
                GRAPH, "ours", home, rig.ours("operator_stack", items=[item(name, f"round-{number}") for name in needs])
            )
    yield at_most(GRAPH, "ours / the 40 s of its longest chain", rig.seconds(GRAPH) / (2 * POD_SECONDS), 1.15)
