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
