"""operator_stack's plan and status for charts and manifests."""

import pytest
import yaml

from tests.support import charts
from tests.support.charts import DEPLOYMENT, Releases
from tests.support.objects import NUMBER, TEXT, config_map, crd, fields, obj, version, workload
from tests.support.plans import SECRETS, has

READER = obj("rbac.authorization.k8s.io/v1", "Role", "reader", rules=SECRETS)


@pytest.fixture
def look(cluster):
    def run(*items, state="planned", **more):
        with cluster.no_writes():
            return cluster.run("operator_stack", items=items, state=state, **more).ok()

    return run


def test_a_charts_plan_has_its_crds_and_permissions_and_its_status_the_drift(cluster, look, name, group, tmp_path):
    release = Releases(cluster, name, tmp_path)

    def row(*items, **more):
        return look(*items, env=release.env, **more).row(name)

    def item(**args):
        return {"name": name, "helm_release": release.args(**args)}

    release.write({"templates/web.yaml": DEPLOYMENT, "crds/widgets.yaml": charts.crd(group, "Widget", "colour")})
    new = row(item())
    assert (new.version, new.wanted, new.plan["action"], new.plan["hops"]) == (None, "1.0.0", "install", ["1.0.0"])
    assert new.plan["crd_changes"] == [f"CRD widgets.{group} is new."]

    release.run().ok()
    assert row(item()).plan["action"] == "none"
    undeclared = row()
    assert (undeclared.status, undeclared.version, undeclared.namespace) == ("unmanaged", "1.0.0", name)
    assert row(item(state="absent")).plan["action"] == "remove"
    cluster.kubectl("set", "image", "deployment/web", "web=example.com/edited:1", "-n", name)
    assert [(each["field"], each["manager"]) for each in row(item(), state="inspected").drift] == [
        ("spec.template.spec.containers[web].image", "kubectl-set")
    ]

    cluster.apply(obj(f"{group}/v1", "Widget", "red", name, spec={"colour": "red"}))
    files = {"crds/widgets.yaml": charts.crd(group, "Widget", "shape"), "templates/role.yaml": yaml.safe_dump(READER)}
    release.write(files, version="2.0.0")
    next_one = row(item())
    plan = next_one.plan
    assert (next_one.version, next_one.wanted, plan["action"], plan["hops"]) == ("1.0.0", "2.0.0", "upgrade", ["2.0.0"])
    assert has(plan["crd_changes"], f"{name}/red", "would lose spec.colour")
    assert has(plan["blockers"], "spec.colour", "allow_data_loss")
    assert plan["new_permissions"] == [f"Role {name}/reader gains get and list on secrets."]


def test_a_plan_for_manifests_shows_what_runs_and_what_a_blocked_item_holds_up(cluster, look, name, group):
    def items(tag, *objects, **properties):
        types = {"definition": [crd(group, versions=[version(spec=fields(**properties))])]}
        definition = [workload("web", f"example.com/web:{tag}", labels={"version": tag}), *objects]
        web = {"name": name, "namespace": name, "version": tag, "definition": definition}
        return [{"name": "types", "crd_install": types}, {"name": "web", "needs": ["types"], "operator_deploy": web}]

    first = items("1.9.0", config_map("settings", level="info"), size=NUMBER, colour=TEXT)
    assert [row["plan"]["action"] for row in look(*first).report[:2]] == ["install", "install"]
    cluster.run("operator_stack", items=first).ok()
    assert [row["plan"]["action"] for row in look(*first).report[:2]] == ["none", "none"]

    cluster.patch("configmap", "settings", {"data": {"level": "debug"}}, name)
    drifted = look(*first).row("web")
    assert [(each["field"], each["manager"]) for each in drifted.drift] == [("data.level", "kubectl-patch")]
    assert drifted.plan["action"] == "change"

    cluster.apply(obj(f"{group}/v1", "Widget", "red", name, spec={"colour": "red"}))
    result = look(*items("1.10.0", READER, size=NUMBER))
    types, web = result.row("types"), result.row("web")
    assert (types.plan["action"], types.reason) == ("change", "DataLoss")
    assert has(types.plan["crd_changes"], f"{name}/red", "would lose spec.colour")
    assert (web.version, web.wanted, web.plan["action"]) == ("1.9.0", "1.10.0", "upgrade")
    assert web.plan["new_permissions"] == [f"Role {name}/reader gains get and list on secrets."]
    assert web.plan["blockers"] == ["It needs types, which would fail."]


def test_a_first_install_says_once_that_its_namespace_is_missing(look, name):
    web = {"name": name, "namespace": name, "definition": [config_map(f"map-{number}") for number in range(6)]}
    (line,) = look({"name": "web", "operator_deploy": web}).row("web").plan["not_checked"]
    assert has([line], f"ConfigMap {name}/map-", " more. ", f"The namespace {name} does not exist yet.")
