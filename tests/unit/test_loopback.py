"""What the tests run stays on loopback, whatever registries their catalogs name. Nothing here connects."""

import pytest

from plugins.module_utils._base.redaction import Secrets
from plugins.module_utils._kube.web import Web
from tests.support.runner import environment


@pytest.mark.parametrize("scheme", ["https", "http"])
def test_only_loopback_is_reached_without_the_refusing_proxy(monkeypatch, scheme):
    for name, value in {"no_proxy": "*", "NO_PROXY": "*", f"{scheme}_proxy": "http://proxy.invalid"}.items():
        monkeypatch.setenv(name, value)
    web = Web(environment(), b"", Secrets())
    assert web.route(f"{scheme}://registry.invalid/v2/").startswith(" through the proxy http://127.0.0.1:")
    assert web.route(f"{scheme}://127.0.0.1:5000/v2/") == ""
