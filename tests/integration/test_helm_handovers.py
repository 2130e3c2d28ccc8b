"""helm_release where an object changes hands: within the chart, between releases, and to or from kubectl."""

import pytest
import yaml

from tests.support.charts import CLAIM, DEPLOYMENT, HELM_3, HELM_4, Releases, crd
from tests.support.objects import obj


@pytest.fixture
def release(cluster, name, tmp_path):
    return Releases(cluster, name, tmp_path)


@pytest.fixture(params=[HELM_3, HELM_4], ids=["helm3", "helm4"])
def either(request, cluster, name, tmp_path):
    return Releases(cluster, name, tmp_path, request.param)


def test_a_crd_that_moves_from_a_template_to_the_crds_folder_keeps_its_objects(either, cluster, name, group):
    either.write({"templates/crd.yaml": crd(group, "Order", "item")})
    either.run().ok()
    cluster.apply(obj(f"{group}/v1", "Order", "first", name, spec={"item": "tea"}))
    either.write({"templates/crd.yaml": None, "crds/crd.yaml": crd(group, "Order", "item")})
    either.run().ok()
    assert "deletionTimestamp" not in cluster.get("crd", f"orders.{group}")["metadata"]
    assert either.get(f"orders.{group}", "first")
    assert not either.run().ok().changed


def test_a_crd_that_a_release_takes_over_is_checked_and_upgraded(either, cluster, name, group):
    cluster.apply(yaml.safe_load(crd(group, "Order", "item", "size")))
    cluster.apply(obj(f"{group}/v1", "Order", "first", cluster.namespace(name), spec={"size": "big"}))
    either.write({"templates/crd.yaml": crd(group, "Order", "item")})
    with cluster.no_writes():
        either.run().failed_with("DataLoss", "size")
    either.write({"templates/crd.yaml": crd(group, "Order", "item", "size", "colour")})
    either.run().ok()
    assert "colour" in str(cluster.get("crd", f"orders.{group}")["spec"])
    assert not either.run().ok().changed


def test_a_rollback_does_not_take_a_field_that_is_in_use(release, name, group):
    order = f"{{apiVersion: {group}/v1, kind: Order, metadata: {{name: own}}, spec: {{size: big}}}}"
    release.write({"templates/crd.yaml": crd(group, "Order", "item")})
    release.run().ok()
    release.write({"templates/crd.yaml": crd(group, "Order", "item", "size")})
    never = {"wait_for": [{"kind": "Secret", "name": "never"}], "wait_timeout": 1}
    release.run(**never).failed_with("Timeout")
    release.cluster.apply(yaml.safe_load(order), namespace=name)
    assert "The rollback failed" in release.run(**never, rollback_on_failure=True).msg
    assert release.get(f"orders.{group}", "own")["spec"] == {"size": "big"}
