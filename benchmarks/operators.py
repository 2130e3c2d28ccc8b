"""olm_operator and operator_stack beside kubernetes.core, kubectl and a playbook that does nothing."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence

from sandbox import catalogs, node, samples
from sandbox.api import Api, Object
from sandbox.home import Home
from sandbox.tools import program

from .figures import Target, at_least, at_most
from .rig import FAR, OURS, PING, Command, Rig, new_name

ONE, ONE_AGAIN = "one operator, first install", "one operator, unchanged"
ONE_FAR = f"{ONE_AGAIN}, {FAR}"
SIX, GRAPH = "six operators, first install", "a graph with 20 s pod starts"
CSV = {"api_version": "operators.coreos.com/v1alpha1", "kind": "ClusterServiceVersion"}
QUIET_SECONDS = 6  # OLM's rate limiter refills, and its work for the previous step ends.
POD_SECONDS = 20
LASTING = [f"op{number}" for number in range(20)]


def _offer(home: Home, packages: list[str]) -> list[str]:
    """Adds the packages to the catalog, which also has those for `installed` from the start."""
    folder = home.path / "bench-bundles"
    if missing := [name for name in dict.fromkeys([*LASTING, *packages]) if not (folder / name).exists()]:
        samples.generate([{"package": name, "versions": [{"version": "1.0.0"}]} for name in missing], folder)
        catalogs.publish(home, "bench", folder, apis=["v0"])
        time.sleep(QUIET_SECONDS)
    return packages


def installed(rig: Rig, home: Home, count: int) -> list[str]:
    """The packages of so many running operators. Scenarios share them, since OLM takes five seconds for each."""
    packages = _offer(home, LASTING[:count])
    subscriptions = Api(home).get(f"/apis/{CSV['api_version']}/subscriptions")["items"]
    if set(packages) - {each["spec"]["name"] for each in subscriptions}:
        rig.run(home, *_ours(rig, packages))
        time.sleep(QUIET_SECONDS)
    return packages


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
    items = [{"name": p, "olm_operator": {"name": p, "namespace": p}} for p in packages]
    return [rig.ours("operator_stack", items=items)]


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
    turns = [OURS, "kubernetes.core"] * rig.rounds + ["kubectl"]
    home, commands = rig.shared(), {}
    for name, package in zip(turns, _offer(home, [new_name("op") for _turn in turns]), strict=True):
        commands[name] = contenders[name](rig, [package])
        rig.measure(ONE, name, home, *commands[name])
        time.sleep(QUIET_SECONDS)
    for name in ("kubernetes.core", "kubectl"):
        rig.measure(ONE_AGAIN, name, home, *commands[name])
    yield at_least(ONE, "kubernetes.core / ours", rig.figure(ONE, "kubernetes.core") / rig.figure(ONE), 1.2)


def rerun(rig: Rig) -> Iterator[Target]:
    """One operator, near and far."""
    near = rig.shared()
    commands = _ours(rig, installed(rig, near, 1))
    rig.beside_ping(ONE_AGAIN, near, *commands)
    yield rig.in_pings(ONE_AGAIN, 1.1)
    with rig.far(near) as home:
        rig.beside_ping(ONE_FAR, home, *commands)
    yield rig.in_pings(ONE_FAR, 1.4)


def six(rig: Rig) -> Iterator[Target]:
    for _round in range(rig.rounds):
        for name, make in ((OURS, _ours), ("kubectl", _kubectl)):
            home = rig.fresh()
            packages = _offer(home, LASTING[: rig.scaled(6)])
            rig.ping(SIX, home)
            rig.measure(SIX, name, home, *make(rig, packages))
    floor = rig.figure(SIX, "kubectl") + rig.figure(SIX, PING)
    yield at_most(SIX, "ours / (kubectl + ping)", rig.figure(SIX) / floor, 1.1)


def twenty(rig: Rig) -> Iterator[Target]:
    home = rig.shared()
    packages = installed(rig, home, rig.scaled(20))
    work = f"{len(packages)} operators, unchanged"
    rig.beside_ping(work, home, *_ours(rig, packages))
    yield rig.in_pings(work, 1.5)
    yield at_most(work, "writes", rig.figure(work, of="writes"), 0)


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

    home = rig.shared(olm=False)
    for _round in range(rig.rounds):
        namespace = new_name("graph")
        rig.measure(GRAPH, OURS, home, rig.ours("operator_stack", items=[item(name, namespace) for name in needs]))
    yield at_most(GRAPH, "ours / the 40 s of its longest chain", rig.figure(GRAPH) / (2 * POD_SECONDS), 1.15)
