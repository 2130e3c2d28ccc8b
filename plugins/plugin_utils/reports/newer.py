"""Words the newer versions in a row of `cluster_outdated`, and those of the operators among its objects."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ...module_utils._base.findings import Code
from ...module_utils._base.text import counted, listing
from .differences import Listed
from .run import Row

DEPENDS_ON = {Code.ITEM, Code.OLM, Code.UPGRADES}  # If one of these was not checked, there may be newer versions.
MAX_NAMED = 8  # Of one channel's versions in a sentence. The JSON has them all.
REACHABILITY = {True: "can be reached", False: "cannot be reached", None: "may or may not be reachable"}


def is_outdated(row: Row) -> bool:
    return any(each["available"] for _prefix, each in _subjects(row))


def verdict(row: Row) -> str:
    subjects = [each for _prefix, each in _subjects(row)]
    if is_outdated(row):
        return "outdated"
    if any(Code(each["code"]) in DEPENDS_ON for each in row["not_checked"]):
        return "not checked"
    if any(each["deprecations"] for each in subjects):
        return "deprecated"
    return "up to date" if any(each["source"] for each in subjects) else "no source"


def newest_reachable(row: Row) -> str:
    """The newest version that a change of the pin alone gets to. Empty if none is known."""
    return next((each["version"] for each in row.get("available", ()) if each["reachable"] and _is_own(each, row)), "")


def cells(row: Row) -> list[str]:
    """The newest reachable version, and the newest of all."""
    available = row.get("available") or []
    is_unknown = any(each["reachable"] is None and _is_own(each, row) for each in available)
    reachable = newest_reachable(row) or ("?" if is_unknown else "-")
    if not available:
        return [reachable, "-"]
    newest = available[0]
    return [reachable, newest["version"] + ("" if _is_own(newest, row) else f" ({newest['channel']})")]


def counts(row: Row) -> list[str]:
    subjects = [each for _prefix, each in _subjects(row)]
    versions = sum(len({entry["version"] for entry in each["available"]}) for each in subjects)
    notices = sum(len(each["deprecations"]) for each in subjects)
    return [counted(count, noun) for count, noun in ((versions, "newer version"), (notices, "deprecation")) if count]


def sections(row: Row) -> Iterator[Listed]:
    subjects = _subjects(row)
    yield "Newer versions", [prefix + line for prefix, each in subjects for line in _by_channel(each)]
    yield "Deprecations", [notice for _prefix, each in subjects for notice in each["deprecations"]]


def _subjects(row: Row) -> list[tuple[str, Row]]:
    """The row and its operators, each with how its sentences begin. One whose versions the row has is left out."""
    if "available" not in row:
        return []
    operators = row.get("operators") or []
    if len(operators) == 1 and row["channels"]:
        return [("", row)]
    return [("", row), *((f"{each['name']}: ", each) for each in operators)]


def _is_own(entry: Row, subject: Row) -> bool:
    return entry["channel"] is None or entry["channel"] in subject["channels"]


def _by_channel(subject: Row) -> Iterator[str]:
    """The followed channels come first."""
    channels: dict[str | None, list[Row]] = {}
    for entry in sorted(subject["available"], key=lambda each: not _is_own(each, subject)):
        channels.setdefault(entry["channel"], []).append(entry)
    for channel, entries in channels.items():
        groups = {words: [each for each in entries if each["reachable"] is key] for key, words in REACHABILITY.items()}
        parts = "; ".join(f"{_named(group)} {words}" for words, group in groups.items() if group)
        if channel is None:
            yield f"{parts}."
        else:
            yield f"In {'its channel' if channel in subject['channels'] else 'channel'} {channel}, {parts}."


def _named(entries: Sequence[Row]) -> str:
    return listing((each["version"] + (" (deprecated)" if each["deprecated"] else "") for each in entries), MAX_NAMED)
