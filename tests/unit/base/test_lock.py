"""The lock file's format, how an entry is found in it, and how hosts agree on one."""

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from plugins.module_utils._ansible.inputs import TaskInputs
from plugins.module_utils._base.errors import BringupError
from plugins.module_utils._base.lock import (
    CHARTS,
    OPERATORS,
    URLS,
    Lock,
    Locked,
    Proposal,
    Request,
    agreed,
    digest_of,
    held_back,
    query_checksum,
)
from plugins.module_utils._base.redaction import Secrets
from plugins.module_utils._core.outcome import Outcome
from plugins.module_utils._core.results import Result
from plugins.module_utils._helm.lock import locked_chart
from plugins.module_utils._helm.options import HelmOptions
from plugins.module_utils._manifests.payload import Payload
from plugins.module_utils._manifests.sources import Source
from plugins.modules.operator_stack import TASK
from plugins.plugin_utils import lock_file

A, B = digest_of(b"a"), digest_of(b"b")
LEDGER = Request(OPERATORS, "ledger")
# As the first release with a lock file wrote it. Every later one must read this.
FORMAT_1 = f"""
format: 1
operators:
  - name: ledger
    declared:
      source: samples
    channel: stable
    version: "1.2.0"
    digest: {A}
    dependencies:
      - name: greeter
        channel: stable
        version: "1.1.0"
charts:
  - name: notifier
    declared:
      repo: https://charts.example.com
      version: ~0.3
    version: "0.3.2"
    digest: {B}
urls:
  - name: https://example.com/crds.yaml
    digest: {A}
"""

texts = st.text(st.characters(exclude_categories=["Cs"]), min_size=1) | st.sampled_from(["1.10", "no", "{{ x }}", "~"])
requests = st.builds(
    lambda section, name, declared: Request.of(section, name, **declared),
    st.sampled_from([OPERATORS, CHARTS]),
    texts,
    st.dictionaries(st.sampled_from(["channel", "version", "repo"]), texts),
)
locks = st.dictionaries(requests, st.tuples(texts, st.sampled_from([A, B]))).map(
    lambda entries: Lock.of(Locked(request, *rest) for request, rest in entries.items())
)


def read(tmp_path, text):
    (tmp_path / "lock.yml").write_text(text)
    return lock_file.read_lock(tmp_path / "lock.yml", must_exist=True)


def test_format_1_opens_whole(tmp_path):
    assert read(tmp_path, FORMAT_1).as_data() == yaml.safe_load(FORMAT_1)


@settings(derandomize=True, database=None, deadline=None, max_examples=40, suppress_health_check=[HealthCheck.too_slow])
@given(locks, st.randoms())
def test_the_text_reads_back_and_does_not_depend_on_the_order_of_entries(lock, random):
    text = lock_file.as_text(lock)
    assert Lock.from_data(yaml.safe_load(text)) == lock
    assert lock_file.as_text(Lock.of(random.sample(lock.all, len(lock.all)))) == text


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("format: 1", "format: 2", "Upgrade the collection"),
        ("format: 1", "", "no lock file"),
        ("operators:", "operator:", "`operators` may be meant"),
        ('"1.2.0"', "1.20", "`version` in the entry for ledger is no text"),
        ('    version: "0.3.2"\n', "", "the entry for notifier has no `version`"),
        (B, "sha256:07de", "is no digest"),
        ("charts:", "  - {name: ledger, declared: {source: samples}, version: 2.0.0}\ncharts:", "two different"),
        ("charts:", "<<<<<<< HEAD\ncharts:", "lock.yml"),
    ],
)
def test_a_damaged_file_is_refused_with_its_cause(tmp_path, old, new, words):
    with pytest.raises(BringupError, match=words):
        read(tmp_path, FORMAT_1.replace(old, new))


@pytest.mark.parametrize(
    ("declared", "found"),
    [
        ({"source": "samples"}, "1.2.0"),
        ({"source": "samples", "version": "v1.2.0"}, "1.2.0"),
        ({"source": "samples", "version": "1.3.0"}, None),
        ({"source": "samples", "channel": "fast"}, None),
        ({}, None),
    ],
)
def test_an_entry_is_found_by_what_the_variables_declare(declared, found):
    lock, request = Lock.from_data(yaml.safe_load(FORMAT_1)), Request.of(OPERATORS, "ledger", **declared)
    if found:
        assert lock.require(request).version == found
    else:
        with pytest.raises(BringupError, match=r"It has version 1\.2\.0 for ledger with `source: samples`"):
            lock.require(request)


def proposal(version, accepts=None, *, is_running=False, digest=A, needs=()):
    dependencies = tuple(Locked(Request(OPERATORS, name), "1.0.0") for name in needs)
    return [Proposal(Locked(LEDGER, version, digest, "", dependencies), accepts, is_running)]


