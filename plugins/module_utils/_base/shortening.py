"""Cuts a long message down to a few lines. A message ends in what to do next, so it is the middle that goes."""

from __future__ import annotations

MAX_LINES, MAX_CHARACTERS = 12, 2400  # A message beyond these is cut.
KEPT_LINES, KEPT_CHARACTERS, KEPT_OF_A_LINE = 7, 1500, 600
GAP = " [...] "


def shortened(message: str, rest_is_in: str) -> str:
    """The message if it is short. Otherwise its first lines, its last one, and a line that says where the rest is."""
    lines = message.splitlines()
    if len(lines) <= MAX_LINES and len(message) <= MAX_CHARACTERS:
        return message
    *others, last = (clipped(line, KEPT_OF_A_LINE) for line in lines)
    kept: list[str] = []
    for line in others[:KEPT_LINES]:
        if sum(map(len, [*kept, line, last])) > KEPT_CHARACTERS:
            break
        kept.append(line)
    if left_out := len(others) - len(kept):
        kept.append(f"[... {left_out} more ...]")
    return "\n".join([*kept, last, f"The whole text is in {rest_is_in}."])


def clipped(line: str, limit: int) -> str:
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
