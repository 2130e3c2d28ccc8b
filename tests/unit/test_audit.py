"""The sandbox's reader of the audit log, on which every "no write" test rests."""

import pytest

from sandbox.audit import Audit
from sandbox.home import Home

BEFORE, LATER = b'{"verb": "get"}\n', b'{"verb": "patch"}\n{"verb": "list"}\n'


@pytest.mark.parametrize("cut", range(LATER.index(b"\n") + 1))
def test_each_request_is_read_once_wherever_the_servers_writes_end(tmp_path, cut):
    with (tmp_path / "audit.log").open("wb", buffering=0) as log:
        log.write(BEFORE + LATER[:cut])
        audit = Audit(Home(tmp_path))
        for at in range(cut, len(LATER)):
            assert len(audit.requests()) == LATER[:at].count(b"\n")
            log.write(LATER[at : at + 1])
    assert audit.requests() == [{"verb": "patch"}, {"verb": "list"}]