@pytest.mark.parametrize(
    ("one", "other", "version"),
    [
        (proposal("3.0.0", ["2.0.0", "3.0.0"]), proposal("2.0.0", ["2.0.0"]), "2.0.0"),
        (proposal("3.0.0"), proposal("2.0.0", is_running=True), "2.0.0"),
        (
            proposal("1.0.0", ["1.0.0", "2.0.0"], is_running=True),
            proposal("2.0.0", ["2.0.0"], is_running=True),
            "2.0.0",
        ),
        (proposal("3.0.0", ["3.0.0"]), proposal("2.0.0", ["2.0.0"]), "0.1.0"),
    ],
)
def test_hosts_get_the_highest_version_that_all_can_reach_or_else_the_old_one(one, other, version):
    old = Lock.of([Locked(LEDGER, "0.1.0")])
    for hosts in ({"a": one, "b": other}, {"a": other, "b": one}):
        assert [each.version for each in agreed(old, hosts, is_whole_fleet=True).all] == [version]


def test_hosts_that_cannot_agree_are_named():
    with pytest.raises(BringupError, match=r"3\.0\.0 on a and 2\.0\.0 on b"):
        agreed(Lock(), {"a": proposal("3.0.0", ["3.0.0"]), "b": proposal("2.0.0", ["2.0.0"])}, is_whole_fleet=True)
    with pytest.raises(BringupError, match=f"{A} on a and {B} on b"):
        agreed(Lock(), {"a": proposal("1.0.0"), "b": proposal("1.0.0", digest=B)}, is_whole_fleet=True)


def test_what_only_one_host_knows_is_kept():
    hosts = {"a": proposal("1.0.0", needs=["base"], digest=""), "b": proposal("1.0.0", needs=["store"])}
    (entry,) = agreed(Lock(), hosts, is_whole_fleet=True).all
    assert (entry.digest, [each.request.name for each in entry.dependencies]) == (A, ["base", "store"])


@pytest.mark.parametrize("is_whole_fleet", [True, False])
def test_an_entry_is_removed_only_if_the_whole_fleet_lacks_it(is_whole_fleet):
    other = Locked(Request(URLS, "https://example.com/a.yaml"), digest=A)
    lock = agreed(Lock.of([other]), {"a": proposal("1.0.0")}, is_whole_fleet=is_whole_fleet)
    assert (other in lock.all) is not is_whole_fleet


def test_a_partial_run_keeps_what_the_other_hosts_need_of_a_shared_entry():
    url = Request(URLS, "https://example.com/a.yaml")
    old = Lock.of([Locked(url, digest=A), Locked(url, digest=B), proposal("1.0.0", needs=["base"])[0].entry])
    dev = {"dev": [Proposal(Locked(url, digest=A)), *proposal("1.0.0")]}
    assert agreed(old, dev, is_whole_fleet=False) == old
    assert agreed(old, dev, is_whole_fleet=True) == Lock.of(each.entry for each in dev["dev"])


def test_a_dependency_too_gets_a_version_that_all_hosts_can_reach():
    def host(version, accepts, digest=A):
        base = Locked(Request(OPERATORS, "base"), version, digest)
        wish = Proposal(Locked(LEDGER, "1.0.0", dependencies=(base,)), dependencies=[Proposal(base, accepts)])
        return [Proposal.from_data(wish.as_data())]

    hosts = {"a": host("1.2.0", ["1.1.0", "1.2.0"]), "b": host("1.1.0", ["1.1.0"])}
    assert agreed(Lock(), hosts, is_whole_fleet=True).all == [hosts["b"][0].entry]
    with pytest.raises(BringupError, match="of base differs between the hosts"):
        agreed(Lock(), {**hosts, "a": host("1.1.0", None, B)}, is_whole_fleet=True)


def test_the_host_that_holds_an_entry_back_is_named():
    hosts = {"a": proposal("3.0.0", ["2.0.0", "3.0.0"]), "b": proposal("2.0.0", ["2.0.0"])}
    notes = held_back(agreed(Lock(), hosts, is_whole_fleet=True), hosts)
    assert list(notes) == ["ledger stops at 2.0.0, since 3.0.0 is not known to be in reach of b."]


@pytest.mark.parametrize("token", ["Xk29fLq81mZp", "rotated-0815"])
def test_an_address_is_locked_without_its_values_from_vault(token, monkeypatch):
    monkeypatch.setattr(TaskInputs, "_download", lambda _self, url: Source(url, b"a"))
    inputs, address = TaskInputs(Payload(), Secrets(), Outcome(Result())), "https://example.com/{}/charts".format
    inputs.secrets.add_from_vault([token, "charts"])
    inputs.files(address(token), "src")
    assert inputs.downloads == [Locked(Request(URLS, address("(hidden)")), digest=A)]
    entry = Locked(Request.of(CHARTS, "shop", repo=address("(hidden)")), "1.0.0", A)
    chart = HelmOptions(name="shop", chart="shop", repo=address(token)).loaded(inputs)
    assert locked_chart(chart, Lock.of([entry])).locked == entry


