import os
from pathlib import Path

import pytest

from tests.support.heartbeat import Heartbeat


def pytest_configure(config):
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(Heartbeat())


@pytest.fixture(scope="session")
def corpus():
    """A folder of published CRDs and bundles. docs/architecture.md describes its layout."""
    if not os.environ.get("CORPUS"):
        pytest.skip("needs published CRDs and bundles: set CORPUS to their folder")
    folder = Path(os.environ["CORPUS"]).resolve()
    if not (folder / "crds").is_dir():
        pytest.fail(f"CORPUS={folder} has no folder crds/")
    return folder
