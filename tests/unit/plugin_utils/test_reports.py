import json
import random
from dataclasses import replace
from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt

from plugins.module_utils._base.findings import Code, Finding, Severity, worded
from plugins.module_utils._base.objects import Ref
from plugins.plugin_utils.reports import (
    cluster_page,
    files,
    filters,
    fleet,
    fleet_page,
    gate,
    markdown,
    terminal,
    wording,
)
from plugins.plugin_utils.reports.actions import is_shared
from plugins.plugin_utils.reports.collecting import Collector
from plugins.plugin_utils.reports.run import Run, run_of

HOSTILE = '<script>x</script> "><img src=x> </details> [a](b) **c** | `d` &amp; {{ 7 * 191 }}'
UNREACHABLE = {"unreachable": True, "msg": "ssh: Connection refused"}
DRIFT = {"kind": "Deployment", "namespace": "ns", "name": "app", "field": "spec.replicas", "manager": "kubectl-edit"}


def row(name="a", status="ok", version="1.0.0", **more):
    return {
        "name": name,
        "status": status,
        "version": version,
        "wanted": version,
        "healthy": True,
        "installed": bool(version),
        **more,
    }


def plan(action="none", **more):
    return {"action": action, "hops": [], "hops_certain": True, "blockers": [], **more}


def unchecked(code, text="It could not be read.", *refs):
    return worded(Finding(code, Severity.NOT_CHECKED, text, ref) for ref in refs or [None])


def run(*rows, host="prod", state="inspected", check_mode=False, **result):
    return run_of({"report": list(rows), **result}, host, state, check_mode=check_mode)


