"""Cuts a long message down to a few lines. A message ends in what to do next, so it is the middle that goes."""

from __future__ import annotations

MAX_LINES = 10
MAX_CHARACTERS = 1800
MAX_LINE = 600  # Of one line, in a message that has to be cut.
GAP = " [...] "


def shortened(message: str, rest_is_in: str) -> str:
    """The message if it is short. Otherwise its first lines, its last one, and a line that says where the rest is."""
    lines = message.splitlines()
    if len(lines) <= MAX_LINES and len(message) <= MAX_CHARACTERS:
        return message
    *others, last = (clipped(line, MAX_LINE) for line in lines)
    kept: list[str] = []
    for line in others[: MAX_LINES - 3]:
        if sum(map(len, [*kept, line, last])) > MAX_CHARACTERS:
            break
        kept.append(line)
    if left_out := len(others) - len(kept):
        kept.append(f"[... {left_out} more ...]")
    return "\n".join([*kept, last, f"The whole text is in {rest_is_in}."])


def clipped(line: str, limit: int = MAX_CHARACTERS) -> str:
    """At most `limit` characters, cut between words where there are any."""
    if len(line) <= limit:
        return line
    half = (limit - len(GAP)) // 2
    start, end = line[:half], line[-half:]
    if " " in start[half // 2 :]:
        start = start.rpartition(" ")[0]
    if " " in end[: half // 2]:
        end = end.partition(" ")[2]
    return start + GAP + end
