import pytest

from plugins.module_utils._base.text import is_or_are


@pytest.mark.parametrize(
    ("items", "text"),
    [
        ("", "channels are none"),
        ("a", "channel is a"),
        ("ab", "channels are a and b"),
        ("abcde", "channels are a, b, c and 2 more"),
    ],
)
def test_choices_agree_in_number(items, text):
    assert is_or_are("channel", iter(items), limit=3) == text
