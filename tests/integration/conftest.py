import os
import secrets
from contextlib import nullcontext
from pathlib import Path

import pytest

from sandbox import catalogs
from tests.support import schedule
from tests.support.catalog_proxy import CatalogProxy
from tests.support.cluster import Cluster
from tests.support.sandboxes import Sandboxes, Visit
from tests.support.servers import FaultProxy
from tests.support.shop import Shop
from tests.support.v1_shop import V1Shop

VISIT = pytest.StashKey()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        if "empty_cluster" in item.fixturenames:
            item.add_marker(pytest.mark.xdist_group(item.path.stem))
    if hasattr(config, "workerinput"):
        items[:] = schedule.in_order(items)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """The sandbox is gone by the time anyone reads a failure, so the report keeps OLM's side and who else was there."""
    report = yield
    shop = getattr(item, "funcargs", {}).get("shop")
    if shop and call.when == "call" and report.failed:
        report.sections.append(("OLM", shop.state_of_olm()))
    if report.failed and VISIT in item.stash and (others := item.stash[VISIT].neighbours()):
        advice = "If one of them is the cause, mark one of the two `exclusive`."
        report.sections.append(("Other tests on the same sandbox", "\n".join([*others, advice])))
    return report


@pytest.fixture(scope="session")
def sandboxes(request, tmp_path_factory):
    own = tmp_path_factory.getbasetemp()
    of_the_run = Sandboxes((own.parent if hasattr(request.config, "workerinput") else own) / "sandboxes")
    yield of_the_run
    of_the_run.close()


@pytest.fixture(scope="session")
def given_cluster():
    """The running sandbox that SANDBOX names, if any. It stands in for all that the run would share."""
    return Cluster(Path(os.environ["SANDBOX"]).resolve()) if os.environ.get("SANDBOX") else None


@pytest.fixture(scope="session")
def shared_cluster(given_cluster, sandboxes):
    """For fixtures that outlive a test."""
    return given_cluster or sandboxes.shared()


@pytest.fixture
def cluster(request, given_cluster, sandboxes, name):
    """A sandbox with OLM. Other tests use it too, so each keeps to names of its own.

    They use it at the same time, unless their claims overlap: see `schedule`.
    """
    claims = () if given_cluster else schedule.claims(request.node)
    turn = sandboxes.claimed(claims) if claims else nullcontext(given_cluster or sandboxes.shared())
    with turn as chosen, Visit(chosen.home, request.node.nodeid) as request.node.stash[VISIT]:
        yield chosen
        chosen.clean_up(name, wait=bool(claims))


@pytest.fixture
def v1_cluster(cluster):
    """A sandbox with both OLMs. It is the test's `cluster` too."""
    assert catalogs.running_apis(cluster.home) == ["v0", "v1"], "start the sandbox in SANDBOX with --olm-v1"
    return cluster


@pytest.fixture(scope="module")
def empty_cluster(tmp_path_factory):
    """A sandbox without OLM, for tests that write nothing."""
    empty = Cluster.up(tmp_path_factory.mktemp("sandbox"), olm=False)
    yield empty
    empty.down()


@pytest.fixture
def new_cluster(tmp_path_factory):
    """Starts sandboxes for a test that needs an empty one, or breaks it."""
    started = []

    def start(**options):
        started.append(Cluster.up(tmp_path_factory.mktemp("sandbox"), **options))
        return started[-1]

    yield start
    for each in started:
        each.down()


@pytest.fixture
def name():
    return f"t{secrets.token_hex(4)}"


@pytest.fixture
def group(name):
    return f"{name}.example.com"


@pytest.fixture
def by_image(request):
    return request.node.get_closest_marker("by_image") is not None


@pytest.fixture
def shop(cluster, name, tmp_path, by_image):
    own = Shop(cluster, name, tmp_path, by_image)
    yield own
    own.close()


@pytest.fixture
def catalog_proxy(v1_cluster, tmp_path):
    with CatalogProxy(v1_cluster, tmp_path / "proxy.kubeconfig").running() as running:
        yield running


@pytest.fixture
def v1_shop(request, v1_cluster, name, tmp_path, catalog_proxy, by_image):
    own = V1Shop(v1_cluster, name, tmp_path, catalog_proxy, schedule.olm_apis(request.node), by_image)
    yield own
    own.close()


@pytest.fixture
def deploy(cluster, name):
    """operator_deploy, with the test's name and namespace."""

    def run(*objects, **args):
        given = {"definition": list(objects)} if objects else {}
        return cluster.run("operator_deploy", **{"name": name, "namespace": name, "wait_timeout": 90, **given, **args})

    return run


@pytest.fixture
def proxy(cluster):
    with FaultProxy(cluster).running() as running:
        yield running
