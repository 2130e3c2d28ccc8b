"""Text: decoding the files of users, and wording and shortening messages."""

from __future__ import annotations

import difflib
import io
import json
from collections.abc import Iterable
from typing import BinaryIO

MAX_LINES, MAX_CHARACTERS = 12, 2400  # A message beyond these is cut.
KEPT_LINES, KEPT_CHARACTERS, KEPT_OF_A_LINE = 7, 1500, 600
GAP = " [...] "


def text_file(raw: BinaryIO, errors: str = "strict") -> io.TextIOWrapper:
    """Reads UTF-8, UTF-16 or UTF-32, with or without a byte order mark."""
    encoding = json.detect_encoding(raw.read(4))
    raw.seek(0)
    return io.TextIOWrapper(raw, encoding, errors, newline="\n")  # Line ends stay as they are.


def as_text(data: bytes) -> str:
    return lines_of(data).read()


def lines_of(data: bytes) -> io.TextIOWrapper:
    """For a look into a large file. As one text it can take four times its size, which the process then keeps."""
    return text_file(io.BytesIO(data), errors="replace")


def printable(line: str) -> str:
    """Without control characters, by which text from a cluster could send escape sequences to a terminal."""
    return "".join(character if character.isprintable() else " " for character in line)


def listing(items: Iterable[object], limit: int = 12) -> str:
    """Such as "a, b and c", cut short after `limit` items."""
    words = [str(item) for item in items]
    if len(words) > limit:
        words[limit:] = [f"{len(words) - limit} more"]
    if len(words) > 1:
        return f"{', '.join(words[:-1])} and {words[-1]}"
    return "".join(words) or "none"


def is_or_are(noun: str, items: Iterable[object], limit: int = 12) -> str:
    """Such as "channel is a" or "channels are a and b"."""
    words = list(items)
    return f"{noun}{' is' if len(words) == 1 else 's are'} {listing(words, limit)}"


def nearest(name: str, choices: Iterable[str]) -> list[str]:
    """The choices that someone who typed `name` may have meant."""
    known = sorted(set(choices))
    close = difflib.get_close_matches(name.lower(), known, n=3, cutoff=0.7)
    longer = [choice for choice in known if name.lower() in choice and choice not in close]
    return (close + longer)[:5]


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def sentence(text: str) -> str:
    """Another program's message, ending in exactly one full stop."""
    return text.strip().rstrip(".") + "."


def shortened(message: str, rest_is_in: str) -> str:
    """The message if it is short. Otherwise its first lines, its last one, and a line that says where the rest is.

    A message ends in what to do next, so it is the middle that goes.
    """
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
