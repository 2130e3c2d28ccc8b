"""A schema's `pattern`, matched as Go's RE2 matches it: in time that is linear in the text.

Python's `re` backtracks, which can take minutes and cannot be interrupted. So only its parser is used here, and the
matching follows every possible path through the pattern at once (Thompson's construction).
"""

from __future__ import annotations

import functools
import importlib
import re
import string
import sys
import warnings
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

PARSER = importlib.import_module("re._parser" if sys.version_info >= (3, 11) else "sre_parse")
MAX_REPEATS = 1000  # RE2's own limit.
MAX_STATES = 50_000
MAX_CACHED_STEPS = 10_000
MATCHED = 0

WORD = frozenset(string.ascii_letters + string.digits + "_")
CATEGORIES = {"DIGIT": frozenset(string.digits), "SPACE": frozenset(" \t\n\f\r"), "WORD": WORD}
POSIX_CLASSES = {
    "[:alnum:]": "0-9A-Za-z",
    "[:alpha:]": "A-Za-z",
    "[:digit:]": "0-9",
    "[:lower:]": "a-z",
    "[:upper:]": "A-Z",
    "[:xdigit:]": "0-9A-Fa-f",
}
GO_SPELLINGS = {r"\z": r"\Z", "{,": r"\{,", **POSIX_CLASSES}
ESCAPE_OR_GO_SYNTAX = re.compile(r"\\.|\{,|\[:\^?[a-z]+:\]", re.DOTALL)


class UnsupportedError(Exception):
    """The pattern has something that RE2 refuses, or that we cannot match as it does."""


class PatternState(NamedTuple):
    following: list[int]
    takes: Callable[[str], bool] | None = None  # For a state that consumes a character.
    between: Callable[[str, str], bool] | None = None  # For an anchor: a test of the characters on both sides.


class Pattern:
    def __init__(self, pattern: str) -> None:
        tree = PARSER.parse(ESCAPE_OR_GO_SYNTAX.sub(_python_spelling, pattern))
        self._states = [PatternState([])]
        self._start = self._sequence(tree, MATCHED, tree.state.flags)
        self._step = functools.lru_cache(MAX_CACHED_STEPS)(self._advance)

    def search(self, text: str) -> bool:
        """Whether the pattern matches anywhere in `text`."""
        active: frozenset[int] | None = frozenset()
        before = ""
        for character in (*text, ""):  # The empty text stands for either end.
            active = self._step(active, before, character)
            if active is None:
                return True
            before = _category(character)
        return False

    def _advance(self, active: frozenset[int], before: str, character: str) -> frozenset[int] | None:
        """The states that are active after `character`. None once the pattern has matched."""
        todo, seen, after = [self._start, *active], set(), set()
        while todo:
            number = todo.pop()
            if number == MATCHED:
                return None
            if number in seen:
                continue
            seen.add(number)
            state = self._states[number]
            if state.takes:
                if character and state.takes(character):
                    after.update(state.following)
            elif not state.between or state.between(before, character):
                todo += state.following
        return frozenset(after)

    def _add(self, state: PatternState) -> int:
        if len(self._states) >= MAX_STATES:
            raise UnsupportedError
        self._states.append(state)
        return len(self._states) - 1

    def _sequence(self, nodes: Iterable[Any], then: int, flags: int) -> int:
        """Add the states for `nodes`, which lead on to the state `then`, and return the first."""
        for operation, argument in reversed(list(nodes)):
            then = self._node(operation.name, argument, then, flags)
        return then

    def _node(self, operation: str, argument: Any, then: int, flags: int) -> int:
        if operation == "BRANCH":
            return self._add(PatternState([self._sequence(branch, then, flags) for branch in argument[1]]))
        if operation == "SUBPATTERN":
            _group, flags_on, flags_off, nodes = argument
            return self._sequence(nodes, then, (flags | flags_on) & ~flags_off)
        if operation in ("MAX_REPEAT", "MIN_REPEAT"):
            return self._repeat(argument, then, flags)
        if operation == "AT":
            return self._add(PatternState([then], between=_anchor(argument.name, flags)))
        return self._add(PatternState([then], takes=_character_test(operation, argument, flags)))

    def _repeat(self, argument: Any, then: int, flags: int) -> int:
        least, most, nodes = argument
        is_unbounded = most == PARSER.MAXREPEAT
        if (least if is_unbounded else most) > MAX_REPEATS:
            raise UnsupportedError
        first = then
        if is_unbounded:
            first = self._add(PatternState([then]))
            self._states[first].following.append(self._sequence(nodes, first, flags))
        else:
            for _copy in range(most - least):
                first = self._add(PatternState([then, self._sequence(nodes, first, flags)]))
        for _copy in range(least):
            first = self._add(PatternState([self._sequence(nodes, first, flags)]))
        return first


@functools.cache
def compiled(pattern: str) -> Pattern | None:
    """None for a pattern in Go's syntax that Python would refuse or read differently."""
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        try:
            return Pattern(pattern)
        except (re.error, Warning, UnsupportedError, OverflowError, RecursionError):
            return None


def _category(character: str) -> str:
    """One character for all that anchors cannot tell apart, so that more steps are found in the cache."""
    if character in WORD:
        return "a"
    return "\n" if character == "\n" else " "


def _python_spelling(match: re.Match[str]) -> str:
    if match[0].startswith("[:") and match[0] not in POSIX_CLASSES:
        raise UnsupportedError
    return GO_SPELLINGS.get(match[0], match[0])


def _anchor(name: str, flags: int) -> Callable[[str, str], bool]:
    """Unlike Python's, RE2's `$` does not match before a line break at the end."""
    edges = ("", "\n") if flags & re.MULTILINE else ("",)
    anchors: dict[str, Callable[[str, str], bool]] = {
        "AT_BEGINNING": lambda before, after: before in edges,
        "AT_END": lambda before, after: after in edges,
        "AT_BEGINNING_STRING": lambda before, after: not before,
        "AT_END_STRING": lambda before, after: not after,
        "AT_BOUNDARY": lambda before, after: (before in WORD) != (after in WORD),
        "AT_NON_BOUNDARY": lambda before, after: (before in WORD) == (after in WORD),
    }
    return anchors[name]


def _character_test(operation: str, argument: Any, flags: int) -> Callable[[str], bool]:
    if operation == "ANY":
        return lambda character: character != "\n" or bool(flags & re.DOTALL)
    if operation in ("LITERAL", "NOT_LITERAL"):
        members, is_negated = [("LITERAL", argument)], operation == "NOT_LITERAL"
    elif operation == "IN":
        members = [(kind.name, value) for kind, value in argument if kind.name != "NEGATE"]
        is_negated = len(members) < len(argument)
    else:
        raise UnsupportedError

    def takes(character: str) -> bool:
        cases = (character, character.lower(), character.upper()) if flags & re.IGNORECASE else (character,)
        found = any(_is_member(case, kind, value) for case in cases if len(case) == 1 for kind, value in members)
        return found != is_negated

    return takes


def _is_member(character: str, kind: str, value: Any) -> bool:
    if kind == "LITERAL":
        return bool(ord(character) == value)
    if kind == "RANGE":
        return bool(value[0] <= ord(character) <= value[1])
    return (character in CATEGORIES[value.name.rpartition("_")[2]]) != ("_NOT_" in value.name)