class Page(HTMLParser):
    """What a browser would make of it."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = [], set(), ""
        self.feed(html)
        self.close()

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes.update(name for name, _value in attrs)

    def handle_data(self, data):
        self.text += data


def rendered(source):
    return MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(source)


FORMS = {
    "page": lambda runs: cluster_page.page(runs[0]),
    "markdown": lambda runs: rendered(markdown.cluster_page(runs[0])),
    "fleet page": fleet_page.page,
    "fleet markdown": lambda runs: rendered(markdown.fleet_page(runs)),
}


@pytest.mark.parametrize("state", ["present", "absent", "inspected", "planned"])
@pytest.mark.parametrize("form", FORMS)
def test_text_from_the_cluster_adds_no_markup(form, state):
    def page(text):
        entry = dict.fromkeys(("kind", "namespace", "name", "field", "manager", "why"), text)
        more = {"msg": text, "warnings": [f"{text}!"], "drift": [entry], "leftovers": [entry], "started": 0}
        valued = {**entry, "action": "updated", "old": "x y", "new": 1}
        more["differences"] = [{**valued, "cause": cause} for cause in ("drift", "change")]
        more["diffs"] = [{**entry, "cause": "change", "lines": [f"+{text}", " ```", f" {text}"], "more": 0}]
        if state == "planned":
            more["plan"] = plan("upgrade", hops=[text], blockers=[text], crd_changes=[text], not_checked=[text])
        result = {"server": text, "critical_path": [text], "timeline": [{"elapsed": 0, "item": text, "msg": text}]}
        answered = run(row(text, "failed", text, reason="Rejected", **more), host=text, state=state, **result)
        return Page(FORMS[form]([answered, run_of({"unreachable": True, "msg": text}, f"{text}2", state)]))

    hostile, harmless = page(HOSTILE), page("x" * len(HOSTILE))
    assert (hostile.tags, hostile.attributes) == (harmless.tags, harmless.attributes)
    assert hostile.text.count(HOSTILE) == harmless.text.count("x" * len(HOSTILE)) > 5
    assert not {"script", "link", "img"} & set(hostile.tags)


@pytest.mark.parametrize("place", ["{}", "- {}", "| a |\n| --- |\n| {} |"])
def test_markdown_shows_any_text_as_it_is(place):
    pieces = [*"\\`*_[]()<>|~$#!&-+=.:@1a ", "http://a.b/c", "www.a.b", ":tada:", "&lt;", "---", "1. ", "    "]
    generator, frame = random.Random(1), Page(rendered(place.format("x")))
    for _ in range(1500):
        text = "".join(generator.choices(pieces, k=generator.randint(1, 8))).strip() or "a"
        page = Page(rendered(place.format(markdown.text(text))))
        assert [tag for tag in page.tags if tag != "code"] == frame.tags, text
        assert page.text == frame.text.replace("x", text.replace(" -> ", " \N{RIGHTWARDS ARROW} "))


def test_markdown_mentions_and_links_nobody():
    assert (
        markdown.text("Ask @team about #12 at https://a.b/c: now.")
        == "Ask `@team` about `#12` at `https://a.b/c`: now."
    )
    assert markdown.text("@.@.@.") == "`@`.@.@."
    assert markdown.text(f"a@b{'.' * 500}@team.") == f"`a@b{'.' * 500}@team`."


def test_a_markdown_plan_has_the_summary_first_and_the_details_folded():
    upgrade = plan("upgrade", hops=["1.1.0", "2.0.0"], new_permissions=["Gains get on secrets."])
    rows = [row("a", "changed", plan=upgrade), row("b", plan=plan()), row("c", plan=plan(not_checked=["Its CRDs."]))]
    shown, _, folded = markdown.cluster_page(run(*rows, state="planned")).partition("<details>")
    assert shown.startswith("## Plan for prod\n\n**1 to upgrade, 1 not checked, 1 unchanged.**")
    assert "| a | **upgrade** | 1.0.0 → 1.1.0 → 2.0.0 | 1 new permission. |" in shown
    assert "| c | **not checked** |" in shown
    assert "secrets" not in shown
    assert "Gains get on secrets." in folded


def test_a_markdown_plan_does_not_fold_its_blockers():
    blocked = run(row(plan=plan(blockers=["It runs on OpenShift 4.19 at most."])), state="planned")
    shown = markdown.cluster_page(replace(blocked, next_openshift="4.20")).partition("<details>")[0]
    assert "Checked for an upgrade to OpenShift 4.20." in shown
    assert "- **a**: It runs on OpenShift 4.19 at most." in shown


def test_markdown_that_would_not_fit_a_comment_cuts_its_long_lists_and_says_so():
    changes = [f"CRD widgets.example.com: v1 gains spec.field{number}." for number in range(3000)]
    page = markdown.cluster_page(run(row(plan=plan("change", crd_changes=changes)), state="planned"))
    assert len(page) <= markdown.MAX_PAGE
    assert "- and 2900 more, in the HTML and JSON forms" in page
    hosts = [f"cluster-{number:03}" for number in range(500)]
    page = markdown.fleet_page([run(*(row(f"op{item}") for item in range(40)), host=host) for host in hosts])
    assert len(page) <= markdown.MAX_PAGE
    assert [host for host in hosts if host not in page] == []


def test_a_plan_tells_what_others_changed_from_what_the_declaration_changes():
    ours = {**DRIFT, "field": "spec.version", "manager": "bringup.operators"}
    new = {**DRIFT, "name": "new", "field": None, "manager": None, "action": "created"}
    upgrade = row(status="changed", msg="3 changes due.", drift=[DRIFT, ours, new], plan=plan("upgrade", hops=["2"]))
    assert terminal.table(run(upgrade, state="planned", unverified=["a: Known since, from the catalog."]))[1:] == [
        "a     upgrade  1.0.0 -> 2  1 drifted object.",
        "",
        "a",
        "  Drift:",
        "    - Deployment ns/app: spec.replicas differs, set by kubectl-edit.",
        "  Objects to create:",
        "    - Deployment ns/new",
        "  Objects to change:",
        "    - Deployment ns/app: spec.version",
        "",
        "1 to upgrade.",
    ]


def test_a_plan_has_drift_and_images_first_and_says_a_repeated_change_once():
    def entry(field, old, new, name="app", cause="change"):
        return {**DRIFT, "name": name, "action": "updated", "field": field, "old": old, "new": new, "cause": cause}

    entries = [entry("metadata.labels.chart", "shop-1", "shop-2", name) for name in "abcd"]
    entries += [entry("spec.paused", None, False), entry("spec.template.spec.containers[web].image", "web:1", "web:2")]
    entries += [entry("spec.replicas", 1, 3, cause="drift")]
    diffs = [{**DRIFT, "cause": "change", "lines": ["@@ -1 +1 @@", "-a -> b", "+c"], "more": 0}]
    planned = run(row(status="changed", differences=entries, diffs=diffs, plan=plan("change")), state="planned")
    assert terminal.table(planned)[4:-2] == [
        "  Drift:",
        "    - Deployment ns/app: spec.replicas is 3 instead of 1, set by kubectl-edit.",
        "  Images:",
        "    - Deployment ns/app: container web: web:1 -> web:2",
        "  Objects to change:",
        "    - Deployment ns/app: spec.paused: (none) -> false",
        "    - 4 objects: metadata.labels.chart: shop-1 -> shop-2",
    ]
    assert "    -a -> b\n    +c\n" in terminal.text(planned, [], with_diffs=True)
    assert "spec.replicas is 3" in markdown.cluster_page(planned).partition("<details>")[0]
    for form in FORMS.values():
        assert "-a -> b\n+c\n" in Page(form([planned]).partition("<summary>Diff of the change</summary>")[2]).text


def test_the_table_is_aligned_and_keeps_the_remedy():
    message = f"{'It is broken. ' * 30}Set `channel`.\x1b[2J"
    lines = terminal.table(run(row("long-name"), row("b", "failed", None, reason="Rejected", msg=message)))
    assert lines[:3] == [
        "ITEM       STATUS  RUNNING  DECLARED  NOTE",
        "long-name  ok      1.0.0    1.0.0",
        "b          failed  -        -         Rejected",
    ]
    assert f"    - {message}".replace("\x1b", " ") in lines


def test_a_refused_item_of_a_plan_has_its_reason_and_its_counts():
    refused = row(status="failed", reason="DataLoss", plan=plan("upgrade", blockers=["No."], crd_changes=["A.", "B."]))
    assert terminal.table(run(refused, state="planned"))[1].endswith("  DataLoss: 1 blocker, 2 CRD changes.")


def test_a_removal_calls_no_field_drift():
    text = terminal.text(run(row(status="changed", drift=[DRIFT]), state="absent", check_mode=True), [])
    assert "Objects to change:\n    - Deployment ns/app: spec.replicas\n" in text


def test_a_long_note_keeps_its_first_sentence_in_the_table():
    lines = terminal.table(run(row(msg=f"It is so. {'And so on. ' * 20}")))
    assert lines[1].endswith("  It is so. More in the details.")


@pytest.mark.parametrize(
    ("wanted", "old", "word"), [("2.0.0", None, "pending"), ("1.0.0", 1, "pending"), ("1.0.0", None, "drifted")]
)
def test_a_new_declaration_is_no_drift_but_meets_the_gate(wanted, old, word):
    change = {**DRIFT, "manager": None, "action": "updated", "cause": "change", "old": old, "new": 2}
    status = run(row(status="changed", wanted=wanted, differences=[change]))
    assert wording.verdict(status.rows[0], status) == word
    assert gate.complaint(status, ["drift"])


def test_the_status_names_drift_and_who_caused_it():
    text = terminal.text(run(row(status="changed", wanted="2.0.0", drift=[DRIFT])), [])
    assert "a     drifted  1.0.0    2.0.0" in text
    assert "Deployment ns/app: spec.replicas differs, set by kubectl-edit." in text


@pytest.mark.parametrize(
    ("check_mode", "versions", "mode"),
    [
        (False, {"version": "2.0.0", "previous_version": "1.0.0"}, "Real run"),
        (True, {"version": "1.0.0", "wanted": "2.0.0"}, "Check run"),
    ],
)
def test_the_page_says_when_where_and_from_which_version_to_which(check_mode, versions, mode):
    upgraded = row(status="changed", warnings=["Mind this."], **versions)
    done = run(upgraded, state="present", check_mode=check_mode, server="https://api", warnings=["And this."])
    text = Page(cluster_page.page(done)).text
    for words in (
        f"Date: {done.time}",
        "Cluster: prod",
        "https://api",
        mode,
        "1.0.0 → 2.0.0",
        "Mind this.",
        "And this.",
    ):
        assert words in text


def test_a_removal_ends_with_what_it_left():
    kept = {"kind": "Namespace", "namespace": None, "name": "ns", "why": "it holds data"}
    result = {"report": [row(status="changed", leftovers=[kept]), row("b", "skipped")]}
    assert terminal.text(replace(run_of(result, "prod", "absent"), keeps_olm=True), []).splitlines()[-4:] == [
        "Left on the cluster:",
        "  - Namespace ns (a): it holds data.",
        "  - Whatever remains of b: its removal was skipped.",
        "  - OLM itself (bringup_olm): others may have come to rely on it, so it is never removed.",
    ]
    assert terminal.text(run(row(), state="absent"), []).endswith(
        "Left on the cluster:\n  - Nothing that this run has found."
    )


def test_a_templates_error_reaches_the_report_without_the_value_that_ansible_quotes():
    wrapped = (
        "An unhandled exception occurred while templating '[{'password': 'hunter2', 'repo': '{{ r | mandatory }}'}]'. "
        "Error was a <class 'ansible.errors.AnsibleFilterError'>, original message: Mandatory variable 'r' not defined."
    )
    assert (
        run_of({"failed": True, "msg": wrapped}, "a", "planned").cluster_problem
        == "Mandatory variable 'r' not defined."
    )


def test_the_filters_take_a_result_of_the_first_release():
    old = {"name": "a", "status": "changed", "version": "1.0.0", "elapsed": 2, "started": 0, "needs": [], "msg": ""}
    result = {"report": [old], "critical_path": ["a"], "elapsed": 2}
    assert filters.table(result) == [
        "ITEM  STATUS   VERSION  SECONDS  NOTE",
        "a     changed  1.0.0    2.0",
        "1 changed in 2.0 s. Critical path: a.",
    ]
    assert "Bring-up of prod" in filters.page(result, "prod")


@pytest.mark.parametrize(
    ("given", "met"),
    [
        (row(), []),
        (row(healthy=None), []),
        (row(healthy=False), ["failed"]),
        (row(status="failed"), ["failed", "blocked"]),
        (row(status="changed", version=None, healthy=False), ["drift"]),
        (row(status="changed", healthy=False), ["failed", "drift"]),
        (row(status="failed", drift=[DRIFT]), ["failed", "drift", "blocked"]),
        (row(pending_upgrade={"version": "2.0.0"}), ["pending_upgrade"]),
        (row(status="unmanaged", healthy=False, pending_upgrade={"version": "2.0.0"}), ["unmanaged"]),
        (row(status="unmanaged", plan=plan(blockers=["Too old."])), ["unmanaged", "blocked"]),
        (row(plan=plan("upgrade")), ["drift"]),
        (row(status="changed", version=None, installed=True, healthy=False), ["failed", "drift"]),
        (row(status="skipped"), ["failed", "drift", "pending_upgrade", "blocked"]),
        (row(status="failed", not_checked=unchecked(Code.DRIFT)), ["failed", "drift", "pending_upgrade", "blocked"]),
        (row(not_checked=unchecked(Code.HEALTH)), ["failed"]),
        (row(not_checked=unchecked(Code.UPGRADES)), ["pending_upgrade"]),
        (row(not_checked=unchecked(Code.PACKAGE)), []),
        (row(status="changed", not_checked=unchecked(Code.PACKAGE)), ["failed", "drift", "blocked"]),
        (row(status="changed", not_checked=unchecked(Code.CRDS)), ["drift", "blocked"]),
        (row(status="changed", not_checked=unchecked(Code.AFTER_CHANGES)), ["drift"]),
        (row(not_checked=unchecked(Code.OLM)), ["failed", "drift", "pending_upgrade", "blocked"]),
        (row(not_checked=unchecked(Code.NEXT_OPENSHIFT)), ["blocked"]),
    ],
)
def test_each_condition_of_the_gate_is_met_by_its_own_rows(given, met):
    assert [name for name in gate.CONDITIONS if gate.complaint(run(given), [name])] == met


@pytest.mark.parametrize(("next_openshift", "met"), [("", ["unmanaged"]), ("4.20", ["unmanaged", "blocked"])])
def test_the_gate_does_not_pass_what_could_not_be_listed(next_openshift, met):
    partial = Run("a", "planned", not_checked=unchecked(Code.UNMANAGED), next_openshift=next_openshift)
    assert [name for name in gate.CONDITIONS if gate.complaint(partial, [name])] == met


@pytest.mark.parametrize("given", [["failed", "drift"], "failed,drift", "failed, drift", "[failed, drift]"])
def test_the_gate_takes_a_list_or_what_the_command_line_makes_of_one(given):
    assert gate.conditions(given) == ["failed", "drift"]


def test_the_odd_one_out_of_a_large_fleet_comes_first_and_alone_shows_its_version():
    runs = [run(*(row(f"op{item}") for item in range(40)), host=f"c{number}") for number in range(198)]
    runs.append(run(*(row(f"op{item}", version="0.9.0" if item == 7 else "1.0.0") for item in range(40)), host="odd"))
    runs.append(run_of(UNREACHABLE, "down", "inspected"))
    grid = fleet.matrix(runs)
    assert fleet.summary(grid) == "200 clusters and 40 items: 1 unreachable, 1 to look at, 198 in line."
    assert [line.run.host for line in grid.lines[:3]] == ["down", "odd", "c0"]
    assert [grid.label(cell) for line in grid.lines for cell in line.cells if grid.label(cell) != "·"] == ["0.9.0"]
    assert [(each.subject, each.headline, each.hosts) for each in fleet.findings(grid)] == [
        ("Cluster", "unreachable", ["down"]),
        ("op7", "ok, 0.9.0 (most run 1.0.0)", ["odd"]),
    ]
    assert len(markdown.fleet_page(runs)) < 65_536, "the most that GitHub takes in a comment"


@pytest.mark.parametrize(
    ("versions", "odd"),
    [
        (["1", "1", "2"], ["c2"]),
        (["1", "2"], ["c0", "c1"]),
        (["1", "1", None], ["c2"]),
        ([None, None, "1"], ["c2"]),
        (["1"], []),
    ],
)
def test_a_cluster_is_odd_if_it_differs_from_most(versions, odd):
    runs = [run(*([row(version=each)] if each else []), host=f"c{number}") for number, each in enumerate(versions)]
    assert [line.run.host for line in fleet.matrix(runs).lines if line.cells[0].is_odd] == odd


def test_json_has_the_stacks_rows_and_one_for_a_cluster_without_an_answer(tmp_path):
    path = tmp_path / "new" / "fleet.JSON"
    files.write_fleet(path, [run(row(plan=plan()), state="planned"), run_of(UNREACHABLE, "down", "planned")])
    report = json.loads(path.read_text())
    (answered,), (down,) = report["clusters"].values()
    assert (list(report), report["format"], list(report["clusters"])) == (["format", "clusters"], 1, ["prod", "down"])
    assert answered.items() >= row(plan=plan()).items()
    assert (down["status"], down["reason"], down["plan"]["blockers"]) == ("failed", "Unreachable", [UNREACHABLE["msg"]])
    assert set(down) == set(answered)


def test_the_runs_of_a_fleet_share_what_is_equal_and_keep_what_is_not(tmp_path):
    warnings = {"a": ["Same."], "b": ["Same."], "c": ["Other."]}
    collector = Collector(tmp_path, list(warnings), list(warnings))
    for host, own in warnings.items():
        collector.add(run(row(warnings=own), host=host), "")
    found = [each.rows[0]["warnings"] for each in collector.all_runs(run(row()))]
    assert (found, found[0] is found[1]) == (list(warnings.values()), True)


def test_exactly_one_host_gets_the_finished_batch(tmp_path):
    collector = Collector(tmp_path, ["a", "b/../c", "later"], ["a", "b/../c"])
    collector.add(run(row(), host="a"), "")
    assert not collector.ends_batch()
    collector.add(run(row(), host="b/../c"), "fleet.md")
    assert [collector.ends_batch() for _ in range(2)] == [True, False]
    assert [each.mark for each in collector.all_runs(run(row()))] == ["", "", "not run"]
    assert collector.report_path() == "fleet.md"


def test_a_fleets_plan_shows_where_each_cluster_would_arrive():
    upgrade = row(status="changed", pending_upgrade={"version": "1.1.0"}, plan=plan("upgrade", hops=["1.1.0", "2.0.0"]))
    assert "| prod | 1.0.0 → 2.0.0 Δ |" in markdown.fleet_page([run(upgrade, state="planned")])


def test_many_undeclared_items_share_a_column_and_each_is_still_a_finding():
    runs = [run(row(), row(f"own{number}", "unmanaged"), host=f"c{number}") for number in range(50)]
    runs.append(run(row(), row("x", "unmanaged"), row("y", "unmanaged"), host="more"))
    grid = fleet.matrix(runs)
    assert [column.item for column in grid.columns] == ["a", "(not declared)"]
    assert (grid.lines[0].run.host, grid.label(grid.lines[0].cells[1])) == ("more", "2 items +")
    assert {each.subject for each in fleet.findings(grid)} == {"x", "y", *(f"own{number}" for number in range(50))}


def test_markdown_fits_a_comment_however_many_findings_or_long_sentences_it_has():
    def drifted(number):
        rows = (
            row(f"op{item}", "changed", drift=[{**DRIFT, "name": f"app-{number}"}]) if item < 5 else row(f"op{item}")
            for item in range(40)
        )
        return run(*rows, host=f"cluster-{number:03}")

    page = markdown.fleet_page([drifted(number) for number in range(200)])
    assert len(page) <= markdown.MAX_PAGE
    assert "The HTML and JSON forms have 900 more findings." in page
    granted = plan("install", new_permissions=["get on things, " * 200])
    page = markdown.cluster_page(run(*(row(f"op{item}", plan=granted) for item in range(40)), state="planned"))
    assert len(page) <= markdown.MAX_PAGE
    assert page.count("- and 1 more, in the HTML and JSON forms") == 40


def test_a_fleets_check_run_is_one_even_if_its_first_cluster_was_not_run(tmp_path):
    collector, ran = Collector(tmp_path, ["a", "b"], ["b"]), run(row(), host="b", state="present", check_mode=True)
    collector.add(ran, "")
    assert "Check run: nothing was changed." in markdown.fleet_page(collector.all_runs(ran))


def test_a_cluster_that_was_checked_only_in_part_is_not_in_line():
    partial = run(row(), host="b", not_checked=unchecked(Code.UNMANAGED))
    assert fleet.summary(fleet.matrix([run(row()), partial])) == "2 clusters and 1 item: 1 to look at, 1 in line."


@pytest.mark.parametrize(("status", "shown"), [("changed", "1.0.0 -> 2.0.0"), ("ok", "1.0.0"), ("skipped", "1.0.0")])
def test_a_check_run_shows_an_upgrade_only_for_an_item_that_would_change(status, shown):
    checked = run(row(status=status, wanted="2.0.0"), state="present", check_mode=True)
    assert wording.versions(checked.rows[0], checked) == shown


def test_a_report_keeps_the_mode_of_the_file_that_it_replaces(tmp_path):
    path = tmp_path / "report.md"
    path.touch(mode=0o600)
    files.write_cluster(path, run(row()))
    assert (path.stat().st_mode & 0o777, "Status of prod" in path.read_text()) == (0o600, True)


@pytest.mark.parametrize(
    ("paths", "shared"),
    [
        ({"a": "a.md"}, []),
        ({"a": "a.md", "b": "b.md"}, []),
        ({"prod": "prod.md", "staging": "prod.md"}, ["prod", "staging"]),
        ({"us": "us.md", "eu": "eu-west.md", "eu-west": "eu-west.md"}, ["eu", "eu-west"]),
    ],
)
def test_hosts_never_write_the_same_report(paths, shared):
    hostvars = {host: {"bringup_report_path": path} for host, path in paths.items()}
    variables = {"ansible_play_hosts_all": list(paths), "hostvars": hostvars}
    assert [host for host, path in paths.items() if is_shared(path, host, variables)] == shared


def test_objects_that_the_server_could_not_check_share_a_line_for_each_cause():
    no_namespace, no_kind = "The namespace ns does not exist yet.", "The cluster does not serve Widget."
    findings = [
        *(
            Finding(Code.DRY_RUN, Severity.NOT_CHECKED, no_namespace, Ref("v1", "ConfigMap", "ns", f"v1.{n}"))
            for n in range(5)
        ),
        Finding(Code.AFTER_CHANGES, Severity.NOT_CHECKED, "The hook Job ns/x was not run."),
        Finding(Code.DRY_RUN, Severity.NOT_CHECKED, no_kind, Ref("example.com/v1", "Widget", "ns", "w")),
    ]
    assert wording.not_checked(row(not_checked=worded(findings))) == [
        "The server could not fully check ConfigMap ns/v1.0, ConfigMap ns/v1.1, ConfigMap ns/v1.2 and 2 more. "
        + no_namespace,
        "The hook Job ns/x was not run.",
        f"The server could not fully check Widget ns/w. {no_kind}",
    ]


def test_the_json_report_says_what_was_not_checked_of_each_row_and_of_the_cluster(tmp_path):
    partial = run(row(not_checked=unchecked(Code.HEALTH)), not_checked=unchecked(Code.UNMANAGED))
    files.write_cluster(tmp_path / "report.json", partial)
    written = json.loads((tmp_path / "report.json").read_text())
    assert [each["code"] for each in written["clusters"]["prod"][0]["not_checked"]] == ["Health"]
    assert [each["code"] for each in written["not_checked"]["prod"]] == ["Unmanaged"]


def test_clusters_share_a_finding_in_whichever_order_they_met_its_objects():
    def missing(host, names):
        drift = [{**DRIFT, "name": name, "field": None, "manager": None, "action": "created"} for name in names]
        gaps = unchecked(Code.DRY_RUN, "No namespace.", *(Ref("apps/v1", "Deployment", "ns", name) for name in names))
        return run(row(status="changed", drift=drift, not_checked=gaps), host=host)

    findings = fleet.findings(fleet.matrix([missing("east", "abcde"), missing("west", "edcba")]))
    assert [finding.hosts for finding in findings] == [["east", "west"]]
