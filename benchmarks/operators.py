"""olm_operator and operator_stack beside kubernetes.core, kubectl and a playbook that does nothing."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterator, Sequence

from sandbox import catalogs, node, samples
from sandbox.api import Object
from sandbox.home import Home
from sandbox.tools import program

from .figures import Figure, Target, at_least, at_most
from .rig import BIN, OURS, PING, Command, Rig

ONE, ONE_AGAIN = "one operator, first install", "one operator, unchanged"
SIX, GRAPH = "six operators, first install", "a graph with 20 s pod starts"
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


def one(rig: Rig) -> Iterator[Target]:
    contenders = {OURS: _ours, "kubernetes.core": _kubernetes_core, "kubectl": _kubectl}
    installed = {}
    with _offering(rig, rig.rounds * len(contenders)) as (home, packages):
        for number in range(rig.rounds):
            for name, make in contenders.items():
                if name != "kubectl" or number < rig.slow_rounds:
                    installed[name] = make(rig, [packages.pop()])
                    rig.measure(ONE, name, home, *installed[name])
                    time.sleep(QUIET_SECONDS)
        for _round in range(rig.quick_rounds):
            rig.measure(ONE_AGAIN, OURS, home, *installed[OURS])
            rig.ping(ONE_AGAIN, home)
        for _round in range(rig.slow_rounds):
            for name in ("kubernetes.core", "kubectl"):
                rig.measure(ONE_AGAIN, name, home, *installed[name])
    yield at_least(ONE, "kubernetes.core / ours", rig.figure(ONE, "kubernetes.core") / rig.figure(ONE), 1.2)
    yield at_most(ONE_AGAIN, "ours / ping", rig.figure(ONE_AGAIN) / rig.figure(ONE_AGAIN, PING), 1.1)


def six(rig: Rig) -> Iterator[Target]:
    for _round in range(rig.slow_rounds):
        for name, make in ((OURS, _ours), ("kubectl", _kubectl)):
            with _offering(rig, 6) as (home, packages):
                rig.ping(SIX, home)
                rig.measure(SIX, name, home, *make(rig, packages))
    floor = rig.figure(SIX, "kubectl") + rig.figure(SIX, PING)
    yield at_most(SIX, "ours / (kubectl + ping)", rig.figure(SIX) / floor, 1.1)


def twenty(rig: Rig) -> Iterator[Target]:
    with _offering(rig, rig.scaled(20)) as (home, packages):
        work = f"{len(packages)} operators, unchanged"
        (command,) = _ours(rig, packages)
        rig.run(home, command)
        time.sleep(QUIET_SECONDS)
        for _round in range(rig.quick_rounds):
            rig.measure(work, OURS, home, command)
            rig.ping(work, home)
    yield at_most(work, "ours / ping", rig.figure(work) / rig.figure(work, PING), 1.5)
    yield at_most(work, "writes", rig.figure(work, of="writes"), 0)


def hosts(rig: Rig) -> Iterator[Target]:
    """Every host is the same cluster, with two operators."""
    works = {count: f"cluster_status on {count} hosts" for count in (rig.scaled(5), 10 * rig.scaled(5))}
    with _offering(rig, 2) as (home, packages):
        variables = rig.write({"bringup_operators": [{"name": name, "namespace": name} for name in packages]})
        playbook = [BIN / "ansible-playbook", "-e", f"@{variables}"]
        rig.run(home, [*playbook, "bringup.operators.cluster_up"])
        time.sleep(QUIET_SECONDS)
        for _round in range(rig.slow_rounds):
            for count, work in works.items():
                group = {"hosts": {f"cluster-{n}": {"ansible_connection": "local"} for n in range(count)}}
                inventory = rig.write({"clusters": group})
                rig.measure(work, OURS, home, [*playbook, "-i", inventory, "bringup.operators.cluster_status"])
    few, many = works.values()
    yield at_most(many, f"time / that of {min(works)}", rig.figure(many) / rig.figure(few), 12)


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
        for number in range(rig.slow_rounds):
            rig.measure(
                GRAPH, OURS, home, rig.ours("operator_stack", items=[item(name, f"round-{number}") for name in needs])
            )
    yield at_most(GRAPH, "ours / the 40 s of its longest chain", rig.figure(GRAPH) / Figure.of([2 * POD_SECONDS]), 1.15)
