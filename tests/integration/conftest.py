import os
import secrets
from pathlib import Path

import pytest

from tests.support.cluster import Cluster
from tests.support.servers import FaultProxy
from tests.support.shop import Shop


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    """A sandbox with OLM that a worker's tests share. Each keeps to names of its own."""
    if os.environ.get("SANDBOX"):
        yield Cluster(Path(os.environ["SANDBOX"]).resolve())
        return
    shared = Cluster.up(tmp_path_factory.mktemp("sandbox"))
    yield shared
    shared.down()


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
def shop(cluster, name, tmp_path):
    own = Shop(cluster, name, tmp_path)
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
