"""The word for what a run would do to an item."""

from __future__ import annotations

import re

NUMBERED = re.compile(r"v?(\d+(?:\.\d+)*)(-[^+]*)?(\+.*)?")


def action_of(*, exists: bool, is_removal: bool, has_changes: bool, running: str | None, target: str | None) -> str:
    if is_removal:
        return "remove" if has_changes else "none"
    if not exists:
        return "install"
    if running and target and running.removeprefix("v") != target.removeprefix("v"):
        return "downgrade" if _is_older(target, running) else "upgrade"
    return "change" if has_changes else "none"


def _is_older(first: str, second: str) -> bool:
    """False for versions that have no order, such as digests."""
    matches = [match for match in map(NUMBERED.fullmatch, (first, second)) if match]
    keys = [(_numbers(match[1]), match[2] is None, _parts(match[2] or "")) for match in matches]
    return len(keys) == 2 and keys[0] < keys[1]


def _numbers(text: str) -> list[int]:
    return [int(part) for part in text.split(".")]


def _parts(pre_release: str) -> list[tuple[str, int]]:
    return [("", int(part)) if part.isdecimal() else (part, 0) for part in pre_release[1:].split(".")]
