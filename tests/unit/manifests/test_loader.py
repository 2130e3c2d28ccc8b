import json
import random

import pytest

from plugins.module_utils._base.errors import BringupError
from plugins.module_utils._manifests.dumper import dump
from plugins.module_utils._manifests.loader import SizeLimit, load_documents
from tests.support.generators import random_yaml


def load(text, name="file.yaml"):
    return [document.value for document in load_documents(text if isinstance(text, bytes) else text.encode(), name)]


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("=", "="), ("<<", "<<"), ("y", True), ("N", False), ("off", False), ("oN", "oN"), ("~", None), ("", None),
        ("2024-01-02", "2024-01-02"), ("2024-01-02T03:04:05Z", "2024-01-02T03:04:05Z"), ("12:30", "12:30"),
        ("0o644", 420), ("0644", 420), ("089", 89), ("0x1F", 31), ("1_000", 1000), ("1e3", 1000), ("1.5", 1.5),
        ("1.2.3", "1.2.3"), ("1e999", "1e999"), ('"1"', "1"), ("!!str 1", "1"), ('!!int "1"', 1),
    ],
)  # fmt: skip
def test_scalars_mean_what_they_mean_to_kubernetes(written, value):
    assert repr(load(f"key: {written}")) == repr([{"key": value}])


def test_a_whole_number_with_a_point_is_whole_in_json_too():
    assert repr(load("[12.0, 0.5]", "f.json")) == repr(load("[12.0, 0.5]")) == "[[12, 0.5]]"


def test_a_merge_key_may_have_the_tag_that_yq_gives_it():
    assert load("a: &a {x: 1, z: 1}\nb:\n  !!merge <<: *a\n  z: 2")[0]["b"] == {"x": 1, "z": 2}


def test_a_scalar_that_was_seen_before_keeps_the_meaning_of_its_own_form():
    text = b'{a: "1", b: 1, c: "1", d: &x a, e: *x, f: "<<", <<: {g: a}, h: "yes", i: yes}'
    expected = {"a": "1", "b": 1, "c": "1", "d": "a", "e": "a", "f": "<<", "g": "a", "h": "yes", "i": True}
    assert load_documents(text, "f.yaml")[0].value == expected


def test_keys_are_text_and_merges_do_not_override():
    assert load("a: &a {x: 1, z: 1}\nb: {z: 2, <<: *a}\n8080: p") == [
        {"a": {"x": 1, "z": 1}, "b": {"z": 2, "x": 1}, "8080": "p"}
    ]


@pytest.mark.parametrize("name", ["file.yaml", "FILE.JSON"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_encodings_and_line_ends_do_not_matter(name, encoding):
    value = {"text": "größe\n🙂"}
    assert load(
        json.dumps(value, indent="\t", ensure_ascii=name.endswith("JSON")).replace("\n", "\r\n").encode(encoding), name
    ) == [value]


@pytest.mark.parametrize(
    "text",
    [
        '{"a": 1}\n\n{"b": 2}',
        '{"a": 1}\nnull\n{"b": 2}',
        '{"a": 1}\n---\n{"b": 2}',
        '{"a": 1}\n---\n"b": 2',
        '{"a": 1} # comment\n---\n  b: 2\n  <<: {}',
        '{"a": 1,}\n---\n{b: 2}',
    ],
)
def test_json_and_yaml_documents_may_follow_each_other(text):
    assert load_documents(text.encode(), "f") == [({"a": 1}, 1), ({"b": 2}, 3)]


def test_empty_documents_are_skipped_and_the_others_know_their_line():
    assert load_documents(b"# c\n---\n---\na: 1\n---\n# only a comment\n---\nb: 2\n...\n", "f") == [
        ({"a": 1}, 4),
        ({"b": 2}, 8),
    ]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a: 1\nb: 2\na: 3", 'line 3: the key "a" is given twice'),
        ("a: [1,\nb: }", "line 2: this is not valid YAML"),
        ("a:\n\tb: 1", "a tab"),
        ("a:\u00a01\nb: 2", "a no-break space"),
        ("a: {{ variable }}", "*.j2"),
        ("a: !vault abc", "encrypt the whole file"),
        ("a: !!python/object:os.system x", "tag"),
        ("a: .inf", "quote it"),
        ("a: &a [*a]", "alias"),
        ("a: 1\nb: größe".encode("latin-1"), "line 2: this is not Unicode text"),
        ("a: größe\nb: \x01".encode("utf-16"), "line 2: this is not text that YAML allows"),
        ('{"a": 1}\n{"b": 2,}', "line 2: this is not valid JSON"),
        ('{"a": 1,\n"a": 2}', 'line 2: the key "a" is given twice'),
        ('a: 1\nb: "\\ud83d\\ude00"', "YAML refuses an emoji"),
    ],
)
def test_errors_name_file_and_line(text, words):
    with pytest.raises(BringupError, match=r"file\.yaml, line") as caught:
        load(text)
    assert words in caught.value.message


BOMB = "a0: &a0 [xxxxxxxx]\n" + "".join(f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(30))
STAIRS = "a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(250))


@pytest.mark.parametrize(
    ("text", "name", "words"),
    [
        (BOMB, "f", "128 MiB"),
        (STAIRS, "f", "200 levels"),
        ("[" * 10**6, "f", "200 levels"),
        ("[" * 10**6, "f.json", "200 levels"),
        ("[" * 201 + "]" * 201, "f.json", "200 levels"),
    ],
    ids=["aliases", "deep by aliases", "deep", "very deep JSON", "deep JSON"],
)
def test_input_past_the_limits_is_refused(text, name, words):
    with pytest.raises(BringupError, match=words):
        load(text, name)


def test_the_limits_are_exact_and_the_size_counts_all_files():
    assert load("[" * 200 + "]" * 200) == load("[" * 200 + "]" * 200, "f.json")
    size_limit = SizeLimit(7)
    load_documents(b"a: 1", "first", size_limit)
    with pytest.raises(BringupError, match="second"):
        load_documents(b"a: 1", "second", size_limit)


@pytest.mark.parametrize("seed", range(20))
def test_what_we_write_reads_back_the_same(seed):
    rng = random.Random(seed)
    value = [random_yaml(rng) for _ in range(50)]
    assert load(dump(value)) == [value]
