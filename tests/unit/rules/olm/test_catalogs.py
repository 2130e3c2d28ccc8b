import pytest

from plugins.module_utils._rules.olm.catalogs import catalog_verdict
from plugins.module_utils._rules.verdict import State
from tests.support.objects import obj
from tests.support.views import Snapshot


def pod(ready_at=None, image="index:2"):
    metadata = {"labels": {"olm.catalogSource": "c"}, "creationTimestamp": "2026-01-01T00:00:00Z"}
    ready = (
        [{"type": "Ready", "status": "True", "lastTransitionTime": f"2026-01-01T00:{ready_at}Z"}] if ready_at else []
    )
    return obj("v1", "Pod", "p", "olm", metadata, spec={"containers": [{"image": image}]}, status={"conditions": ready})


@pytest.mark.parametrize(
    ("pods", "state", "patience"),
    [
        ([pod()], State.PROGRESSING, 0),
        ([], State.FAILED, 22),
        ([pod(image="index:1")], State.FAILED, 22),
        ([pod("00:40")], State.FAILED, 62),
        ([pod("30:00")], State.FAILED, 142),
    ],
    ids=["starting", "no pod", "only the old pod", "slow start", "very slow start"],
)
def test_a_catalog_that_does_not_answer_is_down_unless_its_pod_explains_it(pods, state, patience):
    status = {"connectionState": {"lastObservedState": "TRANSIENT_FAILURE"}}
    catalog = obj(
        "operators.coreos.com/v1alpha1", "CatalogSource", "c", "olm", spec={"image": "index:2"}, status=status
    )
    verdict = catalog_verdict(catalog, Snapshot(*pods))
    assert (verdict.state, verdict.patience) == (state, patience)
