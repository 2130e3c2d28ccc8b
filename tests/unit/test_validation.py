"""`execute` validates parameters that Ansible may have validated already."""

import pytest

from plugins.module_utils._ansible.validation import validated

SPEC = {
    "mode": {"type": "str", "choices": ["a", "b"]},
    "size": {"type": "int", "default": 3},
    "entries": {"type": "list", "elements": "dict", "options": {"mode": {"type": "str", "choices": ["a"]}}},
    "patch": {"type": "dict"},
}


@pytest.mark.parametrize("given", [{}, {"mode": "a"}, {"entries": [{}]}, {"patch": {"removed": None}}])
def test_validating_twice_gives_the_same_parameters(given):
    once = validated(given, SPEC, "task")

    assert validated(once, SPEC, "task") == once
    assert once["patch"] == given.get("patch")
