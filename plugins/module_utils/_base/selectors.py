"""Label selectors."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

from .errors import invalid

TERM = re.compile(
    r"\s*(?:(!)\s*)?([\w./-]+)(?:\s*(==?|!=)(?:\s*([\w.-]+))?|\s+(in|notin)\s*\(([\w.,\s-]*)\))?\s*(?:,|$)"
)


def selects(selector: str, labels: Mapping[str, str]) -> bool:
    """Evaluate a label selector as the API server does."""
    for key, values, negated in terms(selector):
        is_found = labels.get(key) in values if values else key in labels
        if is_found == negated:
            return False
    return True


def terms(selector: str) -> Iterator[tuple[str, list[str], bool]]:
    """Each requirement as its key, its values (none if the key only has to exist), and whether it is negated."""
    position = 0
    while position < len(selector):
        match = TERM.match(selector, position)
        if not match:
            raise invalid(f'"{selector}" is no label selector. Write it like app=web,tier in (a,b), or as a mapping.')
        absent, key, sign, value, word, values = match.groups("")
        among = [choice.strip() for choice in values.split(",")] if word else []
        yield key, [value] if sign else among, bool(absent) or sign == "!=" or word == "notin"
        position = match.end()
