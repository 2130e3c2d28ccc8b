"""Names, mirrors and auth files."""

import json

import pytest

from plugins.module_utils._base.errors import BringupError
from plugins.module_utils._images.auth_files import AuthFileError, Login, parse_auth_file
from plugins.module_utils._images.references import MirrorRule, parse, places_of
from tests.support.images import auth

DIGEST = "sha256:" + "a" * 64


@pytest.mark.parametrize(
    ("image", "parts"),
    [
        ("docker://Reg.example:5000/a/b_c:V1.2", ("reg.example:5000", "a/b_c", "V1.2", "")),
        (f"localhost/a:1@{DIGEST}", ("localhost", "a", "1", DIGEST)),
        ("index.docker.io/a", ("docker.io", "library/a", "", "")),
        ("[::1]:5000/a", ("[::1]:5000", "a", "", "")),
    ],
)
def test_a_name_is_taken_apart(image, parts):
    assert parse(image) == parts


@pytest.mark.parametrize(
    "image",
    [
        "",
        "a",
        "a/b:1",
        "r.example/A",
        "r.example/a/../b",
        "r.example/a?b",
        "r.example:99999/a",
        "r.example/a@sha256:1",
        "https://r.example/a",
        "user:hunter22@r.example/a",
        f"user:hunter22@r.example/a@{DIGEST}",
        "r.example/" + "a-" * 9999,
    ],
)
def test_a_bad_name_is_refused_without_its_password(image):
    with pytest.raises(BringupError, match="full name of an image") as caught:
        parse(image)
    assert "hunter22" not in caught.value.message


def rule(source, *mirrors, allows_source=True):
    return MirrorRule(source, mirrors, allows_source)


@pytest.mark.parametrize(
    ("own", "rules", "places"),
    [
        (
            {},
            [rule("r.example/a", "m.example/x", "n.example")],
            ["m.example/x/b:1", "n.example/b:1", "r.example/a/b:1"],
        ),
        (
            {},
            [rule("r.example", "m.example"), rule("r.example/a/b", "n.example/c", allows_source=False)],
            ["n.example/c:1"],
        ),
        (
            {},
            [rule("r.example", "m.example"), rule("r.example", "n.example", allows_source=False)],
            ["m.example/a/b:1", "n.example/a/b:1"],
        ),
        ({}, [rule("*.example", "m.test/all")], ["m.test/all/a/b:1", "r.example/a/b:1"]),
        ({}, [rule("*.example", "m.test"), rule("r.example", "n.test")], ["n.test/a/b:1", "r.example/a/b:1"]),
        (
            {"r.exam": "m.test", "r.example/a/bc": "m.test"},
            [rule("r.example", allows_source=False)],
            ["r.example/a/b:1"],
        ),
        ({"r.example": "own.test"}, [rule("r.example/a", "m.test")], ["own.test/a/b:1", "m.test/b:1"]),
        ({"r.example/a/b:1": "own.test/c:2"}, [], ["own.test/c:2"]),
    ],
)
def test_the_closest_mirrors_come_first(own, rules, places):
    assert list(map(str, places_of(parse("r.example/a/b:1"), own, rules))) == places


def login_in(content, repository="r.example/a/b"):
    return parse_auth_file(json.dumps(content).encode(), "file").login_for(repository)


@pytest.mark.parametrize(
    ("keys", "chosen"),
    [
        (["r.example", "r.example/a", "r.example/a/bc", "r.example:5000"], "r.example/a"),
        (["r.example", "https://r.example/v1/"], "r.example"),
        (["https://R.example/v2/", "*.example"], "https://R.example/v2/"),
        (["*.example", "example"], "*.example"),
        (["r.example.com", "rr.example", "r.example/ab", "r.example:5000", ""], None),
    ],
)
def test_the_login_of_the_longest_prefix_is_taken(keys, chosen):
    entries = {key: {"auth": auth(key, "me")} for key in keys}
    assert login_in({"auths": entries}) == login_in(entries) == (chosen and Login("me", chosen))


def test_the_forms_of_a_login():
    entries = {"r.example/a": {}, "r.example": {"username": "me", "password": "pä:ss"}, "other": {"auth": "!"}}
    assert login_in({"auths": entries}) == Login("me", "pä:ss")
    assert login_in({"r.example": {"auth": auth("pä:ss\n", "me").rstrip("=")}}) == Login("me", "pä:ss")
    assert login_in({"https://index.docker.io/v1/": {"auth": auth()}}, "docker.io/library/a")
    for content in ([], {"auths": []}, {"auths": {"r.example": "x"}}, {"r.example": {"auth": "bm8gY29sb24="}}):
        with pytest.raises(AuthFileError):
            login_in(content)
