"""What is remembered of earlier reads, and which lists stand in for single requests."""

import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from plugins.module_utils._base.kinds import PACKAGE, POD, SECRET, SUBSCRIPTION
from plugins.module_utils._base.objects import Kind, Ref, labels_of
from plugins.module_utils._base.selectors import selects
from plugins.module_utils._base.snapshot import Query
from plugins.module_utils._core.applying.plain_data import is_plain_data
from plugins.module_utils._kube import recent
from plugins.module_utils._kube.batches import Batch, Listed, by_list, in_batches
from plugins.module_utils._kube.deadline import Deadline
from plugins.module_utils._kube.transport import Request
from tests.support.objects import obj

SELECTORS = ("", "tier=a", "tier!=a", "!tier")


def patient():
    return Deadline(60, time.monotonic(), threading.Event(), print)


def stored(rng, kind, count):
    refs = {kind.ref(f"n{rng.randrange(count)}", rng.choice("ab")) for _ in range(count)}
    labels = ({}, {"tier": "a"}, {"tier": "b"})
    return [ref.new(metadata={"labels": rng.choice(labels)}) for ref in sorted(refs)]


def answer(objects, query):
    return [
        each
        for each in objects
        if query.namespace in ("", Ref.of(each).namespace) and query.name in ("", Ref.of(each).name)
        if selects(query.selector, labels_of(each))
    ]


@pytest.mark.parametrize("seed", range(20))
def test_what_is_answered_from_memory_is_what_the_server_would_say(seed):
    rng = random.Random(seed)
    objects, memory = stored(rng, POD, 8), recent.RecentReads()
    queries = [
        Query(POD, namespace, selector, name)
        for namespace in ("", "a", "b")
        for selector in SELECTORS
        for name in ("", "n1")
    ]
    asked = rng.sample(queries, 3)
    for query in asked:
        memory.note_list(query, {"items": answer(objects, query)}, metadata_only=False)

    known = {query: page for query in queries if (page := memory.page(query, metadata_only=False))}
    assert known.keys() >= set(asked)
    assert {query: page["items"] for query, page in known.items()} == {q: answer(objects, q) for q in known}


def test_metadata_does_not_stand_in_for_an_object_nor_a_list_of_packages_for_another():
    memory, pod = recent.RecentReads(), POD.ref("p", "a")
    memory.note_list(Query(POD), {"items": [pod.new()]}, metadata_only=True)
    memory.note_list(Query(PACKAGE), {"items": []}, metadata_only=False)
    assert memory.objects(pod, metadata_only=True) == [pod.new()]
    assert memory.objects(pod, metadata_only=False) is None
    assert memory.page(Query(PACKAGE, "a"), metadata_only=False) is None


@pytest.mark.parametrize("exists_now", [False, True])
@pytest.mark.parametrize("is_list_newer", [False, True])
def test_the_newer_of_a_list_and_a_single_object_answers(exists_now, is_list_newer):
    memory, ref = recent.RecentReads(), POD.ref("p", "a")
    notes = [
        lambda found: memory.note_objects({ref: found}, metadata_only=False),
        lambda found: memory.note_list(Query(POD, "a"), {"items": [found] if found else []}, metadata_only=False),
    ]
    for note, exists in zip(notes if is_list_newer else notes[::-1], (not exists_now, exists_now), strict=True):
        note(ref.new() if exists else None)
        time.sleep(0.002)

    now, page = [ref.new()] * exists_now, memory.page(Query(POD, "a", name="p"), metadata_only=False)
    assert memory.objects(ref, metadata_only=False) == now
    assert page is None or page["items"] == now


def test_what_the_list_of_an_api_that_may_be_aggregated_lacks_is_not_taken_as_absent():
    memory, policy = recent.RecentReads(), Kind("projectcalico.org/v3", "NetworkPolicy")
    for kind, other in ((policy, None), (POD, []), (SUBSCRIPTION, [])):
        listed = kind.ref("listed", "a")
        memory.note_list(Query(kind, "a"), {"items": [listed.new()]}, metadata_only=False)
        assert memory.objects(listed, metadata_only=False) == [listed.new()]
        assert memory.objects(kind.ref("other", "a"), metadata_only=False) == other


def test_equal_requests_are_sent_once_until_the_answer_is_old(monkeypatch):
    memory, sent = recent.RecentReads(), []

    def read():
        time.sleep(0.05)
        sent.append(1)
        return len(sent)

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda _: memory.once("key", read, patient()), range(8))) == [1] * 8
    monkeypatch.setattr(recent, "KEEP_SECONDS", -1)
    assert [memory.once("other", read, patient()) for _ in range(2)] == [2, 3]


@pytest.mark.parametrize(
    ("request_", "writes"),
    [
        (Request("GET", "/", ""), False),
        (Request("PATCH", "/", "", {"dryRun": "All"}), False),
        (Request("POST", "/", "", is_review=True), False),
        (Request("PATCH", "/", "", {"dryRun": None}), True),
        (Request("DELETE", "/", ""), True),
    ],
)
def test_which_requests_write(request_, writes):
    assert request_.writes is writes


@pytest.mark.parametrize("seed", range(60))
def test_lists_never_give_a_wrong_answer_nor_far_more_than_is_wanted(seed):
    rng = random.Random(seed)
    kind = rng.choice([POD, SECRET])
    objects = stored(rng, kind, rng.choice([10, 40, 400]))
    wanted = [kind.ref(f"n{number}", rng.choice("ab")) for number in range(rng.choice([2, 10, 40]))]
    read = []

    def listed(query, most, metadata_only):
        found = answer(objects, query)
        read.extend([] if metadata_only else found[:most])
        items = {Ref.of(each): {"only": "metadata"} if metadata_only else each for each in found[:most]}
        return Listed(items, is_whole=len(found) <= most)

    batches = in_batches(wanted)
    found = {ref: each for batch in batches for ref, each in by_list(batch, "tier=a", False, listed).items()}
    assert sorted(ref for batch in batches for ref in batch.refs) == sorted(wanted)
    assert found == {ref: {Ref.of(each): each for each in objects}.get(ref) for ref in found}
    assert len(read) <= 8 * len(wanted) + 80


def test_a_list_that_fails_leaves_its_objects_unanswered():
    batch = Batch(Query(SECRET, "a"), [SECRET.ref(name, "a") for name in "xyz"])
    assert by_list(batch, "tier=a", False, lambda *_: Listed({}, is_whole=False)) == {}


def test_objects_in_many_namespaces_share_a_list():
    assert [batch.query for batch in in_batches(POD.ref("p", f"n{n}") for n in range(20))] == [Query(POD)]


@pytest.mark.parametrize(
    ("kind", "fields", "is_plain"),
    [
        ("ConfigMap", {"data": {"a": "1"}}, True),
        ("Secret", {"data": {"a": "MQ=="}, "type": "Opaque"}, True),
        ("ConfigMap", {"data": {"a": 1}}, False),
        ("ConfigMap", {"type": "Opaque"}, False),
        ("Secret", {"data": {"a": "MQ"}}, False),
        ("Secret", {"type": 1}, False),
        ("Service", {}, False),
    ],
)
def test_which_objects_the_server_is_certain_to_decode(kind, fields, is_plain):
    assert is_plain_data(obj("v1", kind, "name", **fields)) is is_plain


@pytest.mark.parametrize("name", ["a/b", "..", "100%"])
def test_an_object_whose_name_cannot_be_in_a_path_gets_its_own_check(name):
    assert not is_plain_data(obj("v1", "ConfigMap", name, data={"a": "1"}))
