import random

import pytest

from plugins.module_utils._manifests import editor
from plugins.module_utils._manifests.loader import load_documents
from tests.support.generators import random_yaml

TEXT = """\
other: document  # untouched
---
# above the document
name: 'quoted'  # beside
list:
  # above an item
  - name: a  # beside a name
    colour: "#fff"

  - name: b
    text: |  # beside a block
      # inside a block
mode: 0644
flow: [1, two]
# after the document
"""


def rewritten(text, change):
    document = load_documents(text.encode(), "f")[-1]
    return editor.rewrite(text.encode(), document.line, change(document.value), lambda place: place)


@pytest.mark.parametrize("text", [TEXT, TEXT.replace("\n", "\r\n")], ids=["LF", "CRLF"])
def test_what_did_not_change_is_written_as_it_was(text):
    assert rewritten(text, lambda value: value) == (text.encode(), [])


def test_comments_follow_their_item_and_a_lost_one_is_reported():
    moved = rewritten(TEXT, lambda value: {**value, "list": [{"name": "new"}, value["list"][0]]})
    assert b"  - name: new\n  # above an item\n  - name: a  # beside a name\n" in moved.data
    assert moved.lost_comments == ["# beside a block"]


@pytest.mark.parametrize("seed", range(20))
def test_a_file_reads_back_as_the_value_that_was_written(seed):
    rng = random.Random(seed)
    first, second = ({"top": [random_yaml(rng) for _ in range(20)], "end": 1} for _ in range(2))
    data = editor.new_file(first, "f.yaml")
    assert load_documents(data, "f")[0].value == first
    assert load_documents(rewritten(data.decode(), lambda _: second).data, "f")[0].value == second


def test_published_crds_survive_a_rewrite(corpus):
    for path in sorted((corpus / "crds" / "keda").rglob("*.yaml"))[:3]:
        (document,) = load_documents(path.read_bytes(), "f")
        assert load_documents(rewritten(path.read_text(), lambda value: value).data, "f")[0].value == document.value
