"""The reports of cluster_outdated, and its gate."""

import pytest

from plugins.plugin_utils.reports import cluster_page, fleet_page, gate, markdown, terminal, wording
from plugins.plugin_utils.reports.run import json_rows, run_of


def newer(version, channel="stable", reachable=True, deprecated=False):
    return {"version": version, "channel": channel, "reachable": reachable, "deprecated": deprecated}


def row(*available, **more):
    versions = {"available": available, "channels": ["stable"], "deprecations": [], "source": "olm/catalog"}
    return {"name": "a", "status": "ok", "version": "1.0.0", **versions, **more}


def run(*rows, host="prod", state="outdated"):
    return run_of({"report": list(rows)}, host, state)


def unknown(code):
    return [{"code": code, "msg": "It could not be read."}]


@pytest.mark.parametrize(
    ("given", "cells", "fails"),
    [
        (row(), "up to date | - | -", False),
        (row(source=None), "no source | - | -", False),
        (row(deprecations=["It is old."]), "deprecated | - | -", False),
        (row(newer("1.2.0", reachable=False), newer("1.1.0")), "outdated | 1.1.0 | 1.2.0", True),
        (row(newer("2.0.0", "fast")), "outdated | - | 2.0.0 (fast)", True),
        (row(newer("1.1.0", reachable=None)), "outdated | ? | 1.1.0", True),
        (row(channels=[], operators=[row(newer("1.1.0"))]), "outdated | - | -", True),
        (row(not_checked=unknown("Upgrades")), "not checked | - | -", True),
        (row(not_checked=unknown("Detail")), "up to date | - | -", False),
        (row(status="failed", reason="Forbidden"), "failed | - | -", True),
        (row(status="skipped", left_out=True), "left out | - | -", False),
        (row(newer("1.1.0"), status="unmanaged"), "unmanaged | 1.1.0 | 1.1.0", False),
    ],
)
def test_the_table_and_the_gate_agree_with_the_row(given, cells, fails):
    _heading, (_name, status, _running, _declared, reachable, newest, _note) = wording.table(run(given))
    assert " | ".join([status, reachable, newest]) == cells
    assert bool(gate.complaint(run(given), ["outdated"])) == fails


def test_a_gate_that_the_playbook_does_not_check_is_not_passed_in_silence():
    assert "Only cluster_outdated does" in gate.complaint(run(row(), state="inspected"), ["outdated"])
    assert "Only cluster_status and cluster_plan do" in gate.complaint(run(row()), ["drift"])
    assert gate.complaint(run(row()), ["drift", "outdated"]) == ""
    assert "has drift, which" in gate.warnings(run(row()), ["drift", "outdated"])[0]


def test_every_form_lists_the_versions_and_keeps_a_catalogs_text_as_text():
    behind = run(row(newer("2.0.0", "<b>", deprecated=True), newer("1.1.0"), deprecations=["<script>"]))
    lost = run_of({"unreachable": True, "msg": "Connection refused"}, "lost", "outdated")
    fleet = [behind, run(row(version="1.1.0"), host="staging"), lost]
    assert "In its channel stable, 1.1.0 can be reached." in terminal.text(behind, [])
    pages = [
        cluster_page.page(behind),
        markdown.cluster_page(behind),
        fleet_page.page(fleet),
        markdown.fleet_page(fleet),
    ]
    for page in pages:
        assert "In channel &lt;b&gt;, 2.0.0 (deprecated) can be reached." in page
        assert "<script>" not in page
    assert json_rows(lost)[0]["available"] == []
