import pytest
import yaml

from plugins.module_utils._manifests.dumper import dump_for_reading


@pytest.mark.parametrize(
    "text",
    [
        "a\nb\n",
        "a \nb",
        "a\nb ",
        "all:\n\tmake\n",
        "go \N{ROCKET}\nnow\n",
        "  indented \nless\n",
        "a\n  \nb\n\n",
        "é\n1\n",
    ],
)
def test_a_multi_line_value_is_a_block_with_the_same_text(text):
    value = {"data": [{"file": text}]}
    shown = dump_for_reading(value)
    assert "file: |" in shown
    assert yaml.safe_load(shown) == value


def test_control_characters_cannot_reach_the_terminal_and_still_differ():
    assert dump_for_reading({"file": "a\r\n\x1b[2Jb\n"}) == "file: |\n  a\\r\n  \\x1b[2Jb\n"