def downloaded(query, content, monkeypatch):
    address = "https://example.com/a.yaml"
    monkeypatch.setattr(TaskInputs, "_download", lambda _self, _url: Source(address, content))
    inputs = TaskInputs(Payload(), Secrets(), Outcome(Result()))
    inputs.secrets.add_from_vault(["Xk29fLq81mZp", "rotated-0815"])
    inputs.files(f"{address}?{query}", "src")
    return inputs.downloads[0]


@pytest.mark.parametrize(
    ("first", "second", "rotated"),
    [
        ("ref=one", "ref=two", "ref=one#top"),
        ("", "ref=two", "token=hunter3"),
        ("ref=one&private_token=hunter2", "ref=two&private_token=hunter2", "private_token=hunter3&ref=one"),
        ("ref=one&t=Xk29fLq81mZp", "ref=two&t=Xk29fLq81mZp", "ref=one&t=rotated-0815"),
        (
            "versionId=1&X-Amz-Date=1&X-Amz-Signature=hunter2",
            "versionId=2",
            "versionId=1&X-Amz-Date=2&X-Amz-Signature=3",
        ),
        ("snapshot=1&se=1&sig=hunter2", "snapshot=2&se=1&sig=hunter2", "snapshot=1&se=2&sig=hunter3"),
        ("se=1&unheard_of=hunter2", "se=2&unheard_of=hunter2", "se=1&unheard_of=hunter2"),
    ],
)
def test_urls_are_told_apart_by_their_queries_and_not_by_their_tokens(first, second, rotated, monkeypatch):
    lock = Lock.of([downloaded(first, b"a", monkeypatch), downloaded(second, b"b", monkeypatch)])
    assert not [word for word in ("hunter", "Xk29") if word in lock_file.as_text(lock)]
    for query, own, other in ((first, b"a", b"b"), (second, b"b", b"a"), (rotated, b"a", b"b")):
        lock.check_url(downloaded(query, own, monkeypatch))
        with pytest.raises(BringupError, match="has the digest"):
            lock.check_url(downloaded(query, other, monkeypatch))
    with pytest.raises(BringupError, match=r"has no entry for .* It has one for"):
        lock.check_url(downloaded("ref=three", b"a", monkeypatch))


def test_a_token_of_an_unknown_name_may_change_while_the_content_does_not(monkeypatch):
    lock = Lock.of([downloaded("t=hunter2", b"a", monkeypatch)])
    lock.check_url(downloaded("t=hunter3", b"a", monkeypatch))
    with pytest.raises(BringupError, match="has no entry"):
        lock.check_url(downloaded("t=hunter3", b"b", monkeypatch))


def test_a_charts_archive_is_locked_by_its_query_too():
    def chart(query):
        return HelmOptions(name="shop", chart=f"https://example.com/shop.tgz?{query}")

    checksum = query_checksum("?ref=one", [])
    entry = Locked(Request.of(CHARTS, "https://example.com/shop.tgz", query=checksum), "1.0.0", A)
    assert locked_chart(chart("ref=one&token=hunter2"), Lock.of([entry])).locked == entry
    with pytest.raises(BringupError, match="has no entry"):
        locked_chart(chart("ref=two"), Lock.of([entry]))


@pytest.mark.parametrize(
    ("of_first", "of_second", "expected"),
    [
        (["second"], [], {"base": [], "first": ["second"], "second": []}),
        (["a"], ["b"], {"base": ["a"], "first": ["a"], "second": ["b", "a"]}),
    ],
)
def test_no_operator_starts_before_a_dependency_that_it_shares(of_first, of_second, expected):
    base = (Locked(Request(OPERATORS, "base"), "1.0.0"),)
    needs = {"first": of_first, "second": of_second, "a": [], "b": []}
    lock = Lock.of(Locked(Request(OPERATORS, name), "1.0.0", dependencies=base * (name in expected)) for name in needs)
    items = [{"name": name, "needs": needs[name], "olm_operator": {"name": name, "namespace": "x"}} for name in needs]
    inputs = TaskInputs(Payload(), Secrets(), Outcome(Result()))
    parsed = TASK.parse({"items": items, "lock": lock.as_data()}, inputs).parsed
    assert {each.name: each.needs for each in parsed if each.name in expected} == expected


@pytest.mark.parametrize(("before", "after"), [("", "2.0.0"), ("1.0.0", "2.0.0"), ("1.0.0", "")])
def test_an_entry_whose_declared_version_changes_is_one_move(before, after):
    old = Locked(Request.of(OPERATORS, "ledger", version=before), "1.0.0")
    new = Locked(Request.of(OPERATORS, "ledger", version=after), "2.0.0")
    assert (Lock.of([old]).get(new.request), Lock.of([old]).closest(new.request)) == (None, old)
    assert list(lock_file.changes(Lock.of([old]), Lock.of([new]))) == [f"{new.request}: 1.0.0 -> 2.0.0"]
