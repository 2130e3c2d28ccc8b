"""The playbooks on a platform of operators, charts and manifests: far away, and on many clusters."""

from __future__ import annotations

from collections.abc import Iterator

from sandbox.api import Object
from sandbox.home import Home

from .charts import write_chart
from .figures import Target, at_most
from .manifests import secret, write_manifests
from .operators import installed
from .rig import FAR, OURS, Rig


def _bring_up(rig: Rig, home: Home, name: str, operators: int, charts: list[int], secrets: list[int]) -> Object:
    """Returns the variables. `charts` has the number of objects of each chart, and `secrets` of each file."""
    releases = [
        {"name": f"{name}-{n}", "namespace": f"{name}-{n}", "chart": write_chart(rig.folder / name, n, objects)}
        for n, objects in enumerate(charts)
    ]
    items = []
    for number, count in enumerate(secrets):
        item = f"{name}-secrets-{number}"
        file = write_manifests(rig.folder / f"{item}.yaml", [secret(each) for each in range(count)])
        items.append({"name": item, "operator_deploy": {"name": item, "namespace": item, "src": file}})
    variables = {
        "bringup_operators": [{"name": each, "namespace": each} for each in installed(rig, home, operators)],
        "bringup_charts": releases,
        "bringup_items": items,
    }
    rig.run(home, rig.with_variables("cluster_up", variables))
    return variables


def platform(rig: Rig) -> Iterator[Target]:
    near, count, secrets = rig.shared(), rig.scaled(10), rig.scaled(200)
    work = f"{count} operators, {count} charts of 31 objects and {secrets} Secrets, unchanged, {FAR}"
    variables = _bring_up(rig, near, "platform", count, [31] * count, [secrets])
    with rig.far(near) as home:
        rig.beside_ping(work, home, rig.with_variables("cluster_up", variables))
    yield rig.in_pings(work, 2.5)
    yield at_most(work, "requests", rig.figure(work, of="requests"), 200)
    yield at_most(work, "writes", rig.figure(work, of="writes"), 0)


def hosts(rig: Rig) -> Iterator[Target]:
    """Every host is the same cluster. Each run writes the fleet's report."""
    home, counts = rig.shared(), (rig.scaled(50), 10 * rig.scaled(50))
    variables = _bring_up(rig, home, "fleet", 5, [5] * 5, [5] * 10)
    variables["bringup_fleet_report_path"] = rig.folder / "fleet.html"
    for playbook in ("cluster_status", "cluster_plan"):
        few, many = works = [f"{playbook} on {count} hosts of 20 items" for count in counts]
        for _round in range(rig.rounds):
            for count, work in zip(counts, works, strict=True):
                group = {"hosts": {f"cluster-{n}": {"ansible_connection": "local"} for n in range(count)}}
                inventory = rig.write({"clusters": group})
                rig.measure(work, OURS, home, [*rig.with_variables(playbook, variables), "-i", inventory])
        for of, name, limit in (("seconds", "time", 12), ("processor_seconds", "processor time", 11)):
            ratio = rig.figure(many, of=of) / rig.figure(few, of=of)
            yield at_most(many, f"{name} / that of {counts[0]}", ratio, limit)
        yield at_most(many, "MiB", rig.figure(many, of="mebibytes"), 500)
