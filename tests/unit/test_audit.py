"""The sandbox's reader of the audit log, on which every "no write" test rests."""

import json

import pytest

from sandbox.audit import Audit
from sandbox.home import Home


def line(verb, year=2999):
    return json.dumps({"verb": verb, "requestReceivedTimestamp": f"{year}-01-01T00:00:00.000001Z"}).encode() + b"\n"


def verbs(audit):
    return [request["verb"] for request in audit.requests()]


BEFORE, LATER = line("get"), line("patch") + line("list")


@pytest.mark.parametrize("cut", range(LATER.index(b"\n") + 1))
def test_each_request_is_read_once_wherever_the_servers_writes_end(tmp_path, cut):
    with (tmp_path / "audit.log").open("wb", buffering=0) as log:
        log.write(BEFORE + LATER[:cut])
        audit = Audit(Home(tmp_path))
        for at in range(cut, len(LATER)):
            assert len(audit.requests()) == LATER[:at].count(b"\n")
            log.write(LATER[at : at + 1])
    assert verbs(audit) == ["patch", "list"]


def test_a_watch_that_began_earlier_is_not_counted_when_it_ends(tmp_path):
    with (tmp_path / "audit.log").open("wb", buffering=0) as log:
        audit = Audit(Home(tmp_path))
        log.write(line("watch", year=2000) + line("list"))
    assert verbs(audit) == ["list"]
