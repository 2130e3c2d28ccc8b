"""Shortens a list of what was not checked."""

from __future__ import annotations

import re
from collections.abc import Iterable

from ..._base.text import listing

# Check mode says this of each object whose namespace or kind is yet to come. An item's name may stand before it.
ABOUT_ONE_OBJECT = re.compile(r"(?P<start>.*?The server could not fully check )(?P<object>.+?)(?P<cause>\. .*)")
MAX_NAMED = 3


def merged_by_cause(sentences: Iterable[str]) -> list[str]:
    """The objects that the server could not check for the same cause share one sentence."""
    objects: dict[tuple[str, str], list[str]] = {}
    for sentence in dict.fromkeys(sentences):
        if match := ABOUT_ONE_OBJECT.fullmatch(sentence):
            objects.setdefault((match["start"], match["cause"]), []).append(match["object"])
        else:
            objects[sentence, ""] = []
    merged = []
    for (start, cause), names in objects.items():
        merged.append(start + listing(sorted(names), MAX_NAMED) + cause if names else start)
    return merged
